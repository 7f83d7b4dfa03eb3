"""A GPU, and the set of them that a machine, a file or a cluster has."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from gpuimg.cuda.arch import Arch
from gpuimg.cuda.version import Version
from gpuimg.errors import InputError

FORMAT_VERSION = 1

_HEX_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_UUID = re.compile(rf"(GPU-|MIG-|)({_HEX_UUID})|(MIG-GPU-)({_HEX_UUID}/[0-9]+/[0-9]+)", re.IGNORECASE)
_PCI_BUS_ID = re.compile(r"(?:([0-9a-f]{1,8}):)?([0-9a-f]{2}:[0-9a-f]{2})\.([0-7])", re.IGNORECASE)

# A desktop takes less than this share of a card. More means work, even where NVML hides the processes.
_BUSY_SHARE_OF_MEMORY = 0.25
_CONSUMER_NAME = re.compile(r"geforce|titan", re.IGNORECASE)
_JETSON_NAME = re.compile(r"\b(?:nvgpu|jetson|orin|thor)\b", re.IGNORECASE)


def clean_uuid(text: str) -> str | None:
    """A full UUID in the driver's letter case, or None if `text` is not one. Jetson's have no `GPU-`."""
    match = _UUID.fullmatch(text.strip())
    return (match[1] or match[3] or "").upper() + (match[2] or match[4]).lower() if match else None


def printable(text: str) -> str:
    """Strip control characters, so that untrusted text is safe to show on a terminal."""
    return "".join(filter(str.isprintable, text))


def clean_pci_bus_id(text: str) -> str | None:
    """A PCI address as nvidia-smi prints it, or None if `text` is not one."""
    match = _PCI_BUS_ID.fullmatch(text.strip())
    return f"{match[1] or '':0>8}:{match[2]}.{match[3]}".upper() if match else None


@dataclass(frozen=True)
class Mig:
    """Where a MIG device sits in its GPU."""

    parent: str | None = None  # the GPU's UUID
    parent_index: int | None = None
    index: int | None = None  # as in nvidia-smi -L
    profile: str | None = None  # such as 1g.10gb
    gpu_instance: int | None = None
    compute_instance: int | None = None


@dataclass(frozen=True)
class Process:
    pid: int
    name: str | None = None
    memory_mib: int | None = None

    def __str__(self) -> str:
        return f"{self.name} (pid {self.pid})" if self.name else f"pid {self.pid}"


@dataclass(frozen=True)
class Usage:
    """A GPU's memory use, load and processes when it was read. A saved inventory has none."""

    memory_mib: int | None = None
    load_percent: int | None = None
    processes: tuple[Process, ...] = ()  # those that compute on it
    desktop: tuple[Process, ...] = ()  # those that the driver lists as compute processes, but that belong to a desktop


@dataclass(frozen=True)
class Gpu:
    """A whole GPU or a MIG device. Any fact may be unknown."""

    uuid: str  # empty if the source names none: such a GPU can be reported on and built for, but not pinned
    index: int | None = None  # nvidia-smi's; a MIG device has none
    name: str | None = None
    arch: Arch | None = None
    memory_mib: int | None = None
    driver: Version | None = None
    pci_bus_id: str | None = None
    node: str | None = None
    mig: Mig | None = None  # set on a MIG device
    mig_enabled: bool = False  # set on a GPU that is split into MIG devices, and so cannot be used whole
    usage: Usage = field(default=Usage(), compare=False)
    cuda: Version | None = field(default=None, compare=False)  # the newest that its driver runs, if that was asked

    def __str__(self) -> str:
        details = ", ".join(filter(None, [self.name, self.node and f"on {self.node}"]))
        label = self.short_uuid or " ".join(filter(None, ["MIG device" if self.is_mig else "GPU", self.position]))
        return f"{label} ({details})" if details else label

    @property
    def short_uuid(self) -> str:
        """Enough of the UUID for a person to tell GPUs apart, and to select one."""
        return self.uuid if "/" in self.uuid else re.sub(r"(?<=[0-9a-f]{8})-.*", "", self.uuid)

    @property
    def is_mig(self) -> bool:
        return self.mig is not None or self.uuid.startswith("MIG-")

    @property
    def is_consumer(self) -> bool:
        """Whether it is a GeForce or a Titan, which CUDA's forward compatibility leaves out."""
        return bool(_CONSUMER_NAME.search(self.name or ""))

    @property
    def is_jetson(self) -> bool:
        has_bare_uuid = re.fullmatch(_HEX_UUID, self.uuid)
        return bool(has_bare_uuid or _JETSON_NAME.search(self.name or ""))

    @property
    def has_unified_memory(self) -> bool:
        """Whether its memory is the machine's RAM."""
        return self.is_jetson or "GB10" in (self.name or "").split()

    @property
    def position(self) -> str | None:
        """Its number in nvidia-smi: `1`, or `2:0` for a MIG device."""
        if self.mig and self.mig.parent_index is not None and self.mig.index is not None:
            return f"{self.mig.parent_index}:{self.mig.index}"
        return None if self.index is None else str(self.index)

    @property
    def in_use(self) -> bool:
        """Whether some program computes on it."""
        filled = (self.usage.memory_mib or 0) / self.memory_mib if self.memory_mib else 0
        return bool(self.usage.processes) or filled > _BUSY_SHARE_OF_MEMORY

    def idle(self) -> "Gpu":
        """A copy of the GPU without its compute processes. A desktop's memory stays counted, where it is known."""
        work_mib = sum(process.memory_mib or 0 for process in self.usage.processes)
        left_mib = self.usage.memory_mib and max(self.usage.memory_mib - work_mib, 0)
        rest = replace(self, usage=Usage(left_mib, desktop=self.usage.desktop))
        return replace(self, usage=Usage()) if rest.in_use else rest

    def to_json(self) -> dict[str, Any]:
        return {
            "uuid": self.uuid or None,
            "index": self.index,
            "name": self.name,
            "arch": self.arch and str(self.arch),
            "memory_mib": self.memory_mib,
            "driver": self.driver and str(self.driver),
            "pci_bus_id": self.pci_bus_id,
            "node": self.node,
            "mig": self.mig and asdict(self.mig),
            "mig_enabled": self.mig_enabled,
            "memory_used_mib": self.usage.memory_mib,
            "load_percent": self.usage.load_percent,
            "processes": [asdict(process) for process in (*self.usage.processes, *self.usage.desktop)],
        }


@dataclass(frozen=True)
class LostGpu:
    """A GPU that the driver counts but cannot open."""

    index: int | None
    reason: str

    def __str__(self) -> str:
        return f"{'A GPU' if self.index is None else f'GPU {self.index}'} does not answer: {self.reason}"


@dataclass(frozen=True)
class Inventory:
    gpus: tuple[Gpu, ...]  # each GPU is followed by its MIG devices
    source: str = "the inventory"  # completes "There is no such GPU in ..."
    live: bool = False  # read from this machine's driver just now
    lost: tuple[LostGpu, ...] = ()

    def __iter__(self) -> Iterator[Gpu]:
        return iter(self.gpus)

    @property
    def usable(self) -> tuple[Gpu, ...]:
        """The GPUs that `all` selects. A GPU that is split by MIG is replaced by its MIG devices."""
        return tuple(gpu for gpu in self.gpus if not gpu.mig_enabled)

    @property
    def driver(self) -> Version | None:
        """The oldest driver that any of the GPUs is known to have."""
        return min((gpu.driver for gpu in self.gpus if gpu.driver), default=None)

    def with_idle(self, uuids: Collection[str]) -> "Inventory":
        """A copy of the inventory in which these GPUs are idle."""
        return replace(self, gpus=tuple(gpu.idle() if gpu.uuid in uuids else gpu for gpu in self.gpus))

    def to_json(self) -> dict[str, Any]:
        return {
            "version": FORMAT_VERSION,
            "gpus": [gpu.to_json() for gpu in self.gpus],
            "lost": [asdict(gpu) for gpu in self.lost],
        }


def require_uuids(gpus: Sequence[Gpu], source: str) -> None:
    """Refuse to pin GPUs that `source` describes without their UUIDs."""
    for gpu in gpus:
        if not gpu.uuid:
            raise InputError(
                f"Cannot pin {gpu}: {source} does not give its UUID.",
                "Run `nvidia-smi -L > gpus.txt` on its machine, and pass --inventory gpus.txt.",
            )


def listing(gpus: Sequence[Gpu], limit: int = 16) -> str:
    """List GPUs one to a line, for an error message."""
    lines = []
    for gpu in gpus[:limit]:
        node = f" on {gpu.node}" if gpu.node else ""
        lines.append(f"  {gpu.position or '-':<4} {gpu.uuid or '(no UUID)'}  {gpu.name or ''}{node}".rstrip())
    if len(gpus) > limit:
        lines.append(f"  and {len(gpus) - limit} more")
    return "\n".join(lines)


def some_nodes(gpus: Iterable[Gpu]) -> str:
    """Name the first of the GPUs' nodes, and count the others."""
    nodes = sorted({str(gpu.node) for gpu in gpus})
    return f"{nodes[0]} and {len(nodes) - 1} more" if len(nodes) > 1 else "".join(nodes)
