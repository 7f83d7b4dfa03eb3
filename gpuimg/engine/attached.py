"""Running a container in the foreground, attached to this terminal, with gpuimg's signals forwarded to it."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

from gpuimg.engine.client import Engine, NoEngineError
from gpuimg.engine.records import Container
from gpuimg.signals import handling, shell_exit_code

_ENDING = ("SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM")
_FORWARDED = (*_ENDING, "SIGUSR1", "SIGUSR2", "SIGWINCH")
_POLL_SECONDS = 0.05


def input_options() -> list[str]:
    """The options of `docker create` or `exec` that connect a command to our standard input, and to our terminal."""
    if not os.isatty(0):
        return ["--interactive"]
    try:
        in_background = sys.platform != "win32" and os.tcgetpgrp(0) != os.getpgrp()
    except OSError:  # It is not our controlling terminal, so no shell is waiting to read from it.
        in_background = False
    return [] if in_background else ["--interactive", *(["--tty"] if os.isatty(1) else [])]


def run_inside(engine: Engine, container: str, command: Sequence[str]) -> int:
    """Run a command in a running container, on this terminal, and return its exit code."""
    done = subprocess.run(engine.command("exec", *input_options(), container, *command), check=False)
    return shell_exit_code(done.returncode)


class Attached:
    """A context manager that starts a created container and attaches to it. SIGTERM becomes `stop_signal`."""

    def __init__(self, engine: Engine, container: str, *, interactive: bool, stop_signal: str = "SIGTERM") -> None:
        self._engine = engine
        self._container = container
        self._interactive = interactive
        self._stop_signal = stop_signal
        self._undelivered: list[str] = []
        self._leaving = ExitStack()
        self._client: subprocess.Popen[bytes] | None = None
        self.asked_to_end = False

    def __enter__(self) -> "Attached":
        with ExitStack() as leaving:
            leaving.enter_context(handling(_FORWARDED, self._pass_on))
            options = ["--attach", *(["--interactive"] if self._interactive else [])]
            # In a session of its own, or Ctrl-C would reach the container through the client as well as through us.
            self._client = subprocess.Popen(
                self._engine.command("start", *options, self._container),
                stdin=None if self._interactive else subprocess.DEVNULL,
                start_new_session=True,
            )
            self._leaving = leaving.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        with self._leaving:
            if self._client and self._client.poll() is None:
                try:
                    self._engine.send_signal(self._container, "SIGKILL")
                    self._client.wait(5)  # The client restores the terminal as it exits.
                except (subprocess.TimeoutExpired, NoEngineError):
                    self._client.kill()
                    self._client.wait()

    def wait_until_started(self) -> None:
        """Wait until the container runs or has ended, then deliver the signals that arrived before."""
        assert self._client
        while self._client.poll() is None and (found := self._engine.container(self._container)):
            if found.state not in ("created", "configured", "initialized"):
                break
            time.sleep(_POLL_SECONDS)
        while self._undelivered:
            self._engine.send_signal(self._container, self._undelivered.pop(0))

    def wait(self) -> tuple[int, Container | None]:
        """Wait for the container to end. Return its exit code, and its last state unless it has been removed."""
        assert self._client
        code = self._client.wait()
        found = self._engine.container(self._container)
        if found and not found.active and not found.error and found.state != "created":
            return found.exit_code, found
        return shell_exit_code(code), found

    def _pass_on(self, number: int, _: Any) -> None:
        name = signal.Signals(number).name
        if name == "SIGWINCH":
            if self._client:
                self._client.send_signal(number)
            return
        self.asked_to_end |= name in _ENDING
        name = self._stop_signal if name == "SIGTERM" else name
        try:
            if not self._engine.send_signal(self._container, name):
                self._undelivered.append(name)
        except NoEngineError:
            if self.asked_to_end:  # Failing to forward any other signal should not end the run.
                raise
