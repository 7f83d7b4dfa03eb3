"""The calls of the builder that make up one build, with their shared log, progress, totals and time limit."""

import math
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from gpuimg.engine.build import BuildCall, BuildOutcome, run_build
from gpuimg.engine.client import Engine
from gpuimg.errors import GpuimgError
from gpuimg.explain import explain_lines
from gpuimg.findings import Notify
from gpuimg.image.build.progress import Progress, ShowStatus
from gpuimg.image.build.time_left import duration
from gpuimg.image.dockerfile.values import CAUSE_MARK
from gpuimg.text.files import write_file


class TimeLimitError(GpuimgError):
    """The build was stopped because its time was up."""


@dataclass(frozen=True)
class TimeLimit:
    """A time limit that counts from its creation, so that all the builds of one command share it."""

    seconds: float = math.inf
    started: float = field(default_factory=time.monotonic)

    @property
    def seconds_left(self) -> float:
        return self.started + self.seconds - time.monotonic()


class BuildRunner:
    def __init__(self, engine: Engine, log: Path, show: ShowStatus, warn: Notify, limit: TimeLimit) -> None:
        self.engine, self.show = engine, show
        self._log, self._warn, self._limit = log, warn, limit
        self.compiled = self.cache_hits = 0
        self.warnings: list[str] = []
        write_file(log, "")

    def warn(self, text: str) -> None:
        """Tell the user at once, since the build may have hours to go or never end well."""
        if text not in self.warnings:
            self.warnings.append(text)
            self._warn(text)

    def run(self, call: BuildCall, what: str = "build", *, timed: bool = True) -> BuildOutcome:
        """Call the builder once. A failure shows the log's first error, and calls the pass `what`."""
        progress, limit = Progress(), self._limit if timed else TimeLimit()
        with self._log.open("ab", buffering=0) as log:

            def on_line(line: str) -> None:
                with suppress(OSError):  # A full home must not end the build.
                    log.write(f"{line}\n".encode())
                before = progress.status
                progress.feed(line, time.monotonic())
                if progress.status and progress.status != before:
                    self.show(progress.status)
                while progress.warnings:
                    self.warn(progress.warnings.pop(0))

            outcome = run_build(self.engine, call, on_line, limit.seconds_left)
        if not outcome.succeeded:
            raise self._stop(progress, limit) if limit.seconds_left <= 0 else self._failure(progress, what)
        self.compiled += progress.compiled
        self.cache_hits += progress.cache_hits
        return outcome

    def _stop(self, progress: Progress, limit: TimeLimit) -> TimeLimitError:
        status = progress.compile_status or progress.status
        where = f" at {status}" if status else ""
        problem = f"The time limit of {duration(limit.seconds)} is up, so the build was stopped{where}."
        return TimeLimitError(problem, self._next_step)

    def _failure(self, progress: Progress, what: str) -> GpuimgError:
        where = f" at {progress.failed_step}" if progress.failed_step else ""
        evidence = [f"> {line}" for line in progress.first_error()]
        said = [line.removeprefix(CAUSE_MARK) for line in progress.failed_output if line.startswith(CAUSE_MARK)]
        causes = said or [f"{finding.cause}\n{finding.fix}" for finding in explain_lines(progress.failed_output)[:1]]
        return GpuimgError("\n".join([f"The {what} failed{where}:", *evidence, *causes]), self._next_step)

    @property
    def _next_step(self) -> str:
        return f"The same command goes on from what is already built. Full log: {self._log}"
