"""The planner's view of a machine or cluster: its GPUs and their holders, its CPU and its images."""

from collections.abc import Sequence
from dataclasses import replace

from gpuimg.gpus.assignment import Assignment
from gpuimg.gpus.model import Gpu
from gpuimg.gpus.reservations import Reservation
from gpuimg.gpus.resolving import GpuRequest, GpuSource, resolve
from gpuimg.workload.images.facts import ImageFacts, official_image
from gpuimg.workload.images.sources import ImageSources
from gpuimg.workload.request import WorkloadRequest


class Site:
    """An idle machine that is known by its inventory alone. An engine or a cluster overrides what it knows better."""

    has_local_folders = True  # whether its workloads can mount this machine's folders
    builds_images = False  # whether it builds the images that its workloads lack
    runs_image_files = False  # whether an image may be a SIF or a saved one

    def __init__(self, source: GpuSource, images: ImageSources) -> None:
        self._source, self.images = source, images

    def gpu_source(self) -> GpuSource:
        return self._source

    def takes_any_image(self, request: WorkloadRequest) -> bool:
        """Whether the user wants it run even if its image does not suit its GPUs."""
        return False

    def reserve(self, requests: Sequence[WorkloadRequest], wanted: Sequence[GpuRequest]) -> list[Reservation]:
        """Assign the GPUs that each request `wanted`, and hold them if others could take them meanwhile."""
        assignments = resolve(wanted, self.gpu_source())
        return [Reservation(replace(it, gpus=tuple(gpu.idle() for gpu in it.gpus))) for it in assignments]

    def candidates(self, request: WorkloadRequest) -> Sequence[Gpu]:
        """List the GPUs that its scheduler may choose from, as far as they are known."""
        return ()

    def cpu_of(self, assignment: Assignment) -> str | None:
        """Return the CPU of the machine with these GPUs: amd64 or arm64."""
        return None

    def named_image(self, request: WorkloadRequest, name: str, cpu: str | None) -> ImageFacts | None:
        """Read an image that the user named, with its kernels if those can be had."""
        profile, env = request.profile, request.options.env
        return official_image(profile, name) or self.images.read(profile, name, env, cpu, with_kernels=True)
