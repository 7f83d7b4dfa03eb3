"""PyTorch releases: what their source accepts, and what their official wheels hold."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from functools import cache
from typing import Any

from gpuimg.cuda.arch import Arch, ArchList
from gpuimg.cuda.tables import load_table
from gpuimg.cuda.toolkits import Toolkit
from gpuimg.cuda.version import Version

PLATFORMS = {"x86_64": "linux/amd64", "aarch64": "linux/arm64"}
UNIFIED_ARM = Version.parse("13.2")  # From this toolkit on, Jetson boards run what is built for Arm servers.


@dataclass(frozen=True)
class Wheel:
    platform: str
    cuda: Version
    archs: ArchList
    magma_gaps: ArchList  # those of `archs` on which a part of torch.linalg fails
    on_pypi: bool
    libraries: Mapping[str, Version]  # such as cudnn, by their names in image/plan/data/libraries.yaml

    @property
    def variant(self) -> str:
        return f"cu{self.cuda.major}{self.cuda.minor}"

    @property
    def index(self) -> str:
        return f"https://download.pytorch.org/whl/{self.variant}"

    def runs_on(self, gpu: Arch) -> bool:
        return self.archs.runs_on(gpu.plain, unified_arm=self.platform == "aarch64" and self.cuda >= UNIFIED_ARM)


@dataclass(frozen=True)
class Release:
    version: Version
    released: date
    is_wheel_only: bool
    limits: tuple[str, ...]  # requirements that its metadata lacks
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
    kernel_compiler: str
    wheels: tuple[Wheel, ...]

    @property
    def has_cuda_bindings(self) -> bool:
        return self.version >= Version.parse("2.10")

    def wheel(self, platform: str, cuda: Version) -> Wheel | None:
        return next((wheel for wheel in self.wheels if (wheel.platform, wheel.cuda) == (platform, cuda)), None)

    def extension_arch(self, arch: Arch, toolkit: Toolkit) -> Arch | None:
        """The arch to compile extensions for in place of `arch`, since cpp_extension knows fewer than CMake does."""
        accepted = self.archs & toolkit.archs
        if arch in accepted:
            return arch
        return max((known for known in accepted if not known.suffix and known.runs_on(arch.plain)), default=None)


def _wheel(platform: str, cuda: str, archs: str, row: Mapping[str, Any]) -> Wheel:
    if platform not in PLATFORMS:
        raise ValueError(f"the platform must be {' or '.join(PLATFORMS)}, not {platform}")
    return Wheel(
        platform,
        Version.parse(cuda),
        ArchList.of(map(Arch.parse, archs.split())),
        magma_gaps=ArchList.of(map(Arch.parse, row.get("magma_gaps", {}).get(cuda, "").split())),
        on_pypi=row["pypi"].get(platform) == cuda,
        libraries={name: Version.parse(it) for name, it in row.get("libraries", {}).get(cuda, {}).items()},
    )


def _is_yes(text: str) -> bool:
    return text.lower() in ("yes", "true")


def _release(version: str, row: Mapping[str, Any]) -> Release:
    min_python, max_python = map(Version.parse, row["python"])
    min_cuda, *max_cuda = map(Version.parse, row["cuda"])
    return Release(
        version=Version.parse(version),
        released=date.fromisoformat(row.get("released", "9999-12-31")),
        is_wheel_only=_is_yes(row.get("wheel_only", "no")),
        limits=tuple(row.get("limits", ())),
        min_python=min_python,
        max_python=max_python,
        min_cuda=min_cuda,
        max_cuda=max(max_cuda, default=None),
        min_gcc=Version.parse(row["min_gcc"]),
        archs=frozenset(map(Arch.parse, row["archs"].split())),
        family_archs=_is_yes(row["family_archs"]),
        torchvision=str(Version.parse(row["torchvision"])),
        torchaudio=str(Version.parse(row["torchaudio"])),
        triton=row["triton"],
        kernel_compiler=row.get("kernel_compiler", ""),
        wheels=tuple(
            _wheel(platform, cuda, archs, row)
            for platform, variants in row["wheels"].items()
            for cuda, archs in variants.items()
        ),
    )


@cache
def releases() -> tuple[Release, ...]:
    """All known torch releases, oldest first."""
    return tuple(sorted(load_table("torch", _release), key=lambda release: release.version))
