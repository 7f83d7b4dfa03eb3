"""The options that say how a pod is placed on a cluster."""

from dataclasses import dataclass, replace
from typing import Annotated, Any

from gpuimg.cli.options.groups import option_in
from gpuimg.cli.options.workload import WorkloadOptions
from gpuimg.errors import InputError
from gpuimg.workload.file import WorkloadSource
from gpuimg.workload.placement import NO_STORAGE, Placement

_option = option_in("Kubernetes")


@dataclass(frozen=True)
class PodOptions:
    kind: Annotated[
        str | None, _option("--kind", "KIND", "deployment, pod or job. With a command to run, the default is job.")
    ] = None
    each: Annotated[bool, _option("--each", None, "Run one pod per GPU of --gpu auto:N, as an Indexed Job.")] = False
    replicas: Annotated[int | None, _option("--replicas", "N", "Run N pods, each with its own GPUs.")] = None
    nodes: Annotated[int | None, _option("--nodes", "N", "Spread one job or one model over N machines.")] = None
    mig: Annotated[str | None, _option("--mig", "PROFILE", "Take any MIG device of this size, such as 3g.40gb.")] = None
    no_pin: Annotated[
        bool, _option("--no-pin", None, "Let the scheduler pick the GPUs for --gpu auto, so that the pod can move.")
    ] = False
    node: Annotated[str | None, _option("--node", "NAME", "Use only this node's GPUs.")] = None
    autopilot: Annotated[
        str | None, _option("--autopilot", "CARD", "The card to ask GKE Autopilot for, such as nvidia-l4.")
    ] = None
    any_arch: Annotated[bool, _option("--any-arch", None, "Let --gpu auto take GPUs of any architecture.")] = False
    storage: Annotated[str | None, _option("--storage", "SIZE", "The data volume's size, such as 200Gi, or none.")] = (
        None
    )
    storage_class: Annotated[str | None, _option("--storage-class", "NAME", "The data volume's StorageClass.")] = None
    start_seconds: Annotated[
        int | None, _option("--start-seconds", "N", "How long a server may take to start before it is restarted.")
    ] = None
    cpus: Annotated[str | None, _option("--cpus", "N", "The CPUs to request. The default is 1.")] = None
    memory: Annotated[str | None, _option("--memory", "SIZE", "The request and limit for main memory.")] = None
    tolerate: Annotated[list[str] | None, _option("--tolerate", "KEY", "A taint to tolerate.")] = None
    pull: Annotated[bool, _option("--pull", None, "Update to the image that the tag points to now.")] = False
    pull_secret: Annotated[str | None, _option("--pull-secret", "NAME", "A Secret for a private registry.")] = None
    runtime_class: Annotated[
        str | None, _option("--runtime-class", "NAME", "The RuntimeClass. With --via runtime, the default is nvidia.")
    ] = None
    dra_version: Annotated[
        str | None, _option("--dra-version", "V", "v1, v1beta2 or v1beta1. The default is the cluster's newest, or v1.")
    ] = None

    @property
    def given(self) -> list[str]:
        """The flags that were given, to name in an error."""
        return [f"--{name.replace('_', '-')}" for name, value in vars(self).items() if value]

    def asked(self, workload: WorkloadOptions) -> WorkloadSource:
        """Return the requested workloads. Without --gpu, --mig implies --gpu auto."""
        if self.mig and not workload.gpu and not workload.file:
            workload = replace(workload, gpu=["auto"])
        return workload.asked(each=self.each)

    def placement(self, via: str | None, namespace: str | None) -> Placement:
        # Not in Placement, since `--storage none` may overrule the class in a gpuimg.yaml.
        if self.storage == NO_STORAGE and self.storage_class:
            raise InputError(f"--storage none makes no volume of the class {self.storage_class!r}.", "Keep one.")
        given: dict[str, Any] = vars(self) | {"tolerate": tuple(self.tolerate or ())}
        return Placement(via=via, namespace=namespace, **given)
