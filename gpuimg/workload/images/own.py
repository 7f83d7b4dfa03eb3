"""The images that gpuimg builds for workloads: a project's, that of a file's `build:`, or a profile's own."""

import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from gpuimg import labels
from gpuimg.cuda.arch import ArchList
from gpuimg.cuda.spellings import parse_archs
from gpuimg.engine.client import Engine, Image
from gpuimg.errors import GpuimgError, InputError
from gpuimg.gpus.assignment import Assignment
from gpuimg.gpus.model import Gpu
from gpuimg.image.plan.compiler import compiled_beside_torch
from gpuimg.image.plan.planner import FullPlan
from gpuimg.image.plan.requesting import make_request
from gpuimg.image.plan.settings import ImageSettings
from gpuimg.image.plan.split import Machine, archs_of
from gpuimg.image.plan.tags import environment_digest
from gpuimg.image.plan.targets import TargetGpus, choose_archs, plan_for
from gpuimg.profiles import Profile
from gpuimg.profiles.model import LOCAL_REPOSITORY
from gpuimg.registry.documents import ImageConfig
from gpuimg.workload.images.facts import ImageFacts


def plan_own_image(settings: ImageSettings, profile: Profile, gpus: Sequence[Gpu], cpu: str) -> FullPlan:
    """Plan the image for a workload on these GPUs. Unless told otherwise, it takes a wheel where one fits."""
    settings = replace(settings, method=settings.method or "auto")
    return plan_for(make_request(settings, profile, cpu, archs_for(settings, gpus)), gpus)


def archs_for(settings: ImageSettings, gpus: Sequence[Gpu]) -> ArchList:
    """Return the archs of the settings, after checking that they serve the GPUs, or else those of the GPUs."""
    if not settings.archs:
        return archs_of(gpus) if gpus else parse_archs("common")
    archs = choose_archs(settings.archs, TargetGpus(None, nodes=[Machine(gpus)]), None, may_ask=False)
    for gpu in gpus:
        if gpu.arch and not archs.serves(gpu.arch):
            problem = f"{gpu} has arch {gpu.arch}, and its workload's image is to be built for {archs}."
            raise InputError(problem, f"Add {gpu.arch} to the archs, or leave them out to build for its GPUs.")
    return archs


def plan_default_image(profile: Profile, gpus: Sequence[Gpu], cpu: str) -> FullPlan:
    """Plan an automatic build for a profile with no image. One that would compile is refused."""
    build = f"gpuimg build {shlex.quote(profile.source)}"
    if any(gpu.arch is None for gpu in gpus):
        problem = f"There is no {profile.name} image yet, and the arch of these GPUs is unknown."
        raise GpuimgError(problem, f"Build one: {build} --archs LIST --method auto")
    plan = plan_own_image(ImageSettings(), profile, gpus, cpu)
    if plan.method == "source" or compiled_beside_torch(plan.request, plan.choice):
        archs = archs_for(ImageSettings(), gpus)
        problem = f"There is no {profile.name} image for arch {archs} yet, and it has to be compiled."
        raise GpuimgError(problem, f"Build one: {build} --archs {archs.option}")
    return plan


def plan_as_before(
    project: ImageSettings, profile: Profile, assignment: Assignment, cpu: str, engine: Engine | None
) -> FullPlan:
    """Plan a project's image with the settings of its last build, and for the same archs if they serve these GPUs."""
    earlier = engine and next(iter(_builds_of(project, profile, engine)), None)
    if not earlier:
        return plan_own_image(project, profile, assignment.gpus, cpu)
    facts = ImageFacts.from_config(profile, earlier.id, ImageConfig.of_local(earlier), {})
    settings = ImageSettings.of_image(earlier.labels)
    archs = facts.archs_for(cpu)
    try:
        if project.archs or not (archs and facts.was_built_for(assignment, cpu)):
            elsewhere = replace(settings.for_other_gpus(), archs=project.archs)
            return plan_own_image(elsewhere, profile, assignment.gpus, cpu)
        request = make_request(settings, profile, cpu, archs)
        return plan_for(replace(request, driver=request.driver or facts.full_driver), assignment.gpus)
    except InputError as error:
        before = f"The settings are those of its last build; a new one replaces them. It was: {settings.command()}"
        raise InputError(error.problem, f"{error.fix}\n{before}".strip()) from error


def find_environment(project: ImageSettings, profile: Profile, assignment: Assignment, engine: Engine) -> str | None:
    """Find a built image with the project's current dependencies, to mount its folder in. No resolver is run."""
    builds = _builds_of(project, profile, engine)
    cpu = engine.architecture
    if not builds:
        return None
    archs = archs_for(project, assignment.gpus)
    try:
        wanted = environment_digest(make_request(ImageSettings.of_image(builds[0].labels), profile, cpu, archs))
    except InputError:
        return None  # Planning raises the same error, and says where the settings came from.
    for image in (image for image in builds if image.labels.get(labels.ENVIRONMENT) == wanted):
        tag = max(_own_tags(image), key=len)
        facts = ImageFacts.from_config(profile, tag, ImageConfig.of_local(image), {})
        has_named_archs = not project.archs or image.labels.get(labels.ARCHS) == str(archs)
        if has_named_archs and facts.was_built_for(assignment, cpu):
            return tag
    return None


def _builds_of(project: ImageSettings, profile: Profile, engine: Engine) -> list[Image]:
    """List the images built from this project's path: this profile's first, and then newest first."""
    ours = [
        image
        for image in engine.images({labels.BUILD: None})
        if _own_tags(image)
        and ImageSettings.of_image(image.labels).below(Path()).project == project.below(Path()).project
    ]
    return sorted(ours, key=lambda image: image.labels.get(labels.PROFILE) != profile.name)


def _own_tags(image: Image) -> list[str]:
    return [tag for tag in image.tags if tag.startswith(f"{LOCAL_REPOSITORY}/")]


def find_image(plan: FullPlan, assignment: Assignment, engine: Engine) -> str | None:
    """Find an image with the planned contents. Unless archs were named, any that was built for these GPUs will do."""
    if engine.image(plan.long_tag):
        return plan.long_tag
    if plan.request.settings.archs or plan.request.settings.driver:
        return None
    repository = plan.tag.rpartition(":")[0]
    for image in engine.images({labels.BUILD: None}):
        for tag in image.tags:
            if tag.startswith(f"{repository}:") and tag.endswith(f"-{plan.digest}"):
                facts = ImageFacts.from_config(plan.request.profile, tag, ImageConfig.of_local(image), {})
                if facts.was_built_for(assignment, engine.architecture):
                    return tag
    return None
