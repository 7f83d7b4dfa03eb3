"""Using a folder or volume that an app has filled without gpuimg, such as its own folder in the user's home."""

import glob
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from gpuimg.findings import Finding
from gpuimg.profiles.model import Layout
from gpuimg.workload.model import Workload
from gpuimg.workload.owner import CACHE_VARIABLE


def with_existing_folder(workload: Workload) -> Workload:
    """Mount a data folder of this machine where the app will find what is in it."""
    if not workload.data or not workload.data.from_host:
        return workload
    folder, layouts = workload.data.source, workload.data_layouts
    paths = {pattern: next(glob.iglob(pattern, root_dir=folder), None) for pattern in patterns_of(workload)}  # noqa: PTH207
    fitting = _fitting(workload, {pattern: path for pattern, path in paths.items() if path})
    named = [(layout, "") for layout in layouts if layout.named and layout.named == Path(folder).name]
    return _with_layout(workload, fitting or named)


def with_existing_volume(workload: Workload, owners: Mapping[str, str]) -> Workload:
    """Mount a data volume likewise, and run the app as its owner. `owners` maps each pattern found to a UID:GID."""
    fitting = _fitting(workload, {pattern: pattern for pattern in owners})
    if fitting and not workload.user_is_given and not workload.runs_as_owner:
        _, pattern = fitting[0]
        workload = replace(workload, user=owners[pattern])
    return _with_layout(workload, fitting)


def patterns_of(workload: Workload) -> list[str]:
    """List the path patterns by which the layouts of a workload's data are recognised."""
    return [pattern for layout in workload.data_layouts for pattern in layout.holds]


def _fitting(workload: Workload, found: Mapping[str, str]) -> list[tuple[Layout, str]]:
    """List the layouts that fit, each with a path that shows it. `found` has the paths by pattern."""
    paths = {layout: [found[it] for it in layout.holds if it in found] for layout in workload.data_layouts}
    return [(layout, its_paths[0]) for layout, its_paths in paths.items() if its_paths]


def _with_layout(workload: Workload, fitting: list[tuple[Layout, str]]) -> Workload:
    """Mount its data as the first of the layouts says."""
    data = workload.data
    if not data or not fitting:
        return workload
    (layout, used), *others = fitting
    findings = [
        Finding(
            "data-nested",
            "warning",
            f"{data.source} has models in two places. Those beside {used} are used, and not those beside {unused}.",
            "To use the others, merge the inner folder into the outer one, and remove it.",
        )
        for _, unused in others[:1]
    ]
    env = {layout.variable: layout.path} if layout.variable else {}
    env |= workload.env
    if workload.runs_as_owner and env.get(CACHE_VARIABLE) == data.target:
        env[CACHE_VARIABLE] = layout.path
    return replace(workload, data=replace(data, target=layout.path), env=env, findings=(*workload.findings, *findings))
