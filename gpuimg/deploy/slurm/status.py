"""What became of a workload's job, and why."""

import getpass
import socket
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from gpuimg.deploy.slurm.records import JobRecord
from gpuimg.deploy.target import WorkloadStatus, first_of
from gpuimg.errors import GpuimgError
from gpuimg.explain import explain_pieces
from gpuimg.explain.reading import safe_text
from gpuimg.explain.sources import from_file
from gpuimg.findings import Finding
from gpuimg.slurm.client import SlurmTask
from gpuimg.workload.model import LOOPBACK, bracketed, url_of

# For each of Slurm's final states, what happened to the job and what to do.
_ENDINGS = {
    "TIMEOUT": ("reached its time limit", "Give it longer with --time."),
    "OUT_OF_MEMORY": ("ran out of main memory", "Ask for more with --memory."),
    "NODE_FAIL": ("lost its node", "Deploy it again."),
    "BOOT_FAIL": ("lost its node", "Deploy it again."),
    "PREEMPTED": ("had to yield to another job", "Deploy it again, or choose another --partition."),
    "CANCELLED": ("was cancelled", ""),
}
# The reasons for which a pending job waits for ever.
_BLOCKING_REASONS = {
    "PartitionTimeLimit": "Its --time is over the partition's limit.",
    "PartitionNodeLimit": "Its --nodes is over the partition's limit.",
    "PartitionConfig": "The partition has no node with all that it asks for.",
    "BadConstraints": "No node has all that it asks for.",
    "DependencyNeverSatisfied": "A job that it depends on has failed.",
    "InvalidAccount": "Its --account is not valid.",
    "InvalidQOS": "Its QOS is not valid.",
}


@dataclass(frozen=True)
class SlurmJob:
    name: str
    tasks: Sequence[SlurmTask]  # none, once Slurm has forgotten it
    record: JobRecord | None  # none, if its submission was cut short

    @property
    def id(self) -> str:
        return self.record.job if self.record else self.tasks[0].job

    @property
    def is_active(self) -> bool:
        return not all(task.has_ended for task in self.tasks)

    @property
    def is_running(self) -> bool:
        return any(task.state == "RUNNING" for task in self.tasks)

    @property
    def failures(self) -> list[SlurmTask]:
        failed = [task for task in self.tasks if task.has_ended and task.state != "COMPLETED"]
        return sorted(failed, key=lambda task: (task.index is None, task.index))

    @property
    def obstacle(self) -> str | None:
        """Why the job can never start, if Slurm gives such a reason."""
        return next(
            (
                _BLOCKING_REASONS[it.reason]
                for it in self.tasks
                if it.state == "PENDING" and it.reason in _BLOCKING_REASONS
            ),
            None,
        )

    @property
    def summary(self) -> str:
        states = Counter(map(_state_text, self.tasks))
        if len(self.tasks) > 1:
            return ", ".join(f"{count} {state}" for state, count in sorted(states.items()))
        return next(iter(states), "ended")

    @property
    def nodes(self) -> list[str]:
        return sorted({task.nodes for task in self.tasks if task.nodes})

    @property
    def tunnel(self) -> str | None:
        """The command by which the user's own computer reaches a running service."""
        if not (self.record and self.record.port and self.is_running):
            return None
        user = getpass.getuser()
        port = self.record.port
        address = self.record.address
        far_end = LOOPBACK if address in ("0.0.0.0", "::") else bracketed(address)
        return f"ssh -N -L {port}:{far_end}:{port} -J {user}@{socket.getfqdn()} {user}@{self.nodes[0]}"

    def status(self, token: str | None = None) -> WorkloadStatus:
        record, tunnel = self.record, self.tunnel
        gres, profile = (record.gres, record.profile) if record else (None, None)
        cells = {"JOB": self.id, "PROFILE": profile, "GPUS": gres, "NODE": first_of(self.nodes), "STATUS": self.summary}
        decisive = next(iter([it for it in self.tasks if not it.has_ended] or self.failures or self.tasks), None)
        json = {
            "name": self.name,
            "job": self.id,
            "profile": profile,
            "image": record and record.image,
            "gres": gres,
            "nodes": self.nodes,
            "state": decisive.state.lower() if decisive else "ended",
            "exit_code": decisive.exit_code if decisive and decisive.has_ended else None,
            "logs": [str(log) for log in record.logs()] if record else [],
            "tunnel": tunnel,
            "url": url_of(LOOPBACK, record.port, token) if tunnel and record and record.port else None,
        }
        return WorkloadStatus(self.name, cells, json)

    def explain(self) -> tuple[GpuimgError, list[Finding]]:
        """Say how it failed, with the cause that the log of its first failure shows."""
        first = next(iter(self.failures or self.tasks))
        logs = self.record.logs(first.index) if self.record else []
        findings = explain_pieces(piece for log in logs for piece in from_file(str(log))).findings[:1]
        ending, fix = _ENDINGS.get(first.state, (f"ended with code {first.exit_code}", ""))
        if first.reason == "JobLaunchFailure" and not logs:
            ending, fix = "could not start", "Submit it from a folder that the nodes share and can write to."
        which = f"job {self.id}" if first.index is None else f"task {first.index} of job {self.id}"
        others = f" In all: {self.summary}." if len(self.tasks) > 1 else ""
        lines = [f"{self.name} ({which}, on {first.nodes or 'no node'}) {ending}.{others}"]
        for log in [] if findings else logs:
            lines += [f"> {line}" for line in _last_lines(log)]
        see = f"Its output: gpuimg logs --slurm {self.name}" if logs else ""
        return GpuimgError("\n".join(lines), "\n".join(filter(None, [fix, see]))), findings


def _state_text(task: SlurmTask) -> str:
    if task.state == "PENDING" and task.reason != "None":
        return f"pending ({'held' if task.is_held else task.reason})"
    return f"failed ({task.exit_code})" if task.state == "FAILED" else task.state.lower().replace("_", " ")


def _last_lines(log: Path) -> list[str]:
    with log.open("rb") as file:
        file.seek(max(log.stat().st_size - 4096, 0))
        return [safe_text(line) for line in file.read().splitlines()[-10:]]
