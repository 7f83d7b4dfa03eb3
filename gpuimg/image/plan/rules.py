"""The conditions that a request puts on the pairs of torch and CUDA."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from gpuimg.cuda.arch import Arch
from gpuimg.cuda.releases import UNIFIED_ARM, Release, releases
from gpuimg.cuda.toolkits import known_archs, toolkit_for, toolkits
from gpuimg.image.plan import pins
from gpuimg.image.plan.choices import Choice, choices, cuda_series, python_for, pythons_between
from gpuimg.image.plan.compiler import compiler_for, oldest_driver_for
from gpuimg.image.plan.pins import satisfies
from gpuimg.image.plan.request import Request
from gpuimg.image.plan.requirements import Line

SOUND_COMPILER = "a compiler without known faults"
_ORIN = Arch(8, 7)
_JETPACK = "For JetPack 6 or older, give its own images with --base-image and --devel-image, and --cuda to match."


class Rule(NamedTuple):
    subject: str  # such as "arch 6.1"
    holds: Callable[[Choice], bool]
    option: str = ""  # the option that set the rule
    arch: Arch | None = None
    way_out: str = ""  # advice for the error, where no other value of an option would help
    line: Line | None = None  # the line that set the rule, if no option did


def rules(request: Request) -> list[Rule]:
    archs = [_arch_rule(arch, request) for arch in request.archs]
    compiler = Rule(SOUND_COMPILER, lambda it: compiler_for(request, it) is not None)
    pinned = [*_pin_rules(request), *_line_rules(request)]
    return [*archs, *_jetson_rules(request), *_profile_rules(request), *pinned, compiler]


def _arch_rule(arch: Arch, request: Request) -> Rule:
    def in_wheel(choice: Choice) -> bool:
        return bool(choice.wheel and choice.wheel.runs_on(arch))

    def compiles(choice: Choice) -> bool:
        if arch not in known_archs():
            return choice.toolkit.version > toolkits()[-1].version
        if arch not in choice.toolkit.archs:
            return False
        release = choice.release
        if release is None:
            return True
        return bool(release.extension_arch(arch, choice.toolkit)) and (arch.suffix != "f" or release.family_archs)

    def holds(choice: Choice) -> bool:
        kept_by_app = not request.recipe.archs or arch.plain in request.recipe.archs_on(choice.toolkit.version)
        return kept_by_app and (in_wheel(choice) if request.method == "wheel" and choice.release else compiles(choice))

    return Rule(f"arch {arch}", holds, arch=arch)


def _jetson_rules(request: Request) -> Iterator[Rule]:
    """NVIDIA's Arm images are for servers. Of the Jetsons before Thor only Orin runs them, with JetPack 7."""
    if request.platform != "aarch64" or (request.base_image and (request.devel_image or request.method == "wheel")):
        return
    for arch in request.archs:
        if arch.is_jetson:
            holds = (lambda it: it.toolkit.version >= UNIFIED_ARM) if arch == _ORIN else (lambda _: False)
            yield Rule(f"a Jetson ({arch}) on NVIDIA's server images", holds, arch=arch, way_out=_JETPACK)


def _profile_rules(request: Request) -> Iterator[Rule]:
    build, subject = request.profile.build, f"the {request.profile.name} profile"

    def holds(choice: Choice) -> bool:
        release = choice.release
        torch_fits = release is None or (
            satisfies(release.version, build.torch)
            and bool(pythons_between(release.min_python, release.max_python, build.python))
        )
        return torch_fits and satisfies(choice.toolkit.version, build.cuda)

    if build.torch or build.cuda or build.python:
        yield Rule(subject, holds)


def _pin_rules(request: Request) -> Iterator[Rule]:
    if torch := request.torch:
        yield Rule(f"torch {torch}", lambda it: bool(it.release and it.release.version.within(torch)), "torch")
    if cuda := request.cuda:
        yield Rule(f"CUDA {cuda}", lambda it: it.toolkit.version.within(cuda_series(cuda)), "cuda")
    if request.python:
        yield Rule(f"Python {request.python}", lambda it: python_for(it, request) is not None, "python")
    if driver := request.driver:
        yield Rule(f"driver {driver}", lambda it: oldest_driver_for(request, it) <= driver, "driver")


def _line_rules(request: Request) -> Iterator[Rule]:
    """The rules that come from requirements and a project's files."""
    if request.recipe.without_torch:
        return
    yield from (_release_rule(line, request) for line in pins.lines_that_choose_torch(request) if request.has_torch)
    yield from (_python_rule(number, request) for number in range(len(request.python_ranges)))
    if cuda := request.cuda_range:
        yield Rule(str(cuda), lambda it: cuda.allows_series(it.toolkit.version), "cuda", line=cuda)
    if (pinned := pins.pinned_toolkit(request)) and _can_keep(pinned, request):
        yield _toolkit_rule(pinned, request)


def _python_rule(number: int, request: Request) -> Rule:
    """The rule for one range of Pythons, taken together with the ranges before it."""
    line, so_far = request.python_ranges[number], replace(request, python_ranges=request.python_ranges[: number + 1])
    return Rule(str(line), lambda it: python_for(it, so_far) is not None, "python", line=line)


def _toolkit_rule(pinned: pins.PinnedToolkit, request: Request) -> Rule:
    def holds(choice: Choice) -> bool:
        if choice.toolkit.version == pinned.cuda:
            return True
        # A toolkit that a lock only implies is dropped if its nvcc miscompiles the archs.
        return compiler_for(request, choice._replace(toolkit=toolkit_for(pinned.cuda))) is None

    return Rule(f"CUDA {pinned.cuda} of {pinned.line}", holds, "cuda", line=pinned.line)


def _release_rule(line: Line, request: Request) -> Rule:
    def fits(release: Release) -> bool:
        return pins.fits(line, release, request)

    def holds(choice: Choice) -> bool:
        assert choice.release
        return fits(choice.release) or not line.applies(request.platform, python_for(choice, request))

    oldest = f"The oldest that gpuimg supports is {line.name} {pins.oldest_release_of(line.name, request)}."
    is_too_old = not any(map(fits, releases())) and not pins.is_past_the_tables(line, request)
    return Rule(str(line), holds, "torch" * (line.name == "torch"), way_out=oldest * is_too_old, line=line)


def _can_keep(pinned: pins.PinnedToolkit, request: Request) -> bool:
    """Whether the plan keeps a pinned wheel's toolkit. It keeps that release of torch either way."""
    toolkit = next((kit for kit in toolkits() if kit.version == pinned.cuda), None)
    if request.cuda or toolkit is None:
        return False
    if not pinned.is_named and request.driver and request.driver < toolkit.driver:
        return False
    if not pinned.is_named and request.method == "wheel":  # Another wheel of that release spares a compile.
        releases_pinned = (it for it in releases() if pins.fits(pinned.line, it, request))
        wheels = (it.wheel(request.platform, pinned.cuda) for it in releases_pinned)
        return any(wheel and all(map(wheel.runs_on, request.archs)) for wheel in wheels)
    return request.method == "wheel" or all(arch in toolkit.archs for arch in request.archs)


def best(request: Request) -> Choice | None:
    conditions = rules(request)
    return next((choice for choice in choices(request) if all(rule.holds(choice) for rule in conditions)), None)


def settle(request: Request) -> tuple[Request, Choice | None]:
    """Decide between a wheel and a compile, and return the request with that method and its best choice."""
    from_wheel = replace(request, method="wheel")
    can_download = request.method != "source" and not (request.source_only or request.recipe.without_torch)
    wheel = best(from_wheel) if can_download else None
    if wheel or request.method == "wheel" or request.is_torch_free:
        return from_wheel, wheel
    from_source = replace(request, method="source")
    return from_source, best(from_source)
