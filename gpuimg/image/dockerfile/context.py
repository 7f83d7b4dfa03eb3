"""Writing a build context to a folder."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from gpuimg.errors import GpuimgError, InputError
from gpuimg.image.dockerfile.render import BuildContext
from gpuimg.image.plan.project.credentials import private_names_in
from gpuimg.image.plan.project.files import FileSet
from gpuimg.text.files import cache_folder, write_file

_OWN_MARK = b"# Written by gpuimg"
_WHEELS_STAGE = "prebuilt"  # A build reads only the wheels that its Dockerfile names.


def write_context(context: BuildContext, folder: Path) -> None:
    """Write the Dockerfile, its scripts and a copy of each local folder. Only gpuimg's own files are replaced."""
    dockerfile = folder / "Dockerfile"
    earlier = dockerfile.read_bytes() if dockerfile.is_file() else b""
    if earlier and _OWN_MARK not in earlier[:1000]:
        raise InputError(f"{dockerfile} was not written by gpuimg.", "Move it, or choose another folder.")
    sources: dict[str, Path | FileSet] = {**context.folders, **context.file_sets}
    if wheels := context.folders.get(_WHEELS_STAGE):
        sources[_WHEELS_STAGE] = FileSet(wheels, tuple(sorted(wheel.name for wheel in wheels.glob("*.whl"))))
    copies = {folder / name: it for name, it in sources.items() if (folder / name).resolve() != _folder_of(it)}
    for copy, source in copies.items():
        original = _folder_of(source)
        if folder.resolve().is_relative_to(original) or original.is_relative_to(copy.resolve()):
            raise InputError(f"{folder} overlaps {original}, which is to be copied into it.", "Choose another folder.")
    for written in (folder / "helpers", *copies):
        if written.exists() and f" {written.name}/ /".encode() not in earlier:
            raise InputError(f"{written} is in the way.", "Move it, or choose another folder.")
    write_file(dockerfile, context.short_dockerfile)
    for name, script in context.helpers.items():
        write_file(folder / "helpers" / name, script)
    for copy, source in copies.items():
        _copy(source, copy)


@contextmanager
def staged(context: BuildContext) -> Iterator[dict[str, Path]]:
    """Yield the folder that takes the place of each stage. Chosen files are copied for as long as the block runs."""
    with tempfile.TemporaryDirectory(dir=cache_folder("staged")) as temporary:
        yield copy_file_sets(context, Path(temporary))


def copy_file_sets(context: BuildContext, folder: Path) -> dict[str, Path]:
    """Copy the chosen files to below `folder`, and return the folder that takes the place of each stage."""
    for stage, files in context.file_sets.items():
        _copy(files, folder / stage)
    folders = {**context.folders, **{stage: folder / stage for stage in context.file_sets}}
    for stage, tree in context.folders.items():
        if stage != _WHEELS_STAGE and (private := private_names_in(tree)):
            folders[stage] = folder / stage
            _link_tree(tree, folders[stage], private)
    return folders


def _link_tree(tree: Path, view: Path, private: Sequence[str]) -> None:
    """Make a view of a tree without its private files. Hard links spare copying its gigabytes."""
    if view.resolve().is_relative_to(tree):
        raise InputError(f"gpuimg's cache is inside {tree}.", "Set GPUIMG_CACHE to a folder outside it.")
    shutil.rmtree(view, ignore_errors=True)
    view.parent.mkdir(parents=True, exist_ok=True)
    can_link = tree.stat().st_dev == view.parent.stat().st_dev
    try:
        copy = os.link if can_link else shutil.copy2
        shutil.copytree(tree, view, symlinks=True, ignore=_leaving_out(tree, private), copy_function=copy)
    except OSError as error:
        shutil.rmtree(view, ignore_errors=True)
        problem = f"Cannot copy {tree} into {view.parent}, to build it without {', '.join(private)}."
        raise GpuimgError(problem, "Move those out of the tree, or check the free space.") from error


def _leaving_out(tree: Path, names: Sequence[str]) -> Callable[[str, list[str]], list[str]]:
    """Make the `ignore` argument of copytree."""
    paths = {tree / name for name in names}
    return lambda folder, children: [child for child in children if Path(folder, child) in paths]


def _folder_of(source: Path | FileSet) -> Path:
    return source if isinstance(source, Path) else source.folder


def _copy(source: Path | FileSet, copy: Path) -> None:
    shutil.rmtree(copy, ignore_errors=True)
    try:
        if isinstance(source, Path):
            shutil.copytree(source, copy, symlinks=True, ignore=_leaving_out(source, private_names_in(source)))
        else:
            _copy_files(source, copy)
    except BaseException as error:
        shutil.rmtree(copy, ignore_errors=True)
        if isinstance(error, OSError):
            fix = "Check its permissions and the free space."
            raise GpuimgError(f"Cannot copy {_folder_of(source)} to {copy}.", fix) from error
        raise


def _copy_files(files: FileSet, copy: Path) -> None:
    """Copy the files with fixed modes, which ignore the umask and let the image's group write."""
    copy.parent.mkdir(parents=True, exist_ok=True)
    # Git takes a folder for a repository only if it has refs/, which is empty once the refs are packed.
    refs = [path.with_name("refs") for path in map(Path, files.names) if path.name == "packed-refs"]
    for folder in sorted({Path(), *refs, *(parent for name in files.names for parent in Path(name).parents)}):
        (copy / folder).mkdir()
        (copy / folder).chmod(0o775)
    for name in files.names:
        original, target = files.folder / name, copy / name
        if linked := files.link_target(name):
            target.symlink_to(linked)
            continue
        if name in files.emptied:
            target.touch()
        else:
            shutil.copyfile(original, target)
        target.chmod(0o775 if os.access(original, os.X_OK) else 0o664)
