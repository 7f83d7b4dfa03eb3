"""The pod spec of a release. helm/gpuimg/templates/_pod.tpl builds the same, and a test compares them."""

from collections.abc import Iterable
from typing import Any

from gpuimg import labels
from gpuimg.cluster.kinds import Object
from gpuimg.cluster.nodes import REQUIRED
from gpuimg.deploy.k8s import gpu_routes, group
from gpuimg.deploy.k8s.release import ClusterRelease
from gpuimg.gpus.assignment import NO_GPUS
from gpuimg.gpus.inventory.device_plugin import GPU_RESOURCE
from gpuimg.profiles import Profile
from gpuimg.text.sizes import parse_size_mib, quantity
from gpuimg.workload.placement import Placement

APP = "app"
FETCHER = "fetch-model"
DEFAULT_USER = "1000:0"
PROBE_SECONDS = 5

_RANK = "GPUIMG_RANK"
_JOB = "GPUIMG_JOB"
_JOB_NAME = "metadata.labels['batch.kubernetes.io/job-name']"
_COMPLETION_INDEX = f"metadata.annotations['{group.INDEX}']"
# Runs a command and then sleeps, since Kubernetes would restart a sidecar that ended.
_THEN_SLEEP = ("sh", "-c", '"$@" || exit; trap "exit 0" TERM INT; sleep 2147483647 & wait', "sh")


def pod_spec(release: ClusterRelease) -> Object:
    workload, placement = release.workload, release.placement
    user, user_group = map(int, (workload.user or DEFAULT_USER).split(":"))
    claim = {"name": gpu_routes.CLAIM, "resourceClaimTemplateName": gpu_routes.claim_template_name(release)}
    return without_blanks(
        restartPolicy=_restart_policy(release),
        terminationGracePeriodSeconds=workload.profile.stop.seconds,
        automountServiceAccountToken=False,
        enableServiceLinks=False,
        securityContext={
            "runAsNonRoot": user != 0,
            "runAsUser": user,
            "runAsGroup": user_group,
            "fsGroup": user_group,
            "fsGroupChangePolicy": "OnRootMismatch",
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        imagePullSecrets=[{"name": placement.pull_secret}] if placement.pull_secret else None,
        runtimeClassName=gpu_routes.runtime_class(release),
        resourceClaims=[claim] if gpu_routes.uses_claim(release) else None,
        subdomain=release.peers_name if placement.nodes else None,
        nodeSelector=gpu_routes.node_selector(release),
        affinity=_affinity(release),
        tolerations=tolerations(placement, on_gpu=workload.gpu_count > 0),
        containers=[_app(release), *([_fetcher(release)] if workload.fetch_command else [])],
        volumes=[volume for volume, _ in _volumes(release)],
    )


def without_blanks(**fields: Any) -> Object:
    return {key: value for key, value in fields.items() if value not in (None, [], {})}


def tolerations(placement: Placement, *, on_gpu: bool) -> list[Object]:
    for_gpu = [{"key": GPU_RESOURCE, "operator": "Exists", "effect": "NoSchedule"}] if on_gpu else []
    return for_gpu + [{"key": key, "operator": "Exists"} for key in placement.tolerate]


def container_ports(release: ClusterRelease) -> list[int]:
    return list(dict.fromkeys(port.container for port in release.workload.ports))


def port_name(place: int) -> str:
    return f"port-{place}" if place else "http"


def fallback_variables(profile: Profile) -> dict[str, str]:
    """Return USER and a cache folder, which torch needs when the image has no account for the pod's UID."""
    if profile.user:
        return {}
    cache = profile.data.path if profile.data and profile.data.path.endswith("/.cache") else None
    return without_blanks(USER="app", XDG_CACHE_HOME=cache)


def resources(release: ClusterRelease) -> Object:
    """Return the requests and limits for CPU and memory."""
    placement = release.placement
    memory = placement.memory and quantity(parse_size_mib(placement.memory))
    requests = {"cpu": placement.cpus or "1", "memory": memory or "4Gi"}
    return without_blanks(requests=requests, limits=without_blanks(memory=memory))


def claim_spec(release: ClusterRelease, size: str) -> Object:
    return without_blanks(
        accessModes=["ReadWriteOnce"],
        storageClassName=release.placement.storage_class,
        resources={"requests": {"storage": size}},
    )


def startup_tries(seconds: int) -> int:
    return seconds // PROBE_SECONDS + 1


def _restart_policy(release: ClusterRelease) -> str:
    if release.is_group:
        return "OnFailure"
    keeps_running = release.kind == "Deployment" or (release.kind == "Pod" and release.workload.is_service)
    return "Always" if keeps_running else "Never"


def _affinity(release: ClusterRelease) -> Object:
    terms = gpu_routes.node_terms(release)
    # The chart's pods have these two labels as well, so both give the same spec.
    peers = {labels.HELM_RELEASE: release.name, labels.PROFILE: release.workload.profile.name}
    apart = {"labelSelector": {"matchLabels": peers}, "topologyKey": "kubernetes.io/hostname"}
    alike = [{"weight": 100, "podAffinityTerm": apart | {"topologyKey": label}} for label in group.ALIKE_BY]
    return without_blanks(
        nodeAffinity={REQUIRED: {"nodeSelectorTerms": terms}} if terms else None,
        podAffinity={"preferredDuringSchedulingIgnoredDuringExecution": alike} if release.is_group else None,
        podAntiAffinity={REQUIRED: [apart]} if release.placement.nodes else None,
    )


def _app(release: ClusterRelease) -> Object:
    workload = release.workload
    words = _literal(release, workload.args)
    asked = resources(release)
    is_command = workload.replaces_entrypoint or release.is_group
    if release.is_group:
        words = group.command(release, words)
    return _container(
        release,
        APP,
        gpu_routes.variables(release),
        command=words if is_command else None,
        args=None if is_command else words,
        workingDir=workload.workdir,
        ports=[{"name": port_name(n), "containerPort": port} for n, port in enumerate(container_ports(release))],
        resources=without_blanks(
            requests=asked["requests"],
            limits=asked.get("limits", {}) | gpu_routes.limits(release),
            claims=[{"name": gpu_routes.CLAIM}] if gpu_routes.uses_claim(release) else None,
        ),
        **_probes(release),
    )


def _fetcher(release: ClusterRelease) -> Object:
    """Write the sidecar that fetches the model. An init container would run before the server that it talks to."""
    command = _literal(release, [*_THEN_SLEEP, *release.workload.fetch_command])
    small = {"requests": {"cpu": "10m", "memory": "64Mi"}, "limits": {"memory": "1Gi"}}
    return _container(release, FETCHER, NO_GPUS.runtime_variables(), command=command, resources=small)


def _container(release: ClusterRelease, name: str, variables: dict[str, str], **fields: Any) -> Object:
    return without_blanks(
        name=name,
        image=release.workload.image,
        imagePullPolicy="Never" if release.image_is_local else None,
        **fields,
        env=_environment(release, variables),
        volumeMounts=[mount for _, mount in _volumes(release)],
        securityContext={"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
    )


def _environment(release: ClusterRelease, variables: dict[str, str]) -> list[Object]:
    workload = release.workload
    runs_users_code = release.kind != "Deployment" or workload.replaces_entrypoint
    defaults = fallback_variables(workload.profile) | (workload.default_env if runs_users_code else {})
    plain = dict(sorted({**defaults, **workload.env, **variables}.items()))
    peers = _peer_variables(release) if release.placement.nodes else {}

    def from_field(name: str, path: str) -> Object:
        return {"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}}

    def from_secret(name: str) -> Object:
        source = {"name": release.secret_name, "key": name, "optional": name in workload.profile.secrets}
        return {"name": name, "valueFrom": {"secretKeyRef": source}}

    return [
        *([from_field(_RANK, _COMPLETION_INDEX)] if release.jobs else []),
        *([from_field(_JOB, _JOB_NAME)] if peers else []),
        *([from_field(group.ADDRESS, "status.podIP")] if release.is_group else []),
        *({"name": name, "value": value} for name, value in peers.items() if name not in plain),
        *({"name": name, "value": value} for name, value in zip(plain, _literal(release, plain.values()), strict=True)),
        *map(from_secret, workload.secrets),
    ]


def _peer_variables(release: ClusterRelease) -> dict[str, str]:
    """Tell a server's ranks, or else torchrun, where the others are. An Indexed Job's pods are named JOB-RANK."""
    leader = f"$({_JOB})-0.{release.peers_name}"
    if release.is_group:
        return group.variables(release, leader)
    return {
        "PET_MASTER_ADDR": leader,
        "PET_MASTER_PORT": "29500",
        "PET_NNODES": str(release.jobs),
        "PET_NODE_RANK": f"$({_RANK})",
        "PET_NPROC_PER_NODE": str(release.workload.gpu_count or 1),
        "PET_RDZV_CONF": "timeout=3600",  # A peer may still be pulling the image.
    }


def _literal(release: ClusterRelease, texts: Iterable[str]) -> list[str]:
    """Escape texts for the kubelet, which expands $(NAME). Only a job's rank is left for it to expand."""
    escaped = [text.replace("$", "$$") for text in texts]
    if not release.jobs or release.is_group:
        return escaped
    return [text.replace("{rank}", f"$({_RANK})").replace("{count}", str(release.jobs)) for text in escaped]


def _probes(release: ClusterRelease) -> Object:
    workload, health = release.workload, release.workload.profile.health
    if release.is_group:
        alive: Object = {"exec": {"command": group.probe(release)}}
    elif health.path:
        alive = {"httpGet": {"path": health.path, "port": "http"}}
    elif health.command:
        alive = {"exec": {"command": _literal(release, workload.fill(health.command))}}
    elif workload.is_service:
        alive = {"tcpSocket": {"port": "http"}}
    else:
        return {}
    present = workload.fill(workload.profile.model.present) if workload.profile.model and workload.model else ()
    ready = {"exec": {"command": _literal(release, present)}} if present else alive
    pace = {"periodSeconds": PROBE_SECONDS, "timeoutSeconds": PROBE_SECONDS}
    return {
        "startupProbe": {**alive, **pace, "failureThreshold": startup_tries(release.start_seconds)},
        "readinessProbe": {**ready, **pace},
        "livenessProbe": {**alive, **pace, "failureThreshold": 24},  # A busy app may be slow for a while.
    }


def _volumes(release: ClusterRelease) -> list[tuple[Object, Object]]:
    """List each volume with its mount."""
    workload = release.workload
    volumes: list[tuple[Object, Object]] = []

    def add(name: str, source: Object, path: str, read_only: bool = False) -> None:
        mount = without_blanks(name=name, mountPath=path, readOnly=read_only or None)
        volumes.append(({"name": name, **source}, mount))

    def claim(name: str) -> Object:
        return {"persistentVolumeClaim": {"claimName": name}}

    if data := workload.data:
        add(
            "data",
            claim(release.data_claim) if release.data_claim else _ephemeral_volume(release),
            data.target,
            data.read_only,
        )
    if workload.shm_mib:
        add("shm", {"emptyDir": {"medium": "Memory", "sizeLimit": quantity(workload.shm_mib)}}, "/dev/shm")
    for number, mount in enumerate(workload.mounts, 1):
        add(f"volume-{number}", claim(mount.source), mount.target, mount.read_only)
    return volumes


def _ephemeral_volume(release: ClusterRelease) -> Object:
    """Write a volume that lasts as long as the pod."""
    if not release.pod_claim_mib:
        return {"emptyDir": {}}
    return {"ephemeral": {"volumeClaimTemplate": {"spec": claim_spec(release, quantity(release.pod_claim_mib))}}}
