"""The catalogue's entries, and the judgement of which of them a log shows.

`catalogue/README.md` describes the fields.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache

from gpuimg.explain.scanning import Hit
from gpuimg.findings import Finding, Severity
from gpuimg.text.files import PACKAGE, load_data

_LISTS = ("match", "needs", "unless", "values", "hidden_by")


@dataclass(frozen=True)
class Entry:
    id: str
    cause: str
    fix: str
    match: tuple[str, ...]
    needs: tuple[str, ...]
    unless: tuple[str, ...]
    values: tuple[str, ...]
    hidden_by: tuple[str, ...]
    severity: Severity = "error"
    symptom: bool = False

    def first_hit(self, hits: Mapping[str, Hit]) -> Hit | None:
        """The hit of the first pattern in `match` that occurs, if the rest of the log agrees."""
        if any(pattern in hits for pattern in self.unless) or not all(pattern in hits for pattern in self.needs):
            return None
        return next((hits[pattern] for pattern in self.match if pattern in hits), None)

    def hides(self, other: "Entry") -> bool:
        """Two entries that each give way to the other both stay."""
        return other._gives_way_to(self) and not self._gives_way_to(other)

    def _gives_way_to(self, other: "Entry") -> bool:
        return any(fnmatchcase(other.id, name) for name in self.hidden_by)

    def finding(self, hit: Hit, hits: Mapping[str, Hit]) -> Finding:
        from gpuimg.explain.wording import fill

        values: dict[str, str] = {}
        for pattern in reversed((*self.match, *self.needs, *self.values)):
            if pattern in hits:
                values |= hits[pattern].values
        values |= hit.values
        return Finding(self.id, self.severity, fill(self.cause, values), fill(self.fix, values), hit.line)


@cache
def entries() -> tuple[Entry, ...]:
    found = []
    for path in sorted((PACKAGE / "explain/catalogue").glob("*.yaml")):
        for name, fields in load_data(f"explain/catalogue/{path.name}").items():
            given = {key: fields.get(key, ()) for key in _LISTS}
            lists = {key: (value,) if isinstance(value, str) else tuple(value) for key, value in given.items()}
            found.append(Entry(name, **(fields | lists)))
    return tuple(found)


@cache
def patterns() -> tuple[str, ...]:
    groups = (group for entry in entries() for group in (entry.match, entry.needs, entry.unless, entry.values))
    return tuple(sorted({pattern for group in groups for pattern in group}))


def judge(hits: Mapping[str, Hit]) -> list[Finding]:
    """Errors come before warnings and causes before symptoms. Otherwise the earliest leads: it set off the others."""
    shown = [(entry, hit) for entry in entries() if (hit := entry.first_hit(hits))]
    kept = [(entry, hit) for entry, hit in shown if not any(other.hides(entry) for other, _ in shown)]
    kept.sort(key=lambda pair: (pair[0].severity != "error", pair[0].symptom, pair[1].position))
    return [entry.finding(hit, hits) for entry, hit in kept]
