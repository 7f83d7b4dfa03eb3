"""What `gpuimg gpus` reports: the GPUs, who holds each, and what a process would see of them."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gpuimg.engine.client import Engine
from gpuimg.findings import Finding, Notify
from gpuimg.gpus.inventory import inventory_files, load_inventory, read_gpu_source
from gpuimg.gpus.inventory.engine import read_engine_source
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


def status_reader(files: Sequence[Path] | None, notify: Notify) -> Callable[[], GpuStatus]:
    """Return a function that reads the status anew: this machine's, or that of a remote engine that names its GPUs."""
    engine = Engine.connect_if_any()
    if engine and engine.remote and not inventory_files(files):
        remote = read_engine_source(engine).inventory
        if {gpu.uuid for gpu in remote} - {gpu.uuid for gpu in read_gpu_source().inventory}:
            notify(f"These are the GPUs of {remote.source}.")
            return lambda: GpuStatus(remote, by_gpu(all_holders(engine)), None)

    def read() -> GpuStatus:
        inventory = load_inventory(files)
        return GpuStatus(inventory, by_gpu(all_holders(engine)), read_visibility(inventory, os.environ))

    return read
