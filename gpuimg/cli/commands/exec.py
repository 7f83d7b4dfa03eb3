import shlex
from typing import Annotated

from typer import Argument, Exit, Option, Typer

from gpuimg.cli import options
from gpuimg.cli.options.gpus import Commands, Each, LogDir, MinMemory, NeededArchs, Resume, Share, Wait, parse_needs
from gpuimg.cli.views import note, print_findings
from gpuimg.deploy.host.jobs import Batch
from gpuimg.deploy.host.machine import Host
from gpuimg.deploy.host.sweep import Sweep
from gpuimg.errors import InputError
from gpuimg.gpus.resolving import GpuRequest
from gpuimg.gpus.selectors import Selector
from gpuimg.signals import is_failure

Command = Annotated[list[str] | None, Argument(metavar="-- COMMAND", help="The program and its arguments.")]
Indices = Annotated[
    bool, Option("--indices", help="Put indices in CUDA_VISIBLE_DEVICES, for programs that cannot take UUIDs.")
]

# As a group it stops reading options at the program's name, so that `train.py --gpu 1` keeps its own.
app = Typer(invoke_without_command=True, subcommand_metavar="")


@app.callback()
def command(
    words: Command = None,
    gpu: options.Gpus = None,
    indices: Indices = False,
    inventory: options.Inventories = None,
    min_memory: MinMemory = None,
    archs: NeededArchs = None,
    wait: Wait = False,
    share: Share = False,
    each: Each = False,
    commands: Commands = None,
    resume: Resume = False,
    log_dir: LogDir = None,
    as_json: options.Json = False,
) -> None:
    """Run a host process on chosen GPUs, and hold them until it ends.

    Sets CUDA_VISIBLE_DEVICES to their UUIDs. If it is set already, only the GPUs in it can be chosen.

    Examples:

        gpuimg exec --gpu GPU-3a23 -- python train.py
        gpuimg exec --gpu auto:2 --min-memory 24GB --wait -- python train.py
        gpuimg exec --gpu all --each -- python embed.py --shard {rank}/{count}
        gpuimg exec --gpu all --commands sweep.txt
        gpuimg exec --gpu all --commands sweep.txt --resume
    """
    if words and not gpu:
        raise _without_gpu(words)
    request = GpuRequest(Selector.parse(gpu), parse_needs(min_memory, archs), wait, share, each)
    host = Host(request, inventory, indices=indices, notify=note)
    if commands:
        if words:
            raise InputError(f"Both --commands and the command {words[0]!r} are given.", "Give one of them.")
        sweep = Sweep.resumed(commands, log_dir, note) if resume else Sweep(commands, log_dir)
        raise Exit(_run_batch(host.queue(sweep), as_json=as_json))
    if resume:
        raise InputError("--resume needs --commands.", "Name the list of commands, or leave --resume out.")
    if not words:
        fix = "Put it after --, as in: gpuimg exec --gpu 0 -- python train.py"
        raise InputError("There is no command to run.", fix)
    if each:
        raise Exit(_run_batch(host.each(words, log_dir), as_json=as_json))
    if log_dir or as_json:
        raise InputError("--log-dir and --json need --each or --commands.", "Add one, or leave them out.")
    outcome = host.run(words)
    if is_failure(outcome.exit_code) and outcome.last_errors:
        _explain(outcome.last_errors)
    raise Exit(outcome.exit_code)


# These two import rich and the catalogue of errors, which would add a sixth to the time of a plain `exec`.
def _run_batch(batch: Batch, *, as_json: bool) -> int:
    from gpuimg.cli.views.jobs import run_batch

    return run_batch(batch, as_json=as_json)


def _explain(errors: str) -> None:
    from gpuimg.explain import explain_text

    print_findings(explain_text(errors)[:1])


def _without_gpu(words: list[str]) -> InputError:
    """Return the error for a missing --gpu. The user may have meant `docker exec NAME COMMAND`."""
    name, *rest = words
    inside = rest[1:] if rest[:1] == ["--"] else rest
    shell = shlex.join(["gpuimg", "shell", name, *(["--", *inside] if inside else [])])
    fix = f"exec runs a process on the host: add --gpu auto, or a UUID. For the workload {name}, use: {shell}"
    return InputError("No GPU is chosen: --gpu is missing.", fix)
