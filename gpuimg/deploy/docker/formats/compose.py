"""A Compose file."""

from collections.abc import Mapping, Sequence
from typing import Any

from gpuimg.deploy.docker import arguments
from gpuimg.deploy.docker.gpu_routes import EngineRoute, EngineSetup
from gpuimg.errors import InputError
from gpuimg.gpus.assignment import toolkit_names
from gpuimg.text.values import Mount
from gpuimg.text.yaml_writer import dump
from gpuimg.workload.model import BUILT_IN_NETWORKS, Workload


def render_compose(workloads: Sequence[Workload], setup: EngineSetup) -> str:
    volumes = {mount.source for workload in workloads for mount in workload.all_mounts if not mount.from_host}
    networks = {workload.network for workload in workloads if workload.network} - {*BUILT_IN_NETWORKS}
    by_name = {workload.name: workload for workload in workloads}
    file: dict[str, Any] = {"services": {workload.name: _service(workload, setup, by_name) for workload in workloads}}
    if networks:  # For the other services Compose makes a network itself.
        file["networks"] = {name: {"external": True} for name in sorted(networks)}
    if volumes:  # Without `name`, Compose would add a prefix, and miss the volumes that `gpuimg run` uses.
        file["volumes"] = {name: {"name": name} for name in sorted(volumes)}
    return dump(file).replace("$", "$$")  # Compose would take it for a variable.


def _service(workload: Workload, setup: EngineSetup, by_name: Mapping[str, Workload]) -> dict[str, Any]:
    if workload.engine_args:
        problem = f"A Compose file cannot hold {workload.name}'s engine argument {workload.engine_args[0]}."
        raise InputError(problem, "Leave it out, and add Compose's key for it to the result.")
    profile = workload.profile
    confined = arguments.is_confined(workload)
    variables = arguments.variables(workload, setup) | arguments.added_variables(workload, setup)
    service = {
        "image": workload.image,
        "container_name": workload.name,
        "command": [*workload.args, *workload.live_args],
        **_gpus(workload, setup),
        "working_dir": workload.workdir,
        "ports": arguments.published_ports(workload),
        **_network(workload),
        "depends_on": {name: _condition(by_name[name]) for name in workload.after if name in by_name},
        "environment": variables | dict.fromkeys(workload.secrets),
        "volumes": [_volume(mount) for mount in workload.all_mounts],
        "tmpfs": arguments.hides_compat(workload) and [arguments.COMPAT_FOLDER],
        "shm_size": workload.shm_mib and f"{workload.shm_mib}m",
        "user": workload.user,
        "group_add": workload.runs_as_owner and ["0"],
        "cap_drop": confined and ["ALL"],
        "security_opt": confined and ["no-new-privileges"],
        "init": not workload.serves_a_port or arguments.app_gets_init(workload, setup),
        "restart": (workload.is_service or workload.restart) and arguments.restart_policy(workload),
        "stop_signal": profile.stop.signal != "SIGTERM" and profile.stop.signal,
        "stop_grace_period": (workload.is_service or workload.restart) and f"{profile.stop.seconds}s",
        "healthcheck": workload.health_script and _healthcheck(workload),
        "post_start": workload.fetch_command and [{"command": list(workload.fetch_command)}],
        "labels": workload.labels,
    }
    cleared: dict[str, Any] = {"entrypoint": []} if workload.replaces_entrypoint else {}
    return {key: value for key, value in service.items() if value} | cleared


def _network(workload: Workload) -> dict[str, Any]:
    if workload.network in BUILT_IN_NETWORKS:
        return {"network_mode": workload.network}
    return {"networks": workload.network and [workload.network]}


def _condition(needed: Workload) -> dict[str, str]:
    if not needed.is_service:
        return {"condition": "service_completed_successfully"}
    return {"condition": "service_healthy" if needed.health_script else "service_started"}


def _gpus(workload: Workload, setup: EngineSetup) -> dict[str, Any]:
    if not workload.gpus:
        return {}
    if setup.route is EngineRoute.RUNTIME:
        return {"runtime": "nvidia"}
    if setup.route is EngineRoute.CDI:
        return {"devices": arguments.cdi_names(workload, setup)}
    request = {"driver": "nvidia", "device_ids": toolkit_names(workload.gpus), "capabilities": ["gpu"]}
    return {"deploy": {"resources": {"reservations": {"devices": [request]}}}}


def _volume(mount: Mount) -> dict[str, Any]:
    volume: dict[str, Any] = {"type": "volume", "source": mount.source, "target": mount.target}
    if mount.from_host:
        volume |= {"type": "bind", "bind": {"create_host_path": False}}  # The engine would make it as root.
    return volume | ({"read_only": True} if mount.read_only else {})


def _healthcheck(workload: Workload) -> dict[str, Any]:
    return {
        "test": ["CMD-SHELL", workload.health_script],
        "interval": f"{arguments.HEALTH_INTERVAL_SECONDS}s",
        "timeout": f"{arguments.HEALTH_TIMEOUT_SECONDS}s",
        "start_period": f"{workload.profile.health.start_seconds}s",
    }
