"""Whether one library runs on one GPU."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Literal

from gpuimg.cuda.arch import Arch
from gpuimg.cuda.toolkits import compatibility_floor, min_driver
from gpuimg.cuda.version import Version
from gpuimg.kernels.report import Library, Unit, split_code

Fit = Literal["native", "jit", "unknown", "missing"]
BEST_FIRST: tuple[Fit, ...] = ("native", "jit", "unknown", "missing")

# The share of a library's files that must run on a GPU for it to count as supported. Some files are for one chip only,
# so vLLM's oldest GPU runs about half. Torch adds extra archs to an eighth of its files, which must not count.
_LEAST_SHARE = 1 / 4
_CUDA_OF_PTX = {(8, 7): "12.8", (8, 8): "12.9"}  # Otherwise PTX 8.4 comes from CUDA 12.4, and so on.


@dataclass(frozen=True)
class Coverage:
    library: Library
    status: Fit
    reason: str = ""  # goes after the library's name
    needs_driver: Version | None = None  # set when only the driver is in the way


@cache
def _targets(unit: Unit, kind: str) -> tuple[Arch, ...]:
    return tuple(arch for its_kind, arch in map(split_code, unit) if its_kind == kind)


def _is_native(unit: Unit, gpu: Arch, *, unified_arm: bool = False) -> bool:
    return any(arch.runs_on(gpu, unified_arm=unified_arm) for arch in _targets(unit, "sm"))


def _runs(unit: Unit, gpu: Arch) -> bool:
    return _is_native(unit, gpu) or any(arch.ptx_runs_on(gpu) for arch in _targets(unit, "compute"))


def _count(library: Library, wanted: Callable[[Unit], bool]) -> int:
    return sum(count for unit, count in library.units.items() if wanted(unit))


def _runnable(library: Library, gpu: Arch) -> int:
    return _count(library, lambda unit: _runs(unit, gpu))


def _most_runnable(library: Library) -> int:
    """The largest number of a library's files that run on any one GPU."""
    return max(_runnable(library, split_code(code)[1].plain) for code in library.kernels)


def has_kernels(library: Library) -> bool:
    return any(_targets(unit, "sm") or _targets(unit, "compute") for unit in library.units)


def built_for(library: Library) -> str:
    """The archs that most of a library is compiled for: "8.0, 8.6 and PTX 8.6"."""
    least = _LEAST_SHARE * _most_runnable(library)

    def common(kind: str) -> list[str]:
        files: Counter[Arch] = Counter()
        for unit, count in library.units.items():
            files.update(dict.fromkeys(_targets(unit, kind), count))
        return [str(arch) for arch in sorted(files) if files[arch] >= least]

    machine_code, ptx = ", ".join(common("sm")), ", ".join(common("compute"))
    return " and ".join(filter(None, [machine_code, ptx and f"PTX {ptx}"])) or "other GPUs"


def coverage(library: Library, gpu: Arch, driver: Version | None, *, uneven: bool = False) -> Coverage:
    """Judge one library on one GPU and driver. With `uneven`, one file with code for the GPU is enough."""
    if not has_kernels(library):
        return Coverage(library, "unknown", "holds no kernels that can be read, and may make them at run time")
    runnable = _runnable(library, gpu)
    most = _most_runnable(library)
    least = 1 if uneven else _LEAST_SHARE * most
    if runnable < least:
        on_arm = _count(library, lambda unit: _is_native(unit, gpu, unified_arm=True))
        if library.cpu == "arm64" and (library.cuda or 13) >= 13 and on_arm >= least:
            return Coverage(library, "unknown", f"runs on this Jetson ({gpu}) only if CUDA 13.2 or newer built it")
        stray = f"code for {gpu} in only {runnable} of {most} files" if runnable else f"no code for {gpu}"
        return Coverage(library, "missing", f"has {stray}; it is built for {built_for(library)}")
    floor = compatibility_floor(Version.parse(str(library.cuda))) if driver and library.cuda else None
    if driver and floor and driver.major < floor.major:
        reason = f"needs CUDA {library.cuda}, and so driver {floor.major} or newer, not {driver}"
        return Coverage(library, "missing", reason, floor)
    if 2 * _count(library, lambda unit: _is_native(unit, gpu)) >= runnable:
        return Coverage(library, "native")
    return _by_ptx(library, gpu, driver)


def _by_ptx(library: Library, gpu: Arch, driver: Version | None) -> Coverage:
    reason = f"has only PTX for {gpu}, which the driver compiles slowly at the first start"
    if not library.ptx or library.ptx < (7, 8):
        return Coverage(library, "jit", reason)
    major, minor = library.ptx
    needed = min_driver(Version.parse(_CUDA_OF_PTX.get(library.ptx, f"{major + 4}.{minor}")))
    if not driver:
        return Coverage(library, "jit", f"{reason}; that takes driver {needed.major} or newer")
    if driver.major < needed.major:
        reason = f"has only PTX for {gpu}, and compiling that takes driver {needed.major} or newer, not {driver}"
        return Coverage(library, "missing", reason, needed)
    return Coverage(library, "jit", reason)
