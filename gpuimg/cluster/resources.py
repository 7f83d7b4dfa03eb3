"""Kubernetes quantities, and a pod's total resource requests as the scheduler computes them."""

import math
import re
from collections import Counter
from fractions import Fraction
from functools import cache

from gpuimg.cluster.kinds import Object
from gpuimg.errors import InputError

MILLI = 1000

_QUANTITY = re.compile(
    r"(\+?(?:[0-9]{1,30}\.?[0-9]{0,30}|\.[0-9]{1,30})(?:[eE][-+]?[0-9]{1,2})?)([KMGTPE]i|[numkMGTPE]|)"
)
_FACTORS = {
    **{prefix.strip(): Fraction(1000) ** power for power, prefix in enumerate("num kMGTPE", -3)},
    **{f"{prefix}i": Fraction(1024) ** power for power, prefix in enumerate("KMGTPE", 1)},
}


@cache
def thousandths(quantity: str) -> int:
    """Parse a quantity, such as 500m or 24Gi, in thousandths of its unit."""
    if not (parts := _QUANTITY.fullmatch(quantity.strip())):
        raise InputError(f"{quantity!r} is not a quantity.", "Write it like 1, 500m or 24Gi.")
    return math.ceil(Fraction(parts[1]) * _FACTORS[parts[2]] * MILLI)


def allocatable(node: Object) -> Counter[str]:
    """A node's allocatable resources, in thousandths."""
    return _amounts(node.get("status", {}).get("allocatable", {}))


def requested(pod_spec: Object) -> Counter[str]:
    """A pod's resource requests, in thousandths. Sidecars add to the total; other init containers set a minimum."""
    running, starting = Counter[str](), Counter[str]()
    for container in pod_spec.get("initContainers") or ():
        if container.get("restartPolicy") == "Always":
            running += _requests(container)
        else:
            starting |= running + _requests(container)
    for container in pod_spec.get("containers", ()):
        running += _requests(container)
    return running | starting


def _requests(container: Object) -> Counter[str]:
    """A container's requests. A resource that has only a limit requests that limit."""
    resources = container.get("resources", {})
    return _amounts(resources.get("limits", {}) | resources.get("requests", {}))


def _amounts(quantities: Object) -> Counter[str]:
    return Counter({name: thousandths(str(quantity)) for name, quantity in quantities.items()})
