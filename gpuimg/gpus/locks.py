"""How a process holds GPUs: by a lock on a file of its own, in one folder that all users share.

The kernel drops a lock when its process ends, however that ends. A file that nobody has locked means nothing.
"""

import getpass
import json
import os
import stat
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from gpuimg.errors import GpuimgError
from gpuimg.gpus.model import printable
from gpuimg.text.sizes import MIB

if sys.platform != "win32":
    import fcntl

_FORMAT_VERSION = 1
_SUFFIX = ".hold"
_TURN_SECONDS = 120
_MOVE_IT = "Set GPUIMG_LOCKS to a folder that every user of these GPUs can write to."


@dataclass(frozen=True)
class Holder:
    """A process or container that gpuimg gave GPUs to."""

    kind: Literal["process", "container"]
    id: str
    name: str
    gpus: tuple[str, ...]
    user: str | None = None
    pid: int | None = None

    def __str__(self) -> str:
        return f"the container {self.name}" if self.kind == "container" else self.brief

    @property
    def brief(self) -> str:
        return self.name if self.kind == "container" else f"{self.name} (pid {self.pid}, user {self.user})"


def lock_folder() -> Path:
    if moved := os.environ.get("GPUIMG_LOCKS"):
        return Path(moved).expanduser()
    # Neither TMPDIR nor this user's rights may decide, or two users would not meet.
    with suppress(OSError):
        if Path("/run/lock").stat().st_mode & stat.S_IWOTH:
            return Path("/run/lock/gpuimg")
    return Path("/tmp/gpuimg-locks")


@contextmanager
def turn() -> Iterator[None]:
    """Keep every other gpuimg on the machine from taking a GPU, for as long as it takes to choose one."""
    if sys.platform == "win32":
        raise GpuimgError("GPUs cannot be reserved on Windows.", "Run gpuimg in WSL.")
    folder = lock_folder()
    with _using(folder):
        if not folder.is_dir():
            _make_shared(folder)
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        deadline = time.monotonic() + _TURN_SECONDS
        with _using(folder):
            while not _try_lock(descriptor, fcntl.LOCK_EX):
                if time.monotonic() > deadline:
                    problem = f"Another process has kept {folder} locked for {_TURN_SECONDS} s."
                    raise GpuimgError(problem, f"It may be suspended. Find it with: fuser -v {folder}")
                time.sleep(0.01)
        yield
    finally:
        os.close(descriptor)


class Lock:
    """Holds a GPU until it is released, or every process that has its descriptor ends. Take it in your `turn`."""

    def __init__(self, name: str, uuid: str) -> None:
        self.id = f"{os.getpid()}-{os.urandom(6).hex()}"
        self._path = lock_folder() / f"{self.id}{_SUFFIX}"
        record = {"version": _FORMAT_VERSION, "name": name, "gpus": [uuid], "user": _user(), "pid": os.getpid()}
        with _using(self._path.parent):
            self._file = self._path.open("xb")
            os.fchmod(self.fileno(), 0o644)
            self._file.write(json.dumps(record).encode())
            self._file.flush()
            fcntl.flock(self._file, fcntl.LOCK_EX)

    def fileno(self) -> int:
        return self._file.fileno()

    def release(self) -> None:
        with suppress(OSError):
            self._path.unlink()
        self._file.close()


def process_holders(*, tidy: bool = False) -> list[Holder]:
    """The processes that hold GPUs now. `tidy` removes what ended ones left, which is safe only in your `turn`."""
    folder = lock_folder()
    with _using(folder):
        paths = sorted(path for path in folder.iterdir() if path.suffix == _SUFFIX) if folder.is_dir() else []
    holders = []
    for path in paths:
        if record := _read_if_locked(path):
            holders.append(_holder(path, record))
        elif tidy:
            with suppress(OSError):  # It may be another user's.
                path.unlink()
    return holders


def _read_if_locked(path: Path) -> bytes | None:
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except OSError:
        return None
    try:
        return None if _try_lock(descriptor, fcntl.LOCK_SH) else os.read(descriptor, MIB)
    finally:
        os.close(descriptor)


def _holder(path: Path, text: bytes) -> Holder:
    try:
        record = json.loads(text)
        if record["version"] > _FORMAT_VERSION:
            raise GpuimgError(f"A newer gpuimg holds GPUs by {path}.", "Upgrade gpuimg.")
        name, user = (printable(record[key]) for key in ("name", "user"))
        return Holder("process", path.stem, name, tuple(map(str, record["gpus"])), user, int(record["pid"]))
    except (ValueError, TypeError, KeyError) as error:
        fix = "End the process that holds it, or remove it."
        raise GpuimgError(f"The reservation {path} is damaged.", fix) from error


def _try_lock(descriptor: int, mode: int) -> bool:
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _make_shared(folder: Path) -> None:
    """Like /tmp from its first instant: a chmod afterwards would leave a moment in which others are refused."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    umask = os.umask(0)
    try:
        folder.mkdir(0o1777, exist_ok=True)
    finally:
        os.umask(umask)


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return str(os.getuid())


@contextmanager
def _using(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise GpuimgError(f"Cannot keep reservations in {folder}: {error.strerror}.", _MOVE_IT) from error
