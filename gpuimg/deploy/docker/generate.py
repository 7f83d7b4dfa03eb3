"""What `generate` does for one machine: resolve, check and translate, with no need of an engine."""

import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from gpuimg.deploy.docker.gpu_routes import EngineRoute, EngineSetup
from gpuimg.errors import GpuimgError, InputError
from gpuimg.findings import Finding
from gpuimg.gpus.inventory import select
from gpuimg.gpus.model import Gpu
from gpuimg.profiles.options import Options
from gpuimg.profiles.workloads_file import WorkloadRequest, read_workloads
from gpuimg.text.yaml_reader import suggest
from gpuimg.workload import preflight
from gpuimg.workload.making import make_workload
from gpuimg.workload.model import Workload
from gpuimg.workload.official import official_objection, official_of


def workloads(
    source: WorkloadRequest | Path, inventories: Sequence[Path] | None, only: str | None = None
) -> list[Workload]:
    """One workload, or those of a gpuimg.yaml, or `only` the one of that name."""

    def resolve(one: WorkloadRequest) -> tuple[Gpu, ...]:
        picky = one.selector.kind == "auto" and not one.options.image
        needs = one.needs_with(lambda gpu: official_objection(one.profile, gpu)) if picky else one.needs
        return select(one.selector, inventories, needs)

    wanted = read_workloads(source, resolve) if isinstance(source, Path) else [replace(source, gpus=resolve(source))]
    names = [one.name for one in wanted]
    if only and only not in names:
        raise InputError(f"{source} has no workload {only!r}.", suggest(only, names))
    return [make_workload(one.profile, one.gpus or (), one.options) for one in wanted if only in (None, one.name)]


def render(kind: str, workloads: Sequence[Workload], route: EngineRoute | None, *, detach: bool) -> str:
    """With `detach`, a shell line does not wait for its command."""
    if kind == "env":
        from gpuimg.deploy.docker.formats.env import render_env

        return render_env(_only(workloads, "An env file"))
    if kind == "compose":
        from gpuimg.deploy.docker.formats.compose import render_compose

        return render_compose(workloads, EngineSetup.assumed("docker", route))
    if kind == "systemd":
        from gpuimg.deploy.docker.formats.systemd import render_unit
        from gpuimg.engine.connection import chosen_kind

        target = replace(EngineSetup.assumed(chosen_kind() or "docker", route), rootless=False)
        return "\n".join(render_unit(workload, target) for workload in workloads)
    from gpuimg.deploy.docker.formats.shell import render_shell

    return render_shell(
        workloads, EngineSetup.assumed("podman" if kind == "podman" else "docker", route), detach=detach
    )


def render_for_service(service: str, workloads: Sequence[Workload], options: Options) -> str:
    """A systemd drop-in for a service that is installed on the host."""
    from gpuimg.deploy.docker.formats.systemd import render_drop_in

    if replace(options, env={}, secrets=(), share=False) != Options():
        raise InputError("A drop-in sets only the GPUs and variables of a service.", "Give only --gpu and -e.")
    return render_drop_in(_only(workloads, "A drop-in"), service)


def findings(kind: str, workload: Workload, notify: Callable[[str], None]) -> list[Finding]:
    """What `run` would say, as warnings, and what the user must do before using the result."""
    found = list(_secrets(workload))
    if kind != "drop-in":  # The installed app is not the image that the checks know.
        own_model = bool(workload.profile.model and workload.model != workload.profile.model.default)
        found += preflight.check(workload, online=own_model)  # The default model is not worth a wait for the hub.
        found += [*_check_local_image(workload, notify), *_preparations(kind, workload)]
    return preflight.as_warnings(found)


def _only(workloads: Sequence[Workload], what: str) -> Workload:
    if len(workloads) > 1:
        raise InputError(f"{what} holds one workload.", f"Choose one, as with --name {workloads[0].name}.")
    return workloads[0]


def _secrets(workload: Workload) -> Iterator[Finding]:
    for name in workload.secret_values:
        cause = f"{name} is taken for a secret, so its value is left out."
        yield Finding("secret-left-out", "warning", cause, "Set it in the environment where the result is used.")


def _preparations(kind: str, workload: Workload) -> Iterator[Finding]:
    if kind == "env" and not workload.profile.takes_uuids:
        cause = f"CUDA_VISIBLE_DEVICES is left out, since {workload.profile.name}'s container must not have it."
        yield Finding("env-for-container", "info", cause, "For a process on the host, use `gpuimg exec`.")
    if kind != "env" and workload.image == workload.profile.local_image:
        archs = ",".join(map(str, sorted({gpu.arch for gpu in workload.gpus if gpu.arch}))) or "LIST"
        fix = f"Build it first: gpuimg build {shlex.quote(workload.profile.source)} --archs {archs} --method auto"
        yield Finding("image-to-build", "info", f"{workload.image} is never pulled.", fix)
    if kind == "compose" and workload.data and workload.data.from_host and not Path(workload.data.source).exists():
        fix = f"Make it first: mkdir -p {shlex.quote(workload.data.source)}"
        yield Finding("folder-to-make", "info", f"{workload.name} keeps its files in a folder of yours.", fix)


def _check_local_image(workload: Workload, notify: Callable[[str], None]) -> Iterator[Finding]:
    """The user's own image is read if Docker is at hand and has it."""
    own = workload.image != workload.profile.local_image and not official_of(workload)
    if not own or not any(gpu.arch for gpu in workload.gpus):
        return
    from gpuimg.engine.connection import local_docker_listens

    if local_docker_listens():
        from gpuimg.deploy.image_checks import check_image
        from gpuimg.engine.client import Engine

        with suppress(GpuimgError):
            engine = Engine.connect()
            if image := engine.image(workload.image):
                yield from check_image(engine, image, workload, notify)
