"""Resolving a prefix and planning a deployment, against a real API server with 100 and with 1,000 nodes of 8 GPUs."""

import tempfile
from concurrent.futures import ThreadPoolExecutor

from benchmarks.measure import GPUIMG, report, side_by_side
from tests.lab.cluster import ControlPlane, hardware
from tests.lab.cluster.api import Api

GPUS_PER_NODE = 8


def cards_of(number):
    return [hardware.Card.named(f"{number} {slot}") for slot in range(GPUS_PER_NODE)]


def plan_on(cluster, nodes):
    """Fill the cluster, and give the command that plans on it."""
    api = Api(cluster)

    def add(number):
        api.create(hardware.node(f"node-{number}"), hardware.resource_slice(f"node-{number}", cards_of(number)))

    api.create(*hardware.device_classes())
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, range(nodes)))
    prefix = cards_of(nodes - 1)[-1].uuid[:12]
    deploy = ["deploy", "--gpu", prefix, "ollama", "--storage=none", "--dry-run"]
    return ["env", f"KUBECONFIG={cluster.env['KUBECONFIG']}", *GPUIMG, *deploy]


def main():
    with (
        tempfile.TemporaryDirectory() as first,
        tempfile.TemporaryDirectory() as second,
        ControlPlane(first) as small,
        ControlPlane(second) as large,
    ):
        hundred, thousand = side_by_side(plan_on(small, 100), plan_on(large, 1000))
    report("deploy --dry-run on 100 nodes, seconds", hundred.seconds)
    report("deploy --dry-run on 1,000 nodes, seconds", thousand.seconds, at_most=3)
    report("of which gpuimg's own CPU, seconds", thousand.cpu_seconds)
    report("its peak memory, MB", thousand.peak_mb)
    report("1,000 nodes against 100", thousand.seconds / hundred.seconds, at_most=12)
