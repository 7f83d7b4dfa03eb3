"""What `exec` does: find GPUs on this machine, hold them, and start one command or many."""

import math
import os
import re
import shlex
import shutil
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from gpuimg.deploy.host.jobs import Batch, Launch, check_each
from gpuimg.deploy.host.process import ProcessExit, check_program, run_attached
from gpuimg.deploy.host.sweep import Sweep
from gpuimg.errors import GpuimgError, InputError, NoDriverError
from gpuimg.findings import Notify
from gpuimg.gpus.assignment import Assignment, fill_rank
from gpuimg.gpus.inventory import load_inventory
from gpuimg.gpus.inventory.nvml import read_inventory
from gpuimg.gpus.model import Gpu, Inventory
from gpuimg.gpus.picking import BusyError
from gpuimg.gpus.reservations import Reservation, Reserver, reserve
from gpuimg.gpus.resolving import GpuRequest, GpuSource, resolve
from gpuimg.gpus.selectors import Selector
from gpuimg.gpus.visibility import only_visible, read_visibility

_RETRY_SECONDS = 0.5


class Host:
    """This machine, within the CUDA_VISIBLE_DEVICES that gpuimg was given."""

    def __init__(self, request: GpuRequest, files: Sequence[Path] | None, *, indices: bool, notify: Notify) -> None:
        self._request, self._files, self._indices, self._notify = request, files, indices, notify
        self._machine: Inventory | None = None

    def run(self, command: Sequence[str]) -> ProcessExit:
        check_program(command[0])
        with self.reserve(_public_name(command)) as reservation:
            if sum(gpu.is_mig for gpu in reservation.gpus) > 1:
                self._notify("Before driver 570, a process sees only the first of several MIG devices. See --each.")
            outcome = run_attached(command, self.variables(reservation.gpus), reservation)
        if outcome.survivors and reservation.gpus:
            pids = ", ".join(map(str, outcome.survivors))
            self._notify(f"The GPUs stay held until what the command left running has ended: pid {pids}.")
        return outcome

    def each(self, command: Sequence[str], log_folder: Path | None) -> Batch:
        """Prepare one job for each GPU, to run all at once."""
        check_each(self._request.selector)
        if "{" not in command[0]:
            check_program(command[0])
        reservation = self.reserve(_public_name(command))

        def launch(rank: int, gpu: Gpu) -> Launch:
            return Launch(
                [fill_rank(word, rank, len(reservation.gpus), gpu) for word in command], self.variables([gpu])
            )

        return Batch.one_per_gpu(reservation, launch, log_folder)

    def queue(self, sweep: Sweep) -> Batch:
        """Prepare to run each shell command on the next selected GPU to be free. `auto:N` means any N at a time."""
        check_each(self._request.selector)
        shell = shutil.which("bash") or "sh"
        check_program(shell)
        selector, commands = self._request.selector, sweep.commands
        members = Selector("all") if selector.kind == "auto" else selector
        whole_pool = replace(self._request, selector=members, each=True)
        pool = resolve([whole_pool], self._allowed())[0].gpus
        variables = {gpu.uuid: self.variables([gpu]) for gpu in pool}
        any_one = replace(self._request, selector=Selector("auto", count=1), name=sweep.path.name)
        reserver = Reserver([any_one], None, (), self._notify)
        supply = _Pool(
            pool,
            at_once=selector.count or len(pool),
            first=None if sweep.is_finished else reserver.reserve(lambda: self._among(pool))[0],
            take=lambda idle: reserver.attempt(self._among(idle), stay_in_queue=True)[0],
        )

        def launch(rank: int, gpu: Gpu) -> Launch:
            return Launch([shell, "-c", fill_rank(commands[rank], rank, len(commands), gpu)], variables[gpu.uuid])

        return Batch(sweep.jobs(), launch, supply, on_done=sweep.record)

    def reserve(self, name: str) -> Reservation:
        """Hold the requested GPUs under a name that other users will see."""
        return reserve([replace(self._request, name=name)], self._allowed, notify=self._notify)[0]

    def _allowed(self) -> GpuSource:
        first_time = self._machine is None
        self._machine = load_inventory(self._files)
        if first_time:
            seen = read_visibility(self._machine, os.environ)
            for lost in self._machine.lost:
                self._notify(f"{lost}.")
            if seen and seen.doubt and seen.hidden:
                self._notify(f"Choosing within CUDA_VISIBLE_DEVICES={seen.value}. {seen.doubt}")
        return GpuSource(only_visible(self._machine, os.environ))

    def _among(self, gpus: Sequence[Gpu]) -> GpuSource:
        """Read the current state of these GPUs."""
        now = self._allowed().inventory
        return GpuSource(replace(now, gpus=tuple(gpu for gpu in now if gpu in gpus)))

    def variables(self, gpus: Sequence[Gpu]) -> dict[str, str]:
        for gpu in gpus:
            if self._installed and gpu.uuid not in self._installed:
                raise InputError(
                    f"{gpu} is in the saved inventory but not in this machine, so the command would get no GPU.",
                    "Leave out --inventory, and unset GPUIMG_INVENTORY.",
                )
        return Assignment(tuple(gpus)).process_variables(self._machine, indices=self._indices)

    @cached_property
    def _installed(self) -> set[str]:
        """The driver's UUIDs, to check a saved inventory against. Empty if there is no need or no driver."""
        if self._machine and not self._machine.live:
            with suppress(NoDriverError):
                return {gpu.uuid for gpu in read_inventory()}
        return set()


@dataclass
class _Pool:
    """Supplies a queue with GPUs. Each is reserved for one job at a time, so other users' waiting jobs get a turn."""

    gpus: Sequence[Gpu]
    at_once: int
    first: Reservation | None
    take: Callable[[Sequence[Gpu]], Reservation]
    _refused_at: float = -math.inf
    _busy_when_refused: int = 0

    def __call__(self, busy: Sequence[Gpu]) -> Reservation | None:
        if self.first:
            first, self.first = self.first, None
            return first
        too_soon = time.monotonic() < self._refused_at + _RETRY_SECONDS and len(busy) == self._busy_when_refused
        if too_soon or len(busy) >= min(self.at_once, len(self.gpus)):
            return None
        try:
            return self.take([gpu for gpu in self.gpus if gpu not in busy])
        except GpuimgError as error:
            if not busy and not isinstance(error, BusyError):  # With a GPU lost, the others carry on.
                raise
        self._refused_at = time.monotonic()
        self._busy_when_refused = len(busy)
        return None


def _public_name(command: Sequence[str]) -> str:
    """Name a command for other users to see: the program and its script, but no argument that could be a secret."""
    scripts = [word for word in command[1:] if re.fullmatch(r"[\w./-]+\.(py|sh|ipynb|jl|R)", word)]
    return shlex.join(Path(word).name for word in [command[0], *scripts[:1]])
