"""An extension that needs torch to be installed, and reads the variables that torch's extension builder does."""

import os
import subprocess
import sys
from pathlib import Path

import torch
from setuptools import setup

if "bdist_wheel" in sys.argv:
    Path("small_extension").mkdir()
    Path("small_extension/__init__.py").write_text(f"built_against = {torch.__version__!r}\n")
    codes = [arch.replace(".", "").removesuffix("+PTX") for arch in os.environ["TORCH_CUDA_ARCH_LIST"].split(";")]
    targets = [f"-gencode=arch=compute_{code},code=sm_{code}" for code in codes]
    nvcc = os.environ["PYTORCH_NVCC"].split()
    subprocess.run([*nvcc, *targets, "-Xcompiler=-fPIC", "-c", "scale.cu", "-o", "scale.o"], check=True)
    subprocess.run(["nvcc", *targets, "--shared", "scale.o", "-o", "small_extension/_C.so"], check=True)

setup(
    name="small-extension",
    version="1.0",
    packages=["small_extension"] if Path("small_extension").exists() else [],
    package_data={"small_extension": ["*.so"]},
    install_requires=["torch"],
)
