"""`gpuimg inspect` on PyPI's CUDA torch, against cuobjdump and against the engine's own export."""

import os
import sys
import tempfile
import time
from unittest.mock import patch

from benchmarks.measure import GPUIMG, UNCACHED, WITHOUT_LOADING, report, side_by_side
from gpuimg.cuda.arch import Arch
from gpuimg.engine.client import Engine
from gpuimg.kernels.images import inspect_image
from gpuimg.kernels.verdict import judge
from tests.kernels.images import import_folder
from tests.lab.engine import DockerEngine
from tests.lab.programs import LAB
from tests.lab.wheels import torch_folder


def library():
    path = torch_folder() / "torch/lib/libtorch_cuda.so"
    ours, theirs = side_by_side([*GPUIMG, "inspect", path], [LAB / "cuda/bin/cuobjdump", "-lelf", path])
    report("libtorch_cuda.so, seconds", ours.seconds)
    report("libtorch_cuda.so, times faster than cuobjdump -lelf", theirs.seconds / ours.seconds, at_least=20)
    report("libtorch_cuda.so, times less CPU than cuobjdump -lelf", theirs.cpu_seconds / ours.cpu_seconds)


def folder():
    words = ["inspect", torch_folder(), "--archs", "8.6"]
    ours, without = side_by_side([*GPUIMG, *words], [*WITHOUT_LOADING, *words])
    report("a folder with CUDA torch, seconds", ours.seconds)
    report("a folder with CUDA torch, seconds added by the load check", ours.seconds - without.seconds, at_most=3)
    report("a folder with CUDA torch, peak MB", ours.peak_mb, at_most=200)


def image():
    with tempfile.TemporaryDirectory() as scratch, DockerEngine(scratch) as engine:
        import_folder(engine, torch_folder(), "torch")
        os.sync()
        container = engine.docker("create", "torch", "/none")
        env = engine.env | {"GPUIMG_CACHE": f"{scratch}/cache"}
        ours, export = side_by_side([*UNCACHED, *GPUIMG, "inspect", "torch"], ["docker", "export", container], env=env)
        report("5.5 GB image, seconds", ours.seconds)
        report("5.5 GB image, times as long as docker export", ours.seconds / export.seconds, at_most=1.5)
        report("5.5 GB image, peak MB", ours.peak_mb, at_most=200)
        with patch.dict(os.environ, env):
            connected = Engine.connect()
            start = time.perf_counter()
            judge(inspect_image(connected, "torch", sys.exit), Arch(8, 6))
            report("the same image again, seconds added to a check", time.perf_counter() - start, at_most=0.2)


def main():
    library()
    folder()
    image()
