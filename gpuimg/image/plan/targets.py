"""Which archs and which driver an image is for."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from gpuimg.cuda.arch import Arch, ArchList
from gpuimg.cuda.releases import releases
from gpuimg.cuda.spellings import parse_archs
from gpuimg.cuda.toolkits import toolkit_for
from gpuimg.cuda.version import Version
from gpuimg.errors import InputError, NoDriverError
from gpuimg.gpus.inventory import inventory_files, load_inventory
from gpuimg.gpus.inventory.cluster import ClusterGpus
from gpuimg.gpus.model import Gpu
from gpuimg.image.plan import inputs
from gpuimg.image.plan.clash import ClashError
from gpuimg.image.plan.planner import FullPlan, make_plan
from gpuimg.image.plan.request import Request
from gpuimg.image.plan.split import Group, Machine, archs_of, least_driver, oldest_driver, split


class TargetGpus:
    """The GPUs that an image may be for: a cluster's, saved inventories' or this machine's, read when first needed."""

    def __init__(
        self,
        files: Sequence[Path] | None,
        *,
        remote: bool = False,
        cpu: str | None = None,
        nodes: Sequence[Machine] | None = None,
    ) -> None:
        """`cpu` is that of the machine that builds. `render` has none, so that its file is the same anywhere."""
        self._files, self._remote, self._cpu = inventory_files(files), remote, cpu
        self._named = bool(self._files) or nodes is not None
        self._machines = nodes

    @property
    def give_default_archs(self) -> bool:
        """Whether these GPUs' archs are taken when the user names none."""
        return self._named or bool(self._cpu)

    def decide_the_driver(self, request: Request) -> bool:
        """Whether the image is meant for these GPUs, and so must suit their driver."""
        if self._named:
            return True
        return request.platform == inputs.platform(self._cpu) if self._cpu else self._machines is not None

    def machines(self) -> Sequence[Machine]:
        if self._machines is None:
            files = self._files
            if self._remote and not files:
                raise NoDriverError("The engine is on another machine.")
            several = files if len(files) > 1 else []
            file_of = {gpu.uuid or gpu: file for file in several for gpu in load_inventory([file])}
            # Where no node is named, a file is a machine, unless its GPUs have different drivers.
            by_machine: dict[object, list[Gpu]] = defaultdict(list)
            for gpu in load_inventory(files):
                by_machine[gpu.node or (file_of.get(gpu.uuid or gpu), gpu.driver)].append(gpu)
            self._machines = [Machine(gpus) for gpus in by_machine.values()]
        return self._machines

    def _read(self) -> list[Gpu]:
        return [gpu for machine in self.machines() for gpu in machine.gpus]

    def archs(self) -> ArchList:
        fix = "Name the archs (--archs 8.0,8.6), or give the target machine's GPUs with --inventory FILE."
        try:
            gpus = self._read()
        except NoDriverError as error:
            raise InputError(f"Cannot tell which archs to build for. {error.problem}", fix) from error
        if not gpus:
            raise InputError("Cannot tell which archs to build for: there is no GPU.", fix)
        return archs_of(gpus)

    def served_by(self, archs: ArchList) -> list[Gpu]:
        """The GPUs that these archs are for. A machine whose driver does not answer has none."""
        try:
            return [gpu for gpu in self._read() if gpu.arch and archs.runs_on(gpu.arch)]
        except NoDriverError:
            return []


def nodes_of(found: ClusterGpus) -> list[Machine]:
    if found.refusals and not found.inventory.gpus:
        raise found.refusals[0]
    by_node: dict[str | None, list[Gpu]] = defaultdict(list)
    for gpu in found.inventory:
        by_node[gpu.node].append(gpu)
    cpus = {node: found.cpu_of(node) for node in by_node}
    return [Machine(by_node[node], cpu and inputs.platform(cpu)) for node, cpu in cpus.items()]


def choose_archs(given: Sequence[str] | None, gpus: TargetGpus, cuda: Version | None, *, may_ask: bool) -> ArchList:
    """The archs from --archs, else from TORCH_CUDA_ARCH_LIST, else those of the GPUs if `may_ask`."""

    def keywords(word: str) -> Iterable[Arch]:
        if word == "native":
            return gpus.archs()
        toolkit = toolkit_for(cuda or max(wheel.cuda for wheel in releases()[-1].wheels))
        return [arch for arch in toolkit.archs if not arch.suffix]

    if given:
        return parse_archs(";".join(given), keywords)
    if ambient := os.environ.get("TORCH_CUDA_ARCH_LIST", "").strip():
        try:
            return parse_archs(ambient, keywords)
        except InputError as error:
            raise InputError(f"In TORCH_CUDA_ARCH_LIST: {error.problem}", error.fix) from error
    if not may_ask:
        raise InputError("No archs were given.", "Add --archs 8.0,8.6, or --archs native for this machine's GPUs.")
    return gpus.archs()


def plan_image(request: Request, gpus: TargetGpus, *, driver_given: bool) -> FullPlan:
    """Plan an image. Unless --driver was given, it suits the drivers of the target GPUs that it serves."""
    archs = request.archs
    if driver_given or not gpus.decide_the_driver(request):
        return plan_for(request, ())
    served = gpus.served_by(archs)
    is_whole_fleet = bool(served) and archs_of(served) == archs
    return _plan_for_fleet(request, served, gpus.machines()) if is_whole_fleet else plan_for(request, served)


def plan_for(request: Request, gpus: Sequence[Gpu]) -> FullPlan:
    """A plan that suits the drivers of these GPUs. If one is unknown, it is the plan that asks least of it."""
    card_names = " ".join([request.card_names, *(gpu.name or "" for gpu in gpus)])
    known = replace(request, driver=request.driver or oldest_driver(gpus), card_names=card_names)
    plan = make_plan(known)
    if request.driver or all(gpu.driver for gpu in gpus):
        return plan
    takes_any_driver = bool(request.settings.driver)
    if not takes_any_driver and (least := least_driver(plan)) < Version.parse(plan.min_driver):
        plan = make_plan(replace(known, driver=least))
    return warning_of_unknown_drivers(plan, gpus)


def warning_of_unknown_drivers(plan: FullPlan, gpus: Sequence[Gpu]) -> FullPlan:
    unknown = [gpu for gpu in gpus if not gpu.driver]
    if not unknown:
        return plan
    warning = (
        f"The driver of {some_of(unknown)} is unknown, and this image needs {plan.min_driver} or newer. "
        "Compare that with what nvidia-smi shows there; --driver builds for that one, with the newest torch it runs."
    )
    return replace(plan, warnings=(*plan.warnings, warning))


def _plan_for_fleet(request: Request, gpus: Sequence[Gpu], machines: Sequence[Machine]) -> FullPlan:
    """Plan one image for all these GPUs. Its warnings or its error suggest --split where that would do better."""
    served = set(gpus)
    machines = [machine for machine in machines if served.issuperset(machine.gpus)]
    groups: list[Group] = []
    if len(machines) > 1 and not request.driver:
        with suppress(InputError):
            groups = split(request, machines)
    try:
        plan = plan_for(request, gpus)
    except ClashError as error:
        if len(groups) < 2:
            raise
        plans = [group.plan.request for group in groups]
        lines = [f"  --archs {it.archs.option} --driver {it.driver or 'any'}" for it in plans]
        way_out = f"These GPUs need {len(groups)} images, which `gpuimg build --split` makes:"
        raise ClashError(error.problem, "\n".join([way_out, *lines])) from error
    return replace(plan, warnings=(*plan.warnings, *_gains_of_a_split(plan, groups)))


def _gains_of_a_split(plan: FullPlan, groups: Sequence[Group]) -> Iterator[str]:
    offer = f"`gpuimg build --split` makes {len(groups)} images"
    if others := [group for group in groups if group.plan.request.platform != plan.request.platform]:
        yield f"{some_of(others[0].gpus)} cannot run this image, being on {others[0].plan.request.platform}. {offer}."
    elif len(groups) > 1 and groups[0].plan.torch != plan.torch:
        newest, oldest = groups[0].plan, groups[-1]
        yield (
            f"Every machine is held to torch {plan.torch} by {some_of(oldest.gpus)}, with arch {oldest.plan.archs} "
            f"and driver {oldest_driver(oldest.gpus) or 'unknown'}. {offer}, with torch up to {newest.torch}."
        )


def some_of(gpus: Sequence[Gpu]) -> str:
    return f"{gpus[0]} and {len(gpus) - 1} more" if len(gpus) > 1 else str(gpus[0])
