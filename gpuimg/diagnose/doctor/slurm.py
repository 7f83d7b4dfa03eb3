"""Slurm and Apptainer, where they are installed."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from gpuimg.diagnose.doctor.check import Check
from gpuimg.engine import apptainer
from gpuimg.errors import GpuimgError
from gpuimg.findings import Finding, counted
from gpuimg.gpus.inventory.slurm import read_slurm_gpus
from gpuimg.slurm.allocation import Allocation
from gpuimg.slurm.client import Slurm

_OLDEST_APPTAINER = "1.1"  # It brought --no-eval.
_USER_NAMESPACES = Path("/proc/sys/user/max_user_namespaces")


def check_slurm() -> Check:
    try:
        slurm = Slurm()
        gpus, settings = read_slurm_gpus(slurm), slurm.settings
    except GpuimgError as error:
        return Check.failed("slurm", "does not answer", error)
    findings = gpus.findings
    if not gpus.pools:
        cause = "No partition that you can see offers a GPU."
        findings.append(Finding("slurm-no-gpus", "warning", cause, "Ask the administrator for access to one."))
    if not apptainer.is_installed():
        fix = "Try `module load apptainer`. If the cluster has Pyxis, deploy with --via pyxis."
        findings.append(Finding("apptainer-missing", "warning", "Apptainer is not on PATH, so no job can start.", fix))
    allocation = Allocation.of(os.environ)
    parts = [
        f"{settings.get('ClusterName')}, version {settings.get('SLURM_VERSION')}",
        counted(len(gpus.inventory.gpus), "GPU"),
        *([f"inside job {allocation.job}"] if allocation else []),
    ]
    return Check("slurm", ", ".join(parts), findings)


def check_apptainer() -> Check:
    try:
        version = apptainer.version()
        return Check("apptainer", version, [*_check_installation(version), *_check_room()])
    except GpuimgError as error:
        return Check.failed("apptainer", "does not work", error)


def with_engine_optional(check: Check) -> Check:
    """Lower a missing engine to `info`, since with Apptainer only `build` needs one."""
    cause = "Without Docker or Podman, images are built elsewhere."
    fix = "There, run: gpuimg build --output FILE.sif"
    return replace(check, findings=[Finding("engine-unavailable", "info", cause, fix)])


def _check_installation(version: str) -> Iterator[Finding]:
    if not apptainer.is_at_least(_OLDEST_APPTAINER):
        cause = f"Apptainer {version} lacks --no-eval, which keeps the $(...) in an argument from being run."
        yield Finding("apptainer-old", "error", cause, f"Load or install {_OLDEST_APPTAINER} or newer.")
    if _USER_NAMESPACES.exists() and _USER_NAMESPACES.read_text().strip() == "0" and not apptainer.is_setuid():
        cause = "User namespaces are turned off here, and this Apptainer cannot start a container without them."
        fix = "Use the cluster's own Apptainer, or ask the administrator to set user.max_user_namespaces."
        yield Finding("apptainer-no-namespaces", "error", cause, fix)


def _check_room() -> Iterator[Finding]:
    if lack := apptainer.lack_of_room(apptainer.temporary_folder(), apptainer.USUAL_IMAGE_BYTES):
        cause = f"There is no room to convert an image of the usual size: {lack}."
        yield Finding("apptainer-no-room", "info", cause, "Set APPTAINER_TMPDIR to a folder on a larger disk.")
