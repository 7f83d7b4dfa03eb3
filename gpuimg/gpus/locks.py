"""GPU locks: each holder locks a file of its own, in one folder that all users share.

The kernel drops a lock when its process ends, however that ends. An unlocked file is stale, and is ignored.
"""

import getpass
import json
import os
import stat
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from gpuimg.errors import GpuimgError
from gpuimg.gpus.model import printable
from gpuimg.slurm.allocation import Allocation
from gpuimg.text.sizes import MIB

if sys.platform != "win32":
    import fcntl

_FORMAT_VERSION = 1
_SUFFIX = ".hold"
_LOCK_SECONDS = 120
_PID_DIGITS = 10
_MOVE_IT = "Set GPUIMG_LOCKS to a folder that every user of these GPUs can write to."


@dataclass(frozen=True)
class Holder:
    """A process or container that has GPUs, or a waiter that gpuimg keeps them for."""

    kind: Literal["process", "container", "waiter"]
    id: str
    name: str
    gpus: tuple[str, ...]
    user: str | None = None
    pid: int | None = None
    unconfirmed: bool = False  # its engine is silent now

    def __str__(self) -> str:
        if self.kind == "waiter":
            return f"{self.brief}, which is ahead in the queue"
        return f"the container {self.name}" if self.kind == "container" else self.brief

    @property
    def brief(self) -> str:
        if self.kind == "container":
            return f"{self.name} (unconfirmed)" if self.unconfirmed else self.name
        return f"{self.name} (pid {self.pid}, user {self.user})"


def lock_folder() -> Path:
    folder = _common_folder()
    allocation = Allocation.of(os.environ)
    if allocation and allocation.shares_cards:  # Slurm means other jobs to use the same card.
        return folder.with_name(f"{folder.name}-job-{allocation.job}")
    return folder


def _common_folder() -> Path:
    if moved := os.environ.get("GPUIMG_LOCKS"):
        return Path(moved).expanduser()
    # All users must get the same folder, so it depends neither on TMPDIR nor on this user's rights.
    with suppress(OSError):
        if Path("/run/lock").stat().st_mode & stat.S_IWOTH:
            return Path("/run/lock/gpuimg")
    return Path("/tmp/gpuimg-locks")


@contextmanager
def machine_lock() -> Iterator[None]:
    """Take the machine-wide lock, so that no other gpuimg process reserves a GPU during the block."""
    if sys.platform == "win32":
        raise GpuimgError("GPUs cannot be reserved on Windows.", "Run gpuimg in WSL.")
    folder = lock_folder()
    with using_folder(folder):
        if not folder.is_dir():
            make_shared(folder, 0o1777)
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        deadline = time.monotonic() + _LOCK_SECONDS
        with using_folder(folder):
            while not _try_lock(descriptor, fcntl.LOCK_EX):
                if time.monotonic() > deadline:
                    problem = f"Another process has kept {folder} locked for {_LOCK_SECONDS} s."
                    raise GpuimgError(problem, f"It may be suspended. Find it with: fuser -v {folder}")
                time.sleep(0.01)
        yield
    finally:
        os.close(descriptor)


class LockedFile:
    """A record that is valid while any process has its descriptor open. Create it under `machine_lock`."""

    def __init__(self, suffix: str, name: str, uuids: Sequence[str]) -> None:
        self.id = f"{time.monotonic_ns():020}-{os.urandom(4).hex()}"  # IDs sort by age.
        self._path = lock_folder() / f"{self.id}{suffix}"
        self._record = {"version": _FORMAT_VERSION, "name": name, "gpus": list(uuids), "user": _user()}
        with using_folder(self._path.parent):
            self._file = self._path.open("xb", buffering=0)
            os.fchmod(self.fileno(), 0o644)
            self.name_process(os.getpid())
            fcntl.flock(self._file, fcntl.LOCK_EX)

    def fileno(self) -> int:
        return self._file.fileno()

    def name_process(self, pid: int) -> None:
        """Write the holder's PID. The record's length is fixed, so others can read it during the write."""
        padding = " " * (_PID_DIGITS - len(str(pid)))
        os.pwrite(self.fileno(), (json.dumps(self._record | {"pid": pid}) + padding).encode(), 0)

    def release(self) -> None:
        """Close the descriptor. The record stays valid while a process that inherited it lives."""
        self._file.close()
        if _read_if_locked(self._path) is None:
            self.revoke()

    def revoke(self) -> None:
        """Delete the record, which ends it for the processes that inherited it too."""
        with suppress(OSError):
            self._path.unlink()
        self._file.close()


class Lock(LockedFile):
    """Holds one GPU."""

    def __init__(self, name: str, uuid: str) -> None:
        super().__init__(_SUFFIX, name, [uuid])


def process_holders(*, tidy: bool = False) -> list[Holder]:
    """The processes that hold GPUs now."""
    return read_locked(_SUFFIX, tidy=tidy)


def read_locked(suffix: str, *, tidy: bool = False) -> list[Holder]:
    """Read the locked records with this suffix. `tidy` deletes stale ones, which is safe only under `machine_lock`."""
    folder = lock_folder()
    with using_folder(folder):
        paths = sorted(path for path in folder.iterdir() if path.suffix == suffix) if folder.is_dir() else []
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


def make_shared(folder: Path, mode: int) -> None:
    """Create a folder with exactly this mode. With a later chmod, other users would be refused for a moment."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    umask = os.umask(0)
    try:
        folder.mkdir(mode, exist_ok=True)
    finally:
        os.umask(umask)


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return str(os.getuid())


@contextmanager
def using_folder(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise GpuimgError(f"Cannot keep reservations in {folder}: {error.strerror}.", _MOVE_IT) from error
