"""The packages that an image holds beside torch: which they are, and which of them can be downloaded."""

from gpuimg.cuda.arch import Arch, ArchList
from gpuimg.cuda.releases import PLATFORMS
from gpuimg.cuda.spellings import parse_archs
from gpuimg.cuda.version import Version
from gpuimg.image.plan import inputs
from gpuimg.image.plan.recipes import package_named
from gpuimg.image.plan.request import Extension, Request
from gpuimg.image.plan.rules import Choice, satisfies
from gpuimg.profiles import load_profile

COMPANIONS = ("torchvision", "torchaudio")


def wanted_extensions(request: Request) -> list[Extension]:
    """In the order of their installation. A companion named as a plain package is one too: a download might not fit."""
    lines = [*request.profile.build.pip, *request.pip, *request.requirements.splitlines()]
    named = [*request.recipe.companions, *(name for name in map(inputs.requirement_name, lines) if name in COMPANIONS)]
    wanted = {name: Extension(name) for name in [*named, *request.wheels] if name != "torch"}
    wanted |= {extension.name: extension for extension in request.extensions}
    return sorted(wanted.values(), key=lambda extension: extension.name not in COMPANIONS)


def is_official(extension: Extension, request: Request, choice: Choice) -> bool:
    """Whether its makers' wheel is downloaded beside an official torch."""
    if request.method != "wheel" or extension != Extension(extension.name) or extension.name in request.wheels:
        return False
    if extension.name == request.profile.build.recipe:
        return _app_wheel_fits(request, choice)
    return extension.name in COMPANIONS


def compiled_extensions(request: Request, choice: Choice) -> list[Extension]:
    """Those that are neither downloaded nor among the wheels of an earlier build."""
    unofficial = (it for it in wanted_extensions(request) if not is_official(it, request, choice))
    return [extension for extension in unofficial if extension.name not in request.wheels]


def _app_wheel_fits(request: Request, choice: Choice) -> bool:
    """The app's wheel is built like its official image, which the built-in profile describes."""
    assert choice.release
    built_in = load_profile(request.profile.build.recipe)
    if request.variables or app_version(request) != built_in.build.version:
        return False
    image = built_in.images[0]
    held = parse_archs(image.archs[PLATFORMS[request.platform].removeprefix("linux/")])
    return (
        satisfies(choice.release.version, built_in.build.torch)
        and Version.parse(image.cuda).major == choice.toolkit.version.major
        and all(held.runs_on(arch.plain) for arch in request.archs)
    )


def archs_left_out_by(extension: Extension, archs: ArchList) -> list[Arch]:
    """The archs on which the extension's kernels will not run, since it compiles only for a list of its own."""
    own = package_named(extension.name).archs
    if not own:
        return []
    compiled = ArchList.of(arch for arch in parse_archs(own) if any(arch.major == it.major for it in archs))
    return [arch for arch in archs if not compiled.runs_on(arch.plain, unified_arm=True)]


def app_version(request: Request) -> str:
    """The release of the profile's app. A profile that names none has the built-in profile's."""
    build = request.profile.build
    return inputs.release_name(build.version) if build.version else load_profile(build.recipe).build.version


def version_of(name: str, request: Request, choice: Choice) -> str:
    """The release of torch, of a companion or of the app that the image will hold."""
    release = choice.release
    assert release
    versions = {"torch": str(release.version), "torchvision": release.torchvision, "torchaudio": release.torchaudio}
    if request.recipe.pins:
        versions |= request.recipe.pins.get(app_version(request), {})
    return versions.get(name) or app_version(request)
