"""Parsing nvidia-smi's output: `-L`, `--query-gpu` CSV with or without its header, or both in one file."""

import csv
import re
from collections.abc import Sequence

from gpuimg.cuda.cards import arch_of_card
from gpuimg.errors import InputError
from gpuimg.gpus.inventory.values import gpu_from_cells, mig_device
from gpuimg.gpus.model import Gpu, LostGpu, clean_pci_bus_id, clean_uuid

_QUERY = "nvidia-smi --query-gpu=index,uuid,name,compute_cap,memory.total,driver_version,pci.bus_id --format=csv"

_GPU = re.compile(r"GPU ([0-9]{1,4}) ?: ?(.*?) ?\(UUID: ?(\S+?) ?\)", re.IGNORECASE)
_MIG = re.compile(r"MIG (?:(\S+) )?Device ([0-9]{1,3}) ?: ?\(UUID: ?(\S+?) ?\)", re.IGNORECASE)
_LOST = re.compile(r"Unable to determine the device handle for GPU(?:([0-9]{1,3}): )?.*: (.+)", re.IGNORECASE)
_QUERIED = re.compile(r"--query-gpu[= ][\"']?([\w.,]+)")
_HOLDS_UUID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-|\b(?:GPU|MIG)-[0-9a-f]{8}|\(UUID|^GPU [0-9]{1,3}:", re.IGNORECASE)

# Each field's column names, in lower case and with letters only.
_COLUMNS = {
    "uuid": ("uuid", "gpuuuid"),
    "index": ("index", "gpuindex"),
    "name": ("name", "gpuname"),
    "arch": ("computecap", "computecapability", "arch"),
    "memory_mib": ("memorytotal", "memorymib"),
    "driver": ("driverversion", "driver"),
    "pci_bus_id": ("pcibusid", "gpubusid"),
    "mig_enabled": ("migmodecurrent",),
    "node": ("node", "host", "hostname"),
}
_FIELDS = {column: field for field, columns in _COLUMNS.items() for column in columns}

# Without a header, a value counts only if its shape leaves no doubt of what it is.
_SHAPES = {
    "name": re.compile(r"(?:NVIDIA|GeForce|Tesla|Quadro|TITAN|GRID|Orin)\b.+", re.IGNORECASE),
    "arch": re.compile(r"(?:[3-9]|1[0-9])\.[0-9]"),
    "driver": re.compile(r"[3-9][0-9]{2}\.[0-9]{2,3}\.[0-9]{2}"),
    "memory_mib": re.compile(r"[0-9]{4,7} MiB", re.IGNORECASE),
}


def read_smi(lines: Sequence[str], *, among_other_text: bool) -> tuple[list[Gpu], list[LostGpu]]:
    """Parse the lines. With `among_other_text`, a UUID counts only in a `-L` line or in a CSV with a header."""
    reader = _Reader(among_other_text)
    for number, line in enumerate(lines, 1):
        try:
            reader.read(line)
        except InputError as error:
            raise InputError(f"line {number}: {error.problem}", error.fix) from error
    return reader.gpus, reader.lost


class _Reader:
    """Takes one line at a time. A line with no UUID and no header, such as a prompt or a title, is passed over."""

    def __init__(self, among_other_text: bool) -> None:
        self._among_other_text = among_other_text
        self.gpus: list[Gpu] = []
        self.lost: list[LostGpu] = []
        self._parent: Gpu | None = None
        self._header: list[str | None] = []
        self._bare_rows = 0

    def read(self, raw: str) -> None:
        line = " ".join(raw.split())
        if not line or (line.startswith("#") and "nvidia-smi" not in line):
            return
        if "nvidia-smi" in line:
            queried = _QUERIED.search(line)
            self._header = [_field(column) for column in queried[1].split(",")] if queried else []
        elif "(uuid" in line.lower() and self._read_list_line(line):
            return
        elif lost := _LOST.search(line):
            self.lost.append(LostGpu(int(lost[1]) if lost[1] else None, lost[2]))
        else:
            self._read_row(raw)

    def _read_list_line(self, line: str) -> bool:
        if line.lower().count("(uuid") > 1:
            raise InputError("it holds several GPUs, so its line breaks were lost.")
        if match := _GPU.search(line):
            self._parent = gpu_from_cells({"index": match[1], "name": match[2], "uuid": match[3]})
            self.gpus.append(self._parent)
        elif match := _MIG.search(line):
            self.gpus.append(_mig_device(self._parent, match[1], match[2], match[3]))
        return bool(match)

    def _read_row(self, line: str) -> None:
        cells = _split(line)
        if not _HOLDS_UUID.search(line):
            self._read_other_row(cells)
        elif self._among_other_text and ("uuid" not in self._header or len(cells) != len(self._header)):
            return
        elif "uuid" in self._header:
            self.gpus.append(gpu_from_cells(self._by_header(cells)))
        else:
            self.gpus.append(gpu_from_cells(self._by_shape(cells)))
            self._bare_rows += 1

    def _read_other_row(self, cells: list[str]) -> None:
        header = [_field(cell) for cell in cells]
        if {"uuid", "name", "arch"} & set(header):
            named = [name for name in header if name]
            if repeated := {name for name in named if named.count(name) > 1}:
                raise InputError(f"two columns give the {min(repeated)}.", "Remove one of them.")
            self._header = header[: max(place for place, cell in enumerate(cells) if cell) + 1]
        elif self._is_gpu_row(cells):
            row = self._by_header(cells)
            if "uuid" in row:
                raise InputError(f"{row['uuid']!r} is not a valid UUID.")
            self.gpus.append(gpu_from_cells(row))

    def _is_gpu_row(self, cells: list[str]) -> bool:
        """Whether a line without a UUID is a row under the header, and not a title, a total or a prompt."""
        row = dict(zip(self._header, cells, strict=False))
        if self._among_other_text and len(cells) != len(self._header):
            return False
        has_gpu_value = any(shape.fullmatch(row.get(field, "")) for field, shape in _SHAPES.items())
        is_numbered = len(cells) > 1 and row.get("index", "").isdigit()
        return has_gpu_value or is_numbered or bool("name" in row and arch_of_card(row["name"]))

    def _by_header(self, cells: list[str]) -> dict[str, str]:
        if len(cells) < len(self._header) or any(cells[len(self._header) :]):
            raise InputError(f"it has {len(cells)} values, and the header names {len(self._header)}.")
        return {name: cell for name, cell in zip(self._header, cells, strict=False) if name}

    def _by_shape(self, cells: list[str]) -> dict[str, str]:
        found = {name: [cell for cell in cells if shape.fullmatch(cell)] for name, shape in _SHAPES.items()}
        found["uuid"] = [cell for cell in cells if clean_uuid(cell)]
        found["pci_bus_id"] = [cell for cell in cells if clean_pci_bus_id(cell)]
        if not found["uuid"]:
            raise InputError("it is neither a whole line of nvidia-smi -L nor a CSV row with a full UUID.")
        for name, values in found.items():
            if len(values) > 1:
                raise InputError(
                    f"there is no header to say whether {values[0]!r} or {values[1]!r} is the GPU's {name}.",
                    f"Keep the header: {_QUERY}",
                )
        if cells[0] == str(self._bare_rows):
            found["index"] = cells[:1]
        return {name: values[0] for name, values in found.items() if values}


def _field(column: str) -> str | None:
    return _FIELDS.get(re.sub(r"[\[(].*|[^a-z]", "", column.lower()))


def _split(line: str) -> list[str]:
    delimiter = max("\t;|,", key=line.rstrip(" \t;|,").count)  # A comma may also be a decimal mark, so it loses a tie.
    line = line.rstrip(" \t;|,".replace(delimiter, ""))
    cells = [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)) or [""]]
    # A spreadsheet that expects another delimiter keeps the whole row in its first cell.
    return _split(cells[0]) if ", " in cells[0] and not any(cells[1:]) and '"' not in cells[0] else cells


def _mig_device(parent: Gpu | None, profile: str | None, index: str, uuid: str) -> Gpu:
    if not parent:
        raise InputError("a MIG device comes before any GPU.")
    # Before driver 470, its UUID is its GPU's with the two instances appended.
    instances = dict(zip(("gpu_instance", "compute_instance"), uuid.split("/")[1:], strict=False))
    return mig_device(parent, {"uuid": uuid, "profile": profile, "index": index, **instances})
