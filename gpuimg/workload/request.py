"""A workload as a user asks for it, before its GPUs and its image are chosen."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from graphlib import TopologicalSorter
from itertools import pairwise
from pathlib import Path
from typing import Any

from gpuimg.errors import InputError
from gpuimg.gpus.assignment import Assignment, fill_rank
from gpuimg.gpus.model import Gpu
from gpuimg.gpus.picking import Needs
from gpuimg.gpus.resolving import GpuRequest
from gpuimg.gpus.selectors import Selector
from gpuimg.image.plan.settings import ImageSettings
from gpuimg.profiles import Profile
from gpuimg.text.yaml_reader import suggest
from gpuimg.workload.options import Options
from gpuimg.workload.placement import Placement
from gpuimg.workload.ports import Port, published_ports


@dataclass(frozen=True)
class WorkloadRequest:
    profile: Profile
    selector: Selector
    options: Options
    needs: Needs = field(default_factory=Needs)
    placement: Placement = field(default_factory=Placement)  # only a cluster reads it
    group_size: int = 1  # the nodes that serve its model together; only a cluster sets it
    build: ImageSettings | None = None  # how to build its image, if that is its own
    builds_as_before: bool = False  # whether `build` has only a project, and reuses its last build's settings
    project: Path | None = None  # the folder that a command line names, even beside an image

    @property
    def name(self) -> str:
        return self.options.name or self.options.default_name(self.profile)

    @property
    def is_service(self) -> bool:
        return self.options.is_service(self.profile)

    @property
    def ports(self) -> tuple[Port, ...]:
        return published_ports(self.options.port, self.profile.port)

    def with_options(self, **changes: Any) -> "WorkloadRequest":
        return replace(self, options=replace(self.options, **changes))

    def requests(self, *_: object, **__: object) -> list["WorkloadRequest"]:
        """Return itself in a list, so that it can stand in for a WorkloadsFile."""
        return [self]

    def with_unique_name(self) -> "WorkloadRequest":
        """Give an unnamed command a random suffix, so that several can run at once. A service keeps its name."""
        is_lasting = self.options.name or self.is_service
        return self.with_options(name=self.name if is_lasting else f"{self.name}-{os.urandom(3).hex()}")

    def gpu_request(self, *, each: bool = False) -> GpuRequest:
        return GpuRequest(self.selector, self.needs, share=self.options.share, each=each, name=self.name)

    def for_each(self, gpus: Sequence[Gpu]) -> list[tuple["WorkloadRequest", Assignment]]:
        """Split it into NAME-0, NAME-1 and so on, one for each GPU, with rising ports and placeholders filled in."""
        options, parts = self.options, []
        for port, following in pairwise(sorted(port.host for port in self.ports)):
            if following - port < len(gpus):
                problem = f"Port {port} counts up for each GPU, and would reach {following}."
                raise InputError(problem, "Move one further away with HOST:PORT.")
        for rank, gpu in enumerate(gpus):
            filled = partial(fill_rank, rank=rank, count=len(gpus), gpu=gpu)
            ranked = self.with_options(
                name=f"{self.name}-{rank}",
                port=tuple(str(replace(port, host=port.host + rank)) for port in self.ports),
                args=tuple(map(filled, options.args)),
                env={name: filled(value) for name, value in options.env.items()},
                volumes=tuple(map(filled, options.volumes)),
                data=options.data and filled(options.data),
            )
            parts.append((ranked, Assignment((gpu,))))
        return parts


def _raise(_: str, error: InputError) -> None:
    raise error


def request_workload(
    profile: Profile,
    selector: Selector,
    options: Options,
    complain: Callable[[str, InputError], None] = _raise,
    **more: Any,
) -> WorkloadRequest:
    """Make a request. `complain` is told of each setting that the profile cannot honour, by its key."""
    options.check()
    for key, clash in options.clashes(profile, on_gpu=selector.kind != "none"):
        complain(key, clash)
    return WorkloadRequest(profile, selector, options, **more)


def start_order(requests: Sequence[WorkloadRequest], only: str | None = None) -> list[WorkloadRequest]:
    """Sort requests by their dependencies, or pick the one named `only`. Raises CycleError."""
    by_name = {request.name: request for request in requests}
    if only and only not in by_name:
        raise InputError(f"The file has no workload {only!r}.", suggest(only, list(by_name)))
    graph: TopologicalSorter[str] = TopologicalSorter(dict.fromkeys(by_name, ()))
    for request in requests:
        graph.add(request.name, *request.options.after)
    return [by_name[name] for name in graph.static_order() if name in by_name and only in (None, name)]
