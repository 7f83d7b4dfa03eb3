"""gpuimg debug"""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option, Typer

from gpuimg.cli import gpu_options, options
from gpuimg.cli import workload_options as described
from gpuimg.cli.output import note, print_findings, print_json
from gpuimg.deploy.host.machine import Host
from gpuimg.diagnose.debug import DebugOptions, in_image, run_on_host
from gpuimg.errors import InputError
from gpuimg.findings import Finding
from gpuimg.gpus.reservations import GpuRequest
from gpuimg.profiles import load_profile
from gpuimg.profiles.options import Options
from gpuimg.profiles.workloads_file import WorkloadRequest


def _aid(flag: str, text: str) -> Any:
    return Option(flag, help=text, rich_help_panel="Aids")


Command = Annotated[list[str] | None, Argument(metavar="-- COMMAND...", help="The program and its arguments.")]
Cpu = Annotated[bool, _aid("--cpu", "Run a script written for cuda on the CPU, where errors are exact.")]
Anomaly = Annotated[bool, _aid("--anomaly", "Find the forward call behind a NaN or an error in backward.")]
Sanitize = Annotated[bool, _aid("--sanitize", "Find illegal memory accesses with compute-sanitizer.")]
Nsys = Annotated[bool, _aid("--nsys", "Record a timeline with Nsight Systems, at full speed and unguarded.")]
NoGuard = Annotated[bool, _aid("--no-guard", "Let bad labels and indices reach the kernels.")]

# As a group it stops reading options at the program's name, so that `train.py --cpu` keeps its own.
app = Typer(invoke_without_command=True, subcommand_metavar="")


@app.callback()
def command(
    words: Command = None,
    gpu: options.Gpus = None,
    inventory: options.Inventories = None,
    as_json: options.Json = False,
    cpu: Cpu = False,
    anomaly: Anomaly = False,
    sanitize: Sanitize = False,
    nsys: Nsys = False,
    no_guard: NoGuard = False,
    image: described.Image = None,
    env: described.Env = None,
    volumes: described.Volumes = None,
    user: described.User = None,
    wait: gpu_options.Wait = False,
    share: gpu_options.Share = False,
) -> None:
    """Find the line of yours behind a device-side assert, with no edit to the script.

    Launches wait for their kernels, so the traceback is true.
    A guard checks labels, indices and probabilities before each kernel runs.
    With --image, the current folder is mounted and the command runs in it.

    Examples:

        gpuimg debug -- python train.py
        gpuimg debug --cpu -- python train.py
        gpuimg debug --gpu 1 --anomaly -- torchrun --standalone train.py
        gpuimg debug --gpu auto --image my/trainer --sanitize -- python train.py
    """
    if not words:
        raise InputError("There is no command to run.", "Put it after --, as in: gpuimg debug -- python train.py")
    if cpu and gpu:
        raise InputError("--cpu uses no GPU, and --gpu asks for one.", "Leave one out.")
    if not gpu and (wait or share or inventory):
        raise InputError("--wait, --share and --inventory are for choosing GPUs.", "Add --gpu, or leave them out.")
    if image is None and (env or volumes or user):
        raise InputError("--env, --volume and --user are for a container.", "Add --image, or leave them out.")
    aids = DebugOptions(not no_guard, cpu, anomaly, sanitize, nsys)
    aids.check(words)
    with _output_on_standard_error() if as_json else nullcontext():
        if image is None:
            request = gpu_options.parse_request(gpu, wait=wait, share=share) if gpu else None
            host = Host(request, inventory, indices=False, notify=note) if request else None
            code, findings = run_on_host(words, aids, host)
            _show(findings[:1])
        else:
            asked = described.parse_options(image=image, env=env, volumes=volumes, user=user, share=share)
            request = gpu_options.parse_request(["none"] if cpu else gpu, wait=wait)
            code, findings = _run_in_image(request, in_image(words, aids, asked), inventory)
    if as_json:
        print_json({"exit_code": code, "findings": [finding.to_json() for finding in findings]})
    raise Exit(code)


def _run_in_image(request: GpuRequest, asked: Options, inventory: list[Path] | None) -> tuple[int, list[Finding]]:
    from gpuimg.deploy.docker.foreground import run_attached, with_name
    from gpuimg.deploy.docker.prepare import Preparer, connect

    findings: list[Finding] = []

    def show_and_keep(found: Sequence[Finding]) -> None:
        _show(found)
        findings[:0] = found  # The failure, which comes last, is what was asked about.

    wanted = with_name(WorkloadRequest(load_profile("torch"), request.selector, asked))
    engine = connect(lambda resolve: resolve(wanted), inventory)
    if engine.remote:
        raise InputError(f"The engine at {engine.host} cannot mount this machine's folders.", "Run gpuimg over there.")
    return run_attached(Preparer(engine, note, show_and_keep, inventory), wanted, wait=request.wait), findings


def _show(findings: Sequence[Finding]) -> None:
    # The guard's finding is its own evidence.
    print_findings(replace(found, evidence="") if found.id == "assert-prevented" else found for found in findings)


@contextmanager
def _output_on_standard_error() -> Iterator[None]:
    """Leave standard output to the JSON."""
    sys.stdout.flush()
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        os.dup2(kept, 1)
        os.close(kept)
