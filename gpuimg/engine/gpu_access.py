"""Every way in which a container or a Compose service asks for NVIDIA's GPUs."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

from gpuimg.engine.records import variables_in

ALL = "all"
DEVICES_VARIABLE = "NVIDIA_VISIBLE_DEVICES"
CAPABILITIES_VARIABLE = "NVIDIA_DRIVER_CAPABILITIES"

# No other variable is kept, since any may be a secret.
_VARIABLES = (
    *(DEVICES_VARIABLE, CAPABILITIES_VARIABLE, "NVIDIA_REQUIRE_CUDA"),
    *("CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "CUDA_VERSION"),
)
_DRIVER_CAPABILITIES = ("compute", "compat32", "graphics", "utility", "video", "display")
_DEFAULT_CAPABILITIES = "compute,utility"
_CDI_PREFIX = re.compile(r"(?:[\w.-]+\.)?nvidia\.com/gpu=")
_GPU_NODE = re.compile(r"/dev/nvidia([0-9]{1,3})")
_MOST_GPUS = 256  # Caps the indices that a count expands to. No machine has more.


@dataclass(frozen=True)
class DeviceRequest:
    """A `--gpus` option, or an entry of a service's `gpus` or of its reserved `devices`."""

    driver: str
    count: int  # -1 for all
    ids: Sequence[str]
    capabilities: Sequence[str]

    @classmethod
    def of_container(cls, entry: Mapping[str, Any]) -> "DeviceRequest":
        capabilities = [name for choice in entry.get("Capabilities") or () for name in choice]
        return cls(entry.get("Driver") or "", entry.get("Count") or 0, entry.get("DeviceIDs") or (), capabilities)

    @classmethod
    def of_service(cls, entry: Mapping[str, Any], *implied: str) -> "DeviceRequest":
        capabilities = [*(entry.get("capabilities") or ()), *implied]
        return cls(entry.get("driver") or "", entry.get("count") or 0, entry.get("device_ids") or (), capabilities)

    @property
    def is_for_gpus(self) -> bool:
        """Whether it asks for NVIDIA's GPUs, through their driver or by CDI names."""
        if self.driver == "cdi":
            return any(map(names_a_gpu, self.ids))
        if self.driver:
            return self.driver.startswith("nvidia")
        return not {"gpu", "nvidia", *_DRIVER_CAPABILITIES}.isdisjoint(self.capabilities)

    @property
    def names(self) -> Sequence[str]:
        """The GPUs, as Docker names them to NVIDIA's toolkit. A count takes the first indices, busy or not."""
        if self.ids:
            return [name for listed in self.ids for name in _split(listed)]
        return [ALL] if self.count < 0 else list(map(str, range(min(self.count, _MOST_GPUS))))


def names_a_gpu(device: str) -> bool:
    """Whether an entry of `devices` is one GPU's CDI name or device file. The driver's shared files are neither."""
    return bool(_CDI_PREFIX.match(device) or _GPU_NODE.fullmatch(device))


def reserved_devices(service: Mapping[str, Any]) -> Sequence[Mapping[str, Any]]:
    """The entries of a service's `deploy.resources.reservations.devices`."""
    return _reservations(service).get("devices") or ()


def device_source(entry: Mapping[str, str] | str) -> str:
    """The host's side of an entry of a service's `devices`. Older releases of Compose give it as text."""
    return entry.partition(":/")[0] if isinstance(entry, str) else entry["source"]


@dataclass(frozen=True)
class GpuAccess:
    """The settings that decide which GPUs a container gets."""

    requests: tuple[DeviceRequest, ...] = ()  # to NVIDIA's driver
    cdi_names: tuple[str, ...] = ()  # without their kind
    minors: tuple[int, ...] = ()  # the N of each /dev/nvidiaN that it is handed
    runtime: str = ""  # empty for the engine's default
    variables: Mapping[str, str] = field(default_factory=dict)
    privileged: bool = False

    @classmethod
    def of_container(cls, found: Mapping[str, Any]) -> "GpuAccess":
        """Read what Docker or Podman says of a container."""
        host, config = found["HostConfig"], found["Config"]
        devices = [entry["PathOnHost"] for entry in host.get("Devices") or ()]
        devices += _podman_devices(config.get("CreateCommand") or ())
        requests = map(DeviceRequest.of_container, host.get("DeviceRequests") or ())
        return cls._of(requests, devices, host.get("Runtime"), variables_in(config), host.get("Privileged"))

    @classmethod
    def of_service(cls, service: Mapping[str, Any]) -> "GpuAccess":
        """Read a service, as `docker compose config` gives it."""
        requests = [DeviceRequest.of_service(entry) for entry in reserved_devices(service)]
        requests += [DeviceRequest.of_service(entry, "gpu") for entry in service.get("gpus") or ()]
        devices = [device_source(entry) for entry in service.get("devices") or ()]
        env = {name: value for name, value in (service.get("environment") or {}).items() if value is not None}
        access = cls._of(requests, devices, service.get("runtime"), env, service.get("privileged"))
        return access if access.names else replace(access, requests=(*access.requests, *_swarm_requests(service)))

    @classmethod
    def _of(
        cls,
        requests: Iterable[DeviceRequest],
        devices: Sequence[str],
        runtime: str | None,
        env: Mapping[str, str],
        privileged: bool | None,
    ) -> "GpuAccess":
        """Build the settings from the parts that containers and services share."""
        for_gpus = [request for request in requests if request.is_for_gpus]
        devices = [*devices, *(name for request in for_gpus if request.driver == "cdi" for name in request.ids)]
        return cls(
            requests=tuple(request for request in for_gpus if request.driver != "cdi"),
            cdi_names=tuple(_CDI_PREFIX.sub("", device) for device in devices if _CDI_PREFIX.match(device)),
            minors=tuple(int(node[1]) for device in devices if (node := _GPU_NODE.fullmatch(device))),
            runtime=runtime or "",
            variables=_kept(env),
            privileged=bool(privileged),
        )

    def with_defaults(self, image_env: Mapping[str, str], default_runtime: str) -> "GpuAccess":
        """Add the variables that a service inherits from its image, and the engine's default runtime."""
        return replace(self, runtime=self.runtime or default_runtime, variables={**_kept(image_env), **self.variables})

    @property
    def has_nvidia_runtime(self) -> bool:
        return self.runtime.startswith("nvidia")

    @property
    def names(self) -> tuple[str, ...]:
        """The GPUs that it asks for: UUIDs, indices, PCI bus IDs, or `all`."""
        names = [*self.cdi_names, *(name for request in self.requests for name in request.names)]
        is_overwritten = self.cdi_names or any(request.ids or request.count for request in self.requests)
        if not is_overwritten and (self.has_nvidia_runtime or self.requests):
            names = self.names_in_variable
        return (ALL,) if ALL in names else tuple(dict.fromkeys(names))

    @property
    def names_in_variable(self) -> list[str]:
        """The GPUs that NVIDIA's runtime would add."""
        if DEVICES_VARIABLE not in self.variables:
            is_legacy_image = "CUDA_VERSION" in self.variables and "NVIDIA_REQUIRE_CUDA" not in self.variables
            return [ALL] if is_legacy_image else []
        names = _split(self.variables[DEVICES_VARIABLE])
        return [] if {"void", "none"} & {*names} else names

    @property
    def uses_gpus(self) -> bool:
        return bool(self.names or self.minors)

    @property
    def requested_capabilities(self) -> list[str]:
        """The driver capabilities that its device requests name. They override NVIDIA_DRIVER_CAPABILITIES."""
        named = {name for request in self.requests for name in request.capabilities}
        return [name for name in _DRIVER_CAPABILITIES if name in named]

    @property
    def capabilities(self) -> list[str]:
        """The driver capabilities that NVIDIA's hook mounts for it, or `all`. A CDI spec mounts all of them."""
        if self.cdi_names:
            return [ALL]
        return self.requested_capabilities or _split(self.variables.get(CAPABILITIES_VARIABLE) or _DEFAULT_CAPABILITIES)


def _split(listed: str) -> list[str]:
    return [_CDI_PREFIX.sub("", name.strip()) for name in listed.split(",") if name.strip()]


def _kept(env: Mapping[str, str]) -> dict[str, str]:
    return {name: env[name] for name in _VARIABLES if name in env}


def _reservations(service: Mapping[str, Any]) -> Mapping[str, Any]:
    return service.get("deploy", {}).get("resources", {}).get("reservations") or {}


def _swarm_requests(service: Mapping[str, Any]) -> Iterator[DeviceRequest]:
    """Swarm picks a number of GPUs that nodes advertise as a generic resource."""
    for resource in _reservations(service).get("generic_resources") or ():
        wanted = resource.get("discrete_resource_spec") or {}
        if "gpu" in wanted.get("kind", "").lower():
            yield DeviceRequest("nvidia", wanted.get("value", 0), (), ())


def _podman_devices(command: Sequence[str]) -> Iterator[str]:
    """Yield the devices in the command line that created a container, the only place where Podman shows CDI names."""
    words = [part for word in command for part in (word.split("=", 1) if word.startswith("--") else [word])]
    for flag, value in pairwise(words):
        if flag == "--device":
            yield value
        elif flag == "--gpus":
            yield from (f"nvidia.com/gpu={name}" for name in _split(value))
