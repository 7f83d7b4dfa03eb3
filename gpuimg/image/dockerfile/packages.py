"""What the templates are told about the user's packages and project."""

import shlex
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from gpuimg.image.plan.extensions import compiled_extensions, wanted_extensions
from gpuimg.image.plan.packages import lines_to_install, locked_libraries
from gpuimg.image.plan.pins import COMPANIONS
from gpuimg.image.plan.planner import FullPlan
from gpuimg.image.plan.project.build_scripts import read_by_builds
from gpuimg.image.plan.project.files import FileSet
from gpuimg.image.plan.project.model import Project
from gpuimg.image.plan.project.pyproject import Pyproject
from gpuimg.image.plan.requirements import TORCH_FAMILY, Line, parse_line
from gpuimg.image.plan.resolution import Resolution, Resolver

_ALWAYS_INSTALLED = ("numpy", "setuptools")  # The image has these whether or not a file names them.
_PACKAGE_FILES = (".whl", ".tar.gz", ".zip", ".html", ".metadata")


def package_values(plan: FullPlan) -> dict[str, Any]:
    request, project = plan.request, plan.request.project
    packages = project.packages if project else ()
    lines = lines_to_install(request.requirements, request, plan.choice)
    named = lines_to_install([*request.profile_packages, *request.pip], request, plan.choice)

    def resolver_in(folder: str) -> Resolver:
        return Resolver(request, plan.choice, folder, "/links")

    resolver = resolver_in("/opt/venv")
    resolutions = list(_resolutions(plan, resolver, lines, named))
    compiled = compiled_extensions(request, plan.choice)
    of_sources = {it.name: resolver_in("/opt/venv/source").of_source(it) for it in compiled}
    source_resolutions = {name: resolution for name, resolution in of_sources.items() if resolution}
    build_tools = resolver_in("/opt/venv/tools").of_build_tools(lines, _build_tools(project)) if project else None
    of_built_wheels = resolver_in("/opt/venv/built").of_built_wheels(lines)
    links = {link for it in (*resolutions, *source_resolutions.values(), build_tools) if it for link in it.links}
    return {
        "project": project,
        "resolutions": resolutions,
        "source_resolutions": source_resolutions,
        "build_tools": build_tools,
        "of_built_wheels": of_built_wheels if project and (packages or compiled) else Resolution(),
        "limits": resolver.limits,
        "links": project and _linked_files(project, links),
        "locked_libraries": locked_libraries(request, plan.choice),
        "conda_packages": project.dependencies.conda_packages if project else (),
        "conda_channels": project and _conda_channels(project.dependencies.conda_channels),
        "needs_git": any("git+" in line.text for line in (*lines, *named)),
        "project_packages": shlex.join(f"./{package.path}" for package in packages),
        "wheels_with_requirements": [
            f'"$(ls /wheels/{number}/*.whl){_bracketed(package.extras)}"'
            for number, package in enumerate(packages)
            if package.brings_requirements
        ],
    }


def project_files(project: Project) -> dict[str, FileSet]:
    """The two parts of a project's files, by the name of the stage that holds each."""
    files = project.files
    for_builds = read_by_builds(files, [package.path for package in project.packages]) if project.packages else set()
    python = tuple(name for name in files.names if name.endswith((".py", ".ipynb")) and name not in for_builds)
    return {"code": replace(files, emptied=frozenset(python)), "python-code": FileSet(files.folder, python)}


def _resolutions(plan: FullPlan, resolver: Resolver, lines: list[Line], named: list[Line]) -> Iterator[Resolution]:
    """Yield the installs in order: the lock, the project's requirements, then those of the profile and --pip."""
    request = plan.request
    yield from resolver.of_lock([line for line in lines if line.is_locked])
    unlocked = [line for line in lines if not line.is_locked]
    settings = [line for line in unlocked if line.is_constraint or line.is_option]
    is_dated = bool(resolver.day) and not any(line.is_locked for line in lines)
    if len(unlocked) > len(settings) or is_dated:
        resolution = resolver.of_lines(unlocked)
        # What is installed already counts in the resolution only if it is named.
        wanted = {extension.name for extension in wanted_extensions(request, plan.choice)}
        held = ["torch", *(name for name in COMPANIONS if name in wanted)] if plan.release else []
        resolution.arguments += held if request.project or is_dated else []
        resolution.arguments += ["--redate", *_ALWAYS_INSTALLED] if is_dated else []
        yield resolution
    # The default --as-of dates the project alone, not the packages that are added to it today.
    dated = [line for line in named if request.settings.as_of and line in request.pip]
    if undated := [line for line in named if line not in dated]:
        yield resolver.of_lines(settings, undated, is_dated=False)
    if dated:
        yield resolver.of_lines(settings, dated)


def _build_tools(project: Project) -> list[Line]:
    """What the project's packages need to be built, less torch, which a build takes from the image."""
    files = [Pyproject(project.files.folder / package.path, project.files.folder) for package in project.packages]
    lines = (parse_line(str(text), it.name) for it in files for text in it.get("build-system.requires", []))
    return [line for line in lines if line.name not in TORCH_FAMILY and not line.path]


def _linked_files(project: Project, folders: Collection[Path]) -> FileSet | None:
    """The packages in the project's folders of links."""
    top = project.files.folder
    packages = (name for name in project.files.names if name.endswith(_PACKAGE_FILES))
    names = tuple(name for name in packages if any(map((top / name).is_relative_to, folders)))
    return FileSet(top, names) if folders else None


def _conda_channels(channels: Sequence[str]) -> list[str]:
    """Return a file's channels, with conda-forge for `defaults`: it has the same packages and needs no licence."""
    return [*channels] if {"conda-forge", "defaults"}.intersection(channels) else [*channels, "conda-forge"]


def _bracketed(extras: Iterable[str]) -> str:
    return f"[{','.join(extras)}]" if extras else ""
