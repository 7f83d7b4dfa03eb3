"""Reading a local image through its engine, once: an image's ID fixes its content."""

import re
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING

from gpuimg.errors import GpuimgError, InputError
from gpuimg.kernels.report import FORMAT_VERSION, DamagedError, Report
from gpuimg.text.files import cache_folder, write_file
from gpuimg.text.sizes import MIB

if TYPE_CHECKING:
    from gpuimg.engine.client import Engine


def inspect_image(engine: "Engine", name: str, notify: Callable[[str], object] | None = None) -> Report:
    """The GPU code in a local image. `notify` is told when it is not cached, and has to be read.

    The image's own label is not believed: an image built on top of another inherits it, whatever it changed.
    """
    image = engine.image(name)
    if not image:
        raise InputError(f"There is no local image {name}.", f"Check the name, or run: {engine.program} pull {name}")
    with suppress(OSError, ValueError, GpuimgError):
        return Report.from_text(_cache_file(image.id).read_text(encoding="ascii"))
    if notify:
        notify(f"Reading the kernels in {name}. This is done once for each image.")
    report = _read(engine, image.id, name)
    remember(image.id, report)
    return report


def remember(image_id: str, report: Report) -> None:
    """Cache a report, as for an image that differs only in its labels from one that was read."""
    with suppress(GpuimgError):  # Without a cache, the next check is only slower.
        write_file(_cache_file(image_id), report.to_text())


def _cache_file(image_id: str) -> Path:
    digest = re.sub(r"\W", "", image_id.removeprefix("sha256:"))
    return cache_folder("kernels") / f"{digest}.v{FORMAT_VERSION}.json"


def _read(engine: "Engine", image_id: str, name: str) -> Report:
    from gpuimg.kernels.layers import read_export
    from gpuimg.kernels.streams import Stream

    try:
        with engine.export(image_id) as files:
            _widen(files)
            return read_export(Stream(files.read)).report()
    except DamagedError as error:
        raise GpuimgError(f"The engine's copy of {name} {error}.", "Check that the engine is running.") from error


def _widen(pipe: IO[bytes]) -> None:
    """With room for only 64 kB, the engine would stand still whenever we are busy."""
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError):
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, MIB)
