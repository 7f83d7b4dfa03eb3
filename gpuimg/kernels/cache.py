"""The cache of inspected images, keyed by diff ID (an unpacked layer's digest), which engines and registries share.

There is an entry for each layer that was streamed from a registry, and one for the whole stack of each image's layers.
The report on each image is kept too, since `run` asks for it at every start.
"""

import json
from collections.abc import Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from gpuimg import __version__
from gpuimg.errors import GpuimgError
from gpuimg.kernels.loading.clues import restore_clue, store_clue
from gpuimg.kernels.report import Library, Report, Skipped, restore_library, store_library
from gpuimg.kernels.tree import Layer, Tree
from gpuimg.registry.documents import ImageConfig
from gpuimg.text.files import cache_folder, write_file

_FORMAT = 2


def stack_digest(layers: Sequence[str]) -> str:
    """One digest for a sequence of layers."""
    return "sha256:" + sha256(" ".join(layers).encode()).hexdigest()


def library_path(config: ImageConfig) -> str:
    return config.env.get("LD_LIBRARY_PATH", "")


def cached_report(config: ImageConfig) -> Report | None:
    """An image's report, if the cache has it or has all the layers to compute it."""
    with suppress(OSError, ValueError, GpuimgError):
        return Report.from_text(_report_file(config).read_text())
    tree, above = cached_base(config.layers)
    if not all(map(has_layer, above)):
        return None
    for digest in above:
        if not (layer := cached_layer(digest)):
            return None
        layer.lay_over(tree)
    return keep_image(config, tree)


def cached_base(layers: Sequence[str]) -> tuple[Tree, Sequence[str]]:
    """The files of the longest cached prefix of these layers, and the remaining layers."""
    for depth in range(len(layers), 0, -1):
        if stack := _load(_file("stack", stack_digest(layers[:depth]))):
            return stack.tree, layers[depth:]
    return Tree(), layers


def keep_image(config: ImageConfig, tree: Tree) -> Report:
    """Cache an image's files and its report, and return the report."""
    report = tree.report(library_path(config))
    _store(_file("stack", stack_digest(config.layers)), Layer(tree))
    _write(_report_file(config), report.to_text())
    return report


def has_layer(digest: str) -> bool:
    return _file("layer", digest).exists()


def cached_layer(digest: str) -> Layer | None:
    return _load(_file("layer", digest))


def keep_layer(digest: str, layer: Layer) -> None:
    _store(_file("layer", digest), layer)


def _report_file(config: ImageConfig) -> Path:
    """The path of a cached report. It depends on gpuimg's version, since the load check's rules may change."""
    return _file("report", stack_digest([*config.layers, ascii(library_path(config)), __version__]))


def _file(kind: str, digest: str) -> Path:
    return cache_folder("kernels") / f"{kind}-{digest.partition(':')[2]}.v{_FORMAT}.json"


def _store(file: Path, layer: Layer) -> None:
    files = layer.tree.files.items()
    stored = {
        "libraries": {path: store_library(found) for path, found in files if isinstance(found, Library)},
        "skipped": {path: found.reason for path, found in files if isinstance(found, Skipped)},
        "compat_drivers": layer.tree.compat_drivers,
        "clues": {path: store_clue(clue) for path, clue in layer.tree.clues.items()},
        "hides": list(layer.hides),
        "links_down": layer.links_down,
    }
    _write(file, json.dumps(stored, separators=(",", ":")))


def _write(file: Path, text: str) -> None:
    with suppress(GpuimgError):  # Without a cache, the next check is only slower.
        write_file(file, text)


def _load(file: Path) -> Layer | None:
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
        stored = json.loads(file.read_bytes())
        tree = Tree(compat_drivers=dict(stored["compat_drivers"]))
        tree.files.update((path, restore_library(library)) for path, library in stored["libraries"].items())
        tree.files.update((path, Skipped(path, reason)) for path, reason in stored["skipped"].items())
        tree.clues.update((path, restore_clue(*clue)) for path, clue in stored["clues"].items())
        return Layer(tree, set(stored["hides"]), dict(stored["links_down"]))
    return None
