"""What `gpuimg gpus` reports: the GPUs, who holds each, and what a process would see of them."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from gpuimg.engine.client import Engine
from gpuimg.findings import Finding
from gpuimg.gpus.locks import Holder
from gpuimg.gpus.model import Inventory
from gpuimg.gpus.reservations import all_holders, by_gpu
from gpuimg.gpus.visibility import Visibility, read_visibility


@dataclass(frozen=True)
class GpuStatus:
    inventory: Inventory
    holders: Mapping[str, Sequence[Holder]]  # by UUID
    visibility: Visibility | None

    @property
    def findings(self) -> list[Finding]:
        return [Finding("gpu-lost", "warning", f"{gpu}.", "Run `gpuimg doctor`.") for gpu in self.inventory.lost]

    def to_json(self) -> dict[str, Any]:
        """A saved inventory, with more in it."""
        result = self.inventory.to_json()
        for entry in result["gpus"]:
            entry["holders"] = [f"{holder.kind} {holder.brief}" for holder in self.holders.get(entry["uuid"], ())]
        return result | {"visibility": self.visibility and self.visibility.to_json()}


def read_status(inventory: Inventory, engine: Engine | None, *, here: bool = True) -> GpuStatus:
    """`here` is false for another machine's GPUs, to which this shell's variables mean nothing."""
    return GpuStatus(inventory, by_gpu(all_holders(engine)), read_visibility(inventory, os.environ) if here else None)
