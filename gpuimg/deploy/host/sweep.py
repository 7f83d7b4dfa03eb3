"""A list of shell commands, and the journal from which a later run knows which of them are done."""

import hashlib
import json
import os
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from gpuimg.deploy.host.jobs import LOG_ROOT, Job, new_jobs, new_log_folder
from gpuimg.errors import GpuimgError, InputError
from gpuimg.findings import Notify
from gpuimg.gpus.model import Gpu
from gpuimg.text.files import read_text

_FORMAT_VERSION = 1
_QUOTED_OR_COMMENT = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*"|(?<![^\s;&|])(#.*)""", re.DOTALL)
_ENDS_IN_BACKGROUND = re.compile(r"(?<![&<>|])&[\s;)}]*(?:disown[\s;)}]*)?$")


def read_commands(path: Path) -> list[str]:
    """Read one shell command from each line. Blank lines and comments are skipped, and a backslash joins lines."""
    lines = read_text(path, "list of commands", limit_mib=16).split("\n")
    text = "\n".join(line for line in lines if not line.lstrip().startswith("#"))
    commands = [command.strip() for command in re.split(r"(?<!\\)\n", text) if command.strip()]
    if not commands:
        raise InputError(f"{path} holds no command.", "Write one shell command on each line.")
    for command in filter(_goes_to_background, commands):
        last_line = command.rpartition("\n")[2].strip()
        number = [line.strip() for line in lines].index(last_line) + 1
        raise InputError(
            f"Line {number} of {path} ends in &, so its job would end as soon as it had started.",
            "Remove the &: the lines run side by side already. For several programs on one GPU, write: a & b & wait",
        )
    return commands


def _goes_to_background(command: str) -> bool:
    bare = _QUOTED_OR_COMMENT.sub(lambda match: "" if match[1] else "_", command)
    return bool(_ENDS_IN_BACKGROUND.search(bare))


@dataclass(frozen=True)
class _Entry:
    """A job that succeeded. Its command may hold a secret, so only a digest is kept."""

    rank: int
    digest: str
    uuid: str
    seconds: float
    log: str


class Sweep:
    """The commands of a file. Its journal lies among the logs, with one JSON line for each job that succeeded."""

    def __init__(self, path: Path, log_folder: Path | None) -> None:
        self.path = path
        self.commands = read_commands(path)
        self._folder = log_folder or new_log_folder()
        self._journal_name = f"{path.name}.{_digest(os.path.realpath(path))[:8]}.done"
        self._done: Mapping[int, _Entry] = {}
        self._is_fresh = True

    @classmethod
    def resumed(cls, path: Path, log_folder: Path | None, notify: Notify) -> "Sweep":
        """Resume the last run of this file in `log_folder`, or else in any of the default folders."""
        sweep = cls(path, log_folder)
        folders = [log_folder] if log_folder else LOG_ROOT.glob("*")
        journals = [journal for folder in folders if (journal := folder / sweep._journal_name).is_file()]
        if journals:
            sweep._resume_from(max(journals, key=lambda journal: journal.stat().st_mtime_ns))
            notify(f"Resuming in {sweep._folder}: {len(sweep._done)} of {len(sweep.commands)} jobs are done.")
        else:
            notify(f"{log_folder or LOG_ROOT} has no earlier run of {path}, so every job will run.")
        return sweep

    @property
    def is_finished(self) -> bool:
        return len(self._done) == len(self.commands)

    def jobs(self) -> list[Job]:
        """Open the journal, and return a job for each command. Those of an earlier run are done already."""
        # After a crash the last line may be unfinished.
        self._write("w" if self._is_fresh else "a", "" if self._is_fresh else "\n")
        jobs = new_jobs(self._folder, len(self.commands))
        now = time.monotonic()
        for rank, entry in self._done.items():
            jobs[rank] = Job(rank, self._folder / entry.log, Gpu(entry.uuid), 0, started=now - entry.seconds, ended=now)
        return jobs

    def record(self, job: Job) -> None:
        assert job.gpu
        entry = _Entry(job.rank, self._digest_of(job.rank), job.gpu.uuid, job.seconds or 0, job.log.name)
        self._write("a", json.dumps({"version": _FORMAT_VERSION, **asdict(entry)}) + "\n")

    def _resume_from(self, journal: Path) -> None:
        digests = dict(enumerate(map(self._digest_of, range(len(self.commands)))))
        entries = {entry.rank: entry for entry in _read_journal(journal)}
        self._done = {rank: entry for rank, entry in entries.items() if digests.get(rank) == entry.digest}
        self._folder, self._is_fresh = journal.parent, False
        to_run = {digest: rank for rank, digest in digests.items() if rank not in self._done}
        for rank, entry in entries.items():
            if rank not in self._done and entry.digest in to_run:
                raise InputError(
                    f"The finished job {rank} of {self.path} has moved, and would run again as {to_run[entry.digest]}.",
                    "Put the lines back in their order and add new ones at the end, or leave --resume out.",
                )

    def _digest_of(self, rank: int) -> str:
        command = self.commands[rank]
        return _digest(f"{len(self.commands)} {command}" if "{count}" in command else command)

    def _write(self, mode: str, text: str) -> None:
        journal = self._folder / self._journal_name
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            with journal.open(mode) as file:
                file.write(text)
        except OSError as error:
            problem = f"Cannot write {journal}: {error.strerror}."
            raise GpuimgError(problem, "Choose another folder with --log-dir.") from error


def _read_journal(journal: Path) -> Iterator[_Entry]:
    for line in read_text(journal, "journal", limit_mib=256).splitlines():
        with suppress(ValueError, TypeError, KeyError):  # A damaged line's job runs again.
            fields = json.loads(line)
            if fields["version"] > _FORMAT_VERSION:
                raise InputError(f"A newer gpuimg wrote {journal}.", "Upgrade gpuimg.")
            yield _Entry(int(fields["rank"]), fields["digest"], fields["uuid"], float(fields["seconds"]), fields["log"])


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:16]
