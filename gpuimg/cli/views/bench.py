"""How `bench` shows its results."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn

from gpuimg.bench.quick import Measurement, QuickResult
from gpuimg.bench.runs import Epoch, Outcome
from gpuimg.cli.views import format_table, note
from gpuimg.findings import counted

_WIDTH = 80
_SLOW_FIRST_KERNEL_SECONDS = 5
_UNITS = {"matmul": ("TFLOPS", 1e12), "convolution": ("TFLOPS", 1e12), "training": ("images/s", 1)}


def _figure(value: float | None, unit: str = "") -> str | None:
    """Three significant digits or more, and never an exponent."""
    if value is None:
        return None
    decimals = next((decimals for decimals in range(7) if value * 10**decimals >= 100), 6 if value else 0)
    return f"{value:.{decimals}f} {unit}".rstrip()


def print_quick(result: QuickResult) -> None:
    facts, gpu = result.facts, result.facts["gpu"]
    print(f"{gpu['name'] or gpu['uuid']} ({gpu['arch']}), driver {facts['driver']}" if gpu else "CPU")
    print(f"torch {facts['torch']}{' in ' + facts['image'] if facts['image'] else ''}", *facts["archs"])
    print(
        f"Start-up {facts['startup_seconds']:.2f} s, device {facts['context_seconds']:.2f} s, "
        f"first kernel {facts['first_kernel_seconds']:.2f} s\n"
    )
    print(format_table(["TEST", "PRECISION", "SPEED", "TENSOR CORES"], map(_row, _by_test(result.measurements))))
    if facts["first_kernel_seconds"] > _SLOW_FIRST_KERNEL_SECONDS:
        note("So slow a first kernel suggests that the driver compiled PTX. `gpuimg inspect` tells.")


def _by_test(measurements: Sequence[Measurement]) -> list[Measurement]:
    return sorted(measurements, key=lambda measurement: list(_UNITS).index(measurement.test))


def _row(measurement: Measurement) -> list[str | None]:
    unit, scale = _UNITS[measurement.test]
    used = {True: "yes", False: "no", None: None}[measurement.tensor_cores]
    return [measurement.test, measurement.precision.upper(), _figure(measurement.rate / scale, unit), used]


@contextmanager
def download_progress() -> Iterator[Callable[[int, int], None]]:
    """A bar that appears only if a download starts."""
    bar = Progress(BarColumn(), DownloadColumn(), TimeRemainingColumn(), console=Console(stderr=True))
    with ExitStack() as stack:

        def advance(done: int, total: int) -> None:
            if not bar.task_ids:
                note("Downloading CIFAR-10, once.")
                stack.enter_context(bar).add_task("", total=total)
            bar.update(bar.task_ids[0], completed=done)

        yield advance


def note_epoch(epoch: Epoch) -> None:
    note(f"epoch {epoch.number:>2}  {epoch.seconds:7.1f} s  {epoch.accuracy:5.2f}%")


def _missed(outcome: Outcome) -> str:
    best = "" if outcome.best_accuracy is None else f": its best was {outcome.best_accuracy:.2f}%"
    return f"missed {outcome.target:g}% in {counted(outcome.epochs, 'epoch')}{best}."


def print_outcome(outcome: Outcome) -> None:
    who = f"{outcome.model} on {outcome.hardware}"
    if outcome.seconds_to_target is None:
        print(who, _missed(outcome), "It has no time.")
        return
    epochs = counted(outcome.epochs, "epoch")
    print(f"{who} reached {outcome.target:g}% in {outcome.seconds_to_target:.1f} s and {epochs}.")
    for name, text in _prices(outcome).items():
        if text:
            print(f"{name.capitalize():<12} {text}")


def _prices(outcome: Outcome) -> dict[str, str | None]:
    return {
        "COST": _figure(outcome.cost),
        "ENERGY": _figure(outcome.energy_kwh and outcome.energy_kwh * 1000, "Wh"),
        "ENERGY COST": _figure(outcome.energy_cost),
        "PEAK": _figure(outcome.peak_watts, "W"),
    }


def print_comparison(outcomes: Sequence[Outcome]) -> None:
    """Print a table of runs, the fastest first, without its empty columns."""
    ranked = sorted(outcomes, key=lambda outcome: (outcome.seconds_to_target is None, outcome.seconds_to_target))
    cheapest = min((outcome.cost for outcome in ranked if outcome.cost), default=None)
    rows = [_compared(outcome, ranked[0].seconds_to_target, cheapest) for outcome in ranked]
    columns = [name for name in rows[0] if any(row[name] for row in rows)]
    table = format_table(columns, ([row[name] for name in columns] for row in rows)).splitlines()
    names = ["RUN", *(outcome.name for outcome in ranked)]
    width = min(max(map(len, names)), max(_WIDTH - 2 - max(map(len, table)), 3))
    for name, line in zip(names, table, strict=True):
        # Names often differ only at their ends, so a long one gets a line of its own instead of being cut.
        print(f"{name:<{width}}  {line}" if len(name) <= width else f"{name}\n{'':<{width}}  {line}")
    for outcome in ranked:
        if outcome.seconds_to_target is None:
            print(outcome.name, _missed(outcome))


def _compared(outcome: Outcome, fastest: float | None, cheapest: float | None) -> dict[str, str | None]:
    def with_ratio(text: str | None, value: float | None, least: float | None) -> str | None:
        return f"{text} ({value / least:.2f}x)" if value and least else text

    seconds, prices = outcome.seconds_to_target, _prices(outcome)
    time = with_ratio("missed" if seconds is None else f"{seconds:.1f} s", seconds, fastest)
    return {f"TIME TO {outcome.target:g}%": time, **prices, "COST": with_ratio(prices["COST"], outcome.cost, cheapest)}
