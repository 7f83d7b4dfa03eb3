"""Apptainer: finding it, and having it convert and unpack images."""

import os
import re
import shutil
import subprocess
import tarfile
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from gpuimg.cuda.version import Version
from gpuimg.errors import GpuimgError, InputError

PROGRAM = "apptainer"
USUAL_IMAGE_BYTES = 7 * 10**9  # one with CUDA torch, unpacked
_TEMPORARY = "APPTAINER_TMPDIR"
_COPIES_WHILE_CONVERTING = 3  # the layers, the unpacked tree and the new file system


def is_chosen() -> bool:
    return os.environ.get("GPUIMG_ENGINE", "").strip().lower() == PROGRAM


def is_installed() -> bool:
    return bool(shutil.which(PROGRAM))


def require(purpose: str, other_way: str = "") -> None:
    if not is_installed():
        fix = f"Install it or, on a cluster, try: module load apptainer\n{other_way}"
        raise GpuimgError(f"Apptainer is needed {purpose}, and is not on PATH.", fix.strip())


def version() -> str:
    return _run("version").strip()


def is_at_least(release: str) -> bool:
    number = re.match(r"[0-9]+\.[0-9]+", version())
    return not number or Version.parse(number[0]) >= Version.parse(release)


def is_setuid() -> bool:
    return "APPTAINER_SUID_INSTALL=1" in _run("buildcfg").split()


def temporary_folder() -> Path:
    return Path(os.environ.get(_TEMPORARY) or tempfile.gettempdir())


def lack_of_room(target: Path, image_bytes: int, *, temporary_copies: int = _COPIES_WHILE_CONVERTING) -> str | None:
    """Describe the disk that lacks the space to convert an image of this unpacked size into `target`, if any."""
    needs: dict[int, int] = Counter()
    folders: dict[int, Path] = {}
    for folder, copies in ((target, 1), (temporary_folder(), temporary_copies)):
        try:
            disk = folder.stat().st_dev
        except OSError as error:
            raise InputError(f"Cannot use the folder {folder}: {error.strerror}.", f"Check {_TEMPORARY}.") from error
        needs[disk] += copies * image_bytes
        folders.setdefault(disk, folder)
    for disk, needed in needs.items():
        if (free := shutil.disk_usage(folders[disk]).free) < needed:
            return f"{folders[disk]} has {free / 1e9:.1f} GB free, and needs {needed / 1e9:.1f}"
    return None


def require_room(target: Path, image_bytes: int, *, temporary_copies: int = _COPIES_WHILE_CONVERTING) -> None:
    if lack := lack_of_room(target, image_bytes, temporary_copies=temporary_copies):
        other_disk = f", or set {_TEMPORARY} to a folder on a larger disk" if temporary_copies else ""
        raise GpuimgError(f"There is no room for the image: {lack}.", f"Free some{other_disk}.")


def archive_source(archive: Path) -> str:
    """Apptainer's source URI for a saved image. OCI is preferred, since a Docker archive is slowly recompressed."""
    try:
        with tarfile.open(archive) as members:
            is_oci = any(os.path.normpath(member.name) == "oci-layout" for member in members)
    except (OSError, tarfile.TarError) as error:
        raise InputError(f"Cannot read {archive} as a saved image.", "Check the path, or copy it again.") from error
    if ":" in str(archive):
        raise InputError(f"Apptainer would take the colon in {archive} for a tag's.", "Move it, or rename it.")
    return f"{'oci' if is_oci else 'docker'}-archive:{archive}"


def convert(source: str, target: Path, documents: Mapping[str, str]) -> None:
    """Build a SIF from `source` and add these JSON documents to it. `target` is written atomically."""
    with tempfile.TemporaryDirectory(prefix=f".{target.name}.", dir=target.parent) as folder:
        partial = Path(folder, "image.sif")
        with _own_temporary_folder() as temporary:
            _run("build", "--disable-cache", f"--tmpdir={temporary}", *_compression(), str(partial), source)
        for name, text in documents.items():
            Path(folder, name).write_text(text)
            _run("sif", "add", "--datatype=6", f"--filename={name}", str(partial), str(Path(folder, name)))
        partial.replace(target)


def _compression() -> list[str]:
    """The options for a fast gzip. Every kernel reads gzip, but its default level is slow for little gain."""
    return ["--mksquashfs-args=-comp gzip -Xcompression-level 3"] if is_at_least("1.4") else []


@contextmanager
def unpacked(sif: Path) -> Iterator[Path]:
    """Unpack a SIF into a temporary folder. Nothing in the image is run."""
    with _own_temporary_folder() as folder:
        root = folder / "root"
        _run("build", "--sandbox", "--notest", "--fix-perms", f"--tmpdir={folder}", str(root), str(sif.absolute()))
        yield root


@contextmanager
def _own_temporary_folder() -> Iterator[Path]:
    """A temporary folder that gpuimg removes, since an interrupted Apptainer leaves gigabytes behind."""
    with tempfile.TemporaryDirectory(prefix="gpuimg-", dir=temporary_folder()) as folder:
        yield Path(folder)


def _run(*args: str) -> str:
    command = [PROGRAM, "--quiet", *args]
    done = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace", check=False
    )
    if done.returncode:
        said = "\n".join(f"> {line}" for line in done.stderr.strip().splitlines()[-5:])
        fix = f"If a disk is full, set {_TEMPORARY} to a folder on a larger one."
        raise GpuimgError(f"`{PROGRAM} {args[0]}` failed.\n{said}", fix)
    return done.stdout
