from typing import Annotated

from typer import Argument, Option

from gpuimg.cli import options
from gpuimg.cli.options.cluster import ClusterOptions
from gpuimg.cli.options.groups import with_groups
from gpuimg.cli.options.slurm import OnSlurm
from gpuimg.cli.options.target import connect_target
from gpuimg.cli.views import note, print_json
from gpuimg.errors import InputError

Names = Annotated[list[str] | None, Argument(metavar="NAME", help="The workloads, as `gpuimg ps` names them.")]
All = Annotated[bool, Option("--all", help="Stop every workload that gpuimg started.")]


@with_groups
def command(
    names: Names = None,
    file: options.WorkloadsFile = None,
    everything: All = False,
    as_json: options.Json = False,
    *,
    where: ClusterOptions,
    slurm: OnSlurm = False,
) -> None:
    """Stop workloads gracefully and remove their containers. Volumes stay, and files in the working folder are saved.

    Examples:

        gpuimg stop vllm
        gpuimg stop -f gpuimg.yaml
        gpuimg stop chat --cluster
        gpuimg stop --slurm train
    """
    if [bool(names), bool(file), everything].count(True) != 1:
        raise InputError("Say what to stop in one way: by name, with -f, or with --all.", "`gpuimg ps` lists them.")
    target = connect_target(where, slurm=slurm)
    stopped = target.stop_file(file) if file else target.stop(None if everything else names)
    if as_json:
        print_json({"stopped": stopped})
    elif stopped:
        print("\n".join(stopped))
    else:
        note("There was nothing to stop.")
