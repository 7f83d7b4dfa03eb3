"""Choosing an nvcc that does not miscompile the archs, and the oldest driver that the result runs on."""

from gpuimg.cuda.toolkits import Toolkit, toolkits
from gpuimg.cuda.version import Version
from gpuimg.image.plan.choices import Choice
from gpuimg.image.plan.extensions import compiled_extensions
from gpuimg.image.plan.pins import pinned_toolkit
from gpuimg.image.plan.request import Request


def compiled_beside_torch(request: Request, choice: Choice) -> list[str]:
    own = ["the project's CUDA code"] if request.project and request.project.has_cuda else []
    return [*(extension.name for extension in compiled_extensions(request, choice)), *own]


def uses_nvcc(request: Request, choice: Choice) -> bool:
    """Whether nvcc runs in the build or, as under vLLM, in the image."""
    return request.method == "source" or request.profile.build.compiler or bool(compiled_beside_torch(request, choice))


def compiler_for(request: Request, choice: Choice) -> Toolkit | None:
    """The toolkit to compile with, or None if this pair could only be compiled with a known fault."""
    toolkit = choice.toolkit
    is_sound = toolkit.is_mended or not toolkit.miscompiled(request.archs)
    if is_sound or is_pinned(request, choice) or not uses_nvcc(request, choice):
        return toolkit
    # Code from any nvcc of a major links against an official wheel. torch itself must be compiled on one toolkit.
    mended = first_mended_after(toolkit)
    fits = mended and request.method == "wheel" and mended.version.major == toolkit.version.major
    return mended if fits else None


def first_mended_after(toolkit: Toolkit) -> Toolkit | None:
    return next((it for it in toolkits() if it.version > toolkit.version and (it.is_mended or not it.fault)), None)


def is_pinned(request: Request, choice: Choice) -> bool:
    """Whether the user or the project chose the toolkit, and so accepts its faults."""
    if request.cuda or request.devel_image:
        return True
    if (pinned := pinned_toolkit(request)) and pinned.is_named and pinned.cuda == choice.toolkit.version:
        return True
    mended = first_mended_after(choice.toolkit)
    return bool(request.cuda_range and mended and not request.cuda_range.allows_series(mended.version))


def oldest_driver_for(request: Request, choice: Choice) -> Version:
    """The oldest driver that an image of this pair can be made for.

    Usually that is the one that NVIDIA's image demands. If the toolkit was chosen only for its mended nvcc, any driver
    of its major will do, since machine code runs on those. PTX does not, so any PTX must be for the newest archs alone.
    """
    toolkit = choice.toolkit
    is_needed = request.method == "source" and toolkit.is_mended and toolkit.miscompiled(request.archs)
    ptx_can_wait = all(arch.major == max(toolkit.archs).major for arch in request.archs.ptx)
    return toolkit.floor if is_needed and ptx_can_wait else toolkit.driver
