from typing import Annotated

from typer import Argument, Exit, Option

from gpuimg.cli.options.cluster import ClusterOptions
from gpuimg.cli.options.groups import with_groups
from gpuimg.cli.options.target import connect_target

Name = Annotated[str | None, Argument(metavar="NAME", help="The workload; it can be left out if there is only one.")]
Follow = Annotated[bool, Option("--follow", help="Keep printing until it ends.")]
Tail = Annotated[int | None, Option("--tail", min=0, metavar="N", help="Begin with the last N lines.")]


@with_groups
def command(name: Name = None, follow: Follow = False, tail: Tail = None, *, where: ClusterOptions) -> None:
    """Print what a workload has written, both its streams on standard output.

    Examples:

        gpuimg logs vllm --follow
        gpuimg logs vllm | gpuimg explain
    """
    raise Exit(connect_target(where).print_logs(name, follow=follow, tail=tail))
