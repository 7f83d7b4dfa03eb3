"""NVIDIA_REQUIRE_CUDA, the condition that an image sets for the driver and the card."""

import operator
import re
from collections.abc import Iterable
from contextlib import suppress

from gpuimg.cuda.toolkits import min_driver
from gpuimg.cuda.version import Version
from gpuimg.errors import InputError
from gpuimg.gpus.model import Gpu

_CONDITION = re.compile(r"(cuda|driver|arch|brand)(>=|<=|!=|=|>|<)(\S+)")
_COMPARE = {
    ">=": operator.ge,
    "<=": operator.le,
    "!=": operator.ne,
    "=": operator.eq,
    ">": operator.gt,
    "<": operator.lt,
}


def meets(requirement: str, gpu: Gpu) -> bool | None:
    """Whether a GPU meets the requirement, or None if that cannot be told. A space means or, and a comma and."""
    alternatives = [filter(None, alternative.split(",")) for alternative in requirement.split()]
    return _any(_all(_holds(condition, gpu) for condition in conditions) for conditions in alternatives)


def required_cuda(requirement: str) -> Version | None:
    """The CUDA version that it asks the driver to support."""
    match = re.search(r"cuda>=([0-9]{1,2}\.[0-9]{1,2})", requirement)
    return Version.parse(match[1]) if match else None


def _any(answers: Iterable[bool | None]) -> bool | None:
    return max(answers, key=[False, None, True].index, default=False)


def _all(answers: Iterable[bool | None]) -> bool | None:
    return min(answers, key=[False, None, True].index, default=True)


def _holds(condition: str, gpu: Gpu) -> bool | None:
    match = _CONDITION.fullmatch(condition)
    if not match:
        return None
    subject = match[1]
    compare = _COMPARE[match[2]]
    value = match[3]
    if subject == "brand":
        return _is_brand(gpu, value.lower()) if match[2] == "=" else None
    known = gpu.arch if subject == "arch" else gpu.driver
    with suppress(InputError):
        if known and (subject != "cuda" or match[2] == ">="):
            wanted = Version.parse(value)
            return bool(compare(Version.parse(str(known)), min_driver(wanted) if subject == "cuda" else wanted))
    return None


def _is_brand(gpu: Gpu, brand: str) -> bool | None:
    """Tell a card's brand from its name. Any professional card counts as tesla, since images list those together."""
    name = (gpu.name or "").lower()
    if consumer := next((word for word in ("geforce", "titan") if word in name), None):
        return brand.startswith(consumer)
    return True if name and brand == "tesla" else None
