"""`bench --image`, on a real engine."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.kernels.archives import TORCH
from tests.kernels.conftest import ampere, nvcc  # noqa: F401
from tests.kernels.images import import_folder
from tests.lab.gpu_engine import INVENTORY, GpuEngine
from tests.lab.nvml import RTX_3090
from tests.lab.programs import need, wait_for

# It plays the worker on a GPU, and gives the devices that reached it as its version of torch.
WORKER = rb"""#!/bin/sh
read -r order
echo 'A banner'
echo '{"gpuimg": "imported"}'
echo '{"gpuimg": "ready", "torch": "'"$3:$(ls /dev/gpus)"'", "archs": ["sm_86"], "context_seconds": 1,' \
    '"first_kernel_seconds": 90}'
echo '{"gpuimg": "measured", "precision": "fp16", "test": "matmul", "rate": 71e12}'
echo '{"gpuimg": "profiled", "precision": "fp16", "test": "matmul", "kernels": ["ampere_h16816gemm"]}'
[ "$0" = /bin/python3 ] || cat
"""
OPTIONS = ("bench", "--inventory", INVENTORY, "--image", "app")


@pytest.fixture(scope="module")
def engine(tmp_path_factory, ampere):  # noqa: F811
    with GpuEngine(tmp_path_factory.mktemp("bench")) as engine:
        files = {"bin/python3": WORKER, "bin/endless": WORKER, TORCH: ampere}
        engine.add_image("app", 'ENTRYPOINT ["false"]', "ENV PATH=/bin", files=files)
        yield engine


def test_the_image_gets_the_gpu_and_nothing_is_left(engine):
    done = engine.gpuimg(*OPTIONS, "--gpu", "GPU-3a23")
    assert done.stdout.splitlines()[1] == f"torch cuda:{RTX_3090.uuid} in app sm_86", done.stderr
    assert done.stdout.splitlines()[-1].split() == ["matmul", "FP16", "71.0", "TFLOPS", "yes"]
    assert "compiled PTX" in done.stderr
    assert engine.docker("ps", "--all", "--quiet") == engine.docker("volume", "ls", "--quiet") == ""


def test_an_image_without_kernels_for_the_gpu_is_refused(engine):
    done = engine.gpuimg(*OPTIONS, "--gpu", "GPU-91c7")
    assert (done.returncode, done.stdout) == (1, "")
    assert "no code for 6.1" in done.stderr


def test_the_container_goes_even_if_gpuimg_is_killed(engine):
    command = engine.command(sys.executable, "-m", "gpuimg", *OPTIONS, "--gpu", "GPU-3a23", "--python", "endless")
    with subprocess.Popen(command, env=os.environ | engine.env, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert any(line.startswith("Measuring") for line in process.stderr)
            wait_for(lambda: engine.docker("ps", "--quiet"), "the container to start")
        finally:
            process.kill()
    wait_for(lambda: not engine.docker("ps", "--all", "--quiet"), "the container to go")


@pytest.mark.acceptance
def test_real_torch_trains_in_an_image(engine, tiny_data, tmp_path):
    """The image is Debian with this Python and its packages."""
    if sys.base_prefix == "/usr":
        pytest.skip("a distribution's Python cannot be copied into another system")
    root = tmp_path / "root"
    root.mkdir()
    subprocess.run(["tar", "-C", root, "-xf", need("debian.tar")], check=True)
    for folder in {sys.base_prefix, sys.prefix}:
        others_packages = ["site-packages"] if folder != sys.prefix else []
        unneeded = shutil.ignore_patterns("__pycache__", "include", "*.a", *others_packages)
        shutil.copytree(folder, root / folder.lstrip("/"), symlinks=True, ignore=unneeded)
    modules = Path(sysconfig.get_config_var("DESTSHARED")).glob("*.so")
    for library in set(re.findall(r"=> /(\S+)", subprocess.check_output(["ldd", *modules], text=True))):
        if not (root / library).exists():
            shutil.copy(f"/{library}", root / library)
    import_folder(engine, root, "torch")
    shutil.rmtree(root)
    where = ("--gpu", "none", "--image", "torch", "--python", sys.executable, "--data", tiny_data, "-o", tmp_path)
    done = engine.gpuimg("bench", "cifar10", *where, "--epochs", 1, "--batch-size", 2, "--target", 0, "--json")
    engine.docker("rmi", "torch")
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["seconds_to_target"] > 0
    assert json.loads(next(tmp_path.glob("*.json")).read_text())["misc"]["gpuimg"]["image"] == "torch"
