"""Telling from the targets of `inspect` whether it reads them or audits them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from gpuimg.diagnose.inspection.k8s.files import names_manifests
from gpuimg.engine.compose import is_compose_file
from gpuimg.errors import InputError

# "subjects" are images and paths that are inspected by themselves. The others are audited.
InspectedSource = Literal["subjects", "compose", "engine", "manifests", "cluster"]


def source_of(targets: Sequence[str], *, with_cluster: bool) -> InspectedSource:
    """Classify the targets of `inspect`. They must all be of one sort."""
    if not targets:
        return "cluster" if with_cluster else "engine"
    sorts = {target: _sort_of(target) for target in targets}
    if projects := [target for target in targets if sorts[target] == "compose"]:
        if others := [target for target in targets if target not in projects]:
            raise InputError(f"{others[0]} is no Compose file, as {projects[0]} is.", "Inspect it by itself.")
        if with_cluster:
            raise InputError(f"{projects[0]} is a Compose file, which runs on one machine.", "Leave out --cluster.")
    elif (with_cluster or "manifests" in sorts.values()) and "subjects" in sorts.values():
        other = next(target for target in targets if sorts[target] == "subjects")
        fix = "An audit finds the images itself. Inspect this one in a command of its own, without --cluster."
        raise InputError(f"{other} is no manifest, nor a folder that holds any.", fix)
    return sorts[targets[0]]


def _sort_of(target: str) -> InspectedSource:
    if is_compose_file(Path(target)):
        return "compose"
    return "manifests" if names_manifests(target) else "subjects"
