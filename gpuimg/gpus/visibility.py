"""How CUDA interprets CUDA_VISIBLE_DEVICES, and which GPUs a Slurm job has.

The driver's source is closed, so the rules are those of PyTorch's model of it.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from gpuimg.errors import InputError
from gpuimg.gpus.model import Gpu, Inventory
from gpuimg.slurm.allocation import Allocation

VARIABLE = "CUDA_VISIBLE_DEVICES"
ORDER = "CUDA_DEVICE_ORDER"
PCI_ORDER = "PCI_BUS_ID"

_LEADING_NUMBER = re.compile(r"\s*([+-]?[0-9]{1,100})")


@dataclass(frozen=True)
class JobInventory(Inventory):
    """The GPUs that Slurm granted to this job."""

    node: tuple[Gpu, ...] = ()  # all that the driver lists; CUDA's indices refer to these


@dataclass(frozen=True)
class Visibility:
    """The GPUs that a value of CUDA_VISIBLE_DEVICES shows to a process, and those that it hides."""

    value: str
    visible: tuple[Gpu, ...]  # cuda:0 first
    hidden: Mapping[Gpu, str]  # with the reason
    fault: str | None = None  # why the value gives less than it seems to
    doubt: str | None = None  # why CUDA may take other GPUs than these

    def to_json(self) -> dict[str, Any]:
        return {
            "value": self.value,
            "visible": [gpu.uuid for gpu in self.visible],
            "hidden": {gpu.uuid: reason for gpu, reason in self.hidden.items()},
            "fault": self.fault,
            "doubt": self.doubt,
        }


def read_visibility(inventory: Inventory, environ: Mapping[str, str]) -> Visibility | None:
    """Interpret CUDA_VISIBLE_DEVICES. Return None if it is unset."""
    value = environ.get(VARIABLE)
    if value is None:
        return None
    kind = next((prefix for prefix in ("GPU-", "MIG-") if value.startswith(prefix)), "")
    entries = value.split(",")
    node = whole_node(inventory)
    listed, fault = _read_uuids(entries, kind, node) if kind else _read_indices(entries, node)
    visible = tuple(device for gpu in listed for device in _devices_of(gpu, node))
    hidden = {gpu: _why_hidden(gpu, entries, fault) for gpu in inventory.usable if gpu not in visible}
    doubt = None
    if sum(gpu.is_mig for gpu in visible) > 1:
        doubt = "Before driver 570, a process sees only the first MIG device listed."
    if (
        listed
        and not kind
        and environ.get(ORDER) != PCI_ORDER
        and len({gpu.name for gpu in in_cuda_order(inventory)}) > 1
    ):
        doubt = (
            "These GPUs differ, and CUDA numbers the fastest first, so its indices may not be nvidia-smi's. "
            f"Use UUIDs, or set {ORDER}={PCI_ORDER}."
        )
    if listed and not kind and inventory.lost:
        doubt = f"{inventory.lost[0]}, so CUDA's indices may not be nvidia-smi's. Use UUIDs."
    return Visibility(value, visible, hidden, fault, doubt)


def _read_indices(entries: list[str], inventory: Inventory) -> tuple[list[Gpu], str | None]:
    gpus = in_cuda_order(inventory)
    indices: list[int] = []
    fault = None
    for entry in entries:
        match = _LEADING_NUMBER.match(entry)
        index = int(match[1]) if match else -1
        if index in indices:
            return [], f"{index} is repeated, which hides every GPU"
        if index < 0:
            fault = _ends_at(entry, "is not an index") if entries != [""] else "it is empty, which hides every GPU"
            break
        indices.append(index)
    for place, index in enumerate(indices):
        if index >= len(gpus):
            return [gpus[index] for index in indices[:place]], _ends_at(entries[place], "is no GPU's index")
    return [gpus[index] for index in indices], fault


def _read_uuids(entries: list[str], kind: str, inventory: Inventory) -> tuple[list[Gpu], str | None]:
    fault = None
    for place, entry in enumerate(entries):
        if entry in entries[:place]:
            return [], f"{entry!r} is repeated, which hides every GPU"
        if not entry.startswith(kind):
            fault, entries = _ends_at(entry, f"does not start with {kind} as the first does"), entries[:place]
            break
    found: list[Gpu] = []
    for entry in entries:
        matches = [gpu for gpu in inventory if gpu.uuid.startswith(entry) or entry == _old_mig_name(gpu)]
        if len(matches) != 1:
            return found, _ends_at(entry, f"matches {len(matches)} GPUs" if matches else "matches no GPU")
        if matches[0] in found:
            return [], f"{matches[0].short_uuid} is named twice, which hides every GPU"
        found += matches
    return found, fault


def _old_mig_name(gpu: Gpu) -> str | None:
    return f"MIG-{gpu.mig.parent}/{gpu.mig.gpu_instance}/{gpu.mig.compute_instance}" if gpu.mig else None


def _ends_at(entry: str, reason: str) -> str:
    return f"CUDA stops reading at {entry!r}, which {reason}"


def _why_hidden(gpu: Gpu, entries: list[str], fault: str | None) -> str:
    names = [entry.strip().lower() for entry in entries if entry.strip()]
    meant = any(name in ("all", gpu.position) or gpu.uuid.lower().startswith(name) for name in names)
    return fault if fault and (meant or not names) else "not listed"


def in_cuda_order(inventory: Inventory) -> list[Gpu]:
    """The whole GPUs, as CUDA numbers them by PCI address."""
    gpus = [gpu for gpu in whole_node(inventory) if not gpu.is_mig]
    return sorted(gpus, key=lambda gpu: gpu.pci_bus_id or "") if all(gpu.pci_bus_id for gpu in gpus) else gpus


def whole_node(inventory: Inventory) -> Inventory:
    """The inventory with the GPUs of other Slurm jobs, as far as the driver shows them."""
    return Inventory(inventory.node) if isinstance(inventory, JobInventory) else inventory


def _devices_of(gpu: Gpu, inventory: Inventory) -> list[Gpu]:
    """The device that CUDA uses for a GPU: the GPU itself or, if it is split, its first MIG device."""
    return [part for part in inventory if part.mig and part.mig.parent == gpu.uuid][:1] if gpu.mig_enabled else [gpu]


def only_visible(inventory: Inventory, environ: Mapping[str, str]) -> Inventory:
    """Keep the GPUs that CUDA_VISIBLE_DEVICES allows, since the value that a child is given would override it."""
    seen = read_visibility(inventory, environ)
    if not seen or isinstance(inventory, JobInventory):
        return inventory
    if not seen.visible and inventory.usable:
        raise InputError(
            f"{VARIABLE}={seen.value!r} leaves no GPU to choose from{f': {seen.fault}' if seen.fault else ''}.",
            f"To choose from the whole machine, run: unset {VARIABLE}",
        )
    gpus = tuple(gpu for gpu in inventory if gpu in seen.visible)
    return replace(inventory, gpus=gpus, source=f"what {VARIABLE}={seen.value} allows")


def within_job(node: Inventory, environ: Mapping[str, str]) -> Inventory:
    """The part of this machine's GPUs that its Slurm job was granted. Outside a job, all of them."""
    allocation = Allocation.of(environ)
    if not allocation:
        return node
    # Slurm numbers by PCI address, and leaves the variable unset in a job without GPUs.
    seen = read_visibility(node, environ)
    granted = [gpu for gpu in seen.visible if not _is_outside_job(gpu, node, allocation)] if seen else []
    gpus = tuple(gpu.idle() if allocation.shares_cards else gpu for gpu in node if gpu in granted)
    source = f"Slurm job {allocation.job}" + ("" if gpus else ", which has none (ask for one with --gres=gpu:1)")
    return JobInventory(gpus, source, node.live, node.lost, node.gpus)


def _is_outside_job(gpu: Gpu, node: Inventory, allocation: Allocation) -> bool:
    """Whether Slurm's list of the job's GPUs excludes this one, as when a script has overwritten the variable."""
    cards = in_cuda_order(node)
    ids = allocation.gpu_ids
    # Under a cgroup the driver shows only the job's cards, and with MIG Slurm counts other things.
    is_comparable = 0 < len(ids) < len(cards) and not node.lost and not any(card.mig_enabled for card in cards)
    return is_comparable and str(cards.index(gpu)) not in ids
