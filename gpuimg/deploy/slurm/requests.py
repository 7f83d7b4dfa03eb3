"""Fitting a request to a container that runs as its user, on the machine's network, from a read-only image."""

import re
from dataclasses import fields, replace
from hashlib import sha256
from pathlib import Path

from gpuimg.errors import InputError
from gpuimg.slurm.options import JobOptions
from gpuimg.text.image_names import is_image_file
from gpuimg.text.secrets import is_secret
from gpuimg.text.values import Mount, host_path, matching
from gpuimg.workload.file import WorkloadSource
from gpuimg.workload.placement import Placement
from gpuimg.workload.project_folder import WORKSPACE, project_mounts
from gpuimg.workload.request import WorkloadRequest

_FOR_SLURM_TOO = ("nodes", "each", "mig", "node", "any_arch", "cpus", "memory")
_check_variable = matching(r"\w+", "the name of a shell variable", "Apptainer takes only letters, digits and `_`.")


def for_apptainer(request: WorkloadRequest) -> WorkloadRequest:
    """Refuse what such a container cannot do, and settle its image's path, its port and its working folder."""
    options = request.options
    if options.user:
        raise InputError("Apptainer and Slurm run a container as you.", "Leave out the user.")
    if options.network not in (None, "host"):
        raise InputError("Apptainer and Slurm run a container on the machine's network.", "Leave out the network.")
    if options.restart_policy not in (None, "no"):
        raise InputError("Apptainer and Slurm do not restart a container that has ended.", "Leave out the policy.")
    for name in (*options.env, *options.secrets):
        _check_variable(name)
    if options.image and is_image_file(options.image):
        request = request.with_options(image=host_path(options.image, options.folder))
    return _with_working_folder(_on_host_network(request))


def _on_host_network(request: WorkloadRequest) -> WorkloadRequest:
    """Put a request on the host's network. No port can be mapped there, so the app must listen on the requested one."""
    profile, ports = request.profile, request.ports
    takes_a_port = any("{port}" in text for text in (*profile.args, *profile.env.values()))
    if profile.port and ports[0].host != profile.port and takes_a_port:
        moved = request.with_options(port=tuple(map(str, ports[1:])))
        request = replace(moved, profile=replace(profile, port=ports[0].host))
    request = request.with_options(network="host")
    for _, clash in request.options.clashes(request.profile, on_gpu=request.selector.kind != "none"):
        raise InputError(clash.problem, "Apptainer always uses that network. Give the app's own port and address.")
    return request


def _with_working_folder(request: WorkloadRequest) -> WorkloadRequest:
    """Start a command in its project or the current folder, since the image is read-only."""
    options = request.options
    given = [Mount.parse(text, options.folder) for text in options.volumes]
    if any(mount.target == WORKSPACE for mount in given):
        mounts, workdir = [], WORKSPACE
    elif request.project:
        mounts = project_mounts(request.project, given)
        workdir = WORKSPACE
    elif options.workdir or request.profile.port:
        return request
    else:
        workdir = host_path(".", options.folder)
        mounts = [] if any(mount.target == workdir for mount in given) else [Mount(workdir, workdir)]
    volumes = [f"{mount.source}:{mount.target}{':ro' * mount.read_only}" for mount in mounts]
    return request.with_options(volumes=(*volumes, *options.volumes), workdir=options.workdir or workdir)


def read_job_requests(asked: WorkloadSource, given: Placement, job: JobOptions) -> list[WorkloadRequest]:
    """Read, check and name the workloads that are meant for Slurm. What is `given` overrides a file's settings."""
    for field in fields(given):
        if getattr(given, field.name) and field.name not in _FOR_SLURM_TOO:
            raise InputError(f"--{field.name.replace('_', '-')} is for Kubernetes.", "Leave it out.")
    requests = []
    for request in asked.requests(one_host=False):
        try:
            placed = replace(request, placement=given.over(request.placement))
            _check_job(placed)
            requests.append(_named(for_apptainer(placed), job))
        except InputError as error:
            problem = error.problem if request is asked else f"{request.name}: {error.problem}"
            raise InputError(problem, error.fix) from error
    return requests


def _check_job(request: WorkloadRequest) -> None:
    selector, placement, options = request.selector, request.placement, request.options
    if selector.kind not in ("auto", "none"):
        fix = "Use --gpu auto:N. Narrow it with --gpu-type, --archs or --min-memory."
        raise InputError(f"Slurm cannot promise {selector}: it hands out GPUs by type and count.", fix)
    if selector.kind == "none" and (placement.each or placement.mig):
        raise InputError("--each and --mig need GPUs.", "Use --gpu auto:N.")
    if placement.mig and selector.count > 1 and not placement.each:
        raise InputError("MIG devices cannot talk to each other, so a job gets one.", "Use --gpu auto, or add --each.")
    if (placement.each or placement.nodes) and request.is_service:
        raise InputError(f"On Slurm, the service {request.name} runs on one node.", "Leave out --each and --nodes.")
    if placement.each and any("{uuid}" in text for text in (*options.args, *options.env.values(), *options.volumes)):
        raise InputError("{uuid} is not known until Slurm has chosen.", "Ask nvidia-smi -L in the job.")
    if placement.cpus and not re.fullmatch(r"[1-9][0-9]*", placement.cpus):
        raise InputError(f"Slurm gives whole CPUs, not {placement.cpus}.", "Round it up.")
    if options.share:
        raise InputError("Slurm gives a GPU to one job.", "Leave out the sharing.")
    if options.after:
        fix = "Deploy the first, then the other with --sbatch=--dependency=afterok:JOB."
        raise InputError("On Slurm, gpuimg does not follow depends_on.", fix)


def _named(request: WorkloadRequest, job: JobOptions) -> WorkloadRequest:
    """Name an unnamed command with a digest of its work, so that none clashes or is queued twice."""
    options = request.options
    if options.name or request.is_service:
        return request.with_options(name=request.name)
    env = {name: value for name, value in options.env.items() if not is_secret(name, value)}
    work = [Path.cwd(), options.image, options.args, env, options.volumes, request.selector, request.placement, job]
    stem = request.name
    if options.image and is_image_file(options.image) and not options.project_name:
        stem = re.sub(r"[^A-Za-z0-9]+", "-", Path(options.image).stem).strip("-") or "job"
    return request.with_options(name=f"{stem[:48]}-{sha256(ascii(work).encode()).hexdigest()[:6]}")
