"""Which GPUs a container's request gives it today, and which it may give after a reboot renumbers them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from gpuimg.engine.gpu_access import ALL, GpuAccess
from gpuimg.gpus.inventory.nvml import device_minors
from gpuimg.gpus.model import Gpu, Inventory, clean_pci_bus_id, clean_uuid
from gpuimg.gpus.visibility import VARIABLE, read_visibility


@dataclass(frozen=True)
class GpuReach:
    asked: tuple[Gpu, ...]  # the GPUs that its request selects today
    possible: tuple[Gpu, ...]  # the GPUs that it could ever get
    wants_all: bool = False  # it asks for whatever the machine has
    can_move: bool = False  # it chooses by a number, which another card may have after a reboot
    unmatched: tuple[str, ...] = ()  # the requested names that match no GPU
    hidden_because: str | None = None  # why its CUDA_VISIBLE_DEVICES leaves it none

    @classmethod
    def of(cls, access: GpuAccess, inventory: Inventory) -> "GpuReach":
        reach = _as_requested(access, inventory)
        if access.privileged:  # It can open every device file.
            reach = replace(reach, possible=inventory.usable)
        opened = inventory.usable if access.privileged else reach.asked
        return reach._narrowed(access.variables, opened, inventory) if opened else reach

    def _narrowed(self, variables: Mapping[str, str], opened: Sequence[Gpu], inventory: Inventory) -> "GpuReach":
        """Apply the container's CUDA_VISIBLE_DEVICES, whose indices count only the GPUs that it has `opened`."""
        parents = {gpu.mig.parent for gpu in opened if gpu.mig}
        inside = Inventory(tuple(gpu for gpu in inventory if gpu in opened or gpu.uuid in parents))
        seen = read_visibility(inside, variables)
        is_by_uuid = variables.get(VARIABLE, "").startswith(("GPU-", "MIG-"))
        if not seen or (is_by_uuid and not _has_uuids(inventory)):
            return self
        if not seen.visible:
            return replace(self, hidden_because=seen.fault or "it names none of them")
        if is_by_uuid:
            return replace(self, asked=seen.visible, possible=seen.visible, wants_all=False)
        return replace(self, asked=seen.visible, wants_all=False, can_move=True) if seen.hidden else self


def _as_requested(access: GpuAccess, inventory: Inventory) -> GpuReach:
    if ALL in access.names:
        return GpuReach(inventory.usable, inventory.usable, wants_all=True)
    found = {name: _look_up(name, inventory) for name in access.names}
    asked = dict.fromkeys([*filter(None, found.values()), *_behind_device_files(access, inventory)])
    missing = [name for name, gpu in found.items() if not gpu]
    unmatched = tuple(name for name in missing if _would_be_known(name, inventory))

    # Device files beside a request only keep its GPUs open through a reload of systemd.
    is_numbered = any(gpu and name == gpu.position for name, gpu in found.items()) or not access.names
    cards = [gpu for gpu in inventory if not gpu.is_mig]
    can_move = is_numbered and len(cards) > 1 and not asked.keys() >= {*cards}
    is_open = can_move or not asked or len(unmatched) < len(missing)
    return GpuReach(tuple(asked), inventory.usable if is_open else tuple(asked), can_move=can_move, unmatched=unmatched)


def _look_up(name: str, inventory: Inventory) -> Gpu | None:
    """Find a GPU as NVIDIA's toolkit does. Unlike --gpu and CUDA, it takes no prefix of a UUID."""
    keys = {name, clean_uuid(name), clean_pci_bus_id(name)} - {None}
    return next((gpu for gpu in inventory if keys & {gpu.uuid, gpu.position, gpu.pci_bus_id}), None)


def _would_be_known(name: str, inventory: Inventory) -> bool:
    """Whether the inventory has the kind of ID that `name` is. A pasted table lacks UUIDs, and `-L` bus IDs."""
    if name.upper().startswith(("GPU-", "MIG-")):
        return _has_uuids(inventory)
    return all(gpu.pci_bus_id if clean_pci_bus_id(name) else gpu.position for gpu in inventory if not gpu.is_mig)


def _has_uuids(inventory: Inventory) -> bool:
    return all(gpu.uuid for gpu in inventory)


def _behind_device_files(access: GpuAccess, inventory: Inventory) -> list[Gpu]:
    """The GPUs whose /dev/nvidiaN the container has. Only a live driver can tell."""
    minors = device_minors() if access.minors and inventory.live else {}
    return [gpu for gpu in inventory if not gpu.is_mig and minors.get(gpu.uuid) in access.minors]
