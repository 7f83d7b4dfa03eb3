"""What a cluster has of a release already. A default that is meant for a first start must not disturb it."""

from contextlib import suppress
from dataclasses import replace

from gpuimg.cluster import Cluster, ForbiddenError, Object
from gpuimg.deploy.k8s import download
from gpuimg.deploy.k8s.deployed import find_deployed
from gpuimg.deploy.k8s.pod import startup_tries
from gpuimg.deploy.k8s.release import ClusterRelease


def working_container(cluster: Cluster, name: str) -> Object:
    """Return the app's container if the workload is up or has succeeded, and otherwise nothing."""
    with suppress(ForbiddenError):
        for deployed in find_deployed(cluster, name):
            if deployed.state.word in ("ready", "running", "finished"):
                pod = deployed.runner["spec"].get("template", deployed.runner)
                return dict(pod["spec"]["containers"][0])
    return {}


def keep_what_works(release: ClusterRelease, container: Object) -> ClusterRelease:
    """Keep a working container's spelling of its GPUs, and its time to start if it has its model."""
    workload = release.workload
    variables = {(entry["name"], entry.get("value")) for entry in container.get("env", ())}
    bare_uuids = workload.assignment.runtime_variables().items() <= variables
    order = workload.assignment.container_variables()
    if release.kind == "Job" and order.items() <= variables:  # Even under HAMi: a changed Job starts all over.
        workload = replace(workload, env={**workload.env, **order})
    usual_tries = startup_tries(workload.profile.health.start_seconds)
    started_in_time = container.get("startupProbe", {}).get("failureThreshold") == usual_tries
    has_model = started_in_time and workload.model in container.get("args", ())
    return replace(release, workload=workload, bare_uuids=bare_uuids, has_model=has_model)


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
    return replace(release, claim_mib=download.roomy_claim_mib(release.workload))
