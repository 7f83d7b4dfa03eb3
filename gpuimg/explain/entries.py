"""The catalogue's entries. `catalogue/README.md` describes their fields."""

from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache

from gpuimg.explain.scanning import Hit, Hits
from gpuimg.explain.signs import signs
from gpuimg.explain.wording import fill, is_true
from gpuimg.findings import Finding, Severity
from gpuimg.text.files import PACKAGE, load_data

_LISTS = ("match", "needs", "unless", "after", "not_after", "values", "hidden_by")


@dataclass(frozen=True)
class Entry:
    id: str
    cause: str
    fix: str
    match: tuple[str, ...]
    needs: tuple[str, ...]
    unless: tuple[str, ...]
    after: tuple[str, ...]
    not_after: tuple[str, ...]
    values: tuple[str, ...]
    hidden_by: tuple[str, ...]
    severity: Severity = "error"
    symptom: bool = False
    when: str = ""

    @property
    def patterns(self) -> tuple[str, ...]:
        return (*self.match, *self.needs, *self.unless, *self.after, *self.not_after, *self.values)

    @property
    def names_a_cause(self) -> bool:
        """Whether the entry explains a failure. A warning does not, nor a message that only reports another failure."""
        return self.severity == "error" and "*" not in self.hidden_by

    def excused_lines(self, hits: Hits) -> list[str]:
        """The lines that match, but that the rest of the log shows to be harmless."""
        is_excused = any(pattern in hits for pattern in (*self.unless, *self.not_after))
        return [hits[pattern].line for pattern in self.match if is_excused and pattern in hits]

    def first_hit(self, hits: Hits) -> Hit | None:
        """The hit of the first `match` pattern for which the entry's other conditions hold."""
        if any(pattern in hits for pattern in self.unless) or not all(pattern in hits for pattern in self.needs):
            return None
        found = (hits[pattern] for pattern in self.match if pattern in hits)
        return next((hit for hit in found if self._is_in_order(hit, hits) and self._holds(hit, hits)), None)

    def _is_in_order(self, hit: Hit, hits: Hits) -> bool:
        earlier = {pattern for pattern, other in hits.items() if other.position < hit.position}
        return earlier.isdisjoint(self.not_after) and (not self.after or not earlier.isdisjoint(self.after))

    def _holds(self, hit: Hit, hits: Hits) -> bool:
        return not self.when or is_true(self.when, self._values(hit, hits))

    def _values(self, hit: Hit, hits: Hits) -> dict[str, str]:
        values = signs().variables(hit, hits) | {"line": hit.line, "next_line": hit.next_line}
        for pattern in reversed((*self.match, *self.needs, *self.values)):
            if pattern in hits:
                values |= hits[pattern].values
        return values | dict(hit.values)

    def hides(self, other: "Entry") -> bool:
        """Whether this entry suppresses `other`. Two entries that hide each other are both shown."""
        return other._gives_way_to(self) and not self._gives_way_to(other)

    def _gives_way_to(self, other: "Entry") -> bool:
        return any(fnmatchcase(other.id, name) for name in self.hidden_by)

    def finding(self, hit: Hit, hits: Hits) -> Finding:
        values = self._values(hit, hits)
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
    return tuple(sorted({pattern for entry in entries() for pattern in entry.patterns}.union(signs().patterns)))
