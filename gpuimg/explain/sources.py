"""Where logs are kept: files, standard input, containers and pods. Each is read in pieces of UTF-8."""

import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from gpuimg import labels
from gpuimg.cluster import Cluster, Object
from gpuimg.cluster.kinds import labels_of
from gpuimg.engine.client import Engine
from gpuimg.errors import GpuimgError, InputError
from gpuimg.explain.reading import as_utf8, joined
from gpuimg.explain.scheduling import explain_waiting
from gpuimg.findings import Finding

STANDARD_INPUT = "-"
_SHORT_ID = 12  # as `docker ps` prints it


def from_file(name: str) -> Iterator[bytes]:
    try:
        if name == STANDARD_INPUT:
            yield from as_utf8(sys.stdin.buffer)
        else:
            with Path(name).open("rb") as file:
                yield from as_utf8(file)
    except OSError as error:
        if " " in name and not os.path.lexists(name):
            fix = "Check the path. To explain a message itself, pipe it in: echo 'MESSAGE' | gpuimg explain"
        elif isinstance(error, IsADirectoryError):
            fix = f"Name the files in it, as in {Path(name, '*.log')}"
        else:
            fix = "Check the path. For a container's log use --container, and for a pod's --pod."
        raise InputError(f"Cannot read the log {name[:200]!r}: {error.strerror}.", fix) from error
    yield b"\n"


def from_container(engine: Engine, name: str) -> Iterator[bytes]:
    """Yield a container's start error and out-of-memory state, and then its log."""
    found = engine.container(name)
    if not found and len(name) >= _SHORT_ID:
        found = next((container for container in engine.containers({}) if container.id.startswith(name)), None)
    if not found:
        raise InputError(f"There is no container {name!r}.", f"`{engine.program} ps --all` lists them.")
    yield f"{found.error}\n{'OOMKilled' if found.out_of_memory else ''}\n".encode()
    command = engine.command("logs", found.id)  # The program streams a log that the API's client would hold whole.
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as reader:
        assert reader.stdout
        yield from as_utf8(reader.stdout)
    if reader.returncode:
        raise GpuimgError(f"Cannot read the log of {name}.", f"`{engine.program} logs {name}` says why.")


def from_pod(cluster: Cluster, name: str) -> tuple[list[Finding], Iterator[bytes]]:
    """Return why a pod or workload waits for GPUs, and the text to explain: its status, events and logs."""
    pods = _find_pods(cluster, name)
    causes = list(explain_waiting(cluster, pods).values())
    # Beside the true cause, the scheduler's objections to all the other nodes would only mislead.
    return causes, _texts_of(cluster, [pod for pod in pods if pod["spec"].get("nodeName") or not causes])


def _find_pods(cluster: Cluster, name: str) -> list[Object]:
    if pod := cluster.get("Pod", name):
        pods = [pod]
    else:
        by_deploy = [pod for pod in cluster.find("Pod", labels=labels.NAME) if labels_of(pod)[labels.NAME] == name]
        ours = cluster.find("Pod", labels=labels.PROFILE)
        pods = by_deploy or [pod for pod in ours if labels_of(pod).get(labels.HELM_RELEASE) == name]
    if not pods:
        raise InputError(
            f"There is no pod or workload {name!r} in the namespace {cluster.namespace}.",
            "`kubectl get pods` lists them. Choose another namespace with --namespace.",
        )
    return pods


def _texts_of(cluster: Cluster, pods: list[Object]) -> Iterator[bytes]:
    for pod in pods:
        yield from joined(describe_gpu_request(pod))
        yield from joined(_reports_on(cluster, pod))
        yield from _logs_of(cluster, pod)


def describe_gpu_request(pod: Object) -> Iterator[str]:
    """Describe a pod's GPU request as `kubectl describe pod` does. The catalogue's advice matches on these lines."""
    yield f"Namespace: {pod['metadata'].get('namespace', '')}"
    if runtime_class := pod["spec"].get("runtimeClassName"):
        yield f"Runtime Class Name: {runtime_class}"
    for container in pod["spec"]["containers"]:
        for resource, amount in container.get("resources", {}).get("limits", {}).items():
            yield f"{resource}: {amount}"


def _containers(pod: Object) -> list[Object]:
    return [*pod["status"].get("initContainerStatuses", ()), *pod["status"].get("containerStatuses", ())]


def _reports_on(cluster: Cluster, pod: Object) -> Iterator[str]:
    status = pod["status"]
    states = [state for found in _containers(pod) for key in ("state", "lastState") for state in found[key].values()]
    events = cluster.find("Event", fields=f"involvedObject.uid={pod['metadata']['uid']}")
    # The condition says why it waits now. A pod that has been placed since keeps the scheduler's old events.
    current = [event for event in events if event.get("reason") != "FailedScheduling"]
    for report in (status, *status.get("conditions", ()), *states, *current):
        yield f"{report.get('reason', '')} {report.get('message', '')}"


def _logs_of(cluster: Cluster, pod: Object) -> Iterator[bytes]:
    for found in _containers(pod):
        for key, previous in (("lastState", True), ("state", False)):
            if found[key].keys() & {"running", "terminated"}:
                yield from cluster.log(pod["metadata"]["name"], found["name"], previous=previous)
                yield b"\n"
