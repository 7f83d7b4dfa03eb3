"""Evaluating a DRA selector, which is an expression in CEL, for a device of NVIDIA's driver."""

import json
import re
from dataclasses import dataclass
from functools import cache
from typing import Any

from gpuimg.cluster.kinds import DRA_DRIVER, Object
from gpuimg.cluster.resources import MILLI, thousandths
from gpuimg.errors import InputError

_PARTS = ("attributes", "capacity")
_WHOLE_UUID = re.compile(r"['\"]((?:GPU|MIG)-[-0-9a-f]{36})['\"]")


@cache
def cel_library() -> Any:
    import celpy  # It takes 0.2 s, and only an audit of claims with selectors needs it.

    return celpy


def selects(expression: str, device: Object) -> bool | None:
    """Whether a selector matches a device, or None if it cannot be evaluated.

    An attribute or capacity with an empty value exists on the device, but its value is unknown.
    """
    words, uuids = _words(expression)
    # CEL is slow, so keep only what the expression mentions: devices that agree on that share a cached result.
    seen = {
        part: {name: value for name, value in device.get(part, {}).items() if name.rpartition("/")[2] in words}
        for part in _PARTS
    }
    if uuids and (uuid := seen["attributes"].get("uuid")) and uuid.get("string") not in uuids:
        seen["attributes"]["uuid"] = {"string": "another"}
    return _evaluate(expression, json.dumps(seen))


@cache
def _words(expression: str) -> tuple[set[str], set[str]]:
    """The identifiers in an expression, and its quoted UUIDs."""
    return set(re.findall(r"\w+", expression)), set(_WHOLE_UUID.findall(expression))


@cache
def _evaluate(expression: str, device_json: str) -> bool | None:
    cel = cel_library()
    device = json.loads(device_json)
    variable = cel.json_to_cel({"driver": DRA_DRIVER, **{part: {DRA_DRIVER: {}} for part in _PARTS}})
    try:
        for part in _PARTS:
            for name, typed in device[part].items():
                domain, _, short = name.rpartition("/")
                values = variable[part].setdefault(cel.json_to_cel(domain or DRA_DRIVER), cel.json_to_cel({}))
                values[cel.json_to_cel(short)] = _value(typed)
        result = _program(expression).evaluate({"device": variable})
    except (cel.CELParseError, cel.CELEvalError, InputError, RecursionError, TypeError, ValueError):
        return None
    return bool(result) if isinstance(result, bool | cel.celtypes.BoolType) else None


def _value(typed: Object) -> Any:
    cel = cel_library()
    if not typed:
        return cel.CELEvalError("not known")
    if "version" in typed:
        return _semver(typed["version"])
    if "value" in typed:
        return _Ordered((thousandths(str(typed["value"])),))
    return cel.json_to_cel(next(iter(typed.values())))


@dataclass(frozen=True, order=True)
class _Ordered:
    """A version's three numbers, or a quantity in thousandths."""

    numbers: tuple[int, ...]


def _semver(text: str, _normalize: bool = False) -> _Ordered:
    numbers = [int(number) for number in re.split(r"[-+]", text.removeprefix("v"))[0].split(".")]
    return _Ordered((*numbers, 0, 0)[:3])


@cache
def _program(expression: str) -> Any:
    """Compile an expression, with the functions that Kubernetes adds to CEL for versions, quantities and text."""
    cel = cel_library()
    to_cel = cel.json_to_cel
    functions = {
        "semver": _semver,
        "quantity": lambda text: _Ordered((thousandths(str(text)),)),
        "compareTo": lambda one, other: to_cel((one > other) - (one < other)),
        "isGreaterThan": lambda one, other: to_cel(one > other),
        "isLessThan": lambda one, other: to_cel(one < other),
        "asInteger": lambda quantity: to_cel(quantity.numbers[0] // MILLI),
        "major": lambda version: to_cel(version.numbers[0]),
        "minor": lambda version: to_cel(version.numbers[1]),
        "patch": lambda version: to_cel(version.numbers[2]),
        "lowerAscii": lambda text: to_cel(text.lower()),
        "upperAscii": lambda text: to_cel(text.upper()),
    }
    environment = cel.Environment()
    return environment.program(environment.compile(expression), functions=functions)
