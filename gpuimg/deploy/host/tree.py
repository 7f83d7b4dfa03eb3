"""A command and its descendants, whose GPUs stay held until the last of them has ended.

A keeper, forked from gpuimg, is the command's parent and adopts its orphans. It shares the locks and outlives gpuimg,
so a worker holds its GPU even if it has closed its descriptors, left its session and cleared its environment.
"""

import ctypes
import gc
import os
import pickle
import select
import signal
import subprocess
import time
from collections import defaultdict
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path
from typing import IO, NoReturn

from gpuimg.gpus.reservations import Reservation
from gpuimg.signals import shell_exit_code

LINGER_SECONDS = 1  # for helpers that end just after their command, such as tee or Python's resource tracker
GRACE_SECONDS = 10  # for processes that were asked to end
_KILL_SECONDS = 5
_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36


def signal_at_parents_end(number: int) -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, number)


class ProcessTree:
    """Runs `start` under a keeper process. Killing gpuimg kills the command, but not its descendants."""

    def __init__(self, start: Callable[[], "subprocess.Popen[bytes]"], reservation: Reservation) -> None:
        self._reservation = reservation
        self._owner = os.getpid()
        self._exit_code: int | None = None
        self._keeper_ended = False
        read_end, write_end = os.pipe()
        self._keeper = os.fork()
        if not self._keeper:
            self._become_keeper(start, os.fdopen(write_end, "wb", buffering=0))
        os.close(write_end)
        self._reports = os.fdopen(read_end, "rb", buffering=0)
        started = pickle.load(self._reports)
        if isinstance(started, Exception):
            self._reap_keeper()
            raise started
        self.pid: int = started[0]
        self._session: int = started[1]

    def poll(self) -> int | None:
        """The command's exit code as a shell gives it, or None while it runs. SIGCHLD announces it."""
        if self._exit_code is None and select.select([self._reports], [], [], 0)[0]:
            try:
                self._exit_code = pickle.load(self._reports)
            except EOFError:  # With no descendants left, the keeper exits with the command's code.
                self._exit_code = self._reap_keeper()
        return self._exit_code

    def wait_for_all(self, seconds: float) -> bool:
        """Wait up to `seconds` for the command and its descendants to end, and return whether they did."""
        deadline = time.monotonic() + seconds
        while self.poll() is None or not self._keeper_ended:
            if not select.select([self._reports], [], [], max(0, deadline - time.monotonic()))[0]:
                return False
            if self._exit_code is not None:
                self._reap_keeper()
        return True

    def members(self) -> list[int]:
        """List the processes that hold the GPUs. Daemons left by a successful command, such as ssh's, are excluded."""
        sessions = {} if self._keeper_ended else _descendants(self._keeper)
        return [pid for pid, session in sessions.items() if self._exit_code != 0 or session == self._session]

    def signal_command(self, number: int, *, group: bool = False) -> None:
        """Signal the command, or its process group. This is safe in a signal handler."""
        if self._exit_code is None:
            _send(-self.pid if group else self.pid, number)

    def signal_all(self, number: int) -> None:
        for pid in self.members():
            _send(pid, number)

    def kill(self) -> None:
        """Kill all the members. One that cannot be killed keeps holding the GPUs."""
        deadline = time.monotonic() + _KILL_SECONDS
        self.signal_all(signal.SIGKILL)
        while not self.wait_for_all(0.05) and time.monotonic() < deadline:
            self.signal_all(signal.SIGKILL)

    def _reap_keeper(self) -> int:
        self._keeper_ended = True
        self._reports.close()
        return shell_exit_code(os.waitstatus_to_exitcode(os.waitpid(self._keeper, 0)[1]))

    # The rest runs in the keeper.

    def _become_keeper(self, start: Callable[[], "subprocess.Popen[bytes]"], reports: IO[bytes]) -> NoReturn:
        try:
            gc.disable()  # A finalizer could close a descriptor whose number has been reused here.
            signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            signal_at_parents_end(signal.SIGCHLD)
            ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1)
            command = start()
            self._keeper = os.getpid()
            self._session = os.getsid(command.pid)
            os.setsid()  # A signal to the job's process group must not reach the keeper.
            _close_all_but({reports.fileno(), *(lock.fileno() for lock in self._reservation.locks)})
            self._report((command.pid, self._session), reports)
            self._wait_for_command(command.pid)
            self._wait_for_survivors(reports)
            for lock in self._reservation.locks:
                lock.release()
        except Exception as error:
            self._report(error, reports)
        finally:
            os._exit(1 if self._exit_code is None else self._exit_code)

    def _wait_for_command(self, command: int) -> None:
        while self._exit_code is None:
            ended, status = os.waitpid(-1, os.WNOHANG)
            if ended == command:
                self._exit_code = shell_exit_code(os.waitstatus_to_exitcode(status))
            elif not ended:
                if os.getppid() != self._owner:
                    _send(command, signal.SIGKILL)
                signal.sigwait({signal.SIGCHLD})

    def _wait_for_survivors(self, reports: IO[bytes]) -> None:
        reported = False
        while _has_living_children():
            survivors = self.members()
            if not survivors and self._only_daemons_remain():
                return
            for lock in self._reservation.locks:
                lock.name_process(min(survivors, default=self._keeper))
            if not reported:
                self._report(self._exit_code, reports)
                reported = True
            signal.sigtimedwait({signal.SIGCHLD}, 1)

    def _only_daemons_remain(self) -> bool:
        """Whether the command succeeded and left only daemons. Seeing none proves nothing, as /proc may hide them."""
        sessions = _descendants(self._keeper).values()
        return self._exit_code == 0 and bool(sessions) and self._session not in sessions

    def _report(self, news: object, reports: IO[bytes]) -> None:
        with suppress(BrokenPipeError):
            pickle.dump(news, reports)
        if os.getppid() == self._owner:
            _send(self._owner, signal.SIGCHLD)


def _send(pid: int, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.kill(pid, number)


def _has_living_children() -> bool:
    """Whether any child is left, once those that have ended are reaped."""
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True


def _close_all_but(kept: Collection[int]) -> None:
    for descriptor in [int(path.name) for path in Path("/proc/self/fd").iterdir()]:
        if descriptor not in kept:
            with suppress(OSError):
                os.close(descriptor)


def _descendants(ancestor: int) -> dict[int, int]:
    """The session of each process below `ancestor`, by process ID."""
    children: dict[int, dict[int, int]] = defaultdict(dict)
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, ValueError):
            _, parent, _, session = (folder / "stat").read_bytes().rpartition(b")")[2].split()[:4]
            children[int(parent)][int(folder.name)] = int(session)
    found: dict[int, int] = {}
    parents = [ancestor]
    while parents:
        below = children.pop(parents.pop(), {})
        found |= below
        parents += below
    return found
