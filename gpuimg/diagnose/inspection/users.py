"""The input of an audit: the GPU users, their images, and the GPUs that each may get."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from gpuimg.cuda.arch import Arch
from gpuimg.cuda.version import Version
from gpuimg.findings import Finding
from gpuimg.gpus.model import Gpu

USUAL_CPU = "amd64"


@dataclass(frozen=True)
class GpuKind:
    """All that a verdict depends on: a model of GPU, its driver, and the CPU of its machine."""

    name: str | None
    arch: Arch | None
    driver: Version | None
    cpu: str

    @classmethod
    def of(cls, gpu: Gpu, cpu: str | None, driver: Version | None = None) -> "GpuKind":
        """`driver` is assumed in place of the GPU's own. A MIG device is of its card's kind."""
        return cls(gpu.name and gpu.name.partition(" MIG ")[0], gpu.arch, driver or gpu.driver, cpu or USUAL_CPU)

    @property
    def gpu(self) -> Gpu:
        return Gpu("", name=self.name, arch=self.arch, driver=self.driver)

    @property
    def sort_key(self) -> tuple[Arch, str, Version, str]:
        return self.arch or Arch(0, 0), self.name or "", self.driver or Version.parse("0"), self.cpu

    def __str__(self) -> str:
        card = f"{self.name} ({self.arch or 'arch unknown'})" if self.name else str(self.arch or "an unknown GPU")
        return f"{card} with driver {self.driver}" if self.driver else card


class Location(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


# Given the kinds on which a user's image can run, it says how to keep the user to those, or returns "".
Confine = Callable[[frozenset[GpuKind]], str]


@dataclass(frozen=True)
class GpuUser:
    """A pod's container, a Compose service or an engine's container that asks for a GPU."""

    name: str
    image: str  # as it is named; empty if there is none to judge, which one of `findings` must explain
    allowed: frozenset[GpuKind]  # those that it may get, now or at its next start
    location: Location | None = None  # if it comes from a file
    findings: Sequence[Finding] = ()  # the source's own. An error fails the audit
    pulled: str = ""  # what the name stood for when it started: `name@digest`, or a local image's ID
    placed: frozenset[GpuKind] = frozenset()  # those that it has now
    is_place_known: bool = True  # if not, it has only some of `placed`
    confine: Confine | None = field(default=None, compare=False)

    @property
    def reference(self) -> str:
        """The image that really runs, wherever its tag has moved since."""
        return self.pulled or self.image

    def __str__(self) -> str:
        return f"{self.location}: {self.name}" if self.location else self.name


@dataclass(frozen=True)
class Census:
    """The GPU users and GPU kinds that one source has found."""

    noun: str  # for one of its users: "pod", "service" or "container"
    kinds: Mapping[GpuKind, Collection[str]]  # every kind of GPU that there is, with its nodes if it is in a cluster
    users: Sequence[GpuUser]
    findings: Sequence[Finding] = ()  # why it may be incomplete
    is_local: bool = False  # its users run on this machine's engine, whose images count before a registry's
