"""Which image `run` gets for a profile that has no official one."""

import pytest

from gpuimg import labels
from gpuimg.cuda.arch import Arch
from gpuimg.cuda.version import Version
from gpuimg.deploy.images import built_images
from gpuimg.engine.client import Engine
from gpuimg.errors import GpuimgError
from gpuimg.gpus.assignment import Assignment
from gpuimg.gpus.model import Gpu
from gpuimg.image.build.quick import build_quickly
from gpuimg.profiles import load_profile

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


def test_a_card_that_a_wheel_covers_starts_a_build(builder, busybox, engine):
    builder.docker("tag", busybox, "nvidia/cuda:12.6.3-base-ubuntu24.04")
    said = []
    with pytest.raises(GpuimgError, match=r"The build failed at .* apt-get install"):  # busybox has no apt
        build_quickly(COMFYUI, card("6.1"), engine, said.append)
    assert f"localhost/gpuimg/comfyui:{COMFYUI.build.version}-cu126-sm61-wheel" in said[0]
    assert built_image(COMFYUI, card("6.1"), engine) is None


def test_hours_of_compiling_are_never_started_unasked(engine):
    with pytest.raises(GpuimgError, match=r"gpuimg build comfyui --archs 7\.2"):
        build_quickly(COMFYUI, card("7.2"), engine, pytest.fail)
