"""What `generate` does for a cluster: plan, check and translate, with or without asking one."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from gpuimg.cluster import Cluster
from gpuimg.deploy.images import ImagesAtHand
from gpuimg.deploy.k8s import download
from gpuimg.deploy.k8s.commented import manifest
from gpuimg.deploy.k8s.helm import values_text
from gpuimg.deploy.k8s.placement import Placement
from gpuimg.deploy.k8s.release import ClusterRelease, check, make_release, read_cluster_requests
from gpuimg.findings import Finding, Notify
from gpuimg.gpus.inventory import read_gpu_source
from gpuimg.gpus.resolving import resolve
from gpuimg.workload.making import fit_to_app
from gpuimg.workload.request import Asked, pair_up


def generate_for_cluster(
    form: str,
    asked: Asked,
    cluster: Cluster | None,
    placement: Placement,
    inventories: Sequence[Path] | None,
    notify: Notify,
    only: str | None = None,
) -> tuple[str, list[Finding]]:
    """Return manifests or chart values, and what the checks found. `only` picks one workload of a file."""
    if cluster:
        from gpuimg.deploy.k8s.prepare import ReleasePlanner  # Without a cluster, the start is faster without it.

        planner = ReleasePlanner(cluster, placement, inventories, notify)
        releases = planner.plan(asked, only)
        findings = planner.check(releases)
    else:
        images = ImagesAtHand(notify)
        releases = plan_offline(asked, placement, inventories, images, only)
        if form == "helm":  # The chart looks whether the claim exists. A manifest would try to resize it, and may fail.
            releases = [_with_roomy_claim(release) for release in releases]
        findings = [finding for release in releases for finding in (*check(release), *images.check(release.workload))]
    if form == "helm" and len(releases) > 1:
        notify("Each document holds the values of one release. Save them as separate files, or pick one with --name.")
    return "---\n".join(map(values_text if form == "helm" else manifest, releases)), findings


def plan_offline(
    asked: Asked,
    placement: Placement,
    inventories: Sequence[Path] | None,
    images: ImagesAtHand,
    only: str | None = None,
) -> list[ClusterRelease]:
    via = placement.route or "dra"
    source = replace(read_gpu_source(inventories, elsewhere=True), scheduler_picks=via != "runtime")
    requests = read_cluster_requests(asked, placement, via, source)
    any_gpu = source.scheduler_picks or placement.any_arch
    asks = [
        request.gpu_request(None if any_gpu else images.choice(request), each=placement.each) for request in requests
    ]
    pairs = pair_up(requests, resolve(asks, source), only)
    releases = [make_release(*pair, placement, via, source.inventory.usable) for pair in pairs]
    return [replace(release, workload=fit_to_app(release.workload, quick=True)) for release in releases]


def _with_roomy_claim(release: ClusterRelease) -> ClusterRelease:
    if not release.claim_mib or release.placement.storage:
        return release
    return replace(release, claim_mib=download.roomy_claim_mib(release.workload))
