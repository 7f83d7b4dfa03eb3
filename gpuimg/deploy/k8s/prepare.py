"""From what was asked to releases: with a cluster to look the GPUs up in, or without."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

from gpuimg.cluster import Cluster, ForbiddenError
from gpuimg.cluster.kinds import condition_of, labels_of
from gpuimg.deploy.k8s.deployed import find_deployed
from gpuimg.deploy.k8s.gpu_routes import CAPABILITY_LABEL
from gpuimg.deploy.k8s.images import LocalImages
from gpuimg.deploy.k8s.placement import ClusterRoute, Placement
from gpuimg.deploy.k8s.release import ClusterRelease, check, check_route, make_release, named, push_advice
from gpuimg.errors import GpuimgError, InputError
from gpuimg.findings import Finding
from gpuimg.gpus.inventory import inventory_files, select
from gpuimg.gpus.inventory.cluster import ClusterGpus, ClusterHolder, read_cluster_gpus
from gpuimg.gpus.model import Gpu
from gpuimg.gpus.picking import BusyError, pick
from gpuimg.profiles.workloads_file import WorkloadRequest, read_workloads
from gpuimg.workload.official import official_objection

Source = WorkloadRequest | Path  # one workload, or a gpuimg.yaml

_OTHER_ROUTES = """Install one of them, or choose a route that needs neither:
  --via runtime --node NODE  pins a full UUID, but the scheduler does not know and may give it to others
  --via count --gpu auto:N   goes through the scheduler, but cannot pin"""
_OFFERED_BY = {"dra": "NVIDIA's DRA driver", "hami": "HAMi"}


def plan_offline(source: Source, placement: Placement, inventories: Sequence[Path] | None) -> list[ClusterRelease]:
    via = placement.route or "dra"

    def resolve(wanted: WorkloadRequest) -> tuple[Gpu, ...] | None:
        check_route(wanted, placement, via)
        if wanted.selector.kind == "auto" and via != "runtime":
            return None
        # This machine's GPUs may be the cluster's, as with k3s, but only a UUID cannot be mistaken.
        if _names_places(wanted) and not inventory_files(inventories):
            raise InputError(
                f"{str(wanted.selector)!r} does not say which of a cluster's GPUs is meant.",
                "Give UUIDs, or add --cluster, or pass the node's saved `nvidia-smi -L` with --inventory.",
            )
        return select(wanted.selector, inventories, wanted.needs, elsewhere=True)

    return [make_release(wanted, placement, via) for wanted in _read(source, placement, resolve)]


def require_pushed_images(source: Source) -> None:
    for wanted in _read(source, Placement(), lambda _: None):
        if not wanted.options.image and not wanted.profile.images:
            raise InputError(
                f"The {wanted.profile.name} profile has no official image, and nodes cannot pull from this machine.",
                push_advice(wanted.profile),
            )


def _names_places(wanted: WorkloadRequest) -> bool:
    """Whether the selector would mean other GPUs on another machine."""
    selector = wanted.selector
    return selector.kind in ("all", "auto") or any(name.kind in ("position", "pci") for name in selector.names)


def _read(
    source: Source, placement: Placement, resolve: Callable[[WorkloadRequest], tuple[Gpu, ...] | None]
) -> list[WorkloadRequest]:
    if isinstance(source, Path):
        return read_workloads(source, resolve, one_host=False)
    wanted = named(source, placement)
    return [replace(wanted, gpus=resolve(wanted))]


class ReleasePlanner:
    """Plans against one reading of a cluster."""

    def __init__(
        self, cluster: Cluster, placement: Placement, inventories: Sequence[Path] | None, notify: Callable[[str], None]
    ) -> None:
        self._cluster, self._files = cluster, inventory_files(inventories)
        self._placement = replace(placement, namespace=cluster.namespace, dra_version=cluster.dra_version)
        self._images = LocalImages(notify)
        if placement.dra_version and placement.dra_version.lower() != cluster.dra_version:
            raise InputError(f"{cluster.context} is asked for its version of DRA.", "Leave --dra-version out.")
        self._names: set[str] = set()

    def plan(self, source: Source) -> list[ClusterRelease]:
        # The workloads of one file may swap GPUs, so none of them is in another's way.
        self._names = {wanted.name for wanted in _read(source, self._placement, lambda _: None)}
        resolved = _read(source, self._placement, self._resolve)
        return [make_release(self._with_archs(wanted), self._placement, self._route(wanted)) for wanted in resolved]

    def check(self, releases: Sequence[ClusterRelease]) -> list[Finding]:
        findings = list(self._found.findings) if any(release.workload.gpus for release in releases) else []
        for release in releases:
            findings += [*self._obstacles(release), *self._check_on_node(release)]
        return list(dict.fromkeys(findings))

    @cached_property
    def _found(self) -> ClusterGpus:
        return read_cluster_gpus(self._cluster, self._files, self._placement.node)

    def _resolve(self, wanted: WorkloadRequest) -> tuple[Gpu, ...] | None:
        selector, via = wanted.selector, self._placement.route
        check_route(wanted, self._placement, via)
        if selector.kind == "none":
            return ()
        if via == "count":
            return None
        if via == "runtime" and not self._found.gpus:
            return self._unlisted(wanted)
        offered = self._offered()
        if self._placement.each:
            return None
        if selector.kind == "auto":
            return self._pick(self._with_archs(wanted), offered)
        inventory = self._found.inventory
        if _names_places(wanted) and len({gpu.node for gpu in inventory}) > 1:
            problem = f"{str(selector)!r} means something only on one node, and {inventory.source} has several."
            raise InputError(problem, "Name it with --node, or give UUIDs.")
        return selector.resolve(replace(inventory, gpus=offered) if selector.kind == "all" else inventory, wanted.needs)

    def _with_archs(self, wanted: WorkloadRequest) -> WorkloadRequest:
        """What `auto` must suit, where the user has not said: what their image was built for."""
        image = wanted.options.image
        if not image or wanted.selector.kind != "auto" or wanted.needs.archs or self._placement.any_arch:
            return wanted
        return replace(wanted, needs=replace(wanted.needs, archs=self._images.archs(image)))

    def _unlisted(self, wanted: WorkloadRequest) -> tuple[Gpu, ...]:
        if gpus := wanted.selector.without_inventory():
            return gpus
        raise InputError(
            f"Cannot tell which GPU {str(wanted.selector)!r} is: {self._found.source} publishes no UUIDs.",
            "Give full UUIDs, or save the node's `nvidia-smi -L` and pass the file with --inventory.",
        )

    def _offered(self) -> tuple[Gpu, ...]:
        """The GPUs that the route can reach. Without --via, that is either one that pins through the scheduler."""
        found, via = self._found, self._placement.route
        routes = [via] if via else list(_OFFERED_BY)
        gpus = tuple(gpu for gpu in found.inventory.usable if via == "runtime" or found.routes.get(gpu.uuid) in routes)
        if gpus:
            return gpus
        if found.refusals:
            raise found.refusals[0]
        sources = " or ".join(_OFFERED_BY.get(route, route) for route in routes)
        fix = "Leave --via out, and gpuimg takes the route that it offers." if via and found.routes else _OTHER_ROUTES
        raise GpuimgError(f"No GPU of {found.source} is offered by {sources}.", fix)

    def _pick(self, wanted: WorkloadRequest, offered: Sequence[Gpu]) -> tuple[Gpu, ...]:
        """A workload keeps the GPUs that it has, as long as they do."""
        official = not wanted.options.image and not self._placement.any_arch

        models = {(gpu.arch, gpu.driver): gpu for gpu in offered if official}
        unserved = {model: official_objection(wanted.profile, gpu) for model, gpu in models.items()}
        needs = wanted.needs_with(lambda gpu: self._found.faults.get(gpu.uuid) or unserved.get((gpu.arch, gpu.driver)))
        held = {
            uuid: ", ".join(map(str, others))
            for uuid in self._found.holders
            if (others := self._holders_besides(uuid, {wanted.name}))
        }
        own = {uuid for one in find_deployed(self._cluster, wanted.name) for uuid in one.uuids}
        choose = partial(pick, count=wanted.selector.count, needs=needs, held=held, share=wanted.options.share)
        try:
            return choose([gpu for gpu in offered if gpu.uuid in own])
        except (BusyError, InputError):
            return choose(offered)

    def _route(self, wanted: WorkloadRequest) -> ClusterRoute:
        via = self._placement.route
        if via in ("runtime", "count") or wanted.gpus == ():
            return via or "dra"
        routes = self._found.routes
        if wanted.gpus is None:
            return via or ("dra" if "dra" in map(routes.get, self._found.gpus) else "hami")
        for gpu in wanted.gpus:
            if gpu.uuid not in routes:
                raise GpuimgError(f"{gpu} is offered by neither NVIDIA's DRA driver nor HAMi.", _OTHER_ROUTES)
            if via and routes[gpu.uuid] != via:
                raise GpuimgError(f"{gpu} is not offered by {_OFFERED_BY[via]}.", f"Use --via {routes[gpu.uuid]}.")
        return routes[wanted.gpus[0].uuid]

    def _holders_besides(self, uuid: str, names: set[str]) -> list[ClusterHolder]:
        """The others that hold it. Those that merely wait behind one of `names` do not count."""
        holders = self._found.holders.get(uuid, [])
        others = [one for one in holders if one.namespace != self._cluster.namespace or one.workload not in names]
        return others if others[:1] == holders[:1] else []

    def _obstacles(self, release: ClusterRelease) -> Iterator[Finding]:
        for gpu in release.workload.gpus:
            if fault := self._found.faults.get(gpu.uuid):
                yield Finding("k8s-gpu-unfit", "error", f"{gpu} {fault}.", "Choose another: gpuimg gpus --cluster")
            if not release.workload.share and (holders := self._holders_besides(gpu.uuid, self._names)):
                first = holders[0]
                stop = f"gpuimg stop --cluster {self._cluster.flags_for(first.namespace)} {first.workload}"
                fix = f"Choose another GPU, or free it{f': {stop}' if first.workload else '.'}"
                yield Finding("k8s-gpu-held", "error", f"{gpu} is held by {', '.join(map(str, holders))}.", fix)

    def _check_on_node(self, release: ClusterRelease) -> Iterator[Finding]:
        name = release.node or next((gpu.node for gpu in release.workload.gpus if gpu.node), None)
        try:
            node = self._cluster.get("Node", name) if name else None
            if name and not node:
                fix = "`kubectl get nodes` lists them."
                yield Finding("k8s-no-node", "error", f"The cluster has no node {name}.", fix)
            if node and condition_of(node, "Ready").get("status", "True") != "True":
                yield Finding(
                    "k8s-node-down", "error", f"The node {name} is not ready.", f"kubectl describe node {name}"
                )
            if release.capabilities and release.via != "dra":
                yield from self._check_labels()
        except ForbiddenError:
            node = None
        cpu = labels_of(node).get("kubernetes.io/arch") if node else None
        yield from check(release, cpu=cpu, online=True)
        yield from self._images.check(release, cpu)

    def _check_labels(self) -> Iterator[Finding]:
        if not any(self._cluster.find("Node", labels=f"{CAPABILITY_LABEL}.major", metadata_only=True)):
            cause = f"No node has the labels {CAPABILITY_LABEL}.*, by which the pod chooses one, so it will wait."
            fix = "Install NVIDIA's GPU Feature Discovery, or take any GPU with --any-arch."
            yield Finding("k8s-no-gpu-labels", "warning", cause, fix)
