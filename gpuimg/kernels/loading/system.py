"""The file system in which the load check looks for libraries: an image's, or this machine's."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from io import FileIO
from pathlib import Path

from gpuimg.kernels.elf import HEADER_SIZE, Elf, is_host_binary
from gpuimg.kernels.linkage import Linkage, read_linkage
from gpuimg.kernels.loading.clues import LOADER_CACHE, Clue, LoaderCache, Symlink, loader_cache
from gpuimg.kernels.region import Region
from gpuimg.kernels.report import DamagedError

_MULTIARCH = ("x86_64-linux-gnu", "aarch64-linux-gnu", "powerpc64le-linux-gnu")
_DEFAULT_FOLDERS = (
    *(f"{lib}/{triplet}" for triplet in _MULTIARCH for lib in ("/lib", "/usr/lib")),
    *("/lib64", "/usr/lib64", "/lib", "/usr/lib"),
)
_MOST_LINKS = 40  # as in Linux


@dataclass(frozen=True, eq=False)
class SharedLibrary:
    path: str  # absolute, and as it was found: the loader does not resolve $ORIGIN through a link
    linkage: Linkage

    @property
    def name(self) -> str:
        return posixpath.basename(self.path)


class ImageFiles:
    """The inspected files, treated as a whole file system. Paths are absolute."""

    top = "/"  # where the files that were read lie

    def __init__(self, clues: Mapping[str, Clue], library_path: str = "") -> None:
        self.clues = clues
        self.library_path = [folder for folder in library_path.split(":") if folder.startswith("/")]
        self._found: dict[str, SharedLibrary | None] = {}

    def find(self, name: str, folders: Iterable[str], cpu: str) -> SharedLibrary | None:
        """The first library of that name in the folders. Like the loader, it passes over those for another CPU."""
        libraries = (self.library(posixpath.join(folder, name)) for folder in folders)
        return next((library for library in libraries if library and library.linkage.cpu == cpu), None)

    def library(self, path: str) -> SharedLibrary | None:
        if path not in self._found:
            linkage = self._linkage(self.real_path(path))
            folder, name = posixpath.split(path)
            self._found[path] = SharedLibrary(f"{self.real_path(folder)}/{name}", linkage) if linkage else None
        return self._found[path]

    @cached_property
    def system_folders(self) -> Sequence[str]:
        """The folders that the loader searches last: those in its cache, then its defaults."""
        cache = self._loader_cache()
        return list(dict.fromkeys(map(self.real_path, (*(cache.folders if cache else ()), *_DEFAULT_FOLDERS))))

    def has_system(self, cpu: str | None = None) -> bool:
        """Whether the files include glibc. If not, a program would also see system files that are unknown here."""
        copies = filter(None, (self.library(f"{folder}/libc.so.6") for folder in self.system_folders))
        return any(cpu in (None, libc.linkage.cpu) for libc in copies)

    def real_path(self, path: str) -> str:
        resolved: list[str] = []
        pending = path.split("/")[::-1]
        links = 0
        while pending:
            part = pending.pop()
            if part == "..":
                del resolved[-1:]
            elif part not in ("", "."):
                resolved.append(part)
                link = self.clues.get("/".join(resolved))
                if isinstance(link, Symlink) and links < _MOST_LINKS:
                    links += 1
                    resolved = [] if link.target.startswith("/") else resolved[:-1]
                    pending += link.target.split("/")[::-1]
        return "/" + "/".join(resolved)

    def _linkage(self, real_path: str) -> Linkage | None:
        clue = self.clues.get(real_path[1:])
        return clue if isinstance(clue, Linkage) else None

    def _loader_cache(self) -> LoaderCache | None:
        clue = self.clues.get(LOADER_CACHE)
        return clue if isinstance(clue, LoaderCache) else None


class MachineFiles(ImageFiles):
    """The inspected files in the folder `top`, plus this machine's other files, which are read on demand."""

    def __init__(self, clues: Mapping[str, Clue], top: Path) -> None:
        super().__init__(clues, os.environ.get("LD_LIBRARY_PATH", ""))
        self.top = posixpath.join(top, "")

    def real_path(self, path: str) -> str:
        return os.path.realpath(path)

    def _linkage(self, real_path: str) -> Linkage | None:
        clue = self.clues.get(real_path[len(self.top) :]) if real_path.startswith(self.top) else None
        if isinstance(clue, Linkage):
            return clue
        with suppress(OSError, DamagedError):
            if Path(real_path).is_file():
                with FileIO(real_path) as file:
                    whole = Region(file.fileno(), 0, os.fstat(file.fileno()).st_size)
                    elf = Elf.read(whole) if is_host_binary(whole.head(HEADER_SIZE)) else None
                    return read_linkage(elf, posixpath.basename(real_path)) if elf else None
        return None

    def _loader_cache(self) -> LoaderCache | None:
        with suppress(OSError):
            return loader_cache(Path("/", LOADER_CACHE).read_bytes())
        return None
