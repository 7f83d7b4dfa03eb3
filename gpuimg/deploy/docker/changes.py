"""Comparing an engine's containers with what was asked for, and refusing to replace what must stay."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from gpuimg import labels
from gpuimg.deploy.docker import containers, kept_secrets, ownership, starts
from gpuimg.deploy.docker.prepare import prepare
from gpuimg.deploy.docker.site import EngineSite
from gpuimg.deploy.docker.spec import ContainerSpec
from gpuimg.engine.client import Container
from gpuimg.gpus.reservations import Reservation


@dataclass(frozen=True)
class ContainerChanges:
    specs: Mapping[str, ContainerSpec]  # all of them, changed or not, in the order in which they start
    old: Mapping[str, Container]  # the existing containers, by name
    new: Sequence[ContainerSpec]  # those to create
    stranded: Mapping[str, Container]  # the predecessors that a killed gpuimg left stopped
    own: Sequence[Container]  # those of `old` and `stranded` that `owner` has or may adopt
    owner: str
    reservations: Sequence[Reservation]

    @property
    def names(self) -> list[str]:
        return list(self.specs)

    @property
    def leaving(self) -> list[Container]:
        return [self.old[spec.workload.name] for spec in self.new if spec.workload.name in self.old]


def find_changes(
    site: EngineSite, asked: Sequence[ContainerSpec], reservations: Sequence[Reservation]
) -> ContainerChanges:
    """Compare the containers of one file or command line with what exists, and prepare those that differ."""
    engine, file = site.engine, asked[0].workload.file
    owner = ownership.owner_for(file)
    specs = {spec.workload.name: spec for spec in asked}
    old = containers.lookup_all(engine, list(specs))
    stranded = starts.find_stranded(engine, specs)
    own, changed = [], []
    for name, spec in specs.items():
        existing = [found[name] for found in (old, stranded) if name in found]
        for container in [] if site.force else existing:
            ownership.check(engine, container, owner)
        usable = [container for container in existing if ownership.may_use(engine, container, owner)]
        specs[name] = kept_secrets.take_from(usable[0], spec) if usable else spec
        was_cut_off = name in old and _was_cut_off(old[name], is_stranded=name in stranded)
        if old.get(name) in usable and not was_cut_off and _is_unchanged(site, spec, old[name]):
            own += usable if file else []  # A command line adopts only what it replaces.
            continue
        containers.check_stoppable(existing)
        kept_secrets.check_none_dropped(engine, specs[name])
        if was_cut_off:
            site.notify(f"The last start of {name} was cut off, so it starts anew.")
        elif name in old and not site.force:
            _check_replaceable(site, spec, old[name])
        own += usable
        changed.append(specs[name])
    leaving = [old[spec.workload.name] for spec in changed if spec.workload.name in old]
    return ContainerChanges(specs, old, prepare(site, changed, leaving=leaving), stranded, own, owner, reservations)


def _was_cut_off(container: Container, *, is_stranded: bool) -> bool:
    """Whether gpuimg was killed while it waited for this service to be ready."""
    return (is_stranded or starts.is_unfinished(container)) and not container.is_job


def _is_unchanged(site: EngineSite, spec: ContainerSpec, old: Container) -> bool:
    """Whether to keep an existing container. A finished job is kept for a file, and run again for a command line."""
    if old.health == "unhealthy" and not old.is_running_job:
        return False
    finished = not spec.workload.is_service and old.state == "exited" and not old.exit_code
    in_order = old.state == "running" or old.is_running_job or (finished and bool(spec.workload.file))
    if in_order and old.is_job and spec.workload.file and not _has_request_digest(old) and not site.force:
        if not spec.resembles(old):
            return False
        same = "Its image, command, variables and mount points are unchanged, so it is not run again"
        site.notify(f"An earlier release started {old.name}. {same}. After any other edit, add --force.")
        return True
    return in_order and spec.matches(old, site.engine.image(spec.image))


def _has_request_digest(container: Container) -> bool:
    """Whether the settings label is a digest of the request. Without the kind label, it is of engine arguments."""
    return labels.KIND in container.labels


def _check_replaceable(site: EngineSite, spec: ContainerSpec, old: Container) -> None:
    """Refuse to replace a running job, or a running service unless its file or --pull asks for that."""
    if old.is_running_job:
        raise containers.job_still_runs(old.name)
    only_updated = site.pull and spec.matches(old, None)
    if old.active and not spec.workload.file and not only_updated and _has_request_digest(old):
        how = ", but is unhealthy" if old.health == "unhealthy" else ", but not as asked"
        raise containers.name_in_use(old.name, how)
