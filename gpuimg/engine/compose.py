"""Reading a Compose project through `docker compose config`, so that Compose applies its own rules."""

import json
import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gpuimg.engine.gpu_access import DeviceRequest, GpuAccess, device_source, names_a_gpu, reserved_devices
from gpuimg.errors import GpuimgError, InputError
from gpuimg.text.files import read_text

PROJECT_LABEL = "com.docker.compose.project"
SERVICE_LABEL = "com.docker.compose.service"
FILES_LABEL = "com.docker.compose.project.config_files"
PINS_HEADER = "# GPUs pinned by gpuimg"  # how an override file of ours starts

_LIMIT_MIB = 16
_SECONDS = 120  # An `include` may be fetched.
_EVERY_PROFILE = "--profile=*"
_AS_JSON = "--format=json"
_SUFFIXES = (".yaml", ".yml", ".json")
# Compose adds an override file only when it is given no -f, and never says which files it read.
_USUAL_NAMES = ("compose.yaml", "compose.yml", "docker-compose.yml", "docker-compose.yaml")
_OVERRIDE_NAMES = tuple(f"{stem}.override.{end}" for stem in ("compose", "docker-compose") for end in ("yml", "yaml"))
_COMPOSE_KEY = re.compile(r"""^["']?(services|include)["']?\s*:""", re.MULTILINE)
_OTHER_KEY = re.compile(r"""^(["']?(apiVersion|workloads)["']?\s*:|.*"(apiVersion|workloads)"\s*:)""", re.MULTILINE)

_YAML_FAULT = re.compile(r"(?:go-yaml load error[^\n]*? at L|yaml: line )(?=[0-9])")  # in newer and older releases
# Compose's errors quote values, which may be secrets. Only these parts of them are shown.
_SAFE_ERROR_PARTS = (
    r"(?<=^validating )[^\n]*",  # the schema's, which name keys and types
    r"failed to read [^\n:]*: line [0-9]+",
    r"bad YAML at line [0-9]+|did not find expected [^\n]{1,24}|could not find expected ':'|unknown anchor",
    r"found character that cannot start any token|found a tab character|mapping values are not allowed",
    r'mapping key "[\w.-]+" already defined|empty compose file|top-level object must be a mapping',
    r"invalid interpolation format|error while interpolating|invalid [a-z]+Port|invalid command line string",
    r"\bservices[.\[][\w.\[\]-]*\w",
    r'"count" and "device_ids" attributes are exclusive',
    r"required variable \w+ is missing a value",
    r"env file [^\n:]* not found|open [^\n:]*: (?:no such file or directory|permission denied)",
    r'cannot extend service "[\w.-]+"|service "[\w.-]+" not found',
)


@dataclass(frozen=True)
class ComposeService:
    """The parts of a Compose service that affect its GPUs. Unrelated variables are dropped."""

    name: str
    image: str  # empty if it has none
    is_built: bool  # whether Compose can build its image
    is_only_built: bool  # it names no image, so no registry has one
    command: tuple[str, ...]
    labels: frozenset[str]
    access: GpuAccess
    gpu_keys: frozenset[str]  # which of `gpus`, `deploy` and `devices` ask for GPUs
    other_devices: Sequence[Any]  # the entries of `devices` that are no GPUs, as Compose gives them
    other_reservations: Sequence[Any]  # likewise for its reserved devices

    @classmethod
    def from_config(cls, project: str, name: str, service: Mapping[str, Any]) -> "ComposeService":
        devices = service.get("devices") or ()
        reserved = reserved_devices(service)
        other_devices = [entry for entry in devices if not names_a_gpu(device_source(entry))]
        other_reservations = [entry for entry in reserved if not DeviceRequest.of_service(entry).is_for_gpus]
        asks = {
            "gpus": bool(service.get("gpus")),
            "deploy": len(other_reservations) < len(reserved),
            "devices": len(other_devices) < len(devices),
        }
        is_only_built = "build" in service and not service.get("image")
        return cls(
            name=name,
            image=f"{project}-{name}" if is_only_built else service.get("image", ""),
            is_built="build" in service,
            is_only_built=is_only_built,
            command=(*(service.get("entrypoint") or ()), *(service.get("command") or ())),
            labels=frozenset(service.get("labels") or ()),
            access=GpuAccess.of_service(service),
            gpu_keys=frozenset(key for key, does in asks.items() if does),
            other_devices=other_devices,
            other_reservations=other_reservations,
        )


@dataclass(frozen=True)
class ComposeProject:
    name: str
    files: tuple[Path, ...]  # in the order in which they are merged
    services: Mapping[str, ComposeService]
    has_place_for_pins: bool  # whether a plain `docker compose up` would read gpuimg's override file

    @classmethod
    def read(cls, path: Path, *, without_pins: bool = False) -> "ComposeProject":
        """Read a file and those that `docker compose up` would merge with it. All profiles count, unless some are set.

        `without_pins` leaves out the override files that gpuimg wrote.
        """
        settings = _settings(path)
        if listed := _listed_files(path, settings):
            files = [file for file in listed if file == path or _should_merge(file, without_pins=without_pins)]
            has_place_for_pins = listed[-1] not in files
        elif project_file_in(path.parent) == path:
            overrides = _existing(_OVERRIDE_NAMES, path.parent)[: None if without_pins else 1]
            files = [path, *(file for file in overrides if _should_merge(file, without_pins=without_pins))][:2]
            has_place_for_pins = bool(overrides) and files == [path]
        else:
            files, has_place_for_pins = [path], False

        done = _config(files, [] if settings.get("COMPOSE_PROFILES") else [_EVERY_PROFILE], [_AS_JSON])
        if done.returncode:
            raise _read_error(files, done.stderr)
        config = json.loads(done.stdout)
        return cls(config["name"], tuple(files), _services(config), has_place_for_pins)

    def services_with(self, override: str) -> Mapping[str, ComposeService]:
        """The services with `override` merged in as the last file. Empty if Compose refuses the result."""
        done = _config(self.files, ["--file=-", _EVERY_PROFILE], [_AS_JSON], override)
        return {} if done.returncode else _services(json.loads(done.stdout))


def is_compose_file(path: Path) -> bool:
    """Tell a Compose file from manifests and from a gpuimg.yaml, even if it is not well formed."""
    if path.suffix.lower() not in _SUFFIXES:
        return False
    text = ""
    with suppress(InputError):  # Its reader says what is wrong with it.
        text = read_compose_text(path) if path.is_file() else ""
    return bool("compose" in path.name.lower() or _COMPOSE_KEY.search(text)) and not _OTHER_KEY.search(text)


def project_file_in(folder: Path) -> Path | None:
    """The file that `docker compose` reads in a folder when it is given no -f."""
    return next(iter(_existing(_USUAL_NAMES, folder)), None)


def read_compose_text(path: Path) -> str:
    return read_text(path, "file", limit_mib=_LIMIT_MIB)


def _services(config: Mapping[str, Any]) -> dict[str, ComposeService]:
    listed = config.get("services") or {}
    return {name: ComposeService.from_config(config["name"], name, service) for name, service in listed.items()}


def _settings(path: Path) -> dict[str, str]:
    """Compose's own variables, from the environment and the project's `.env`."""
    read_compose_text(path)  # for a clear error if it is missing
    printed = _config([path], [], ["--environment"]).stdout
    entries = (line.partition("=") for line in printed.splitlines() if line.startswith("COMPOSE_"))
    return {**os.environ, **{name: value for name, _, value in entries}}


def _listed_files(path: Path, settings: Mapping[str, str]) -> list[Path]:
    """The files of COMPOSE_FILE, if `path` is among them."""
    folder = Path() if "COMPOSE_FILE" in os.environ else path.parent
    names = settings.get("COMPOSE_FILE", "").split(settings.get("COMPOSE_PATH_SEPARATOR") or os.pathsep)
    files = [path if (folder / name).resolve() == path.resolve() else folder / name for name in names if name]
    return files if path in files else []


def _existing(names: Sequence[str], folder: Path) -> list[Path]:
    return [folder / name for name in names if (folder / name).is_file()]


def _should_merge(file: Path, *, without_pins: bool) -> bool:
    """Whether to merge an override file. An empty one is skipped: `> FILE` has just truncated it for new pins."""
    text = read_compose_text(file)
    return bool(text.strip()) and not (without_pins and text.startswith(PINS_HEADER))


def _config(
    files: Sequence[Path], options: Sequence[str], output: Sequence[str], text: str = ""
) -> subprocess.CompletedProcess[str]:
    # Services of different profiles may share a container's name, which Compose's check of consistency refuses.
    chosen = [f"--file={file.absolute()}" for file in files]
    return _compose([*chosen, *options, "config", "--no-consistency", *output], files[0].parent, text)


def _compose(args: Sequence[str], folder: Path, text: str = "") -> subprocess.CompletedProcess[str]:
    if not shutil.which("docker"):
        raise _no_compose("the docker program is not on PATH")
    try:
        return subprocess.run(
            ["docker", "compose", *args],
            cwd=folder,
            input=text,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired as error:
        problem = f"`docker compose config` did not finish within {_SECONDS} s."
        raise GpuimgError(problem, "Check that what the project includes can be reached.") from error


def _no_compose(reason: str) -> GpuimgError:
    fix = "Install Docker's client and its Compose plugin (the package docker-compose-plugin). No engine need run."
    return GpuimgError(f"A Compose file is read with `docker compose`, and {reason}.", fix)


def _read_error(files: Sequence[Path], complaint: str) -> GpuimgError:
    if _compose(["version"], files[0].parent).returncode:
        return _no_compose("Docker has no Compose plugin")
    fault = "\n".join(line for line in complaint.splitlines() if "level=warning" not in line)
    fault = _YAML_FAULT.sub("bad YAML at line ", fault)
    parts = dict.fromkeys(re.findall("|".join(_SAFE_ERROR_PARTS), fault, re.MULTILINE))
    problem = f"Compose cannot read {' with '.join(map(str, files))}{': ' if parts else ''}{', '.join(parts)}."
    command = shlex.join(["docker", "compose", *(word for file in files for word in ("-f", str(file))), "config", "-q"])
    return InputError(problem, f"For its full message, which may show secrets, run: {command}")
