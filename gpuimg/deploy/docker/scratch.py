"""Running a throwaway command of gpuimg's own in an image."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from gpuimg.deploy.docker.attempt import Attempt
from gpuimg.deploy.docker.site import EngineSite
from gpuimg.deploy.docker.spec import ContainerSpec
from gpuimg.gpus.selectors import Selector
from gpuimg.profiles import load_profile
from gpuimg.workload.options import Options
from gpuimg.workload.request import WorkloadRequest, request_workload


def scratch_request(
    purpose: str, image: str, command: Sequence[str], selector: Selector, *, share: bool = False
) -> WorkloadRequest:
    """Make the request for a throwaway command. It has no data volume, so it uses no cache and leaves nothing."""
    options = Options(image=image, name=f"{purpose}-{os.urandom(3).hex()}", args=tuple(command), share=share)
    return request_workload(replace(load_profile("torch"), data=None), selector, options)


@contextmanager
def scratch_container(site: EngineSite, spec: ContainerSpec, options: Sequence[str] = ()) -> Iterator[str]:
    """Create a container, yield its ID, and remove it however the block ends."""
    attempt = Attempt(site.engine, spec, site.notify, scratch=True)
    try:
        yield attempt.create(options)
    finally:
        attempt.discard()
