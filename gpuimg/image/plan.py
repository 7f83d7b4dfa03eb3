"""Choosing the versions for a request, and saying why."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from gpuimg.cuda.arch import Arch, ArchList
from gpuimg.cuda.releases import Release, releases
from gpuimg.cuda.toolkits import Toolkit, toolkits
from gpuimg.errors import InputError
from gpuimg.image.clash import clash, limits
from gpuimg.image.features import features
from gpuimg.image.request import Request
from gpuimg.image.rules import Choice, best, choices, python_for, rules
from gpuimg.profiles.model import LOCAL_REPOSITORY

_ARM_ONLY = frozenset(map(Arch.parse, ("5.3", "6.2", "7.2", "8.7", "10.1", "11.0", "12.1")))
_MAX_TAG_LENGTH = 128


@dataclass(frozen=True)
class Plan:
    """What will be built. The public attributes have the names and values of `gpuimg build --dry-run --json`."""

    archs: str
    method: str
    torch: str | None
    cuda: str
    python: str | None  # None for that of the user's own base image
    min_driver: str
    tag: str
    reasons: tuple[str, ...]
    warnings: tuple[str, ...]

    def to_json(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in Plan.__dataclass_fields__}


@dataclass(frozen=True)
class FullPlan(Plan):
    """A plan with all that rendering it takes."""

    request: Request = field(repr=False)  # with its method settled
    choice: Choice = field(repr=False)
    shortcut: str = field(repr=False)  # says so when an official wheel would save the compile

    @property
    def release(self) -> Release | None:
        return self.choice.release

    @property
    def toolkit(self) -> Toolkit:
        """With the image that a three-part --cuda names."""
        pin = self.request.cuda
        return replace(self.choice.toolkit, image_version=pin) if pin and len(pin.parts) > 2 else self.choice.toolkit


def make_plan(asked: Request) -> FullPlan:
    _refuse_contradictions(asked)
    from_wheel = replace(asked, method="wheel")
    wheel = None if asked.source_only or asked.recipe.without_torch else best(from_wheel)
    request = (
        from_wheel if asked.method == "wheel" or (asked.method == "auto" and wheel) else replace(asked, method="source")
    )
    choice = best(request)
    if choice is None:
        raise clash(request)
    shortcut = _shortcut(wheel) if wheel and request.method == "source" else ""
    unknown_python = choice.release is None or (request.base_image and not request.python)
    return FullPlan(
        archs=str(request.archs),
        method=request.method,
        torch=str(choice.release.version) if choice.release else None,
        cuda=str(choice.toolkit.version),
        python=None if unknown_python else str(python_for(choice, request)),
        min_driver=str(choice.toolkit.driver),
        tag=_tag(request, choice),
        reasons=(*_version_reasons(request, choice), *_method_reasons(request, choice), *filter(None, [shortcut])),
        warnings=tuple(_warnings(request, choice)),
        request=request,
        choice=choice,
        shortcut=shortcut,
    )


def _refuse_contradictions(request: Request) -> None:
    name = request.profile.name
    if request.method == "wheel" and request.source_only:
        raise InputError(f"An official wheel cannot give {request.source_only[0]}.", "Use --method source.")
    if request.recipe.archs and request.archs.ptx:
        plain = ArchList.of(request.archs).option
        raise InputError(f"{name} would drop the +PTX of {request.archs}.", f"Use --archs {plain}.")
    if request.recipe.without_torch:
        for_torch = {
            "--method wheel": request.method == "wheel",
            "--torch": request.torch,
            "--python": request.python,
            "--pip": request.pip or request.requirements,
            "--extension": request.extensions,
            "--with": request.keep,
        }
        extra = [what for what in request.source_only if what != "+PTX"]
        if unused := [what for what, value in for_torch.items() if value] + extra:
            raise InputError(f"{name} does not use torch, so {unused[0]} means nothing to it.", "Leave it out.")
    elif request.profile.build.compiler and (request.lean or request.drop) and "compile" not in request.features:
        raise InputError(f"{name} compiles kernels as it runs, so it needs the feature compile.", "Add --with compile.")


def _version_reasons(request: Request, choice: Choice) -> Iterator[str]:
    options, conditions = choices(request), rules(request)
    for rule in conditions:
        if not rule.holds(options[0]) and rule.option not in ("torch", "cuda"):
            yield f"{_sentence(limits(rule, options))}."
    cuda = f"CUDA {choice.toolkit.version}"
    if choice.release is None:
        yield f"{cuda} is {'' if choice.shipped else 'not '}one that the app's makers build with."
    elif choice.shipped:
        yield f"torch {choice.release.version} on {cuda} is the newest fitting pair that PyTorch shipped."
        newer = [it for it in options if it.release and it.release.version > choice.release.version]
        if possible := [
            it.release.version for it in newer if it.release and all(rule.holds(it) for rule in conditions)
        ]:
            yield f"--torch {max(possible)} should compile too, on a toolkit that PyTorch did not ship it with."
    else:
        yield "No pair that PyTorch shipped fits, so this is the newest that its source accepts."
    yield f"The images of {cuda} need driver {choice.toolkit.driver} or newer (NVIDIA_REQUIRE_CUDA)."


def _method_reasons(request: Request, choice: Choice) -> Iterator[str]:
    if request.method == "wheel":
        assert choice.wheel
        yield f"The official {choice.wheel.variant} wheel holds {choice.wheel.archs}, which covers {request.archs}."
    elif choice.release and (unsuited := [name for name, it in features().items() if not it.suits(request.archs)]):
        yield f"Left out, since these archs cannot run them: {', '.join(unsuited)}."


def _shortcut(official: Choice) -> str:
    assert official.release
    assert official.wheel
    name = f"{official.release.version}+{official.wheel.variant}"
    return f"The official wheel {name} covers these archs too: --method wheel takes minutes, not hours."


def _warnings(request: Request, choice: Choice) -> Iterator[str]:
    release, toolkit = choice.release, choice.toolkit
    if release and all(known.version != release.version for known in releases()):
        yield f"torch {release.version} is newer than gpuimg's tables. It is taken to be like the release before it."
    if toolkit.version > toolkits()[-1].version:
        yield f"CUDA {toolkit.version} is newer than gpuimg's tables. It needs a driver newer than {toolkit.driver}."
    if release and not choice.shipped:
        yield f"PyTorch never shipped torch {release.version} on CUDA {toolkit.version} for {request.platform}."
    if min(request.archs).major == 3:
        yield "Kepler's last driver is 470, which these images accept only on data-centre cards."
    if request.platform == "x86_64" and all(arch.plain in _ARM_ONLY for arch in request.archs):
        yield f"GPUs of arch {request.archs} come only in Arm machines. You may want --platform linux/arm64."


def _tag(request: Request, choice: Choice) -> str:
    version = request.profile.build.version or (choice.release and choice.release.version)
    cuda = f"cu{choice.toolkit.version.major}{choice.toolkit.version.minor}"
    archs = "-".join(f"sm{arch.code}{'ptx' * (arch in request.archs.ptx)}" for arch in request.archs)
    kinds = {
        "wheel": request.method == "wheel",
        "lean": request.lean,
        "debug": request.debug,
        "arm64": request.platform == "aarch64",
    }
    ending = "".join(f"-{kind}" for kind, applies in kinds.items() if applies)
    if len(f"{version}-{cuda}-{archs}{ending}") > _MAX_TAG_LENGTH:
        from zlib import crc32

        archs = f"{len(request.archs)}archs-{crc32(archs.encode()):08x}"
    return f"{LOCAL_REPOSITORY}/{request.profile.name}:{version}-{cuda}-{archs}{ending}"


def _sentence(text: str) -> str:
    return text[0].upper() + text[1:]
