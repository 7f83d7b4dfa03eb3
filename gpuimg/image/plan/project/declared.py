"""Reading the requirements, sources and indexes of a pyproject.toml or a Pipfile.

uv gets these requirements as they are written, with the project's own sources, indexes and overrides. They are read
here to learn what the plan needs: the pins of torch, the local packages, and where a package to compile comes from.
"""

import os
import subprocess
import tempfile
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from importlib.metadata import files
from pathlib import Path
from typing import Any

from gpuimg.errors import InputError
from gpuimg.image.plan.inputs import normalised, plain_text, requirement_name
from gpuimg.image.plan.project.model import Dependencies
from gpuimg.image.plan.project.pyproject import NAME, Pyproject, TomlFile, parse_toml
from gpuimg.image.plan.requirements import Line, parse_line, read_requirements
from gpuimg.text.secrets import mask_logins
from gpuimg.text.yaml_reader import suggest

# The settings of uv that decide which files are installed. The others are about its author's machine.
_RESOLVER_SETTINGS = (
    *("allow-insecure-host", "build-constraint-dependencies", "config-settings", "config-settings-package"),
    *("dependency-metadata", "exclude-dependencies", "exclude-newer", "exclude-newer-package"),
    *("extra-build-dependencies", "extra-build-variables", "index-strategy", "no-binary-package", "no-build-package"),
    *("no-index", "override-dependencies", "prerelease", "resolution"),
)


def converted_for_uv(file: Pyproject) -> Pyproject:
    """Convert Poetry's or Pipenv's tables to uv's, by running migrate-to-uv on a copy of the file."""
    manager = "pipenv" if file.path.name == "Pipfile" else "poetry"
    if manager == "poetry" and file.get("tool.poetry", {}).keys().isdisjoint({"dependencies", "source"}):
        return file
    with tempfile.TemporaryDirectory() as copies:
        Path(copies, file.path.name).write_text(file.text, encoding="utf-8")
        options = ["--skip-lock", "--skip-uv-checks", "--keep-current-build-backend", f"--package-manager={manager}"]
        command = [_converter(), *options, copies]
        done = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
        if done.returncode:
            problem = f"{file.path} cannot be put in uv's terms: {mask_logins(done.stderr.strip())}"
            raise InputError(problem, f"Change that, or have {manager} write a requirements.txt in its place.")
        file.tables = parse_toml(Path(copies, NAME).read_text(encoding="utf-8"), file.path)
    file.get("tool.uv", {}).pop("default-groups", None)  # Poetry's groups are for development.
    return file


def _converter() -> str:
    """The path of the migrate-to-uv program. Its package has no module to run."""
    return next(str(file.locate()) for file in files("migrate-to-uv") or () if file.stem == "migrate-to-uv")


class Declaration:
    """The requirements that one pyproject.toml declares, with the chosen extras.

    For a package in a subfolder, `root` is the project's own declaration. As in a uv workspace, the root's settings
    hold for every package, and only the root's groups are installed.
    """

    def __init__(self, file: Pyproject, extras: Sequence[str], root: "Declaration | None" = None) -> None:
        self._file, self._root = file, root or self
        self._uv = {} if root else file.get("tool.uv", {}) | TomlFile(file.folder / "uv.toml").tables
        self._extras: set[str] = set()  # those expanded so far
        self._groups: set[str] = set()
        self._texts = [*self._expanded(file.get("project.dependencies", []))]
        if self._is_static("optional-dependencies"):
            for extra in extras:
                self._texts += self._extra(extra)
        if not root:
            for group in self._default_groups():
                self._texts += self._group(group)
        self._indexes: list[dict[str, Any]] = [*(root._indexes if root else ()), *self._own_indexes()]
        self._sources: dict[str, list[dict[str, Any]]] = (root._sources if root else {}) | self._own_sources()

    def dependencies(self) -> Dependencies:
        file = self._file
        allowed = file.get("project.requires-python", "")
        pythons = [parse_line(f"python{allowed}", file.place_of(allowed, "python"))] if allowed else []
        lines = (*self._requirements(), *self._from_files())
        described = frozenset([file.folder] if self._is_static("dependencies") else [])
        return Dependencies((file.name,), lines, tuple(pythons), uv=self._settings(), described=described)

    def _is_static(self, field: str) -> bool:
        """Whether [project] gives this field. Otherwise the build computes it, as setup.py does."""
        return bool(self._file.get("project", {})) and field not in self._file.get("project.dynamic", [])

    def _requirements(self) -> Iterator[Line]:
        """Yield the requirements after uv's overrides and exclusions, and then its constraints."""
        overrides = [it for it in self._listed("override-dependencies") if isinstance(it, str)]
        left_out = {requirement_name(str(it)) for it in self._listed("exclude-dependencies")}
        for text in self._texts:
            if (name := requirement_name(text)) not in left_out:
                for replacement in [it for it in overrides if requirement_name(it) == name] or [text]:
                    yield from (replace(line, declared=text) for line in self._lines(replacement))
        for text in [*overrides, *map(str, self._listed("constraint-dependencies"))]:
            yield replace(parse_line(text, self._file.place_of(text)), is_constraint=True)

    def _settings(self) -> dict[str, Any]:
        """The [tool.uv] table to resolve with. Sources that are local folders are left out: gpuimg builds those."""
        settings = {key: self._uv[key] for key in _RESOLVER_SETTINGS if key in self._uv}
        remote = {name: [it for it in sources if _is_remote(it)] for name, sources in self._sources.items()}
        settings |= {"index": self._indexes, "sources": {name: it for name, it in remote.items() if it}}
        settings["find-links"] = [self._located(link) for link in self._listed("find-links")]
        return settings

    def _listed(self, setting: str) -> list[Any]:
        """One of the root's uv settings, always as a list."""
        value = self._root._uv.get(setting, [])
        return value if isinstance(value, list) else [value]

    def _expanded(self, texts: Sequence[Any]) -> Iterator[str]:
        """Yield requirements, replacing one on the project itself, such as `demo[a,b]`, with those extras' own."""
        own_name = normalised(self._file.get("project.name", ""))
        for text in map(str, texts):
            if own_name and requirement_name(text) == own_name:
                for extra in parse_line(text, self._file.place_of(text)).extras:
                    yield from self._extra(extra)
            else:
                yield text

    def _extra(self, name: str) -> list[str]:
        extras = self._file.extras
        if not isinstance(texts := extras.get(normalised(name)), list):
            fix = suggest(name, extras) if extras else "Leave it out."
            raise InputError(f"{self._file.path} has no extra {name!r}.", fix)
        if normalised(name) in self._extras:
            return []
        self._extras.add(normalised(name))
        return [*self._expanded(texts)]

    def _default_groups(self) -> Collection[str]:
        named = self._listed("default-groups")
        names = self._file.get("dependency-groups", {}) if named == ["all"] else named
        return [str(name) for name in names if name != "dev"]

    def _group(self, name: str) -> Iterator[str]:
        groups = {normalised(key): it for key, it in self._file.get("dependency-groups", {}).items()}
        if not isinstance(entries := groups.get(normalised(name)), list):
            raise InputError(f"{self._file.path} has no dependency group {name!r}.", "Correct the name.")
        if normalised(name) in self._groups:
            return
        self._groups.add(normalised(name))
        for entry in entries:
            if isinstance(entry, dict):
                yield from self._group(str(entry.get("include-group")))
            else:
                yield from self._expanded([entry])

    def _from_files(self) -> Iterator[Line]:
        """Yield the lines of the requirements files that setuptools is told to read."""
        names = self._file.get("tool.setuptools.dynamic.dependencies", {}).get("file", [])
        for name in names if isinstance(names, list) else [names]:
            yield from read_requirements(self._file.folder / str(name), self._root._file.folder)

    def _own_indexes(self) -> Iterator[dict[str, Any]]:
        """This file's indexes, from uv's settings and PDM's, each in the form of [[tool.uv.index]]."""
        is_root = self._root is self
        tables = self._listed("index") if is_root else self._file.tables_at("tool.uv.index")
        tables = [table for table in tables if isinstance(table, dict)]
        if is_root:
            tables += [{"url": url} for url in self._listed("extra-index-url")]
            tables += [{"url": url, "default": True} for url in self._listed("index-url")]
        for source in self._file.tables_at("tool.pdm.source"):
            kind = "flat" if source.get("type") == "find_links" else "simple"
            tables.append({"url": source.get("url"), "format": kind, "default": source.get("name") == "pypi"})
        return (table | {"url": self._located(table.get("url"))} for table in tables)

    def _located(self, address: object) -> str:
        """An index's URL as it is, or its folder as an absolute path."""
        text = plain_text(str(address), f"index at {self._file.place_of(str(address))},")
        return text if "://" in text else os.path.normpath(self._file.folder / text)

    def _own_sources(self) -> dict[str, list[dict[str, Any]]]:
        """This file's [tool.uv.sources] by package, less those of extras and groups that were not chosen."""
        chosen = {}
        for name, given in self._file.get("tool.uv.sources", {}).items():
            listed = [dict(it) for it in (given if isinstance(given, list) else [given]) if isinstance(it, dict)]
            listed = [it for it in listed if normalised(str(it.pop("extra", ""))) in ("", *self._extras)]
            listed = [it for it in listed if normalised(str(it.pop("group", ""))) in ("", *self._groups)]
            for source in (source for source in listed if "path" in source):
                source["path"] = self._file.folder / str(source["path"])
            chosen[normalised(name)] = listed
        return chosen

    def _lines(self, text: str) -> Iterator[Line]:
        """Yield a requirement once for each of its sources. If all are indexes with markers, yield it plain too."""
        line = parse_line(text, self._file.place_of(text, requirement_name(text)), self._file.folder)
        sources = self._sources.get(line.name, [])
        yield from (self._from_source(line, source) for source in sources)
        if all("marker" in source and "index" in source for source in sources):
            yield line

    def _from_source(self, line: Line, source: dict[str, Any]) -> Line:
        """Rewrite a requirement so that it comes from one source: a folder, a URL, a repository or an index."""
        assert line.requirement
        markers = " and ".join(f"({marker})" for marker in (line.requirement.marker, source.get("marker")) if marker)
        extras = f"[{','.join(line.extras)}]" if line.extras else ""
        condition = markers and f" ; {markers}"
        if not _is_remote(source):
            path = source.get("path") or self._root._member(line)
            local = parse_line(f".{extras}{condition}", line.place)
            return replace(local, text=line.text, path=Path(os.path.normpath(path)))
        wanted = line.requirement.specifier if "index" in source else f" @ {address_of(source)}"
        sourced = parse_line(f"{line.name}{extras}{wanted}{condition}", line.place)
        urls = [index["url"] for index in self._indexes if index.get("name") == source.get("index", ...)]
        if "index" in source and not urls:
            raise InputError(f"{line} comes from the index {source['index']!r}, which has no table.", "Correct it.")
        return replace(sourced, index=urls[-1] if urls else "")

    def _member(self, line: Line) -> Path:
        """The folder of the workspace member that a line names."""
        top = self._file.folder
        patterns = [os.path.normpath(str(it)) for it in self._file.get("tool.uv.workspace.members", [])]
        members = [it for pattern in patterns if pattern[0] not in "/." for it in top.glob(pattern) if it.is_dir()]
        for folder in (top, *members):
            if normalised(Pyproject(folder).get("project.name", "")) == line.name:
                return folder
        raise InputError(f"{line} comes from a workspace that {top} is not the top of.", "Build the workspace's top.")


def _is_remote(source: dict[str, Any]) -> bool:
    return not source.keys().isdisjoint({"git", "url", "index"})


def address_of(source: dict[str, Any]) -> str:
    """Write an archive's or a git repository's address as pip takes it."""
    revision = next((f"@{source[key]}" for key in ("rev", "tag", "branch") if source.get(key)), "")
    address = f"git+{str(source['git']).removeprefix('git+')}{revision}" if "git" in source else str(source["url"])
    return f"{address}#subdirectory={source['subdirectory']}" if source.get("subdirectory") else address
