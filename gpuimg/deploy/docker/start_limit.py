"""How long to wait for a service that is starting."""

import time
from collections.abc import Callable

from gpuimg.errors import GpuimgError

_LONGEST_SILENCE_SECONDS = 300
_LOOKS_PER_SILENCE = 10


class StartLimit:
    """The time limit of a start: `start_seconds`, extended while it makes progress, or a fixed `timeout`."""

    def __init__(self, name: str, start_seconds: int, timeout: int | None) -> None:
        self._name, self._start_seconds, self._timeout = name, start_seconds, timeout
        self._silence = min(start_seconds, _LONGEST_SILENCE_SECONDS)
        self._started = self._looked = self._advanced = time.monotonic()
        self._progress: object = None

    @property
    def waited(self) -> float:
        return time.monotonic() - self._started

    @property
    def seconds_left(self) -> float | None:
        """What is left of the timeout, if there is one."""
        return None if self._timeout is None else max(self._timeout - self.waited, 0)

    def check_timeout(self) -> None:
        if self.seconds_left == 0:
            raise self.timed_out()

    def timed_out(self) -> GpuimgError:
        return GpuimgError(f"{self._name} was not ready within {self._timeout} s.", "Raise --timeout, or leave it out.")

    def has_stalled(self, read_progress: Callable[[], object]) -> bool:
        """Whether `start_seconds` have passed and the value of `read_progress` has stopped changing."""
        now = time.monotonic()
        if now - self._looked > self._silence / _LOOKS_PER_SILENCE:
            self._looked = now
            progress = read_progress()
            if progress != self._progress:
                self._advanced, self._progress = now, progress
        return self._timeout is None and self.waited > self._start_seconds and now - self._advanced > self._silence
