"""Python imports this at start-up. It arms the debugging aids, then runs the sitecustomize that it shadows."""

import os
import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec

from gpuimg_debug.startup import when_torch_is_imported  # type: ignore[import-not-found]

when_torch_is_imported()

_here = os.path.dirname(__file__)  # noqa: PTH120 (pathlib would slow every start)
_hidden = PathFinder.find_spec("sitecustomize", [folder for folder in sys.path if folder != _here])
if _hidden and _hidden.loader and __name__ == "sitecustomize":
    sys.modules[__name__] = module_from_spec(_hidden)
    _hidden.loader.exec_module(sys.modules[__name__])
