"""The checks of `gpuimg doctor`, from the driver up to torch. None changes the machine."""

import os
from collections.abc import Callable, Iterator

from gpuimg.cluster import Cluster
from gpuimg.diagnose.doctor.check import Check, by_severity
from gpuimg.diagnose.doctor.cluster import check_cluster
from gpuimg.diagnose.doctor.driver import check_driver
from gpuimg.diagnose.doctor.engine import check_builds, check_engine, check_routes
from gpuimg.diagnose.doctor.environment import check_environment
from gpuimg.diagnose.doctor.installed import check_torch
from gpuimg.diagnose.doctor.selftest import SelfTest, prove
from gpuimg.diagnose.doctor.slurm import check_apptainer, check_slurm, with_engine_optional
from gpuimg.engine import apptainer
from gpuimg.gpus.visibility import within_job
from gpuimg.slurm.allocation import Allocation
from gpuimg.slurm.client import Slurm

__all__ = ["Check", "SelfTest", "by_severity", "examine"]


def examine(python: str | None, proof: SelfTest | None, connect: Callable[[], Cluster] | None) -> Iterator[Check]:
    """Yield each check as it finishes. `python` is the one whose torch is checked; `connect` adds a cluster."""
    engine_check, engine = check_engine()
    is_login_node = Slurm.is_installed() and not Allocation.of(os.environ)
    check, inventory = check_driver(needed=not connect and not is_login_node and not (engine and engine.remote))
    yield from (check, engine_check if engine or not apptainer.is_installed() else with_engine_optional(engine_check))
    if apptainer.is_installed():
        yield check_apptainer()
    if Slurm.is_installed():
        yield check_slurm()
    if engine:
        yield check_builds(engine)
        yield check_routes(engine, None if engine.remote else inventory)
    inventory = inventory and within_job(inventory, os.environ)
    yield check_environment(os.environ, inventory)
    check, torch = check_torch(python, inventory)
    yield check
    if proof:
        yield from prove(proof, inventory, engine, torch)
    if connect:
        yield check_cluster(connect)
