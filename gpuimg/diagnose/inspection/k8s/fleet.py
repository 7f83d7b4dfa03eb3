"""The GPU nodes that pods are judged against: a cluster's, those of a saved list, or pools that are only described."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from gpuimg.cluster.kinds import Object, labels_of, name_of
from gpuimg.cluster.nodes import CPU_LABEL, NAME_FIELD, cpu_of, holds
from gpuimg.cuda.version import Version
from gpuimg.diagnose.inspection.users import USUAL_CPU, GpuKind
from gpuimg.errors import GpuimgError, InputError
from gpuimg.findings import Finding
from gpuimg.gpus.inventory import device_plugin as plugin
from gpuimg.gpus.inventory.cluster import ClusterGpus, gpus_of_objects
from gpuimg.gpus.inventory.merging import complete, merge_by_uuid
from gpuimg.gpus.inventory.saved import parse_inventory
from gpuimg.gpus.model import Gpu, Inventory
from gpuimg.text.files import read_text
from gpuimg.text.yaml_reader import load_yaml

SAVE_NODES = "kubectl get nodes,resourceslices,deviceclasses,runtimeclasses -o json"
CARD_LABELS = (plugin.PRODUCT_LABEL, plugin.GKE_CARD_LABEL)
_LIMIT_MIB = 256


@dataclass(frozen=True, eq=False)
class GpuNode:
    """A node with GPUs."""

    node: Object
    gpus: Sequence[Gpu]
    devices: Sequence[tuple[Gpu, Object]] = ()  # what NVIDIA's DRA driver offers there
    has_hami: bool = False
    is_described: bool = False  # only its GPUs are known, and `node` has just the labels that follow from them

    @property
    def name(self) -> str:
        """Empty for a pool."""
        return name_of(self.node)

    @property
    def is_pool(self) -> bool:
        """Whether it stands for any number of nodes with one kind of GPU."""
        return not self.name

    @cached_property
    def kinds(self) -> frozenset[GpuKind]:
        return self.kinds_of([*self.gpus, *(gpu for gpu, _ in self.devices)])

    def kinds_of(self, gpus: Iterable[Gpu]) -> frozenset[GpuKind]:
        cpu = cpu_of(self.node)
        return frozenset(GpuKind.of(gpu, cpu) for gpu in gpus)

    def may_hold(self, match: Object, facts: Mapping[str, str]) -> bool:
        """Test one requirement of an affinity. On a described node it fails only if the known facts rule it out."""
        key = match["key"]
        if not self.is_described or facts.get(key):
            return holds(match, facts)
        if key not in CARD_LABELS or match["operator"] not in ("In", "NotIn"):
            return True
        cards = [plugin.card_in_label(value) for value in match.get("values", ())]
        if match["operator"] == "NotIn":
            return any((kind.name or "").replace(" ", "-") not in cards for kind in self.kinds)
        archs = {plugin.cached_arch_of_card(card) for card in cards}
        return None in archs or any(kind.arch in (None, *archs) for kind in self.kinds)

    def knows(self, key: str) -> bool:
        """Whether a match on this label or field can be decided."""
        return not self.is_described or key in (*CARD_LABELS, *labels_of(self.node), self.name and NAME_FIELD)


@dataclass(frozen=True)
class Fleet:
    nodes: Sequence[GpuNode]
    findings: Sequence[Finding] = ()  # why some may be missing
    held: Mapping[str, Sequence[Gpu]] = field(default_factory=dict)  # by namespace/name of the pod, where known
    objects: Sequence[Object] = ()  # all that were saved with the nodes

    @classmethod
    def of_cluster(cls, found: ClusterGpus, driver: Version | None) -> "Fleet":
        """The GPU nodes of a cluster. `driver`, if given, replaces each node's own."""
        gpus, devices, held = defaultdict(list), defaultdict(list), defaultdict(list)
        for gpu in _with_driver([*found.inventory.gpus, *found.on_demand], driver):
            gpus[gpu.node or ""].append(gpu)
            for holder in found.holders.get(gpu.uuid, ()):
                held[f"{holder.namespace}/{holder.name}"].append(gpu)
        if not gpus:
            fix = "See what is published with `gpuimg gpus --cluster`, or name GPUs with --archs."
            raise found.refusals[0] if found.refusals else GpuimgError(f"No GPU is known in {found.source}.", fix)
        for published, device in found.devices:
            [gpu] = _with_driver([found.gpus.get(published.uuid, published)], driver)
            assumed = {"attributes": device.get("attributes", {}) | _driver_attributes(driver)} if driver else {}
            devices[gpu.node].append((gpu, device | assumed))
        hami = {found.gpus[uuid].node for uuid, route in found.routes.items() if route == "hami"}
        nodes = [
            GpuNode(_relabelled(found.nodes[name], driver), its_gpus, devices[name], name in hami)
            for name, its_gpus in gpus.items()
            if name in found.nodes
        ]
        others = [gpu for name, its_gpus in gpus.items() if name not in found.nodes for gpu in its_gpus]
        return cls([*nodes, *cls.described(others, None, None).nodes], found.findings, held)

    @classmethod
    def described(cls, gpus: Iterable[Gpu], driver: Version | None, cpu: str | None) -> "Fleet":
        """Make nodes from GPUs alone. GPUs without a node form one pool for each kind."""
        groups: dict[str | GpuKind, list[Gpu]] = defaultdict(list)
        for gpu in _with_driver(gpus, driver):
            groups[gpu.node or GpuKind.of(gpu, cpu)].append(gpu)
        return cls([_described_node(group, cpu or USUAL_CPU) for group in groups.values()])

    @classmethod
    def saved(cls, files: Sequence[Path], driver: Version | None, cpu: str | None) -> "Fleet":
        """Read the nodes from saved kubectl output, or else from gpuimg's own inventories."""
        texts = {str(file): read_text(file, "inventory", limit_mib=_LIMIT_MIB) for file in files}
        source = ", ".join(texts)
        from_kubectl = ["apiVersion" in text for text in texts.values()]
        if not any(from_kubectl):
            return cls._of_inventories(texts, driver, cpu)
        if not all(from_kubectl):
            raise InputError(f"{source} mix kubectl's output with other inventories.", "Give only one sort.")
        if cpu:
            raise InputError(f"Each node in {source} has its own platform.", "Leave --platform out.")
        try:
            objects = [found for text in texts.values() for found in _saved_objects(text)]
            slices, nodes = ([each for each in objects if each["kind"] == kind] for kind in ("ResourceSlice", "Node"))
            return replace(cls.of_cluster(gpus_of_objects(source, slices, nodes), driver), objects=objects)
        except (AttributeError, KeyError, TypeError, ValueError, RecursionError, InputError) as error:
            problem = f"Cannot use the inventory {source}: it is not a whole list of nodes from kubectl."
            raise InputError(problem, f"Save it again: {SAVE_NODES}") from error

    @classmethod
    def _of_inventories(cls, texts: Mapping[str, str], driver: Version | None, cpu: str | None) -> "Fleet":
        source = ", ".join(texts)
        gpus = [gpu for name, text in texts.items() for gpu in parse_inventory(text, name).gpus]
        stated = {node: its_cpu for text in texts.values() for node, its_cpu in _cpus_of_pools(text).items()}
        by_cpu = defaultdict(list)
        for gpu in Inventory(complete(merge_by_uuid(gpus, source))).usable:
            by_cpu[cpu or stated.get(gpu.node)].append(gpu)
        if not by_cpu:
            raise InputError(f"There is no GPU in {source}.", "Name the nodes' GPUs with --archs.")
        return cls([node for its_cpu, group in by_cpu.items() for node in cls.described(group, driver, its_cpu).nodes])

    @property
    def kinds(self) -> dict[GpuKind, set[str]]:
        """Each kind of GPU, with the names of the nodes that have it."""
        kinds: dict[GpuKind, set[str]] = {}
        for node in self.nodes:
            for kind in node.kinds:
                kinds.setdefault(kind, set()).update(filter(None, [node.name]))
        return kinds


def _cpus_of_pools(text: str) -> dict[str | None, str | None]:
    """Each node's CPU, which `gpus --cluster --json` states for the device plugin's nodes."""
    try:
        return {pool["node"]: pool["cpu"] and str(pool["cpu"]) for pool in json.loads(text)["pools"]}
    except (KeyError, TypeError, ValueError):
        return {}


def _saved_objects(text: str) -> list[Object]:
    document = json.loads(text) if text.lstrip().startswith("{") else load_yaml(text)
    return list(document.get("items", [document]))


def _with_driver(gpus: Iterable[Gpu], driver: Version | None) -> list[Gpu]:
    return [replace(gpu, driver=driver) if driver else gpu for gpu in gpus]


def _relabelled(node: Object, driver: Version | None) -> Object:
    """The node as feature discovery would label it under another driver."""
    if not driver:
        return node
    changed = {key: value for key, value in _driver_labels(driver).items() if key in labels_of(node)}
    return node | {"metadata": node["metadata"] | {"labels": labels_of(node) | changed}}


def _driver_labels(driver: Version) -> dict[str, str]:
    majors = {f"{label}.major": str(driver.major) for label in plugin.DRIVER_LABELS}
    return majors | {f"{plugin.DRIVER_LABELS[0]}.full": str(driver)}


def _driver_attributes(driver: Version | None) -> Object:
    return {"driverVersion": {"version": str(driver)} if driver else {}}


def _described_node(gpus: Sequence[Gpu], cpu: str) -> GpuNode:
    first, *others = (_labels_for(gpu).items() for gpu in gpus)
    shared = {key: value for key, value in first if all((key, value) in labels for labels in others)}
    node = {"metadata": {"name": gpus[0].node or "", "labels": shared | {CPU_LABEL: cpu}}}
    return GpuNode(node, gpus, [(gpu, _device_for(gpu)) for gpu in gpus], is_described=True)


def _labels_for(gpu: Gpu) -> dict[str, str]:
    """The labels that feature discovery would give a GPU's node, as far as they are certain."""
    labels = _driver_labels(gpu.driver) if gpu.driver else {}
    if gpu.arch:
        labels[f"{plugin.CAPABILITY_LABEL}.major"] = str(gpu.arch.major)
        labels[f"{plugin.CAPABILITY_LABEL}.minor"] = str(gpu.arch.minor)
    if gpu.memory_mib and not gpu.is_mig:
        labels[f"{plugin.GPU_RESOURCE}.memory"] = str(gpu.memory_mib)
    return labels


def _device_for(gpu: Gpu) -> Object:
    """The device that the DRA driver would publish for a GPU. What is not known has an empty value."""
    kind = GpuKind.of(gpu, None)
    texts = {
        "uuid": gpu.uuid,
        "productName": gpu.uuid and kind.name,  # Without a UUID, the name may be a label's.
        "type": gpu.name and ("mig" if gpu.is_mig else "gpu"),
        "profile": gpu.mig and gpu.mig.profile,
    }
    attributes = {name: {"string": text} if text else {} for name, text in texts.items()}
    attributes["cudaComputeCapability"] = {"version": str(gpu.arch)} if gpu.arch else {}
    memory = {"value": f"{gpu.memory_mib}Mi"} if gpu.memory_mib else {}
    return {"attributes": attributes | _driver_attributes(gpu.driver), "capacity": {"memory": memory}}
