"""Planning for every target: choosing each request's GPUs and image, and checking the resulting workload."""

import platform
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from gpuimg import labels
from gpuimg.errors import InputError
from gpuimg.findings import Finding
from gpuimg.gpus.assignment import NO_GPUS, Assignment
from gpuimg.gpus.model import Gpu
from gpuimg.gpus.reservations import Reservation
from gpuimg.gpus.resolving import GpuRequest
from gpuimg.image.plan.planner import FullPlan
from gpuimg.text.image_names import is_image_file
from gpuimg.workload import preflight
from gpuimg.workload.images import own
from gpuimg.workload.images.choice import ImageChoice, check_assumed_driver
from gpuimg.workload.images.facts import ImageFacts
from gpuimg.workload.making import fit_to_app, make_workload
from gpuimg.workload.model import Workload
from gpuimg.workload.request import WorkloadRequest, start_order
from gpuimg.workload.site import Site


@dataclass(frozen=True)
class PlannedWorkload:
    request: WorkloadRequest
    workload: Workload
    build: FullPlan | None = None  # of its image, if that is yet to be built
    reservation: Reservation = Reservation()  # noqa: RUF009 - It is frozen.


@dataclass(frozen=True)
class _ChosenImage:
    name: str
    build: FullPlan | None = None
    findings: tuple[Finding, ...] = ()


@contextmanager
def plan_workloads(
    requests: Sequence[WorkloadRequest], site: Site, *, only: str | None = None, each: bool = False
) -> Iterator[list[PlannedWorkload]]:
    """Plan workloads that run side by side, in the order in which they start. Their GPUs are held during the block.

    `only` picks one of them. With `each`, a request becomes one workload for each of its GPUs.
    """
    for image in filter(None, (request.options.image for request in requests)):
        if is_image_file(image) and not site.runs_image_files:
            fix = "Use `gpuimg run`, `deploy --slurm`, or the formats apptainer and sbatch."
            raise InputError(f"{image} is a file, which only Apptainer runs.", fix)
    with ExitStack() as held:
        reservations = site.reserve(requests, [_gpu_request(request, site, each=each) for request in requests])
        names = (request.name for request in requests)
        by_name = dict(zip(names, map(held.enter_context, reservations), strict=True))
        planned = []
        for request in start_order(requests, only):
            reservation = by_name[request.name]
            parts = (
                request.for_each(reservation.gpus) if each and reservation.gpus else [(request, reservation.assignment)]
            )
            planned += [replace(plan_workload(*part, site), reservation=reservation) for part in parts]
        yield planned


def plan_workload(request: WorkloadRequest, assignment: Assignment, site: Site) -> PlannedWorkload:
    """Plan one workload on GPUs that are chosen already."""
    image = _choose_image(request, assignment, site)
    options = replace(request.options, image=image.name, name=request.name)
    project = _folder_to_mount(request, site)
    workload = make_workload(request.profile, assignment, options, local=site.has_local_folders, project=project)
    workload = replace(workload, group_size=request.group_size, findings=(*workload.findings, *image.findings))
    return PlannedWorkload(request, fit_to_app(workload, quick=not site.images.asks_registries), image.build)


def check_workload(workload: Workload, site: Site, *, enforced: bool) -> list[Finding]:
    """Check a workload and what is known of its image. Call it again after a pull, which reveals more.

    `enforced` says that NVIDIA's toolkit will act on the image's NVIDIA_REQUIRE_CUDA.
    """
    cpu = site.cpu_of(workload.assignment)
    images = site.images
    name = workload.image
    findings = preflight.check(workload, cpu=cpu)
    if not workload.gpus and not (images.engine and images.engine.image(name)):
        return findings  # No registry is asked about an image for the CPU.
    image = images.read(workload.profile, name, workload.env, cpu, with_kernels=workload.has_known_archs)
    return [*findings, *(image.check(workload.assignment, cpu, enforced=enforced) if image else ())]


def images_to_build(
    requests: Sequence[WorkloadRequest], site: Site, *, despite_official: bool
) -> list[tuple[WorkloadRequest, Sequence[Gpu]]]:
    """List the images to build, each as the first request that uses it and the GPUs of all that do."""
    wanted = [replace(_gpu_request(request, site, may_compile=True), pinned=False) for request in requests]
    builds: dict[object, tuple[WorkloadRequest, list[Gpu]]] = {}
    for request, reservation in zip(requests, site.reserve(requests, wanted), strict=True):
        name, gpus = request.options.image, reservation.gpus
        official = ImageChoice(request.profile).best_for(reservation.assignment)
        is_served = official and not despite_official and all(map(official.serves, gpus))
        if request.build or not (name or is_served):
            # One name is one image, whatever the GPUs of those who share it.
            key = (request.profile.source, request.build, name or frozenset(gpu.arch for gpu in gpus))
            builds.setdefault(key, (request, []))[1].extend(gpus)
    return list(builds.values())


def required_image(request: WorkloadRequest, site: Site) -> ImageFacts | None:
    """Return the facts of a request's image if the choice of GPUs cannot change it, or else None."""
    build, name = request.build, request.options.image
    if build and build.archs and "native" not in build.archs:
        archs = dict.fromkeys(("amd64", "arm64"), own.archs_for(build, ()))
        return ImageFacts(name or "the image that it builds", request.profile, "table", archs)
    if name and not (build and site.builds_images):
        return site.named_image(request, name, site.cpu_of(NO_GPUS))
    return None


def _gpu_request(request: WorkloadRequest, site: Site, *, each: bool = False, may_compile: bool = False) -> GpuRequest:
    """Make a GPU request in which `auto` skips the GPUs that none of the workload's images can run on."""
    wanted = request.gpu_request(each=each)
    if request.selector.kind != "auto" or site.takes_any_image(request):
        return wanted
    profile = request.profile
    cpu = site.cpu_of(NO_GPUS)
    if required := required_image(request, site):
        choice = ImageChoice(profile, required, cpu=cpu)
    elif request.options.image and not request.build:
        return wanted
    else:
        choice = ImageChoice(profile, built=() if request.build else site.images.built(profile), cpu=cpu)
        if (request.build or may_compile) and all(map(choice.objection, site.gpu_source().inventory.usable)):
            return wanted  # No official image serves any GPU, and that is what the build is for.
    return replace(wanted, needs=wanted.needs.with_objection(choice.objection))


def _folder_to_mount(request: WorkloadRequest, site: Site) -> Path | None:
    """Return the project folder to mount, for a local `run DIR`. Files and generated lines use the image's copy."""
    is_mounted = request.builds_as_before and site.builds_images and site.has_local_folders
    return request.project if is_mounted else None


def _choose_image(request: WorkloadRequest, assignment: Assignment, site: Site) -> _ChosenImage:
    """Choose the image: the request's own build, else the named one, else one that exists, else one to build."""
    name = request.options.image
    profile = request.profile
    cpu = site.cpu_of(assignment)
    if request.build:
        return _own_image(request, assignment, site)
    if name:
        return _ChosenImage(name)
    if assignment.left_to_scheduler:
        assignment = replace(assignment, gpus=tuple(site.candidates(request)))
    if image := ImageChoice(profile, built=site.images.built(profile), cpu=cpu).best_for(assignment):
        return _ChosenImage(image.name, findings=tuple(check_assumed_driver(image, assignment)))
    latest = site.images.engine and site.images.engine.image(profile.local_image)
    # One from plain `docker build` has no record of its kernels, and is checked like any other image.
    if not site.builds_images or (latest and (site.takes_any_image(request) or labels.KERNELS not in latest.labels)):
        return _ChosenImage(profile.local_image)
    plan = own.plan_default_image(profile, assignment.gpus, cpu or platform.machine())
    return _ChosenImage(plan.tag, plan)


def _own_image(request: WorkloadRequest, assignment: Assignment, site: Site) -> _ChosenImage:
    assert request.build
    name, engine = request.options.image, site.images.engine
    if name and not site.builds_images:  # `build -f` gives it that name, maybe from a folder that is not here.
        if assignment.gpus and request.build.archs:
            own.archs_for(request.build, assignment.gpus)
        return _ChosenImage(name)
    cpu = engine.architecture if engine else platform.machine()
    is_mounted = _folder_to_mount(request, site)
    if engine and is_mounted and (same := own.find_environment(request.build, request.profile, assignment, engine)):
        return _ChosenImage(same)
    if request.builds_as_before:
        plan = own.plan_as_before(request.build, request.profile, assignment, cpu, engine)
    else:
        plan = own.plan_own_image(request.build, request.profile, assignment.gpus, cpu)
    found = engine and own.find_image(plan, assignment, engine)
    return _ChosenImage(found) if found else _ChosenImage(plan.long_tag, plan)
