"""The files of a folder that go into a build: those that its owner would commit."""

import os
import shlex
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from itertools import islice
from pathlib import Path

from gpuimg.engine.sif import is_written_image
from gpuimg.errors import InputError
from gpuimg.image.plan.project import git
from gpuimg.image.plan.project.credentials import is_private, left_out_warning
from gpuimg.image.plan.project.dockerignore import DockerIgnore

MAX_FILES = 100_000
LARGE_BYTES = 100 * 10**6

_NEVER = (".git", ".venv", "__pycache__", ".env.example", ".env.sample", ".env.template")
_MARKS_OF_ENVIRONMENTS_AND_CACHES = ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG")
# What `git describe` reads. The rest of .git, above all its config, may hold a login.
_HISTORY = ("HEAD", "index", "sharedindex.*", "packed-refs", "shallow", "refs/**/*", "objects/**/*")


@dataclass(frozen=True)
class FileSet:
    folder: Path
    names: tuple[str, ...]  # relative and sorted
    emptied: frozenset[str] = frozenset()  # those of them that go in without their content
    private: tuple[str, ...] = ()  # credentials that were left out, although no ignore file names them

    def link_target(self, name: str) -> str | None:
        """Where a link within the folder leads, from the link. For any other name the content goes in."""
        path = self.folder / name
        if path.is_symlink() and (target := _resolved(path)).is_relative_to(self.folder):
            return os.path.relpath(target, path.parent)
        return None

    @cached_property
    def digest(self) -> str:
        """A digest of the names, the contents and which files are executable."""
        digest = sha256()
        for name in self.names:
            target = self.link_target(name)
            content = sha256(b"link" + os.fsencode(target)).digest() if target else _file_digest(self.folder / name)
            digest.update(os.fsencode(name) + b"\0" + content)
        return digest.hexdigest()

    @property
    def ignore_list(self) -> str:
        """The file in which to name what should stay out."""
        return ".dockerignore" if (self.folder / ".dockerignore").exists() else ".gitignore"

    def warnings(self) -> Iterator[str]:
        if self.private:
            yield f"{left_out_warning(self.folder, self.private)} Mount with -v what the program needs."
        if large := self.size_warning():
            yield large

    def size_warning(self) -> str | None:
        sizes: Counter[str] = Counter()
        for name in self.names:
            sizes[name.partition("/")[0]] += 0 if self.link_target(name) else (self.folder / name).stat().st_size
        if sizes.total() < LARGE_BYTES:
            return None
        largest = ", ".join(f"{name} ({size / 1e6:,.0f} MB)" for name, size in sizes.most_common(3) if size >= 1e6)
        return (
            f"{sizes.total() / 1e6:,.0f} MB of {self.folder} go into the build: {largest or 'many small files'}. "
            f"List data and outputs in {self.ignore_list}, and mount them with -v."
        )


def choose_files(folder: Path, *, with_git: bool = False) -> FileSet:
    """List what both git and .dockerignore let through, without credentials, environments, caches and images."""
    walk = _Walk(folder, with_git)
    try:
        listing = git.list_folder(folder)
        walk.check_submodules(listing.top or folder, listing)
        names = sorted(islice(walk.below(folder, "", listing), MAX_FILES + 1))
    except OSError as error:
        raise _unreadable(error) from error
    if len(names) > MAX_FILES:
        problem = f"{folder} has more than the {MAX_FILES:,} files that a build takes."
        raise InputError(problem, "Check that it is the right folder, and list its data in .dockerignore.")
    return FileSet(folder, tuple(names), private=tuple(sorted(walk.private)))


def is_environment_or_cache(folder: Path) -> bool:
    return any((folder / mark).exists() for mark in _MARKS_OF_ENVIRONMENTS_AND_CACHES)


class _Walk:
    """One pass over a folder. A `name` is a path in the build, and a `path` is where that is on disk."""

    def __init__(self, top: Path, with_git: bool) -> None:
        self._top, self._with_git = top, with_git
        self._dockerignore = DockerIgnore(top)
        self._open_folders: list[Path] = []
        self.private: list[str] = []

    def below(self, folder: Path, prefix: str, listing: git.Listing, *, brought_back: bool = False) -> Iterator[str]:
        """Yield the names in a folder. `brought_back` says that git ignores it, and .dockerignore overrules that."""
        self._open_folders.append(folder)
        for path in folder.iterdir():
            if path.name == ".git" and self._with_git:
                yield from (f"{prefix}{file.relative_to(folder)}" for file in _history(path))
            elif path.name not in _NEVER and not is_written_image(path):
                yield from self._visit(path, prefix + path.name, listing, brought_back)
        self._open_folders.pop()

    def check_submodules(self, folder: Path, listing: git.Listing) -> None:
        """Refuse an empty submodule of this folder that the build would get."""
        inside = (path for path in git.empty_submodules(folder) if path.is_relative_to(self._top))
        names = (path.relative_to(self._top).as_posix() for path in inside)
        if not (empty := [name for name in names if not self._dockerignore.ignores(name)]):
            return
        fill = f"Run: git -C {shlex.quote(str(folder))} submodule update --init --recursive --checkout"
        if listing.top != folder:
            fill = "An archive lacks its submodules. Get the project with: git clone --recursive URL"
        raise InputError(
            f"{self._top} has an empty submodule: {', '.join(empty)}.",
            f"{fill}\nIf the project can do without one, add it to .dockerignore.",
        )

    def _visit(self, path: Path, name: str, listing: git.Listing, brought_back: bool) -> Iterator[str]:
        is_listed = path in listing
        brought_back = not is_listed and (brought_back or self._dockerignore.brings_back(name))
        is_wanted = (is_listed or brought_back) and not self._dockerignore.ignores(name)
        is_folder = not path.is_symlink() and path.is_dir()
        if not (is_wanted or (is_folder and self._dockerignore.may_have_exception_below(name))):
            return
        if path.is_dir() and is_environment_or_cache(path):
            return
        if is_private(path):
            self.private += [name] if is_wanted else []
        elif is_folder:
            has_own_list = path in listing.entries and path not in listing.folders
            listing = git.list_folder(path) if has_own_list else listing
            self.check_submodules(path, listing)
            yield from self.below(path, f"{name}/", listing, brought_back=brought_back)
        elif path.is_symlink() and not _resolved(path).is_relative_to(self._top):
            yield from self._follow(path, name, listing.top)
        elif path.is_symlink() or path.is_file():
            yield name

    def _follow(self, link: Path, name: str, repository: Path | None) -> Iterator[str]:
        """Yield what a link out of the folder leads to, if the same repository would commit that."""
        target = _resolved(link)
        if not os.path.lexists(target):  # A container leaves such links, to files of its own.
            return
        is_loop = any(folder.is_relative_to(target) for folder in self._open_folders)
        is_near = repository and target.is_relative_to(repository) and not is_loop
        listing = git.list_in_repository(target.parent) if is_near else None
        if not listing or target not in listing:
            problem = f"{self._top / name} is a link out of the folder, to {target}, which the image would lack."
            raise InputError(problem, f"Copy it in. Or add /{name} to .dockerignore, and mount it with -v.")
        if any(is_private(parent) for parent in target.parents if listing.top in parent.parents):
            self.private.append(name)
        else:
            yield from self._visit(target, name, listing, brought_back=False)


def _history(git_folder: Path) -> Iterator[Path]:
    """Yield the files from which git tells the version of a repository and of its submodules."""
    if git_folder.is_file():  # It points to a submodule's folder.
        yield git_folder
        return
    of_submodules = [refs.parent for refs in git_folder.glob("modules/**/refs") if (refs.parent / "objects").is_dir()]
    for folder in (git_folder, *of_submodules):
        yield from (path for pattern in _HISTORY for path in folder.glob(pattern) if path.is_file())


def _resolved(path: Path) -> Path:
    return Path(os.path.realpath(path))  # Path.resolve raises for a loop.


def _file_digest(path: Path) -> bytes:
    digest = sha256(b"program" if os.access(path, os.X_OK) else b"file")
    try:
        with path.open("rb") as file:
            while block := file.read(2**20):
                digest.update(block)
    except OSError as error:
        raise _unreadable(error) from error
    return digest.digest()


def _unreadable(error: OSError) -> InputError:
    return InputError(f"Cannot read {error.filename}: {error.strerror}.", "Make it readable, or list it in .gitignore.")
