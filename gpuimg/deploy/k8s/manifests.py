"""The Kubernetes objects of a release."""

from gpuimg import labels
from gpuimg.cluster.kinds import DRA_GROUP, DRA_VERSIONS, Object
from gpuimg.deploy.k8s import gpu_routes, group
from gpuimg.deploy.k8s.pod import APP, claim_spec, container_ports, pod_spec, port_name, without_blanks
from gpuimg.deploy.k8s.release import ClusterRelease, digest

PULL_SECONDS = 900  # allowed for an image of 10 GB or more, on top of the app's own start


def selector_labels(name: str) -> dict[str, str]:
    """Return the labels that mark an object as this workload's, and select its pods."""
    return {labels.MANAGED_BY: labels.MANAGER, labels.NAME: name}


def metadata(release: ClusterRelease, name: str) -> Object:
    return without_blanks(name=name, namespace=release.placement.namespace, labels=_labels(release))


def objects(release: ClusterRelease, secret_version: str = "") -> list[Object]:
    """List a release's objects in the order to create them. A new `secret_version` restarts the pod."""
    supporting = [
        *([_volume_claim(release, release.claim_size)] if release.claim_size else []),
        *([_claim_template(release)] if gpu_routes.uses_claim(release) else []),
        *([_service(release)] if release.has_service else []),
        *([_peers_service(release)] if release.placement.nodes else []),
        *([_network_policy(release)] if release.is_group else []),
    ]
    return [*supporting, _runner(release, secret_version)]


def _labels(release: ClusterRelease) -> dict[str, str]:
    profile = release.workload.profile.name
    return {
        "app.kubernetes.io/name": profile,
        "app.kubernetes.io/instance": release.name,
        **selector_labels(release.name),
        labels.PROFILE: profile,
        labels.FORMAT: labels.FORMAT_VERSION,
    }


def _volume_claim(release: ClusterRelease, size: str) -> Object:
    return {
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": metadata(release, f"{release.name}-data"),
        "spec": claim_spec(release, size),
    }


def _claim_template(release: ClusterRelease) -> Object:
    version = release.dra_version or DRA_VERSIONS[0]
    return {
        "apiVersion": f"{DRA_GROUP}/{version}",
        "kind": "ResourceClaimTemplate",
        "metadata": metadata(release, gpu_routes.claim_template_name(release)),
        "spec": {
            "metadata": {"labels": selector_labels(release.name)},
            "spec": {"devices": gpu_routes.claim_devices(release, version)},
        },
    }


def _service(release: ClusterRelease) -> Object:
    targets = container_ports(release)
    ports = [
        {"name": port_name(place), "port": port.host, "targetPort": port_name(targets.index(port.container))}
        for place, port in enumerate(release.workload.ports)
    ]
    first_rank = {group.INDEX: "0"} if release.is_group else {}
    spec = {"selector": selector_labels(release.name) | first_rank, "ports": ports}
    return {"apiVersion": "v1", "kind": "Service", "metadata": metadata(release, release.name), "spec": spec}


def _peers_service(release: ClusterRelease) -> Object:
    spec = {"clusterIP": "None", "publishNotReadyAddresses": True, "selector": selector_labels(release.name)}
    return {"apiVersion": "v1", "kind": "Service", "metadata": metadata(release, release.peers_name), "spec": spec}


def _network_policy(release: ClusterRelease) -> Object:
    """Write a NetworkPolicy that exposes only the app's ports. The ranks use random ones, with no authentication."""
    own = {"podSelector": {"matchLabels": selector_labels(release.name)}}
    rules = [{"ports": [{"port": port} for port in container_ports(release)]}, {"from": [own]}]
    return {
        "apiVersion": "networking.k8s.io/v1",
        "kind": "NetworkPolicy",
        "metadata": metadata(release, release.name),
        "spec": {**own, "policyTypes": ["Ingress"], "ingress": rules},
    }


def _runner(release: ClusterRelease, secret_version: str) -> Object:
    spec = pod_spec(release)
    notes = {labels.GPUS: ",".join(release.workload.uuids)} if release.workload.gpus else {}
    notes[labels.SPEC] = digest([spec, notes, release.kind, release.jobs, secret_version])
    pod_notes = notes | gpu_routes.annotations(release) | {"kubectl.kubernetes.io/default-container": APP}
    if release.kind == "Pod":
        pod_metadata = metadata(release, release.name) | {"annotations": pod_notes}
        return {"apiVersion": "v1", "kind": "Pod", "metadata": pod_metadata, "spec": spec}
    if release.kind == "Deployment":
        api_version = "apps/v1"
        one_by_one = {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}
        settings = without_blanks(
            replicas=release.replicas,
            strategy=one_by_one if release.rolls else {"type": "Recreate"},
            progressDeadlineSeconds=release.start_seconds + PULL_SECONDS,
            selector={"matchLabels": selector_labels(release.name)},
        )
    else:
        api_version = "batch/v1"
        indexed = {"completionMode": "Indexed", "completions": release.jobs, "parallelism": release.jobs}
        retries = "backoffLimitPerIndex" if release.placement.each else "backoffLimit"
        limit = group.ENDLESS_RETRIES if release.is_group else release.retries
        settings = (indexed if release.jobs else {}) | {retries: limit}
    template = {"metadata": {"labels": _labels(release), "annotations": pod_notes}, "spec": spec}
    return {
        "apiVersion": api_version,
        "kind": release.kind,
        "metadata": metadata(release, release.name) | {"annotations": notes},
        "spec": {**settings, "template": template},
    }
