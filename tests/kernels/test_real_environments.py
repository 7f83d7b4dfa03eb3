"""`inspect` against a real `import`, in environments of PyPI's wheels. uv's cache holds each wheel once."""

import json
import shutil
import subprocess
import sys
from typing import NamedTuple

import pytest
from uv import find_uv_bin

from tests.lab import images
from tests.lab.engine import DockerEngine

pytestmark = pytest.mark.acceptance

TORCH = "torch==2.14.0 numpy"  # that of vLLM 0.35, for CUDA 13


class Environment(NamedTuple):
    installs: tuple[str, ...]  # the words of each `uv pip`
    modules: str
    fault: str = ""  # words of the fault, if an import fails
    warning: str = ""


FOLDERS = {
    "torch with torchvision": Environment((f"install {TORCH} torchvision==0.29.2",), "torch, torchvision"),
    "vLLM": Environment(("install vllm==0.35.0",), "torch, vllm, cv2, torchaudio, torchcodec, torchvision"),
    "JAX": Environment(
        (f"install {TORCH}", "install jax[cuda13]==0.10.2", "uninstall torch"), "jax, jax_cuda13_plugin._versions"
    ),
    "onnxruntime": Environment(("install onnxruntime-gpu==1.32.0",), "onnxruntime"),
    "faiss with its CUDA": Environment((f"install {TORCH} faiss-gpu-cu12==1.14.1.post1",), "torch, faiss"),
    "packages with plugins": Environment(
        (f"install {TORCH} bitsandbytes==0.51.0 numba pyarrow pillow scipy warp-lang==1.20.1",),
        "bitsandbytes, numba, pyarrow, PIL.Image, scipy.linalg, warp",
    ),
    "two cuDNNs": Environment(
        (f"install {TORCH}", "install --no-deps nvidia-cudnn-cu12==9.10.2.21"),
        "torch",
        warning="nvidia-cudnn-cu12 9.10.2.21 and nvidia-cudnn-cu13",
    ),
    "torchvision for another torch": Environment(
        (f"install {TORCH} pillow", "install --no-deps torchvision==0.21.0"),
        "torchvision",
        "torchvision 0.21.0 was built for another torch",
    ),
    "faiss for another CUDA": Environment(
        (f"install {TORCH} packaging", "install --no-deps faiss-gpu-cu12==1.14.1.post1"),
        "faiss",
        "It is built for CUDA 12, and the environment has CUDA 13",
    ),
    "an old NCCL over the new": Environment(
        (f"install {TORCH}", "install --no-deps nvidia-nccl-cu12==2.18.1"),
        "torch",
        "libnccl.so.2 of nvidia-nccl-cu12 2.18.1",
    ),
    "torch without cuSPARSELt": Environment(
        (f"install {TORCH}", "uninstall nvidia-cusparselt-cu13"), "torch", "needs libcusparseLt.so.0"
    ),
    "torchaudio without torch": Environment(
        ("install --no-deps torchaudio==2.11.1",), "torchaudio", "needs torch, which is not installed"
    ),
}
# On a Debian that has only Python.
IMAGES = {
    "headless OpenCV": Environment(("install opencv-python-headless==5.1.0.95",), "cv2"),
    "OpenCV without a display": Environment(("install opencv-python==5.1.0.95",), "cv2", "libxcb.so.1"),
    "LightGBM without OpenMP": Environment(("install lightgbm==4.6.0",), "lightgbm", "libgomp.so.1"),
}
DOCKERFILE = f"""
FROM {images.BASE}
RUN apt-get update && apt-get install -y --no-install-recommends python3
COPY . /usr/local/lib/python3.13/dist-packages
"""


@pytest.fixture(scope="module", autouse=True)
def _own_uv_cache(tmp_path_factory):
    """It grows past 10 GB, which later tests need."""
    cache = tmp_path_factory.mktemp("uv-cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("UV_CACHE_DIR", str(cache))
        yield
    shutil.rmtree(cache)


def uv(*words):
    subprocess.run([find_uv_bin(), "--quiet", "--no-config", *words], check=True)


def assert_agree(environment, imported, code, printed):
    faults = [fault for fault in json.loads(printed)["loading"]["faults"] if fault["effect"] != "unused"]
    assert (imported.returncode != 0) == bool(environment.fault), imported.stderr
    assert code == int(bool(environment.fault)), faults
    if words := environment.fault or environment.warning:
        assert words in faults[0]["cause"]
    else:
        assert faults == []


@pytest.mark.parametrize("name", FOLDERS)
def test_a_venv(name, cli, tmp_path):
    environment, venv = FOLDERS[name], tmp_path / "venv"
    uv("venv", "--python", sys.executable, venv)
    for words in environment.installs:
        uv("pip", *words.split(), "--python", venv)
    command = [venv / "bin/python", "-B", "-c", f"import {environment.modules}"]
    imported = subprocess.run(command, capture_output=True, text=True, check=False, cwd=tmp_path)
    done = cli("inspect", venv, "--json")
    shutil.rmtree(venv)
    assert_agree(environment, imported, done.code, done.out)


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    with DockerEngine(tmp_path_factory.mktemp("loading"), online=True) as engine:
        images.make_base(engine)
        yield engine


@pytest.mark.parametrize("name", IMAGES)
def test_an_image(name, engine, tmp_path):
    environment = IMAGES[name]
    for words in environment.installs:
        uv("pip", *words.split(), "--python", sys.executable, "--python-version", "3.13", "--target", tmp_path)
    engine.docker("buildx", "build", "--network=host", "--tag", "app", "--file", "-", tmp_path, input=DOCKERFILE)
    imported = engine.run(
        "docker", "run", "--rm", "--network=none", "app", "python3", "-c", f"import {environment.modules}"
    )
    done = engine.gpuimg("inspect", "app", "--json")
    assert_agree(environment, imported, done.returncode, done.stdout)
