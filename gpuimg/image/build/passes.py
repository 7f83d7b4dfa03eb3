"""The calls of the builder that make up one build, with their shared log, progress and totals."""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from gpuimg.engine.build import BuildCall, run_build
from gpuimg.engine.client import Engine
from gpuimg.errors import GpuimgError
from gpuimg.explain import explain_lines
from gpuimg.image.build.progress import Progress, Status
from gpuimg.text.files import write_file


class Passes:
    def __init__(self, engine: Engine, log: Path, show: Callable[[Status], object]) -> None:
        self._engine, self._log, self.show = engine, log, show
        self.compiled = self.cache_hits = 0
        self.warnings: list[str] = []
        write_file(log, "")

    def run(self, call: BuildCall, what: str = "build") -> None:
        """Raises an error that shows the first thing that went wrong. `what` names the pass in it."""
        progress = Progress()
        with self._log.open("ab", buffering=0) as log:

            def on_line(line: str) -> None:
                with suppress(OSError):  # A full home must not end the build.
                    log.write(f"{line}\n".encode())
                before = progress.status
                progress.feed(line, time.monotonic())
                if progress.status and progress.status != before:
                    self.show(progress.status)

            if not run_build(self._engine, call, on_line):
                raise self._failure(progress, what)
        self.compiled += progress.compiled
        self.cache_hits += progress.cache_hits
        self.warnings += [warning for warning in progress.warnings if warning not in self.warnings]

    def _failure(self, progress: Progress, what: str) -> GpuimgError:
        where = f" at {progress.failed_step}" if progress.failed_step else ""
        evidence = [f"> {line}" for line in progress.first_error()]
        causes = [f"{finding.cause}\n{finding.fix}" for finding in explain_lines(progress.failed_output)[:1]]
        problem = "\n".join([f"The {what} failed{where}:", *evidence, *causes])
        return GpuimgError(problem, f"The same command goes on from what is already built. Full log: {self._log}")
