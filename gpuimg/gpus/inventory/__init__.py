"""Where the list of GPUs comes from: files, else GPUIMG_INVENTORY, else this machine's driver."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from gpuimg.errors import NoDriverError
from gpuimg.gpus.inventory.nvml import read_inventory
from gpuimg.gpus.inventory.saved import read_saved
from gpuimg.gpus.model import Gpu, Inventory
from gpuimg.gpus.picking import Needs
from gpuimg.gpus.resolving import GpuRequest, GpuSource, resolve
from gpuimg.gpus.selectors import Selector
from gpuimg.gpus.visibility import whole_node, within_job
from gpuimg.slurm.allocation import Allocation


def inventory_files(files: Sequence[Path] | None = None) -> list[Path]:
    """List the saved inventories in force. Without any, the driver is asked."""
    named = os.environ.get("GPUIMG_INVENTORY", "").split(os.pathsep)
    return list(files or (Path(name).expanduser() for name in named if name))


def load_inventory(files: Sequence[Path] | None = None) -> Inventory:
    """Read the saved inventories, or else the driver. Raises NoDriverError if there is neither.

    Inside a Slurm job, this machine has only the job's GPUs.
    """
    paths = inventory_files(files)
    if not paths:
        return within_job(read_inventory(), os.environ)
    saved = read_saved(paths)
    return _without_other_jobs(saved) if Allocation.of(os.environ) else saved


def _without_other_jobs(saved: Inventory) -> Inventory:
    """Narrow a saved inventory of this machine to the Slurm job's GPUs. Other machines' inventories are unchanged."""
    try:
        node = read_inventory()
    except NoDriverError:
        return saved
    if {gpu.uuid for gpu in node}.isdisjoint(gpu.uuid for gpu in saved):
        return saved
    job = within_job(node, os.environ)
    others = {gpu.uuid for gpu in node} - {gpu.uuid for gpu in job}
    return replace(job, gpus=tuple(gpu for gpu in saved if gpu.uuid not in others), live=False)


def read_gpu_source(files: Sequence[Path] | None = None, *, elsewhere: bool = False) -> GpuSource:
    """Read the GPUs for a command that starts nothing. Set `elsewhere` if the command is about a cluster."""
    hint = " Add --cluster to ask the cluster." if elsewhere else ""
    try:
        inventory = load_inventory(files)
    except NoDriverError as error:
        return GpuSource(gap=error.problem + hint)
    if inventory.live and elsewhere:  # This machine may be a node, as with k3s, so UUIDs are still looked up.
        return GpuSource(inventory, gap="This machine's GPUs may not be the cluster's." + hint)
    has_none = inventory.live and not whole_node(inventory).gpus
    return GpuSource(inventory, gap="This machine has no GPU." if has_none else "")


def select(
    selector: Selector, files: Sequence[Path] | None = None, needs: Needs | None = None, *, pinned: bool = False
) -> tuple[Gpu, ...]:
    """Look GPUs up for a report. Named GPUs need not be usable together.

    Their UUIDs must be known only if `pinned` is set.
    """
    request = GpuRequest(selector, needs or Needs(), each=selector.kind != "auto", pinned=pinned)
    [assignment] = resolve([request], GpuSource() if selector.kind == "none" else read_gpu_source(files))
    return assignment.gpus
