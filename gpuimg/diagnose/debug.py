"""Running a command with the debugging aids, on this machine or in an image."""

import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from gpuimg.deploy.docker.site import EngineSite
from gpuimg.deploy.docker.target import DockerTarget
from gpuimg.deploy.host.machine import Host
from gpuimg.deploy.host.process import check_program, run_attached
from gpuimg.diagnose.injected.gpuimg_debug.startup import AIDS
from gpuimg.errors import GpuimgError, InputError
from gpuimg.explain import explain_text
from gpuimg.findings import Finding
from gpuimg.gpus.assignment import NO_GPUS
from gpuimg.gpus.reservations import Reservation
from gpuimg.workload.request import WorkloadRequest

_INJECTED = Path(__file__).with_name("injected")
_INJECTED_IN_IMAGE = "/opt/gpuimg-debug"

# Only the image knows its PYTHONPATH and PATH. $0 is the folder to work in.
_IN_IMAGE = f"""
cd "$0" || exit
export PYTHONPATH="{_INJECTED_IN_IMAGE}${{PYTHONPATH:+:$PYTHONPATH}}" PATH="$PATH:/usr/local/cuda/bin"
exec "$@"
"""

# By default the sanitizer prints to standard output and exits with 0, whatever it finds.
_SANITIZER = ("compute-sanitizer", "--target-processes", "all", "--error-exitcode", "1", "--log-file", "/dev/stderr")
_NSYS = ("nsys", "profile", "--trace=cuda,nvtx", "--output=gpuimg-%p")
_INSTALL = {
    "compute-sanitizer": "Install the CUDA toolkit, or use --image with one from `gpuimg build --debug`.",
    "nsys": "Install NVIDIA's Nsight Systems, which the CUDA toolkit includes.",
}


@dataclass(frozen=True)
class DebugOptions:
    guard: bool = True
    cpu: bool = False
    anomaly: bool = False
    sanitize: bool = False
    nsys: bool = False

    def check(self, command: Sequence[str]) -> None:
        if self.sanitize and self.nsys:
            problem = "compute-sanitizer and Nsight Systems cannot watch one process."
            raise InputError(problem, "Run twice, with one each.")
        if self.sanitize and self.cpu:
            raise InputError("--sanitize checks GPU kernels, and --cpu runs none.", "Leave one out.")
        if flag := _isolating_flag(command):
            raise InputError(f"Under {flag} Python does not load the debugging aids.", "Leave that flag out.")

    @property
    def variables(self) -> dict[str, str]:
        # The guard and blocking launches synchronise with the GPU, which would distort nsys's timeline.
        in_python = {"guard": self.guard and not self.nsys, "cpu": self.cpu, "anomaly": self.anomaly}
        found = {AIDS: ",".join(name for name, wanted in in_python.items() if wanted)}
        if not self.nsys:
            # torch.compile is off, since its kernels have their own asserts and map to no line of the script.
            found |= {"CUDA_LAUNCH_BLOCKING": "1", "TORCHDYNAMO_DISABLE": "1", "PYTHONUNBUFFERED": "1"}
        if self.sanitize:  # Inside the allocator's large blocks, running over a tensor's end would go unseen.
            found["PYTORCH_NO_CUDA_MEMORY_CACHING"] = "1"
        return found

    @property
    def tool(self) -> tuple[str, ...]:
        """The sanitizer's or profiler's command line, which goes in front of the command."""
        return _SANITIZER if self.sanitize else _NSYS if self.nsys else ()


def _isolating_flag(command: Sequence[str]) -> str | None:
    if not re.fullmatch(r"python[0-9.]*t?", Path(command[0]).name):
        return None
    words = iter(command[1:])
    for word in words:
        if re.match(r"-[bBdiOPqsuvx]*[EIS]", word):
            return word
        if re.fullmatch(r"-[bBdiOPqsuvx]*[WX]", word):
            next(words, None)  # its value
        elif not re.fullmatch(r"-[bBdiOPqsuvx]+|-[bBdiOPqsuvx]*[WX].+", word):
            break
    return None


def run_on_host(command: Sequence[str], aids: DebugOptions, host: Host | None) -> tuple[int, list[Finding]]:
    """Run a command, and return its exit code and the causes of a failure. Without `host` no GPU is chosen."""
    check_program(command[0])
    tool = [_find_tool(aids.tool[0]), *aids.tool[1:]] if aids.tool else []
    search = os.pathsep.join(filter(None, [str(_INJECTED), os.environ.get("PYTHONPATH")]))
    variables = aids.variables | {"PYTHONPATH": search} | (NO_GPUS.process_variables() if aids.cpu else {})
    if host:
        outcome = host.run(["env", *(f"{name}={value}" for name, value in variables.items()), *tool, *command])
    else:
        outcome = run_attached([*tool, *command], variables, Reservation())
    return outcome.exit_code, explain_text(outcome.last_errors) if outcome.exit_code else []


def _find_tool(name: str) -> str:
    toolkit = Path(os.environ.get("CUDA_HOME") or "/usr/local/cuda")
    if found := shutil.which(name) or shutil.which(name, path=toolkit / "bin"):
        return found
    raise GpuimgError(f"{name} is not on PATH, nor in {toolkit / 'bin'}.", _INSTALL[name])


def run_in_image(command: Sequence[str], aids: DebugOptions, request: WorkloadRequest, site: EngineSite) -> int:
    """Run the command in this folder, which is mounted where it is on the host. Return its exit code."""
    here = Path.cwd()
    options = request.options
    if site.engine.remote:
        problem = f"The engine at {site.engine.host} cannot mount this machine's folders."
        raise InputError(problem, "Run gpuimg over there.")
    if here == here.parent or ":" in str(here):
        raise InputError(f"The current folder, {here}, cannot be mounted in the image.", "Start in another folder.")
    request = request.with_unique_name().with_options(
        args=("sh", "-c", _IN_IMAGE, str(here), *aids.tool, *command),
        env=aids.variables | dict(options.env),
        volumes=(f"{here}:{here}", f"{_INJECTED}:{_INJECTED_IN_IMAGE}:ro", *options.volumes),
    )
    return DockerTarget(site).run_attached(request)
