"""Restarting a container with unchanged settings, and waiting until it is ready."""

from gpuimg import labels
from gpuimg.deploy.docker import containers, starts
from gpuimg.deploy.docker.gpu_routes import EngineSetup
from gpuimg.deploy.docker.site import EngineSite
from gpuimg.deploy.docker.spec import ContainerSpec
from gpuimg.deploy.docker.wait import explain_failure, wait_until_ready
from gpuimg.engine.client import Container
from gpuimg.errors import GpuimgError
from gpuimg.gpus.assignment import Assignment
from gpuimg.gpus.picking import BusyError
from gpuimg.gpus.reservations import Reservation, reserve
from gpuimg.gpus.resolving import GpuRequest
from gpuimg.gpus.selectors import Selector
from gpuimg.profiles import ANY_IMAGE, BUILT_IN, Profile, load_profile
from gpuimg.signals import exiting_on_termination, uninterrupted
from gpuimg.workload.model import Workload
from gpuimg.workload.ports import Port


def restart(site: EngineSite, container: Container) -> None:
    """Stop and start a container, holding its GPUs in between. If it fails, it stays so that its log can be read."""
    engine = site.engine
    if unit := container.labels.get(labels.UNIT):
        raise GpuimgError(f"systemd keeps {container.name} running.", f"Run: sudo systemctl restart {unit}")
    if container.is_running_job and not site.force:
        raise containers.job_still_runs(container.name)
    site.notify(f"Restarting {container.name}.")
    with (
        exiting_on_termination(),
        starts.one_at_a_time(engine, [container.name], site.notify),
        _hold_gpus(site, container) as reservation,
        uninterrupted(),
    ):
        engine.stop(container.id)
        engine.start(container.id)
    if container.is_job or not container.ports:
        return
    spec = ContainerSpec(_workload_of(container, reservation.assignment), EngineSetup.assumed(engine.kind, None))
    try:
        wait_until_ready(site, spec, container.id)
    except GpuimgError as error:
        explain_failure(site, spec, container.id, error.problem)
        raise


def _hold_gpus(site: EngineSite, container: Container) -> Reservation:
    request = GpuRequest(Selector.parse(container.gpus or "none"), name=container.name)
    try:
        return reserve([request], site.gpu_source, site.engine, replacing=[container.name], notify=site.notify)[0]
    except BusyError as error:
        raise BusyError(error.problem, f"Free it, or start {container.name} anew with `gpuimg run`.") from None


def _workload_of(container: Container, assignment: Assignment) -> Workload:
    """Rebuild from a container the parts of its Workload that `wait_until_ready` needs."""
    profile = _profile_of(container)
    address, port = containers.first_port(container)
    return Workload(
        container.name,
        profile,
        container.image,
        assignment,
        args=container.args,
        secrets=profile.secrets,
        secret_values={name: container.env.get(name, "") for name in profile.secrets},
        ports=(Port(port, container.inner_ports[port]),),
        bind=address,
    )


def _profile_of(container: Container) -> Profile:
    """Load a container's profile. A user's own cannot be found by its name, so it is treated as a bare image."""
    name = container.labels.get(labels.PROFILE, "")
    return load_profile(name) if name in BUILT_IN else ANY_IMAGE
