"""The kinds of object that gpuimg reads or writes, and where the API serves each."""

from typing import Any, NamedTuple

Object = dict[str, Any]

DRA_DRIVER = "gpu.nvidia.com"
DRA_GROUP = "resource.k8s.io"
DRA_VERSIONS = ("v1", "v1beta2", "v1beta1")  # best first


class ApiKind(NamedTuple):
    plural: str
    group: str = ""
    namespaced: bool = True

    @property
    def resource(self) -> str:
        """The resource's name in RBAC and kubectl, such as deployments.apps."""
        return f"{self.plural}.{self.group}" if self.group else self.plural


KINDS = {
    "Deployment": ApiKind("deployments", "apps"),
    "DeviceClass": ApiKind("deviceclasses", DRA_GROUP, namespaced=False),
    "Event": ApiKind("events"),
    "HorizontalPodAutoscaler": ApiKind("horizontalpodautoscalers", "autoscaling"),
    "Job": ApiKind("jobs", "batch"),
    "NetworkPolicy": ApiKind("networkpolicies", "networking.k8s.io"),
    "Node": ApiKind("nodes", namespaced=False),
    "PersistentVolumeClaim": ApiKind("persistentvolumeclaims"),
    "Pod": ApiKind("pods"),
    "ResourceClaim": ApiKind("resourceclaims", DRA_GROUP),
    "ResourceClaimTemplate": ApiKind("resourceclaimtemplates", DRA_GROUP),
    "ResourceSlice": ApiKind("resourceslices", DRA_GROUP, namespaced=False),
    "RuntimeClass": ApiKind("runtimeclasses", "node.k8s.io", namespaced=False),
    "Secret": ApiKind("secrets"),
    "Service": ApiKind("services"),
}


def name_of(found: Object) -> str:
    return str(found["metadata"]["name"])


def labels_of(found: Object) -> dict[str, str]:
    return found["metadata"].get("labels") or {}


def annotations_of(found: Object) -> dict[str, str]:
    return found["metadata"].get("annotations") or {}


def condition_of(found: Object, condition_type: str) -> Object:
    """One of an object's status conditions, or an empty one."""
    conditions = found.get("status", {}).get("conditions") or []
    return next((condition for condition in conditions if condition["type"] == condition_type), {})


def managers_of(found: Object, *path: str) -> set[str]:
    """Name the clients that have set a field, or anything below it."""
    managers = set()
    for entry in found["metadata"].get("managedFields") or ():
        fields = entry.get("fieldsV1")
        for key in path:
            fields = (fields or {}).get(f"f:{key}")
        if fields is not None:
            managers.add(entry["manager"])
    return managers
