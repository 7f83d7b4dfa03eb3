"""The checks of a local image: its kernels, its CPU platform and what it asks of the driver."""

import operator
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from gpuimg import labels
from gpuimg.cuda.toolkits import compatibility_floor, min_driver
from gpuimg.cuda.version import Version
from gpuimg.errors import GpuimgError, InputError
from gpuimg.findings import Finding
from gpuimg.gpus.model import Gpu
from gpuimg.kernels import Report, inspect_image, judge
from gpuimg.workload.model import Workload
from gpuimg.workload.official import official_of

if TYPE_CHECKING:
    from gpuimg.engine.client import Engine, Image

_CONDITION = re.compile(r"(cuda|driver|arch|brand)(>=|<=|!=|=|>|<)(\S+)")
_COMPARE = {
    ">=": operator.ge,
    "<=": operator.le,
    "!=": operator.ne,
    "=": operator.eq,
    ">": operator.gt,
    "<": operator.lt,
}


def check_image(
    engine: "Engine", image: "Image", workload: Workload, notify: Callable[[str], None], *, enforced: bool = True
) -> Iterator[Finding]:
    """`enforced` says whether the GPUs' route holds the image to its NVIDIA_REQUIRE_CUDA; CDI does not."""
    if image.architecture and image.architecture != engine.architecture:
        cause = f"{workload.image} is made for {image.architecture}, and the engine's CPU is {engine.architecture}."
        fix = f"Pull or build it for linux/{engine.architecture}."
        # Without a GPU it may run under emulation.
        yield Finding("wrong-platform", "error" if workload.gpus else "warning", cause, fix)
    yield from dict.fromkeys(check_requirement(image, workload, enforced=enforced))
    if not official_of(workload) and any(gpu.arch for gpu in workload.gpus):
        try:
            report = inspect_image(engine, image.id, lambda text: notify(text.replace(image.id, workload.image)))
        except GpuimgError as error:
            yield Finding("kernels-unread", "warning", f"The image's kernels were not checked. {error.problem}")
        else:
            yield from check_kernels(report, workload)


def check_kernels(report: Report, workload: Workload) -> Iterator[Finding]:
    if not report.libraries and not report.skipped:
        return
    for gpu in {(gpu.arch, gpu.driver): gpu for gpu in workload.gpus}.values():
        if gpu.arch and (finding := judge(report, gpu.arch, gpu.driver, profile=workload.profile.source).finding):
            yield replace(finding, cause=f"{workload.image} on {gpu}, which is {gpu.arch}: {finding.cause}")


def check_requirement(image: "Image", workload: Workload, *, enforced: bool) -> Iterator[Finding]:
    env = {**image.env, **workload.env}
    required = env.get("NVIDIA_REQUIRE_CUDA", "")
    waived = env.get("NVIDIA_DISABLE_REQUIRE", "").lower() in ("1", "t", "true")
    fix = "Upgrade the driver, or use an image for an older CUDA; `gpuimg build` chooses one that this driver runs."
    cuda = _cuda_of(image) if waived or not required.strip() else None
    for gpu in workload.gpus:
        met = True if waived or not required.strip() else meets(required, gpu)
        if gpu.driver and met is not True:
            certain = met is False and enforced
            outcome = "NVIDIA's runtime will refuse it" if certain else "it may not run"
            cause = f"{workload.image} requires {required.split()[0]}, which driver {gpu.driver} lacks: {outcome}."
            yield Finding("driver-too-old", "error" if certain else "warning", cause, fix)
        elif gpu.driver and cuda and gpu.driver < (floor := compatibility_floor(cuda)):
            cause = f"{workload.image} holds CUDA {cuda}, which needs driver {floor}; the machine has {gpu.driver}."
            yield Finding("driver-too-old", "error" if labels.CUDA in image.labels else "warning", cause, fix)


def meets(requirement: str, gpu: Gpu) -> bool | None:
    """Whether a GPU meets NVIDIA_REQUIRE_CUDA, where a space means or and a comma and. None if it cannot be told."""

    def combined(answers: Iterable[bool | None], decisive: bool) -> bool | None:
        found = set(answers)
        return decisive if decisive in found else None if None in found else not decisive

    return combined(
        (combined((_holds(part, gpu) for part in choice.split(",") if part), False) for choice in requirement.split()),
        True,
    )


def _holds(condition: str, gpu: Gpu) -> bool | None:
    match = _CONDITION.fullmatch(condition)
    if not match:
        return None
    subject, compare, value = match[1], _COMPARE[match[2]], match[3]
    if subject == "brand":
        return _is_brand(gpu, value.lower()) if match[2] == "=" else None
    known = gpu.arch if subject == "arch" else gpu.driver
    with suppress(InputError):
        if known and (subject != "cuda" or match[2] == ">="):
            wanted = Version.parse(value)
            return bool(compare(Version.parse(str(known)), min_driver(wanted) if subject == "cuda" else wanted))
    return None


def _is_brand(gpu: Gpu, brand: str) -> bool | None:
    """Only consumer cards' names give their brand away. Every image that lists brands lists all the professional."""
    name = (gpu.name or "").lower()
    if consumer := next((word for word in ("geforce", "titan") if word in name), None):
        return brand.startswith(consumer)
    return True if name and brand == "tesla" else None


def _cuda_of(image: "Image") -> Version | None:
    with suppress(InputError):
        return Version.parse(image.labels.get(labels.CUDA) or image.env.get("CUDA_VERSION", ""))
    return None
