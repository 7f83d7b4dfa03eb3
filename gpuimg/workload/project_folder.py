"""Mounting a project's folder over the image's copy, with the data that its links lead to."""

import os
import posixpath
import shlex
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path, PurePosixPath

from gpuimg.findings import Finding
from gpuimg.image.plan.project import git
from gpuimg.image.plan.project.credentials import is_private
from gpuimg.image.plan.project.files import is_environment_or_cache
from gpuimg.text.values import Mount

WORKSPACE = "/workspace"

# Links such as datasets/coco/train2017 lie near the top, and a data set has too many files to look at each.
_DEEPEST_LINK = 3
_ENTRIES_OF_A_FOLDER, _ENTRIES = 1000, 20_000
_MOST_LINKS = 32
_SYSTEM_FOLDERS = (
    *("/bin", "/boot", "/dev", "/etc", "/lib", "/lib64", "/proc", "/run", "/sbin", "/sys", "/usr", "/var"),
    *("/home/app", "/opt/built", "/opt/venv", WORKSPACE),
)


def project_mounts(folder: Path, given: Sequence[Mount]) -> list[Mount]:
    """List the mounts for a project's folder and its linked data, except where the user has `given` one."""
    taken = [mount.target for mount in given]
    if WORKSPACE in taken:
        return []
    linked = {mount.target: mount for mount in _linked_data(folder.resolve())}
    free = [it for it in linked.values() if not any(map(PurePosixPath(it.target).is_relative_to, taken))]
    return [Mount(str(folder), WORKSPACE), *free[:_MOST_LINKS]]


def linked_data_findings(mounts: Sequence[Mount]) -> Iterator[Finding]:
    if linked := [mount for mount in mounts if mount.target != WORKSPACE]:
        cause = f"Links in the project lead to {', '.join(it.source for it in linked)}, which it may read too."
        volume = shlex.quote(f"{linked[0].source}:{linked[0].target}")
        yield Finding("linked-data", "info", cause, f"To let it write there, add: -v {volume}")


def _linked_data(folder: Path) -> Iterator[Mount]:
    """Mount the targets of the folder's untracked links. A tracked link came with the project, and is not trusted."""
    links = [link for link in _links(folder) if _leads_to_data(link, folder)]
    for link in git.untracked_among(links):
        target = posixpath.normpath(WORKSPACE / link.parent.relative_to(folder) / link.readlink())
        if not _is_system_path(PurePosixPath(target)):
            yield Mount(str(link.resolve()), target, read_only=True)


def _links(top: Path) -> Iterator[Path]:
    folders = deque([(top, 1)])
    seen = 0
    while folders and seen < _ENTRIES:
        folder, depth = folders.popleft()
        with suppress(OSError), os.scandir(folder) as scan:
            entries = sorted(islice(scan, _ENTRIES_OF_A_FOLDER), key=lambda entry: entry.name)
            seen += len(entries)
            if is_environment_or_cache(folder):
                continue
            yield from (Path(entry) for entry in entries if entry.is_symlink())
            inner = (it for it in entries if it.is_dir(follow_symlinks=False) and not it.name.startswith("."))
            folders += [(Path(entry), depth + 1) for entry in inner if depth < _DEEPEST_LINK]


def _leads_to_data(link: Path, folder: Path) -> bool:
    target = Path(os.path.realpath(link))
    if target.is_relative_to(folder) or not (os.path.isdir(target) or os.path.isfile(target)):  # noqa: PTH112, PTH113
        return False
    holds_more = any(it.is_relative_to(target) for it in (folder, Path.home()))
    is_hidden = any(part.startswith(".") for part in target.parts)
    return not (holds_more or is_hidden or _is_system_path(PurePosixPath(target)) or is_private(target))


def _is_system_path(path: PurePosixPath) -> bool:
    return any(path.is_relative_to(it) or PurePosixPath(it).is_relative_to(path) for it in _SYSTEM_FOLDERS)
