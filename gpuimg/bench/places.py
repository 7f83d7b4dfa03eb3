"""Holding one GPU for a benchmark, on this machine or in an image."""

import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from gpuimg.bench.launch import Place
from gpuimg.deploy.docker.gpu_routes import EngineRoute
from gpuimg.deploy.docker.prepare import prepare
from gpuimg.deploy.docker.scratch import scratch_container, scratch_request
from gpuimg.deploy.docker.site import EngineSite
from gpuimg.deploy.host import process
from gpuimg.deploy.host.machine import Host
from gpuimg.engine.client import Engine
from gpuimg.errors import InputError
from gpuimg.findings import Notify, Show
from gpuimg.gpus.model import Gpu
from gpuimg.gpus.reservations import Reservation
from gpuimg.gpus.resolving import GpuRequest
from gpuimg.signals import exiting_on_termination
from gpuimg.workload.planning import plan_workloads

_CONTAINER_OPTIONS = ("--rm", "--interactive", "--network=none")


@dataclass(frozen=True)
class BenchOptions:
    """The options that say where a benchmark runs."""

    request: GpuRequest
    image: str | None
    python: str | None
    inventories: Sequence[Path] | None
    route: EngineRoute | None
    force: bool

    def __post_init__(self) -> None:
        selector = self.request.selector
        if selector.count > 1 or len(selector.names) > 1:
            raise _not_one(str(selector))
        if self.route and self.image is None:
            raise InputError("--via says how a container gets its GPU.", "Add --image, or leave --via out.")


def holding(options: BenchOptions, notify: Notify, show: Show) -> AbstractContextManager[Place]:
    """Reserve the GPU, and yield the place where the worker runs: this machine, or an image."""
    return _on_host(options, notify) if options.image is None else _in_image(options, options.image, notify, show)


@contextmanager
def _on_host(options: BenchOptions, notify: Notify) -> Iterator[Place]:
    python = options.python or (sys.executable if find_spec("torch") else "python3")
    process.check_program(python)
    host = Host(replace(options.request, each=True), options.inventories, indices=False, notify=notify)
    with host.reserve("gpuimg bench") as held:
        gpu = _only_gpu(held)
        variables = host.variables(held.gpus)

        def start(arguments: Sequence[str], **streams: Any) -> "subprocess.Popen[bytes]":
            return process.start([python, *arguments], variables, held, **streams)

        yield Place(start, python, gpu)


@contextmanager
def _in_image(options: BenchOptions, image: str, notify: Notify, show: Show) -> Iterator[Place]:
    python = options.python or "python3"
    asked = options.request
    request = scratch_request("bench", image, [python], asked.selector, share=asked.share)
    engine = Engine.connect()
    site = EngineSite(engine, notify, show, options.inventories, options.route, options.force, asked.wait)
    with exiting_on_termination(), plan_workloads([request], site, each=True) as planned, ExitStack() as containers:
        gpu = _only_gpu(planned[0].reservation)
        [spec] = prepare(site, [site.spec_for(planned[0])])

        def start(arguments: Sequence[str], **streams: Any) -> "subprocess.Popen[bytes]":
            worker = replace(spec, workload=replace(spec.workload, args=(python, *arguments)))
            container = containers.enter_context(scratch_container(site, worker, _CONTAINER_OPTIONS))
            return subprocess.Popen(engine.command("start", "--attach", "--interactive", container), **streams)

        local = engine.image(spec.image)
        yield Place(start, python, gpu, image, local.id if local else None)


def _only_gpu(held: Reservation) -> Gpu | None:
    if len(held.gpus) > 1:
        raise _not_one(", ".join(gpu.short_uuid for gpu in held.gpus))
    return held.gpus[0] if held.gpus else None


def _not_one(given: str) -> InputError:
    return InputError(f"A benchmark measures one GPU, but --gpu gives several: {given}.", "Run it once for each.")
