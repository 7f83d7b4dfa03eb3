from dataclasses import replace
from enum import Enum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from gpuimg.cli.options.cluster import ClusterOptions, PodOptions
from gpuimg.cli.options.groups import with_groups
from gpuimg.cli.options.slurm import SlurmOptions, refuse_inventory, refuse_kubernetes
from gpuimg.cli.options.workload import WorkloadOptions
from gpuimg.cli.views import note, print_findings, print_generated
from gpuimg.deploy.docker.generate import generate_drop_in, generate_for_machine
from gpuimg.deploy.docker.gpu_routes import EngineRoute
from gpuimg.deploy.docker.pinning import generate_override
from gpuimg.deploy.k8s.generate import generate_for_cluster
from gpuimg.deploy.slurm.foreground import generate_apptainer
from gpuimg.deploy.slurm.planning import JobSettings, generate_sbatch
from gpuimg.deploy.slurm.script import parse_route
from gpuimg.engine.compose import is_compose_file
from gpuimg.errors import InputError
from gpuimg.profiles import BUILT_IN
from gpuimg.workload.preflight import as_warnings


class Format(str, Enum):
    docker = "docker"
    podman = "podman"
    env = "env"
    compose = "compose"
    systemd = "systemd"
    k8s = "k8s"
    helm = "helm"
    sbatch = "sbatch"
    apptainer = "apptainer"


_FORMATS = "docker, podman, env, compose, systemd, k8s, helm, sbatch or apptainer."
_ROUTES = "gpus (default), runtime or cdi. On Kubernetes: dra, hami, runtime or count. On Slurm: pyxis."

FormatName = Annotated[Format, Argument(metavar="FORMAT", case_sensitive=False, help=_FORMATS)]
Via = Annotated[str | None, Option("--via", metavar="ROUTE", help=_ROUTES)]
Detach = Annotated[bool, Option("--detach", "-d", help="Put a command in the background, as a service always is.")]
ServiceName = Annotated[
    str | None, Option("--service", metavar="NAME", help="For systemd: a drop-in for this installed service.")
]


@with_groups
def command(
    form: FormatName,
    workload: WorkloadOptions,
    *,
    via: Via = None,
    detach: Detach = False,
    service: ServiceName = None,
    where: ClusterOptions,
    pod: PodOptions,
    job: SlurmOptions,
) -> None:
    """Print what would run a workload on the chosen GPUs. It changes nothing, and needs no engine.

    With -f, --name picks one workload of the file. Given a Compose file of your own and --gpu SERVICE=GPUS, the compose
    format is an override file that pins those services.

    Examples:

        gpuimg generate docker vllm --gpu GPU-3a23
        gpuimg generate compose -f gpuimg.yaml > compose.gpuimg.yaml
        gpuimg generate compose -f compose.yaml --gpu ollama=GPU-3a23 > compose.gpus.yaml
        gpuimg generate systemd --service ollama --gpu GPU-91c7
        gpuimg generate k8s vllm --gpu GPU-3a23 --inventory node.txt
        gpuimg generate sbatch vllm --gpu auto --gpu-type a100_80gb --time 8:00:00
    """
    if service is not None and form is not Format.systemd:
        raise InputError(f"--service is for the systemd format, not {form.value}.", "Leave it out.")
    if form is not Format.sbatch:
        job.refuse("Leave it out, or choose the sbatch format.")
    if workload.file and is_compose_file(workload.file):
        beside = [*pod.given, *(["--cluster"] if where.chosen else []), *(["--detach"] if detach else [])]
        _print_override(form, workload.file, workload, via, beside)
        return
    only = workload.name if workload.file else None
    if workload.file:
        workload = replace(workload, name=None)
    elif not workload.profile and (service is not None or form is Format.env):  # These need no image.
        installed = (service or "").removesuffix(".service")
        workload = replace(workload, profile=installed if installed in BUILT_IN else "torch")
    asked, inventory = pod.asked(workload), workload.inventory

    if form is Format.sbatch:
        refuse_kubernetes(where.chosen)
        refuse_inventory(bool(workload.inventory))
        settings = JobSettings(job.parsed(), pod.placement(None, None), parse_route(via))
        text, findings = generate_sbatch(asked, settings, note, only)
    elif form in (Format.k8s, Format.helm):
        cluster = where.connect() if where.cluster or where.context is not None else None
        placement = pod.placement(via, where.namespace)
        text, findings = generate_for_cluster(form.value, asked, cluster, placement, inventory, note, only)
    else:
        if where.chosen or pod.given:
            flag = pod.given[0] if pod.given else "--cluster, --context or --namespace"
            raise InputError(f"{flag} is for the k8s and helm formats.", "Leave it out.")
        if form is Format.apptainer:
            if via or detach:
                raise InputError("Apptainer runs in the foreground, by one route.", "Leave out --via and --detach.")
            text, findings = generate_apptainer(asked, inventory, note, only)
        elif service is None:
            text, findings = generate_for_machine(form.value, asked, _route(via), inventory, note, only, detach=detach)
        else:
            text, findings = generate_drop_in(service, asked, inventory, note, only)
    print_findings(as_warnings(dict.fromkeys(findings)))
    print_generated(text)


def _print_override(form: Format, file: Path, workload: WorkloadOptions, via: str | None, beside: list[str]) -> None:
    if form is not Format.compose:
        raise InputError(
            f"{file} is a Compose file, not a gpuimg.yaml.", "To pin its services, use `generate compose`."
        )
    if others := [*workload.given_beside("file", "inventory", "gpu"), *beside]:
        problem = f"An override file sets only GPUs, so {others[0]} cannot be given too."
        raise InputError(problem, f"Put it in {file}.")
    text, findings = generate_override(file, workload.gpu or (), _route(via), workload.inventory, note)
    print_findings(as_warnings(findings))
    print_generated(text)


def _route(via: str | None) -> EngineRoute | None:
    try:
        return None if via is None else EngineRoute(via.lower())
    except ValueError as error:
        raise InputError(f"{via!r} is not a route on one machine.", "Use gpus, runtime or cdi.") from error
