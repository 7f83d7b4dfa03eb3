"""The images that gpuimg built, for `run` to use."""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import replace

from gpuimg import labels
from gpuimg.cuda.arch import ArchList
from gpuimg.cuda.releases import PLATFORMS
from gpuimg.cuda.spellings import parse_archs
from gpuimg.cuda.toolkits import min_driver
from gpuimg.cuda.version import Version
from gpuimg.engine.client import Engine, Image
from gpuimg.errors import GpuimgError, InputError
from gpuimg.gpus.model import Gpu
from gpuimg.image.progress import Pace
from gpuimg.image.request import Request
from gpuimg.image.rules import best
from gpuimg.image.targets import archs_of, oldest_driver, plan_for
from gpuimg.profiles import Profile
from gpuimg.profiles.model import LOCAL_REPOSITORY


def built_image(profile: Profile, gpus: Sequence[Gpu], engine: Engine) -> str | None:
    """The newest local image that gpuimg built for this profile, and that serves these GPUs."""
    for image in engine.images({labels.PROFILE: profile.name, labels.KERNELS: None}):
        # A user's image on top of ours inherits the labels, so the name counts too.
        own = [tag for tag in image.tags if tag.startswith(f"{LOCAL_REPOSITORY}/{profile.name}:")]
        if own and image.architecture == engine.architecture and _serves(image, gpus):
            return min(own, key=lambda tag: tag == profile.local_image)
    return None


def _serves(image: Image, gpus: Sequence[Gpu]) -> bool:
    try:
        archs, cuda = parse_archs(image.labels.get(labels.ARCHS, "")), Version.parse(image.labels.get(labels.CUDA, ""))
    except InputError:
        return False
    driver = oldest_driver(gpus)
    return all(archs.runs_on(gpu.arch) for gpu in gpus if gpu.arch) and (not driver or driver >= min_driver(cuda))


def ensure_image(profile: Profile, gpus: Sequence[Gpu], engine: Engine, notify: Callable[[str], object]) -> str:
    """An image for these GPUs, built now if an official wheel makes that a matter of minutes."""
    if found := built_image(profile, gpus, engine):
        return found
    from gpuimg.image.build import Build, Delivery

    name = shlex.quote(profile.source)
    if any(gpu.arch is None for gpu in gpus):
        problem = f"There is no {profile.name} image yet, and the arch of these GPUs is unknown."
        raise GpuimgError(problem, f"Build one: gpuimg build {name} --archs LIST --method auto")
    platform = next((cpu for cpu, named in PLATFORMS.items() if named == f"linux/{engine.architecture}"), "x86_64")
    archs: ArchList = archs_of(gpus) if gpus else parse_archs("common")
    request = Request(profile, archs, "wheel", platform, driver=oldest_driver(gpus))
    if request.recipe.without_torch or profile.build.recipe in request.recipe.companions or not best(request):
        plan_for(replace(request, method="source"), gpus)
        problem = f"There is no {profile.name} image for arch {archs} yet, and it has to be compiled."
        raise GpuimgError(problem, f"Build one: gpuimg build {name} --archs {archs.option}")
    build, pace = Build(plan_for(request, gpus), Delivery()), Pace()
    notify(f"Building {build.plan.tag}. This is done once; the log is {build.log}")
    for warning in build.warnings(engine):
        notify(warning)
    return build.run(engine, lambda status: pace.is_news(status) and notify(str(status))).tags[0]
