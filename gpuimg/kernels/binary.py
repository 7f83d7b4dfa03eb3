"""Finding the GPU code in one binary: an ELF file, a static library, a fatbin or a cubin."""

from __future__ import annotations

import re
import struct
from collections.abc import Iterator

from gpuimg.kernels import fatbin
from gpuimg.kernels.elf import ELF_MAGIC, Elf, ElfSection
from gpuimg.kernels.fatbin import CodeCounter
from gpuimg.kernels.linkage import Linkage, is_shared_library, read_linkage
from gpuimg.kernels.region import Region
from gpuimg.kernels.report import DamagedError, Library
from gpuimg.text.sizes import MIB

_STATIC_MAGIC = b"!<arch>\n"
MAGICS = (ELF_MAGIC, _STATIC_MAGIC, fatbin.MAGIC)

_STATIC_MEMBER = struct.Struct("48x10s2s")
_EM_CUDA, _SHT_NOBITS = 190, 8
_CUDA_RUNTIME = re.compile(r"libcudart(?:[-.][0-9a-f]+)?\.so\.([0-9]{1,2})\b")


def read_binary(file: Region, path: str) -> tuple[Library | None, Linkage | None]:
    """Read a file that starts with one of MAGICS: its GPU code, if it has any, and a shared library's linkage."""
    counter = CodeCounter()
    linkage = None
    head = file.head(len(_STATIC_MAGIC))
    if head.startswith(fatbin.MAGIC):
        counter.add_fatbin(file)
    elif head == _STATIC_MAGIC:
        for member in filter(None, map(Elf.read, _static_members(file))):
            _count_code(member, counter)
    elif elf := Elf.read(file):
        _count_code(elf, counter)
        if counter.has_code or is_shared_library(path):
            linkage = read_linkage(elf, path.rpartition("/")[2])
    if linkage:
        counter.cuda = _cuda_runtime(linkage) or counter.compiled_by
        counter.links_torch = linkage.links_torch
    return counter.library(path), linkage if is_shared_library(path) else None


def _static_members(archive: Region) -> Iterator[Region]:
    offset = len(_STATIC_MAGIC)
    while offset < archive.size:
        digits, end = archive.unpack(_STATIC_MEMBER, offset)
        if end != b"`\n" or not digits.strip().isdigit():
            raise DamagedError("is corrupt: a member has no valid header")
        member = archive.part(offset + _STATIC_MEMBER.size, int(digits))
        if member.head(len(ELF_MAGIC)) == ELF_MAGIC:
            yield member
        offset += _STATIC_MEMBER.size + member.size + member.size % 2


def _count_code(elf: Elf, counter: CodeCounter) -> None:
    if elf.machine == _EM_CUDA:
        counter.add_cubin((elf.flags >> 8 if elf.abi >= 8 else elf.flags) & 0xFF, elf.file.size)
        return
    names = elf.content(elf.sections[elf.names_row]).head(32 * MIB)
    # A file of debugging symbols lists its library's sections without their content.
    filled = [section for section in elf.sections if section.type != _SHT_NOBITS]

    def named(name: bytes) -> list[ElfSection]:
        return [section for section in filled if names.startswith(name, section.name)]

    # A linked file keeps its relocatable code beside the finished code, and only the latter runs.
    for section in named(b".nv_fatbin\0") or named(b"__nv_relfatbin\0"):
        counter.add_fatbin(elf.content(section))
        counter.cpu = elf.cpu


def _cuda_runtime(linkage: Linkage) -> int | None:
    """The major version of the CUDA runtime that a file links dynamically."""
    return next((int(match[1]) for match in map(_CUDA_RUNTIME.match, linkage.needed) if match), None)
