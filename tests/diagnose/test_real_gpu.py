"""`make gpu-check`: real faults of kernels, and the self-test. It needs a CUDA build of torch, but no engine."""

import subprocess
import sys

import pytest

from gpuimg.explain import explain_text
from tests.diagnose.conftest import SCRIPTS, Report, gpuimg

pytestmark = pytest.mark.gpu
CASES = [("labels.py", 12, "assert-label"), ("embedding.py", 13, "assert-embedding"), ("bce.py", 6, "assert-bce")]


@pytest.mark.parametrize(("script", "line", "kind"), CASES)
def test_a_real_assert_is_explained_traced_and_prevented(script, line, kind):
    alone = subprocess.run([sys.executable, script], cwd=SCRIPTS, capture_output=True, text=True, check=False)
    assert "Assertion" in alone.stderr, alone.stderr
    assert explain_text(alone.stderr)[0].id == kind
    assert f"launched from {script}:{line}" in gpuimg("debug", "--no-guard", sys.executable, script).stderr
    guarded = gpuimg("debug", sys.executable, script).stderr
    assert f"error: {script}:{line}: " in guarded
    assert "Assertion" not in guarded


def test_the_sanitizer_names_the_kernel_behind_an_illegal_access():
    alone = subprocess.run([sys.executable, "stray.py"], cwd=SCRIPTS, capture_output=True, text=True, check=False)
    assert explain_text(alone.stderr)[0].id == "illegal-memory-access", alone.stderr
    sanitized = gpuimg("debug", "--sanitize", sys.executable, "stray.py").stderr
    assert "error: compute-sanitizer caught an invalid write of 4 bytes at write_far_away" in sanitized


def test_cuda_stays_usable_after_the_guard_stops_a_mistake():
    import torch

    from gpuimg.diagnose.guard import guard

    scores = torch.zeros(1, 10, device="cuda")
    with guard(), pytest.raises(IndexError, match="labels reach 14"):
        torch.nn.functional.cross_entropy(scores, torch.tensor([14], device="cuda"))
    assert (scores + 1).sum().item() == 10


def test_the_self_test_passes_on_every_gpu():
    done = gpuimg("doctor", "--json", "--gpu", "all", "--python", sys.executable)
    report = Report(done.returncode, done.stdout)
    assert "passed" in report.checks["self-test"]["summary"]
    assert not [name for name in report.ids("error") if name.startswith("selftest")]
