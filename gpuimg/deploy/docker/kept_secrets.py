"""Carrying secrets over an update that does not give them again.

Their values are only in the container, and pass to its successor. Their names are also recorded in an empty volume,
so that after `stop` a file's workload does not start without them.
"""

import hashlib
import os
from dataclasses import replace

from gpuimg import labels
from gpuimg.deploy.docker.spec import ContainerSpec
from gpuimg.engine.client import Container, Engine
from gpuimg.errors import GpuimgError
from gpuimg.workload import hub
from gpuimg.workload.model import Workload


def take_from(predecessor: Container, spec: ContainerSpec) -> ContainerSpec:
    """Fill in the secrets that have no value now from the container that is replaced."""
    workload, given = spec.workload, spec.secrets
    token = workload.profile.token
    if token not in (spec.asked or workload).secret_values and not os.environ.get(token):
        given.pop(token, None)  # It was generated just now, and the running container's should stay.
    kept = {name: value for name in workload.secrets if name not in given and (value := predecessor.env.get(name))}
    return replace(spec, workload=replace(workload, secret_values={**workload.secret_values, **kept}))


def check_none_dropped(engine: Engine, spec: ContainerSpec) -> None:
    workload = spec.workload
    dropped = [name for name in _recorded(engine, workload) if name in workload.secrets and name not in spec.secrets]
    if dropped:
        raise GpuimgError(
            f"{workload.name} last ran with {' and '.join(dropped)}, and would now start without.",
            f"Export it again. To do without it, set it to nothing: export {dropped[0]}=",
        )


def record_names(engine: Engine, spec: ContainerSpec) -> None:
    """Record the names of the secrets of a file's workload, except HF_TOKEN, whose loss leaves nothing unguarded."""
    workload = spec.workload
    names = sorted(name for name, value in spec.secrets.items() if value and name != hub.TOKEN)
    if workload.file and names != _recorded(engine, workload):
        engine.remove_volume(_record(workload))
        if names:
            marks = {labels.FORMAT: labels.FORMAT_VERSION, labels.OWNER: str(workload.file)}
            engine.create_volume(_record(workload), marks | {labels.SECRETS: ",".join(names)})


def _recorded(engine: Engine, workload: Workload) -> list[str]:
    record = engine.volume(_record(workload)) if workload.file else None
    return record.labels[labels.SECRETS].split(",") if record else []


def _record(workload: Workload) -> str:
    digest = hashlib.sha256(os.fsencode(workload.file or "")).hexdigest()[:8]
    return f"gpuimg.secrets.{workload.name}.{digest}"
