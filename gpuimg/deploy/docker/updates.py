"""Pulling newer images under the names that workloads use."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from gpuimg.deploy.docker import containers
from gpuimg.deploy.docker.site import EngineSite
from gpuimg.deploy.docker.spec import ContainerSpec
from gpuimg.engine.client import Engine
from gpuimg.errors import GpuimgError
from gpuimg.profiles.model import LOCAL_REPOSITORY


@contextmanager
def newest_images(site: EngineSite, specs: Sequence[ContainerSpec]) -> Iterator[None]:
    """With --pull, pull the specs' images again. If the block fails, each tag returns to its previous image."""
    engine = site.engine
    names = dict.fromkeys(spec.image for spec in specs) if site.pull else {}
    earlier = {name: image.id for name in names if (image := engine.image(name))}  # A missing one is pulled anyway.
    try:
        for name in earlier:
            _pull_again(site, name)
        yield
    except BaseException:
        for name, image_id in earlier.items():
            with suppress(GpuimgError):
                _restore_tag(engine, name, image_id)
        raise


def _pull_again(site: EngineSite, name: str) -> None:
    if name.startswith(f"{LOCAL_REPOSITORY}/"):
        site.notify(f"{name} was built here, so there is nothing to pull. `gpuimg build` renews it.")
    elif site.dry_run:
        site.notify(f"{name} would be pulled again. If it has changed, its containers would be replaced.")
    else:
        site.notify(f"Pulling {name}.")
        site.engine.pull(name)


def _restore_tag(engine: Engine, name: str, earlier_id: str) -> None:
    now = engine.image(name)
    in_use = {container.image_id for container in containers.workloads(engine) if container.active}
    if now and now.id not in {earlier_id, *in_use}:
        engine.tag(earlier_id, name)
