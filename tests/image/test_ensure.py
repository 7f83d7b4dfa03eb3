"""Which image `run` gets for a profile that has no official one."""

import re

import pytest

from gpuimg import labels
from gpuimg.cuda.arch import Arch
from gpuimg.cuda.version import Version
from gpuimg.engine.client import Engine
from gpuimg.errors import GpuimgError
from gpuimg.gpus.assignment import Assignment
from gpuimg.gpus.model import Gpu
from gpuimg.profiles import load_profile
from gpuimg.workload.images.own import plan_default_image
from gpuimg.workload.images.sources import built_images
from tests.lab.gpu_engine import INVENTORY

COMFYUI = load_profile("comfyui")


def card(arch, driver="580.65.06"):
    return [Gpu("GPU-00000000-0000-0000-0000-000000000000", arch=Arch.parse(arch), driver=Version.parse(driver))]


def built_image(profile, gpus, engine):
    images = built_images(engine, profile)
    return next(
        (image.name for image in images if image.was_built_for(Assignment(tuple(gpus)), engine.architecture)), None
    )


@pytest.fixture
def engine(builder, monkeypatch):
    for name, value in builder.env.items():
        monkeypatch.setenv(name, value)
    return Engine.connect()


def test_only_an_image_of_ours_that_serves_the_card_and_driver_is_reused(builder, busybox, engine):
    for tag, archs in (("localhost/gpuimg/comfyui:ampere", "8.0"), ("someone/else", "9.0")):
        said = {labels.PROFILE: "comfyui", labels.ARCHS: archs, labels.CUDA: "13.0", labels.KERNELS: "{}"}
        options = [f"--label={name}={value}" for name, value in said.items()]
        builder.docker("buildx", "build", *options, "--tag", tag, "-", input=f"FROM {busybox}")
    assert built_image(COMFYUI, card("8.6"), engine) == "localhost/gpuimg/comfyui:ampere"
    assert built_image(COMFYUI, card("8.6", driver="570.86.10"), engine) is None
    assert built_image(COMFYUI, card("9.0"), engine) is None
    assert built_image(load_profile("torch"), card("8.6"), engine) is None


def test_a_card_that_a_wheel_covers_starts_a_build(cli, builder, busybox, engine):
    builder.docker("tag", busybox, "nvidia/cuda:12.6.3-base-ubuntu24.04")
    done = cli("run", "-d", "--gpu", "GPU-91c7", "--inventory", INVENTORY, "--via", "gpus", "--force", "comfyui")
    assert f"Building localhost/gpuimg/comfyui:{COMFYUI.build.version}-cu126-sm61-wheel" in done.err
    assert re.search(r"The build failed at .* apt-get install", done.err)  # busybox has no apt
    assert built_image(COMFYUI, card("6.1"), engine) is None


def test_hours_of_compiling_are_never_started_unasked():
    with pytest.raises(GpuimgError, match=r"gpuimg build comfyui --archs 7\.2"):
        plan_default_image(COMFYUI, card("7.2"), "x86_64")
