"""Reading files however they were saved, and writing them whole or not at all."""

import codecs
import os
import stat
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from gpuimg.errors import GpuimgError, InputError
from gpuimg.text.sizes import MIB
from gpuimg.text.yaml_reader import load_yaml

PACKAGE = Path(__file__).parents[1]

# UTF-32's marks begin with UTF-16's, so they come first.
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)


def unicode_encoding(start: bytes) -> str:
    """The Unicode encoding of a text, from its first bytes."""
    for mark, encoding in _BYTE_ORDER_MARKS:
        if start.startswith(mark):
            return encoding
    if len(start) >= 4 and all(start[0:4:2]) and not any(start[1:4:2]):
        return "utf-16-le"
    if len(start) >= 4 and all(start[1:4:2]) and not any(start[0:4:2]):
        return "utf-16-be"
    return "utf-8"


def read_text(path: Path, what: str, *, limit_mib: int = 1) -> str:
    """A user's text file, with plain newlines. `what` names it in errors, as in "inventory"."""
    try:
        with path.open("rb") as file:
            data = file.read(limit_mib * MIB + 1)
    except OSError as error:
        raise InputError(f"Cannot read the {what} {path}: {error.strerror}.", "Check the path.") from error
    if len(data) > limit_mib * MIB:
        raise InputError(f"The {what} {path} is over the limit of {limit_mib} MiB.", "Check that it is the right file.")
    try:
        text = data.decode(unicode_encoding(data))
    except UnicodeDecodeError:
        text = data.decode("cp1252", errors="replace")
    if "\0" in text:
        raise InputError(f"The {what} {path} is not text.", "Check that it is the right file.")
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
        raise GpuimgError(
            f"Cannot write {path}: {error.strerror}.", "Choose a folder that is writable and has space."
        ) from error


@cache
def load_data(name: str) -> Any:
    """Load a YAML file of the package, such as "cuda/data/cards.yaml". Do not change the result: it is shared."""
    return load_yaml((PACKAGE / name).read_text(encoding="utf-8"))


def cache_folder(name: str) -> Path:
    """A folder for what can be made again. With a read-only home it is among the temporary files."""
    import platformdirs

    folder = Path(os.environ.get("GPUIMG_CACHE") or platformdirs.user_cache_dir("gpuimg")) / name
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    if not os.access(folder, os.W_OK):
        folder = _private_temporary_folder() / name
        folder.mkdir(exist_ok=True)
    return folder


def _private_temporary_folder() -> Path:
    """The same one each time, unless another user could have put files in it."""
    import tempfile

    folder = Path(tempfile.gettempdir(), f"gpuimg-cache-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    private = found.st_uid == os.getuid() and stat.S_ISDIR(found.st_mode) and not found.st_mode & 0o077
    return folder if private else Path(tempfile.mkdtemp(prefix="gpuimg-cache-"))
