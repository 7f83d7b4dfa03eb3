"""Asking git which of a folder's files it tracks or would add."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from gpuimg.errors import GpuimgError, InputError
from gpuimg.text.files import decode, read_text

# Inside a git hook, these point at the hook's repository.
_OTHER_REPOSITORY = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")
# With no protocol allowed, a partial clone cannot run its ssh command to fetch a missing .gitignore.
_ENVIRONMENT = {"LC_ALL": "C", "GIT_ALLOW_PROTOCOL": "none"}
_NOT_IGNORED = ("ls-files", "-z", "--cached", "--others", "--exclude-standard")


@dataclass(frozen=True)
class Listing:
    """Git's list for a folder. A repository within it is one entry, and has a list of its own."""

    entries: frozenset[Path]
    top: Path | None = None  # of the repository

    @cached_property
    def folders(self) -> frozenset[Path]:
        """The folders that have an entry somewhere below them."""
        nearest = {entry.parent for entry in self.entries}
        return frozenset(nearest).union(*(folder.parents for folder in nearest))

    def __contains__(self, path: Path) -> bool:
        return path in self.entries or path in self.folders


def list_folder(folder: Path) -> Listing:
    """List a folder. One that is in no repository, or that its repository ignores whole, is listed as a new one."""
    if not shutil.which("git"):
        return _list_without_git(folder)
    if listing := list_in_repository(folder):
        return listing
    with _new_repository(folder) as (options, _):
        entries = _paths(folder, *options, *_NOT_IGNORED)
    return Listing(entries - _missed_by_git(folder, entries, folder))


def list_in_repository(folder: Path) -> Listing | None:
    """List a folder, or return None if no repository has any of its files."""
    try:
        top = Path(run_git(folder, "rev-parse", "--show-toplevel").removesuffix("\n"))
    except InputError as error:
        if "fatal: not a git repository" in error.problem:
            return None
        raise
    entries = _paths(folder, *_NOT_IGNORED) - {folder}  # A submodule that is not checked out lists itself.
    return Listing(entries - _missed_by_git(folder, entries, top), top) if entries else None


def untracked_among(paths: Collection[Path]) -> list[Path]:
    """List those of these paths that lie in a repository which does not track them."""
    if not shutil.which("git"):
        return []
    in_repositories = [path for path in paths if any((it / ".git").exists() for it in path.parents)]
    parents = {path.parent for path in in_repositories}
    tracked = {path for parent in parents for path in _paths(parent, "ls-files", "-z", "--cached")}
    return [path for path in in_repositories if path not in tracked]


def empty_submodules(folder: Path) -> list[Path]:
    """List the folders that the .gitmodules of this one names, and that hold nothing."""
    if not (folder / ".gitmodules").is_file() or not shutil.which("git"):
        return []
    with _new_repository(folder) as (_, repository):
        settings = repository / "submodules"
        settings.write_text(read_text(folder / ".gitmodules", "list of submodules"), encoding="utf-8")
        listed = run_git(folder, "config", "-z", "--list", f"--file={settings}")
    entries = (entry.partition("\n") for entry in listed.split("\0"))
    paths = [folder / value for key, _, value in entries if key.endswith(".path")]
    return [path for path in paths if path.is_dir() and not any(path.iterdir())]


def _list_without_git(folder: Path) -> Listing:
    """Without git, only a folder that has no rules of git's can be listed. Each of its subfolders is an entry."""
    for rules in (folder / ".gitignore", *(parent / ".git" for parent in (folder, *folder.parents))):
        if rules.exists():
            problem = f"git is not installed, and {rules} decides which files go into the build."
            raise GpuimgError(problem, "Install git.")
    return Listing(frozenset(folder.iterdir()))


def _missed_by_git(folder: Path, entries: Iterable[Path], top: Path) -> frozenset[Path]:
    """List what is named in each .gitignore that git cannot read."""
    above = [parent / ".gitignore" for parent in (folder, *folder.parents) if parent.is_relative_to(top)]
    missed: set[Path] = set()
    for file in {*above, *(entry for entry in entries if entry.name == ".gitignore")}:
        if file.is_file() and not _suits_git(file):
            with _new_repository(file.parent) as (options, repository):
                patterns = repository / "patterns"
                patterns.write_text(read_text(file, "list of ignored files"), encoding="utf-8")
                ignored = ("ls-files", "-z", "--others", "--ignored", f"--exclude-from={patterns}")
                missed |= _paths(max(folder, file.parent), *options, *ignored)
    return frozenset(missed)


def _suits_git(file: Path) -> bool:
    """Whether git can read this .gitignore: it is no link, is in UTF-8, and ends its lines with line feeds."""
    text, encoding = decode(file.read_bytes())
    return not file.is_symlink() and encoding == "utf-8" and "\r" not in text.replace("\r\n", "")


@contextmanager
def _new_repository(work_tree: Path) -> Iterator[tuple[list[str], Path]]:
    """Yield git's options for an empty repository of `work_tree`, and the temporary folder that holds it."""
    with tempfile.TemporaryDirectory() as repository:
        run_git(Path(repository), "init", "--bare", "--template=")
        yield [f"--git-dir={repository}", f"--work-tree={work_tree}"], Path(repository)


def _paths(folder: Path, *arguments: str) -> frozenset[Path]:
    return frozenset(folder / name for name in run_git(folder, *arguments).split("\0") if name)


def own_environment() -> dict[str, str]:
    """The user's variables, without those that would point git at another repository."""
    return {name: value for name, value in os.environ.items() if name not in _OTHER_REPOSITORY}


def run_git(folder: Path, *arguments: str) -> str:
    """Run git in a folder, without any program that its repository's settings name."""
    environment = own_environment() | _ENVIRONMENT
    command = ["git", "-c", "core.fsmonitor=", *arguments]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, check=False)
    if done.returncode:
        problem = f"git cannot list the files of {folder}: {os.fsdecode(done.stderr).strip()}"
        raise InputError(problem, "Make `git status` work there, or build a copy of the folder that has no .git.")
    return os.fsdecode(done.stdout)
