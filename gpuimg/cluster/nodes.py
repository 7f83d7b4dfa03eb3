"""The scheduler's rules for a node: its readiness, its taints, and a pod's nodeSelector and affinity."""

from collections.abc import Callable, Mapping, Sequence

from gpuimg.cluster.kinds import Object, condition_of, labels_of, name_of

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
CORDONED = "is on a cordoned node"
NOT_READY = "is on a node that is not ready"
CPU_LABEL = "kubernetes.io/arch"
NAME_FIELD = "metadata.name"

MatchTest = Callable[[Object, Mapping[str, str]], bool]  # `holds`, or another for a node that is only partly known


def cpu_of(node: Object) -> str | None:
    """The node's platform: amd64 or arm64."""
    return labels_of(node).get(CPU_LABEL)


def node_fault(node: Object) -> str | None:
    """Why no new pod can have one of the node's GPUs, in words that follow the GPU's name."""
    if condition_of(node, "Ready").get("status", "True") != "True":
        return NOT_READY
    return CORDONED if node.get("spec", {}).get("unschedulable") else None


def untolerated_taint(node: Object, tolerations: Sequence[Object]) -> str | None:
    """The key of a taint that keeps the pod off the node. Taints that only reflect the node's state are ignored."""
    for taint in node.get("spec", {}).get("taints") or ():
        is_binding = taint["effect"] != "PreferNoSchedule" and not taint["key"].startswith("node.kubernetes.io/")
        if is_binding and not any(_tolerates(toleration, taint) for toleration in tolerations):
            return str(taint["key"])
    return None


def _tolerates(toleration: Object, taint: Object) -> bool:
    if any(toleration.get(part) not in (None, "", taint[part]) for part in ("key", "effect")):
        return False
    return toleration.get("operator") == "Exists" or toleration.get("value", "") == taint.get("value", "")


def holds(match: Object, facts: Mapping[str, str]) -> bool:
    """Whether one requirement of a node affinity matches a node's labels or fields."""
    value = facts.get(match["key"])
    operator = str(match["operator"])
    values = match.get("values", ())
    if operator in ("Exists", "DoesNotExist"):
        return (value is not None) == (operator == "Exists")
    if operator in ("In", "NotIn"):
        return (value in values) == (operator == "In")
    try:
        [limit] = map(int, values)
        return int(value or "") > limit if operator == "Gt" else int(value or "") < limit
    except ValueError:
        return False


def required_terms(pod_spec: Object) -> list[Object]:
    """The alternatives of a pod's required node affinity."""
    affinity = pod_spec.get("affinity", {}).get("nodeAffinity", {}).get(REQUIRED, {})
    return list(affinity.get("nodeSelectorTerms", ()))


def selector_matches(pod_spec: Object) -> list[Object]:
    """A pod's nodeSelector, as the matches of an affinity."""
    return [{"key": key, "operator": "In", "values": [it]} for key, it in pod_spec.get("nodeSelector", {}).items()]


def is_selected(node: Object, pod_spec: Object, test: MatchTest = holds) -> bool:
    """Whether a node matches a pod's nodeSelector and required affinity."""
    has_labels = all(test(match, labels_of(node)) for match in selector_matches(pod_spec))
    return has_labels and meets_a_term(node, required_terms(pod_spec), test)


def meets_a_term(node: Object, terms: Sequence[Object], test: MatchTest = holds) -> bool:
    """Whether a node matches any term. An empty list matches every node, and an empty term matches none."""
    facts = {"matchExpressions": labels_of(node), "matchFields": {NAME_FIELD: name_of(node)}}
    return not terms or any(
        any(term.values()) and all(test(match, facts[part]) for part, matches in term.items() for match in matches)
        for term in terms
    )
