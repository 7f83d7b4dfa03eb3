"""A target's workloads as a table."""

from collections.abc import Sequence

from gpuimg.cli.views import format_narrow_table
from gpuimg.deploy.target import WorkloadStatus


def workload_table(workloads: Sequence[WorkloadStatus]) -> str:
    rows = [[workload.name, *workload.cells.values()] for workload in workloads]
    return format_narrow_table(["NAME", *workloads[0].cells], rows, spare=["KIND", "PROFILE", "NODE"])
