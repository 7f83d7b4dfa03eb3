"""Merging the entries of saved inventories that describe the same GPU."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import fields, replace
from functools import reduce
from typing import Any

from gpuimg.cuda.arch import Arch
from gpuimg.cuda.cards import arch_of_card, archs_of_cut_name
from gpuimg.errors import InputError
from gpuimg.gpus.model import Gpu, Mig

_CUT = "..."


def merge_by_uuid(gpus: Iterable[Gpu], source: str) -> list[Gpu]:
    merged: dict[str | int, Gpu] = {}
    for number, gpu in enumerate(gpus):
        if first := merged.get(gpu.uuid):
            _refuse_contradiction(first, gpu, source)
        merged[gpu.uuid or number] = _combined(first, gpu) if first else gpu
    return list(merged.values())


def merge_by_position(gpus: Sequence[Gpu]) -> list[Gpu]:
    """Merge the entries that have the same index, unless their facts show that they are different GPUs."""
    groups: dict[object, list[Gpu]] = defaultdict(list)
    for number, gpu in enumerate(gpus):
        groups[gpu.position or number].append(gpu)
    joined = {place: reduce(_combined, group) for place, group in groups.items() if _are_one_gpu(group)}
    merged: dict[object, Gpu] = {}
    for number, gpu in enumerate(gpus):
        merged |= {gpu.position: joined[gpu.position]} if gpu.position in joined else {number: gpu}
    return list(merged.values())


def complete(gpus: Sequence[Gpu]) -> tuple[Gpu, ...]:
    """Fill each GPU's gaps from its name, its parent and its MIG devices."""
    by_uuid = {gpu.uuid: gpu for gpu in gpus if gpu.uuid}
    split = {gpu.mig.parent for gpu in gpus if gpu.mig}
    archs = {name: _arch_of(name) for name in dict.fromkeys(gpu.name for gpu in gpus if not gpu.arch) if name}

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

    return tuple(map(completed, gpus))


def _arch_of(name: str) -> Arch | None:
    start, cut, _ = name.partition(_CUT)
    if not cut:
        return arch_of_card(name)
    archs = archs_of_cut_name(start)
    if len(archs) > 1:
        choice = " or ".join(map(str, archs)) if len(archs) <= 3 else f"any of {len(archs)} archs"
        raise InputError(
            f"the name {name!r} is cut off, and its card could be {choice}.",
            "Add the output of `nvidia-smi -L`, which has the full names, to the same file.",
        )
    return archs[0] if archs else None


def _are_one_gpu(group: Sequence[Gpu]) -> bool:
    facts = ("uuid", "arch", "driver", "pci_bus_id", "node")
    if len(group) < 2 or any(len({getattr(gpu, fact) for gpu in group} - {None, ""}) > 1 for fact in facts):
        return False
    models = [gpu.name.partition(" MIG")[0] for gpu in group if gpu.name]
    fullest = max(models, key=_completeness, default="")
    return all(model == fullest or (_CUT in model and fullest.startswith(model.split(_CUT)[0])) for model in models)


def _completeness(name: str) -> tuple[bool, int]:
    return _CUT not in name, len(name)


def _refuse_contradiction(first: Gpu, second: Gpu, source: str) -> None:
    for fact in ("index", "arch", "node"):
        values = getattr(first, fact), getattr(second, fact)
        if None not in values and values[0] != values[1]:
            raise InputError(
                f"{first.uuid} is listed twice in {source}, with the {fact} {values[0]} and {values[1]}.",
                "Remove the entry that is out of date.",
            )


def _combined(first: Gpu, second: Gpu) -> Gpu:
    return replace(
        replace(first, **_gaps(first, second)),
        uuid=first.uuid or second.uuid,
        name=max(filter(None, [first.name, second.name]), key=_completeness, default=None),
        mig=replace(first.mig, **_gaps(first.mig, second.mig)) if first.mig and second.mig else first.mig,
        mig_enabled=first.mig_enabled or second.mig_enabled,
    )


def _gaps(first: Gpu | Mig, second: Gpu | Mig) -> dict[str, Any]:
    """The values of `second` for the fields that are None in `first`."""
    return {field.name: getattr(second, field.name) for field in fields(first) if getattr(first, field.name) is None}
