"""Planning workloads as batch scripts, for `generate sbatch` and `deploy --slurm`."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace

from gpuimg.deploy.slurm.container import UserContainer
from gpuimg.deploy.slurm.images import ApptainerImages
from gpuimg.deploy.slurm.keys import check_open_port, with_node_to_itself
from gpuimg.deploy.slurm.requests import read_job_requests
from gpuimg.deploy.slurm.script import BatchScript, JobRoute
from gpuimg.deploy.slurm.site import SlurmSite
from gpuimg.errors import GpuimgError, InputError
from gpuimg.findings import Finding, Notify
from gpuimg.gpus.inventory.slurm import SlurmGpus, SlurmPool, gpu_of_type, read_slurm_gpus
from gpuimg.slurm.client import Slurm
from gpuimg.slurm.options import JobOptions
from gpuimg.workload.file import WorkloadSource
from gpuimg.workload.placement import Placement
from gpuimg.workload.planning import plan_workloads
from gpuimg.workload.request import WorkloadRequest, start_order


@dataclass(frozen=True)
class JobSettings:
    """What the command line says for all the jobs of one command."""

    options: JobOptions = JobOptions()  # noqa: RUF009 - It is frozen.
    placement: Placement = Placement()  # noqa: RUF009
    route: JobRoute = "apptainer"
    force: bool = False


def plan_jobs(
    requests: Sequence[WorkloadRequest], slurm: Slurm | None, images: ApptainerImages, settings: JobSettings
) -> tuple[list[BatchScript], list[Finding]]:
    options = replace(settings.options, partition=settings.options.partition or os.environ.get("SBATCH_PARTITION"))
    cluster = read_slurm_gpus(slurm) if slurm else _as_described(requests, options)
    site = SlurmSite(cluster, images, options)
    for request in requests:
        site.require_image(request)
    scripts, findings = [], []
    with plan_workloads(requests, site) as planned:
        for request, workload in ((it.request, it.workload) for it in planned):
            choice = site.choices[request.name]
            excluded = slurm.host_list(choice.excluded) if slurm and choice.excluded else ""
            container = UserContainer.of(request, workload)
            scripts.append(BatchScript(request, container, choice, options, settings.route, workload.image, excluded))
            findings += site.check(request, workload, enforced=settings.route == "pyxis")
    return scripts, findings


def generate_sbatch(
    asked: WorkloadSource, settings: JobSettings, notify: Notify, only: str | None
) -> tuple[str, list[Finding]]:
    requests = start_order(read_job_requests(asked, settings.placement, settings.options), only)
    if len(requests) > 1:
        raise InputError("A batch script is for one workload.", f"Pick one with --name, such as {requests[0].name}.")
    slurm = Slurm() if Slurm.is_installed() else None
    [script], findings = plan_jobs(requests, slurm, ApptainerImages(notify, asks_registries=True), settings)
    workload = script.container.workload
    script = replace(script, options=with_node_to_itself(workload, script.options))
    # A known app is left open only by the user's own --exclusive.
    return script.text, [*findings, *check_open_port(workload, script.options, force=True)]


def _as_described(requests: Sequence[WorkloadRequest], options: JobOptions) -> SlurmGpus:
    """Without Slurm's commands, assume a cluster with enough nodes of the --gpu-type."""
    [request], name = requests, options.gpu_type
    partitions = tuple(options.partition.split(",")) if options.partition else ()
    if request.selector.kind == "none":
        return SlurmGpus([], partitions)
    if not name:
        problem = "Slurm's commands are not on PATH, so the cluster's types of GPU are not known."
        raise GpuimgError(problem, "Run this on its login node, or name one with --gpu-type.")
    nodes = [request.placement.node] if request.placement.node else [None] * (request.placement.nodes or 1)
    gpus = (replace(gpu_of_type(name), node=node) for node in nodes)
    pools = [SlurmPool(gpu, request.selector.count, type=name, partitions=partitions) for gpu in gpus]
    return SlurmGpus(pools, partitions, options.partition)
