"""Resolving selectors to GPUs. Every command calls `resolve`, which does no I/O and reserves nothing."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace

from gpuimg.errors import InputError
from gpuimg.gpus.assignment import NO_GPUS, Assignment
from gpuimg.gpus.model import Gpu, Inventory, listing, require_uuids
from gpuimg.gpus.picking import Needs, pick, suitable
from gpuimg.gpus.selectors import Selector, describe_choices


@dataclass(frozen=True)
class GpuRequest:
    selector: Selector
    needs: Needs = field(default_factory=Needs)
    wait: bool = False
    share: bool = False
    each: bool = False  # one job to a GPU, so they need not work together
    name: str = ""  # of the workload, as others will see it
    pinned: bool = True  # False for a report or a build, which need no UUID
    node: str | None = None  # restricts the search to one node of a cluster


@dataclass(frozen=True)
class GpuSource:
    """What is known of a machine's or a cluster's GPUs at one moment."""

    inventory: Inventory = field(default=Inventory(()))
    gap: str = ""  # why the inventory may lack the GPUs meant; full UUIDs then pass unchecked
    holders: Mapping[str, Sequence[str]] = field(default_factory=dict)  # by UUID, without the workloads being resolved
    current: Mapping[str, Sequence[str]] = field(default_factory=dict)  # the UUIDs that each workload already has
    scheduler_picks: bool = False  # `auto` stays a count
    foreign: Mapping[str, Sequence[str]] = field(default_factory=dict)  # by UUID, containers that gpuimg did not start

    def on(self, node: str) -> "GpuSource":
        """Keep only the GPUs of one node of a cluster."""
        inventory = Inventory(tuple(gpu for gpu in self.inventory if gpu.node == node), f"the node {node}")
        return replace(self, inventory=inventory, gap=self.gap if inventory.gpus else f"{node} publishes no UUIDs.")


Blame = Callable[[str], AbstractContextManager[None]]
_Neighbours = Mapping[str, Sequence[GpuRequest]]  # the requests that have been given each UUID so far


@contextmanager
def _name_in_errors(name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {error.problem}", error.fix) from error


def resolve(requests: Sequence[GpuRequest], source: GpuSource, blame: Blame | None = None) -> list[Assignment]:
    """Assign GPUs to workloads that are to run side by side.

    Named GPUs are settled first, so that `auto` takes what is left. A named GPU is assigned even if it is held:
    whether to refuse or to queue is the caller's business. Each request is resolved inside `blame(its name)`.
    """
    if len(requests) == 1 and not blame:
        return [_assign(requests[0], source, {})]
    assignments = dict.fromkeys((request.name for request in requests), NO_GPUS)
    neighbours: dict[str, list[GpuRequest]] = defaultdict(list)
    for request in sorted(requests, key=lambda it: (it.selector.kind == "auto", it.name not in source.current)):
        with (blame or _name_in_errors)(request.name):
            assignments[request.name] = _assign(request, source, neighbours)
        for uuid in filter(None, assignments[request.name].uuids):
            neighbours[uuid].append(request)
    return list(assignments.values())


def _assign(request: GpuRequest, source: GpuSource, neighbours: _Neighbours) -> Assignment:
    if request.selector.kind == "none":
        return NO_GPUS
    if request.selector.kind == "auto" and source.scheduler_picks:
        return Assignment(left_to_scheduler=1 if request.each else request.selector.count)
    assignment = Assignment(_find(request, source.on(request.node) if request.node else source, neighbours))
    if request.pinned:
        require_uuids(assignment.gpus, source.inventory.source)
    if not request.each:
        _check_together(assignment)
    for gpu in () if request.share else assignment.gpus:
        if rivals := [other.name for other in neighbours.get(gpu.uuid, ()) if not other.share]:
            raise InputError(f"{gpu} is {rivals[0]}'s too.", "Choose another, or add `share: true` to one of them.")
    return assignment


def _find(request: GpuRequest, source: GpuSource, neighbours: _Neighbours) -> tuple[Gpu, ...]:
    selector, inventory = request.selector, source.inventory
    if source.gap and (unchecked := selector.without_inventory()):
        return unchecked
    if source.gap and (selector.depends_on_machine or not inventory.gpus):
        fix = "Give full UUIDs, or save the machine's `nvidia-smi -L` and pass the file with --inventory."
        raise InputError(f"Cannot tell which GPU {str(selector)!r} is. {source.gap}", fix)
    if selector.kind == "named":
        gpus = selector.look_up(inventory)
        for gpu in gpus:
            if unmet := request.needs.unmet_by(gpu):
                raise InputError(f"{gpu} {unmet}.", "Name another GPU, or let --gpu auto choose.")
        return gpus
    if not inventory.usable:
        raise InputError(f"There is no usable GPU in {inventory.source}.", describe_choices(inventory))
    if selector.kind == "all":
        return tuple(suitable(inventory.usable, request.needs))
    return _pick(request, source, neighbours)


def _pick(request: GpuRequest, source: GpuSource, neighbours: _Neighbours) -> tuple[Gpu, ...]:
    """Pick GPUs for `auto`, preferring the current ones if they still qualify."""

    def is_for_a_neighbour(gpu: Gpu) -> str | None:
        return f"is for {neighbours[gpu.uuid][0].name}" if gpu.uuid in neighbours else None

    needs = request.needs if request.share else request.needs.with_objection(is_for_a_neighbour)
    usable = {gpu.uuid: gpu for gpu in source.inventory.usable}
    current = source.current.get(request.name, ())
    kept = tuple(usable[uuid] for uuid in current if uuid in usable and not needs.reason_to_skip(usable[uuid]))
    if len(kept) == request.selector.count:
        return kept

    users = {uuid: [*source.holders.get(uuid, ()), *(it.name for it in neighbours.get(uuid, ()))] for uuid in usable}
    # In this order, jobs that share spread out even before they have taken any memory.
    candidates = sorted(source.inventory.usable, key=lambda gpu: (gpu.uuid not in current, len(users[gpu.uuid])))
    held = {uuid: ", ".join(names) for uuid, names in users.items() if names}
    count = request.selector.count
    together = not request.each
    return pick(candidates, count, needs, held=held, foreign=source.foreign, share=request.share, together=together)


def _check_together(assignment: Assignment) -> None:
    """Refuse GPUs that one process cannot use at once."""
    if len(assignment.nodes) > 1:
        raise InputError(
            f"The GPUs are on different nodes ({', '.join(assignment.nodes)}), and a workload runs on one.",
            f"Choose GPUs of one node:\n{listing(assignment.gpus)}",
        )
    if len({gpu.is_mig for gpu in assignment.gpus}) > 1:
        raise InputError(
            "One process cannot use whole GPUs and MIG devices together: CUDA would drop some silently.",
            "Name GPUs of one kind, or start one job on each with --each.",
        )
