"""PyPI's CUDA torch and vLLM."""

import json

import pytest

from gpuimg.cuda.releases import releases
from tests.kernels.cuobjdump import as_cuobjdump_lists, listed_by_cuobjdump
from tests.kernels.images import import_folder
from tests.lab.engine import DockerEngine
from tests.lab.wheels import CUDA_TORCH, lone_wheel, torch_folder, torch_wheels

pytestmark = pytest.mark.acceptance

NATIVE = ["8.0", "8.6", "8.9", "9.0", "10.0", "12.0"]
ARCHS = ",".join(["6.1", "7.0", "7.5", *NATIVE])


def answers(output):
    return {
        each["arch"]: [each["verdict"], *(path.rpartition("/")[2] for path in each["libraries"])]
        for each in json.loads(output)["verdicts"]
    }


def assert_is_torch(output):
    assert answers(output) == {
        "6.1": ["missing", "libtorch_cuda.so"],
        "7.0": ["missing", "libtorch_cuda.so"],
        "7.5": ["partial", "libtorch_cuda_linalg.so"],
        **{arch: ["native"] for arch in NATIVE},
    }


def test_torch_as_a_wheel(cli):
    assert_is_torch(cli("inspect", next(torch_wheels().glob("torch-*.whl")), "--archs", ARCHS, "--json").out)


def test_the_table_knows_where_the_wheel_is_partial(cli):
    [release] = (it for it in releases() if str(it.version) == CUDA_TORCH)
    [wheel] = (it for it in release.wheels if it.on_pypi and it.platform == "x86_64")
    said = answers(cli("inspect", torch_folder(), "--archs", wheel.archs.option, "--json").out)
    assert [arch for arch in said if said[arch] != ["native"]] == list(map(str, wheel.magma_gaps))


def test_torch_as_a_folder(cli):
    assert_is_torch(cli("inspect", torch_folder(), "--archs", ARCHS, "--json").out)


def test_torch_as_an_image(cli, tmp_path):
    with DockerEngine(tmp_path) as engine:
        import_folder(engine, torch_folder(), "torch")
        output = engine.gpuimg("inspect", "torch", "--archs", ARCHS, "--json").stdout
    assert_is_torch(output)
    assert json.loads(output)["files"] == json.loads(cli("inspect", torch_folder(), "--json").out)["files"]


@pytest.mark.parametrize("name", ["libtorch_cuda.so", "libtorch_nvshmem.so", "libcudnn_cnn.so.9"])
def test_real_libraries_count_as_in_cuobjdump(cli, name):
    library = next(torch_folder().rglob(name))
    [file] = json.loads(cli("inspect", library, "--json").out)["files"]
    assert as_cuobjdump_lists(file["kernels"]) == listed_by_cuobjdump(library)


def test_vllm_serves_the_archs_that_it_is_released_for(cli):
    found = answers(cli("inspect", lone_wheel("vllm", "0.35.0"), "--archs", ARCHS, "--json").out)
    assert {arch: answer[0] for arch, answer in found.items()} == {
        **dict.fromkeys(["6.1", "7.0"], "missing"),
        **dict.fromkeys(["7.5", *NATIVE], "native"),
    }
