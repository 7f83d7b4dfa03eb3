"""The wheels that a plan builds: where each one's source is, and the variables that it is compiled with."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from gpuimg.image.plan.extensions import is_official, version_of, wanted_extensions
from gpuimg.image.plan.features import features
from gpuimg.image.plan.pins import COMPANIONS
from gpuimg.image.plan.planner import FullPlan
from gpuimg.image.plan.project.files import FileSet
from gpuimg.image.plan.recipes import Package, package_named, revision_of
from gpuimg.image.plan.request import Extension

# No index has a version with this ending, so pip can never swap the built torch for a download.
_LOCAL_VERSION = "gpuimg"
_GB_PER_FLASH_ATTENTION_JOB = 6


class Source(NamedTuple):
    """Local files, else a requirement that pip can fetch, else a revision of a git repository."""

    name: str
    repository: str = ""
    revision: str = ""
    folder: Path | None = None  # taken whole
    files: FileSet | None = None
    requirement: str = ""
    after_checkout: Sequence[str] = ()

    @property
    def stage(self) -> str:
        return f"{self.name}-source"

    @property
    def project(self) -> str:
        """The package's own folder in it."""
        subdirectory = re.search(r"[#&]subdirectory=([^&\s]+)", self.requirement)
        return f"./{subdirectory[1]}" if subdirectory else "."


@dataclass(frozen=True)
class Part:
    """One wheel. It is compiled from `source`, unless `wheel` names one that was built earlier."""

    name: str
    package: Package
    source: Source | None = None
    wheel: str = ""
    version: str = ""  # empty where only its build can tell
    variables: Mapping[str, str] = field(default_factory=dict)
    gb_per_job: int = 0
    insisted: Sequence[str] = ()  # what CMake's summary must show as on

    @property
    def has_unread_requirements(self) -> bool:
        """Whether it is compiled from a source that the tables do not describe, so only its setup.py tells them."""
        return bool(self.source and not self.package.repository and ".whl" not in self.source.requirement)


def torch_part(plan: FullPlan) -> Part | None:
    """None where torch is an official wheel."""
    request, package = plan.request, package_named("torch")
    if plan.method == "wheel":
        return None
    assert plan.torch
    if wheel := request.wheels.get("torch"):
        return _prebuilt("torch", wheel)
    version = f"{plan.torch}+{_LOCAL_VERSION}"
    kept = [features()[name] for name in request.features]
    insisted = {"USE_LAPACK", "USE_NUMPY", *(feature.switches[0] for feature in kept if feature.insist)}
    insisted |= {f"USE_{library.name.upper()}" for library in plan.libraries}
    return Part(
        "torch",
        package,
        Source("torch", package.repository, revision_of("torch", plan.torch), request.source),
        version=version,
        variables=dict(sorted({**_torch_variables(plan, version), **request.variables}.items())),
        gb_per_job=_GB_PER_FLASH_ATTENTION_JOB if "flash-attention" in request.features else package.gb_per_job,
        insisted=sorted(insisted - request.variables.keys()),
    )


def extension_parts(plan: FullPlan) -> list[Part]:
    request = plan.request
    built = (it for it in wanted_extensions(request, plan.choice) if not is_official(it, request, plan.choice))
    return [_extension_part(extension, plan) for extension in built]


def extension_variables(plan: FullPlan) -> dict[str, str]:
    """What every extension is compiled with."""
    variables = {"FORCE_CUDA": "1", "PYTORCH_NVCC": "ccache nvcc"}
    if plan.request.debug:
        variables |= _debug_flags(nvcc_flags="", nvcc_variable="NVCC_APPEND_FLAGS")
    return dict(sorted({**variables, **plan.request.variables}.items()))


def _prebuilt(name: str, wheel: Path) -> Part:
    return Part(name, package_named(name), wheel=wheel.name, version=wheel.name.split("-")[1])


def _torch_variables(plan: FullPlan, version: str) -> dict[str, str]:
    request = plan.request
    nvcc_flags = "-Xfatbin -compress-all" + (" -compress-mode=size" if plan.toolkit.version.major >= 13 else "")
    variables = {
        "BLAS": "OpenBLAS",
        "BUILD_TEST": "0",
        "CMAKE_POLICY_VERSION_MINIMUM": "3.5",
        "PYTORCH_BUILD_NUMBER": "1",
        "PYTORCH_BUILD_VERSION": version,
        "TORCH_NVCC_FLAGS": nvcc_flags,
        "USE_CUDA": "1",
        "USE_ROCM": "0",
        "USE_XPU": "0",
    }
    for name, feature in features().items():
        if name not in request.features:
            variables |= dict.fromkeys(feature.switches, "0")
        elif feature.insist:
            variables[feature.switches[0]] = "1"
    if "nccl" in request.features:
        variables["USE_SYSTEM_NCCL"] = "0"
    for library in plan.libraries:
        variables |= library.kind.variables
    if request.platform == "aarch64":
        variables["USE_PRIORITIZED_TEXT_FOR_LD"] = "1"
    if request.debug:
        variables |= _debug_flags(nvcc_flags=f"{nvcc_flags} ", nvcc_variable="TORCH_NVCC_FLAGS")
    return variables


def _debug_flags(*, nvcc_flags: str, nvcc_variable: str) -> dict[str, str]:
    # TORCH_USE_CUDA_DSA is a macro, and changes the kernels' signatures: every compiler must see it.
    return {nvcc_variable: f"{nvcc_flags}-lineinfo -DTORCH_USE_CUDA_DSA", "CXXFLAGS": "-g1 -DTORCH_USE_CUDA_DSA"}


def _extension_part(extension: Extension, plan: FullPlan) -> Part:
    name, request = extension.name, plan.request
    if wheel := request.wheels.get(name):
        return _prebuilt(name, wheel)
    package, version = package_named(name), ""
    variables = dict(package.variables)
    if extension == Extension(name) and name in (*COMPANIONS, *request.recipe.companions):
        release = version_of(name, request, plan.choice)
        source = Source(name, package.repository, revision_of(name, release), after_checkout=package.after_checkout)
        version = variables[package.version_variable] = f"{release}+{_LOCAL_VERSION}"
    else:
        source = Source(name, files=extension.files, requirement=extension.requirement or name)
    own = {key: value for key, value in sorted(variables.items()) if key not in request.variables}
    return Part(name, package, source, version=version, variables=own, gb_per_job=package.gb_per_job)
