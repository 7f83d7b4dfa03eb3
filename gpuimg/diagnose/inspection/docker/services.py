"""The services of Compose projects that use a GPU."""

import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from gpuimg.diagnose.inspection.docker.host import ContainerSettings, DockerHost
from gpuimg.diagnose.inspection.subjects import Inspector
from gpuimg.diagnose.inspection.users import Census, GpuUser, Location
from gpuimg.engine.client import Engine, Image
from gpuimg.engine.compose import ComposeProject, ComposeService, read_compose_text
from gpuimg.engine.gpu_access import ALL, CAPABILITIES_VARIABLE, DEVICES_VARIABLE, GpuAccess
from gpuimg.errors import GpuimgError, InputError
from gpuimg.findings import Finding
from gpuimg.gpus.model import Gpu
from gpuimg.gpus.video import works_on_video
from gpuimg.text.yaml_documents import LinedMap, read_documents

_GPU_KEYS = ("gpus", "deploy", "runtime", "devices", "extends")
# Of an image that cannot be read, assume what most CUDA images set, and that it lacks no part of the driver.
_UNREAD_IMAGE = {DEVICES_VARIABLE: ALL, CAPABILITIES_VARIABLE: ALL}


def read_projects(paths: Sequence[Path]) -> list[ComposeProject]:
    """Read each file as a project, unless Compose merges it into another of them, as it does an override."""
    projects = [ComposeProject.read(path) for path in dict.fromkeys(paths)]
    merged = {file.resolve() for project in projects for file in project.files[1:]}
    return list({project.files: project for project in projects if project.files[0].resolve() not in merged}.values())


def compose_census(
    projects: Sequence[ComposeProject], host: DockerHost, engine: Engine | None, inspector: Inspector
) -> Census:
    """List the GPU services of Compose projects. `engine` is asked for local images."""
    return host.census("service", [user for project in projects for user in _users(project, host, engine, inspector)])


def advise_override(file: str, service: str, gpus: Sequence[Gpu]) -> str:
    choice = f"{service}={','.join(gpu.short_uuid for gpu in gpus if gpu.uuid) or 'UUID'}"
    return f"Pin it: {shlex.join(['gpuimg', 'generate', 'compose', '-f', file, '--gpu', choice])}"


def _users(project: ComposeProject, host: DockerHost, engine: Engine | None, inspector: Inspector) -> Iterator[GpuUser]:
    locate = _locator(project)
    for service in project.services.values():
        image = _local_image(service, engine)
        access = _full_access(service, image, host, inspector)
        if access.uses_gpus:
            advise = partial(advise_override, str(project.files[0]), service.name)
            user = host.user(ContainerSettings(service.name, service.image, service.command, access, advise))
            if fault := _why_no_image(service, project, image, inspector):
                user = replace(user, image="", findings=[fault, *user.findings])
            yield replace(user, location=locate(service.name))
        elif fault := _why_no_gpu(service.access):
            yield GpuUser(service.name, "", frozenset(), locate(service.name), [fault])


def _full_access(service: ComposeService, image: Image | None, host: DockerHost, inspector: Inspector) -> GpuAccess:
    """A service's GPU settings with its image's and engine's defaults. A registry is asked only if they matter."""
    access = service.access
    # A service that sets the variable expects NVIDIA's runtime, so assume that as an unknown engine's default.
    assumed_runtime = "nvidia" if DEVICES_VARIABLE in access.variables else ""
    runtime = assumed_runtime if host.default_runtime is None else host.default_runtime
    if image:
        return access.with_defaults(image.env, runtime)
    is_left_to_image = not access.names and (access.has_nvidia_runtime or access.requests)
    access = access.with_defaults({}, runtime)
    if is_left_to_image or (access.uses_gpus and works_on_video(service.image, service.command, access)):
        variables = _remote_variables(service, inspector)
        return access.with_defaults(_UNREAD_IMAGE if variables is None else variables, runtime)
    return access


def _local_image(service: ComposeService, engine: Engine | None) -> Image | None:
    with suppress(InputError):  # The audit reports an invalid name.
        return engine.image(service.image) if engine else None
    return None


def _remote_variables(service: ComposeService, inspector: Inspector) -> Mapping[str, str] | None:
    """The variables of its image in a registry, or None if that cannot be read."""
    with suppress(GpuimgError):
        if not service.is_only_built and (remote := inspector.find_image(service.image, None).remote):
            return remote.config.env
    return None


def _why_no_image(
    service: ComposeService, project: ComposeProject, image: Image | None, inspector: Inspector
) -> Finding | None:
    if not service.image:
        fix = f"If this file only adds to another, name both: COMPOSE_FILE=MAIN_FILE:{project.files[0]}"
        return Finding("image-unread", "error", "It has no image to judge.", fix)
    if service.is_built and not image and _remote_variables(service, inspector) is None:
        fix = f"Build it first: {shlex.join(['docker', 'compose', '-f', str(project.files[0]), 'build', service.name])}"
        return Finding("image-unread", "error", f"{service.image} was not judged. It has not been built here.", fix)
    return None


def _why_no_gpu(access: GpuAccess) -> Finding | None:
    """Explain a service that seems to ask for a GPU, and gets none."""
    if any(request.ids for request in access.requests):
        return Finding("gpu-unnamed", "error", "Its device_ids are empty, so it gets no GPU.", "Is a variable unset?")
    if DEVICES_VARIABLE in access.variables and access.names_in_variable:
        cause = f"It gets no GPU: only NVIDIA's runtime reads {DEVICES_VARIABLE}, and it has another."
        return Finding("gpu-without-runtime", "warning", cause, "Add `runtime: nvidia`.")
    return None


def _locator(project: ComposeProject) -> Callable[[str], Location]:
    """Return a function that finds a service's line: the last one that requests GPUs, or else the one with its name."""
    documents = [(str(file), it) for file in project.files for it in read_documents(read_compose_text(file), str(file))]

    def locate(name: str) -> Location:
        named, asking = [], []
        for file, document in documents:
            services = document.get("services")
            if isinstance(services, LinedMap) and isinstance(service := services.get(name), LinedMap):
                named.append(Location(file, services.line_of(name)))
                asking += [Location(file, service.line_of(key)) for key in _GPU_KEYS if key in service][:1]
        included = [Location(file, it.line_of("include")) for file, it in documents if "include" in it]
        return next(iter([*reversed(asking), *named, *included]), Location(str(project.files[0]), 1))

    return locate
