"""Finding out whether another deploy picked the same GPUs for `auto` at the same time.

Each deploy checks after its pod exists, so at least one of two sees the other. The later in line picks again at once.
The first in line waits for that. If its rival stays, that one checked too early to see it, so the first picks again.
"""

import time
from collections.abc import Callable, Collection

from gpuimg.cluster import Cluster
from gpuimg.deploy.k8s.deployed import find_deployed
from gpuimg.deploy.k8s.release import ClusterRelease
from gpuimg.gpus.inventory.cluster import ClusterGpus, ClusterHolder

RIVAL_SECONDS = 20  # for a rival to notice the clash and pick again
_POD_SECONDS = 10  # for a controller to make the pod, once the old one has stopped
_POLL_SECONDS = 0.5


def lost_gpus(
    cluster: Cluster, release: ClusterRelease, neighbours: Collection[str], read_gpus: Callable[[], ClusterGpus]
) -> dict[str, ClusterHolder]:
    """Return the UUIDs that an applied release must give up, each with its rival. Its `neighbours` are no rivals."""

    def is_of(holder: ClusterHolder, names: Collection[str]) -> bool:
        return holder.namespace == cluster.namespace and holder.workload in names

    _await_pod(cluster, release)
    deadline = time.monotonic() + RIVAL_SECONDS
    while True:
        gpus = read_gpus()
        rivals: dict[str, ClusterHolder] = {}
        is_first = True
        for uuid in release.workload.uuids:
            line = [holder for holder in gpus.holders.get(uuid, ()) if str(holder) not in gpus.stopping]
            others = [holder for holder in line if not is_of(holder, neighbours)]
            if others and any(is_of(holder, [release.name]) for holder in line):  # Otherwise it has ended already.
                rivals[uuid] = others[0]
                is_first = is_first and line[0] not in others
        if not rivals or not is_first or time.monotonic() > deadline:
            return rivals
        time.sleep(_POLL_SECONDS)


def _await_pod(cluster: Cluster, release: ClusterRelease) -> None:
    deadline = time.monotonic() + release.workload.profile.stop.seconds + _POD_SECONDS
    while time.monotonic() < deadline:
        if any(it.pods or it.has_ended or not it.replicas for it in find_deployed(cluster, release.name)):
            return
        time.sleep(_POLL_SECONDS / 4)
