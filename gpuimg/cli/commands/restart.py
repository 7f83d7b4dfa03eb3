from typing import Annotated

from typer import Option

from gpuimg.cli.options import Json, StartTimeout, WorkloadName
from gpuimg.cli.views import note, print_findings, print_json
from gpuimg.deploy.docker import containers
from gpuimg.deploy.docker.restart import restart
from gpuimg.deploy.docker.site import EngineSite
from gpuimg.engine.client import Engine

Force = Annotated[bool, Option("--force", help="Restart even a job that is still running.")]


def command(
    name: WorkloadName = None, timeout: StartTimeout = None, force: Force = False, as_json: Json = False
) -> None:
    """Restart a workload's container with its current settings, and wait until it is ready.

    To apply an edited file or a newer image, use `gpuimg run`.

    Examples:

        gpuimg restart comfyui
    """
    engine = Engine.connect()
    container = containers.find(engine, name)
    restart(EngineSite(engine, note, print_findings, force=force, timeout=timeout), container)
    status = containers.status_of(containers.find(engine, container.name))
    if as_json:
        print_json({"workloads": [status.json]})
    else:
        print(status.json["url"] or status.name)
