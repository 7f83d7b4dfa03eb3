"""The meter, on the fake driver's known power curves."""

import time
from dataclasses import replace

import pynvml
import pytest

from gpuimg.gpus.energy import metering
from gpuimg.gpus.model import Gpu
from tests.lab.nvml import MIG_3G, RTX_3090

CARD = Gpu(RTX_3090.uuid)
NO_COUNTER = {"energy": pynvml.NVML_ERROR_NOT_SUPPORTED}


def stretch(meter, seconds):
    """Meter for about this long. Returns the least and the most time that the meter can have seen."""
    before = time.monotonic()
    meter.start()
    started = time.monotonic()
    time.sleep(seconds)
    stopping = time.monotonic()
    meter.stop()
    return stopping - started, time.monotonic() - before


def test_the_counter_gives_the_area_under_the_curve(nvml):
    nvml.install(replace(RTX_3090, power=((0.0003, 100), (0.0001, 300))))  # 150 W, too quick for any sampling
    with metering(CARD) as meter:
        least, most = stretch(meter, 0.3)
    assert 150 * least - 0.1 <= meter.joules <= 150 * most + 0.1


def test_the_peak_is_the_top_of_the_curve(nvml):
    nvml.install(replace(RTX_3090, power=((0.13, 90), (0.5, 320))))
    with metering(CARD) as meter:
        stretch(meter, 1)
    assert meter.peak_watts == 320


@pytest.mark.parametrize("faults", [{}, NO_COUNTER], ids=["counter", "samples"])
def test_only_the_metered_stretches_count(nvml, faults):
    def draw(watts):
        nvml.install(replace(RTX_3090, power=((1, watts),), faults=faults))

    draw(200)
    with metering(CARD) as meter:
        first = stretch(meter, 0.2)
        draw(999)
        time.sleep(0.2)
        draw(50)
        second = stretch(meter, 0.2)
    assert 200 * first[0] + 50 * second[0] - 0.01 <= meter.joules <= 200 * first[1] + 50 * second[1] + 0.01
    assert meter.peak_watts == 200


def test_a_stretch_without_readings_leaves_the_total_unknown(nvml):
    with metering(CARD) as meter:
        stretch(meter, 0.05)
        assert meter.joules > 0
        nvml.install(replace(RTX_3090, faults=NO_COUNTER | {"power": pynvml.NVML_ERROR_UNKNOWN}))
        stretch(meter, 0.05)
        nvml.install(RTX_3090)
        stretch(meter, 0.05)
    assert meter.joules is None


@pytest.mark.parametrize("gpu", [None, Gpu(MIG_3G.uuid), Gpu("GPU-00000000-0000-0000-0000-000000000000")])
def test_the_cpu_a_mig_device_and_another_machines_gpu_have_no_figures(nvml, gpu):
    with metering(gpu) as meter:
        stretch(meter, 0)
    assert (meter.joules, meter.peak_watts) == (None, None)
