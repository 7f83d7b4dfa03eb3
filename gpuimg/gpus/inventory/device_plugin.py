"""The GPUs of a node with a device plugin, which publishes counts and labels but no UUID: NVIDIA's or GKE's."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from gpuimg.cluster.kinds import Object, annotations_of, labels_of, name_of
from gpuimg.cluster.nodes import cpu_of, node_fault
from gpuimg.cluster.resources import MILLI, requested
from gpuimg.cuda.arch import Arch
from gpuimg.cuda.cards import arch_of_card
from gpuimg.cuda.version import Version
from gpuimg.errors import InputError
from gpuimg.gpus import karpenter
from gpuimg.gpus.model import Gpu, Mig

GPU_RESOURCE = "nvidia.com/gpu"

# From NVIDIA's GPU Feature Discovery. Most of its labels are a resource's name and a fact, as in nvidia.com/gpu.memory.
PRODUCT_LABEL = f"{GPU_RESOURCE}.product"
CAPABILITY_LABEL = f"{GPU_RESOURCE}.compute"  # with .major and .minor
MIG_SLICES_LABEL = f"{GPU_RESOURCE}.slices.gi"  # only where the resource stands for MIG devices
DRIVER_LABELS = ("nvidia.com/cuda.driver-version", "nvidia.com/cuda.driver")  # with .major; the second is the older

GKE_CARD_LABEL = "cloud.google.com/gke-accelerator"
GKE_MIG_LABEL = "cloud.google.com/gke-gpu-partition-size"
GKE_POOL_LABEL = "cloud.google.com/gke-nodepool"
_GKE_SHARES_LABEL = "cloud.google.com/gke-max-shared-clients-per-gpu"
_GKE_DRIVER = "cloud.google.com/cuda.driver-version.full"  # an annotation, from GKE 1.36
GKE_MEMORY_MIB = {
    "nvidia-tesla-p4": 7680,
    "nvidia-tesla-p100": 16384,
    "nvidia-tesla-v100": 16384,
    "nvidia-tesla-t4": 15360,
    "nvidia-tesla-a100": 40960,
    "nvidia-a100-80gb": 81920,
    "nvidia-l4": 23034,
    "nvidia-h100-80gb": 81559,
    "nvidia-h100-mega-80gb": 81559,
    "nvidia-h200-141gb": 143771,
    "nvidia-b200": 183359,
    "nvidia-gb200": 189471,
    "nvidia-gb300": 284208,
    "nvidia-rtx-pro-6000": 97887,
}

_RESOURCE = re.compile(r"(?P<base>nvidia\.com/(?:gpu|mig-(?P<profile>.+?)))(?:\.shared)?")
_PRODUCT = re.compile(r"(?P<card>.*?)(?:-MIG-(?P<profile>.+?))?(?:-SHARED)?")
cached_arch_of_card = cache(arch_of_card)


@dataclass(frozen=True)
class GpuPool:
    """Identical GPUs on one node, which a pod requests by count."""

    gpu: Gpu  # what each is like; it has no UUID
    count: int  # as the scheduler counts: a time-sliced GPU is several
    resource: str | None = None  # the device plugin's name for them
    shares: int = 1  # of one GPU
    free: int | None = None
    fault: str | None = None  # why no new pod can have one, in words that follow its name
    cpu: str | None = None

    @property
    def mig_profile(self) -> str | None:
        return self.gpu.mig.profile if self.gpu.mig else None

    @property
    def gpus(self) -> list[Gpu]:
        """Its GPUs, numbered only to tell them apart."""
        gpu = self.gpu
        numbers = range(max(self.count // self.shares, 1))
        return [replace(gpu, mig=replace(gpu.mig, index=n)) if gpu.mig else replace(gpu, index=n) for n in numbers]

    def to_json(self) -> dict[str, Any]:
        described = self.gpu.to_json()
        return {
            **{key: described[key] for key in ("node", "name", "arch", "memory_mib", "driver")},
            "mig_profile": self.mig_profile,
            **{key: getattr(self, key) for key in ("cpu", "resource", "count", "shares", "free", "fault")},
        }


def kind_of_gpu(gpu: Gpu) -> Gpu:
    """A GPU without its UUID, index and bus ID, so that identical GPUs of one node compare equal."""
    mig = Mig(profile=gpu.mig.profile if gpu.mig else None) if gpu.is_mig else None
    return Gpu("", None, gpu.name, gpu.arch, gpu.memory_mib, gpu.driver, node=gpu.node, mig=mig)


def pools_of(gpus: Iterable[Gpu]) -> list[GpuPool]:
    return [GpuPool(kind, count) for kind, count in Counter(map(kind_of_gpu, gpus)).items()]


def gke_cards() -> list[Gpu]:
    """The cards that GKE offers, each named by the value of its accelerator label."""
    return [Gpu("", name=card, arch=cached_arch_of_card(card), memory_mib=mib) for card, mib in GKE_MEMORY_MIB.items()]


def mig_resource(profile: str) -> str:
    """The name under which the plugin's `mixed` strategy offers a MIG profile."""
    return f"nvidia.com/mig-{profile.replace('+', '.')}"


def nominal_mig_mib(profile: str) -> int | None:
    """The memory that a MIG profile's name states. The device has up to an eighth less."""
    size = re.search(r"\.([0-9]+)gb", profile)
    return int(size[1]) * 1024 if size else None


def plugin_pools(node: Object) -> Iterator[GpuPool]:
    """Yield a pool for each GPU resource that the node offers."""
    labels = labels_of(node)
    for resource, offered in sorted(node.get("status", {}).get("allocatable", {}).items()):
        if (named := _RESOURCE.fullmatch(resource)) and (count := _number(offered)):
            shares = _number(labels.get(f"{named['base']}.replicas") or labels.get(_GKE_SHARES_LABEL)) or 1
            gpu = _labelled_gpu(node, named["base"], named["profile"])
            yield GpuPool(gpu, count, resource, shares, fault=node_fault(node), cpu=cpu_of(node))


def _labelled_gpu(node: Object, resource: str, profile: str | None) -> Gpu:
    labels = labels_of(node)
    product = _PRODUCT.fullmatch(labels.get(PRODUCT_LABEL, ""))
    assert product
    gke_card = labels.get(GKE_CARD_LABEL, "")
    planned = karpenter.labelled_gpu(labels) or Gpu("", memory_mib=GKE_MEMORY_MIB.get(gke_card))
    card = product["card"] or gke_card or planned.name or ""
    profile = profile or product["profile"] or labels.get(GKE_MIG_LABEL)
    profile = profile and re.sub(r"gb\.?(?=[a-z])", "gb+", profile)  # A label cannot hold the plus of 1g.10gb+me.
    usual_memory = nominal_mig_mib(profile) if profile else planned.memory_mib
    capability = read_version(".".join(labels.get(f"{CAPABILITY_LABEL}.{part}", "") for part in ("major", "minor")))
    return Gpu(
        "",
        name=f"{card} MIG {profile}".strip() if profile else card or None,
        arch=Arch(capability.major, capability.minor) if capability else planned.arch or cached_arch_of_card(card),
        memory_mib=_number(labels.get(f"{resource}.memory")) or usual_memory,
        driver=labelled_driver(node),
        node=name_of(node),
        mig=Mig(profile=profile) if profile else None,
    )


def labelled_driver(node: Object) -> Version | None:
    labels = annotations_of(node) | labels_of(node)
    spellings = [
        labels.get(f"{DRIVER_LABELS[0]}.full"),
        *(
            ".".join(filter(None, (labels.get(f"{label}.{part}") for part in ("major", "minor", "rev"))))
            for label in DRIVER_LABELS
        ),
        labels.get(_GKE_DRIVER),
    ]
    return next(filter(None, map(read_version, spellings)), None)


def is_gpu_resource(name: str) -> bool:
    return _RESOURCE.fullmatch(name) is not None


def asked_of_plugin(pod_spec: Object) -> Counter[str]:
    """Count a pod's GPUs by resource."""
    return Counter({name: amount // MILLI for name, amount in requested(pod_spec).items() if is_gpu_resource(name)})


def card_in_label(value: str) -> str:
    """The card that a product label names, without its MIG or sharing suffix."""
    product = _PRODUCT.fullmatch(value)
    return product["card"] if product else value


def _number(text: str | None) -> int | None:
    return int(text) if text and text.isdecimal() else None


@cache
def read_version(text: str | None) -> Version | None:
    try:
        return Version.parse(text or "")
    except InputError:
        return None
