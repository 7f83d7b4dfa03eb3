"""Choosing GPUs for `auto`: those that suit the work, are free, and are alike."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from gpuimg.cuda.arch import Arch, ArchList
from gpuimg.cuda.spellings import parse_archs
from gpuimg.errors import GpuimgError, InputError
from gpuimg.gpus.model import Gpu, listing
from gpuimg.text.sizes import parse_gpu_memory_mib

Objection = Callable[[Gpu], str | None]  # a reason for `auto` to pass a GPU over, in words that follow its name


class BusyError(GpuimgError):
    """The GPUs exist, but are taken for now."""


@dataclass(frozen=True)
class Needs:
    """The requirements that each GPU of a workload must meet."""

    min_memory_mib: int | None = None
    archs: ArchList | None = None  # what the work was compiled for
    objections: tuple[Objection, ...] = ()

    @classmethod
    def parse(cls, min_memory: str | None, archs: str | None) -> "Needs":
        memory = None if min_memory is None else parse_gpu_memory_mib(str(min_memory))
        any_arch = archs is None or str(archs).strip().lower() == "native"  # Every GPU runs its native arch.
        return cls(memory, None if any_arch else parse_archs(str(archs)))

    def with_objection(self, objection: Objection) -> "Needs":
        return replace(self, objections=(*self.objections, objection))

    def unmet_by(self, gpu: Gpu) -> str | None:
        """Why `gpu` certainly fails these needs, in words that follow its name."""
        if self.min_memory_mib and gpu.memory_mib and gpu.memory_mib < self.min_memory_mib:
            return f"has {gpu.memory_mib} MiB, under the {self.min_memory_mib} MiB asked for"
        if self.archs and gpu.arch and not self.archs.serves(gpu.arch):
            return f"is {gpu.arch}, which cannot run code for {self.archs.option}"
        return None

    def reason_to_skip(self, gpu: Gpu) -> str | None:
        """Why `auto` must pass `gpu` over: it fails these needs, or is not known to meet them."""
        if self.min_memory_mib and not gpu.memory_mib:
            return "does not report its memory"
        if self.archs and not gpu.arch:
            return "does not report its architecture"
        reasons = (objection(gpu) for objection in (self.unmet_by, *self.objections))
        return next(filter(None, reasons), None)


def suitable(gpus: Sequence[Gpu], needs: Needs, at_least: int = 1) -> list[Gpu]:
    """The GPUs that are known to suit the work. Too few is an error."""
    doubts = {gpu: doubt for gpu in gpus if (doubt := needs.reason_to_skip(gpu))}
    found = [gpu for gpu in gpus if gpu not in doubts]
    if len(found) < at_least:
        problem = f"{at_least} GPUs are asked for, and only {len(found)} can do." if found else "No GPU suits the work."
        raise InputError(problem, list_reasons(doubts) or f"The GPUs are:\n{listing(found)}")
    return found


def pick(
    gpus: Sequence[Gpu],
    count: int,
    needs: Needs,
    *,
    held: Mapping[str, str] | None = None,
    foreign: Mapping[str, Sequence[str]] | None = None,
    share: bool = False,
    together: bool = True,
) -> tuple[Gpu, ...]:
    """The best `count` of `gpus`. `held` names the holder of each held UUID.

    `foreign` names those who have asked for a UUID without holding it. Such a GPU is taken last.

    GPUs that work `together`, in one process or container, must be whole, of one model and on one machine.
    Raises BusyError if waiting can help, and InputError if it cannot.
    """
    candidates = suitable(gpus, needs, count)
    if not _first_set(candidates, count, together):
        raise InputError(
            f"There are no {count} whole GPUs of one model on one machine.",
            f"To mix them, name them:\n{listing(candidates)}",
        )
    holders = held or {}
    askers = foreign or {}
    taken = {gpu: why for gpu in candidates if (why := _why_taken(gpu, holders.get(gpu.uuid), needs, share))}
    free = [gpu for gpu in candidates if gpu not in taken]
    free.sort(key=lambda gpu: _rank(gpu, gpu.uuid in holders, len(askers.get(gpu.uuid, ())), needs))
    if chosen := _first_set(free, count, together):
        return chosen
    alike = " of one model" if len(free) >= count else ""
    problem = "No suitable GPU is free." if count == 1 else f"There are no {count} free GPUs{alike}."
    raise BusyError(problem, list_reasons(taken))


def _why_taken(gpu: Gpu, holder: str | None, needs: Needs, share: bool) -> str | None:
    if share:
        left = (gpu.memory_mib or 0) - (gpu.usage.memory_mib or 0)
        short = gpu.in_use and needs.min_memory_mib and left < needs.min_memory_mib
        return f"has only {left} MiB left" if short else None
    if holder:
        return f"is held by {holder}"
    return f"is in use by {users_of(gpu)}" if gpu.in_use else None


def users_of(gpu: Gpu) -> str:
    """Name the programs that use a GPU."""
    return ", ".join(map(str, gpu.usage.processes)) or f"another program ({gpu.usage.memory_mib} MiB)"


def _rank(gpu: Gpu, held: bool, askers: int, needs: Needs) -> tuple[int, ...]:
    """The sort key that prefers a GPU that is idle, least requested, whole, compiled for, newest and largest."""
    arch = gpu.arch or Arch(0, 0)
    compiled_for = any(wanted.plain == arch for wanted in needs.archs or ())
    filled = (gpu.usage.memory_mib or 0) if gpu.in_use else 0
    is_busy = held or gpu.in_use
    return (is_busy, filled, askers, gpu.is_mig, not compiled_for, -arch.major, -arch.minor, -(gpu.memory_mib or 0))


def _first_set(gpus: Sequence[Gpu], count: int, together: bool) -> tuple[Gpu, ...]:
    """The first `count` GPUs of one model. If there are none and `together` is false, the first `count` of any."""
    models: dict[object, list[Gpu]] = defaultdict(list)
    for gpu in gpus:
        if not (gpu.is_mig and together and count > 1):
            alike = models[gpu.node, gpu.name, gpu.arch, round((gpu.memory_mib or 0) / 1024)]
            alike.append(gpu)
            if len(alike) == count:
                return tuple(alike)
    return () if together or len(gpus) < count else tuple(gpus[:count])


def list_reasons(reasons: Mapping[Gpu, str], limit: int = 16) -> str:
    lines = [f"{gpu} {reason}." for gpu, reason in list(reasons.items())[:limit]]
    return "\n".join(lines + ([f"And {len(reasons) - limit} more."] if len(reasons) > limit else []))
