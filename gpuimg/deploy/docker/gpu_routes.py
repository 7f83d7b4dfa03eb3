"""The three ways in which an engine hands a GPU to a container, and which of them an engine offers."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import TYPE_CHECKING

from gpuimg.engine.cdi import GENERATE_SPEC, cdi_devices
from gpuimg.errors import InputError
from gpuimg.findings import Finding

if TYPE_CHECKING:
    from gpuimg.engine.client import Engine
    from gpuimg.engine.records import Kind


class EngineRoute(str, Enum):
    GPUS = "gpus"
    RUNTIME = "runtime"
    CDI = "cdi"


@dataclass(frozen=True)
class EngineSetup:
    """What a container's arguments depend on, beyond its workload."""

    program: "Kind"
    route: EngineRoute
    rootless: bool = False
    wsl: bool = False

    @classmethod
    def assumed(cls, program: "Kind", route: EngineRoute | None) -> "EngineSetup":
        """Assume the usual setup of an engine that is not asked. Podman is taken to run as this user."""
        if program == "docker":
            return cls(program, route or EngineRoute.GPUS)
        if route not in (None, EngineRoute.CDI):
            raise InputError("Podman takes GPUs only through CDI.", "Leave --via out.")
        return cls(program, EngineRoute.CDI, rootless=hasattr(os, "getuid") and os.getuid() != 0)

    @classmethod
    def of(cls, engine: "Engine", uuids: Sequence[str], route: EngineRoute | None) -> "EngineSetup":
        """Read an engine's setup. Without `route`, choose one that the engine is known to offer.

        CDI comes first, since a container keeps its GPUs through `systemctl daemon-reload`. No engine says whether
        it has the hook behind --gpus, so that comes last.
        """
        wsl = bool(re.search("microsoft|wsl", engine.info.get("KernelVersion", ""), re.IGNORECASE))
        if route is None and engine.kind == "docker" and not wsl:
            if set(uuids) <= set(cdi_devices(engine) or ()):
                route = EngineRoute.CDI
            elif "nvidia" in engine.info.get("Runtimes", ()):
                route = EngineRoute.RUNTIME
        rootless = any("rootless" in option for option in engine.info.get("SecurityOptions") or ())
        return cls(engine.kind, cls.assumed(engine.kind, route).route, rootless, wsl)


def check_route(engine: "Engine", setup: EngineSetup, uuids: Sequence[str]) -> Iterator[Finding]:
    if not uuids or engine.kind != "docker":
        return
    restart = "then restart Docker; or leave --via out."
    if setup.route is EngineRoute.RUNTIME and "nvidia" not in engine.info.get("Runtimes", ()):
        fix = f"Run `sudo nvidia-ctk runtime configure --runtime=docker`, {restart}"
        yield Finding("route-missing", "error", "The engine has no runtime named nvidia.", fix)
    elif setup.route is EngineRoute.CDI and not engine.info.get("CDISpecDirs"):
        fix = f'Add "features": {{"cdi": true}} to daemon.json (Docker 25 or newer), {restart}'
        yield Finding("route-missing", "error", "CDI is turned off in the engine.", fix)
    elif setup.route is EngineRoute.CDI and not setup.wsl and (known := cdi_devices(engine)) is not None:
        for uuid in (uuid for uuid in uuids if uuid not in known):
            cause = f"No CDI spec of the engine's names {uuid}. Specs go stale when a card or MIG layout changes."
            yield Finding("route-missing", "error", cause, f"Run: {GENERATE_SPEC}")
