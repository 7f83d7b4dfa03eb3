"""The GPU labels that Karpenter knows before a node exists.

Karpenter provisions no node for a term that needs any other label, and ignores a pod with a term on a node's name.
"""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from gpuimg.cluster.kinds import Object, labels_of
from gpuimg.cuda.arch import Arch
from gpuimg.gpus.model import Gpu

POOL_LABEL = "karpenter.sh/nodepool"
INSTANCE_TYPE_LABEL = "node.kubernetes.io/instance-type"


class Provider(NamedTuple):
    card_label: str
    cards: Mapping[str, tuple[str, int]]  # the compute capability and the MiB of each value of that label
    memory_label: str = ""  # Without one, `cards` has the least memory that each comes with, and otherwise the most.

    @property
    def gpus(self) -> list[Gpu]:
        return [Gpu("", name=name, arch=Arch.parse(arch), memory_mib=mib) for name, (arch, mib) in self.cards.items()]


# From karpenter-provider-aws's list of instance types. Its t4g is left out: few images have 7.5 for Arm.
_AWS_CARDS = {
    "v100": ("7.0", 32768),
    "t4": ("7.5", 15360),
    "a100": ("8.0", 81920),
    "a10g": ("8.6", 22888),
    "l4": ("8.9", 22888),
    "l40s": ("8.9", 45776),
    "h100": ("9.0", 81559),
    "h200": ("9.0", 143771),
    "b200": ("10.0", 183359),
    "b300": ("10.3", 275040),
    "rtx-pro-4500": ("12.0", 32623),
    "rtx-pro-server-6000": ("12.0", 97887),
}
_AZURE_CARDS = {
    "V100": ("7.0", 16384),
    "T4": ("7.5", 15360),
    "A100": ("8.0", 40960),
    "A10": ("8.6", 4096),  # The smallest size has a sixth of the card.
    "H100": ("9.0", 81559),
    "H200": ("9.0", 143771),
}
PROVIDERS = (
    Provider("karpenter.k8s.aws/instance-gpu-name", _AWS_CARDS, "karpenter.k8s.aws/instance-gpu-memory"),
    Provider("eks.amazonaws.com/instance-gpu-name", _AWS_CARDS, "eks.amazonaws.com/instance-gpu-memory"),  # Auto Mode
    Provider("karpenter.azure.com/sku-gpu-name", _AZURE_CARDS),
)


def manages_any(nodes: Iterable[Object]) -> bool:
    return any(POOL_LABEL in labels_of(node) for node in nodes)


def labelled_gpu(labels: Mapping[str, str]) -> Gpu | None:
    """Describe the card that a node's labels name."""
    for provider in PROVIDERS:
        for gpu in provider.gpus:
            if gpu.name == labels.get(provider.card_label):
                stated = labels.get(provider.memory_label, "")
                sizes = [gpu.memory_mib or 0, *([int(stated)] if stated.isdecimal() else [])]
                return Gpu("", name=gpu.name, arch=gpu.arch, memory_mib=min(sizes))
    return None
