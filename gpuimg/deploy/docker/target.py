"""A Docker or Podman engine as a Target."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from gpuimg import labels
from gpuimg.deploy.docker import containers, foreground, ownership, removal, starts
from gpuimg.deploy.docker.changes import ContainerChanges, find_changes
from gpuimg.deploy.docker.reconcile import apply_changes
from gpuimg.deploy.docker.site import EngineSite
from gpuimg.deploy.docker.updates import newest_images
from gpuimg.deploy.host.jobs import Batch
from gpuimg.deploy.target import Target, WorkloadStatus
from gpuimg.engine.client import Container, Engine, NoEngineError
from gpuimg.gpus.inventory import read_gpu_source
from gpuimg.gpus.resolving import resolve
from gpuimg.signals import exiting_on_termination
from gpuimg.text.values import check_name
from gpuimg.workload.file import WorkloadsFile, WorkloadSource, read_names
from gpuimg.workload.planning import plan_workloads
from gpuimg.workload.request import WorkloadRequest


def connect(asked: WorkloadSource, inventories: Sequence[Path] | None) -> Engine:
    """Connect to the engine. If there is none, report any mistake in the request first."""
    try:
        return Engine.connect()
    except NoEngineError:
        source = read_gpu_source(inventories)
        requests = asked.requests(None if source.gap else lambda: source)
        if not source.gap:
            resolve([request.gpu_request(each=True) for request in requests], replace(source, scheduler_picks=True))
        raise


@dataclass(frozen=True)
class DockerTarget(Target[ContainerChanges]):
    site: EngineSite
    each: bool = False  # one container for each GPU

    @contextmanager
    def prepare(self, asked: WorkloadSource) -> Iterator[ContainerChanges]:
        site = self.site
        requests = asked.requests(site.gpu_source)
        if isinstance(asked, WorkloadsFile):
            ownership.note_left_behind(site.engine, asked.path, containers.workloads(site.engine), site.notify)
        with (
            starts.one_at_a_time(site.engine, [request.name for request in requests], site.notify),
            plan_workloads(requests, site, each=self.each) as planned,
        ):
            specs = [site.spec_for(it) for it in planned]
            with newest_images(site, specs):
                yield find_changes(site, specs, [it.reservation for it in planned])

    def run_attached(self, request: WorkloadRequest) -> int:
        """Run one container on this terminal, remove it when it ends, and return its exit code."""
        with exiting_on_termination(), ExitStack() as held:
            changes = held.enter_context(self.prepare(request))
            return foreground.run_attached(self.site, changes, held.close)  # Once it runs, its label holds the GPUs.

    @contextmanager
    def batch(self, request: WorkloadRequest, log_folder: Path | None) -> Iterator[Batch]:
        """Prepare one container for each GPU, to be run in the foreground."""
        with self.prepare(request) as changes:
            yield foreground.batch_of(self.site, changes, log_folder)

    def start(self, prepared: ContainerChanges) -> list[WorkloadStatus]:
        started = apply_changes(self.site, prepared)
        statuses = []
        for name in prepared.names:
            status = containers.status_of(started.get(name) or prepared.old[name])
            was_active = name in prepared.old and prepared.old[name].active
            change = "replaced" if was_active else "started"
            status.json["change"] = change if name in started else "unchanged"
            statuses.append(status)
        return statuses

    def workloads(self) -> list[WorkloadStatus]:
        return [containers.status_of(container) for container in containers.workloads(self.site.engine)]

    def remarks(self, *, empty: bool) -> list[str]:
        return ["gpuimg has started nothing on this engine."] if empty else []

    def print_logs(self, name: str | None, *, follow: bool, tail: int | None) -> int:
        engine = self.site.engine
        return engine.print_logs(containers.find(engine, name).id, follow=follow, tail=tail)

    def stop(self, names: Sequence[str] | None, *, missing_ok: bool = False) -> list[str]:
        engine = self.site.engine
        if names is None:
            return self._stop(containers.workloads(engine))
        for name in names:
            check_name(name)
        found = self._containers_of(names)
        known = {name for container in found for name in (container.name, container.labels[labels.NAME])}
        for name in names:
            if name not in known and not missing_ok:
                containers.find(engine, name)  # This raises, with a list of the workloads.
        return self._stop(found)

    def stop_file(self, file: Path) -> list[str]:
        engine = self.site.engine
        owner = ownership.owner_for(file)
        found = self._containers_of(read_names(file))
        for container in found:
            if not ownership.may_use(engine, container, owner):
                fix = f"To stop it all the same, run `gpuimg stop {container.name}`."
                raise ownership.belongs_to_another(engine, container, fix)
        for container in found:
            ownership.adopt(engine, container, owner)
        return self._stop(found)

    def _containers_of(self, names: Sequence[str]) -> list[Container]:
        """Find these workloads' containers, with those that a killed gpuimg had set aside."""
        engine = self.site.engine
        return [*containers.lookup_all(engine, names).values(), *starts.find_stranded(engine, names).values()]

    def _stop(self, found: Sequence[Container]) -> list[str]:
        with exiting_on_termination():
            removal.stop(self.site.engine, found, self.site.notify)
        return list(dict.fromkeys(container.labels[labels.NAME] for container in found))
