"""The table that plain `nvidia-smi` prints. It has no UUIDs, and cuts long names off with "..."."""

import re
from collections.abc import Iterator, Sequence

from gpuimg.errors import InputError
from gpuimg.gpus.inventory.values import Description

_BUS_ID = r"[0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]"
_BANNER = re.compile(r"NVIDIA-SMI .{0,40}?(?:Driver|KMD) Version ?: ?([^ |]+)", re.IGNORECASE)
# After the name comes the persistence mode, or on Windows the driver model.
_GPU_ROW = re.compile(
    r"\| ?(?P<index>[0-9]{1,4}) (?P<name>[^|]{1,80}?) (?:On|Off|N/A|ERR!|WDDM|TCC|MCDM)\*? ?"
    rf"\| ?(?P<pci_bus_id>{_BUS_ID}|N/A) ",
    re.IGNORECASE,
)
_MIG_ROW = re.compile(
    r"\| ?(?P<parent>[0-9]{1,4}) (?P<gpu_instance>[0-9]+) (?P<compute_instance>[0-9]+) (?P<index>[0-9]+) ?"
    r"\| ?(?:[0-9]+ ?MiB / (?P<memory_mib>[0-9]+) ?MiB)?",
    re.IGNORECASE,
)
_MEMORY_ROW = re.compile(r"\| ?(?:[0-9]+ ?MiB|N/A) / ([0-9]+) ?MiB ?\|", re.IGNORECASE)
_MIG_MODE_ROW = re.compile(r"\| \| \| (Enabled)\*? ?\|", re.IGNORECASE)
_PART_OF_GPU_ROW = re.compile(
    rf"\| ?[0-9]+ (?:NVIDIA|GeForce|Tesla|Quadro|GRID)|\| ?{_BUS_ID}|{_BUS_ID} (?:On|Off)\b", re.IGNORECASE
)


def read_table(lines: Sequence[str]) -> Iterator[Description]:
    driver = None
    by_index: dict[str, Description] = {}
    cells: dict[str, object] = {}  # of the GPU whose rows are being read
    for number, line in enumerate(lines, 1):
        if banner := _BANNER.search(line):
            yield from by_index.values()
            driver, by_index, cells = banner[1], {}, {}
        elif row := _GPU_ROW.search(line):
            if row["index"] in by_index:  # Another table has begun, without its banner.
                yield from by_index.values()
                driver, by_index = None, {}
            cells = {**row.groupdict(), "driver": driver}
            by_index[row["index"]] = Description(cells)
        elif (row := _MIG_ROW.search(line)) and row["parent"] in by_index:
            by_index[row["parent"]].mig_devices.append(dict(row.groupdict()))
            cells = {}
        elif memory := _MEMORY_ROW.search(line):
            cells.setdefault("memory_mib", memory[1])
        elif mode := _MIG_MODE_ROW.search(line):
            cells["mig_enabled"] = mode[1]
        elif by_index or driver:
            _refuse_damaged_row(line, number)
    yield from by_index.values()


def _refuse_damaged_row(line: str, number: int) -> None:
    """Raise an error for a partial GPU row, since skipping it would silently lose a GPU."""
    if _PART_OF_GPU_ROW.search(line):
        raise InputError(
            f"line {number} is only part of a row of nvidia-smi's table. Was it wrapped or cut?",
            "Save the table itself: nvidia-smi > gpus.txt",
        )
