"""Splitting a fleet into the fewest images that give each machine the newest torch that it can run."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

from gpuimg.cuda.arch import ArchList
from gpuimg.cuda.version import Version
from gpuimg.errors import InputError
from gpuimg.gpus.model import Gpu
from gpuimg.image.plan.choices import Choice, choices
from gpuimg.image.plan.clash import ClashError
from gpuimg.image.plan.compiler import oldest_driver_for
from gpuimg.image.plan.planner import FullPlan, make_plan
from gpuimg.image.plan.request import Request
from gpuimg.image.plan.rules import rules


class Machine(NamedTuple):
    gpus: Sequence[Gpu]
    platform: str | None = None  # as in a request; only a cluster says it


class Group(NamedTuple):
    """GPUs that one image serves."""

    gpus: Sequence[Gpu]
    plan: FullPlan


def archs_of(gpus: Iterable[Gpu]) -> ArchList:
    archs = []
    for gpu in gpus:
        if gpu.arch is None:
            raise InputError(f"The arch of {gpu} is unknown.", "Name the archs with --archs.")
        archs.append(gpu.arch)
    return ArchList.of(archs)


def oldest_driver(gpus: Iterable[Gpu]) -> Version | None:
    return min((gpu.driver for gpu in gpus if gpu.driver), default=None)


def split(request: Request, machines: Sequence[Machine]) -> list[Group]:
    """Group the machines by image, newest torch first. One that a wheel serves never joins a source build."""
    alike: dict[tuple[str, ArchList, Version | None], list[Gpu]] = defaultdict(list)
    for machine in machines:
        alike[machine.platform or request.platform, archs_of(machine.gpus), oldest_driver(machine.gpus)] += machine.gpus
    joinable: dict[object, list[Group]] = defaultdict(list)
    for (platform, _, driver), gpus in alike.items():
        for group in _alone(replace(request, platform=platform, driver=driver), gpus):
            joinable[platform, group.plan.torch, group.plan.method, group.plan.choice.shipped].append(group)
    return sorted((group for groups in joinable.values() for group in _fewest(groups)), key=_age, reverse=True)


def _age(group: Group) -> list[Version]:
    return [Version.parse(version) for version in (group.plan.torch, group.plan.cuda) if version]


def _group(request: Request, gpus: Sequence[Gpu]) -> Group:
    names = " ".join(dict.fromkeys(gpu.name or "" for gpu in gpus))
    return Group(gpus, make_plan(replace(request, archs=archs_of(gpus), card_names=names)))


def _alone(request: Request, gpus: Sequence[Gpu]) -> list[Group]:
    """Plan for one kind of machine: one image, or one for each arch if no single image can serve its cards."""
    try:
        plan = _group(request, gpus).plan
    except ClashError as error:
        archs = archs_of(gpus)
        if len(archs) == 1:
            raise ClashError(f"No image can serve {gpus[0]}. {error.problem}", error.fix) from error
        return [group for arch in archs for group in _alone(request, [gpu for gpu in gpus if gpu.arch == arch])]
    if not request.driver:
        return _alone(replace(request, driver=least_driver(plan)), gpus)
    # By itself the planner may pass over a release, for the sake of cuSPARSELt.
    shipped = (choice.release.version for choice in _fitting(plan) if choice.release and choice.shipped)
    newest = max(shipped, default=plan.release.version if plan.release else None)
    return [_group(replace(request, torch=newest, method=plan.request.method), gpus)]


def least_driver(plan: FullPlan) -> Version:
    """The driver to assume for a machine that does not report one: the oldest that a current release can serve."""
    current = (it for it in _fitting(plan) if not (it.release and it.release.is_wheel_only))
    return min((oldest_driver_for(plan.request, choice) for choice in current), default=plan.toolkit.driver)


def _fewest(groups: Sequence[Group]) -> Iterator[Group]:
    """Join groups that get the same torch, on as few toolkits as serve them all. There are few enough to try all."""
    fitting = [[choice.toolkit.version for choice in _fitting(group.plan)] for group in groups]
    offered = list(dict.fromkeys(toolkit for toolkits in fitting for toolkit in toolkits))
    sets = (chosen for count in range(len(offered)) for chosen in combinations(offered, count + 1))
    fewest = next(chosen for chosen in sets if all(set(chosen) & set(toolkits) for toolkits in fitting))
    by_toolkit: dict[Version, list[Group]] = defaultdict(list)
    for group, toolkits in zip(groups, fitting, strict=True):
        by_toolkit[next(toolkit for toolkit in toolkits if toolkit in fewest)].append(group)
    return map(_joined, by_toolkit.values())


def _joined(groups: Sequence[Group]) -> Group:
    driver = min(group.plan.request.driver for group in groups if group.plan.request.driver)
    return _group(replace(groups[0].plan.request, driver=driver), [gpu for group in groups for gpu in group.gpus])


def _fitting(plan: FullPlan) -> list[Choice]:
    """The pairs that also meet the plan's rules, best first. For a shipped pair, only shipped ones count."""
    conditions = rules(plan.request)
    peers = (choice for choice in choices(plan.request) if choice.shipped == plan.choice.shipped)
    return [choice for choice in peers if all(rule.holds(choice) for rule in conditions)]
