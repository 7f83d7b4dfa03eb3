"""Programs that launch a kernel, built by nvcc for chosen targets, and what a GPU makes of them."""

import os
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

from gpuimg.gpus.assignment import Assignment
from tests.kernels.conftest import gencode
from tests.lab.programs import need

SOURCE = Path(__file__).with_name("launch.cu")
# Each entry is one program's targets. {own} is the GPU's compute capability.
TARGETS = {
    "machine code": ["sm_{own}", "sm_61", "sm_75", "sm_80", "sm_86", "sm_89", "sm_90", "sm_100", "sm_103", "sm_120"],
    "PTX": ["compute_{own}", "compute_75", "compute_90", "compute_120"],
    "one chip or family": ["sm_90a", "compute_90a", "sm_100a", "sm_100f", "compute_100f", "sm_120f"],
    "several": ["sm_75 compute_75", "sm_75 sm_{own}", "sm_75 sm_89", "sm_80 compute_90", "sm_{own} compute_{own}"],
}
# Any other error would be a fault of the machine, and would prove nothing about the program's code.
_NO_CODE = re.compile(r"refused: cudaError(NoKernelImageForDevice|UnsupportedPtxVersion|InvalidDeviceFunction)")


@cache
def nvcc_path():
    """The machine's own compiler comes first, since it is likelier to suit the driver."""
    return shutil.which("nvcc") or shutil.which("/usr/local/cuda/bin/nvcc") or need("cuda/bin/nvcc")


def targets_for(kind, arch):
    """The entries of a kind, less those that this nvcc cannot build."""
    manual = subprocess.check_output([nvcc_path(), "--help"], text=True)
    known = set(re.findall(r"'((?:sm|compute)_\w+)'", manual))
    entries = dict.fromkeys(entry.format(own=f"{arch.major}{arch.minor}") for entry in TARGETS[kind])
    return [entry for entry in entries if known.issuperset(entry.split())]


def build_programs(entries, folder):
    """Build a program for each entry, and return them by entry."""

    def build(entry):
        program = folder / entry.replace(" ", "+")
        subprocess.run([nvcc_path(), *gencode(*entry.split()), SOURCE, "-o", program], check=True)
        return program

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return dict(zip(entries, pool.map(build, entries), strict=True))


def observe(program, gpu):
    """Say in `inspect`'s words how a program fares on a GPU. If no verdict fits, return what it printed."""
    said = _launch(program, gpu, compiles_ptx=True)
    if said != "launched":
        return "missing" if _NO_CODE.fullmatch(said) else said
    said = _launch(program, gpu, compiles_ptx=False)
    if said == "launched":
        return "native"
    return "jit" if _NO_CODE.fullmatch(said) or said.endswith("cudaErrorJitCompilationDisabled") else said


def _launch(program, gpu, *, compiles_ptx):
    env = {name: value for name, value in os.environ.items() if not name.startswith("CUDA_")}
    # With eager loading, missing code could fail the first CUDA call instead of the launch.
    env |= {"CUDA_MODULE_LOADING": "LAZY", "CUDA_CACHE_DISABLE": "1"} | Assignment((gpu,)).process_variables()
    if not compiles_ptx:
        env["CUDA_DISABLE_PTX_JIT"] = "1"
    done = subprocess.run([program], env=env, capture_output=True, text=True, check=False)
    return done.stdout.strip() or f"exit code {done.returncode}: {done.stderr.strip()}"
