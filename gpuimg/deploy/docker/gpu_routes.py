"""The three ways in which an engine hands a GPU to a container, and which of them an engine offers."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING

from gpuimg.errors import InputError
from gpuimg.findings import Finding

if TYPE_CHECKING:
    from gpuimg.engine.client import Engine
    from gpuimg.engine.records import Kind

CDI_KIND = "nvidia.com/gpu"
_API_THAT_LISTS_DEVICES = (1, 50)
_GENERATE_SPEC = "sudo nvidia-ctk cdi generate --output=/etc/cdi/nvidia.yaml"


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
        """For an engine that is not asked. Podman is taken to run as this user."""
        if program == "docker":
            return cls(program, route or EngineRoute.GPUS)
        if route not in (None, EngineRoute.CDI):
            raise InputError("Podman takes GPUs only through CDI.", "Leave --via out.")
        return cls(program, EngineRoute.CDI, rootless=hasattr(os, "getuid") and os.getuid() != 0)

    @classmethod
    def of(cls, engine: "Engine", uuids: Sequence[str], route: EngineRoute | None) -> "EngineSetup":
        """Without `route`, the one that the engine is known to offer.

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


def cdi_devices(engine: "Engine") -> list[str] | None:
    """The names that Docker has for NVIDIA's GPUs. None if that cannot be told."""
    if engine.kind != "docker":
        return None
    if engine.api_version >= _API_THAT_LISTS_DEVICES:
        listed = [device["ID"].partition("=") for device in engine.info.get("DiscoveredDevices") or ()]
        return [name for kind, _, name in listed if kind == CDI_KIND]
    folders = engine.info.get("CDISpecDirs") or ()
    if engine.remote and folders:
        return None
    names = []
    for spec in (path for folder in folders for path in sorted(Path(folder).glob("*"))):
        with suppress(OSError):
            if spec.suffix in (".json", ".yaml") and CDI_KIND in (text := spec.read_text(errors="replace")):
                names += re.findall(r"""\bname"?: *["']?([\w:-]+)""", text)
    return names


def check_route(engine: "Engine", target: EngineSetup, uuids: Sequence[str]) -> Iterator[Finding]:
    if not uuids or engine.kind != "docker":
        return
    restart = "then restart Docker; or leave --via out."
    if target.route is EngineRoute.RUNTIME and "nvidia" not in engine.info.get("Runtimes", ()):
        fix = f"Run `sudo nvidia-ctk runtime configure --runtime=docker`, {restart}"
        yield Finding("route-missing", "error", "The engine has no runtime named nvidia.", fix)
    elif target.route is EngineRoute.CDI and not engine.info.get("CDISpecDirs"):
        fix = f'Add "features": {{"cdi": true}} to daemon.json (Docker 25 or newer), {restart}'
        yield Finding("route-missing", "error", "CDI is turned off in the engine.", fix)
    elif target.route is EngineRoute.CDI and not target.wsl and (known := cdi_devices(engine)) is not None:
        for uuid in (uuid for uuid in uuids if uuid not in known):
            cause = f"No CDI spec of the engine's names {uuid}. Specs go stale when a card or MIG layout changes."
            yield Finding("route-missing", "error", cause, f"Run: {_GENERATE_SPEC}")
