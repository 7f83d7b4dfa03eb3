"""A profile's official images: which to take, and what is known of one without pulling it."""

from collections.abc import Iterator, Sequence

from gpuimg.cuda.arch import Arch, ArchList
from gpuimg.cuda.toolkits import compatibility_floor, min_driver
from gpuimg.cuda.version import Version
from gpuimg.findings import Finding
from gpuimg.gpus.model import Gpu, Inventory
from gpuimg.profiles import OfficialImage, Profile
from gpuimg.profiles.model import parse_held_archs
from gpuimg.workload.model import Workload


def choose_official(profile: Profile, gpus: Sequence[Gpu]) -> OfficialImage | None:
    """The best image that the driver fully supports, else the one that asks least of it."""
    driver = Inventory(tuple(gpus)).driver
    allowed = (image for image in profile.images if not driver or driver >= _full_driver(image))
    return next(allowed, None) or min(profile.images, key=_full_driver, default=None)


def official_of(workload: Workload) -> OfficialImage | None:
    name = workload.image.removeprefix("docker.io/")
    return next((image for image in workload.profile.images if image.name.removeprefix("docker.io/") == name), None)


def archs_of(image: OfficialImage, cpu: str | None = None) -> ArchList | None:
    """What it holds for a CPU platform or, where that is unknown, for any."""
    texts = [text for platform, text in image.archs.items() if cpu in (None, platform)]
    return parse_held_archs(" ".join(texts)) if texts else None


def official_objection(profile: Profile, gpu: Gpu, cpu: str | None = None) -> str | None:
    """Why no official image serves a GPU, in words that follow its name."""
    image = choose_official(profile, [gpu])
    fails = image and any(found.severity == "error" for found in check_official(profile, image, [gpu], cpu))
    return f"cannot run {image.name}" if image and fails else None


def check_official(profile: Profile, image: OfficialImage, gpus: Sequence[Gpu], cpu: str | None) -> Iterator[Finding]:
    if cpu and image.archs and cpu not in image.archs:
        cause = f"{image.name} is made for {' and '.join(image.archs)}, and the machine is {cpu}."
        yield Finding("wrong-platform", "error", cause, "Give another image with --image.")
    known = {gpu.arch: gpu for gpu in gpus if gpu.arch}
    if known and (archs := archs_of(image, cpu)):
        for arch, gpu in known.items():
            if not archs.runs_on(arch) and not archs.ptx_runs_on(arch):
                held = ", ".join(map(str, archs))
                cause = f"{gpu} has compute capability {arch}, and {image.name} has kernels only for {held}."
                yield Finding("arch-missing", "error", cause, _instead(profile, arch, archs))
    if driver := Inventory(tuple(gpus)).driver:
        yield from _check_driver(image, driver)


def _full_driver(image: OfficialImage) -> Version:
    stated = Version.parse(image.min_driver or "0")
    return max(stated, min_driver(Version.parse(image.cuda))) if image.cuda else stated


def _check_driver(image: OfficialImage, driver: Version) -> Iterator[Finding]:
    needed = _full_driver(image)
    if driver >= needed:
        return
    cause = f"{image.name} needs driver {needed} or newer, and the machine has {driver}."
    fix = "Upgrade the driver, or give an older image with --image."
    if not image.min_driver and driver >= compatibility_floor(Version.parse(image.cuda)):
        cause += " Data-centre cards often work all the same; NVIDIA's runtime refuses GeForce cards."
        yield Finding("driver-old", "warning", cause, fix)
    else:
        yield Finding("driver-too-old", "error", cause, fix)


def _instead(profile: Profile, arch: Arch, archs: ArchList) -> str:
    if profile.app == "vllm" and arch < min(archs):
        return f"vLLM needs {min(archs)} or newer. The ollama profile serves language models on cards back to 5.0."
    if arch < min(archs) and profile.app:
        return "Use a newer card, or --gpu none."
    return f"Build one that has it: gpuimg build --archs {arch} {profile.source}"
