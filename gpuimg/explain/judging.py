"""Choosing the catalogue entries that explain a log, or its first error line if none does."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from gpuimg.explain.entries import Entry, entries
from gpuimg.explain.scanning import Hit, Hits
from gpuimg.explain.signs import signs
from gpuimg.findings import Finding


@dataclass(frozen=True)
class Explanation:
    findings: list[Finding]
    unrecognised: str  # the first error line of the latest run that failed, if no finding explains that run


def judge(runs: Sequence[Hits]) -> Explanation:
    """Judge each run of a program separately. `runs` and the findings are ordered latest first."""
    shown = [(hits, _shown(hits)) for hits in runs]
    findings: dict[str, Finding] = {}
    for hits, found in shown:
        lead = "Earlier: " if findings else ""
        for entry, hit in found:
            if entry.id not in findings:
                finding = entry.finding(hit, hits)
                findings[entry.id] = replace(finding, cause=lead + finding.cause)
    errors_first = sorted(findings.values(), key=lambda finding: finding.severity != "error")
    return Explanation(errors_first, _unrecognised(shown))


def _shown(hits: Hits) -> list[tuple[Entry, Hit]]:
    """The entries to show for one run: causes before symptoms, and then earliest first."""
    found = [(entry, hit) for entry in entries() if (hit := entry.first_hit(hits))]
    kept = [(entry, hit) for entry, hit in found if not any(other.hides(entry) for other, _ in found)]
    return sorted(kept, key=lambda pair: (pair[0].symptom, pair[1].position))


def _unrecognised(runs: Sequence[tuple[Hits, list[tuple[Entry, Hit]]]]) -> str:
    for hits, found in runs:
        if any(entry.names_a_cause for entry, _ in found):
            return ""
        known = {hit.line for _, hit in found} | {line for entry in entries() for line in entry.excused_lines(hits)}
        error = signs().first_error(hits)
        if error and error.line not in known:
            return error.line
    return ""
