"""CUDA toolkits: the archs they compile for, the drivers they need, and NVIDIA's images of them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from gpuimg.cuda.arch import Arch, ArchList
from gpuimg.cuda.tables import load_table
from gpuimg.cuda.version import Version
from gpuimg.text.files import load_data


class Fault(NamedTuple):
    """A known miscompilation by the toolkit in NVIDIA's image."""

    description: str
    archs: frozenset[Arch]
    mended_nvcc: Version | None  # set if an update of the same series mends it


@dataclass(frozen=True)
class Toolkit:
    version: Version
    archs: frozenset[Arch]
    max_gcc: Version
    driver: Version
    floor: Version
    image_version: Version
    ubuntu: str
    cudnn_tag: str
    fault: Fault | None

    def image(self, flavour: str, *, cudnn: bool = False) -> str:
        """NVIDIA's `base`, `runtime` or `devel` image."""
        parts = [str(self.image_version), *([self.cudnn_tag] if cudnn else []), flavour, f"ubuntu{self.ubuntu}"]
        return f"docker.io/nvidia/cuda:{'-'.join(parts)}"

    @property
    def is_mended(self) -> bool:
        """Whether its image has a fault that an update from NVIDIA's archive mends."""
        return bool(self.fault and self.fault.mended_nvcc)

    def miscompiled(self, archs: ArchList) -> ArchList:
        """The archs in the list that the toolkit in NVIDIA's image is known to miscompile."""
        return ArchList.of(arch for arch in archs if self.fault and arch.plain in self.fault.archs)

    @property
    def python(self) -> Version:
        """The version of the system Python in its images."""
        return Version.parse(_systems()[self.ubuntu]["python"])

    @property
    def gcc(self) -> Version:
        return Version.parse(_systems()[self.ubuntu]["gcc"])


def _systems() -> Mapping[str, Mapping[str, str]]:
    return dict(load_data("cuda/data/toolkits.yaml")["ubuntu"])


def _toolkit(version: str, row: Mapping[str, Any]) -> Toolkit:
    if row["ubuntu"] not in _systems():
        raise ValueError(f"ubuntu must be one of {', '.join(_systems())}")
    return Toolkit(
        version=Version.parse(version),
        archs=frozenset(map(Arch.parse, row["archs"].split())),
        max_gcc=Version.parse(row["max_gcc"]),
        driver=Version.parse(row["driver"]),
        floor=Version.parse(row["floor"]),
        image_version=Version.parse(row["image"]),
        ubuntu=row["ubuntu"],
        cudnn_tag=row["cudnn_tag"],
        fault=_fault(row) if row.get("fault") else None,
    )


def _fault(row: Mapping[str, Any]) -> Fault:
    archs = frozenset(map(Arch.parse, row["fault_archs"].split()))
    return Fault(row["fault"], archs, Version.parse(row["mended_nvcc"]) if row.get("mended_nvcc") else None)


@cache
def toolkits() -> tuple[Toolkit, ...]:
    """All known CUDA toolkits, oldest first."""
    return tuple(sorted(load_table("toolkits", _toolkit), key=lambda toolkit: toolkit.version))


def toolkit_for(cuda: Version) -> Toolkit:
    """The toolkit of this CUDA version or, if the table lacks it, the nearest older one."""
    return next((toolkit for toolkit in reversed(toolkits()) if toolkit.version <= cuda), toolkits()[0])


@cache
def known_archs() -> frozenset[Arch]:
    """Every arch that some known toolkit compiles for."""
    return frozenset().union(*(toolkit.archs for toolkit in toolkits()))


def newest_cuda_for(driver: Version) -> Version | None:
    """The newest toolkit that a driver fully supports; None if it is older than them all."""
    return max((toolkit.version for toolkit in toolkits() if toolkit.driver <= driver), default=None)


def min_driver(cuda: Version) -> Version:
    """The oldest driver that fully supports a toolkit. Beyond the table this is a lower bound."""
    return toolkit_for(cuda).driver if cuda >= toolkits()[0].version else compatibility_floor(cuda)


def compatibility_floor(cuda: Version) -> Version:
    """The oldest driver that runs a toolkit's machine code. It is 0 for a major version older than the table."""
    return toolkit_for(cuda).floor if cuda.major >= toolkits()[0].version.major else Version.parse("0")


def last_driver_before(driver: Version, arch: Arch) -> Version | None:
    """The last driver branch that supports an arch, or None if `driver` still supports it."""
    for row in load_data("cuda/data/families.yaml")["dropped"]:
        if str(arch.plain) in row["archs"].split() and driver >= Version.parse(row["first_without"]):
            return Version.parse(row["last"])
    return None
