"""PyTorch releases: what their source accepts, and what their official wheels hold."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from gpuimg.cuda.arch import Arch, ArchList
from gpuimg.cuda.tables import load_table
from gpuimg.cuda.version import Version

PLATFORMS = {"x86_64": "linux/amd64", "aarch64": "linux/arm64"}
_UNIFIED_ARM = Version.parse("13.2")


@dataclass(frozen=True)
class Wheel:
    platform: str
    cuda: Version
    archs: ArchList
    on_pypi: bool

    @property
    def variant(self) -> str:
        return f"cu{self.cuda.major}{self.cuda.minor}"

    @property
    def index(self) -> str:
        return f"https://download.pytorch.org/whl/{self.variant}"

    def runs_on(self, gpu: Arch) -> bool:
        return self.archs.runs_on(gpu.plain, unified_arm=self.platform == "aarch64" and self.cuda >= _UNIFIED_ARM)


@dataclass(frozen=True)
class Release:
    version: Version
    min_python: Version
    max_python: Version
    min_cuda: Version
    max_cuda: Version | None
    min_gcc: Version
    archs: frozenset[Arch]
    family_archs: bool
    torchvision: str
    torchaudio: str
    triton: str
    wheels: tuple[Wheel, ...]

    def wheel(self, platform: str, cuda: Version) -> Wheel | None:
        return next((wheel for wheel in self.wheels if (wheel.platform, wheel.cuda) == (platform, cuda)), None)

    def stand_in(self, arch: Arch) -> Arch | None:
        """The nearest arch that this release's extension builder accepts, and whose code runs where `arch`'s does."""
        if arch in self.archs:
            return arch
        return max((known for known in self.archs if not known.suffix and known.runs_on(arch.plain)), default=None)

    def for_extensions(self, archs: ArchList) -> ArchList:
        """A TORCH_CUDA_ARCH_LIST that is safe to leave in an image: cpp_extension is stricter than CMake."""
        return ArchList.of(filter(None, map(self.stand_in, archs)), filter(None, map(self.stand_in, archs.ptx)))


def _wheel(platform: str, cuda: str, archs: str, pypi: Mapping[str, str]) -> Wheel:
    if platform not in PLATFORMS:
        raise ValueError(f"the platform must be {' or '.join(PLATFORMS)}, not {platform}")
    return Wheel(platform, Version.parse(cuda), ArchList.of(map(Arch.parse, archs.split())), pypi.get(platform) == cuda)


def _release(version: str, row: Mapping[str, Any]) -> Release:
    min_python, max_python = map(Version.parse, row["python"])
    min_cuda, *max_cuda = map(Version.parse, row["cuda"])
    return Release(
        version=Version.parse(version),
        min_python=min_python,
        max_python=max_python,
        min_cuda=min_cuda,
        max_cuda=max(max_cuda, default=None),
        min_gcc=Version.parse(row["min_gcc"]),
        archs=frozenset(map(Arch.parse, row["archs"].split())),
        family_archs=row["family_archs"].lower() in ("yes", "true"),
        torchvision=str(Version.parse(row["torchvision"])),
        torchaudio=str(Version.parse(row["torchaudio"])),
        triton=row["triton"],
        wheels=tuple(
            _wheel(platform, cuda, archs, row["pypi"])
            for platform, variants in row["wheels"].items()
            for cuda, archs in variants.items()
        ),
    )


@cache
def releases() -> tuple[Release, ...]:
    """Oldest first."""
    return tuple(sorted(load_table("torch", _release), key=lambda release: release.version))
