"""An image of the user's own is checked against the cluster's GPU, where the local engine has it."""

import subprocess

from gpuimg import labels
from tests.cluster.conftest import IMAGE
from tests.lab.gpu_engine import GpuEngine
from tests.lab.programs import need


def test_its_kernels_decide_which_gpus_it_may_have(site, deploy, tmp_path, monkeypatch):
    old, _ = site.add_dra("old", product="Tesla P40", arch="6.1")
    site.add_dra("new", product="NVIDIA H100", arch="9.0")
    suited, _ = site.add_dra("right", product="NVIDIA A10", arch="8.6")
    job = ("torch", "--image", IMAGE, "--dry-run", "--", "work")
    assert "were not checked" in deploy("--gpu", old.uuid, *job).err

    (tmp_path / "kernel.cu").write_text("__global__ void add(float *x) { x[0] += 1; }")
    nvcc = [need("cuda/bin/nvcc"), "-gencode=arch=compute_86,code=sm_86", "-c", "kernel.cu", "-o", "kernel.o"]
    subprocess.run(nvcc, cwd=tmp_path, check=True)
    subprocess.run(["cc", "-shared", "-o", "library.so", "kernel.o"], cwd=tmp_path, check=True)
    with GpuEngine(tmp_path) as engine:
        files = {"torch/lib/libtorch_cuda.so": (tmp_path / "library.so").read_bytes()}
        engine.add_image(IMAGE, f"LABEL {labels.ARCHS}=8.6", files=files)
        monkeypatch.setenv("DOCKER_HOST", engine.host)
        assert "gpuimg build --archs 6.1" in deploy("--gpu", old.uuid, *job, code=1).err
        assert suited.uuid[:12] in deploy("--gpu", "auto", *job).out
