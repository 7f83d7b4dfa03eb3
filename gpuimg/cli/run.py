"""gpuimg run"""

from collections.abc import Sequence
from functools import partial
from typing import Annotated, Any

from typer import Exit, Option, Typer
from typer.core import TyperGroup

from gpuimg.cli import gpu_options, options
from gpuimg.cli import workload_options as described
from gpuimg.cli.jobs import run_batch
from gpuimg.cli.option_groups import with_groups
from gpuimg.cli.output import format_table, note, print_findings, print_json
from gpuimg.deploy.docker import containers
from gpuimg.deploy.docker.foreground import run_attached, run_each, with_name
from gpuimg.deploy.docker.gpu_routes import EngineRoute
from gpuimg.deploy.docker.prepare import Preparer, connect
from gpuimg.deploy.docker.reconcile import Reconciled, Reconciler, resolve_named
from gpuimg.errors import InputError
from gpuimg.profiles.workloads_file import read_workloads

Detach = Annotated[bool, Option("--detach", "-d", help="Return once it answers, and leave it running.")]
Force = Annotated[bool, Option("--force", help="Start it even if a check says that it will fail.")]
Via = Annotated[
    EngineRoute | None,
    Option(
        "--via",
        case_sensitive=False,
        help="How the engine hands over the GPUs. By default, a way that it offers.",
        rich_help_panel=described.CONTAINER,
    ),
]


class _Parser(TyperGroup):
    """Options may follow the profile, but not the command: `train.py --gpu 1` must not silently add a GPU."""

    allow_interspersed_args = True

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        typed = list(args)
        rest = super().parse_args(ctx, args)
        words = list(ctx.params.get("args") or ())
        if words and typed[-len(words) :] != words and not ctx.resilient_parsing:
            raise InputError(f"It is unclear whose options follow {words[0]!r}.", "Put -- before the command.")
        return rest


app = Typer(cls=_Parser, invoke_without_command=True, subcommand_metavar="")


@app.callback()
@with_groups
def command(
    profile: described.ProfileName = None,
    args: described.Args = None,
    *,
    gpu: options.Gpus = None,
    file: options.WorkloadsFile = None,
    detach: Detach = False,
    force: Force = False,
    inventory: options.Inventories = None,
    as_json: options.Json = False,
    settings: described.Settings,
    via: Via = None,
    min_memory: gpu_options.MinMemory = None,
    archs: gpu_options.NeededArchs = None,
    wait: gpu_options.Wait = False,
    share: gpu_options.Share = False,
    each: gpu_options.Each = False,
    log_dir: gpu_options.LogDir = None,
) -> None:
    """Check that an image suits the chosen GPUs, then run it on them.

    In the foreground it passes on signals and the exit code, and removes the container when it ends.

    Examples:

        gpuimg run --gpu GPU-3a23 vllm
        gpuimg run -d --gpu GPU-91c7 ollama --model qwen3:0.6b
        gpuimg run --gpu auto --wait -v .:/src torch -- python /src/train.py
        gpuimg run --gpu all --each -v .:/src torch -- python /src/embed.py {rank}
        gpuimg run -f gpuimg.yaml
    """
    asked = settings.options(args, share=share)
    if log_dir and (detach or not each):
        raise InputError("--log-dir is for --each without -d.", "Leave it out.")
    planner_for = partial(Preparer, notify=note, show=print_findings, inventories=inventory, route=via, force=force)

    if file:
        described.refuse_beside_file(
            file, asked, profile=profile, gpu=gpu, each=each, min_memory=min_memory, archs=archs
        )
        planner = planner_for(connect(partial(read_workloads, file), inventory))
        workloads = read_workloads(file, partial(resolve_named, planner))
        _report(Reconciler(planner, wait=wait, replacing=True).start(workloads), as_json=as_json, as_table=True)
        return

    wanted = with_name(described.parse_wanted(profile, gpu, asked, gpu_options.parse_needs(min_memory, archs)))
    if each and wanted.selector.kind == "none":
        raise InputError("--gpu none leaves no GPU to start a job on.", "Use --gpu all, or name the GPUs.")
    if each and wanted.profile.port and not detach:
        raise InputError(
            f"{wanted.profile.name} is a service, and would never end.", "Add -d to start one on each GPU."
        )
    if as_json and not (detach or each):
        raise InputError("--json needs -d, -f or --each.", "In the foreground, the output is the container's.")
    planner = planner_for(connect(lambda resolve: resolve(wanted), inventory))
    if detach:
        services = Reconciler(planner, wait=wait, replacing=False)
        _report(services.start_each(wanted) if each else services.start([wanted]), as_json=as_json, as_table=each)
    elif each:
        raise Exit(run_batch(run_each(planner, wanted, wait=wait, log_folder=log_dir), as_json=as_json))
    else:
        raise Exit(run_attached(planner, wanted, wait=wait))


def _report(outcomes: Sequence[Reconciled], *, as_json: bool, as_table: bool) -> None:
    if as_json:
        print_json({"workloads": [containers.to_json(one.container) | {"change": one.change} for one in outcomes]})
    elif as_table:
        rows = [[one.container.name, one.change, containers.url(one.container)] for one in outcomes]
        print(format_table(["NAME", "CHANGE", "URL"], rows))
    else:
        container, name = outcomes[0].container, outcomes[0].container.name
        state = "was running already" if outcomes[0].change == "unchanged" else "is running"
        note(f"{name} {state}. See `gpuimg logs {name}`, and end it with `gpuimg stop {name}`.")
        print(containers.url(container) or name)
