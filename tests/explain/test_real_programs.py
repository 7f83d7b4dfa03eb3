"""The catalogue against what real shells, compilers, pip, uv and torch say today."""

import subprocess
import sys
import traceback
import zipfile
from importlib import import_module

import pytest
import torch
from torch.nn import functional
from torch.utils.cpp_extension import _get_cuda_arch_flags

from gpuimg.explain import explain_text
from tests.lab.programs import need, need_system


def cause_of_running(*command, **options):
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False, **options)
    return [finding.id for finding in explain_text(done.stdout)] or done.stdout


def cause_of_calling(function):
    with pytest.raises(Exception) as raised:  # noqa: PT011
        function()
    log = "".join(traceback.format_exception(raised.value))
    return [finding.id for finding in explain_text(log)] or log


@pytest.mark.parametrize("shell", ["sh", "bash"])
@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("CUDA_VISIBLE_DEVICES= 1 true", "visible-devices-space"),
        ("CUDA_VISIBLE_DEVICES = 1 true", "visible-devices-space"),
        ("export CUDA_VISIBLE_DEVICES= 0,1", "visible-devices-space"),
        ("export TORCH_CUDA_ARCH_LIST=8.0;8.6+PTX", "arch-list-unquoted"),
        ("PATH=; nvcc", "nvcc-missing"),
        ("PATH=; g++", "host-compiler-missing"),
        ("cat /etc/passwd >/dev/full", "disk-full"),
    ],
)
def test_shells(shell, line, cause):
    assert cause_of_running(need_system(shell), "-c", line) == [cause]


def test_pip():
    assert cause_of_running(sys.executable, "-m", "pip", "install", "--no-index", "--cuda-archs=8.6") == [
        "pip-cuda-archs"
    ]


def write_wheel(folder, name, version, tag="py3-none-any", metadata=""):
    with zipfile.ZipFile(folder / f"{name}-{version}-{tag}.whl", "w") as wheel:
        fields = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{metadata}\n"
        wheel.writestr(f"{name}-{version}.dist-info/METADATA", fields)
    return folder / wheel.filename


@pytest.mark.parametrize(
    ("requirements", "cause"),
    [
        ("absent", "no-matching-wheel"),
        ("base==3", "no-matching-wheel"),
        ("base>2", "no-matching-wheel"),
        ("base==2\naddon", "requirements-conflict"),
        ("old", "wheel-for-other-python"),
        ("future", "wheel-for-other-python"),
        ("windows", "wheel-for-other-platform"),
    ],
)
def test_uv(tmp_path, requirements, cause):
    write_wheel(tmp_path, "base", "1")
    write_wheel(tmp_path, "base", "2")
    write_wheel(tmp_path, "addon", "1", metadata="Requires-Dist: base==1")
    write_wheel(tmp_path, "old", "1", tag="cp37-cp37m-linux_x86_64")
    write_wheel(tmp_path, "future", "1", metadata="Requires-Python: >=3.99")
    write_wheel(tmp_path, "windows", "1", tag="py3-none-win_amd64")
    uv = [sys.executable, "-m", "uv", "pip", "compile", "--no-config", "--no-cache", "--python", sys.executable]
    assert cause_of_running(*uv, "--no-index", "--find-links", tmp_path, "-", input=requirements) == [cause]


@pytest.mark.parametrize(
    ("source", "option", "cause"),
    [("#include <absent.h>", "-c", "header-missing"), ("int main() {}", "-labsent", "linker-library-missing")],
)
def test_the_c_compiler(tmp_path, source, option, cause):
    assert cause_of_running(need_system("cc"), "-xc", "-", option, input=source, cwd=tmp_path) == [cause]


@pytest.mark.parametrize(
    ("option", "cause"),
    [("-arch=sm_61", "nvcc-unsupported-arch"), ("-Xcompiler=-U__GNUC__,-D__GNUC__=99", "host-compiler-too-new")],
)
def test_nvcc(tmp_path, option, cause):
    (tmp_path / "empty.cu").touch()
    assert cause_of_running(need("cuda/bin/nvcc"), "-E", "-o", "out", option, "empty.cu", cwd=tmp_path) == [cause]


@pytest.mark.parametrize(
    ("version", "arch", "cause"), [("9.9", "sm_80", "ptxas-too-old"), ("8.0", "sm_61", "nvcc-unsupported-arch")]
)
def test_ptxas(tmp_path, version, arch, cause):
    (tmp_path / "empty.ptx").write_text(f".version {version}\n.target {arch}\n")
    assert cause_of_running(need("cuda/bin/ptxas"), f"--gpu-name={arch}", "empty.ptx", cwd=tmp_path) == [cause]


def test_checkpoints(tmp_path):
    torch.save({"folder": tmp_path}, tmp_path / "objects.pt")
    (tmp_path / "pointer.pt").write_text("version https://git-lfs.github.com/spec/v1\n")
    assert cause_of_calling(lambda: torch.load(tmp_path / "objects.pt")) == ["checkpoint-holds-objects"]
    assert cause_of_calling(lambda: torch.load(tmp_path / "pointer.pt")) == ["model-file-damaged"]


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ("8.0,8.6", "arch-list-commas"),
        ("86", "arch-list-spelling"),
        ("8.0; 8.6", "arch-list-empty-entry"),
        ("10.1", "arch-newer-than-torch"),
        ("19.0", "arch-newer-than-torch"),
        ('"8.6"', "arch-list-invalid"),
        ("", "arch-list-unset"),
    ],
)
def test_torchs_arch_list(monkeypatch, value, cause):
    monkeypatch.setenv("TORCH_CUDA_ARCH_LIST", value)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    assert cause_of_calling(_get_cuda_arch_flags) == [cause]


SCORES = torch.full((1, 3), 2.0)
MISTAKES = {
    "assert-label": lambda: functional.cross_entropy(SCORES, torch.tensor([3])),
    "assert-embedding": lambda: functional.embedding(torch.tensor([3]), SCORES),
    "assert-bce": lambda: functional.binary_cross_entropy(SCORES, SCORES / 2),
    "assert-sampling": lambda: torch.multinomial(-SCORES, 1),
    "assert-bernoulli": SCORES.bernoulli,
    "dtype-mismatch": lambda: torch.nn.Linear(3, 1)(SCORES.double()),
    "dtype-not-implemented": lambda: SCORES.bool().softmax(0),
    "host-out-of-memory": lambda: torch.empty(1 << 60, dtype=torch.uint8),
    "torch-name-missing": lambda: import_module("torch._six"),
    "torch-idiom-removed": lambda: SCORES.sum().data[0],
    "torch-function-removed": lambda: torch.symeig(SCORES),
    "rendezvous-not-launched": lambda: torch.distributed.init_process_group("gloo"),
}


@pytest.mark.parametrize("cause", MISTAKES)
def test_torch(cause):
    assert cause_of_calling(MISTAKES[cause]) == [cause]


@pytest.mark.parametrize(
    ("statement", "successor"),
    [
        ("from torch._six import inf", "math.inf"),
        ("torch.rfft", "torch.fft.rfft"),
        ("from torch._utils import _accumulate", "itertools.accumulate"),
        ("from torch.autograd.gradcheck import zero_gradients", "grad.zero_()"),
        ("import torch.utils.ffi", "torch.utils.cpp_extension"),
    ],
)
def test_names_that_torch_has_removed(statement, successor):
    with pytest.raises((ImportError, AttributeError)) as raised:
        exec(statement)
    (finding,) = explain_text("".join(traceback.format_exception(raised.value)))
    assert successor in finding.fix


def test_torchs_warning_about_a_card_that_it_has_no_kernels_for(monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "Tesla P40")
    with pytest.warns(UserWarning, match="P40") as warned:
        torch.cuda._warn_unsupported_code(0, 61, [75, 80])
    assert "--archs 6.1" in explain_text(str(warned[0].message))[0].fix
