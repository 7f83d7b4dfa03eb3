"""The GPUs that one workload gets, and the variables that give it exactly those."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from gpuimg.cuda.version import Version
from gpuimg.errors import InputError
from gpuimg.gpus.model import Gpu, Inventory
from gpuimg.gpus.visibility import ORDER, PCI_ORDER, VARIABLE, in_cuda_order

# NVIDIA's runtime generates this CDI kind from the driver, so it works whichever specs the node has.
_RUNTIME_CDI_KIND = "runtime.nvidia.com/gpu"
_PLACEHOLDER = re.compile(r"\{(\{(?:rank|count|uuid)\})\}|(?<!\$)\{(rank|count|uuid)\}")  # ${count} is the shell's.


@dataclass(frozen=True)
class Assignment:
    """Specific GPUs, or a count for a cluster's scheduler to choose. With neither, the workload runs on the CPU."""

    gpus: tuple[Gpu, ...] = ()
    left_to_scheduler: int = 0

    @property
    def count(self) -> int:
        return len(self.gpus) + self.left_to_scheduler

    @property
    def uuids(self) -> tuple[str, ...]:
        return tuple(gpu.uuid for gpu in self.gpus)

    @property
    def nodes(self) -> list[str]:
        return sorted({gpu.node for gpu in self.gpus if gpu.node})

    @property
    def driver(self) -> Version | None:
        return Inventory(self.gpus).driver

    def process_variables(self, machine: Inventory | None = None, *, indices: bool = False) -> dict[str, str]:
        """The variables under which a process on the host sees exactly these GPUs, in order."""
        # CUDA would read the leading digits of a Jetson's bare UUID as an index.
        if indices or any(not uuid.startswith(("GPU-", "MIG-")) for uuid in self.uuids):
            names = tuple(str(_cuda_index(gpu, machine or Inventory(self.gpus))) for gpu in self.gpus)
        else:
            names = self.uuids
        return {VARIABLE: ",".join(names), ORDER: PCI_ORDER}

    def container_variables(self, *, isolated: bool = True) -> dict[str, str]:
        """CUDA_VISIBLE_DEVICES for a container. It is needed to order several GPUs, or if others are visible too."""
        needed = len(self.gpus) > 1 or (self.gpus and not isolated)
        return {VARIABLE: ",".join(self.uuids)} if needed else {}

    def runtime_variables(self, *, as_cdi_names: bool = False) -> dict[str, str]:
        """The variable that tells NVIDIA's runtime which GPUs to add. CUDA images ask for all unless it is set."""
        # A Jetson's index and the old form of a MIG device's make no CDI name, and the two spellings cannot be mixed.
        have_cdi_names = all(uuid.startswith(("GPU-", "MIG-")) and "/" not in uuid for uuid in self.uuids)
        prefix = f"{_RUNTIME_CDI_KIND}=" if as_cdi_names and have_cdi_names else ""
        return {"NVIDIA_VISIBLE_DEVICES": ",".join(prefix + name for name in toolkit_names(self.gpus)) or "void"}


NO_GPUS = Assignment()


def toolkit_names(gpus: Sequence[Gpu]) -> list[str]:
    """Name GPUs for NVIDIA's toolkit. It knows a Jetson's only by its index."""
    return [str(gpu.index or 0) if gpu.is_jetson else gpu.uuid for gpu in gpus]


def fill_rank(text: str, rank: int, count: int, gpu: Gpu) -> str:
    return fill_placeholders(text, {"rank": str(rank), "count": str(count), "uuid": gpu.uuid})


def fill_placeholders(text: str, values: Mapping[str, str]) -> str:
    """Fill in {rank}, {count} and {uuid}. Doubled braces, as in {{rank}}, give the word itself. Others stay."""
    return _PLACEHOLDER.sub(lambda match: match[1] or values.get(match[2], match[0]), text)


def _cuda_index(gpu: Gpu, inventory: Inventory) -> int:
    if gpu.is_mig:
        raise InputError(f"No index can name the MIG device {gpu}.", "Leave out --indices.")
    if inventory.lost:
        raise InputError(f"{inventory.lost[0]}, so CUDA's indices are uncertain.", "Leave out --indices.")
    if inventory.live:
        return in_cuda_order(inventory).index(gpu)
    if gpu.index is None:
        raise InputError(f"{inventory.source} does not give the index of {gpu}.", "Leave out --indices.")
    return gpu.index
