"""Telling the user's code from torch's and other libraries'."""

from __future__ import annotations

import os
import re
import sysconfig
from collections.abc import Iterable
from pathlib import Path
from types import FrameType

_STANDARD_LIBRARY = sysconfig.get_paths()["stdlib"] + os.sep
_INSTALLED = re.compile(r"[/\\](site|dist)-packages[/\\]")
_CELL = re.compile(r"ipykernel_\d+[/\\]|<ipython-input-")


def is_torch_code(frame: FrameType) -> bool:
    """Whether it is torch's own code, or this package's."""
    module = frame.f_globals.get("__name__") or ""
    return module.partition(".")[0] == "torch" or frame.f_globals.get("__package__") == __package__


def is_user_code(frame: FrameType) -> bool:
    file = frame.f_code.co_filename
    generated = file.startswith(("<frozen ", "<eval_with_key>"))
    return not (is_torch_code(frame) or generated or file.startswith(_STANDARD_LIBRARY) or _INSTALLED.search(file))


def users_line(innermost_first: Iterable[tuple[FrameType, int]]) -> str:
    """The innermost line of the user's code, as "train.py:12". If there is none, the line that called torch."""
    frames = list(innermost_first)
    frame, line = min(frames, key=lambda pair: (not is_user_code(pair[0]), is_torch_code(pair[0])))
    file = Path(frame.f_code.co_filename)
    if _CELL.search(str(file)):
        return f"cell:{line}"
    try:
        return f"{file.relative_to(Path.cwd())}:{line}"
    except (ValueError, OSError):
        return f"{file}:{line}"
