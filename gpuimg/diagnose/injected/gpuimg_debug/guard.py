"""Putting the checks in front of torch's kernels.

They are registered with the dispatcher under BackendSelect, the last key before a device's own kernel. So they see
every call of those operators, from any thread, spelling or TorchScript, and no other operator changes or slows.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable
from traceback import walk_stack
from typing import Any

import torch

from .checks import CHECKS
from .frames import users_line

# Kept on torch, because this module is loaded under two names if a debugged script also calls gpuimg.guard().
_LIBRARY = "_gpuimg_guard"


class GuardError(IndexError, RuntimeError):
    """A bad value that the guard caught. It is both of the errors that torch raises on the CPU, so handlers work."""


class Switch:
    """Turns the guard on or off when created. As a context manager, it restores the previous state on exit."""

    def __init__(self, enabled: bool) -> None:
        self._was = hasattr(torch, _LIBRARY)
        self._enabled = enabled
        _set(enabled)

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        _set(self._was)

    def __repr__(self) -> str:
        return f"<the guard is {'on' if self._enabled else 'off'}>"


def _set(enabled: bool) -> None:
    if enabled and not hasattr(torch, _LIBRARY):
        library = torch.library.Library("aten", "IMPL")
        for name, check in CHECKS.items():
            packet, _, overload = name.partition(".")
            operator = getattr(getattr(torch.ops.aten, packet), overload or "default")
            library.impl(operator, _checked(operator, check), "BackendSelect", with_keyset=True)
        setattr(torch, _LIBRARY, library)
    elif not enabled and hasattr(torch, _LIBRARY):
        vars(torch).pop(_LIBRARY)._destroy()


def _checked(operator: Any, check: Callable[..., str | None]) -> Callable[..., Any]:
    def kernel(keys: Any, *args: Any, **options: Any) -> Any:
        if _can_read(args) and (problem := check(*args)):
            where = users_line(walk_stack(sys._getframe()))
            raise GuardError(f"{where}: {problem}")
        return operator.redispatch(keys.remove(torch.DispatchKey.BackendSelect), *args, **options)

    return kernel


def _can_read(args: Iterable[Any]) -> bool:
    """Whether the values can be read. Fake, sparse and nested tensors cannot, nor any during CUDA graph capture."""
    return all(
        _can_read(arg) if isinstance(arg, (list, tuple)) else not isinstance(arg, torch.Tensor) or _is_plain(arg)
        for arg in args
    )


def _is_plain(tensor: torch.Tensor) -> bool:
    wrapped = torch._C._dispatch_keys(tensor).has(torch.DispatchKey.Python)
    if wrapped or tensor.is_meta or tensor.is_nested or tensor.layout != torch.strided:
        return False
    return not (tensor.is_cuda and torch.cuda.is_current_stream_capturing())
