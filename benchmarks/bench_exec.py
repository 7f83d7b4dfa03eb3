"""What `gpuimg exec` adds to a command, on 8 fake GPUs, and how selecting grows with the inventory."""

import json
import tempfile
from pathlib import Path

from benchmarks.measure import GPUIMG, report, side_by_side
from gpuimg import labels
from tests.lab.gpu_engine import GpuEngine
from tests.lab.nvml import FakeNvml, identical

LIMIT_SECONDS = 0.4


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
        large_inventory(folder)


def overhead(setting, env):
    bare, wrapped = side_by_side(["true"], [*GPUIMG, "exec", "--gpu", "auto", "--", "true"], runs=11, env=env)
    report(f"seconds that exec adds, with {setting}", wrapped.seconds - bare.seconds, at_most=LIMIT_SECONDS)
    report("  of CPU time", wrapped.cpu_seconds - bare.cpu_seconds)


def large_inventory(folder):
    commands = []
    for count in (8, 8000):
        gpus = [{"uuid": gpu.uuid, "name": gpu.name, "arch": gpu.arch} for gpu in identical(count)]
        (folder / f"{count}.json").write_text(json.dumps({"gpus": gpus}))
        selector = ["--gpu", gpus[-1]["uuid"][:12], "--inventory", folder / f"{count}.json"]
        commands.append([*GPUIMG, "generate", "env", "torch", *selector])
    few, many = side_by_side(*commands)
    report("time to select from 8,000 GPUs over that from 8", many.seconds / few.seconds, at_most=3)
