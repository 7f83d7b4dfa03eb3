"""What to train, and for how long."""

from collections.abc import Collection
from dataclasses import dataclass

from gpuimg.errors import InputError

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
