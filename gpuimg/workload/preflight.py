"""The checks that need no engine. `run`, `deploy` and `generate` all make them first."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from ipaddress import ip_address

from gpuimg.cuda.version import Version
from gpuimg.errors import GpuimgError
from gpuimg.findings import Finding, Show
from gpuimg.workload.apps import app_of
from gpuimg.workload.images.facts import official_image
from gpuimg.workload.model import Workload

_DRIVER_FOR_SEVERAL_MIG_DEVICES = Version.parse("570")


def check(workload: Workload, *, cpu: str | None = None) -> list[Finding]:
    """Make the checks that do not need the image itself. `cpu` is the machine's: amd64 or arm64."""
    official = official_image(workload.profile, workload.image)
    return [
        *(official.check(workload.assignment, cpu) if official else ()),
        *_check_mig(workload),
        *_check_exposure(workload),
        *_check_mounts(workload),
        *workload.findings,
        *app_of(workload.profile).check(workload),
    ]


def enforce(findings: Iterable[Finding], show: Show, *, force: bool = False) -> None:
    """Show the findings, and raise if one is an error, unless `force`."""
    shown = as_warnings(findings) if force else list(findings)
    if shown:
        show(shown)
    if any(finding.severity == "error" for finding in shown):
        raise GpuimgError("Nothing was started, because it would fail.", "To try all the same, add --force.")


def as_warnings(findings: Iterable[Finding]) -> list[Finding]:
    return [replace(finding, severity="warning") if finding.severity == "error" else finding for finding in findings]


def _check_mig(workload: Workload) -> Iterator[Finding]:
    if sum(gpu.is_mig for gpu in workload.gpus) > 1:
        driver = workload.assignment.driver
        if driver and driver < _DRIVER_FOR_SEVERAL_MIG_DEVICES:
            cause = f"Under driver {driver} a process that is given a MIG device sees that one alone."
        else:
            cause = "MIG devices cannot talk to each other, so one job cannot span them."
        fix = "Give it one MIG device, or start a workload on each with --each."
        yield Finding("mig-several", "error" if app_of(workload.profile).links_its_gpus else "warning", cause, fix)


def _check_exposure(workload: Workload) -> Iterator[Finding]:
    if workload.port and not ip_address(workload.bind).is_loopback:
        name, protection = workload.name, app_of(workload.profile).protection
        cause = f"{name} {protection}, and {workload.bind} is open to other machines, past any firewall."
        yield Finding("exposed-port", "warning", cause, "Leave it on loopback, behind a proxy that checks who asks.")


def _check_mounts(workload: Workload) -> Iterator[Finding]:
    """Warn of a mount in root's home. The apps' own guides put caches there, but gpuimg runs them as another user."""
    home = workload.env.get("HOME", "/root")
    for mount in workload.mounts:
        if mount.target.startswith("/root/") and home != "/root":
            cause = f"{workload.name} will not look in {mount.target}: its home is {home}."
            yield Finding("mount-unused", "warning", cause, "To keep its files in a folder of yours, use --data.")
