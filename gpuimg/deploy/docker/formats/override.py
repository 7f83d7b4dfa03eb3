"""A Compose override file that gives services their GPUs by UUID, in place of whatever they asked for."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from gpuimg import labels
from gpuimg.deploy.docker.gpu_routes import EngineRoute
from gpuimg.engine.cdi import CDI_KIND
from gpuimg.engine.compose import PINS_HEADER, ComposeService
from gpuimg.engine.gpu_access import CAPABILITIES_VARIABLE
from gpuimg.gpus.assignment import NO_GPUS, Assignment, toolkit_names
from gpuimg.gpus.model import printable
from gpuimg.gpus.visibility import VARIABLE
from gpuimg.text.yaml_writer import dump


class ServicePin(NamedTuple):
    service: ComposeService
    assignment: Assignment
    route: EngineRoute


class _Replacing(NamedTuple):
    """A list that replaces the project's own, to which Compose would otherwise append it."""

    entries: Sequence[Any]


def render_override(pins: Sequence[ServicePin]) -> str:
    options = [f"--gpu {pin.service.name}={','.join(pin.assignment.uuids) or 'none'}" for pin in pins]
    header = [f"{PINS_HEADER} generate compose. Write it again rather than edit it.", *(f"#   {it}" for it in options)]
    services = "".join(_comment(pin) + _block({pin.service.name: _service(pin)}) for pin in pins)
    return "\n".join([*header, "services:", textwrap.indent(services, "  ")])


def _comment(pin: ServicePin) -> str:
    return printable(f"# {', '.join(map(str, pin.assignment.gpus)) or 'No GPU'}") + "\n"


def _block(mapping: Mapping[str, Any]) -> str:
    """Write YAML with Compose's tags, which the library's writer cannot give a list."""
    text = ""
    for key, value in mapping.items():
        name = dump([key]).removeprefix("- ").rstrip()
        if isinstance(value, _Replacing) and value.entries:
            text += f"{name}: !override\n{textwrap.indent(dump(list(value.entries)), '  ')}"
        elif isinstance(value, _Replacing):
            text += f"{name}: !reset []\n"
        elif isinstance(value, Mapping):
            text += f"{name}:\n{textwrap.indent(_block(value), '  ')}"
        else:
            text += dump({key: value})
    return text


def _service(pin: ServicePin) -> dict[str, Any]:
    service = pin.service
    names = toolkit_names(pin.assignment.gpus)
    route = pin.route if names else None
    keys: dict[str, Any] = {}
    if route is EngineRoute.RUNTIME and not service.access.has_nvidia_runtime:
        keys["runtime"] = "nvidia"
    if "gpus" in service.gpu_keys:
        keys["gpus"] = _Replacing([])
    if route is EngineRoute.CDI or "devices" in service.gpu_keys:
        cdi_names = [f"{CDI_KIND}={name}" for name in names if route is EngineRoute.CDI]
        keys["devices"] = _Replacing([*service.other_devices, *cdi_names])
    if route is EngineRoute.GPUS or "deploy" in service.gpu_keys:
        capabilities = ["gpu", *service.access.requested_capabilities]
        request = {"driver": "nvidia", "device_ids": names, "capabilities": capabilities}
        reserved = [*service.other_reservations, *([request] if route is EngineRoute.GPUS else [])]
        keys["deploy"] = {"resources": {"reservations": {"devices": _Replacing(reserved)}}}
    keys["environment"] = _variables(pin)
    if labels.GPUS in service.labels:  # gpuimg wrote the service, and the label holds its GPUs.
        keys["labels"] = {labels.GPUS: ",".join(pin.assignment.uuids)}
    return keys


def _variables(pin: ServicePin) -> dict[str, str]:
    access, assignment = pin.service.access, pin.assignment
    variables = (NO_GPUS if pin.route is EngineRoute.CDI else assignment).runtime_variables()
    if pin.route is EngineRoute.RUNTIME and access.requested_capabilities:
        variables[CAPABILITIES_VARIABLE] = ",".join(access.requested_capabilities)
    if access.privileged:  # It can open every GPU, so only CUDA can keep it to its own.
        variables[VARIABLE] = assignment.process_variables()[VARIABLE]
    elif VARIABLE in access.variables:  # The old value named other GPUs, and an override cannot always unset it.
        variables[VARIABLE] = ",".join(map(str, range(assignment.count)))
    return variables
