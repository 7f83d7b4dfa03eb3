"""NVIDIA's CDI specs, held against the machine as it is now."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from gpuimg.deploy.docker.gpu_routes import CDI_KIND
from gpuimg.engine.client import Engine
from gpuimg.errors import InputError
from gpuimg.findings import Finding, Severity
from gpuimg.gpus.model import Inventory, clean_uuid
from gpuimg.text.files import read_text

_WRITE = "sudo nvidia-ctk cdi generate --output="
GENERATE = f"{_WRITE}/etc/cdi/nvidia.yaml"
_USUAL_FOLDERS = ("/etc/cdi", "/var/run/cdi")


@dataclass(frozen=True)
class Spec:
    path: Path
    devices: tuple[str, ...] = ()  # none if it is damaged
    files: tuple[str, ...] = ()  # the host's, which it puts into containers


def spec_folders(engine: Engine) -> Sequence[str]:
    if engine.kind == "docker":
        return engine.info.get("CDISpecDirs") or _USUAL_FOLDERS
    # Podman does not report them. Of its settings files, the first to name them wins.
    own = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    usual = [folder / "containers/containers.conf" for folder in (own, Path("/etc"))]
    only = os.environ.get("CONTAINERS_CONF")
    for path in [Path(only)] if only else usual:
        with suppress(InputError):
            if named := re.search(r"^\s*cdi_spec_dirs\s*=\s*\[(.*?)\]", read_text(path, "settings"), re.M | re.S):
                return re.findall(r"""["']([^"']+)["']""", named[1])
    return _USUAL_FOLDERS


def read_specs(folders: Iterable[str]) -> list[Spec]:
    paths = (path for folder in folders for path in sorted(Path(folder).glob("*")) if path.suffix in (".json", ".yaml"))
    return [spec for path in paths if (spec := _read_spec(path))]


def _read_spec(path: Path) -> Spec | None:
    """None for another vendor's."""
    text = ""
    try:
        text = read_text(path, "CDI spec", limit_mib=16)
        spec = yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        if spec["kind"] != CDI_KIND:
            return None
        files = (file for part in (spec, *spec["devices"]) for file in _host_files(part.get("containerEdits") or {}))
        return Spec(path, tuple(str(device["name"]) for device in spec["devices"]), tuple(dict.fromkeys(files)))
    except (InputError, yaml.YAMLError, AttributeError, KeyError, TypeError, ValueError):
        return Spec(path) if CDI_KIND in text or "nvidia" in path.name else None


def _host_files(edits: Any) -> Iterator[str]:
    for entry in (entry for key in ("deviceNodes", "mounts", "hooks") for entry in edits.get(key) or ()):
        if (path := str(entry.get("hostPath") or entry["path"])).startswith("/"):
            yield path


def check_specs(specs: Sequence[Spec], inventory: Inventory | None, severity: Severity) -> Iterator[Finding]:
    for spec in specs:
        fix = f"Write it again: {_WRITE}{spec.path}"
        if not spec.devices:
            yield Finding("cdi-damaged", severity, f"The CDI spec {spec.path} cannot be read, or has no device.", fix)
        elif gone := [file for file in spec.files if not os.path.exists(file)]:  # noqa: PTH110 (Path.exists can raise)
            cause = f"The CDI spec {spec.path} names files that are gone. It was written for another driver or card."
            # gpuimg and new Dockers prefer CDI wherever a spec names the GPU, so another route does not help.
            yield Finding("cdi-stale", "error", cause, fix, "\n".join(gone[:3]))
    readable = [spec for spec in specs if spec.devices]
    named = {name for spec in readable for name in spec.devices}
    if not inventory or named <= {"all"}:  # Under WSL, that is the only name.
        return
    fix = f"Write it again: {_WRITE}{readable[-1].path}"
    if unnamed := [gpu for gpu in inventory.usable if gpu.uuid not in named]:
        cause = f"No CDI spec names {', '.join(map(str, unnamed))}. Specs go stale when a card or MIG layout changes."
        yield Finding("cdi-stale", severity, cause, fix)
    elif not inventory.lost and (removed := {*filter(clean_uuid, named)} - {gpu.uuid for gpu in inventory}):
        yield Finding("cdi-stale", "warning", "A CDI spec names GPUs that are gone.", fix, "\n".join(sorted(removed)))
