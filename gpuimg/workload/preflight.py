"""The checks that need no engine. `run`, `deploy` and `generate` all make them first."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from ipaddress import ip_address

from gpuimg.cuda.version import Version
from gpuimg.errors import GpuimgError
from gpuimg.findings import Finding
from gpuimg.gpus.model import Inventory
from gpuimg.workload.apps import app_of
from gpuimg.workload.model import Workload
from gpuimg.workload.official import check_official, official_of

_DRIVER_FOR_SEVERAL_MIG_DEVICES = Version.parse("570")


def check(workload: Workload, *, cpu: str | None = None, online: bool = False) -> list[Finding]:
    """What is known without the image. `cpu` is the machine's: amd64 or arm64. With `online`, a hub may be asked."""
    official = official_of(workload)
    return [
        *(check_official(workload.profile, official, workload.gpus, cpu) if official else ()),
        *_check_mig(workload),
        *_check_exposure(workload),
        *_check_mounts(workload),
        *workload.findings,
        *app_of(workload.profile).check(workload, online=online),
    ]


def enforce(findings: Iterable[Finding], show: Callable[[Sequence[Finding]], None], *, force: bool = False) -> None:
    """Show the findings, and stop at a certain failure unless forced."""
    found = as_warnings(findings) if force else list(findings)
    if found:
        show(found)
    if any(finding.severity == "error" for finding in found):
        raise GpuimgError("Nothing was started, because it would fail.", "To try all the same, add --force.")


def as_warnings(findings: Iterable[Finding]) -> list[Finding]:
    return [replace(finding, severity="warning") if finding.severity == "error" else finding for finding in findings]


def _check_mig(workload: Workload) -> Iterator[Finding]:
    parts = [gpu for gpu in workload.gpus if gpu.is_mig]
    if parts and len(workload.gpus) > 1:
        driver = Inventory(workload.gpus).driver
        fix = "Give it one MIG device, or start a workload on each with --each."
        if driver and driver < _DRIVER_FOR_SEVERAL_MIG_DEVICES:
            cause = f"Under driver {driver} a process that is given a MIG device sees that one alone."
        else:
            cause = "MIG devices cannot talk to each other or to other GPUs, so one job cannot span them."
        yield Finding("mig-several", "error" if workload.profile.app == "vllm" else "warning", cause, fix)
    elif parts and workload.profile.app == "ollama":
        cause = "Some releases of Ollama do not find MIG devices, and use the CPU instead."
        yield Finding("mig-ollama", "info", cause, "`gpuimg run` reports that as a failure.")


def _check_exposure(workload: Workload) -> Iterator[Finding]:
    if workload.profile.app and not ip_address(workload.bind).is_loopback:
        guard = "guards only some paths with its key" if workload.profile.app == "vllm" else "has no authentication"
        cause = f"{workload.profile.name} {guard}, and {workload.bind} is open to other machines, past any firewall."
        yield Finding("exposed-port", "warning", cause, "Leave it on loopback, behind a proxy that checks who asks.")


def _check_mounts(workload: Workload) -> Iterator[Finding]:
    """The apps' own guides run them as root, and mount their caches in its home."""
    home = workload.env.get("HOME", "/root")
    for mount in workload.mounts:
        if mount.target.startswith("/root/") and home != "/root":
            cause = f"{workload.profile.name} will not look in {mount.target}: its home is {home}."
            yield Finding("mount-unused", "warning", cause, "To keep its files in a folder of yours, use --data.")
