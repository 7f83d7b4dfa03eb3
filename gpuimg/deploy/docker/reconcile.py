"""Starting containers in the background, so that the engine ends up with what was asked for."""

import os
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from gpuimg.deploy.docker import containers
from gpuimg.deploy.docker.arguments import RESTART
from gpuimg.deploy.docker.foreground import create, discard, hold, name_in_use, one_per_gpu
from gpuimg.deploy.docker.prepare import ContainerSpec, Preparer
from gpuimg.deploy.docker.wait import explain_failure, wait_until_ready
from gpuimg.engine.client import Container
from gpuimg.errors import GpuimgError, InputError
from gpuimg.gpus.model import Gpu
from gpuimg.gpus.reservations import GpuRequest, Reservation, reserve
from gpuimg.gpus.selectors import Selector
from gpuimg.profiles.workloads_file import WorkloadRequest
from gpuimg.signals import ending_tidily


@dataclass(frozen=True)
class Reconciled:
    container: Container
    change: Literal["started", "replaced", "unchanged"]


class Reconciler:
    """One command's workloads. Only with `replacing` may one take the place of a running one of its name."""

    def __init__(self, planner: Preparer, *, wait: bool, replacing: bool) -> None:
        self._planner, self._engine = planner, planner.engine
        self._wait, self._replacing = wait, replacing
        self._held = ExitStack()
        self._old: dict[str, Container] = {}

    def start(self, wanted: Sequence[WorkloadRequest]) -> list[Reconciled]:
        """Nothing is stopped until all have passed their checks and have their images."""
        with ending_tidily(), self._held:
            self._find_old(wanted)
            return self._apply(self._hold(wanted))

    def start_each(self, wanted: WorkloadRequest) -> list[Reconciled]:
        with ending_tidily(), hold(self._planner, wanted, wait=self._wait, each=True) as reservation:
            each = one_per_gpu(wanted, reservation.gpus)
            self._find_old(each)
            return self._apply(each)

    def _find_old(self, wanted: Sequence[WorkloadRequest]) -> None:
        self._old = {one.name: old for one in wanted if (old := containers.lookup(self._engine, one.name))}

    def _hold(self, wanted: Sequence[WorkloadRequest]) -> list[WorkloadRequest]:
        """Each with its GPUs, held. One that asks for `auto` keeps those it has, if they still suit."""
        given: dict[str, tuple[Gpu, ...]] = {}
        taken: set[str] = set()
        for one in sorted(wanted, key=lambda one: (one.selector.kind == "auto", one.name not in self._old)):
            if one.selector.kind == "auto":
                needs = one.needs if one.options.share else one.needs_with(partial(_taken, taken))
                picky = replace(one, needs=self._planner.needs(replace(one, needs=needs)))
                gpus = self._kept(picky)
                given[one.name] = self._hold_named(one, gpus, taken) if gpus else self._reserve(picky).gpus
            else:
                given[one.name] = self._hold_named(one, resolve_named(self._planner, one) or (), taken)
            taken.update(gpu.uuid for gpu in given[one.name])
        return [replace(one, gpus=given[one.name]) for one in wanted]

    def _kept(self, wanted: WorkloadRequest) -> tuple[Gpu, ...]:
        old = self._old.get(wanted.name)
        if old and old.active and len(old.gpus) == wanted.selector.count:
            with suppress(InputError):
                gpus = Selector.parse(old.gpus).resolve(self._planner.inventory(wanted.selector))
                return () if any(map(wanted.needs.doubt_about, gpus)) else gpus
        return ()

    def _hold_named(self, wanted: WorkloadRequest, gpus: tuple[Gpu, ...], taken: set[str]) -> tuple[Gpu, ...]:
        """Others cannot keep it from GPUs that it has already, or that the file gives to it and to a neighbour."""
        old = self._old.get(wanted.name)
        settled = taken | set(old.gpus if old and old.active else ())
        for share in (False, True):
            if uuids := [gpu.uuid for gpu in gpus if (wanted.options.share or gpu.uuid in settled) == share]:
                options = replace(wanted.options, share=share)
                self._reserve(replace(wanted, selector=Selector.parse(uuids), options=options))
        return gpus

    def _reserve(self, wanted: WorkloadRequest) -> Reservation:
        request = GpuRequest(wanted.selector, wanted.needs, self._wait, wanted.options.share)
        read = partial(self._planner.inventory, wanted.selector)
        leaving = self._old.keys() if self._replacing else ()
        return self._held.enter_context(
            reserve(request, wanted.name, read, self._engine, replacing=leaving, notify=self._planner.notify)
        )

    def _apply(self, wanted: Sequence[WorkloadRequest]) -> list[Reconciled]:
        plans = {one.name: self._planner.plan(one, one.gpus or ()) for one in wanted}
        changed = [one for one in wanted if not self._is_unchanged(plans[one.name])]
        leaving = [self._old[one.name] for one in changed if one.name in self._old]
        for old in leaving:
            if old.active and not self._replacing:
                raise name_in_use(old.name, ", but is unhealthy" if old.health == "unhealthy" else ", but not as asked")
        ready = self._planner.prepare(changed, [plans[one.name] for one in changed], leaving=leaving)
        started = self._swap(ready, leaving)
        replaced = {old.name for old in leaving if old.active}
        return [
            Reconciled(started[one.name], "replaced" if one.name in replaced else "started")
            if one.name in started
            else Reconciled(self._old[one.name], "unchanged")
            for one in wanted
        ]

    def _is_unchanged(self, plan: ContainerSpec) -> bool:
        old = self._old.get(plan.workload.name)
        if not old or old.health == "unhealthy":
            return False
        finished = self._replacing and not plan.workload.is_service and old.state == "exited" and not old.exit_code
        return (old.state == "running" or finished) and plan.made(old, self._planner.image(plan))

    def _swap(self, plans: Sequence[ContainerSpec], leaving: Sequence[Container]) -> dict[str, Container]:
        """All that leave go first, as two may exchange GPUs. Each is kept until its successor is ready."""
        started: dict[str, Container] = {}
        try:
            containers.halt(self._engine, leaving)
            for old in leaving:
                self._engine.rename(old.id, f"{old.name[:40]}-replaced-{os.urandom(3).hex()}")
            for plan in plans:
                started[plan.workload.name] = self._start(plan)
        finally:
            for old in leaving:
                with suppress(GpuimgError):
                    if old.name in started:
                        self._engine.remove(old.id)
                    else:
                        self._restore(old, list(started.values()))
        return started

    def _restore(self, old: Container, started: Sequence[Container]) -> None:
        if (now := self._engine.container(old.id)) and now.name != old.name:
            self._engine.rename(old.id, old.name)
        if not old.active or not now or now.active:
            return
        if any({*new.gpus} & {*old.gpus} or {*new.ports} & {*old.ports} for new in started):
            self._planner.notify(f"The earlier {old.name} stays stopped: another has its GPU or port now.")
        else:
            self._engine.start(old.id)
            self._planner.notify(f"The earlier {old.name} was started again.")

    def _start(self, plan: ContainerSpec) -> Container:
        workload = plan.workload
        self._planner.notify(f"Starting {workload.name} on {', '.join(map(str, workload.gpus)) or 'the CPU'}.")
        container = create(self._engine, plan, ["--restart", RESTART] if workload.is_service else [])
        try:
            self._engine.start(container)
            if workload.is_service:
                wait_until_ready(self._planner, plan, container)
            if not (found := self._engine.container(container)):
                raise GpuimgError(f"{workload.name} was removed as it started.")
        except BaseException as error:
            with suppress(GpuimgError), ExitStack() as finally_:
                finally_.callback(discard, self._planner, plan, container)
                if isinstance(error, GpuimgError):
                    explain_failure(self._planner, plan, container, error.problem)
            raise
        return found


def resolve_named(planner: Preparer, wanted: WorkloadRequest) -> tuple[Gpu, ...] | None:
    """The GPUs that its selector names. None for `auto`, which is settled as they are reserved."""
    if wanted.gpus is not None or wanted.selector.kind == "auto":
        return wanted.gpus
    if wanted.selector.kind == "none":
        return ()
    return wanted.selector.resolve(planner.inventory(wanted.selector), wanted.needs)


def _taken(taken: set[str], gpu: Gpu) -> str | None:
    return "is for another workload of the file" if gpu.uuid in taken else None
