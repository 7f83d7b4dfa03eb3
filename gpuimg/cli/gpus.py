"""gpuimg gpus"""

import json
import shutil
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from gpuimg.cli import cluster, options
from gpuimg.cli.gpus_table import gpu_table, visibility_text
from gpuimg.cli.option_groups import with_groups
from gpuimg.cli.output import note, print_findings, print_json
from gpuimg.engine.client import Engine
from gpuimg.gpus.inventory import inventory_files, load_inventory, load_inventory_if_any
from gpuimg.gpus.model import Gpu, Inventory, clean_uuid
from gpuimg.gpus.status import GpuStatus, read_status

if TYPE_CHECKING:
    from gpuimg.gpus.inventory.cluster import ClusterGpus

_WATCH_SECONDS = 1

Watch = Annotated[bool, Option("--watch", help="Refresh every second, until Ctrl-C.")]
Reader = Callable[[], "GpuStatus | ClusterGpus"]


@with_groups
def command(
    where: cluster.Where, inventory: options.Inventories = None, watch: Watch = False, as_json: options.Json = False
) -> None:
    """List GPUs and MIG devices, with their memory, load and holder.

    If CUDA_VISIBLE_DEVICES is set, also show what a process would see. UUIDs are shown in full where they fit.

    Examples:

        gpuimg gpus --watch
        gpuimg gpus --json > inventory.json
        gpuimg gpus --cluster
        CUDA_VISIBLE_DEVICES=1,0 gpuimg gpus
    """
    read = _reader(where, inventory)
    if watch:
        _watch(read, as_json)
    found = read()
    if as_json:
        print_json(found.to_json())
    elif found.inventory.gpus:
        print(_text(found), flush=True)
    else:
        note(f"There is no working GPU in {found.inventory.source}.")
    print_findings(found.findings)


def _reader(where: cluster.Where, files: Sequence[Path] | None) -> Reader:
    if where.chosen:
        connection = where.connect()
        return lambda: cluster.gpus(connection, files)
    engine = Engine.connect_if_any()
    if engine and engine.remote and not inventory_files(files) and (theirs := _gpus_elsewhere(engine)):
        note(f"These are the GPUs of {theirs.source}.")
        return lambda: read_status(theirs, engine, here=False)
    return lambda: read_status(load_inventory(files), engine)


def _gpus_elsewhere(engine: Engine) -> Inventory | None:
    """A remote engine's GPUs, if it names them and they are not this machine's after all."""
    from gpuimg.engine.cdi import cdi_devices

    theirs = [uuid for name in cdi_devices(engine) or () if (uuid := clean_uuid(name))]
    if {*theirs} <= {gpu.uuid for gpu in load_inventory_if_any() or ()}:
        return None
    return Inventory(tuple(map(Gpu, theirs)), f"the engine at {engine.host}")


def _watch(read: Reader, as_json: bool) -> None:
    while True:
        found = read()
        if as_json:
            print(json.dumps(found.to_json()), flush=True)
        elif sys.stdout.isatty():
            # Writing over the last frame, and only then clearing what is left of it, avoids flicker.
            print("\033[H" + _text(found).replace("\n", "\033[K\n") + "\033[J", flush=True)
        else:
            print(_text(found), end="\n\n", flush=True)
        time.sleep(_WATCH_SECONDS)


def _text(found: "GpuStatus | ClusterGpus") -> str:
    width = shutil.get_terminal_size().columns
    if not isinstance(found, GpuStatus):
        pods = {uuid: ", ".join(map(str, holders)) for uuid, holders in found.holders.items() if holders}
        return gpu_table(found.inventory, {uuid: f"({fault})" for uuid, fault in found.faults.items()} | pods, width)
    holders = {uuid: ", ".join(holder.brief for holder in holders) for uuid, holders in found.holders.items()}
    table = gpu_table(found.inventory, holders, width)
    return f"{table}\n\n{visibility_text(found.visibility, width)}" if found.visibility else table
