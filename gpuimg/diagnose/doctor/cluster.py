"""A Kubernetes cluster: whether it answers, which GPUs a pod can ask it for, and whether a workload waits for some."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace

from gpuimg.cluster import Cluster
from gpuimg.cluster.nodes import NOT_READY
from gpuimg.diagnose.doctor.check import Check
from gpuimg.errors import GpuimgError, InputError
from gpuimg.explain.scheduling import explain_waiting, pending_pods
from gpuimg.findings import Finding, counted
from gpuimg.gpus.inventory.cluster import ClusterGpus, read_cluster_gpus


def check_cluster(connect: Callable[[], Cluster]) -> Check:
    try:
        cluster = connect()
        gpus = read_cluster_gpus(cluster)
        causes = explain_waiting(cluster, pending_pods(cluster, everywhere=True))
    except InputError:
        raise
    except GpuimgError as error:
        return Check.failed("cluster", "does not answer", error)
    by_route = Counter[str](gpus.routes.values())
    by_route["count"] = sum(pool.count for pool in gpus.plain_pools)
    offer = ", ".join(f"{counted(number, 'GPU')} by --via {route}" for route, number in by_route.items() if number)
    waiting = [_about_workload(*workload, cause) for workload, cause in causes.items()]
    findings = [*waiting, *gpus.findings, *_check_routes(gpus), *_check_nodes(gpus)]
    return Check("cluster", f"{cluster.context}: {offer or 'no GPUs'}", findings)


def _about_workload(namespace: str, name: str, finding: Finding) -> Finding:
    """Name the workload in a finding. Waiting for GPUs that others hold is only `info`."""
    severity = "info" if finding.id in ("k8s-gpu-held", "k8s-no-free-gpu") else finding.severity
    return replace(finding, severity=severity, cause=f"{namespace}/{name} waits: {finding.cause}")


def _check_routes(gpus: ClusterGpus) -> Iterator[Finding]:
    install = "install NVIDIA's DRA driver (Kubernetes 1.34 or newer) or HAMi"
    if not gpus.gpus and gpus.pools:
        cause = "Only the device plugin offers GPUs, and it hands out a count, never a named GPU."
        yield Finding("k8s-count-only", "info", cause, f"Deploy with --gpu auto:N. To name one, {install}.")
    elif not gpus.gpus and not gpus.refusals:
        fix = f"Install a device plugin, or {install}. If there is one: gpuimg explain --pod ITS_POD -n ITS_NAMESPACE"
        yield Finding("k8s-no-gpus", "error", "No node of the cluster offers a GPU.", fix)
    with_dra = {pool.gpu.node for pool in gpus.offered_by("dra")}
    if both := sorted({str(pool.gpu.node) for pool in gpus.pools if pool.gpu.node in with_dra}):
        cause = f"On {', '.join(both)} both the DRA driver and a device plugin offer the GPUs, so two pods can get one."
        fix = "Keep one of them on each node. See: kubectl get daemonsets -A"
        yield Finding("k8s-two-plugins", "warning", cause, fix)


def _check_nodes(gpus: ClusterGpus) -> Iterator[Finding]:
    faults = Counter((gpus.gpus[uuid].node, fault) for uuid, fault in gpus.faults.items())
    for pool in gpus.plain_pools:
        if pool.fault:
            faults[pool.gpu.node, pool.fault] += pool.count
    for (node, fault), number in sorted(faults.items(), key=lambda entry: entry[0][1] != NOT_READY):
        fix = f"See why: kubectl describe node {node}"
        if fault == NOT_READY:
            yield Finding("k8s-node-not-ready", "warning", f"The GPU node {node} is not ready.", fix)
        else:
            cause = f"No new pod can have {counted(number, 'GPU')} of {node}: each {fault}."
            yield Finding("k8s-gpu-unavailable", "warning", cause, fix)
