"""`make gpu-check`: programs fail on a real GPU, and `explain` names why. It needs a CUDA build of torch."""

import subprocess
import sys

import pytest

from gpuimg.explain import explain_text

pytestmark = pytest.mark.gpu

PRELUDE = """
import multiprocessing, os, torch
def on_gpu(*values): return torch.tensor(values, device="cuda")
"""
PROGRAMS = {
    "gpu-out-of-memory": "torch.empty(2**40, device='cuda')",
    "device-ordinal": "torch.zeros(1, device='cuda:99')",
    "no-gpu-visible": "os.environ['CUDA_VISIBLE_DEVICES'] = ''; on_gpu(1)",
    "cuda-after-fork": "on_gpu(1); multiprocessing.get_context('fork').Process(target=on_gpu).start()",
    "device-mismatch": "on_gpu(1, 2) + torch.zeros(2)",
    "dtype-mismatch": "torch.nn.Linear(1, 1).cuda().half()(on_gpu([1.0]))",
    "assert-gather": "print(on_gpu(1, 2).gather(0, on_gpu(5)))",
    "assert-index": "print(on_gpu(1, 2)[on_gpu(5)])",
    "assert-sampling": "print(torch.multinomial(on_gpu(torch.nan, 1), 1))",
    "assert-bernoulli": "print(torch.bernoulli(on_gpu(2.0)))",
}


@pytest.mark.parametrize("cause", PROGRAMS)
def test_a_real_failure_is_named(cause):
    done = subprocess.run(
        [sys.executable, "-c", PRELUDE + PROGRAMS[cause]], capture_output=True, text=True, check=False
    )
    assert [finding.id for finding in explain_text(done.stderr)][:1] == [cause], done.stderr
