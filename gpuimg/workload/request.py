"""A workload as a user asks for it, before its GPUs and its image are chosen."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from gpuimg.errors import InputError
from gpuimg.gpus.assignment import Assignment
from gpuimg.gpus.picking import Needs
from gpuimg.gpus.resolving import GpuRequest
from gpuimg.gpus.selectors import Selector
from gpuimg.profiles import Profile
from gpuimg.text.yaml_reader import suggest
from gpuimg.workload.image_choice import ImageChoice
from gpuimg.workload.options import Options


@dataclass(frozen=True)
class WorkloadRequest:
    profile: Profile
    selector: Selector
    options: Options
    needs: Needs = field(default_factory=Needs)

    @property
    def name(self) -> str:
        return self.options.name or self.profile.name

    def with_options(self, **changes: Any) -> "WorkloadRequest":
        return replace(self, options=replace(self.options, **changes))

    def gpu_request(self, images: ImageChoice | None = None, *, wait: bool = False, each: bool = False) -> GpuRequest:
        """Make the request for `resolve`. With `images`, `auto` passes over a GPU that none of them serves."""
        needs = self.needs.objecting(images.objection) if images and self.selector.kind == "auto" else self.needs
        return GpuRequest(self.selector, needs, wait, self.options.share, each, self.name)


Asked = WorkloadRequest | Path  # the one workload of a command line, or a gpuimg.yaml


def pair_up(
    requests: Sequence[WorkloadRequest], assignments: Sequence[Assignment], only: str | None = None
) -> list[tuple[WorkloadRequest, Assignment]]:
    """Pair each request with its assignment, or `only` the request of that name."""
    names = [request.name for request in requests]
    if only and only not in names:
        raise InputError(f"The file has no workload {only!r}.", suggest(only, names))
    return [pair for pair in zip(requests, assignments, strict=True) if only in (None, pair[0].name)]
