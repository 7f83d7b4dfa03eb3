"""The options that say which cluster is meant."""

from dataclasses import dataclass
from typing import Annotated

from gpuimg.cli.options.groups import option_in
from gpuimg.cluster import Cluster, connect

_option = option_in("Kubernetes")

KubeContext = Annotated[str | None, _option("--context", "NAME", "The kubeconfig context to use.")]
Namespace = Annotated[str | None, _option("--namespace -n", "NAME", "The namespace to use.")]


@dataclass(frozen=True)
class ClusterOptions:
    cluster: Annotated[bool, _option("--cluster", None, "Use the cluster in your kubeconfig.")] = False
    context: KubeContext = None
    namespace: Namespace = None

    @property
    def chosen(self) -> bool:
        return self.cluster or self.context is not None or self.namespace is not None

    def connect(self) -> Cluster:
        return connect(self.context, self.namespace)
