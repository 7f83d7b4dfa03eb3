"""Applying releases to a cluster. Every change has a server-side dry run before any is made."""

import difflib
import json
import os
from base64 import b64encode
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from gpuimg import labels
from gpuimg.cluster import Cluster, ForbiddenError, Object
from gpuimg.cluster.kinds import annotations_of, labels_of, managers_of, name_of
from gpuimg.deploy.k8s.deployed import RUNNERS, Deployed, find_deployed, is_ours, removable, remove
from gpuimg.deploy.k8s.manifests import metadata, objects
from gpuimg.deploy.k8s.owner import Owner, other_owner
from gpuimg.deploy.k8s.pod import pod_spec
from gpuimg.deploy.k8s.release import SHARED_STORAGE_ADVICE, ClusterRelease
from gpuimg.deploy.k8s.settings import dropped_settings, recorded_settings, settings_in
from gpuimg.deploy.target import gpus_cell
from gpuimg.errors import GpuimgError, InputError
from gpuimg.findings import Finding
from gpuimg.text.sizes import mebibytes
from gpuimg.text.yaml_writer import dump

Action = Literal["create", "update", "replace", "keep", "delete"]

_DRY_RUN_PREFIX = "dry-run--"  # the prefix of dry-run objects' names, which no real object may have


@dataclass(frozen=True)
class Change:
    action: Action
    wanted: Object | None
    present: Object | None
    diff: Sequence[str] = ()

    @property
    def subject(self) -> str:
        resource = self.wanted or self.present or {}
        return f"{resource['kind']}/{name_of(resource)}"


class Rollout:
    """The changes that one release needs. The constructor dry-runs them, and raises what the server would refuse."""

    def __init__(self, cluster: Cluster, release: ClusterRelease, owner: Owner) -> None:
        self.release, self._cluster, self._owner = release, cluster, owner
        self._record = {labels.OWNER: owner.record, labels.REQUEST: json.dumps(release.settings)}
        self._deployed = find_deployed(cluster, release.name)
        self.findings: list[Finding] = []
        secret = cluster.get("Secret", release.secret_name) if release.workload.secrets else None
        self._secret = self._secret_change(secret)
        self._secret_version = secret["metadata"]["resourceVersion"] if secret else ""
        if self._secret and self._secret.action != "keep":
            self._secret_version = "new"
        self._wanted = self._objects(self._secret_version)
        self._present = removable(cluster, release.name)
        *supporting, self._runner = map(self._change, self._wanted)
        if self._runner.action == "keep" and release.kind != "Deployment":  # A kept Job or Pod keeps its claim.
            supporting = [it for it in supporting if it.action != "create" or "ResourceClaim" not in it.subject]
        self.changes = [*filter(None, [self._secret]), *supporting, self._runner]
        self.changes += self._leftovers()
        self._check_claims()
        self._try_pod()

    @property
    def changes_anything(self) -> bool:
        return any(change.action != "keep" for change in self.changes)

    @property
    def secrets_sent(self) -> list[str]:
        """The names of the secrets whose values in the cluster are to change."""
        wanted, present = (self._secret.wanted, self._secret.present) if self._secret else (None, None)
        held = (present or {}).get("data") or {}
        return [name for name, value in (wanted or {}).get("data", {}).items() if held.get(name) != value]

    @property
    def summary(self) -> str:
        release, workload = self.release, self.release.workload
        if self._uuids != list(workload.uuids):
            return f"{release.name}: unchanged, on {gpus_cell(self._uuids)}"
        pods = release.jobs or release.pod_count
        devices = f"MIG {release.conditions.mig} devices" if release.conditions.mig else "GPUs"
        chosen = f"{workload.gpu_count * pods} of the {devices}" if workload.gpu_count else "the CPU"
        route = f" via {release.via}" if workload.gpu_count else ""
        unchanged = "" if self.changes_anything else "unchanged, "
        return f"{release.name}: {unchanged}{self._image} on {', '.join(map(str, workload.gpus)) or chosen}{route}"

    @property
    def _kept(self) -> Deployed | None:
        """The existing workload, if it is kept. A job keeps its GPUs and image, even if a new one would get others."""
        present = self._runner.present
        return Deployed(present, ()) if present and self._runner.action == "keep" else None

    @property
    def _uuids(self) -> list[str]:
        return self._kept.uuids if self._kept else list(self.release.workload.uuids)

    @property
    def _image(self) -> str:
        return self._kept.image if self._kept else self.release.workload.image

    def to_json(self) -> dict[str, Any]:
        return {
            "name": self.release.name,
            "image": self._image,
            "via": self.release.via,
            "gpus": self._uuids,
            "changes": [
                {"action": change.action, "object": change.subject, "diff": list(change.diff)}
                for change in self.changes
            ],
        }

    def losses(self) -> Iterator[Finding]:
        """Yield what would be lost: a new job's results, another owner's workload, a running job, or settings."""
        name = self.release.name
        if self.release.lost_results and self._runner.action != "keep":
            yield self.release.lost_results
        stop = f"gpuimg stop --cluster {self._cluster.flags} {name}"
        for deployed in self._deployed:
            if owner := other_owner(deployed.runner, self._owner):
                fix = f"Choose another name or --namespace. To take it over, add --force, or first run: {stop}"
                yield Finding("k8s-other-owner", "error", f"{name} belongs to {owner}.", fix)
                continue
            stays = self._runner.action == "keep" and deployed.kind == self.release.kind
            if deployed.is_running_job and not stays:
                cause = f"The job {name} is running, and would be replaced and start all over."
                yield Finding("k8s-job-running", "error", cause, "Wait for it, choose another name, or add --force.")
            if not self.release.workload.file and (dropped := self._dropped(deployed)):
                cause = f"{name} would lose: {', '.join(dropped)}"
                yield Finding("k8s-settings-dropped", "error", cause, "Give them again, or add --force to drop them.")

    def carry_out(self) -> None:
        cluster, version = self._cluster, self._secret_version
        if self._secret and self._secret.wanted and self._secret.action != "keep":
            version = cluster.apply(self._secret.wanted)["metadata"]["resourceVersion"]
        in_the_way = [change.present for change in self.changes if change.action in ("replace", "delete")]
        remove(cluster, [old for old in in_the_way if old and old["kind"] in RUNNERS])
        due = {change.subject: change for change in self.changes if change.action != "keep"}
        for wanted in self._objects(version):
            if change := due.get(f"{wanted['kind']}/{name_of(wanted)}"):
                if change.action == "update" and change.present and _was_rolled_back(change.present):
                    cluster.replace_template(wanted)
                cluster.apply(wanted)
        remove(cluster, [old for old in in_the_way if old and old["kind"] not in RUNNERS])
        if (kept := self._kept) and not self._record.items() <= annotations_of(kept.runner).items():
            cluster.annotate(kept.runner, self._record)

    def withdraw(self) -> None:
        """Delete the objects that `carry_out` created, except the volume claim. An updated Deployment stays."""
        if self._runner.action != "update":
            made = [it.wanted for it in self.changes if it.wanted and it.action in ("create", "replace")]
            found = [self._cluster.get(it["kind"], name_of(it)) for it in made if it["kind"] != "PersistentVolumeClaim"]
            remove(self._cluster, filter(None, reversed(found)))

    def _objects(self, secret_version: str) -> list[Object]:
        """List the objects. Owner and settings go on the runner alone, so that changing them restarts no pod."""
        *supporting, runner = objects(self.release, secret_version)
        runner["metadata"]["annotations"] = annotations_of(runner) | self._record
        return [*supporting, runner]

    def _with_services(self, runner: Object) -> list[Object]:
        return [*(it for it in self._present if it["kind"] == "Service"), runner]

    def _dropped(self, deployed: Deployed) -> list[str]:
        if deployed.state.word == "stopping":
            return []
        return dropped_settings(self.release, self._with_services(deployed.runner), self._wanted)

    def _leftovers(self) -> list[Change]:
        """Plan to delete the objects that are no longer wanted. A runner that stays keeps its old claim templates."""
        wanted = {change.subject for change in self.changes}
        spared = ["ResourceClaimTemplate"] if self._runner.action in ("update", "keep") else []
        present = (it for it in self._present if it["kind"] not in spared)
        return [change for change in (Change("delete", None, it) for it in present) if change.subject not in wanted]

    def _secret_change(self, present: Object | None) -> Change | None:
        """Plan the Secret. A value that is not given again stays: losing an API key would open the server to all."""
        workload = self.release.workload
        given = {name: workload.secret_values.get(name) or os.environ.get(name) for name in workload.secrets}
        data = {name: b64encode(os.fsencode(value)).decode() for name, value in given.items() if value}
        held = (present or {}).get("data") or {}
        for name in workload.secrets:
            if name not in workload.profile.secrets and name not in data and name not in held:
                raise InputError(f"The secret {name} has no value.", "Export it, and deploy again.")
        if data.items() <= held.items():
            return None
        about = metadata(self.release, self.release.secret_name)
        return self._change({"apiVersion": "v1", "kind": "Secret", "metadata": about, "data": held | data})

    def _change(self, wanted: Object) -> Change:
        cluster = self._cluster
        kind = wanted["kind"]
        present = cluster.get(kind, name_of(wanted))
        if present is None:
            self._check_storage(cluster.apply(wanted, dry_run=True))
            return Change("create", wanted, None)
        if not is_ours(present, self.release.name):
            manager = labels_of(present).get(labels.MANAGED_BY)
            raise GpuimgError(
                f"The namespace {cluster.namespace} has a {kind} {name_of(present)} that is not this workload's"
                + (f"; {manager} manages it." if manager else "."),
                "gpuimg leaves it alone. Choose another --name or --namespace.",
            )
        if kind == "PersistentVolumeClaim":
            self._check_kept_storage(present)
            return Change("keep", wanted, present)
        if kind in RUNNERS and self._must_replace(wanted, present):
            renamed = wanted | {"metadata": wanted["metadata"] | {"name": _DRY_RUN_PREFIX + name_of(wanted)}}
            return Change("replace", wanted, present, _spec_diff(present, cluster.apply(renamed, dry_run=True)))
        if kind in ("Job", "Pod"):
            return Change("keep", wanted, present)
        result = cluster.apply(wanted, dry_run=True)
        same = all(result.get(part) == present.get(part) for part in ("spec", "data"))
        return Change("keep" if same else "update", wanted, present, _spec_diff(present, result))

    def _must_replace(self, wanted: Object, present: Object) -> bool:
        differs = annotations_of(present).get(labels.SPEC) != annotations_of(wanted)[labels.SPEC]
        if present["metadata"].get("deletionTimestamp"):
            return True
        if present["kind"] == "Deployment":
            # Fields that kubectl applied from `generate` would outlive an update, another route's among them.
            return differs and labels.MANAGER not in managers_of(present, "spec")
        deployed = next((it for it in self._deployed if it.kind == present["kind"]), Deployed(present, ()))
        has_failed = deployed.has_ended and deployed.state.word == "failed"
        waits_for_a_node = not (deployed.has_ended or deployed.is_running_job or deployed.nodes)
        has_new_secret = self._secret is not None and self._secret.action != "keep"
        server_moves = not self.release.runs_to_an_end and deployed.uuids != list(self.release.workload.uuids)
        has_new_image = self.release.placement.pull and deployed.image != self.release.workload.image
        is_outdated = (differs and waits_for_a_node) or has_new_secret or server_moves or has_new_image
        return has_failed or is_outdated or not self._matches_request(present)

    def _matches_request(self, present: Object) -> bool:
        """Whether a Job or a Pod has the requested settings, even if this gpuimg would write its spec differently."""
        if (recorded := recorded_settings(present)) is not None:
            return recorded == self.release.settings
        profile = self.release.workload.profile
        had = settings_in(self._with_services(present), profile)
        wanted = settings_in(self._wanted, profile)
        return had in (wanted, wanted | {"image": self.release.settings.get("image")})  # as typed, with no digest

    def _check_storage(self, created: Object) -> None:
        if created["kind"] == "PersistentVolumeClaim" and not created["spec"].get("storageClassName"):
            cause = f"The cluster has no default storage class, so {name_of(created)} needs a volume made by hand."
            fix = "Otherwise use --storage-class, a claim of your own with --data, or --storage none."
            self.findings.append(Finding("k8s-no-storage-class", "warning", cause, fix))

    def _check_kept_storage(self, claim: Object) -> None:
        placement = self.release.placement
        spec = claim["spec"]
        size = spec["resources"]["requests"]["storage"]
        storage_class = spec.get("storageClassName")
        resized = placement.storage and mebibytes(size, decimal=True) != self.release.claim_mib
        if resized or placement.storage_class not in (None, storage_class):
            cause = f"{name_of(claim)} exists, and stays as it is: {size} of the class {storage_class or 'none'}."
            fix = f"Resize it with `kubectl edit pvc {name_of(claim)}`, or stop {self.release.name} and delete it."
            self.findings.append(Finding("k8s-claim-kept", "warning", cause, fix))

    def _check_claims(self) -> None:
        release = self.release
        pods = release.placement.replicas or release.placement.nodes or 1
        mounted = [mount.source for mount in release.workload.mounts]
        for name in mounted + ([release.data_claim] if release.data_claim and not release.claim_mib else []):
            claim = self._cluster.get("PersistentVolumeClaim", name)
            if not claim:
                cause = f"The namespace {self._cluster.namespace} has no PersistentVolumeClaim {name}."
                self.findings.append(Finding("k8s-no-claim", "error", cause, "`kubectl get pvc` lists them."))
            elif pods > 1 and not {"ReadWriteMany", "ReadOnlyMany"} & set(claim["spec"]["accessModes"]):
                cause = f"{pods} pods cannot share {name}, which one node at a time can mount."
                self.findings.append(Finding("k8s-claim-single", "error", cause, SHARED_STORAGE_ADVICE))

    def _try_pod(self) -> None:
        """Dry-run a bare pod. The server accepts a Deployment even if it will refuse its pods, as over a quota."""
        about = metadata(self.release, _DRY_RUN_PREFIX + self.release.name)
        trial = {"apiVersion": "v1", "kind": "Pod", "metadata": about, "spec": pod_spec(self.release)}
        try:
            self._cluster.apply(trial, dry_run=True)
        except ForbiddenError:
            return  # Some users may make Deployments but no bare pods.
        except GpuimgError as error:
            frees_quota = any(change.present and change.present["kind"] in RUNNERS for change in self.changes)
            if not (frees_quota and "exceeded quota" in error.problem):
                self.findings.append(Finding("k8s-pod-refused", "error", error.problem, error.fix))


def _was_rolled_back(present: Object) -> bool:
    """Whether `kubectl rollout undo` may have put fields into the pod, which applying alone would never remove."""
    others = [entry for entry in present["metadata"].get("managedFields", ()) if entry["operation"] == "Update"]
    updaters = managers_of({"metadata": {"managedFields": others}}, "spec", "template", "spec")
    return not updaters.isdisjoint({"kubectl", labels.MANAGER})


def _spec_diff(present: Object, result: Object) -> list[str]:
    """Compare the specs as lines of YAML. Both come from the server, so they have the same defaults."""
    before, after = (dump(_comparable(resource)).splitlines() for resource in (present, result))
    lines = list(difflib.unified_diff(before, after, n=2, lineterm=""))[2:]  # The first two name the files.
    return ["  ..." if line.startswith("@@") else line for line in lines][1:]


def _comparable(resource: Object) -> Object:
    """Leave out what the server fills in differently for each object, and a Secret's data."""
    spec = {key: value for key, value in resource.get("spec", {}).items() if key not in ("selector", "nodeName")}
    pod = spec.pop("template", {})
    gpus = annotations_of(resource).get(labels.GPUS)
    return {**({"gpus": gpus.split(",")} if gpus else {}), **spec, **pod.get("spec", {})}
