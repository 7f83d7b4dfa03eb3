"""What is said of a job, given its tasks."""

from itertools import permutations
from pathlib import Path

from gpuimg.deploy.slurm.status import SlurmJob
from gpuimg.slurm.client import SlurmTask


def test_an_array_reads_the_same_whichever_task_ended_first():
    endings = [(0, "COMPLETED", "n1", 0), (1, "FAILED", "n2", 1), (2, "FAILED", "n3", 7), (None, "CANCELLED", "", 0)]
    tasks = [SlurmTask("26", index, state, "None", node, code, Path("job")) for index, state, node, code in endings]
    for order in permutations(tasks):
        job = SlurmJob("train", order, None)
        assert job.explain()[0].problem == (
            "train (task 1 of job 26, on n2) ended with code 1. "
            "In all: 1 cancelled, 1 completed, 1 failed (1), 1 failed (7)."
        )
        assert (job.status().json["exit_code"], job.nodes) == (1, ["n1", "n2", "n3"])
