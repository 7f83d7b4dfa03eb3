"""What `generate` does for a cluster: plan, check and translate, with or without asking one."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from gpuimg.cluster import Cluster
from gpuimg.deploy.k8s import download
from gpuimg.deploy.k8s.commented import manifest
from gpuimg.deploy.k8s.helm import values_text
from gpuimg.deploy.k8s.live_site import LiveClusterSite
from gpuimg.deploy.k8s.pushed import require_pushed_builds
from gpuimg.deploy.k8s.release import ClusterRelease
from gpuimg.deploy.k8s.site import ClusterSite
from gpuimg.errors import InputError
from gpuimg.findings import Finding, Notify
from gpuimg.gpus.inventory import read_gpu_source
from gpuimg.workload.file import WorkloadSource
from gpuimg.workload.images.sources import ImageSources
from gpuimg.workload.placement import Placement


def generate_for_cluster(
    form: str,
    asked: WorkloadSource,
    cluster: Cluster | None,
    placement: Placement,
    inventories: Sequence[Path] | None,
    notify: Notify,
    only: str | None = None,
) -> tuple[str, list[Finding]]:
    """Return manifests or chart values, and what the checks found. `only` picks one workload of a file."""
    require_pushed_builds(asked, only)
    if cluster:
        site: ClusterSite = LiveClusterSite(cluster, placement, inventories, notify)
    else:
        images = ImageSources.at_hand(notify, is_the_workloads_engine=False)
        site = ClusterSite(read_gpu_source(inventories, elsewhere=True), images, placement)
    releases = site.plan(asked, only)
    for release in releases:
        if lost := release.lost_results:
            raise InputError(lost.cause, lost.fix)
    if form == "helm" and not cluster:  # Only the chart can tell whether the claim exists, and spare it a resize.
        releases = [_with_fitting_claim(release) for release in releases]
    if form == "helm" and len(releases) > 1:
        notify("Each document holds the values of one release. Save them as separate files, or pick one with --name.")
    return "---\n".join(map(values_text if form == "helm" else manifest, releases)), site.check(releases)


def _with_fitting_claim(release: ClusterRelease) -> ClusterRelease:
    if not release.claim_mib or release.placement.storage:
        return release
    return replace(release, claim_mib=download.fitting_claim_mib(release.workload))
