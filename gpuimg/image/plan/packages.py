"""The packages that an image gets from an index, once torch and what is compiled against it are taken out."""

from collections.abc import Sequence
from dataclasses import replace

from gpuimg.image.plan import pins
from gpuimg.image.plan.choices import Choice, python_for
from gpuimg.image.plan.extensions import wanted_extensions
from gpuimg.image.plan.project.build_scripts import has_runtime_compiles
from gpuimg.image.plan.request import Request
from gpuimg.image.plan.requirements import Line, torch_variant_of

_COMPILE_AS_THEY_RUN = {"deepspeed", "flashinfer-python", "gsplat", "pycuda", "tilelang"}


def with_compiler_if_needed(request: Request) -> Request:
    """Keep nvcc in the image of a package or project that compiles CUDA code as it runs."""
    project, profile = request.project, request.profile
    names = {*request.versions, *(line.name for line in request.lines_for() if not line.is_constraint)}
    by_project = project and not project.has_cuda and has_runtime_compiles(project.files)
    if not (by_project or names & _COMPILE_AS_THEY_RUN):
        return request
    return replace(request, profile=replace(profile, build=replace(profile.build, compiler=True)))


def lines_to_install(lines: Sequence[Line], request: Request, choice: Choice) -> list[Line]:
    """The lines that uv installs: all but torch, its libraries and companions, and what is compiled."""
    installed_before = {
        "torch",
        *pins.COMPANIONS,
        *(extension.name for extension in wanted_extensions(request, choice)),
    }
    left_out = library_pins(request, choice)
    kept = [line for line in lines if line.name not in installed_before and line not in left_out]
    # torch is installed already, so PyTorch's index is kept only for a pin such as +cu128.
    needs_torch_index = any("+cu" in line.exact_version for line in kept)
    return [line for line in kept if needs_torch_index or line.requirement or not torch_variant_of(line.index)]


def library_pins(request: Request, choice: Choice) -> list[Line]:
    """The pins of torch's own libraries in requirements files, such as those that `pip freeze` writes."""
    if not (release := choice.release):
        return []
    pinned = (line for line in request.requirements if line.requirement and line.requirement.specifier)
    return [line for line in pinned if pins.is_torch_library(line.name, release)]


def locked_libraries(request: Request, choice: Choice) -> list[str]:
    """The lock's pins of torch's libraries, if the image gets the same wheel of torch that was locked."""
    toolkit = pins.pinned_toolkit(request) if request.is_locked and request.method == "wheel" else None
    if not toolkit or toolkit.cuda != choice.toolkit.version:
        return []
    python = python_for(choice, request)
    lines = [line for line in library_pins(request, choice) if line.applies(request.platform, python)]
    return [f"{line.name}=={line.exact_version}" for line in lines if line.exact_version]
