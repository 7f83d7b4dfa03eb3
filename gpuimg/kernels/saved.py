"""Reading a tar archive that may be a saved image, in Docker's layout or OCI's."""

import json
import posixpath
import re
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field

from gpuimg.kernels.layers import add_member, read_layer
from gpuimg.kernels.report import DamagedError
from gpuimg.kernels.streams import Stream, UnpackLimit, inside, is_tar, members
from gpuimg.kernels.tree import Layer, Spool, Tree
from gpuimg.registry.documents import LARGEST_MANIFEST, Descriptor, ImageConfig, MalformedError, Manifest, choose_cpu

_BLOB = re.compile(r"blobs/sha[0-9]+/[0-9a-f]+|[0-9a-f]{64}(/layer\.tar|\.tar(\.gz)?|\.json)|(manifest|index)\.json")


@dataclass(frozen=True)
class SavedImage:
    """One platform of the image in an archive."""

    tree: Tree
    config: ImageConfig | None
    cpus: tuple[str, ...]  # all that the archive holds


@dataclass(frozen=True)
class _Listed:
    """An image as the archive lists it."""

    layers: tuple[str, ...]  # their names in the archive, lowest first
    config: ImageConfig | None = field(compare=False)

    @property
    def cpu(self) -> str:
        return self.config.cpu if self.config else ""


def read_tar(stream: Stream, size: int, cpu: str | None) -> SavedImage | Tree:
    """A saved image, or else the archive's own files. Layers come in any order, so each is read as it passes."""
    limit = UnpackLimit(size)
    own_files = Layer()
    layers: dict[str, Layer] = {}
    documents: dict[str, bytes] = {}
    aliases: dict[str, str] = {}
    with closing(Spool()) as spool:
        for member, content in members(stream, limit):
            path = inside(member.name)
            if not _BLOB.fullmatch(path):
                add_member(own_files, member, content, spool, in_image=False)
            elif member.issym():  # Docker stores a repeated layer once.
                aliases[path] = posixpath.normpath(posixpath.join(posixpath.dirname(path), member.linkname))
            elif is_tar(content):
                layers[path] = read_layer(content, limit)
            elif member.size <= LARGEST_MANIFEST and content.peek(64).lstrip().startswith((b"{", b"[")):
                documents[path] = content.read(member.size)
    layers |= {alias: layers[name] for alias, name in aliases.items() if name in layers}
    if images := _listed_images(documents):
        return _assemble(images, layers, cpu)
    if layers:
        raise DamagedError("has layers but no manifest of an image")
    return own_files.tree


def _assemble(images: list[_Listed], layers: Mapping[str, Layer], cpu: str | None) -> SavedImage:
    whole = [image for image in images if layers.keys() >= set(image.layers)]  # Other platforms were never pulled.
    by_cpu = {image.cpu: image for image in reversed(whole or images)}
    chosen = by_cpu[choose_cpu(by_cpu, cpu)]
    if len(rivals := {image for image in images if image.cpu == chosen.cpu}) > 1:
        raise DamagedError(f"holds {len(rivals)} images, and can be read only with exactly one")
    tree = Tree()
    for name in chosen.layers:
        if name not in layers:
            raise DamagedError(f"lacks its layer {name!r}")
        layers[name].lay_over(tree)
    return SavedImage(tree, chosen.config, tuple(sorted(filter(None, by_cpu))))


def _listed_images(documents: Mapping[str, bytes]) -> list[_Listed]:
    """List the images in an archive. Docker's manifest has one platform of each, so the OCI index adds the rest."""
    try:
        dockers = list(_in_dockers_list(documents))
        is_oci = b'"manifests"' in documents.get("index.json", b"")
        indexed = _in_index("index.json", documents, set()) if is_oci else ()
        return dockers + [image for image in indexed if all(image.cpu != known.cpu for known in dockers)]
    except MalformedError as error:
        raise DamagedError(str(error)) from error
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise DamagedError(f"has a corrupt manifest: {error}") from error


def _in_dockers_list(documents: Mapping[str, bytes]) -> Iterator[_Listed]:
    listed = json.loads(documents.get("manifest.json", b"[]"))
    if isinstance(listed, list) and listed and "Layers" in listed[0]:
        for image in listed:
            yield _Listed(tuple(map(inside, image["Layers"] or ())), _config(image.get("Config", ""), documents))


def _in_index(name: str, documents: Mapping[str, bytes], seen: set[str]) -> Iterator[_Listed]:
    manifest = Manifest.parse(documents[name])
    if manifest.config and manifest.is_image:
        yield _Listed(tuple(map(_blob_name, manifest.layers)), _config(_blob_name(manifest.config), documents))
    for entry in map(_blob_name, manifest.entries):
        if entry in documents and entry not in seen:
            seen.add(entry)
            yield from _in_index(entry, documents, seen)


def _config(name: str, documents: Mapping[str, bytes]) -> ImageConfig | None:
    return ImageConfig.parse(documents[name]) if name in documents else None


def _blob_name(blob: Descriptor) -> str:
    return "blobs/" + blob.digest.replace(":", "/")
