"""Reading tar archives: a container's files, or a saved image with its layers, in Docker's layout or OCI's."""

import json
import posixpath
import re
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from tarfile import TarInfo
from typing import Any

from gpuimg.kernels import roles
from gpuimg.kernels.binary import HEADER_SIZE
from gpuimg.kernels.report import DamagedError
from gpuimg.kernels.streams import Allowance, Stream, inside, is_tar, members
from gpuimg.kernels.tree import Spool, Tree
from gpuimg.text.sizes import MIB

_BLOB = re.compile(r"blobs/sha[0-9]+/[0-9a-f]+|[0-9a-f]{64}(/layer\.tar|\.tar(\.gz)?)|(manifest|index)\.json")
_WHITEOUT, _OPAQUE = ".wh.", ".wh..wh..opq"
_LARGEST_MANIFEST = MIB


@dataclass
class _Layer:
    tree: Tree = field(default_factory=Tree)
    hides: set[str] = field(default_factory=set)  # what it replaces or deletes in the layers below, with all under it
    links_down: dict[str, str] = field(default_factory=dict)  # hard links to files of those layers

    def add(self, member: TarInfo, content: Stream, spool: Spool) -> None:
        path = inside(member.name)
        folder, _, name = path.rpartition("/")
        if name.startswith(_WHITEOUT):
            self.hides.add(folder if name == _OPAQUE else posixpath.join(folder, name.removeprefix(_WHITEOUT)))
            return
        if member.isdir():
            return
        if member.islnk():
            original = inside(member.linkname)
            self.tree.link(path, self.tree.files.get(original))
            if original not in self.hides:
                self.links_down[path] = original
        elif member.issym():
            self.tree.remove(path)
            if roles.is_main(path) and posixpath.normpath(posixpath.join(folder, member.linkname)).startswith("../"):
                self.tree.skip(path, f"is a link that leaves the archive, to {member.linkname}")
        elif member.isreg() and not member.issparse():
            head = content.read(HEADER_SIZE)
            self.tree.add(path, head, partial(spool.hold, head, content.read, member.size))
        self.hides.add(path)

    def lay_over(self, below: Tree) -> None:
        for path, original in self.links_down.items():
            self.tree.link(path, below.files.get(original))
        for path in [*below.files, *below.compat_drivers]:
            parts = path.split("/")
            if any("/".join(parts[:depth]) in self.hides for depth in range(len(parts) + 1)):
                below.remove(path)
        below.files.update(self.tree.files)
        below.compat_drivers.update(self.tree.compat_drivers)


def read_export(stream: Stream) -> Tree:
    """The files that an engine exports from a container."""
    with closing(Spool()) as spool:
        return _read_layer(stream, None, spool).tree


def read_tar(stream: Stream, size: int) -> Tree:
    """A saved image, or else the archive's own files. Layers come in any order, so each is read as it passes."""
    allowance = Allowance(size)
    own_files = _Layer()
    blobs: dict[str, _Layer | bytes] = {}
    aliases: dict[str, str] = {}
    with closing(Spool()) as spool:
        for member, content in members(stream, allowance):
            path = inside(member.name)
            if not _BLOB.fullmatch(path):
                own_files.add(member, content, spool)
            elif member.issym():  # Docker stores a repeated layer once.
                aliases[path] = posixpath.normpath(posixpath.join(posixpath.dirname(path), member.linkname))
            elif is_tar(content):
                blobs[path] = _read_layer(content, allowance, spool)
            elif member.size <= _LARGEST_MANIFEST and content.peek(64).lstrip().startswith((b"{", b"[")):
                blobs[path] = content.read(member.size)
    names = _layer_names(blobs)
    if names is None:
        return own_files.tree
    image = Tree(is_image=True)
    for name in names:
        layer = blobs.get(aliases.get(name, name))
        if not isinstance(layer, _Layer):
            raise DamagedError(f"lacks its layer {name!r}")
        layer.lay_over(image)
    return image


def _read_layer(stream: Stream, allowance: Allowance | None, spool: Spool) -> _Layer:
    layer = _Layer()
    for member, content in members(stream, allowance):
        layer.add(member, content, spool)
    return layer


def _layer_names(blobs: dict[str, _Layer | bytes]) -> tuple[str, ...] | None:
    """The layers of the one image in an archive, lowest first. None if it is no saved image."""

    def parsed(name: str) -> Any:
        text = blobs.get(name)
        return json.loads(text) if isinstance(text, bytes) else None

    seen: set[str] = set()

    def oci_images(document: Any) -> Iterator[tuple[str, ...]]:
        if "layers" in document and all("tar" in layer["mediaType"] for layer in document["layers"]):
            yield tuple(map(_blob_name, document["layers"]))  # Attestations have layers too, of JSON.
        for name in map(_blob_name, document.get("manifests", ())):
            if name in blobs and name not in seen:  # An index may list platforms that were never pulled.
                seen.add(name)
                yield from oci_images(parsed(name))

    try:
        if isinstance(manifest := parsed("manifest.json"), list) and manifest and "Layers" in manifest[0]:
            images = {tuple(map(inside, image["Layers"] or ())) for image in manifest}
        elif isinstance(index := parsed("index.json"), dict) and "manifests" in index:
            images = set(oci_images(index))
        elif any(isinstance(blob, _Layer) for blob in blobs.values()):
            raise DamagedError("has layers but no manifest")
        else:
            return None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise DamagedError(f"has a corrupt manifest: {error}") from error
    if len(images) != 1:
        raise DamagedError(f"holds {len(images)} images or platforms, and can be read only with exactly one")
    return images.pop()


def _blob_name(descriptor: dict[str, str]) -> str:
    return "blobs/" + descriptor["digest"].replace(":", "/")
