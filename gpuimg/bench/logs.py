"""Reading DAWNBench logs, ours or anyone's, however they were saved."""

import csv
import json
import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from gpuimg.bench.runs import FORMAT_VERSION, Epoch, Run
from gpuimg.errors import InputError
from gpuimg.text.files import read_text

_COLUMNS = ("epoch", "hours", "top1accuracy")
_FORM = "A log has the columns epoch, hours and top1Accuracy, with hours adding up and accuracy in percent."


def read_runs(paths: Sequence[Path]) -> list[Run]:
    """Read runs from logs, their JSON descriptions, or folders. A run named twice, as by `*`, counts once."""
    logs: dict[Path, Path] = {}
    for path in paths:
        named = sorted(path.glob("*.tsv")) if path.is_dir() else [path]
        if not named:
            fix = "Name a log, or the folder that `gpuimg bench cifar10` wrote."
            raise InputError(f"{path} holds no .tsv log.", fix)
        for log in (each.with_suffix(".tsv") if each.suffix == ".json" else each for each in named):
            logs.setdefault(log.resolve(), log)
    stems = [log.stem for log in logs.values()]
    return [_read_run(log, log.stem if stems.count(log.stem) == 1 else str(log)) for log in logs.values()]


def _read_run(log: Path, name: str) -> Run:
    run = Run(name, _read_epochs(log))
    path = log.with_suffix(".json")
    if not path.exists():
        return run
    try:
        return _described(run, json.loads(read_text(path, "description")), path)
    except (ValueError, TypeError, AttributeError, LookupError, RecursionError) as error:
        raise InputError(f"The description {path} is not valid: {error}.", "Mend it, or move it away.") from error


def _described(run: Run, description: dict[str, Any], path: Path) -> Run:
    misc = description.get("misc")
    ours = misc.get("gpuimg", {}) if isinstance(misc, dict) else {}
    if ours.get("version", FORMAT_VERSION) > FORMAT_VERSION:
        raise InputError(f"{path} has format {ours['version']}, from a newer gpuimg.", "Upgrade gpuimg.")
    readings = list(zip(ours.get("joules", ()), ours.get("peak_watts", ()), strict=True))
    metered = [
        replace(epoch, joules=_amount(joules), peak_watts=_amount(watts))
        for epoch, (joules, watts) in zip(run.epochs, readings, strict=False)
    ]
    return replace(
        run,
        epochs=(*metered, *run.epochs[len(metered) :]),
        target=_amount(ours.get("target")),
        model=description.get("model") and str(description["model"]),
        hardware=description.get("hardware") and str(description["hardware"]),
        cost_per_hour=_amount(description.get("costPerHour")),
        cost_per_kwh=_amount(ours.get("cost_per_kwh")),
        details=ours,
    )


def _amount(value: object) -> float | None:
    if value is None or value == "":
        return None
    number = float(str(value).removeprefix("$"))
    if not 0 <= number < math.inf:
        raise ValueError(f"{value!r} is no amount")
    return number


def _read_epochs(log: Path) -> tuple[Epoch, ...]:
    lines = list(enumerate(read_text(log, "log", limit_mib=16).split("\n"), 1))
    start, separator, header = _find_header(lines, log)
    epochs: list[Epoch] = []
    for number, line in lines[start:]:
        cells = _cells(line, separator)
        if not any(cells) or cells[0].startswith(("#", "```")) or _names(cells) == header:
            continue
        try:
            if len(cells) < len(header) or any(cells[len(header) :]):
                raise ValueError(f"it has {len(cells)} values, not {len(header)}")
            epoch = _epoch(*(cells[header.index(column)] for column in _COLUMNS))
            if epochs and epoch.seconds < epochs[-1].seconds:
                raise ValueError("its hours are fewer than those of the line before")
        except ValueError as error:
            raise InputError(f"Cannot read line {number} of {log}, {line[:60]!r}: {error}.", _FORM) from error
        epochs.append(epoch)
    if epochs and 0 < max(epoch.accuracy for epoch in epochs) <= 1:
        raise InputError(f"No accuracy in {log} is over 1, so they may be fractions.", _FORM)
    return tuple(epochs)


def _find_header(lines: list[tuple[int, str]], log: Path) -> tuple[int, str | None, list[str]]:
    """Find the header line. Return its number, its separator and its column names."""
    for number, line in lines[:50]:
        for separator in ("\t", ";", ",", "|", None):
            if set(header := _names(_cells(line, separator))) >= set(_COLUMNS):
                return number, separator, header
    raise InputError(f"{log} has no header of a DAWNBench log.", _FORM)


def _cells(line: str, separator: str | None) -> list[str]:
    cells = next(csv.reader([line[:10_000]], delimiter=separator, skipinitialspace=True)) if separator else line.split()
    return [cell.strip() for cell in cells]


def _names(cells: list[str]) -> list[str]:
    names = [re.sub(r"[\W_]", "", cell).lower() for cell in cells]
    while names and not names[-1]:
        names.pop()
    return names


def _epoch(number: str, hours: str, accuracy: str) -> Epoch:
    epoch = Epoch(int(_number(number)), _number(hours) * 3600, _number(accuracy.removesuffix("%")))
    if epoch.accuracy > 100:
        raise ValueError("its accuracy is over 100")
    return epoch


def _number(text: str) -> float:
    """Parse a number. A comma is a decimal mark, since no value that is used reaches the thousands."""
    try:
        number = float(unicodedata.normalize("NFKC", text).replace(",", "."))
    except ValueError:
        number = math.nan
    if not 0 <= number < 1e12:
        raise ValueError(f"{text!r} is not a number from 0 up")
    return number
