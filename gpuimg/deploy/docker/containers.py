"""The containers that gpuimg started: finding and describing them."""

from collections.abc import Sequence

from gpuimg import labels
from gpuimg.deploy.target import WorkloadStatus, gpus_cell, unknown_workload
from gpuimg.engine.client import Container, Engine
from gpuimg.errors import GpuimgError
from gpuimg.text.values import check_name
from gpuimg.workload.model import url_of


def workloads(engine: Engine) -> list[Container]:
    return engine.containers({labels.NAME: None})


def lookup(engine: Engine, name: str) -> Container | None:
    """Find gpuimg's container of that name, if there is one. Someone else's is an error."""
    container = engine.container(name)
    if container and labels.NAME not in container.labels:
        raise GpuimgError(
            f"The container {name} was not started by gpuimg, which leaves it alone.",
            f"Use {engine.program} itself for that one, or another name for yours.",
        )
    if container and container.labels.get(labels.FORMAT, labels.FORMAT_VERSION) != labels.FORMAT_VERSION:
        raise GpuimgError(f"The container {name} was started by a newer gpuimg.", "Upgrade gpuimg.")
    return container


def lookup_all(engine: Engine, names: Sequence[str]) -> dict[str, Container]:
    return {name: container for name in names if (container := lookup(engine, name))}


def name_in_use(name: str, how: str = "") -> GpuimgError:
    fix = f"To replace it, first run `gpuimg stop {name}`, which keeps its data. For a second one, give a --name."
    return GpuimgError(f"{name} is running already{how}.", fix)


def job_still_runs(name: str) -> GpuimgError:
    problem = f"{name} is a job that still runs, and would be cut off."
    return GpuimgError(problem, f"Wait for its end, run `gpuimg stop {name}`, or add --force.")


def find(engine: Engine, name: str | None) -> Container:
    """Find the workload of that name or, without a name, the only one."""
    if name is not None:
        check_name(name)
        if container := lookup(engine, name):
            return container
    known = workloads(engine)
    if name is None and len(known) == 1:
        return known[0]
    raise unknown_workload(name, [container.name for container in known], "gpuimg has started none on this engine.")


def check_stoppable(containers: Sequence[Container]) -> None:
    for container in containers:
        if container.active and (unit := container.labels.get(labels.UNIT)):
            raise GpuimgError(f"systemd would start {container.name} again.", f"Run: sudo systemctl stop {unit}")


def status_of(container: Container) -> WorkloadStatus:
    profile = container.labels.get(labels.PROFILE)
    token = container.env.get(container.labels.get(labels.TOKEN, ""))
    url = url_of(*first_port(container), token) if container.ports and container.active else None
    cells = {"PROFILE": profile, "GPUS": gpus_cell(container.gpus), "STATUS": _state_text(container), "URL": url}
    json = {
        "name": container.name,
        "profile": profile,
        "image": container.image,
        "gpus": list(container.gpus),
        "state": container.state,
        "health": container.health,
        "exit_code": container.exit_code if container.state == "exited" else None,
        "url": url,
    }
    return WorkloadStatus(container.name, cells, json)


def first_port(container: Container) -> tuple[str, int]:
    """Return the address and port at which the app itself answers. The engine lists ports in another order."""
    return min(container.ports, key=lambda port: str(port[1]) != container.labels.get(labels.PORT))


def _state_text(container: Container) -> str:
    if container.state == "running":
        return container.health or container.state
    return f"exited ({container.exit_code})" if container.state == "exited" else container.state
