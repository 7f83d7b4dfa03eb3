"""Printing. Results go to standard output; progress, notes and errors to standard error."""

import json
import os
import sys
from collections.abc import Iterable, Sequence
from io import TextIOWrapper
from shutil import get_terminal_size
from typing import TextIO

from gpuimg.errors import GpuimgError
from gpuimg.findings import Finding

_COLOURS = {"error": 31, "warning": 33, "info": 36}


def _labelled(severity: str, headline: str, *details: str, stream: TextIO) -> None:
    coloured = stream.isatty() and not os.environ.get("NO_COLOR")
    label = f"\033[1;{_COLOURS[severity]}m{severity}:\033[0m" if coloured else f"{severity}:"
    lines = "\n".join(filter(None, [headline, *details])).splitlines()
    encoding = stream.encoding or "utf-8"  # A log's line may hold what the terminal cannot show.
    text = "\n  ".join(lines).encode(encoding, "backslashreplace").decode(encoding)
    if stream is sys.stderr:
        note(f"{label} {text}")
    else:
        print(label, text, file=stream, flush=True)


def note(text: str) -> None:
    """Print to standard error. If that is a closed terminal or pipe, the work goes on in silence."""
    try:
        print(text, file=sys.stderr, flush=True)
    except OSError:
        discard_output(sys.stderr)


def discard_output(stream: TextIO) -> None:
    """Redirect a failed stream to the null device, or Python would fail again when it flushes at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def warn(text: str) -> None:
    _labelled("warning", text, stream=sys.stderr)


def print_error(error: GpuimgError) -> None:
    _labelled("error", error.problem, error.fix, stream=sys.stderr)


def print_findings(findings: Iterable[Finding], *, as_result: bool = False) -> None:
    for finding in findings:
        evidence = "\n".join(f"> {line}" for line in finding.evidence.splitlines())
        stream = sys.stdout if as_result else sys.stderr
        _labelled(finding.severity, finding.cause, evidence, finding.fix, stream=stream)


def print_generated(text: str) -> None:
    """Print a file or a script as UTF-8, whatever the locale."""
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    print(text, end="")


def print_json(result: object) -> None:
    print(json.dumps(result, indent=2))


def format_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Aligned columns of plain text, with a dash for what is unknown."""
    cells = [list(header), *(["-" if cell is None else str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def format_narrow_table(header: Sequence[str], rows: Iterable[Sequence[object]], spare: Sequence[str]) -> str:
    """Format a table, dropping `spare` columns in order until it fits the terminal."""
    full = list(rows)
    for count in range(len(spare) + 1):
        kept = [place for place, title in enumerate(header) if title not in spare[:count]]
        table = format_table([header[place] for place in kept], ([row[place] for place in kept] for row in full))
        if max(map(len, table.splitlines())) <= get_terminal_size().columns:
            break
    return table
