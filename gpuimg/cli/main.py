"""The entry point: the list of commands, and the one place where an error becomes an exit code."""

import atexit
import gc
import os
import signal
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager, nullcontext
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from gpuimg import __version__
from gpuimg.cli.views import discard_output, print_error, warn
from gpuimg.cli.words import read_command_line
from gpuimg.errors import GpuimgError

# Each lives in the module of its name, as a function `command` or, with subcommands, a Typer `app`.
COMMANDS = {
    "Images": {
        "build": "Build an image for chosen GPU architectures.",
        "render": "Print an image's Dockerfile.",
        "inspect": "Read the GPU code in an image, wheel, folder or binary.",
        "images": "List gpuimg's images, volumes and caches.",
    },
    "Workloads": {
        "gpus": "List GPUs and who holds each.",
        "run": "Run a container on chosen GPUs.",
        "exec": "Run a host process on chosen GPUs.",
        "deploy": "Run a workload on chosen GPUs of Kubernetes or Slurm.",
        "generate": "Print an assignment for Docker, Compose, Helm and others.",
        "chart": "Print the folder of the Helm chart.",
        "ps": "List what gpuimg started.",
        "logs": "Print a workload's output.",
        "shell": "Open a shell in a workload's container.",
        "restart": "Restart a workload's container.",
        "stop": "Stop workloads, keeping their data.",
    },
    "Diagnosis": {
        "doctor": "Check a machine, from the driver to torch.",
        "explain": "Name the cause of the failure in a log.",
        "debug": "Find the line behind a device-side assert.",
        "bench": "Measure a GPU or an image.",
    },
}
NAMES = [name for group in COMMANDS.values() for name in group]


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"gpuimg {__version__}")
        raise typer.Exit


def _root(
    verbose: Annotated[bool, typer.Option("--verbose", help="Show the traceback of an error.")] = False,
    version: Annotated[
        bool, typer.Option("--version", "-V", help="Print the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    """The right kernels on the right GPU.

    Examples:

        gpuimg build --archs 8.0,8.6
        gpuimg run --gpu GPU-3a23 vllm
    """


def make_app(load: Collection[str]) -> typer.Typer:
    """The command line, with only the commands in `load` imported. The others just appear in the help."""
    app = typer.Typer(
        callback=_root,
        no_args_is_help=True,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for group, commands in COMMANDS.items():
        for name, summary in commands.items():
            module = import_module(f"gpuimg.cli.commands.{name}") if name in load else None
            if subcommands := getattr(module, "app", None):
                app.add_typer(subcommands, name=name, short_help=summary, rich_help_panel=group)
            else:
                app.command(name, short_help=summary, rich_help_panel=group)(module.command if module else lambda: None)
    return app


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Keep the collector off all that the block imports. Scanning it would take a sixth of a short command's time."""
    gc.disable()
    atexit.register(gc.freeze)
    yield
    gc.freeze()
    gc.enable()


def main(argv: list[str] | None = None) -> None:
    typed = sys.argv[1:] if argv is None else argv
    verbose = False
    # Python leaves a stream that the shell closed (>&-) as None.
    sys.stdout, sys.stderr = (stream or Path(os.devnull).open("w") for stream in (sys.stdout, sys.stderr))  # noqa: SIM115
    completing = "_GPUIMG_COMPLETE" in os.environ
    try:
        try:
            with _without_garbage_collection() if argv is None else nullcontext():
                app = make_app(NAMES if completing else [word for word in typed if word in NAMES][:1])
            command = typer.main.get_command(app)
            line = read_command_line(command, typed)
            verbose = line.verbose
            for warning in line.warnings:
                warn(warning)
            command(line.words, prog_name="gpuimg", obj=line.words)
        finally:
            sys.stdout.flush()
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except Exception as error:
        if verbose:
            raise
        sys.exit(_report(error))


def _report(error: Exception) -> int:
    if isinstance(error, GpuimgError):
        print_error(error)
        return error.exit_code
    if isinstance(error, OSError):
        discard_output(sys.stdout)  # It may be what failed.
        if isinstance(error, BrokenPipeError):
            return 128 + signal.SIGPIPE
    print_error(GpuimgError(f"{type(error).__name__}: {error}", "Add --verbose to see where it happened."))
    return 1
