"""What `inspect` prints of one target, and while it downloads."""

import sys
import textwrap
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from gpuimg.cli.views import note, warn
from gpuimg.cuda.toolkits import known_archs
from gpuimg.cuda.version import Version
from gpuimg.diagnose.inspection.api import Question
from gpuimg.diagnose.inspection.subjects import Subject
from gpuimg.findings import counted
from gpuimg.kernels.report import Library, LoadEffect, Loading, Report, split_code
from gpuimg.kernels.verdict import roles_of

_WIDTH = 80
_HEADINGS = {"sm": "machine code", "compute": "PTX", "lto": "LTO IR"}
_SOURCES = {"path": "saved image", "engine": "local image", "registry": "in its registry", "table": "by gpuimg's table"}
_EFFECTS: dict[LoadEffect, str] = {"fails": "cannot load", "degrades": "impaired", "unused": "not needed to import"}
_BYTES_PER_LOG_LINE = 500_000_000


def print_subject(
    subject: Subject, questions: Sequence[Question], driver: Version | None, *, show_all: bool, named: bool
) -> None:
    """Print a target's libraries and verdicts, under its name if it is an image or `named` is set."""
    facts = subject.facts
    if facts.cpu:
        others = "".join(f"; also linux/{cpu}" for cpu in facts.archs if cpu != facts.cpu)
        print(f"{facts.name} ({_SOURCES[subject.source]}, linux/{facts.cpu}{others})")
    elif named:
        print(facts.name)
    if facts.kernels:
        _print_libraries(facts.kernels, show_all)
        _print_loading(facts.kernels, show_all)
    elif subject.source == "table":
        print(f"Built for {facts.archs_for(facts.cpu)}. Its layers were not read.\n")
    else:
        print("Its config settles the question, so its layers were not read.\n")
    for question in questions:
        _print_verdict(subject, question)
    if facts.kernels and (facts.kernels.libraries or facts.kernels.cpu_torch) and not questions:
        # The faults of loading are listed above, and would hide what the kernels serve.
        if any(fault.effect != "unused" for fault in facts.kernels.loading.faults):
            print("By the kernels alone, apart from the faults above:")
        _print_overview(subject.with_kernels(replace(facts.kernels, loading=Loading())), driver)


def warn_of_skipped(subject: Subject) -> None:
    for skipped in (subject.facts.kernels or Report()).skipped[:10]:
        warn(f"Not read: {skipped}.")


@contextmanager
def show_download(total: int) -> Iterator[Callable[[int], object]]:
    """Show a download's progress: as a bar on a terminal, and elsewhere as a few lines."""
    note(f"Reading {_size(total)} of layers. Only what they say about kernels is kept.")
    if not sys.stderr.isatty():
        yield _DownloadLog(total).advance
        return
    from rich.console import Console
    from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn, TransferSpeedColumn

    columns = (BarColumn(), DownloadColumn(), TransferSpeedColumn(), TimeRemainingColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=4) as bar:
        task = bar.add_task("", total=total)
        yield lambda size: bar.advance(task, size)


class _DownloadLog:
    def __init__(self, total: int) -> None:
        self._total, self._done = total, 0
        self._one_at_a_time = threading.Lock()

    def advance(self, size: int) -> None:
        with self._one_at_a_time:
            before, self._done = self._done, self._done + size
            if before // _BYTES_PER_LOG_LINE < self._done // _BYTES_PER_LOG_LINE:
                note(f"Read {_size(self._done)} of {_size(self._total)}.")


def _size(size: int) -> str:
    if size >= 1e9:
        return f"{size / 1e9:.1f} GB"
    return f"{size / 1e6:.0f} MB" if size >= 1e6 else f"{size / 1e3:.1f} kB"


def _print_libraries(report: Report, show_all: bool) -> None:
    roles = roles_of(report)
    own = [library for library in report.libraries if roles[library.path] != "vendor"]
    shown = report.libraries if show_all or not own else own
    for library in sorted(shown, key=lambda library: roles[library.path] not in ("main", "backend")):
        print(f"{library.path} ({roles[library.path]})")
        _print_code(library)
    if hidden := len(report.libraries) - len(shown):
        print(f"NVIDIA's own libraries: {hidden}. --all lists them.")
    print("" if shown else "No GPU code.")


def _print_code(library: Library) -> None:
    for kind, heading in _HEADINGS.items():
        if codes := [code for code in library.kernels if split_code(code)[0] == kind]:
            size = _size(sum(library.sizes[code] for code in codes))
            counts = ", ".join(f"{split_code(code)[1]}({library.kernels[code]})" for code in codes)
            _print_wrapped(f"  {heading:<12} {size:>8}  ", counts)


def _print_loading(report: Report, show_all: bool) -> None:
    """Print the load faults. An optional library's is shown if it has GPU code, since its package then uses the CPU."""
    loading, with_gpu_code = report.loading, {library.path for library in report.libraries}
    shown = [fault for fault in loading.faults if show_all or fault.effect != "unused" or fault.path in with_gpu_code]
    for fault in shown:
        print(f"{fault.path} ({_EFFECTS[fault.effect]})")
        _print_wrapped("  ", str(fault))
        _print_wrapped("  ", fault.fix)
    if loading.needs:
        _print_wrapped("Needs from elsewhere: ", ", ".join(loading.needs))
    elif loading.packages and not shown:
        print(f"Checked the loading of {counted(loading.packages, 'package')} with binaries: no fault.")
    if shown or loading.packages:
        print()


def _print_verdict(subject: Subject, question: Question) -> None:
    verdict = question.verdict_on(subject)
    print(f"{f'{question.card}, ' if question.card else ''}{verdict.arch}: {verdict.verdict}")
    _print_wrapped("  ", verdict.cause)
    if verdict.fix:
        print(f"  {verdict.fix}")
    if verdict.warning:
        _print_wrapped("  ", f"But {verdict.warning}")


def _print_overview(subject: Subject, driver: Version | None) -> None:
    verdicts = [Question(arch, driver).verdict_on(subject) for arch in sorted({arch.plain for arch in known_archs()})]
    by_answer: dict[str, list[str]] = defaultdict(list)
    for verdict in verdicts:
        by_answer[verdict.verdict].append(str(verdict.arch))
    for answer in ("native", "jit", "partial", "missing", "unknown"):
        _print_wrapped(f"{answer:<9}", " ".join(by_answer[answer]))
    for warning in sorted({verdict.warning for verdict in verdicts if verdict.warning}):
        _print_wrapped("", f"But {warning}")


def _print_wrapped(start: str, text: str) -> None:
    wrapper = textwrap.TextWrapper(_WIDTH, start, " " * len(start), break_long_words=False, break_on_hyphens=False)
    for line in wrapper.wrap(text):
        print(line)
