"""A Slurm cluster as a Target."""

import math
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from gpuimg.deploy.docker.host_settings import with_host_settings
from gpuimg.deploy.slurm import records
from gpuimg.deploy.slurm.images import ApptainerImages
from gpuimg.deploy.slurm.keys import check_open_port, with_key
from gpuimg.deploy.slurm.planning import JobSettings, plan_jobs
from gpuimg.deploy.slurm.records import JobRecord
from gpuimg.deploy.slurm.requests import read_job_requests
from gpuimg.deploy.slurm.script import BatchScript
from gpuimg.deploy.slurm.status import SlurmJob
from gpuimg.deploy.slurm.submission import active, submit, tasks_by_name
from gpuimg.deploy.target import Target, WorkloadStatus, unknown_workload
from gpuimg.engine import apptainer
from gpuimg.errors import GpuimgError, InputError
from gpuimg.findings import Notify, Show
from gpuimg.signals import shell_exit_code
from gpuimg.slurm.client import SilentControllerError, Slurm
from gpuimg.workload import preflight
from gpuimg.workload.file import WorkloadSource

_SLOWEST_POLL_SECONDS = 8  # A controller serves thousands of users.


@dataclass(frozen=True)
class SlurmTarget(Target[list[BatchScript]]):
    slurm: Slurm
    notify: Notify
    show: Show
    settings: JobSettings = JobSettings()  # noqa: RUF009 - It is frozen.
    detach: bool = False
    timeout: int | None = None
    dry_run: bool = False

    @contextmanager
    def prepare(self, asked: WorkloadSource) -> Iterator[list[BatchScript]]:
        settings = self.settings
        requests = read_job_requests(asked, settings.placement, settings.options)
        converts = settings.route == "apptainer" and not self.dry_run
        if converts:
            apptainer.require("to run the job", "If the cluster has Pyxis, add --via pyxis.")
        images = ApptainerImages(self.notify, asks_registries=True, converts=converts)
        scripts, findings = plan_jobs(requests, self.slurm, images, settings)
        for script in scripts:
            findings += check_open_port(script.container.workload, settings.options, force=settings.force)
        preflight.enforce(findings, self.show, force=settings.force)
        if converts:
            scripts = [replace(it, image=str(images.as_sif(it.image, it.choice.cpu))) for it in scripts]
        if not self.dry_run:
            scripts = [replace(it, container=with_key(it.container, self.notify)) for it in scripts]
        yield [_with_stored_tokens(script) for script in scripts]

    def start(self, prepared: list[BatchScript]) -> list[WorkloadStatus]:
        submitted = [submit(self.slurm, script, self.notify, force=self.settings.force) for script in prepared]
        statuses = []
        for script, (job, is_new) in zip(prepared, submitted, strict=True):
            _check_obstacle(job)
            latest = job if self.detach else self._wait(job, until_running=script.request.is_service)
            status = latest.status(
                script.container.workload.available_secrets.get(script.request.profile.token) if is_new else None
            )
            status.json["change"] = "started" if is_new else "unchanged"
            statuses.append(status)
        return statuses

    def workloads(self) -> list[WorkloadStatus]:
        return [job.status() for job in self._jobs().values()]

    def remarks(self, *, empty: bool) -> list[str]:
        if empty:
            return ["gpuimg has submitted nothing to Slurm."]
        return [f"To reach {job.name}: {job.tunnel}" for job in self._jobs().values() if job.tunnel]

    def print_logs(self, name: str | None, *, follow: bool, tail: int | None) -> int:
        known = records.records()  # The logs are files, so only following them needs the controller.
        record = known[_which(name, list(known))]
        lines = f"--lines={'+1' if tail is None else tail}"
        if follow:
            return self._follow(record, lines)
        if not (logs := record.logs()):
            self.notify(f"{record.name} has written nothing yet.")
            return 0
        return shell_exit_code(subprocess.run(["tail", lines, "--", *logs], check=False).returncode)

    def stop(self, names: Sequence[str] | None, *, missing_ok: bool = False) -> list[str]:
        tasks = tasks_by_name(self.slurm)
        known = list(dict.fromkeys([*records.records(), *(name for name in tasks if active(tasks[name]))]))
        chosen = known if names is None else [_which(it, known) for it in names if it in known or not missing_ok]
        if jobs := {task.job for name in chosen for task in active(tasks.get(name, []))}:
            self.slurm.cancel(jobs)
        for name in chosen:
            records.forget(name)
        return chosen

    def _wait(self, submitted: SlurmJob, *, until_running: bool) -> SlurmJob:
        """Wait until a job has ended or, with `until_running`, started. Raises GpuimgError if it fails."""
        deadline = time.monotonic() + (self.timeout or math.inf)
        said = ""
        for job in self._watch(submitted):
            _check_obstacle(job)
            if job.is_active and job.summary not in (said, "pending", "completing"):
                said = job.summary
                self.notify(f"{job.name}: {said}{f' on {job.nodes[0]}' if len(job.nodes) == 1 else ''}")
            if until_running and job.is_running:
                return job
            if job.is_active and time.monotonic() > deadline:
                raise GpuimgError(f"After {self.timeout} s, {job.name} is {job.summary}.", _still_queued_advice(job))
        if job.failures or until_running:
            error, findings = job.explain()
            self.show(findings)
            raise error
        return job

    def _watch(self, job: SlurmJob) -> Iterator[SlurmJob]:
        """Yield a job's state at growing intervals until it ends. Ended tasks are kept after Slurm forgets them."""
        tasks = {task.index: task for task in job.tasks}
        pause = 0.5
        yield job
        while job.is_active:
            time.sleep(pause)
            pause = min(pause * 1.2, _SLOWEST_POLL_SECONDS)
            self.slurm.renew()
            try:
                listed = {task.index: task for task in self.slurm.tasks() if task.job == job.id}
            except SilentControllerError as error:
                raise GpuimgError(error.problem, _still_queued_advice(job)) from error
            # Tasks that are cancelled while they wait are listed as one, with no index.
            if not listed or (None not in listed and any(it.index not in listed for it in active(tasks.values()))):
                raise GpuimgError(f"Slurm has forgotten how job {job.id} ended.", f"Try: sacct --jobs {job.id}")
            tasks = {index: task for index, task in tasks.items() if task.has_ended} | listed
            job = replace(job, tasks=list(tasks.values()))
            yield job

    def _follow(self, record: JobRecord, lines: str) -> int:
        """Print its logs as they appear and grow, until it has ended."""
        job = self._jobs()[record.name]
        followed = set[Path]()
        readers = []
        # Each `tail` reads to the end and exits once `alive` does, which is at the latest when gpuimg exits.
        with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as alive:
            for _ in self._watch(job):
                if new := [log for log in record.logs() if log not in followed]:
                    followed.update(new)
                    titles = ["--verbose"] if len(job.tasks) > 1 else []
                    readers.append(subprocess.Popen(["tail", lines, *titles, "-f", f"--pid={alive.pid}", "--", *new]))
        return max((shell_exit_code(reader.wait()) for reader in readers), default=0)

    def _jobs(self) -> dict[str, SlurmJob]:
        tasks = tasks_by_name(self.slurm)
        jobs = {}
        for name, record in records.records().items():
            jobs[name] = SlurmJob(name, [task for task in tasks.get(name, []) if task.job == record.job], record)
        for name in tasks:
            if active(tasks[name]) and not (name in jobs and jobs[name].is_active):
                jobs[name] = SlurmJob(name, active(tasks[name]), None)
        return jobs


def _check_obstacle(job: SlurmJob) -> None:
    if job.obstacle:
        raise GpuimgError(f"{job.name} cannot start. {job.obstacle}", _still_queued_advice(job))


def _still_queued_advice(job: SlurmJob) -> str:
    return f"It stays in the queue. See `gpuimg ps --slurm`, or end it: gpuimg stop --slurm {job.name}"


def _which(name: str | None, known: Sequence[str]) -> str:
    if name in known or (name is None and len(known) == 1):
        return name or known[0]
    raise unknown_workload(name, known, "gpuimg has submitted nothing to Slurm.")


def _with_stored_tokens(script: BatchScript) -> BatchScript:
    """Add the user's stored tokens to a script's secrets, which reach the job through its environment."""
    container = replace(script.container, workload=with_host_settings(script.container.workload, local=False))
    if container.workload.available_secrets and not (script.options.value_of("--export") or "ALL").upper().startswith(
        "ALL"
    ):
        problem = f"With that --export, {min(container.workload.available_secrets)} would not reach the job."
        raise InputError(problem, "Leave it out.")
    return replace(script, container=container)
