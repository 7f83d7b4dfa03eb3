"""Merging the requirements of a project's files. Every pin holds, and pins that clash are refused."""

import shlex
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

from gpuimg.errors import InputError
from gpuimg.image.plan.inputs import normalised
from gpuimg.image.plan.project import locks
from gpuimg.image.plan.project.conda import CondaSpec
from gpuimg.image.plan.project.model import Dependencies
from gpuimg.image.plan.requirements import EVERY_PYTHON, TORCH_FAMILY, Line, torch_variant_of


def merge(sources: Sequence[Dependencies], platform: str, overridden: Collection[str]) -> Dependencies:
    """Merge the files, following the first lock. Pins of `overridden` packages may clash, as an option wins."""
    _refuse_clashes(sources, platform, overridden)
    lock = next((source for source in sources if source.are_locked), None)
    others = [source for source in sources if not source.are_locked]
    lines = list({(it.place, it.text): it for source in others for it in source.lines}.values())
    followed = [lock, *others] if lock else others
    settings = _merged_settings(source.uv for source in followed)
    if lock:
        lines = list(_with_lock(locks.without_mirrors(lock, settings), lines))
    pythons = tuple(line for source in followed for line in source.pythons)
    if "python" not in overridden:
        _refuse_clash_of_pythons(pythons)
    asked = {line.name for line in lines if not line.is_constraint}  # Another file has found these on PyPI.
    return Dependencies(
        files=tuple(dict.fromkeys(file for it in followed if it.lines or it.conda_packages for file in it.files)),
        lines=tuple(lines),
        pythons=pythons,
        cuda=next((source.cuda for source in followed if source.cuda), None),
        uv=settings,
        conda_packages=tuple(it for source in followed for it in source.conda_packages if _conda_name(it) not in asked),
        conda_channels=tuple(dict.fromkeys(channel for source in followed for channel in source.conda_channels)),
        are_locked=bool(lock),
        described=frozenset().union(*(source.described for source in followed)),
        notes=tuple(note for source in followed for note in source.notes),
        warnings=tuple(warning for source in followed for warning in source.warnings),
    )


def _conda_name(spec: str) -> str:
    return normalised(CondaSpec(spec, "").name)


def _with_lock(lock: Dependencies, lines: Sequence[Line]) -> Iterator[Line]:
    """Combine a lock with the other files' lines. uv.lock and pylock.toml replace them; other locks constrain them."""
    if any(line.is_locked for line in lock.lines):
        locked = {line.name for line in lock.lines if not line.path}
        yield from lock.lines
        yield from (line for line in lines if line.name not in locked and not line.declared)
    elif any(line.requirement and not line.is_constraint and not line.path for line in lines):
        commits = {line.name: line for line in lock.lines if line.url}
        asked = {line.name for line in lines}
        yield from (line for line in lock.lines if line.name not in commits)
        yield from (replace(line, is_constraint=False) for name, line in commits.items() if name in asked)
        yield from (line for line in lines if line.name not in commits)
    else:  # The lock is all that there is.
        yield from (replace(line, is_constraint=False) for line in lock.lines)
        yield from lines


def _merged_settings(tables: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for table in tables:
        for key, value in table.items():
            if isinstance(value, list):
                merged[key] = [*merged.get(key, ()), *(it for it in value if it not in merged.get(key, ()))]
            else:
                merged[key] = value | merged.get(key, {}) if isinstance(value, dict) else merged.get(key, value)
    return {key: value for key, value in merged.items() if value}


def _refuse_clashes(sources: Sequence[Dependencies], platform: str, overridden: Collection[str]) -> None:
    pins = [_pins_by_name(source, platform) for source in sources]
    for number, source in enumerate(sources):
        for line in (line for line in _comparable(source, platform) if line.name not in overridden):
            for others in (its_pins.get(line.name) for other, its_pins in enumerate(pins) if other != number):
                if others and all(map(line.clashes_with, others)):
                    chosen = f"--pip {shlex.quote(others[0].source)}"
                    option = "--torch VERSION" if line.name in TORCH_FAMILY else chosen
                    raise InputError(f"{others[0]} and {line} rule each other out.", f"Change one, or add: {option}")


def refuse_stale(lock: Dependencies, declared: Dependencies, platform: str, dropped: Iterable[str] = ()) -> None:
    """Refuse a lock that does not match the file it was made from. `dropped` are those that only the lock needs."""
    pins, names = _pins_by_name(lock, platform), {line.name for line in lock.lines}
    faults = [f"has {name}, which {declared.files[0]} no longer asks for" for name in dropped]
    for line in _comparable(declared, platform):
        locked = pins.get(line.name, [])
        if locked and all(map(line.clashes_with, locked)):
            faults.append(f"has {locked[0].source}, which {line} rules out")
        elif line.name not in names and not line.is_constraint:
            faults.append(f"lacks {line}")
        elif locked and all(_is_from_elsewhere(pin, line) for pin in locked):
            faults.append(f"has {line} from another index")
    if faults:
        name = lock.files[0]
        raise InputError(f"{name} is stale: it {faults[0]}.", f"Run {locks.COMMANDS[name]} there, or delete the lock.")


def _is_from_elsewhere(pin: Line, line: Line) -> bool:
    is_named = line.index and not torch_variant_of(line.index)
    return bool(pin.is_locked and is_named and pin.index.rstrip("/") != line.index.rstrip("/"))


def _refuse_clash_of_pythons(ranges: Sequence[Line]) -> None:
    for one, other in combinations(ranges, 2):
        if not any(one.allows_series(python) and other.allows_series(python) for python in EVERY_PYTHON):
            raise InputError(f"{one} and {other} rule each other out.", "Change one, or add: --python VERSION")


def _comparable(source: Dependencies, platform: str) -> Iterator[Line]:
    """The lines that hold in the image whichever Python it gets."""
    for line in source.lines:
        if line.requirement and not line.path and "python" not in str(line.requirement.marker):
            yield from [line] * line.applies(platform)


def _pins_by_name(source: Dependencies, platform: str) -> dict[str, list[Line]]:
    pins = defaultdict(list)
    for line in source.lines:
        if line.exact_version and not line.path and line.applies(platform):
            pins[line.name].append(line)
    return dict(pins)
