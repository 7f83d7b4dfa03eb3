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
from functools import partial
from pathlib import Path
from typing import Any

from gpuimg.deploy.host.error_tap import KEPT_BYTES
from gpuimg.deploy.host.process import start
from gpuimg.deploy.host.tree import GRACE_SECONDS, LINGER_SECONDS, ProcessTree
from gpuimg.errors import GpuimgError, InputError
from gpuimg.gpus.model import Gpu
from gpuimg.gpus.reservations import Reservation
from gpuimg.gpus.selectors import Selector
from gpuimg.signals import handling
from gpuimg.text.secrets import is_secret

_SHORTEST_SECRET = 4  # Masking a shorter value would garble the log.
# NAME=VALUE, --name=VALUE or --name VALUE. The value is in a lookahead, since it may be the next option.
_SETTING = re.compile(r"""(?<![\w-])(?:--([\w-]+)\s+|([\w-]+)=)(?="([^"]*)"|'([^']*)'|([^\s;&|"']+))""")

LOG_ROOT = Path("gpuimg-logs")
_TICK_SECONDS = 0.05


def check_each(selector: Selector) -> None:
    if selector.kind == "none":
        raise InputError("--gpu none leaves no GPU to start a job on.", "Use --gpu all, or name the GPUs.")


@dataclass(frozen=True)
class Launch:
    """How to start one job."""

    command: Sequence[str]
    variables: Mapping[str, str] = field(default_factory=dict)  # added to the environment
    clean_up: Callable[[], None] = lambda: None  # called once it has ended, however it did


Launcher = Callable[[int, Gpu], Launch]  # from a job's rank and its GPU
Supply = Callable[[Sequence[Gpu]], Reservation | None]  # given the busy GPUs, reserves one more if one is free


@dataclass
class Job:
    rank: int
    log: Path
    gpu: Gpu | None = None
    exit_code: int | None = None
    stopped: bool = False
    started: float | None = None
    ended: float | None = None
    cut_short: bool = False  # it left processes running, which were killed
    secrets: Sequence[str] = field(default=(), repr=False)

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
        """The end of its log, without the secrets that it was given."""
        text = b""
        with suppress(OSError), self.log.open("rb") as log:
            reach = size + max(map(len, self.secrets), default=0)  # The cut must not halve a secret.
            log.seek(max(0, self.log.stat().st_size - reach))
            text = log.read(reach)
        for secret in map(os.fsencode, self.secrets):
            text = text.replace(secret, b"\0" * len(secret))
        return re.sub(b"\0+", b"***", text[-size:]).decode(errors="replace")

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
    tree: ProcessTree
    launch: Launch
    reservation: Reservation


def new_log_folder() -> Path:
    return LOG_ROOT / f"{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}"


def new_jobs(folder: Path, count: int) -> list[Job]:
    """Make jobs with the logs 0.log, 1.log and so on, or 0.2.log, 1.2.log if an earlier run has those."""
    width = len(str(count - 1))
    endings = itertools.chain([".log"], (f".{attempt}.log" for attempt in itertools.count(2)))
    choices = ([folder / f"{rank:0{width}}{ending}" for rank in range(count)] for ending in endings)
    logs = next(logs for logs in choices if not any(map(os.path.lexists, logs)))
    return [Job(rank, log) for rank, log in enumerate(logs)]


class Batch:
    """Jobs, started in order as `supply` finds GPUs for them. `on_done` is told of each that succeeds."""

    def __init__(
        self, jobs: Sequence[Job], launcher: Launcher, supply: Supply, on_done: Callable[[Job], None] = lambda _: None
    ) -> None:
        self.jobs, self.log_folder = jobs, jobs[0].log.parent
        self._launcher, self._supply, self._on_done = launcher, supply, on_done
        self._waiting = deque(job for job in jobs if job.state == "waiting")
        self._running: list[_Running] = []
        self._signals: list[int] = []
        self.start_error: GpuimgError | None = None  # why the remaining jobs could not start

    @classmethod
    def one_per_gpu(cls, reservation: Reservation, launcher: Launcher, log_folder: Path | None) -> "Batch":
        """Make a batch with one job for each reserved GPU, which is released as soon as its job ends."""
        launches = [launcher(rank, gpu) for rank, gpu in enumerate(reservation.gpus)]  # Any error comes before a start.
        parts = iter(reservation.split())
        jobs = new_jobs(log_folder or new_log_folder(), len(launches))
        return cls(jobs, lambda rank, _: launches[rank], lambda _: next(parts))

    @property
    def exit_code(self) -> int:
        if self._signals:
            return 128 + self._signals[0]
        return 0 if all(job.state == "done" for job in self.jobs) else 1

    def run(self, watch: Callable[[], None] = lambda: None) -> None:
        """Run the jobs, calling `watch` at each tick. No process that holds a GPU outlives this call."""
        with handling(("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2"), self._on_signal):
            try:
                while (self._running or (self._waiting and not self.start_error)) and not self._signals:
                    try:
                        while not self.start_error and self._start_next():
                            pass
                    except GpuimgError as error:
                        self.start_error = error  # The running jobs are allowed to finish.
                    watch()
                    time.sleep(_TICK_SECONDS)
                    self._collect()
            finally:
                self._stop()
        watch()

    def _start_next(self) -> bool:
        busy = [running.reservation.gpus[0] for running in self._running]
        if not self._waiting or self._signals or not (reservation := self._supply(busy)):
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
            begin = partial(start, launch.command, variables, reservation, start_new_session=True, **streams)
            tree = ProcessTree(begin, reservation)
        job.gpu = reservation.gpus[0]
        job.started = time.monotonic()
        job.secrets = _secret_values(launch.command, os.environ | variables)
        self._running.append(_Running(job, tree, launch, reservation))

    def _collect(self) -> None:
        for running in list(self._running):
            job, tree = running.job, running.tree
            if tree.poll() is not None:
                job.ended = job.ended or time.monotonic()
                if tree.wait_for_all(0) or time.monotonic() > job.ended + LINGER_SECONDS:
                    self._finish(running)

    def _finish(self, running: _Running) -> None:
        job, tree = running.job, running.tree
        job.cut_short = bool(tree.members())
        tree.kill()  # What a job leaves behind would sit on the next one's GPU.
        exit_code = tree.poll()
        job.exit_code = 128 + signal.SIGKILL if exit_code is None else exit_code
        job.ended = job.ended or time.monotonic()
        self._running.remove(running)
        with running.reservation, suppress(GpuimgError):  # One failed clean-up must not prevent the others.
            running.launch.clean_up()
        if job.state == "done":
            try:
                self._on_done(job)
            except GpuimgError as error:
                self.start_error = error

    def _stop(self) -> None:
        """Signal the jobs to end, and kill them after the grace period or at a second signal."""
        for job in [*self._waiting, *(running.job for running in self._running if not running.job.ended)]:
            job.stopped = True
        for running in self._running:
            running.tree.signal_command(self._signals[0] if self._signals else signal.SIGTERM, group=True)
        deadline = time.monotonic() + GRACE_SECONDS
        while self._running and time.monotonic() < deadline and len(self._signals) < 2:
            time.sleep(_TICK_SECONDS)
            self._collect()
        for running in list(self._running):
            self._finish(running)

    def _on_signal(self, number: int, _: object) -> None:
        if number in (signal.SIGUSR1, signal.SIGUSR2):  # Schedulers send these to ask for a checkpoint.
            for running in self._running:
                running.tree.signal_command(number, group=True)
        else:
            self._signals.append(number)


def _secret_values(command: Sequence[str], environment: Mapping[str, str]) -> list[str]:
    """The secrets in a command's words and variables, longest first."""
    settings = list(environment.items())
    for option, variable, *spellings in _SETTING.findall(" ".join(command)):
        settings.append(((option or variable).replace("-", "_"), "".join(spellings)))
    values = {value for name, value in settings if len(value) >= _SHORTEST_SECRET and is_secret(name, value)}
    return sorted(values, key=len, reverse=True)
