"""Reading users' text files, writing files atomically, and the cache folder."""

import codecs
import os
import stat
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import platformdirs

from gpuimg.errors import GpuimgError, InputError
from gpuimg.text.sizes import MIB
from gpuimg.text.yaml_reader import load_yaml

PACKAGE = Path(__file__).parents[1]
_ANY_BYTES = "latin-1"  # It never fails, so the library never goes on to guess.
_EMPTY = (b"", codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)


class Decoded(NamedTuple):
    text: str
    encoding: str


def decode(data: bytes) -> Decoded:
    """Turn a user's bytes into text: by their byte-order mark, else as UTF-8, else as Windows-1252."""
    from bs4 import UnicodeDammit  # It takes 45 ms, which every `exec` would pay for nothing.

    if data in _EMPTY:  # The library would log a warning.
        return Decoded("", "utf-8")
    found = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252", _ANY_BYTES])
    return Decoded(str(found.unicode_markup), str(found.original_encoding))


def read_text(path: Path, what: str, *, limit_mib: int = 1) -> str:
    """Read a user's text file, with plain newlines. `what` names it in errors, as in "inventory"."""
    try:
        with path.open("rb") as file:
            data = file.read(limit_mib * MIB + 1)
    except OSError as error:
        raise InputError(f"Cannot read the {what} {path}: {error.strerror}.", "Check the path.") from error
    return checked_text(data, f"The {what} {path}", limit_mib)


def checked_text(data: bytes, subject: str, limit_mib: int) -> str:
    """Decode the bytes of a file or a stream, refusing too many or binary ones. `subject` starts each error."""
    if len(data) > limit_mib * MIB:
        raise InputError(f"{subject} is over the limit of {limit_mib} MiB.", "Check that it is the right file.")
    text, encoding = decode(data)
    if encoding == _ANY_BYTES or "\0" in text:
        problem = f"{subject} is not text in UTF-8, Windows-1252, or UTF-16 with a byte-order mark."
        raise InputError(problem, "Check that it is the right file, and save it as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def write_file(path: Path, content: str | bytes) -> None:
    """Replace `path` in one step, so that a full disk or Ctrl-C leaves the old file."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            partial.write_bytes(content.encode() if isinstance(content, str) else content)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        fix = "Choose a folder that is writable and has space."
        raise GpuimgError(f"Cannot write {path}: {error.strerror}.", fix) from error


@cache
def load_data(name: str) -> Any:
    """Load a YAML file of the package, such as "cuda/data/cards.yaml". Do not change the result: it is shared."""
    return load_yaml((PACKAGE / name).read_text(encoding="utf-8"))


def cache_folder(name: str) -> Path:
    """Return a folder of the cache. With a read-only home it is among the temporary files."""
    folder = Path(os.environ.get("GPUIMG_CACHE") or platformdirs.user_cache_dir("gpuimg")) / name
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    if not os.access(folder, os.W_OK):
        folder = _private_temporary_folder() / name
        folder.mkdir(exist_ok=True)
    return folder


def _private_temporary_folder() -> Path:
    """Return the same temporary folder each time, unless another user could have put files in it."""
    folder = Path(tempfile.gettempdir(), f"gpuimg-cache-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    private = found.st_uid == os.getuid() and stat.S_ISDIR(found.st_mode) and not found.st_mode & 0o077
    return folder if private else Path(tempfile.mkdtemp(prefix="gpuimg-cache-"))
