"""The libraries that a source build takes, so that it can do what the official wheel does."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

from gpuimg.cuda.arch import Arch
from gpuimg.cuda.releases import UNIFIED_ARM, Release, Wheel, releases
from gpuimg.cuda.version import Version
from gpuimg.image.plan.choices import Choice
from gpuimg.image.plan.pins import satisfies
from gpuimg.image.plan.request import Request
from gpuimg.text.files import load_data

_OLDEST_FOR_CUDNN_9 = Arch(5, 0)
OLDEST_FOR_NEW_CUDNN = Arch(7, 5)
_LAST_OLD_CUDNN = Version.parse("9.10.2.21")  # the last for older archs than that


class LibraryKind(NamedTuple):
    """A row of libraries.yaml."""

    title: str
    features: Sequence[str]
    min_arch: str = ""
    platform: str = ""
    packages: Sequence[str] = ()
    min_cuda: str = "0"
    in_toolkit: bool = False
    variables: Mapping[str, str] = {}
    raises: Mapping[str, str] = {}

    def is_wanted(self, request: Request) -> bool:
        has_arch = not self.min_arch or max(request.archs) >= Arch.parse(self.min_arch)
        has_cpu = self.platform in ("", request.platform)
        is_users = any(request.variables.get(name, value) != value for name, value in self.variables.items())
        return request.features.issuperset(self.features) and has_arch and has_cpu and not is_users

    def calls_that_raise(self, torch: Version) -> list[str]:
        return [call for call, releases in self.raises.items() if satisfies(torch, releases)]


class OfficialLibrary(NamedTuple):
    name: str
    version: Version
    kind: LibraryKind
    requirements: Sequence[str]  # what the index offers it as

    @property
    def is_lacking(self) -> bool:
        return not (self.requirements or self.kind.in_toolkit)


@cache
def _kinds() -> Mapping[str, LibraryKind]:
    return {name: LibraryKind(**row) for name, row in load_data("image/plan/data/libraries.yaml").items()}


def official_libraries(request: Request, choice: Choice) -> list[OfficialLibrary]:
    """The official wheel's libraries, apart from those that the request drops or cannot use."""
    wheel, cuda = _nearest_wheel(request, choice), choice.toolkit.version
    if wheel is None:
        return []
    libraries = []
    for name, kind in _kinds().items():
        if name not in wheel.libraries or not kind.is_wanted(request):
            continue
        if name == "cudnn" and min(request.archs) < _OLDEST_FOR_CUDNN_9:
            continue  # Kepler takes the devel image's cuDNN.
        version = wheel.libraries[name]
        if name == "cudnn" and min(request.archs) < OLDEST_FOR_NEW_CUDNN:
            version = min(version, _LAST_OLD_CUDNN)
        packages = kind.packages if cuda >= Version.parse(kind.min_cuda) else ()
        requirements = [f"{package.format(cuda=cuda.major)}>={version}" for package in packages]
        libraries.append(OfficialLibrary(name, version, kind, requirements))
    return libraries


def _nearest_wheel(request: Request, choice: Choice) -> Wheel | None:
    """The pair's own wheel or, if PyTorch shipped none, the most similar one whose libraries fit the toolkit."""
    release, cuda = choice.release, choice.toolkit.version
    if release is None or (cuda < UNIFIED_ARM and any(arch.is_jetson for arch in request.archs)):
        return None  # JetPack brings its own libraries.

    def distance(candidate: tuple[Release, Wheel]) -> tuple[bool, int, int]:
        other, wheel = candidate
        is_too_old = max(wheel.archs).major < max(request.archs).major
        return is_too_old, abs(other.version.minor - release.version.minor), abs(wheel.cuda.minor - cuda.minor)

    candidates = [
        (other, wheel)
        for other in (release, *releases())
        for wheel in other.wheels
        if wheel.libraries and (wheel.platform, wheel.cuda.major) == (request.platform, cuda.major)
    ]
    return min(candidates, key=distance)[1] if candidates else None
