"""Plotting accuracy against training time for several runs."""

import io
from collections.abc import Sequence
from pathlib import Path

from gpuimg.bench.runs import Run
from gpuimg.errors import GpuimgError, InputError
from gpuimg.text.files import write_file

_FORMATS = ("png", "svg", "pdf")
_LINES = ("-", "--", ":", "-.")


def draw(runs: Sequence[Run], target: float, path: Path) -> None:
    kind = path.suffix.lower().removeprefix(".")
    if kind not in _FORMATS:
        raise InputError(f"Cannot tell the format of the plot from {path}.", "End its name in .png, .svg or .pdf.")
    try:
        from matplotlib.figure import Figure
        from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter
    except ImportError as error:
        raise GpuimgError("Plots need matplotlib.", "Install it beside gpuimg: pip install matplotlib") from error
    figure = Figure(figsize=(8, 4.5 + 0.2 * len(runs)), layout="constrained")
    axes = figure.subplots()
    lines, labels = [], []
    for place, run in enumerate(runs):
        points = [epoch.seconds for epoch in run.epochs], [epoch.accuracy for epoch in run.epochs]
        [line] = axes.plot(*points, marker=".", markersize=4, linestyle=_LINES[place // 10 % len(_LINES)])
        if end := run.reaching(target):
            axes.plot(end.seconds, end.accuracy, "o", color=line.get_color())
        lines.append(line)
        labels.append(f"{run.name}: {f'{end.seconds:.1f} s' if end else 'missed'}".replace("$", r"\$"))
    axes.axhline(target, color="0.4", linewidth=0.8, linestyle="--")
    lengths = [run.epochs[-1].seconds for run in runs if run.epochs and run.epochs[-1].seconds]
    if lengths and max(lengths) > 8 * min(lengths):  # Otherwise the fastest run would hug the edge.
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.xaxis.set_major_formatter(FuncFormatter(lambda seconds, _: f"{seconds:g}"))
        axes.xaxis.set_minor_formatter(NullFormatter())
    else:
        axes.set_xlim(left=0)
    axes.set(title=f"Time to {target:g}% accuracy", xlabel="Training time (s)", ylabel="Top-1 test accuracy (%)")
    axes.set_ylim(top=100)
    axes.grid(alpha=0.25)
    figure.legend(lines, labels, loc="outside lower center", frameon=False)
    picture = io.BytesIO()
    figure.savefig(picture, format=kind, dpi=150)
    write_file(path, picture.getvalue())
