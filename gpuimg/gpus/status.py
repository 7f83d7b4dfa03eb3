"""What `gpuimg gpus` reports: the GPUs, who holds each, and what a process would see of them."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gpuimg.engine.client import Engine
from gpuimg.engine.listing import GpuContainers
from gpuimg.findings import Finding, Notify
from gpuimg.gpus.container_holders import Survey
from gpuimg.gpus.foreign import ForeignContainers
from gpuimg.gpus.inventory import inventory_files, load_inventory, read_gpu_source
from gpuimg.gpus.inventory.engine import read_engine_source
from gpuimg.gpus.locks import Holder
from gpuimg.gpus.model import Inventory
from gpuimg.gpus.reservations import by_gpu, surveyed_holders
from gpuimg.gpus.visibility import Visibility, read_visibility


@dataclass(frozen=True)
class GpuStatus:
    inventory: Inventory
    holders: Mapping[str, Sequence[Holder]]  # by UUID
    visibility: Visibility | None
    engine_warning: str | None = None  # why the containers among the holders may be out of date
    with_all_gpus: Sequence[str] = ()  # the containers that asked for every GPU, and so hold none

    @property
    def findings(self) -> list[Finding]:
        lost = [Finding("gpu-lost", "warning", f"{gpu}.", "Run `gpuimg doctor`.") for gpu in self.inventory.lost]
        return [*lost, Finding("engine-silent", "warning", self.engine_warning)] if self.engine_warning else lost

    def to_json(self) -> dict[str, Any]:
        """The saved-inventory format, plus the holders and what a process would see."""
        result = self.inventory.to_json()
        for entry in result["gpus"]:
            entry["holders"] = [f"{holder.kind} {holder.brief}" for holder in self.holders.get(entry["uuid"], ())]
        return result | {
            "visibility": self.visibility and self.visibility.to_json(),
            "engine_warning": self.engine_warning,
            "containers_with_all_gpus": list(self.with_all_gpus),
        }


def status_reader(files: Sequence[Path] | None, notify: Notify) -> Callable[[], GpuStatus]:
    """Return a function that reads the current status of this machine's GPUs, or of a remote engine's."""
    containers = GpuContainers()
    unread = [Survey.take(containers)]  # Reused by the first read, so a silent engine costs only one timeout.
    remote = None if unread[0].silence or inventory_files(files) else _remote_inventory()
    if remote:
        notify(f"These are the GPUs of {remote.source}.")

    def read() -> GpuStatus:
        survey = unread.pop() if unread else Survey.take(containers)
        survey.save_if_possible()
        inventory = remote or load_inventory(files)
        visibility = None if remote else read_visibility(inventory, os.environ)
        foreign = ForeignContainers.among(survey.listed, containers, inventory)
        holders = by_gpu([*surveyed_holders(survey), *foreign.holders])
        return GpuStatus(inventory, holders, visibility, survey.warning, foreign.with_all_gpus)

    return read


def _remote_inventory() -> Inventory | None:
    """The engine's GPUs, if it is remote and names some that this machine lacks."""
    engine = Engine.connect_if_any()
    if not engine or not engine.remote:
        return None
    remote = read_engine_source(engine).inventory
    return remote if {gpu.uuid for gpu in remote} - {gpu.uuid for gpu in read_gpu_source().inventory} else None
