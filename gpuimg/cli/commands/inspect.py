import textwrap
from collections import defaultdict
from typing import Annotated

import typer

from gpuimg.cli import options
from gpuimg.cli.views import note, print_json, warn
from gpuimg.cuda.toolkits import known_archs
from gpuimg.cuda.version import Version
from gpuimg.gpus.model import Gpu
from gpuimg.kernels import Library, Report, Verdict, judge
from gpuimg.kernels.api import archs_to_judge, document, read_target
from gpuimg.kernels.report import split_code
from gpuimg.kernels.verdict import roles_of

_WIDTH = 80
_HEADINGS = {"sm": "machine code", "compute": "PTX", "lto": "LTO IR"}


def command(
    target: Annotated[
        str, typer.Argument(metavar="TARGET", help="A local image, saved image, wheel, folder, library or program.")
    ],
    archs: options.Archs = None,
    gpu: options.Gpus = None,
    driver: Annotated[
        str | None,
        typer.Option(metavar="VERSION", help="The NVIDIA driver to judge by. The default is each GPU's own."),
    ] = None,
    inventory: options.Inventories = None,
    show_all: Annotated[bool, typer.Option("--all", help="List NVIDIA's own libraries too.")] = False,
    as_json: options.Json = False,
) -> None:
    """Read the GPU code in an image, wheel, folder or binary, and say whether it serves your GPUs.

    It needs no GPU and no CUDA toolkit, and runs nothing from its target. It exits with 1 if a main library cannot run.

    Examples:

        gpuimg inspect vllm/vllm-openai:v0.35.0 --gpu all
        gpuimg inspect .venv --archs 'GTX 1080 Ti'
        gpuimg inspect image.tar --archs 8.6,12.0 --driver 570 --json
    """
    given_driver = Version.parse(driver) if driver else None
    asked = archs_to_judge(archs, gpu, inventory)
    report, profile = read_target(target, note)
    verdicts = [
        (card, judge(report, arch, given_driver or (card.driver if card else None), profile=profile))
        for card, arch in asked
    ]
    for skipped in report.skipped[:10]:
        warn(f"Not read: {skipped}.")
    if as_json:
        print_json(document(target, report, verdicts))
    else:
        _print_libraries(report, show_all)
        for card, verdict in verdicts:
            _print_verdict(card, verdict)
        if report.libraries and not verdicts:
            _print_overview(report, given_driver)
    if any(verdict.verdict == "missing" for _, verdict in verdicts):
        raise typer.Exit(1)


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
            size = sum(library.sizes[code] for code in codes)
            shown = f"{size / 1e6:.0f} MB" if size >= 1e6 else f"{size / 1e3:.1f} kB"
            counts = ", ".join(f"{split_code(code)[1]}({library.kernels[code]})" for code in codes)
            _print_wrapped(f"  {heading:<12} {shown:>8}  ", counts)


def _print_verdict(card: Gpu | None, verdict: Verdict) -> None:
    print(f"{f'{card}, ' if card else ''}{verdict.arch}: {verdict.verdict}")
    _print_wrapped("  ", verdict.cause)
    if verdict.fix:
        print(f"  {verdict.fix}")


def _print_overview(report: Report, driver: Version | None) -> None:
    by_verdict: dict[str, list[str]] = defaultdict(list)
    for arch in sorted({arch.plain for arch in known_archs()}):
        by_verdict[judge(report, arch, driver).verdict].append(str(arch))
    for verdict in ("native", "jit", "partial", "missing", "unknown"):
        _print_wrapped(f"{verdict:<9}", " ".join(by_verdict[verdict]))


def _print_wrapped(start: str, text: str) -> None:
    wrapper = textwrap.TextWrapper(_WIDTH, start, " " * len(start), break_long_words=False, break_on_hyphens=False)
    for line in wrapper.wrap(text):
        print(line)
