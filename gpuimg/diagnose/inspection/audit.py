"""Judging the image of every GPU user against the GPUs that it may get, whatever the source."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from gpuimg.cuda.arch import Arch
from gpuimg.diagnose.inspection.subjects import Inspector, Subject
from gpuimg.diagnose.inspection.users import Census, GpuKind, GpuUser
from gpuimg.errors import GpuimgError
from gpuimg.findings import Finding
from gpuimg.kernels.report import FORMAT_VERSION, escaped
from gpuimg.kernels.verdict import Verdict

_WITHOUT_AN_ARCH = Verdict(Arch(0, 0), "unknown", cause="The GPU's arch is not known.").to_json() | {"arch": None}

_Reading = Subject | GpuimgError  # one platform of an image, or why it cannot be read
_Readings = dict[tuple[str, str], _Reading]  # by the image's reference and a CPU


@dataclass(frozen=True)
class AuditCell:
    """One image on one kind of GPU."""

    kind: GpuKind
    verdict: Verdict | None  # None if the GPU's arch is not known
    allowed: Sequence[GpuUser]  # the image's users that may get such a GPU
    placed: Sequence[GpuUser]  # those that have one

    @property
    def answer(self) -> str:
        return self.verdict.verdict if self.verdict else "unknown"


@dataclass(frozen=True)
class AuditRow:
    image: str
    digest: str | None
    users: Sequence[GpuUser]
    cells: Sequence[AuditCell]
    unread: GpuimgError | None


@dataclass(frozen=True)
class Audit:
    census: Census  # with its kinds in the order of each row's cells
    rows: Sequence[AuditRow]
    users: Sequence[GpuUser]  # each with the findings on its image added to its own

    @property
    def fails(self) -> bool:
        findings = [*self.census.findings, *(finding for user in self.users for finding in user.findings)]
        return any(finding.severity == "error" for finding in findings)

    def to_json(self) -> dict[str, Any]:
        places = {kind: place for place, kind in enumerate(self.census.kinds)}

        def of_kind(kind: GpuKind) -> dict[str, Any]:
            arch, driver = (value and str(value) for value in (kind.arch, kind.driver))
            return {"name": kind.name, "arch": arch, "driver": driver, "platform": f"linux/{kind.cpu}"}

        def of_cell(cell: AuditCell) -> dict[str, Any]:
            verdict = cell.verdict.to_json() if cell.verdict else _WITHOUT_AN_ARCH
            return {"kind": places[cell.kind], **verdict, "pods": _names(cell.placed)}

        def of_user(user: GpuUser) -> dict[str, Any]:
            return {
                "name": user.name,
                "image": user.image or None,
                "file": user.location and user.location.file,
                "line": user.location and user.location.line,
                "kinds": sorted(places[kind] for kind in user.allowed),
                "findings": [finding.to_json() for finding in user.findings],
            }

        return {
            "version": FORMAT_VERSION,
            "passed": not self.fails,
            "kinds": [of_kind(kind) | {"nodes": sorted(nodes)} for kind, nodes in self.census.kinds.items()],
            "images": [
                {
                    "image": row.image,
                    "digest": row.digest,
                    "pods": _names(row.users),
                    "unread": row.unread and row.unread.problem,
                    "verdicts": list(map(of_cell, row.cells)),
                }
                for row in self.rows
            ],
            "users": list(map(of_user, self.users)),
            "findings": [finding.to_json() for finding in self.census.findings],
        }


def _names(users: Sequence[GpuUser]) -> list[str]:
    return sorted({user.name for user in users})


def audit(census: Census, inspector: Inspector, *, strict: bool = False) -> Audit:
    """Read each image once, and judge its users. With `strict`, any verdict but `native` is an error."""
    census = replace(census, kinds=dict(sorted(census.kinds.items(), key=lambda entry: entry[0].sort_key)))
    readings = _read_images(census, inspector)
    rows = []
    users = [user for user in census.users if not user.image]
    for (image, digest), group in _by_image(census.users, readings):
        by_kind = {kind: readings[group[0].reference, kind.cpu] for kind in census.kinds}
        rows.append(_row(escaped(image), digest, group, by_kind))
        users += _judged_users(rows[-1], by_kind, strict=strict)
    return Audit(census, rows, sorted(users, key=lambda user: (user.location or ("", 0), user.name)))


def _read_images(census: Census, inspector: Inspector) -> _Readings:
    """Read each image for each CPU. One that cannot be read does not stop the others."""
    gpus_by_cpu = defaultdict(list)
    for kind in census.kinds:
        gpus_by_cpu[kind.cpu].append(kind.gpu)
    references = sorted({user.reference for user in census.users if user.image})
    wanted = [(reference, cpu) for reference in references for cpu in gpus_by_cpu]
    if census.is_local:
        readings = {key: _attempt(partial(inspector.find_image, *key)) for key in wanted}
    else:
        readings = _look_up(wanted, inspector)
    unread = {
        (reference, cpu): subject
        for (reference, cpu), subject in readings.items()
        if isinstance(subject, Subject) and inspector.needs_layers(subject, gpus_by_cpu[cpu], cpu)
    }
    with inspector.downloading(list(unread.values())) as read_layers:
        return readings | {key: _attempt(partial(read_layers, subject)) for key, subject in unread.items()}


def _look_up(wanted: Sequence[tuple[str, str]], inspector: Inspector) -> _Readings:
    """Ask the registries. Where that fails, a profile's table answers for its official images."""
    try:
        with inspector.looking_up(wanted) as futures:
            readings = {key: _attempt(future.result) for key, future in futures.items()}
    except GpuimgError as offline:
        readings = dict.fromkeys(wanted, offline)
    failed = [key for key, reading in readings.items() if isinstance(reading, GpuimgError)]
    return readings | {key: listed for key in failed if (listed := Subject.of_table(*key))}


def _attempt(read: Callable[[], Subject]) -> _Reading:
    try:
        return read()
    except GpuimgError as error:
        return error


def _by_image(users: Sequence[GpuUser], readings: _Readings) -> list[tuple[tuple[str, str], list[GpuUser]]]:
    """Group users by their image's name and digest, so a tag that stands for two images has two groups."""
    digests = {
        reference: subject.remote.digest
        for (reference, _), subject in readings.items()
        if isinstance(subject, Subject) and subject.remote
    }
    groups = defaultdict(list)
    for user in users:
        if user.image:
            groups[user.image, digests.get(user.reference, user.pulled.rpartition("@")[2])].append(user)
    return sorted(groups.items())


def _row(image: str, digest: str, users: Sequence[GpuUser], readings: Mapping[GpuKind, _Reading]) -> AuditRow:
    verdicts = {kind: _verdict(reading, kind, image) for kind, reading in readings.items()}
    failing = {kind for kind, verdict in verdicts.items() if verdict and verdict.verdict == "missing"}
    allowed, placed = defaultdict(list), defaultdict(list)
    for user in users:
        for kind in user.allowed:
            allowed[kind].append(user)
        # If its GPU is one of several kinds, assume one on which it works.
        for kind in user.placed if user.is_place_known else user.placed - failing or user.placed:
            placed[kind].append(user)
    cells = [AuditCell(kind, verdict, allowed[kind], placed[kind]) for kind, verdict in verdicts.items()]
    unread = next((reading for reading in readings.values() if isinstance(reading, GpuimgError)), None)
    return AuditRow(image, digest or None, users, cells, unread)


def _verdict(reading: _Reading, kind: GpuKind, image: str) -> Verdict | None:
    if not kind.arch:
        return None
    if isinstance(reading, GpuimgError):
        return Verdict(kind.arch, "unknown", cause=reading.problem)
    return replace(reading.facts, name=image).verdict(kind.gpu, kind.arch, kind.cpu)


def _judged_users(row: AuditRow, readings: Mapping[GpuKind, _Reading], *, strict: bool) -> Iterator[GpuUser]:
    """Add to each user of an image the findings for the GPU kinds that it may get, and how to avoid failing ones."""
    findings = {cell.kind: list(_findings(row.image, cell, readings[cell.kind], strict=strict)) for cell in row.cells}
    working = frozenset(kind for kind, found in findings.items() if all(each.severity != "error" for each in found))
    misplaced = defaultdict(list)  # The users that are on a failing GPU now, where others only may be.
    for cell in row.cells:
        if cell.answer == "missing" and len(cell.placed) < len(cell.allowed):
            for user in cell.placed:
                misplaced[id(user)].append(Finding("misplaced", "error", f"{row.image} is on {cell.kind} right now."))
    for user in row.users:
        added = list(dict.fromkeys(each for kind in findings if kind in user.allowed for each in findings[kind]))
        added += misplaced[id(user)]
        if working and user.allowed - working and user.confine and (advice := user.confine(working)):
            added.append(Finding("confine", "info", f"{row.image} works on other GPUs.", advice))
        yield replace(user, findings=[*user.findings, *added])


def _findings(image: str, cell: AuditCell, reading: _Reading, *, strict: bool) -> Iterator[Finding]:
    verdict = cell.verdict
    subject = f"{image} on {cell.kind}"
    if isinstance(reading, GpuimgError):
        yield Finding("image-unread", "error", f"{image} was not judged. {reading.problem}", reading.fix)
    elif not verdict:
        fix = "Describe that GPU with --inventory, or name its arch with --archs."
        yield Finding("arch-unknown", "error", f"{image} was not judged on {cell.kind}, for want of its arch.", fix)
    else:
        if finding := verdict.finding:
            severity = "error" if strict else finding.severity
            yield Finding(finding.id, severity, f"{subject}: {finding.cause}", finding.fix)
        if verdict.warning:
            yield Finding("driver-too-old", "warning", f"{subject}: {verdict.warning}")
