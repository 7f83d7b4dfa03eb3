"""Finding Docker's running containers in /proc, for users who have no access to the engine."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

_CONTAINER_ID = re.compile(r"[0-9a-f]{64}")
_OTHER_ENGINES = re.compile(r"kubepods|libpod|user\.slice")  # in the path of a cgroup
# However a container is given GPUs, the driver's files are mounted into it.
_DRIVER_MOUNT = re.compile(r"^(?:\S+ ){4}\S*/(?:libcuda\.so|libnvidia-|nvidia-smi|nvidia[0-9])", re.MULTILINE)


@dataclass(frozen=True)
class RunningContainers:
    ids: frozenset[str]
    with_gpus: frozenset[str]

    def __or__(self, other: "RunningContainers") -> "RunningContainers":
        return RunningContainers(self.ids | other.ids, self.with_gpus | other.with_gpus)


def running_containers() -> RunningContainers | None:
    """List Docker's running containers. Return None if dockerd is not visible, as under `hidepid` or in a VM."""
    enclosing = set(_ids_in(_read(Path("/proc/self/cgroup"))))
    ids: set[str] = set()
    with_gpus: set[str] = set()
    sees_daemon = False
    for process in Path("/proc").glob("[0-9]*"):
        cgroups = _read(process / "cgroup")
        if _OTHER_ENGINES.search(cgroups) and not enclosing:
            continue
        container = next((found for found in _ids_in(cgroups) if found not in enclosing), None)
        if not container:
            sees_daemon = sees_daemon or _read(process / "comm") == "dockerd\n"
            continue
        ids.add(container)
        if container not in with_gpus and _DRIVER_MOUNT.search(_read(process / "mountinfo")):
            with_gpus.add(container)
    return RunningContainers(frozenset(ids), frozenset(with_gpus)) if sees_daemon else None


def _ids_in(cgroups: str) -> Iterator[str]:
    return (match[0] for match in _CONTAINER_ID.finditer(cgroups))


def _read(path: Path) -> str:
    with suppress(OSError):  # The process may have ended.
        return path.read_text(errors="replace")
    return ""
