"""Checking the installed torch against the driver and the GPUs."""

import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace

from gpuimg.cuda.toolkits import compatibility_floor, newest_cuda_for
from gpuimg.cuda.version import Version
from gpuimg.diagnose.doctor import probing
from gpuimg.diagnose.doctor.check import Check
from gpuimg.errors import InputError
from gpuimg.findings import Finding
from gpuimg.gpus.model import Inventory
from gpuimg.kernels.paths import inspect_path
from gpuimg.kernels.verdict import judge

_IN_AN_IMAGE = "gpuimg run --gpu auto torch -- python SCRIPT"


@dataclass(frozen=True)
class Torch:
    """An installed CUDA build of torch that can be imported."""

    python: str
    cuda: Version
    folder: str


def check_torch(python: str | None, inventory: Inventory | None) -> tuple[Check, Torch | None]:
    """Check the torch of `python`. The default is the Python on PATH or, if that has none, gpuimg's own."""
    on_path = shutil.which("python") or shutil.which("python3")
    candidates = [python] if python else [*dict.fromkeys(filter(None, [on_path, sys.executable]))]
    for candidate in candidates:
        answer = probing.ask([candidate, "-c", probing.source()], f"under {candidate}")
        if answer.failure:
            return Check("torch", f"fails under {candidate}", [answer.failure]), None
        if answer.facts:
            break
    else:
        fix = f"Name the Python that has it with --python, or use an image: {_IN_AN_IMAGE}"
        absent = Finding("torch-absent", "info", f"{candidates[0]} has no torch.", fix)
        return Check("torch", "not installed", [absent]), None

    summary = f"{answer.facts['version']} under {candidate}"
    if not answer.facts["cuda"]:
        fix = f"Install a CUDA build, or use an image: {_IN_AN_IMAGE}"
        unused = Finding("torch-without-cuda", "warning", "The installed torch was built without CUDA.", fix)
        return Check("torch", summary, [unused] if inventory and inventory.gpus else []), None
    torch = Torch(candidate, Version.parse(answer.facts["cuda"]), answer.facts["folder"])
    return Check("torch", summary, [*_check_fit(torch, inventory)] if inventory else []), torch


def _check_fit(torch: Torch, inventory: Inventory) -> Iterator[Finding]:
    driver = inventory.driver
    floor = compatibility_floor(torch.cuda)
    if driver and driver < floor:
        cause = f"The installed torch is for CUDA {torch.cuda}, which needs driver {floor.major}; this is {driver}."
        other = f"install a torch for CUDA {fits} or older" if (fits := newest_cuda_for(driver)) else "use the CPU"
        fix = f"Update the driver, or {other}. See: gpuimg build --archs native"
        yield Finding("driver-too-old", "error", cause, fix)
        return
    try:
        report = inspect_path(torch.folder)
    except InputError as error:
        yield Finding("kernels-unread", "warning", f"Torch's kernels were not checked. {error.problem}", error.fix)
        return
    for arch, gpu in {gpu.arch: gpu for gpu in reversed(inventory.gpus)}.items():
        if arch and (finding := judge(report, arch, driver).finding):
            yield replace(finding, cause=f"The installed torch on {gpu}, which is {arch}: {finding.cause}")
