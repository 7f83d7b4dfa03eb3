"""gpuimg ps"""

from gpuimg import labels
from gpuimg.cli import cluster, options
from gpuimg.cli.option_groups import with_groups
from gpuimg.cli.output import format_narrow_table, note, print_json
from gpuimg.deploy.docker import containers
from gpuimg.engine.client import Container, Engine
from gpuimg.gpus.model import Gpu


@with_groups
def command(as_json: options.Json = False, *, where: cluster.Where) -> None:
    """List the workloads that gpuimg started, with their GPUs and URLs.

    Examples:

        gpuimg ps
        gpuimg ps --cluster --json
    """
    if where.chosen:
        cluster.ps(where, as_json=as_json)
        return
    found = containers.workloads(Engine.connect())
    if as_json:
        print_json({"workloads": [containers.to_json(container) for container in found]})
    elif found:
        print(format_narrow_table(["NAME", "PROFILE", "GPUS", "STATUS", "URL"], map(_row, found), ["PROFILE"]))
    else:
        note("gpuimg has started nothing on this engine.")


def _row(container: Container) -> list[object]:
    first, others = container.gpus[:1], len(container.gpus) - 1
    gpus = first and Gpu(first[0]).short_uuid + (f" +{others}" if others else "")
    profile = container.labels.get(labels.PROFILE)
    return [container.name, profile, gpus or None, containers.status(container), containers.url(container)]
