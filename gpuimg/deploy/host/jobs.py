"""Many jobs, each on one GPU and with its own log. A job is any command, such as `docker run`."""

import itertools
import os
import re
import signal
import subprocess
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gpuimg.deploy.host.error_tap import KEPT_BYTES
from gpuimg.deploy.host.process import start
from gpuimg.errors import GpuimgError, InputError
from gpuimg.gpus.model import Gpu
from gpuimg.gpus.reservations import INHERITED, Reservation
from gpuimg.gpus.selectors import Selector
from gpuimg.signals import handling, shell_exit_code

GRACE_SECONDS = 10
_TICK_SECONDS = 0.05
_PLACEHOLDER = re.compile(r"(?<!\$)\{(rank|count|uuid)\}")  # ${count} is the shell's.


def check_each(selector: Selector) -> None:
    if selector.kind == "none":
        raise InputError("--gpu none leaves no GPU to start a job on.", "Use --gpu all, or name the GPUs.")


def fill(text: str, rank: int, count: int, gpu: Gpu) -> str:
    """Fill in {rank}, {count} and {uuid}. Other braces stay."""
    values = {"rank": str(rank), "count": str(count), "uuid": gpu.uuid}
    return _PLACEHOLDER.sub(lambda match: values[match[1]], text)


@dataclass(frozen=True)
class Launch:
    """How to start one job."""

    command: Sequence[str]
    variables: Mapping[str, str] = field(default_factory=dict)  # added to the environment
    clean_up: Callable[[], None] = lambda: None  # called once it has ended, however it did


Launcher = Callable[[int, Gpu], Launch]  # from a job's rank and its GPU
Supply = Callable[[Sequence[Gpu]], Reservation | None]  # from the GPUs at work: one more, if one is free


@dataclass
class Job:
    rank: int
    log: Path
    gpu: Gpu | None = None
    exit_code: int | None = None
    stopped: bool = False
    started: float | None = None
    ended: float | None = None

    @property
    def state(self) -> str:
        if not self.gpu:
            return "skipped" if self.stopped else "waiting"
        if self.exit_code is None:
            return "running"
        if self.stopped:
            return "stopped"
        return "failed" if self.exit_code else "done"

    @property
    def seconds(self) -> float | None:
        return self.started and (self.ended or time.monotonic()) - self.started

    def end_of_log(self, size: int = KEPT_BYTES) -> str:
        with suppress(OSError), self.log.open("rb") as log:
            log.seek(max(0, self.log.stat().st_size - size))
            return log.read(size).decode(errors="replace")
        return ""

    def to_json(self) -> dict[str, Any]:
        return {
            "rank": self.rank,
            "uuid": self.gpu and self.gpu.uuid,
            "state": self.state,
            "exit_code": self.exit_code,
            "seconds": self.seconds and round(self.seconds, 2),
            "log": str(self.log) if self.gpu else None,
        }


@dataclass(frozen=True)
class _Running:
    job: Job
    process: "subprocess.Popen[bytes]"
    launch: Launch
    reservation: Reservation

    def send(self, number: int) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, number)

    def has_ended(self) -> bool:
        """Whether it has ended. It is not reaped, so that its process group's number cannot yet be anyone else's."""
        return os.waitid(os.P_PID, self.process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None


class Batch:
    """`count` jobs, started in order as `supply` finds GPUs for them."""

    def __init__(self, count: int, launcher: Launcher, supply: Supply, log_folder: Path | None) -> None:
        self.log_folder = log_folder or Path("gpuimg-logs", f"{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}")
        self.jobs = [Job(rank, log) for rank, log in enumerate(_new_logs(self.log_folder, count))]
        self._launcher, self._supply = launcher, supply
        self._waiting = deque(self.jobs)
        self._running: list[_Running] = []
        self._signals: list[int] = []
        self.start_error: GpuimgError | None = None  # why the remaining jobs could not start

    @classmethod
    def one_per_gpu(cls, reservation: Reservation, launcher: Launcher, log_folder: Path | None) -> "Batch":
        """Make a batch with one job for each reserved GPU, which is released as soon as its job ends."""
        launches = [launcher(rank, gpu) for rank, gpu in enumerate(reservation.gpus)]  # A refusal starts nothing.
        parts = iter(reservation.split())
        return cls(len(launches), lambda rank, _: launches[rank], lambda _: next(parts), log_folder)

    @property
    def exit_code(self) -> int:
        if self._signals:
            return 128 + self._signals[0]
        return 0 if all(job.state == "done" for job in self.jobs) else 1

    def run(self, watch: Callable[[], None] = lambda: None) -> None:
        """Work through the jobs, calling `watch` often. Nothing that they started outlives this call."""
        with handling(("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2"), self._on_signal):
            try:
                while (self._running or (self._waiting and not self.start_error)) and not self._signals:
                    try:
                        while not self.start_error and self._start_next():
                            pass
                    except GpuimgError as error:
                        self.start_error = error  # It is no reason to throw away the work of the jobs that run.
                    watch()
                    time.sleep(_TICK_SECONDS)
                    self._collect()
            finally:
                self._stop()
        watch()

    def _start_next(self) -> bool:
        at_work = [running.reservation.gpus[0] for running in self._running]
        if not self._waiting or self._signals or not (reservation := self._supply(at_work)):
            return False
        try:
            self._start(self._waiting[0], reservation)
        except BaseException:
            reservation.release()
            raise
        self._waiting.popleft()
        return True

    def _start(self, job: Job, reservation: Reservation) -> None:
        launch = self._launcher(job.rank, reservation.gpus[0])
        try:
            self.log_folder.mkdir(parents=True, exist_ok=True)
            log = job.log.open("ab")
        except OSError as error:
            problem = f"Cannot write the log {job.log}: {error.strerror}."
            raise GpuimgError(problem, "Choose another folder with --log-dir.") from error
        # Python holds back what it prints to a file, and the log should be live.
        variables = {"PYTHONUNBUFFERED": os.environ.get("PYTHONUNBUFFERED", "1"), **launch.variables}
        with log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            process = start(launch.command, variables, reservation, start_new_session=True, **streams)
        job.gpu, job.started = reservation.gpus[0], time.monotonic()
        self._running.append(_Running(job, process, launch, reservation))

    def _collect(self) -> None:
        for running in [running for running in self._running if running.has_ended()]:
            self._finish(running)

    def _finish(self, running: _Running) -> None:
        running.send(signal.SIGKILL)  # What a job leaves behind would sit on the next one's GPU.
        if running.job.stopped:
            _kill_strays(running.reservation)
        running.job.exit_code, running.job.ended = shell_exit_code(running.process.wait()), time.monotonic()
        self._running.remove(running)
        with running.reservation, suppress(GpuimgError):  # One failed clean-up must not prevent the others.
            running.launch.clean_up()

    def _stop(self) -> None:
        """Ask the jobs to end. After the grace period, or at a second signal, make them."""
        for job in [*self._waiting, *(running.job for running in self._running)]:
            job.stopped = True
        for running in self._running:
            running.send(self._signals[0] if self._signals else signal.SIGTERM)
        deadline = time.monotonic() + GRACE_SECONDS
        while self._running and time.monotonic() < deadline and len(self._signals) < 2:
            time.sleep(_TICK_SECONDS)
            self._collect()
        for running in list(self._running):
            self._finish(running)

    def _on_signal(self, number: int, _: object) -> None:
        if number in (signal.SIGUSR1, signal.SIGUSR2):  # Schedulers send these to ask for a checkpoint.
            for running in self._running:
                running.send(number)
        else:
            self._signals.append(number)


def _new_logs(folder: Path, count: int) -> list[Path]:
    """Name the logs 0.log, 1.log and so on; or 0.2.log, 1.2.log beside those of an earlier run."""
    width = len(str(count - 1))
    endings = itertools.chain([".log"], (f".{attempt}.log" for attempt in itertools.count(2)))
    choices = ([folder / f"{rank:0{width}}{ending}" for rank in range(count)] for ending in endings)
    return next(logs for logs in choices if not any(map(os.path.lexists, logs)))


def _kill_strays(reservation: Reservation) -> None:
    """End a job's descendants that left its process group, as torchrun's workers do. They carry its reservation."""
    mark = re.compile(f"(?:^|\0){INHERITED}=[^\0]*{reservation.locks[0].id}".encode())
    for environment in Path("/proc").glob("[0-9]*/environ"):
        with suppress(OSError):
            if mark.search(environment.read_bytes()):
                os.kill(int(environment.parent.name), signal.SIGKILL)
