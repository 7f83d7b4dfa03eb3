"""What a user asked of a workload. It is recorded on the Deployment, Job or Pod, for the next deploy to compare."""

import json
import shlex
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

from gpuimg import labels
from gpuimg.cluster.kinds import Object, annotations_of, labels_of, name_of
from gpuimg.cluster.nodes import REQUIRED
from gpuimg.deploy.k8s.pod import FETCHER, PROBE_SECONDS, startup_tries
from gpuimg.deploy.k8s.release import ClusterRelease, digest
from gpuimg.gpus.inventory.device_plugin import GPU_RESOURCE
from gpuimg.profiles import ANY_IMAGE, BUILT_IN, Profile
from gpuimg.text.secrets import is_secret, mask_secrets
from gpuimg.text.sizes import mebibytes, quantity
from gpuimg.text.values import GPU_VARIABLES, Mount
from gpuimg.text.yaml_reader import fields_of
from gpuimg.workload.flags import flags_in
from gpuimg.workload.images.facts import official_image
from gpuimg.workload.model import DEFAULT_ENV
from gpuimg.workload.placement import NO_STORAGE, Placement
from gpuimg.workload.ports import Port
from gpuimg.workload.request import WorkloadRequest

# Each setting as it would be typed, under a key that stays when its value changes. Secrets are only named.
Settings = dict[str, str]

_SET_BY_GPUIMG = (*GPU_VARIABLES, *DEFAULT_ENV)
_NO_CLAIM = f"--storage {NO_STORAGE}"


def settings_of(request: WorkloadRequest, release: ClusterRelease) -> Settings:
    """List a request's settings. `release` supplies the full UUIDs, and which variables are secrets."""
    options, profile, workload = request.options, request.profile, release.workload
    gpus = ",".join(workload.uuids) if request.selector.kind == "named" else request.selector
    settings = _placement(request.placement) | _options(
        gpu=gpus,
        image=options.image,
        model=options.model,
        user=options.user,
        workdir=options.workdir,
        shm_size=options.shm_size and quantity(workload.shm_mib or 0),
        share=options.share,
        restart=release.retries and workload.restart,
        min_memory=request.needs.min_memory_mib and quantity(request.needs.min_memory_mib),
        archs=request.needs.archs and request.needs.archs.option,
    )
    # Editing a user's own profile must count as a change.
    image = options.image or workload.image
    own = "" if profile.source in BUILT_IN else digest([image, workload.args, dict(workload.env)])
    settings["profile"] = f"{profile.name} {own}".strip()
    for name in (*options.env, *options.secrets):
        if name not in profile.secrets:  # Those stay when they are not given again.
            settings |= _variable(name, None if name in workload.secrets else options.env[name])
    data = [f"{options.data}:{profile.data.path}"] if options.data and profile.data else []
    settings |= _mounts(map(Mount.parse, [*data, *options.volumes]), profile)
    return settings | _ports(workload.ports if options.port else ()) | _arguments(options.args, profile)


def recorded_settings(runner: Object) -> Settings | None:
    """Read the settings annotation. An object from an earlier release or from kubectl has none."""
    with suppress(KeyError, ValueError, AttributeError):
        return {key: str(text) for key, text in json.loads(annotations_of(runner)[labels.REQUEST]).items()}
    return None


def settings_in(objects: Sequence[Object], profile: Profile) -> Settings:
    """Read settings back from a workload's objects, the runner last. Defaults cannot be told from what was given."""
    runner = objects[-1]
    pod = runner["spec"].get("template", runner)["spec"]
    app = pod["containers"][0]
    if labels_of(runner).get(labels.PROFILE) != profile.name:
        profile = ANY_IMAGE
    words = [word.replace("$$", "$") for word in app.get("command") or app.get("args", ())]
    model = _take_model(words, pod, profile)
    settings = _pod_options(runner, pod, profile) | _options(model=model) | _arguments(words, profile)
    for entry in app.get("env", ()):
        name = entry["name"]
        source = entry.get("valueFrom", {})
        value = entry.get("value", "").replace("$$", "$")
        if name not in (*_SET_BY_GPUIMG, *profile.secrets) and "fieldRef" not in source:
            settings |= _variable(name, None if source or is_secret(name, value) else value)
    return settings | _pod_volumes(name_of(runner), pod, profile) | _service_ports(objects, app)


def dropped_settings(release: ClusterRelease, present: Sequence[Object], wanted: Sequence[Object]) -> list[str]:
    """List the settings of the `present` objects that the release neither gives nor has by default."""
    profile = release.workload.profile
    earlier = recorded_settings(present[-1])
    if earlier is None:
        earlier = settings_in(present, profile)
        if official_image(profile, earlier["image"].split()[-1]):
            del earlier["image"]
    chosen = replace(release.placement, via=release.via, no_pin=release.scheduler_chooses)
    anyway = settings_in(wanted, profile) | _placement(chosen)
    dropped = [_shown(text) for key, text in earlier.items() if key not in release.settings and text != anyway.get(key)]
    # A claim that exists keeps its size and class.
    return [text for text in dropped if text == _NO_CLAIM or not (release.claim_mib and text.startswith("--storage"))]


def _shown(text: str) -> str:
    """Mask the secrets that were given as an app's arguments."""
    flags = flags_in(shlex.split(text)[1:]) if text.startswith("-- ") else {}
    secret = [flag for flag, value in flags.items() if value and is_secret(flag.lstrip("-").replace("-", "_"), value)]
    return f"-- {secret[0]} ***" if secret else mask_secrets(text)


def _options(**values: object) -> Settings:
    settings = {}
    for key, value in values.items():
        flag = f"--{key.replace('_', '-')}"
        if value:
            settings[key] = flag if value is True else shlex.join([flag, str(value)])
    return settings


def _placement(placement: Placement) -> Settings:
    values = {key: getattr(placement, key) for key in fields_of(Placement)}
    values |= {"via": placement.route, "kind": (placement.kind or "").lower()}
    values |= {"cpus": _cpus(placement.cpus), "memory": _size(placement.memory)}
    del values["replicas"], values["tolerate"]  # The number of replicas stays when it is not given again.
    settings = _options(**values) | _tolerations(placement.tolerate)
    return {"data" if key == "storage" else key: text for key, text in settings.items()}


def _tolerations(keys: Iterable[str]) -> Settings:
    return {f"tolerate {key}": f"--tolerate {key}" for key in keys}


def _variable(name: str, value: str | None) -> Settings:
    return {f"env {name}": shlex.join(["-e", name if value is None else f"{name}={value}"])}


def _mounts(mounts: Iterable[Mount], profile: Profile) -> Settings:
    settings = {}
    for mount in mounts:
        is_data = profile.data and mount.target == profile.data.path
        if is_data and not mount.read_only:
            words = ["--data", mount.source]
        else:
            words = ["-v", f"{mount.source}:{mount.target}{':ro' * mount.read_only}"]
        settings["data" if is_data else f"volume {mount.target}"] = shlex.join(words)
    return settings


def _ports(ports: Iterable[Port]) -> Settings:
    return {f"port {place}": f"--port {port}" for place, port in enumerate(ports)}


def _arguments(args: Sequence[str], profile: Profile) -> Settings:
    """Turn arguments into settings: one for a whole command, or one for each of an app's flags with its values."""
    groups: dict[str, list[str]] = {}
    key = "args"
    for word in args:
        if profile.arguments == "append" and (flags := flags_in([word])):
            key = f"args {next(iter(flags))}"
        groups.setdefault(key, ["--"]).append(word)
    return {key: shlex.join(words) for key, words in groups.items()}


def _cpus(text: str | None) -> str | None:
    """Spell a number of CPUs in one way, since the server rewrites it."""
    with suppress(ValueError):
        return text and f"{float(text.replace('m', 'e-3')):g}"
    return text


def _size(text: str | None) -> str | None:
    mib = mebibytes(text or "")
    return quantity(round(mib)) if mib else text


def _take_model(words: list[str], pod: Object, profile: Profile) -> str | None:
    """Find the model where the profile puts it, and remove it from the app's `words`."""
    with suppress(ValueError, IndexError):
        return words.pop(profile.args.index("{model}"))
    fetch = profile.model.fetch if profile.model else ()
    for container in pod["containers"]:
        if container["name"] == FETCHER and "{model}" in fetch:
            return str(container["command"][fetch.index("{model}") - len(fetch)])
    return None


def _pod_options(runner: Object, pod: Object, profile: Profile) -> Settings:
    app = pod["containers"][0]
    security = pod.get("securityContext", {})
    resources = app.get("resources", {})
    limits = resources.get("limits", {})
    counts = [f"{name}={count}" for name, count in sorted(limits.items()) if name.startswith("nvidia.com/")]
    terms = pod.get("affinity", {}).get("nodeAffinity", {}).get(REQUIRED, {}).get("nodeSelectorTerms", ())
    nodes = [field["values"][0] for term in terms for field in term.get("matchFields", ()) if field["operator"] == "In"]
    tries = app.get("startupProbe", {}).get("failureThreshold")
    has_own_time = tries not in (None, startup_tries(profile.health.start_seconds))
    ranks = runner["spec"].get("completionMode") == "Indexed" and runner["spec"]["completions"]
    # The server adds tolerations of its own to a bare pod.
    taints = [it.get("key", "") for it in pod.get("tolerations", ()) if "tolerationSeconds" not in it]
    return _tolerations(key for key in taints if key != GPU_RESOURCE) | _options(
        kind=runner["kind"].lower(),
        gpu=annotations_of(runner).get(labels.GPUS) or ",".join(counts),
        **{"nodes" if "subdomain" in pod else "each": ranks},
        node=next(iter(nodes), None),
        image=app["image"],
        user=f"{security.get('runAsUser')}:{security.get('runAsGroup')}",
        workdir=app.get("workingDir"),
        cpus=_cpus(resources.get("requests", {}).get("cpu")),
        memory=_size(limits.get("memory")),
        start_seconds=has_own_time and (tries - 1) * PROBE_SECONDS,
        pull_secret=next((secret["name"] for secret in pod.get("imagePullSecrets", ())), None),
        runtime_class=pod.get("runtimeClassName"),
    )


def _pod_volumes(name: str, pod: Object, profile: Profile) -> Settings:
    volumes = {volume["name"]: volume for volume in pod.get("volumes", ())}
    settings = _options(shm_size=_size(volumes.get("shm", {}).get("emptyDir", {}).get("sizeLimit")))
    if "emptyDir" in volumes.get("data", {}):
        settings["data"] = _NO_CLAIM
    for mount in pod["containers"][0].get("volumeMounts", ()):
        claim = volumes[mount["name"]].get("persistentVolumeClaim", {}).get("claimName")
        if claim not in (None, f"{name}-data"):
            settings |= _mounts([Mount(claim, mount["mountPath"], read_only=mount.get("readOnly", False))], profile)
    return settings


def _service_ports(objects: Sequence[Object], app: Object) -> Settings:
    inner = {port.get("name"): port["containerPort"] for port in app.get("ports", ())}
    listed = [port for it in objects if it["kind"] == "Service" for port in it["spec"].get("ports", ())]
    return _ports(Port(port["port"], inner.get(port["targetPort"], port["targetPort"])) for port in listed)
