"""Real torch, vLLM and flash-attn, on images and an apt archive laid out as NVIDIA's are."""

import json
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.image.test_source_build import HERE
from tests.lab import images, nvidia
from tests.lab.engine import DockerEngine
from tests.lab.wheels import IMAGE_PYTHON, lone_wheel

pytestmark = [pytest.mark.acceptance, pytest.mark.timeout(3600)]

DEFAULT_TORCH = "2.16.0"
# It compiles one of flash-attn's 72 CUDA files, which take hours together, and leaves the others empty.
ONE_FILE = """#!/bin/sh
case "$*" in *flash_fwd_hdim32_fp16_sm80.cu*) exec nvcc "$@" ;; esac
while [ "$1" != -o ]; do shift; done
: >"$2.d" && exec gcc -x c -c /dev/null -o "$2"
"""


# The official torch links two libraries that NVIDIA's images lack.
DEVEL_DOCKERFILE = f"""
FROM {nvidia.DEVEL}
RUN apt-get update && apt-get install -y libcusparselt0-cuda-13 libnvshmem3-cuda-13
COPY --chmod=755 <<'EOF' /one-file
{ONE_FILE}
EOF
"""
SMALL_TORCH = ("--archs", "8.6", "--cuda", "13.2", "--source", HERE / "small_torch", "--lean", "--with", "nccl")


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    with DockerEngine(tmp_path_factory.mktemp("nvidia"), online=True) as engine, nvidia.nvidia_images(engine):
        engine.docker("buildx", "build", "--network=host", "--tag", "devel", "-", input=DEVEL_DOCKERFILE)
        yield engine


@pytest.fixture
def build(engine):
    def build(*options, base=nvidia.BASE, env=None):
        sources = ("--base-image", base, "--devel-image", "devel", *images.ONLINE)
        return engine.gpuimg("build", *options, *sources, "--json", env=env)

    return build


@pytest.fixture
def room(engine):
    """Free the many gigabytes of the tests before."""
    for image in engine.docker("images", "--format={{.Repository}}:{{.Tag}}", "localhost/gpuimg/*").split():
        engine.docker("rmi", image)
    engine.docker("buildx", "prune", "--all", "--force")


def succeeded(done):
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def run(engine, image, *command):
    return engine.docker("run", "--rm", "--network=none", "--entrypoint=", image, *command)


def without_nvidia_requirements(wheel, folder):
    """The wheel as a source build makes it, which counts on the system's libraries."""
    folder.mkdir()
    with zipfile.ZipFile(wheel) as original, zipfile.ZipFile(folder / wheel.name, "w") as copy:
        for entry in original.infolist():
            content = original.read(entry)
            if entry.filename.endswith(".dist-info/METADATA"):
                content = re.sub(rb"Requires-Dist: (nvidia-|cuda-|triton).*\n", b"", content)
            copy.writestr(entry, content, zipfile.ZIP_STORED)
    return folder


def nccl_of(log):
    """What the small torch's CMake said of NCCL."""
    return re.search(r"USE_SYSTEM_NCCL +: (\d) \((.*)\)", Path(log).read_text()).groups()


def test_an_old_nccl_is_replaced_before_the_compile(build):
    built = succeeded(build(*SMALL_TORCH))
    assert nccl_of(built["log"]) == ("1", "2.32")
    assert built["findings"] == []


def test_torch_compiles_its_own_nccl_where_the_archive_has_none_new_enough(build, tmp_path):
    (tmp_path / "gpuimg").mkdir()
    (tmp_path / "gpuimg/tables.yaml").write_text("torch:\n  2.13.0: {min_nccl: '2.40'}\n")
    built = succeeded(build(*SMALL_TORCH, env={"XDG_CONFIG_HOME": str(tmp_path)}))
    assert nccl_of(built["log"]) == ("0", "2.32")
    assert [it["cause"] for it in built["findings"]] == [
        "apt has no NCCL 2.40 for CUDA 13.2, so torch compiles its own."
    ]


def test_real_torch_runs_on_the_systems_libraries_alone(engine, build, tmp_path):
    wheels = without_nvidia_requirements(lone_wheel("torch", DEFAULT_TORCH, IMAGE_PYTHON), tmp_path / "wheels")

    image = succeeded(build("--archs", "8.0,8.6", "--wheels", wheels))["tag"]

    code = "import torch; print(torch.cuda.nccl.version(), torch.backends.cudnn.version(), torch.eye(2).det().item())"
    assert run(engine, image, "python", "-c", code) == "(2, 32, 3) 92801 1.0"
    assert "nvidia" not in run(engine, image, "pip", "freeze")
    installed = dict(line.split("\t") for line in run(engine, image, "dpkg-query", "--show").splitlines())
    assert installed["libcublas-13-2"] == "13.4.3.11-1"
    assert installed["cuda-cudart-13-2"] == "13.2.86-1"
    assert installed["libcudnn9-cuda-13"] == "9.28.1.4-1"
    assert installed["libnccl2"] == "2.32.3-1+cuda13.2"
    assert not [name for name in installed if re.search("nvcc|-dev-(13|cuda)|nccl-dev", name)]
    assert run(engine, image, "find", "/usr/local/lib", "-name", "*.so*") == ""


def test_flash_attn_compiles_against_the_default_torch(build, room, tmp_path):
    options = ("--archs", "8.6", "--method", "wheel", "--extension", "flash-attn", "--wheels-out", tmp_path)
    done = build(*options, "--build-var", "PYTORCH_NVCC=/one-file")

    # The image's own check notices the empty files.
    assert re.search(r"flash_attn\w* cannot be imported.*undefined symbol.*run_mha", done.stderr), done.stderr
    assert f"torch   {DEFAULT_TORCH}" in done.stderr
    (wheel,) = tmp_path.glob("flash_attn-*.whl")
    inspected = subprocess.check_output([sys.executable, "-m", "gpuimg", "inspect", wheel, "--json"])
    assert [file["kernels"] for file in json.loads(inspected)["files"]] == [{"sm_80": 1}]


def test_vllm_for_an_h100_comes_from_its_own_wheel(engine, build, room):
    built = succeeded(build("vllm", "--archs", "h100", "--method", "wheel", base=nvidia.DEVEL))
    assert (built["compiled"], built["cache_hits"]) == (0, 0)
    assert run(engine, built["tag"], "python", "-c", "import vllm; print(vllm.__version__)") == "0.35.0"
    verdicts = json.loads(engine.gpuimg("inspect", built["tag"], "--archs", "9.0", "--json").stdout)["verdicts"]
    assert verdicts[0]["verdict"] == "native", verdicts
