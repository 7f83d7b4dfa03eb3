"""Saved inventories: `gpuimg gpus --json`, `nvidia-smi -L` and `nvidia-smi --query-gpu` CSV."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from gpuimg.cuda.cards import arch_of_card
from gpuimg.errors import InputError
from gpuimg.gpus.inventory.smi import read_smi
from gpuimg.gpus.inventory.values import gpu_from_cells, read_count
from gpuimg.gpus.model import FORMAT_VERSION, Gpu, Inventory, LostGpu, Mig, clean_uuid, printable
from gpuimg.text.files import read_text

LIMIT_MIB = 16
_SAVE_AGAIN = "Save it again with `gpuimg gpus --json` or `nvidia-smi -L`."
_JSON_START = re.compile(r'^[ \t]*(?:\[\s*)?\{\s*["\']', re.MULTILINE)


def read_saved(paths: Sequence[Path]) -> Inventory:
    """Read several files as one inventory. What they say of the same GPU adds up."""
    gpus: list[Gpu] = []
    lost: list[LostGpu] = []
    for path in paths:
        found = parse_inventory(read_text(path, "inventory", limit_mib=LIMIT_MIB), str(path))
        gpus += found.gpus
        lost += found.lost
    source = ", ".join(map(str, paths))
    return Inventory(_merged(gpus, source), source, lost=tuple(dict.fromkeys(lost)))


def parse_inventory(text: str, source: str) -> Inventory:
    """Read any of the formats, past whatever prompt or title was saved with it."""
    try:
        if start := _JSON_START.search(text):
            gpus, lost = _read_json(text, start.end() - len(start[0].lstrip()))
        else:
            gpus, lost = read_smi(text)
    except InputError as error:
        raise InputError(f"Cannot use the inventory {source}: {error.problem}", error.fix or _SAVE_AGAIN) from error
    return Inventory(_merged(gpus, source), source, lost=tuple(lost))


def _read_json(text: str, start: int) -> tuple[list[Gpu], list[LostGpu]]:
    try:
        document, end = json.JSONDecoder().raw_decode(text, start)
    except json.JSONDecodeError as error:
        raise InputError(f"line {error.lineno} is not valid JSON ({error.msg}).") from error
    except (RecursionError, ValueError) as error:
        raise InputError("its JSON is nested too deeply, or holds a number that is too long.") from error
    if _JSON_START.search(text[end:]):
        raise InputError("it holds several JSON documents.", "Keep each in its own file, and repeat --inventory.")
    document = {"gpus": document} if isinstance(document, list) else _lower_keys(document, "it")
    version = read_count(document.get("version"), "version") or FORMAT_VERSION
    if version > FORMAT_VERSION:
        raise InputError(f"it has format version {version}, and this gpuimg reads {FORMAT_VERSION}.", "Upgrade gpuimg.")
    entries, lost = document.get("gpus"), document.get("lost") or []
    if not isinstance(entries, list) or not isinstance(lost, list):
        raise InputError('it has no list "gpus".' if isinstance(lost, list) else '"lost" is not a list.')
    gpus = []
    for number, entry in enumerate(entries, 1):
        try:
            gpus.append(_gpu_from_json({"node": document.get("node")} | _lower_keys(entry, "it")))
        except InputError as error:
            raise InputError(f'entry {number} of "gpus": {error.problem}') from error
    return gpus, [_lost_from_json(_lower_keys(entry, 'an entry of "lost"')) for entry in lost]


def _lower_keys(value: Any, what: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InputError(f"{what} is not a JSON object.")
    return {key.strip().lower(): item for key, item in value.items() if item is not None}


def _gpu_from_json(entry: dict[str, Any]) -> Gpu:
    gpu = gpu_from_cells(entry)
    if not gpu.is_mig:
        return gpu
    given = _lower_keys(entry.get("mig", {}), '"mig"')
    numbers = ("parent_index", "index", "gpu_instance", "compute_instance")
    mig = Mig(parent=clean_uuid(str(given.get("parent"))), profile=printable(str(given.get("profile", ""))) or None)
    places: dict[str, Any] = {name: read_count(given.get(name), name) for name in numbers}
    return replace(gpu, index=None, mig=replace(mig, **places))


def _lost_from_json(entry: dict[str, Any]) -> LostGpu:
    return LostGpu(read_count(entry.get("index"), "index"), printable(str(entry.get("reason", "lost"))))


def _merged(gpus: Iterable[Gpu], source: str) -> tuple[Gpu, ...]:
    """List each GPU once, completed from its name, its parent and its MIG devices."""
    by_uuid: dict[str, Gpu] = {}
    for gpu in gpus:
        by_uuid[gpu.uuid] = _combined(by_uuid[gpu.uuid], gpu, source) if gpu.uuid in by_uuid else gpu
    split = {gpu.mig.parent for gpu in by_uuid.values() if gpu.mig}
    archs = {name: arch_of_card(name) for name in {gpu.name for gpu in by_uuid.values() if not gpu.arch} if name}

    def completed(gpu: Gpu) -> Gpu:
        if gpu.mig and (parent := by_uuid.get(gpu.mig.parent or "")):
            gpu = replace(
                gpu,
                arch=gpu.arch or parent.arch or archs.get(parent.name or ""),
                driver=gpu.driver or parent.driver,
                pci_bus_id=gpu.pci_bus_id or parent.pci_bus_id,
                node=gpu.node or parent.node,
            )
        arch = gpu.arch or archs.get(gpu.name or "")
        return replace(gpu, arch=arch, mig_enabled=gpu.mig_enabled or gpu.uuid in split)

    return tuple(map(completed, by_uuid.values()))


def _combined(first: Gpu, second: Gpu, source: str) -> Gpu:
    for fact in ("index", "arch", "node"):
        values = getattr(first, fact), getattr(second, fact)
        if None not in values and values[0] != values[1]:
            raise InputError(
                f"{first.uuid} is listed twice in {source}, with the {fact} {values[0]} and {values[1]}.",
                "Remove the entry that is out of date.",
            )
    unknown = (field.name for field in fields(Gpu) if getattr(first, field.name) is None)
    gaps = {name: getattr(second, name) for name in unknown}
    return replace(first, **gaps, mig_enabled=first.mig_enabled or second.mig_enabled)
