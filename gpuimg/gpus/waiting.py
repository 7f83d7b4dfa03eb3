"""The queue of commands that wait for GPUs. Those that want the same GPUs are served first come, first served."""

import os
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace

from gpuimg.gpus.locks import Holder, LockedFile, lock_folder, machine_lock, read_locked
from gpuimg.gpus.picking import suitable
from gpuimg.gpus.resolving import GpuRequest, GpuSource, resolve

_FOR_ONE, _FOR_ALL = ".wait-one", ".wait-all"  # whether one of the GPUs in the file is enough
_SUSPENDED_SECONDS = 30  # A waiter that has not polled for this long is skipped until it polls again.


class QueuePosition:
    """One command's place in the queue. Until it joins, it is behind every waiter."""

    def __init__(self) -> None:
        self._ticket: LockedFile | None = None

    def join(self, requests: Sequence[GpuRequest], source: GpuSource) -> None:
        """Join the queue, or refresh the place already taken. Call it after each failed attempt."""
        if self._ticket:
            with suppress(OSError):
                os.utime(self._ticket.fileno())
        elif exclusive := [request for request in requests if not request.share]:
            wanted = dict.fromkeys(uuid for request in exclusive for uuid in _candidates(request, source))
            one_will_do = [request.selector.count for request in exclusive] == [1]
            with machine_lock():
                self._ticket = LockedFile(_FOR_ONE if one_will_do else _FOR_ALL, exclusive[0].name, list(wanted))

    def leave(self) -> None:
        if self._ticket:
            self._ticket.release()
            self._ticket = None

    def promised(self, source: GpuSource, held: Collection[str]) -> list[Holder]:
        """The waiters ahead, each as the holder of the free GPUs that are kept for it. Call it under `machine_lock`."""
        taken = set(held)
        idle = {gpu.uuid for gpu in source.inventory if not gpu.in_use}
        holders = []
        for waiter, one_will_do in self._ahead():
            free = [uuid for uuid in waiter.gpus if uuid not in taken]
            kept = [uuid for uuid in free if uuid in idle][:1] if one_will_do else free
            taken.update(kept)
            holders.append(replace(waiter, kind="waiter", gpus=tuple(kept)))
        return holders

    def _ahead(self) -> list[tuple[Holder, bool]]:
        waiters = [
            (waiter, suffix == _FOR_ONE)
            for suffix in (_FOR_ONE, _FOR_ALL)
            for waiter in read_locked(suffix, tidy=True)
            if (not self._ticket or waiter.id < self._ticket.id) and _is_polling(waiter.id + suffix)
        ]
        return sorted(waiters, key=lambda entry: entry[0].id)


def _candidates(request: GpuRequest, source: GpuSource) -> Sequence[str]:
    """The UUIDs that could serve a request."""
    if request.selector.kind == "auto":
        return [gpu.uuid for gpu in suitable(source.inventory.usable, request.needs)]
    return resolve([request], source)[0].uuids


def _is_polling(ticket: str) -> bool:
    try:
        return time.time() - (lock_folder() / ticket).stat().st_mtime < _SUSPENDED_SECONDS
    except OSError:
        return False
