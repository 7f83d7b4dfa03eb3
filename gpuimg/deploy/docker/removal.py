"""Removing containers without losing what they wrote. `remove` is the only way in which gpuimg removes one."""

from collections.abc import Sequence
from contextlib import suppress

from gpuimg import labels
from gpuimg.deploy.docker import containers, networks, ownership, starts, volumes
from gpuimg.deploy.docker.saved_files import save_working_folder
from gpuimg.engine.client import Container, Engine
from gpuimg.engine.listing import GpuContainers
from gpuimg.errors import GpuimgError
from gpuimg.findings import Notify
from gpuimg.gpus.container_holders import refresh_record


class UnsavedError(GpuimgError):
    """A container was not removed, because its files could not be saved."""


def stop(engine: Engine, found: Sequence[Container], notify: Notify) -> None:
    """Stop containers gracefully and remove them, with the networks that nothing else uses."""
    containers.check_stoppable(found)
    engine.stop(*(container.id for container in found if container.active))
    unsaved = []
    for container in found:
        try:
            remove(engine, container.id, notify)
        except UnsavedError as error:
            unsaved.append(error)
    if found:
        used = {network for container in found for network in container.networks}
        networks.remove_unused(engine, used, containers.workloads(engine))
    if any(container.gpus for container in found):
        refresh_record(GpuContainers(engine))
    if unsaved:
        raise UnsavedError("\n".join(error.problem for error in unsaved), unsaved[0].fix)


def remove(
    engine: Engine, container_id: str, notify: Notify, *, scratch: bool = False, free_name: bool = False
) -> None:
    """End a container, save its working folder, record its volumes for the next one, and remove it.

    If the files cannot be saved, it stays, and `free_name` renames it. A `scratch` container ran only
    gpuimg's own command, and nothing of it is kept.
    """
    if scratch:
        engine.remove(container_id, with_volumes=True)
        return
    # `stop` and the `run` in the foreground both come here for the same container.
    with starts.one_at_a_time(engine, [container_id], lambda _: None):
        if not (container := engine.container(container_id)):
            return
        if container.active:
            engine.stop(container.id, at_once=True)
        if container.started:
            _save(engine, container, notify, free_name=free_name)
        kept = volumes.of_container(engine, container)
        empty = [volume for path, volume in kept.items() if volumes.is_empty(engine, container, path)]
        if len(kept) > len(empty):
            volumes.record(engine, container, ownership.owner_of(engine, container))
        for path in (path for path, volume in kept.items() if volume not in empty):
            kept[path] = volumes.protect_from_pruning(engine, container, path, notify)
        engine.remove(container.id)
    starts.forget(container.id)
    ownership.forget(engine, container)
    in_use = {volume for other in engine.listed_containers({}) for volume in other.volumes} if kept else set()
    for path, volume in kept.items():
        if volume in empty:
            with suppress(GpuimgError):  # Its successor may be using it.
                engine.remove_volume(volume)
        elif volume not in in_use:
            notify(f"{container.labels[labels.NAME]}'s {path} stays in the volume {volume}.")


def _save(engine: Engine, container: Container, notify: Notify, *, free_name: bool) -> None:
    try:
        folder = save_working_folder(engine, container)
    except GpuimgError as error:
        name = starts.name_unsaved(container) if free_name else container.name
        if free_name:
            engine.rename(container.id, name)
        raise UnsavedError(
            f"The container {name} stays, because its files in {container.workdir} cannot be saved: {error.problem}",
            f"Make room, or set XDG_DATA_HOME to another disk, and run `gpuimg stop {name}`. "
            f"To give the files up, run `{engine.program} rm {name}`.",
        ) from error
    if folder:
        notify(f"What {container.labels[labels.NAME]} wrote in {container.workdir} is saved in {folder}")
