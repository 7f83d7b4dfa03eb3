"""On 8 fake GPUs, what `exec` adds to a command and what a hung engine costs; and how selecting scales."""

import json
import tempfile
from pathlib import Path

from benchmarks.measure import GPUIMG, cost, report, side_by_side
from gpuimg import labels
from tests.lab.gpu_engine import GpuEngine
from tests.lab.nvml import FakeNvml, identical

LIMIT_SECONDS = 0.4
HUNG_LIMIT_SECONDS = 10


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        nvml = FakeNvml(folder)
        nvml.install(*identical(8))
        env = nvml.env | {"GPUIMG_LOCKS": f"{folder}/locks", "GPUIMG_INVENTORY": ""}
        overhead("no engine", env | {"DOCKER_HOST": f"unix://{folder}/none.sock"})
        with GpuEngine(folder) as engine:
            holder = ["--label", f"{labels.GPUS}={identical(1)[0].uuid}", engine.add_image("holder"), "sleep", "600"]
            engine.docker("run", "--detach", *holder)
            overhead("a container on Docker holding a GPU", env | engine.env)
            with engine.hung():
                hung_engine(env | engine.env)
        large_inventory(folder)


def overhead(setting, env):
    bare, wrapped = side_by_side(["true"], [*GPUIMG, "exec", "--gpu", "auto", "--", "true"], runs=11, env=env)
    report(f"seconds that exec adds, with {setting}", wrapped.seconds - bare.seconds, at_most=LIMIT_SECONDS)
    report("  of CPU time", wrapped.cpu_seconds - bare.cpu_seconds)


def hung_engine(env):
    """GPU 0 is the container's, so it is refused."""
    for words, exit_code in (("gpus", 0), ("exec --gpu 0 -- true", 1), ("exec --gpu 1 -- true", 0)):
        slowest = max(cost([*GPUIMG, *words.split()], env=env, exit_code=exit_code).seconds for _ in range(2))
        report(f"seconds until `{words}` answers, with the engine hung", slowest, at_most=HUNG_LIMIT_SECONDS)


def large_inventory(folder):
    commands = []
    for count in (8, 8000):
        gpus = [{"uuid": gpu.uuid, "name": gpu.name, "arch": gpu.arch} for gpu in identical(count)]
        (folder / f"{count}.json").write_text(json.dumps({"gpus": gpus}))
        selector = ["--gpu", gpus[-1]["uuid"][:12], "--inventory", folder / f"{count}.json"]
        commands.append([*GPUIMG, "generate", "env", "torch", *selector])
    few, many = side_by_side(*commands)
    report("time to select from 8,000 GPUs over that from 8", many.seconds / few.seconds, at_most=3)
