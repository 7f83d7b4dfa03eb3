import json
import shutil
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from gpuimg.cli import options
from gpuimg.cli.options.cluster import ClusterOptions
from gpuimg.cli.options.groups import with_groups
from gpuimg.cli.options.slurm import OnSlurm, SlurmOptions, refuse_kubernetes, slurm_option
from gpuimg.cli.views import note, print_findings, print_json
from gpuimg.cli.views.gpus import gpu_table, pool_table, status_text
from gpuimg.cli.views.slurm import type_table
from gpuimg.errors import InputError
from gpuimg.gpus.inventory import inventory_files
from gpuimg.gpus.inventory.cluster import ClusterGpus, list_cluster_gpus
from gpuimg.gpus.inventory.slurm import SlurmGpus, learn_types, map_types, read_slurm_gpus
from gpuimg.gpus.status import GpuStatus, status_reader
from gpuimg.slurm.client import Slurm

_WATCH_SECONDS = 1

Watch = Annotated[bool, Option("--watch", help="Refresh every second, until Ctrl-C.")]
Learn = Annotated[bool, slurm_option("--learn", None, "Find each GPU type's card and driver by running a short job.")]
Map = Annotated[options.Repeated, slurm_option("--map", "TYPE=CARD", "Say which card a GPU type is, such as big=A100.")]
FoundGpus = GpuStatus | ClusterGpus | SlurmGpus
StatusReader = Callable[[], FoundGpus]


@with_groups
def command(
    where: ClusterOptions,
    inventory: options.Inventories = None,
    watch: Watch = False,
    as_json: options.Json = False,
    *,
    slurm: OnSlurm = False,
    learn: Learn = False,
    mapped: Map = None,
    job: SlurmOptions,
) -> None:
    """List GPUs and MIG devices, with their memory, load and holder.

    If CUDA_VISIBLE_DEVICES is set, also show what a process would see. UUIDs are shown in full where they fit.
    A cluster's device plugin publishes no UUIDs, so its GPUs are counted by node and model.

    Examples:

        gpuimg gpus --watch
        gpuimg gpus --json > inventory.json
        gpuimg gpus --cluster
        gpuimg gpus --slurm --json > cluster.json
        CUDA_VISIBLE_DEVICES=1,0 gpuimg gpus
    """
    failures = []
    if slurm:
        refuse_kubernetes(where.chosen)
        if watch or inventory:
            raise InputError("--slurm asks the controller, once.", "Leave out --watch and --inventory.")
        if mapped:
            map_types(Slurm(), mapped)
        if learn:
            failures = learn_types(Slurm(), job.parsed(), note)
    elif learn or mapped:
        raise InputError("--learn and --map are for Slurm.", "Add --slurm.")
    else:
        job.refuse("Add --slurm.")
    read = partial(_read_slurm, job) if slurm else _reader(where, inventory)
    if watch:
        _watch(read, as_json)
    found = read()
    if as_json:
        print_json(found.to_json())
    elif found.inventory.gpus:
        print(_text(found), flush=True)
    else:
        note(f"There is no working GPU in {found.inventory.source}.")
    print_findings([*found.findings, *failures])
    raise Exit(bool(failures))


def _read_slurm(job: SlurmOptions) -> SlurmGpus:
    return read_slurm_gpus(Slurm()).within(job.partition).of_type(job.gpu_type)


def _reader(where: ClusterOptions, files: Sequence[Path] | None) -> StatusReader:
    if where.chosen:
        return partial(list_cluster_gpus, where.connect(), inventory_files(files))
    return status_reader(files, note)


def _watch(read: StatusReader, as_json: bool) -> None:
    while True:
        found = read()
        if as_json:
            print(json.dumps(found.to_json()), flush=True)
        elif sys.stdout.isatty():
            # Writing over the last frame, and only then clearing what is left of it, avoids flicker.
            print("\033[H" + _frame(found).replace("\n", "\033[K\n") + "\033[J", flush=True)
        else:
            print(_frame(found), end="\n\n", flush=True)
        time.sleep(_WATCH_SECONDS)


def _frame(found: FoundGpus) -> str:
    warning = found.engine_warning if isinstance(found, GpuStatus) else None
    return f"{_text(found)}\n\n{warning}" if warning else _text(found)


def _text(found: FoundGpus) -> str:
    if isinstance(found, SlurmGpus):
        return type_table(found)
    width = shutil.get_terminal_size().columns
    return status_text(found, width) if isinstance(found, GpuStatus) else _cluster_text(found, width)


def _cluster_text(found: ClusterGpus, width: int) -> str:
    faults = {uuid: f"({fault})" for uuid, fault in found.faults.items()}
    pods = {uuid: ", ".join(map(str, holders)) for uuid, holders in found.holders.items() if holders}
    tables = [gpu_table(found.named, faults | pods, width)] if found.gpus else []
    return "\n\n".join(tables + ([pool_table(found.plain_pools)] if found.plain_pools else []))
