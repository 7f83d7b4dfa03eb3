"""The affinity, or the claim's selectors, that would keep a pod to the GPUs on which its image runs."""

from collections.abc import Collection, Iterator, Mapping
from textwrap import indent

from gpuimg.cluster.kinds import Object
from gpuimg.cluster.nodes import CPU_LABEL, NAME_FIELD, REQUIRED, required_terms
from gpuimg.diagnose.inspection.k8s.fleet import GpuNode
from gpuimg.diagnose.inspection.k8s.reach import FleetMatcher
from gpuimg.diagnose.inspection.users import GpuKind
from gpuimg.gpus.conditions import GpuConditions, match, term
from gpuimg.text.yaml_writer import OneLine, dump


def claim_selectors(allowed: Collection[GpuKind], working: Collection[GpuKind]) -> str:
    """YAML to add to a claim's request, or "" if no selector leaves it just the kinds that work."""
    conditions = _conditions(allowed, working)
    kept = [kind for kind in allowed if conditions.are_met_by(kind.gpu)]
    if not kept or any(kind not in working for kind in kept):
        return ""
    selectors = [{"cel": {"expression": expression}} for expression in conditions.selectors()]
    return _as_yaml({"selectors": selectors})


def node_affinity(
    spec: Object,
    nodes_by_kind: Mapping[GpuKind, frozenset[GpuNode]],
    working: Collection[GpuKind],
    matcher: FleetMatcher,
) -> str:
    """YAML that takes the place of the pod's required affinity, or "" if every node has a GPU that fails.

    `nodes_by_kind` has the nodes on which the pod may get each kind.
    """
    unfit = frozenset().union(*(nodes for kind, nodes in nodes_by_kind.items() if kind not in working))
    fit = frozenset().union(*nodes_by_kind.values()) - unfit
    own_terms = [each for each in required_terms(spec) if any(each.values())] or [{}]
    for added in _ways_to_tell_apart(nodes_by_kind.keys(), working, unfit):
        terms = [_both(own, new) for own in own_terms for new in added]
        useful = [each for each in terms if matcher.selected_by(_requiring([each])) & fit]
        if useful and not matcher.selected_by(_requiring(useful)) & unfit:
            return _as_yaml(_requiring(useful))
    return ""


def _ways_to_tell_apart(
    allowed: Collection[GpuKind], working: Collection[GpuKind], unfit: Collection[GpuNode]
) -> Iterator[list[Object]]:
    """Yield candidate affinities: first by labels, which also cover future nodes, and then by node names."""
    cpus = sorted({kind.cpu for kind in working})
    platform = [match(CPU_LABEL, cpus)] if any(kind.cpu not in cpus for kind in allowed) else []
    yield [term([*matches, *platform], []) for matches in _conditions(allowed, working).label_terms()]
    yield [term([], [match(NAME_FIELD, [name], "NotIn") for name in sorted(node.name for node in unfit) if name])]


def _conditions(allowed: Collection[GpuKind], working: Collection[GpuKind]) -> GpuConditions:
    """Conditions that select the working archs, and a minimum driver if one of those archs fails with an older one."""
    archs = tuple(sorted({kind.arch for kind in working if kind.arch}))
    cpus = {kind.cpu for kind in working}
    by_driver = any(kind.arch in archs and kind.cpu in cpus for kind in allowed if kind not in working)
    drivers = [kind.driver.major for kind in working if kind.driver and by_driver]
    return GpuConditions(archs, min_driver=min(drivers, default=None))


def _both(one: Object, other: Object) -> Object:
    def joined(part: str) -> list[Object]:
        return [OneLine(each) for each in (*one.get(part, ()), *other.get(part, ()))]

    return term(joined("matchExpressions"), joined("matchFields"))


def _requiring(terms: list[Object]) -> Object:
    return {"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}}


def _as_yaml(value: Object) -> str:
    return indent(dump(value), "  ").rstrip()
