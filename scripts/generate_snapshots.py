"""Write tests/snapshots/: what `generate` prints for the example machine. A test fails when that changes.

Read the diff before committing one. Other arguments for a container, or another `gpuimg.spec`, replace what users
have running the next time that they apply an unchanged file.
"""

import io
import os
import shlex
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from unittest.mock import patch

from gpuimg.cli.main import main

ROOT = Path(__file__).parents[1]
TORCH = "torch --image registry.example/mine:1"
ON_ONE_MACHINE = [
    "vllm --gpu GPU-3a23 --min-memory 24GB --model maker/model -e HF_TOKEN=x -- --max-model-len 4096",
    "vllm --gpu 0,1 --via cdi --shm-size 24GB",
    "ollama --gpu 1,0 --via runtime --model tiny --port 11435 --bind 0.0.0.0",
    "comfyui --gpu MIG-5d0b --data /srv/art --user 5:6",
    f"{TORCH} --gpu auto -e A=b -e PASSED -v cache:/cache:ro -- python train.py",
    f"{TORCH} --gpu none",
]
ON_A_CLUSTER = [
    "vllm --gpu GPU-3a23 --storage 200Gi --memory 32g -e VLLM_API_KEY=x",
    "vllm --gpu auto:6 --min-memory 40GB",
    "ollama --gpu 1,0 --via hami --model tiny",
    "ollama --gpu GPU-91c7 --via runtime --node n1",
    "comfyui --gpu none --image registry.example/art:1 --kind pod",
    f"{TORCH} --gpu MIG-5d0b --storage none -- python train.py",
    f"{TORCH} --gpu auto:4 --each --via count --archs 8.0 -v results:/out -- work {{rank}}",
]
CASES = {
    "docker": ON_ONE_MACHINE,
    "podman": [case for case in ON_ONE_MACHINE if "runtime" not in case and "--data" not in case],
    "compose": ON_ONE_MACHINE,
    "systemd": [*ON_ONE_MACHINE, "--service ollama --gpu 1,0 -e A=b"],
    "env": ["--gpu 1,0", "--gpu none", "vllm --gpu 0", "ollama --gpu 2:0"],
    "k8s": ON_A_CLUSTER,
    "helm": ON_A_CLUSTER,
}


def output_of(command: str) -> str:
    alone = {"GPUIMG_INVENTORY": str(ROOT / "examples/inventory.json"), "HF_HUB_OFFLINE": "1", "GPUIMG_ENGINE": ""}
    alone |= {"DOCKER_HOST": "unix:///dev/null", "XDG_CONFIG_HOME": os.devnull}
    with patch.dict(os.environ, alone), redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
        try:
            main(shlex.split(command))
        except SystemExit as ended:
            if ended.code:
                raise RuntimeError(err.getvalue()) from ended
    return f"$ gpuimg {command}\n{out.getvalue()}"


def snapshot(form: str) -> str:
    return "\n".join(output_of(f"generate {form} {case}") for case in CASES[form])


def path_of(form: str) -> Path:
    return ROOT / f"tests/snapshots/{form}.txt"


if __name__ == "__main__":
    for form in CASES:
        path_of(form).write_text(snapshot(form))
