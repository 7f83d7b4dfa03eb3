"""A workload with every choice made that a cluster needs. Manifests and chart values are translations of it."""

import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from gpuimg.cuda.arch import Arch, ArchList
from gpuimg.cuda.toolkits import known_archs
from gpuimg.deploy.k8s import download, drivers
from gpuimg.deploy.k8s.placement import NO_STORAGE, ClusterRoute, Placement, WorkloadKind, check_object_name
from gpuimg.errors import InputError
from gpuimg.findings import Finding
from gpuimg.gpus.assignment import Assignment
from gpuimg.gpus.model import Gpu
from gpuimg.gpus.resolving import GpuSource
from gpuimg.gpus.visibility import VARIABLE
from gpuimg.profiles.model import LOCAL_REPOSITORY, Profile
from gpuimg.text.sizes import mebibytes, parse_size_mib, quantity
from gpuimg.text.values import Mount
from gpuimg.workload import preflight
from gpuimg.workload.file import read_requests
from gpuimg.workload.image_facts import official_image, official_images
from gpuimg.workload.making import make_workload
from gpuimg.workload.model import Workload
from gpuimg.workload.options import Options
from gpuimg.workload.request import Asked, WorkloadRequest

# A Service's name is a DNS label, and names made from this one need room.
NAME_PATTERN = re.compile(r"[a-z]([-a-z0-9]{0,46}[a-z0-9])?")
_MAX_CLAIMED_DEVICES = 32
_UNDECODED = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True)
class ClusterRelease:
    workload: Workload
    placement: Placement
    via: ClusterRoute
    kind: WorkloadKind
    jobs: int | None = None  # the size of an Indexed Job
    node: str | None = None  # where the pod must be pinned
    capabilities: tuple[Arch, ...] = ()  # those that the scheduler may choose among; empty for any
    min_memory_mib: int | None = None
    data_claim: str | None = None  # without one, the data lasts as long as the pod
    claim_mib: int | None = None  # set where gpuimg makes that claim
    existing_claim_size: str | None = None  # as the cluster writes it, where that claim is to keep it
    bare_uuids: bool = False  # its node's runtime is known to take a UUID without a CDI kind
    has_model: bool = False  # so that its start includes no download

    @property
    def name(self) -> str:
        return self.workload.name

    @property
    def secret_name(self) -> str:
        return f"{self.name}-secrets"

    @property
    def scheduler_chooses(self) -> bool:
        return self.workload.assignment.left_to_scheduler > 0

    @property
    def has_service(self) -> bool:
        return self.workload.container_port is not None and not self.jobs

    @property
    def claim_size(self) -> str | None:
        return self.existing_claim_size or (quantity(self.claim_mib) if self.claim_mib else None)

    @property
    def start_seconds(self) -> int:
        usual = self.workload.profile.health.start_seconds
        return self.placement.start_seconds or (usual if self.has_model else download.start_seconds(self.workload))

    @property
    def image_is_local(self) -> bool:
        return self.workload.image.startswith(f"{LOCAL_REPOSITORY}/")


def digest(value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:8]


def kind_of(request: WorkloadRequest, placement: Placement) -> WorkloadKind:
    """Choose the kind. A command gets a Job, since a Deployment would start it again each time it finished."""
    runs_to_an_end = request.profile.arguments == "command" and request.options.args and not request.options.port
    return placement.workload_kind or ("Job" if placement.each or runs_to_an_end else "Deployment")


def read_cluster_requests(
    asked: Asked, placement: Placement, via: ClusterRoute | None, source: GpuSource | None = None
) -> list[WorkloadRequest]:
    """Read and name the workloads, refusing what the route cannot do."""
    requests = [_named(request, placement) for request in read_requests(asked, source, one_host=False)]
    for request in requests:
        _check_route(request, placement, via)
    return requests


def require_pushed_images(asked: Asked) -> None:
    for request in read_requests(asked, one_host=False):
        if not request.options.image and not request.profile.images:
            raise InputError(
                f"The {request.profile.name} profile has no official image, and nodes cannot pull from this machine.",
                _push_advice(request.profile),
            )


def _named(request: WorkloadRequest, placement: Placement) -> WorkloadRequest:
    """Name an unnamed job after what it does, so that one never replaces another."""
    options = request.options
    if options.name or request.profile.arguments != "command" or kind_of(request, placement) == "Deployment":
        return request
    work = digest([options.image, options.args, dict(options.env), options.volumes, str(request.selector)])
    return request.with_options(name=f"{request.profile.name}-{work}")


def make_release(
    request: WorkloadRequest,
    assignment: Assignment,
    placement: Placement,
    via: ClusterRoute,
    offered: Sequence[Gpu] = (),
    working_image: str = "",
) -> ClusterRelease:
    """Make a release. `offered` are the GPUs that the scheduler has to choose from, as far as they are known."""
    _check_request(request, assignment, placement, via)
    options = _with_claims(request)
    gpus = assignment.gpus or _candidates(request, placement, offered)
    workload = _workload(request.profile, assignment, options, gpus, working_image)
    if via == "hami":
        # HAMi reads each entry as a number, and would book the memory of all the GPUs to the first.
        workload = replace(workload, env={name: value for name, value in workload.env.items() if name != VARIABLE})
    release = ClusterRelease(
        workload,
        placement,
        via,
        kind_of(request, placement),
        jobs=request.selector.count if placement.each else None,
        node=_node(assignment, placement, via),
    )
    if release.scheduler_chooses:
        official = official_image(workload.profile, workload.image)
        archs = request.needs.archs or (official and official.archs_for())
        capabilities = capabilities_for(archs) if archs and not placement.any_arch else ()
        release = replace(release, capabilities=capabilities, min_memory_mib=request.needs.min_memory_mib)
    return _with_storage(release, options)


def _candidates(request: WorkloadRequest, placement: Placement, offered: Sequence[Gpu]) -> list[Gpu]:
    """List the offered GPUs that the pod's conditions may let through."""
    best = next(iter(official_images(request.profile)), None)
    archs = request.needs.archs or (best.archs_for() if best else None)
    needs = replace(request.needs, archs=None if placement.any_arch else archs)
    return [gpu for gpu in offered if not needs.unmet_by(gpu) and (not placement.node or gpu.node == placement.node)]


def _workload(
    profile: Profile, assignment: Assignment, options: Options, gpus: Sequence[Gpu], working_image: str
) -> Workload:
    """Make the workload, with an image for the drivers of `gpus` unless the user has named one."""
    if not assignment.count:
        return make_workload(profile, assignment, options, local=False)
    image = options.image or drivers.choose_image(profile, gpus, working_image)
    workload = make_workload(profile, assignment, replace(options, image=image), local=False)
    findings = list(workload.findings)
    if not options.image:
        findings += drivers.check_assumed_driver(profile, image, gpus)
    if assignment.left_to_scheduler:
        findings += drivers.check_oldest_driver(profile, image, gpus)
    return replace(workload, findings=tuple(findings))


def capabilities_for(archs: ArchList) -> tuple[Arch, ...]:
    """The compute capabilities of the GPUs that can run code for `archs`."""
    chips = {arch.plain for arch in (*known_archs(), *archs)}
    return tuple(sorted(chip for chip in chips if archs.serves(chip)))


def check(release: ClusterRelease, *, cpu: str | None = None) -> list[Finding]:
    return [*preflight.check(release.workload, cpu=cpu), *_check_choices(release), *_check_room(release)]


def _push_advice(profile: Profile) -> str:
    build = f"gpuimg build --archs ARCHS --tag REGISTRY/{profile.name} --push {profile.source}"
    return f"Run `{build}`, and give that image with --image."


def _check_route(request: WorkloadRequest, placement: Placement, via: ClusterRoute | None) -> None:
    """Refuse what the route cannot do, before any GPU is looked up."""
    selector = request.selector
    if via == "count" and selector.kind not in ("auto", "none"):
        raise InputError(
            f"--via count cannot pin {selector}: the device plugin hands out any free GPU.",
            "Use --via dra, hami or runtime; or, for any GPU, --gpu auto.",
        )
    if placement.each and selector.kind != "auto":
        fix = "Use --gpu auto:N, or deploy a job to each GPU with its own --name."
        raise InputError("On a cluster, --each cannot keep a job on a named GPU.", fix)
    if placement.each and via == "runtime":
        raise InputError("--via runtime cannot give each job a GPU of its own.", "Use --via dra, hami or count.")
    if request.options.share and via != "runtime":
        fix = "Only --via runtime, which goes past the scheduler, can share one."
        raise InputError(f"The scheduler gives a GPU to one pod, so {request.name} cannot share.", fix)


def _check_request(request: WorkloadRequest, assignment: Assignment, placement: Placement, via: ClusterRoute) -> None:
    options = request.options
    if not NAME_PATTERN.fullmatch(request.name):
        fix = "Use up to 48 small letters, digits and `-`, beginning with a letter."
        raise InputError(f"{request.name!r} cannot be a name in Kubernetes.", fix)
    if options.bind:
        raise InputError("A Service has no address to bind.", "Leave it out, and use `kubectl port-forward`.")
    texts = (*options.args, *options.env.values(), options.model or "")
    if any(_UNDECODED.search(text) for text in texts):
        raise InputError("An argument or variable is not UTF-8.", "Kubernetes takes only text; re-encode it.")
    if placement.each and any("{uuid}" in text for text in texts):
        raise InputError("{uuid} is not known until the scheduler has chosen.", "Ask nvidia-smi -L in the job.")
    if placement.each and request.profile.port:
        problem = f"{request.profile.name} is a server, so its jobs would never end."
        raise InputError(problem, "Deploy one for each GPU.")
    if via == "hami" and any(gpu.is_mig for gpu in assignment.gpus):
        raise InputError("HAMi pins whole GPUs, not MIG devices.", "Use --via dra or runtime.")
    if via == "dra" and assignment.count > _MAX_CLAIMED_DEVICES:
        raise InputError(f"A claim holds at most {_MAX_CLAIMED_DEVICES} devices.", "Choose fewer.")


def _with_claims(request: WorkloadRequest) -> Options:
    """Turn --data into a volume, and check that every volume names a PersistentVolumeClaim."""
    options, data = request.options, request.profile.data
    if options.data and data:
        options = replace(options, data=None, volumes=(f"{options.data}:{data.path}", *options.volumes))
    for mount in map(Mount.parse, options.volumes):
        if mount.from_host:
            fix = f"Name a PersistentVolumeClaim instead, as in -v my-claim:{mount.target}"
            raise InputError(f"A pod cannot mount the folder {mount.source} of this machine.", fix)
        check_object_name(mount.source)
    return options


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
    return replace(release, data_claim=f"{release.name}-data", claim_mib=parse_size_mib(storage or profile.data.size))


def _check_room(release: ClusterRelease) -> Iterator[Finding]:
    workload, size = release.workload, release.claim_size
    if size and (mebibytes(size, decimal=True) or 0) < download.room_mib(workload):
        enough = quantity(download.roomy_claim_mib(workload))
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
        yield Finding("k8s-local-image", "warning", cause, _push_advice(workload.profile))
    if workload.user.startswith("0:"):
        cause = "It runs as root, which a namespace that enforces the restricted Pod Security level refuses."
        yield Finding("k8s-root", "warning", cause, "Leave --user out if the image allows.")
    if release.kind == "Deployment" and workload.profile.arguments == "command" and not workload.args:
        cause = "There is no command, so the image's own runs, and is started again whenever it ends."
        yield Finding("k8s-no-command", "info", cause, "Give one after `--`, or use --kind job.")
    if release.scheduler_chooses and not (release.capabilities or release.placement.any_arch):
        cause = f"Nothing is known of the kernels in {workload.image}, so it may get a GPU that it cannot use."
        yield Finding("k8s-archs-unknown", "info", cause, "Say what it was built for with --archs.")
