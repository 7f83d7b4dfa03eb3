"""Switching the aids on when the script imports torch, and not before: it may set variables first."""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType, TracebackType
from typing import Any

AIDS = "GPUIMG_DEBUG"  # a comma list of guard, cpu and anomaly


def when_torch_is_imported() -> None:
    sys.meta_path.insert(0, _TorchWatcher())


class _TorchWatcher:
    def __init__(self) -> None:
        self._searching = False

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        if name != "torch" or self._searching:
            return None
        self._searching = True
        try:
            spec = find_spec(name)
        finally:
            self._searching = False
        loader: Any = spec and spec.loader
        if hasattr(loader, "exec_module"):
            execute = loader.exec_module

            def execute_then_start(module: ModuleType) -> None:
                execute(module)
                del loader.exec_module
                _start(module)

            loader.exec_module = execute_then_start
        return spec


def _start(torch: Any) -> None:
    aids = os.environ.get(AIDS, "").split(",")
    if "cpu" in aids:
        from .cpu import send_cuda_to_cpu

        send_cuda_to_cpu()
    if "anomaly" in aids:
        torch.autograd.set_detect_anomaly(True)
    if "guard" in aids:
        _start_guard(torch)
    _name_the_line_of_cuda_errors()


def _start_guard(torch: Any) -> None:
    if torch.__version__ < "2.4":
        print(f"gpuimg: the guard is off: it needs torch 2.4, and this is {torch.__version__}", file=sys.stderr)
        return
    from .guard import Switch

    Switch(True)
    print(f"gpuimg: the guard is on in process {os.getpid()}", file=sys.stderr)


def _name_the_line_of_cuda_errors() -> None:
    previous = sys.excepthook

    def hook(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        previous(kind, error, trace)
        if any(sign in str(error) for sign in ("CUDA error", "cuDNN error", "Triton Error")):
            from traceback import walk_tb

            from .frames import users_line

            print(f"gpuimg: the kernel was launched from {users_line([*walk_tb(trace)][::-1])}", file=sys.stderr)

    sys.excepthook = hook
