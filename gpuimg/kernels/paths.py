"""Telling what a path is, by its content, and reading it."""

import os
from pathlib import Path

from gpuimg.errors import InputError
from gpuimg.kernels import roles, saved, streams, wheels
from gpuimg.kernels.binary import MAGICS, read_binary
from gpuimg.kernels.cache import library_path
from gpuimg.kernels.folders import report_on_folder
from gpuimg.kernels.region import Region
from gpuimg.kernels.report import DamagedError, Report
from gpuimg.kernels.saved import SavedImage
from gpuimg.kernels.tree import Tree

_KINDS = "Give a Linux binary, a wheel, a folder, a saved image or the name of an image."


def inspect_path(path: Path | str) -> Report:
    """The GPU code in a binary, wheel, folder, tar archive or saved image. Nothing in it is run."""
    return read_path(Path(path))[0]


def read_path(path: Path, cpu: str | None = None) -> tuple[Report, SavedImage | None]:
    """Inspect a path, and also return the image if it is a saved one. `cpu` is the platform to prefer in it."""
    try:
        found = _read(path, cpu)
    except DamagedError as error:
        raise InputError(f"{path} {error}.", "Fetch, save or build it again.") from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.", "Check the path.") from error
    if isinstance(found, SavedImage):
        return found.tree.report(library_path(found.config) if found.config else ""), found
    report = found.report() if isinstance(found, Tree) else found
    # An unreadable file is only a warning, unless the verdict depends on it.
    for skipped in report.skipped:
        if roles.may_hide_main(skipped.path) or not report.libraries:
            fix = "Inspect what the link names." if "link" in skipped.reason else "Fetch, install or build it again."
            raise InputError(f"In {path}, {skipped}.", fix)
    return report, None


def _read(path: Path, cpu: str | None) -> Report | Tree | SavedImage:
    if path.is_dir():
        if (path / "oci-layout").exists():
            raise InputError(
                f"{path} is an unpacked image.", f"Inspect it as an archive: tar -C {path} -cf image.tar ."
            )
        return report_on_folder(path)
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a regular file.", _KINDS)
    with path.open("rb") as file:
        whole = Region(file.fileno(), 0, os.fstat(file.fileno()).st_size)
        head = whole.head(8)
        if head.startswith(MAGICS):
            library, _ = read_binary(whole, str(path))
            return Tree({library.path: library} if library else {})

        if head.startswith(b"PK"):
            found = Tree()
            wheels.read_wheel(path, found)
            return found
        stream = streams.Stream(file.read, whole.size, lambda distance: file.seek(distance, os.SEEK_CUR))
        if streams.is_tar(stream):
            return saved.read_tar(stream, whole.size, cpu)
    raise InputError(f"{path} is {'no Linux binary or archive' if head else 'empty'}.", _KINDS)
