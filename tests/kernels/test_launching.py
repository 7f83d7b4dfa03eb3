"""The parts of test_real_gpu.py that need no GPU."""

import pytest

import gpuimg
from gpuimg.cuda.arch import Arch
from gpuimg.gpus.model import Gpu
from tests.kernels.launching import build_programs, observe, targets_for

ABSENT = Gpu("GPU-00000000-0000-0000-0000-000000000000")


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    return build_programs(["sm_90", "compute_90", "sm_80"], tmp_path_factory.mktemp("programs"))


def test_a_linked_program_is_judged_by_its_own_kernel(programs):
    verdicts = [gpuimg.inspect(program, archs="9.0")["verdicts"][0]["verdict"] for program in programs.values()]
    assert verdicts == ["native", "jit", "missing"]


def test_a_missing_gpu_does_not_pass_for_missing_code(programs):
    assert observe(programs["sm_80"], ABSENT).startswith("no GPU: cudaError")


def test_targets_that_nvcc_does_not_know_are_left_out():
    assert targets_for("PTX", Arch(29, 9))[:2] == ["compute_75", "compute_90"]
