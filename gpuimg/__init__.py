"""The right kernels on the right GPU.

The names in `__all__` are the whole public API. Each is imported when first used, so `import gpuimg` costs nothing.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gpuimg.diagnose.guard import guard
    from gpuimg.diagnose.inspection.api import inspect
    from gpuimg.errors import GpuimgError, InputError
    from gpuimg.gpus.api import list_gpus, resolve_gpus, use
    from gpuimg.gpus.model import Gpu
    from gpuimg.image.api import plan, render
    from gpuimg.image.plan.planner import Plan

__version__ = "0.3.0"
__all__ = [
    "Gpu",
    "GpuimgError",
    "InputError",
    "Plan",
    "guard",
    "inspect",
    "list_gpus",
    "plan",
    "render",
    "resolve_gpus",
    "use",
]

_NAMES_BY_MODULE = {
    "diagnose.guard": ["guard"],
    "diagnose.inspection.api": ["inspect"],
    "errors": ["GpuimgError", "InputError"],
    "gpus.api": ["list_gpus", "resolve_gpus", "use"],
    "gpus.model": ["Gpu"],
    "image.api": ["plan", "render"],
    "image.plan.planner": ["Plan"],
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for module, names in _NAMES_BY_MODULE.items():
            if name in names:
                return getattr(import_module(f"gpuimg.{module}"), name)
        raise AttributeError(f"module 'gpuimg' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
