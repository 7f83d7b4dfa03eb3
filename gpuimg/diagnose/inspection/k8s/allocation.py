"""Which of one node's GPUs the DRA driver would give a claim, and which HAMi would give a pod."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from gpuimg.cluster.device_selectors import selects
from gpuimg.cluster.kinds import Object
from gpuimg.diagnose.inspection.k8s.fleet import GpuNode
from gpuimg.diagnose.inspection.k8s.pods import DeviceChoice, GpuClaim
from gpuimg.gpus.model import Gpu

_Devices = Sequence[tuple[Gpu, Object]]


def candidates(claim: GpuClaim, node: GpuNode) -> dict[str, list[Gpu]]:
    """The GPUs that each request of a claim may get on a node. Empty unless the node can serve every request."""
    found: dict[str, list[Gpu]] = defaultdict(list)
    for devices in _alike(node.devices, claim.alike):
        options = {}
        needed = 0
        for request, choices in claim.requests:
            matches = [(matching(choice, devices), 1 if node.is_pool else choice.number) for choice in choices]
            enough = [(gpus, number) for gpus, number in matches if len(gpus) >= number]
            options[request] = [gpu for gpus, _ in enough for gpu in gpus]
            needed += min((number for _, number in enough), default=0)
        distinct = {id(gpu) for gpus in options.values() for gpu in gpus}
        if all(options.values()) and (node.is_pool or len(distinct) >= needed):
            for request, gpus in options.items():
                found[request] += gpus
    return found


def matching(choice: DeviceChoice, devices: _Devices) -> list[Gpu]:
    """The GPUs that a choice's selectors match. One that cannot be evaluated matches, so the GPU is still judged."""
    narrowest_first = choice.selectors[::-1]
    return [gpu for gpu, device in devices if all(selects(each, device) is not False for each in narrowest_first)]


def _alike(devices: _Devices, names: Sequence[str]) -> Iterable[_Devices]:
    """Group the devices that agree in these attributes."""
    if not names:
        return [devices]
    groups = defaultdict(list)
    for gpu, device in devices:
        attributes = device.get("attributes", {})
        values = [attributes.get(name, attributes.get(name.rpartition("/")[2])) for name in names]
        groups[json.dumps(values)].append((gpu, device))
    return groups.values()


class HamiFilter(NamedTuple):
    """A pod's annotations for HAMi. Each lists UUIDs, or parts of a card's name."""

    uuids: str
    not_uuids: str
    cards: str
    not_cards: str

    @classmethod
    def of(cls, annotations: Mapping[str, str]) -> "HamiFilter":
        names = ("use-gpuuuid", "nouse-gpuuuid", "use-gputype", "nouse-gputype")
        return cls(*(annotations.get(f"nvidia.com/{name}", "") for name in names))

    def allows(self, gpu: Gpu) -> bool:
        """Whether the annotations allow a GPU. An unknown UUID or name does not rule it out."""
        card = f"NVIDIA-{gpu.name}" if gpu.name else ""
        return _passes(gpu.uuid, self.uuids, self.not_uuids) and _passes(card, self.cards, self.not_cards)


def _passes(fact: str, wanted: str, unwanted: str) -> bool:
    def is_listed(words: str) -> bool:
        return any(word.strip() and word.strip().upper() in fact.upper() for word in words.split(","))

    return not fact or ((not wanted or is_listed(wanted)) and not is_listed(unwanted))
