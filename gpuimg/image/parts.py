"""The packages that a plan compiles: where each one's source is, and the variables that it is built with."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from gpuimg.cuda.arch import Arch
from gpuimg.errors import InputError
from gpuimg.image import inputs
from gpuimg.image.features import features
from gpuimg.image.plan import FullPlan
from gpuimg.image.recipes import Package, package_named, revision_of
from gpuimg.image.request import Extension

COMPANIONS = ("torchvision", "torchaudio")

# No index has a version with this ending, so pip can never swap the built torch for a download.
_LOCAL_VERSION = "gpuimg"
_GB_PER_FLASH_ATTENTION_JOB = 6


@dataclass(frozen=True)
class Source:
    name: str
    repository: str = ""
    revision: str = ""
    folder: Path | None = None

    @property
    def stage(self) -> str:
        return f"{self.name}-source"


@dataclass(frozen=True)
class Part:
    """One wheel. It is compiled from `source` or `requirement`, unless `wheel` names one built earlier."""

    name: str
    package: Package
    source: Source | None = None
    requirement: str = ""
    wheel: str = ""
    variables: Mapping[str, str] = field(default_factory=dict)
    compile: str = ""  # the words before the build command


def torch_part(plan: FullPlan) -> Part | None:
    """None where torch is an official wheel, or not used."""
    request, package = plan.request, package_named("torch")
    if plan.torch is None or plan.method == "wheel":
        return None
    if wheel := request.wheels.get("torch"):
        return Part("torch", package, wheel=wheel.name)
    kept = request.features
    insisted = ["USE_LAPACK", "USE_NUMPY", *(features()[name].insist[0] for name in kept if features()[name].insist)]
    gigabytes = _GB_PER_FLASH_ATTENTION_JOB if "flash-attention" in kept else package.gb_per_job
    return Part(
        "torch",
        package,
        Source("torch", package.repository, revision_of("torch", plan.torch), request.source),
        variables=dict(sorted({**_torch_variables(plan), **request.variables}.items())),
        compile=_compile(gigabytes, sorted(name for name in insisted if name not in request.variables)),
    )


def _torch_variables(plan: FullPlan) -> dict[str, str]:
    request = plan.request
    nvcc_flags = "-Xfatbin -compress-all" + (" -compress-mode=size" if plan.toolkit.version.major >= 13 else "")
    variables = {
        "BLAS": "OpenBLAS",
        "BUILD_TEST": "0",
        "CMAKE_POLICY_VERSION_MINIMUM": "3.5",
        "PYTORCH_BUILD_NUMBER": "1",
        "PYTORCH_BUILD_VERSION": f"{plan.torch}+{_LOCAL_VERSION}",
        "TORCH_CUDA_ARCH_LIST": plan.archs,
        "TORCH_NVCC_FLAGS": nvcc_flags,
        "USE_CUDA": "1",
        "USE_ROCM": "0",
        "USE_XPU": "0",
    }
    for name, feature in features().items():
        kept = name in request.features
        variables |= dict.fromkeys(feature.insist if kept else feature.switches, "1" if kept else "0")
    if request.platform == "aarch64":
        variables["USE_PRIORITIZED_TEXT_FOR_LD"] = "1"
    if request.debug:
        variables |= _debug_flags(nvcc_flags=f"{nvcc_flags} ", nvcc_variable="TORCH_NVCC_FLAGS")
    return variables


def _debug_flags(*, nvcc_flags: str, nvcc_variable: str) -> dict[str, str]:
    # TORCH_USE_CUDA_DSA is a macro, and changes the kernels' signatures: every compiler must see it.
    return {nvcc_variable: f"{nvcc_flags}-lineinfo -DTORCH_USE_CUDA_DSA", "CXXFLAGS": "-g1 -DTORCH_USE_CUDA_DSA"}


def extension_variables(plan: FullPlan) -> dict[str, str]:
    assert plan.release
    variables = {
        "CCACHE_BASEDIR": "/tmp",  # pip unpacks each download in a new folder there
        "FORCE_CUDA": "1",
        "PYTORCH_NVCC": "ccache nvcc",
        "TORCH_CUDA_ARCH_LIST": str(plan.release.for_extensions(plan.request.archs)),
    }
    if plan.request.debug:
        variables |= _debug_flags(nvcc_flags="", nvcc_variable="NVCC_APPEND_FLAGS")
    return dict(sorted({**variables, **plan.request.variables}.items()))


def wanted_extensions(plan: FullPlan) -> list[Extension]:
    """In the order of their installation. A companion named as a plain package is one too: a download might not fit."""
    request = plan.request
    lines = [*request.profile.build.pip, *request.pip, *request.requirements.splitlines()]
    named = [*request.recipe.companions, *(name for name in map(inputs.requirement_name, lines) if name in COMPANIONS)]
    wanted = {name: Extension(name) for name in [*named, *request.wheels] if name != "torch"}
    wanted |= {extension.name: extension for extension in request.extensions}
    return sorted(wanted.values(), key=lambda extension: extension.name not in COMPANIONS)


def is_official(extension: Extension, plan: FullPlan) -> bool:
    """Whether it is downloaded beside an official torch, instead of compiled."""
    plain = extension == Extension(extension.name) and extension.name not in plan.request.wheels
    return plan.method == "wheel" and extension.name in COMPANIONS and plain


def version_of(name: str, plan: FullPlan) -> str:
    assert plan.release
    versions = {
        "torch": str(plan.torch),
        "torchvision": plan.release.torchvision,
        "torchaudio": plan.release.torchaudio,
    }
    return versions.get(name) or app_version(plan)


def app_version(plan: FullPlan) -> str:
    build = plan.request.profile.build
    if build.version:
        return inputs.release_name(build.version)
    from gpuimg.profiles import load_profile

    return load_profile(build.recipe).build.version


def extension_part(extension: Extension, plan: FullPlan) -> Part:
    name, request = extension.name, plan.request
    package = package_named(name)
    if wheel := request.wheels.get(name):
        return Part(name, package, wheel=wheel.name)
    archs = [arch for arch in request.archs if not package.min_arch or arch >= Arch.parse(package.min_arch)]
    if not archs:
        problem = f"{name} needs arch {package.min_arch} or newer, and the list is {request.archs}."
        raise InputError(problem, f"Leave out --extension {name}.")
    variables = dict(package.variables)
    if package.arch_variable:
        variables[package.arch_variable] = ";".join(dict.fromkeys(f"{arch.major}0" for arch in archs))
    source = Source(name, folder=extension.folder) if extension.folder else None
    requirement = extension.requirement
    if not source and not requirement:
        if package.repository and name in (*COMPANIONS, *request.recipe.companions):
            version = version_of(name, plan)
            source = Source(name, package.repository, revision_of(name, version))
            variables[package.version_variable] = f"{version}+{_LOCAL_VERSION}"
        else:
            requirement = name
    own = {key: value for key, value in sorted(variables.items()) if key not in request.variables}
    package = package if source else Package(apt=package.apt, gb_per_job=package.gb_per_job)
    return Part(name, package, source, requirement, variables=own, compile=_compile(package.gb_per_job))


def _compile(gb_per_job: int, insisted: Iterable[str] = ()) -> str:
    return " ".join([f"compile --gb-per-job {gb_per_job}", *(f"--insist {name}" for name in insisted), "--"])
