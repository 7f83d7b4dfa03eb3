"""Why a pod does not get its GPUs. The scheduler's message lists every node's objection, and names no GPU."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from gpuimg import labels
from gpuimg.cluster import Cluster, ForbiddenError, Object
from gpuimg.cluster.kinds import annotations_of, condition_of, labels_of, name_of
from gpuimg.cluster.nodes import CORDONED, is_selected, node_fault, untolerated_taint
from gpuimg.findings import Finding
from gpuimg.gpus.conditions import ANY_GPU, GpuConditions
from gpuimg.gpus.inventory.cluster import ClusterGpus, count_free, read_cluster_gpus
from gpuimg.gpus.inventory.device_plugin import GpuPool, asked_of_plugin
from gpuimg.gpus.model import Gpu

_LIST = "`gpuimg gpus --cluster` lists what there is."
_DOCTOR = "`gpuimg doctor --cluster` checks the cluster."
_MOVE = "Deploy it again on another GPU, or with `--gpu auto --no-pin` so that it can move by itself."


def pending_pods(cluster: Cluster, *, everywhere: bool = False) -> list[Object]:
    """List gpuimg's pending pods: in the current namespace or, with `everywhere` and permission, in all."""
    try:
        return list(cluster.find("Pod", labels=labels.PROFILE, fields="status.phase=Pending", everywhere=everywhere))
    except ForbiddenError:
        return pending_pods(cluster) if everywhere else []


def explain_waiting(cluster: Cluster, pods: Iterable[Object]) -> dict[tuple[str, str], Finding]:
    """Name the one cause for each workload that waits for GPUs, by its namespace and name."""
    waiting = {workload_of(pod): pod for pod in pods if condition_of(pod, "PodScheduled").get("status") == "False"}
    if not waiting:
        return {}
    gpus = read_cluster_gpus(cluster)
    if any(asked_of_plugin(pod["spec"]) for pod in waiting.values()):
        count_free(cluster, gpus)
    causes = {workload: _cause(gpus, pod) for workload, pod in waiting.items()}
    return {workload: cause for workload, cause in causes.items() if cause}


def workload_of(pod: Object) -> tuple[str, str]:
    pod_labels = labels_of(pod)
    return pod["metadata"]["namespace"], pod_labels.get(labels.NAME) or pod_labels.get(labels.HELM_RELEASE) or name_of(
        pod
    )


def _cause(gpus: ClusterGpus, pod: Object) -> Finding | None:
    spec = pod["spec"]
    uuids = list(filter(None, annotations_of(pod).get(labels.GPUS, "").split(",")))
    asked = asked_of_plugin(spec)
    if uuids and (asked or spec.get("resourceClaims")):
        return next((cause for uuid in uuids for cause in _check_named(gpus, pod, uuid)), None)
    if not gpus.nodes:
        return None
    if uuids:  # The runtime route asks the scheduler only for the node.
        nodes = [node for node in gpus.nodes.values() if is_selected(node, spec)]
        fault = node_fault(nodes[0]) if nodes else "is on a node that has left the cluster"
        return _unavailable(Gpu(uuids[0], node=name_of(nodes[0]) if nodes else None), fault) if fault else None
    if spec.get("resourceClaims") and labels.PROFILE in labels_of(pod) and (no_driver := _check_dra(gpus)):
        return no_driver
    demand = _plugin_demand(gpus, pod) if asked else _claim_demand(gpus, pod)
    return demand.shortfall(gpus, spec) if demand else None


def _check_dra(gpus: ClusterGpus) -> Finding | None:
    """Report a missing DRA driver. The chart and `generate` default to DRA without seeing the cluster."""
    if gpus.refusals or gpus.offered_by("dra"):
        return None
    cause = "The pod asks NVIDIA's DRA driver for its GPUs, and that offers none here."
    via = "count" if gpus.plain_pools else next(iter(gpus.routes.values()), "dra")
    fix = _DOCTOR if via == "dra" else f"Ask the device plugin instead: --via {via}, or in the chart --set via={via}"
    return Finding("k8s-no-dra", "error", cause, fix)


def _check_named(gpus: ClusterGpus, pod: Object, uuid: str) -> Iterator[Finding]:
    gpu = gpus.gpus.get(uuid)
    if not gpu:
        if not gpus.refusals:  # Otherwise it may only be hidden from this user.
            yield _gone(gpus, Gpu(uuid))
    elif fault := gpus.faults.get(uuid):
        yield _unavailable(gpu, fault)
    elif others := [holder for holder in gpus.holders.get(uuid, ())[:1] if holder.name != name_of(pod)]:
        yield Finding("k8s-gpu-held", "error", f"{gpu} is held by {others[0]}.", "The pod starts once it is free.")


def _unavailable(gpu: Gpu, fault: str) -> Finding:
    return Finding("k8s-gpu-unfit", "error", f"{gpu} {fault}.", f"{_MOVE} {_node_fix(gpu, fault)}".strip())


def _node_fix(gpu: Gpu, fault: str) -> str:
    command = "uncordon" if fault == CORDONED else "describe node"
    return f"To have the node back: kubectl {command} {gpu.node}" if gpu.node else ""


def _gone(gpus: ClusterGpus, gpu: Gpu) -> Finding:
    devices = [*gpus.gpus.values(), *gpus.on_demand]
    if parts := [part for part in devices if part.mig and part.mig.parent == gpu.uuid]:
        cause = f"{gpu} on {parts[0].node} is now split by MIG, and cannot be used whole."
        return Finding("k8s-gpu-split", "error", cause, f"Deploy it again with --mig: {_profiles(parts)}.")
    if not gpus.routes:
        cause = f"{gpu} cannot be had: neither NVIDIA's DRA driver nor HAMi offers any GPU."
        return Finding("k8s-gpu-gone", "error", cause, _DOCTOR)
    if gpu.is_mig:
        cause = f"The cluster has no MIG device {gpu}. Each new MIG layout brings new UUIDs."
        fix = f"Deploy it again with --mig, which takes any device of a size: {_profiles(devices)}."
        return Finding("k8s-mig-gone", "error", cause, fix)
    cause = f"The cluster has no GPU {gpu}: the card was replaced, or its node has left."
    return Finding("k8s-gpu-gone", "error", cause, f"{_MOVE} {_LIST}")


def _profiles(gpus: Iterable[Gpu]) -> str:
    return ", ".join(sorted({gpu.mig.profile for gpu in gpus if gpu.mig and gpu.mig.profile})) or "there is none now"


@dataclass(frozen=True)
class _Demand:
    """A request for a number of GPUs, with the pools that offer that resource."""

    count: int
    what: str
    pools: Sequence[GpuPool]
    conditions: GpuConditions = ANY_GPU

    def shortfall(self, gpus: ClusterGpus, spec: Object) -> Finding | None:
        """Report the first condition that rules out every pool. Return None if GPUs are not why the pod waits."""
        if not self.pools:
            cause = f"No node offers {self.what}. The MIG profiles on offer: {_profiles(gpus.inventory)}."
            return Finding("k8s-gpus-not-offered", "error", cause, f"Deploy it again for one that exists. {_LIST}")
        nodes = {pool: gpus.nodes[pool.gpu.node] for pool in self.pools if pool.gpu.node in gpus.nodes}
        suited = [
            pool for pool, node in nodes.items() if is_selected(node, spec) and self.conditions.are_met_by(pool.gpu)
        ]
        if not suited:
            cause = "No node with GPUs has the model, memory or driver that the pod asks for."
            return Finding("k8s-no-matching-node", "error", cause, f"Deploy it again, to choose anew. {_LIST}")
        tolerated = [pool for pool in suited if not untolerated_taint(nodes[pool], spec.get("tolerations", ()))]
        large = [pool for pool in tolerated if pool.count >= self.count]
        if not tolerated or any(not pool.fault and (pool.free is None or pool.free >= self.count) for pool in large):
            return None
        if faults := {pool.gpu: pool.fault for pool in large if pool.fault}:
            gpu, fault = next(iter(faults.items()))
            cause = f"{gpu} {fault}, and no other suitable node has {self.count} {self.what} free."
            return Finding("k8s-gpu-unfit", "error", cause, _node_fix(gpu, fault))
        most = max(pool.count for pool in tolerated)
        cause = f"The pod needs {self.count} {self.what}, and "
        cause += "other pods hold them on every suitable node." if large else f"no suitable node has more than {most}."
        return Finding("k8s-no-free-gpu", "error", cause, f"Ask for fewer, free some, or add a node. {_LIST}")


def _plugin_demand(gpus: ClusterGpus, pod: Object) -> _Demand:
    [(resource, count), *_] = asked_of_plugin(pod["spec"]).items()
    return _Demand(count, resource, [pool for pool in gpus.pools if pool.resource == resource])


def _claim_demand(gpus: ClusterGpus, pod: Object) -> _Demand | None:
    """Parse the claim that gpuimg wrote for a pod. Other claims are skipped, as their selectors are arbitrary."""
    claims = [claim for claim in gpus.claims if labels.PROFILE in labels_of(pod) and _is_for(claim, pod)]
    if not claims:
        return None
    [request, *_] = claims[0]["spec"]["devices"]["requests"]
    request = request.get("exactly", request)
    conditions = GpuConditions.from_selectors(
        selector["cel"]["expression"] for selector in request.get("selectors", ())
    )
    pools = [pool for pool in gpus.offered_by("dra") if pool.mig_profile == conditions.mig]
    return _Demand(request.get("count", 1), f"MIG {conditions.mig}" if conditions.mig else "GPUs", pools, conditions)


def _is_for(claim: Object, pod: Object) -> bool:
    return any(owner["uid"] == pod["metadata"]["uid"] for owner in claim["metadata"].get("ownerReferences", ()))
