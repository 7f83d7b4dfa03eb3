"""Showing a batch of jobs: a live table on a terminal, plain lines elsewhere, and a summary."""

import re
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.live import Live
from rich.text import Text

from gpuimg.cli.views import format_table, note, print_error, print_findings, print_json, warn
from gpuimg.deploy.host.jobs import Batch, Job
from gpuimg.explain import explain_text
from gpuimg.gpus.model import printable
from gpuimg.text.secrets import mask_secrets

_REFRESH_SECONDS = 0.5
_MOST_EXPLAINED = 20
_ESCAPES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


def run_batch(batch: Batch, *, as_json: bool = False) -> int:
    """Run the jobs and report on them. Returns the exit code."""
    with _live_table(batch) if sys.stderr.isatty() else _plain_lines(batch) as watch:
        batch.run(watch)
    if batch.start_error and not batch.jobs[0].gpu:
        raise batch.start_error
    if as_json:
        print_json({"jobs": [job.to_json() for job in batch.jobs]})
    else:
        rows = [[*_cells(job), job.exit_code, job.log.name if job.gpu else None] for job in batch.jobs]
        print(format_table(["JOB", "GPU", "STATE", "TIME", "EXIT", "LOG"], rows), flush=True)
    _explain([job for job in batch.jobs if job.state == "failed"])
    if cut_short := [str(job.rank) for job in batch.jobs if job.cut_short and job.state == "done"]:
        warn(f"These jobs left processes running, which were killed: {', '.join(cut_short)}. End each with `wait`.")
    note(f"{_tally(batch.jobs)}. The logs are in {batch.log_folder}")
    if batch.start_error:
        print_error(batch.start_error)
    return batch.exit_code


def _explain(failed: Sequence[Job]) -> None:
    """Print each failed job's last line. Explain each cause once, under the first job that had it."""
    told: set[str] = set()
    for job in failed[:_MOST_EXPLAINED]:
        note(f"Job {job.rank} failed: {_last_line(job) or 'it printed nothing'}")
        findings = [finding for finding in explain_text(job.end_of_log())[:1] if finding.id not in told]
        told.update(finding.id for finding in findings)
        print_findings(findings)


@contextmanager
def _plain_lines(batch: Batch) -> Iterator[Callable[[], None]]:
    told = [job.state for job in batch.jobs]

    def watch() -> None:
        for job in batch.jobs:
            if job.gpu and job.state != told[job.rank]:
                told[job.rank] = job.state
                detail = f"on {job.gpu}: {job.log}" if job.state == "running" else f"after {_clock(job)}"
                note(f"Job {job.rank} {job.state} {detail}")

    yield watch


@contextmanager
def _live_table(batch: Batch) -> Iterator[Callable[[], None]]:
    due = 0.0

    def watch() -> None:
        nonlocal due
        if time.monotonic() >= due:
            due = time.monotonic() + _REFRESH_SECONDS
            shown = [job for job in batch.jobs if job.state == "running" or len(batch.jobs) <= 16]
            rows = [[*_cells(job), _last_line(job)] for job in shown]
            table = format_table(["JOB", "GPU", "STATE", "TIME", "LAST LINE"], rows)
            live.update(Text(f"{table}\n{_tally(batch.jobs)}", no_wrap=True, overflow="ellipsis"), refresh=True)

    with Live(console=Console(stderr=True), auto_refresh=False, transient=True) as live:
        yield watch


def _cells(job: Job) -> list[object]:
    return [job.rank, job.gpu and job.gpu.short_uuid, job.state, _clock(job)]


def _clock(job: Job) -> str | None:
    if job.seconds is None:
        return None
    minutes, seconds = divmod(round(job.seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"


def _last_line(job: Job) -> str:
    lines = _ESCAPES.sub("", job.end_of_log(2048)).strip().splitlines() or [""]
    return mask_secrets(printable(lines[-1].expandtabs(1)))[:200]


def _tally(jobs: Sequence[Job]) -> str:
    return ", ".join(f"{count} {state}" for state, count in sorted(Counter(job.state for job in jobs).items()))
