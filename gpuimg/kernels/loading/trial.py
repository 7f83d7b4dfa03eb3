"""Trying the imports that the load check expects to fail. Only `build` does, inside the image that it made."""

from __future__ import annotations

import subprocess
import sys
from dataclasses import replace

from gpuimg.kernels.report import GRAVEST_FIRST, LoadFault, Loading

# An extension counts on torch being imported before it.
_IMPORT = """
import contextlib, importlib, sys
with contextlib.suppress(Exception):
    import torch
importlib.import_module(sys.argv[1])
"""
_SECONDS = 300


def confirmed(loading: Loading) -> Loading:
    """Try each import that is expected to fail, and lower the fault to `degrades` if the import works."""
    faults = (
        replace(fault, effect="degrades") if fault.effect == "fails" and _imports(fault) else fault
        for fault in loading.faults
    )
    return replace(loading, faults=tuple(sorted(faults, key=lambda fault: GRAVEST_FIRST.index(fault.effect))))


def _imports(fault: LoadFault) -> bool:
    command = [sys.executable, "-B", "-c", _IMPORT, fault.module]
    try:
        return subprocess.run(command, capture_output=True, timeout=_SECONDS, check=False).returncode == 0
    except subprocess.TimeoutExpired:
        return False
