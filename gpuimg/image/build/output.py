"""`build --output`: the verified image as a file, for a machine that has no engine or reaches no registry."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from gpuimg.engine import apptainer
from gpuimg.engine.client import Engine, Image
from gpuimg.errors import GpuimgError, InputError
from gpuimg.image.sif import write_sif
from gpuimg.registry.documents import ImageConfig

_SMALLEST_BYTES = 10**9  # An image's own size is known only after its build.


def parse_output(given: Path) -> Path:
    if given.suffix not in (".sif", ".tar"):
        fix = "End it in .sif for Apptainer's file, or in .tar for an OCI archive."
        raise InputError(f"--output {given} does not say what to write.", fix)
    return given.expanduser().absolute()


def check_output(file: Path) -> Iterator[str]:
    """Raise for what would fail after the build, and yield a warning of what may."""
    if os.path.lexists(file) and not file.is_file():
        raise InputError(f"--output {file} is not a regular file.", "Name another.")
    if file.suffix == ".sif":
        apptainer.require("to write a SIF", "Or write a .tar: `gpuimg deploy --slurm` converts it on the cluster.")
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=file.parent).close()
    except OSError as error:
        raise InputError(f"Cannot write --output {file}: {error.strerror}.", "Name another folder.") from error
    apptainer.require_room(file.parent, _SMALLEST_BYTES, temporary_copies=_temporary_copies(file))
    if lack := apptainer.lack_of_room(
        file.parent, apptainer.USUAL_IMAGE_BYTES, temporary_copies=_temporary_copies(file)
    ):
        yield f"There may be no room for {file.name}. For an image of the usual size, {lack}."


def write_output(engine: Engine, image: Image, name: str, file: Path) -> None:
    """Write the image of this name. An earlier file stays until the new one is whole."""
    try:
        apptainer.require_room(file.parent, image.size, temporary_copies=_temporary_copies(file))
        place = apptainer.temporary_folder() if file.suffix == ".sif" else file.parent
        with tempfile.TemporaryDirectory(prefix=".gpuimg-", dir=place) as folder:
            archive = Path(folder, "image.tar")
            _save(engine, name, archive)
            if file.suffix == ".sif":
                write_sif(apptainer.archive_source(archive), ImageConfig.of_local(image), file)
            else:
                archive.replace(file)
    except GpuimgError as error:
        kept = f"The image is verified and kept as {name}, so the same command will not build it again."
        raise GpuimgError(error.problem, f"{error.fix}\n{kept}") from error


def _save(engine: Engine, name: str, archive: Path) -> None:
    """Save the image as an OCI archive, which `docker save` writes since version 25."""
    command = engine.command("save", *["--format=oci-archive"] * (engine.kind == "podman"), name)
    with archive.open("wb") as file:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=file, stderr=subprocess.PIPE, check=False)
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip()
        raise GpuimgError(f"Cannot save {name}.\n> {said}", f"Check the room in {archive.parents[1]}.")


def _temporary_copies(file: Path) -> int:
    """Count the copies of the image on the way to a file. For a SIF: archive, layers, tree and file system."""
    return 4 if file.suffix == ".sif" else 0
