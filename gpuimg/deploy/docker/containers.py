"""The containers that gpuimg started: finding, describing and stopping them."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from gpuimg import labels
from gpuimg.engine.client import Container, Engine
from gpuimg.errors import GpuimgError, InputError
from gpuimg.text.values import check_name
from gpuimg.workload.model import url_of


def workloads(engine: Engine) -> list[Container]:
    return engine.containers({labels.NAME: None})


def lookup(engine: Engine, name: str) -> Container | None:
    """gpuimg's container of that name, if there is one. Someone else's is an error."""
    found = engine.container(name)
    if found and labels.NAME not in found.labels:
        raise GpuimgError(
            f"The container {name} was not started by gpuimg, which leaves it alone.",
            f"Use {engine.program} itself for that one, or another name for yours.",
        )
    if found and found.labels.get(labels.FORMAT, labels.FORMAT_VERSION) != labels.FORMAT_VERSION:
        raise GpuimgError(f"The container {name} was started by a newer gpuimg.", "Upgrade gpuimg.")
    return found


def find(engine: Engine, name: str | None) -> Container:
    """Without a name, the only workload."""
    if name is not None:
        check_name(name)
        if found := lookup(engine, name):
            return found
    known = workloads(engine)
    if name is None and len(known) == 1:
        return known[0]
    problem = "Which workload?" if name is None else f"There is no workload {name!r}."
    names = ", ".join(container.name for container in known)
    raise InputError(problem, f"There are: {names}." if known else "gpuimg has started none on this engine.")


def halt(engine: Engine, containers: Sequence[Container]) -> None:
    """Stop them gracefully, side by side."""
    active = [container for container in containers if container.active]
    for container in active:
        if unit := container.labels.get(labels.UNIT):
            raise GpuimgError(f"systemd would start {container.name} again.", f"Run: sudo systemctl stop {unit}")
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(engine.stop, [container.id for container in active]))


def stop(engine: Engine, containers: Sequence[Container]) -> None:
    """Stop and remove them. Their volumes and folders stay."""
    halt(engine, containers)
    for container in containers:
        engine.remove(container.id)


def url(container: Container) -> str | None:
    return url_of(*container.ports[0]) if container.ports and container.active else None


def status(container: Container) -> str:
    if container.state == "running":
        return container.health or container.state
    return f"exited ({container.exit_code})" if container.state == "exited" else container.state


def to_json(container: Container) -> dict[str, Any]:
    return {
        "name": container.name,
        "profile": container.labels.get(labels.PROFILE),
        "image": container.image,
        "gpus": list(container.gpus),
        "state": container.state,
        "health": container.health,
        "exit_code": container.exit_code if container.state == "exited" else None,
        "url": url(container),
    }
