"""DAWNBench's test: the time that training takes to reach an accuracy."""

import re
import time
from collections.abc import Callable, Collection
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from gpuimg.bench.dataset import Dataset
from gpuimg.bench.launch import Place, run_worker
from gpuimg.bench.runs import Epoch, Run, save_run
from gpuimg.errors import InputError
from gpuimg.gpus.energy import metering

# The length of each model's schedule. Training stops early once the target is reached.
EPOCHS = {"resnet9": 30, "resnet18": 35, "resnet34": 40}
PRECISIONS = ("mixed", "fp32", "tf32", "fp16", "bf16")


@dataclass(frozen=True)
class TrainingPlan:
    model: str
    precision: str
    epochs: int
    batch_size: int
    target: float
    seed: int

    @classmethod
    def of(
        cls, model: str, precision: str, epochs: int | None, batch_size: int, target: float, seed: int
    ) -> "TrainingPlan":
        model = _one_of(EPOCHS, model, "model")
        precision = _one_of(PRECISIONS, precision, "precision")
        return cls(model, precision, epochs or EPOCHS[model], batch_size, target, seed)


def _one_of(choices: Collection[str], typed: str, what: str) -> str:
    name = "".join(filter(str.isalnum, typed.lower()))
    if name not in choices:
        raise InputError(f"There is no {what} {typed!r}.", f"Choose one of {', '.join(choices)}.")
    return name


def log_path(output: Path | None, recipe: TrainingPlan, place: Place) -> Path:
    """The path for a new log. `output` is a .tsv file or a folder. An existing result is never replaced."""
    if output and output.suffix == ".tsv":
        log = output
    else:
        card = re.sub(r"\W+", "-", re.sub(r"^(NVIDIA |GeForce |Tesla )+", "", _hardware(place))).strip("-")
        name = f"{recipe.model}_{card}_{recipe.precision}_{time.strftime('%Y%m%d-%H%M%S')}.tsv"
        log = (output or Path("gpuimg-bench")) / name
    for path in (log, log.with_suffix(".json")):
        if path.exists():
            raise InputError(f"{path} exists already.", "Choose another name with --output.")
    return log


def train(
    place: Place, dataset: Dataset, recipe: TrainingPlan, blank: Run, log: Path, show: Callable[[Epoch], None]
) -> Run:
    """Train, adding each epoch to `blank`, a run that has only its name and prices. It is saved after each epoch."""
    run = replace(blank, target=recipe.target, model=recipe.model, hardware=_hardware(place))
    day = time.strftime("%Y-%m-%d")
    seconds = 0.0
    details = {**place.to_json(), **asdict(recipe), "data": dataset.to_json()}
    job = asdict(recipe) | {"train_images": dataset.train_images}
    with metering(place.gpu) as meter, closing(run_worker(place, "training", job, dataset.files)) as events:
        for event in events:
            match event.pop("gpuimg"):
                case "ready":
                    run = replace(run, details=details | event)
                    save_run(run, log, day)  # A folder that cannot be written should fail now, not after an epoch.
                case "training":
                    meter.start()
                case "trained":
                    meter.stop()
                    seconds += event["seconds"]
                case "tested":
                    epoch = Epoch(len(run.epochs) + 1, seconds, event["accuracy"], meter.joules, meter.peak_watts)
                    run = replace(run, epochs=(*run.epochs, epoch))
                    save_run(run, log, day)
                    show(epoch)
    return run


def _hardware(place: Place) -> str:
    return (place.gpu.name or place.gpu.short_uuid) if place.gpu else "CPU"
