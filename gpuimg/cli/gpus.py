"""gpuimg gpus"""

import json
import re
import shutil
import sys
import textwrap
import time
from collections.abc import Callable
from typing import Annotated

from typer import Option

from gpuimg.cli import options
from gpuimg.cli.output import format_table, note, print_json, warn
from gpuimg.engine.client import Engine
from gpuimg.gpus.inventory import load_inventory
from gpuimg.gpus.model import Gpu
from gpuimg.gpus.status import Status, read_status
from gpuimg.gpus.visibility import VARIABLE, Visibility

_WATCH_SECONDS = 1
_NARROWEST_HOLDER = 10

Watch = Annotated[bool, Option("--watch", help="Refresh every second, until Ctrl-C.")]


def command(inventory: options.Inventories = None, watch: Watch = False, as_json: options.Json = False) -> None:
    """List GPUs and MIG devices, with their memory, load and holder.

    If CUDA_VISIBLE_DEVICES is set, also show what a process would see. UUIDs are shown in full where they fit.

    Examples:

        gpuimg gpus --watch
        gpuimg gpus --json > inventory.json
        CUDA_VISIBLE_DEVICES=1,0 gpuimg gpus
    """
    engine = Engine.connect_if_any()

    def read() -> Status:
        return read_status(load_inventory(inventory), engine)

    if watch:
        _watch(read, as_json)
    status = read()
    if as_json:
        print_json(status.to_json())
    else:
        print(_report(status), flush=True)
    for lost in status.inventory.lost:
        warn(f"{lost}.\nRun `gpuimg doctor` to see why.")
    if not status.inventory.gpus:
        note(f"There is no working GPU in {status.inventory.source}.")


def _watch(read: Callable[[], Status], as_json: bool) -> None:
    while True:
        status = read()
        if as_json:
            print(json.dumps(status.to_json()), flush=True)
        elif sys.stdout.isatty():
            # Writing over the last frame, and only then clearing what is left of it, avoids flicker.
            print("\033[H" + _report(status).replace("\n", "\033[K\n") + "\033[J", flush=True)
        else:
            print(_report(status), end="\n\n", flush=True)
        time.sleep(_WATCH_SECONDS)


def _report(status: Status) -> str:
    width = shutil.get_terminal_size().columns
    return "\n\n".join([_table(status, width), *([_seen(status.visibility, width)] if status.visibility else [])])


def _table(status: Status, width: int) -> str:
    gpus = status.inventory.gpus
    columns: dict[str, list[str | None]] = {
        "NODE": [gpu.node for gpu in gpus],
        "GPU": [gpu.position for gpu in gpus],
        "UUID": [gpu.uuid for gpu in gpus],
        "NAME": [_name(gpu) for gpu in gpus],
        "ARCH": [str(gpu.arch) if gpu.arch else None for gpu in gpus],
        "MEMORY": [_memory(gpu) for gpu in gpus],
        "LOAD": [None if gpu.usage.load_percent is None else f"{gpu.usage.load_percent}%" for gpu in gpus],
        "HOLDER": [_holders(gpu, status) for gpu in gpus],
    }
    columns = {title: cells for title, cells in columns.items() if title not in ("NODE", "LOAD") or any(cells)}
    lost = [
        [{"GPU": gpu.index, "NAME": "(does not answer)"}.get(title) for title in columns]
        for gpu in status.inventory.lost
    ]

    def lines() -> list[str]:
        return format_table(list(columns), [*zip(*columns.values(), strict=True), *lost]).splitlines()

    if max(map(len, lines())) > width and len({gpu.short_uuid for gpu in gpus}) == len(gpus):
        columns["UUID"] = [gpu.short_uuid for gpu in gpus]
    # Long holders go on under their own column, or under the name's where that is too narrow.
    table = lines()
    start = table[0].index("HOLDER")
    indent = " " * (start if width - start >= _NARROWEST_HOLDER * 2 else table[0].index("NAME"))
    return "\n".join(line if len(line) <= width else _wrapped(line, start, indent, width) for line in table)


def _wrapped(line: str, start: int, indent: str, width: int) -> str:
    unbroken = re.sub(r"(pid|user) ", "\\1\N{NO-BREAK SPACE}", line[start:])
    rest = textwrap.fill(unbroken, max(width, 60), initial_indent=indent, subsequent_indent=indent)
    rest = rest.replace("\N{NO-BREAK SPACE}", " ")
    return line[:start] + rest.lstrip() if len(indent) == start else f"{line[:start].rstrip()}\n{rest}"


def _name(gpu: Gpu) -> str | None:
    if gpu.mig and gpu.mig.profile:
        return f"MIG {gpu.mig.profile}"
    return gpu.name and re.sub(r"^(NVIDIA )?(GeForce )?| (Generation|(Max-Q )?\w+ Edition)$", "", gpu.name)


def _memory(gpu: Gpu) -> str | None:
    used = "" if gpu.usage.memory_mib is None else f"{gpu.usage.memory_mib / 1024:.1f}/"
    return f"{used}{gpu.memory_mib / 1024:.0f} GiB" if gpu.memory_mib else None


def _holders(gpu: Gpu, status: Status) -> str | None:
    if holders := status.holders.get(gpu.uuid):
        return ", ".join(holder.name if holder.kind == "container" else str(holder) for holder in holders)
    if gpu.mig_enabled:
        return "(split)"
    return f"other: {', '.join(map(str, gpu.usage.processes)) or 'unknown'}" if gpu.in_use else None


def _seen(seen: Visibility, width: int) -> str:
    lines = [f"With {VARIABLE}={seen.value!r}, a process sees{':' if seen.visible else ' no GPU.'}"]
    lines += [f"  cuda:{number}  {gpu}" for number, gpu in enumerate(seen.visible)]
    for gpu, reason in seen.hidden.items():
        lines.append(f"  hidden  {gpu}: {'see below' if reason == seen.fault else reason}")
    notes = [seen.fault and f"The value is at fault: {seen.fault}.", seen.doubt]
    return "\n".join(lines + [textwrap.fill(text, width, break_on_hyphens=False) for text in notes if text])
