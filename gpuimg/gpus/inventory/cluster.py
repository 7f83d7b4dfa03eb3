"""A cluster's GPUs, with the node and the holders of each: from ResourceSlices, HAMi, labels and saved lists."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any, Literal

from gpuimg import labels
from gpuimg.cluster import Cluster, ForbiddenError, Object
from gpuimg.cluster.kinds import DRA_DRIVER, annotations_of, labels_of, name_of
from gpuimg.cluster.nodes import cpu_of, node_fault
from gpuimg.cuda.arch import Arch
from gpuimg.findings import Finding
from gpuimg.gpus.inventory.device_plugin import (
    GpuPool,
    asked_of_plugin,
    cached_arch_of_card,
    kind_of_gpu,
    labelled_driver,
    plugin_pools,
    pools_of,
    read_version,
)
from gpuimg.gpus.inventory.saved import read_saved
from gpuimg.gpus.model import Gpu, Inventory, Mig, clean_pci_bus_id, clean_uuid
from gpuimg.text.sizes import mebibytes

_HAMI_REGISTER = "hami.io/node-nvidia-register"
_HAMI_ALLOCATED = "hami.io/vgpu-devices-allocated"
_HAMI_FIELDS = ("id", "count", "devmem", "devcore", "type", "numa", "health", "index", "mode")
_UNFINISHED = "status.phase!=Succeeded,status.phase!=Failed"


@dataclass(frozen=True)
class ClusterHolder:
    namespace: str
    name: str
    kind: Literal["pod", "claim"] = "pod"
    workload: str | None = None  # set where gpuimg deployed it

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}"


@dataclass
class ClusterGpus:
    """A snapshot of a cluster's GPUs. Those with a UUID are keyed by it, and the others are counted in pools."""

    source: str
    gpus: dict[str, Gpu] = field(default_factory=dict)
    routes: dict[str, Literal["dra", "hami"]] = field(default_factory=dict)  # a saved inventory's GPUs have none
    holders: dict[str, list[ClusterHolder]] = field(default_factory=lambda: defaultdict(list))
    stopping: set[str] = field(default_factory=set)  # the holders that are being deleted, as text
    faults: dict[str, str] = field(default_factory=dict)  # why no new pod can have it, in words that follow its name
    pools: list[GpuPool] = field(default_factory=list)  # the device plugin's
    on_demand: list[Gpu] = field(default_factory=list)  # MIG devices that the DRA driver makes once they are claimed
    devices: list[tuple[Gpu, Object]] = field(default_factory=list)  # the DRA driver's, as it publishes them
    nodes: dict[str, Object] = field(default_factory=dict)  # by name
    claims: list[Object] = field(default_factory=list)
    refusals: list[ForbiddenError] = field(default_factory=list)
    warnings: list[Finding] = field(default_factory=list)

    def add(self, gpu: Gpu, route: Literal["dra", "hami"], fault: str | None) -> None:
        """Add a GPU that DRA or HAMi offers. If both do, the first one added wins."""
        self.gpus.setdefault(gpu.uuid, gpu)
        self.routes.setdefault(gpu.uuid, route)
        if fault:
            self.faults[gpu.uuid] = fault

    @property
    def named(self) -> Inventory:
        """The GPUs whose UUIDs are known."""
        return Inventory(_by_node(self.gpus.values()), self.source)

    @property
    def inventory(self) -> Inventory:
        """All the GPUs. The device plugin's have no UUID, and are left out where another source lists their node."""
        listed = {gpu.node for gpu in self.gpus.values()}
        unnamed = [gpu for pool in self.pools if pool.gpu.node not in listed for gpu in pool.gpus]
        return Inventory(_by_node([*self.gpus.values(), *unnamed]), self.source)

    @property
    def plain_pools(self) -> list[GpuPool]:
        """The device plugin's pools without HAMi's, whose counts are only a number of slots."""
        hami = {self.gpus[uuid].node for uuid, route in self.routes.items() if route == "hami" and uuid in self.gpus}
        return [pool for pool in self.pools if pool.gpu.node not in hami]

    def cpu_of(self, node: str | None) -> str | None:
        return cpu_of(self.nodes[node]) if node in self.nodes else None

    def offered_by(self, via: str) -> list[GpuPool]:
        """The pools that the scheduler can choose from on a route: "count", "dra" or "hami"."""
        if via == "count":
            return self.pools
        named = [gpu for gpu in self.named.usable if self.routes.get(gpu.uuid) == via]
        free = Counter(
            kind_of_gpu(gpu) for gpu in named if not self.holders.get(gpu.uuid) and gpu.uuid not in self.faults
        )
        faults = {kind_of_gpu(gpu): self.faults[gpu.uuid] for gpu in named if gpu.uuid in self.faults}
        pools = [
            replace(pool, free=free[pool.gpu], fault=None if free[pool.gpu] else faults.get(pool.gpu))
            for pool in pools_of(named)
        ]
        pools += pools_of(self.on_demand) if via == "dra" else []
        return [replace(pool, cpu=self.cpu_of(pool.gpu.node)) for pool in pools]

    @property
    def findings(self) -> list[Finding]:
        """The reasons why GPUs or holders may be missing."""
        unseen = "so some GPUs or their holders may not show"
        return self.warnings + [
            Finding("k8s-forbidden", "warning", f"{refusal.problem.removesuffix('.')}, {unseen}.", refusal.fix)
            for refusal in self.refusals
        ]

    def to_json(self) -> dict[str, Any]:
        document = self.inventory.to_json()
        for entry in document["gpus"]:
            holders = [asdict(holder) for holder in self.holders.get(entry["uuid"], ())]
            entry |= {"holders": holders, "via": self.routes.get(entry["uuid"]) if entry["uuid"] else "count"}
        return document | {"pools": [pool.to_json() for pool in self.plain_pools]}


def _by_node(gpus: Iterable[Gpu]) -> tuple[Gpu, ...]:
    return tuple(sorted(gpus, key=lambda gpu: gpu.node or ""))


def read_cluster_gpus(cluster: Cluster, files: Sequence[Path] = (), node: str | None = None) -> ClusterGpus:
    """Read the GPUs of a cluster, or of one node. A missing permission is recorded in `refusals`, not raised."""
    found = ClusterGpus(f"the node {node}" if node else f"the cluster {cluster.context}")

    def permitted(kind: str, **query: Any) -> list[Object]:
        """List objects as far as the user may: in the whole cluster, else in the namespace, else none."""
        try:
            return list(cluster.find(kind, **query))
        except ForbiddenError as refusal:
            if not query.get("everywhere"):
                if kind not in ("Pod", "ResourceClaim"):  # Their cluster-wide refusal is already recorded.
                    found.refusals.append(refusal)
                return []
            found.refusals.append(refusal)
            return permitted(kind, **query | {"everywhere": False})

    slices = permitted("ResourceSlice", fields=f"spec.driver={DRA_DRIVER}")
    by_device = _add_offers(found, slices, permitted("Node"), node)
    _add_saved_gpus(found, files, node)
    if node:
        found.gpus = {uuid: gpu for uuid, gpu in found.gpus.items() if gpu.node == node}
    _add_facts_of_nodes(found)

    found.claims = permitted("ResourceClaim", everywhere=True) if by_device else []
    # Any pod can hold a GPU through HAMi. Otherwise only gpuimg's own say which they have, or are waiting for.
    selector = "" if "hami" in found.routes.values() else labels.PROFILE
    pods = permitted("Pod", labels=selector, fields=_UNFINISHED, everywhere=True, metadata_only=True)
    found.stopping = {str(_holder(pod)) for pod in pods if pod["metadata"].get("deletionTimestamp")}
    for uuid, holder in [*_claim_holders(found.claims, by_device), *_pod_holders(pods)]:
        if all(str(known) != str(holder) for known in found.holders[uuid]):
            found.holders[uuid].append(holder)
    return found


def gpus_of_objects(source: str, slices: Sequence[Object], nodes: Sequence[Object]) -> ClusterGpus:
    """The GPUs that saved ResourceSlices and Nodes offer. Their holders are not known."""
    found = ClusterGpus(source)
    _add_offers(found, [each for each in slices if each["spec"]["driver"] == DRA_DRIVER], nodes, None)
    _add_facts_of_nodes(found)
    return found


def _add_offers(
    found: ClusterGpus, slices: Sequence[Object], nodes: Sequence[Object], node: str | None
) -> dict[tuple[str, str], Gpu]:
    """Add what each route offers, and return the DRA driver's GPUs by pool and device name."""
    by_device = {}
    for place, gpu, device in gpus_in_slices(slices):
        found.devices.append((gpu, device))
        if gpu.uuid:
            by_device[place] = gpu
            found.add(gpu, "dra", _fault_of_device(device))
        elif not _fault_of_device(device) and node in (None, gpu.node):
            found.on_demand.append(gpu)
    found.nodes = {name_of(node_object): node_object for node_object in nodes}
    for name, node_object in found.nodes.items():
        _add_hami_gpus(found, node_object)
        if node in (None, name):
            found.pools += plugin_pools(node_object)
    return by_device


def list_cluster_gpus(cluster: Cluster, files: Sequence[Path]) -> ClusterGpus:
    """Read the GPUs in order to show them. A missing permission is an error if it leaves nothing to show."""
    found = read_cluster_gpus(cluster, files)
    if found.refusals and not found.gpus and not found.pools:
        raise found.refusals[0]
    count_free(cluster, found)
    return found


def count_free(cluster: Cluster, found: ClusterGpus) -> None:
    """Count the device plugin's free GPUs by listing every pod. Without that permission the counts stay unknown."""
    if not found.plain_pools:
        return
    taken = Counter[tuple[str | None, str | None]]()
    try:
        for pod in cluster.find("Pod", fields=f"{_UNFINISHED},spec.nodeName!=", everywhere=True):
            taken.update({(pod["spec"]["nodeName"], name): n for name, n in asked_of_plugin(pod["spec"]).items()})
    except ForbiddenError:
        return  # read_cluster_gpus has recorded this refusal.
    found.pools = [
        replace(pool, free=0 if pool.fault else max(pool.count - taken[pool.gpu.node, pool.resource], 0))
        for pool in found.pools
    ]


def _add_facts_of_nodes(found: ClusterGpus) -> None:
    """Add each node's fault, and the drivers that HAMi's register and `nvidia-smi -L` leave out."""
    facts = {name: (node_fault(node), labelled_driver(node)) for name, node in found.nodes.items()}
    for uuid, gpu in found.gpus.items():
        fault, driver = facts.get(gpu.node or "", (None, None))
        if fault:
            found.faults[uuid] = fault
        if driver and not gpu.driver:
            found.gpus[uuid] = replace(gpu, driver=driver)


def gpus_in_slices(slices: Iterable[Object]) -> Iterator[tuple[tuple[str, str], Gpu, Object]]:
    """Yield ((pool name, device name), GPU, device) for each GPU in the newest generation of each pool."""
    specs = [resource_slice["spec"] for resource_slice in slices]
    newest: dict[str, int] = defaultdict(int)
    for spec in specs:
        newest[spec["pool"]["name"]] = max(newest[spec["pool"]["name"]], spec["pool"].get("generation", 0))
    for spec in specs:
        pool = spec["pool"]["name"]
        is_newest = spec["pool"].get("generation", 0) == newest[pool]
        for device in (is_newest and spec.get("devices")) or ():
            details = device.get("basic", device)
            if gpu := _gpu_of_device(details, spec.get("nodeName")):
                yield (pool, device["name"]), gpu, details


def _fault_of_device(device: Object) -> str | None:
    """Name a taint that keeps pods off. Other effects only inform, as after an Xid that a program caused."""
    for taint in device.get("taints", ()):
        if taint.get("effect") in ("NoSchedule", "NoExecute"):
            return f"has the taint {'='.join(filter(None, [taint['key'], taint.get('value')]))}"
    return None


def _gpu_of_device(device: Object, node: str | None) -> Gpu | None:
    facts = {
        name.rpartition("/")[2]: value
        for name, typed in device.get("attributes", {}).items()
        for value in typed.values()
    }
    uuid = clean_uuid(str(facts.get("uuid"))) or ""  # A MIG device that is made on demand has none yet.
    name, profile = facts.get("productName"), facts.get("profile")
    is_mig = uuid.startswith("MIG-") or facts.get("type") == "mig"
    if not (uuid or is_mig) or facts.get("type", "gpu") not in ("gpu", "mig"):
        return None
    capability = read_version(facts.get("cudaComputeCapability"))
    return Gpu(
        uuid,
        index=None if is_mig else facts.get("index"),
        name=f"{name} MIG {profile}" if name and profile else name,
        arch=Arch(capability.major, capability.minor) if capability else cached_arch_of_card(name or ""),
        memory_mib=_mib(device.get("capacity", {}).get("memory", {}).get("value", "")),
        driver=read_version(facts.get("driverVersion")),
        pci_bus_id=clean_pci_bus_id(facts.get("pciBusID") or facts.get("pcieBusID") or ""),
        node=node,
        mig=Mig(parent=clean_uuid(facts.get("parentUUID", "")), profile=profile) if is_mig else None,
    )


@cache
def _mib(quantity: str) -> int | None:
    return int(mebibytes(quantity, decimal=True) or 0) or None


def gpus_in_hami_register(text: str, node: str) -> list[tuple[Gpu, str | None]]:
    """List each GPU with its fault. HAMi writes JSON from 2.8 on, leaving out zeros and `false`."""
    if text.lstrip().startswith("["):
        entries = [{"index": 0, **entry} for entry in json.loads(text)]
    else:
        entries = [dict(zip(_HAMI_FIELDS, row.split(","), strict=False)) for row in text.split(":") if row.strip()]
    gpus = []
    for entry in entries:
        if not (uuid := clean_uuid(entry["id"])):
            raise ValueError(f"{entry['id']!r} is not a UUID")
        name = entry.get("type", "").removeprefix("NVIDIA-") or None
        index = int(entry["index"]) if "index" in entry else None
        gpu = Gpu(uuid, index, name, cached_arch_of_card(name or ""), int(entry.get("devmem", 0)) or None, node=node)
        gpus.append((gpu, _fault_of_hami_entry(entry)))
    return gpus


def _fault_of_hami_entry(entry: Object) -> str | None:
    if entry.get("health") not in (True, "true"):
        return "is reported unhealthy by HAMi"
    return "is in HAMi's MIG mode, so no pod gets it whole" if entry.get("mode") == "mig" else None


def _add_hami_gpus(found: ClusterGpus, node: Object) -> None:
    try:
        registered = gpus_in_hami_register(annotations_of(node).get(_HAMI_REGISTER, ""), name_of(node))
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        cause = f"Cannot read {_HAMI_REGISTER} of the node {name_of(node)}, so its GPUs are left out: {error}"
        found.warnings.append(Finding("k8s-hami-register", "warning", cause, "Restart HAMi's device plugin there."))
        return
    for gpu, fault in registered:
        found.add(gpu, "hami", fault)


def _add_saved_gpus(found: ClusterGpus, files: Sequence[Path], node: str | None) -> None:
    """Add the GPUs of saved inventories. One without a node is on the node that its file is named after, or `node`."""
    for file in files:
        for gpu in (gpu for gpu in read_saved([file]) if gpu.uuid):
            if known := found.gpus.get(gpu.uuid):
                found.gpus[gpu.uuid] = replace(known, index=gpu.index, mig=gpu.mig)
            else:
                found.gpus[gpu.uuid] = replace(gpu, node=gpu.node or (file.stem if file.stem in found.nodes else node))


def _claim_holders(
    claims: list[Object], by_device: Mapping[tuple[str, str], Gpu]
) -> Iterator[tuple[str, ClusterHolder]]:
    for claim in claims:
        status = claim.get("status", {})
        holder = _holder(claim)
        pods = [replace(holder, name=user["name"]) for user in status.get("reservedFor", ())]
        for result in status.get("allocation", {}).get("devices", {}).get("results", ()):
            gpu = by_device.get((result["pool"], result["device"]))
            if gpu and result["driver"] == DRA_DRIVER and not result.get("adminAccess"):
                yield from ((gpu.uuid, user) for user in pods or [replace(holder, kind="claim")])


def _pod_holders(pods: list[Object]) -> Iterator[tuple[str, ClusterHolder]]:
    for pod in pods:
        annotations = annotations_of(pod)
        for word in re.split(r"[,:;\[]", annotations.get(_HAMI_ALLOCATED) or annotations.get(labels.GPUS, "")):
            if uuid := clean_uuid(word):
                yield uuid, _holder(pod)


def _holder(resource: Object) -> ClusterHolder:
    ours = labels_of(resource).get(labels.MANAGED_BY) == labels.MANAGER
    workload = labels_of(resource).get(labels.NAME) if ours else None
    return ClusterHolder(resource["metadata"]["namespace"], name_of(resource), workload=workload)
