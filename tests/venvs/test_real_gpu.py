"""`make gpu-check`: `inspect`, a build's final check and the self-test, against what a venv really does on a GPU.

The venvs are made from this Python's own torch, which must be a CUDA build. They need nvcc, but no network or engine.
"""

import json
import re
import shutil
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import pytest

from gpuimg.gpus.inventory import load_inventory
from tests.diagnose.conftest import Report, gpuimg
from tests.kernels.environments import shared
from tests.lab.programs import ROOT
from tests.venvs.copies import Use, Venv, imports_here, with_dependencies

pytestmark = pytest.mark.gpu

CHECK_IMAGE = ROOT / "gpuimg/image/dockerfile/helpers/check_image.py"


class Case(NamedTuple):
    verdict: str | None  # None if the machine may have another copy of the library, and so be unharmed
    fault: str = ""  # words of the fault, if an import fails


CASES = {
    "sound": Case("native"),
    "extension_for_another_gpu": Case("partial"),
    "extension_for_another_torch": Case("missing", "ops 1 was built for another torch"),
    "extension_for_another_cuda": Case("missing", "needs libcudart.so.9.2"),
    "torch_without_its_own_library": Case("missing", "lacks some of its own libraries"),
    "torch_without_cusparselt": Case(None, "needs libcusparseLt.so.0"),
    "torch_with_an_old_nccl": Case(None, "libnccl.so.2"),
}


def prepare(venv, name, arch):
    own, other = f"sm_{arch.major}{arch.minor}", "sm_80" if arch.major == 7 else "sm_75"
    match name:
        case "extension_for_another_gpu":
            venv.add_ops(other)
        case "extension_for_another_torch":
            venv.add_ops(own, torch_symbol="of_another_release")
        case "extension_for_another_cuda":
            venv.add_ops(own, needs="libcudart.so.9.2")
        case _:
            venv.add_ops(own)
    match name:
        case "torch_without_its_own_library":
            venv.replace("torch/lib/libc10_cuda.so", None)
        case "torch_without_cusparselt":
            venv.replace("**/libcusparseLt.so.0", None)
        case "torch_with_an_old_nccl":
            venv.replace("**/libnccl.so.2", shared("libnccl.so.2", defines=("ncclGetVersion",)))


class Subject(NamedTuple):
    venv: Venv
    inspected: dict
    use: Use


@pytest.fixture(scope="module")
def gpu():
    return load_inventory().usable[0]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("venvs")
    try:
        yield Venv.with_own_torch(folder / "original")
    finally:
        shutil.rmtree(folder)  # It may take gigabytes.


@pytest.fixture(scope="module")
def cuda(original):
    """The CUDA version of torch. Asking also writes the bytecode that all copies share."""
    done = original.run("-c", "import torch; print(torch.version.cuda or '')")
    assert done.stdout.strip(), f"This Python has no CUDA build of torch. {done.stderr}"
    return done.stdout.strip()


@pytest.fixture(scope="module")
def subject(original, cuda, gpu):
    """Make a case's venv, inspect it and use it, once for all the tests."""

    @cache
    def made(name):
        venv = original.copy(original.folder.with_name(name))
        prepare(venv, name, gpu.arch)
        inspected = json.loads(gpuimg("inspect", venv.folder, "--gpu", gpu.uuid, "--json").stdout)
        return Subject(venv, inspected, venv.use(gpu))

    return made


def failing_imports(inspected):
    return [fault for fault in inspected["loading"]["faults"] if fault["effect"] == "fails"]


def final_check(venv, archs, cuda, *options, gpus=()):
    """Run the script that ends a build. There it sees no GPU."""
    return venv.run(CHECK_IMAGE, "--archs", str(archs), "--cuda", cuda, *options, gpus=gpus)


@pytest.mark.parametrize("name", CASES)
def test_an_import_fails_as_inspect_says(subject, name):
    _, inspected, use = subject(name)
    faults = failing_imports(inspected)
    print(f"{name:<32} inspect: {'fails' if faults else 'loads'}  import: {'loads' if use.imports else 'fails'}")
    assert bool(faults) != use.imports, (faults, use.errors)
    assert use.imports or any(CASES[name].fault in fault["cause"] for fault in faults), faults
    if CASES[name].verdict:
        assert use.imports == (not CASES[name].fault), use.errors


@pytest.mark.parametrize("name", CASES)
def test_kernels_launch_as_inspect_says(subject, name):
    _, inspected, use = subject(name)
    [said] = inspected["verdicts"]
    print(f"{name:<32} inspect: {said['verdict']:<8} GPU: {use.verdict}")
    assert said["verdict"] == use.verdict, (said, use.errors)
    assert CASES[name].verdict in (use.verdict, None)


def test_no_package_of_this_python_is_refused_wrongly(cuda):
    site = Path(find_spec("torch").origin).parents[1]
    inspected = json.loads(gpuimg("inspect", site, "--json").stdout)
    assert inspected["loading"]["packages"]
    assert [fault for fault in failing_imports(inspected) if imports_here(fault["module"])] == []


@pytest.mark.parametrize("name", CASES)
def test_the_final_check_passes_only_what_imports(subject, name, gpu, cuda):
    venv, _, use = subject(name)
    checked = final_check(venv, gpu.arch, cuda, "--packages", "ops")
    assert (checked.returncode == 0) == use.imports, checked.stderr


def test_the_final_check_refuses_another_arch_and_another_cuda(original, gpu):
    checked = final_check(original, f"{gpu.arch};3.0", "9.2")
    assert re.findall(r"lacks a requested arch, ([0-9.]+)", checked.stderr) == ["3.0"]
    assert "not 9.2" in checked.stderr


def test_the_final_check_finds_the_libraries_of_the_official_wheel(original, gpu, cuda):
    pattern = r"nvidia[-_](cudnn|cufile|cusparselt|nccl|nvshmem)\b"
    installed = ((re.match(pattern, package.name), package.version) for package in with_dependencies("torch"))
    official = [f"{match[1]}={release}" for match, release in installed if match]
    checked = final_check(original, gpu.arch, cuda, "--features", "cudnn", "nccl", "--official", *official)
    print(checked.stdout, *official)
    assert checked.returncode == 0, checked.stderr
    assert "lacks nccl 99.0.0" in final_check(original, gpu.arch, cuda, "--official", "nccl=99.0.0").stderr


def test_the_final_check_sees_without_a_gpu_what_torch_has_on_one(original, gpu, cuda):
    on_the_gpu = original.run("-c", "import torch; torch.cuda.init(); print(*torch.cuda.get_arch_list())", gpus=[gpu])
    assert on_the_gpu.returncode == 0, on_the_gpu.stderr
    assert f" CUDA {cuda} {on_the_gpu.stdout}" in final_check(original, gpu.arch, cuda).stdout


@pytest.mark.parametrize(("name", "passes"), [("sound", True), ("torch_without_its_own_library", False)])
def test_the_self_test_agrees_with_the_final_check(subject, name, passes, gpu):
    done = gpuimg("doctor", "--json", "--gpu", gpu.uuid, "--python", subject(name).venv.python)
    self_test = Report(done.returncode, done.stdout).checks["self-test"]
    assert ("passed" in self_test["summary"]) == passes, done.stdout
