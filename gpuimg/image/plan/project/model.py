"""A project, as a build needs it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any

from gpuimg.image.plan.project.files import FileSet
from gpuimg.image.plan.requirements import Line


@dataclass(frozen=True)
class Dependencies:
    """What one of a project's files asks for, or all of them together."""

    files: tuple[str, ...]
    lines: tuple[Line, ...] = ()
    pythons: tuple[Line, ...] = ()  # its ranges, each as a requirement named `python`
    cuda: Line | None = None  # its range of CUDA, as a requirement named `cuda`
    uv: Mapping[str, Any] = field(default_factory=dict)  # the [tool.uv] table with which the lines are resolved
    conda_packages: tuple[str, ...] = ()  # those that PyPI does not have
    conda_channels: tuple[str, ...] = ()
    are_locked: bool = False
    described: frozenset[Path] = frozenset()  # the local packages whose requirements are all among the lines
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class LocalPackage:
    """A folder or a wheel in a project, which is installed into its image."""

    path: str  # relative to the project
    extras: tuple[str, ...] = ()
    has_cuda: bool = False
    brings_requirements: bool = False  # whether it may need more than the project's dependencies say


@dataclass(frozen=True)
class Project:
    files: FileSet
    dependencies: Dependencies
    packages: tuple[LocalPackage, ...]
    built_against_torch: frozenset[str]  # the requirements that it tells uv to build with torch installed
    preferred_python: Line | None  # that of .python-version
    last_commit: date | None
    warnings: tuple[str, ...]

    @property
    def has_cuda(self) -> bool:
        return any(package.has_cuda for package in self.packages)
