"""The only code that talks to Kubernetes. Objects are plain dictionaries, which every client version agrees on."""

from gpuimg.cluster.client import Cluster, ForbiddenError, connect
from gpuimg.cluster.kinds import Object

__all__ = ["Cluster", "ForbiddenError", "Object", "connect"]
