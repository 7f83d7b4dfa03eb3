"""What `generate` does for one machine: resolve, check and translate, with no need of an engine."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from gpuimg.deploy.docker.arguments import enforces_requirement
from gpuimg.deploy.docker.formats.compose import render_compose
from gpuimg.deploy.docker.formats.env import render_env
from gpuimg.deploy.docker.formats.shell import render_shell
from gpuimg.deploy.docker.formats.systemd import render_drop_in, render_unit
from gpuimg.deploy.docker.gpu_routes import EngineRoute, EngineSetup
from gpuimg.deploy.docker.spec import ContainerSpec
from gpuimg.deploy.docker.storage import fit_to_volume
from gpuimg.engine.client import Engine
from gpuimg.engine.connection import chosen_kind
from gpuimg.errors import InputError
from gpuimg.findings import Finding, Notify, Show
from gpuimg.gpus.inventory import read_gpu_source
from gpuimg.gpus.model import Gpu
from gpuimg.image.plan.settings import ImageSettings
from gpuimg.workload.file import WorkloadsFile, WorkloadSource
from gpuimg.workload.images.sources import ImageSources
from gpuimg.workload.model import Workload
from gpuimg.workload.options import Options
from gpuimg.workload.owner import as_folder_owner
from gpuimg.workload.planning import PlannedWorkload, check_workload, plan_workloads
from gpuimg.workload.request import WorkloadRequest
from gpuimg.workload.site import Site


def generate_for_machine(
    form: str,
    asked: WorkloadSource,
    route: EngineRoute | None,
    inventories: Sequence[Path] | None,
    notify: Notify,
    only: str | None = None,
    *,
    detach: bool = False,
) -> tuple[str, list[Finding]]:
    """Return the generated text, with the findings of `run`'s checks and the steps to take before using it."""
    site, planned = _plan(asked, inventories, notify, only)
    workloads = [it.workload for it in planned]
    setup = _setup(form, route, [gpu for workload in workloads for gpu in workload.gpus])
    findings: list[Finding] = []
    if form == "env":
        text = render_env(_only(workloads, "An env file"))
    else:
        workloads = [_fit_to_volume(as_folder_owner(workload), setup, findings.extend) for workload in workloads]
        text = _render(form, workloads, setup, detach=detach or isinstance(asked, WorkloadsFile))
    for it, workload in zip(planned, workloads, strict=True):
        findings += _secrets(workload)
        findings += check_workload(workload, site, enforced=enforces_requirement(workload, setup))
        findings += _preparations(form, workload)
        is_missing = it.build or (workload.image == workload.profile.local_image and not it.request.options.image)
        if form != "env" and is_missing:
            fix = f"Build it first: {_build_command(asked, it)}"
            findings.append(Finding("image-to-build", "info", f"{workload.image} is never pulled.", fix))
    return text, findings


def generate_drop_in(
    service: str, asked: WorkloadSource, inventories: Sequence[Path] | None, notify: Notify, only: str | None = None
) -> tuple[str, list[Finding]]:
    """Return a systemd drop-in for an installed service. The checks are about images, so it gets none."""
    if isinstance(asked, WorkloadRequest) and replace(asked.options, env={}, secrets=(), share=False) != Options():
        raise InputError("A drop-in sets only the GPUs and variables of a service.", "Give only --gpu and -e.")
    _, planned = _plan(asked, inventories, notify, only)
    workload = _only([it.workload for it in planned], "A drop-in")
    return render_drop_in(workload, service), list(_secrets(workload))


def _plan(
    asked: WorkloadSource, inventories: Sequence[Path] | None, notify: Notify, only: str | None
) -> tuple[Site, list[PlannedWorkload]]:
    """Plan as `run` would on an idle machine. With --inventory it is another machine, so local images are ignored."""
    site = Site(read_gpu_source(inventories), ImageSources.at_hand(notify, is_the_workloads_engine=not inventories))
    with plan_workloads(asked.requests(site.gpu_source), site, only=only) as planned:
        return site, planned


def _setup(form: str, route: EngineRoute | None, gpus: Sequence[Gpu]) -> EngineSetup:
    if form == "systemd":
        return replace(EngineSetup.assumed(chosen_kind() or "docker", route, gpus), rootless=False)
    return EngineSetup.assumed("podman" if form == "podman" else "docker", route, gpus)


def _fit_to_volume(workload: Workload, setup: EngineSetup, show: Show) -> Workload:
    """Fit a workload to what its --data volume holds, if the local engine is of the format's kind."""
    if not workload.has_unread_volume:
        return workload
    engine = Engine.connect_if_any()
    is_the_formats = engine and engine.kind == setup.program
    return fit_to_volume(engine if is_the_formats else None, ContainerSpec(workload, setup), show).workload


def _render(form: str, workloads: Sequence[Workload], setup: EngineSetup, *, detach: bool) -> str:
    """Translate workloads into a format. With `detach`, a shell line does not wait for its command."""
    if form == "compose":
        return render_compose(workloads, setup)
    if form == "systemd":
        return "\n".join(render_unit(workload, setup) for workload in workloads)
    return render_shell(workloads, setup, detach=detach)


def _only(workloads: Sequence[Workload], what: str) -> Workload:
    if len(workloads) > 1:
        raise InputError(f"{what} holds one workload.", f"Choose one, as with --name {workloads[0].name}.")
    return workloads[0]


def _secrets(workload: Workload) -> Iterator[Finding]:
    for name in workload.secret_values:
        cause = f"{name} is taken for a secret, so its value is left out."
        yield Finding("secret-left-out", "warning", cause, "Set it in the environment where the result is used.")


def _build_command(asked: WorkloadSource, planned: PlannedWorkload) -> str:
    if planned.build and isinstance(asked, WorkloadsFile):
        return f"gpuimg build -f {shlex.quote(str(asked.path))}"
    if plan := planned.build:
        return replace(plan.request.settings, archs=(plan.request.archs.option,), driver=plan.min_driver).command()
    archs = ",".join(map(str, sorted({gpu.arch for gpu in planned.workload.gpus if gpu.arch}))) or "LIST"
    return ImageSettings(profile=planned.request.profile.source).command_for(archs)


def _preparations(form: str, workload: Workload) -> Iterator[Finding]:
    if form == "env" and not workload.profile.takes_uuids:
        cause = f"CUDA_VISIBLE_DEVICES is left out, since {workload.profile.name}'s container must not have it."
        yield Finding("env-for-container", "info", cause, "For a process on the host, use `gpuimg exec`.")
    if form == "compose" and workload.mount_points_in_data and workload.data:
        cause = f"Compose makes the folders for the mounts inside {workload.data.target} as root."
        yield Finding("mount-in-data", "warning", cause, "Start it once with `gpuimg run`, which makes them the app's.")
    if form == "compose" and workload.data and workload.data.from_host and not Path(workload.data.source).exists():
        fix = f"Make it first: mkdir -p {shlex.quote(workload.data.source)}"
        yield Finding("folder-to-make", "info", f"{workload.name} keeps its files in a folder of yours.", fix)
