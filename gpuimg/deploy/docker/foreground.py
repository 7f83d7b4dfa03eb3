"""Running containers in the foreground: one on this terminal, or one for each GPU."""

import os
import signal
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from gpuimg import labels
from gpuimg.deploy.docker import containers
from gpuimg.deploy.docker.prepare import ContainerSpec, Preparer
from gpuimg.deploy.docker.wait import EndedError, explain_failure, wait_until_ready
from gpuimg.deploy.host.jobs import Batch, Launch, fill
from gpuimg.engine.attached import Attached, input_options
from gpuimg.engine.client import Container, Engine
from gpuimg.errors import GpuimgError
from gpuimg.gpus.model import Gpu
from gpuimg.gpus.reservations import GpuRequest, Reservation, reserve
from gpuimg.profiles.workloads_file import WorkloadRequest
from gpuimg.signals import ending_tidily
from gpuimg.workload.model import url_of

_UNREMARKABLE = (0, 128 + signal.SIGINT, 128 + signal.SIGTERM)


def with_name(wanted: WorkloadRequest) -> WorkloadRequest:
    """A service is named for its profile. Commands come and go, so each gets a name of its own."""
    unique = "" if wanted.profile.port else f"-{os.urandom(3).hex()}"
    return replace(wanted, options=replace(wanted.options, name=wanted.options.name or wanted.profile.name + unique))


def hold(planner: Preparer, wanted: WorkloadRequest, *, wait: bool, each: bool = False) -> Reservation:
    request = GpuRequest(wanted.selector, planner.needs(wanted), wait, wanted.options.share, each)
    read = partial(planner.inventory, wanted.selector)
    return reserve(request, wanted.name, read, planner.engine, notify=planner.notify)


def one_per_gpu(wanted: WorkloadRequest, gpus: Sequence[Gpu]) -> list[WorkloadRequest]:
    """NAME-0, NAME-1 and so on, on ports that count up, with {rank}, {count} and {uuid} filled in."""
    options, port = wanted.options, wanted.options.port or wanted.profile.port
    each = []
    for rank, gpu in enumerate(gpus):
        filled = partial(fill, rank=rank, count=len(gpus), gpu=gpu)
        own = replace(
            options,
            name=f"{wanted.name}-{rank}",
            port=port and port + rank,
            args=tuple(map(filled, options.args)),
            env={name: filled(value) for name, value in options.env.items()},
            volumes=tuple(map(filled, options.volumes)),
            data=options.data and filled(options.data),
        )
        each.append(replace(wanted, options=own, gpus=(gpu,)))
    return each


def name_in_use(name: str, how: str = "") -> GpuimgError:
    fix = f"To replace it, first run `gpuimg stop {name}`, which keeps its data. For a second one, give a --name."
    return GpuimgError(f"{name} is running already{how}.", fix)


def create(engine: Engine, plan: ContainerSpec, options: Sequence[str]) -> str:
    """The new container's ID. An interrupt waits for the engine's answer, so that the container can be removed."""
    with ThreadPoolExecutor(1) as pool:
        made = pool.submit(engine.create, [*options, *plan.arguments], plan.secrets)
        try:
            return made.result()
        except (KeyboardInterrupt, SystemExit):
            with suppress(GpuimgError):
                engine.remove(made.result())
            raise


def discard(planner: Preparer, plan: ContainerSpec, container: str) -> None:
    """Remove it. An engine that has gone away cannot, and may start it again when it comes back."""
    try:
        planner.engine.remove(container)
    except GpuimgError:
        name = plan.workload.name
        planner.notify(f"The container {name} could not be removed. Once the engine answers, run: gpuimg stop {name}")


def run_attached(planner: Preparer, wanted: WorkloadRequest, *, wait: bool) -> int:
    """Run one container to its end, and remove it. Returns its exit code."""
    engine = planner.engine
    _ended_namesake(engine, wanted.name)
    with ending_tidily(), hold(planner, wanted, wait=wait) as reservation:
        [plan] = planner.prepare([wanted], [planner.plan(wanted, reservation.gpus)])
        if old := _ended_namesake(engine, wanted.name):
            engine.remove(old.id)
        options = [] if plan.workload.is_service else input_options()
        container = create(engine, plan, options)
        try:
            stop_signal = wanted.profile.stop.signal
            with Attached(engine, container, interactive=bool(options), stop_signal=stop_signal) as attached:
                attached.wait_until_started()
                reservation.release()  # From here its label holds the GPUs.
                if plan.workload.is_service:
                    _announce(planner, plan, container, attached)
                code, found = attached.wait()
            if code not in _UNREMARKABLE and found and not found.active and not attached.asked_to_end:
                explain_failure(planner, plan, container, quiet=True)
            return code
        finally:
            discard(planner, plan, container)


def run_each(planner: Preparer, wanted: WorkloadRequest, *, wait: bool, log_folder: Path | None) -> Batch:
    """A batch, ready to run, of one container for each GPU."""
    engine = planner.engine
    reservation = hold(planner, wanted, wait=wait, each=True)
    try:
        each = one_per_gpu(wanted, reservation.gpus)
        ended = [old for one in each if (old := _ended_namesake(engine, one.name))]
        plans = planner.prepare(each, [planner.plan(one, one.gpus or ()) for one in each])
        containers.stop(engine, ended)
    except BaseException:
        reservation.release()
        raise

    def launch(rank: int, _: Gpu) -> Launch:
        plan, attempt = plans[rank], os.urandom(6).hex()

        def clean_up() -> None:
            for container in engine.containers({labels.NAME: plan.workload.name, labels.ATTEMPT: attempt}):
                engine.remove(container.id)

        own = ["--rm", "--pull", "never", "--label", f"{labels.ATTEMPT}={attempt}"]
        return Launch(engine.command("run", *own, *plan.arguments), plan.secrets, clean_up)

    return Batch.one_per_gpu(reservation, launch, log_folder)


def _ended_namesake(engine: Engine, name: str) -> Container | None:
    old = containers.lookup(engine, name)
    if old and old.active:
        raise name_in_use(name)
    return old


def _announce(planner: Preparer, plan: ContainerSpec, container: str, attached: Attached) -> None:
    workload = plan.workload
    try:
        wait_until_ready(planner, plan, container, quiet=True)
    except EndedError:
        return  # Its exit code tells the rest.
    except GpuimgError:
        if attached.asked_to_end:
            return
        explain_failure(planner, plan, container, quiet=True)
        raise
    planner.notify(f"{workload.name} is ready at {url_of(workload.bind, workload.port or 0)}. Ctrl-C stops it.")
