"""The checks of a container against its engine's machine: ports, folders, secrets and WSL."""

import errno
import socket
from collections.abc import Collection, Iterator
from pathlib import Path

from gpuimg.deploy.docker.spec import ContainerSpec
from gpuimg.engine.records import Container
from gpuimg.errors import InputError
from gpuimg.findings import Finding
from gpuimg.gpus.model import Inventory
from gpuimg.workload.flags import flags_in
from gpuimg.workload.model import Workload


def check_ports(
    workload: Workload, others: Collection[Container], leaving: Collection[Container], *, local: bool
) -> Iterator[Finding]:
    """Check that a workload's ports are free. Those of the `leaving` containers count as free."""
    freed = {port for old in leaving if old.active for _, port in old.ports}
    for port in workload.ports:
        if port.host not in freed:
            yield from _check_port(workload.bind, port.host, others, local=local)


def _check_port(bind: str, port: int, others: Collection[Container], *, local: bool) -> Iterator[Finding]:
    holders = [
        other.name
        for other in others
        for address, host_port in other.ports
        if other.active and host_port == port and (address == bind or "0.0.0.0" in (address, bind))
    ]
    bind_error = _try_to_bind(bind, port) if local else None
    if holders or bind_error == errno.EADDRINUSE:
        cause = f"Port {port} is in use by {holders[0] if holders else 'another program'}."
        yield Finding("port-in-use", "error", cause, "Choose another with --port.")
    elif bind_error == errno.EADDRNOTAVAIL:
        yield Finding("no-such-address", "error", f"This machine has no address {bind}.", "Check --bind.")


def _try_to_bind(address: str, port: int) -> int | None:
    try:
        socket.create_server((address, port), family=socket.AF_INET6 if ":" in address else socket.AF_INET).close()
    except OSError as error:
        return error.errno
    return None


def check_wsl(workload: Workload, machine: Inventory) -> Iterator[Finding]:
    """Check that a workload uses only its own GPUs under WSL, where a container sees all of them."""
    if len(machine.usable) == len(workload.gpus):
        return
    cause, flags = "Under WSL2 a container sees every GPU.", workload.profile.device_flags
    if workload.profile.takes_uuids:
        yield Finding("wsl-no-isolation", "warning", f"{cause} Only CUDA_VISIBLE_DEVICES keeps it to its own.")
    elif not flags or flags[0] not in flags_in(workload.args):
        fix = f"Add: -- {flags[0]} {','.join(workload.uuids)}" if flags else "Choose them all."
        yield Finding("wsl-no-isolation", "error", f"{cause} {workload.profile.name} would take the first.", fix)


def check_secrets(spec: ContainerSpec) -> Iterator[Finding]:
    for name in spec.workload.secrets:
        if name not in spec.secrets and name not in spec.workload.profile.secrets:
            yield Finding("secret-unset", "warning", f"{name} is to be passed on, but is not set.", "Export it first.")


def check_folders(workload: Workload) -> None:
    for mount in workload.all_mounts:
        if mount.from_host and mount.read_only and not Path(mount.source).exists():
            raise InputError(f"{mount.source} does not exist, so there is nothing to read in it.", "Check the path.")


def check_outputs(spec: ContainerSpec) -> Iterator[Finding]:
    """Warn of a folder that the workload writes to and that also goes into the image which is about to be built."""
    project = spec.plan and spec.plan.request.project
    if not project or spec.workload.project:
        return
    files = project.files
    written = (Path(mount.source) for mount in spec.workload.mounts if mount.from_host and not mount.read_only)
    for folder in (path.relative_to(files.folder) for path in written if files.folder in path.parents):
        if any(name.startswith(f"{folder}/") for name in files.names):
            cause = f"{folder} is mounted and also goes into the image, so whatever is written there causes a rebuild."
            yield Finding("outputs-in-image", "warning", cause, f"Add /{folder}/ to {files.ignore_list}.")
