"""A release as values of the chart in helm/gpuimg, and a profile as that chart reads it."""

from collections.abc import Iterable

from gpuimg.cluster.kinds import Object
from gpuimg.cluster.nodes import REQUIRED
from gpuimg.deploy.k8s import download, gpu_routes, group
from gpuimg.deploy.k8s.pod import DEFAULT_USER, fallback_variables, resources, without_blanks
from gpuimg.deploy.k8s.release import ClusterRelease
from gpuimg.deploy.k8s.requests import NAME_PATTERN
from gpuimg.gpus import karpenter
from gpuimg.gpus.conditions import capabilities_for, known_minors
from gpuimg.gpus.inventory.device_plugin import gke_cards
from gpuimg.gpus.model import Gpu
from gpuimg.gpus.visibility import VARIABLE
from gpuimg.profiles import BUILT_IN, Profile, load_profile
from gpuimg.profiles.model import Model, ServerGroup
from gpuimg.text import secrets, sizes
from gpuimg.text.sizes import parse_size_mib, quantity
from gpuimg.text.values import GPU_VARIABLES
from gpuimg.text.yaml_writer import dump
from gpuimg.workload.images.choice import cautious_image
from gpuimg.workload.images.facts import official_image, official_images
from gpuimg.workload.model import DEFAULT_ENV
from gpuimg.workload.options import OPTION_FLAGS, TLS_FLAGS
from gpuimg.workload.placement import MIG_PROFILE


def chart_rules() -> Object:
    """Return the contents of the chart's rules.yaml, with which it validates values as gpuimg validates options."""
    return {
        "name": f"^{NAME_PATTERN.pattern}$",
        "size": sizes.SIZE,
        "secretName": secrets.SECRET_NAME,
        "doubtfulName": secrets.DOUBTFUL_NAME,
        "harmlessValue": secrets.HARMLESS_VALUE,
        "loginInUrl": secrets.LOGIN_IN_URL,
        "gpuVariables": list(GPU_VARIABLES),
        "defaultEnv": DEFAULT_ENV,
        "optionFlags": list(OPTION_FLAGS),
        "tlsFlags": list(TLS_FLAGS),
        "migProfile": f"^{MIG_PROFILE}$",
        "knownMinors": {str(major): " ".join(map(str, minors)) for major, minors in known_minors().items()},
        "gkeCards": _cards(gke_cards()),
        "group": {"supervisor": group.supervisor(), "probe": group.PROBE, "alikeBy": list(group.ALIKE_BY)},
        "karpenter": [
            {"cardLabel": it.card_label, "memoryLabel": it.memory_label, "cards": _cards(it.gpus)}
            for it in karpenter.PROVIDERS
        ],
    }


def _cards(gpus: Iterable[Gpu]) -> list[Object]:
    return [{"name": gpu.name, "capability": str(gpu.arch), "memoryMiB": gpu.memory_mib} for gpu in gpus]


def chart_profile(profile: Profile) -> Object:
    image = cautious_image(profile)
    newer = [other.name for other in official_images(profile) if image and other.full_driver > image.full_driver]
    archs = image and image.archs_for()
    model, data, health = profile.model, profile.data, profile.health
    return without_blanks(
        name=profile.name,
        app=profile.app,
        image=image and image.name,
        newerImages=newer,
        minDrivers={it.name: it.full_driver.major for it in official_images(profile) if it.full_driver.major},
        capabilities=[str(arch) for arch in capabilities_for(archs)] if archs else None,
        arguments=profile.arguments,
        args=list(profile.args),
        cpuArgs=list(profile.cpu_args),
        env=fallback_variables(profile)
        | {name: value for name, value in profile.env.items() if not secrets.is_secret(name, value)},
        secrets=list(profile.secrets),
        secretFlags=dict(profile.secret_flags),
        needsGpu=profile.needs_gpu,
        takesUuids=profile.takes_uuids,
        model=model and _chart_model(model),
        port=profile.port,
        user=profile.user or DEFAULT_USER,
        data=data and {"path": data.path, "size": quantity(parse_size_mib(data.size))},
        shmMibPerGpu=parse_size_mib(profile.shm_size) if profile.shm_size else None,
        health={"path": health.path, "command": list(health.command), "startSeconds": health.start_seconds},
        group=profile.group and _chart_group(profile.group),
        stopSeconds=profile.stop.seconds,
    )


def _chart_model(model: Model) -> Object:
    flags = without_blanks(flag=model.flag or None, pathFlag=model.path_flag or None)
    return {"default": model.default, "fetch": list(model.fetch), "present": list(model.present), **flags}


def _chart_group(given: ServerGroup) -> Object:
    words = {"command": given.command, "args": given.args, "workerArgs": given.worker_args}
    return {key: list(value) for key, value in words.items()} | {"addressVariable": given.address_variable}


def values_text(release: ClusterRelease) -> str:
    namespace = f" --namespace {release.placement.namespace}" if release.placement.namespace else ""
    return f'# helm install {release.name} "$(gpuimg chart)"{namespace} --values THIS-FILE\n{dump(values(release))}'


def values(release: ClusterRelease) -> Object:
    workload, placement, profile = release.workload, release.placement, release.workload.profile
    built_in = profile.source in BUILT_IN
    defaults = workload.profile_env
    extra_mounts = list(enumerate(workload.mounts, 1))
    return without_blanks(
        profile=profile.name if built_in else "custom",
        customProfile=None if built_in else chart_profile(profile),
        image=workload.image,
        model=workload.model,
        **_gpus(release),
        kind=release.kind,
        jobs=release.jobs if placement.each else None,
        nodes=placement.nodes,
        retries=release.retries or None,
        replicas=placement.replicas,
        **_arguments(release),
        env={name: value for name, value in workload.env.items() if value != defaults.get(name) and name != VARIABLE},
        secrets=[name for name in workload.secrets if name not in profile.secrets],
        workingDir=workload.workdir,
        user=workload.user if workload.user != profile.user else None,
        shmSize=workload.shm_mib and quantity(workload.shm_mib),
        terminationGracePeriodSeconds=profile.stop.seconds
        if built_in and profile.stop != load_profile(profile.name).stop
        else None,
        startSeconds=release.start_seconds if release.start_seconds != profile.health.start_seconds else None,
        service=_service(release),
        persistence=_persistence(release) if workload.data else None,
        resources=resources(release) if placement.cpus or placement.memory else None,
        tolerations=[{"key": key, "operator": "Exists"} for key in placement.tolerate],
        imagePullSecrets=[{"name": placement.pull_secret}] if placement.pull_secret else None,
        volumes=[
            {"name": f"volume-{n}", "persistentVolumeClaim": {"claimName": mount.source}} for n, mount in extra_mounts
        ],
        volumeMounts=[
            without_blanks(name=f"volume-{n}", mountPath=mount.target, readOnly=mount.read_only or None)
            for n, mount in extra_mounts
        ],
    )


def _gpus(release: ClusterRelease) -> Object:
    workload, chooses, conditions = release.workload, release.scheduler_chooses, release.conditions
    official = official_image(workload.profile, workload.image)
    avoiding = conditions.avoiding()
    usual_driver = official.full_driver.major if official and conditions.capabilities else 0
    return {
        "via": release.via,
        "gpus": list(workload.uuids),
        "gpuCount": workload.gpu_count if chooses else None,
        "cpuOnly": None if workload.gpu_count else True,
        "capabilities": ([str(arch) for arch in conditions.capabilities] or ["any"]) if chooses else None,
        "minGpuMemoryMiB": conditions.min_memory_mib,
        "minDriver": (conditions.min_driver or "any")
        if chooses and (conditions.min_driver or 0) != usual_driver
        else None,
        "mig": conditions.mig,
        "migStrategy": "single" if conditions.mig_as_gpu else None,
        "affinity": avoiding and {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [avoiding]}}},
        "draVersion": release.placement.dra_version and release.dra_version,
        "node": release.node,
        "autopilot": release.placement.autopilot,
        "runtimeClassName": gpu_routes.runtime_class(release) if release.on_k3s else release.placement.runtime_class,
    }


def _service(release: ClusterRelease) -> Object:
    if not release.workload.ports:
        return {}
    (first, *more), own = release.workload.ports, release.workload.profile.port
    return without_blanks(
        port=first.host if first.host != own else None,
        targetPort=first.container if not own and first.container != first.host else None,
        extraPorts=[{"port": port.host, "targetPort": port.container} for port in more],
    )


def _arguments(release: ClusterRelease) -> Object:
    """Return the arguments that the chart does not add itself, so that `--set model=...` still works."""
    workload, profile = release.workload, release.workload.profile
    defaults = workload.profile_args
    if profile.arguments == "command":
        return {"args": list(workload.args)}
    if workload.args[: len(defaults)] == defaults:
        return {"args": list(workload.args[len(defaults) :])}
    return {"profileArgs": False, "args": list(workload.args)}


def _persistence(release: ClusterRelease) -> Object:
    if release.claim_mib:
        placement = release.placement
        is_larger = release.claim_mib > download.usual_claim_mib(release.workload)
        # Only a size that the user gave may change a claim that exists.
        key = "size" if placement.storage else "initialSize"
        size = {key: release.claim_size} if placement.storage or is_larger or release.existing_claim_size else {}
        return without_blanks(enabled=True, **size, storageClass=placement.storage_class)
    if release.pod_claim_mib:
        each = quantity(release.pod_claim_mib)
        return without_blanks(enabled=True, size=each, storageClass=release.placement.storage_class)
    if not release.data_claim:
        return {"enabled": False}
    read_only = release.workload.data and release.workload.data.read_only
    return without_blanks(existingClaim=release.data_claim, readOnly=read_only or None)
