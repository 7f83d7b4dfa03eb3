from typing import Annotated

from typer import Exit, Option

from gpuimg.cli.options import WorkloadName
from gpuimg.cli.options.cluster import ClusterOptions
from gpuimg.cli.options.groups import with_groups
from gpuimg.cli.options.slurm import OnSlurm
from gpuimg.cli.options.target import connect_target
from gpuimg.signals import exiting_on_termination

Follow = Annotated[bool, Option("--follow", "-f", help="Keep printing until the workload ends.")]
Tail = Annotated[int | None, Option("--tail", min=0, metavar="N", help="Begin with the last N lines.")]


@with_groups
def command(
    name: WorkloadName = None,
    follow: Follow = False,
    tail: Tail = None,
    *,
    where: ClusterOptions,
    slurm: OnSlurm = False,
) -> None:
    """Print a workload's output and errors, both on standard output.

    Examples:

        gpuimg logs vllm --follow
        gpuimg logs vllm | gpuimg explain
        gpuimg logs --slurm train
    """
    with exiting_on_termination():
        raise Exit(connect_target(where, slurm=slurm).print_logs(name, follow=follow, tail=tail))
