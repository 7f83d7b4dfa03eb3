"""`bench` and `bench cifar10` on the host, with the real worker."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from gpuimg.bench.quick import used_tensor_cores
from tests.lab.nvml import RTX_3090

BRIEFLY = ("--batch-size", "2", "--epochs")


def test_the_quick_benchmark_on_the_cpu(cli):
    result = json.loads(cli("bench", "--gpu", "none", "--json").out)
    assert [(each["precision"], each["test"], each["tensor_cores"]) for each in result["measurements"]] == [
        ("fp32", test, None) for test in ("matmul", "convolution", "training")
    ]
    assert all(each["rate"] > 0 for each in result["measurements"])
    assert result["startup_seconds"] > result["first_kernel_seconds"] > 0


@pytest.mark.parametrize(
    ("kernel", "expected"),
    [
        ("volta_fp16_s884gemm_fp16_128x128_ldg8_f2f_nn", True),
        ("turing_h1688gemm_256x128_ldg8_nn", True),
        ("ampere_bf16_s16816gemm_bf16_128x128_ldg8_f2f_stages_32x5_nn", True),
        ("cutlass_80_tensorop_s1688gemm_128x128_16x5_nn_align4", True),
        ("sm80_xmma_gemm_tf32f32_tf32f32_f32_nn_n_tilesize128x128x16_stage4_warpsize2x2x1_tensor16x8x8", True),
        ("sm90_xmma_gemm_f16f16_f16f32_f32_nn_n_tilesize128x128x64_warpgroupsize1x1x1_execute", True),
        ("nvjet_hsh_256x128_64x4_1x2_h_bz_coopA_NNT", True),
        ("sm80_xmma_gemm_f32f32_f32f32_f32_nn_n_tilesize128x128x8_stage3_warpsize2x2x1_ffma_aligna4_alignc4", False),
        ("cutlass_80_simt_sgemm_256x128_8x4_nn_align1", False),
        ("volta_fp16_sgemm_fp16_128x128_nn", False),
        ("ampere_sgemm_128x64_nn", False),
        ("a_kernel_of_the_future", None),
    ],
)
def test_tensor_cores_are_told_by_the_kernels_names(kernel, expected):
    assert used_tensor_cores(["Memset (Device)", kernel]) is expected


def test_a_run_is_saved_with_its_gpu_cost_and_energy(cli, nvml, python_on_cpu, tiny_data, tmp_path):
    where = ("--gpu", "GPU-3a23", "--python", python_on_cpu, "--data", tiny_data, "-o", tmp_path / "run.tsv")
    prices = ("--cost-per-hour", 3600, "--cost-per-kwh", 3.6e6)
    result = json.loads(cli("bench", "cifar10", *where, *prices, *BRIEFLY, 9, "--target", 0, "--json").out)
    seconds = result["seconds_to_target"]
    assert (result["epochs"], result["peak_watts"], result["cost"]) == (1, 100, pytest.approx(seconds))
    assert result["energy_cost"] == pytest.approx(100 * seconds, abs=50)  # in joules, at a steady 100 W
    description = json.loads((tmp_path / "run.json").read_text())
    assert [description[key] for key in ("version", "hardware", "costPerHour")] == ["v1.0", RTX_3090.name, 3600]
    ours = description["misc"]["gpuimg"]
    assert (ours["gpu"]["uuid"], ours["driver"], ours["data"]["train_images"]) == (RTX_3090.uuid, "580.65.06", 10)
    [reported] = json.loads(cli("bench", "report", result.pop("log"), "--json").out)["runs"]
    assert {"version": 1, **reported} == pytest.approx(result, abs=1e-5)
    assert "exists already" in cli("bench", "cifar10", *where).err


def test_a_run_that_misses_says_so(cli, tiny_data, tmp_path):
    done = cli("bench", "cifar10", "--gpu", "none", "--data", tiny_data, "-o", tmp_path, *BRIEFLY, 1)
    assert done.out.startswith("resnet9 on CPU missed 94% in 1 epoch")
    assert done.out.endswith("It has no time.\n")


def test_ctrl_c_keeps_the_finished_epochs_and_ends_the_worker(tiny_data, tmp_path):
    options = ["--gpu", "none", "--data", tiny_data, "-o", tmp_path / "run.tsv", "--target", "100", *BRIEFLY, "9999"]
    with subprocess.Popen(
        [sys.executable, "-m", "gpuimg", "bench", "cifar10", *options],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),  # noqa: PLW1509
    ) as process:
        assert any(line.startswith("epoch  1") for line in process.stderr)
        worker = int(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text())
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == 130
    assert (tmp_path / "run.tsv").read_text().startswith("epoch\thours\ttop1Accuracy\n1\t")
    with pytest.raises(ProcessLookupError):
        os.kill(worker, 0)


def test_a_gpu_that_torch_cannot_use_is_a_failure_and_never_a_cpu_result(cli, nvml):
    done = cli("bench", "--gpu", "GPU-3a23")
    assert (done.code, done.out) == (1, "")
    assert "The benchmark failed" in done.err


def test_a_python_without_torch(cli, tmp_path):
    (tmp_path / "bare").write_text(f'#!/bin/sh\nexec "{sys.executable}" -I -S "$@"\n')
    (tmp_path / "bare").chmod(0o755)
    done = cli("bench", "--gpu", "none", "--python", tmp_path / "bare")
    assert (done.code, "has no torch" in done.err) == (1, True)


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("", "--gpu is missing"),
        ("--gpu 0,1", "measures one GPU"),
        ("--gpu all", "measures one GPU"),
        ("--gpu 0 --via cdi", "Add --image"),
        ("--gpu 0 cifar10", "go after its name"),
        ("cifar10 --gpu 0 --model vgg", "resnet9, resnet18, resnet34"),
        ("cifar10 --gpu 0 --precision int8", "no precision 'int8'"),
        ("cifar10 --gpu 0 --data nowhere", "Cannot read nowhere"),
    ],
)
def test_bad_input(cli, nvml, words, complaint):
    done = cli("bench", *words.split())
    assert (done.code, done.out) == (2, "")
    assert complaint in done.err
