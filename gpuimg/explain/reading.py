"""Turning a log of any size into blocks of plain text, and a line of it into evidence that is safe to show."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import IO, cast

from gpuimg.text.files import decode
from gpuimg.text.secrets import mask_secrets

PIECE = 1 << 20
_OVERLAP = 4096  # of a line that is longer than a piece; more than any message in the catalogue
_EVIDENCE_WIDTH = 300

_COLOUR = re.compile(rb"\x1b\[[0-9;?]*[A-Za-z]")
# How JSON, syslog, a compiler's locale, a web page or a wide encoding escapes plain characters.
_ESCAPES = {b'\\"': b'"', b"\\n": b"\n", b"\0": b"", b"#033[": b"\x1b[", b"\r": b"\n", b"\xc2\xa0": b" "}
# Rarer ones, by their start. A family takes one pass over the text, but a call of Python for each escape found.
_FAMILIES = {
    b"\\": {b"u001b": b"\x1b", b"x1b": b"\x1b", b"u003c": b"<", b"u003e": b">", b"u0026": b"&"},
    b"\xe2\x80": {b"\x98": b"'", b"\x99": b"'", b"\x9c": b'"', b"\x9d": b'"'},
}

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
      | \d+\.\d\d\.\d{3}\.\d{3}\ [IWE](?=\ )                    # llama.cpp
      | \{"log":"
    ))*\s*""",
    re.VERBOSE,
)


def as_utf8(stream: IO[bytes]) -> Iterator[bytes]:
    """Read a file or a pipe, gzipped or not. A log may hold any bytes, so only UTF-16 and UTF-32 are converted."""
    pieces = _pieces(stream)
    first = next(pieces, b"")
    encoding = decode(first[:_OVERLAP]).encoding
    if encoding.startswith(("utf-16", "utf-32")):
        pieces = map(str.encode, codecs.iterdecode(chain([first], pieces), encoding, errors="replace"))
        first = next(pieces, b"")
    return chain([first.removeprefix(codecs.BOM_UTF8)], pieces)


def _pieces(stream: IO[bytes]) -> Iterator[bytes]:
    """Read a stream in chunks, unzipping it if needed. A damaged gzip stream yields what precedes the damage."""
    buffered = io.BufferedReader(cast(io.RawIOBase, stream))
    if not buffered.peek(2).startswith(b"\x1f\x8b"):
        yield from iter(partial(buffered.read, PIECE), b"")
        return
    with gzip.open(buffered) as unzipped, suppress(EOFError, gzip.BadGzipFile, zlib.error):
        yield from iter(partial(unzipped.read1, PIECE), b"")


def joined(lines: Iterable[str]) -> Iterator[bytes]:
    batch = bytearray()
    for line in lines:
        batch += line.removesuffix("\n").encode(errors="replace") + b"\n"
        if len(batch) >= PIECE:
            yield bytes(batch)
            batch.clear()
    yield bytes(batch)


def blocks(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """Regroup chunks into plain-text blocks that end at line ends. A very long line is split, with an overlap."""
    unfinished = b""
    for piece in pieces:
        text = unfinished + piece
        end = text.rfind(b"\n") + 1
        if len(text) - end > _OVERLAP:
            finished, unfinished = text, text[-_OVERLAP:]
        else:
            finished, unfinished = text[:end], text[end:]
        yield _plain(finished)
    yield _plain(unfinished)


def _plain(text: bytes) -> bytes:
    for escape, plain in _ESCAPES.items():
        if escape[:1] in text:  # Looking for one byte is many times faster than for two.
            text = text.replace(escape, plain)
    for start, endings in _FAMILIES.items():
        if start[:1] in text:
            text = _without_family(text, start, endings)
    return _COLOUR.sub(b"", text) if b"\x1b" in text else text


def _without_family(text: bytes, start: bytes, endings: Mapping[bytes, bytes]) -> bytes:
    return re.sub(re.escape(start) + b"(%b)" % b"|".join(endings), lambda found: endings[found[1]], text)


def safe_text(raw: bytes) -> str:
    """Decode text from a log, masking secrets and replacing control characters."""
    text = "".join(letter if letter.isprintable() else " " for letter in decode(raw).text)
    return mask_secrets(text)


def evidence(block: bytes, start: int) -> str:
    """The line around `start`, without the prefixes that loggers add, and cut to a readable length."""
    head = block[max(0, start - _OVERLAP) : start].rpartition(b"\n")[2]
    tail = block[start : start + _OVERLAP].partition(b"\n")[0]
    before = safe_text(head)
    line = safe_text(head + tail).rstrip()
    prefixes = _PREFIXES.match(before)
    first = prefixes.end() if prefixes else 0
    if len(line) - first <= _EVIDENCE_WIDTH:
        return line[first:]
    cut = max(first, min(len(before) - _EVIDENCE_WIDTH // 5, len(line) - _EVIDENCE_WIDTH))
    last = cut + _EVIDENCE_WIDTH
    return ("..." if cut > first else "") + line[cut:last] + ("..." if last < len(line) else "")


def next_line(block: bytes, start: int) -> str:
    """The line after the one around `start`, cleaned and shortened as in `evidence`."""
    begin = block.find(b"\n", start, start + _OVERLAP) + 1
    if not begin:
        return ""
    line = safe_text(block[begin : begin + _OVERLAP].partition(b"\n")[0]).rstrip()
    return _PREFIXES.sub("", line, count=1)[:_EVIDENCE_WIDTH]
