"""Replacing an engine's containers, with a rollback if a new one fails."""

from contextlib import ExitStack, suppress
from dataclasses import replace

from gpuimg.deploy.docker import kept_secrets, networks, ownership, removal, starts
from gpuimg.deploy.docker.arguments import RESTART
from gpuimg.deploy.docker.attempt import Attempt
from gpuimg.deploy.docker.changes import ContainerChanges
from gpuimg.deploy.docker.site import EngineSite
from gpuimg.deploy.docker.spec import ContainerSpec
from gpuimg.deploy.docker.wait import explain_failure, wait_for_success, wait_until_listening, wait_until_ready
from gpuimg.engine.client import Container, Engine, NoEngineError
from gpuimg.errors import GpuimgError
from gpuimg.gpus.reservations import all_holders, keep_gpus_of
from gpuimg.signals import uninterrupted


def apply_changes(site: EngineSite, changes: ContainerChanges) -> dict[str, Container]:
    """Start the new containers, and return them by name. Each old one is kept until its successor is ready."""
    engine = site.engine
    for container in changes.own:
        ownership.adopt(engine, container, changes.owner)
    networks.make_file_networks(engine, [spec.workload for spec in changes.specs.values()])
    for name, kept in changes.old.items():
        if kept not in changes.leaving:
            networks.join_file_network(engine, changes.specs[name].workload, kept)
            kept_secrets.record_names(engine, changes.specs[name])
    update = _Update(site, changes)
    with ExitStack() as held:
        for old in update.fallbacks:
            if old.active and old.gpus:
                held.enter_context(keep_gpus_of(old, engine))
        try:
            update.stop_old()
            update.start_all()
        finally:
            with uninterrupted():
                unsaved = update.finish()
    if unsaved:
        raise GpuimgError("The update is made, but an earlier container could not be removed.", "See above.")
    return update.started


class _Update:
    """One update of a set of containers, which leaves each workload with either its new container or its old one."""

    def __init__(self, site: EngineSite, changes: ContainerChanges) -> None:
        self._site, self._engine, self._changes = site, site.engine, changes
        self._attempts = {spec.workload.name: Attempt(self._engine, spec, site.notify) for spec in changes.new}
        self._unfinished: Attempt | None = None
        self.started: dict[str, Container] = {}
        # The containers to restore on failure, with their original names and states.
        self.fallbacks = [old for old in changes.leaving if old.name not in changes.stranded]
        for name, stranded in changes.stranded.items():
            may_run = starts.was_running(stranded) and not _lost_its_gpus(self._engine, stranded, changes)
            self.fallbacks.append(replace(stranded, name=name, state="running" if may_run else "exited"))

    def stop_old(self) -> None:
        """Stop all the old containers before any new one starts, as two may exchange GPUs."""
        leaving = self._changes.leaving
        self._engine.stop(*(old.id for old in leaving if old.active))
        for old in leaving:
            if old.name in self._changes.stranded:
                removal.remove(self._engine, old.id, self._site.notify, free_name=True)
            else:
                self._engine.rename(old.id, starts.name_aside(old))

    def start_all(self) -> None:
        """Start the new containers. Those that depend on a job go last, so that a long job delays no others."""
        specs, waiting = self._changes.specs, set()
        for name, spec in specs.items():
            if any(other in waiting or not specs[other].workload.is_service for other in spec.workload.after):
                waiting.add(name)
        for name in sorted(self._attempts, key=waiting.__contains__):
            self._wait_for_dependencies(specs[name])
            self._unfinished = self._attempts[name]
            self.started[name] = _start(self._site, self._unfinished)
            self._unfinished = None
            kept_secrets.record_names(self._engine, specs[name])

    def finish(self) -> bool:
        """Restore each old container with no successor, and remove the rest. Return whether a removal failed."""
        replaced = [old for old in self.fallbacks if old.name in self.started or old.name not in self._attempts]
        needed = [old for old in self.fallbacks if old not in replaced]
        try:
            self._engine.check_answering()
        except GpuimgError:
            self._site.notify("The engine does not answer. Once it does, the same command finishes the work.")
            return True
        if self._unfinished and self._unfinished.spec.workload.name not in self.started:
            self._unfinished.discard(free_name=True)
        for old in needed:
            try:
                self._restore(old)
            except GpuimgError as error:
                self._site.notify(f"The earlier {old.name} could not be started again. {error.problem}")
        stays = False
        for old in replaced:
            try:
                removal.remove(self._engine, old.id, self._site.notify, free_name=True)
            except GpuimgError as error:
                self._site.notify(str(error))
                stays = True
        return stays

    def _wait_for_dependencies(self, spec: ContainerSpec) -> None:
        for name in spec.workload.after:
            other = self._changes.specs[name]
            container = self.started.get(name) or self._changes.old[name]
            if not other.workload.is_service:
                wait_for_success(self._site, other, container.id, spec.workload.name)
            elif name in self.started and not other.workload.port:
                wait_until_listening(self._site, other, container)

    def _restore(self, old: Container) -> None:
        engine, notify = self._engine, self._site.notify
        if not (now := engine.container(old.id)):
            return
        if now.name != old.name:
            engine.rename(old.id, old.name)
        if not old.active:
            return
        if any(self._took_place_of(old, new) for new in self.started.values()):
            notify(f"The earlier {old.name} stays stopped: another has its GPU or port now.")
            return
        if now.active:  # The engine goes on with a stop that was interrupted.
            engine.stop(old.id)
        engine.start(old.id)
        notify(f"The earlier {old.name} was started again.")

    def _took_place_of(self, old: Container, new: Container) -> bool:
        may_share = any(self._changes.specs[container.name].workload.share for container in (old, new))
        return bool({*new.ports} & {*old.ports} or ({*new.gpus} & {*old.gpus} and not may_share))


def _lost_its_gpus(engine: Engine, stranded: Container, changes: ContainerChanges) -> bool:
    others = [holder for holder in all_holders(engine) if holder.name not in changes.names]
    return any({*holder.gpus} & {*stranded.gpus} for holder in others)


def _start(site: EngineSite, attempt: Attempt) -> Container:
    engine, spec, workload = site.engine, attempt.spec, attempt.spec.workload
    site.notify(f"Starting {workload.name} on {', '.join(map(str, workload.gpus)) or 'the CPU'}.")
    container_id = attempt.create(["--restart", RESTART] if workload.is_service else [])
    try:
        with starts.until_ready(container_id):
            engine.start(container_id)
            if workload.is_service:
                wait_until_ready(site, spec, container_id)
    except NoEngineError:
        raise
    except GpuimgError as error:
        with suppress(GpuimgError):
            explain_failure(site, spec, container_id, error.problem)
        raise
    if not (container := engine.container(container_id)):
        raise GpuimgError(f"{workload.name} was removed as it started.")
    return container
