"""Telling what a path is, by its content, and reading it."""

import os
from pathlib import Path

from gpuimg.errors import InputError
from gpuimg.kernels import roles
from gpuimg.kernels.binary import MAGICS, read_binary
from gpuimg.kernels.region import Region
from gpuimg.kernels.report import DamagedError, Report
from gpuimg.kernels.tree import Tree

_KINDS = "Give a Linux binary, a wheel, a folder, a saved image or the name of a local image."


def inspect_path(path: Path | str) -> Report:
    """The GPU code in a binary, wheel, folder, tar archive or saved image. Nothing in it is run."""
    path = Path(path)
    try:
        found = _read(path)
    except DamagedError as error:
        raise InputError(f"{path} {error}.", "Fetch, save or build it again.") from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.", "Check the path.") from error
    report = found.report()
    # One bad file among many is only a warning, unless the answer hangs on it. A saved image reads as a local one does.
    for skipped in () if found.is_image else report.skipped:
        if roles.is_main(skipped.path) or not report.libraries:
            fix = "Inspect what the link names." if "link" in skipped.reason else "Fetch, install or build it again."
            raise InputError(f"In {path}, {skipped}.", fix)
    return report


def _read(path: Path) -> Tree:
    # The readers of archives take longer to import than a library takes to read.
    if path.is_dir():
        from gpuimg.kernels.folders import read_folder

        if (path / "oci-layout").exists():
            raise InputError(
                f"{path} is an unpacked image.", f"Inspect it as an archive: tar -C {path} -cf image.tar ."
            )
        return read_folder(path)
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a regular file.", _KINDS)
    with path.open("rb") as file:
        whole = Region(file.fileno(), 0, os.fstat(file.fileno()).st_size)
        head = whole.head(8)
        if head.startswith(MAGICS):
            library = read_binary(whole, str(path))
            return Tree({library.path: library} if library else {})

        from gpuimg.kernels import layers, streams, wheels

        if head.startswith(b"PK"):
            found = Tree()
            wheels.read_wheel(path, found)
            return found
        stream = streams.Stream(file.read, whole.size, lambda distance: file.seek(distance, os.SEEK_CUR))
        if streams.is_tar(stream):
            return layers.read_tar(stream, whole.size)
    raise InputError(f"{path} is {'no Linux binary or archive' if head else 'empty'}.", _KINDS)
