"""What a user may ask of a cluster, on the command line or under `cluster:` in gpuimg.yaml."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Annotated, Literal, get_args

from gpuimg.errors import InputError
from gpuimg.text.sizes import parse_size_mib
from gpuimg.text.values import matching
from gpuimg.text.yaml_reader import About, fields_of

ClusterRoute = Literal["dra", "hami", "runtime", "count"]
WorkloadKind = Literal["Deployment", "Pod", "Job"]

NO_STORAGE = "none"
MIG_PROFILE = r"([1-9]c\.)?[1-9]g\.[1-9][0-9]{0,3}gb([+-][a-z.]+)?"

_NAME = r"[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?"
check_object_name = matching(_NAME, "the name of a Kubernetes object", "Use small letters, digits, dots and `-`.")
_check_taint_key = matching(rf"({_NAME}/)?[\w.-]+", "the key of a taint", "Give the key alone, such as sku.")
_check_cpus = matching(r"[0-9]{1,4}(\.[0-9]{1,3})?|[0-9]{1,7}m", "a number of CPUs", "Write it like 4, 0.5 or 500m.")
_check_gke_card = matching(r"nvidia-[-a-z0-9]+", "GKE's name for a card", "Write it like nvidia-l4.")
_check_mig = matching(MIG_PROFILE, "a MIG profile", "Write it like 3g.40gb.")


def one_of(flag: str, choices: Sequence[str]) -> Callable[[str], None]:
    def check(given: str) -> None:
        if given.lower() not in choices:
            raise InputError(f"On a cluster, {flag} cannot be {given!r}.", f"Choose one of: {', '.join(choices)}.")

    return check


def _up_to(flag: str, most: int) -> Callable[[int], None]:
    def check(given: int) -> None:
        if not 0 < given <= most:
            raise InputError(f"{flag} cannot be {given}.", f"Give 1 to {most}.")

    return check


def _check_storage(given: str) -> None:
    if given != NO_STORAGE:
        parse_size_mib(given)


_check_route = one_of("--via", get_args(ClusterRoute))
_check_kind = one_of("--kind", [kind.lower() for kind in get_args(WorkloadKind)])
_check_start = _up_to("--start-seconds", 7 * 24 * 3600)


@dataclass(frozen=True, kw_only=True)
class Placement:
    """One workload's settings for a cluster, as they were typed. Those that are None are left to gpuimg."""

    via: Annotated[str | None, About("The route: dra, hami, runtime or count.", _check_route)] = None
    kind: Annotated[str | None, About("deployment, pod or job.", _check_kind)] = None
    replicas: Annotated[int | None, About("How many pods serve it.", _up_to("--replicas", 10_000))] = None
    nodes: Annotated[int | None, About("How many machines run it as one job or server.", _up_to("--nodes", 10_000))] = (
        None
    )
    each: Annotated[bool, About("Make an Indexed Job with a pod for each GPU of auto:N.")] = False
    no_pin: Annotated[bool, About("Leave auto to the scheduler, so that the pod can move.")] = False
    mig: Annotated[str | None, About("Take any MIG device of this profile, such as 3g.40gb.", _check_mig)] = None
    node: Annotated[str | None, About("Use only this node's GPUs.", check_object_name)] = None
    autopilot: Annotated[str | None, About("The card that GKE Autopilot is to add.", _check_gke_card)] = None
    any_arch: Annotated[bool, About("Let auto take GPUs of any architecture.")] = False
    storage: Annotated[str | None, About("The volume to claim, such as 200Gi, or none.", _check_storage)] = None
    storage_class: Annotated[str | None, About("Its class, if not the default.", check_object_name)] = None
    start_seconds: Annotated[int | None, About("How long a server may take to start.", _check_start)] = None
    cpus: Annotated[str | None, About("The CPUs to request.", _check_cpus)] = None
    memory: Annotated[str | None, About("The main memory to request and to stay within.", parse_size_mib)] = None
    tolerate: Annotated[tuple[str, ...], About("The keys of taints to tolerate.", _check_taint_key)] = ()
    pull_secret: Annotated[str | None, About("A Secret for a private registry.", check_object_name)] = None
    runtime_class: Annotated[str | None, About("The RuntimeClass.", check_object_name)] = None
    # These apply to a whole command, so gpuimg.yaml cannot set them.
    pull: bool = False
    namespace: str | None = None
    dra_version: str | None = None

    def __post_init__(self) -> None:
        for key, described in fields_of(Placement).items():
            value = getattr(self, key)
            if described.about.check and value is not None:
                for item in value if isinstance(value, tuple) else [value]:
                    described.about.check(item)
        self._check_consistency()

    def _check_consistency(self) -> None:
        shapes = {"--each": ("Job", self.each), "--nodes": ("Job", self.nodes)}
        shapes["--replicas"] = ("Deployment", self.replicas)
        given = {flag: kind for flag, (kind, value) in shapes.items() if value}
        if len(given) > 1:
            raise InputError(f"{' and '.join(given)} cannot be given together.", "Keep one.")
        for flag, kind in given.items():
            if self.workload_kind not in (None, kind):
                raise InputError(f"{flag} cannot make a {self.workload_kind}.", f"Use --kind {kind.lower()}.")
        if self.autopilot and (self.node or self.route != "count"):
            flag = "--node" if self.node else f"--via {self.via}"
            raise InputError(f"--autopilot has a node made for the pod, which {flag} rules out.", "Keep one.")
        if self.node and (self.nodes or 1) > 1:
            raise InputError(f"--nodes {self.nodes} cannot run on the one node {self.node}.", "Leave --node out.")

    def over(self, other: "Placement") -> "Placement":
        """Fill in from `other` what is not given here."""
        given = {field.name: value for field in fields(self) if (value := getattr(self, field.name))}
        return replace(other, **given)

    @property
    def asks_for_storage(self) -> bool:
        return self.storage != NO_STORAGE and bool(self.storage or self.storage_class)

    @property
    def unpinned_by(self) -> str | None:
        """The option, if there is one, that leaves the choice of GPUs to the scheduler."""
        options = {
            "--autopilot": self.autopilot,
            "--via count": self.route == "count",
            "--each": self.each,
            "--nodes": self.nodes,
            "--mig": self.mig,
            "--replicas": (self.replicas or 1) > 1,
            "--no-pin": self.no_pin,
        }
        return next((flag for flag, is_given in options.items() if is_given), None)

    @property
    def route(self) -> ClusterRoute | None:
        via = self.via or ("count" if self.autopilot else "")
        return next((route for route in get_args(ClusterRoute) if route == via.lower()), None)

    @property
    def workload_kind(self) -> WorkloadKind | None:
        return next((kind for kind in get_args(WorkloadKind) if kind == (self.kind or "").capitalize()), None)
