"""`make gpu-bundle`, and the script in it that runs the GPU tests."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tarfile
from pathlib import Path

import pytest

from scripts.gpu_bundle.build import NAME, build, requirements
from scripts.gpu_bundle.run import TEST_FILES
from tests.kernels.environments import SITE
from tests.lab.programs import ROOT, need, need_root, need_system
from tests.lab.wheels import torch_folder

THIS_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"


@pytest.fixture
def run_bundle(tmp_path):
    """Run the script on test files of our own, each given as its tests' bodies. Return its result and its report."""
    shutil.copy(ROOT / "scripts/gpu_bundle/run.py", tmp_path)
    (tmp_path / "commit.txt").write_text("abc1234\n")
    (tmp_path / "torch.py").write_text("raise ImportError('no torch here')")

    def run(*args, python=THIS_PYTHON, **files):
        (tmp_path / "python.txt").write_text(python)
        for folder, bodies in files.items():
            tests = [f"@pytest.mark.gpu\ndef test_{number}(): {body}\n" for number, body in enumerate(bodies)]
            (tmp_path / "tests" / folder).mkdir(parents=True)
            (tmp_path / "tests" / folder / "test_real_gpu.py").write_text("import os, time, pytest\n" + "".join(tests))
        command = [sys.executable, "run.py", *args]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
        report = tmp_path / "gpu-report.txt"
        return done, report.read_text() if report.exists() else None

    return run


def test_it_finds_every_gpu_test():
    marked = {file for file in ROOT.glob("tests/**/test_*.py") if "mark.gpu\n" in file.read_text()}
    assert marked == set(ROOT.glob(TEST_FILES))


def test_libraries_are_chosen_for_the_other_machines_python():
    def has_backport(python):
        return any("zstd" in requirement for requirement in requirements(python))

    assert (has_backport("3.12"), has_backport("3.14")) == (True, False)
    assert not any("torch" in requirement for requirement in requirements("3.12"))


def test_it_succeeds_when_all_tests_do_and_reports_what_they_print(run_bundle):
    done, report = run_bundle(kernels=["print('a table')"])
    assert done.returncode == 0, report
    assert all(text in report for text in ("abc1234", "passed tests/kernels", "a table", "no torch here"))


def test_it_goes_on_past_a_failure_and_a_crash(run_bundle):
    done, report = run_bundle(a=["assert 1 == 2", "pass"], b=["os.kill(os.getpid(), 9)"], c=["pass"])
    assert done.returncode == 1
    assert "FAILED tests/a/test_real_gpu.py: 1 failed, 1 passed" in report
    assert "FAILED tests/b/test_real_gpu.py: it was ended by signal 9" in report
    assert "passed tests/c/test_real_gpu.py" in report


def test_a_file_that_hangs_is_ended_and_the_next_is_started(run_bundle):
    done, report = run_bundle("--seconds=12", a=["time.sleep(600)"], b=["pass"])
    assert done.returncode == 1
    assert "FAILED tests/a/test_real_gpu.py: it ran out of time" in report
    assert "######## tests/b/test_real_gpu.py" in report


@pytest.mark.parametrize(
    ("args", "python", "said"), [((), "2.7", "is for Python 2.7"), (("--report=no/such",), THIS_PYTHON, "--report")]
)
def test_it_refuses_at_once_what_cannot_work(run_bundle, args, python, said):
    done, report = run_bundle(*args, python=python, a=["pass"])
    assert (done.returncode, report) == (2, None)
    assert said in done.stderr


@pytest.fixture
def rehearse(tmp_path, nvml):
    """Unpack the bundle beside a bare venv. Return a function that runs it without a network, and gives its report."""
    need_root()
    build(tmp_path / "bundle.tar.gz", THIS_PYTHON)
    with tarfile.open(tmp_path / "bundle.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)

    def run(*args):
        env = os.environ | {"PATH": os.pathsep.join([str(need("cuda/bin")), os.defpath]), "PYTHONPATH": ""}
        offline = [need_system("unshare"), "--net", tmp_path / "venv/bin/python", f"{NAME}/run.py", *args]
        assert subprocess.run(offline, cwd=tmp_path, env=env, check=False).returncode == 1
        return (tmp_path / "gpu-report.txt").read_text()

    return run


@pytest.mark.acceptance
def test_the_bundle_runs_without_a_network_on_a_bare_python(rehearse):
    report = rehearse()
    assert report.count(" collected ") == len(list(ROOT.glob(TEST_FILES)))
    assert "inspect: native   GPU: no GPU" in report
    assert set(re.findall(r"No module named \W+([\w.]+)", report)) == {"torch"}


@pytest.mark.acceptance
def test_with_cuda_torch_only_what_launches_fails_among_the_venvs(rehearse, tmp_path):
    for file in (tmp_path / NAME).glob(TEST_FILES):
        if file.parent.name != "venvs":
            file.unlink()
    site, own_site = tmp_path / "venv" / SITE, Path(sysconfig.get_path("platlib"))
    (site / "torch.pth").write_text(f"{torch_folder()}\n")
    for folder in own_site.glob("numpy*"):
        (site / folder.name).symlink_to(folder)

    report = rehearse("--seconds=1500")
    assert set(re.findall(r"^(?:FAILED|ERROR) \S+::(\S+)", report, re.MULTILINE)) == {
        "test_kernels_launch_as_inspect_says[sound]",
        "test_kernels_launch_as_inspect_says[extension_for_another_gpu]",
        "test_the_final_check_sees_without_a_gpu_what_torch_has_on_one",
        "test_the_self_test_agrees_with_the_final_check[sound-True]",
    }, report
    assert len(re.findall(r"inspect: fails  import: fails", report)) == 5
    assert re.findall(r"inspect: (\w+) +GPU: .*NVIDIA driver", report) == ["native", "partial"]
