"""What a workload belongs to: the file that started it, by its path, or the command line.

A container's labels cannot be changed, so an adoption is recorded in an empty volume that is named after it.
"""

from collections.abc import Iterable
from pathlib import Path

from gpuimg import labels
from gpuimg.deploy.docker import volumes
from gpuimg.engine.client import Container, Engine
from gpuimg.errors import GpuimgError
from gpuimg.findings import Notify
from gpuimg.workload.file import read_names

COMMAND_LINE = "the command line"


def owner_for(file: Path | None) -> str:
    return str(file.resolve()) if file else COMMAND_LINE


def owner_of(engine: Engine, container: Container) -> str:
    """Return its owner, or "" if an earlier release or a generated line started it."""
    return (engine.volume(_adoption(container)) or container).labels.get(labels.OWNER, "")


def is_absent(engine: Engine, owner: str) -> bool:
    """Whether an owner is unset or its file is gone. On a remote engine the file may exist on another machine."""
    if not owner:
        return True
    if owner == COMMAND_LINE or engine.remote:
        return False
    try:
        Path(owner).stat()
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)  # An unreadable folder may still hold it.
    return False


def may_use(engine: Engine, container: Container, owner: str) -> bool:
    """Whether the container is `owner`'s, or free to be adopted."""
    current = owner_of(engine, container)
    return current == owner or is_absent(engine, current)


def note_left_behind(engine: Engine, file: Path, found: Iterable[Container], notify: Notify) -> None:
    """Report the workloads that a file started and no longer lists."""
    owner = owner_for(file)
    names = read_names(file)
    for container in found:
        name = container.labels[labels.NAME]
        if name not in names and owner_of(engine, container) == owner:
            notify(f"{name} is no longer in {file}, and is still on this engine. To remove it: gpuimg stop {name}")


def check(engine: Engine, container: Container, owner: str) -> None:
    """Refuse to replace another's container."""
    if not may_use(engine, container, owner):
        fix = f"Give yours another name, or replace that one: run `gpuimg stop {container.name}` first, or add --force."
        raise belongs_to_another(engine, container, fix)


def belongs_to_another(engine: Engine, container: Container, fix: str) -> GpuimgError:
    return GpuimgError(f"{container.labels[labels.NAME]} belongs to {owner_of(engine, container)}.", fix)


def adopt(engine: Engine, container: Container, owner: str) -> None:
    """Make a container and its volumes `owner`'s. The container itself is not touched."""
    volumes.record(engine, container, owner)
    if owner_of(engine, container) != owner:
        forget(engine, container)
        engine.create_volume(_adoption(container), {labels.FORMAT: labels.FORMAT_VERSION, labels.OWNER: owner})


def forget(engine: Engine, container: Container) -> None:
    engine.remove_volume(_adoption(container))


def _adoption(container: Container) -> str:
    return f"gpuimg.owner.{container.id[:12]}"
