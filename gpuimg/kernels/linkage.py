"""Reading a shared library's dynamic section: the libraries, versions and symbols that it needs and defines."""

from __future__ import annotations

import re
import struct
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import NamedTuple
from zlib import crc32

from gpuimg.kernels.elf import Elf
from gpuimg.kernels.region import Region
from gpuimg.text.sizes import MIB


class SymbolFamily(NamedTuple):
    """Libraries whose symbols change between releases while the soname stays, so the symbols must be checked."""

    name: str
    libraries: str
    symbols: str


TORCH = SymbolFamily(
    "torch",
    r"lib(c10|torch)(_(cpu|cuda|python|cuda_cu|cuda_cpp|nvshmem))?\.so",
    r"_Z(T[VISHW]|GV)?N[KRO]*(2at|3c10|4c10d|5torch|6caffe2)[0-9]|aoti_torch_|torch_[a-z]|THP[A-Z]",
)
FAMILIES = (
    TORCH,
    SymbolFamily("NCCL", r"libnccl\.so", r"nccl[A-Z]"),
    SymbolFamily("the CUDA runtime", r"libcudart\.so", r"(__)?cuda[A-Z]"),
    SymbolFamily("CUPTI", r"libcupti\.so", r"cupti[A-Z]"),
    SymbolFamily("nvJitLink", r"libnvJitLink\.so", r"(__)?nvJitLink[A-Z]"),
)
_FAMILY_LIBRARY = re.compile("|".join(family.libraries for family in FAMILIES))
_FAMILY_SYMBOL = re.compile("|".join(family.symbols for family in FAMILIES).encode())

_DYNAMIC = struct.Struct("<qQ")
_SYMBOL = struct.Struct("<IBxH16x")  # name, binding and type, section
_VERSION_NEED = struct.Struct("<4xIII")  # library, first version, next library
_NEEDED_VERSION = struct.Struct("<4xH2xII")  # flags, name, next version
_VERSION_DEFINITION = struct.Struct("<12xII")  # its name's row, next definition
_WORD = struct.Struct("<I")
_SHT_DYNAMIC, _SHT_DYNSYM, _SHT_VERDEF, _SHT_VERNEED = 6, 11, 0x6FFFFFFD, 0x6FFFFFFE
_DT_NEEDED, _DT_SONAME, _DT_RPATH, _DT_RUNPATH = 1, 14, 15, 29
_STB_GLOBAL, _VER_FLG_WEAK = 1, 2
# These are far beyond any real library, and bound what a corrupt one can cost.
_MOST_ROWS, _MOST_VERSION_NEEDS, _MOST_IMPORTS = 1024, 128, 30_000
_LONGEST_STRING, _LONGEST_SYMBOL = 4096, 1024
_LARGEST_TABLE = 24 * MIB  # libtorch_cpu.so's names take 7 MB.


@dataclass(frozen=True)
class Linkage:
    cpu: str
    size: int
    soname: str = ""
    needed: tuple[str, ...] = ()
    rpath: tuple[str, ...] = ()  # searched before LD_LIBRARY_PATH, and also for all that this library loads
    runpath: tuple[str, ...] = ()  # searched after it
    needed_versions: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # such as GLIBC_2.34, by library
    versions: tuple[str, ...] = ()  # those that it defines
    is_module: bool = False  # whether Python can import it
    # Only the symbols of FAMILIES are kept. Torch defines 60,000, so those are kept as checksums.
    imports: tuple[str, ...] = ()
    exports: bytes = b""

    @property
    def links_torch(self) -> bool:
        return any(re.match(TORCH.libraries, name) for name in self.needed)

    @property
    def is_for_python(self) -> bool:
        """Whether it is a module, or an extension that torch loads."""
        return self.is_module or self.links_torch

    def defines(self, symbol: str) -> bool:
        return crc32(symbol.encode()) in self._checksums

    @cached_property
    def _checksums(self) -> frozenset[int]:
        return frozenset(checksum for (checksum,) in _WORD.iter_unpack(self.exports))


def is_shared_library(path: str) -> bool:
    return path.endswith(".so") or ".so." in path.rpartition("/")[2]


def read_linkage(elf: Elf, name: str) -> Linkage | None:
    """Read the dynamic section of the file called `name`. None if it has none."""
    dynamic = elf.section_of_type(_SHT_DYNAMIC)
    if not dynamic or dynamic.link >= len(elf.sections):
        return None
    strings = elf.content(elf.sections[dynamic.link])
    rows = min(dynamic.size // _DYNAMIC.size, _MOST_ROWS)
    entries = list(_DYNAMIC.iter_unpack(elf.content(dynamic).head(rows * _DYNAMIC.size)))

    def values(wanted: int) -> tuple[str, ...]:
        return tuple(_string(strings, offset) for tag, offset in entries if tag == wanted)

    def folders(wanted: int) -> tuple[str, ...]:
        return tuple(folder for value in values(wanted) for folder in value.split(":") if folder)

    needed = values(_DT_NEEDED)
    runpath = folders(_DT_RUNPATH)
    is_in_a_family = any(map(_FAMILY_LIBRARY.match, (name, *needed)))
    imports, exports = _family_symbols(elf, strings) if is_in_a_family else ((), b"")
    return Linkage(
        elf.cpu,
        elf.file.size,
        soname="".join(values(_DT_SONAME)),
        needed=needed,
        rpath=() if runpath else folders(_DT_RPATH),
        runpath=runpath,
        needed_versions=dict(_needed_versions(elf, strings)),
        versions=tuple(_defined_versions(elf, strings)),
        is_module=_is_module(name, strings),
        imports=imports,
        exports=exports,
    )


def _string(strings: Region, offset: int) -> str:
    size = max(0, min(_LONGEST_STRING, strings.size - offset))
    return strings.read(offset, size).partition(b"\0")[0].decode(errors="replace")


def _is_module(name: str, strings: Region) -> bool:
    module = name.partition(".")[0]
    if not module.isidentifier() or not name.endswith(".so"):
        return False
    if ".cpython-" in name or ".abi3." in name:
        return True
    return not name.startswith("lib") and f"PyInit_{module}\0".encode() in strings.head(_LARGEST_TABLE)


def _chain(table: Region, layout: struct.Struct, offset: int = 0) -> Iterator[tuple[int, tuple[int, ...]]]:
    """Walk a linked list whose rows end with the distance to the next. Yield each row's offset and fields."""
    for _ in range(_MOST_ROWS):
        *fields, distance = table.unpack(layout, offset)
        yield offset, tuple(fields)
        if not distance:
            return
        offset += distance


def _needed_versions(elf: Elf, strings: Region) -> Iterator[tuple[str, tuple[str, ...]]]:
    if section := elf.section_of_type(_SHT_VERNEED):
        table = elf.content(section)
        for offset, (library, first) in islice(_chain(table, _VERSION_NEED), _MOST_VERSION_NEEDS):
            rows = islice(_chain(table, _NEEDED_VERSION, offset + first), _MOST_VERSION_NEEDS)
            versions = (_string(strings, name) for _, (flags, name) in rows if not flags & _VER_FLG_WEAK)
            yield _string(strings, library), tuple(versions)


def _defined_versions(elf: Elf, strings: Region) -> Iterator[str]:
    if section := elf.section_of_type(_SHT_VERDEF):
        table = elf.content(section)
        for offset, (name_row,) in _chain(table, _VERSION_DEFINITION):
            yield _string(strings, *table.unpack(_WORD, offset + name_row))


def _family_symbols(elf: Elf, strings: Region) -> tuple[tuple[str, ...], bytes]:
    """A library's required imports among the FAMILIES' symbols, and the checksums of its exports among them."""
    section = elf.section_of_type(_SHT_DYNSYM)
    if not section or max(section.size, strings.size) > _LARGEST_TABLE:
        return (), b""
    names = strings.head(strings.size)
    table = elf.content(section).head(section.size - section.size % _SYMBOL.size)
    imports: list[str] = []
    exports = bytearray()
    for start, kind, defined_in in _SYMBOL.iter_unpack(table):
        if _FAMILY_SYMBOL.match(names, start):
            symbol = names[start : start + _LONGEST_SYMBOL].partition(b"\0")[0]
            if defined_in:
                exports += _WORD.pack(crc32(symbol))
            elif kind >> 4 == _STB_GLOBAL and len(imports) < _MOST_IMPORTS:
                imports.append(symbol.decode(errors="replace"))
    return tuple(imports), bytes(exports)
