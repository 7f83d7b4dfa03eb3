"""Which containers hold GPUs: the engine's answer or, while it does not respond, its last recorded one.

Each engine has a record in the lock folder, shared by all users. It lists the containers of the last answer, and those
about to start, under the IDs of their locks. An answer replaces only the entries whose lock was released before the
query began. So the engine can be queried outside `machine_lock`, and a slow answer loses no newer entry.

For a user without access to the engine, the kernel shows which containers run, and the record has their GPUs.
"""

import hashlib
import json
import os
import tempfile
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from gpuimg.engine.listing import AbsentEngineError, ClosedEngineError, GpuContainers, SilentEngineError
from gpuimg.engine.processes import running_containers
from gpuimg.engine.records import ListedContainer
from gpuimg.errors import GpuimgError
from gpuimg.gpus.locks import Holder, lock_folder, machine_lock, make_shared, process_holders, using_folder
from gpuimg.gpus.model import printable
from gpuimg.text.secrets import mask_logins

IGNORE_ENGINE = "GPUIMG_IGNORE_ENGINE"
OVERRIDE = f"If you know that its containers are not on these GPUs, set {IGNORE_ENGINE}=1."
_FORMAT_VERSION = 1
_RESTART_SECONDS = 3  # for which a container has no process while the engine restarts it


@dataclass(frozen=True)
class EngineRecord:
    """The file that lists an engine's holders. Write it only under `machine_lock`."""

    address: str

    @property
    def _path(self) -> Path:
        return lock_folder() / "engines" / f"{hashlib.sha256(self.address.encode()).hexdigest()[:16]}.json"

    def read(self, part: str = "holders") -> list[Holder] | None:
        """Read the "holders" or the "others" from the record. Return None if it is missing or unreadable."""
        with suppress(OSError, ValueError, TypeError, KeyError):
            record = json.loads(self._path.read_bytes())
            if record["version"] == _FORMAT_VERSION:
                return [
                    Holder("container", str(entry["id"]), printable(entry["name"]), tuple(map(str, entry["gpus"])))
                    for entry in record[part]
                ]
        return None

    def write(self, holders: Iterable[Holder], others: Iterable[Holder]) -> None:
        """Replace the record. `others` are the containers that have stopped or have no GPUs."""
        parts = {
            part: [{"id": it.id, "name": it.name, "gpus": it.gpus} for it in entries]
            for part, entries in (("holders", holders), ("others", others))
        }
        folder = self._path.parent
        with using_folder(folder):
            make_shared(folder, 0o777)  # Not sticky, since any user may replace the record.
            descriptor, partial = tempfile.mkstemp(dir=folder)
            try:
                with os.fdopen(descriptor, "w") as file:
                    os.fchmod(descriptor, 0o644)
                    json.dump({"version": _FORMAT_VERSION, **parts}, file)
                Path(partial).replace(self._path)
            finally:
                Path(partial).unlink(missing_ok=True)

    def add(self, holders: Iterable[Holder]) -> None:
        self.write([*(self.read() or ()), *holders], self.read("others") or ())


@dataclass(frozen=True)
class Survey:
    """The result of one query for an engine's containers."""

    record: EngineRecord
    answer: tuple[Holder, ...] = ()
    others: tuple[Holder, ...] = ()  # the containers that hold nothing now
    outdated: frozenset[Holder] = frozenset()  # the entries that the answer replaces
    silence: SilentEngineError | None = None
    has_unrecorded_holders: bool = False  # whether local containers may hold GPUs that the record lacks
    absent_docker: "Survey | None" = None  # Docker's survey, if Docker is absent and Podman was asked instead
    listed: tuple[ListedContainer, ...] = ()  # the engine's whole answer

    @classmethod
    def take(cls, engine: GpuContainers) -> "Survey":
        """Ask the engine. It may take seconds, so do it outside `machine_lock`."""
        record = EngineRecord(engine.address)
        known = record.read()
        docker = cls.take(engine.absent_docker) if engine.absent_docker else None
        starting = {holder.id for holder in process_holders()} if known else set()
        outdated = frozenset(holder for holder in known or () if holder.id not in starting)
        try:
            listed = engine.ask()
        except SilentEngineError as error:
            is_closed_docker = isinstance(error, ClosedEngineError) and "podman" not in engine.address
            if is_closed_docker and (survey := cls._from_kernel(record, outdated)):
                return survey
            has_unrecorded_holders = known is None and not engine.is_remote and not isinstance(error, AbsentEngineError)
            return cls(record, silence=error, has_unrecorded_holders=has_unrecorded_holders, absent_docker=docker)
        holding = [it for it in listed if it.active and it.gpus]
        answer = tuple(Holder("container", it.id, it.name, it.gpus) for it in holding)
        # The record is open to all users, so it names only the containers that gpuimg gave GPUs to.
        rest = (Holder("container", it.id, it.name if it.gpus else "", it.gpus) for it in listed if it not in holding)
        return cls(record, answer, tuple(rest), outdated, absent_docker=docker, listed=tuple(listed))

    @classmethod
    def _from_kernel(cls, record: EngineRecord, held: frozenset[Holder]) -> "Survey | None":
        """Find out from the kernel which recorded containers run. Return None if their processes are hidden."""
        running = running_containers()
        if running and any(holder.id not in running.ids for holder in held):
            time.sleep(_RESTART_SECONDS)
            later = running_containers()
            running = later and running | later
        if not running:
            return None
        known = {it.id: it for it in (*(record.read("others") or ()), *held, *(record.read() or ()))}
        if not running.with_gpus.issubset(known):
            silence = ClosedEngineError("is not open to this user, and has a container with GPUs that is not on record")
            return cls(record, silence=silence, has_unrecorded_holders=True)
        answer = tuple(it for it in known.values() if it.gpus and it.id in running.ids)
        return cls(record, answer, tuple(it for it in known.values() if it not in answer), held)

    def holders(self, processes: Sequence[Holder]) -> list[Holder]:
        """The containers that hold GPUs, except those whose lock one of `processes` still has."""
        locks = {holder.id for holder in processes}
        known = [] if self.silence and _is_ignored() else self._merged()
        own = [replace(holder, unconfirmed=bool(self.silence)) for holder in known if holder.id not in locks]
        return own + (self.absent_docker.holders(processes) if self.absent_docker else [])

    def save(self) -> None:
        """Write the answer to the record. Call it under `machine_lock`."""
        if self._differs_from_record():
            self.record.write(self._merged(), self.others)

    def save_if_possible(self) -> None:
        """Take `machine_lock` and save the answer. A failure is ignored."""
        if self._differs_from_record():
            with suppress(GpuimgError), machine_lock():
                self.save()

    @property
    def may_hide_holders(self) -> bool:
        """Whether no GPU is known to be free, since unrecorded containers may hold any and are not ignored."""
        return self.has_unrecorded_holders and not _is_ignored()

    @property
    def warning(self) -> str | None:
        """The warning about an engine that does not respond, or None. A machine with no engine gets none."""
        warnings = [self._own_warning(), self.absent_docker.warning if self.absent_docker else None]
        return " ".join(filter(None, warnings)) or None

    def _own_warning(self) -> str | None:
        known = self.record.read()
        if not self.silence or (isinstance(self.silence, AbsentEngineError) and not known):
            return None
        if _is_ignored():
            effect = f"Its containers do not count, since {IGNORE_ENGINE} is set."
        elif known is None or self.has_unrecorded_holders:
            effect = "Which GPUs its containers hold is not known."
        else:
            effect = "What its containers last held counts as held."
        return f"The engine at {mask_logins(self.record.address)} {self.silence.problem}. {effect}"

    def _merged(self) -> list[Holder]:
        newer = [holder for holder in self.record.read() or () if holder not in self.outdated]
        return [*(holder for holder in newer if holder not in self.answer), *self.answer]

    def _differs_from_record(self) -> bool:
        known = self.record.read()
        if self.silence:
            return False
        others = self.record.read("others") or ()
        return known is None or set(known) != set(self._merged()) or set(others) != set(self.others)


def refresh_record(engine: GpuContainers) -> None:
    """Update an engine's record, for the users who have no access to the engine."""
    with suppress(GpuimgError):
        Survey.take(engine).save_if_possible()


def _is_ignored() -> bool:
    return os.environ.get(IGNORE_ENGINE) == "1"
