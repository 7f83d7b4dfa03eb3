"""Picking GPUs and reserving them in one atomic step.

A process holds a GPU by its lock, and an active container by its label. The process that starts a container adds it to
the engine's record and keeps the lock until it runs, so the GPU is held throughout the hand-over.
"""

import os
import random
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property

from gpuimg.engine.client import Container, Engine
from gpuimg.engine.listing import GpuContainers
from gpuimg.findings import Notify
from gpuimg.gpus.assignment import NO_GPUS, Assignment
from gpuimg.gpus.container_holders import OVERRIDE, EngineRecord, Survey, refresh_record
from gpuimg.gpus.foreign import ForeignContainers
from gpuimg.gpus.locks import Holder, Lock, machine_lock, process_holders
from gpuimg.gpus.model import Gpu
from gpuimg.gpus.picking import BusyError, users_of
from gpuimg.gpus.resolving import GpuRequest, GpuSource, resolve
from gpuimg.gpus.waiting import QueuePosition

# Lists the reservations that this process inherited. It may reserve their GPUs again.
INHERITED = "GPUIMG_RESERVATION"


@dataclass(frozen=True)
class Reservation:
    """GPUs that are held until `release`, the end of a `with` block, or the end of the process."""

    assignment: Assignment = NO_GPUS
    locks: tuple[Lock, ...] = ()  # one for each GPU, so that each can go back alone
    engine: GpuContainers | None = None  # set if the GPUs are for its containers

    @property
    def gpus(self) -> tuple[Gpu, ...]:
        return self.assignment.gpus

    @property
    def variables(self) -> dict[str, str]:
        """The environment variable that tells a child process that it inherits this reservation."""
        return {INHERITED: ",".join([*inherited(), *(lock.id for lock in self.locks)])}

    def split(self) -> list["Reservation"]:
        pairs = zip(self.gpus, self.locks, strict=True)
        return [Reservation(Assignment((gpu,)), (lock,), self.engine) for gpu, lock in pairs]

    def release(self) -> None:
        """Release the locks. A process or container that was started under them keeps its GPUs."""
        for lock in self.locks:
            lock.release()
        if self.engine and self.locks:
            refresh_record(self.engine)

    def __enter__(self) -> "Reservation":
        return self

    def __exit__(self, *_: object) -> None:
        self.release()


def reserve(
    requests: Sequence[GpuRequest],
    read_source: Callable[[], GpuSource],
    engine: Engine | None = None,
    *,
    replacing: Collection[str] = (),
    notify: Notify = lambda _: None,
) -> list[Reservation]:
    """Resolve the requests and hold their GPUs: all of them, or none.

    `read_source` is called for each attempt. Give `engine` if the GPUs are for its containers. The containers of that
    engine, or else of the user's default one, count as holders, except those named in `replacing`.
    Raises BusyError if the GPUs are taken and no request is to wait.
    """
    if all(request.selector.kind == "none" for request in requests):
        return [Reservation() for _ in requests]
    with closing(Reserver(requests, engine, replacing, notify)) as reserver:
        return reserver.reserve(read_source)


class Reserver:
    """One command's attempts to reserve GPUs. It keeps its place in the queue between attempts."""

    def __init__(
        self, requests: Sequence[GpuRequest], engine: Engine | None, replacing: Collection[str], notify: Notify
    ) -> None:
        self._requests = requests
        self._engine = engine
        self._replacing = replacing
        self._notify = notify
        self._queue = QueuePosition()
        self._last_warning: str | None = None
        self._foreign: dict[str, list[str]] = {}  # as in GpuSource, at the last attempt

    def reserve(self, read_source: Callable[[], GpuSource]) -> list[Reservation]:
        """Attempt once, or until it succeeds if a request is to wait."""
        wait = any(request.wait for request in self._requests)
        announced = False
        while True:
            try:
                reservations = self.attempt(read_source(), stay_in_queue=wait)
            except BusyError as error:
                if not wait:
                    sharing = all(request.share for request in self._requests)
                    advice = "Add --wait." if sharing else "Add --wait to queue, or --share to run alongside."
                    raise BusyError(error.problem, f"{error.fix}\n{advice}".strip()) from None
                if not announced:
                    self._notify(f"Waiting. {error}")
                    announced = True
                time.sleep(random.uniform(0.3, 1.0))  # Jitter keeps waiters from polling at the same moment.
            else:
                self._mention_other_programs(reservations)
                return reservations

    def attempt(self, source: GpuSource, *, stay_in_queue: bool) -> list[Reservation]:
        """Make one attempt. Raises BusyError if the GPUs are taken."""
        try:
            if not self._replacing:  # Fail before querying the engine if processes already hold the GPUs.
                self._choose(source, process_holders())
            survey = self._survey()
            foreign = ForeignContainers.among(survey.listed, self._containers, source.inventory)
            self._foreign = names_by_gpu(foreign.holders)
            return self._take(replace(source, foreign=self._foreign), survey)
        except BusyError:
            if stay_in_queue:
                self._queue.join(self._requests, source)
            raise

    def close(self) -> None:
        self._queue.leave()

    @cached_property
    def _containers(self) -> GpuContainers:
        return GpuContainers(self._engine)

    def _survey(self) -> Survey:
        survey = Survey.take(self._containers)
        if survey.warning and survey.warning != self._last_warning:
            self._notify(survey.warning)
        self._last_warning = survey.warning
        if survey.may_hide_holders and not all(request.share for request in self._requests):
            fix = f"Have someone who can reach the engine run `gpuimg gpus`, which records what it holds.\n{OVERRIDE}"
            raise BusyError("No GPU is known to be free while the engine is silent.", fix)
        return survey

    def _take(self, source: GpuSource, survey: Survey) -> list[Reservation]:
        with machine_lock():
            survey.save()
            processes = process_holders(tidy=True)
            containers = survey.holders(processes)
            waiters = self._queue.promised(source, by_gpu([*containers, *processes]))
            try:
                assignments = self._choose(source, [*containers, *processes, *waiters])
            except BusyError as error:
                if any(holder.unconfirmed for holder in containers):
                    raise BusyError(error.problem, f"{error.fix}\n{OVERRIDE}".strip()) from None
                raise
            self._queue.leave()
            engine = self._containers if self._engine else None
            pairs = zip(self._requests, assignments, strict=True)
            return [_hold(request.name, assignment, engine) for request, assignment in pairs]

    def _choose(self, source: GpuSource, holders: Sequence[Holder]) -> list[Assignment]:
        own = inherited()
        others = [holder for holder in holders if holder.id not in own]
        return _resolve_free(self._requests, with_holders(source, others, self._replacing))

    def _mention_other_programs(self, reservations: Sequence[Reservation]) -> None:
        alone = [held for request, held in zip(self._requests, reservations, strict=True) if not request.share]
        for gpu in (gpu for held in alone for gpu in held.gpus):
            if gpu.in_use:
                self._notify(f"{gpu} is also in use by {users_of(gpu)}.")
            elif gpu.uuid in self._foreign:
                self._notify(f"{gpu} is also given to {', '.join(self._foreign[gpu.uuid])}.")


def keep_gpus_of(container: Container, engine: Engine) -> Reservation:
    """Hold a container's GPUs for it, so that it can be stopped and started again."""
    with machine_lock():
        return _hold(container.name, Assignment(tuple(map(Gpu, container.gpus))), GpuContainers(engine))


def _hold(name: str, assignment: Assignment, engine: GpuContainers | None) -> Reservation:
    """Lock the GPUs, and enter them in the record of the engine that they are for. Call it under `machine_lock`."""
    locks = {uuid: Lock(name, uuid) for uuid in assignment.uuids}
    if engine and locks:
        EngineRecord(engine.address).add(Holder("container", lock.id, name, (uuid,)) for uuid, lock in locks.items())
    return Reservation(assignment, tuple(locks.values()), engine)


def inherited() -> list[str]:
    return list(filter(None, os.environ.get(INHERITED, "").split(",")))


def with_holders(source: GpuSource, holders: Sequence[Holder], replacing: Collection[str] = ()) -> GpuSource:
    """Add holders to a source. The containers named in `replacing` count as about to free their GPUs."""
    leaving = [holder for holder in holders if holder.kind == "container" and holder.name in replacing]
    return replace(
        source,
        inventory=source.inventory.with_idle(by_gpu(leaving)),
        holders=names_by_gpu(holder for holder in holders if holder not in leaving),
        current={holder.name: holder.gpus for holder in leaving},
    )


def _resolve_free(requests: Sequence[GpuRequest], source: GpuSource) -> list[Assignment]:
    """Resolve the requests, and refuse GPUs that others hold. A workload may keep those that it already has."""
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


def all_holders(engine: Engine | None) -> list[Holder]:
    """Who holds GPUs now: processes, and the containers of `engine`."""
    return surveyed_holders(Survey.take(GpuContainers(engine))) if engine else process_holders()


def surveyed_holders(survey: Survey) -> list[Holder]:
    """The survey's containers, and the processes. A container that is just taking over from its lock counts once."""
    processes = process_holders()
    containers = survey.holders(processes)
    started = {(holder.name, uuid) for holder in containers for uuid in holder.gpus}
    others = [holder for holder in processes if any((holder.name, gpu) not in started for gpu in holder.gpus)]
    return containers + others


def names_by_gpu(holders: Iterable[Holder]) -> dict[str, list[str]]:
    """The holders of each UUID, as messages name them."""
    return {uuid: list(map(str, its_holders)) for uuid, its_holders in by_gpu(holders).items()}


def by_gpu(holders: Iterable[Holder]) -> dict[str, list[Holder]]:
    """The holders of each UUID."""
    found: dict[str, list[Holder]] = {}
    for holder in holders:
        for uuid in holder.gpus:
            found.setdefault(uuid, []).append(holder)
    return found
