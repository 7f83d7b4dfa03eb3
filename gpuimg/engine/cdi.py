"""NVIDIA's CDI specs, which tell an engine how to put each GPU into a container."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gpuimg.engine.client import Engine
from gpuimg.errors import InputError
from gpuimg.text.files import read_text
from gpuimg.text.yaml_reader import load_yaml

CDI_KIND = "nvidia.com/gpu"
_API_THAT_LISTS_DEVICES = (1, 50)
_USUAL_FOLDERS = ("/etc/cdi", "/var/run/cdi")
_GPU_NODE = re.compile(r"/dev/nvidia([0-9]+)")
_FORMAT_WITH_GROUPS = (0, 7)
_FIRST_TO_READ_GROUPS = {"docker": (26, 1), "podman": (5, 1)}
# From 1.18 the toolkit has a service that keeps a spec up to date, in a folder that wins over /etc/cdi.
_REFRESH = "nvidia-cdi-refresh"
_UNIT_FOLDERS = ("/etc/systemd/system", "/usr/lib/systemd/system", "/lib/systemd/system")


@dataclass(frozen=True)
class CdiDevice:
    minors: tuple[int, ...]  # the N of each /dev/nvidiaN
    files: tuple[str, ...]  # the host's files that the device adds to a container

    @property
    def missing_files(self) -> list[str]:
        return [file for file in self.files if not os.path.exists(file)]  # noqa: PTH110 (Path.exists can raise)


@dataclass(frozen=True)
class CdiSpec:
    path: Path
    devices: Mapping[str, CdiDevice] = field(default_factory=dict)  # by name; none if it is damaged
    version: str = ""  # of its format

    def is_too_new_for(self, engine: Engine) -> bool:
        """Whether the engine cannot read this spec's format version, and so ignores the spec."""
        return _release(self.version) >= _FORMAT_WITH_GROUPS and not is_at_least(
            engine, _FIRST_TO_READ_GROUPS[engine.kind]
        )


def is_at_least(engine: Engine, release: tuple[int, int]) -> bool:
    return _release(engine.version) >= release


def _release(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"[0-9]+", version)[:2]))


def write_command(path: Path | str = "/etc/cdi/nvidia.yaml") -> str:
    """The command that gives this machine a fresh spec, in place of the one at `path`."""
    if any(Path(folder, f"{_REFRESH}.service").exists() for folder in _UNIT_FOLDERS):
        return f"sudo systemctl restart {_REFRESH}"
    return f"sudo nvidia-ctk cdi generate --output={path}"


def specs_by_name(specs: Iterable[CdiSpec]) -> dict[str, CdiSpec]:
    """Map each device name to the spec that an engine uses for it. The spec in the last folder wins."""
    return {name: spec for spec in specs for name in spec.devices}


def cdi_devices(engine: Engine) -> list[str] | None:
    """The CDI names of the NVIDIA GPUs that Docker knows, or None if they cannot be determined."""
    if engine.kind != "docker":
        return None
    if engine.api_version >= _API_THAT_LISTS_DEVICES:
        listed = [device["ID"].partition("=") for device in engine.info.get("DiscoveredDevices") or ()]
        return [name for kind, _, name in listed if kind == CDI_KIND]
    folders = engine.info.get("CDISpecDirs") or ()
    if engine.remote and folders:
        return None
    return [name for spec in read_specs(folders) for name in spec.devices]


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
        common = spec.get("containerEdits") or {}
        devices = {str(entry["name"]): _device(entry.get("containerEdits") or {}, common) for entry in spec["devices"]}
        return CdiSpec(path, devices, str(spec.get("cdiVersion", "")))
    except (InputError, AttributeError, KeyError, TypeError, ValueError):
        return CdiSpec(path) if CDI_KIND in text or "nvidia" in path.name else None


def _device(edits: Any, common_edits: Any) -> CdiDevice:
    nodes = (_GPU_NODE.fullmatch(str(node["path"])) for node in edits.get("deviceNodes") or ())
    files = dict.fromkeys([*_host_files(common_edits), *_host_files(edits)])
    return CdiDevice(tuple(int(node[1]) for node in nodes if node), tuple(files))


def _host_files(edits: Any) -> Iterator[str]:
    for entry in (entry for key in ("deviceNodes", "mounts", "hooks") for entry in edits.get(key) or ()):
        if (path := str(entry.get("hostPath") or entry["path"])).startswith("/"):
            yield path
