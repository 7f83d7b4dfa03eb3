"""Picking GPUs and holding them, in one step that no other gpuimg can come between.

A process holds by its lock, and a container by its label while it is active. Whoever starts a container keeps the
lock at least until then. Locks are always read before labels, so the hand-over is never missed.
"""

import os
import random
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from gpuimg import labels
from gpuimg.engine.client import NoEngineError
from gpuimg.engine.listing import ContainerLister, DefaultEngine
from gpuimg.findings import Notify
from gpuimg.gpus.assignment import NO_GPUS, Assignment
from gpuimg.gpus.locks import Holder, Lock, process_holders, turn
from gpuimg.gpus.model import Gpu
from gpuimg.gpus.picking import BusyError, users_of
from gpuimg.gpus.resolving import GpuRequest, GpuSource, resolve

# The reservations that this process runs under. Their GPUs are its own to hand out again.
INHERITED = "GPUIMG_RESERVATION"


@dataclass(frozen=True)
class Reservation:
    """GPUs that are held until `release`, the end of a `with` block, or the end of the process."""

    assignment: Assignment = NO_GPUS
    locks: tuple[Lock, ...] = ()  # one for each GPU, so that each can go back alone

    @property
    def gpus(self) -> tuple[Gpu, ...]:
        return self.assignment.gpus

    @property
    def variables(self) -> dict[str, str]:
        """What tells a child process that it runs under this reservation."""
        return {INHERITED: ",".join([*inherited(), *(lock.id for lock in self.locks)])}

    def split(self) -> list["Reservation"]:
        return [Reservation(Assignment((gpu,)), (lock,)) for gpu, lock in zip(self.gpus, self.locks, strict=True)]

    def release(self) -> None:
        for lock in self.locks:
            lock.release()

    def __enter__(self) -> "Reservation":
        return self

    def __exit__(self, *_: object) -> None:
        self.release()


def reserve(
    requests: Sequence[GpuRequest],
    read_source: Callable[[], GpuSource],
    engine: ContainerLister | None = None,
    *,
    replacing: Collection[str] = (),
    notify: Notify = lambda _: None,
) -> list[Reservation]:
    """Resolve the requests and hold their GPUs: all of them, or none.

    `read_source` is called for each attempt. The containers of `engine`, by default the user's, count as holders,
    apart from those named in `replacing`. Raises BusyError if the GPUs are taken and no request is to wait.
    """
    if all(request.selector.kind == "none" for request in requests):
        return [Reservation() for _ in requests]
    engine = engine or DefaultEngine()
    announced = False
    while True:
        try:
            reservations = try_to_reserve(requests, read_source(), engine, replacing)
        except BusyError as error:
            if not any(request.wait for request in requests):
                sharing = all(request.share for request in requests)
                advice = "Add --wait." if sharing else "Add --wait to queue, or --share to run alongside."
                raise BusyError(error.problem, f"{error.fix}\n{advice}".strip()) from None
            if not announced:
                notify(f"Waiting. {error}")
                announced = True
            time.sleep(random.uniform(0.3, 1.0))  # Uneven, so that many waiters do not ask in step.
        else:
            alone = [held for request, held in zip(requests, reservations, strict=True) if not request.share]
            for gpu in (gpu for held in alone for gpu in held.gpus if gpu.in_use):
                notify(f"{gpu} is also in use by {users_of(gpu)}.")
            return reservations


def try_to_reserve(
    requests: Sequence[GpuRequest],
    source: GpuSource,
    engine: ContainerLister,
    replacing: Collection[str] = (),
) -> list[Reservation]:
    """Make one attempt. Raises BusyError if the GPUs are taken."""
    with turn():
        processes = [holder for holder in process_holders(tidy=True) if holder.id not in inherited()]
        if not replacing:
            _resolve_free(requests, with_holders(source, processes))  # While locks alone say no, spare the engine.
        source = with_holders(source, [*container_holders(engine), *processes], replacing)
        return [
            Reservation(assignment, tuple(Lock(request.name, uuid) for uuid in assignment.uuids))
            for request, assignment in zip(requests, _resolve_free(requests, source), strict=True)
        ]


def inherited() -> list[str]:
    return list(filter(None, os.environ.get(INHERITED, "").split(",")))


def with_holders(source: GpuSource, holders: Sequence[Holder], replacing: Collection[str] = ()) -> GpuSource:
    """Add holders to a source. The containers named in `replacing` count as about to free their GPUs."""
    leaving = [holder for holder in holders if holder.kind == "container" and holder.name in replacing]
    staying = by_gpu(holder for holder in holders if holder not in leaving)
    return replace(
        source,
        inventory=source.inventory.with_idle(by_gpu(leaving)),
        holders={uuid: list(map(str, its_holders)) for uuid, its_holders in staying.items()},
        current={holder.name: holder.gpus for holder in leaving},
    )


def _resolve_free(requests: Sequence[GpuRequest], source: GpuSource) -> list[Assignment]:
    """Resolve, and refuse GPUs that others hold. Those that a workload has already stay its own."""
    assignments = resolve(requests, source)
    refusals = [
        f"{gpu} is held by {source.holders[gpu.uuid][0]}."
        for request, assignment in zip(requests, assignments, strict=True)
        for gpu in assignment.gpus
        if gpu.uuid in source.holders and not request.share and gpu.uuid not in source.current.get(request.name, ())
    ]
    if refusals:
        raise BusyError("\n".join(refusals))
    return assignments


def all_holders(engine: ContainerLister | None) -> list[Holder]:
    """Who holds GPUs now. A container that is just taking over from its lock counts once."""
    processes = process_holders()
    containers = container_holders(engine)
    started = {(holder.name, uuid) for holder in containers for uuid in holder.gpus}
    others = [holder for holder in processes if any((holder.name, gpu) not in started for gpu in holder.gpus)]
    return containers + others


def container_holders(engine: ContainerLister | None) -> list[Holder]:
    try:
        containers = engine.containers({labels.GPUS: None}) if engine else []
    except NoEngineError:  # Its containers went with it, and a queue of processes need not.
        return []
    return [Holder("container", found.id, found.name, found.gpus) for found in containers if found.active]


def by_gpu(holders: Iterable[Holder]) -> dict[str, list[Holder]]:
    """The holders of each UUID."""
    found: dict[str, list[Holder]] = {}
    for holder in holders:
        for uuid in holder.gpus:
            found.setdefault(uuid, []).append(holder)
    return found
