"""The forms that `--gpu` takes. A name matches exactly one GPU, or is an error."""

import re
import unicodedata
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from gpuimg.errors import InputError
from gpuimg.gpus.model import Gpu, Inventory, clean_pci_bus_id, clean_uuid, listing, require_uuids

_FORMS = "Give a UUID or its start, an index, a PCI bus ID, all, none or auto. `gpuimg gpus` lists them."
_QUOTES = str.maketrans("", "", "\"'[]\u2018\u2019\u201c\u201d")
_PASTED = re.compile(r"^(?:(?:--gpus|-*device|(?:cuda|nvidia)_visible_devices|[a-z.-]*nvidia\.com/gpu)=)+")
_AUTO = re.compile(r"auto(?::([0-9]{1,6}))?")
_INDEX = re.compile(r"[0-9]{1,32}")
_MIG_POSITION = re.compile(r"(?:0|[1-9][0-9]*):[0-9]")
_OLD_MIG = re.compile(r"mig-gpu-([0-9a-f][0-9a-f-]*)/([0-9]{1,3})/([0-9]{1,3})")
_UUID_START = re.compile(r"(?:gpu-|mig-)?[0-9a-f][0-9a-f-]*")


class GpuName(NamedTuple):
    """One way to name one GPU."""

    typed: str
    kind: Literal["position", "pci", "uuid", "instance"]
    key: str


@dataclass(frozen=True)
class Selector:
    kind: Literal["named", "all", "none", "auto"]
    names: tuple[GpuName, ...] = ()
    count: int = 0  # of `auto`

    @classmethod
    def parse(cls, given: str | Iterable[str] | None) -> "Selector":
        """Read a comma list, or the values of a repeated --gpu."""
        texts = [given] if isinstance(given, str) else list(given or ())
        if not texts:
            raise InputError("No GPU is chosen: --gpu is missing.", _FORMS)
        entries = [entry for text in texts for entry in _entries(text)]
        for _, word in entries:
            auto = _AUTO.fullmatch(word)
            if not auto and word not in ("all", "none"):
                continue
            if len(entries) > 1:
                raise InputError(f"{word!r} cannot be part of the list {','.join(texts)!r}.", "Give it alone.")
            if not auto:
                return cls("all" if word == "all" else "none")
            if count := int(auto[1] or 1):
                return cls("auto", count=count)
            raise InputError(f"{word!r} asks for no GPU.", "Give a count of 1 or more, or use --gpu none.")
        return cls("named", tuple(_name(typed, word) for typed, word in entries))

    def __str__(self) -> str:
        if self.kind == "auto" and self.count > 1:
            return f"auto:{self.count}"
        return ",".join(name.typed for name in self.names) or self.kind

    @property
    def depends_on_machine(self) -> bool:
        """Whether it would mean other GPUs on another machine."""
        return self.kind in ("all", "auto") or any(name.kind in ("position", "pci") for name in self.names)

    def without_inventory(self) -> tuple[Gpu, ...] | None:
        """The GPUs of a selector that needs no inventory (`none`, or full UUIDs). Otherwise None."""
        if self.kind in ("all", "auto"):
            return None
        uuids = [uuid for name in self.names if name.kind == "uuid" and (uuid := clean_uuid(name.key))]
        if len(uuids) < len(self.names):
            return None
        return self._once_each([Gpu(uuid if uuid.startswith(("GPU-", "MIG-")) else f"GPU-{uuid}") for uuid in uuids])

    def look_up(self, inventory: Inventory) -> tuple[Gpu, ...]:
        """Find the named GPUs, in the order given."""
        finder = _Finder(inventory)
        return self._once_each([finder.find(name) for name in self.names])

    def _once_each(self, gpus: list[Gpu]) -> tuple[Gpu, ...]:
        first: dict[Gpu, GpuName] = {}
        for name, gpu in zip(self.names, gpus, strict=True):
            if gpu in first:
                problem = f"{gpu} is named twice, as {first[gpu].typed!r} and {name.typed!r}."
                raise InputError(problem, "Name each GPU once.")
            first[gpu] = name
        return tuple(gpus)


def _entries(text: str) -> list[tuple[str, str]]:
    """Split a list into pairs: each entry as typed, and in lower case without a pasted prefix such as `device=`."""
    plain = unicodedata.normalize("NFKC", text).translate(_QUOTES).strip()
    entries = [(typed, _PASTED.sub("", typed.lower())) for typed in re.split(r"\s*[,;]\s*|\s+", plain)]
    if not all(word for _, word in entries):
        problem = f"The GPU selector {text!r} has an empty entry." if len(entries) > 1 else "The GPU selector is empty."
        raise InputError(f"{problem} Is a shell variable unset?", _FORMS)
    return entries


def _name(typed: str, word: str) -> GpuName:
    if _INDEX.fullmatch(word):
        return GpuName(typed, "position", str(int(word)))
    if _MIG_POSITION.fullmatch(word):
        return GpuName(typed, "position", word)
    if address := clean_pci_bus_id(word):
        return GpuName(typed, "pci", address)
    if old := _OLD_MIG.fullmatch(word):
        return GpuName(typed, "instance", f"{old[1]}/{int(old[2])}/{int(old[3])}")
    if _UUID_START.fullmatch(word):
        return GpuName(typed, "uuid", word)
    if word.startswith("cuda:"):
        raise InputError(f"{typed!r} is a number within one process, and names no particular GPU.", _FORMS)
    if word.startswith("count"):
        raise InputError(f"{typed!r} is not a GPU selector.", "For any two free GPUs, use --gpu auto:2.")
    raise InputError(f"{typed!r} is not a GPU selector.", _FORMS)


def _digits(uuid: str) -> str:
    return uuid.lower().removeprefix("mig-").removeprefix("gpu-")


class _Finder:
    """An inventory, indexed so that naming thousands of GPUs stays quick."""

    def __init__(self, inventory: Inventory) -> None:
        self._inventory = inventory
        self._by_uuid = sorted(inventory, key=lambda gpu: _digits(gpu.uuid))
        self._uuids = [_digits(gpu.uuid) for gpu in self._by_uuid]
        self._by_place: dict[str | None, list[Gpu]] = defaultdict(list)
        for gpu in inventory:
            self._by_place[gpu.position].append(gpu)
            if not gpu.is_mig:
                self._by_place[gpu.pci_bus_id].append(gpu)

    def find(self, name: GpuName) -> Gpu:
        matches = self._matches(name)
        if not matches:
            if name.kind in ("uuid", "instance"):  # It may be one of those whose UUID is not known.
                require_uuids(self._inventory.gpus, self._inventory.source)
            raise self._unknown(name)
        if len(matches) > 1:
            fix = f"Name one by its UUID:\n{listing(matches)}"
            raise InputError(f"{name.typed!r} matches {len(matches)} GPUs.", fix)
        [gpu] = matches
        if gpu.mig_enabled:
            parts = [part for part in self._inventory if part.mig and part.mig.parent == (gpu.uuid or None)]
            fix = "No MIG device of it is listed. `nvidia-smi -L` shows them, and `nvidia-smi mig` makes them."
            raise InputError(
                f"{gpu} is split by MIG and cannot be used whole.",
                f"Name one of its MIG devices:\n{listing(parts)}" if parts else fix,
            )
        return gpu

    def _matches(self, name: GpuName) -> list[Gpu]:
        if name.kind == "instance":
            parent, _, instance = name.key.partition("/")
            return [
                gpu
                for gpu in self._inventory
                if gpu.mig
                and _digits(gpu.mig.parent or "").startswith(parent)
                and f"{gpu.mig.gpu_instance}/{gpu.mig.compute_instance}" == instance
            ]
        if name.kind != "uuid":
            return self._by_place.get(name.key, [])
        start = _digits(name.key)
        found = self._by_uuid[bisect_left(self._uuids, start) : bisect_left(self._uuids, start + "~")]
        if name.key.startswith(("gpu-", "mig-")):
            return [gpu for gpu in found if gpu.is_mig == name.key.startswith("mig-")]
        return found

    def _unknown(self, name: GpuName) -> InputError:
        inventory = self._inventory
        problem = f"No GPU matches {name.typed!r} in {inventory.source}."
        if name.kind == "position":
            for lost in inventory.lost:
                if str(lost.index) == name.key.partition(":")[0]:
                    return InputError(f"{lost}.", f"Run `gpuimg doctor`, or name another:\n{listing(inventory.usable)}")
            if self._matches(GpuName(name.typed, "uuid", name.typed)):
                problem += f" Digits alone are an index: for the start of a UUID, write GPU-{name.typed}."
        return InputError(problem, describe_choices(inventory))


def describe_choices(inventory: Inventory) -> str:
    known = f"It has:\n{listing(inventory.gpus)}" if inventory.gpus else "It has no GPU. For the CPU, use --gpu none."
    return "\n".join([known, *(f"{lost}." for lost in inventory.lost)])
