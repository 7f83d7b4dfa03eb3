"""The machine that services and containers are judged against, and the checks of their GPU requests."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from gpuimg.cuda.version import Version
from gpuimg.diagnose.inspection.users import Census, GpuKind, GpuUser
from gpuimg.engine.client import Engine
from gpuimg.engine.gpu_access import ALL, CAPABILITIES_VARIABLE, GpuAccess
from gpuimg.errors import InputError
from gpuimg.findings import Finding
from gpuimg.gpus import video
from gpuimg.gpus.inventory import inventory_files, read_gpu_source
from gpuimg.gpus.inventory.engine import read_engine_source
from gpuimg.gpus.model import Gpu, Inventory, listing, printable
from gpuimg.gpus.reach import GpuReach
from gpuimg.gpus.visibility import VARIABLE
from gpuimg.registry.documents import choose_cpu


class ContainerSettings(NamedTuple):
    """What a service and a container have in common."""

    name: str
    image: str
    command: Sequence[str]
    access: GpuAccess
    advise_pin: Callable[[Sequence[Gpu]], str]  # says how to give it these GPUs by UUID


@dataclass(frozen=True)
class DockerHost:
    inventory: Inventory
    cpu: str | None
    driver: Version | None  # assumed in place of its own
    is_described: bool  # its GPUs are those of --archs or --gpu, so a user's own names for GPUs do not apply
    default_runtime: str | None  # of its engine, if that was asked

    @classmethod
    def read(
        cls,
        engine: Engine | None,
        inventories: Sequence[Path] | None,
        described: Sequence[Gpu],
        driver: Version | None,
        cpu: str | None,
    ) -> "DockerHost":
        """Take the `described` GPUs, else those of a saved inventory, else those of the engine's machine."""
        if described:
            return cls(Inventory(tuple(described)), cpu, driver, is_described=True, default_runtime=None)
        if inventory_files(inventories):
            source, runtime = read_gpu_source(inventories), None
        elif engine:
            source, runtime = read_engine_source(engine), engine.info.get("DefaultRuntime", "")
            cpu = cpu or engine.architecture
        else:
            source, runtime = read_gpu_source(), None
            cpu = choose_cpu(("amd64", "arm64"), cpu)
        if not source.inventory.usable:
            problem = f"There is no GPU to judge against. {source.gap}".strip()
            raise InputError(problem, "Describe the machine with --inventory or --archs.")
        if len(nodes := {gpu.node for gpu in source.inventory}) > 1:
            problem = f"Containers run on one machine, and {source.inventory.source} has {len(nodes)}."
            raise InputError(problem, "Give the inventory of that machine alone.")
        return cls(source.inventory, cpu, driver, is_described=False, default_runtime=runtime)

    def census(self, noun: str, users: Sequence[GpuUser]) -> Census:
        return Census(noun, dict.fromkeys(self._kinds(self.inventory.usable), ()), users, is_local=True)

    def user(self, settings: ContainerSettings, *, is_running: bool = False) -> GpuUser:
        """Find the GPUs that a service or container may get, and the faults in how it asks for them."""
        gpus = self.inventory.usable
        reach = GpuReach((), gpus) if self.is_described else GpuReach.of(settings.access, self.inventory)
        return GpuUser(
            printable(settings.name),
            settings.image,
            allowed=self._kinds(reach.possible),
            findings=[*self._check_choice(settings, reach), *_check_video(settings, reach.possible)],
            placed=self._kinds(reach.asked if is_running else ()),
            is_place_known=not reach.wants_all,
            confine=None if self.is_described else partial(self._confine, settings),
        )

    def _kinds(self, gpus: Iterable[Gpu]) -> frozenset[GpuKind]:
        return frozenset(GpuKind.of(gpu, self.cpu, self.driver) for gpu in gpus)

    def _confine(self, settings: ContainerSettings, working: frozenset[GpuKind]) -> str:
        """Advise pinning to the container's current GPUs that work, or else to the first GPU that works."""
        suited = [gpu for gpu in self.inventory.usable if self._kinds([gpu]) <= working]
        reach = GpuReach.of(settings.access, self.inventory)
        kept = [] if reach.wants_all else [gpu for gpu in reach.asked if gpu in suited]
        return settings.advise_pin(kept or suited[:1])

    def _check_choice(self, settings: ContainerSettings, reach: GpuReach) -> Iterator[Finding]:
        access = settings.access
        gpus = self.inventory.usable
        if reach.unmatched:
            cause = f"It cannot start: {printable(reach.unmatched[0])!r} is no GPU of {self.inventory.source}."
            yield Finding("gpu-unknown", "error", cause, f"Name one of these by its full UUID:\n{listing(gpus)}")
        elif reach.can_move:
            today = f" Today it gets {', '.join(map(str, reach.asked))}." if reach.asked else ""
            cause = f"It takes GPUs by a count or an index, which can mean another card after a reboot.{today}"
            yield Finding("gpu-can-move", "warning", cause, settings.advise_pin(reach.asked))
        if reach.hidden_because:
            cause = f"Its {VARIABLE} leaves it no GPU: {reach.hidden_because}."
            fix = "Remove the variable. Inside a container, indices count only the GPUs that it was given."
            yield Finding("gpu-hidden", "warning", cause, fix)
        is_confined = {*reach.possible} <= {*reach.asked} and not self.is_described
        if access.privileged and ALL not in access.names and not is_confined:
            cause = "It is privileged, so it can use every GPU, whichever it asks for."
            fix = f"List the devices that it needs instead, or set {VARIABLE} to its GPU's UUID."
            yield Finding("privileged", "warning", cause, fix)


def _check_video(settings: ContainerSettings, gpus: Sequence[Gpu]) -> Iterator[Finding]:
    work = settings.image, settings.command, settings.access
    if video.works_on_video(*work) and not {ALL, video.CAPABILITY} & {*settings.access.capabilities}:
        cause = "It works on video without the video capability, so NVIDIA's hook leaves out NVENC and NVDEC."
        fix = f"Set {CAPABILITIES_VARIABLE}=compute,video,utility."
        if settings.access.requested_capabilities:
            fix = "Add video to the capabilities of its request, which replace those of its image."
        yield Finding("video-capability", "warning", cause, fix)
    if video.encodes_video(*work) and (lacking := [gpu for gpu in gpus if video.lacks_encoder(gpu)]):
        models = ", ".join(dict.fromkeys(GpuKind.of(gpu, None).name or f"arch {gpu.arch}" for gpu in lacking))
        able = [gpu for gpu in gpus if gpu.uuid and gpu not in lacking]
        fix = settings.advise_pin(able[:1]) if able else "Give it a card that has NVENC, or encode on the CPU."
        yield Finding("no-encoder", "warning", f"It encodes video, and may get a GPU with no encoder: {models}.", fix)
