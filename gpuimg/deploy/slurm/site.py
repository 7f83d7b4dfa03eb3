"""A Slurm cluster as a Site: which of its GPUs suit a workload, and how to ask for just those."""

import shlex
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from gpuimg.deploy.slurm.images import HOW_TO_BUILD, ApptainerImages, require_reachable
from gpuimg.errors import InputError
from gpuimg.findings import Finding, counted
from gpuimg.gpus.assignment import Assignment
from gpuimg.gpus.inventory.slurm import HOW_TO_TELL, SlurmGpus, SlurmPool
from gpuimg.gpus.model import Gpu
from gpuimg.gpus.picking import Needs
from gpuimg.gpus.reservations import Reservation
from gpuimg.gpus.resolving import GpuRequest, GpuSource
from gpuimg.slurm.options import JobOptions
from gpuimg.workload.model import Workload
from gpuimg.workload.planning import check_workload, required_image
from gpuimg.workload.preflight import as_warnings
from gpuimg.workload.request import WorkloadRequest
from gpuimg.workload.site import Site


class ApptainerSite(Site):
    """A machine with Apptainer and no engine, known by its inventory."""

    runs_image_files = True
    images: ApptainerImages

    def require_image(self, request: WorkloadRequest) -> None:
        """Refuse a workload whose image would have to be built, before anything is planned."""
        name = request.options.image
        if not name and (request.build or not request.profile.images):
            raise InputError(f"{request.name} needs an image, and none can be built here.", HOW_TO_BUILD)
        if name:
            require_reachable(name)
            self.images.read(request.profile, name, {}, None, with_kernels=False)


@dataclass(frozen=True)
class GpuChoice:
    """What a job asks Slurm for."""

    pools: Sequence[SlurmPool] = ()  # those that it may get
    partition: str | None = None
    gres: str | None = None
    excluded: Sequence[str] = ()  # the nodes on which `gres` could give others

    @property
    def types(self) -> list[str]:
        return list(dict.fromkeys(pool.type for pool in self.pools if pool.type))

    @property
    def cpu(self) -> str | None:
        return next((pool.cpu for pool in self.pools if pool.cpu), None)


class SlurmSite(ApptainerSite):
    def __init__(self, cluster: SlurmGpus, images: ApptainerImages, options: JobOptions) -> None:
        super().__init__(GpuSource(cluster.inventory), images)
        self._cluster, self._options = cluster, options
        self.choices: dict[str, GpuChoice] = {}  # by the workload's name

    def takes_any_image(self, request: WorkloadRequest) -> bool:
        return request.placement.any_arch

    def reserve(self, requests: Sequence[WorkloadRequest], wanted: Sequence[GpuRequest]) -> list[Reservation]:
        """Narrow each request to the GPUs that suit it. Slurm picks among those."""
        reservations = []
        for request, gpus in zip(requests, wanted, strict=True):
            choice = self.choices[request.name] = self._choose(request, gpus.needs)
            count = _count_on_a_node(request)
            if len({_kind(pool) for pool in choice.pools}) == 1:  # Then its app can be tuned to the card.
                reservations.append(Reservation(Assignment(tuple(choice.pools[0].gpus[:count]))))
            else:
                reservations.append(Reservation(Assignment(left_to_scheduler=count)))
        return reservations

    def candidates(self, request: WorkloadRequest) -> Sequence[Gpu]:
        return list({_kind(pool): pool.gpu for pool in self.choices[request.name].pools}.values())

    def check(self, request: WorkloadRequest, workload: Workload, *, enforced: bool) -> list[Finding]:
        """Check a workload, and its image on each kind of GPU that it may get."""
        findings = check_workload(workload, self, enforced=enforced)
        if not workload.gpu_count:
            return findings
        if image := self.named_image(request, workload.image, self.choices[request.name].cpu):
            findings += image.check(Assignment(tuple(self.candidates(request))), enforced=enforced)
        if not image or not (image.kernels or image.archs_for()):
            cause = f"Which GPUs {workload.image} serves is not known, so the job may get any."
            fix = f"Run `gpuimg inspect {workload.image}` once, or name them with --archs."
            findings += [] if request.needs.archs else [Finding("image-unknown", "warning", cause, fix)]
        return list(dict.fromkeys(as_warnings(findings) if request.placement.any_arch else findings))

    def _choose(self, request: WorkloadRequest, needs: Needs) -> GpuChoice:
        partition = self._options.partition
        offered = self._cluster.within(partition)
        if request.selector.kind == "none":
            return GpuChoice(partition=partition)
        candidates = offered.of_type(self._options.gpu_type).pools
        reasons = self._objections(request, needs, candidates)
        suitable = [pool for pool in candidates if pool not in reasons]
        if not suitable:
            raise _none_suits(reasons, partition, request.options.image)
        partition = partition or self._partition_with(suitable)
        neighbours = self._cluster.within(partition).pools
        here = set(suitable).intersection(neighbours)
        return _gpu_choice([pool for pool in neighbours if pool in here], neighbours, request, partition)

    def _objections(self, request: WorkloadRequest, needs: Needs, pools: Sequence[SlurmPool]) -> dict[SlurmPool, str]:
        """Say why each pool that does not suit the workload does not, in words that follow its type."""
        placement = request.placement
        count = _count_on_a_node(request)
        is_open = self.takes_any_image(request)
        image = None if is_open else required_image(request, self)
        # If the kernels could not be read, go by the labels.
        labelled = image.archs_for() if image and not image.kernels else None

        def objection(pool: SlurmPool) -> str | None:
            if placement.node not in (None, pool.gpu.node):
                return f"is not on {placement.node}"
            if pool.mig_profile != placement.mig and (placement.mig or not self._options.gpu_type):
                return f"is no MIG device of {placement.mig}" if placement.mig else "is a MIG device, which takes --mig"
            if not pool.gpu.arch and not is_open:
                return "is a card that gpuimg does not know"
            if pool.count < count:
                return f"has {pool.count} on a node, not {count}"
            if image and pool.cpu and image.archs and pool.cpu not in image.archs:
                return f"is in {pool.cpu} nodes, for which {image.name} is not made"
            if image and labelled and pool.gpu.arch and not labelled.serves(pool.gpu.arch):
                return f"cannot run {image.name}"
            return needs.reason_to_skip(pool.gpu)

        return {pool: reason for pool in pools if (reason := objection(pool))}

    def _partition_with(self, suitable: Sequence[SlurmPool]) -> str | None:
        """Choose the default partition, or else the only suitable one. Among several, the user must choose."""
        names = list(dict.fromkeys(partition for pool in suitable for partition in pool.partitions))
        if self._cluster.default_partition in names:
            return self._cluster.default_partition
        if len(names) > 1:
            problem = f"The default partition has no GPU that suits the work, and {len(names)} others have."
            raise InputError(problem, f"Choose with --partition: {', '.join(names)}.")
        return next(iter(names), None)


def _count_on_a_node(request: WorkloadRequest) -> int:
    return 1 if request.placement.each else request.selector.count


def _kind(pool: SlurmPool) -> Gpu:
    return replace(pool.gpu, node=None)


def _gpu_choice(
    suitable: Sequence[SlurmPool], offered: Sequence[SlurmPool], request: WorkloadRequest, partition: str | None
) -> GpuChoice:
    """Write the request for these pools. Slurm cannot ask for one of several types, so other nodes are excluded."""
    count = _count_on_a_node(request)
    nodes = request.placement.nodes or 1
    fit = set(suitable)
    by_type: dict[str, list[SlurmPool]] = defaultdict(list)
    for pool in suitable:
        by_type[pool.type].append(pool)
    # Asked for no type, Slurm takes any GPU of a node, and may mix two types.
    mixed = {pool.gpu.node for pool in offered if pool not in fit}
    whole = [pool for pool in suitable if pool.gpu.node not in mixed]
    if nodes == 1 and len({pool.type for pool in whole}) > 1:
        return GpuChoice(whole, partition, f"gpu:{count}", _other_nodes(offered, whole))
    large_enough = [pools for pools in by_type.values() if len(pools) >= nodes]
    if not large_enough:
        most = counted(max(map(len, by_type.values())), "node")
        where = f" of the partition {partition}" if partition else ""
        problem = f"--nodes {nodes} needs GPUs of one type, and the most that suit the work are on {most}{where}."
        raise InputError(problem, "Ask for fewer, or choose another --partition. See: gpuimg gpus --slurm")
    pools = max(large_enough, key=lambda pools: sum(pool.count for pool in pools))
    rivals = [pool for pool in offered if pools[0].type in ("", pool.type)]
    return GpuChoice(pools, partition, pools[0].gres(count), _other_nodes(rivals, pools))


def _other_nodes(offered: Sequence[SlurmPool], kept: Sequence[SlurmPool]) -> list[str]:
    return sorted({str(pool.gpu.node) for pool in offered} - {str(pool.gpu.node) for pool in kept})


def _none_suits(reasons: dict[SlurmPool, str], partition: str | None, image: str | None) -> InputError:
    where = f"the partition {partition}" if partition else "the cluster"
    if not reasons:
        return InputError(f"There is no GPU in {where}.", "`gpuimg gpus --slurm` lists the partitions that have some.")
    lines = list(dict.fromkeys(f"{pool.key} {reason}." for pool, reason in reasons.items()))[:16]
    unserved = {str(pool.gpu.arch) for pool, reason in reasons.items() if reason == f"cannot run {image}"}
    if image and unserved:
        lines.append(f"To see why: gpuimg inspect {shlex.quote(image)} --archs {','.join(sorted(unserved))}")
    if unknown := next((pool for pool in reasons if not pool.gpu.arch), None):
        lines.append(HOW_TO_TELL.format(unknown.key))
    return InputError(f"No GPU of {where} suits the work.", "\n".join(lines))
