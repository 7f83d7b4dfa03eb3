"""Private Kubernetes clusters. Everything is real but the GPUs and NVIDIA's plugins."""

from tests.lab.cluster.control_plane import ControlPlane
from tests.lab.cluster.node import OneNodeCluster

__all__ = ["ControlPlane", "OneNodeCluster"]
