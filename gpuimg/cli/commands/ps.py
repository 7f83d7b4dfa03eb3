from typing import Annotated

from typer import Option

from gpuimg.cli import options
from gpuimg.cli.options.cluster import ClusterOptions
from gpuimg.cli.options.groups import with_groups
from gpuimg.cli.options.slurm import OnSlurm
from gpuimg.cli.options.target import connect_target
from gpuimg.cli.views import note, print_json
from gpuimg.cli.views.listings import workload_table

Quiet = Annotated[bool, Option("--quiet", "-q", help="Print only their names.")]


@with_groups
def command(
    quiet: Quiet = False, as_json: options.Json = False, *, where: ClusterOptions, slurm: OnSlurm = False
) -> None:
    """List the workloads that gpuimg started, with their GPUs and URLs.

    Examples:

        gpuimg ps
        gpuimg ps --cluster --json
        gpuimg ps --slurm
    """
    target = connect_target(where, slurm=slurm)
    workloads = target.workloads()
    if as_json:
        print_json({"workloads": [workload.json for workload in workloads]})
        return
    if quiet:
        for workload in workloads:
            print(workload.name)
        return
    if workloads:
        print(workload_table(workloads), flush=True)
    for remark in target.remarks(empty=not workloads):
        note(remark)
