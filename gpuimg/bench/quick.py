"""The quick benchmark: what it measured, and whether tensor cores did the work."""

import re
import time
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

from gpuimg.bench.launch import Place, run_worker

# Each of up to twelve measurements lasts between this and twice this.
_SECONDS_EACH = 0.75

# NVIDIA's kernels are named for the instructions that they use: h884 and s16816 are shapes of tensor-core products.
_TENSOR_CORES = re.compile(r"[hsid](884|1688|16816|8816)|tensorop|[hwg]mma|tensor\d+x\d+x\d+|warpgroup|nvjet")
_ORDINARY_CORES = re.compile(r"[sh]gemm|[sh]cudnn|simt|ffma|implicit_convolve|winograd|fft2d")


@dataclass(frozen=True)
class Measurement:
    precision: str
    test: str  # matmul, convolution or training
    rate: float  # floating-point operations a second or, for training, images
    tensor_cores: bool | None = None
    kernels: tuple[str, ...] = ()


@dataclass(frozen=True)
class QuickResult:
    facts: dict[str, Any]  # the GPU, image and torch, and the times of starting
    measurements: tuple[Measurement, ...]


def used_tensor_cores(kernels: Iterable[str]) -> bool | None:
    """Whether the kernels' names show tensor cores. None if no name is recognised."""
    names = "\n".join(kernels).lower()
    return True if _TENSOR_CORES.search(names) else False if _ORDINARY_CORES.search(names) else None


def measure(place: Place, notify: Callable[[str], None]) -> QuickResult:
    facts = place.to_json()
    found: dict[tuple[str, str], Measurement] = {}
    started = time.monotonic()
    with closing(run_worker(place, "throughput", {"seconds": _SECONDS_EACH})) as events:
        for event in events:
            match event.pop("gpuimg"):
                case "imported":
                    facts["startup_seconds"] = time.monotonic() - started
                case "ready":
                    facts |= event
                    notify(f"Measuring with torch {event['torch']}.")
                case "measured":
                    found[event["precision"], event["test"]] = Measurement(**event)
                case "profiled":
                    key = event["precision"], event["test"]
                    kernels = tuple(event["kernels"])
                    found[key] = replace(found[key], kernels=kernels, tensor_cores=used_tensor_cores(kernels))
    return QuickResult(facts, tuple(found.values()))
