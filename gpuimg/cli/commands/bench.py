import math
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from gpuimg.bench.cifar10 import EPOCHS, PRECISIONS, TrainingPlan, log_path, train
from gpuimg.bench.dataset import load_dataset
from gpuimg.bench.logs import read_runs
from gpuimg.bench.places import BenchOptions, holding
from gpuimg.bench.plot import draw
from gpuimg.bench.quick import measure
from gpuimg.bench.runs import DAWNBENCH_TARGET, FORMAT_VERSION, Run, common_target, comparison_warnings, priced
from gpuimg.cli import options
from gpuimg.cli.options.gpus import Share, Wait
from gpuimg.cli.options.groups import option_in, with_groups
from gpuimg.cli.views import note, print_findings, print_json, warn
from gpuimg.cli.views.bench import download_progress, note_epoch, print_comparison, print_outcome, print_quick
from gpuimg.deploy.docker.gpu_routes import EngineRoute
from gpuimg.errors import InputError
from gpuimg.gpus.resolving import GpuRequest
from gpuimg.gpus.selectors import Selector

app = typer.Typer(subcommand_metavar="[cifar10|report]")

_where, _training, _price = map(option_in, ("Where to measure", "Training", "Prices"))


def _finite(value: float | list[float] | None) -> float | list[float] | None:
    if value is not None and not all(map(math.isfinite, value if isinstance(value, list) else [value])):
        raise typer.BadParameter(f"{value} is not a finite number.")
    return value


PerKwh = Annotated[float | None, _price("--cost-per-kwh", "PRICE", "The price of energy.", min=0, callback=_finite)]


@dataclass(frozen=True)
class PlaceOptions:
    gpu: options.Gpus = None
    image: Annotated[str | None, _where("--image", "IMAGE", "Measure in this image instead of on the host.")] = None
    python: Annotated[str | None, _where("--python", "PROGRAM", "The Python that has torch.")] = None
    via: Annotated[
        EngineRoute | None,
        _where("--via", "ROUTE", "How the engine passes in the GPU: gpus, runtime or cdi.", case_sensitive=False),
    ] = None
    force: Annotated[bool, _where("--force", None, "Start the image even if a check fails.")] = False
    wait: Wait = False
    share: Share = False
    inventory: options.Inventories = None

    def parsed(self) -> BenchOptions:
        request = GpuRequest(Selector.parse(self.gpu), wait=self.wait, share=self.share)
        return BenchOptions(request, self.image, self.python, self.inventory, self.via, self.force)


@app.callback(invoke_without_command=True)
@with_groups
def quick(context: typer.Context, where: PlaceOptions, as_json: options.Json = False) -> None:
    """Measure a GPU or an image in under a minute: start-up, throughput in each precision, and tensor cores.

    Examples:

        gpuimg bench --gpu GPU-3a23
        gpuimg bench --gpu auto --image localhost/gpuimg/torch --json
    """
    if name := context.invoked_subcommand:
        if any(context.params.values()):
            raise InputError(f"The options of `bench {name}` go after its name.", f"Write: gpuimg bench {name} ...")
        return
    with holding(where.parsed(), note, print_findings) as place:
        result = measure(place, note)
    if as_json:
        print_json({"version": FORMAT_VERSION, **result.facts, "measurements": list(map(asdict, result.measurements))})
    else:
        print_quick(result)


@app.command()
@with_groups
def cifar10(
    where: PlaceOptions,
    model: Annotated[str, _training("--model", "NAME", f"One of {', '.join(EPOCHS)}.")] = "resnet9",
    precision: Annotated[str, _training("--precision", "NAME", f"One of {', '.join(PRECISIONS)}.")] = "mixed",
    target: Annotated[
        float, _training("--target", "PERCENT", "The test accuracy to reach.", min=0, max=100, callback=_finite)
    ] = DAWNBENCH_TARGET,
    epochs: Annotated[
        int | None, _training("--epochs", "N", "The epochs to train. The default is 30 to 40, by model.", min=1)
    ] = None,
    batch_size: Annotated[
        int, _training("--batch-size", "N", "The batch size. The learning rate scales with it.", min=2)
    ] = 512,
    seed: Annotated[
        int, _training("--seed", "N", "The seed for the weights and the data's order.", min=0, max=2**32)
    ] = 0,
    data: Annotated[
        Path | None, _training("--data", "DIR", "Read CIFAR-10's binary version here, and download nothing.")
    ] = None,
    cost_per_hour: Annotated[
        float | None, _price("--cost-per-hour", "PRICE", "The price of the machine.", min=0, callback=_finite)
    ] = None,
    cost_per_kwh: PerKwh = None,
    output: Annotated[
        Path | None,
        Option(
            "--output", "-o", metavar="PATH", help="The .tsv log, or a folder for it. The default is ./gpuimg-bench."
        ),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Measure the time, cost and energy of training to 94% on CIFAR-10, as DAWNBench does.

    Examples:

        gpuimg bench cifar10 --gpu GPU-3a23 --cost-per-hour 1.20 --cost-per-kwh 0.30
        gpuimg bench cifar10 --gpu GPU-3a23 --precision fp32 --model resnet18 -o fp32.tsv
    """
    recipe = TrainingPlan.of(model, precision, epochs, batch_size, target, seed)
    asked = where.parsed()
    with download_progress() as progress:
        dataset = load_dataset(data, progress)
    with holding(asked, note, print_findings) as place:
        log = log_path(output, recipe, place)
        note(f"Training {recipe.model} on {dataset.train_images:,} images. Each epoch is saved to {log}.")
        blank = Run(log.stem, cost_per_hour=cost_per_hour, cost_per_kwh=cost_per_kwh)
        outcome = train(place, dataset, recipe, blank, log, note_epoch).outcome(target)
    if as_json:
        print_json({"version": FORMAT_VERSION, **asdict(outcome), "log": str(log)})
    else:
        print_outcome(outcome)


@app.command()
def report(
    logs: Annotated[list[Path], Argument(metavar="LOG...", help="DAWNBench .tsv logs, or folders of them.")],
    target: Annotated[
        float | None,
        Option(
            min=0,
            max=100,
            metavar="PERCENT",
            callback=_finite,
            help="The test accuracy to compare at. The default is the logs' own, or 94.",
        ),
    ] = None,
    cost_per_hour: Annotated[
        list[float] | None,
        _price(
            "--cost-per-hour",
            "PRICE",
            "The price of the machine. Give one for all logs, or one for each.",
            min=0,
            callback=_finite,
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
        draw(runs, target, plot)
    outcomes = [run.outcome(target) for run in runs]
    for warning in comparison_warnings(runs):
        warn(warning)
    if as_json:
        print_json({"version": FORMAT_VERSION, "runs": list(map(asdict, outcomes))})
    else:
        print_comparison(outcomes)
