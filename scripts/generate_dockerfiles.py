"""Write the Dockerfiles in dockerfiles/. A test fails when they are stale."""

from pathlib import Path

import gpuimg
from gpuimg.files import write_file

FOLDER = Path(__file__).parents[1] / "dockerfiles"
WANTED = {
    "torch-pascal": ("torch", "pascal", "source"),
    "torch-volta-turing": ("torch", "volta,turing", "source"),
    "torch-ampere": ("torch", "ampere", "source"),
    "torch-ada": ("torch", "ada", "source"),
    "torch-hopper": ("torch", "hopper", "source"),
    "torch-blackwell": ("torch", "blackwell", "source"),
    "torch-wheel": ("torch", "common", "wheel"),
    "vllm-ampere": ("vllm", "ampere", "source"),
    "ollama-pascal": ("ollama", "pascal", "source"),
    "comfyui-pascal": ("comfyui", "pascal", "source"),
    "comfyui-wheel": ("comfyui", "common", "wheel"),
}


def generated():
    return {
        f"{name}.Dockerfile": gpuimg.render(gpuimg.plan(archs, profile=profile, method=method))
        for name, (profile, archs, method) in WANTED.items()
    }


if __name__ == "__main__":
    for name, text in generated().items():
        write_file(FOLDER / name, text)
