"""What a pod is doing, in a word and a reason."""

from dataclasses import dataclass
from typing import Literal

from gpuimg.cluster.kinds import Object, condition_of

_FATAL_REASONS = {"CreateContainerConfigError", "ErrImageNeverPull", "ImagePullBackOff", "InvalidImageName"}


@dataclass(frozen=True)
class PodState:
    word: Literal["pending", "starting", "running", "ready", "finished", "failed", "stopping", "stopped"]
    detail: str = ""
    container: str | None = None  # whose log says why it failed
    exit_code: int | None = None

    @property
    def sentence(self) -> str:
        if self.word == "failed":
            return self.detail
        return f"waiting for a node. {self.detail}" if self.word == "pending" else f"{self.word} {self.detail}".strip()


def state_of(pod: Object) -> PodState:
    status = pod.get("status", {})
    if pod["metadata"].get("deletionTimestamp"):
        return PodState("stopping")
    if status.get("phase") == "Succeeded":
        return PodState("finished")
    if condition_of(pod, "Ready").get("status") == "True":
        return PodState("ready" if "readinessProbe" in pod["spec"]["containers"][0] else "running")
    for container in status.get("containerStatuses", ()):
        if failure := _failure(container):
            return failure
    if status.get("phase") == "Failed":
        return PodState("failed", ": ".join(filter(None, [status.get("reason"), status.get("message")])))
    if node := pod["spec"].get("nodeName"):
        return PodState("starting", f"on {node}")
    return PodState("pending", condition_of(pod, "PodScheduled").get("message", ""))


def _failure(container: Object) -> PodState | None:
    name = container["name"]
    state = container.get("state", {})
    waiting = state.get("waiting", {})
    if waiting.get("reason") in _FATAL_REASONS:
        return PodState("failed", f"{waiting['reason']}: {waiting.get('message', '')}")
    ended = state.get("terminated") or (waiting and container.get("lastState", {}).get("terminated"))
    # Once a container that is not restarted has succeeded, its pod soon follows.
    if not ended or (ended["exitCode"] == 0 and not waiting):
        return None
    reason = "" if ended.get("reason") in ("Error", "Completed") else ended.get("reason")
    why = ": ".join(filter(None, [reason, ended.get("message")]))
    code = ended["exitCode"]
    return PodState("failed", f"the container {name} ended with code {code}{why and f' ({why})'}", name, code)
