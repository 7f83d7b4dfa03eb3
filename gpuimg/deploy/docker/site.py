"""A Docker or Podman engine as a Site, with the options that hold for every workload of one command."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from gpuimg.deploy.docker import containers
from gpuimg.deploy.docker.gpu_routes import EngineRoute, EngineSetup
from gpuimg.deploy.docker.spec import ContainerSpec
from gpuimg.engine.client import Engine
from gpuimg.errors import GpuimgError
from gpuimg.findings import Notify, Show
from gpuimg.gpus.assignment import Assignment
from gpuimg.gpus.inventory.engine import read_engine_source
from gpuimg.gpus.reservations import Reservation, reserve
from gpuimg.gpus.resolving import GpuRequest, GpuSource
from gpuimg.profiles.model import LOCAL_REPOSITORY
from gpuimg.workload.images.facts import ImageFacts
from gpuimg.workload.images.sources import ImageSources
from gpuimg.workload.planning import PlannedWorkload
from gpuimg.workload.request import WorkloadRequest
from gpuimg.workload.site import Site


@dataclass
class EngineSite(Site):
    engine: Engine
    notify: Notify
    show: Show
    inventories: Sequence[Path] | None = None
    route: EngineRoute | None = None
    force: bool = False
    wait: bool = False
    timeout: int | None = None  # the seconds that a service may take to be ready
    dry_run: bool = False  # whether to check only, and pull, build and create nothing
    pull: bool = False  # whether images that are here already are pulled again

    builds_images = True

    def __post_init__(self) -> None:
        self.images = ImageSources(self.notify, lambda: self.engine, is_the_workloads_engine=True, asks_registries=True)
        self.has_local_folders = not self.engine.remote

    def gpu_source(self) -> GpuSource:
        return read_engine_source(self.engine, self.inventories)

    def takes_any_image(self, request: WorkloadRequest) -> bool:
        return self.force

    def reserve(self, requests: Sequence[WorkloadRequest], wanted: Sequence[GpuRequest]) -> list[Reservation]:
        """Reserve the requests' GPUs. Those of the containers that they replace count as free."""
        replacing = containers.lookup_all(self.engine, [it.name for it in wanted if not it.each])
        waiting = [replace(it, wait=self.wait) for it in wanted]
        return reserve(waiting, self.gpu_source, self.engine, replacing=replacing, notify=self.notify)

    def cpu_of(self, assignment: Assignment) -> str:
        return self.engine.architecture

    def named_image(self, request: WorkloadRequest, name: str, cpu: str | None) -> ImageFacts | None:
        """Read a named image's facts. It is pulled only if the profile's table and its registry cannot settle them."""
        known = super().named_image(request, name, cpu)
        is_enough = known and (known.origin == "table" or known.is_settled_for(self.gpu_source().inventory.usable, cpu))
        if is_enough or self.dry_run or self.engine.image(name):
            return known
        self.pull_if_missing(name)
        return super().named_image(request, name, cpu)

    def spec_for(self, planned: PlannedWorkload) -> ContainerSpec:
        setup = EngineSetup.of(self.engine, planned.workload.gpus, self.route)
        return ContainerSpec.of(planned, setup, local=self.has_local_folders)

    def pull_if_missing(self, name: str) -> None:
        if self.engine.image(name):
            return
        if name.startswith(f"{LOCAL_REPOSITORY}/"):
            raise GpuimgError(f"There is no image {name} here.", "Make it with `gpuimg build`, or leave --image out.")
        if self.dry_run:
            self.notify(f"{name} would be pulled first, and then checked.")
        else:
            self.notify(f"Pulling {name}.")
            self.engine.pull(name)
