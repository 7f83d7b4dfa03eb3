"""Measuring a GPU's energy and peak power over one or more intervals."""

import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import pairwise
from typing import Any

import pynvml

from gpuimg.errors import NoDriverError
from gpuimg.gpus.inventory.nvml import ask, session
from gpuimg.gpus.model import Gpu

_SAMPLE_SECONDS = 0.05


class Meter:
    """Reads the GPU's energy counter. Cards before Volta have none, so their power samples are integrated.

    `joules` is None if any interval had no reading, so that a partial sum is never reported as the total.
    """

    def __init__(self, handle: Any = None) -> None:
        self._handle = handle
        self._stopping = threading.Event()
        self._sampler: threading.Thread | None = None
        self._samples: list[tuple[float, float | None]] = []
        self._counter_at_start: int | None = None
        self.joules: float | None = 0.0 if handle else None
        self.peak_watts: float | None = None

    def start(self) -> None:
        if self._handle:
            self._counter_at_start = self._counter()
            self._samples = [self._sample()]
            self._stopping.clear()
            self._sampler = threading.Thread(target=self._keep_sampling, daemon=True)
            self._sampler.start()

    def stop(self) -> None:
        if not self._sampler:
            return
        counter = self._counter()
        last = self._sample()
        self._stopping.set()
        self._sampler.join()
        self._sampler = None
        samples = sorted([*self._samples, last], key=lambda sample: sample[0])
        known = [(when, watts) for when, watts in samples if watts is not None]
        if known:
            self.peak_watts = max(self.peak_watts or 0, *(watts for _, watts in known))
        if counter is not None and self._counter_at_start is not None and counter > self._counter_at_start:
            used = (counter - self._counter_at_start) / 1000
        elif len(known) == len(samples):
            used = sum((t1 - t0) * (w0 + w1) / 2 for (t0, w0), (t1, w1) in pairwise(known))
        else:
            used = None
        self.joules = None if used is None or self.joules is None else self.joules + used

    def _keep_sampling(self) -> None:
        while not self._stopping.wait(_SAMPLE_SECONDS):
            self._samples.append(self._sample())

    def _sample(self) -> tuple[float, float | None]:
        milliwatts = ask(pynvml.nvmlDeviceGetPowerUsage, self._handle)
        return time.monotonic(), None if milliwatts is None else milliwatts / 1000

    def _counter(self) -> int | None:
        millijoules: int | None = ask(pynvml.nvmlDeviceGetTotalEnergyConsumption, self._handle)
        return millijoules


@contextmanager
def metering(gpu: Gpu | None) -> Iterator[Meter]:
    """A meter for a GPU of this machine. A MIG device gets no readings: its GPU's power is shared with others."""
    with ExitStack() as stack:
        meter = Meter()
        if gpu and not gpu.is_mig:
            with suppress(NoDriverError):
                stack.enter_context(session())
                meter = Meter(ask(pynvml.nvmlDeviceGetHandleByUUID, gpu.uuid))
        stack.callback(meter.stop)
        yield meter
