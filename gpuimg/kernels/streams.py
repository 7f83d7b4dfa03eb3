"""Reading untrusted archives as streams, in bounded memory."""

import bz2
import gzip
import lzma
import sys
import tarfile
import zlib
from collections.abc import Callable, Iterator
from typing import IO, cast

from gpuimg.kernels.report import DamagedError
from gpuimg.text.sizes import MIB

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

UNPACKING_ERRORS = (EOFError, OSError, zlib.error, lzma.LZMAError, zstd.ZstdError)

_UNPACKERS: dict[bytes, Callable[[IO[bytes]], object]] = {
    b"\x1f\x8b": gzip.open,
    b"\x28\xb5\x2f\xfd": zstd.open,
    b"\xfd7zXZ\0": lzma.open,
    b"BZh": bz2.open,
}
_BLOCK = tarfile.BLOCKSIZE
_LARGEST_READ = 16 * MIB  # tarfile reads an extended header whole


class UnpackLimit:
    """How much an archive may unpack to. Real ones grow less than tenfold, and bombs a thousandfold."""

    def __init__(self, archive_size: int) -> None:
        self._bytes = 256 * MIB + 100 * archive_size
        self._files = 10_000 + archive_size // 100

    def spend(self, size: int) -> None:
        """Account for one file, before it is unpacked."""
        self._bytes -= size
        self._files -= 1
        if self._bytes < 0 or self._files < 0:
            raise DamagedError("unpacks to far more than any real archive of its size, so it was not read")


class Stream:
    """The next `size` bytes of a source, or all of them. It moves only forwards, but can be peeked at."""

    def __init__(
        self, read: Callable[[int], bytes], size: int = sys.maxsize, skip: Callable[[int], object] | None = None
    ):
        self._read = read
        self._size = size
        self._skip = skip
        self._position = 0
        self._peeked = b""
        self.last_read = b""

    def tell(self) -> int:
        return self._position

    def peek(self, size: int) -> bytes:
        data = self.read(size)
        self._peeked = data + self._peeked
        self._position -= len(data)
        return data

    def read(self, size: int) -> bytes:
        if not 0 <= size <= _LARGEST_READ:
            raise DamagedError("is corrupt: a header has no valid size")
        size = min(size, self._size - self._position)
        data, self._peeked = self._peeked[:size], self._peeked[size:]
        try:
            while len(data) < size and (more := self._read(size - len(data))):
                data += more
        except UNPACKING_ERRORS as error:
            raise DamagedError(f"is cut short or corrupt: {error}") from error
        self._position += len(data)
        self.last_read = data
        return data

    def seek(self, position: int) -> None:
        # tarfile steps back one byte to test that a member is whole, which the read of the next header shows too.
        if position == self._position - 1 and self.last_read:
            self._peeked = self.last_read[-1:] + self._peeked
            self._position = position
        if position < self._position:
            raise DamagedError("is corrupt: a header points backwards")
        self.read(min(position - self._position, len(self._peeked)))
        if self._skip and self._position < position <= self._size:
            self._skip(position - self._position)
            self._position = position
        while self._position < position:
            if not self.read(min(position - self._position, MIB // 4)):
                raise DamagedError("is cut short")

    def part(self, size: int) -> "Stream":
        return Stream(self.read, size, lambda distance: self.seek(self._position + distance))


def is_tar(stream: Stream) -> bool:
    """Whether a tar archive, or anything compressed, comes next."""
    head = stream.peek(_BLOCK)
    return head.startswith(tuple(_UNPACKERS)) or head[257:262] == b"ustar" or head == bytes(_BLOCK)


def unpacked(stream: Stream) -> Stream:
    """Decompress a stream, or return it unchanged if it is not compressed."""
    head = stream.peek(8)
    for magic, unpack in _UNPACKERS.items():
        if head.startswith(magic):
            return Stream(cast("IO[bytes]", unpack(cast("IO[bytes]", stream))).read)
    return stream


def members(stream: Stream, limit: UnpackLimit | None) -> Iterator[tuple[tarfile.TarInfo, Stream]]:
    """Each member of a tar archive, compressed or not, with its content."""
    stream = unpacked(stream)
    if stream.peek(_BLOCK) == bytes(_BLOCK):  # In an empty archive, Python 3.10 would seek to before the start.
        return
    try:
        archive = tarfile.TarFile(fileobj=cast("IO[bytes]", stream))
        while member := archive.next():
            archive.members.clear()  # type: ignore[attr-defined]  # It would keep them all.
            if member.size < 0:
                raise DamagedError("is corrupt: a header has no valid size")
            if limit:
                limit.spend(member.size)
            yield member, stream.part(0 if member.issparse() else member.size)
    except (tarfile.TarError, ValueError, IndexError, RecursionError) as error:
        raise DamagedError(f"is cut short or is no tar archive: {error}") from error
    # tarfile takes a missing or garbled header for the end.
    if stream.last_read != bytes(_BLOCK):
        raise DamagedError("is cut short or corrupt")


def inside(name: str) -> str:
    """A member's path, relative to the top of its archive."""
    parts = [part for part in name.split("/") if part not in ("", ".")]
    if ".." in parts:
        raise DamagedError(f"has a member that points outside it: {name!r}")
    return "/".join(parts)
