"""A namespace of a Kubernetes cluster as a Target."""

import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from gpuimg.cluster import Cluster
from gpuimg.deploy.k8s import deployed
from gpuimg.deploy.k8s.live_site import LiveClusterSite
from gpuimg.deploy.k8s.owner import Owner
from gpuimg.deploy.k8s.reconcile import Rollout
from gpuimg.deploy.k8s.rivals import lost_gpus
from gpuimg.deploy.k8s.wait import ReleaseWatcher, StartError
from gpuimg.deploy.target import Target, WorkloadStatus
from gpuimg.errors import GpuimgError
from gpuimg.explain.scheduling import explain_waiting, pending_pods
from gpuimg.findings import Finding, Notify, Show
from gpuimg.gpus.inventory.cluster import ClusterHolder
from gpuimg.gpus.model import Gpu
from gpuimg.workload.file import WorkloadsFile, WorkloadSource, read_names
from gpuimg.workload.placement import Placement
from gpuimg.workload.preflight import as_warnings, enforce


@dataclass(frozen=True)
class ClusterPlan:
    asked: WorkloadSource
    site: LiveClusterSite
    rollouts: Mapping[str, Rollout]  # by name, in the order in which they start


@dataclass(frozen=True)
class ClusterTarget(Target[ClusterPlan]):
    cluster: Cluster
    notify: Notify
    show: Show
    placement: Placement = field(default_factory=Placement)
    inventories: Sequence[Path] | None = None
    force: bool = False
    detach: bool = False
    timeout: int | None = None  # for each workload, in seconds
    dry_run: bool = False  # whether losses are only shown, and not refused

    @contextmanager
    def prepare(self, asked: WorkloadSource) -> Iterator[ClusterPlan]:
        if isinstance(asked, WorkloadsFile):
            for name in deployed.left_behind(self.cluster, asked.path):
                stop = f"gpuimg stop --cluster {self.cluster.flags} {name}"
                self.notify(f"{name} is no longer in {asked.path}, and is still deployed. To remove it: {stop}")
        yield self._plan(asked)

    def start(self, prepared: ClusterPlan) -> list[WorkloadStatus]:
        plan = prepared
        done = dict[str, Rollout]()
        for name in prepared.rollouts:
            for earlier in plan.rollouts[name].release.workload.after:
                if done[earlier].release.runs_to_an_end:
                    self._wait_for(done[earlier])
            while lost := self._carry_out(plan, name):
                for uuid, rival in lost.items():
                    self.notify(f"{name}: {rival} took {Gpu(uuid).short_uuid} at the same time. Picking again.")
                plan.rollouts[name].withdraw()
                plan = self._plan(plan.asked, lost, done)
            done[name] = plan.rollouts[name]
        return [
            replace(workload.status, json=rollout.to_json() | workload.status.json)
            for rollout in done.values()
            for workload in self._await(rollout)
        ]

    def workloads(self) -> list[WorkloadStatus]:
        statuses = [workload.status for workload in deployed.find_deployed(self.cluster)]
        causes = {name: finding.to_json() for name, finding in self._causes.items()}
        return [replace(status, json=status.json | {"cause": causes.get(status.name)}) for status in statuses]

    def remarks(self, *, empty: bool) -> list[str]:
        remarks = [f"gpuimg has deployed nothing in the namespace {self.cluster.namespace}."] if empty else []
        if releases := deployed.helm_releases(self.cluster):
            remarks.append(f"Helm runs gpuimg's chart there as: {', '.join(releases)}. See `helm list`.")
        return remarks + [f"{name} waits: {it.cause}\n  {it.fix}" for name, it in self._causes.items()]

    @cached_property
    def _causes(self) -> dict[str, Finding]:
        """Why workloads and Helm's releases wait, by name."""
        causes = explain_waiting(self.cluster, pending_pods(self.cluster))
        return {name: finding for (_, name), finding in causes.items()}

    def print_logs(self, name: str | None, *, follow: bool, tail: int | None) -> int:
        for piece in deployed.read_log(self.cluster, name, follow=follow, tail=tail):
            sys.stdout.buffer.write(piece)
            sys.stdout.buffer.flush()
        return 0

    def stop(self, names: Sequence[str] | None, *, missing_ok: bool = False) -> list[str]:
        if names is None:
            names = [workload.name for workload in deployed.find_deployed(self.cluster)]
        stopped = deployed.stop(self.cluster, names, missing_ok=missing_ok)
        for claim in deployed.volume_claims(self.cluster, stopped):
            self.notify(f"Its data stays. To delete that too: kubectl delete pvc {self.cluster.flags} {claim}")
        return stopped

    def stop_file(self, file: Path) -> list[str]:
        names = read_names(file)
        deployed.require_owner(self.cluster, names, Owner.of(file.resolve()))
        return self.stop(names, missing_ok=True)

    def _plan(self, asked: WorkloadSource, lost: Collection[str] = (), done: Collection[str] = ()) -> ClusterPlan:
        """Plan and check the workloads that are not `done`, without the GPUs that were `lost` to a rival."""
        site = LiveClusterSite(self.cluster, self.placement, self.inventories, self.notify, lost)
        releases = [release for release in site.plan(asked) if release.name not in done]
        enforce(site.check(releases), self.show, force=self.force)
        owner = Owner.of(releases[0].workload.file)
        rollouts = {release.name: Rollout(self.cluster, release, owner) for release in releases}
        self._refuse_losses([loss for rollout in rollouts.values() for loss in rollout.losses()])
        enforce([finding for it in rollouts.values() for finding in it.findings], self.show, force=self.force)
        self.show([Finding("k8s-server-warning", "warning", text) for text in self.cluster.warnings])
        return ClusterPlan(asked, site, rollouts)

    def _refuse_losses(self, losses: Sequence[Finding]) -> None:
        if self.force:
            self.show([replace(loss, severity="warning", fix="") for loss in losses])
        elif self.dry_run:
            self.show(as_warnings(losses))
        elif losses:
            self.show(losses)
            raise GpuimgError("Nothing was changed.", "--dry-run shows the whole difference.")

    def _carry_out(self, plan: ClusterPlan, name: str) -> Mapping[str, ClusterHolder]:
        """Apply one workload, and return the GPUs of its choice that a rival has taken meanwhile."""
        rollout = plan.rollouts[name]
        release = rollout.release
        self.notify(f"{rollout.summary}, in the namespace {self.cluster.namespace} of {self.cluster.context}")
        if sent := rollout.secrets_sent:
            self.notify(f"{name}: storing {' and '.join(sent)} in the Secret {release.secret_name}")
        rollout.carry_out()
        if not (release.has_new_pick and rollout.changes_anything):
            return {}
        return lost_gpus(self.cluster, release, {name, *release.workload.neighbours}, plan.site.read_gpus)

    def _await(self, rollout: Rollout) -> list[deployed.Deployed]:
        return deployed.find_deployed(self.cluster, rollout.release.name) if self.detach else [self._wait_for(rollout)]

    def _wait_for(self, rollout: Rollout) -> deployed.Deployed:
        try:
            return ReleaseWatcher(self.cluster, rollout.release, self.notify).wait(self.timeout)
        except StartError as error:
            self.show(error.findings)
            raise
