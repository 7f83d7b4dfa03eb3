"""The kernels of a local image: from the cache, from the record in its label, or read through its engine."""

import json
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import IO

from gpuimg import labels
from gpuimg.engine.client import Engine
from gpuimg.errors import GpuimgError, InputError
from gpuimg.kernels.cache import cached_report, keep_image, stack_digest
from gpuimg.kernels.layers import read_layer
from gpuimg.kernels.report import DamagedError, Report
from gpuimg.kernels.streams import Stream
from gpuimg.kernels.tree import Tree
from gpuimg.kernels.verdict import essentials
from gpuimg.registry.documents import ImageConfig
from gpuimg.text.sizes import MIB

if sys.platform == "linux":
    import fcntl


def record(report: Report, layers: Sequence[str]) -> str:
    """The value of labels.KERNELS for an image whose layers have these diff IDs.

    An image built on top inherits the label, whatever it changes. So the record names the layers that it describes.
    """
    return json.dumps(essentials(report).to_json() | {"layers": stack_digest(layers)}, separators=(",", ":"))


def recorded(its_labels: Mapping[str, str], layers: Sequence[str]) -> Report | None:
    """What an image's label says of its kernels, if that was written for exactly these layers."""
    text = its_labels.get(labels.KERNELS, "")
    with suppress(GpuimgError):
        report = Report.from_text(text)
        if json.loads(text).get("layers") == stack_digest(layers):
            return report
    return None


def known_report(config: ImageConfig, *, complete: bool = False) -> Report | None:
    """An image's report from the cache or its label. `complete` excludes the label, which omits minor libraries."""
    cached = cached_report(config)
    label = None if complete else recorded(config.labels, config.layers)
    if cached and label and label.loading.packages:  # The label is more exact: the build tried the doubtful imports.
        return replace(cached, loading=label.loading)
    return cached or label


def inspect_image(
    engine: Engine, name: str, notify: Callable[[str], object] | None = None, *, complete: bool = False
) -> Report:
    """The GPU code in a local image. `notify` is told when it is not known, and has to be read."""
    image = engine.image(name)
    if not image:
        raise InputError(f"There is no local image {name}.", f"Check the name, or run: {engine.program} pull {name}")
    config = ImageConfig.of_local(image)
    if report := known_report(config, complete=complete):
        return report
    if notify:
        notify(f"Reading the kernels in {name}. This is done once for each image.")
    return keep_image(config, _read(engine, image.id, name))


def _read(engine: Engine, image_id: str, name: str) -> Tree:
    """Read an image through an export. Engines serve no single layers, and `save` would first copy it to disk."""
    try:
        with engine.export(image_id) as files:
            _widen(files)
            return read_layer(Stream(files.read), None).tree
    except DamagedError as error:
        raise GpuimgError(f"The engine's copy of {name} {error}.", "Check that the engine is running.") from error


def _widen(pipe: IO[bytes]) -> None:
    """Enlarge a pipe's buffer. With the default 64 kB, the engine would stall whenever gpuimg is busy."""
    if sys.platform == "linux":
        with suppress(OSError):
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, MIB)
