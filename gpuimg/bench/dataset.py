"""CIFAR-10 in its binary form, by Alex Krizhevsky: downloaded once, or read from the user's folder or archive."""

import hashlib
import http.client
import tarfile
import urllib.request
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from gpuimg.errors import GpuimgError, InputError
from gpuimg.text.files import cache_folder, write_file
from gpuimg.text.sizes import MIB

URL = "https://www.cs.toronto.edu/~kriz/cifar-10-binary.tar.gz"
SIZE = 170_052_171
SHA256 = "c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd"
RECORD = 1 + 3 * 32 * 32  # a label, then the red, green and blue planes
FILES = (*(f"data_batch_{number}.bin" for number in range(1, 6)), "test_batch.bin")

_ARCHIVE, _FOLDER = "cifar-10-binary.tar.gz", "cifar-10-batches-bin"
_LARGEST_FILE = 256 * MIB
_HOW = f"--data takes {_ARCHIVE}, or the folder that it unpacks to. Leave it out to download that."

ShowProgress = Callable[[int, int], None]  # bytes so far, and in all


@dataclass(frozen=True)
class Dataset:
    files: tuple[bytes, ...]  # as in FILES
    source: str

    @property
    def train_images(self) -> int:
        return sum(map(len, self.files[:-1])) // RECORD

    @property
    def test_images(self) -> int:
        return len(self.files[-1]) // RECORD

    def to_json(self) -> dict[str, object]:
        digest = hashlib.sha256()
        for content in self.files:
            digest.update(content)
        sizes = {"train_images": self.train_images, "test_images": self.test_images}
        return {"source": self.source, **sizes, "sha256": digest.hexdigest()}


def load_dataset(given: Path | None, progress: ShowProgress) -> Dataset:
    path = given or _downloaded(progress)
    try:
        found = _read_folder(path) if path.is_dir() else _read_archive(path)
    except OSError as error:
        raise InputError(f"Cannot read {error.filename or path}: {error.strerror or error}.", _HOW) from error
    except (tarfile.TarError, EOFError, zlib.error) as error:
        raise InputError(f"{path} is cut short, or is no tar archive.", _HOW) from error
    for name in FILES:
        content = found.get(name)
        if content is None:
            raise InputError(f"{path} has no {name}. The Python version of CIFAR-10 cannot be used.", _HOW)
        if not content or len(content) % RECORD or len(content) > _LARGEST_FILE:
            raise InputError(f"{name} in {path} is not a run of {RECORD}-byte records. It may be cut short.", _HOW)
        if (label := max(content[::RECORD])) > 9:
            raise InputError(f"{name} in {path} has the label {label}, but there are only ten classes.", _HOW)
    return Dataset(tuple(found[name] for name in FILES), given.resolve().name if given else "CIFAR-10")


def _read_folder(folder: Path) -> dict[str, bytes]:
    found = {}
    for name in FILES:
        for path in (folder / _FOLDER / name, folder / name):
            if path.is_file():
                with path.open("rb") as file:
                    found[name] = file.read(min(path.stat().st_size, _LARGEST_FILE + 1))
    return _read_archive(folder / _ARCHIVE) if not found and (folder / _ARCHIVE).is_file() else found


def _read_archive(path: Path) -> dict[str, bytes]:
    found = {}
    with tarfile.open(path) as archive:
        for member in archive:
            name = PurePosixPath(member.name).name
            if name in FILES and member.isfile() and (file := archive.extractfile(member)):
                found[name] = file.read(min(member.size, _LARGEST_FILE + 1))
    return found


def _downloaded(progress: ShowProgress) -> Path:
    archive = cache_folder("datasets") / _ARCHIVE
    if archive.is_file() and hashlib.sha256(archive.read_bytes()).hexdigest() == SHA256:
        return archive
    by_hand = f"Try again, or fetch {URL} yourself and pass it with --data."
    content = bytearray()
    try:
        with urllib.request.urlopen(URL, timeout=60) as response:
            while len(content) <= SIZE and (chunk := response.read(MIB)):
                content += chunk
                progress(len(content), SIZE)
    except (OSError, http.client.HTTPException) as error:
        raise GpuimgError(f"Cannot download CIFAR-10: {getattr(error, 'reason', error)}.", by_hand) from error
    if hashlib.sha256(content).hexdigest() != SHA256:
        raise GpuimgError(f"The download of CIFAR-10 ({len(content):,} of {SIZE:,} bytes) fails its checksum.", by_hand)
    write_file(archive, bytes(content))
    return archive
