"""Holding one GPU for a benchmark, on this machine or in an image."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from gpuimg.bench.launch import Place
from gpuimg.deploy.docker.foreground import create, hold
from gpuimg.deploy.docker.gpu_routes import EngineRoute
from gpuimg.deploy.docker.prepare import Preparer
from gpuimg.deploy.host import process
from gpuimg.engine.client import Engine
from gpuimg.errors import GpuimgError, InputError
from gpuimg.findings import Finding
from gpuimg.gpus.inventory import load_inventory
from gpuimg.gpus.model import Gpu, Inventory
from gpuimg.gpus.reservations import GpuRequest, Notify, Reservation, reserve
from gpuimg.gpus.visibility import only_visible, variables_for
from gpuimg.profiles import load_profile
from gpuimg.profiles.options import Options
from gpuimg.profiles.workloads_file import WorkloadRequest
from gpuimg.signals import ending_tidily


@dataclass(frozen=True)
class BenchOptions:
    """Where the user asked to measure."""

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


@contextmanager
def holding(where: BenchOptions, notify: Notify, show: Callable[[Sequence[Finding]], None]) -> Iterator[Place]:
    with _on_host(where, notify) if where.image is None else _in_image(where, notify, show) as place:
        yield place


@contextmanager
def _on_host(where: BenchOptions, notify: Notify) -> Iterator[Place]:
    python = where.python or (sys.executable if find_spec("torch") else "python3")
    process.check_program(python)

    def allowed() -> Inventory:
        return only_visible(load_inventory(where.inventories), os.environ)

    engine = None if where.request.selector.kind == "none" else Engine.connect_if_any()
    with reserve(where.request, "gpuimg bench", allowed, engine, notify=notify) as held:
        gpu = _only_gpu(held)
        variables = variables_for(held.gpus, load_inventory(where.inventories) if gpu else None)

        def start(arguments: Sequence[str], **options: Any) -> "subprocess.Popen[bytes]":
            return process.start([python, *arguments], variables, held, **options)

        yield Place(start, python, gpu)


@contextmanager
def _in_image(where: BenchOptions, notify: Notify, show: Callable[[Sequence[Finding]], None]) -> Iterator[Place]:
    """The image is checked as `run` checks it."""
    python, request = where.python or "python3", where.request
    chosen = Options(image=where.image, name=f"bench-{os.urandom(3).hex()}", args=(python,), share=request.share)
    chosen.check()
    # Without the profile's cache, every run starts as a new container would, compiling PTX if it must.
    wanted = WorkloadRequest(replace(load_profile("torch"), data=None), request.selector, chosen)
    engine = Engine.connect()
    planner = Preparer(engine, notify, show, where.inventories, where.route, where.force)
    with ending_tidily(), hold(planner, wanted, wait=request.wait) as held, ExitStack() as cleanup:
        gpu = _only_gpu(held)
        [plan] = planner.prepare([wanted], [planner.plan(wanted, held.gpus)])

        def remove(container: str) -> None:
            with suppress(GpuimgError):
                engine.remove(container)

        def start(arguments: Sequence[str], **options: Any) -> "subprocess.Popen[bytes]":
            workload = replace(plan.workload, args=(python, *arguments))
            container = create(engine, replace(plan, workload=workload), ["--rm", "--interactive", "--network=none"])
            cleanup.callback(remove, container)
            return subprocess.Popen(engine.command("start", "--attach", "--interactive", container), **options)

        image = planner.image(plan)
        yield Place(start, python, gpu, where.image, image.id if image else None)


def _only_gpu(held: Reservation) -> Gpu | None:
    if len(held.gpus) > 1:
        raise _not_one(", ".join(gpu.short_uuid for gpu in held.gpus))
    return held.gpus[0] if held.gpus else None


def _not_one(given: str) -> InputError:
    return InputError(f"A benchmark measures one GPU, but --gpu gives several: {given}.", "Run it once for each.")
