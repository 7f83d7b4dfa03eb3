"""A cold wheel build against a hand-written Dockerfile with uv: its time, its layers and its size."""

import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from benchmarks.measure import report
from tests.image.test_wheel_build import BUILD
from tests.lab import images
from tests.lab.engine import DockerEngine
from tests.lab.programs import LAB
from tests.lab.servers import package_index
from tests.lab.wheels import CUDA_TORCH, wheels_for_an_image

# It has g++ and Python's headers too, without which torch.compile fails.
BY_HAND = """
FROM {base}
RUN apt-get update && apt-get install -y --no-install-recommends g++ python3-dev python3-venv \\
    && rm -rf /var/lib/apt/lists/*
RUN python3 -m venv /opt/venv && /opt/venv/bin/pip install --no-cache-dir --index-url {index} --target /uv uv
ENV PATH=/opt/venv/bin:$PATH
RUN /uv/bin/uv pip install --no-cache --compile-bytecode --index-url {index} torch=={torch} numpy
"""
IN_SITE_PACKAGES = "cd /opt/venv/lib/python3*/site-packages && "


def main():
    wheels = wheels_for_an_image()
    with tempfile.TemporaryDirectory(dir=LAB) as folder, package_index(Path(folder), wheels) as index:
        with empty_engine() as engine:
            dockerfile = BY_HAND.format(base=images.BASE, index=index, torch=CUDA_TORCH)
            started = time.monotonic()
            engine.docker("buildx", "build", "--network=host", "--tag", "by-hand", "-", input=dockerfile)
            seconds_by_hand = time.monotonic() - started
            bytes_by_hand, libraries_by_hand = site_packages(engine, "by-hand")

        with empty_engine() as engine:
            started = time.monotonic()
            image = engine.gpuimg(*BUILD, "--network", "host", "--index-url", index, check=True).stdout.strip()
            seconds = time.monotonic() - started
            print(f"by hand: {seconds_by_hand:.0f} s; gpuimg: {seconds:.0f} s")
            report("a cold build with its verification, against one by hand", seconds / seconds_by_hand, at_most=1.15)
            report_layers(engine, image)
            report_size(engine, image, bytes_by_hand, libraries_by_hand)


@contextmanager
def empty_engine():
    with tempfile.TemporaryDirectory() as folder, DockerEngine(folder, online=True) as engine:
        engine.env["GPUIMG_CACHE"] = f"{folder}/cache"
        images.make_base(engine)
        yield engine


def in_site_packages(engine, image, script):
    return engine.docker("run", "--rm", "--network=none", image, "sh", "-c", IN_SITE_PACKAGES + script).split()


def site_packages(engine, image):
    """Its bytes, and the names of its shared libraries."""
    size = int(in_site_packages(engine, image, "du -sb .")[0])
    return size, set(in_site_packages(engine, image, r"find . -name '*.so*' -printf '%f\n'"))


def report_layers(engine, image):
    sizes = [int(size) / 1e9 for size in engine.docker("history", "--human=false", "--format={{.Size}}", image).split()]
    print("layers over 0.1 GB:", *(f"{size:.2f}" for size in reversed(sizes) if size > 0.1))
    report("the largest layer, in GB", max(sizes), at_most=2)


def report_size(engine, image, bytes_by_hand, libraries_by_hand):
    size, libraries = site_packages(engine, image)
    removed = sorted(libraries_by_hand - libraries)
    print(f"by hand: {bytes_by_hand / 1e6:.0f} MB; gpuimg: {size / 1e6:.0f} MB; libraries removed:", *removed)
    report("site-packages, against a plain install", size / bytes_by_hand, at_most=0.88)

    # Nothing left of torch, Triton or NVIDIA's may name a library that was removed, to link it or open it later.
    names = " ".join(f"-e {name.partition('.so')[0]}" for name in removed)
    search = f"(grep -rlF {names} --include '*.so*' --include '*.py' torch triton nvidia || [ $? = 1 ])"
    users = in_site_packages(engine, image, search)
    report(f"files left that name a removed library {users}", len(users), at_most=0)
