from collections.abc import Sequence
from dataclasses import replace
from enum import Enum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from gpuimg.cli.options.cluster import ClusterOptions
from gpuimg.cli.options.groups import with_groups
from gpuimg.cli.options.pod import PodOptions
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
from gpuimg.findings import Finding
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
Detach = Annotated[bool, Option("--detach", "-d", help="Run a command in the background. A service always runs there.")]
ServiceName = Annotated[
    str | None, Option("--service", metavar="NAME", help="With systemd, print a drop-in for this installed service.")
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

    With -f, --name picks one workload of the file.

    With -f compose.yaml and --gpu SERVICE=GPUS, it prints a Compose override file that pins those services.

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
        text, findings = _override(form, workload.file, workload, via, _flags_given(pod, where, detach=detach))
    else:
        only = workload.name if workload.file else None
        asked = pod.asked(_completed(workload, form, service))
        inventory = workload.inventory
        if form is Format.sbatch:
            refuse_kubernetes(where.chosen)
            refuse_inventory(bool(inventory))
            settings = JobSettings(job.parsed(), pod.placement(None, None), parse_route(via))
            text, findings = generate_sbatch(asked, settings, note, only)
        elif form in (Format.k8s, Format.helm):
            cluster = where.connect() if where.cluster or where.context is not None else None
            placement = pod.placement(via, where.namespace)
            text, findings = generate_for_cluster(form.value, asked, cluster, placement, inventory, note, only)
        elif where.chosen or pod.given:
            flag = pod.given[0] if pod.given else "--cluster, --context or --namespace"
            raise InputError(f"{flag} is for the k8s and helm formats.", "Leave it out.")
        elif form is Format.apptainer:
            if via or detach:
                raise InputError("Apptainer runs in the foreground, by one route.", "Leave out --via and --detach.")
            text, findings = generate_apptainer(asked, inventory, note, only)
        elif service is not None:
            text, findings = generate_drop_in(service, asked, inventory, note, only)
        else:
            text, findings = generate_for_machine(form.value, asked, _route(via), inventory, note, only, detach=detach)
    print_findings(as_warnings(dict.fromkeys(findings)))
    print_generated(text)


def _completed(workload: WorkloadOptions, form: Format, service: str | None) -> WorkloadOptions:
    """Drop a --name that only picks from a file, and supply a profile where the format needs no image."""
    if workload.file:
        return replace(workload, name=None)
    if workload.profile or (service is None and form is not Format.env):
        return workload
    app = (service or "").removesuffix(".service")
    return replace(workload, profile=app if app in BUILT_IN else "torch")


def _flags_given(pod: PodOptions, where: ClusterOptions, *, detach: bool) -> list[str]:
    others = {"--cluster": where.chosen, "--detach": detach}
    return [*pod.given, *(flag for flag, is_given in others.items() if is_given)]


def _override(
    form: Format, file: Path, workload: WorkloadOptions, via: str | None, other_flags: list[str]
) -> tuple[str, Sequence[Finding]]:
    """Return the override file that pins the services of a user's own Compose file, and its findings."""
    if form is not Format.compose:
        fix = "To pin its services, use `generate compose`."
        raise InputError(f"{file} is a Compose file, not a gpuimg.yaml.", fix)
    if unwanted := [*workload.given_beside("file", "inventory", "gpu"), *other_flags]:
        problem = f"An override file sets only GPUs, so {unwanted[0]} cannot be given too."
        raise InputError(problem, f"Put it in {file}.")
    return generate_override(file, workload.gpu or (), _route(via), workload.inventory, note)


def _route(via: str | None) -> EngineRoute | None:
    try:
        return None if via is None else EngineRoute(via.lower())
    except ValueError as error:
        raise InputError(f"{via!r} is not a route on one machine.", "Use gpus, runtime or cdi.") from error
