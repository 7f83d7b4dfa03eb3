"""The containers of an engine that use a GPU, whoever started them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from gpuimg.diagnose.inspection.docker.host import ContainerSettings, DockerHost
from gpuimg.diagnose.inspection.docker.services import advise_override
from gpuimg.diagnose.inspection.users import Census, GpuUser
from gpuimg.engine.cdi import CDI_KIND
from gpuimg.engine.client import Container, Engine
from gpuimg.engine.compose import FILES_LABEL, SERVICE_LABEL
from gpuimg.engine.gpu_access import GpuAccess
from gpuimg.gpus.model import Gpu, printable


def engine_census(engine: Engine, host: DockerHost) -> Census:
    """List the engine's GPU containers: running ones and stopped services, but not jobs that have ended."""
    return host.census("container", list(_users(engine, host)))


def _users(engine: Engine, host: DockerHost) -> Iterator[GpuUser]:
    for container in engine.containers({}):
        if (container.active or container.restarts_itself) and (access := engine.gpu_access(container.id)).uses_gpus:
            advise = partial(_advise_pin, container, access)
            settings = ContainerSettings(container.name, container.image, container.args, access, advise)
            yield replace(host.user(settings, is_running=container.active), pulled=container.image_id)


def _advise_pin(container: Container, access: GpuAccess, gpus: Sequence[Gpu]) -> str:
    service, files = container.labels.get(SERVICE_LABEL), container.labels.get(FILES_LABEL)
    if service and files:
        return printable(advise_override(files.split(",")[0], service, gpus))
    uuids = [gpu.uuid for gpu in gpus if gpu.uuid] or ["UUID"]
    if container.gpus:
        return f"Run it again with: --gpu {','.join(uuids)}"
    if access.cdi_names:
        return f"Create it again with: {' '.join(f'--device {CDI_KIND}={uuid}' for uuid in uuids)}"
    return f"""Create it again with: --gpus '"device={",".join(uuids)}"'"""
