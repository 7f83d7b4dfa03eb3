"""The volumes that an image declares with VOLUME, which pass from a workload's container to its next.

gpuimg makes them itself, labelled with the workload, its owner and the path. A volume can be neither renamed nor
relabelled, so one that the engine made, or that changed hands, gets a record: an empty volume with those labels.
"""

import hashlib
import os
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from gpuimg import labels
from gpuimg.deploy.docker.arguments import script_in_volume
from gpuimg.deploy.docker.spec import ContainerSpec
from gpuimg.engine.client import Container, Engine
from gpuimg.errors import GpuimgError
from gpuimg.findings import Notify
from gpuimg.text.values import Mount
from gpuimg.workload.model import Workload

_UNNAMED = re.compile(r"[0-9a-f]{64}")
_COPY_PATH = "/gpuimg-copy"


@dataclass(frozen=True)
class _VolumeRecord:
    owner: str
    path: str
    volume: str  # the one with the data


def provide(
    engine: Engine, spec: ContainerSpec, owner: str, is_absent: Callable[[str], bool], notify: Notify
) -> dict[str, str]:
    """Find or create a new container's volumes, and return them by path. It takes over those whose owner is gone."""
    workload = spec.workload
    image = engine.image(spec.image)
    kept = _records_of(engine, workload.name)
    own = {entry.path: entry.volume for entry in kept if entry.owner == owner}
    taken = {entry.volume for entry in kept if not is_absent(entry.owner)}
    for path in image.volumes if image else ():
        if path in own or _is_mounted(workload, path):
            continue
        others = [entry for entry in reversed(kept) if entry.path == path]
        if left := next((entry for entry in others if entry.volume not in taken), None):
            notify(f"{workload.name} takes over the volume {left.volume}, which an earlier {workload.name} left.")
        elif others:
            other = others[0]
            notify(f"{workload.name} gets a new {path}. The volume {other.volume} stays with {other.owner}.")
        own[path] = _create(engine, workload.name, owner, path, left.volume if left else None)
    return {path: volume for path, volume in own.items() if not _is_mounted(workload, path)}


def record(engine: Engine, container: Container, owner: str) -> None:
    """Record a container's volumes under `owner`, so that they can be found after its removal."""
    name = container.labels[labels.NAME]
    kept = _records_of(engine, name)
    for path, volume in of_container(engine, container).items():
        if _VolumeRecord(owner, path, volume) not in kept:
            _create(engine, name, owner, path, volume)


def of_container(engine: Engine, container: Container) -> dict[str, str]:
    """Map a container's paths to its volumes, except those that the user or the profile named."""
    known = {(entry.path, entry.volume) for entry in _records_of(engine, container.labels[labels.NAME])}
    mounted = {path: volume for path, volume in container.mounts.items() if volume}
    return {path: volume for path, volume in mounted.items() if (path, volume) in known or _UNNAMED.fullmatch(volume)}


def protect_from_pruning(engine: Engine, container: Container, path: str, notify: Notify) -> str:
    """Copy an ended container's unnamed volume to a named one, which `docker volume prune` spares.

    Return the volume that the workload's next container gets. The unnamed one is left as it is.
    """
    name = container.labels[labels.NAME]
    volume = container.mounts[path] or ""
    is_shared = any(volume in other.volumes for other in engine.listed_containers({}) if other.id != container.id)
    if not _UNNAMED.fullmatch(volume) or is_shared or engine.kind == "podman":  # Podman prunes named ones too.
        return volume
    copy = _volume_name(name, path, os.urandom(4).hex())
    notify(f"Copying {name}'s {path} to a named volume. This is done once.")
    copying = script_in_volume(Mount(volume, path), container.image_id, f"cp -a . {_COPY_PATH}")
    try:
        engine.run_to_end([f"--volume={copy}:{_COPY_PATH}", *copying])
    except GpuimgError as error:
        engine.remove_volume(copy)
        notify(f"The copy failed, so `docker volume prune` would delete {name}'s {path}. {error.problem}")
        return volume
    for found in engine.volumes({labels.NAME: name, labels.STANDS_FOR: volume}):
        _create(engine, name, found.labels[labels.OWNER], path, copy)
        engine.remove_volume(found.name)
    return copy


def is_empty(engine: Engine, container: Container, path: str) -> bool:
    """Whether a container's folder is known to hold nothing."""
    with suppress(GpuimgError), engine.archive(container.id, path) as tar:
        return [member.isdir() for member in islice(tar, 2)] == [True]
    return False


def _records_of(engine: Engine, name: str) -> list[_VolumeRecord]:
    """List the volumes recorded for a workload's name, under any owner, oldest first."""
    return [
        _VolumeRecord(
            found.labels[labels.OWNER], found.labels[labels.PATH], found.labels.get(labels.STANDS_FOR, found.name)
        )
        for found in engine.volumes({labels.NAME: name})
        if labels.PATH in found.labels
    ]


def _create(engine: Engine, name: str, owner: str, path: str, existing: str | None) -> str:
    """Create a volume, or a record of an `existing` one. Return the name of the volume that holds the data."""
    marks = {labels.FORMAT: labels.FORMAT_VERSION, labels.NAME: name, labels.OWNER: owner, labels.PATH: path}
    digest = hashlib.sha256(repr((owner, path, existing)).encode()).hexdigest()[:8]
    if existing:
        engine.create_volume(f"gpuimg.record.{name}.{digest}", marks | {labels.STANDS_FOR: existing})
        return existing
    volume = _volume_name(name, path, digest)
    engine.create_volume(volume, marks)
    return volume


def _volume_name(workload: str, path: str, suffix: str) -> str:
    return "-".join(["gpuimg", workload, *re.findall(r"[A-Za-z0-9]+", path)[-1:], suffix])


def _is_mounted(workload: Workload, path: str) -> bool:
    """Whether the user or the profile mounts something there, also through an option of the engine's."""
    options = [option for option in workload.engine_args if option.startswith(("--mount=", "--tmpfs="))]
    words = [word for option in options for word in re.split('[=,:"]', option)]
    return path in [target.rstrip("/") for target in (*words, *(mount.target for mount in workload.all_mounts))]
