"""The packages that an image holds beside torch: which they are, and which of them can be downloaded."""

from gpuimg.cuda.arch import Arch, ArchList
from gpuimg.cuda.releases import PLATFORMS
from gpuimg.cuda.spellings import parse_archs
from gpuimg.cuda.version import Version
from gpuimg.image.plan.choices import Choice, python_for
from gpuimg.image.plan.git_sources import needs_compiling
from gpuimg.image.plan.pins import COMPANIONS, is_past_the_tables, releases_of, satisfies
from gpuimg.image.plan.recipes import package_named
from gpuimg.image.plan.request import Extension, Request
from gpuimg.image.plan.requirements import Line
from gpuimg.profiles import load_profile


def wanted_extensions(request: Request, choice: Choice) -> list[Extension]:
    """The packages that must match the image's torch, in the order of installation.

    torchvision and torchaudio always count, since an index's default wheel may be for another torch or toolkit.
    """
    lines = [line for line in request.lines_for(python_for(choice, request)) if not line.is_constraint]
    named = [*request.recipe.companions, *(line.name for line in lines if line.name in COMPANIONS)]
    wanted = {name: Extension(name) for name in [*named, *request.wheels] if name != "torch"}
    by_name_alone = {extension.name for extension in request.extensions if extension == Extension(extension.name)}
    for line in lines:
        if line.name not in wanted and (line.name in by_name_alone or _comes_as_source(line, request)):
            wanted[line.name] = Extension(line.name, line.source)
    for extension in request.extensions:
        if extension.name not in by_name_alone or extension.name not in wanted:
            wanted[extension.name] = extension
    return sorted(wanted.values(), key=lambda extension: extension.name not in COMPANIONS)


def _comes_as_source(line: Line, request: Request) -> bool:
    said_by_project = request.project and line.name in request.project.built_against_torch
    is_source = package_named(line.name).only_source or bool(said_by_project) or needs_compiling(line.source)
    return is_source and ".whl" not in line.source


def is_official(extension: Extension, request: Request, choice: Choice) -> bool:
    """Whether its makers' wheel is downloaded beside an official torch."""
    if request.method != "wheel" or extension != Extension(extension.name) or extension.name in request.wheels:
        return False
    if extension.name == request.profile.build.recipe:
        return _app_wheel_fits(request, choice)
    return extension.name in COMPANIONS


def compiled_extensions(request: Request, choice: Choice) -> list[Extension]:
    """Those that are neither downloaded nor among the wheels of an earlier build."""
    unofficial = (it for it in wanted_extensions(request, choice) if not is_official(it, request, choice))
    return [extension for extension in unofficial if extension.name not in request.wheels]


def _app_wheel_fits(request: Request, choice: Choice) -> bool:
    """Whether the app's own wheel serves this plan. It is built like the image in the built-in profile."""
    assert choice.release
    built_in = load_profile(request.profile.build.recipe)
    if request.variables or request.app_version != built_in.build.version:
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


def version_of(name: str, request: Request, choice: Choice) -> str:
    """The release of torch, of a companion or of the app that the image will hold."""
    assert choice.release
    known = releases_of(name, choice.release, request)
    if not known:
        return request.app_version
    lines = [line for line in request.lines_for(python_for(choice, request)) if line.name == name]
    newer = (line.exact_version.partition("+")[0] for line in lines if is_past_the_tables(line, request))
    allowed = (version for version in known if all(line.allows(version) for line in lines))
    return next(filter(None, newer), None) or next(allowed, known[0])
