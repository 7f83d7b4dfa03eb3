"""What gpuimg has deployed in a namespace: finding it, reading its log and stopping it."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from gpuimg import labels
from gpuimg.cluster import Cluster, ForbiddenError, Object
from gpuimg.cluster.kinds import annotations_of, condition_of, labels_of, name_of
from gpuimg.deploy.k8s.group import INDEX
from gpuimg.deploy.k8s.owner import Owner, other_owner
from gpuimg.deploy.k8s.pod import APP
from gpuimg.deploy.k8s.status import PodState, state_of
from gpuimg.deploy.target import WorkloadStatus, first_of, gpus_cell
from gpuimg.errors import GpuimgError, InputError
from gpuimg.text.values import check_name
from gpuimg.workload.file import read_names
from gpuimg.workload.placement import WorkloadKind

RUNNERS = get_args(WorkloadKind)
_GONE_SECONDS = 300
_POLL_SECONDS = 0.25
_WORST_FIRST = ("failed", "pending", "starting", "running", "ready", "stopping", "finished")


@dataclass(frozen=True)
class Deployed:
    runner: Object  # a Deployment, a Job or a bare Pod
    pods: tuple[Object, ...]  # those of its current spec: a Job's by rank, others oldest first

    @property
    def name(self) -> str:
        return labels_of(self.runner)[labels.NAME]

    @property
    def kind(self) -> str:
        return str(self.runner["kind"])

    @property
    def profile(self) -> str | None:
        return labels_of(self.runner).get(labels.PROFILE)

    @property
    def uuids(self) -> list[str]:
        return [uuid for uuid in annotations_of(self.runner).get(labels.GPUS, "").split(",") if uuid]

    @property
    def pod_spec(self) -> Object:
        return dict(self.runner["spec"].get("template", self.runner)["spec"])

    @property
    def image(self) -> str:
        return str(self.pod_spec["containers"][0]["image"])

    @property
    def replicas(self) -> int:
        """How many pods it keeps running."""
        return int(self.runner["spec"].get("replicas", 1))

    @property
    def ready(self) -> int:
        return sum(state_of(pod).word in ("ready", "running") for pod in self.pods)

    @property
    def nodes(self) -> list[str]:
        return sorted({node for pod in self.pods if (node := pod["spec"].get("nodeName"))})

    @property
    def state(self) -> PodState:
        if self.runner["metadata"].get("deletionTimestamp"):
            return PodState("stopping")
        # A Job outlasts its pods.
        if condition_of(self.runner, "Complete").get("status") == "True":
            return PodState("finished")
        if self.has_ended and self.kind == "Job":
            failed = (state for state in map(state_of, self.pods) if state.word == "failed")
            return next(failed, PodState("failed", "its pod was deleted"))
        if not self.replicas:
            return PodState("stopped")
        states = [state_of(pod) for pod in self.pods]
        if sum(state.word != "stopping" for state in states) < (self.replicas if self.kind == "Deployment" else 0):
            states.append(PodState("starting" if states else "pending"))  # Some replicas do not exist yet.
        if self.kind == "Job":  # Only its controller knows whether more pods are to come.
            has_every_pod = len(states) >= self.runner["spec"].get("completions", 1)
            unfinished = [state for state in states if state.word != "finished"]
            states = unfinished or [PodState("running" if has_every_pod else "pending")]
        states = states or [PodState("pending")]
        return min(states, key=lambda state: _WORST_FIRST.index(state.word))

    @property
    def has_ended(self) -> bool:
        """Whether it is a Job or a Pod that has succeeded or failed for good."""
        if self.kind == "Job":
            return any(condition_of(self.runner, end).get("status") == "True" for end in ("Complete", "Failed"))
        return self.runner.get("status", {}).get("phase") in ("Succeeded", "Failed")

    @property
    def is_running_job(self) -> bool:
        """Whether it is a job that has begun and not ended, so that replacing it would lose its work."""
        is_job = self.pod_spec.get("restartPolicy") == "Never"  # A server on several nodes is a Job too.
        is_failing = condition_of(self.runner, "FailureTarget").get("status") == "True"
        is_leaving = self.has_ended or is_failing or self.state.word == "stopping"
        return is_job and not is_leaving and any(map(_has_started, self.pods))

    @property
    def status(self) -> WorkloadStatus:
        cells = {
            "PROFILE": self.profile,
            "KIND": self.kind,
            "STATE": self.state.word + (f" {self.ready}/{self.replicas}" if self.replicas > 1 else ""),
            "NODE": first_of(self.nodes),
            "GPUS": gpus_cell(self.uuids),
        }
        json = {
            "name": self.name,
            "profile": self.profile,
            "state": self.state.word,
            "gpus": self.uuids,
            "namespace": self.runner["metadata"]["namespace"],
            "kind": self.kind,
            "nodes": self.nodes,
            "pods": [name_of(pod) for pod in self.pods],
            "replicas": self.replicas if self.kind == "Deployment" else None,
            "ready": self.ready,
        }
        return WorkloadStatus(self.name, cells, json)


def is_ours(resource: Object, name: str) -> bool:
    """Whether an object belongs to the workload of this name. One that a newer gpuimg made is an error."""
    marks = labels_of(resource)
    if marks.get(labels.MANAGED_BY) != labels.MANAGER or marks.get(labels.NAME) != name:
        return False
    if (version := marks.get(labels.FORMAT, labels.FORMAT_VERSION)) != labels.FORMAT_VERSION:
        problem = f"{name} has format version {version}, and this gpuimg knows {labels.FORMAT_VERSION}."
        raise GpuimgError(problem, "Upgrade gpuimg.")
    return True


def find_own(cluster: Cluster, kind: str, name: str | None = None) -> Iterator[Object]:
    selector = f"{labels.MANAGED_BY}={labels.MANAGER},{labels.NAME}{f'={name}' if name else ''}"
    return cluster.find(kind, labels=selector)


def find_deployed(cluster: Cluster, name: str | None = None) -> list[Deployed]:
    pods = sorted(find_own(cluster, "Pod", name), key=lambda pod: (rank_of(pod), pod["metadata"]["creationTimestamp"]))
    bare = [pod for pod in pods if name_of(pod) == labels_of(pod)[labels.NAME]]
    runners = [*find_own(cluster, "Deployment", name), *find_own(cluster, "Job", name), *bare]
    workloads = [Deployed(runner, _pods_of(runner, pods)) for runner in runners]
    return sorted(workloads, key=lambda workload: workload.name)


def get_deployed(cluster: Cluster, name: str | None) -> Deployed:
    """Find the workload of that name or, without a name, the only one."""
    workloads = [workload for workload in find_deployed(cluster) if name in (None, workload.name)]
    if not workloads or (name is None and len(workloads) > 1):
        raise _unknown(cluster, name)
    return workloads[0]


def helm_releases(cluster: Cluster) -> list[str]:
    """List the Helm releases of gpuimg's chart that have a pod. gpuimg never changes them."""
    pods = cluster.find("Pod", labels=f"{labels.MANAGED_BY}=Helm,{labels.PROFILE},{labels.HELM_RELEASE}")
    return sorted({labels_of(pod)[labels.HELM_RELEASE] for pod in pods})


def volume_claims(cluster: Cluster, names: Sequence[str]) -> list[str]:
    claims = {name: cluster.get("PersistentVolumeClaim", f"{name}-data") for name in names}
    return [name_of(claim) for name, claim in claims.items() if claim and is_ours(claim, name)]


def rank_of(pod: Object) -> int:
    return int(annotations_of(pod).get(INDEX, 0))


def read_log(cluster: Cluster, name: str | None, *, follow: bool = False, tail: int | None = None) -> Iterator[bytes]:
    """Yield the app's output. Several pods follow one another, each under a heading."""
    deployed = get_deployed(cluster, name)
    while follow and _awaits_start(deployed):
        time.sleep(_POLL_SECONDS * 4)
        deployed = get_deployed(cluster, name)
    started = [pod for pod in deployed.pods if _has_started(pod)]
    if not started:
        raise GpuimgError(f"{deployed.name} has no log: it has not started.", deployed.state.detail)
    indexed = INDEX in annotations_of(started[0])
    several = indexed or deployed.replicas > 1
    # A replica's log never ends, so only one replica can be followed.
    for pod in started if indexed or (several and not follow) else started[-1:]:
        if several:
            yield f"==> {f'rank {rank_of(pod)}' if indexed else name_of(pod)} <==\n".encode()
        yield from cluster.log(name_of(pod), APP, follow=follow, tail=tail)


def stop(cluster: Cluster, names: Sequence[str], *, missing_ok: bool = False) -> list[str]:
    """Delete the workloads' objects except their volume claims, and return the names of those that existed."""
    to_remove = {}
    for name in names:
        check_name(name)
        resources = [*removable(cluster, name), *filter(None, [cluster.get("Secret", f"{name}-secrets")])]
        to_remove[name] = [resource for resource in resources if is_ours(resource, name)]
        if not to_remove[name] and not missing_ok:
            raise _unknown(cluster, name)
    remove(cluster, [resource for resources in to_remove.values() for resource in resources])
    return [name for name, resources in to_remove.items() if resources]


def require_owner(cluster: Cluster, names: Sequence[str], owner: Owner) -> None:
    """Raise an error if any of these workloads belongs to another owner."""
    for workload in find_deployed(cluster):
        if workload.name in names and (other := other_owner(workload.runner, owner)):
            raise GpuimgError(
                f"{workload.name} belongs to {other}, so nothing was stopped.",
                f"To stop it all the same, name it: gpuimg stop --cluster {cluster.flags} {workload.name}",
            )


def left_behind(cluster: Cluster, file: Path) -> list[str]:
    """List the workloads that a file deployed and no longer lists."""
    owner = Owner.of(file.resolve())
    names = read_names(file)
    records = {it.name: Owner.recorded_on(it.runner) for it in find_deployed(cluster) if it.name not in names}
    return [name for name, recorded in records.items() if recorded and recorded.is_same(owner)]


def removable(cluster: Cluster, name: str) -> list[Object]:
    """List a workload's objects, apart from its volume claim and its Secret."""
    runners = [workload.runner for workload in find_deployed(cluster, name)]
    found = [*runners, *find_own(cluster, "Service", name), *find_own(cluster, "ResourceClaimTemplate", name)]
    with suppress(ForbiddenError):  # Only those who serve a model on several nodes need this permission.
        found += find_own(cluster, "NetworkPolicy", name)
    return found


def remove(cluster: Cluster, objects: Iterable[Object]) -> None:
    """Delete objects, and wait until their pods have gone and freed their GPUs."""
    left = list(objects)
    for resource in left:
        cluster.delete(resource)
    deadline = time.monotonic() + _GONE_SECONDS
    while left := [resource for resource in left if _still_there(cluster, resource)]:
        if time.monotonic() > deadline:
            problem = f"The {left[0]['kind']} {name_of(left[0])} is still stopping after {_GONE_SECONDS} s."
            raise GpuimgError(problem, "Its node may be down: kubectl get pods -o wide")
        time.sleep(_POLL_SECONDS)


def _has_started(pod: Object) -> bool:
    return pod.get("status", {}).get("phase") in ("Running", "Succeeded", "Failed")


def _awaits_start(deployed: Deployed) -> bool:
    all_started = deployed.pods and all(map(_has_started, deployed.pods))
    return deployed.state.word in ("pending", "starting") and not all_started


def _still_there(cluster: Cluster, resource: Object) -> bool:
    now = cluster.get(resource["kind"], name_of(resource))
    return now is not None and now["metadata"]["uid"] == resource["metadata"]["uid"]


def _pods_of(runner: Object, pods: Sequence[Object]) -> tuple[Object, ...]:
    def mark(resource: Object) -> tuple[str, str | None]:
        return labels_of(resource)[labels.NAME], annotations_of(resource).get(labels.SPEC)

    current = tuple(pod for pod in pods if mark(pod) == mark(runner))
    if runner["kind"] == "Job":  # Of each rank, the last attempt counts.
        return tuple({rank_of(pod): pod for pod in current}.values())
    # A Deployment replaces an evicted pod, but does not delete it.
    live = tuple(pod for pod in current if pod.get("status", {}).get("phase") not in ("Failed", "Succeeded"))
    return live if live and runner["kind"] == "Deployment" else current


def _unknown(cluster: Cluster, name: str | None) -> InputError:
    if name in helm_releases(cluster):
        return InputError(
            f"{name} is a Helm release, not a workload of `gpuimg deploy`.",
            f"For its log: kubectl logs {cluster.flags} --tail=-1 -l {labels.HELM_RELEASE}={name}\n"
            f"To stop it: helm uninstall {cluster.flags.replace('--context', '--kube-context')} {name}",
        )
    there = ", ".join(workload.name for workload in find_deployed(cluster))
    fix = f"There are: {there}." if there else "gpuimg has deployed none there. Choose another with --namespace."
    problem = f"There is no workload {name!r} in" if name else "Which workload of"
    return InputError(f"{problem} the namespace {cluster.namespace}{'.' if name else '?'}", fix)
