from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from gpuimg.cli import options
from gpuimg.cli.options.gpus import Each, LogDir, Wait
from gpuimg.cli.options.groups import with_groups
from gpuimg.cli.options.workload import WorkloadOptions, container_option
from gpuimg.cli.views import format_table, note, print_findings, print_generated, print_json
from gpuimg.cli.views.jobs import run_batch
from gpuimg.deploy.docker.changes import ContainerChanges
from gpuimg.deploy.docker.formats.shell import render_shell
from gpuimg.deploy.docker.gpu_routes import EngineRoute
from gpuimg.deploy.docker.site import EngineSite
from gpuimg.deploy.docker.target import DockerTarget, connect
from gpuimg.deploy.host.jobs import check_each
from gpuimg.deploy.slurm import foreground
from gpuimg.deploy.target import WorkloadStatus
from gpuimg.errors import InputError
from gpuimg.signals import exiting_on_termination
from gpuimg.workload.request import WorkloadRequest

Detach = Annotated[bool, Option("--detach", "-d", help="Return once it is ready, and leave it running.")]
Force = Annotated[
    bool, Option("--force", help="Start even if a check fails, or it replaces a running job or another's workload.")
]
DryRun = Annotated[
    bool, Option("--dry-run", help="Make the checks and print the engine's command line. Pull and start nothing.")
]
Pull = Annotated[bool, Option("--pull", help="Pull the image again, and replace the container if the image changed.")]
Via = Annotated[
    EngineRoute | None,
    container_option(
        "--via",
        "ROUTE",
        "How the engine passes in the GPUs: gpus, runtime or cdi. The default suits the engine.",
        case_sensitive=False,
    ),
]


@with_groups
def command(
    workload: WorkloadOptions,
    *,
    detach: Detach = False,
    force: Force = False,
    as_json: options.Json = False,
    via: Via = None,
    wait: Wait = False,
    each: Each = False,
    log_dir: LogDir = None,
    dry_run: DryRun = False,
    timeout: options.StartTimeout = None,
    pull: Pull = False,
) -> None:
    """Check that an image suits the chosen GPUs, then run it on them.

    In the foreground it passes on signals and the exit code, and removes the container when it ends.

    Examples:

        gpuimg run --gpu GPU-3a23 vllm
        gpuimg run -d --gpu GPU-91c7 ollama --model qwen3:0.6b
        gpuimg run --gpu auto --wait -v .:/src -w /src torch -- python train.py
        gpuimg run --gpu all --each -v .:/src torch -- python /src/embed.py {rank}
        gpuimg run -f gpuimg.yaml --pull
        gpuimg run --gpu auto --image train.sif . -- python train.py
    """
    if log_dir and (detach or not each):
        raise InputError("--log-dir is for --each without -d.", "Leave it out.")
    if dry_run and (wait or as_json):
        raise InputError("--dry-run prints the shell lines for what could start now.", "Leave out --wait and --json.")
    asked = workload.asked(each=each)
    if isinstance(asked, WorkloadRequest):
        _check_mode(asked, detach=detach, each=each, as_json=as_json, timeout=timeout)
        asked = asked.with_unique_name()
    if foreground.is_for_apptainer(asked):
        if not isinstance(asked, WorkloadRequest) or detach or pull or via or timeout:
            fix = "Leave out -d, -f, --pull, --via and --timeout. For the background, use `gpuimg deploy --slurm`."
            raise InputError("Apptainer runs one workload in the foreground.", fix)
        local = foreground.LocalApptainerSite(note, print_findings, workload.inventory, force, wait)
        raise Exit(_in_apptainer(local, asked, log_dir, each=each, dry_run=dry_run, as_json=as_json))
    engine = connect(asked, workload.inventory)
    site = EngineSite(engine, note, print_findings, workload.inventory, via, force, wait, timeout, dry_run, pull)
    target = DockerTarget(site, each)

    if isinstance(asked, WorkloadRequest) and not (detach or dry_run):
        if not each:
            raise Exit(target.run_attached(asked))
        with target.batch(asked, log_dir) as batch:
            code = run_batch(batch, as_json=as_json)
        raise Exit(code)
    with exiting_on_termination(), target.prepare(asked) as changes:
        if dry_run:
            _print_plan(changes, detach=detach or bool(workload.file))
            return
        workloads = target.start(changes)
    _report(workloads, as_json=as_json, as_table=each or bool(workload.file))


def _in_apptainer(
    site: foreground.LocalApptainerSite,
    request: WorkloadRequest,
    log_dir: Path | None,
    *,
    each: bool,
    dry_run: bool,
    as_json: bool,
) -> int:
    if dry_run:
        print_generated(foreground.dry_run(site, request, each=each))
        return 0
    if not each:
        return foreground.run_attached(site, request)
    with foreground.batch(site, request, log_dir) as batch:
        return run_batch(batch, as_json=as_json)


def _check_mode(request: WorkloadRequest, *, detach: bool, each: bool, as_json: bool, timeout: int | None) -> None:
    if timeout and not request.is_service:
        raise InputError(f"--timeout limits a service's start, and {request.name} is none.", "Leave it out.")
    if each:
        check_each(request.selector)
    if each and request.is_service and not detach:
        problem = f"{request.name} is a service, and would never end."
        raise InputError(problem, "Add -d to start one on each GPU.")
    if as_json and not (detach or each):
        raise InputError("--json needs -d, -f or --each.", "In the foreground, the output is the container's.")


def _print_plan(changes: ContainerChanges, *, detach: bool) -> None:
    specs = {spec.workload.name: spec for spec in changes.new}
    for name in changes.names:
        if name in changes.old:
            note(f"{name} would be replaced." if name in specs else f"{name} would stay as it is.")
        if spec := specs.get(name):
            print_generated(render_shell([spec.workload], spec.setup, detach=detach))


def _report(workloads: Sequence[WorkloadStatus], *, as_json: bool, as_table: bool) -> None:
    results = [workload.json for workload in workloads]
    if as_json:
        print_json({"workloads": results})
    elif as_table:
        print(format_table(["NAME", "CHANGE", "URL"], [[it["name"], it["change"], it["url"]] for it in results]))
    else:
        [result], name = results, workloads[0].name
        state = "was running already" if result["change"] == "unchanged" else "is running"
        note(f"{name} {state}. See `gpuimg logs {name}`, and end it with `gpuimg stop {name}`.")
        print(result["url"] or name)
