"""Reading an image in a registry. Only the layers that are not known yet are streamed, and none is stored."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from io import BytesIO
from typing import TYPE_CHECKING

from gpuimg.background import in_background
from gpuimg.errors import GpuimgError
from gpuimg.kernels import cache
from gpuimg.kernels.images import known_report
from gpuimg.kernels.layers import read_layer
from gpuimg.kernels.report import DamagedError, Report
from gpuimg.kernels.streams import Stream, UnpackLimit, unpacked
from gpuimg.kernels.tree import Layer
from gpuimg.text.sizes import MIB

if TYPE_CHECKING:
    from gpuimg.registry.images import RemoteImage

_LAYERS_AT_ONCE = 3  # as in a pull

OnBytes = Callable[[int], object]


def bytes_to_read(images: Iterable[RemoteImage]) -> int:
    """How much must be downloaded to read the layers of all these images."""
    unread = {
        layer: image.blobs[layer].size
        for image in images
        for layer in cache.cached_base(image.config.layers)[1]
        if not cache.has_layer(layer)
    }
    return sum(unread.values())


def inspect_remote(image: RemoteImage, on_bytes: OnBytes | None = None, *, complete: bool = False) -> Report:
    """The GPU code in an image. `on_bytes` is told the size of each piece that arrives, from several threads."""
    if report := known_report(image.config, complete=complete):
        return report
    tree, above = cache.cached_base(image.config.layers)
    largest_first = sorted(above, key=lambda layer: image.blobs[layer].size, reverse=True)
    with in_background(partial(_layer, image, on_bytes), largest_first, _LAYERS_AT_ONCE) as layers:
        for digest in above:
            layers[digest].result().lay_over(tree)
    return cache.keep_image(image.config, tree)


def _layer(image: RemoteImage, on_bytes: OnBytes | None, digest: str) -> Layer:
    if layer := cache.cached_layer(digest):
        return layer
    try:
        layer = _read_and_verify(_Download(image.download(digest), on_bytes), digest, UnpackLimit(image.size))
    except DamagedError as error:
        problem = f"The layer {image.blobs[digest].digest} of {image.name} {error}."
        raise GpuimgError(problem, "Try again. If that fails too, the registry holds a damaged copy.") from error
    cache.keep_layer(digest, layer)
    return layer


def _read_and_verify(download: _Download, digest: str, limit: UnpackLimit) -> Layer:
    """Read a layer and check its diff ID. The cache is keyed by it, so a false one would poison other images."""
    hasher = hashlib.new(digest.partition(":")[0])
    archive = unpacked(Stream(download.read))

    def read(size: int) -> bytes:
        data = archive.read(size)
        hasher.update(data)
        return data

    layer = read_layer(Stream(read), limit)
    while padding := read(MIB):
        limit.spend(len(padding))
    if f"{hasher.name}:{hasher.hexdigest()}" != digest:
        raise DamagedError("does not match the digest in the image's config")
    return layer


class _Download:
    """A stream of pieces, read like a file."""

    def __init__(self, pieces: Iterator[bytes], on_bytes: OnBytes | None) -> None:
        self._pieces = pieces
        self._on_bytes = on_bytes
        self._piece = BytesIO()

    def read(self, size: int) -> bytes:
        if data := self._piece.read(size):
            return data
        piece = next(self._pieces, b"")
        if self._on_bytes:
            self._on_bytes(len(piece))
        self._piece = BytesIO(piece)
        return self._piece.read(size)
