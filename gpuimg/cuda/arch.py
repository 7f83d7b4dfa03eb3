"""GPU architectures, and which code runs on which."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache

from gpuimg.errors import InputError

_ARCH = re.compile(r"(?:sm_?|compute_?)?([1-9][0-9]?)\.?([0-9])\.?([af]?)", re.IGNORECASE | re.ASCII)
_JETSON = {(5, 3), (6, 2), (7, 2), (8, 7)}
_THOR = {(10, 1), (11, 0)}  # One chip, renumbered in CUDA 13.


@dataclass(frozen=True, order=True)
class Arch:
    """A GPU's compute capability or, with a suffix, a compiler target: `a` for that chip alone, `f` for its family."""

    major: int
    minor: int
    suffix: str = ""

    @classmethod
    @lru_cache(maxsize=1024)  # The tables repeat a few archs many times.
    def parse(cls, text: str) -> Arch:
        """Read `8.6`, `86`, `sm_86` or `9.0a`. Whether such a GPU exists is not checked."""
        match = _ARCH.fullmatch(text.strip())
        if not match:
            raise InputError(f"{text!r} is not a compute capability.", "Write it like 8.6 or sm_86.")
        return cls(int(match[1]), int(match[2]), match[3].lower())

    def __str__(self) -> str:
        return f"{self.major}.{self.minor}{self.suffix}"

    @property
    def code(self) -> str:
        """The arch as nvcc writes it after `sm_` and `compute_`, such as 90a."""
        return f"{self.major}{self.minor}{self.suffix}"

    @property
    def plain(self) -> Arch:
        return Arch(self.major, self.minor)

    @property
    def is_jetson(self) -> bool:
        """Whether it is the arch of a Jetson up to Orin. Those boards have their own toolkit."""
        return (self.major, self.minor) in _JETSON

    def runs_on(self, gpu: Arch, *, unified_arm: bool = False) -> bool:
        """Whether machine code for this arch runs on `gpu`.

        Jetson and other GPUs run each other's code only with `unified_arm`: aarch64 builds from CUDA 13.2 on.
        """
        built, chip = (self.major, self.minor), (gpu.major, gpu.minor)
        if built == chip or {built, chip} <= _THOR:
            return True
        if self.suffix == "a" or {built, chip} & _THOR or built in _JETSON:
            return False
        if chip in _JETSON and not unified_arm:
            return False
        return self.major == gpu.major and self.minor <= gpu.minor

    def ptx_runs_on(self, gpu: Arch) -> bool:
        """Whether the driver can compile this arch's PTX for `gpu`."""
        return self.runs_on(gpu) if self.suffix else self <= gpu.plain


@dataclass(frozen=True)
class ArchList:
    """Sorted archs to compile for, of which those in `ptx` keep their PTX too."""

    archs: tuple[Arch, ...]
    ptx: frozenset[Arch] = frozenset()

    @classmethod
    def of(cls, archs: Iterable[Arch], ptx: Iterable[Arch] = ()) -> ArchList:
        with_ptx = frozenset(ptx)
        return cls(tuple(sorted({*archs, *with_ptx})), with_ptx)

    def __iter__(self) -> Iterator[Arch]:
        return iter(self.archs)

    def __len__(self) -> int:
        return len(self.archs)

    def __str__(self) -> str:
        """The value of TORCH_CUDA_ARCH_LIST."""
        return ";".join(f"{arch}+PTX" if arch in self.ptx else str(arch) for arch in self)

    @property
    def option(self) -> str:
        """The value of --archs, which needs no quotes in a shell."""
        return str(self).replace(";", ",")

    def runs_on(self, gpu: Arch, *, unified_arm: bool = False) -> bool:
        """Whether the list has machine code for `gpu`."""
        return any(arch.runs_on(gpu, unified_arm=unified_arm) for arch in self)

    def ptx_runs_on(self, gpu: Arch) -> bool:
        return any(arch.ptx_runs_on(gpu) for arch in self.ptx)

    def serves(self, gpu: Arch) -> bool:
        """Whether the list has machine code or PTX for `gpu`."""
        return self.runs_on(gpu) or self.ptx_runs_on(gpu)
