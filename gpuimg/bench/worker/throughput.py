"""The quick benchmark: start-up, then matrix products, convolutions and training in each precision."""

from __future__ import annotations

from collections.abc import Callable
from time import perf_counter
from typing import Any, NamedTuple

import torch

from gpuimg.bench.worker.device import Device, Precision, send
from gpuimg.bench.worker.training import RECORD, Images, Trainer

_CHANNELS, _SIDE = 256, 28


class Work(NamedTuple):
    call: Callable[[], object]
    amount: int  # of floating-point operations, or of images, in one call


def _matmul(device: Device, precision: Precision) -> Work:
    size = 4096 if device.on_gpu else 512
    left, right = torch.randn(2, size, size, device=device.kind).to(precision.dtype)
    return Work(lambda: left @ right, 2 * size**3)


def _convolution(device: Device, precision: Precision) -> Work:
    count = 128 if device.on_gpu else 2
    images, filters = (
        torch.randn(shape, device=device.kind).to(precision.dtype, memory_format=precision.layout)
        for shape in ((count, _CHANNELS, _SIDE, _SIDE), (_CHANNELS, _CHANNELS, 3, 3))
    )
    return Work(lambda: torch.nn.functional.conv2d(images, filters, padding=1), 2 * images.numel() * _CHANNELS * 3 * 3)


def _training(device: Device, precision: Precision) -> Work:
    count = 256 if device.on_gpu else 8
    records = torch.randint(256, (count, RECORD), dtype=torch.uint8)
    records[:, 0] %= 10
    images = Images(records, device)
    trainer = Trainer("resnet9", device, precision)
    chosen = torch.arange(count, device=device.kind)
    return Work(lambda: trainer.step(images, chosen, 1e-3), count)


def _calls_per_second(device: Device, call: Callable[[], object], seconds: float) -> float:
    """Measure a call's rate. Rounds double in length, so synchronising costs little and a slow device ends on time."""
    call()  # The first call tunes and allocates.
    start = now = device.clock()
    calls = 0
    while now < start + seconds:
        more = max(calls, 1)
        for _ in range(more):
            call()
        calls += more
        now = device.clock()
    return calls / (now - start)


def _kernels(device: Device, call: Callable[[], object]) -> list[str]:
    """The names of the kernels that a call runs. Empty without CUPTI."""
    if torch.profiler.ProfilerActivity.CUDA not in torch.profiler.supported_activities():
        return []
    try:
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
            call()
            device.clock()
    except RuntimeError:
        return []
    return sorted({event.name for event in profile.events() if event.device_type == torch.autograd.DeviceType.CUDA})


def main(kind: str, job: dict[str, Any], _: bytearray) -> None:
    send("imported")
    start = perf_counter()
    device = Device(kind)
    first = torch.empty(1024, device=kind)
    opened = device.clock()
    first.fill_(1).sum().item()
    send("ready", context_seconds=opened - start, first_kernel_seconds=device.clock() - opened, **device.describe())
    torch.manual_seed(0)
    tests = [
        (name, test, prepare)
        for name in device.precisions
        for test, prepare in (("matmul", _matmul), ("convolution", _convolution), ("training", _training))
    ]
    for name, test, prepare in tests:
        call, amount = prepare(device, Precision(device, name))
        send("measured", precision=name, test=test, rate=amount * _calls_per_second(device, call, job["seconds"]))
    # Once started, the profiler slows every later launch, so it comes after all the timing.
    for name, test, prepare in tests if device.on_gpu else ():
        call = prepare(device, Precision(device, name)).call
        call()
        send("profiled", precision=name, test=test, kernels=_kernels(device, call))
