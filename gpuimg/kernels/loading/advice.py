"""Why a binary does not load and what to do about it, in words."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from gpuimg.kernels.linkage import TORCH, Linkage
from gpuimg.kernels.loading.loader import LackingSymbol, LackingVersion, LoadAttempt
from gpuimg.kernels.loading.packages import Distribution, SitePackages
from gpuimg.kernels.loading.system import SharedLibrary

_CUDA_LIBRARY = re.compile(r"lib(cu(dart|blas|dnn|fft|file|pti|rand|solver|sparse|tensor)|nccl|npp|nv[A-Za-z])")
_NAMED_FOR_ITS_CUDA = re.compile(r"lib(?:cudart|cublas|cublasLt|nvrtc|nvJitLink|cupti)\.so\.([0-9]+)")


class Remedy(NamedTuple):
    cause: str
    fix: str


class Adviser:
    """Writes the cause and the fix for each load fault of the packages in the first of `sites`."""

    def __init__(self, sites: Sequence[SitePackages], top: str, torch: Mapping[str, SharedLibrary]) -> None:
        self._sites = sites
        self._top = top
        self._torch = torch

    def explain(self, package: Distribution, attempt: LoadAttempt, elsewhere: Mapping[str, str]) -> Remedy:
        """Explain a failed load by its root cause. `elsewhere` has the folders of libraries off the loader's path."""
        if torch_symbols := [each for each in attempt.symbols if each.family is TORCH]:
            return self._other_torch(package, torch_symbols)
        if any(re.match(TORCH.libraries, name) for name in attempt.libraries):
            return self._no_torch(package)
        if absent := [name for name in attempt.libraries if name not in elsewhere]:
            return self._absent(package, absent)
        if attempt.libraries:
            name = attempt.libraries[0]
            cause = f"{package} needs {name}, which is in {elsewhere[name]}, where the loader does not look."
            return Remedy(cause, "Add that folder to LD_LIBRARY_PATH.")
        if attempt.versions:
            return self._old_version(package, attempt.versions)
        symbol, _, library = attempt.symbols[0]
        return self._old_library(package, symbol, library)

    def _other_torch(self, package: Distribution, lacking: Sequence[LackingSymbol]) -> Remedy:
        torch = self._installed_torch
        symbols = sorted({_readable(each.symbol) for each in lacking}, key=len)
        more = f" and {len(symbols) - 1} more of its symbols" if len(symbols) > 1 else ""
        if package.name == "torch":
            return Remedy(f"The libraries of {torch} are of two releases.", "Install torch again.")
        cause = f"{package} was built for another torch: {torch} lacks {symbols[0]}{more}."
        return Remedy(cause, f"Install the release of {package.name} that is made for {torch}, or compile it again.")

    def _no_torch(self, package: Distribution) -> Remedy:
        if package.name == "torch":
            return Remedy(f"{package} lacks some of its own libraries.", "Install torch again.")
        if not self._torch:
            return Remedy(f"{package} needs torch, which is not installed.", "Install the torch that it is made for.")
        cause = f"{package} was built for a torch with CUDA, and {self._installed_torch} is not that build."
        return Remedy(cause, f"Install torch and {package.name} from one index, both with CUDA or both without.")

    def _absent(self, package: Distribution, names: Sequence[str]) -> Remedy:
        cause = f"{package} needs {listed(names)}, which nothing provides."
        if not any(map(_CUDA_LIBRARY.match, names)):
            fix = f"Install the system's package of each: `apt-file search {names[0]}` names it."
            if re.fullmatch(r"opencv(-contrib)?-python", package.name):
                fix = f"Install {package.name}-headless in its place, which needs no display libraries."
            return Remedy(cause, fix)
        wanted = _cuda_majors(names)
        # Others' private copies, such as Triton's CUPTI, say nothing of the environment.
        shared = (path for site in self._sites for path in site.binaries if path.startswith(("nvidia/", "torch/")))
        here = _cuda_majors([path.rpartition("/")[2] for path in shared])
        if not wanted:
            return Remedy(cause, f"Install NVIDIA's package of each, or install {package.name} with its dependencies.")
        runtime = f"add NVIDIA's libraries of CUDA {wanted[-1]}"
        if here and wanted[-1] not in here:
            cause += f" It is built for CUDA {wanted[-1]}, and the environment has CUDA {here[-1]}."
            return Remedy(cause, f"Install a build of {package.name} for CUDA {here[-1]}, or {runtime}.")
        return Remedy(cause, f"Install {package.name} with its dependencies, or {runtime}.")

    def _old_version(self, package: Distribution, lacking: Sequence[LackingVersion]) -> Remedy:
        library = lacking[0].library
        version = max((each.version for each in lacking if each.library is library), key=_version_order)
        series = _version_order(version)[0]
        held = [each for each in library.linkage.versions if _version_order(each)[0] == series]
        if series not in ("GLIBC", "GLIBCXX", "CXXABI", "GCC") or not held:
            return self._old_library(package, f"version {version}", library)
        cause = f"{package} needs {version}, and {library.path} goes up to {max(held, key=_version_order)}."
        newer = "Take a newer system or base image" if series == "GLIBC" else f"Install a newer {library.name}"
        return Remedy(cause, f"{newer}, or install a build of {package.name} that is made for this one.")

    def _old_library(self, package: Distribution, wanted: str, library: SharedLibrary) -> Remedy:
        if owner := self._owner(library):
            cause = f"{package} needs {wanted}, which the {library.name} of {owner} lacks."
            return Remedy(cause, f"Replace {owner} with the package and release that {package.name} asks for.")
        cause = f"{package} needs {wanted}, which {library.path} lacks."
        return Remedy(cause, "Upgrade that library, or take its folder out of LD_LIBRARY_PATH.")

    @property
    def _installed_torch(self) -> Distribution:
        return next(filter(None, (site.distribution("torch") for site in self._sites)), Distribution("this torch"))

    def _owner(self, library: SharedLibrary) -> Distribution | None:
        for site in self._sites:
            if library.path.startswith(folder := self._top + site.path):
                return site.owner(library.path[len(folder) :])
        return None


def clash(owners: Sequence[Distribution], path: str) -> Remedy:
    cause = f"{listed([str(owner) for owner in owners])} each install {path}, so the last one overwrote the rest."
    names = " ".join(owner.name for owner in owners)
    return Remedy(cause, f"Uninstall them all (pip uninstall {names}), then install only the one that is needed.")


def newest_system_versions(binaries: Iterable[Linkage]) -> Iterator[str]:
    """The newest version of glibc and of libstdc++ that any of these binaries needs."""
    versions = {version for linkage in binaries for each in linkage.needed_versions.values() for version in each}
    for series in ("GLIBC", "GLIBCXX", "CXXABI"):
        if needed := [version for version in versions if _version_order(version)[0] == series]:
            yield max(needed, key=_version_order)


def listed(names: Sequence[str], most: int = 4) -> str:
    shown = [*names[: most - 1], f"{len(names) - most + 1} more"] if len(names) > most else names
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))


def _cuda_majors(names: Sequence[str]) -> list[int]:
    return sorted({int(match[1]) for match in map(_NAMED_FOR_ITS_CUDA.match, names) if match})


def _version_order(version: str) -> tuple[str, list[int]]:
    """Split a symbol version such as GLIBC_2.34 into its series and its numbers, for sorting."""
    series, _, number = version.rpartition("_")
    return series, [int(part) for part in re.findall(r"[0-9]{1,9}", number)]


def _readable(symbol: str) -> str:
    """The qualified name in a C++ symbol, without its arguments: c10::Error::what."""
    start = re.match(r"_Z[A-Z]*?N[KRO]*", symbol)
    if not start:
        return symbol
    names, rest = [], symbol[start.end() :]
    while length := re.match(r"[0-9]{1,4}", rest):
        end = length.end() + int(length[0])
        names.append(rest[length.end() : end])
        rest = rest[end:]
    special = {"C": names[-1:], "D": [f"~{name}" for name in names[-1:]]}  # a constructor or a destructor
    return "::".join(names + special.get(rest[:1], []))
