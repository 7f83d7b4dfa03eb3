"""The public Python functions that list, resolve and reserve GPUs."""

import ctypes
import os
import sys
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from gpuimg.errors import GpuimgError
from gpuimg.gpus.inventory import load_inventory, select
from gpuimg.gpus.model import Gpu
from gpuimg.gpus.picking import Needs
from gpuimg.gpus.reservations import INHERITED, Reservation, reserve
from gpuimg.gpus.resolving import GpuRequest, GpuSource
from gpuimg.gpus.selectors import Selector
from gpuimg.gpus.visibility import ORDER, VARIABLE, only_visible

Selection = str | int | Gpu | Iterable[str | int | Gpu]
File = str | os.PathLike[str]


def list_gpus(inventory: File | None = None) -> list[Gpu]:
    """List this machine's GPUs and MIG devices, or those of a saved inventory. An unknown UUID is empty."""
    return list(load_inventory(_files(inventory)))


def resolve_gpus(
    selector: Selection, *, min_memory: str | None = None, archs: str | None = None, inventory: File | None = None
) -> list[Gpu]:
    """The GPUs that a selector means, in its order. Nothing is reserved, and no variable is read or set."""
    return list(select(_selector(selector), _files(inventory), Needs.parse(min_memory, archs), pinned=True))


@dataclass
class _Use:
    """The reservation and the environment changes of one `use` call, which the next call undoes."""

    reservation: Reservation = field(default_factory=Reservation)
    before: dict[str, str] = field(default_factory=dict)
    after: dict[str, str] = field(default_factory=dict)

    def undo(self) -> None:
        for lock in self.reservation.locks:
            lock.revoke()  # Forked workers have it too, and would keep the next call from the same GPU.
        for name, value in self.after.items():
            if os.environ.get(name) == value:
                del os.environ[name]
                if name in self.before:
                    os.environ[name] = self.before[name]


_uses: dict[int, _Use] = {}  # by process ID: a forked child must not give back its parent's GPUs


def use(
    selector: Selection,
    *,
    min_memory: str | None = None,
    archs: str | None = None,
    wait: bool = False,
    share: bool = False,
) -> list[Gpu]:
    """Give this process the selected GPUs, as `cuda:0`, `cuda:1` and so on, and hold them until it ends.

    Call it before anything starts CUDA, which reads CUDA_VISIBLE_DEVICES only once; `import torch` alone does not.
    A second call gives back the GPUs of the first. Raises GpuimgError if CUDA has started or the GPUs are held.
    """
    chosen = _selector(selector)
    needs = Needs.parse(min_memory, archs)
    if _cuda_has_started():
        raise GpuimgError(
            f"It is too late to use {chosen}: CUDA has started in this process, and keeps the GPUs that it saw.",
            "Call gpuimg.use() first, even before torch.cuda.is_available(). In a notebook, restart the kernel.",
        )
    _uses.pop(os.getpid(), _Use()).undo()
    # Spawned workers run their parent's main module again, and must share the parent's GPUs.
    share = share or INHERITED in os.environ
    request = GpuRequest(chosen, needs, wait, share, name=Path(sys.argv[0]).name.lstrip("-") or "python")
    machine = None if chosen.kind == "none" else load_inventory()
    [reservation] = reserve(
        [request],
        lambda: GpuSource(only_visible(load_inventory(), os.environ)),
        notify=_warn_the_caller,
    )
    try:
        variables = reservation.assignment.process_variables(machine) | reservation.variables
    except GpuimgError:
        reservation.release()
        raise
    before = {name: os.environ[name] for name in (VARIABLE, ORDER, INHERITED) if name in os.environ}
    _uses[os.getpid()] = _Use(reservation, before, variables)
    os.environ.update(variables)
    return list(reservation.gpus)


def _warn_the_caller(text: str) -> None:
    """Issue a warning that points at the first stack frame outside gpuimg."""
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("gpuimg."):
        level, frame = level + 1, frame.f_back
    warnings.warn(text, stacklevel=level)


def _cuda_has_started() -> bool:
    """Whether CUDA is initialised. The driver is asked too, so that JAX and CuPy are detected as well as torch."""
    torch_cuda = sys.modules.get("torch.cuda")
    if torch_cuda and torch_cuda.is_initialized():
        return True
    try:
        driver = ctypes.CDLL("libcuda.so.1", getattr(os, "RTLD_NOLOAD", 0) | getattr(os, "RTLD_LAZY", 0))
    except OSError:
        return False
    return bool(driver.cuDeviceGetCount(ctypes.byref(ctypes.c_int())) == 0)  # It fails until cuInit has run.


def _selector(given: Selection) -> Selector:
    parts = [given] if isinstance(given, str) or not isinstance(given, Iterable) else given
    return Selector.parse([part.uuid if isinstance(part, Gpu) else str(part) for part in parts])


def _files(inventory: File | None) -> list[Path]:
    return [] if inventory is None else [Path(inventory)]
