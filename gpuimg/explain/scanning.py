"""Finding where each of several hundred patterns first occurs, in one pass over a log.

RE2 looks for all of them at once, in time linear in the log whatever it holds.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import re2

from gpuimg.explain.reading import PIECE, evidence, next_line, safe_text

_VALUE_WIDTH = 400


@dataclass(frozen=True)
class Hit:
    position: int
    line: str
    next_line: str
    values: Mapping[str, str]  # of the pattern's named groups


Hits = Mapping[str, Hit]  # by pattern


class Scan:
    """The first hit of each pattern in a text that arrives in parts. No pattern matches across lines.

    Text is searched only when enough has gathered, so that many short scans cost little once they are joined.
    """

    def __init__(self, patterns: tuple[str, ...]) -> None:
        self._patterns = patterns
        self._hits: dict[str, Hit] = {}
        self._searched = 0
        self._waiting = bytearray()

    def add(self, text: bytes | bytearray) -> None:
        self._waiting += text
        if len(self._waiting) >= PIECE // 2:
            self._search()

    def join(self, later: "Scan") -> None:
        """Append another scan, as if its text had been added to this one."""
        if later._searched:
            self._search()
            for pattern, hit in later._hits.items():
                self._hits.setdefault(pattern, replace(hit, position=self._searched + hit.position))
            self._searched += later._searched
        self.add(later._waiting)

    def hits(self) -> Hits:
        self._search()
        return self._hits

    def _search(self) -> None:
        if not self._waiting:
            return
        block = bytes(self._waiting)
        self._waiting.clear()
        for pattern in _occurring(tuple(pattern for pattern in self._patterns if pattern not in self._hits), block):
            if match := compiled(pattern).search(block):
                self._hits[pattern] = self._hit(block, match)
        self._searched += len(block)

    def _hit(self, block: bytes, match: Any) -> Hit:
        groups = match.groupdict().items()
        values = {name.decode(): safe_text(value[:_VALUE_WIDTH]) for name, value in groups if value}
        start = match.start(match.re.groupindex.get(b"message", 0))  # A pattern may begin with a logger's prefix.
        return Hit(self._searched + start, evidence(block, start), next_line(block, start), values)


def compiled(pattern: str) -> Any:
    return re2.compile(_source(pattern), _options())


def _occurring(patterns: tuple[str, ...], block: bytes) -> Iterator[str]:
    """Yield the patterns that match a block. Anchored ones get their own set, since mixing multiplies RE2's states."""
    anchored = tuple(pattern for pattern in patterns if pattern.startswith("^"))
    floating = tuple(pattern for pattern in patterns if not pattern.startswith("^"))
    for group in filter(None, (anchored, floating)):
        yield from (group[index] for index in _all_at_once(group).Match(block) or ())


@lru_cache(maxsize=3)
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
