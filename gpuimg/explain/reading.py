"""Turning a log of any size into blocks of plain text, and a line of it into evidence that is safe to show."""

import codecs
import re
from collections.abc import Iterable, Iterator
from io import BufferedIOBase

from gpuimg.files import unicode_encoding

PIECE = 1 << 20
_OVERLAP = 4096  # of a line that is longer than a piece; more than any message in the catalogue
_EVIDENCE_WIDTH = 300

_COLOUR = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
# What JSON, syslog, a compiler's locale or a web page makes of plain characters.
_ESCAPED = {"\\u001b": "\x1b", "\\x1b": "\x1b", "\\u003c": "<", "\\u003e": ">", "\\u0026": "&", '\\"': '"', "\\n": "\n"}
_DRESSED = {"\r": "\n", "\xa0": " ", "\u2018": "'", "\u2019": "'", "\u201c": '"', "\u201d": '"', "#033[": "\x1b["}

_PREFIXES = re.compile(
    r"""(?:\s*(?:
        \[(?:rank|default)\d+\]:?                               # torchrun
      | \([\w-]+(?:\ \w+)?\ pid=\d+[^)]*\)                      # vLLM, Ray
      | \#\d+\ \d+\.\d+ | \d+\.\d{1,3}(?=\ )                    # BuildKit
      | \[\s*\d+\.\d+\]                                         # dmesg
      | \[?\d{4}-\d\d-\d\d[T\ ]\d\d:\d\d:\d\d[\d.,:+Z-]*\]?(?:\ std(?:out|err)\ [FP])?
      | [A-Z][a-z]{2}\ +\d+\ \d\d:\d\d:\d\d\ \S+\ \S+:          # syslog
      | (?:ERROR|WARNING|INFO)\ \d\d-\d\d\ \d\d:\d\d:\d\d\ \[?\S+\]
      | [\w.-]+-\d+\ +\|                                        # Compose
      | \{"log":"
    ))*\s*""",
    re.VERBOSE,
)
_SECRET = re.compile(
    r"(?<=://)[^/\s@]+(?=@)|\bhf_\w{20,}|(?<=Bearer )\S+|(?i:(?<=token=)|(?<=key=)|(?<=password=))[^\s&\"']+"
)


def decoded(stream: BufferedIOBase) -> Iterator[str]:
    data = stream.read(PIECE)
    pieces = _unzipped(data, stream) if data.startswith(b"\x1f\x8b") else _pieces(data, stream)
    first = next(pieces, b"")
    decoder = codecs.getincrementaldecoder(unicode_encoding(first))(errors="replace")
    yield decoder.decode(first)
    yield from map(decoder.decode, pieces)


def _pieces(data: bytes, stream: BufferedIOBase) -> Iterator[bytes]:
    while data:
        yield data
        data = stream.read(PIECE)


def _unzipped(start: bytes, stream: BufferedIOBase) -> Iterator[bytes]:
    """As much as can be read: a log that was cut off or damaged still has its beginning."""
    import zlib

    unzip = zlib.decompressobj(wbits=31)
    for piece in _pieces(start, stream):
        data = piece
        while True:
            if unzip.eof:  # Rotated logs are often joined with cat.
                unzip = zlib.decompressobj(wbits=31)
            try:
                plain = unzip.decompress(data, PIECE)
            except zlib.error:
                return
            yield plain
            data = unzip.unused_data if unzip.eof else unzip.unconsumed_tail
            if not data and len(plain) < PIECE:
                break


def joined(lines: Iterable[str]) -> Iterator[str]:
    batch: list[str] = []
    size = 0
    for line in lines:
        batch.append(line if line.endswith("\n") else f"{line}\n")
        size += len(line) + 1
        if size >= PIECE:
            yield "".join(batch)
            batch, size = [], 0
    yield "".join(batch)


def blocks(pieces: Iterable[str]) -> Iterator[bytes]:
    """Plain UTF-8, cut at line ends. Only an enormous line is cut inside, and then its parts overlap."""
    unfinished = ""
    for piece in pieces:
        text = unfinished + piece
        end = text.rfind("\n") + 1
        if len(text) - end > _OVERLAP:
            finished, unfinished = text, text[-_OVERLAP:]
        else:
            finished, unfinished = text[:end], text[end:]
        yield _plain(finished)
    yield _plain(unfinished)


def _plain(text: str) -> bytes:
    # Looking for one character is many times faster than looking for several.
    for replacements in (_ESCAPED, _DRESSED):
        for dressed, plain in replacements.items():
            if dressed[0] in text:
                text = text.replace(dressed, plain)
    if "\x1b" in text:
        text = _COLOUR.sub("", text)
    return text.encode(errors="replace")


def printable(raw: bytes) -> str:
    """Text from a log, with no secrets and nothing that could drive a terminal."""
    text = "".join(letter if letter.isprintable() else " " for letter in raw.decode(errors="replace"))
    return _SECRET.sub("***", text)


def evidence(block: bytes, start: int) -> str:
    """The line around `start`, without the prefixes that loggers add, and cut to a readable length."""
    head = block[max(0, start - _OVERLAP) : start].rpartition(b"\n")[2]
    tail = block[start : start + _OVERLAP].partition(b"\n")[0]
    before, line = printable(head), printable(head + tail).rstrip()
    prefixes = _PREFIXES.match(before)
    first = prefixes.end() if prefixes else 0
    if len(line) - first <= _EVIDENCE_WIDTH:
        return line[first:]
    cut = max(first, min(len(before) - _EVIDENCE_WIDTH // 5, len(line) - _EVIDENCE_WIDTH))
    last = cut + _EVIDENCE_WIDTH
    return ("..." if cut > first else "") + line[cut:last] + ("..." if last < len(line) else "")
