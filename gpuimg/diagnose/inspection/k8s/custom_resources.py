"""The custom resources that hold no complete pod spec: KServe's and the vLLM production stack's."""

import re
from collections.abc import Sequence

from gpuimg.cluster.kinds import Object
from gpuimg.cluster.nodes import REQUIRED
from gpuimg.cluster.resources import thousandths
from gpuimg.diagnose.inspection.k8s.shapes import CONTAINER, SCHEDULING, TERMS, TOLERATIONS, shaped
from gpuimg.gpus.inventory.device_plugin import GPU_RESOURCE
from gpuimg.text.yaml_documents import LinedMap

_RUNTIME_KINDS = ("ServingRuntime", "ClusterServingRuntime")  # in the order that KServe looks
_RUNTIME = {
    "kind": str,
    "metadata!": {"name!": str, "annotations": {"serving.kserve.io/server-type": str}},
    "spec!": {
        "containers": [CONTAINER],
        "supportedModelFormats": [{"name!": str, "autoSelect": str, "priority": thousandths}],
        "disabled": str,
        "multiModel": str,
        "workerSpec": {},
        **SCHEDULING,
    },
}
_MODEL = {"runtime": str, "runtimeVersion": str, "modelFormat": {"name": str}}
_WITH_A_GPU_TAG = re.compile(r"(kserve-)?(tensorflow-serving|torchserve|huggingfaceserver)")
_VLLM_DEPLOYMENT = {
    "resources": {"gpu": thousandths, "gpuType": str, "cpu": thousandths, "memory": thousandths},
    "image": {"registry": str, "name": str},
    "nodeSelectorTerms": TERMS,
    "toleration": TOLERATIONS,
    "runtimeClass": str,
}


def vllm_runtime_spec(found: LinedMap, file: str) -> Object:
    """The spec of the pods that the operator makes for a VLLMRuntime."""
    config = shaped(found, {"spec!": {"deploymentConfig!": _VLLM_DEPLOYMENT}}, file)["spec"]["deploymentConfig"]
    resources, image = config.get("resources", {}), config.get("image", {})
    limits = {name: resources[name] for name in ("cpu", "memory") if name in resources}
    limits[resources.get("gpuType") or GPU_RESOURCE] = resources.get("gpu", "0")
    container = {
        "image": "/".join(filter(None, [image.get("registry"), image["name"]])) if "name" in image else "",
        "resources": {"limits": limits},
        "line": found["spec"]["deploymentConfig"].line_of("image"),
    }
    return {
        "containers": [container],
        "affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": config.get("nodeSelectorTerms", [])}}},
        "tolerations": config.get("toleration", []),
        "runtimeClassName": config.get("runtimeClass"),
    }


class KserveRuntimes:
    """The serving runtimes in the files. An InferenceService takes its image from one."""

    def __init__(self, objects: Sequence[tuple[LinedMap, str]]) -> None:
        self._runtimes = [
            shaped(found, _RUNTIME, file)
            for kind in _RUNTIME_KINDS
            for found, file in objects
            if found.get("kind") == kind
        ]

    def completed(self, spec: Object, path: Sequence[LinedMap], file: str) -> Object:
        """Merge the serving runtime's image and scheduling into a predictor's spec. `path` leads to its model."""
        model = shaped(path[-1], _MODEL, file)
        older_format = next(key for key, value in path[-2].items() if value is path[-1]) if path[1:] else ""
        runtime = self._runtime_for(model.get("runtime"), model.get("modelFormat", {}).get("name", older_format))
        if not runtime:
            return spec
        [container] = spec["containers"]
        base = runtime["spec"]
        return spec | {
            "containers": [
                container | {"image": container.get("image") or _image(runtime, model.get("runtimeVersion"))}
            ],
            "nodeSelector": base.get("nodeSelector", {}) | spec.get("nodeSelector", {}),
            "affinity": spec.get("affinity") or base.get("affinity", {}),
            "tolerations": spec.get("tolerations") or base.get("tolerations", []),
        }

    def _runtime_for(self, name: str | None, model_format: str) -> Object | None:
        """The named runtime, or else the highest-priority one that auto-selects the model format."""
        if name:
            return next((runtime for runtime in self._runtimes if runtime["metadata"]["name"] == name), None)
        offers = [
            (runtime["kind"] == _RUNTIME_KINDS[0], thousandths(supported.get("priority", "0")), runtime)
            for runtime in self._runtimes
            for supported in runtime["spec"].get("supportedModelFormats", ())
            if supported["name"] == model_format and supported.get("autoSelect") == "true"
            if "true" not in (runtime["spec"].get("disabled"), runtime["spec"].get("multiModel"))
            if "workerSpec" not in runtime["spec"]
        ]
        return max(offers, key=lambda offer: offer[:2])[2] if offers else None


def _image(runtime: Object, version: str | None) -> str:
    """The runtime's image as KServe retags it: with the model's version, or with -gpu for three of its own servers."""
    images = {container.get("name"): container.get("image", "") for container in runtime["spec"].get("containers", ())}
    image = str(images.get("kserve-container", ""))
    if not image or "@" in image:
        return image
    untagged = re.sub(r":[\w.-]*$", "", image)
    if version:
        return f"{untagged}:{version}"
    metadata = runtime["metadata"]
    server = metadata.get("annotations", {}).get("serving.kserve.io/server-type") or metadata["name"]
    return f"{image.removesuffix('-gpu')}-gpu" if _WITH_A_GPU_TAG.fullmatch(server) and image != untagged else image
