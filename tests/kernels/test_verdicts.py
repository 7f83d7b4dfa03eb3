"""The rules, on reports shaped like those of real releases."""

import json
from dataclasses import replace

import pytest

from gpuimg.cuda.arch import Arch
from gpuimg.cuda.version import Version
from gpuimg.errors import GpuimgError
from gpuimg.kernels.report import Library, Report, Skipped
from gpuimg.kernels.roles import rule_for
from gpuimg.kernels.verdict import essentials, judge

SITE = "usr/lib/python3/site-packages/"


def library(path, *files, **details):
    """`files` are pairs like (475, "sm_80 sm_86")."""
    units = {tuple(sorted(codes.split())): count for count, codes in files}
    return Library(path, units, {}, {code: 1000 for unit in units for code in unit}, **details)


def verdict(arch, *libraries, driver=None, **report):
    return judge(Report(libraries, **report), Arch.parse(arch), driver and Version.parse(driver))


TORCH = library(SITE + "torch/lib/libtorch_cuda.so", (416, "sm_75 sm_80"), (59, "sm_75 sm_80 sm_103f"), cuda=13)
LINALG = library(SITE + "torch/lib/libtorch_cuda_linalg.so", (65, "sm_80"))
SPARSE = library(SITE + "nvidia/cusparselt/lib/libcusparseLt.so.0", (496, "sm_100"), (18, "sm_80"))
VLLM = library(SITE + "vllm/_C_stable_libtorch.abi3.so", (55, "sm_75 sm_80 sm_90"), (40, "sm_90a"), (14, "sm_80"))
FLASH_3 = library(SITE + "vllm/vllm_flash_attn/_vllm_fa3_C.abi3.so", (192, "sm_90a"))
OLLAMA = (
    library("usr/lib/ollama/cuda_v12/libggml-cuda.so", (130, "compute_50 sm_61 sm_86"), cuda=12, ptx=(8, 7)),
    library("usr/lib/ollama/cuda_v13/libggml-cuda.so", (130, "compute_75"), cuda=13, ptx=(9, 0)),
)


def test_a_gap_in_the_main_library_is_an_error_with_the_mending_command():
    found = verdict("6.1", TORCH, LINALG, SPARSE)
    assert (found.verdict, found.libraries, found.finding.severity) == ("missing", (TORCH.path,), "error")
    assert found.cause == "libtorch_cuda.so has no code for 6.1; it is built for 7.5, 8.0."
    assert found.fix.endswith("gpuimg build --archs 6.1 --method auto")


def test_a_gap_in_another_library_is_a_warning_and_nvidias_do_not_count():
    found = verdict("7.5", TORCH, LINALG, SPARSE)
    assert (found.verdict, found.libraries, found.finding.severity) == ("partial", (LINALG.path,), "warning")
    assert verdict("8.9", TORCH, LINALG, SPARSE).finding is None


def test_stray_code_is_no_support():
    found = verdict("10.3", TORCH)
    assert found.verdict == "missing"
    assert "only 59 of 475 files" in found.cause


def test_code_for_single_chips_refuses_no_other():
    assert [verdict(arch, VLLM, FLASH_3).verdict for arch in ("7.5", "8.6", "9.0")] == ["native"] * 3


def test_vllms_video_decoder_does_not_count():
    video = library(SITE + "PyNvVideoCodec/PyNvVideoCodec_130.so", (3, "compute_75"))
    assert verdict("9.0", VLLM, video).verdict == "native"


def test_vllm_needs_its_own_library_as_well_as_torchs():
    blackwell_torch = library(TORCH.path, (475, "sm_61 sm_120"))
    assert verdict("12.0", blackwell_torch, VLLM).fix.endswith("gpuimg build vllm --archs 12.0 --method auto")
    assert "gpuimg build" not in verdict("6.1", blackwell_torch, VLLM).fix


@pytest.mark.parametrize(
    ("arch", "driver", "expected"),
    [("6.1", "570.86", "native"), ("8.6", "550.54", "native"), ("5.2", "570.86", "jit"), ("5.2", "550.54", "missing"),
     ("12.0", "570.86", "jit"), ("3.7", None, "missing")],
)  # fmt: skip
def test_one_usable_back_end_is_enough(arch, driver, expected):
    assert verdict(arch, *OLLAMA, driver=driver).verdict == expected


def test_the_fix_names_the_oldest_driver_that_would_do():
    assert verdict("12.0", *OLLAMA, driver="550.54").fix.startswith("Upgrade the driver to 570 or newer")


def test_a_forward_compatibility_driver_turns_a_refusal_into_a_doubt():
    assert verdict("8.0", TORCH, driver="535.54").verdict == "missing"
    assert verdict("8.0", TORCH, driver="535.54", compat_driver="580.65.06").verdict == "unknown"
    assert verdict("8.0", TORCH, driver="535.54", compat_driver="570.86.10").verdict == "missing"
    assert verdict("6.1", TORCH, driver="535.54", compat_driver="580.65.06").verdict == "missing"


def test_a_second_torch_that_runs_rules_out_a_refusal_unless_it_is_only_cached():
    second = library("opt/old/torch/lib/libtorch_cuda.so", (400, "sm_61"))
    assert verdict("6.1", TORCH, second).verdict == "partial"
    cached = replace(second, path="root/.cache/uv/archive-v0/x/torch/lib/libtorch_cuda.so")
    assert [verdict(arch, TORCH, cached).verdict for arch in ("6.1", "8.0")] == ["missing", "native"]


def test_extensions_alone_are_missing_only_if_none_runs():
    wheel = library("sage/_sm80.so", (3, "sm_80")), library("sage/_sm90.so", (9, "sm_90a"))
    assert [verdict(arch, *wheel).verdict for arch in ("7.5", "8.0")] == ["missing", "partial"]
    assert "TORCH_CUDA_ARCH_LIST=7.5" in verdict("7.5", *wheel).fix


@pytest.mark.parametrize(
    ("folder", "is_rebuilt"), [("usr/lib/x86_64-linux-gnu/", False), ("/usr/lib64/", False), ("lib/", True)]
)
def test_no_build_is_advised_for_a_library_of_the_system(folder, is_rebuilt):
    found = verdict("8.6", TORCH, library(folder + "libgloo_cuda.so.0", (2, "compute_70")))
    assert (found.verdict, "gpuimg build" in found.fix) == ("jit", is_rebuilt)


def test_an_extension_with_only_ptx_slows_the_start():
    found = verdict("8.6", TORCH, library(SITE + "ext/_C.so", (2, "compute_70")))
    assert (found.verdict, found.libraries) == ("jit", (SITE + "ext/_C.so",))


def test_a_cudnn_that_dropped_the_gpu_is_named():
    pascal_torch = library(TORCH.path, (475, "sm_61"))
    cudnn = library("usr/lib/x86_64-linux-gnu/libcudnn_ops.so.9", (20, "sm_75"))
    assert verdict("6.1", pascal_torch, cudnn).libraries == (cudnn.path,)
    older = library(SITE + "nvidia/cudnn/lib/libcudnn_ops.so.9", (20, "sm_60"))
    assert verdict("6.1", pascal_torch, cudnn, older).verdict == "native"
    assert verdict("6.1", cudnn, SPARSE).verdict == "unknown"


def test_a_lone_library_of_nvidias_is_judged_by_any_code_that_runs():
    assert [verdict(arch, SPARSE).verdict for arch in ("7.5", "8.0")] == ["missing", "native"]


def test_server_arm_code_may_run_on_jetson():
    assert verdict("8.7", replace(TORCH, cpu="arm64")).verdict == "unknown"
    assert verdict("8.7", replace(TORCH, cpu="arm64", cuda=12)).verdict == "missing"


def test_an_extension_that_may_not_run_leaves_the_answer_open():
    extension = library(SITE + "ext/_C.so", (9, "sm_80"), cuda=13)
    older_torch = replace(TORCH, cuda=12)
    assert verdict("8.0", older_torch, extension, driver="535.54").verdict == "partial"
    found = verdict("8.0", older_torch, extension, driver="535.54", compat_driver="580.65.06")
    assert (found.verdict, found.libraries) == ("unknown", (extension.path,))
    jetson_torch = library(TORCH.path, (475, "sm_87"), cpu="arm64")
    assert verdict("8.7", jetson_torch, replace(extension, cpu="arm64")).verdict == "unknown"


def test_an_unreadable_main_library_leaves_the_answer_open():
    assert verdict("8.0", LINALG, skipped=(Skipped(TORCH.path, "is cut short"),)).verdict == "unknown"


@pytest.mark.parametrize("home", ["home/nvidia/app", "opt/vllm/venv/lib/python3.12/site-packages/ext", "srv/ollama"])
def test_a_folders_name_does_not_excuse_a_library(home):
    assert rule_for(f"{home}/_kernels.so").role == "extension"


@pytest.mark.parametrize("libraries", [(TORCH, LINALG, SPARSE, VLLM, FLASH_3), OLLAMA, (SPARSE,), ()])
def test_a_label_gives_the_same_verdicts(libraries):
    report = Report(libraries, compat_driver="580.65.06")
    assert Report.from_text(report.to_text()) == report
    labelled = Report.from_text(essentials(report).to_text())
    for arch in map(Arch.parse, ("6.1", "7.5", "8.6", "9.0", "12.0")):
        assert judge(labelled, arch) == judge(report, arch)


def test_a_newer_label_asks_for_an_upgrade():
    with pytest.raises(GpuimgError, match="Upgrade gpuimg"):
        Report.from_text(json.dumps({"version": 2}))


@pytest.mark.parametrize("text", ["", "[]", "{}", "[" * 9999, Report((TORCH,)).to_text().replace("sm_75", "gfx90")])
def test_a_damaged_label_is_a_clear_error(text):
    with pytest.raises(GpuimgError, match="damaged"):
        Report.from_text(text)


def bitsandbytes(cuda, codes):
    return library(f"{SITE}bitsandbytes/libbitsandbytes_cuda{cuda}0.so", (1, codes), cuda=cuda, links_torch=False)


def test_of_bitsandbytes_builds_one_must_serve_and_it_is_the_one_for_torchs_cuda():
    builds = bitsandbytes(12, "sm_60 sm_75"), bitsandbytes(13, "sm_80 sm_120")
    alone = [verdict(arch, *builds).verdict for arch in ("5.2", "6.1", "12.0")]
    assert alone == ["missing", "native", "native"]
    assert [verdict(arch, TORCH, *builds).verdict for arch in ("7.5", "8.0")] == ["partial", "native"]


@pytest.mark.parametrize(
    ("path", "setting"),
    [
        ("onnxruntime/capi/libonnxruntime_providers_cuda.so", "CMAKE_CUDA_ARCHITECTURES=61"),
        ("faiss_gpu_cu12.libs/libfaiss.so", "CMAKE_CUDA_ARCHITECTURES=61"),
        ("spconv/core_cc.so", "CUMM_CUDA_ARCH_LIST=6.1"),
        ("warp/bin/warp.so", "code=sm_61"),
    ],
)
def test_what_does_not_link_torch_is_not_told_torchs_variable(path, setting):
    fix = verdict("6.1", library(SITE + path, (9, "sm_80"), links_torch=False)).fix
    assert (setting in fix, "TORCH" in fix) == (True, False)


def test_an_extension_is_named_with_its_package():
    first, second = (library(f"{SITE}xformers/{path}", (9, "sm_90")) for path in ("_C.so", "flash_attn_3/_C.so"))
    assert verdict("8.0", TORCH, second, first).cause.startswith("xformers/flash_attn_3/_C.so has no code")
