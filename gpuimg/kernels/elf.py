"""The header and the sections of an ELF file."""

from __future__ import annotations

import struct
from dataclasses import dataclass
from typing import NamedTuple

from gpuimg.kernels.region import Region
from gpuimg.kernels.report import DamagedError

ELF_MAGIC = b"\x7fELF"

# class and byte order, ABI version, machine, section table, flags, size of a row, rows, the row of section names
_HEADER = struct.Struct("<4x2s2xB9xH20xQI6xHHH")
HEADER_SIZE = _HEADER.size
_SECTION = struct.Struct("<II16xQQI20x")
_LITTLE_64 = b"\x02\x01"
_CPUS = {21: "ppc64le", 62: "amd64", 183: "arm64"}
_SHN_XINDEX = 0xFFFF
_MOST_SECTIONS = 500_000


class ElfSection(NamedTuple):
    name: int
    type: int
    offset: int
    size: int
    link: int


@dataclass(frozen=True)
class Elf:
    file: Region
    machine: int
    abi: int
    flags: int
    sections: list[ElfSection]
    names_row: int  # the section that holds the names of all

    @classmethod
    def read(cls, file: Region) -> Elf | None:
        """Read the section table. None for a file that has none, or is not 64-bit and little-endian."""
        form, abi, machine, table, flags, row_size, rows, names_row = file.unpack(_HEADER, 0)
        if form != _LITTLE_64 or not table:
            return None
        if row_size != _SECTION.size:
            raise DamagedError("is corrupt: its section table has rows of the wrong size")
        first = ElfSection(*file.unpack(_SECTION, table))  # holds the numbers that overflow the header
        rows = rows or first.size
        if names_row == _SHN_XINDEX:
            names_row = first.link
        if not names_row < rows <= _MOST_SECTIONS:
            raise DamagedError("is corrupt: its section table has no valid size")
        sections = [ElfSection(*row) for row in _SECTION.iter_unpack(file.read(table, rows * _SECTION.size))]
        return cls(file, machine, abi, flags, sections, names_row)

    @property
    def cpu(self) -> str:
        return _CPUS.get(self.machine, "")

    def content(self, section: ElfSection) -> Region:
        return self.file.part(section.offset, section.size)

    def section_of_type(self, wanted: int) -> ElfSection | None:
        return next((section for section in self.sections if section.type == wanted), None)


def is_host_binary(head: bytes) -> bool:
    """Whether a file with this header is a program, library or object file for a CPU that CUDA supports."""
    if not head.startswith(ELF_MAGIC):
        return False
    if len(head) < HEADER_SIZE:
        return True  # so that it is reported as cut short
    form, _, machine, *_ = _HEADER.unpack_from(head)
    return form == _LITTLE_64 and machine in _CPUS
