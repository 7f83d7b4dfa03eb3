"""Starting the benchmark worker in a Python that has torch, and reading its events.

Its source, its job and its data all go in through standard input, so nothing is installed or mounted, and any image on
any engine works. The worker exits when that input closes, so it never outlives gpuimg.
"""

import json
import subprocess
import tempfile
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from gpuimg.errors import GpuimgError, InputError
from gpuimg.explain import explain_text
from gpuimg.gpus.model import Gpu

Event = dict[str, Any]

_MODULES = ("device", "networks", "training", "throughput")  # each after those that it imports
_BOOTSTRAP = """
import sys
sys.path[:] = filter(None, sys.path)
import json, os, threading, types
order = json.loads(sys.stdin.buffer.readline())
data = bytearray(order["size"])
sys.stdin.buffer.readinto(data)
threading.Thread(target=lambda: os.read(0, 1) or os._exit(1), daemon=True).start()
for name, source in order["modules"]:
    module = sys.modules[name] = types.ModuleType(name)
    exec(compile(source, name, "exec"), vars(module))
module.main(sys.argv[1], order["job"], data)
"""


@dataclass(frozen=True)
class Place:
    """Where the worker runs. `start` takes Python's arguments and Popen's options."""

    start: Callable[..., subprocess.Popen[bytes]]
    python: str
    gpu: Gpu | None = None
    image: str | None = None
    image_id: str | None = None

    def to_json(self) -> dict[str, Any]:
        facts = self.gpu.to_json() if self.gpu else {}
        return {
            "gpu": {key: facts[key] for key in ("uuid", "name", "arch", "memory_mib")} if self.gpu else None,
            "driver": facts.get("driver"),
            "image": self.image,
            "image_id": self.image_id,
        }


def run_worker(
    place: Place, module: str, job: Mapping[str, Any], data: Sequence[bytes] = ()
) -> Generator[Event, None, None]:
    """The events that a module's `main` sends. Close the iterator to end the worker early."""
    sources = [
        (f"{__package__}.worker.{name}", (Path(__file__).parent / "worker" / f"{name}.py").read_text(encoding="utf-8"))
        for name in _MODULES[: _MODULES.index(module) + 1]
    ]
    order = json.dumps({"modules": sources, "job": job, "size": sum(map(len, data))}).encode() + b"\n"
    arguments = ["-c", _BOOTSTRAP, "cuda" if place.gpu else "cpu"]
    with tempfile.TemporaryFile() as errors:
        # In a session of its own, Ctrl-C reaches only gpuimg, which then has the time to save what is done.
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": errors, "start_new_session": True}
        process = place.start(arguments, **pipes)
        assert process.stdin and process.stdout  # noqa: PT018
        try:
            with suppress(BrokenPipeError):  # The worker's own error is reported below.
                process.stdin.writelines([order, *data])
                process.stdin.flush()
            yield from _events(process.stdout)
            if process.wait():
                raise _failure(place, process.returncode, errors)
        finally:
            with suppress(BrokenPipeError):
                process.stdin.close()
            process.stdout.close()
            process.kill()
            process.wait()


def _events(output: IO[bytes]) -> Iterator[Event]:
    for line in output:
        _, mark, rest = line.partition(b'{"gpuimg": ')  # Libraries print here too.
        if mark:
            event = json.loads(mark + rest)
            if event["gpuimg"] == "refused":
                raise InputError(event["problem"], event["fix"])
            yield event


def _failure(place: Place, exit_code: int, errors: IO[bytes]) -> GpuimgError:
    errors.seek(max(0, errors.seek(0, 2) - 65536))
    log = errors.read().decode(errors="replace").strip()
    where = f"{place.python} in {place.image}" if place.image else place.python
    if "No module named 'torch'" in log:
        return GpuimgError(f"{where} has no torch.", "Name a Python that has with --python, or an image with --image.")
    last_lines = "\n".join(f"> {line}" for line in log.splitlines()[-6:])
    problem = f"The benchmark failed under {where}, with exit code {exit_code}.\n{last_lines}"
    if findings := explain_text(log):
        return GpuimgError(problem, f"{findings[0].cause}\n{findings[0].fix}")
    return GpuimgError(problem, "Run `gpuimg doctor` to check the GPU, the driver and torch.")
