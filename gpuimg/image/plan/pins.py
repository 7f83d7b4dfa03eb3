"""What users' pins say about torch: the releases that they allow, and the toolkit that they name."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from packaging.specifiers import SpecifierSet
from packaging.version import Version as PipVersion

from gpuimg.cuda.releases import Release, releases
from gpuimg.cuda.version import Version
from gpuimg.errors import InputError
from gpuimg.image.plan import requirements
from gpuimg.image.plan.recipes import package_named
from gpuimg.image.plan.request import Request
from gpuimg.image.plan.requirements import Line, torch_variant_of

TORCH_FAMILY = requirements.TORCH_FAMILY
COMPANIONS = TORCH_FAMILY[1:]
FOLLOWING_TORCH = (*TORCH_FAMILY, "torchcodec", "xformers")  # Each release of these is built for one torch.
NEEDED_BY_TORCH = ("sympy", "mpmath", "typing-extensions")  # A newer torch needs newer ones.

_TORCH_LIBRARY = re.compile(
    r"(pytorch-)?triton|cuda-toolkit|nvidia-(cublas|cuda-cupti|cuda-nvrtc|cuda-runtime|cudnn|cufft|cufile|curand"
    r"|cusolver|cusparse|cusparselt|nccl|nvjitlink|nvshmem|nvtx)(-cu\d+)?"
)


class PinnedToolkit(NamedTuple):
    cuda: Version
    line: Line
    is_named: bool = True  # False if it is only implied, by a locked wheel from PyPI


@cache
def satisfies(version: Version, specifier: str) -> bool:
    """Whether a version is in a range such as ">=2.7". An empty range holds all."""
    if not specifier:
        return True
    return SpecifierSet(specifier).contains(str(version))


def is_torch_library(name: str, release: Release) -> bool:
    """Whether torch loads this package, and so chooses its version."""
    return bool(_TORCH_LIBRARY.fullmatch(name)) or (name == "cuda-bindings" and release.has_cuda_bindings)


def releases_of(name: str, torch: Release, request: Request) -> list[str]:
    """The known releases of a package that work with a release of torch, best first."""
    own = {"torch": str(torch.version), "torchvision": torch.torchvision, "torchaudio": torch.torchaudio}
    own |= request.recipe.pins.get(request.app_version, {}) if request.recipe.pins else {}
    others = [
        version for version, needed in package_named(name).needs_torch.items() if satisfies(torch.version, needed)
    ]
    return [*([own[name]] if name in own else []), *reversed(others)]


def fits(line: Line, torch: Release, request: Request) -> bool:
    """Whether a pin of torch, or of a package built against it, allows this release of torch."""
    return any(map(line.allows, releases_of(line.name, torch, request)))


def oldest_release_of(name: str, request: Request) -> str:
    return next(known[-1] for release in releases() if (known := releases_of(name, release, request)))


def lines_that_choose_torch(request: Request) -> Iterator[Line]:
    """The pins of torch, and of the packages whose wheels are known to need one torch."""
    brought = {*request.wheels, *(extension.name for extension in request.extensions)} - {"torch"}
    for line in request.lines_for():
        is_bound = line.name == "torch" or package_named(line.name).needs_torch
        if is_bound and line.name not in brought and (line.name == "torch" or not is_past_the_tables(line, request)):
            yield line


def is_past_the_tables(line: Line, request: Request) -> bool:
    """Whether a line asks for a release that came out after the newest known one."""
    newest = max(releases_of(line.name, releases()[-1], request), key=PipVersion)
    pins = line.requirement.specifier if line.requirement else ()
    floors = [pin.version.removesuffix(".*") for pin in pins if pin.operator in ("==", ">=", "~=")]
    return any(PipVersion(PipVersion(floor).base_version) > PipVersion(newest) for floor in floors)


def pinned_torch(request: Request) -> Version | None:
    """The release that a `torch==` line names, even one newer than the tables. None if it is older than them."""
    for line in request.lines_for():
        exact = line.name == "torch" and re.fullmatch(r"(\d{1,3}\.\d{1,3}\.\d{1,3})(\+.*)?", line.exact_version)
        if exact and (version := Version.parse(exact[1])) >= releases()[0].version:
            return version
    return None


def pinned_toolkit(request: Request) -> PinnedToolkit | None:
    """The toolkit that the lines imply: by an ending such as +cu128, by PyTorch's index, or by a lock."""
    lines = request.lines_for() if request.has_torch else []
    family = [line for line in lines if line.name in TORCH_FAMILY]
    for line in family:
        if cuda := _toolkit_in(line.exact_version.partition("+")[2] or torch_variant_of(line.index), line):
            return PinnedToolkit(cuda, line)

    allowed = [it for it in releases() if all(line.allows(str(it.version)) for line in family if line.name == "torch")]
    wheels = [wheel for release in allowed for wheel in release.wheels if wheel.platform == request.platform]
    for line in (line for line in lines if line.index and not line.requirement):
        # Where that index lacks the release, pip takes it from another.
        if wheel := next((wheel for wheel in wheels if wheel.variant == torch_variant_of(line.index)), None):
            return PinnedToolkit(wheel.cuda, line)

    locked = next((line for line in family if line.name == "torch" and line.exact_version and request.is_locked), None)
    on_pypi = next((wheel for wheel in wheels if wheel.on_pypi), None)
    return PinnedToolkit(on_pypi.cuda, locked, is_named=False) if locked and on_pypi else None


def _toolkit_in(variant: str, line: Line) -> Version | None:
    if re.match("cpu|rocm|xpu", variant):
        raise InputError(f"{line} asks for the {variant} build of {line.name}, which has no CUDA.", "Take that out.")
    cuda = re.fullmatch(r"cu(\d\d)(\d)", variant)
    return Version.parse(f"{cuda[1]}.{cuda[2]}") if cuda else None
