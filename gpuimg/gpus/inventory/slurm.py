"""The GPUs of a Slurm cluster. Slurm knows only a type, which its administrator has named, and a count."""

import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import as_completed
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from gpuimg.background import in_background
from gpuimg.cuda.cards import arch_of_type, mig_profile_in, stated_memory_mib
from gpuimg.cuda.spellings import parse_archs
from gpuimg.cuda.tables import user_file
from gpuimg.errors import GpuimgError, InputError
from gpuimg.findings import Finding, Notify, counted
from gpuimg.gpus.inventory.device_plugin import GpuPool
from gpuimg.gpus.inventory.saved import parse_inventory, read_saved
from gpuimg.gpus.model import Gpu, Inventory, Mig
from gpuimg.slurm.client import Slurm, SlurmNode
from gpuimg.slurm.options import JobOptions
from gpuimg.text.files import write_file
from gpuimg.text.yaml_reader import suggest

HOW_TO_TELL = "Ask the cards with `gpuimg gpus --slurm --learn`, or name them: gpuimg gpus --slurm --map {}=CARD"
_JOBS_AT_ONCE = 16


@dataclass(frozen=True, kw_only=True)
class SlurmPool(GpuPool):
    """The GPUs of one type on one node."""

    type: str  # empty if the administrator gave none
    partitions: tuple[str, ...] = field(default=(), compare=False)

    @property
    def key(self) -> str:
        """The name under which its card is saved: the type or, for GPUs without one, the node."""
        return self.type or str(self.gpu.node)

    def gres(self, count: int) -> str:
        return f"gpu:{self.type}:{count}" if self.type else f"gpu:{count}"

    def to_json(self) -> dict[str, Any]:
        described = {key: value for key, value in super().to_json().items() if key not in ("resource", "shares")}
        return described | {"type": self.type or None, "partitions": list(self.partitions)}


@dataclass(frozen=True)
class SlurmGpus:
    pools: Sequence[SlurmPool]
    partitions: Sequence[str] = ()  # all, with or without GPUs
    default_partition: str | None = None

    @cached_property
    def inventory(self) -> Inventory:
        return Inventory(tuple(gpu for pool in self.pools for gpu in pool.gpus), "the Slurm cluster")

    @property
    def findings(self) -> list[Finding]:
        unknown = list(dict.fromkeys(pool.key for pool in self.pools if not pool.gpu.arch))
        if not unknown:
            return []
        more = f" and {len(unknown) - 8} more" if len(unknown) > 8 else ""
        cause = f"Slurm does not say which cards these have: {', '.join(unknown[:8])}{more}."
        return [Finding("slurm-type-unknown", "warning", cause, HOW_TO_TELL.format(unknown[0]))]

    def within(self, partitions: str | None) -> "SlurmGpus":
        """Keep only the pools in a comma-separated list of partitions."""
        if partitions is None:
            return self
        names = partitions.split(",")
        for name in names:
            if name not in self.partitions:
                raise InputError(f"The cluster has no partition {name!r}.", suggest(name, list(self.partitions)))
        pools = (replace(it, partitions=tuple(name for name in it.partitions if name in names)) for it in self.pools)
        return replace(self, pools=[pool for pool in pools if pool.partitions])

    def of_type(self, name: str | None) -> "SlurmGpus":
        if name is None:
            return self
        types = list(dict.fromkeys(pool.type for pool in self.pools if pool.type))
        if name not in types:
            fix = suggest(name, types) if types else "`gpuimg gpus --slurm` lists the types of each partition."
            raise InputError(f"There is no GPU of the type {name!r} to ask for.", fix)
        return replace(self, pools=[pool for pool in self.pools if pool.type == name])

    def to_json(self) -> dict[str, Any]:
        """The saved-inventory format, plus the pools and the default partition."""
        pools = [pool.to_json() for pool in self.pools]
        return self.inventory.to_json() | {"pools": pools, "default_partition": self.default_partition}


def read_slurm_gpus(slurm: Slurm) -> SlurmGpus:
    nodes = slurm.nodes()
    known = _remembered(slurm)
    return SlurmGpus(
        [pool_of(node, name, known) for node in nodes for name, count in node.gpus.items() if count],
        list(dict.fromkeys(partition for node in nodes for partition in node.partitions)),
        next((node.default_partition for node in nodes if node.default_partition), None),
    )


def gpu_of_type(name: str) -> Gpu:
    """Describe a GPU by what the name of its type says."""
    arch, profile = arch_of_type(name), mig_profile_in(name)
    # In a saved inventory, a name that merely begins like a card's would be taken for that card.
    shown = name if arch else f"type {name}" if name else "no type"
    return Gpu("", None, shown, arch, stated_memory_mib(name), mig=Mig(profile=profile) if profile else None)


def pool_of(node: SlurmNode, name: str, known: Mapping[str, Gpu]) -> SlurmPool:
    """Describe a node's GPUs of one type. What is `known` of the type wins over its name."""
    gpu = gpu_of_type(name)
    if told := known.get(name or node.name):
        memory_mib = told.memory_mib or gpu.memory_mib
        gpu = replace(gpu, name=name or "no type", arch=told.arch, memory_mib=memory_mib, driver=told.driver)
    count = node.gpus[name]
    free = max(count - node.gpus_used.get(name, 0), 0) if node.takes_jobs else 0
    return SlurmPool(
        replace(gpu, node=node.name), count, free=free, cpu=node.cpu, type=name, partitions=node.partitions
    )


def map_types(slurm: Slurm, assignments: Iterable[str]) -> None:
    """Save the cards that the user gives as NAME=CARD. NAME is a GPU type, or a node whose GPUs have no type."""
    keys = list(dict.fromkeys(pool.key for pool in read_slurm_gpus(slurm).pools))
    told = {}
    for assignment in assignments:
        names, equals, card = assignment.partition("=")
        archs = list(parse_archs(card)) if equals and names else []
        if len(archs) != 1:
            raise InputError(f"{assignment!r} does not name one card.", "Write it like big=A100, or big=8.0.")
        for name in [names] if names in keys else slurm.host_names(names) or [names]:
            if name not in keys:
                raise InputError(f"{name!r} is no GPU type, and no node whose GPUs lack one.", suggest(name, keys))
            told[name] = Gpu("", arch=archs[0].plain, memory_mib=stated_memory_mib(card))
    _remember(slurm, told)


def learn_types(slurm: Slurm, options: JobOptions, notify: Notify) -> list[Finding]:
    """Read each type's card, memory and driver in a short job, and remember them. Returns the failures."""
    found = read_slurm_gpus(slurm).within(options.partition).of_type(options.gpu_type)
    _ = slurm.settings  # Cached now: saving needs it, and Slurm may not respond after hours in the queue.
    pools = {pool.key: pool for pool in sorted(found.pools, key=lambda pool: bool(pool.free))}
    notify(f"Waiting for {counted(len(pools), 'short job')} with one GPU each. Ctrl-C keeps what is learnt by then.")

    def ask(key: str) -> Gpu:
        pool = pools[key]
        partition = options.partition or pool.partitions[0]
        node = [] if pool.type else [f"--nodelist={pool.gpu.node}"]
        job = ["--job-name=gpuimg-learn", f"--partition={partition}", f"--gres={pool.gres(1)}", "--time=2", *node]
        command = ["env", "--unset=GPUIMG_INVENTORY", sys.executable, "-m", "gpuimg", "gpus", "--json"]
        cards = parse_inventory(slurm.run_job([*job, *options.passed_on], command), key).gpus
        if not cards or not cards[0].arch:
            raise GpuimgError("The job saw no GPU.")
        return cards[0]

    failures = []
    with in_background(ask, pools, _JOBS_AT_ONCE) as answers:
        keys = {answer: key for key, answer in answers.items()}
        for answer in as_completed(keys):
            key = keys[answer]
            try:
                _remember(slurm, {key: answer.result()})
            except GpuimgError as error:
                fix = f"Add what the cluster needs, such as --account. Or name the card: --map {key}=CARD"
                failures.append(Finding("slurm-learn-failed", "error", f"{key} is not learnt. {error.problem}", fix))
    return failures


def _folder() -> Path:
    return user_file().with_name("slurm")


def _file(slurm: Slurm) -> Path:
    """The file of this cluster's saved GPU types. Clusters that share a home folder each get their own."""
    return _folder() / f"{slurm.settings['ClusterName']}.json"


def _remembered(slurm: Slurm) -> dict[str, Gpu]:
    """Read the saved cards by type. The file is an inventory whose GPUs are named after their types."""
    if not _folder().exists() or not _file(slurm).exists():
        return {}
    return {str(gpu.name): gpu for gpu in read_saved([_file(slurm)])}


def _remember(slurm: Slurm, cards: Mapping[str, Gpu]) -> None:
    known = _remembered(slurm) | dict(cards)
    gpus = tuple(Gpu("", None, key, gpu.arch, gpu.memory_mib, gpu.driver) for key, gpu in known.items())
    write_file(_file(slurm), json.dumps(Inventory(gpus).to_json(), indent=2) + "\n")
