"""The pod templates in manifests that use a GPU, at any depth of any kind of object."""

from collections.abc import Iterator, Sequence
from typing import Any

from gpuimg.cluster import Cluster, Object
from gpuimg.diagnose.inspection.k8s.census import take_census
from gpuimg.diagnose.inspection.k8s.custom_resources import KserveRuntimes, vllm_runtime_spec
from gpuimg.diagnose.inspection.k8s.fleet import Fleet
from gpuimg.diagnose.inspection.k8s.pods import VISIBLE_DEVICES, PodTemplate, ReferencedObjects, with_runtime_class
from gpuimg.diagnose.inspection.k8s.shapes import METADATA, REFERENTS, SCHEDULING, container_in, shaped
from gpuimg.diagnose.inspection.users import Census
from gpuimg.gpus.inventory.device_plugin import is_gpu_resource
from gpuimg.text.yaml_documents import LinedMap

_CONTAINER_LISTS = ("initContainers", "containers")
_WITHOUT_PODS = {"CustomResourceDefinition", "ConfigMap", "Secret", "Service", *REFERENTS}

_Path = tuple[LinedMap, ...]  # the maps from an object down to one of its parts


def manifest_census(objects: Sequence[tuple[LinedMap, str]], fleet: Fleet, cluster: Cluster | None) -> Census:
    """Find the GPU users among objects, each given with its file. The cluster may have what they refer to."""
    referents = ReferencedObjects([*_referents(objects), *((saved, "") for saved in fleet.objects)], cluster)
    runtimes = KserveRuntimes(objects)
    namespace = cluster.namespace if cluster else None
    pods = [pod for found, file in objects for pod in _templates(found, file, runtimes, namespace)]
    return take_census("workload", [with_runtime_class(pod, referents) for pod in pods], fleet, referents)


def _referents(objects: Sequence[tuple[LinedMap, str]]) -> Iterator[tuple[Object, str]]:
    for found, file in objects:
        if shape := REFERENTS.get(str(found.get("kind"))):
            yield shaped(found, {"kind": str, "metadata!": METADATA | {"name!": str}, **shape}, file), file


def _templates(found: LinedMap, file: str, runtimes: KserveRuntimes, namespace: str | None) -> Iterator[PodTemplate]:
    kind = str(found.get("kind"))
    specs = [] if kind in _WITHOUT_PODS else list(_specs(found, file, runtimes))
    if not specs:
        return
    metadata = shaped(found, {"kind!": str, "metadata": METADATA}, file).get("metadata", {})
    name = f"{kind}/{metadata.get('name') or metadata.get('generateName', '')}"
    for spec, annotations in specs:
        yield PodTemplate(name, metadata.get("namespace", namespace), spec, annotations, file)


def _specs(found: LinedMap, file: str, runtimes: KserveRuntimes) -> Iterator[tuple[Object, dict[str, str]]]:
    """Yield the spec and the annotations of each pod that may use a GPU."""
    if found.get("kind") == "VLLMRuntime":
        yield vllm_runtime_spec(found, file), {}
        return
    for path in _holders(found):
        *above, holder = path
        if _containers_in(holder):
            containers = {
                key: [container_in(each, file) for each in _maps(holder.get(key))] for key in _CONTAINER_LISTS
            }
            spec = shaped(holder, SCHEDULING, file) | containers
        else:
            # A custom resource's lone container, whose pod is described around it.
            spec = {key: value for part in path for key, value in shaped(part, SCHEDULING, file).items()}
            spec["containers"] = [container_in(holder, file, may_lack_image=True)]
            if found.get("kind") == "InferenceService":
                spec = runtimes.completed(spec, path, file)
        yield spec, _annotations(above)


def _holders(found: LinedMap) -> Iterator[_Path]:
    """Find each pod spec with a container that may use a GPU, and each other map that has GPUs among its limits."""
    pending: list[tuple[Any, _Path]] = [(found, ())]
    seen = set()  # Aliases can repeat a part without end.
    while pending:
        value, above = pending.pop()
        if id(value) in seen:
            continue
        seen.add(id(value))
        if isinstance(value, list):
            children = value
        else:
            above = (*above, value)
            if containers := _containers_in(value):
                if any(map(_may_use_a_gpu, containers)):
                    yield above
                continue
            if _has_gpu_limits(value):
                yield above
            children = [child for key, child in value.items() if key not in ("status", "managedFields")]
        pending += [(child, above) for child in reversed(children) if not isinstance(child, str)]


def _containers_in(holder: LinedMap) -> list[LinedMap]:
    return [container for key in _CONTAINER_LISTS if key in holder for container in _maps(holder[key])]


def _may_use_a_gpu(container: LinedMap) -> bool:
    names_one = any(variable.get("name") == VISIBLE_DEVICES for variable in _maps(container.get("env")))
    return _has_gpu_limits(container) or "claims" in _map(container.get("resources")) or names_one


def _has_gpu_limits(holder: LinedMap) -> bool:
    resources = _map(holder.get("resources"))
    return any(is_gpu_resource(name) for part in ("limits", "requests") for name in _map(resources.get(part)))


def _annotations(above: Sequence[LinedMap]) -> dict[str, str]:
    """The annotations of the template that holds a pod's spec."""
    annotations = _map(_map(above[-1].get("metadata")).get("annotations")) if above else {}
    return {name: value for name, value in annotations.items() if isinstance(value, str)}


def _map(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _maps(value: Any) -> list[LinedMap]:
    return [item for item in value if isinstance(item, LinedMap)] if isinstance(value, list) else []
