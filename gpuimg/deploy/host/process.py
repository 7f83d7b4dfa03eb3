"""Running a command on this machine, with its terminal, signals and exit code passed through."""

import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from gpuimg.deploy.host.error_tap import ErrorTap
from gpuimg.deploy.host.tree import GRACE_SECONDS, LINGER_SECONDS, ProcessTree, signal_at_parents_end
from gpuimg.errors import GpuimgError, InputError
from gpuimg.gpus.reservations import Reservation

_SENT_BY_KERNEL = 0x80
_ENDING = ("SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM")
_PASSED_ON = (*_ENDING, "SIGUSR1", "SIGUSR2", "SIGALRM", "SIGWINCH")


class NotExecutableError(GpuimgError):
    exit_code = 126  # as in a shell


class NoProgramError(GpuimgError):
    exit_code = 127


@dataclass(frozen=True)
class ProcessExit:
    exit_code: int
    last_errors: str  # the end of standard error, where it could be watched
    survivors: Sequence[int] = ()  # the processes that outlasted a signal to end, and still hold the GPUs


def check_program(program: str) -> None:
    """Refuse a command that cannot start, before it waits for a GPU."""
    if sys.platform != "linux":
        raise InputError(f"gpuimg starts processes only on Linux, not {sys.platform}.", "See `gpuimg generate env`.")
    if shutil.which(program):
        return
    if os.sep in program and Path(program).exists():
        raise NotExecutableError(f"{program} is not executable.", "Put its interpreter in front, or use chmod +x.")
    if "=" in program.partition(" ")[0]:
        fix = f"To set a variable, put it before gpuimg, or write: -- env {program} ..."
    elif " " in program:
        fix = "Leave out the quotes round the command, or write: -- sh -c '...'"
    elif Path(program).is_file():
        fix = f"To run the file here, put its interpreter in front, or write ./{program}"
    else:
        fix = "Check the name and PATH."
    raise NoProgramError(f"There is no program {program!r}.", fix)


def start(
    command: Sequence[str], variables: Mapping[str, str], reservation: Reservation, **options: Any
) -> "subprocess.Popen[bytes]":
    """Start a child that dies with its parent. It inherits the GPU locks, which last as long as any descendant."""
    parent = os.getpid()

    def prepare() -> None:
        signal_at_parents_end(signal.SIGKILL)
        if os.getppid() != parent:
            os._exit(1)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        for lock in reservation.locks:
            os.set_inheritable(lock.fileno(), True)

    environment = os.environ | reservation.variables | dict(variables)
    try:
        # Descriptors from the user's shell, such as those of <(...), stay open.
        return subprocess.Popen(command, env=environment, close_fds=False, preexec_fn=prepare, **options)  # noqa: PLW1509
    except OSError as error:
        kind = NoProgramError if isinstance(error, FileNotFoundError) else NotExecutableError
        problem = f"Cannot start {command[0]}: {error.strerror}."
        raise kind(problem, "If it is a script, check its #! line, and that its lines do not end in CRLF.") from error


def run_attached(command: Sequence[str], variables: Mapping[str, str], reservation: Reservation) -> ProcessExit:
    """Run a command on this terminal, pass signals on to it, and wait for its end."""
    awaited = {signal.SIGCHLD, *(signal.Signals[name] for name in _PASSED_ON)}
    # A program without operands on a terminal may be a shell, which needs the real terminal as its standard error.
    interactive = os.isatty(0) and all(word.startswith("-") for word in command[1:])
    unblocked = signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
    try:
        with ErrorTap(enabled=bool(sys.stdout and sys.stderr) and not interactive) as tap:
            tree = ProcessTree(partial(start, command, variables, reservation, **tap.streams), reservation)
            tap.start()
            exit_code, ending = _pass_signals_on(tree, awaited, tap)
            if ending:
                _end_survivors(tree, ending, awaited)
            else:
                tree.wait_for_all(LINGER_SECONDS)
    finally:
        while signal.sigtimedwait(awaited, 0):  # They were meant for the child.
            pass
        signal.pthread_sigmask(signal.SIG_SETMASK, unblocked)
    return ProcessExit(exit_code, tap.text, tree.members() if ending else ())


def _pass_signals_on(tree: ProcessTree, awaited: set[signal.Signals], tap: ErrorTap) -> tuple[int, int | None]:
    """Forward signals until the command ends. Return its exit code, and the last forwarded signal that ends it."""
    ending = None
    while (exit_code := tree.poll()) is None:
        received = signal.sigtimedwait(awaited, 1)
        if not received or received.si_signo == signal.SIGCHLD:
            continue
        number = signal.Signals(received.si_signo)
        if number == signal.SIGWINCH:
            tap.resize()
        # The terminal sends its keys' signals to the child too, and a second Ctrl-C would cut a clean-up short.
        from_keys = received.si_code == _SENT_BY_KERNEL and number in (signal.SIGINT, signal.SIGQUIT)
        if not from_keys:
            tree.signal_command(number)
            ending = number if number.name in _ENDING else ending
    return exit_code, ending


def _end_survivors(tree: ProcessTree, number: int, awaited: set[signal.Signals]) -> None:
    """Signal the processes that the command left, and wait for them until the grace period ends or a signal comes."""
    tree.signal_all(number)
    deadline = time.monotonic() + GRACE_SECONDS
    while not tree.wait_for_all(0) and time.monotonic() < deadline:
        received = signal.sigtimedwait(awaited, 0.1)
        if received and signal.Signals(received.si_signo).name in _ENDING:
            return
