"""The options with which `exec` and `run` choose and hold GPUs."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from typer import Option

from gpuimg.gpus.picking import Needs
from gpuimg.gpus.reservations import GpuRequest
from gpuimg.gpus.selectors import Selector

_CHOOSING = "Choosing GPUs"
_EACH = "One job per GPU"

MinMemory = Annotated[
    str | None,
    Option("--min-memory", metavar="SIZE", help="Only GPUs with this much memory: 24GB.", rich_help_panel=_CHOOSING),
]
NeededArchs = Annotated[
    list[str] | None,
    Option("--archs", metavar="LIST", help="Only GPUs that run code for these archs.", rich_help_panel=_CHOOSING),
]
Wait = Annotated[bool, Option("--wait", help="Wait until the GPUs are free.", rich_help_panel=_CHOOSING)]
Share = Annotated[bool, Option("--share", help="Take GPUs even if others hold them.", rich_help_panel=_CHOOSING)]
Each = Annotated[
    bool,
    Option("--each", help="Start one job per GPU, with {rank}, {count} and {uuid} filled in.", rich_help_panel=_EACH),
]
Commands = Annotated[
    Path | None,
    Option("--commands", metavar="FILE", help="Run each line of FILE on the next free GPU.", rich_help_panel=_EACH),
]
LogDir = Annotated[
    Path | None,
    Option(
        "--log-dir",
        metavar="DIR",
        help="Where the jobs' logs go; by default a new folder in ./gpuimg-logs.",
        rich_help_panel=_EACH,
    ),
]


def parse_needs(min_memory: str | None, archs: Sequence[str] | None) -> Needs:
    return Needs.parse(min_memory, ",".join(archs) if archs else None)


def parse_request(
    gpus: Sequence[str] | None,
    min_memory: str | None = None,
    archs: Sequence[str] | None = None,
    *,
    wait: bool = False,
    share: bool = False,
    each: bool = False,
) -> GpuRequest:
    """What to give `gpus.reservations.reserve`."""
    return GpuRequest(Selector.parse(gpus), parse_needs(min_memory, archs), wait, share, each)
