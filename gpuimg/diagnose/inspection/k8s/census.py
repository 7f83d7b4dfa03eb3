"""Turning pods and pod templates into an audit's GPU users."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import replace
from functools import partial

from gpuimg.cluster.nodes import required_terms
from gpuimg.diagnose.inspection.k8s.fleet import Fleet, GpuNode
from gpuimg.diagnose.inspection.k8s.mending import claim_selectors, node_affinity
from gpuimg.diagnose.inspection.k8s.pods import ContainerDemand, PodDemand, PodTemplate, ReferencedObjects
from gpuimg.diagnose.inspection.k8s.reach import FleetMatcher
from gpuimg.diagnose.inspection.users import Census, GpuKind, GpuUser
from gpuimg.findings import Finding

_NodesByKind = Mapping[GpuKind, frozenset[GpuNode]]  # the nodes on which a container may get each kind

_CHOOSING_NODES = ("nodeName", "nodeSelector", "affinity")
_NO_IMAGE = Finding(
    "image-unnamed",
    "error",
    "It asks for a GPU, but its image is not in the files, so it was not judged.",
    "Inspect the file that has its runtime too, or name the image here. Once it runs, --cluster judges its pods.",
)


def take_census(
    noun: str, pods: Iterable[PodTemplate], fleet: Fleet, referents: ReferencedObjects, findings: Sequence[Finding] = ()
) -> Census:
    """Find each container that uses a GPU, and the kinds of GPU that it may get in this fleet."""
    taker = _CensusTaker(fleet, referents)
    users = [user for pod in pods for user in taker.users_in(pod)]
    return Census(noun, fleet.kinds, users, [*findings, *fleet.findings])


class _CensusTaker:
    def __init__(self, fleet: Fleet, referents: ReferencedObjects) -> None:
        self._fleet = fleet
        self._referents = referents
        self._matcher = FleetMatcher(fleet, referents)
        self._affinities: dict[object, str] = {}

    def users_in(self, pod: PodTemplate) -> Iterator[GpuUser]:
        demand = PodDemand.of(pod, self._referents)
        if not demand.containers:
            return
        nodes, refusal = self._matcher.nodes_for(pod, demand)
        current_node = self._matcher.by_name.get(pod.node or "")
        held = [gpu for gpu in self._fleet.held.get(pod.name, ()) if gpu.node == pod.node]
        findings = [*demand.findings, *_placement_findings(pod, refusal, current_node)]
        for container, asked in demand.containers:
            placed = frozenset[GpuKind]()
            if current_node:
                placed = (
                    current_node.kinds_of(held)
                    or frozenset(self._nodes_by_kind(pod, demand, asked, {current_node}))
                    or current_node.kinds
                )
            image = container.get("image", "")
            digest = pod.digests.get(container.get("name", ""))
            yield GpuUser(
                pod.name,
                image,
                placed.union(self._nodes_by_kind(pod, demand, asked, nodes)),
                pod.location_of(container),
                findings if image else [*findings, _NO_IMAGE],
                pulled=f"{image.partition('@')[0]}@{digest}" if digest else "",
                placed=placed,
                is_place_known=bool(held),
                confine=partial(self._confine, pod, demand, asked),
            )

    def _nodes_by_kind(
        self, pod: PodTemplate, demand: PodDemand, asked: ContainerDemand, nodes: Set[GpuNode]
    ) -> _NodesByKind:
        anywhere = self._matcher.kinds_for(pod, demand, asked)
        return {kind: where & nodes for kind, where in anywhere.items() if not where.isdisjoint(nodes)}

    def _confine(self, pod: PodTemplate, demand: PodDemand, asked: ContainerDemand, working: frozenset[GpuKind]) -> str:
        """Say how to narrow the pod's choice of GPUs or, if that has none that works, what to choose instead."""
        nodes_by_kind = self._nodes_by_kind(pod, demand, asked, self._matcher.nodes_for(pod, demand)[0])
        if working.issuperset(nodes_by_kind):
            return ""
        unfit = [next(iter(nodes)) for kind, nodes in nodes_by_kind.items() if kind not in working]
        doubts = "".join(f"{doubt}\n" for doubt in self._matcher.doubts(pod, demand, unfit))
        if asked.claimed and (selectors := claim_selectors(nodes_by_kind.keys(), working)):
            return f"{doubts}Keep it to those. To its claim's request, add:\n{selectors}"
        if affinity := self._affinity(pod, nodes_by_kind, working):
            return f"{doubts}Keep it to those. In its pod's spec, set:\n{affinity}"
        chosen_by = [key for key in _CHOOSING_NODES if pod.spec.get(key)]
        freed = replace(pod, spec={key: value for key, value in pod.spec.items() if key not in chosen_by})
        elsewhere = self._nodes_by_kind(freed, demand, asked, self._matcher.nodes_for(freed, demand)[0])
        if chosen_by and (affinity := self._affinity(freed, elsewhere, working)):
            return f"{doubts}Move it there. In place of its {' and '.join(chosen_by)}, set:\n{affinity}"
        return doubts.rstrip()

    def _affinity(self, pod: PodTemplate, nodes_by_kind: _NodesByKind, working: frozenset[GpuKind]) -> str:
        """The node affinity that keeps a pod on working GPUs. It is cached, since replicas share it."""
        key = json.dumps(required_terms(pod.spec)), frozenset(nodes_by_kind.items()), working
        if key not in self._affinities:
            self._affinities[key] = node_affinity(pod.spec, nodes_by_kind, working, self._matcher)
        return self._affinities[key]


def _placement_findings(pod: PodTemplate, refusal: Finding | None, current_node: GpuNode | None) -> Iterator[Finding]:
    """The findings on a pod's placement: no node suits it, or its current node is unknown."""
    if refusal and not pod.node:
        yield refusal
    elif pod.node and not current_node:
        cause = "It runs on a node whose GPUs are not known, so it was not judged there."
        yield Finding("k8s-node-unknown", "warning", cause, "Describe that node's GPUs with --inventory.")
    elif refusal and not pod.spec.get("nodeName"):
        yield replace(refusal, cause=f"It runs, but could not be scheduled again. {refusal.cause}")
