"""Handling signals for the length of a block."""

import signal
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from types import FrameType


@contextmanager
def handling(names: Iterable[str], handler: Callable[[int, FrameType | None], object]) -> Iterator[None]:
    """Install a handler for those of the signals that this system has. An ignored one, as under nohup, stays so."""
    with ExitStack() as restore:
        for number in (signal.Signals[name] for name in names if hasattr(signal, name)):
            if signal.getsignal(number) != signal.SIG_IGN:
                restore.callback(signal.signal, number, signal.signal(number, handler))
        yield


def exiting_on_termination() -> AbstractContextManager[None]:
    """Turn SIGTERM and SIGHUP into SystemExit, so that clean-up runs."""
    is_ending = False

    def unwind(number: int, _: object) -> None:
        nonlocal is_ending
        if not is_ending:  # A closed terminal sends two: its shell's and the kernel's.
            is_ending = True
            raise SystemExit(128 + number)

    return handling(("SIGTERM", "SIGHUP"), unwind)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Defer SIGTERM, SIGHUP and Ctrl-C until the block has ended. A second Ctrl-C interrupts at once."""
    received: list[int] = []

    def defer(number: int, _: object) -> None:
        if number == signal.SIGINT and number in received:
            raise KeyboardInterrupt
        received.append(number)

    with handling(("SIGTERM", "SIGHUP", "SIGINT"), defer):
        yield
    if received:
        signal.raise_signal(received[0])


def shell_exit_code(returncode: int) -> int:
    return 128 - returncode if returncode < 0 else returncode


def is_failure(exit_code: int) -> bool:
    """Whether a command failed, rather than succeeded or was asked to end."""
    return exit_code not in (0, 128 + signal.SIGINT, 128 + signal.SIGTERM)
