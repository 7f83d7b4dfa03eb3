"""Submitting a job exactly once.

A job is submitted on hold, and released when it is known to be the only one. So neither a request that the controller
reads too late nor a second gpuimg makes the work run twice.
"""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from gpuimg.deploy.slurm import records
from gpuimg.deploy.slurm.records import JobRecord
from gpuimg.deploy.slurm.script import BatchScript
from gpuimg.deploy.slurm.status import SlurmJob
from gpuimg.errors import GpuimgError
from gpuimg.findings import Notify
from gpuimg.slurm.client import SilentControllerError, Slurm, SlurmTask
from gpuimg.text.files import write_file


def submit(slurm: Slurm, script: BatchScript, notify: Notify, *, force: bool) -> tuple[SlurmJob, bool]:
    """Submit a script unless it is already queued. Return its job, and whether this call submitted it."""
    name = script.name
    path = records.script_path(script.name, script.text)
    queued = active(tasks_by_name(slurm).get(name, []))
    if others := {task.job for task in queued if task.script != path}:
        if not force:
            fix = f"Choose another --name, or end it: gpuimg stop --slurm {name}. --force replaces it."
            raise GpuimgError(f"{name} is in the queue with other settings, as job {min(others)}.", fix)
        slurm.cancel(others)
    try:
        own = None
        if not any(task.script == path for task in queued):
            write_file(path, script.text.encode(errors="surrogateescape"))
            # On the command line, options win over the SBATCH_ variables of the user's shell.
            own = slurm.submit_held(path, script.directives, script.container.workload.available_secrets)
        job = _release_oldest(slurm, script, path)
    except SilentControllerError as error:
        fix = "The job may be in the queue, on hold. Run the same command again: it will not be submitted twice."
        raise GpuimgError(error.problem, fix) from error
    notify(f"{name} is job {job.id}." if job.id == own else f"{name} was in the queue already, as job {job.id}.")
    return job, job.id == own


def tasks_by_name(slurm: Slurm) -> dict[str, list[SlurmTask]]:
    """List the jobs that gpuimg submitted. They are known by their scripts, so no other is ever touched."""
    found = defaultdict(list)
    for task in slurm.tasks():
        if name := records.name_of(task.script):
            found[name].append(task)
    return dict(found)


def active(tasks: Iterable[SlurmTask]) -> list[SlurmTask]:
    """Keep the tasks that are pending or running. A completing task has done its work."""
    return [task for task in tasks if not task.has_ended and task.state != "COMPLETING"]


def _release_oldest(slurm: Slurm, script: BatchScript, path: Path) -> SlurmJob:
    tasks = [task for task in slurm.tasks() if task.script == path]
    jobs = sorted({task.job for task in active(tasks)}, key=int)
    if not jobs:
        raise GpuimgError(f"{script.name} has just left the queue.", "See: gpuimg ps --slurm")
    first, *duplicates = jobs
    if duplicates:
        slurm.cancel(duplicates)
    record = _record_of(script, first)
    record.save()
    records.remove_scripts(script.name, but=path)
    if any(task.is_held for task in tasks if task.job == first) and script.options.value_of("--hold") is None:
        tasks = slurm.release(first)
    return SlurmJob(script.name, [task for task in tasks if task.job == first], record)


def _record_of(script: BatchScript, job: str) -> JobRecord:
    workload = script.container.workload
    return JobRecord(
        name=script.name,
        job=job,
        folder=str(Path.cwd()),
        outputs=script.outputs,
        profile=workload.profile.name,
        image=workload.image,
        gres=script.choice.gres,
        port=workload.port,
        address=workload.bind,
    )
