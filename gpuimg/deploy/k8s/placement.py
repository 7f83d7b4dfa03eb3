"""What a user may ask of a cluster, beyond the workload itself."""

import re
from dataclasses import dataclass
from typing import Literal, get_args

from gpuimg.cluster.connection import check_namespace
from gpuimg.cluster.kinds import DRA_VERSIONS
from gpuimg.errors import InputError
from gpuimg.text.sizes import parse_size_mib
from gpuimg.text.values import matching

ClusterRoute = Literal["dra", "hami", "runtime", "count"]
WorkloadKind = Literal["Deployment", "Pod", "Job"]

NO_STORAGE = "none"

_LONGEST_START_SECONDS = 7 * 24 * 3600
_NAME = r"[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?"
check_object_name = matching(_NAME, "the name of a Kubernetes object", "Use small letters, digits, dots and `-`.")
_check_taint_key = matching(rf"({_NAME}/)?[\w.-]+", "the key of a taint", "Give the key alone, such as sku.")


@dataclass(frozen=True, kw_only=True)
class Placement:
    """The options for a cluster, as they were typed. Those that are None are left to gpuimg."""

    via: str | None = None
    kind: str | None = None
    each: bool = False
    namespace: str | None = None
    node: str | None = None
    any_arch: bool = False
    storage: str | None = None  # a size, or NO_STORAGE
    storage_class: str | None = None
    start_seconds: int | None = None
    cpus: str | None = None
    memory: str | None = None
    tolerate: tuple[str, ...] = ()
    pull_secret: str | None = None
    runtime_class: str | None = None
    dra_version: str | None = None

    def __post_init__(self) -> None:
        _check_choice("--via", self.via, get_args(ClusterRoute))
        _check_choice("--kind", self.kind, [kind.lower() for kind in get_args(WorkloadKind)])
        _check_choice("--dra-version", self.dra_version, DRA_VERSIONS)
        for name in (self.node, self.storage_class, self.pull_secret, self.runtime_class):
            if name is not None:
                check_object_name(name)
        for key in self.tolerate:
            _check_taint_key(key)
        for size in (self.memory, None if self.storage == NO_STORAGE else self.storage):
            if size is not None:
                parse_size_mib(size)
        if self.namespace is not None:
            check_namespace(self.namespace)
        if self.cpus is not None and not re.fullmatch(r"[0-9]{1,4}(\.[0-9]{1,3})?|[0-9]{1,7}m", self.cpus):
            raise InputError(f"{self.cpus!r} is not a number of CPUs.", "Write it like 4, 0.5 or 500m.")
        if self.start_seconds is not None and not 0 < self.start_seconds <= _LONGEST_START_SECONDS:
            raise InputError(f"--start-seconds cannot be {self.start_seconds}.", f"Give 1 to {_LONGEST_START_SECONDS}.")
        if self.each and self.workload_kind not in (None, "Job"):
            raise InputError(f"--each cannot make a {self.workload_kind}.", "Use --kind job.")
        if self.each and self.asks_for_storage:
            raise InputError("The jobs of --each cannot share a new volume.", "Give a ReadWriteMany claim with --data.")

    @property
    def asks_for_storage(self) -> bool:
        return self.storage != NO_STORAGE and bool(self.storage or self.storage_class)

    @property
    def route(self) -> ClusterRoute | None:
        return next((route for route in get_args(ClusterRoute) if route == (self.via or "").lower()), None)

    @property
    def workload_kind(self) -> WorkloadKind | None:
        return next((kind for kind in get_args(WorkloadKind) if kind == (self.kind or "").capitalize()), None)


def _check_choice(flag: str, given: str | None, choices: tuple[str, ...] | list[str]) -> None:
    if given is not None and given.lower() not in choices:
        raise InputError(f"On a cluster, {flag} cannot be {given!r}.", f"Choose one of: {', '.join(choices)}.")
