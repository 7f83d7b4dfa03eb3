"""What an update keeps unless it is given anew: the number of replicas, and the size of the claim."""

from collections.abc import Sequence
from dataclasses import replace

from gpuimg import labels
from gpuimg.cluster import Cluster, ForbiddenError
from gpuimg.cluster.kinds import managers_of, name_of
from gpuimg.deploy.k8s import download
from gpuimg.deploy.k8s.deployed import Deployed
from gpuimg.deploy.k8s.release import SHARED_STORAGE_ADVICE, ClusterRelease
from gpuimg.findings import Finding


def live_count(deployed: Sequence[Deployed]) -> int | None:
    return next((workload.replicas for workload in deployed if workload.kind == "Deployment"), None)


def keep_count(release: ClusterRelease, deployed: Sequence[Deployed], cluster: Cluster) -> ClusterRelease:
    """Keep the number of replicas, unless another is given and no autoscaler is in charge of it."""
    count = live_count(deployed)
    if count is None or release.kind != "Deployment":
        return release
    autoscaler = _autoscaler_of(cluster, release.name) if release.replicas or not count else None
    if not autoscaler and (release.replicas or not count):
        return replace(release, replicas=release.pod_count)
    findings = []
    if release.replicas not in (None, count):
        cause = f"The autoscaler {autoscaler} decides how many replicas {release.name} has, so it keeps its {count}."
        findings.append(Finding("k8s-autoscaled", "warning", cause, f"Change that: kubectl edit hpa {autoscaler}"))
    if count > 1 and (release.workload.gpus or release.claim_mib):
        what, fix = ("named GPU", "Use --gpu auto.") if release.workload.gpus else ("volume", SHARED_STORAGE_ADVICE)
        cause = f"{release.name} was scaled to {count} replicas, and some will wait for the {what} that another has."
        findings.append(Finding("k8s-replicas-wait", "warning", cause, fix))
    # Leaving out a field that gpuimg has set would reset it.
    is_ours = any(labels.MANAGER in managers_of(workload.runner, "spec", "replicas") for workload in deployed)
    return replace(release.with_findings(findings), replicas=count if is_ours else None, pod_count=count)


def _autoscaler_of(cluster: Cluster, name: str) -> str | None:
    try:
        scalers = list(cluster.find("HorizontalPodAutoscaler"))
    except ForbiddenError:
        return None
    wanted = {"kind": "Deployment", "name": name}.items()
    return next((name_of(scaler) for scaler in scalers if wanted <= scaler["spec"]["scaleTargetRef"].items()), None)


def size_claim(release: ClusterRelease, cluster: Cluster) -> ClusterRelease:
    """Make a new claim large enough for the model. One that exists keeps its size, which may be unchangeable."""
    if not release.data_claim or not release.claim_mib or release.placement.storage:
        return release
    try:
        claim = cluster.get("PersistentVolumeClaim", release.data_claim)
    except ForbiddenError:
        return release
    if claim:
        return replace(release, existing_claim_size=claim["spec"]["resources"]["requests"]["storage"])
    return replace(release, claim_mib=download.fitting_claim_mib(release.workload))
