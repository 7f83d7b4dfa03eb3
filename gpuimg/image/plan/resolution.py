"""The files and arguments with which uv resolves a request's packages, in the image and in the plan's trial."""

import re
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any

import tomli_w

from gpuimg.cuda.version import Version
from gpuimg.image.plan import pins
from gpuimg.image.plan.choices import Choice, python_for, wheels_common_from
from gpuimg.image.plan.extensions import version_of
from gpuimg.image.plan.inputs import requirement_name
from gpuimg.image.plan.recipes import package_named
from gpuimg.image.plan.request import Extension, Request
from gpuimg.image.plan.requirements import Line, torch_variant_of

# uv takes these from its command line alone.
_OPTION = re.compile(r"--pre\b|--trusted-host[\s=]+(\S+)")
_PKG_RESOURCES_REMOVED = date(2026, 2, 1)
_TORCHCODEC_STABLE_FROM = Version.parse("2.11")  # Before that, uv cannot know which release fits.
_DEFAULT_INDEX = re.compile(r"-i|--index-url")


@dataclass
class Resolution:
    """One call of the image's /uv/install."""

    files: dict[str, str] = field(default_factory=dict)  # by their paths
    arguments: list[str] = field(default_factory=list)
    links: set[Path] = field(default_factory=set)  # the project's folders that it takes packages from


class Resolver:
    """Makes the `Resolution` for each kind of install.

    `folder` is where uv will find the generated files, and `project` where it will find the project's wheel folders.
    """

    def __init__(self, request: Request, choice: Choice, folder: str, project: str, *, may_build: bool = True) -> None:
        self._request, self._choice, self._folder, self._project = request, choice, folder, project
        settings = request.project.dependencies.uv if request.project else {}
        self._settings = {key: value for key, value in settings.items() if may_build or key != "no-binary-package"}

    @property
    def day(self) -> date | None:
        """The --as-of date, moved later if the image's Python had few wheels by then."""
        python = python_for(self._choice, self._request)
        return max(self._request.as_of, wheels_common_from(python)) if self._request.as_of and python else None

    @property
    def overrides(self) -> list[str]:
        """Pins for uv's --override, needed when the image's torch is not the one that other packages require."""
        request, release = self._request, self._choice.release
        own = [it for it in self._settings.get("override-dependencies", ()) if requirement_name(str(it)) == "torch"]
        if not release or not (request.overrides_torch or own or release.released > (request.as_of or date.max)):
            return []
        known = [name for name in pins.FOLLOWING_TORCH if pins.releases_of(name, release, request)]
        return [f"{name}=={version_of(name, request, self._choice)}" for name in known]

    @property
    def limits(self) -> list[str]:
        """Upper bounds that an old torch or old code needs but does not declare. A project's exact pin wins."""
        request, release = self._request, self._choice.release
        limits = [*(release.limits if release else ())]
        if request.as_of and request.as_of < _PKG_RESOURCES_REMOVED:
            limits.append("setuptools<80")
        names = {*request.versions, *(line.name for line in request.lines_for())}
        if release and "torchcodec" in names and release.version < _TORCHCODEC_STABLE_FROM:
            limits += [f"torchcodec<={version}" for version in pins.releases_of("torchcodec", release, request)[:1]]
        pinned = {line.name for line in request.lines_for() if line.exact_version}
        return [limit for limit in limits if requirement_name(limit) not in pinned]

    def _rules(self, *, is_dated: bool) -> Resolution:
        """Start a resolution with the overrides and the --as-of date."""
        resolution = Resolution()
        if overrides := self.overrides:
            self._add(resolution, "--override", "overrides.txt", overrides)
        if is_dated and (day := self.day):
            undated = [*pins.FOLLOWING_TORCH, *pins.NEEDED_BY_TORCH] if overrides else []
            resolution.arguments += [f"--as-of={day}", *(f"--exclude-newer-package={it}=false" for it in undated)]
        return resolution

    def of_lock(self, lines: Sequence[Line]) -> Iterator[Resolution]:
        """Install locked lines as they are, each from the index that it was locked from."""
        flat = {index["url"] for index in self._settings.get("index", ()) if index.get("format") == "flat"}
        flat = {address.rstrip("/") for address in (*flat, *self._settings.get("find-links", ()))}
        by_index: dict[str, list[str]] = {}
        for line in lines:
            # PyTorch's index has copies of common packages.
            is_copy = torch_variant_of(line.index) and "+" not in line.exact_version
            by_index.setdefault("" if is_copy else line.index, []).append(line.text)
        for number, (index, texts) in enumerate(sorted(by_index.items())):
            resolution = Resolution(arguments=["--no-deps"])
            address = self._address(index, resolution) if index else ""
            if index in flat:
                resolution.arguments += ["--no-index", f"--find-links={address}"]
            elif index:
                resolution.arguments += [f"--index={self._named(index)}{address}", "--index-strategy=first-index"]
            self._add(resolution, "-r", f"locked-{number}.txt" if index else "locked.txt", texts)
            yield resolution

    def of_lines(self, lines: Sequence[Line], named: Sequence[Line] = (), *, is_dated: bool = True) -> Resolution:
        """Resolve `lines` from files together. `named` ones are given as arguments, under the same limits."""
        resolution = self._rules(is_dated=is_dated)
        wanted = [line for line in lines if not line.is_constraint]
        if limits := [line.text for line in lines if line.is_constraint and line.is_pin]:
            self._add(resolution, "-c", "limits.txt", limits)
        if pyproject := self._pyproject([*wanted, *named], resolution):
            self._add(resolution, "-r", f"{'named' if named else 'project'}/pyproject.toml", [pyproject])
        listed = self._listed([line for line in wanted if not line.declared], resolution)
        if any(map(_DEFAULT_INDEX.match, listed)) or any(it.get("default") for it in self._indexes(wanted)):
            resolution.arguments.append("--own-index")
        if "index-strategy" not in self._settings and any(map(_may_be_private_index, wanted)):
            # pip would take the highest release of any index, and so a public namesake of a private package.
            resolution.arguments.append("--index-strategy=first-index")
        if listed:
            self._add(resolution, "-r", "options.txt" if named else "requirements.txt", listed)
        # Rather than fail, uv would go back to a release so old that it has only source.
        bound_to_torch = sorted({line.name for line in (*wanted, *named) if package_named(line.name).needs_torch})
        resolution.arguments += [*(f"--only-binary={name}" for name in bound_to_torch), *(it.text for it in named)]
        return resolution

    def of_built_wheels(self, lines: Sequence[Line]) -> Resolution:
        """Install the requirements of wheels built in the image, under the project's indexes, constraints and date.

        The project's wheel folders are left out, since those steps do not mount them.
        """
        remote = copy(self)
        indexes = [index for index in self._settings.get("index", ()) if not index["url"].startswith("/")]
        links = [link for link in self._settings.get("find-links", ()) if not link.startswith("/")]
        remote._settings = self._settings | {"index": indexes, "find-links": links}
        settings = (line for line in lines if line.is_option or line.is_constraint)
        return remote.of_lines([line for line in settings if not line.index.startswith("/")])

    def of_build_tools(self, lines: Sequence[Line], tools: Sequence[Line]) -> Resolution | None:
        """Install the project's build requirements from its own indexes. None if it has no such index."""
        options = [line for line in lines if line.is_option]
        has_indexes = options or self._indexes(tools) or self._settings.get("find-links")
        return self.of_lines(options, tools, is_dated=False) if tools and has_indexes else None

    def of_source(self, extension: Extension) -> Resolution | None:
        """Find the source archive of a package to compile. None if its requirement alone is enough to fetch it."""
        request = self._request
        lines = request.lines_for(python_for(self._choice, request))
        own = [line for line in lines if line.name == extension.name]
        if not any(line.source == extension.requirement for line in own) or "://" in extension.requirement:
            return None
        if locked := [line for line in own if line.is_locked]:
            return next(self.of_lock(locked))
        options = [line for line in lines if line.is_option and not torch_variant_of(line.index)]
        resolution = self.of_lines([*options, *own])
        resolution.arguments.append("--no-deps")
        return resolution if options or len(own) > 1 or self._settings or self.day else None

    def _listed(self, lines: Sequence[Line], resolution: Resolution) -> list[str]:
        """The lines of a requirements file, less the options that become arguments."""
        listed = []
        for line in lines:
            if option := _OPTION.match(line.text):
                resolution.arguments.append(f"--allow-insecure-host={option[1]}" if option[1] else "--pre")
            elif line.is_option and line.index.startswith("/"):
                listed.append(f"--find-links {self._address(line.index, resolution)}")
            else:
                listed.append(line.text)
        return listed

    def _pyproject(self, lines: Sequence[Line], resolution: Resolution) -> str:
        """A pyproject.toml with these lines and the project's uv settings, less torch's. Empty if none is needed."""
        names = {line.name for line in lines if not self._follows_torch(line.name)}
        settings: dict[str, Any] = {key: value for key, value in self._settings.items() if key != "sources"}
        if self._request.as_of or self._request.settings.as_of:
            settings.pop("exclude-newer", None)
        settings["sources"] = {name: it for name, it in self._settings.get("sources", {}).items() if name in names}
        settings["index"] = [it | {"url": self._address(it["url"], resolution)} for it in self._indexes(lines)]
        settings["find-links"] = [self._address(link, resolution) for link in settings.get("find-links", ())]
        overrides = settings.get("override-dependencies", ())
        settings["override-dependencies"] = [it for it in overrides if not self._follows_torch(str(it))]
        settings = {key: value for key, value in settings.items() if value}
        # A source holds only for what pyproject.toml itself requires.
        sourced = [line.name for line in lines if line.name in settings.get("sources", ()) and not line.declared]
        dependencies = list(dict.fromkeys([*(line.declared for line in lines if line.declared), *sourced]))
        if not (dependencies or settings):
            return ""
        if "index" in settings:  # As under uv itself, only the first index that has a package serves it.
            settings.setdefault("index-strategy", "first-index")
        project = {"name": "gpuimg-project", "version": "0", "dependencies": dependencies}
        return tomli_w.dumps({"project": project, "tool": {"uv": settings}}).rstrip()

    def _follows_torch(self, requirement: str) -> bool:
        return requirement_name(requirement) in pins.TORCH_FAMILY and bool(self._choice.release)

    def _indexes(self, lines: Sequence[Line]) -> list[dict[str, Any]]:
        """The project's indexes. torch is installed already, so PyTorch's are kept only if a line needs them."""
        in_use = {line.index for line in lines if line.requirement}
        needs_builds = any("+cu" in line.exact_version for line in lines)
        indexes = self._settings.get("index", ())
        return [it for it in indexes if it["url"] in in_use or needs_builds or not torch_variant_of(it["url"])]

    def _named(self, address: str) -> str:
        """The `NAME=` prefix of an index, by which uv finds its login in the environment."""
        names = [it.get("name") for it in self._settings.get("index", ()) if it["url"].rstrip("/") == address]
        return f"{names[0]}=" if names and names[0] else ""

    def _address(self, address: str, resolution: Resolution) -> str:
        """An index's address as uv will see it. A folder is recorded in `links`, so that it gets mounted."""
        if not address.startswith("/") or not self._request.project:
            return address
        top = self._request.project.files.folder
        resolution.links.add(Path(address))
        return f"{self._project}/{Path(address).relative_to(top)}"

    def _add(self, resolution: Resolution, option: str, name: str, lines: Sequence[str]) -> None:
        resolution.files[f"{self._folder}/{name}"] = "\n".join(lines)
        resolution.arguments += [option, f"{self._folder}/{name}"]


def _may_be_private_index(line: Line) -> bool:
    """Whether a line adds an index other than PyTorch's, whose old copies of common packages should not win."""
    return line.text.startswith("--extra-index-url") and not torch_variant_of(line.index)
