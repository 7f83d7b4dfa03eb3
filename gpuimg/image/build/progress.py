"""Following a build through the lines that BuildKit or Podman prints."""

import re
import time
from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass

from gpuimg.image.build.time_left import TimeLeft, duration
from gpuimg.image.dockerfile.values import WARNING_MARK

_BUILDKIT_LINE = re.compile(r"#(\d+) (?:\d+\.\d+(?: |$))?(.*)")
_BUILDKIT_STEP = re.compile(r"\[(?:\S+/\S+ )?(\S+ +\d+/\d+)\] (.*)")
_PODMAN_STEP = re.compile(r"(?:\[\d+/\d+\] )?STEP (\d+(?:/\d+)?): (.*)")
_COUNT = re.compile(r"\[(\d+)/(\d+)\] ")
_CUDA_FILES = re.compile(r"compile: (\d+) CUDA files")
_CACHE = re.compile(r"compile: (\d+) of (\d+) files came from the cache")
_ERROR = re.compile(
    r"\berror( #[\w-]+)?:|\bfatal\b|^Killed|: Killed|undefined reference|ld: cannot "
    r"|^CMake Error|^ *(ERROR|E): |^\w*Error: |^ *\u00d7 "
)
_SUMMARIES = {
    "compile --gb-per-job": "compile",
    "the compile cache": "copy the compile cache",
    "/uv/install": "uv pip install",
    "pip install": "pip install",
    "git fetch": "git fetch",
    "/fetch_source.sh": "fetch the source",
    "/bytecode.sh": "compile the bytecode",
    "/list_libraries.py": "list the libraries",
    "/check_image.py": "check the image",
    "/read_kernels.py": "read the kernels",
    "nvcc --version": "nvcc --version",
    "apt-get": "apt-get install",
}
_KEPT_LINES = 5000
_LOG_SECONDS = 30


@dataclass(frozen=True)
class Status:
    step: str
    done: int = 0
    total: int = 0
    seconds_left: float | None = None

    def __str__(self) -> str:
        left = "" if self.seconds_left is None else f", about {duration(self.seconds_left)} left"
        return f"{self.step} {self.done}/{self.total}{left}" if self.total else self.step


ShowStatus = Callable[[Status], object]


class Progress:
    def __init__(self) -> None:
        self.status: Status | None = None
        self.compile_status: Status | None = None  # the latest status that counts compiled files
        self.cache_hits = self.compiled = 0
        self.warnings: list[str] = []
        self._names: dict[str, str] = {}
        self._output: dict[str, deque[str]] = defaultdict(lambda: deque(maxlen=_KEPT_LINES))
        self._current = self._failed = ""
        self._time_left = TimeLeft()

    def feed(self, line: str, now: float) -> None:
        if tagged := _BUILDKIT_LINE.fullmatch(line):
            key, line = tagged.groups()
            step = _BUILDKIT_STEP.fullmatch(line)
        else:
            step = _PODMAN_STEP.fullmatch(line)
            key = line if step else self._current if self._current.startswith(("[", "STEP")) else ""
        self._current = key
        if step:
            self._names[key] = f"[{' '.join(step[1].split())}] {_summary(step[2])}"
        elif line.startswith("exporting") and key not in self._names:
            self._names[key] = line
        elif line.startswith("ERROR: ") and tagged and not self._failed and "context canceled" not in line:
            self._failed = key
        if not step:
            self._output[key].append(line)
        # A step shows once it prints, so that cached ones pass in silence.
        if key in self._names and not step and not line.startswith(("CACHED", "DONE", "CANCELED", "-->", "...")):
            self._advance(self._names[key], line, now)

    def _advance(self, name: str, line: str, now: float) -> None:
        if line.startswith(WARNING_MARK):
            self.warnings.append(line.removeprefix(WARNING_MARK))
        if cache := _CACHE.fullmatch(line):
            self.cache_hits += int(cache[1])
            self.compiled += int(cache[2]) - int(cache[1])
            self.compile_status = None
        if cuda_files := _CUDA_FILES.fullmatch(line):
            self._time_left = TimeLeft(int(cuda_files[1]))
        if count := _COUNT.match(line):
            done, total = int(count[1]), int(count[2])
            left = self._time_left.after_step(total - done, now, cuda=" (CUDA)" in line, cached=" (cached)" in line)
            self.status = self.compile_status = Status(name, done, total, left)
        elif not self.status or self.status.step != name:
            self.status = Status(name)

    @property
    def failed_step(self) -> str:
        return self._names.get(self._failed or self._current, "")

    @property
    def failed_output(self) -> list[str]:
        """What the step that failed printed; or the builder's own complaint, if no step did."""
        return list(self._output[self._failed or self._current])

    def first_error(self) -> list[str]:
        """Return the first error and the lines that continue it. A log's last lines usually only repeat it."""
        lines = [line for line in self.failed_output if line.strip() and not _COUNT.match(line)]
        after_failure = next((number + 2 for number, line in enumerate(lines) if "FAILED: " in line), 0)
        for number, line in enumerate(lines[after_failure:], after_failure):
            if _ERROR.search(line.strip()):
                more = lines[number + 1 : number + 4]
                indent = len(line) - len(line.lstrip())
                follows = next((count for count, it in enumerate(more) if not it[indent : indent + 1].isspace()), 3)
                return [it[:300] for it in (line, *more[:follows])]
        return [line[:300] for line in lines[-5:]]


def _summary(instruction: str) -> str:
    """The words of an instruction that say what it does."""
    if instruction.startswith("FROM "):
        return instruction.partition("@")[0]
    words = re.sub(r"--\w+=\S+|<<\S+", "", instruction)
    summaries = (summary for pattern, summary in _SUMMARIES.items() if pattern in words)
    return next(summaries, " ".join(words.split()[:2])[:50])


class LogThrottle:
    """Thin out the statuses for a log: keep each new step, and a count now and then."""

    def __init__(self) -> None:
        self._seen: set[str] = set()
        self._last = 0.0

    def is_news(self, status: Status) -> bool:
        now = time.monotonic()
        news = status.step not in self._seen or (status.total > 0 and now - self._last >= _LOG_SECONDS)
        if news:
            self._seen.add(status.step)
            self._last = now
        return news
