"""The networks on which containers reach each other by name."""

from collections.abc import Collection, Iterable
from contextlib import suppress

from gpuimg.deploy.docker.arguments import NETWORK_LABELS
from gpuimg.engine.client import Container, Engine
from gpuimg.errors import GpuimgError, InputError
from gpuimg.workload.model import BUILT_IN_NETWORKS, Workload


def check_network(engine: Engine, workload: Workload) -> None:
    """Refuse a network that the user named and the engine lacks."""
    if workload.network and workload.network not in (*BUILT_IN_NETWORKS, *engine.networks({})):
        known = ", ".join(engine.networks(NETWORK_LABELS))
        fix = f"Make it with `{engine.program} network create {workload.network}`."
        raise InputError(f"There is no network {workload.network}.", f"gpuimg's are: {known}. {fix}" if known else fix)


def make_file_networks(engine: Engine, workloads: Iterable[Workload]) -> None:
    for network in {workload.file_network for workload in workloads if workload.file_network}:
        if network not in engine.networks({}):
            engine.create_network(network, NETWORK_LABELS)


def join_file_network(engine: Engine, workload: Workload, container: Container) -> None:
    """Connect an unchanged container to its file's network, if it was started without it."""
    if workload.file_network and container.active and workload.file_network not in container.networks:
        engine.join_network(container.id, workload.file_network)


def remove_unused(engine: Engine, names: Collection[str], remaining: Iterable[Container]) -> None:
    """Remove those of gpuimg's networks that no workload is on. An engine has addresses for only about 30."""
    needed = {network for container in remaining for network in container.networks}
    for network in {*names} & {*engine.networks(NETWORK_LABELS)} - needed:
        with suppress(GpuimgError):  # Someone else's container is on it.
            engine.remove_network(network)
