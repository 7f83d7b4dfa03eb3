"""The pods of a cluster that use a GPU, whoever deployed them."""

import re
from collections.abc import Iterator
from dataclasses import replace

from gpuimg.cluster import Cluster, ForbiddenError, Object
from gpuimg.cluster.kinds import annotations_of, managers_of, name_of
from gpuimg.diagnose.inspection.k8s.census import take_census
from gpuimg.diagnose.inspection.k8s.fleet import Fleet
from gpuimg.diagnose.inspection.k8s.pods import PodTemplate, ReferencedObjects
from gpuimg.diagnose.inspection.users import Census
from gpuimg.findings import Finding
from gpuimg.text.image_names import DIGEST

_UNFINISHED = "status.phase!=Succeeded,status.phase!=Failed"


def cluster_census(cluster: Cluster, fleet: Fleet, *, everywhere: bool, is_new_pool: bool) -> Census:
    """Find the GPU pods of the whole cluster, or else of its namespace.

    With `is_new_pool`, the fleet is a planned addition: no pod runs there yet, and one that cannot is not at fault.
    """
    findings = []
    try:
        pods = list(_pods(cluster, everywhere=everywhere))
    except ForbiddenError as refusal:
        if not everywhere:
            raise
        pods = list(_pods(cluster, everywhere=False))
        cause = f"{refusal.problem} Only the namespace {cluster.namespace} was audited."
        findings.append(Finding("k8s-forbidden", "warning", cause, refusal.fix))
    if not is_new_pool:
        return take_census("pod", pods, fleet, ReferencedObjects((), cluster), findings)
    census = take_census(
        "pod", [replace(pod, node=None) for pod in pods], fleet, ReferencedObjects((), cluster), findings
    )
    return replace(census, users=[user if user.allowed else replace(user, findings=()) for user in census.users])


def _pods(cluster: Cluster, *, everywhere: bool) -> Iterator[PodTemplate]:
    for pod in cluster.find("Pod", fields=_UNFINISHED, everywhere=everywhere):
        spec = dict(pod["spec"])
        status = pod.get("status", {})
        namespace = pod["metadata"]["namespace"]
        node = spec.get("nodeName")
        if node and not _is_tied_to_its_node(pod):
            del spec["nodeName"]
        # Prefer the claim made from a template: it says the same, and needs no permission to read templates.
        made = {
            claim["name"]: claim for claim in status.get("resourceClaimStatuses", ()) if "resourceClaimName" in claim
        }
        spec["resourceClaims"] = [made.get(claim["name"], claim) for claim in spec.get("resourceClaims", ())]
        if any(owner["kind"] == "DaemonSet" for owner in pod["metadata"].get("ownerReferences", ())) and node:
            spec = spec | {"nodeName": node, "affinity": {}}  # Its affinity names just that node.
        name = f"{namespace}/{name_of(pod)}"
        yield PodTemplate(name, namespace, spec, annotations_of(pod), node=node, digests=_pulled_digests(status))


def _is_tied_to_its_node(pod: Object) -> bool:
    """Whether the pod's creator set `nodeName`. The scheduler's binding has no field manager."""
    return bool(managers_of(pod, "spec", "nodeName"))


def _pulled_digests(status: Object) -> dict[str, str]:
    states = (*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ()))
    pulled = {state["name"]: state.get("imageID", "").partition("@")[2] for state in states}
    return {container: digest for container, digest in pulled.items() if re.fullmatch(DIGEST, digest)}
