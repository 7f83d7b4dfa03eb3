"""Findings, the results of checks, and the callbacks that show them."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import Literal

Severity = Literal["error", "warning", "info"]


@dataclass(frozen=True)
class Finding:
    """The result of a check. An `error` is a certain failure, a `warning` a possible one, and `info` a note."""

    id: str
    severity: Severity
    cause: str
    fix: str = ""
    evidence: str = ""

    def to_json(self) -> dict[str, str]:
        return asdict(self)


# Callbacks through which library code shows messages and findings.
Notify = Callable[[str], None]
Show = Callable[[Sequence[Finding]], None]


def counted(number: int, noun: str) -> str:
    """A number with its noun: 1 GPU, 2 GPUs."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
