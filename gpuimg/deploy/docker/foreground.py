"""Running containers in the foreground: one on this terminal, or one for each GPU."""

from collections.abc import Callable
from pathlib import Path

from gpuimg.deploy.docker import containers, ownership, removal
from gpuimg.deploy.docker.attempt import Attempt
from gpuimg.deploy.docker.changes import ContainerChanges
from gpuimg.deploy.docker.site import EngineSite
from gpuimg.deploy.docker.spec import ContainerSpec
from gpuimg.deploy.docker.wait import EndedError, explain_failure, wait_until_ready
from gpuimg.deploy.host.jobs import Batch, Launch
from gpuimg.engine.attached import Attached, input_options
from gpuimg.errors import GpuimgError
from gpuimg.gpus.model import Gpu
from gpuimg.signals import is_failure
from gpuimg.workload.model import url_of


def run_attached(site: EngineSite, changes: ContainerChanges, on_start: Callable[[], object]) -> int:
    """Run the one container to its end, remove it, and return its exit code."""
    [attempt] = _attempts(site, changes)
    try:
        code = _attach(site, attempt, on_start)
    finally:
        is_removed = attempt.discard()
    return code if is_removed else code or 1


def batch_of(site: EngineSite, changes: ContainerChanges, log_folder: Path | None) -> Batch:
    """Make a batch of the containers, each of which has one GPU of their common reservation."""
    attempts = _attempts(site, changes)

    def launch(rank: int, _: Gpu) -> Launch:
        attempt = attempts[rank]
        command = site.engine.command("run", "--pull", "never", *attempt.arguments())

        def clean_up() -> None:
            attempt.discard()

        return Launch(command, attempt.spec.secrets, clean_up)

    return Batch.one_per_gpu(changes.reservations[0], launch, log_folder)


def _attempts(site: EngineSite, changes: ContainerChanges) -> list[Attempt]:
    """Remove the containers to be replaced, and return an attempt for each new one. Refuse one that already runs."""
    if running := changes.specs.keys() - {spec.workload.name for spec in changes.new}:
        raise containers.name_in_use(min(running))
    for old in changes.own:
        ownership.adopt(site.engine, old, changes.owner)
    removal.stop(site.engine, changes.leaving, site.notify)
    return [Attempt(site.engine, spec, site.notify) for spec in changes.new]


def _attach(site: EngineSite, attempt: Attempt, on_start: Callable[[], object]) -> int:
    spec = attempt.spec
    options = [] if spec.workload.is_service else input_options()
    container = attempt.create(options)
    stop_signal = spec.workload.profile.stop.signal
    with Attached(site.engine, container, interactive=bool(options), stop_signal=stop_signal) as attached:
        attached.wait_until_started()
        on_start()
        if spec.workload.is_service:
            _announce(site, spec, container, attached)
        code, last_state = attached.wait()
    failed = is_failure(code) and not attached.asked_to_end
    if failed and last_state and not last_state.active:
        explain_failure(site, spec, container, quiet=True)
    return code


def _announce(site: EngineSite, spec: ContainerSpec, container: str, attached: Attached) -> None:
    workload = spec.workload
    try:
        wait_until_ready(site, spec, container, quiet=True)
    except EndedError:
        return  # The caller reports the exit code.
    except GpuimgError:
        if attached.asked_to_end:
            return
        explain_failure(site, spec, container, quiet=True)
        raise
    url = url_of(workload.bind, workload.port or 0, spec.secrets.get(workload.profile.token))
    site.notify(f"{workload.name} is ready at {url}. Ctrl-C stops it.")
