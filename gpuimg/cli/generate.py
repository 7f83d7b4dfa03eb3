"""gpuimg generate"""

from enum import Enum
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from gpuimg.cli import cluster, gpu_options, options
from gpuimg.cli import workload_options as described
from gpuimg.cli.option_groups import with_groups
from gpuimg.cli.output import note, print_findings
from gpuimg.deploy.docker import generate
from gpuimg.deploy.docker.gpu_routes import EngineRoute
from gpuimg.errors import InputError
from gpuimg.profiles import BUILT_IN


class Format(str, Enum):
    docker = "docker"
    podman = "podman"
    env = "env"
    compose = "compose"
    systemd = "systemd"
    k8s = "k8s"
    helm = "helm"


FormatName = Annotated[
    Format, Argument(metavar="FORMAT", case_sensitive=False, help="docker, podman, env, compose, systemd, k8s or helm.")
]
Via = Annotated[
    str | None,
    Option("--via", metavar="ROUTE", help="gpus (default), runtime or cdi. On a cluster: dra, hami, runtime or count."),
]
Detach = Annotated[bool, Option("--detach", "-d", help="Put a command in the background, as a service always is.")]
Service = Annotated[
    str | None, Option("--service", metavar="NAME", help="For systemd: a drop-in for this installed service.")
]


@with_groups
def command(
    form: FormatName,
    profile: described.ProfileName = None,
    args: described.Args = None,
    *,
    gpu: options.Gpus = None,
    file: options.WorkloadsFile = None,
    via: Via = None,
    detach: Detach = False,
    service: Service = None,
    inventory: options.Inventories = None,
    settings: described.Settings,
    min_memory: gpu_options.MinMemory = None,
    archs: gpu_options.NeededArchs = None,
    share: gpu_options.Share = False,
    where: cluster.Where,
    pod: cluster.PodOptions,
) -> None:
    """Print what would run a workload on the chosen GPUs. It changes nothing, and needs no engine.

    With -f, --name picks one workload of the file.

    Examples:

        gpuimg generate docker vllm --gpu GPU-3a23
        gpuimg generate compose -f gpuimg.yaml > compose.yaml
        gpuimg generate systemd --service ollama --gpu GPU-91c7
        gpuimg generate k8s vllm --gpu GPU-3a23 --inventory node.txt
    """
    if service is not None and form is not Format.systemd:
        raise InputError(f"--service is for the systemd format, not {form.value}.", "Leave it out.")
    only = settings.name if file else None
    asked = settings.options(args, share=share, **({"name": None} if only else {}))
    if file:
        beside = {"each": pod.each, "min_memory": min_memory, "archs": archs}
        described.refuse_beside_file(file, asked, profile=profile, gpu=gpu, **beside)
    elif not profile and (service is not None or form is Format.env):  # These need no image.
        profile = next((name for name in BUILT_IN if service in (name, f"{name}.service")), "torch")
    source = file or described.parse_wanted(profile, gpu, asked, gpu_options.parse_needs(min_memory, archs))

    if form in (Format.k8s, Format.helm):
        text = cluster.generate("k8s" if form is Format.k8s else "helm", source, via, where, pod, inventory, only)
        print(text, end="")
        return
    if where.chosen or pod.given:
        flag = pod.given[0] if pod.given else "--cluster, --context or --namespace"
        raise InputError(f"{flag} is for the k8s and helm formats.", "Leave it out.")
    workloads = generate.workloads(source, inventory, only)
    if service is None:
        text = generate.render(form.value, workloads, _route(via), detach=detach or isinstance(source, Path))
    else:
        text = generate.render_for_service(service, workloads, asked)
    check = partial(generate.findings, form.value if service is None else "drop-in", notify=note)
    print_findings(dict.fromkeys(finding for workload in workloads for finding in check(workload)))
    print(text, end="")


def _route(via: str | None) -> EngineRoute | None:
    try:
        return None if via is None else EngineRoute(via.lower())
    except ValueError as error:
        raise InputError(f"{via!r} is not a route on one machine.", "Use gpus, runtime or cdi.") from error
