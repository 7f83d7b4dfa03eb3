"""The options with which `exec` and `run` choose and hold GPUs."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from gpuimg.cli.options.groups import option_in
from gpuimg.gpus.picking import Needs

_choosing, _per_gpu = option_in("Choosing GPUs"), option_in("One job per GPU")

MinMemory = Annotated[
    str | None, _choosing("--min-memory", "SIZE", "Only GPUs with at least this much memory, such as 24GB.")
]
NeededArchs = Annotated[list[str] | None, _choosing("--archs", "LIST", "Only GPUs that run code for these archs.")]
Wait = Annotated[bool, _choosing("--wait", None, "Wait until the GPUs are free.")]
Share = Annotated[bool, _choosing("--share", None, "Take GPUs even if others hold them.")]
Each = Annotated[bool, _per_gpu("--each", None, "Start one job per GPU, with {rank}, {count} and {uuid} filled in.")]
Commands = Annotated[Path | None, _per_gpu("--commands", "FILE", "Run each line of FILE on the next free GPU.")]
Resume = Annotated[bool, _per_gpu("--resume", None, "Skip the lines of --commands that succeeded in its last run.")]
LogDir = Annotated[
    Path | None,
    _per_gpu("--log-dir", "DIR", "The folder for the jobs' logs. The default is a new one in ./gpuimg-logs."),
]


def parse_needs(min_memory: str | None, archs: Sequence[str] | None) -> Needs:
    return Needs.parse(min_memory, ",".join(archs) if archs else None)
