"""The four ways in which a pod asks for its GPUs."""

from gpuimg.cluster.kinds import DRA_DRIVER, Object
from gpuimg.deploy.k8s.release import ClusterRelease, digest
from gpuimg.gpus.conditions import ATTRIBUTES, match, term

CLAIM = "gpus"

_LEGACY_RUNTIME = "nvidia-legacy"
_MIG_CLASS = "mig.nvidia.com"


def uses_claim(release: ClusterRelease) -> bool:
    return release.via == "dra" and release.workload.gpu_count > 0


def claim_template_name(release: ClusterRelease) -> str:
    """Name the claim template after what it selects, since a template cannot be changed."""
    selected = [str(release.workload.gpu_count), *release.workload.uuids, *release.conditions.selectors()]
    return f"{release.name}-gpus-{digest(' '.join(selected))}"


def claim_devices(release: ClusterRelease, api_version: str) -> Object:
    """Write a claim's devices, with one request for each named GPU, so that all of them must be allocated."""

    def request(name: str, device_class: str, expressions: list[str], count: int = 1) -> Object:
        selectors = [{"cel": {"expression": expression}} for expression in expressions]
        fields = {"deviceClassName": device_class, **({"count": count} if count > 1 else {})}
        fields |= {"selectors": selectors} if selectors else {}
        return {"name": name, **(fields if api_version == "v1beta1" else {"exactly": fields})}

    count = release.workload.gpu_count
    if release.scheduler_chooses:
        alike = {"constraints": [{"matchAttribute": f"{DRA_DRIVER}/productName"}]} if count > 1 else {}
        device_class = _MIG_CLASS if release.conditions.mig else DRA_DRIVER
        return {"requests": [request("gpu", device_class, list(release.conditions.selectors()), count)], **alike}
    # Reading an attribute that some device lacks would abort the whole allocation.
    has_uuid = f"'uuid' in {ATTRIBUTES} && {ATTRIBUTES}.uuid =="
    return {
        "requests": [
            request(f"gpu-{number}", _MIG_CLASS if gpu.is_mig else DRA_DRIVER, [f"{has_uuid} '{gpu.uuid}'"])
            for number, gpu in enumerate(release.workload.gpus)
        ]
    }


def limits(release: ClusterRelease) -> dict[str, str]:
    count = release.workload.gpu_count
    if not count or release.via not in ("hami", "count"):
        return {}
    # Only HAMi offers this, so without HAMi the pod waits instead of getting just any GPU.
    whole_card = {"nvidia.com/gpumem-percentage": "100"} if release.via == "hami" else {}
    return {release.conditions.resource: str(count)} | whole_card


def annotations(release: ClusterRelease) -> dict[str, str]:
    uuids = ",".join(release.workload.uuids)
    return {"nvidia.com/use-gpuuuid": uuids} if release.via == "hami" and uuids else {}


def variables(release: ClusterRelease) -> dict[str, str]:
    """Return the variables that choose the GPUs. On the other routes, NVIDIA's plugins set them."""
    assignment = release.workload.assignment
    if release.via != "runtime" and assignment.count:
        return {}
    return assignment.runtime_variables(as_cdi_names=runtime_class(release) != _LEGACY_RUNTIME)


def runtime_class(release: ClusterRelease) -> str | None:
    """Choose the RuntimeClass. k3s needs one even with a device plugin, whose variable its default runtime ignores."""
    is_needed = release.via == "runtime" or (release.via != "dra" and release.on_k3s)
    return release.placement.runtime_class or ("nvidia" if is_needed and release.workload.gpu_count else None)


def node_selector(release: ClusterRelease) -> dict[str, str]:
    card = release.placement.autopilot
    return release.conditions.autopilot_selector(card) if card and release.workload.gpu_count else {}


def node_terms(release: ClusterRelease) -> list[Object]:
    """Return the terms of the required node affinity. Under DRA the claim selects the GPU, so they have no labels."""
    if release.placement.autopilot:
        return []
    alternatives = [[]] if release.via == "dra" else release.conditions.label_terms()
    avoiding = release.conditions.avoiding()
    # The label kubernetes.io/hostname can differ from the node's name.
    fields = ([match("metadata.name", [release.node])] if release.node else []) + avoiding.get("matchFields", [])
    terms = (term(matches + avoiding.get("matchExpressions", []), fields) for matches in alternatives)
    return list(filter(None, terms))
