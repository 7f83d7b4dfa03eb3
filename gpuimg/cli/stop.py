"""gpuimg stop"""

from typing import Annotated

from typer import Argument, Option

from gpuimg.cli import cluster, options
from gpuimg.cli.option_groups import with_groups
from gpuimg.cli.output import note, print_json
from gpuimg.deploy.docker import containers
from gpuimg.engine.client import Engine
from gpuimg.errors import InputError
from gpuimg.profiles.workloads_file import read_names

Names = Annotated[list[str] | None, Argument(metavar="NAME", help="The workloads, as `gpuimg ps` names them.")]
All = Annotated[bool, Option("--all", help="Every workload that gpuimg started.")]


@with_groups
def command(
    names: Names = None,
    file: options.WorkloadsFile = None,
    everything: All = False,
    as_json: options.Json = False,
    *,
    where: cluster.Where,
) -> None:
    """Stop workloads gracefully and remove their containers. Models and outputs stay.

    Examples:

        gpuimg stop vllm
        gpuimg stop -f gpuimg.yaml
        gpuimg stop chat --cluster
    """
    if [bool(names), bool(file), everything].count(True) != 1:
        raise InputError("Say what to stop in one way: by name, with -f, or with --all.", "`gpuimg ps` lists them.")
    listed = read_names(file) if file else []
    if where.chosen:
        cluster.stop(where, None if everything else names or listed, missing_ok=bool(file), as_json=as_json)
        return
    engine = Engine.connect()
    if file:
        found = [container for name in listed if (container := containers.lookup(engine, name))]
    else:
        found = (
            [containers.find(engine, name) for name in dict.fromkeys(names)] if names else containers.workloads(engine)
        )
    containers.stop(engine, found)
    if as_json:
        print_json({"stopped": [container.name for container in found]})
    elif found:
        print("\n".join(container.name for container in found))
    else:
        note("There was nothing to stop.")
