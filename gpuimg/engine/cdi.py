"""NVIDIA's CDI specs, which tell an engine how to put each GPU into a container."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gpuimg.errors import InputError
from gpuimg.text.files import read_text
from gpuimg.text.yaml_reader import load_yaml

if TYPE_CHECKING:
    from gpuimg.engine.client import Engine

CDI_KIND = "nvidia.com/gpu"
_API_THAT_LISTS_DEVICES = (1, 50)
WRITE_SPEC = "sudo nvidia-ctk cdi generate --output="
GENERATE_SPEC = f"{WRITE_SPEC}/etc/cdi/nvidia.yaml"
_USUAL_FOLDERS = ("/etc/cdi", "/var/run/cdi")


@dataclass(frozen=True)
class CdiSpec:
    path: Path
    devices: tuple[str, ...] = ()  # none if it is damaged
    files: tuple[str, ...] = ()  # the host's, which it puts into containers


def cdi_devices(engine: "Engine") -> list[str] | None:
    """The names that Docker has for NVIDIA's GPUs, or None if that cannot be told."""
    if engine.kind != "docker":
        return None
    if engine.api_version >= _API_THAT_LISTS_DEVICES:
        listed = [device["ID"].partition("=") for device in engine.info.get("DiscoveredDevices") or ()]
        return [name for kind, _, name in listed if kind == CDI_KIND]
    folders = engine.info.get("CDISpecDirs") or ()
    if engine.remote and folders:
        return None
    return [name for spec in read_specs(folders) for name in spec.devices]


def spec_folders(engine: "Engine") -> Sequence[str]:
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


def read_specs(folders: Iterable[str]) -> list[CdiSpec]:
    paths = (path for folder in folders for path in sorted(Path(folder).glob("*")) if path.suffix in (".json", ".yaml"))
    return [spec for path in paths if (spec := _read_spec(path))]


def _read_spec(path: Path) -> CdiSpec | None:
    """Read one spec, or return None if it is another vendor's."""
    text = ""
    try:
        text = read_text(path, "CDI spec", limit_mib=16)
        spec = load_yaml(text)
        if spec["kind"] != CDI_KIND:
            return None
        files = (file for part in (spec, *spec["devices"]) for file in _host_files(part.get("containerEdits") or {}))
        return CdiSpec(path, tuple(str(device["name"]) for device in spec["devices"]), tuple(dict.fromkeys(files)))
    except (InputError, AttributeError, KeyError, TypeError, ValueError):
        return CdiSpec(path) if CDI_KIND in text or "nvidia" in path.name else None


def _host_files(edits: Any) -> Iterator[str]:
    for entry in (entry for key in ("deviceNodes", "mounts", "hooks") for entry in edits.get(key) or ()):
        if (path := str(entry.get("hostPath") or entry["path"])).startswith("/"):
            yield path
