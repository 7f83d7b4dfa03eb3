#!/usr/bin/env python3
"""The final check of an image: torch is what was asked for, and everything that was built for it loads."""

from __future__ import annotations

import argparse
import csv
import ctypes
import importlib
import os
import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from importlib.metadata import distribution
from inspect import isbuiltin
from operator import attrgetter
from pathlib import Path

import torch

# The driver comes from the host, so a build has none.
NEEDS_DRIVER = re.compile(r"libcuda\.so|libnvidia-|libnvcuvid|NVIDIA driver|No CUDA GPUs")
OPTIONAL = re.compile(r"torch/(?!lib/|_C\.)")  # such as _nccl_ep, which torch imports only when asked
FEATURES = {
    "cudnn": attrgetter("backends.cudnn.is_available"),
    "distributed": attrgetter("distributed.is_available"),
    "nccl": attrgetter("distributed.is_nccl_available"),
}


def cudnn_release() -> tuple[int, ...]:
    number = torch.backends.cudnn.version() or 0
    return number // 10000, number // 100 % 100, number % 100


# Whether torch has each library that an official wheel may have. Two must be no older than the wheel's release.
LIBRARIES: dict[str, Callable[[tuple[int, ...]], bool]] = {
    "cudnn": lambda release: cudnn_release() >= release,
    "cufile": lambda _: isbuiltin(torch._C._gds_load_storage),
    "cusparselt": lambda _: b"libcusparseLt" in Path("/proc/self/maps").read_bytes(),
    "mkl": lambda _: torch.backends.mkl.is_available(),
    "nccl": lambda release: torch.distributed.is_nccl_available() and torch.cuda.nccl.version() >= release,
    "nvshmem": lambda _: b"libnvshmem_host" in Path("/proc/self/maps").read_bytes(),
}


def serves(held: list[str], arch: str, exact: bool) -> bool:
    number, with_ptx, _ = arch.replace(".", "").partition("+PTX")
    if exact:
        return f"sm_{number}" in held and (not with_ptx or f"compute_{number}" in held)
    major, minor = divmod(int(number.rstrip("af").replace("101", "110")), 10)  # Thor was renumbered.
    return any(f"sm_{major}{older}" in held for older in range(minor + 1))


def faults_of_torch(args: argparse.Namespace) -> Iterator[str]:
    # Without a GPU, torch.cuda.get_arch_list() can be empty, so ask what it wraps.
    held = (torch._C._cuda_getArchFlags() or "").split()
    print("torch", torch.__version__, "CUDA", torch.version.cuda, *held)
    for arch in re.findall(r"[^;\s]+", args.archs):
        if not serves(held, arch, args.exact):
            yield f"torch lacks a requested arch, {arch}: it has {' '.join(held)}"
    if torch.version.cuda != args.cuda:
        yield f"torch was built for CUDA {torch.version.cuda}, not {args.cuda}"
    if not torch._C.has_lapack:
        yield "torch was built without LAPACK"
    yield from (f"torch was built without {name}" for name in args.features if not FEATURES[name](torch)())
    for name, _, release in (library.partition("=") for library in args.official):
        if not LIBRARIES[name](tuple(map(int, release.split(".")[:3]))):
            yield f"torch lacks {name} {release}, which the official wheel has"
    if args.extra_kernels and not torch._native._native_aot_embedded():
        yield "torch lacks the extra kernels that the official wheel has"
    torch.zeros(1).numpy()


def module_of(file: str) -> str:
    """The top-level module that a file of a wheel is, or lies in."""
    return file.partition("/" if "/" in file else ".")[0]


def faults_of_package(name: str, in_site_packages: set[str]) -> Iterator[str]:
    package = distribution(name)
    # `package.files` would take a second over torch's.
    files = [row[0] for row in csv.reader((package.read_text("RECORD") or "").splitlines()) if row]
    folder = Path(str(package.locate_file("")))
    libraries = [file for file in files if re.search(r"\.so(\.[^/]*)?$", file) and (folder / file).exists()]
    # What an official wheel leaves unresolved is optional by its makers' choice.
    built_here = package.read_text("direct_url.json") is not None
    for library in libraries:
        links = subprocess.run(["ldd", folder / library], capture_output=True, text=True, check=False).stdout
        # What another package holds is loaded by that package, wherever it lies.
        for missing in sorted(set(re.findall(r"(\S+) => not found", links)) - in_site_packages):
            fault = f"{library} needs {missing}, which the image lacks"
            if NEEDS_DRIVER.search(missing):
                continue
            if built_here and not OPTIONAL.match(library):
                yield fault
            else:
                print("note:", fault)

    # A wheel's other top-level folders are often its tests and examples.
    modules = {module_of(file) for file in files} & {name.lower().replace("-", "_")}
    modules |= {module_of(file) for file in libraries if not re.fullmatch(r"lib[^/]*", file)}
    for module in sorted(filter(str.isidentifier, modules)):
        try:
            importlib.import_module(module)
            print("imported", module)
        except Exception as error:
            if not NEEDS_DRIVER.search(str(error)):
                yield f"{module} cannot be imported: {error!r}"


def faults_of_libraries(listing: Path) -> Iterator[str]:
    """Load what was compiled among a project's files. Its Python is not here yet, so nothing of it is imported."""
    for library in listing.read_text().splitlines():
        try:
            ctypes.CDLL(library)
            print("loaded", library)
        except OSError as error:
            if not NEEDS_DRIVER.search(str(error)):
                yield f"{library} cannot be loaded: {error}"


parser = argparse.ArgumentParser()
parser.add_argument("--archs", required=True, help="a TORCH_CUDA_ARCH_LIST")
parser.add_argument("--exact", action="store_true", help="want each arch itself, and not just code that runs on it")
parser.add_argument("--cuda", required=True)
parser.add_argument("--features", nargs="*", default=[], choices=FEATURES)
parser.add_argument("--official", nargs="*", default=[], help="the official wheel's libraries, each NAME=RELEASE")
parser.add_argument("--extra-kernels", action="store_true", help="want the kernels that torch compiles from Python")
parser.add_argument("--packages", nargs="*", default=[], help="to load, besides those that the constraints hold")
parser.add_argument("--libraries", type=Path, help="a file that lists more to load")
args = parser.parse_args()

constraints = Path(sys.prefix, "constraints.txt").read_text()
held_packages = re.findall(r"^(?!nvidia-|cuda-|triton=)([\w.-]+)==[^*\s]+$", constraints, re.MULTILINE)
in_site_packages = {name for _, _, names in os.walk(sys.prefix) for name in names if ".so" in name}
faults = list(faults_of_torch(args))
for package in [*held_packages, *args.packages]:
    faults += faults_of_package(package, in_site_packages)
faults += faults_of_libraries(args.libraries) if args.libraries else []
sys.exit("\n".join(f"error: {fault}" for fault in faults) or 0)
