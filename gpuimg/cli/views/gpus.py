"""GPUs as text that fits the terminal."""

import re
import textwrap
from collections.abc import Mapping, Sequence

from gpuimg.cli.views import format_narrow_table, format_table
from gpuimg.gpus.inventory.device_plugin import GpuPool
from gpuimg.gpus.model import Gpu, Inventory
from gpuimg.gpus.status import GpuStatus
from gpuimg.gpus.visibility import VARIABLE, Visibility

_NARROWEST_HOLDER = 20
_ALWAYS_SHOWN = ("UUID", "NAME", "ARCH", "MEMORY", "HOLDER")


def status_text(status: GpuStatus, width: int) -> str:
    """A machine's GPUs with their holders, the containers that have them all, and what a process would see."""
    holders = {uuid: ", ".join(holder.brief for holder in holders) for uuid, holders in status.holders.items()}
    parts = [gpu_table(status.inventory, holders, width)]
    if status.with_all_gpus:
        text = f"Containers that asked for all GPUs: {', '.join(status.with_all_gpus)}"
        parts.append(textwrap.fill(text, width, break_on_hyphens=False))
    if status.visibility:
        parts.append(visibility_text(status.visibility, width))
    return "\n\n".join(parts)


def gpu_table(inventory: Inventory, holders: Mapping[str, str], width: int) -> str:
    gpus = inventory.gpus
    columns: dict[str, list[str | None]] = {
        "NODE": [gpu.node for gpu in gpus],
        "GPU": [gpu.position for gpu in gpus],
        "UUID": [gpu.uuid or None for gpu in gpus],
        "NAME": [_name(gpu) for gpu in gpus],
        "ARCH": [str(gpu.arch) if gpu.arch else None for gpu in gpus],
        "MEMORY": [_memory(gpu) for gpu in gpus],
        "LOAD": [None if gpu.usage.load_percent is None else f"{gpu.usage.load_percent}%" for gpu in gpus],
        "HOLDER": [holders.get(gpu.uuid) or _other_use(gpu) for gpu in gpus],
    }
    columns = {title: cells for title, cells in columns.items() if title in _ALWAYS_SHOWN or any(cells)}
    lost = [{"GPU": gpu.index, "NAME": "(does not answer)"} for gpu in inventory.lost]

    def lines() -> list[str]:
        rows = [*zip(*columns.values(), strict=True), *([row.get(title) for title in columns] for row in lost)]
        return format_table(list(columns), rows).splitlines()

    if max(map(len, lines())) > width and len({gpu.short_uuid for gpu in gpus}) == len({gpu.uuid for gpu in gpus}):
        columns["UUID"] = [gpu.short_uuid or None for gpu in gpus]
    # Clouds give nodes long names. If those leave no room for the holder, print each above its node's rows.
    nodes = columns.pop("NODE", []) if lines()[0].index("HOLDER") + _NARROWEST_HOLDER > width else []
    # Wrap long holders within their column, or from the NAME column if that is too narrow.
    table = lines()
    start = table[0].index("HOLDER")
    indent = " " * (start if width - start >= _NARROWEST_HOLDER else table[0].index("NAME"))
    fits = max(width, start + len("HOLDER"))
    table = [line if len(line) <= fits else _wrapped(line, start, indent, width) for line in table]
    for row, node in enumerate(nodes):
        if row == 0 or node != nodes[row - 1]:
            table[row + 1] = f"{node or 'no node'}:\n{table[row + 1]}"
    return "\n".join(table)


def pool_table(pools: Sequence[GpuPool]) -> str:
    """The device plugin's GPUs, a row for each node and model, followed by the faults of those that are unusable."""
    rows = []
    for pool in pools:
        gpu = pool.gpu
        count = f"{pool.count} shares of {len(pool.gpus)}" if pool.shares > 1 else pool.count
        rows.append([gpu.node, gpu.name, gpu.arch, _memory(gpu), gpu.driver, count, pool.free])
    table = format_narrow_table(["NODE", "NAME", "ARCH", "MEMORY", "DRIVER", "GPUS", "FREE"], rows, spare=["MEMORY"])
    return "\n".join([table, *(f"{pool.gpu} {pool.fault}." for pool in pools if pool.fault)])


def _wrapped(line: str, start: int, indent: str, width: int) -> str:
    unbroken = re.sub(r"(pid|user) ", "\\1\N{NO-BREAK SPACE}", line[start:])
    rest = textwrap.fill(
        unbroken, max(width, 60), initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False
    )
    rest = rest.replace("\N{NO-BREAK SPACE}", " ")
    return line[:start] + rest.lstrip() if len(indent) == start else f"{line[:start].rstrip()}\n{rest}"


def _name(gpu: Gpu) -> str | None:
    if gpu.mig and gpu.mig.profile:
        return f"MIG {gpu.mig.profile}"
    return gpu.name and re.sub(r"^(NVIDIA )?(GeForce )?| (Generation|(Max-Q )?\w+ Edition)$", "", gpu.name)


def _memory(gpu: Gpu) -> str | None:
    used = "" if gpu.usage.memory_mib is None else f"{gpu.usage.memory_mib / 1024:.1f}/"
    return f"{used}{gpu.memory_mib / 1024:.0f} GiB" if gpu.memory_mib else None


def _other_use(gpu: Gpu) -> str | None:
    if gpu.mig_enabled:
        return "(split)"
    return f"other: {', '.join(map(str, gpu.usage.processes)) or 'unknown'}" if gpu.in_use else None


def visibility_text(seen: Visibility, width: int) -> str:
    lines = [f"With {VARIABLE}={seen.value!r}, a process sees{':' if seen.visible else ' no GPU.'}"]
    lines += [f"  cuda:{number}  {gpu}" for number, gpu in enumerate(seen.visible)]
    for gpu, reason in seen.hidden.items():
        lines.append(f"  hidden  {gpu}: {'see below' if reason == seen.fault else reason}")
    notes = [seen.fault and f"The value is at fault: {seen.fault}.", seen.doubt]
    return "\n".join(lines + [textwrap.fill(text, width, break_on_hyphens=False) for text in notes if text])
