"""The interface of a deployment target: a container engine, a Kubernetes namespace or a Slurm cluster."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, TypeVar

from gpuimg.errors import InputError
from gpuimg.gpus.model import Gpu
from gpuimg.workload.file import WorkloadSource, read_names

Prepared = TypeVar("Prepared")


@dataclass(frozen=True)
class WorkloadStatus:
    name: str
    cells: Mapping[str, str | None]  # its row of a table, by column
    json: dict[str, Any]


class Target(Protocol[Prepared]):
    def prepare(self, asked: WorkloadSource) -> AbstractContextManager[Prepared]:
        """Choose GPUs and images and run every check, changing no workload. The GPUs are held during the block."""

    def start(self, prepared: Prepared) -> list[WorkloadStatus]:
        """Create or replace the workloads that differ from `prepared`, and wait until they are ready."""

    def workloads(self) -> list[WorkloadStatus]:
        """List what gpuimg started here."""

    def remarks(self, *, empty: bool) -> list[str]:
        """Return the notes to print below that list. `empty` says that it has no rows."""

    def print_logs(self, name: str | None, *, follow: bool, tail: int | None) -> int:
        """Copy a workload's output to standard output, and return an exit code. Without a name, the only one's."""

    def stop(self, names: Sequence[str] | None, *, missing_ok: bool = False) -> list[str]:
        """Stop these workloads, or all, keeping their data. Return the names of those that were there."""

    def stop_file(self, file: Path) -> list[str]:
        """Stop the workloads of a file, as `stop` does."""
        return self.stop(read_names(file), missing_ok=True)


def unknown_workload(name: str | None, known: Sequence[str], if_none: str) -> InputError:
    """Make the error for a name that is unknown, or missing where there are several workloads."""
    problem = "Which workload?" if name is None else f"There is no workload {name!r}."
    return InputError(problem, f"There are: {', '.join(known)}." if known else if_none)


def first_of(names: Sequence[str]) -> str | None:
    """Shorten a list for a table, as in `node-1 +2`."""
    return f"{names[0]} +{len(names) - 1}" if len(names) > 1 else next(iter(names), None)


def gpus_cell(uuids: Sequence[str]) -> str | None:
    return first_of([Gpu(uuid).short_uuid for uuid in uuids])
