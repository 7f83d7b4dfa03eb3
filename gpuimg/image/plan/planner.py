"""Choosing the versions for a request."""

from dataclasses import dataclass, field, replace
from typing import Any

from gpuimg.cuda.arch import ArchList
from gpuimg.cuda.cards import arm_only_archs, cards
from gpuimg.cuda.releases import Release
from gpuimg.cuda.toolkits import Toolkit, toolkit_for
from gpuimg.cuda.version import Version
from gpuimg.errors import InputError
from gpuimg.image.plan import reasons, tags
from gpuimg.image.plan.choices import Choice, every_python, python_for
from gpuimg.image.plan.clash import clash
from gpuimg.image.plan.compiler import compiler_for, is_pinned, oldest_driver_for
from gpuimg.image.plan.extensions import archs_left_out_by, compiled_extensions
from gpuimg.image.plan.libraries import OfficialLibrary, official_libraries
from gpuimg.image.plan.overrides import with_overrides
from gpuimg.image.plan.packages import with_compiler_if_needed
from gpuimg.image.plan.recipes import package_named
from gpuimg.image.plan.request import Request
from gpuimg.image.plan.rules import settle
from gpuimg.image.plan.trial import with_trial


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
    digest: str = field(repr=False)  # of the request, apart from the archs and the driver
    environment: str = field(repr=False)  # that digest without the project's files that no build reads
    tags: tuple[str, ...] = field(repr=False)  # `tag` first, and then the image's other names

    @property
    def long_tag(self) -> str:
        """The one tag that no image with other contents takes over."""
        return max(self.tags, key=len)

    @property
    def release(self) -> Release | None:
        return self.choice.release

    @property
    def disk_gb(self) -> int:
        """About how much disk the build takes. torch's source and objects far outweigh any other compile."""
        compiles_torch = self.method == "source" and self.release and "torch" not in self.request.wheels
        return 60 if compiles_torch else 15

    @property
    def libraries(self) -> list[OfficialLibrary]:
        """The official wheel's libraries that a compiled torch is to have."""
        wanted = official_libraries(self.request, self.choice) if self.method == "source" else []
        return [library for library in wanted if not library.is_lacking]

    @property
    def toolkit(self) -> Toolkit:
        """The chosen toolkit, with the exact image if --cuda names one, as in 12.8.1."""
        pin = self.request.cuda
        return replace(self.choice.toolkit, image_version=pin) if pin and len(pin.parts) > 2 else self.choice.toolkit

    @property
    def compiler(self) -> Toolkit:
        """The toolkit whose nvcc runs. Beside an official wheel it may be newer than the wheel's."""
        compiler = compiler_for(self.request, self.choice)
        return compiler if compiler and compiler != self.choice.toolkit else self.toolkit

    @property
    def needs_mended_nvcc(self) -> bool:
        """Whether the build must stop if it cannot get the mended nvcc."""
        return bool(self.compiler.miscompiled(self.request.archs)) and not is_pinned(self.request, self.choice)


def make_plan(asked: Request) -> FullPlan:
    _refuse_contradictions(asked)
    tried = with_compiler_if_needed(with_trial(with_overrides(asked)))
    request, choice = settle(tried)
    if choice is None:
        raise clash(tried)
    _refuse_compiler_without_archs(request)
    _refuse_extensions_without_kernels(request, choice)
    from_wheel, wheel = settle(replace(request, method="wheel")) if request.method == "source" else (request, None)
    shortcut = reasons.shortcut(from_wheel, wheel) if wheel else ""
    notes = [*reasons.reasons(request, choice), shortcut]
    if request.recipe.exact_archs and (served := _served_archs(request, choice.toolkit)) != request.archs:
        notes.append(f"{request.profile.name} matches archs exactly, so {request.archs} is compiled as {served}.")
        request = replace(request, archs=served)
    has_older_driver = request.driver and request.driver < choice.toolkit.driver
    unknown_python = request.recipe.without_torch or (request.base_image and not _depends_on_python(request, choice))
    repository = tags.repository(request.profile, request.project.files.folder if request.project else None)
    short, digest = f"{repository}:{tags.short_tag(request, choice)}", tags.content_digest(asked)
    long = f"{short}-{digest}"
    names = (long, short) if tags.additions(request) else (short, long)
    return FullPlan(
        archs=str(request.archs),
        method=request.method,
        torch=str(choice.release.version) if choice.release else None,
        cuda=str(choice.toolkit.version),
        python=None if unknown_python else str(python_for(choice, request)),
        min_driver=str(oldest_driver_for(request, choice) if has_older_driver else choice.toolkit.driver),
        tag=names[0],
        reasons=tuple(filter(None, notes)),
        warnings=tuple(reasons.warnings(request, choice)),
        request=request,
        choice=choice,
        shortcut=shortcut,
        digest=digest,
        environment=tags.environment_digest(asked),
        tags=(*names, f"{repository}:latest"),
    )


def _depends_on_python(request: Request, choice: Choice) -> bool:
    """Whether the plan needs one Python in particular, and so cannot take whichever a custom base image has."""
    is_capped = not all(line.allows_series(every_python()[0]) for line in request.python_ranges)
    is_moved = request.python_ranges and python_for(choice, request) != choice.toolkit.python
    is_old = request.project and choice.release and choice.release.max_python < every_python()[1]
    return bool(request.python or request.as_of or is_capped or is_moved or is_old)


def _refuse_compiler_without_archs(request: Request) -> None:
    """Refuse archs that the ptxas wheel of a project without torch lacks. JAX compiles with it at run time."""
    for name in ("nvidia-cuda-nvcc-cu12", "nvidia-cuda-nvcc") if request.is_torch_free else ():
        if version := request.versions.get(name):
            known = ArchList.of(toolkit_for(Version.parse(version).series).archs)
            if lacking := [arch for arch in request.archs if not known.runs_on(arch.plain)]:
                problem = f"The project compiles its kernels with {name} {version}, which lacks arch {lacking[0]}."
                fix = "Give newer releases of that package and of the framework with --pip, and add: --as-of now"
                raise InputError(problem, fix)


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


def _refuse_extensions_without_kernels(request: Request, choice: Choice) -> None:
    for extension in compiled_extensions(request, choice):
        if len(archs_left_out_by(extension, request.archs)) == len(request.archs):
            own = " or ".join(package_named(extension.name).archs.split())
            problem = (
                f"{extension.name} needs arch {own}, or a later one of its major, and the list is {request.archs}."
            )
            raise InputError(problem, f"Leave out --extension {extension.name}.")


def _served_archs(request: Request, toolkit: Toolkit) -> ArchList:
    """The request's archs, with that of every card on its platform which their machine code runs on."""
    existing = set(cards().values()) - (arm_only_archs() if request.platform == "x86_64" else set())
    served = (arch for arch in existing & toolkit.archs if request.archs.runs_on(arch))
    return ArchList.of([*request.archs, *served], request.archs.ptx)
