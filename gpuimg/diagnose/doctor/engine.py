"""The container engine, its builder, and the routes by which it hands out GPUs."""

import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace

from gpuimg.deploy.docker.cdi_faults import WRONG_GPU, find_faults
from gpuimg.deploy.docker.device_access import check_selinux
from gpuimg.deploy.docker.gpu_routes import HOOK, EngineRoute, route_around_cdi
from gpuimg.diagnose.doctor.check import Check
from gpuimg.engine.build import check_builder
from gpuimg.engine.cdi import CdiSpec, cdi_devices, read_specs, spec_folders, write_command
from gpuimg.engine.client import Engine
from gpuimg.errors import GpuimgError
from gpuimg.findings import Finding, Severity
from gpuimg.gpus.assignment import toolkit_names
from gpuimg.gpus.model import Inventory, clean_uuid

_CONFIGURE = "sudo nvidia-ctk runtime configure --runtime=docker && sudo systemctl restart docker"


def check_engine() -> tuple[Check, Engine | None]:
    try:
        engine = Engine.connect()
        engine.info  # noqa: B018 (fetched once, here, where a failure is reported)
        engine.command()
    except GpuimgError as error:
        # Host processes, Kubernetes and generated files need no engine.
        return Check.failed("engine", "none", error, "warning"), None
    return Check("engine", f"{engine.kind.title()} {engine.version}{f' at {engine.host}' * engine.remote}"), engine


def check_builds(engine: Engine) -> Check:
    try:
        check_builder(engine)
    except GpuimgError as error:
        return Check.failed("builder", "none", error, "warning")
    return Check("builder", "buildx" if engine.kind == "docker" else "Podman's own")


def check_routes(engine: Engine, inventory: Inventory | None) -> Check:
    """Check how the engine can give GPUs to containers. `inventory` is of the engine's machine, if known."""
    specs = [] if engine.remote else read_specs(spec_folders(engine))
    docker = engine.kind == "docker"
    offered = {
        # No engine says whether it has the hook. Docker looks on PATH for it, and so can we.
        EngineRoute.GPUS: docker and not engine.remote and shutil.which(HOOK),
        EngineRoute.RUNTIME: docker and "nvidia" in engine.info.get("Runtimes", ()),
        EngineRoute.CDI: cdi_devices(engine) if docker else any(spec.devices for spec in specs),
    }
    routes = [route for route, present in offered.items() if present]
    # A faulty spec is fatal only where there is no other way.
    findings = [*check_specs(engine, specs, inventory, "warning" if route_around_cdi(engine) else "error")]
    findings += check_selinux(engine)
    if not routes:
        findings.append(_no_route(engine, specs, has_gpus=bool(inventory and inventory.usable)))
    elif docker:
        findings += _check_docker(engine, routes, specs)
    names = ", ".join(route.value for route in routes)
    return Check("toolkit", f"GPUs by --via {names}" if routes else "none", findings)


def _no_route(engine: Engine, specs: Sequence[CdiSpec], *, has_gpus: bool) -> Finding:
    if engine.remote:
        cause = "The remote engine has neither NVIDIA's runtime nor a CDI spec. Whether --gpus works cannot be seen."
        return Finding("toolkit-unknown", "warning", cause, "Try it: gpuimg doctor --gpu UUID --image IMAGE")
    severity: Severity = "error" if has_gpus else "warning"
    if engine.kind == "docker" and specs and not engine.info.get("CDISpecDirs"):
        return _cdi_disabled(severity)
    if engine.kind == "podman" and shutil.which("nvidia-ctk"):
        cause = "Podman takes GPUs only through CDI, and there is no spec."
        return Finding("cdi-missing", severity, cause, f"Run: {write_command()}")
    cause = f"{engine.kind.title()} cannot hand out GPUs without NVIDIA's container toolkit."
    fix = f"Install nvidia-container-toolkit, then: {_CONFIGURE if engine.kind == 'docker' else write_command()}"
    return Finding("toolkit-missing", severity, cause, fix)


def _cdi_disabled(severity: Severity) -> Finding:
    fix = 'Add "features": {"cdi": true} to /etc/docker/daemon.json (Docker 25 or newer), and restart Docker.'
    return Finding("cdi-disabled", severity, "There is a CDI spec, but CDI is off in Docker.", fix)


def _check_docker(engine: Engine, routes: Sequence[EngineRoute], specs: Sequence[CdiSpec]) -> Iterator[Finding]:
    if EngineRoute.CDI not in routes and not engine.remote:
        if specs and not engine.info.get("CDISpecDirs"):
            yield _cdi_disabled("info")
        elif not specs:
            reloads = engine.info.get("CgroupDriver") == "systemd"
            risk = ", so `systemctl daemon-reload` can take the GPUs from running containers" if reloads else ""
            cause = f"There is no CDI spec{risk}."
            yield Finding("cdi-missing", "warning" if reloads else "info", cause, f"Run: {write_command()}")
    if engine.info.get("DefaultRuntime") == "nvidia":
        cause = "nvidia is the default runtime, so a CUDA image that was given no GPU gets them all."
        fix = "Start those with -e NVIDIA_VISIBLE_DEVICES=void, as gpuimg does."
        yield Finding("runtime-default", "info", cause, fix)


def check_specs(
    engine: Engine, specs: Sequence[CdiSpec], inventory: Inventory | None, severity: Severity
) -> Iterator[Finding]:
    """Check the CDI specs. A fault that makes a start fail has `severity`; giving the wrong GPU is always an error."""
    names = ["all", *toolkit_names(inventory.usable if inventory else ())]
    for fault in find_faults(engine, specs, names):
        yield fault if fault.id == WRONG_GPU else replace(fault, severity=severity)
    for spec in (spec for spec in specs if not spec.devices):
        cause = f"The CDI spec {spec.path} cannot be read, or has no device."
        yield Finding("cdi-damaged", severity, cause, f"Remove it, then run: {write_command(spec.path)}")
    readable = [spec for spec in specs if spec.devices]
    named = {name for spec in readable for name in spec.devices}
    if not inventory or named <= {"all"}:  # Under WSL, that is the only name.
        return
    fix = f"Write it again: {write_command(readable[-1].path)}"
    if unnamed := [gpu for gpu in inventory.usable if not named.issuperset(toolkit_names([gpu]))]:
        cause = f"No CDI spec names {', '.join(map(str, unnamed))}. Specs go stale when a card or MIG layout changes."
        yield Finding("cdi-stale", severity, cause, fix)
    elif not inventory.lost and (removed := {*filter(clean_uuid, named)} - {gpu.uuid for gpu in inventory}):
        yield Finding("cdi-stale", "warning", "A CDI spec names GPUs that are gone.", fix, "\n".join(sorted(removed)))
