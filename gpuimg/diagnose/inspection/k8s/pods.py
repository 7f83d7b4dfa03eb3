"""A pod or a pod template, the objects that it refers to, and how its containers ask for GPUs."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from gpuimg.cluster import Cluster, ForbiddenError, Object
from gpuimg.cluster.kinds import DRA_DRIVER, name_of
from gpuimg.diagnose.inspection.users import Location
from gpuimg.findings import Finding
from gpuimg.gpus.inventory.device_plugin import asked_of_plugin

VISIBLE_DEVICES = "NVIDIA_VISIBLE_DEVICES"
# What NVIDIA's own device classes select, for where they cannot be read.
_USUAL_CLASSES = {
    f"{kind}.nvidia.com": (f"device.attributes['{DRA_DRIVER}'].type == '{kind}'",) for kind in ("gpu", "mig")
}


@dataclass(frozen=True)
class PodTemplate:
    """What an audit needs of a pod, or of a template for pods."""

    name: str
    namespace: str | None
    spec: Object
    annotations: Mapping[str, str] = field(default_factory=dict)
    file: str | None = None  # if so, each container's "line" is that of its image
    node: str | None = None  # where it runs now; its replacement may go elsewhere, unless `spec` has a nodeName
    digests: Mapping[str, str] = field(default_factory=dict)  # what the node pulled, by container

    @property
    def containers(self) -> list[Object]:
        return [*self.spec.get("initContainers", ()), *self.spec.get("containers", ())]

    def location_of(self, container: Object) -> Location | None:
        return Location(self.file, container["line"]) if self.file else None


class ReferencedObjects:
    """The objects that pods name, such as claims and classes: those in files, or else the cluster's."""

    def __init__(self, objects: Iterable[tuple[Object, str | None]], cluster: Cluster | None) -> None:
        """Each of `objects` comes with its file."""
        self._cluster = cluster
        self._asked: set[str] = set()
        self._listed: set[str] = set()
        self._objects: dict[str, dict[str, list[tuple[Object, str | None]]]] = defaultdict(lambda: defaultdict(list))
        self._add(objects)

    def find(self, kind: str, name: str, pod: PodTemplate) -> Object | None:
        """Find an object by kind and name. One in the pod's own file wins, as a repository may reuse a name."""
        named = [
            (found, file)
            for found, file in self._of_kind(kind).get(name, ())
            if not pod.namespace or found["metadata"].get("namespace", pod.namespace) == pod.namespace
        ]
        return next((found for found, file in named if file == pod.file), named[0][0] if named else None)

    def is_unknown(self, kind: str, name: str, pod: PodTemplate) -> bool:
        """Whether an object is not found, and no cluster's list shows that it does not exist."""
        return not self.find(kind, name, pod) and kind not in self._listed

    def every(self, kind: str) -> list[Object]:
        return [found for named in self._of_kind(kind).values() for found, _ in named]

    def _of_kind(self, kind: str) -> Mapping[str, Sequence[tuple[Object, str | None]]]:
        """Ask the cluster only for the kinds that are needed, and as widely as the user may."""
        if self._cluster and kind not in self._asked:
            self._asked.add(kind)
            for everywhere in (True, False):
                with suppress(ForbiddenError):
                    self._add([(found, "") for found in self._cluster.find(kind, everywhere=everywhere)])
                    self._listed.add(kind)
                    break
        return self._objects[kind]

    def _add(self, objects: Iterable[tuple[Object, str | None]]) -> None:
        for found, file in objects:
            self._objects[found["kind"]][name_of(found)].append((found, file))


class DeviceChoice(NamedTuple):
    """A request for `number` DRA devices that match all the selectors."""

    selectors: tuple[str, ...]
    number: int


class GpuClaim(NamedTuple):
    name: str  # the pod's own for it
    requests: tuple[tuple[str, tuple[DeviceChoice, ...]], ...]  # each one's name, and its alternatives
    alike: tuple[str, ...] = ()  # the attributes in which all its devices must agree


class ContainerDemand(NamedTuple):
    """The ways in which one container asks for GPUs."""

    resources: tuple[str, ...]  # of the device plugin or HAMi
    claimed: tuple[tuple[str, str | None], ...]  # a claim's name, and one of its requests or None for all
    named: str  # NVIDIA_VISIBLE_DEVICES, which bypasses the scheduler


@dataclass(frozen=True)
class PodDemand:
    """A pod's claims for GPUs, and its containers that use any GPU."""

    claims: tuple[GpuClaim, ...]
    containers: Sequence[tuple[Object, ContainerDemand]]
    findings: Sequence[Finding]

    @classmethod
    def of(cls, pod: PodTemplate, referents: ReferencedObjects) -> "PodDemand":
        claims, unread, unknown_classes = {}, {}, {}
        for entry in pod.spec.get("resourceClaims", ()):
            kind = "ResourceClaim" if "resourceClaimName" in entry else "ResourceClaimTemplate"
            name = entry.get("resourceClaimName") or entry.get("resourceClaimTemplateName", "")
            if found := referents.find(kind, name, pod):
                claims[entry["name"]] = _gpu_claim(entry["name"], found, pod, referents)
                unknown_classes[entry["name"]] = _unknown_classes(found, pod, referents)
            else:
                unread[entry["name"]] = _not_found(kind, name)
        requests = {claim.name: dict(claim.requests) for claim in claims.values()}
        findings = list(unread.values())
        containers = []
        for container in pod.containers:
            used = [(each["name"], each.get("request")) for each in container.get("resources", {}).get("claims", ())]
            claimed = [(name, part) for name, part in used if requests.get(name) and part in (None, *requests[name])]
            counts = asked_of_plugin({"containers": [container]})
            demand = ContainerDemand(tuple(counts), tuple(claimed), _named_devices(container))
            if any(demand) or any(name in unread for name, _ in used):
                containers.append((container, demand))
            elif classes := [each for name, _ in used for each in unknown_classes.get(name, ())]:
                containers.append((container, demand))
                findings.append(_not_found("DeviceClass", classes[0]))
        return cls(tuple(claim for claim in claims.values() if claim.requests), containers, findings)


def _not_found(kind: str, name: str) -> Finding:
    cause = f"The {kind} {name} was not found, so it is taken to give any GPU."
    fix = "Inspect the file that defines it too, or add --cluster with the right to list it."
    return Finding("k8s-claim-unread", "warning", cause, fix)


def _unknown_classes(claim: Object, pod: PodTemplate, referents: ReferencedObjects) -> list[str]:
    """The classes in an unallocated claim that may select GPUs, since they are neither found nor NVIDIA's own."""
    if claim.get("status", {}).get("allocation"):
        return []
    requests = _devices_in(claim).get("requests", ())
    names = (choice.get("deviceClassName", "") for request in requests for choice in _alternatives(request))
    return [
        name for name in names if not name.endswith(".nvidia.com") and referents.is_unknown("DeviceClass", name, pod)
    ]


def _devices_in(claim: Object) -> Object:
    """The `devices` section of a claim, or of a template for claims."""
    spec = claim.get("spec", {})
    return dict(spec.get("spec", spec).get("devices", {}))


def _alternatives(request: Object) -> list[Object]:
    return request.get("firstAvailable") or [request.get("exactly", request)]


def _named_devices(container: Object) -> str:
    """A container's NVIDIA_VISIBLE_DEVICES. A value from `valueFrom` is unknown, and counts as `all`."""
    entries = [entry for entry in container.get("env", ()) if entry.get("name") == VISIBLE_DEVICES]
    value = entries[-1].get("value", "all" if "valueFrom" in entries[-1] else "") if entries else ""
    return "" if value in ("void", "none") else str(value)


def _gpu_claim(name: str, found: Object, pod: PodTemplate, referents: ReferencedObjects) -> GpuClaim:
    """Read those requests of a claim, or of a template for claims, that NVIDIA's driver would serve with GPUs."""
    devices = _devices_in(found)
    was_given_gpus = f'"{DRA_DRIVER}"' in json.dumps(found.get("status"))

    def choices(request: Object) -> Iterator[DeviceChoice]:
        for choice in _alternatives(request):
            class_name = choice.get("deviceClassName", "")
            device_class = referents.find("DeviceClass", class_name, pod)
            inherited = (
                selectors_of(device_class.get("spec", {})) if device_class else _USUAL_CLASSES.get(class_name, ())
            )
            selectors = (*inherited, *selectors_of(choice))
            if is_for_gpus(selectors) or (was_given_gpus and not device_class):
                yield DeviceChoice(selectors, int(choice.get("count", 1)))

    requests = [(request.get("name", ""), tuple(choices(request))) for request in devices.get("requests", ())]
    constraints = [each for each in devices.get("constraints", ()) if not each.get("requests")]
    alike = tuple(each["matchAttribute"] for each in constraints if "matchAttribute" in each)
    return GpuClaim(name, tuple(request for request in requests if request[1]), alike)


def selectors_of(holder: Object) -> tuple[str, ...]:
    """The expressions of a request, or of a device class's spec."""
    return tuple(selector.get("cel", {}).get("expression", "true") for selector in holder.get("selectors", ()))


def is_for_gpus(selectors: Sequence[str]) -> bool:
    """Whether they select NVIDIA's GPUs for containers. A `vfio` device goes to a virtual machine."""
    text = " ".join(selectors).replace('"', "'")
    return f"'{DRA_DRIVER}'" in text and "== 'vfio'" not in text


def with_runtime_class(pod: PodTemplate, referents: ReferencedObjects) -> PodTemplate:
    """Add the selector and the tolerations of a template's RuntimeClass, as the API server does for each pod."""
    name = pod.spec.get("runtimeClassName")
    found = referents.find("RuntimeClass", name, pod) if name else None
    if not found or not (scheduling := found.get("scheduling")):
        return pod
    selector = scheduling.get("nodeSelector", {}) | pod.spec.get("nodeSelector", {})
    tolerations = [*pod.spec.get("tolerations", ()), *scheduling.get("tolerations", ())]
    return replace(pod, spec=pod.spec | {"nodeSelector": selector, "tolerations": tolerations})
