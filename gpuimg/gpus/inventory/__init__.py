"""Where the list of GPUs comes from: files, else GPUIMG_INVENTORY, else this machine's driver."""

import os
from collections.abc import Sequence
from pathlib import Path

from gpuimg.errors import InputError
from gpuimg.gpus.inventory.saved import read_saved
from gpuimg.gpus.model import Gpu, Inventory, NoDriverError
from gpuimg.gpus.picking import Needs
from gpuimg.gpus.selectors import Selector


def inventory_files(files: Sequence[Path] | None = None) -> list[Path]:
    """The saved inventories in force. None means that the driver is asked."""
    named = os.environ.get("GPUIMG_INVENTORY", "").split(os.pathsep)
    return list(files or (Path(name).expanduser() for name in named if name))


def load_inventory(files: Sequence[Path] | None = None) -> Inventory:
    """Raises NoDriverError if there is neither a file nor a working driver."""
    if saved := inventory_files(files):
        return read_saved(saved)
    from gpuimg.gpus.inventory.nvml import read_inventory

    return read_inventory()


def load_inventory_if_any(files: Sequence[Path] | None = None) -> Inventory | None:
    try:
        return load_inventory(files)
    except NoDriverError:
        return None


def select(
    selector: Selector, files: Sequence[Path] | None = None, needs: Needs | None = None, *, elsewhere: bool = False
) -> tuple[Gpu, ...]:
    """The GPUs meant, for a command that starts nothing.

    Full UUIDs pass unchecked where there is no inventory. With `elsewhere` they are a cluster's,
    so only a saved inventory can refuse them.
    """
    unchecked = selector.without_inventory()
    if unchecked == () or (unchecked and elsewhere and not inventory_files(files)):
        return unchecked
    try:
        inventory = load_inventory(files)
    except NoDriverError as error:
        if unchecked:
            return unchecked
        ways = "Add --cluster, or give full UUIDs" if elsewhere else "Give full UUIDs"
        raise InputError(
            f"Cannot tell which GPU {str(selector)!r} is. {error.problem}",
            f"{ways}, or save the machine's `nvidia-smi -L` and pass the file with --inventory.",
        ) from error
    return unchecked if unchecked and inventory.live and not inventory.gpus else selector.resolve(inventory, needs)
