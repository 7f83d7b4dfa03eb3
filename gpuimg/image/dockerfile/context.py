"""Writing a build context to a folder."""

import shutil
from pathlib import Path

from gpuimg.errors import GpuimgError, InputError
from gpuimg.image.dockerfile.render import BuildContext
from gpuimg.text.files import write_file

_OWN_MARK = b"# Written by gpuimg"


def write_context(context: BuildContext, folder: Path) -> None:
    """The Dockerfile, its helper scripts and a copy of each local folder. Only what gpuimg wrote is replaced."""
    dockerfile = folder / "Dockerfile"
    earlier = dockerfile.read_bytes() if dockerfile.is_file() else b""
    if earlier and _OWN_MARK not in earlier[:1000]:
        raise InputError(f"{dockerfile} was not written by gpuimg.", "Move it, or choose another folder.")
    copies = {folder / name: source for name, source in context.folders.items()}
    copies = {copy: source for copy, source in copies.items() if copy.resolve() != source}
    for copy, source in copies.items():
        if folder.resolve().is_relative_to(source) or source.is_relative_to(copy.resolve()):
            raise InputError(f"{folder} overlaps {source}, which is to be copied into it.", "Choose another folder.")
    for written in (folder / "helpers", *copies):
        if written.exists() and f" {written.name}/ /".encode() not in earlier:
            raise InputError(f"{written} is in the way.", "Move it, or choose another folder.")
    write_file(dockerfile, context.short_dockerfile)
    for name, script in context.helpers.items():
        write_file(folder / "helpers" / name, script)
    for copy, source in copies.items():
        shutil.rmtree(copy, ignore_errors=True)
        try:
            shutil.copytree(source, copy, symlinks=True)
        except BaseException as error:
            shutil.rmtree(copy, ignore_errors=True)
            if isinstance(error, OSError):
                raise GpuimgError(
                    f"Cannot copy {source} to {copy}.", "Check its permissions and the free space."
                ) from error
            raise
