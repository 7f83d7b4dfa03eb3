"""Picking GPUs and holding them, in one step that no other gpuimg can come between.

A process holds by its lock, and a container by its label while it is active. Whoever starts a container keeps the
lock at least until then. Locks are always read before labels, so the hand-over is never missed.
"""

import os
import random
import time
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field

from gpuimg import labels
from gpuimg.engine.client import Engine, NoEngineError
from gpuimg.engine.listing import Glance
from gpuimg.gpus.locks import Holder, Lock, process_holders, turn
from gpuimg.gpus.model import Gpu, Inventory
from gpuimg.gpus.picking import BusyError, Needs, pick, users_of
from gpuimg.gpus.selectors import Selector

# The reservations that this process runs under. Their GPUs are its own to hand out again.
INHERITED = "GPUIMG_RESERVATION"

Notify = Callable[[str], None]


@dataclass(frozen=True)
class GpuRequest:
    selector: Selector
    needs: Needs = field(default_factory=Needs)
    wait: bool = False
    share: bool = False
    each: bool = False  # one job to a GPU, so they need not be alike


@dataclass(frozen=True)
class Reservation:
    """GPUs that are held until `release`, the end of a `with` block, or the end of the process."""

    gpus: tuple[Gpu, ...] = ()
    locks: tuple[Lock, ...] = ()  # one for each GPU, so that each can go back alone

    @property
    def variables(self) -> dict[str, str]:
        """What tells a child process that it runs under this reservation."""
        return {INHERITED: ",".join([*inherited(), *(lock.id for lock in self.locks)])}

    def split(self) -> list["Reservation"]:
        return [Reservation((gpu,), (lock,)) for gpu, lock in zip(self.gpus, self.locks, strict=True)]

    def release(self) -> None:
        for lock in self.locks:
            lock.release()

    def __enter__(self) -> "Reservation":
        return self

    def __exit__(self, *_: object) -> None:
        self.release()


def reserve(
    request: GpuRequest,
    name: str,
    read_inventory: Callable[[], Inventory],
    engine: Engine | Glance | None,
    *,
    replacing: Collection[str] = (),
    notify: Notify = lambda _: None,
) -> Reservation:
    """Choose GPUs and hold them under `name`, which others will see.

    `read_inventory` is called for each attempt, and not at all for `none`. `engine` is asked for its containers,
    of which those named in `replacing` do not count. Raises BusyError if the GPUs are taken and there is no `wait`.
    """
    if request.selector.kind == "none":
        return Reservation()
    announced = False
    while True:
        try:
            reservation = try_to_reserve(request, name, read_inventory(), engine, replacing)
        except BusyError as error:
            if not request.wait:
                advice = "Add --wait to queue, or --share to run alongside." if not request.share else "Add --wait."
                raise BusyError(error.problem, f"{error.fix}\n{advice}".strip()) from None
            if not announced:
                notify(f"Waiting. {error}")
                announced = True
            time.sleep(random.uniform(0.3, 1.0))  # Uneven, so that many waiters do not ask in step.
        else:
            for gpu in reservation.gpus:
                if gpu.in_use and not request.share:
                    notify(f"{gpu} is also in use by {users_of(gpu)}.")
            return reservation


def try_to_reserve(
    request: GpuRequest,
    name: str,
    inventory: Inventory,
    engine: Engine | Glance | None,
    replacing: Collection[str] = (),
) -> Reservation:
    """One attempt. Raises BusyError if the GPUs are taken."""
    with turn():
        processes = [holder for holder in process_holders(tidy=True) if holder.id not in inherited()]
        if not replacing:
            choose(request, inventory, processes)  # While locks alone say no, spare the engine.
        containers = container_holders(engine)
        leaving = {uuid for holder in containers if holder.name in replacing for uuid in holder.gpus}
        staying = [holder for holder in containers if holder.name not in replacing]
        gpus = choose(request, inventory.with_idle(leaving), [*staying, *processes])
        return Reservation(gpus, tuple(Lock(name, gpu.uuid) for gpu in gpus))


def inherited() -> list[str]:
    return list(filter(None, os.environ.get(INHERITED, "").split(",")))


def choose(request: GpuRequest, inventory: Inventory, holders: Iterable[Holder]) -> tuple[Gpu, ...]:
    """The GPUs that a request gets beside these holders. Nothing is held."""
    holding = by_gpu(holders)
    held = {uuid: str(found[0]) for uuid, found in holding.items()}
    selector, needs = request.selector, request.needs
    if selector.kind == "auto":
        # In this order, jobs that share spread out even before they have taken any memory.
        candidates = sorted(Selector("all").resolve(inventory), key=lambda gpu: len(holding.get(gpu.uuid, ())))
        return pick(candidates, selector.count, needs, held=held, share=request.share, together=not request.each)
    gpus = selector.resolve(inventory, needs)
    refusals = [f"{gpu} is held by {held[gpu.uuid]}." for gpu in gpus if gpu.uuid in held]
    if refusals and not request.share:
        raise BusyError("\n".join(refusals))
    return gpus


def all_holders(engine: Engine | Glance | None) -> list[Holder]:
    """Who holds GPUs now. A container that is just taking over from its lock counts once."""
    processes = process_holders()
    containers = container_holders(engine)
    started = {(holder.name, uuid) for holder in containers for uuid in holder.gpus}
    return containers + [
        holder for holder in processes if any((holder.name, gpu) not in started for gpu in holder.gpus)
    ]


def container_holders(engine: Engine | Glance | None) -> list[Holder]:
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
