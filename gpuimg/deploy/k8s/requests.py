"""Reading the workloads that are meant for a cluster, and refusing what no cluster could do."""

import re
from collections.abc import Callable
from dataclasses import replace

from gpuimg.cluster.connection import check_namespace
from gpuimg.cluster.kinds import DRA_VERSIONS
from gpuimg.deploy.k8s.release import digest, kind_of, takes_a_command
from gpuimg.errors import InputError
from gpuimg.gpus.resolving import GpuSource
from gpuimg.text.secrets import is_secret
from gpuimg.text.values import Mount
from gpuimg.workload.file import WorkloadSource
from gpuimg.workload.placement import Placement, check_object_name, one_of
from gpuimg.workload.request import WorkloadRequest

# A Service's name is a DNS label, and names made from this one need room.
NAME_PATTERN = re.compile(r"[a-z]([-a-z0-9]{0,46}[a-z0-9])?")
_UNDECODED = re.compile("[\ud800-\udfff]")


def read_cluster_requests(
    asked: WorkloadSource, given: Placement, read_gpus: Callable[[], GpuSource] | None = None
) -> list[WorkloadRequest]:
    """Read, name and check the workloads. What is `given` on the command line overrides a file's settings."""
    if given.namespace is not None:
        check_namespace(given.namespace)
    if given.dra_version is not None:
        one_of("--dra-version", DRA_VERSIONS)(given.dra_version)
    requests = asked.requests(read_gpus, one_host=False)
    return [_checked(request, given, in_file=request is not asked) for request in requests]


def with_claims(request: WorkloadRequest) -> WorkloadRequest:
    """Turn --data into a volume, and check that every volume names a PersistentVolumeClaim."""
    options, data = request.options, request.profile.data
    if options.data and data:
        options = replace(options, data=None, volumes=(f"{options.data}:{data.path}", *options.volumes))
    for mount in map(Mount.parse, options.volumes):
        if mount.from_host:
            fix = f"Name a PersistentVolumeClaim instead, as in -v my-claim:{mount.target}"
            raise InputError(f"A pod cannot mount the folder {mount.source} of this machine.", fix)
        check_object_name(mount.source)
    return replace(request, options=options)


def _checked(request: WorkloadRequest, given: Placement, *, in_file: bool) -> WorkloadRequest:
    try:
        request = _named(replace(request, placement=given.over(request.placement)))
        for check in (_check_selector, _check_route, _check_shape, _check_options):
            check(request)
    except InputError as error:
        raise InputError(f"{request.name}: {error.problem}" if in_file else error.problem, error.fix) from error
    return replace(request, group_size=request.placement.nodes or 1) if request.profile.group else request


def _named(request: WorkloadRequest) -> WorkloadRequest:
    """Name an unnamed job with a digest of its work, so that it never replaces a different one."""
    options, placement = request.options, request.placement
    if options.name or not takes_a_command(request.profile) or kind_of(request) == "Deployment":
        return request
    env = {name: value for name, value in options.env.items() if not is_secret(name, value)}
    work = [options.image, options.args, env, options.volumes, str(request.selector)]
    more = filter(None, [placement.nodes, placement.mig, options.workdir])
    return request.with_options(name=f"{request.name[:39]}-{digest([*work, *more])}")


def _check_selector(request: WorkloadRequest) -> None:
    selector, placement = request.selector, request.placement
    if selector.kind != "auto" and placement.each:
        fix = "Use --gpu auto:N, or deploy a job to each GPU with its own --name."
        raise InputError("On a cluster, --each cannot keep a job on a named GPU.", fix)
    if selector.kind != "auto" and placement.mig:
        raise InputError(f"--mig takes any such device, and the GPUs are given as {selector}.", "Use --gpu auto.")
    if selector.kind not in ("auto", "none") and (flag := placement.unpinned_by):
        problem = f"{flag} cannot pin {selector}: the scheduler chooses for each pod."
        fix = "Use --gpu auto:N"
        if flag == "--replicas":
            problem = f"{placement.replicas} replicas cannot all have {selector}."
            fix += ", or deploy each under a --name of its own"
        elif flag == "--via count":
            problem = f"--via count cannot pin {selector}: the device plugin hands out any free GPU."
            fix += ", or --via dra, hami or runtime"
        raise InputError(problem, f"{fix}.")
    if placement.mig and selector.count > 1 and not placement.each:
        raise InputError("MIG devices cannot talk to each other, so a pod gets one.", "Use --gpu auto, or add --each.")


def _check_route(request: WorkloadRequest) -> None:
    placement, via = request.placement, request.placement.route
    if via == "runtime" and request.selector.kind != "none" and (flag := placement.unpinned_by):
        raise InputError(f"--via runtime goes past the scheduler, which {flag} needs.", "Use --via dra, hami or count.")
    if via == "hami" and placement.mig:
        raise InputError("HAMi gives whole GPUs, not MIG devices.", "Use --via dra or count.")
    if request.options.share and via != "runtime":
        fix = "Only --via runtime, which goes past the scheduler, can share one."
        raise InputError(f"The scheduler gives a GPU to one pod, so {request.name} cannot share.", fix)


def _check_shape(request: WorkloadRequest) -> None:
    options, placement, name = request.options, request.placement, request.profile.name
    is_group = placement.nodes and request.profile.group
    is_indexed = (placement.each or placement.nodes) and not is_group
    if is_indexed and any("{uuid}" in text for text in (*options.args, *options.env.values())):
        raise InputError("{uuid} is not known until the scheduler has chosen.", "Ask nvidia-smi -L in the job.")
    if is_indexed and placement.asks_for_storage:
        problem = f"The pods of {'--each' if placement.each else '--nodes'} cannot share a new volume."
        raise InputError(problem, "Give a ReadWriteMany claim with --data.")
    if is_indexed and request.profile.port:
        fix = "For several of it, use --replicas. --nodes serves one model only with a profile that has `group`."
        raise InputError(f"{name} is a server, so its jobs would never end.", fix)
    if is_group and placement.mig:
        raise InputError("MIG devices cannot talk to each other, so they cannot share a model.", "Leave --mig out.")
    if placement.replicas and kind_of(request) != "Deployment":
        fix = "To run it several times, use --each or --nodes. To keep it running, add --kind deployment."
        raise InputError("A command makes a Job, which has no replicas.", fix)


def _check_options(request: WorkloadRequest) -> None:
    options = request.options
    if not NAME_PATTERN.fullmatch(request.name):
        fix = "Use up to 48 small letters, digits and `-`, beginning with a letter."
        raise InputError(f"{request.name!r} cannot be a name in Kubernetes.", fix)
    if options.bind:
        raise InputError("A Service has no address to bind.", "Leave it out, and use `kubectl port-forward`.")
    if options.network:
        raise InputError("A pod has no network to choose.", "Leave it out: pods reach each other's Services by name.")
    if options.engine_args:
        raise InputError("A cluster takes no arguments for an engine.", "Leave them out, or use the chart's values.")
    if any(_UNDECODED.search(text) for text in (*options.args, *options.env.values(), options.model or "")):
        raise InputError("An argument or variable is not UTF-8.", "Kubernetes takes only text; re-encode it.")
