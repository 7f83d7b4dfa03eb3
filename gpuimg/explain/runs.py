"""Splitting a log at the program's restarts, so that each run is explained separately."""

from collections import deque
from collections.abc import Iterable, Iterator

from gpuimg.explain.reading import blocks
from gpuimg.explain.scanning import Hits, Scan, compiled
from gpuimg.explain.signs import signs

RECENT_RUNS = 10


def scan_runs(pieces: Iterable[bytes], patterns: tuple[str, ...]) -> list[Hits]:
    """The hits of each run, latest first. Runs older than the last RECENT_RUNS are merged, to bound the work."""
    older = Scan(patterns)
    recent = deque([Scan(patterns)])
    for text, ends_run in _cut_at_restarts(blocks(pieces)):
        recent[-1].add(text)
        if ends_run:
            recent.append(Scan(patterns))
        if len(recent) > RECENT_RUNS:
            older.join(recent.popleft())
    runs = [scan.hits() for scan in (*reversed(recent), older)]
    # A log often shows its surroundings, such as a pod, only once, so those hits apply to every run.
    lasting = {pattern: hits[pattern] for hits in runs for pattern in signs().surroundings.values() if pattern in hits}
    return [lasting | dict(hits) for hits in runs if hits]


def _cut_at_restarts(texts: Iterable[bytes]) -> Iterator[tuple[bytes, bool]]:
    """Yield the log in parts, each with whether a restart follows it."""
    marks = compiled(f"({'|'.join(signs().starts)})|{'|'.join(signs().stops)}")
    started: set[bytes] = set()
    stopped = False
    for text in texts:
        done = 0
        for mark in marks.finditer(text):
            start = mark[1]
            if not start:
                stopped = True
            elif stopped or start in started:
                cut = text.rfind(b"\n", done, mark.start()) + 1 or mark.start()
                yield text[done:cut], True
                done = cut
                started = {start}
                stopped = False
            else:
                started.add(start)
        yield text[done:], False
