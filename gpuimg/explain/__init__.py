"""A log in, findings out, the most likely cause first. What it knows is in `catalogue/`."""

from collections.abc import Iterable
from io import BufferedIOBase

from gpuimg.explain.reading import PIECE, decoded, joined
from gpuimg.findings import Finding

__all__ = ["explain_lines", "explain_stream", "explain_text"]


def explain_text(text: str) -> list[Finding]:
    """The causes that a log shows. Empty if it shows none that gpuimg knows."""
    return _explain(text[start : start + PIECE] for start in range(0, len(text), PIECE))


def explain_lines(lines: Iterable[str]) -> list[Finding]:
    """The same for lines, with or without their ends. They are not kept, so there can be any number."""
    return _explain(joined(lines))


def explain_stream(stream: BufferedIOBase) -> list[Finding]:
    """The same for a binary file or pipe, in any Unicode encoding, gzipped or not."""
    return _explain(decoded(stream))


def _explain(pieces: Iterable[str]) -> list[Finding]:
    # Most commands import this package and, when all goes well, never call it.
    from gpuimg.explain.entries import judge, patterns
    from gpuimg.explain.scanning import scan

    return judge(scan(pieces, patterns()))
