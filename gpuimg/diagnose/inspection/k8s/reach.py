"""Which of a fleet's nodes a pod may land on once they have room, and which GPUs its containers may get there."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, TypeVar

from gpuimg.cluster.device_selectors import selects
from gpuimg.cluster.kinds import Object, labels_of
from gpuimg.cluster.nodes import is_selected, required_terms, selector_matches, untolerated_taint
from gpuimg.cluster.resources import MILLI, allocatable, requested
from gpuimg.diagnose.inspection.k8s.allocation import HamiFilter, candidates, matching
from gpuimg.diagnose.inspection.k8s.fleet import SAVE_NODES, Fleet, GpuNode
from gpuimg.diagnose.inspection.k8s.pods import (
    ContainerDemand,
    DeviceChoice,
    GpuClaim,
    PodDemand,
    PodTemplate,
    ReferencedObjects,
    selectors_of,
)
from gpuimg.diagnose.inspection.users import GpuKind
from gpuimg.findings import Finding, counted
from gpuimg.gpus.inventory.device_plugin import is_gpu_resource, mig_resource
from gpuimg.gpus.model import Gpu

_Result = TypeVar("_Result")
_Nodes = frozenset[GpuNode]

# GKE, EKS and AKS give each pod a toleration for the taints that are named after the devices that it asks for.
_MANAGED_LABELS = ("cloud.google.com/gke-", "eks.amazonaws.com/", "kubernetes.azure.com/")
_UUID = re.compile(r"(?:GPU|MIG)-[-0-9a-f]{8,}")


@dataclass(frozen=True)
class _Rule:
    """One of a pod's conditions."""

    nodes: _Nodes  # those that meet it
    lack: str  # completes "None ..."


class FleetMatcher:
    """Matches pods against a fleet's nodes. Each condition is tested once per node, however many pods have it."""

    def __init__(self, fleet: Fleet, referents: ReferencedObjects) -> None:
        self._fleet = fleet
        self._referents = referents
        self._every = frozenset(fleet.nodes)
        self._room = {node: allocatable(node.node) for node in fleet.nodes}
        self._results: dict[Hashable, Any] = {}
        self.by_name = {node.name: node for node in fleet.nodes if node.name}

    def nodes_for(self, pod: PodTemplate, demand: PodDemand) -> tuple[_Nodes, Finding | None]:
        """The nodes that suit a pod and, if there are none, a finding on the condition that excluded the last."""
        nodes = self._every
        for rule in self._rules(pod, demand):
            if not (left := nodes & rule.nodes):
                some = "None" if nodes == self._every else f"{counted(len(nodes), 'node')} would do, but none"
                fix = "Change what the pod asks for, or add such a node."
                return left, Finding("k8s-no-node", "error", f"No GPU node suits it. {some} {rule.lack}.", fix)
            nodes = left
        return nodes, None

    def kinds_for(self, pod: PodTemplate, demand: PodDemand, container: ContainerDemand) -> Mapping[GpuKind, _Nodes]:
        """The kinds of GPU that a container may get, each with the nodes where it would."""
        filters = HamiFilter.of(pod.annotations)

        def by_kind() -> dict[GpuKind, _Nodes]:
            found = defaultdict(set)
            for node in self._every:
                for kind in node.kinds_of(self._gpus_for(node, demand.claims, container, filters)):
                    found[kind].add(node)
            return {kind: frozenset(nodes) for kind, nodes in found.items()}

        return self._once(("kinds", demand.claims, container, filters), by_kind)

    def selected_by(self, spec: Object) -> _Nodes:
        key = ("selected", json.dumps([spec.get("nodeSelector"), required_terms(spec)]))
        return self._where(key, lambda node: is_selected(node.node, spec, node.may_hold))

    def doubts(self, pod: PodTemplate, demand: PodDemand, nodes: Iterable[GpuNode]) -> Iterator[str]:
        """Describe the pod's conditions that could not be evaluated on these nodes, and so were taken as met."""
        matches = [match for term in required_terms(pod.spec) for part in term.values() for match in part]
        keys = {match["key"] for match in (*selector_matches(pod.spec), *matches)}
        if unknown := sorted({key for node in nodes for key in keys if not node.knows(key)}):
            yield f"The nodes' {', '.join(unknown)} is not known. Use --cluster, or an --inventory from: {SAVE_NODES}"
        choices = [choice for claim in demand.claims for _, its_choices in claim.requests for choice in its_choices]
        for selector in dict.fromkeys(selector for choice in choices for selector in choice.selectors):
            if any(selects(selector, device) is None for node in nodes for _, device in node.devices):
                yield f"This selector could not be evaluated for every GPU: {' '.join(selector.split())}"

    def _rules(self, pod: PodTemplate, demand: PodDemand) -> Iterator[_Rule]:
        spec = pod.spec
        filters = HamiFilter.of(pod.annotations)
        needs = requested(spec)
        if name := spec.get("nodeName"):
            pools = self._where("pools", lambda node: node.is_pool)
            yield _Rule(pools | ({self.by_name[name]} if name in self.by_name else set()), f"is named {name}")
        yield _Rule(self.selected_by(spec), "has the labels that its nodeSelector and affinity ask for")
        yield from (self._room_for(resource, amount, filters) for resource, amount in needs.items())
        for claim in demand.claims:
            yield _Rule(frozenset(self._candidates(claim)), f"has the devices for its claim {claim.name}")
        for _, container in demand.containers:
            if _UUID.search(container.named):
                named = frozenset().union(*self.kinds_for(pod, demand, container).values())
                yield _Rule(named, f"has {container.named}")
        yield self._tolerated(spec, needs)

    def _room_for(self, resource: str, amount: int, filters: HamiFilter) -> _Rule:
        if not is_gpu_resource(resource):
            nodes = self._where((resource, amount), partial(self._has, resource, amount))
            return _Rule(nodes, f"has enough {resource}")
        number = amount // MILLI
        nodes = self._where((resource, number, filters), partial(self._has_gpus, resource, number, filters))
        return _Rule(nodes, f"has {number} {resource}{' that its HAMi annotations allow' if any(filters) else ''}")

    def _tolerated(self, spec: Object, needs: Iterable[str]) -> _Rule:
        tolerations = list(spec.get("tolerations", ()))
        if spec.get("nodeName"):  # It bypasses the scheduler, and a kubelet enforces only NoExecute.
            tolerations.append({"operator": "Exists", "effect": "NoSchedule"})
        elif self._is_managed:
            tolerations += [
                {"key": name, "operator": "Exists", "effect": "NoSchedule"} for name in needs if "/" in name
            ]

        def rule() -> _Rule:
            taints = {node: untolerated_taint(node.node, tolerations) for node in self._every}
            keys = ", ".join(sorted({taint for taint in taints.values() if taint}))
            nodes = frozenset(node for node, taint in taints.items() if not taint)
            return _Rule(nodes, f"is without a taint that it does not tolerate: {keys}")

        return self._once(("taints", json.dumps(tolerations)), rule)

    @cached_property
    def _is_managed(self) -> bool:
        return any(label.startswith(_MANAGED_LABELS) for node in self._every for label in labels_of(node.node))

    def _has(self, resource: str, amount: int, node: GpuNode) -> bool:
        is_hamis = node.has_hami and resource.startswith("nvidia.com/")  # No node lists its memory and cores.
        return node.is_described or is_hamis or self._room[node][resource] >= amount

    def _has_gpus(self, resource: str, number: int, filters: HamiFilter, node: GpuNode) -> bool:
        gpus = self._counted_gpus(node, resource, filters)
        if node.is_pool or not gpus:
            return bool(gpus)
        if node.has_hami or not self._room[node][resource]:  # HAMi lists ten slots a card, but gives each card once.
            return len(gpus) >= number
        return self._room[node][resource] >= number * MILLI

    def _counted_gpus(self, node: GpuNode, resource: str, filters: HamiFilter) -> Sequence[Gpu]:
        """The GPUs from which a node would serve a limit such as nvidia.com/gpu."""
        if node.is_described:
            return [gpu for gpu in node.gpus if _may_be_offered_as(gpu, resource) and filters.allows(gpu)]
        if self._room[node][resource]:
            return [gpu for gpu in node.gpus if not node.has_hami or filters.allows(gpu)]
        # A device class can stand in for the device plugin.
        specs = [found.get("spec", {}) for found in (self._referents.every("DeviceClass") if node.devices else ())]
        choices = [
            DeviceChoice(selectors_of(spec), 1) for spec in specs if spec.get("extendedResourceName") == resource
        ]
        return [gpu for choice in choices[:1] for gpu in matching(choice, node.devices)]

    def _gpus_for(
        self, node: GpuNode, claims: Sequence[GpuClaim], container: ContainerDemand, filters: HamiFilter
    ) -> Iterator[Gpu]:
        for resource in container.resources:
            yield from self._counted_gpus(node, resource, filters)
        for claim in claims:
            for request, gpus in self._candidates(claim).get(node, {}).items():
                if {(claim.name, None), (claim.name, request)} & set(container.claimed):
                    yield from gpus
        if not container.resources and not container.claimed:
            uuids = tuple(_UUID.findall(container.named))
            yield from (gpu for gpu in node.gpus if not uuids or not gpu.uuid or gpu.uuid.startswith(uuids))

    def _candidates(self, claim: GpuClaim) -> Mapping[GpuNode, Mapping[str, Sequence[Gpu]]]:
        """The nodes that can serve a claim, each with the GPUs that its requests may get."""
        return self._once(claim, lambda: {node: found for node in self._every if (found := candidates(claim, node))})

    def _where(self, key: Hashable, test: Callable[[GpuNode], bool]) -> _Nodes:
        return self._once(key, lambda: frozenset(filter(test, self._every)))

    def _once(self, key: Hashable, compute: Callable[[], _Result]) -> _Result:
        if key not in self._results:
            self._results[key] = compute()
        result: _Result = self._results[key]
        return result


def _may_be_offered_as(gpu: Gpu, resource: str) -> bool:
    """Whether a GPU can serve a resource. A MIG resource needs a device of its profile, or an unnamed card."""
    if "/mig-" not in resource or not gpu.name:
        return True
    return bool(gpu.mig and mig_resource(gpu.mig.profile or "") == resource.removesuffix(".shared"))
