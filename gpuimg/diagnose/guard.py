"""The guard, for a notebook or a script that imports gpuimg."""

from contextlib import AbstractContextManager
from importlib.util import find_spec

from gpuimg.errors import GpuimgError


def guard(enabled: bool = True) -> AbstractContextManager[None]:
    """Check labels, indices and probabilities before each torch kernel that would assert on them.

    A bad value then raises an ordinary exception, with the line and the numbers, and CUDA stays usable.
    It holds for all threads until `guard(False)` or, in a `with` statement, until the block ends.
    """
    if not find_spec("torch"):
        raise GpuimgError("The guard needs torch, which is not installed.", "Run: pip install torch")
    from gpuimg.diagnose.injected.gpuimg_debug.guard import Switch

    return Switch(enabled)
