"""Reading one tar archive of files: a layer of an image, or all the files of a container."""

import posixpath
from contextlib import closing
from functools import partial
from tarfile import TarInfo

from gpuimg.kernels import roles
from gpuimg.kernels.elf import HEADER_SIZE
from gpuimg.kernels.linkage import is_shared_library
from gpuimg.kernels.streams import Stream, UnpackLimit, inside, members
from gpuimg.kernels.tree import Layer, Spool

_WHITEOUT, _OPAQUE = ".wh.", ".wh..wh..opq"


def read_layer(stream: Stream, limit: UnpackLimit | None) -> Layer:
    layer = Layer()
    with closing(Spool()) as spool:
        for member, content in members(stream, limit):
            add_member(layer, member, content, spool)
    return layer


def add_member(layer: Layer, member: TarInfo, content: Stream, spool: Spool, *, in_image: bool = True) -> None:
    path = inside(member.name)
    folder, _, name = path.rpartition("/")
    if name.startswith(_WHITEOUT):
        layer.hides.add(folder if name == _OPAQUE else posixpath.join(folder, name.removeprefix(_WHITEOUT)))
        return
    if member.isdir():
        return
    if member.islnk():
        original = inside(member.linkname)
        layer.tree.copy(original, path, layer.tree)
        if original not in layer.hides:
            layer.links_down[path] = original
    elif member.issym():
        layer.tree.add_symlink(path, member.linkname)
        target = posixpath.normpath(posixpath.join(folder, member.linkname))
        leaves = target.startswith("../") or (target.startswith("/") and not in_image)
        if leaves and roles.may_hide_main(path):
            layer.tree.skip(path, f"is a link that leaves the archive, to {member.linkname}")
    elif member.issparse():
        if is_shared_library(path):
            layer.tree.skip(path, "is stored as a sparse file, which cannot be read")
    elif member.isreg():
        head = content.read(HEADER_SIZE)
        layer.tree.add(path, head, partial(spool.hold, head, content.read, member.size))
    layer.hides.add(path)
