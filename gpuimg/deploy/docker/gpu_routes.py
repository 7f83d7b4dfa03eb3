"""The three ways in which an engine hands a GPU to a container, and which of them an engine offers."""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum

from gpuimg.deploy.docker.cdi_faults import WRONG_GPU, find_faults
from gpuimg.deploy.docker.device_access import device_group
from gpuimg.engine.cdi import cdi_devices, is_at_least, read_specs, spec_folders, write_command
from gpuimg.engine.client import Engine
from gpuimg.engine.records import Kind
from gpuimg.errors import GpuimgError, InputError
from gpuimg.findings import Finding
from gpuimg.gpus.assignment import toolkit_names
from gpuimg.gpus.model import Gpu

HOOK = "nvidia-container-runtime-hook"
_DOCKER_WITH_GPUS_BY_CDI = (29, 2)
_RESTART = "then restart Docker; or leave --via out."


class EngineRoute(str, Enum):
    GPUS = "gpus"
    RUNTIME = "runtime"
    CDI = "cdi"


@dataclass(frozen=True)
class EngineSetup:
    """What a container's arguments depend on, beyond its workload."""

    program: Kind
    route: EngineRoute
    rootless: bool = False
    wsl: bool = False
    device_group: int | None = None  # the group that a container must join to open its GPUs
    cdi_faults: tuple[Finding, ...] = ()  # of the specs for its GPUs

    @classmethod
    def assumed(cls, program: Kind, route: EngineRoute | None, gpus: Sequence[Gpu] = ()) -> "EngineSetup":
        """Return an engine's usual setup without connecting to it. Podman is taken to run as this user."""
        if program == "docker":
            on_jetson = any(gpu.is_jetson for gpu in gpus)  # There --gpus alone does not work.
            return cls(program, route or (EngineRoute.RUNTIME if on_jetson else EngineRoute.GPUS))
        if route not in (None, EngineRoute.CDI):
            raise InputError("Podman takes GPUs only through CDI.", "Leave --via out.")
        return cls(program, EngineRoute.CDI, rootless=hasattr(os, "getuid") and os.getuid() != 0)

    @classmethod
    def of(cls, engine: Engine, gpus: Sequence[Gpu], route: EngineRoute | None) -> "EngineSetup":
        """Read an engine's setup. Without `route`, choose one that the engine is known to offer."""
        wsl = bool(re.search("microsoft|wsl", engine.info.get("KernelVersion", ""), re.IGNORECASE))
        rootless = any("rootless" in option for option in engine.info.get("SecurityOptions") or ())
        has_local_nodes = bool(gpus) and not engine.remote and not wsl
        faults = _cdi_faults(engine, gpus) if has_local_nodes else []
        if route is None and engine.kind == "docker" and not wsl:
            route = _choose_route(engine, gpus, cdi_is_faulty=bool(faults))
        route = cls.assumed(engine.kind, route, gpus).route
        group = device_group() if has_local_nodes and not rootless and route is not EngineRoute.CDI else None
        return cls(engine.kind, route, rootless, wsl, group, tuple(faults))


def route_around_cdi(engine: Engine) -> EngineRoute | None:
    """Find a route that the engine is known to offer, and that reads no CDI spec."""
    if engine.kind != "docker":
        return None
    if _has_runtime(engine):
        return EngineRoute.RUNTIME
    return EngineRoute.GPUS if shutil.which(HOOK) and not _reads_specs(engine, EngineRoute.GPUS) else None


def check_route(engine: Engine, setup: EngineSetup, gpus: Sequence[Gpu]) -> Iterator[Finding]:
    """Check that the route delivers these GPUs. Wrong GPUs raise an error, which --force cannot override."""
    for fault in setup.cdi_faults:
        if not _reads_specs(engine, setup.route):
            yield replace(fault, severity="warning", cause=f"{fault.cause} --via {setup.route.value} does not use it.")
        elif fault.id == WRONG_GPU:
            raise GpuimgError(fault.cause, fault.fix)
        else:
            yield fault
    if gpus and engine.kind == "docker" and not setup.cdi_faults:
        yield from _check_names(engine, setup, gpus)
    if gpus and setup.route is EngineRoute.RUNTIME and not _has_runtime(engine):
        fix = f"Run `sudo nvidia-ctk runtime configure --runtime=docker`, {_RESTART}"
        yield Finding("route-missing", "error", "The engine has no runtime named nvidia.", fix)


def _check_names(engine: Engine, setup: EngineSetup, gpus: Sequence[Gpu]) -> Iterator[Finding]:
    if setup.route is not EngineRoute.CDI:
        return
    if not engine.info.get("CDISpecDirs"):
        fix = f'Add "features": {{"cdi": true}} to daemon.json (Docker 25 or newer), {_RESTART}'
        yield Finding("route-missing", "error", "CDI is turned off in the engine.", fix)
    elif not setup.wsl and (known := cdi_devices(engine)) is not None:
        for name in (name for name in toolkit_names(gpus) if name not in known):
            cause = f"No CDI spec of the engine's names {name}. Specs go stale when a card or MIG layout changes."
            yield Finding("route-missing", "error", cause, f"Run: {write_command()}")


def _choose_route(engine: Engine, gpus: Sequence[Gpu], *, cdi_is_faulty: bool) -> EngineRoute | None:
    """Choose Docker's route, or leave it to the default.

    CDI comes first, since a container keeps its GPUs through `systemctl daemon-reload`. No engine says whether
    it has the hook behind --gpus, so that comes last.
    """
    if cdi_is_faulty:
        return route_around_cdi(engine) or EngineRoute.CDI
    if {gpu.uuid for gpu in gpus} <= set(cdi_devices(engine) or ()):
        return EngineRoute.CDI
    return EngineRoute.RUNTIME if _has_runtime(engine) else None


def _cdi_faults(engine: Engine, gpus: Sequence[Gpu]) -> list[Finding]:
    if not _has_cdi(engine):
        return []
    return find_faults(engine, read_specs(spec_folders(engine)), toolkit_names(gpus))


def _has_cdi(engine: Engine) -> bool:
    return engine.kind == "podman" or bool(engine.info.get("CDISpecDirs"))


def _has_runtime(engine: Engine) -> bool:
    return "nvidia" in engine.info.get("Runtimes", ())


def _reads_specs(engine: Engine, route: EngineRoute) -> bool:
    if route is EngineRoute.GPUS:
        return _has_cdi(engine) and is_at_least(engine, _DOCKER_WITH_GPUS_BY_CDI)
    return route is EngineRoute.CDI
