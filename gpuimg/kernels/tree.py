"""Collecting the GPU code and the linkage of many files, from a disk or from an archive."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from io import FileIO
from pathlib import Path
from typing import IO

from gpuimg.errors import GpuimgError
from gpuimg.kernels import roles
from gpuimg.kernels.binary import read_binary
from gpuimg.kernels.elf import HEADER_SIZE, is_host_binary
from gpuimg.kernels.loading.check import check_loading
from gpuimg.kernels.loading.clues import Clue, Symlink, read_clue
from gpuimg.kernels.loading.system import ImageFiles
from gpuimg.kernels.region import Region
from gpuimg.kernels.report import DamagedError, Library, Report, Skipped, escaped
from gpuimg.text.sizes import MIB

_COMPAT_DRIVER = re.compile(r"/compat/(?:lib[^/]*/)?libcuda\.so\.([0-9]{3,4}(?:\.[0-9]{1,4}){1,2})$")


@dataclass
class Tree:
    """The facts about each relevant file, by path."""

    files: dict[str, Library | Skipped] = field(default_factory=dict)
    compat_drivers: dict[str, str] = field(default_factory=dict)
    clues: dict[str, Clue] = field(default_factory=dict)  # for the load check

    def add(self, path: str, head: bytes, whole: Callable[[], Region]) -> None:
        """Read a file, given its first HEADER_SIZE bytes. `whole` is called only if more is needed."""
        self.remove(path)
        if match := _COMPAT_DRIVER.search(path):
            self.compat_drivers[path] = match[1]
        elif is_host_binary(head):
            self._add_binary(path, whole())
        elif roles.is_main(path):
            self.skip(path, "is no Linux library" if any(head) else "is empty")
        elif clue := read_clue(path, whole):
            self.clues[path] = clue

    def _add_binary(self, path: str, file: Region) -> None:
        try:
            library, linkage = read_binary(file, path)
        except DamagedError as error:
            self.skip(path, str(error))
            return
        if library:
            self.files[path] = library
        if linkage:
            self.clues[path] = linkage

    def add_file(self, path: str, entry: os.DirEntry[str]) -> None:
        """Read a file that lies on a disk."""
        with FileIO(entry) as file:
            self.add(path, file.read(HEADER_SIZE), lambda: Region(file.fileno(), 0, entry.stat().st_size))

    def add_symlink(self, path: str, target: str) -> None:
        self.remove(path)
        if not path.startswith("usr/share/"):  # It has thousands, and none leads to a library.
            self.clues[path] = Symlink(target)

    def skip(self, path: str, reason: str) -> None:
        self.files[path] = Skipped(path, escaped(reason))

    def copy(self, original: str, path: str, source: Tree) -> None:
        """Add a hard link to the file `original` of `source`."""
        found, clue = source.files.get(original), source.clues.get(original)
        self.remove(path)
        if found:
            self.files[path] = replace(found, path=path)
        if clue:
            self.clues[path] = clue

    def remove(self, path: str) -> None:
        self.files.pop(path, None)
        self.compat_drivers.pop(path, None)
        self.clues.pop(path, None)

    def update(self, other: Tree) -> None:
        self.files.update(other.files)
        self.compat_drivers.update(other.compat_drivers)
        self.clues.update(other.clues)

    def report(self, library_path: str = "") -> Report:
        """The report on these files as an image with this LD_LIBRARY_PATH."""
        return self.report_among(ImageFiles(self.clues, library_path))

    def report_among(self, surroundings: ImageFiles) -> Report:
        found = [replace(self.files[path], path=escaped(path)) for path in sorted(self.files)]
        return Report(
            tuple(entry for entry in found if isinstance(entry, Library)),
            tuple(entry for entry in found if isinstance(entry, Skipped)),
            max(self.compat_drivers.values(), key=lambda version: [*map(int, version.split("."))], default=""),
            check_loading(surroundings, {path for path, entry in self.files.items() if isinstance(entry, Library)}),
            escaped(self._cpu_torch()),
        )

    def _cpu_torch(self) -> str:
        installed = [
            path for path in sorted(self.clues) if not roles.is_in_package_cache(path) and "/libtorch_c" in path
        ]
        if any("/libtorch_cuda" in path for path in installed):
            return ""
        return next((path for path in installed if path.endswith("/libtorch_cpu.so")), "")


def read_root() -> Tree:
    """The files of the image that this process runs in, as an export of it would give them."""
    tree = Tree()
    device = Path("/").stat().st_dev
    pending = ["/"]
    while pending:
        for entry in os.scandir(pending.pop()):
            if entry.is_symlink():
                tree.add_symlink(entry.path[1:], os.readlink(entry))  # noqa: PTH115  (Python 3.8)
            elif entry.is_file():
                tree.add_file(entry.path[1:], entry)
            elif entry.is_dir() and entry.stat().st_dev == device:  # Not /proc or a mount.
                pending.append(entry.path)
    return tree


@dataclass
class Layer:
    """What one layer of an image changes."""

    tree: Tree = field(default_factory=Tree)
    hides: set[str] = field(default_factory=set)  # what it replaces or deletes in the layers below, with all under it
    links_down: dict[str, str] = field(default_factory=dict)  # hard links to files of those layers

    def lay_over(self, below: Tree) -> None:
        linked = Tree()
        for path, original in self.links_down.items():
            linked.copy(original, path, below)
        paths = {*below.files, *below.compat_drivers, *below.clues}
        folders = {path.rpartition("/")[0] for path in paths}
        hidden_folders = {folder for folder in folders if self._hides_folder(folder)}
        for path in paths:
            if path in self.hides or path.rpartition("/")[0] in hidden_folders:
                below.remove(path)
        below.update(self.tree)
        below.update(linked)

    def _hides_folder(self, folder: str) -> bool:
        parts = folder.split("/")
        return any("/".join(parts[:depth]) in self.hides for depth in range(len(parts) + 1))


class Spool:
    """A nameless temporary file that holds one binary at a time.

    ELF keeps its table of contents at the end, so a binary cannot be read as it streams past.
    """

    def __init__(self) -> None:
        self._file: IO[bytes] = tempfile.TemporaryFile()  # noqa: SIM115

    def close(self) -> None:
        with suppress(OSError):  # A full disk has been reported already.
            self._file.close()

    def hold(self, head: bytes, read: Callable[[int], bytes], size: int) -> Region:
        """Store a file of `size` bytes, of which `head` has been read already."""
        self._file.seek(0)
        chunk = head
        left = size - len(head)
        while chunk:
            self._write(chunk)
            chunk = read(min(left, MIB // 4)) if left else b""
            left -= len(chunk)
        if left:
            raise DamagedError("is cut short")
        return Region(self._file.fileno(), 0, size)

    def _write(self, chunk: bytes) -> None:
        try:
            self._file.write(chunk)
            self._file.flush()
        except OSError as error:
            problem = f"Cannot write to {tempfile.gettempdir()}: {error.strerror}."
            raise GpuimgError(problem, "Set TMPDIR to a folder with room for the largest library.") from error
