"""Reading files however they were saved, and writing them whole or not at all."""

import os
import stat
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gpuimg.errors import GpuimgError, InputError
from gpuimg.text.sizes import MIB

if TYPE_CHECKING:
    from charset_normalizer import CharsetMatch

PACKAGE = Path(__file__).parents[1]
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]


def decode(data: bytes) -> "CharsetMatch | None":
    """Turn a user's bytes into text, or return None if they are in none of the encodings that gpuimg reads."""
    from charset_normalizer import from_bytes  # A command that reads no file starts faster without it.

    # With the default sample and threshold, one invisible character from a web page can outweigh valid UTF-8.
    matches = from_bytes(
        data, steps=1, chunk_size=4096, threshold=0.4, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    )
    return matches.best()


def read_text(path: Path, what: str, *, limit_mib: int = 1) -> str:
    """Read a user's text file, with plain newlines. `what` names it in errors, as in "inventory"."""
    try:
        with path.open("rb") as file:
            data = file.read(limit_mib * MIB + 1)
    except OSError as error:
        raise InputError(f"Cannot read the {what} {path}: {error.strerror}.", "Check the path.") from error
    if len(data) > limit_mib * MIB:
        raise InputError(f"The {what} {path} is over the limit of {limit_mib} MiB.", "Check that it is the right file.")
    text = decode(data)
    if text is None or "\0" in str(text):
        problem = f"The {what} {path} is not text in UTF-8, UTF-16, UTF-32 or Windows-1252."
        raise InputError(problem, "Check that it is the right file, and save it as UTF-8.")
    return str(text).replace("\r\n", "\n").replace("\r", "\n")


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
    from gpuimg.text.yaml_reader import load_yaml  # `exec` reads no YAML, and should not pay for PyYAML.

    return load_yaml((PACKAGE / name).read_text(encoding="utf-8"))


def cache_folder(name: str) -> Path:
    """Return a folder of the cache. With a read-only home it is among the temporary files."""
    import platformdirs

    folder = Path(os.environ.get("GPUIMG_CACHE") or platformdirs.user_cache_dir("gpuimg")) / name
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    if not os.access(folder, os.W_OK):
        folder = _private_temporary_folder() / name
        folder.mkdir(exist_ok=True)
    return folder


def _private_temporary_folder() -> Path:
    """Return the same temporary folder each time, unless another user could have put files in it."""
    import tempfile

    folder = Path(tempfile.gettempdir(), f"gpuimg-cache-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    private = found.st_uid == os.getuid() and stat.S_ISDIR(found.st_mode) and not found.st_mode & 0o077
    return folder if private else Path(tempfile.mkdtemp(prefix="gpuimg-cache-"))
