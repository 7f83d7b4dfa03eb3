"""A cluster as a Site, known by a saved inventory or not at all. `live_site` asks the cluster itself."""

from collections.abc import Sequence
from dataclasses import replace

from gpuimg.deploy.k8s.node_choice import NodeChoice
from gpuimg.deploy.k8s.release import ClusterRelease, check_release, make_release
from gpuimg.deploy.k8s.requests import read_cluster_requests, with_claims
from gpuimg.findings import Finding
from gpuimg.gpus.inventory.device_plugin import pools_of
from gpuimg.gpus.model import Gpu
from gpuimg.gpus.reservations import Reservation
from gpuimg.gpus.resolving import GpuRequest, GpuSource, resolve
from gpuimg.workload.file import WorkloadSource
from gpuimg.workload.images.facts import official_image
from gpuimg.workload.images.sources import ImageSources
from gpuimg.workload.placement import Placement
from gpuimg.workload.planning import PlannedWorkload, check_workload, plan_workloads, required_image
from gpuimg.workload.request import WorkloadRequest
from gpuimg.workload.site import Site


class ClusterSite(Site):
    has_local_folders = False

    def __init__(self, source: GpuSource, images: ImageSources, placement: Placement) -> None:
        """`placement` is what the command line says. It overrides a file's settings."""
        super().__init__(source, images)
        self._placement = placement

    def plan(self, asked: WorkloadSource, only: str | None = None) -> list[ClusterRelease]:
        """Plan the workloads, or `only` one."""
        requests = [self._normalise(it) for it in read_cluster_requests(asked, self._placement, self.gpu_source)]
        with plan_workloads(requests, self, only=only) as planned:
            return [self._release(it) for it in planned]

    def check(self, releases: Sequence[ClusterRelease]) -> list[Finding]:
        checks = (
            [*check_workload(it.workload, self, enforced=it.via == "runtime"), *check_release(it)] for it in releases
        )
        return [finding for findings in checks for finding in findings]

    def takes_any_image(self, request: WorkloadRequest) -> bool:
        return request.placement.any_arch

    def reserve(self, requests: Sequence[WorkloadRequest], wanted: Sequence[GpuRequest]) -> list[Reservation]:
        """Resolve those that are pinned, and leave the others to the scheduler."""
        pinned = [self._narrowed(it, gpus) for it, gpus in zip(requests, wanted, strict=True) if self._pins(it)]
        settled = dict(zip((it.name for it in pinned), resolve(pinned, self.gpu_source()), strict=True))
        counted = GpuSource(scheduler_picks=True)
        return [
            Reservation(settled.get(it.name) or resolve([it.gpu_request(each=it.placement.each)], counted)[0])
            for it in requests
        ]

    def candidates(self, request: WorkloadRequest) -> Sequence[Gpu]:
        return self._nodes(request).gpus_for_image()

    def _normalise(self, request: WorkloadRequest) -> WorkloadRequest:
        """Turn a request's volumes into claims and, without --archs, limit `auto` to its image's archs."""
        request, name = with_claims(request), request.options.image
        is_open = request.selector.kind == "auto" and not request.needs.archs and not request.placement.any_arch
        image = (
            required_image(request, self) if is_open and name and not official_image(request.profile, name) else None
        )
        return replace(request, needs=replace(request.needs, archs=image.served_archs())) if image else request

    def _pins(self, request: WorkloadRequest) -> bool:
        return request.selector.kind != "auto" or request.placement.route == "runtime"

    def _narrowed(self, request: WorkloadRequest, wanted: GpuRequest) -> GpuRequest:
        """Keep a pinned request to the GPUs that its route reaches."""
        return wanted

    def _nodes(self, request: WorkloadRequest) -> NodeChoice:
        return NodeChoice(request, pools_of(self.gpu_source().inventory.usable))

    def _release(self, planned: PlannedWorkload) -> ClusterRelease:
        request, workload = planned.request, planned.workload
        nodes = self._nodes(request) if workload.assignment.left_to_scheduler else NodeChoice(request, [])
        # A cluster with only a device plugin publishes no UUIDs.
        only_counts = nodes.pools and all(gpu.node and not gpu.uuid for gpu in self.gpu_source().inventory)
        release = make_release(planned, request.placement.route or ("count" if only_counts else "dra"))
        if any(pool.gpu.node for pool in nodes.pools) and not request.placement.autopilot:
            return nodes.narrow(release, {None: self.named_image(request, workload.image, None)})
        return release
