"""Apptainer on this machine: `run`, and the equivalent shell script."""

import os
import platform
import shlex
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

from gpuimg.cuda.releases import PLATFORMS
from gpuimg.deploy.docker.host_settings import with_host_settings
from gpuimg.deploy.host import process
from gpuimg.deploy.host.jobs import Batch, Launch
from gpuimg.deploy.slurm.container import INHERITED_PREFIXES, UserContainer, prefixed
from gpuimg.deploy.slurm.images import ApptainerImages, source_of
from gpuimg.deploy.slurm.keys import check_open_port_here, with_key
from gpuimg.deploy.slurm.requests import for_apptainer
from gpuimg.deploy.slurm.shell import ShellLines
from gpuimg.deploy.slurm.site import ApptainerSite
from gpuimg.engine import apptainer
from gpuimg.engine.client import Engine
from gpuimg.errors import InputError
from gpuimg.explain import explain_text
from gpuimg.findings import Finding, Notify, Show
from gpuimg.gpus.assignment import Assignment
from gpuimg.gpus.inventory import load_inventory, read_gpu_source
from gpuimg.gpus.reservations import Reservation, reserve
from gpuimg.gpus.resolving import GpuRequest, GpuSource
from gpuimg.gpus.visibility import only_visible
from gpuimg.image.plan import inputs
from gpuimg.signals import is_failure
from gpuimg.text.image_names import is_image_file
from gpuimg.workload import preflight
from gpuimg.workload.file import WorkloadSource
from gpuimg.workload.model import Workload, url_of
from gpuimg.workload.planning import PlannedWorkload, check_workload, plan_workload, plan_workloads
from gpuimg.workload.request import WorkloadRequest, start_order


def is_for_apptainer(asked: WorkloadSource) -> bool:
    """Whether to use Apptainer: GPUIMG_ENGINE names it, the image is a file, or there is no other engine."""
    image = asked.options.image if isinstance(asked, WorkloadRequest) else None
    if apptainer.is_chosen() or (image and is_image_file(image)):
        return True
    return apptainer.is_installed() and not any(map(shutil.which, ("docker", "podman"))) and not Engine.connect_if_any()


@dataclass
class LocalApptainerSite(ApptainerSite):
    """This machine, within its Slurm job and CUDA_VISIBLE_DEVICES. Its GPUs are held as `exec` holds them."""

    notify: Notify
    show: Show
    inventories: Sequence[Path] | None = None
    force: bool = False
    wait: bool = False

    def __post_init__(self) -> None:
        self.images = ApptainerImages(self.notify, asks_registries=True)

    def gpu_source(self) -> GpuSource:
        return GpuSource(only_visible(load_inventory(self.inventories), os.environ))

    def takes_any_image(self, request: WorkloadRequest) -> bool:
        return self.force

    def reserve(self, requests: Sequence[WorkloadRequest], wanted: Sequence[GpuRequest]) -> list[Reservation]:
        return reserve([replace(it, wait=self.wait) for it in wanted], self.gpu_source, notify=self.notify)

    def cpu_of(self, assignment: Assignment) -> str:
        return PLATFORMS[inputs.platform(platform.machine())].removeprefix("linux/")


@contextmanager
def _checked(site: LocalApptainerSite, request: WorkloadRequest, *, each: bool) -> Iterator[list[PlannedWorkload]]:
    request = for_apptainer(request)
    site.require_image(request)
    with plan_workloads([request], site, each=each) as planned:
        findings = [finding for it in planned for finding in check_workload(it.workload, site, enforced=False)]
        findings += check_open_port_here(planned[0].workload, force=site.force)
        preflight.enforce(dict.fromkeys(findings), site.show, force=site.force)
        yield planned


def run_attached(site: LocalApptainerSite, request: WorkloadRequest) -> int:
    """Run one container on this terminal, and return its exit code."""
    apptainer.require("to run this image")
    with _checked(site, request, each=False) as [planned], ExitStack() as stack:
        container = _container_of(planned, site.notify)
        workload = container.workload
        image = source_of(workload.image)
        launch = _launch(container, image)
        if workload.serves_a_port:
            url = url_of(
                workload.bind, workload.port or 0, container.workload.available_secrets.get(workload.profile.token)
            )
            site.notify(f"{workload.name} will answer at {url}. Ctrl-C stops it.")
        if workload.fetch_command:
            command = [*chain.from_iterable(container.apptainer_command(image, fetching=True))]
            fetcher = process.start(command, launch.variables, Reservation(), stdin=subprocess.DEVNULL, stdout=2)
            stack.callback(fetcher.terminate)
        outcome = process.run_attached(launch.command, launch.variables, planned.reservation)
    if is_failure(outcome.exit_code):
        site.show(explain_text(outcome.last_errors)[:1])
    return outcome.exit_code


@contextmanager
def batch(site: LocalApptainerSite, request: WorkloadRequest, log_folder: Path | None) -> Iterator[Batch]:
    """Prepare one container for each GPU."""
    apptainer.require("to run this image")
    with _checked(site, request, each=True) as planned:
        images = (site.images.as_sif(it.workload.image, site.cpu_of(it.workload.assignment)) for it in planned)
        containers = (_container_of(it, site.notify) for it in planned)
        launches = [_launch(container, str(image)) for container, image in zip(containers, images, strict=True)]
        yield Batch.one_per_gpu(planned[0].reservation, lambda rank, _: launches[rank], log_folder)


def launch_on(request: WorkloadRequest, assignment: Assignment) -> Launch:
    """Prepare a container on GPUs that are chosen already, with no check and no hold."""
    apptainer.require("to run this image")
    site = LocalApptainerSite(lambda _: None, lambda _: None)
    planned = plan_workload(for_apptainer(request), assignment, site)
    return _launch(_container_of(planned, site.notify), source_of(planned.workload.image))


def dry_run(site: LocalApptainerSite, request: WorkloadRequest, *, each: bool) -> str:
    with _checked(site, request, each=each) as planned:
        return "".join(map(_shell_text, planned))


def generate_apptainer(
    asked: WorkloadSource, inventories: Sequence[Path] | None, notify: Notify, only: str | None
) -> tuple[str, list[Finding]]:
    site = ApptainerSite(read_gpu_source(inventories), ApptainerImages(notify, asks_registries=False))
    requests = [for_apptainer(request) for request in asked.requests(site.gpu_source)]
    wanted, *others = start_order(requests, only)
    if others:
        raise InputError("Apptainer runs one workload in the foreground.", f"Pick one, as in --name {wanted.name}.")
    site.require_image(wanted)
    with plan_workloads(requests, site, only=wanted.name) as [planned]:
        open_port = check_open_port_here(planned.workload, override="use `run --dry-run --force`")
        return _shell_text(planned), [*check_workload(planned.workload, site, enforced=False), *open_port]


def _shell_text(planned: PlannedWorkload) -> str:
    """Write the commands in a subshell, so that pasting them leaves no variable behind."""
    workload = planned.workload
    shell = ShellLines(UserContainer.of(planned.request, workload), source_of(workload.image), shlex.quote, "    ")
    lines = [*shell.required_key(), *shell.folders(), *shell.apptainer_variables(_gpu_variables(workload))]
    return "(\n" + "".join(f"  {line}\n" for line in [*lines, *shell.apptainer()]) + ")\n"


def _container_of(planned: PlannedWorkload, notify: Notify) -> UserContainer:
    container = with_key(UserContainer.of(planned.request, planned.workload), notify)
    return replace(container, workload=with_host_settings(container.workload, local=False))


def _launch(container: UserContainer, image: str) -> Launch:
    container.make_folders()
    inherited = {name: value for name, value in os.environ.items() if name.startswith(INHERITED_PREFIXES)}
    own = container.apptainer_variables | container.workload.available_secrets | _gpu_variables(container.workload)
    return Launch([*chain.from_iterable(container.apptainer_command(image))], prefixed(inherited | own))


def _gpu_variables(workload: Workload) -> dict[str, str]:
    """Return CUDA's variables, which alone confine an Apptainer container. An app that takes no UUIDs gets indices."""
    wants_indices = not workload.profile.takes_uuids and all(gpu.index is not None for gpu in workload.gpus)
    return workload.assignment.process_variables(indices=wants_indices)
