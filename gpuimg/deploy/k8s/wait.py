"""Following a release until it is ready or has finished, and saying why when it does neither."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from gpuimg.cluster import Cluster, ForbiddenError, Object
from gpuimg.cluster.kinds import condition_of, name_of
from gpuimg.deploy.k8s.deployed import Deployed, find_deployed, rank_of
from gpuimg.deploy.k8s.manifests import PULL_SECONDS
from gpuimg.deploy.k8s.pod import APP
from gpuimg.deploy.k8s.rank import LOST_A_PEER
from gpuimg.deploy.k8s.release import ClusterRelease
from gpuimg.deploy.k8s.status import state_of
from gpuimg.errors import GpuimgError
from gpuimg.explain import explain_text
from gpuimg.explain.scheduling import explain_waiting
from gpuimg.explain.sources import describe_gpu_request
from gpuimg.findings import Finding, Notify
from gpuimg.workload.apps import app_of

# No autoscaler can bring a named GPU, so a pod that cannot be placed for this long never will be.
STUCK_SECONDS = 120
_STEADY_SECONDS = 5  # Without a probe, even a pod that crashes at once runs for a moment.
_LOG_LINES = 200
_SHOWN_LINES = 15


class StartError(GpuimgError):
    def __init__(self, problem: str, fix: str, findings: Sequence[Finding] = ()) -> None:
        super().__init__(problem, fix)
        self.findings = findings


@dataclass
class ReleaseWatcher:
    cluster: Cluster
    release: ClusterRelease
    notify: Notify
    _told: set[str] = field(default_factory=set)

    def wait(self, seconds: float | None = None) -> Deployed:
        """Wait until the release is ready or has finished. By default only a server has a time limit."""
        release, workload = self.release, self.release.workload
        to_the_end = release.runs_to_an_end
        can_be_stuck = seconds is None and bool(workload.gpus)
        if seconds is None and not to_the_end:
            seconds = (release.start_seconds + PULL_SECONDS) * release.pod_count
        start = changed = time.monotonic()
        word = ""
        while True:
            deployed = self._poll()
            state = deployed.state
            now = time.monotonic()
            if word != state.word:
                word, changed = state.word, now
            is_up = word == "ready" or (word == "running" and now - changed > _STEADY_SECONDS)
            if word in ("finished", "stopped") or (is_up and not to_the_end):
                self._check_log(deployed)
                return deployed
            if word == "failed" and (deployed.has_ended or not self._has_work_left(deployed)):
                raise self._failure(deployed, f"{release.name} failed")
            stuck = word == "pending" and state.detail and can_be_stuck and now - changed > STUCK_SECONDS
            if stuck or (seconds is not None and now - start > seconds):
                raise self._failure(deployed, f"{release.name} is not done after {now - start:.0f} s")
            time.sleep(min(0.2 + (now - start) / 20, 3))

    def _poll(self) -> Deployed:
        name = self.release.name
        workloads = [workload for workload in find_deployed(self.cluster, name) if workload.kind == self.release.kind]
        if not workloads:
            raise GpuimgError(f"{name} was deleted while it was starting.")
        deployed = workloads[0]
        if self.release.jobs or deployed.replicas > 1:
            counts = Counter(state_of(pod).word for pod in deployed.pods)
            self._say(", ".join(f"{count} {word}" for word, count in sorted(counts.items())))
        elif deployed.state.word == "running":
            self._say(f"running. To follow it: gpuimg logs --follow {self.cluster.flags} {name}")
        elif deployed.state.word in ("pending", "starting") and deployed.state.detail:
            self._say(deployed.state.sentence)
        for event in self._events(deployed):
            if event["reason"] == "Pulling" or _is_worth_reporting(event):
                self._say(event["message"])
        is_idle = all(state_of(pod).word == "finished" for pod in deployed.pods)
        if is_idle and (refusal := self._refusal(deployed)):
            if not deployed.pods:
                problem = f"The cluster makes no pod for {name}: {refusal}"
                raise StartError(problem, self._next_steps(), explain_text(refusal))
            self._say(refusal)
        return deployed

    def _has_work_left(self, deployed: Deployed) -> bool:
        """Whether to keep waiting after a pod's failure. A Job ends by itself, unless its command could not start."""
        release = self.release
        if release.is_group:  # Wait for the rank that caused it, or for an evicted pod's replacement.
            return all(
                _lost_a_peer(pod) or _was_evicted(pod) for pod in deployed.pods if state_of(pod).word == "failed"
            )
        ends = release.kind == "Job" and not release.workload.fetch_command
        return ends and deployed.state.container is not None

    def _say(self, text: str) -> None:
        if text and text not in self._told:
            self._told.add(text)
            self.notify(f"{self.release.name}: {text}")

    def _events(self, deployed: Deployed) -> list[Object]:
        """List the events of a pod that has not started or, if there is no pod, of its Deployment or Job."""
        waiting = [pod for pod in deployed.pods if state_of(pod).word in ("pending", "starting", "failed")]
        return self._events_of(waiting[:1] if deployed.pods else [deployed.runner])

    def _events_of(self, subjects: Sequence[Object]) -> list[Object]:
        try:
            return [
                event
                for subject in subjects
                for event in self.cluster.find("Event", fields=f"involvedObject.uid={subject['metadata']['uid']}")
                if event.keys() >= {"type", "reason", "message"}
            ]
        except ForbiddenError:
            return []

    def _refusal(self, deployed: Deployed) -> str:
        runner = deployed.runner
        if runner["kind"] == "Job":
            return next((it["message"] for it in self._events_of([runner]) if it["reason"] == "FailedCreate"), "")
        current = runner.get("status", {}).get("observedGeneration") == runner["metadata"].get("generation")
        return str(condition_of(runner, "ReplicaFailure").get("message", "")) if current else ""

    def _log(self, pod: Object, container: str, tail: int | None) -> str:
        try:
            return b"".join(self.cluster.log(name_of(pod), container, tail=tail)).decode(errors="replace")
        except GpuimgError:
            return ""  # The API server may not reach the node.

    def _check_log(self, deployed: Deployed) -> None:
        workload = self.release.workload
        if workload.profile.app and deployed.pods:
            app_of(workload.profile).check_log(workload, self._log(deployed.pods[-1], APP, None))

    def _failure(self, deployed: Deployed, headline: str) -> StartError:
        state = deployed.state
        failed = [pod for pod in deployed.pods if state_of(pod).word == "failed"]
        if self.release.placement.nodes and failed:
            failed.sort(key=lambda pod: (_lost_a_peer(pod), _ended_at(pod)))  # The cause comes first.
            state = state_of(failed[0])
            headline += f" in rank {rank_of(failed[0])}"
        elif self.release.jobs and failed:
            headline += f" in {len(failed)} of {self.release.jobs} jobs, first in rank {rank_of(failed[0])}"
        started = failed or [pod for pod in deployed.pods if pod["spec"].get("nodeName")]
        log = self._log(started[0], state.container or APP, _LOG_LINES) if started else ""
        # Once a container has run, earlier warnings are stale. Only a kill by a probe can still be the cause.
        events = [
            event["message"]
            for event in self._events(deployed)
            if (event["reason"] == "Killing" if state.container else _is_worth_reporting(event))
        ]
        request = describe_gpu_request(started[0]) if started else ()
        findings = list(explain_waiting(self.cluster, deployed.pods).values())[:1]
        findings = findings or explain_text("\n".join([*request, *events, state.detail, log]))
        shown = [f"> {line}" for line in log.splitlines()[-_SHOWN_LINES:]]
        return StartError(f"{headline}: {state.sentence}", "\n".join([*shown, self._next_steps()]), findings)

    def _next_steps(self) -> str:
        return f"It stays in the cluster. To remove it: gpuimg stop --cluster {self.cluster.flags} {self.release.name}"


def _lost_a_peer(pod: Object) -> bool:
    return state_of(pod).exit_code == LOST_A_PEER


def _was_evicted(pod: Object) -> bool:
    return bool(pod["status"].get("phase") == "Failed")


def _ended_at(pod: Object) -> str:
    ends = (it.get("state", {}).get("terminated", {}) for it in pod["status"].get("containerStatuses", ()))
    return min((end.get("finishedAt") or "" for end in ends), default="") or "never"


def _is_worth_reporting(event: Object) -> bool:
    """Whether an event is worth telling. Every start fails some probes, and the pod's state covers scheduling."""
    return event["type"] == "Warning" and event["reason"] not in ("Unhealthy", "FailedScheduling", "BackOff")
