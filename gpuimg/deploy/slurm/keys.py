"""Keeping the other users of a node, who share its loopback, away from a service."""

import secrets
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from gpuimg.deploy.slurm import records
from gpuimg.deploy.slurm.container import UserContainer
from gpuimg.errors import GpuimgError
from gpuimg.findings import Finding, Notify
from gpuimg.slurm.options import JobOptions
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


def check_open_port(workload: Workload, options: JobOptions) -> Iterator[Finding]:
    """Report a service that takes no key, on a node that other users' jobs may share."""
    is_alone = options.value_of("--exclusive") in ("", "user")
    if workload.serves_a_port and not workload.profile.key_variable and not is_alone:
        cause = f"gpuimg cannot give {workload.name} a key, so the node's other users could use it as you."
        fix = "Keep their jobs off the node with --sbatch=--exclusive=user."
        yield Finding("open-to-node", "warning", cause, fix)


def refuse_open_port(workload: Workload, options: JobOptions) -> None:
    """Refuse such a service if its app is known to have no login. Any other may have one of its own."""
    if workload.profile.app and (finding := next(check_open_port(workload, options), None)):
        raise GpuimgError(finding.cause, f"{finding.fix} If you trust them, add --force.")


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
