"""The result of an audit: a table of images by kinds of GPU, then each finding with the users that it concerns."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from gpuimg.cli.views import format_table, print_findings
from gpuimg.diagnose.inspection.audit import Audit, AuditCell, AuditRow
from gpuimg.diagnose.inspection.users import USUAL_CPU, GpuKind, GpuUser
from gpuimg.findings import Finding, counted
from gpuimg.kernels.report import escaped

_USERS_NAMED = 3  # the most to name, where users have no line in a file


def print_audit(audit: Audit) -> None:
    if not audit.users:
        print(f"No {audit.census.noun} uses a GPU.")
    if audit.rows:
        print(_table(audit))
        if legend := _legend(audit):
            print(f"\n{legend}")
    print_findings(_findings(audit.users), as_result=True)


def _table(audit: Audit) -> str:
    kinds = audit.census.kinds
    more_headings = [["", "", *(f"{kind.arch or '?'}, {kind.driver or 'driver ?'}" for kind in kinds)]]
    if {kind.cpu for kind in kinds} != {USUAL_CPU}:
        more_headings.append(["", "", *(kind.cpu for kind in kinds)])
    if any(kinds.values()):
        more_headings.append(["", "", *(counted(len(nodes), "node") for nodes in kinds.values())])
    uses = Counter(row.image for row in audit.rows)
    rows = [[_title(row, uses[row.image] > 1), _count(row.users), *map(_cell, row.cells)] for row in audit.rows]
    return format_table(["IMAGE", f"{audit.census.noun.upper()}S", *map(_model, kinds)], [*more_headings, *rows])


def _model(kind: GpuKind) -> str:
    return re.sub(r"(?i)^(nvidia[- ])?((geforce|tesla)[- ])?", "", kind.name) if kind.name else "GPU"


def _title(row: AuditRow, with_digest: bool) -> str:
    name, _, pinned = row.image.partition("@")
    digest = row.digest if with_digest else pinned
    return f"{name}@{digest.partition(':')[2][:12]}" if digest else name


def _count(users: Sequence[GpuUser]) -> int:
    """Count a pod once, however many of its containers have the image."""
    return len({(user.name, user.location and user.location.file) for user in users})


def _cell(cell: AuditCell) -> str:
    if not cell.allowed:
        return "-"
    placed = f" ({_count(cell.placed)})" if cell.placed else ""
    broken = " !" if cell.placed and cell.answer == "missing" else ""
    doubtful = " ?" if cell.verdict and cell.verdict.warning else ""
    return f"{cell.answer}{placed}{broken}{doubtful}"


def _legend(audit: Audit) -> str:
    """Explain the marks that the table has."""
    cells = [_cell(cell) for row in audit.rows for cell in row.cells]
    meanings = {
        "(": f"(N) {audit.census.noun}s are on such a GPU.",
        "!": "! They cannot work there.",
        "?": "? The driver may be too old.",
        "-": "- None can get such a GPU.",
    }
    return "  ".join(meaning for mark, meaning in meanings.items() if any(mark in cell for cell in cells))


def _findings(users: Sequence[GpuUser]) -> Iterator[Finding]:
    """Yield each finding once, with the users that it concerns as its evidence."""
    concerned: dict[Finding, list[GpuUser]] = defaultdict(list)
    for user in users:
        for finding in user.findings:
            concerned[finding].append(user)
    for finding, group in concerned.items():
        names = list(dict.fromkeys(escaped(str(user)) for user in group))
        if not group[0].location:
            more = f" and {len(names) - _USERS_NAMED} more" if len(names) > _USERS_NAMED else ""
            names = [", ".join(names[:_USERS_NAMED]) + more]
        yield replace(finding, evidence="\n".join([*names, *finding.evidence.splitlines()]))
