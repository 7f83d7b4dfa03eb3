"""A process on this machine, run as if gpuimg were not between it and the user."""

import ctypes
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gpuimg.deploy.host.error_tap import ErrorTap
from gpuimg.errors import GpuimgError, InputError
from gpuimg.gpus.reservations import Reservation
from gpuimg.signals import shell_exit_code

_PR_SET_PDEATHSIG = 1
_SENT_BY_KERNEL = 0x80
_PASSED_ON = ("SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM", "SIGUSR1", "SIGUSR2", "SIGALRM", "SIGWINCH")


class NotExecutableError(GpuimgError):
    exit_code = 126  # as in a shell


class NoProgramError(GpuimgError):
    exit_code = 127


@dataclass(frozen=True)
class ProcessExit:
    exit_code: int
    last_errors: str  # the end of standard error, where it could be watched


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
    """Start a child that dies with gpuimg. It shares the locks, so what survives them both keeps its GPUs held."""
    parent, prctl = os.getpid(), ctypes.CDLL(None).prctl

    def prepare() -> None:
        prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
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
    # A bare program at a keyboard may be a shell, which needs the terminal itself as its standard error.
    interactive = os.isatty(0) and all(word.startswith("-") for word in command[1:])
    unblocked = signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
    try:
        with ErrorTap(enabled=bool(sys.stdout and sys.stderr) and not interactive) as tap:
            process = start(command, variables, reservation, **tap.streams)
            tap.start()
            while process.poll() is None:
                received = signal.sigtimedwait(awaited, 1)
                if not received or received.si_signo == signal.SIGCHLD:
                    continue
                if received.si_signo == signal.SIGWINCH:
                    tap.resize()
                # The terminal sends its keys' signals to the child too, and a second Ctrl-C would cut a clean-up short.
                from_keys = received.si_code == _SENT_BY_KERNEL and received.si_signo in (signal.SIGINT, signal.SIGQUIT)
                if not from_keys:
                    process.send_signal(received.si_signo)
    finally:
        while signal.sigtimedwait(awaited, 0):  # They were meant for the child.
            pass
        signal.pthread_sigmask(signal.SIG_SETMASK, unblocked)
    return ProcessExit(shell_exit_code(process.returncode), tap.text)
