"""gpuimg bench"""

import math
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from gpuimg.bench.compare import common_target, doubts, priced
from gpuimg.bench.logs import read_runs
from gpuimg.bench.recipes import EPOCHS, PRECISIONS, TrainingPlan
from gpuimg.bench.runs import DAWNBENCH_TARGET, FORMAT_VERSION, Run
from gpuimg.cli import bench_output, gpu_options, options
from gpuimg.cli.output import note, print_findings, print_json, warn
from gpuimg.deploy.docker.gpu_routes import EngineRoute
from gpuimg.errors import InputError

app = typer.Typer(subcommand_metavar="[cifar10|report]")

_WHERE, _TRAINING, _PRICES = "Where to measure", "Training", "Prices"


def _finite(value: float | list[float] | None) -> float | list[float] | None:
    if value is not None and not all(map(math.isfinite, value if isinstance(value, list) else [value])):
        raise typer.BadParameter(f"{value} is not a finite number.")
    return value


Image = Annotated[
    str | None, Option("--image", metavar="IMAGE", help="Measure in this image, not the host.", rich_help_panel=_WHERE)
]
Python = Annotated[
    str | None, Option("--python", metavar="PROGRAM", help="The Python that has torch.", rich_help_panel=_WHERE)
]
Via = Annotated[
    EngineRoute | None,
    Option("--via", case_sensitive=False, help="How the engine hands over the GPU.", rich_help_panel=_WHERE),
]
Force = Annotated[bool, Option("--force", help="Start the image even if a check fails.", rich_help_panel=_WHERE)]
PerKwh = Annotated[
    float | None,
    Option("--cost-per-kwh", min=0, metavar="PRICE", callback=_finite, help="Of energy.", rich_help_panel=_PRICES),
]


@app.callback(invoke_without_command=True)
def quick(
    context: typer.Context,
    gpu: options.Gpus = None,
    image: Image = None,
    python: Python = None,
    via: Via = None,
    force: Force = False,
    wait: gpu_options.Wait = False,
    share: gpu_options.Share = False,
    inventory: options.Inventories = None,
    as_json: options.Json = False,
) -> None:
    """Measure a GPU or an image in under a minute: start-up, throughput in each precision, and tensor cores.

    Examples:

        gpuimg bench --gpu GPU-3a23
        gpuimg bench --gpu auto --image localhost/gpuimg/torch --json
    """
    if name := context.invoked_subcommand:
        if any(context.params.values()):
            raise InputError(f"The options of `bench {name}` go after its name.", f"Write: gpuimg bench {name} ...")
        return
    from gpuimg.bench.places import BenchOptions, holding
    from gpuimg.bench.quick import measure

    where = BenchOptions(gpu_options.parse_request(gpu, wait=wait, share=share), image, python, inventory, via, force)
    with holding(where, note, print_findings) as place:
        result = measure(place, note)
    if as_json:
        print_json({"version": FORMAT_VERSION, **result.facts, "measurements": list(map(asdict, result.measurements))})
    else:
        bench_output.print_quick(result)


@app.command()
def cifar10(
    gpu: options.Gpus = None,
    image: Image = None,
    python: Python = None,
    via: Via = None,
    force: Force = False,
    model: Annotated[
        str, Option(metavar="NAME", help=f"One of {', '.join(EPOCHS)}.", rich_help_panel=_TRAINING)
    ] = "resnet9",
    precision: Annotated[
        str, Option(metavar="NAME", help=f"One of {', '.join(PRECISIONS)}.", rich_help_panel=_TRAINING)
    ] = "mixed",
    target: Annotated[
        float,
        Option(min=0, max=100, metavar="PERCENT", callback=_finite, help="Test accuracy.", rich_help_panel=_TRAINING),
    ] = DAWNBENCH_TARGET,
    epochs: Annotated[
        int | None,
        Option(min=1, metavar="N", help="The schedule's length; 30 to 40 by model.", rich_help_panel=_TRAINING),
    ] = None,
    batch_size: Annotated[
        int, Option(min=2, metavar="N", help="The learning rate follows it.", rich_help_panel=_TRAINING)
    ] = 512,
    seed: Annotated[
        int, Option(min=0, max=2**32, metavar="N", help="Of the weights and the order.", rich_help_panel=_TRAINING)
    ] = 0,
    data: Annotated[
        Path | None,
        Option(metavar="DIR", help="CIFAR-10's binary version, instead of a download.", rich_help_panel=_TRAINING),
    ] = None,
    cost_per_hour: Annotated[
        float | None, Option(min=0, metavar="PRICE", callback=_finite, help="Of the machine.", rich_help_panel=_PRICES)
    ] = None,
    cost_per_kwh: PerKwh = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="PATH", help="The .tsv log, or a folder for it; by default ./gpuimg-bench."),
    ] = None,
    wait: gpu_options.Wait = False,
    share: gpu_options.Share = False,
    inventory: options.Inventories = None,
    as_json: options.Json = False,
) -> None:
    """DAWNBench's test: the time, cost and energy of training to 94% on CIFAR-10.

    Examples:

        gpuimg bench cifar10 --gpu GPU-3a23 --cost-per-hour 1.20 --cost-per-kwh 0.30
        gpuimg bench cifar10 --gpu GPU-3a23 --precision fp32 --model resnet18 -o fp32.tsv
    """
    from gpuimg.bench.cifar10 import log_path, train
    from gpuimg.bench.dataset import load_dataset
    from gpuimg.bench.places import BenchOptions, holding

    recipe = TrainingPlan.of(model, precision, epochs, batch_size, target, seed)
    where = BenchOptions(gpu_options.parse_request(gpu, wait=wait, share=share), image, python, inventory, via, force)
    with bench_output.download_progress() as progress:
        dataset = load_dataset(data, progress)
    with holding(where, note, print_findings) as place:
        log = log_path(output, recipe, place)
        note(f"Training {recipe.model} on {dataset.train_images:,} images. Each epoch is saved to {log}.")
        blank = Run(log.stem, cost_per_hour=cost_per_hour, cost_per_kwh=cost_per_kwh)
        outcome = train(place, dataset, recipe, blank, log, bench_output.note_epoch).outcome(target)
    if as_json:
        print_json({"version": FORMAT_VERSION, **asdict(outcome), "log": str(log)})
    else:
        bench_output.print_outcome(outcome)


@app.command()
def report(
    logs: Annotated[list[Path], Argument(metavar="LOG...", help="DAWNBench .tsv logs, or folders of them.")],
    target: Annotated[
        float | None,
        Option(min=0, max=100, metavar="PERCENT", callback=_finite, help="Test accuracy; by default the logs', or 94."),
    ] = None,
    cost_per_hour: Annotated[
        list[float] | None,
        Option(
            min=0,
            metavar="PRICE",
            callback=_finite,
            help="Once for all logs, or once for each.",
            rich_help_panel=_PRICES,
        ),
    ] = None,
    cost_per_kwh: PerKwh = None,
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="Draw accuracy against time, as .png, .svg or .pdf.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Compare DAWNBench logs, yours or anyone's.

    Examples:

        gpuimg bench report gpuimg-bench --plot accuracy.png
        gpuimg bench report v100.tsv a100.tsv --cost-per-hour 3.06 --cost-per-hour 4.10
    """
    runs = priced(read_runs(logs), cost_per_hour or (), cost_per_kwh)
    target = common_target(runs) if target is None else target
    if plot:
        from gpuimg.bench.plot import draw

        draw(runs, target, plot)
    outcomes = [run.outcome(target) for run in runs]
    for doubt in doubts(runs):
        warn(doubt)
    if as_json:
        print_json({"version": FORMAT_VERSION, "runs": list(map(asdict, outcomes))})
    else:
        bench_output.print_comparison(outcomes)
