"""What the servers of Hugging Face models share: reading the model's shape, and splitting it over several GPUs."""

import math
from dataclasses import replace
from pathlib import Path

from gpuimg.findings import Finding
from gpuimg.workload import hub
from gpuimg.workload.model import Workload
from gpuimg.workload.model_shape import Shape, shape_of_folder, shape_on_hub

TENSOR, PIPELINE, DATA = "--tensor-parallel-size", "--pipeline-parallel-size", "--data-parallel-size"


def read_shape(workload: Workload, *, quick: bool) -> Shape | None:
    model = workload.model or ""
    if folder := on_host(workload, model):
        return shape_of_folder(folder)
    if quick and has_default_model(workload) and workload.gpus_in_group == 1:
        return None
    return shape_on_hub(model, token=workload.secret_values.get(hub.TOKEN) or hub.hub_token())


def split_over_gpus(workload: Workload) -> Workload:
    """Add the largest tensor-parallel size that the model and one node allow, and pipeline stages for the rest."""
    gpus, shape = workload.gpus_in_group, workload.model_shape
    if gpus < 2:
        return workload
    tensor = _tensor_size(workload.gpu_count, shape)
    sizes = [TENSOR, str(tensor), *([PIPELINE, str(gpus // tensor)] if tensor < gpus else [])]
    findings = list(workload.findings)
    if not shape and tensor > 1:
        cause = f"Cannot read the config of {workload.model}, so {TENSOR} {tensor} is a guess."
        fix = f"If the model refuses it, add: -- {PIPELINE} {gpus}"
        findings.append(Finding(f"{workload.profile.app}-heads-unknown", "info", cause, fix))
    return replace(workload, args=(*workload.args, *sizes), findings=tuple(findings))


def on_host(workload: Workload, path: str) -> Path | None:
    """Translate a path in the container to the host, if it is in a mounted folder."""
    for mount in workload.mounts:
        if mount.from_host and f"{path}/".startswith(f"{mount.target}/"):
            return Path(mount.source + path.removeprefix(mount.target))
    return None


def has_default_model(workload: Workload) -> bool:
    return bool(workload.profile.model and workload.model == workload.profile.model.default)


def _tensor_size(gpus: int, shape: Shape | None) -> int:
    if not shape:
        return math.gcd(gpus, 8)  # Nearly every model's head counts allow these.
    return max(size for size in range(1, gpus + 1) if gpus % size == 0 and shape.splits_into(size))
