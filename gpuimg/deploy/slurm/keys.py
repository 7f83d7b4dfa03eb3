"""Keeping the other users of a node, who share its loopback, away from a service."""

import os
import secrets
from dataclasses import replace
from pathlib import Path

from gpuimg.deploy.slurm import records
from gpuimg.deploy.slurm.container import UserContainer
from gpuimg.errors import GpuimgError
from gpuimg.findings import Finding, Notify
from gpuimg.slurm.allocation import Allocation
from gpuimg.slurm.client import Slurm
from gpuimg.slurm.options import JobOptions
from gpuimg.workload.apps import app_of
from gpuimg.workload.model import Workload


def with_key(container: UserContainer, notify: Notify) -> UserContainer:
    """Give a service its stored key, unless the user has set one."""
    workload = container.workload
    variable = workload.profile.key_variable
    if not variable or container.workload.available_secrets.get(variable):
        return container
    file = records.key_path(workload.name)
    values = {**workload.secret_values, variable: _read_or_create(file)}
    notify(f"{variable} is not set, so {workload.name} gets the key in {file}")
    return replace(container, workload=replace(workload, secret_values=values))


def check_open_port(workload: Workload, options: JobOptions, *, force: bool) -> list[Finding]:
    """Check for a service that no key guards, on a node that other users' jobs may share."""
    if not _is_open(workload) or options.value_of("--exclusive") in ("", "user"):
        return []
    return [_refuse_or_warn(workload, "--sbatch=--exclusive=user", "add --force", force=force)]


def check_open_port_here(workload: Workload, *, force: bool = False, override: str = "add --force") -> list[Finding]:
    """Check the same of this machine, if it is a cluster's and no job of ours keeps other users off it."""
    allocation, has_slurm = Allocation.of(os.environ), Slurm.is_installed()
    if not _is_open(workload) or not (allocation or has_slurm):
        return []
    if allocation and has_slurm and Slurm().keeps_others_off(allocation.job):
        return []
    return [_refuse_or_warn(workload, "--exclusive=user for salloc, srun or sbatch", override, force=force)]


def with_node_to_itself(workload: Workload, options: JobOptions) -> JobOptions:
    """Keep other users' jobs off the node of a known app that no key guards. A user's own --exclusive stays."""
    if workload.profile.app and _is_open(workload) and options.value_of("--exclusive") is None:
        return replace(options, sbatch=(*options.sbatch, "--exclusive=user"))
    return options


def _is_open(workload: Workload) -> bool:
    profile = workload.profile
    return workload.serves_a_port and not (profile.key_variable and app_of(profile).key_guards_its_work)


def _refuse_or_warn(workload: Workload, option: str, override: str, *, force: bool) -> Finding:
    """Refuse an open service if its app is known. Any other may have a login of its own, and gets a warning."""
    cause = f"{workload.name} {app_of(workload.profile).protection}, so the node's other users could use it as you."
    fix = f"Keep their jobs off the node with {option}."
    if workload.profile.app and not force:
        raise GpuimgError(cause, f"{fix} If you trust them, {override}.")
    return Finding("open-to-node", "warning", cause, fix)


def _read_or_create(file: Path) -> str:
    """Keep the key in a file that only the user can read, since a job may start long after its `deploy` has ended."""
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch(mode=0o600)
        if not file.stat().st_size:
            file.write_text(f"{secrets.token_hex(24)}\n")
        return file.read_text().strip()
    except OSError as error:
        raise GpuimgError(f"Cannot keep a key in {file}: {error.strerror}.", "Export one yourself.") from error
