"""A cold wheel build against a hand-written Dockerfile with uv: its time, its first import and its layers."""

import json
import os
import re
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import NamedTuple

import requests

from benchmarks.measure import BYTECODE, report
from tests.image.test_wheel_build import BUILD
from tests.lab import images
from tests.lab.engine import DockerEngine
from tests.lab.programs import LAB
from tests.lab.servers import image_registry, package_index
from tests.lab.wheels import CUDA_TORCH, wheels_for_an_image

RUNS = 5
# It has g++ and Python's headers too, without which torch.compile fails.
BY_HAND = """
FROM {base}
RUN apt-get update && apt-get install -y --no-install-recommends g++ python3-dev python3-venv \\
    && rm -rf /var/lib/apt/lists/*
RUN python3 -m venv /opt/venv && /opt/venv/bin/pip install --no-cache-dir --index-url {index} --target /uv uv
ENV PATH=/opt/venv/bin:$PATH
RUN /uv/bin/uv pip install --no-cache --compile-bytecode --index-url {index} torch=={torch} numpy
"""
OTHER_BASE = f"FROM {images.BASE}\nRUN useradd --create-home other && touch /opt/other /run/other /tmp/other\n"
IMPORT_SECONDS = "import time; started = time.process_time(); import torch; print(time.process_time() - started)"
# What the steps that make a layer of Python packages have in their text.
PACKAGE_STEPS = ("/undated.sh", "/bytecode", "COPY /opt/venv")


def main():
    with tempfile.TemporaryDirectory(dir=LAB) as folder, package_index(Path(folder), wheels_for_an_image()) as index:
        compare_builds(index)
        compare_imports(index)
        compare_layers(index)


class Timing(NamedTuple):
    seconds: float
    cpu_seconds: float  # of the whole machine, since the engine does the work
    apt_seconds: float
    check_seconds: float


def compare_builds(index):
    rounds = [(timed(build_by_hand, index), timed(build_with_gpuimg, index)) for _ in range(RUNS)]
    by_hand, ours = (Timing(*map(median, zip(*runs, strict=True))) for runs in zip(*rounds, strict=True))
    for position, (name, medians) in enumerate((("by hand", by_hand), ("gpuimg", ours))):
        print(f"{name}:", *(f"{pair[position].seconds:.1f} s" for pair in rounds))
        print("  medians:", ", ".join(f"{field} {value:.2f}" for field, value in medians._asdict().items()))

    # Nothing can be installed before apt is done. At best, the rest of the same work then fills every core.
    floor = by_hand.apt_seconds + (by_hand.cpu_seconds - by_hand.apt_seconds) / os.cpu_count()
    ratio = ours.seconds / by_hand.seconds
    report("a cold build with its checks, against one by hand", ratio)
    report("the floor, against one by hand", floor / by_hand.seconds)
    report("share of gpuimg's build in which the cores had work", ours.cpu_seconds / os.cpu_count() / ours.seconds)
    if ratio > 0.9:  # With few cores that is out of reach, and the build must then be on the floor.
        report(
            "the build less its checks, against the floor", (ours.seconds - ours.check_seconds) / floor, at_most=1.05
        )


def timed(build, index):
    with empty_engine() as engine:
        os.sync()  # No build should pay for the writes before it.
        started, cpu_before = time.monotonic(), machine_cpu_seconds()
        log = build(engine, index)
        seconds, cpu_seconds = time.monotonic() - started, machine_cpu_seconds() - cpu_before
        steps = longest_step(log, "apt-get"), longest_step(log, "check_image.py --archs|read_kernels.py")
        return Timing(seconds, cpu_seconds, *steps)


def machine_cpu_seconds():
    """The time for which the cores had work. That includes what a hypervisor stole, which no build can use."""
    user, nice, system, _idle, _waiting, irq, softirq, stolen = map(int, Path("/proc/stat").read_text().split()[1:9])
    return (user + nice + system + irq + softirq + stolen) / os.sysconf("SC_CLK_TCK")


def longest_step(log, command):
    """The seconds of the longest RUN that matches `command` in BuildKit's log, or 0 if none does."""
    steps = re.findall(rf"^(#\d+) \[[^]]*\] RUN [^\n]*(?:{command}).*?^\1 (?:DONE ([\d.]+)s|CACHED)", log, re.M | re.S)
    return max((float(seconds or 0) for _, seconds in steps), default=0)


def compare_imports(index):
    """Import torch in new containers of the two images, in turn."""
    with empty_engine() as engine:
        build_by_hand(engine, index, tag="by-hand")
        build_with_gpuimg(engine, index, tag="ours")
        os.sync()
        rounds = [[import_seconds(engine, image) for image in ("by-hand", "ours")] for _ in range(2 * RUNS + 1)]
    by_hand, ours = map(median, zip(*rounds, strict=True))
    print(f"a first `import torch`, CPU seconds: {by_hand:.2f} by hand, {ours:.2f} with gpuimg")
    report("a first `import torch`, against that by hand", ours / by_hand, at_most=1.1)


def import_seconds(engine, image):
    return float(engine.docker("run", "--rm", "--network=none", image, "python", "-c", IMPORT_SECONDS))


def build_by_hand(engine, index, *, tag="built"):
    dockerfile = BY_HAND.format(base=images.BASE, index=index, torch=CUDA_TORCH)
    command = ("docker", "buildx", "build", "--progress=plain", "--network=host", "--tag", tag, "-")
    return engine.run(*command, input=dockerfile, check=True).stderr


def build_with_gpuimg(engine, index, *, base=images.BASE, tag="built"):
    options = [base if word == images.BASE else word for word in BUILD]
    built = engine.gpuimg(*options, "--network", "host", "--index-url", index, "--tag", tag, "--json", check=True)
    return Path(json.loads(built.stdout)["log"]).read_text()


def compare_layers(index):
    """Build on two empty engines from bases that differ, and push both images to one registry."""
    with tempfile.TemporaryDirectory() as folder, image_registry(Path(folder)) as registry:
        for name, base in (("one", images.BASE), ("two", "other-base")):
            with empty_engine() as engine:
                engine.docker("buildx", "build", "--network=none", "--tag", "other-base", "-", input=OTHER_BASE)
                build_with_gpuimg(engine, index, base=base, tag=f"{registry}/{name}")
                engine.docker("push", f"{registry}/{name}")
                sizes = engine.docker("history", "--human=false", "--format={{.Size}}", f"{registry}/{name}").split()
        one, two = (package_layers(registry, name) for name in ("one", "two"))
    shared = sum(size for digest, size in two.items() if digest in one)
    print(f"Python packages in the registry: {sum(two.values()) / 1e6:.0f} MB, of which {shared / 1e6:.0f} MB shared")
    report("share of those bytes that the registry stores once", shared / sum(two.values()), at_least=0.85)
    report("the largest layer, in GB", max(map(int, sizes)) / 1e9, at_most=2)


def package_layers(registry, name):
    """The size of each of an image's layers that holds Python packages, by its digest in the registry."""
    accepted = {"Accept": "application/vnd.docker.distribution.manifest.v2+json"}
    manifest = requests.get(f"http://{registry}/v2/{name}/manifests/latest", headers=accepted, timeout=60).json()
    config = requests.get(f"http://{registry}/v2/{name}/blobs/{manifest['config']['digest']}", timeout=60).json()
    steps = [step.get("created_by", "") for step in config["history"] if not step.get("empty_layer")]
    layers = zip(steps, manifest["layers"], strict=True)
    return {layer["digest"]: layer["size"] for step, layer in layers if any(mark in step for mark in PACKAGE_STEPS)}


@contextmanager
def empty_engine():
    with tempfile.TemporaryDirectory() as folder, DockerEngine(folder, online=True) as engine:
        engine.env |= BYTECODE | {"GPUIMG_CACHE": f"{folder}/cache"}
        images.make_base(engine)
        yield engine
