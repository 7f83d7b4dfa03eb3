"""Creating a container so that none is ever left behind, and running a throwaway command in an image."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace

from gpuimg.deploy.docker.prepare import Preparer
from gpuimg.deploy.docker.spec import ContainerSpec
from gpuimg.engine.client import Engine
from gpuimg.errors import GpuimgError
from gpuimg.gpus.selectors import Selector
from gpuimg.profiles import load_profile
from gpuimg.workload.options import Options
from gpuimg.workload.request import WorkloadRequest


def scratch_request(
    purpose: str, image: str, command: Sequence[str], selector: Selector, *, share: bool = False
) -> WorkloadRequest:
    """Ask for a command in an image. It gets no data volume, so it starts cold and leaves nothing."""
    options = Options(image=image, name=f"{purpose}-{os.urandom(3).hex()}", args=tuple(command), share=share)
    options.check()
    return WorkloadRequest(replace(load_profile("torch"), data=None), selector, options)


@contextmanager
def scratch_container(preparer: Preparer, spec: ContainerSpec, options: Sequence[str] = ()) -> Iterator[str]:
    """Create a container, yield its ID, and remove it however the block ends."""
    container = create(preparer.engine, spec, options)
    try:
        yield container
    finally:
        discard(preparer, spec, container)


def create(engine: Engine, spec: ContainerSpec, options: Sequence[str]) -> str:
    """Create a container and return its ID. An interrupt waits for the engine's answer, in order to remove it."""
    with ThreadPoolExecutor(1) as pool:
        made = pool.submit(engine.create, [*options, *spec.arguments], spec.secrets)
        try:
            return made.result()
        except (KeyboardInterrupt, SystemExit):
            with suppress(GpuimgError):
                engine.remove(made.result())
            raise


def discard(preparer: Preparer, spec: ContainerSpec, container: str) -> None:
    """Remove a container, or say how to: an engine that has gone away may start it again when it comes back."""
    try:
        preparer.engine.remove(container)
    except GpuimgError:
        name = spec.workload.name
        preparer.notify(f"The container {name} could not be removed. Once the engine answers, run: gpuimg stop {name}")
