"""The running containers that have GPUs which gpuimg did not give them.

They reserve nothing, since their owners may well share a card. `gpus` shows them, and `auto` takes their cards last.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from gpuimg.engine.listing import GpuContainers
from gpuimg.engine.records import ListedContainer
from gpuimg.gpus.locks import Holder
from gpuimg.gpus.model import Inventory, printable
from gpuimg.gpus.reach import GpuReach


@dataclass(frozen=True)
class ForeignContainers:
    holders: tuple[Holder, ...] = ()  # those that asked for particular GPUs
    with_all_gpus: tuple[str, ...] = ()  # the names of the others, such as monitors

    @classmethod
    def among(
        cls, listed: Iterable[ListedContainer], engine: GpuContainers, inventory: Inventory
    ) -> "ForeignContainers":
        if engine.is_remote and inventory.live:  # A remote container's indices do not refer to this machine's GPUs.
            return cls()
        names = {it.id: printable(it.name) for it in listed if it.active and not it.gpus and not it.is_workload}
        holders, with_all_gpus = [], []
        for container, access in engine.gpu_access(names).items():
            if not access.uses_gpus:
                continue
            reach = GpuReach.of(access, inventory)
            if reach.wants_all:
                with_all_gpus.append(names[container])
            else:
                uuids = tuple(gpu.uuid for gpu in reach.asked if gpu.uuid)
                holders.append(Holder("container", container, names[container], uuids))
        return cls(tuple(sorted(holders, key=lambda holder: holder.name)), tuple(sorted(with_all_gpus)))
