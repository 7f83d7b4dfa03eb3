"""Which nodes a pod may land on where the scheduler chooses its GPUs, and whether there are enough of them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from gpuimg.cluster.kinds import Object, labels_of
from gpuimg.cluster.nodes import meets_a_term, untolerated_taint
from gpuimg.deploy.k8s import gpu_routes
from gpuimg.deploy.k8s.pod import tolerations
from gpuimg.deploy.k8s.release import ClusterRelease
from gpuimg.findings import Finding
from gpuimg.gpus import karpenter
from gpuimg.gpus.assignment import Assignment
from gpuimg.gpus.inventory.device_plugin import (
    GKE_CARD_LABEL,
    GKE_POOL_LABEL,
    GPU_RESOURCE,
    PRODUCT_LABEL,
    GpuPool,
    mig_resource,
)
from gpuimg.gpus.model import Gpu, some_nodes
from gpuimg.gpus.picking import list_reasons
from gpuimg.workload.apps import app_of
from gpuimg.workload.images.facts import ImageFacts, official_images
from gpuimg.workload.request import WorkloadRequest

_ByCpu = Mapping[str | None, ImageFacts | None]  # one image, as nodes of each platform would pull it
_UNLABELLED = "lacks the labels by which the pod chooses a node"


@dataclass(frozen=True)
class NodeChoice:
    """Matches one request against the pools of GPUs that a route offers."""

    request: WorkloadRequest
    pools: Sequence[GpuPool]
    nodes: Mapping[str, Object] = field(default_factory=dict)  # by name; a saved inventory gives none

    @property
    def is_met(self) -> bool:
        """Whether there are enough GPUs of the kind asked for, whatever the image."""
        return self._has_room(self._wanted)

    @property
    def has_karpenter(self) -> bool:
        return karpenter.manages_any(self.nodes.values())

    def gpus_for_image(self) -> list[Gpu]:
        """List the GPUs that the official image must suit. Those too old for any are dropped if enough remain."""
        images = official_images(self.request.profile)
        archs = images[0].archs_for() if images and not self.request.placement.any_arch else None
        pools = [pool for pool in self._wanted if not (archs and pool.gpu.arch) or archs.serves(pool.gpu.arch)]
        least = min((image.full_driver for image in images), default=None)
        large = [pool for pool in pools if pool.count >= self._per_pod]
        supported = [pool for pool in large if not (least and pool.gpu.driver and pool.gpu.driver < least)]
        return [pool.gpu for pool in (supported if self._has_room(supported) else large or pools)]

    def narrow(self, release: ClusterRelease, images: _ByCpu, *, is_new: bool = True) -> ClusterRelease:
        """Restrict the pod to nodes that draw no finding or, if those are too few, to nodes that draw no error."""
        release = release.with_conditions(mig_as_gpu=self._mig_as_gpu)
        kinds = {_kind(pool) for pool in self._wanted}
        doubts = {(gpu, cpu): self._findings_on(release, images.get(cpu), gpu, cpu) for gpu, cpu in kinds}
        reasons = {pool: self._why_not(pool, release, doubts.get(_kind(pool), [])) for pool in self.pools}
        possible = [pool for pool in self.pools if not reasons[pool]]
        clear = self._of_one_model([pool for pool in possible if not doubts[_kind(pool)]])
        chosen = clear if self._has_room(clear) else self._of_one_model(possible)
        if self.request.group_size > 1:
            reasons |= {pool: "is of another model than the rest" for pool in possible if pool not in chosen}
            release = release.with_conditions(card=self._card_label(chosen) if self._has_room(chosen) else None)

        findings = [finding for pool in chosen for finding in doubts[_kind(pool)]]
        if not self._has_room(chosen):
            findings.append(self._too_few(chosen, reasons))
        elif is_new:
            findings += self._check_free(chosen)
        if self.request.options.image:  # Choosing an official image has said what it assumed.
            findings += _check_unknown_drivers(release, chosen, images)
        if chosen is clear and (spared := [pool for pool in possible if doubts[_kind(pool)]]):
            cause = f"It is kept off {some_nodes(pool.gpu for pool in spared)}: {doubts[_kind(spared[0])][0].cause}"
            findings.append(Finding("k8s-nodes-avoided", "info", cause))
        release = self._restricted_to(release, images.get(chosen[0].cpu), chosen) if chosen else release
        if self.has_karpenter or not self.pools:
            release = self._sized_for_new_nodes(release, chosen)
        return release.with_findings(dict.fromkeys(findings))

    def _of_one_model(self, pools: list[GpuPool]) -> list[GpuPool]:
        """For a multi-node server, keep the largest GPU model that has enough free, or else enough in all."""
        if self.request.group_size == 1:
            return pools
        by_model = defaultdict(list)
        for pool in pools:
            by_model[pool.gpu.name, pool.gpu.memory_mib].append(pool)

        def preference(alike: list[GpuPool]) -> tuple[bool, bool, int]:
            return self._free_room(alike) >= self._pods, self._has_room(alike), alike[0].gpu.memory_mib or 0

        return max(by_model.values(), key=preference, default=[])

    def _card_label(self, pools: Sequence[GpuPool]) -> tuple[str, str] | None:
        """Find a card label that all these nodes share. An autoscaler's comes first, since it knows no other."""
        marks = [labels_of(node) if (node := self.nodes.get(pool.gpu.node or "")) else {} for pool in pools]
        for label in (*(provider.card_label for provider in karpenter.PROVIDERS), GKE_CARD_LABEL, PRODUCT_LABEL):
            value, *others = {it.get(label) for it in marks}
            if value and not others:
                return label, value
        return None

    @property
    def _per_pod(self) -> int:
        return 1 if self.request.placement.each else self.request.selector.count

    @property
    def _pods(self) -> int:
        """How many pods must run at once."""
        return self.request.placement.replicas or self.request.placement.nodes or 1

    @property
    def _mig_as_gpu(self) -> bool:
        mig = self.request.placement.mig
        resources = {pool.resource for pool in self.pools if pool.mig_profile == mig}
        return bool(mig and GPU_RESOURCE in resources and mig_resource(mig) not in resources)

    @property
    def _wanted(self) -> list[GpuPool]:
        return [pool for pool in self._reachable if not self._why_unwanted(pool)]

    @property
    def _reachable(self) -> list[GpuPool]:
        """The pools that the pod could be scheduled on without its node affinity."""
        resource = self._resource
        return [pool for pool in self.pools if not self._why_unreachable(pool, resource)]

    @property
    def _resource(self) -> str:
        mig = self.request.placement.mig
        return mig_resource(mig) if mig and not self._mig_as_gpu else GPU_RESOURCE

    def _why_unreachable(self, pool: GpuPool, resource: str) -> str | None:
        placement = self.request.placement
        node = self.nodes.get(pool.gpu.node or "", {})
        if placement.node and pool.gpu.node not in (None, placement.node):
            return f"is not on {placement.node}"
        if pool.resource not in (None, resource) or (not pool.resource and pool.mig_profile != placement.mig):
            return f"is not {f'a MIG {placement.mig}' if placement.mig else 'offered as a whole GPU'}"
        taint = untolerated_taint(node, tolerations(placement, on_gpu=True))
        return taint and f"is on a node that needs --tolerate {taint}"

    def _why_unwanted(self, pool: GpuPool) -> str | None:
        mig = self.request.placement.mig
        if mig and pool.mig_profile != mig:
            return f"is not a MIG {mig}"
        if self._per_pod * self.request.group_size > 1 and (pool.gpu.is_mig or pool.shares > 1):
            return "is split or time-sliced, so a pod cannot use several"
        return self.request.needs.unmet_by(pool.gpu)

    def _why_not(self, pool: GpuPool, release: ClusterRelease, doubts: Sequence[Finding]) -> str | None:
        if reason := self._why_unreachable(pool, release.conditions.resource) or self._why_unwanted(pool):
            return reason
        if certain := [doubt.cause.removesuffix(".") for doubt in doubts if doubt.severity == "error"]:
            return f"cannot run it: {certain[0]}"
        if pool.count < self._per_pod:
            return f"is one of only {pool.count} there"
        return None if self._admits(release.with_conditions(min_driver=None), pool) else _UNLABELLED

    def _findings_on(
        self, release: ClusterRelease, image: ImageFacts | None, gpu: Gpu, cpu: str | None
    ) -> list[Finding]:
        """List the warnings and errors that running on this kind of GPU would add."""
        gpu = replace(gpu, arch=None) if self.request.placement.any_arch else gpu
        workload = release.workload
        app = app_of(release.workload.profile)
        placed = replace(workload, assignment=Assignment((gpu,) * self._per_pod))
        anyway = list(app.check(workload))
        findings = [*(image.check(Assignment((gpu,)), cpu) if image else ()), *app.check(placed)]
        return [finding for finding in findings if finding.severity != "info" and finding not in anyway]

    def _admits(self, release: ClusterRelease, pool: GpuPool) -> bool:
        node = self.nodes.get(pool.gpu.node or "")
        if node and release.via != "dra":
            return meets_a_term(node, gpu_routes.node_terms(release))
        return release.conditions.are_met_by(pool.gpu)

    def _restricted_to(
        self, release: ClusterRelease, image: ImageFacts | None, chosen: Sequence[GpuPool]
    ) -> ClusterRelease:
        """Restrict the pod to `chosen`: by driver and memory, which also cover future nodes, or else by node name."""
        drivers = [pool.gpu.driver.major for pool in chosen if pool.gpu.driver]
        needed = image.full_driver.major if image and not self.request.placement.any_arch else 0
        release = release.with_conditions(min_driver=min([needed, *drivers]) or None)
        if not all(self._admits(release, pool) for pool in chosen):  # Some node does not label its driver.
            release = release.with_conditions(min_driver=None)

        hosts = {pool.gpu.node for pool in chosen}
        kept = set(chosen)
        unwanted = [pool for pool in self._reachable if pool not in kept and pool.count >= self._per_pod]
        unwanted = [pool for pool in unwanted if self._admits(release, pool)]
        smallest = min(pool.gpu.memory_mib or 0 for pool in chosen)
        if smaller := [mib for pool in unwanted if (mib := pool.gpu.memory_mib) and mib < smallest]:
            larger = release.with_conditions(min_memory_mib=max(smaller) + 1)
            release = larger if all(self._admits(larger, pool) for pool in chosen) else release

        avoided = {pool.gpu.node for pool in unwanted if self._admits(release, pool)} - hosts
        group_of = self._groups()
        groups = {group_of[node] for node in avoided if node in group_of} - {group_of.get(node) for node in hosts}
        names = [node for node in avoided if node and group_of.get(node) not in groups]
        return release.with_conditions(avoided_groups=tuple(sorted(groups)), avoided_nodes=tuple(sorted(names)))

    def _sized_for_new_nodes(self, release: ClusterRelease, chosen: Sequence[GpuPool]) -> ClusterRelease:
        """Ask for enough memory for the model, since an autoscaler takes the cheapest card that it may."""
        sizes = {gpu.memory_mib or 0 for provider in karpenter.PROVIDERS for gpu in provider.gpus}
        too_small = {mib for mib in sizes if self._findings_on(release, None, Gpu("", memory_mib=mib), None)}
        if not too_small or too_small == sizes:
            return release
        least = max(max(too_small) + 1, release.conditions.min_memory_mib or 0)
        sized = release.with_conditions(min_memory_mib=least)
        return sized if all(self._admits(sized, pool) for pool in chosen) else release

    def _groups(self) -> dict[str | None, tuple[str, str]]:
        """Map each node to the label that it shares with later nodes like it: its instance type, or GKE's pool."""
        label = karpenter.INSTANCE_TYPE_LABEL if self.has_karpenter else GKE_POOL_LABEL
        return {name: (label, value) for name, node in self.nodes.items() if (value := labels_of(node).get(label))}

    def _room(self, counts: Iterable[tuple[GpuPool, int]]) -> int:
        """Count the pods that fit, given the number of GPUs to use from each pool."""
        fitting = [(pool.gpu.node, count // self._per_pod) for pool, count in counts if count >= self._per_pod]
        return len({node for node, _ in fitting}) if self.request.placement.nodes else sum(n for _, n in fitting)

    def _free_room(self, pools: Iterable[GpuPool]) -> int:
        return self._room((pool, pool.count if pool.free is None else pool.free) for pool in pools)

    def _has_room(self, pools: Iterable[GpuPool]) -> bool:
        return self._room((pool, pool.count) for pool in pools) >= self._pods

    @property
    def _demand(self) -> str:
        placement = self.request.placement
        gpus = f"{self._per_pod} {f'MIG {placement.mig}' if placement.mig else 'GPU'}{'s' * (self._per_pod > 1)}"
        pods = f"each of {self._pods} {'nodes' if placement.nodes else 'replicas'}" if self._pods > 1 else "one node"
        return f"{self.request.name} needs {gpus} on {pods}"

    def _too_few(self, chosen: Sequence[GpuPool], reasons: Mapping[GpuPool, str | None]) -> Finding:
        if self.has_karpenter and not self.request.placement.node:
            cause = f"{self._demand}, so it will wait for Karpenter to add what is missing."
            return Finding("k8s-awaits-nodes", "info", cause, "A NodePool must allow such GPUs.")
        if not self.pools:
            cause = f"{self._demand}, and no node offers any, so it will wait."
            return Finding("k8s-no-gpus", "warning", cause, "`gpuimg doctor --cluster` checks the cluster.")
        room = self._room((pool, pool.count) for pool in chosen)
        cause = f"{self._demand}, and the cluster has room for {f'only {room}' if room else 'none'}."
        if not room and _UNLABELLED in reasons.values():
            fix = "Install NVIDIA's GPU Feature Discovery, or take any GPU with --any-arch."
            return Finding("k8s-no-gpu-labels", "warning", f"{cause} A GPU node {_UNLABELLED}.", fix)
        listed = list_reasons({pool.gpu: reason for pool, reason in reasons.items() if reason})
        fix = "Ask for less, or use --force if an autoscaler will add nodes. `gpuimg gpus --cluster` lists them."
        return Finding("k8s-too-few-gpus", "error", cause, "\n".join(filter(None, [listed, fix])))

    def _check_free(self, chosen: Sequence[GpuPool]) -> Iterator[Finding]:
        room = self._free_room(chosen)
        if room < self._pods:
            cause = f"{self._demand}, and there is room for {room} now, so the pods will wait."
            faults = list_reasons({pool.gpu: pool.fault for pool in chosen if pool.fault})
            yield Finding("k8s-gpus-taken", "warning", cause, faults or "`gpuimg gpus --cluster` shows what is free.")


def _kind(pool: GpuPool) -> tuple[Gpu, str | None]:
    """Return the key by which checks are cached. A cluster has thousands of nodes, of a few kinds."""
    return replace(pool.gpu, node=None), pool.cpu


def _check_unknown_drivers(release: ClusterRelease, pools: Sequence[GpuPool], images: _ByCpu) -> Iterator[Finding]:
    """Report that the driver was not checked, because a node's version or the image's requirement is unknown."""
    unknown = [pool for pool in pools if not pool.gpu.driver]
    if unknown and (image := images.get(unknown[0].cpu)) and image.full_driver.major:
        nodes = some_nodes(pool.gpu for pool in unknown)
        cause = f"The driver of {nodes} is not known, and {image.name} needs {image.full_driver}."
        yield Finding("driver-unknown", "info", cause, "Check it with nvidia-smi there, or choose a --node.")
    elif pools and not any(images.values()):
        oldest = min((pool.gpu.driver for pool in pools if pool.gpu.driver), default=None)
        drivers = f"a driver as old as {oldest}" if oldest else "any driver"
        cause = f"It is not known which driver {release.workload.image} needs, and the pod may get {drivers}."
        yield Finding("driver-unknown", "info", cause, "If that will not do, choose a --node.")
