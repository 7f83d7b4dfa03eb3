"""Finding where each of several hundred patterns first occurs, in one pass over a log.

RE2 looks for all of them at once, in time linear in the log whatever it holds.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import re2

from gpuimg.explain.reading import PIECE, blocks, evidence, printable

_VALUE_WIDTH = 400


@dataclass(frozen=True)
class Hit:
    position: int
    line: str
    values: Mapping[str, str]  # of the pattern's named groups


def scan(pieces: Iterable[bytes], patterns: tuple[str, ...]) -> dict[str, Hit]:
    """The first hit of each pattern that occurs. No pattern matches across lines."""
    hits: dict[str, Hit] = {}
    offset, sought = 0, patterns
    for block in blocks(pieces):
        if offset > PIECE:  # In a long log it pays to compile again, without the patterns that have been found.
            sought = tuple(pattern for pattern in sought if pattern not in hits)
        for index in _all_at_once(sought).Match(block) or ():
            pattern = sought[index]
            if pattern not in hits and (match := re2.search(_source(pattern), block, _options())):
                groups = match.groupdict().items()
                values = {name.decode(): printable(value[:_VALUE_WIDTH]) for name, value in groups if value}
                hits[pattern] = Hit(offset + match.start(), evidence(block, match.start()), values)
        offset += len(block)
    return hits


@lru_cache(maxsize=1)
def _all_at_once(patterns: tuple[str, ...]) -> Any:
    together = re2.Set.SearchSet(_options())
    for pattern in patterns:
        together.Add(_source(pattern))
    together.Compile()
    return together


def _source(pattern: str) -> bytes:
    return f"(?m){pattern}".encode()


def _options() -> Any:
    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1  # Byte by byte, which keeps the automaton small.
    options.never_nl = True
    options.max_mem = 16 << 20
    return options
