"""What an engine says about its images and containers."""

import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from gpuimg import labels

Kind = Literal["docker", "podman"]
_ACTIVE_STATES = ("running", "paused", "restarting", "stopping")
_SERVICE_POLICIES = ("always", "unless-stopped")


def _gpus(its_labels: Mapping[str, str]) -> tuple[str, ...]:
    return tuple(filter(None, its_labels.get(labels.GPUS, "").split(",")))


def variables_in(config: Mapping[str, Any]) -> dict[str, str]:
    """The environment variables in an image's or a container's config."""
    return {name: value for name, _, value in (entry.partition("=") for entry in config.get("Env") or ())}


def _image_id(text: str) -> str:
    return text if not text or text.startswith("sha256:") else f"sha256:{text}"  # Podman leaves it out in places.


def _path(text: str) -> str:
    return posixpath.normpath(posixpath.join("/", text))


def _timestamp(text: str) -> float:
    """Read a time such as 2026-01-02T03:04:05.123456789Z. Python 3.10 takes neither its digits nor its Z."""
    match = re.fullmatch(r"(.{19})(\.[0-9]+)?(Z|[+-].{5})", text)
    if not match:
        return 0
    whole = datetime.fromisoformat(match[1] + match[3].replace("Z", "+00:00"))
    return max(whole.timestamp() + float(match[2] or 0), 0)


@dataclass(frozen=True)
class Image:
    id: str
    tags: tuple[str, ...]
    labels: Mapping[str, str]
    env: Mapping[str, str]
    architecture: str  # of the CPU: amd64, arm64
    size: int
    created: str
    user: str = ""
    layers: tuple[str, ...] = ()  # diff IDs, lowest first
    repositories: tuple[str, ...] = ()  # those that it was pulled from or pushed to
    volumes: tuple[str, ...] = ()  # the paths that it declares with VOLUME
    exposes_ports: bool = False

    @classmethod
    def from_api(cls, found: Mapping[str, Any]) -> "Image":
        config = found.get("Config") or {}
        return cls(
            id=_image_id(found["Id"]),
            tags=tuple(found.get("RepoTags") or ()),
            labels=config.get("Labels") or {},
            env=variables_in(config),
            architecture=found.get("Architecture", ""),
            size=found.get("Size", 0),
            created=found.get("Created", ""),
            user=config.get("User", ""),
            layers=tuple((found.get("RootFS") or {}).get("Layers") or ()),
            repositories=tuple(digest.partition("@")[0] for digest in found.get("RepoDigests") or ()),
            volumes=tuple(map(_path, config.get("Volumes") or ())),
            exposes_ports=any(not port.endswith("/udp") for port in config.get("ExposedPorts") or ()),
        )


@dataclass(frozen=True)
class Container:
    id: str
    name: str
    image: str  # as it was named at the start
    image_id: str
    labels: Mapping[str, str]
    env: Mapping[str, str]
    state: str  # created, running, paused, restarting, exited or dead
    health: str | None
    exit_code: int
    error: str  # why the engine could not start it
    restarts: int
    out_of_memory: bool
    ports: tuple[tuple[str, int], ...]  # the host's side: address and port
    inner_ports: Mapping[int, int] = field(default_factory=dict)  # the container's side of each
    networks: tuple[str, ...] = ()
    args: tuple[str, ...] = ()
    restarts_itself: bool = False  # even after it has succeeded
    started: float = 0  # the last time, by the engine's clock
    workdir: str = "/"
    mounts: Mapping[str, str | None] = field(default_factory=dict)  # the volume at each path, or None for a folder

    @classmethod
    def from_api(cls, found: Mapping[str, Any]) -> "Container":
        config, state = found["Config"], found["State"]
        bindings = found["NetworkSettings"].get("Ports") or found["HostConfig"].get("PortBindings") or {}
        published = [
            (host["HostIp"] or "0.0.0.0", int(host["HostPort"]), int(inner.partition("/")[0]))
            for inner, hosts in bindings.items()
            for host in hosts or ()
            if host["HostPort"].isdigit() and inner.endswith("/tcp")
        ]
        return cls(
            id=found["Id"],
            name=found["Name"].removeprefix("/"),
            image=config["Image"],
            image_id=_image_id(found["Image"]),
            labels=config.get("Labels") or {},
            env=variables_in(config),
            state=state["Status"],
            health=(state.get("Health") or {}).get("Status") or None,
            exit_code=state["ExitCode"],
            error=state.get("Error", ""),
            restarts=found.get("RestartCount", 0),
            out_of_memory=state.get("OOMKilled", False),
            ports=tuple((address, port) for address, port, _ in published),
            inner_ports={port: inner for _, port, inner in published},
            networks=tuple(found["NetworkSettings"].get("Networks") or ()),
            args=tuple(config.get("Cmd") or ()),
            restarts_itself=(found["HostConfig"].get("RestartPolicy") or {}).get("Name") in _SERVICE_POLICIES,
            started=_timestamp(state.get("StartedAt", "")),
            workdir=_path(config.get("WorkingDir", "")),
            mounts={_path(mount["Destination"]): mount.get("Name") or None for mount in found.get("Mounts") or ()},
        )

    @property
    def active(self) -> bool:
        """Whether it has its GPUs and ports, or is about to take them again."""
        return self.state in _ACTIVE_STATES

    @property
    def gpus(self) -> tuple[str, ...]:
        """The UUIDs that gpuimg gave it."""
        return _gpus(self.labels)

    @property
    def is_job(self) -> bool:
        """Whether it is a job rather than a service. Without the label, its restart policy decides."""
        return self.labels.get(labels.KIND, "service" if self.restarts_itself else "job") == "job"

    @property
    def is_running_job(self) -> bool:
        return self.is_job and self.active


@dataclass(frozen=True)
class Volume:
    name: str
    labels: Mapping[str, str]
    created: float

    @classmethod
    def from_api(cls, entry: Mapping[str, Any]) -> "Volume":
        return cls(entry["Name"], entry.get("Labels") or {}, _timestamp(entry.get("CreatedAt", "")))


@dataclass(frozen=True)
class ListedContainer:
    """A container's entry in the engine's list, which takes one request for all containers."""

    id: str
    name: str
    gpus: tuple[str, ...]
    active: bool
    is_workload: bool = True  # whether gpuimg started it
    image_id: str = ""
    volumes: tuple[str, ...] = ()

    @classmethod
    def from_api(cls, entry: Mapping[str, Any]) -> "ListedContainer":
        name = min(entry.get("Names") or [entry["Id"]], key=len).removeprefix("/")  # Links add longer names.
        its_labels = entry.get("Labels") or {}
        return cls(
            id=entry["Id"],
            name=name,
            gpus=_gpus(its_labels),
            active=entry["State"] in _ACTIVE_STATES,
            is_workload=labels.NAME in its_labels,
            image_id=_image_id(entry.get("ImageID", "")),
            volumes=tuple(mount["Name"] for mount in entry.get("Mounts") or () if mount.get("Name")),
        )


@dataclass(frozen=True)
class DiskUse:
    volumes: dict[str, int | None]  # the size of each, where the engine knows it
    cache_mounts: list[tuple[str, int]]  # of builds: the description of each, and its size

    @classmethod
    def from_api(cls, found: Mapping[str, Any]) -> "DiskUse":
        sizes = {entry["Name"]: (entry.get("UsageData") or {}).get("Size", -1) for entry in found.get("Volumes") or ()}
        mounts = [entry for entry in found.get("BuildCache") or () if entry.get("Type") == "exec.cachemount"]
        return cls(
            volumes={name: size if size >= 0 else None for name, size in sizes.items()},
            cache_mounts=[(entry["Description"], entry["Size"]) for entry in mounts],
        )
