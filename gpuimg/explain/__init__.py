"""Explaining a log: the causes that it shows, most likely first. The patterns are in `catalogue/` and `signs.yaml`."""

from collections.abc import Iterable

from gpuimg.explain.entries import patterns
from gpuimg.explain.judging import Explanation, judge
from gpuimg.explain.reading import joined
from gpuimg.explain.runs import scan_runs
from gpuimg.findings import Finding

__all__ = ["explain_lines", "explain_pieces", "explain_text"]


def explain_text(text: str) -> list[Finding]:
    """The causes that a log shows. Empty if it shows none that gpuimg knows."""
    return explain_pieces([text.encode(errors="replace")]).findings


def explain_lines(lines: Iterable[str]) -> list[Finding]:
    """The causes that these lines show. Line ends are optional, and the lines are streamed, not stored."""
    return explain_pieces(joined(lines)).findings


def explain_pieces(pieces: Iterable[bytes]) -> Explanation:
    """Explain a log that arrives as UTF-8 chunks, which may be split anywhere."""
    return judge(scan_runs(pieces, patterns()))
