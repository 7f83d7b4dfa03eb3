"""With PyPI's CUDA build of torch, on a machine whose GPUs are only the fake NVML's."""

import sys

import pytest

from tests.diagnose.conftest import gpuimg
from tests.lab.nvml import P40, RTX_3090
from tests.lab.wheels import CUDA_TORCH, torch_folder

pytestmark = pytest.mark.acceptance


@pytest.fixture(autouse=True)
def _cuda_torch(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(torch_folder()))


def test_doctor_finds_the_card_that_it_has_no_kernels_for(nvml, doctor):
    nvml.install(RTX_3090, P40)
    report = doctor("--gpu", "0", python=sys.executable)
    assert report.checks["torch"]["summary"].startswith(CUDA_TORCH)
    assert report.ids("error") == ["kernels-missing", "driver-missing"]
    assert "Tesla P40" in report["kernels-missing"]["cause"]
    assert "failed on the host" in report.checks["self-test"]["summary"]


def test_debug_runs_it_on_the_cpu():
    assert "error: labels.py:12: labels reach 14" in gpuimg("debug", "--cpu", sys.executable, "labels.py").stderr
    done = gpuimg("debug", "--cpu", sys.executable, "-m", "torch.distributed.run", "--standalone", "idioms.py")
    assert "all idioms ran" in done.stdout, done.stderr
