"""The cluster's side of `generate`, `ps`, `logs`, `stop` and `gpus`, and the options that they share with `deploy`.

A command decorated `@with_groups` takes `where: Where`, and hands over to its function here if `where.chosen`.
`generate` takes `pod: PodOptions` too. Nothing heavy is imported until one of these functions is called.
"""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from gpuimg.cli.option_groups import option_in
from gpuimg.cli.output import format_narrow_table, note, print_findings, print_json
from gpuimg.errors import InputError

if TYPE_CHECKING:
    from gpuimg.cluster import Cluster
    from gpuimg.deploy.k8s.deployed import Deployed
    from gpuimg.deploy.k8s.placement import Placement
    from gpuimg.deploy.k8s.prepare import Source
    from gpuimg.deploy.k8s.release import ClusterRelease
    from gpuimg.gpus.inventory.cluster import ClusterGpus

_PANEL = "Kubernetes"
_option = option_in(_PANEL)

Context = Annotated[str | None, _option("--context", "NAME", "The kubeconfig's context, if not the current one.")]
Namespace = Annotated[
    str | None,
    Option("--namespace", "-n", metavar="NAME", help="The namespace, if not the context's.", rich_help_panel=_PANEL),
]


@dataclass(frozen=True)
class Where:
    cluster: Annotated[bool, _option("--cluster", None, "Ask the cluster of your kubeconfig.")] = False
    context: Context = None
    namespace: Namespace = None

    @property
    def chosen(self) -> bool:
        return self.cluster or self.context is not None or self.namespace is not None

    def connect(self) -> "Cluster":
        from gpuimg.cluster import connect

        return connect(self.context, self.namespace)


@dataclass(frozen=True)
class PodOptions:
    kind: Annotated[
        str | None, _option("--kind", "KIND", "deployment, pod or job. A command to run makes a job by default.")
    ] = None
    each: Annotated[bool, _option("--each", None, "An Indexed Job with a pod for each GPU of --gpu auto:N.")] = False
    node: Annotated[str | None, _option("--node", "NAME", "Use only this node's GPUs.")] = None
    any_arch: Annotated[bool, _option("--any-arch", None, "Let --gpu auto take GPUs of any architecture.")] = False
    storage: Annotated[str | None, _option("--storage", "SIZE", "The volume to claim, such as 200Gi, or none.")] = None
    storage_class: Annotated[str | None, _option("--storage-class", "NAME", "Its class, if not the default.")] = None
    cpus: Annotated[str | None, _option("--cpus", "N", "The CPUs to request; 1 by default.")] = None
    memory: Annotated[str | None, _option("--memory", "SIZE", "The main memory to request and to stay within.")] = None
    tolerate: Annotated[list[str] | None, _option("--tolerate", "KEY", "A taint to tolerate.")] = None
    pull_secret: Annotated[str | None, _option("--pull-secret", "NAME", "A Secret for a private registry.")] = None
    runtime_class: Annotated[
        str | None, _option("--runtime-class", "NAME", "The RuntimeClass; nvidia for --via runtime.")
    ] = None
    dra_version: Annotated[
        str | None, _option("--dra-version", "V", "v1, v1beta2 or v1beta1. By default the cluster's best, or v1.")
    ] = None

    @property
    def given(self) -> list[str]:
        """The flags that were given, for a format that has no use for them."""
        return [f"--{name.replace('_', '-')}" for name, value in vars(self).items() if value]

    def placement(self, via: str | None, namespace: str | None) -> "Placement":
        from gpuimg.deploy.k8s.placement import Placement

        given: dict[str, Any] = vars(self) | {"tolerate": tuple(self.tolerate or ())}
        return Placement(via=via, namespace=namespace, **given)


def generate(
    form: Literal["k8s", "helm"],
    source: "Source",
    via: str | None,
    where: Where,
    pod: PodOptions,
    inventories: Sequence[Path] | None,
    only: str | None = None,
) -> str:
    """The text to print; its warnings are printed here.

    `source` is a `WorkloadRequest` whose GPUs are not resolved yet, or the path of a gpuimg.yaml. `via` is as typed.
    `only` picks one workload of the file.
    """
    from gpuimg.deploy.k8s import commented, helm, release
    from gpuimg.deploy.k8s.prepare import ReleasePlanner, plan_offline
    from gpuimg.workload.preflight import as_warnings

    placement = pod.placement(via, where.namespace)
    if where.cluster or where.context is not None:
        planner = ReleasePlanner(where.connect(), placement, inventories, note)
        releases = _picked(planner.plan(source), only)
        findings = planner.check(releases)
    else:
        releases = _picked(plan_offline(source, placement, inventories), only)
        findings = [finding for one in releases for finding in release.check(one)]
    print_findings(as_warnings(dict.fromkeys(findings)))
    if form == "helm" and len(releases) > 1:
        note("Each document holds the values of one release. Save them as separate files, or pick one with --name.")
    return "---\n".join(map(helm.values_text if form == "helm" else commented.manifest, releases))


def _picked(releases: list["ClusterRelease"], only: str | None) -> list["ClusterRelease"]:
    from gpuimg.text.yaml_reader import suggest

    names = [release.name for release in releases]
    if only and only not in names:
        raise InputError(f"The file has no workload {only!r}.", suggest(only, names))
    return [release for release in releases if only in (None, release.name)]


def ps(where: Where, *, as_json: bool) -> None:
    from gpuimg.deploy.k8s.deployed import find_deployed, helm_releases

    cluster = where.connect()
    found = find_deployed(cluster)
    if as_json:
        print_json({"workloads": [one.to_json() for one in found]})
    elif found:
        print(deployed_table(found))
    else:
        note(f"gpuimg has deployed nothing in the namespace {cluster.namespace}.")
    if not as_json and (releases := helm_releases(cluster)):
        note(f"Helm runs gpuimg's chart there as: {', '.join(releases)}. See `helm list`.")


def deployed_table(found: Sequence["Deployed"]) -> str:
    from gpuimg.gpus.model import Gpu

    def few(names: list[str]) -> str | None:
        return f"{names[0]} +{len(names) - 1}" if len(names) > 1 else next(iter(names), None)

    rows = [
        [one.name, one.profile, one.kind, one.state.word, few(one.nodes), few([Gpu(u).short_uuid for u in one.uuids])]
        for one in found
    ]
    return format_narrow_table(["NAME", "PROFILE", "KIND", "STATE", "NODE", "GPUS"], rows, ["KIND", "PROFILE", "NODE"])


def logs(where: Where, name: str | None, *, follow: bool, tail: int | None) -> None:
    """Without a name, those of the only workload."""
    from gpuimg.deploy.k8s.deployed import read_log

    for piece in read_log(where.connect(), name, follow=follow, tail=tail):
        sys.stdout.buffer.write(piece)
        sys.stdout.buffer.flush()


def stop(where: Where, names: Sequence[str] | None, *, missing_ok: bool = False, as_json: bool = False) -> None:
    """With None for `names`, all that gpuimg deployed in the namespace. A gpuimg.yaml's names are `missing_ok`."""
    from gpuimg.deploy.k8s import deployed

    cluster = where.connect()
    names = [one.name for one in deployed.find_deployed(cluster)] if names is None else names
    stopped = deployed.stop(cluster, names, missing_ok=missing_ok)
    if as_json:
        print_json({"stopped": stopped})
    elif stopped:
        print("\n".join(stopped), flush=True)
    else:
        note("There was nothing to stop.")
    for claim in deployed.volume_claims(cluster, stopped):
        note(f"Its data stays. To delete that too: kubectl delete pvc {cluster.flags} {claim}")


def gpus(cluster: "Cluster", inventories: Sequence[Path] | None) -> "ClusterGpus":
    """For `gpuimg gpus` to print, from `where.connect()`. It has `inventory`, `holders`, `findings` and `to_json`."""
    from gpuimg.gpus.inventory import inventory_files
    from gpuimg.gpus.inventory.cluster import read_cluster_gpus

    found = read_cluster_gpus(cluster, inventory_files(inventories))
    if found.refusals and not found.gpus:
        raise found.refusals[0]
    return found
