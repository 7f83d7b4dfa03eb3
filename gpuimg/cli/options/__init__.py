"""Options that several commands share, so that each means one thing everywhere."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Repeated = list[str] | None  # the values of an option that can be given several times

Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
DryRun = Annotated[bool, Option("--dry-run", help="Say what would be done, and change nothing.")]
Archs = Annotated[
    list[str] | None,
    Option("--archs", metavar="LIST", help="GPU architectures: 8.0,8.6, sm_86, ampere, 'RTX 3090' or native."),
]
Gpus = Annotated[
    list[str] | None,
    Option("--gpu", metavar="GPUS", help="UUIDs, UUID prefixes, indices or PCI bus IDs. Or all, none or auto[:N]."),
]
Inventories = Annotated[
    list[Path] | None,
    Option(
        "--inventory",
        metavar="FILE",
        help="Read the GPUs from saved output of gpuimg gpus --json or nvidia-smi. Defaults to GPUIMG_INVENTORY.",
    ),
]
Jobs = Annotated[int | None, Option("--jobs", min=1, metavar="N", help="How many compiler jobs to run at once.")]
WorkloadsFile = Annotated[Path | None, Option("--file", "-f", metavar="FILE", help="A gpuimg.yaml of workloads.")]
WorkloadName = Annotated[str | None, Argument(metavar="NAME", help="The workload. Optional if there is only one.")]
StartTimeout = Annotated[
    int | None,
    Option(
        "--timeout",
        metavar="SECONDS",
        min=1,
        help="How long to wait for a service to be ready. By default, for as long as it makes progress.",
    ),
]
