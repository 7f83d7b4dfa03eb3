"""What a plan tells its reader: why these versions, and what to beware of."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from gpuimg.cuda.arch import ArchList
from gpuimg.cuda.cards import arm_only_archs, arm_only_cards_in
from gpuimg.cuda.releases import Release, Wheel, releases
from gpuimg.cuda.toolkits import toolkits
from gpuimg.image.plan.choices import Choice, choices, python_for, wheels_common_from
from gpuimg.image.plan.clash import limits
from gpuimg.image.plan.compiler import (
    compiled_beside_torch,
    compiler_for,
    first_mended_after,
    oldest_driver_for,
    uses_nvcc,
)
from gpuimg.image.plan.extensions import archs_left_out_by, compiled_extensions
from gpuimg.image.plan.features import features
from gpuimg.image.plan.libraries import official_libraries
from gpuimg.image.plan.packages import library_pins, locked_libraries
from gpuimg.image.plan.pins import pinned_toolkit
from gpuimg.image.plan.project.credentials import left_out_warning, private_names_in
from gpuimg.image.plan.request import Request
from gpuimg.image.plan.rules import SOUND_COMPILER, best, rules


def reasons(request: Request, choice: Choice) -> Iterator[str]:
    if project := request.project:
        yield f"The project's requirements come from {', '.join(project.dependencies.files) or 'none of its files'}."
        yield from project.dependencies.notes
        if packages := project.dependencies.conda_packages:
            yield f"From conda's channels: {', '.join(packages)}."
    yield from _day_reasons(request, choice)
    yield from dict.fromkeys(request.notes)
    yield from _version_reasons(request, choice)
    yield from _pin_reasons(request, choice)
    yield from _method_reasons(request, choice)
    yield from _compiler_reasons(request, choice)


def shortcut(request: Request, official: Choice) -> str:
    """The note for a source build whose archs the `official` wheel covers too."""
    assert official.release
    assert official.wheel
    wheel = f"{official.release.version}+{official.wheel.variant}"
    compiled = ", ".join(compiled_beside_torch(request, official))
    gain = f"compiles only {compiled}" if compiled else "takes minutes, not hours"
    note = f"The official wheel {wheel} covers these archs too: --method wheel {gain}."
    return " ".join([note, *_magma_gaps(request, official.wheel)])


def warnings(request: Request, choice: Choice) -> Iterator[str]:
    yield from _content_warnings(request)
    yield from _version_warnings(request, choice)
    yield from _fault_warnings(request, choice)
    yield from _arch_warnings(request, choice)


def _day_reasons(request: Request, choice: Choice) -> Iterator[str]:
    if not (day := request.as_of):
        return
    is_commit = not request.settings.as_of and request.project and day == request.project.last_commit
    lifting = "" if request.settings.as_of else " --as-of now lifts that."
    yield f"Packages are resolved as of {day}{', the day of its last commit' if is_commit else ''}.{lifting}"
    python = python_for(choice, request)
    if python and wheels_common_from(python) > day:
        yield f"Python {python} had few wheels then, so {wheels_common_from(python)} is taken instead."
    if choice.release and choice.release.released > day:
        yield f"torch {choice.release.version} is later than that, and so are the packages that follow it."


def _version_reasons(request: Request, choice: Choice) -> Iterator[str]:
    options, conditions = choices(request), rules(request)
    for rule in {rule.subject: rule for rule in conditions}.values():  # A line counts once for each of its sources.
        if rule.holds(options[0]) or rule.subject == SOUND_COMPILER:
            continue
        if rule.line:
            yield f"The plan follows {rule.subject}."
        elif rule.option not in ("torch", "cuda"):
            limit = limits(rule, options)
            yield f"{limit[0].upper()}{limit[1:]}."
    cuda = f"CUDA {choice.toolkit.version}"
    if request.is_torch_free:
        yield "Nothing in the project asks for torch, so the image has none. To add it: --pip torch"
    elif choice.release is None:
        yield f"{cuda} is {'' if choice.shipped else 'not '}one that the app's makers build with."
    elif choice.shipped and (request.nearest_to or request.as_of):
        yield f"torch {choice.release.version} on {cuda} is the nearest fitting pair that PyTorch shipped."
    elif choice.shipped:
        yield from _newer_pairs(choice, [it for it in options if all(rule.holds(it) for rule in conditions)])
    else:
        yield "No pair that PyTorch shipped fits, so this is the newest that its source accepts."
    if request.driver and request.driver < choice.toolkit.driver:
        oldest = oldest_driver_for(request, choice)
        yield f"The machine code of {cuda} runs from driver {oldest}, so the image asks for no newer one."
    else:
        yield f"The images of {cuda} need driver {choice.toolkit.driver} or newer (NVIDIA_REQUIRE_CUDA)."


def _pin_reasons(request: Request, choice: Choice) -> Iterator[str]:
    if not (release := choice.release):
        return
    pinned, cuda = pinned_toolkit(request), choice.toolkit.version
    if pinned and (wheel := release.wheel(request.platform, pinned.cuda)):
        lacking = ArchList.of(arch for arch in request.archs if not wheel.runs_on(arch))
        if request.method == "source" and lacking.archs:
            yield f"The {wheel.variant} wheel of {pinned.line} lacks arch {lacking}, so that release is compiled."
            yield from _other_wheel(request, release)
        elif cuda != pinned.cuda:
            yield f"{pinned.line} is for CUDA {pinned.cuda}, and the image has the same release for CUDA {cuda}."
    if (left_out := [line for line in library_pins(request, choice) if line.exact_version]) and not locked_libraries(
        request, choice
    ):
        more = f" and {len(left_out) - 1} more such pins" if len(left_out) > 1 else ""
        yield f"torch chooses its own libraries, so the build leaves out {left_out[0]}{more}."


def _other_wheel(request: Request, release: Release) -> Iterator[str]:
    if request.source_only or request.cuda:
        return
    fitting = [wheel.cuda for wheel in release.wheels if best(replace(request, method="wheel", cuda=wheel.cuda))]
    if fitting:
        yield f"With --cuda {max(fitting)} it would take that release's official wheel instead, in minutes."


def _newer_pairs(choice: Choice, fitting: Sequence[Choice]) -> Iterator[str]:
    assert choice.release
    chosen = choice.release.version
    newer = [(it.release.version, it.shipped) for it in fitting if it.release and it.release.version > chosen]
    passed_over = max((version for version, shipped in newer if shipped), default=None)
    exception = f", apart from {passed_over} on a toolkit for which cuSPARSELt cannot be had" if passed_over else ""
    yield f"torch {chosen} on CUDA {choice.toolkit.version} is the newest fitting pair that PyTorch shipped{exception}."
    if unshipped := max((version for version, shipped in newer if not shipped), default=None):
        yield f"--torch {unshipped} should compile too, on a toolkit that PyTorch did not ship it with."


def _method_reasons(request: Request, choice: Choice) -> Iterator[str]:
    release = choice.release
    if release is None:
        return
    if request.method == "wheel":
        assert choice.wheel
        yield f"The official {choice.wheel.variant} wheel holds {choice.wheel.archs}, which covers {request.archs}."
        yield from _magma_gaps(request, choice.wheel)
        if compiled := compiled_beside_torch(request, choice):
            yield f"Compiled against it, which can take hours: {', '.join(compiled)}."
        return
    if unsuited := [name for name, feature in features().items() if not feature.suits(request.archs)]:
        yield f"Left out, since these archs cannot run them: {', '.join(unsuited)}."
    libraries = official_libraries(request, choice)
    if fetched := [f"{it.kind.title} {it.version}" for it in libraries if it.requirements]:
        yield f"As the official wheel does, it links {', '.join(fetched)}."
    for library in libraries:
        calls = ", ".join(library.kind.calls_that_raise(release.version))
        if library.is_lacking and calls:
            yield f"The official wheel's {library.kind.title} cannot be had. On a GPU these will raise: {calls}."


def _compiler_reasons(request: Request, choice: Choice) -> Iterator[str]:
    compiler = compiler_for(request, choice)
    if not (compiler and compiler.fault and compiler.is_mended and uses_nvcc(request, choice)):
        return
    if affected := compiler.miscompiled(request.archs):
        yield f"CUDA {compiler.version} is the first whose nvcc is mended for arch {affected}, so the build uses it."
    image = f"NVIDIA's image of CUDA {compiler.image_version}"
    yield f"In {image}, {compiler.fault.description}. The build takes the mended packages."


def _content_warnings(request: Request) -> Iterator[str]:
    yield from request.project.warnings if request.project else ()
    yield from request.warnings
    for extension in request.extensions:
        yield from extension.files.warnings() if extension.files else ()
    if request.source and (private := private_names_in(request.source)):
        yield left_out_warning(request.source, private)


def _version_warnings(request: Request, choice: Choice) -> Iterator[str]:
    release, toolkit = choice.release, choice.toolkit
    if release and all(known.version != release.version for known in releases()):
        yield f"torch {release.version} is newer than gpuimg's tables. It is taken to be like the release before it."
    if toolkit.version > toolkits()[-1].version:
        yield f"CUDA {toolkit.version} is newer than gpuimg's tables. It needs a driver newer than {toolkit.driver}."
    if release and not choice.shipped:
        yield f"PyTorch never shipped torch {release.version} on CUDA {toolkit.version} for {request.platform}."


def _fault_warnings(request: Request, choice: Choice) -> Iterator[str]:
    compiler = compiler_for(request, choice)
    if not (compiler and compiler.fault and uses_nvcc(request, choice)) or compiler.is_mended:
        return
    if affected := compiler.miscompiled(request.archs):
        mended = first_mended_after(compiler)
        way_out = f" --cuda {mended.version} is mended, and needs driver {mended.floor}." if mended else ""
        yield f"In CUDA {compiler.version}, {compiler.fault.description} for arch {affected}.{way_out}"


def _arch_warnings(request: Request, choice: Choice) -> Iterator[str]:
    archs = request.archs
    if min(archs).major == 3:
        yield "Kepler's last driver is 470, which these images accept only on data-centre cards."
    if request.platform == "x86_64":
        all_arm = all(arch.plain in arm_only_archs() for arch in archs)
        arm_only = [f"GPUs of arch {archs}"] if all_arm else [f"{it}s" for it in arm_only_cards_in(request.card_names)]
        if arm_only:
            yield f"{' and '.join(arm_only)} come only in Arm machines. You may want --platform linux/arm64."
    if request.recipe.exact_archs and archs.ptx:
        yield f"{request.profile.name} skips a GPU whose own arch is not in the list, even with +PTX. Name each arch."
    for extension in compiled_extensions(request, choice):
        if left_out := archs_left_out_by(extension, archs):
            yield f"{extension.name} has no kernels for arch {ArchList.of(left_out)}."


def _magma_gaps(request: Request, wheel: Wheel) -> Iterator[str]:
    if gaps := [arch for arch in request.archs if arch.plain in wheel.magma_gaps]:
        yield f"Its MAGMA has no code for {ArchList.of(gaps)}, where a part of torch.linalg will fail."
