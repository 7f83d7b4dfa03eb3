"""Copying what a container wrote in its working folder to this machine."""

import os
import posixpath
import re
import shutil
import tarfile
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath

import platformdirs

from gpuimg import labels
from gpuimg.engine.client import Container, Engine
from gpuimg.errors import GpuimgError

_ROOT = PurePosixPath("/")
# An image without a working folder starts in /. What it writes in these is the system's, or a cache.
_SYSTEM_FOLDERS = {"bin", "dev", "etc", "home", "lib", "lib64", "opt", "proc", "root", "run", "sbin", "sys", "tmp"}
_SYSTEM_FOLDERS |= {"usr", "var"}
_MOST_REQUESTS_FOR_A_FOLDER = 32
_MOST_SINGLE_FILES = 1000  # Each takes the engine about 25 ms.

_Changes = Mapping[PurePosixPath, bool]  # whether each path is new


def save_working_folder(engine: Engine, container: Container) -> Path | None:
    """Copy the files that an ended container added or changed there to a new folder. Return it, if there were any."""
    changes = {PurePosixPath(path): is_new for path, is_new in engine.changes(container.id).items()}
    workdir = _real_workdir(engine, container, changes)
    written = {path: is_new for path, is_new in changes.items() if _is_output(path, workdir, container)}
    if not written:
        return None
    copy = _Copy(container, workdir, written)
    try:
        try:
            copy.fetch_changes(engine)
        except GpuimgError:  # The engine cannot archive single files once a mounted folder has moved.
            copy.search_export(engine)
    except BaseException as error:
        copy.delete()
        if isinstance(error, OSError | tarfile.TarError):
            raise GpuimgError(f"{error}.") from error
        raise
    return copy.folder


def _real_workdir(engine: Engine, container: Container, changes: _Changes) -> PurePosixPath:
    """Resolve a working folder that is a symbolic link, since the engine lists changes by their real paths."""
    workdir = PurePosixPath(container.workdir)
    if workdir == _ROOT or workdir in changes or not changes or _is_in_mount(workdir, container):
        return workdir
    with suppress(GpuimgError), engine.archive(container.id, str(workdir)) as tar:
        if (first := tar.next()) and first.issym():
            return PurePosixPath(posixpath.normpath(workdir.parent / first.linkname))
    return workdir


def _is_output(path: PurePosixPath, workdir: PurePosixPath, container: Container) -> bool:
    if workdir not in path.parents or "__pycache__" in path.parts or _is_in_mount(path, container):
        return False
    return workdir != _ROOT or path.parts[1] not in _SYSTEM_FOLDERS


def _is_in_mount(path: PurePosixPath, container: Container) -> bool:
    return any(path.is_relative_to(mount) for mount in container.mounts)


def _as_listed(path: PurePosixPath) -> PurePosixPath:
    """Spell a path as the engine's list of changes does, with U+FFFD for each byte that is not UTF-8."""
    return PurePosixPath(re.sub("[\udc80-\udcff]", "\ufffd", str(path)))


class _Copy:
    """A copy of a container's changed files, in a private folder that is created with the first of them."""

    def __init__(self, container: Container, workdir: PurePosixPath, written: _Changes) -> None:
        self._container, self._workdir, self._written = container, workdir, written
        self._children: dict[PurePosixPath, list[PurePosixPath]] = defaultdict(list)
        for path in written:
            self._children[path.parent].append(path)
        self._missing = {path for path in written if path not in self._children}
        self.folder: Path | None = None

    def fetch_changes(self, engine: Engine) -> None:
        for path in self._whole_folders(self._workdir):
            with engine.archive(self._container.id, str(path)) as tar:
                self._take_from(tar, path.parent)
        if len(self._missing) > _MOST_SINGLE_FILES:
            self.search_export(engine)
        for path in sorted(self._missing):
            with engine.archive(self._container.id, str(path)) as tar:
                if member := tar.next():  # A folder's other members came with the image.
                    self._take(tar, member, path)

    def search_export(self, engine: Engine) -> None:
        with (
            engine.export_container(self._container.id, self._container.name) as stream,
            tarfile.open(fileobj=stream, mode="r|") as tar,
        ):
            self._take_from(tar, _ROOT)
        if self._missing:
            raise GpuimgError(f"The engine does not hand out {min(self._missing)}.")

    def delete(self) -> None:
        if self.folder:
            shutil.rmtree(self.folder, ignore_errors=True)

    def _whole_folders(self, folder: PurePosixPath) -> Iterator[PurePosixPath]:
        """List the folders to fetch as one archive: new or crowded ones with no mount inside."""
        children = self._children.get(folder, [])
        has_mount = any(PurePosixPath(mount).is_relative_to(folder) for mount in self._container.mounts)
        is_worth_it = self._written.get(folder) or len(children) > _MOST_REQUESTS_FOR_A_FOLDER
        if children and is_worth_it and not has_mount and folder != _ROOT:
            yield folder
        else:
            for child in children:
                yield from self._whole_folders(child)

    def _take_from(self, tar: tarfile.TarFile, parent: PurePosixPath) -> None:
        wanted = set(self._missing)
        for member in tar:
            path = parent / member.name
            original = parent / member.linkname
            if _as_listed(path) not in wanted:
                continue
            if not member.islnk():
                self._take(tar, member, path)
            elif original in self._written and original not in self._missing:
                self._place_for(path).hardlink_to(self._place_for(original))
                self._missing.discard(_as_listed(path))

    def _take(self, tar: tarfile.TarFile, member: tarfile.TarInfo, path: PurePosixPath) -> None:
        if member.issym():
            self._place_for(path).symlink_to(member.linkname)
        elif member.isfile() and (content := tar.extractfile(member)):
            place = self._place_for(path)
            with place.open("wb") as file:
                shutil.copyfileobj(content, file)
            place.chmod(member.mode & 0o777 | 0o600)
            os.utime(place, (member.mtime, member.mtime))
        self._missing.discard(_as_listed(path))

    def _place_for(self, path: PurePosixPath) -> Path:
        if not self.folder:
            parent = platformdirs.user_data_path("gpuimg-saved") / self._container.labels[labels.NAME]
            parent.mkdir(parents=True, exist_ok=True)
            self.folder = Path(tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=parent))
        place = self.folder / path.relative_to(self._workdir)
        place.parent.mkdir(parents=True, exist_ok=True)
        return place
