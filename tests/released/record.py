"""Record what a release stores, for later ones to open. Run it once, as root, in a checkout of that release.

    python -m tests.released.record

Then add its folder to RELEASES. Where two releases have one version, the later one's folder is named by its commit.
The folder must already hold the files that a user writes: gpuimg.yaml, profile.yaml and gpuimg/tables.yaml.
"""

import json
import os
import re
import subprocess
import tempfile
from pathlib import Path

import gpuimg
from gpuimg import labels
from gpuimg.bench.runs import Epoch, Run, save_run
from gpuimg.kernels.paths import inspect_path
from gpuimg.kernels.verdict import essentials
from tests.lab.programs import ROOT, need
from tests.run.conftest import A, Machine, add_stand_in

FOLDER = Path(__file__).with_name(gpuimg.__version__)
VALUES = {
    "server": ["vllm", "--gpu", A, "--storage", "1500m", "--memory", "32g", "--", "--max-model-len", "4096"],
    "own": [FOLDER / "profile.yaml", "--gpu", "auto:2", "--via", "count", "--min-memory", "20GB"],
    "job": [
        "torch",
        "--gpu",
        "auto:4",
        "--each",
        "--storage=none",
        "--image",
        "registry.example/mine:1",
        "--",
        "work",
        "{rank}",
    ],
}


def save(name, content):
    (FOLDER / name).write_text(content if isinstance(content, str) else json.dumps(content, indent=2) + "\n")


def record_containers(machine):
    for app in ("vllm", "ollama"):
        add_stand_in(machine, app)
    machine.gpuimg("run", "-f", FOLDER / "gpuimg.yaml", check=True)
    save("container-labels.json", {name: machine.inspect(name)["Config"]["Labels"] for name in machine.names()})
    save("volumes.json", sorted(machine.docker("volume", "ls", "--quiet").split()))
    save("ps.json", machine.gpuimg("ps", "--json", check=True).stdout)
    save("inventory.json", machine.gpuimg("gpus", "--json", check=True).stdout)
    machine.clear()


def record_image_labels(folder):
    """Those of the Dockerfile, and the one that `build` adds once it has read the image's kernels."""
    dockerfile = gpuimg.render(gpuimg.plan("6.1", profile="ollama", cuda="12.6"))
    (folder / "kernel.cu").write_text("__global__ void add(float *x) { x[0] += 1; }")
    nvcc = [need("cuda/bin/nvcc"), "-gencode=arch=compute_86,code=sm_86", "-c", "kernel.cu", "-o", "kernel.o"]
    subprocess.run(nvcc, cwd=folder, check=True)
    subprocess.run(["cc", "-shared", "-o", "libggml-cuda.so", "kernel.o"], cwd=folder, check=True)
    kernels = essentials(inspect_path(folder / "libggml-cuda.so")).to_text().replace(f"{folder}/", "")
    built = dockerfile.replace("=$TORCH_CUDA_ARCH_LIST", "=6.1")  # The builder fills in this argument.
    written = dict(re.findall(r"""(gpuimg\.\w+)=["']?([^"'\s]+)""", built))
    save("image-labels.json", written | {labels.KERNELS: kernels})


def record_cluster_objects(machine):
    (FOLDER / "chart").mkdir(exist_ok=True)
    for name, args in VALUES.items():
        values = machine.gpuimg("generate", "helm", "--name", name, *args, check=True).stdout
        save(f"chart/{name}.values.yaml", values)
        template = [need("bin/helm"), "template", name, ROOT / "helm/gpuimg", "--values=-"]
        save(f"chart/{name}.yaml", machine.run(*template, input=values, check=True).stdout)
    save("job.yaml", machine.gpuimg("generate", "k8s", *VALUES["job"], check=True).stdout)


def record_result():
    epochs = (Epoch(1, 30.5, 81.25, 9000.0, 340.0), Epoch(2, 61.0, 94.5, 18000.0, 350.0))
    details = {"precision": "mixed", "torch": "2.13.0"}
    run = Run("result", epochs, 94.0, "resnet9", "NVIDIA GeForce RTX 3090", 1.2, 0.3, details)
    save_run(run, FOLDER / "result.tsv", "2026-01-01")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, Machine(Path(scratch)) as machine:
        os.environ |= {"HF_HUB_OFFLINE": "1", "GPUIMG_CACHE": f"{scratch}/cache", "GPUIMG_LOCKS": f"{scratch}/locks"}
        record_containers(machine)
        record_image_labels(Path(scratch))
        record_cluster_objects(machine)
        record_result()
