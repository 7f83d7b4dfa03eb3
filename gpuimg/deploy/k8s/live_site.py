"""A cluster as a Site, with its GPUs, their holders and their nodes looked up in the cluster itself."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from gpuimg.cluster import Cluster, ForbiddenError
from gpuimg.cluster.nodes import NOT_READY, cpu_of, node_fault
from gpuimg.deploy.k8s.deployed import Deployed, find_deployed
from gpuimg.deploy.k8s.digests import keep_bare_tag, with_digest
from gpuimg.deploy.k8s.existing import keep_count, live_count, size_claim
from gpuimg.deploy.k8s.node_choice import NodeChoice
from gpuimg.deploy.k8s.release import ClusterRelease, make_release
from gpuimg.deploy.k8s.requests import read_cluster_requests
from gpuimg.deploy.k8s.settings import settings_of
from gpuimg.deploy.k8s.site import ClusterSite
from gpuimg.engine.client import Engine
from gpuimg.errors import GpuimgError, InputError
from gpuimg.findings import Finding, Notify
from gpuimg.gpus.assignment import Assignment
from gpuimg.gpus.inventory import inventory_files
from gpuimg.gpus.inventory.cluster import ClusterGpus, ClusterHolder, count_free, read_cluster_gpus
from gpuimg.gpus.model import Gpu
from gpuimg.gpus.resolving import GpuRequest, GpuSource
from gpuimg.workload.file import WorkloadSource
from gpuimg.workload.images.facts import official_image
from gpuimg.workload.images.sources import ImageSources
from gpuimg.workload.placement import ClusterRoute, Placement
from gpuimg.workload.planning import PlannedWorkload, plan_workloads
from gpuimg.workload.request import WorkloadRequest

_OTHER_ROUTES = """Install one of them, or choose a route that needs neither:
  --via runtime --node NODE  pins a full UUID, but the scheduler does not know and may give it to others
  --via count --gpu auto:N   goes through the scheduler, but cannot pin. An autoscaler can add nodes for it
  --autopilot CARD           does the same on GKE Autopilot"""
_LIST_NODES = "`kubectl get nodes` lists them."
_OFFERED_BY = {"dra": "NVIDIA's DRA driver", "hami": "HAMi"}


class LiveClusterSite(ClusterSite):
    """A cluster, read once. `auto` never picks the `lost` UUIDs, even if its workload has them now."""

    def __init__(
        self,
        cluster: Cluster,
        placement: Placement,
        inventories: Sequence[Path] | None,
        notify: Notify,
        lost: Collection[str] = (),
    ) -> None:
        if placement.dra_version and placement.dra_version.lower() != cluster.dra_version:
            raise InputError(f"{cluster.context} is asked for its version of DRA.", "Leave --dra-version out.")
        images = ImageSources(notify, Engine.connect_if_any, is_the_workloads_engine=False, asks_registries=True)
        super().__init__(GpuSource(), images, replace(placement, namespace=cluster.namespace))
        self._cluster = cluster
        self._files = inventory_files(inventories)
        self._lost = lost
        self._notify = notify
        self._found: dict[str, list[Deployed]] = {}  # by name
        self._names: set[str] = set()  # those being deployed, which may swap GPUs and so do not block each other

    def plan(self, asked: WorkloadSource, only: str | None = None) -> list[ClusterRelease]:
        given = {request.name: request for request in read_cluster_requests(asked, self._placement)}
        pinned = (with_digest(it, self._deployed(it.name), self.images, self._notify) for it in given.values())
        requests = [self._with_route(self._normalise(request)) for request in pinned]
        self._names = set(given)
        self._source = self._read_source(list(filter(self._pins, requests)))
        if all(request.placement.node == self._placement.node for request in requests):
            asked.requests(self.gpu_source, one_host=False)  # This reports each unknown GPU of a file at its line.
        with plan_workloads(requests, self, only=only) as planned:
            releases = [self._release(it) for it in planned]
        releases = [replace(release, settings=settings_of(given[release.name], release)) for release in releases]
        return [keep_bare_tag(release, self._deployed(release.name)) for release in releases]

    def check(self, releases: Sequence[ClusterRelease]) -> list[Finding]:
        findings = list(self._gpus.findings) if any(release.workload.gpu_count for release in releases) else []
        for release in releases:
            findings += [*self._check_gpus(release), *self._check_node(release), *self._check_kernels_read(release)]
        return list(dict.fromkeys([*findings, *super().check(releases)]))

    def cpu_of(self, assignment: Assignment) -> str | None:
        name = next(iter(assignment.nodes), self._placement.node)
        with suppress(ForbiddenError):
            return cpu_of(node) if name and (node := self._cluster.get("Node", name)) else None
        return None

    def read_gpus(self) -> ClusterGpus:
        return read_cluster_gpus(self._cluster, self._files, self._placement.node)

    @cached_property
    def _gpus(self) -> ClusterGpus:
        return self.read_gpus()

    @cached_property
    def _counted_gpus(self) -> ClusterGpus:
        count_free(self._cluster, self._gpus)
        return self._gpus

    @cached_property
    def _is_k3s(self) -> bool:
        infos = (node.get("status", {}).get("nodeInfo", {}) for node in self._gpus.nodes.values())
        return any("+k3s" in info.get("kubeletVersion", "") for info in infos)

    def _nodes(self, request: WorkloadRequest) -> NodeChoice:
        via = request.placement.route or "dra"
        gpus = self._counted_gpus if via == "count" and not self._deployed(request.name) else self._gpus
        return NodeChoice(request, gpus.offered_by(via), gpus.nodes)

    def _release(self, planned: PlannedWorkload) -> ClusterRelease:
        request, workload, assignment = planned.request, planned.workload, planned.workload.assignment
        deployed = self._deployed(request.name)
        release = replace(
            make_release(planned, self._route(request, assignment)), dra_version=self._cluster.dra_version
        )
        release = replace(release, on_k3s=release.via in ("count", "hami") and self._is_k3s)
        nodes = self._nodes(request) if assignment.left_to_scheduler and not request.placement.autopilot else None
        if nodes and (nodes.pools or not self._gpus.refusals):
            images = {cpu: self.named_image(request, workload.image, cpu) for cpu in {it.cpu for it in nodes.pools}}
            release = nodes.narrow(release, images, is_new=not deployed)
        if request.selector.kind == "auto" and not request.options.share:
            had = {uuid for workload in deployed for uuid in workload.uuids if not workload.has_ended}
            release = replace(release, has_new_pick=not had.issuperset(assignment.uuids))
        return size_claim(keep_count(release, deployed, self._cluster), self._cluster)

    def _deployed(self, name: str) -> list[Deployed]:
        if name not in self._found:
            try:
                self._found[name] = find_deployed(self._cluster, name)
            except ForbiddenError:
                self._found[name] = []  # `generate` may be run by someone who can only read the GPUs.
        return self._found[name]

    def _with_route(self, request: WorkloadRequest) -> WorkloadRequest:
        """Choose the route of an `auto` request that its options, its replicas or a lack of UUIDs keep unpinned."""
        placement = request.placement
        if request.selector.kind != "auto" or placement.route in ("runtime", "count"):
            return request
        is_scaled = not placement.replicas and (live_count(self._deployed(request.name)) or 0) > 1
        if not (placement.unpinned_by or is_scaled) and (placement.via or self._pins_on(placement.node)):
            return request
        routes = [placement.route] if placement.route else ["dra", "hami", "count"]
        choices = {via: NodeChoice(request, self._gpus.offered_by(via), self._gpus.nodes) for via in routes}
        offering = [via for via in routes if choices[via].pools]
        if not offering and "count" in choices and choices["count"].has_karpenter:
            offering = ["count"]
        if not offering:
            raise self._nothing_offered(placement.route)
        via = next((via for via in offering if choices[via].is_met), offering[0])
        return replace(request, placement=replace(placement, via=via, no_pin=True))

    def _pins_on(self, node: str | None) -> bool:
        return any(uuid in self._gpus.routes and node in (None, gpu.node) for uuid, gpu in self._gpus.gpus.items())

    def _pins(self, request: WorkloadRequest) -> bool:
        return request.selector.kind != "none" and not request.placement.unpinned_by

    def _read_source(self, pinned: Sequence[WorkloadRequest]) -> GpuSource:
        if not pinned:
            return GpuSource()
        inventory = self._gpus.named
        for request in pinned:
            selector, via = request.selector, request.placement.route
            if via != "runtime" and not any(self._is_offered(gpu, via) for gpu in inventory.usable):
                raise self._nothing_offered(via)
            needs_node = selector.kind != "auto" and selector.depends_on_machine and not request.placement.node
            if needs_node and len({gpu.node for gpu in inventory}) > 1:
                problem = f"{str(selector)!r} means something only on one node, and {inventory.source} has several."
                raise InputError(problem, "Name it with --node, or give UUIDs.")
        if not inventory.gpus:
            return GpuSource(gap=f"No UUIDs are published by {inventory.source}.")
        holders = {uuid: list(map(str, self._holders_besides(uuid, self._names))) for uuid in self._gpus.holders}
        holders |= {uuid: holders.get(uuid) or ["another deploy"] for uuid in self._lost}
        current = {
            deployed.name: [uuid for uuid in deployed.uuids if not holders.get(uuid)]
            for request in pinned
            if request.selector.kind == "auto"
            for deployed in self._deployed(request.name)
        }
        return GpuSource(inventory, holders=holders, current=current)

    def _narrowed(self, request: WorkloadRequest, wanted: GpuRequest) -> GpuRequest:
        via = request.placement.route
        needs = wanted.needs.with_objection(lambda gpu: None if self._is_offered(gpu, via) else "is not on this route")
        if request.selector.kind == "auto":
            needs = needs.with_objection(lambda gpu: self._gpus.faults.get(gpu.uuid))
        return replace(wanted, needs=needs, node=request.placement.node)

    def _is_offered(self, gpu: Gpu, via: ClusterRoute | None) -> bool:
        """Whether the route reaches a GPU. Without --via, that is either route that pins through the scheduler."""
        offered_by = self._gpus.routes.get(gpu.uuid)
        return via == "runtime" or (offered_by is not None and via in (None, offered_by))

    def _nothing_offered(self, via: ClusterRoute | None) -> GpuimgError:
        gpus = self._gpus
        if gpus.refusals:
            return gpus.refusals[0]
        if self._placement.node and self._placement.node not in gpus.nodes:
            return GpuimgError(f"The cluster has no node {self._placement.node}.", _LIST_NODES)
        sources = _OFFERED_BY.get(via, via) if via else " or ".join(_OFFERED_BY.values())
        fix = "Leave --via out, and gpuimg takes the route that it offers." if via and gpus.routes else _OTHER_ROUTES
        return GpuimgError(f"No GPU of {gpus.source} is offered by {sources}.", fix)

    def _route(self, request: WorkloadRequest, assignment: Assignment) -> ClusterRoute:
        via = request.placement.route
        if via == "runtime" or not assignment.gpus:
            return via or "dra"
        routes = self._gpus.routes
        for gpu in assignment.gpus:
            if gpu.uuid not in routes:
                raise GpuimgError(f"{gpu} is offered by neither NVIDIA's DRA driver nor HAMi.", _OTHER_ROUTES)
            if via and routes[gpu.uuid] != via:
                raise GpuimgError(f"{gpu} is not offered by {_OFFERED_BY[via]}.", f"Use --via {routes[gpu.uuid]}.")
        return routes[assignment.uuids[0]]

    def _holders_besides(self, uuid: str, names: Collection[str]) -> list[ClusterHolder]:
        """List a GPU's holders other than `names`, or none if one of `names` is first in line."""
        holders = self._gpus.holders.get(uuid, [])
        others = [it for it in holders if it.namespace != self._cluster.namespace or it.workload not in names]
        return others if others[:1] == holders[:1] else []

    def _check_gpus(self, release: ClusterRelease) -> Iterator[Finding]:
        for gpu in release.workload.gpus:
            if fault := self._gpus.faults.get(gpu.uuid):
                yield Finding("k8s-gpu-unfit", "error", f"{gpu} {fault}.", "Choose another: gpuimg gpus --cluster")
            if not release.workload.share and (holders := self._holders_besides(gpu.uuid, self._names)):
                first = holders[0]
                stop = f"gpuimg stop --cluster {self._cluster.flags_for(first.namespace)} {first.workload}"
                fix = f"Choose another GPU, or free it{f': {stop}' if first.workload else '.'}"
                yield Finding("k8s-gpu-held", "error", f"{gpu} is held by {', '.join(map(str, holders))}.", fix)

    def _check_node(self, release: ClusterRelease) -> Iterator[Finding]:
        name = release.node or next((gpu.node for gpu in release.workload.gpus if gpu.node), None)
        with suppress(ForbiddenError):
            node = self._cluster.get("Node", name) if name else None
            if name and not node:
                yield Finding("k8s-no-node", "error", f"The cluster has no node {name}.", _LIST_NODES)
            if node and node_fault(node) == NOT_READY and self._gpus.faults.keys().isdisjoint(release.workload.uuids):
                fix = f"kubectl describe node {name}"
                yield Finding("k8s-node-down", "error", f"The node {name} is not ready.", fix)

    def _check_kernels_read(self, release: ClusterRelease) -> Iterator[Finding]:
        workload = release.workload
        if not workload.gpus or official_image(workload.profile, workload.image):
            return
        cpu = self.cpu_of(workload.assignment)
        facts = self.images.read(workload.profile, workload.image, workload.env, cpu, with_kernels=True)
        if not facts or facts.kernels is None:
            fix = f"`gpuimg inspect {workload.image}` reads them once, and deploy then checks them."
            yield Finding("kernels-unread", "info", f"The kernels of {workload.image} were not checked.", fix)
