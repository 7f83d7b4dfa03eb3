"""One app on chosen GPUs, described without any engine. Every target is a translation of it."""

import os
import re
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from urllib.parse import quote

from gpuimg import labels
from gpuimg.findings import Finding
from gpuimg.gpus.assignment import Assignment
from gpuimg.gpus.model import Gpu
from gpuimg.profiles import Profile
from gpuimg.profiles.model import HostNetwork, Layout
from gpuimg.text.values import Mount
from gpuimg.workload.flags import overridden
from gpuimg.workload.model_shape import Shape
from gpuimg.workload.ports import Port

LOOPBACK = "127.0.0.1"
BUILT_IN_NETWORKS = ("bridge", "host", "none")
# Without a terminal Python holds its output back, so a log would be empty, and lost if the job were killed.
DEFAULT_ENV = {"PYTHONUNBUFFERED": "1"}


@dataclass(frozen=True)
class Workload:
    """What `make_workload` makes of a profile, an assignment and the user's options."""

    name: str
    profile: Profile
    image: str
    assignment: Assignment
    args: tuple[str, ...] = ()
    group_size: int = 1  # the nodes that serve its model together, each with such an assignment
    live_args: tuple[str, ...] = ()  # more arguments, from the GPUs' present use
    env: Mapping[str, str] = field(default_factory=dict)
    secrets: tuple[str, ...] = ()  # names of variables whose values may never be written down
    secret_values: Mapping[str, str] = field(default_factory=dict, repr=False)  # those that were given a value
    model: str | None = None  # its name or its path in the container
    model_shape: Shape | None = None  # for an app whose hooks read it
    ports: tuple[Port, ...] = ()  # the app's own first
    is_service: bool = False  # whether it is waited for, and kept running
    restart: str | None = None  # the policy, where the user gave one
    bind: str = LOOPBACK
    data: Mount | None = None
    data_layouts: tuple[Layout, ...] = ()  # those that its data may have, if the user chose it
    mounts: tuple[Mount, ...] = ()  # the user's own, and a model's or a project's folder
    project: Path | None = None  # the folder whose files it runs, in place of the image's copy
    user: str = ""  # UID:GID, or empty for the image's
    user_is_given: bool = False
    runs_as_owner: bool = False  # whether it runs as a mounted folder's owner, in place of the image's user
    workdir: str | None = None
    shm_mib: int | None = None
    share: bool = False
    file: Path | None = None  # the workloads file that it stands in
    network: str | None = None  # one that the user named
    file_network: str | None = None  # or else the one that is made for its file
    neighbours: tuple[str, ...] = ()  # the names of its file's workloads
    after: tuple[str, ...] = ()  # those that start before it
    awaited_jobs: tuple[str, ...] = ()  # the jobs of its file that must succeed before another starts
    engine_args: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()  # from making and tuning it; preflight reports them

    @property
    def gpus(self) -> tuple[Gpu, ...]:
        return self.assignment.gpus

    @property
    def gpu_count(self) -> int:
        return self.assignment.count

    @property
    def gpus_in_group(self) -> int:
        return self.gpu_count * self.group_size

    @property
    def uuids(self) -> tuple[str, ...]:
        return self.assignment.uuids

    @property
    def has_known_archs(self) -> bool:
        """Whether any of its GPUs has a known arch to check its image's kernels against."""
        return any(gpu.arch for gpu in self.gpus)

    @property
    def default_env(self) -> dict[str, str]:
        """The default variables that the user has not set. The settings digest omits them."""
        return {name: value for name, value in DEFAULT_ENV.items() if name not in (*self.env, *self.secrets)}

    @property
    def available_secrets(self) -> dict[str, str]:
        """The values of the secrets that were given one or are set in the environment."""
        values = os.environ | dict(self.secret_values)
        return {name: values[name] for name in self.secrets if name in values}

    @property
    def profile_env(self) -> dict[str, str]:
        """The profile's variables, filled in."""
        env = {**self.profile.env, **self._address_settings.env}
        return dict(zip(env, self.fill(env.values()), strict=True))

    @property
    def profile_args(self) -> tuple[str, ...]:
        """The profile's arguments, filled in."""
        args = [*self.profile.args, *(() if self.gpu_count else self.profile.cpu_args)]
        return self.fill(overridden(args, self._address_settings.args))

    @property
    def _address_settings(self) -> HostNetwork:
        """The arguments and variables that make the app listen on `bind`, which only the host's network needs."""
        return (self.profile.host_network if self.network == "host" else None) or HostNetwork()

    @property
    def port(self) -> int | None:
        """The host's side of its first port."""
        return self.ports[0].host if self.ports else None

    @property
    def container_port(self) -> int | None:
        return self.ports[0].container if self.ports else None

    @property
    def serves_a_port(self) -> bool:
        return self.is_service and bool(self.ports)

    @property
    def needed_jobs(self) -> list[str]:
        """The jobs that must succeed before it starts."""
        return [name for name in self.after if name in self.awaited_jobs]

    @property
    def replaces_entrypoint(self) -> bool:
        """Whether `args` are the whole command."""
        return self.profile.arguments == "command" and bool(self.args)

    @property
    def all_mounts(self) -> tuple[Mount, ...]:
        return (self.data, *self.mounts) if self.data else self.mounts

    @property
    def has_default_volume(self) -> bool:
        """Whether its data is in its profile's own volume."""
        return bool(self.data and self.data.source == f"gpuimg-{self.profile.name}")

    @property
    def has_unread_volume(self) -> bool:
        """Whether its data is in a volume of the user's, whose layout only an engine can read."""
        return bool(self.data and not self.data.from_host and self.data_layouts)

    @property
    def mount_points_in_data(self) -> list[PurePosixPath]:
        """The mount points inside its data folder, relative to that folder."""
        return self.mount_points_in(self.data.target) if self.data and not self.data.read_only else []

    def mount_points_in(self, target: str) -> list[PurePosixPath]:
        """List the mount points inside `target`, relative to it. For a mounted file, list its folder."""
        points = []
        for mount in self.mounts:
            if mount.target.startswith(f"{target}/"):
                point = PurePosixPath(mount.target).relative_to(target)
                points.append(point.parent if mount.from_host and Path(mount.source).is_file() else point)
        return points

    @property
    def labels(self) -> dict[str, str]:
        optional = {labels.PORT: str(self.port) if len(self.ports) > 1 else "", labels.TOKEN: self.profile.token}
        return {
            labels.FORMAT: labels.FORMAT_VERSION,
            labels.NAME: self.name,
            labels.PROFILE: self.profile.name,
            labels.GPUS: ",".join(self.uuids),
            **{name: value for name, value in optional.items() if value},
        }

    @property
    def gpu_probe(self) -> str:
        """A shell line that fails in the container if nvidia-smi, which the toolkit mounts, lists other GPUs."""
        if not self.gpus or any(gpu.is_jetson for gpu in self.gpus):
            return "if command -v nvidia-smi; then nvidia-smi -L; fi"
        prefix = "MIG" if self.gpus[0].is_mig else "GPU"  # A MIG device is listed under its GPU.
        listed = f"nvidia-smi -L | grep -o '{prefix}-[^)]*' | sort | paste -sd, -"
        expected = shlex.quote(",".join(sorted(self.uuids)))
        # /dev/dxg is WSL's, where every container sees every GPU.
        return f"if test -e /dev/dxg; then :; elif command -v nvidia-smi; then {listed} | grep -x {expected}; fi"

    @property
    def health_script(self) -> str | None:
        """A shell line that succeeds in the container while the app answers and has exactly its GPUs."""
        probe = shlex.join(self.fill(self.profile.health.command))
        return (f"{probe} && {self.gpu_probe}" if self.gpu_count else probe) if probe else None

    @property
    def fetch_command(self) -> tuple[str, ...]:
        """What to run in the started container to fetch its model, if the app does not do that itself."""
        return self.fill(self.profile.model.fetch) if self.profile.model and self.model else ()

    def fill(self, texts: Iterable[str]) -> tuple[str, ...]:
        """Fill {model} and {port} into a profile's texts, and on the host's network {address}. Other braces stay."""
        port = self.container_port or ""
        known = {"{model}": self.model or "", "{port}": str(port)}
        if self.profile.model:
            known["{model_flag}"] = self.profile.model.flag_for(self.model or "")
        if self.network == "host":
            known["{address}:{port}"] = f"{bracketed(self.bind)}:{port}"
            known["{address}"] = self.bind
            known[f"{LOOPBACK}:{{port}}"] = f"{_reachable(self.bind)}:{port}"  # The probes must use that address too.
        pattern = "|".join(map(re.escape, known))
        return tuple(re.sub(pattern, lambda match: known[match[0]], text) for text in texts)


def bracketed(address: str) -> str:
    """Write an address so that a port can follow it."""
    return f"[{address}]" if ":" in address else address


def _reachable(address: str) -> str:
    return bracketed({"0.0.0.0": LOOPBACK, "::": "::1"}.get(address, address))


def url_of(address: str, port: int, token: str | None = None) -> str:
    """Return the URL at which the same machine reaches a port that is published on `address`."""
    url = f"http://{_reachable(address)}:{port}"
    return f"{url}/?token={quote(token, safe='')}" if token else url
