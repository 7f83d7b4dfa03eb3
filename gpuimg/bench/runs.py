"""A training run, as DAWNBench records it: a TSV of epochs, and a JSON description of the same name."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from gpuimg.errors import InputError
from gpuimg.text.files import write_file

FORMAT_VERSION = 1  # of what gpuimg keeps under misc.gpuimg; the rest is DAWNBench's "v1.0"
DAWNBENCH_TARGET = 94.0
_JOULES_PER_KWH = 3.6e6


@dataclass(frozen=True)
class Epoch:
    """The state after one epoch. Time, energy and peak power are cumulative from the start of training."""

    number: int
    seconds: float
    accuracy: float
    joules: float | None = None
    peak_watts: float | None = None


@dataclass(frozen=True)
class Run:
    name: str
    epochs: tuple[Epoch, ...] = ()
    target: float | None = None
    model: str | None = None
    hardware: str | None = None
    cost_per_hour: float | None = None
    cost_per_kwh: float | None = None
    details: Mapping[str, Any] = field(default_factory=dict)

    def reaching(self, target: float) -> Epoch | None:
        return next((epoch for epoch in self.epochs if epoch.accuracy >= target), None)

    def outcome(self, target: float) -> "Outcome":
        end = self.reaching(target)
        kwh = end.joules / _JOULES_PER_KWH if end and end.joules is not None else None
        return Outcome(
            name=self.name,
            model=self.model,
            hardware=self.hardware,
            target=target,
            best_accuracy=max((epoch.accuracy for epoch in self.epochs), default=None),
            epochs=self.epochs.index(end) + 1 if end else len(self.epochs),
            seconds_to_target=end.seconds if end else None,
            cost=end.seconds / 3600 * self.cost_per_hour if end and self.cost_per_hour is not None else None,
            energy_kwh=kwh,
            energy_cost=kwh * self.cost_per_kwh if kwh is not None and self.cost_per_kwh is not None else None,
            peak_watts=end.peak_watts if end else None,
        )


@dataclass(frozen=True)
class Outcome:
    """What reaching a target took. A run that missed it has no time, cost or energy."""

    name: str
    model: str | None
    hardware: str | None
    target: float
    best_accuracy: float | None
    epochs: int
    seconds_to_target: float | None
    cost: float | None
    energy_kwh: float | None
    energy_cost: float | None
    peak_watts: float | None


def save_run(run: Run, log: Path, day: str) -> None:
    """Write a run's JSON description and then its log, each atomically, so the description is never the older."""
    ours = {
        "version": FORMAT_VERSION,
        **run.details,
        "target": run.target,
        "cost_per_kwh": run.cost_per_kwh,
        "joules": [epoch.joules for epoch in run.epochs],
        "peak_watts": [epoch.peak_watts for epoch in run.epochs],
    }
    description = {
        "version": "v1.0",
        "author": "",
        "authorEmail": "",
        "framework": f"PyTorch {run.details['torch']}",
        "model": run.model,
        "hardware": run.hardware,
        **({} if run.cost_per_hour is None else {"costPerHour": run.cost_per_hour}),
        "timestamp": day,
        "logFilename": log.name,
        "misc": {"gpuimg": ours},
    }
    write_file(log.with_suffix(".json"), json.dumps(description, indent=2) + "\n")
    rows = (f"{epoch.number}\t{epoch.seconds / 3600:.10f}\t{epoch.accuracy!r}\n" for epoch in run.epochs)
    write_file(log, "epoch\thours\ttop1Accuracy\n" + "".join(rows))


def priced(runs: Sequence[Run], per_hour: Sequence[float], per_kwh: float | None) -> list[Run]:
    """The runs with these prices in place of their own: one price per hour for all, or one for each."""
    if len(per_hour) not in (0, 1, len(runs)):
        problem = f"--cost-per-hour is given {len(per_hour)} times for {len(runs)} logs."
        raise InputError(problem, "Give it once for all, or once for each log in their order.")
    return [
        replace(
            run,
            cost_per_hour=per_hour[place % len(per_hour)] if per_hour else run.cost_per_hour,
            cost_per_kwh=run.cost_per_kwh if per_kwh is None else per_kwh,
        )
        for place, run in enumerate(runs)
    ]


def common_target(runs: Sequence[Run]) -> float:
    """The lowest accuracy that any run trained for. Times compare only at one target."""
    return min(DAWNBENCH_TARGET if run.target is None else run.target for run in runs)


def comparison_warnings(runs: Sequence[Run]) -> Iterator[str]:
    data = [run.details.get("data") for run in runs]
    if len({str(each.get("sha256")) for each in data if isinstance(each, dict)}) > 1:
        yield "These runs trained on different data, so their times do not compare."
