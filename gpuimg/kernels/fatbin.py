"""Counting the GPU code in NVIDIA's fat binaries, from their headers alone.

NVIDIA does not document the format; the tests hold this reading to cuobjdump's. A fat binary is a run of containers,
one per source file, each a run of entries, one per target.
"""

from __future__ import annotations

import struct
from collections import Counter

from gpuimg.kernels.region import Region
from gpuimg.kernels.report import DamagedError, Library, Unit

MAGIC = b"\x50\xed\x55\xba"

_CONTAINER = struct.Struct("<4s2xHQ")  # magic, header size, size of the entries
# kind, header size, payload size, minor and major version, arch, flags, size once unpacked
_ENTRY = struct.Struct("<H2xIQ8xHHI8xQ8xQ")
_KINDS = {1: "compute", 2: "sm", 8: "lto"}
_CHIP_ONLY, _FAMILY, _COMPRESSED = 0x100000, 0x200000, 0x2000 | 0x8000
_PAGE = 4096
_MOST_ENTRIES = 1_000_000  # cuBLASLt has under 10,000


class CodeCounter:
    """The GPU code of one binary, added up as it is read."""

    def __init__(self) -> None:
        self._units: Counter[Unit] = Counter()
        self._stubs: Counter[Unit] = Counter()
        self._sizes: Counter[str] = Counter()
        self._ptx: tuple[int, int] | None = None
        self._compilers: Counter[int] = Counter()
        self._headers = 0
        self.cpu = ""
        self.cuda: int | None = None
        self.links_torch = False

    @property
    def has_code(self) -> bool:
        return bool(self._sizes)

    @property
    def compiled_by(self) -> int | None:
        """The major version of the CUDA toolkit that wrote most of the code, if its headers show that."""
        return max(self._compilers, key=lambda major: self._compilers[major], default=None)

    def library(self, path: str) -> Library | None:
        if not self.has_code:
            return None
        counts = dict(self._units), dict(self._stubs), dict(self._sizes)
        return Library(path, *counts, self.cpu, self.cuda, self._ptx, self.links_torch)

    def add_cubin(self, arch: int, size: int) -> None:
        code = _code("sm", arch, flags=0)
        self._units[code,] += 1
        self._sizes[code] += size

    def add_fatbin(self, fatbin: Region) -> None:
        offset = 0
        while offset < fatbin.size:
            self._count_header()
            ahead = fatbin.read(offset, min(_PAGE, fatbin.size - offset))
            if padding := len(ahead) - len(ahead.lstrip(b"\0")):
                offset += padding
                continue
            magic, header_size, size = fatbin.unpack(_CONTAINER, offset)
            if magic != MAGIC or header_size < _CONTAINER.size:
                raise DamagedError("is corrupt: its GPU code has a header that no compiler writes")
            self._add_container(fatbin.part(offset + header_size, size))
            offset += header_size + size

    def _add_container(self, container: Region) -> None:
        codes = []
        offset = 0
        empty = True
        while offset < container.size:
            self._count_header()
            kind, header_size, size, minor, major, arch, flags, unpacked = container.unpack(_ENTRY, offset)
            if header_size < _ENTRY.size:
                raise DamagedError("is corrupt: its GPU code has a header that no compiler writes")
            payload = container.part(offset + header_size, size)
            offset += header_size + size
            if kind not in _KINDS:
                continue
            codes.append(_code(_KINDS[kind], arch, flags))
            self._sizes[codes[-1]] += size
            if _KINDS[kind] == "compute":
                self._ptx = max(self._ptx or (0, 0), (major, minor))
            if cuda := _toolkit(_KINDS[kind], arch, major, minor):
                self._compilers[cuda] += 1
            empty = empty and _KINDS[kind] == "sm" and _has_no_kernel(payload, flags, unpacked)
        if codes:
            (self._stubs if empty else self._units)[tuple(sorted(codes))] += 1

    def _count_header(self) -> None:
        self._headers += 1
        if self._headers > _MOST_ENTRIES:
            raise DamagedError(f"is corrupt: it claims over {_MOST_ENTRIES:,} pieces of GPU code")


def _code(kind: str, arch: int, flags: int) -> str:
    if not 10 <= arch <= 999:
        raise DamagedError(f"is corrupt: it has code for an architecture numbered {arch}")
    return f"{kind}_{arch}{'a' if flags & _CHIP_ONLY else 'f' if flags & _FAMILY else ''}"


def _toolkit(kind: str, arch: int, major: int, minor: int) -> int | None:
    """Infer the CUDA major version. PTX 7 to 9 is from CUDA 11 to 13, and a pre-Blackwell cubin 1.8 from CUDA 13."""
    if kind == "compute" and 7 <= major <= 9:
        return major + 4
    return 13 if kind == "sm" and arch < 100 and (major, minor) == (1, 8) else None


def _has_no_kernel(cubin: Region, flags: int, unpacked: int) -> bool:
    """Whether a cubin is empty. nvcc's link step adds one for its default arch, which must not count as support."""
    if flags & _COMPRESSED:
        return 512 <= unpacked < 2048  # room for a cubin's tables, but not for a kernel too
    if cubin.size > _PAGE:
        return False
    content = cubin.head(_PAGE)
    return b".shstrtab" in content and b".text." not in content
