import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Typer

from gpuimg.cli import options
from gpuimg.cli.options.gpus import Share, Wait
from gpuimg.cli.options.groups import option_in
from gpuimg.cli.options.workload import Env, User, Volumes, container_option, parse_options
from gpuimg.cli.views import note, print_findings, print_json
from gpuimg.deploy.docker.site import EngineSite
from gpuimg.deploy.docker.target import connect
from gpuimg.deploy.host.machine import Host
from gpuimg.diagnose.debug import DebugOptions, run_in_image, run_on_host
from gpuimg.errors import InputError
from gpuimg.findings import Finding
from gpuimg.gpus.resolving import GpuRequest
from gpuimg.gpus.selectors import Selector
from gpuimg.profiles import load_profile
from gpuimg.workload.request import WorkloadRequest, request_workload

_aid = option_in("Aids")

Command = Annotated[list[str] | None, Argument(metavar="-- COMMAND", help="The program and its arguments.")]
ImageName = Annotated[str | None, container_option("--image", "IMAGE", "Run the command in this image.")]
Cpu = Annotated[bool, _aid("--cpu", None, "Run a script written for cuda on the CPU, where errors are exact.")]
Anomaly = Annotated[bool, _aid("--anomaly", None, "Find the forward call behind a NaN or an error in backward.")]
Sanitize = Annotated[bool, _aid("--sanitize", None, "Find illegal memory accesses with compute-sanitizer.")]
Nsys = Annotated[
    bool, _aid("--nsys", None, "Record a timeline with Nsight Systems. Launches stay asynchronous, with no guard.")
]
NoGuard = Annotated[bool, _aid("--no-guard", None, "Turn the guard off.")]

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
    image: ImageName = None,
    env: Env = None,
    volumes: Volumes = None,
    user: User = None,
    wait: Wait = False,
    share: Share = False,
) -> None:
    """Find the line of your script that causes a device-side assert, without editing it.

    Launches are synchronous, so the traceback shows the right line.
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
            request = GpuRequest(Selector.parse(gpu), wait=wait, share=share) if gpu else None
            host = Host(request, inventory, indices=False, notify=note) if request else None
            code, findings = run_on_host(words, aids, host)
            _show(findings[:1])
        else:
            asked = parse_options(image=image, env=env, volumes=volumes, user=user, share=share)
            in_torch = request_workload(load_profile("torch"), Selector.parse(["none"] if cpu else gpu), asked)
            code, findings = _run_in_image(words, aids, in_torch, inventory, wait=wait)
    if as_json:
        print_json({"exit_code": code, "findings": [finding.to_json() for finding in findings]})
    raise Exit(code)


def _run_in_image(
    words: list[str], aids: DebugOptions, request: WorkloadRequest, inventory: list[Path] | None, *, wait: bool
) -> tuple[int, list[Finding]]:
    findings: list[Finding] = []

    def show_and_keep(found: Sequence[Finding]) -> None:
        _show(found)
        findings[:0] = found  # The command's failure is found last, and belongs first.

    site = EngineSite(connect(request, inventory), note, show_and_keep, inventory, wait=wait)
    return run_in_image(words, aids, request, site), findings


def _show(findings: Sequence[Finding]) -> None:
    # The evidence of the guard's finding would only repeat its cause.
    print_findings(replace(found, evidence="") if found.id == "assert-prevented" else found for found in findings)


@contextmanager
def _output_on_standard_error() -> Iterator[None]:
    """Redirect standard output to standard error, so that it holds only the JSON."""
    sys.stdout.flush()
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        os.dup2(kept, 1)
        os.close(kept)
