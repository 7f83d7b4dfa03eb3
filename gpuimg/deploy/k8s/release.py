"""A workload with every choice made that a cluster needs. Manifests and chart values are translations of it."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from gpuimg.deploy.k8s import download
from gpuimg.deploy.k8s.pushed import push_advice
from gpuimg.errors import InputError
from gpuimg.findings import Finding
from gpuimg.gpus.assignment import Assignment
from gpuimg.gpus.conditions import ANY_GPU, GpuConditions, capabilities_for
from gpuimg.gpus.inventory.device_plugin import gke_cards
from gpuimg.gpus.visibility import VARIABLE
from gpuimg.profiles.model import ANY_IMAGE, LOCAL_REPOSITORY, Profile
from gpuimg.text.sizes import mebibytes, parse_size_mib, quantity
from gpuimg.text.values import Mount
from gpuimg.workload.images.facts import official_image
from gpuimg.workload.model import Workload
from gpuimg.workload.options import Options
from gpuimg.workload.placement import NO_STORAGE, ClusterRoute, Placement, WorkloadKind
from gpuimg.workload.planning import PlannedWorkload
from gpuimg.workload.request import WorkloadRequest

SHARED_STORAGE_ADVICE = "Give a ReadWriteMany claim with --data, or let each pod keep its own copy with --storage none."
_CLAIM_ADVICE = "To keep its files, mount a PersistentVolumeClaim: -v CLAIM:/workspace/out"
_MAX_CLAIMED_DEVICES = 32
_USUAL_RETRIES = 6  # Kubernetes' own default, since a Job must have a limit


@dataclass(frozen=True)
class ClusterRelease:
    workload: Workload
    placement: Placement
    via: ClusterRoute
    kind: WorkloadKind
    runs_a_command: bool = False  # the user's own, as opposed to a known app
    jobs: int | None = None  # the size of an Indexed Job
    node: str | None = None  # where the pod must be pinned
    conditions: GpuConditions = ANY_GPU
    dra_version: str | None = None
    on_k3s: bool = False
    replicas: int | None = None  # for the manifest; None leaves the number to whoever scales it
    pod_count: int = 1  # of a Deployment, whoever set it
    data_claim: str | None = None  # without one, the data lasts as long as the pod
    claim_mib: int | None = None  # set where gpuimg makes that claim
    pod_claim_mib: int | None = None  # or else, where each pod gets a claim that lasts as long as it does
    existing_claim_size: str | None = None  # of a claim that exists and keeps its size, as the cluster spells it
    settings: Mapping[str, str] = field(default_factory=dict)  # the user's request; set only with a live cluster
    has_new_pick: bool = False  # whether `auto` gave it new GPUs, which another deploy may have picked too

    @property
    def name(self) -> str:
        return self.workload.name

    @property
    def secret_name(self) -> str:
        return f"{self.name}-secrets"

    @property
    def peers_name(self) -> str:
        """The headless Service through which the pods of one job or server on several nodes find each other."""
        return f"{self.name}-peers"

    @property
    def scheduler_chooses(self) -> bool:
        return self.workload.assignment.left_to_scheduler > 0

    @property
    def is_group(self) -> bool:
        """Whether its pods are the ranks of one server."""
        return bool(self.placement.nodes and self.workload.profile.group)

    @property
    def has_service(self) -> bool:
        return self.workload.container_port is not None and (self.is_group or not self.jobs)

    @property
    def runs_to_an_end(self) -> bool:
        is_batch = bool(self.jobs) and not self.is_group
        return is_batch or (self.kind != "Deployment" and not self.workload.is_service)

    @property
    def lost_results(self) -> Finding | None:
        """The error for a job whose files would go with its pod, unless the user has said that it keeps none."""
        has_a_claim = any(not mount.read_only for mount in self.workload.mounts)
        if not (self.runs_a_command and self.runs_to_an_end) or has_a_claim or self.placement.storage == NO_STORAGE:
            return None
        fix = f"{_CLAIM_ADVICE}. If it writes nothing to keep, give --storage none (in a file, under cluster:)."
        return Finding("k8s-results-lost", "error", f"The job {self.name} has no claim for its results.", fix)

    @property
    def retries(self) -> int:
        """How often a failed pod is retried. A multi-node job never is, since one rank could not rejoin the others."""
        policy, _, count = (self.workload.restart or "").partition(":")
        is_retried = policy == "on-failure" and self.kind == "Job" and not self.placement.nodes
        return int(count or _USUAL_RETRIES) if is_retried else 0

    @property
    def rolls(self) -> bool:
        """Whether an update is rolling. It cannot be with a named GPU, or for a single pod with a volume claim."""
        return not self.workload.gpus and (self.pod_count > 1 or not self.data_claim)

    @property
    def claim_size(self) -> str | None:
        return self.existing_claim_size or (quantity(self.claim_mib) if self.claim_mib else None)

    @property
    def start_seconds(self) -> int:
        return self.placement.start_seconds or download.start_seconds(self.workload)

    @property
    def image_is_local(self) -> bool:
        return self.workload.image.startswith(f"{LOCAL_REPOSITORY}/")

    def with_findings(self, findings: Iterable[Finding]) -> "ClusterRelease":
        return replace(self, workload=replace(self.workload, findings=(*self.workload.findings, *findings)))

    def with_conditions(self, **changes: Any) -> "ClusterRelease":
        return replace(self, conditions=replace(self.conditions, **changes))


def digest(value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:8]


def kind_of(request: WorkloadRequest) -> WorkloadKind:
    """Choose the kind. A command gets a Job, since a Deployment would start it again each time it finished."""
    options, placement = request.options, request.placement
    has_an_end = options.restart or (takes_a_command(request.profile) and options.args)
    is_job = has_an_end and not request.is_service and not (placement.replicas and options.port)
    return placement.workload_kind or ("Job" if placement.each or placement.nodes or is_job else "Deployment")


def takes_a_command(profile: Profile) -> bool:
    return profile.arguments == "command" or profile is ANY_IMAGE


def make_release(planned: PlannedWorkload, via: ClusterRoute) -> ClusterRelease:
    request, workload = planned.request, planned.workload
    options = request.options
    placement = request.placement
    assignment = workload.assignment
    kind = kind_of(request)
    _check_assignment(assignment, via)
    workload = replace(workload, findings=tuple(_findings_for_a_pod(workload, placement)))
    if via == "hami":
        # HAMi reads each entry as a number, and would book the memory of all the GPUs to the first.
        workload = replace(workload, env={name: value for name, value in workload.env.items() if name != VARIABLE})
    release = ClusterRelease(
        _as_server(workload, kind),
        placement,
        via,
        kind,
        runs_a_command=takes_a_command(request.profile),
        jobs=request.selector.count if placement.each else placement.nodes,
        node=_node(assignment, placement, via),
        dra_version=placement.dra_version and placement.dra_version.lower(),
        replicas=placement.replicas,
        pod_count=placement.replicas or 1,
    )
    if release.scheduler_chooses:
        release = _with_conditions(release, request)
        _check_autopilot_card(release)
    return _with_storage(release, options)


def _findings_for_a_pod(workload: Workload, placement: Placement) -> Iterator[Finding]:
    """Yield a workload's findings, with advice that suits a pod, which has no folder of the user's to mount."""
    for finding in workload.findings:
        if finding.id != "outputs-not-kept":
            yield finding
        elif placement.storage != NO_STORAGE:
            yield replace(finding, cause="The files that it writes go with its pod.", fix=_CLAIM_ADVICE)


def _as_server(workload: Workload, kind: WorkloadKind) -> Workload:
    """Mark a workload as a service, which gets probes, if its app or bare image has a port or its Deployment does."""
    profile = workload.profile
    if profile is ANY_IMAGE:
        profile = replace(profile, port=workload.container_port)
    return replace(
        workload, profile=profile, is_service=bool(profile.port or (workload.ports and kind == "Deployment"))
    )


def _with_conditions(release: ClusterRelease, request: WorkloadRequest) -> ClusterRelease:
    workload, placement = release.workload, release.placement
    official = official_image(workload.profile, workload.image)
    archs = request.needs.archs or (official and official.archs_for())
    capabilities = capabilities_for(archs) if archs and not placement.any_arch else ()
    driver = official.full_driver.major if official and not placement.any_arch else 0
    whole = workload.gpus_in_group > 1
    conditions = GpuConditions(capabilities, request.needs.min_memory_mib, driver or None, placement.mig, whole=whole)
    return replace(release, conditions=replace(conditions, mig_as_gpu=bool(placement.mig and placement.autopilot)))


def check_release(release: ClusterRelease) -> list[Finding]:
    """Run the checks that apply only on Kubernetes."""
    return [*_check_choices(release), *_check_room(release)]


def _check_assignment(assignment: Assignment, via: ClusterRoute) -> None:
    if via == "hami" and any(gpu.is_mig for gpu in assignment.gpus):
        raise InputError("HAMi pins whole GPUs, not MIG devices.", "Use --via dra or runtime.")
    if via == "dra" and assignment.count > _MAX_CLAIMED_DEVICES:
        raise InputError(f"A claim holds at most {_MAX_CLAIMED_DEVICES} devices.", "Choose fewer.")


def _check_autopilot_card(release: ClusterRelease) -> None:
    card = release.placement.autopilot
    suited = [gpu.name or "" for gpu in gke_cards() if release.conditions.are_met_by(gpu)]
    if card and card not in suited:
        fix = f"Choose one of: {', '.join(suited)}." if suited else "Take another image, or ask for less memory."
        raise InputError(f"{card} is not among GKE's cards that suit {release.workload.image}.", fix)


def _node(assignment: Assignment, placement: Placement, via: ClusterRoute) -> str | None:
    """The node that the pod must be pinned to, if any."""
    nodes = assignment.nodes
    if placement.node and nodes and nodes != [placement.node]:
        raise InputError(f"{assignment.gpus[0]} is not on the node {placement.node}.", "Leave --node out.")
    if via != "runtime" or not assignment.gpus:
        return placement.node
    if not placement.node and not nodes:
        raise InputError("--via runtime must know the GPU's node.", "Name it with --node.")
    return placement.node or nodes[0]


def _with_storage(release: ClusterRelease, options: Options) -> ClusterRelease:
    data, profile, storage = release.workload.data, release.workload.profile, release.placement.storage
    if not data or not profile.data:
        return release
    if any(Mount.parse(text).target == data.target for text in options.volumes):
        return replace(release, data_claim=data.source)
    # A claim would tie every later job of this name to one node or zone, for the sake of a cache.
    lasting = release.kind == "Deployment" or release.workload.is_service
    if storage == NO_STORAGE or not (release.placement.asks_for_storage or lasting):
        return release
    if release.is_group:
        size = parse_size_mib(storage) if storage else download.fitting_claim_mib(release.workload)
        return replace(release, pod_claim_mib=size)
    if release.pod_count > 1:
        problem = f"{release.pod_count} replicas cannot share {release.name}-data, which one node at a time can mount."
        raise InputError(problem, SHARED_STORAGE_ADVICE)
    return replace(release, data_claim=f"{release.name}-data", claim_mib=parse_size_mib(storage or profile.data.size))


def _check_room(release: ClusterRelease) -> Iterator[Finding]:
    workload, size = release.workload, release.claim_size
    if size and (mebibytes(size, decimal=True) or 0) < download.room_mib(workload):
        enough = quantity(download.fitting_claim_mib(workload))
        cause = f"{workload.model} will probably not fit into the {size} of the claim {release.data_claim}."
        fix = f"For a new claim, add --storage {enough}. Resize one that exists: kubectl edit pvc {release.data_claim}"
        yield Finding("k8s-claim-small", "warning", cause, fix)


def _check_choices(release: ClusterRelease) -> Iterator[Finding]:
    workload = release.workload
    if release.via == "runtime" and workload.gpus:
        cause = "The scheduler does not know that this pod uses the GPU, and may give it to other pods too."
        yield Finding("k8s-runtime-route", "warning", cause, "Prefer --via dra or hami.")
    if release.image_is_local:
        cause = f"Nodes cannot pull {workload.image}: it must be on them already."
        yield Finding("k8s-local-image", "warning", cause, push_advice(workload.profile))
    if workload.user.startswith("0:"):
        cause = "It runs as root, which a namespace that enforces the restricted Pod Security level refuses."
        yield Finding("k8s-root", "warning", cause, "Leave --user out if the image allows.")
    if release.kind == "Deployment" and workload.profile.arguments == "command" and not workload.args:
        cause = "There is no command, so the image's own runs, and is started again whenever it ends."
        yield Finding("k8s-no-command", "info", cause, "Give one after `--`, or use --kind job.")
    if release.scheduler_chooses and not (release.conditions.capabilities or release.placement.any_arch):
        cause = f"Nothing is known of the kernels in {workload.image}, so it may get a GPU that it cannot use."
        yield Finding("k8s-archs-unknown", "info", cause, "Say what it was built for with --archs.")
