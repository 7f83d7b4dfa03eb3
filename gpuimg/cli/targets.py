"""Picking the target of `ps`, `logs` and `stop`, and showing its workloads."""

from collections.abc import Sequence
from typing import Any

from gpuimg.cli.cluster_options import ClusterOptions
from gpuimg.cli.output import format_narrow_table, note, print_findings
from gpuimg.deploy.docker.prepare import Preparer
from gpuimg.deploy.docker.target import DockerTarget
from gpuimg.deploy.k8s.target import ClusterTarget
from gpuimg.deploy.target import Target, WorkloadStatus
from gpuimg.engine.client import Engine


def connect_target(where: ClusterOptions) -> Target[Any]:
    if where.chosen:
        return ClusterTarget(where.connect(), note, print_findings)
    return DockerTarget(Preparer(Engine.connect(), note, print_findings))


def workload_table(workloads: Sequence[WorkloadStatus]) -> str:
    rows = [[workload.name, *workload.cells.values()] for workload in workloads]
    return format_narrow_table(["NAME", *workloads[0].cells], rows, spare=["KIND", "PROFILE", "NODE"])
