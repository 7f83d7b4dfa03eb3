"""Putting runs on one footing."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from gpuimg.bench.runs import DAWNBENCH_TARGET, Run
from gpuimg.errors import InputError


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
    """Times to different accuracies do not compare, so it is the lowest that any run trained for."""
    return min(DAWNBENCH_TARGET if run.target is None else run.target for run in runs)


def doubts(runs: Sequence[Run]) -> Iterator[str]:
    data = [run.details.get("data") for run in runs]
    if len({str(each.get("sha256")) for each in data if isinstance(each, dict)}) > 1:
        yield "These runs trained on different data, so their times do not compare."
