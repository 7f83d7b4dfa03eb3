"""Running Slurm's commands, with a time limit and no retries."""

import os
import re
import shutil
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from gpuimg.errors import GpuimgError, InputError
from gpuimg.signals import shell_exit_code

CONTROLLER_SECONDS = 24
_CHECK_IT = "See whether it is up: scontrol ping"
_NO_ANSWER = re.compile(r"Unable to contact slurm controller|Socket timed out|Zero Bytes were transmitted")
_FILTERS = ("SINFO_", "SQUEUE_", "SCANCEL_")  # Variables that would change what these commands list or cancel.
_ENDED = {"BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED"}
_ENDED |= {"REVOKED", "TIMEOUT"}
_CPUS = {"x86_64": "amd64", "aarch64": "arm64"}


class SilentControllerError(GpuimgError):
    """The controller did not answer. It may still act on what it was sent."""


@dataclass(frozen=True)
class SlurmNode:
    name: str
    partitions: tuple[str, ...]
    default_partition: str | None  # if it is in that one
    gpus: Mapping[str, int]  # by type, which is empty where the administrator gave none
    gpus_used: Mapping[str, int]
    takes_jobs: bool
    cpu: str | None  # amd64 or arm64; unknown until the node has first come up


@dataclass(frozen=True)
class SlurmTask:
    """A job, or one task of an array."""

    job: str  # for a task, its array's
    index: int | None
    state: str
    reason: str
    nodes: str
    exit_code: int
    script: Path

    @property
    def has_ended(self) -> bool:
        return self.state in _ENDED

    @property
    def is_held(self) -> bool:
        return self.state == "PENDING" and self.reason == "JobHeldUser"


class Slurm:
    """A Slurm client. Its commands share a time budget of CONTROLLER_SECONDS, which `renew` resets."""

    def __init__(self) -> None:
        if not self.is_installed():
            raise GpuimgError("Slurm's commands are not on PATH.", "Run this on the cluster's login node.")
        self.renew()

    @staticmethod
    def is_installed() -> bool:
        return bool(shutil.which("sinfo"))

    def renew(self) -> None:
        self._seconds_left: float = CONTROLLER_SECONDS

    @cached_property
    def settings(self) -> dict[str, str]:
        return dict(re.findall(r"^(\w+) += (.*)$", self._ask("scontrol", "show", "config"), re.MULTILINE))

    def nodes(self) -> list[SlurmNode]:
        """List the nodes of the partitions that the user can see."""
        rows = self._table(["sinfo", "--Node"], "NodeList", "Partition", "StateLong", "Gres", "GresUsed")
        described = self._ask("scontrol", "--oneliner", "show", "nodes")
        cpus = dict(re.findall(r"^NodeName=(\S+) Arch=(\S+)", described, re.MULTILINE))
        partitions = defaultdict(list)
        for name, partition, *_ in rows:
            partitions[name].append(partition)
        nodes = {
            name: SlurmNode(
                name,
                tuple(partition.removesuffix("*") for partition in partitions[name]),
                next((partition[:-1] for partition in partitions[name] if partition.endswith("*")), None),
                gpus_in(offered),
                gpus_in(used),
                takes_jobs=state.rstrip("~#-") in ("idle", "mixed", "allocated", "completing", "planned"),
                cpu=_CPUS.get(cpus.get(name, "")),
            )
            for name, _, state, offered, used in rows
        }
        return list(nodes.values())

    def tasks(self) -> list[SlurmTask]:
        """List the user's jobs. Slurm forgets one a few minutes after its end."""
        command = ["squeue", "--me", "--all", "--array", "--states=all"]
        rows = self._table(command, "ArrayJobID", "ArrayTaskID", "State", "Reason", "NodeList", "exit_code", "Command")
        return [
            SlurmTask(
                job, int(index) if index.isdecimal() else None, state, reason, nodes, _exit_code(status), Path(script)
            )
            for job, index, state, reason, nodes, status, script in rows
            if job.isdecimal()  # Another job's command may have several lines.
        ]

    def keeps_others_off(self, job: str) -> bool:
        """Whether no other user's job can start on a job's nodes."""
        return self._table(["squeue", "--all", f"--jobs={job}"], "OverSubscribe")[:1] in ([["NO"]], [["USER"]])

    def submit_held(self, script: Path, options: Sequence[str], variables: Mapping[str, str]) -> str:
        """Submit a job that waits for `release`, and return its ID."""
        done = self._run(["sbatch", "--parsable", *options, "--hold", str(script)], variables)
        # A site's plugin may print more, and with several clusters a name follows.
        if done.returncode or not (job := re.search(r"^([0-9]+)(;.*)?$", done.stdout, re.MULTILINE)):
            fix = "Check --partition, --account, --time and --sbatch against the cluster's rules."
            raise InputError(f"Slurm refused the job.\n{_quoted_error(done)}", fix)
        return job[1]

    def release(self, job: str) -> list[SlurmTask]:
        """Release a held job, and return its tasks' states."""
        done = self._run(["scontrol", "release", job], {})  # It can report an error for a job that it did release.
        tasks = [task for task in self.tasks() if task.job == job]
        if done.returncode and any(task.is_held for task in tasks):
            raise GpuimgError(f"Slurm keeps job {job} on hold.\n{_quoted_error(done)}", f"To remove it: scancel {job}")
        return tasks

    def cancel(self, jobs: Iterable[str]) -> None:
        self._ask("scancel", *jobs)

    def host_list(self, nodes: Iterable[str]) -> str:
        """Write nodes' names in Slurm's short form, such as gpu[01-12]."""
        return self._ask("scontrol", "show", "hostlistsorted", ",".join(nodes)).strip()

    def host_names(self, host_list: str) -> list[str]:
        return self._ask("scontrol", "show", "hostnames", "--", host_list).split()

    def run_job(self, options: Sequence[str], command: Sequence[str]) -> str:
        """Run a command as a job, however long it queues, and return its output."""
        words = ["srun", "--quiet", "--export=ALL", *options, "--", *command]
        done = subprocess.run(
            words, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace", check=False
        )
        if done.returncode:
            raise GpuimgError(f"The job failed.\n{_quoted_error(done)}")
        return done.stdout

    def _table(self, command: Sequence[str], *columns: str) -> list[list[str]]:
        # With no width, Slurm cuts no value short.
        text = self._ask(*command, "--noheader", "--Format=" + ":|,".join(columns) + ":")
        rows = (line.split("|", len(columns) - 1) for line in text.splitlines())
        return [row for row in rows if len(row) == len(columns)]

    def _ask(self, *command: str) -> str:
        done = self._run(command, {})
        if done.returncode:
            raise GpuimgError(f"`{command[0]}` failed.\n{_quoted_error(done)}", _CHECK_IT)
        return done.stdout

    def _run(self, command: Sequence[str], variables: Mapping[str, str]) -> subprocess.CompletedProcess[str]:
        env = {name: value for name, value in os.environ.items() if not name.startswith(_FILTERS)}
        started = time.monotonic()
        try:
            done = subprocess.run(
                command,
                env=env | dict(variables),
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="surrogateescape",
                timeout=self._seconds_left,
                check=False,
            )
        except subprocess.TimeoutExpired as error:
            problem = f"Slurm's controller did not answer `{command[0]}` within {CONTROLLER_SECONDS} s."
            raise SilentControllerError(problem, _CHECK_IT) from error
        except OSError as error:
            raise GpuimgError(f"Cannot start {command[0]}: {error.strerror}.", "Check Slurm's installation.") from error
        self._seconds_left -= time.monotonic() - started
        if done.returncode and _NO_ANSWER.search(done.stderr):
            raise SilentControllerError(f"Slurm's controller did not answer.\n{_quoted_error(done)}", _CHECK_IT)
        return done


def gpus_in(resources: str) -> dict[str, int]:
    """Count the GPUs of each type in a list such as `gpu:a100:4(S:0-1),shard:a100:16`."""
    counts: dict[str, int] = defaultdict(int)
    for resource in re.sub(r"\([^)]*\)|:no_consume", "", resources).split(","):
        if match := re.fullmatch(r"gpu:(?:([^:]*):)?([0-9]+)", resource.strip()):
            counts[match[1] or ""] += int(match[2])
    return dict(counts)


def _exit_code(wait_status: str) -> int:
    """Turn a status of wait(2) into a shell's exit code."""
    status = int(wait_status) if wait_status.isdecimal() else 0
    return shell_exit_code(-(status & 0x7F)) if status & 0x7F else status >> 8 & 0xFF


def _quoted_error(done: subprocess.CompletedProcess[str]) -> str:
    return "\n".join(f"> {line}" for line in (done.stderr or done.stdout).strip().splitlines()[-5:])
