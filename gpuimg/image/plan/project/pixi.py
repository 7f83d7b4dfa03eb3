"""Reading the default environment of a pixi project, from pixi.toml or pyproject.toml, and from pixi.lock."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import datetime, timezone
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from gpuimg.errors import InputError
from gpuimg.image.plan.inputs import plain_text
from gpuimg.image.plan.project.conda import CondaSpec, conda_dependencies, name_on_pypi
from gpuimg.image.plan.project.declared import address_of
from gpuimg.image.plan.project.model import Dependencies
from gpuimg.image.plan.project.pyproject import MAX_LOCK_MIB, Pyproject, TomlFile
from gpuimg.image.plan.requirements import TORCH_FAMILY, Line, parse_line
from gpuimg.text.files import read_text
from gpuimg.text.yaml_reader import NotYamlError, load_yaml

_LOCK = "pixi.lock"
_CONDA_FILE = re.compile(r"(.+)-([\d.]+(?:\.post\d+)?)-[^-]+")
_PYPI_FILE = re.compile(r"(.+?)-(\d[^-]*?)(-|\.tar\.gz$|\.zip$)")
_SUBDIRS = {"x86_64": "linux-64", "aarch64": "linux-aarch64"}


def read_pixi(pyproject: Pyproject, platform: str) -> Iterator[Dependencies]:
    own_file = TomlFile(pyproject.folder / "pixi.toml")
    file, prefix = (own_file, "") if own_file.text else (pyproject, "tool.pixi.")
    if not (own_file.text or file.get("tool.pixi", {})):
        return
    default = file.get(f"{prefix}environments", {}).get("default", [])
    features = default.get("features", []) if isinstance(default, dict) else default
    scopes = [prefix, *(f"{prefix}feature.{name}." for name in features)]
    targets = ["", *(f"target.{name}." for name in ("unix", "linux", _SUBDIRS[platform]))]

    def merged(table: str) -> dict[str, Any]:
        tables = (file.get(scope + target + table, {}) for scope in scopes for target in targets)
        return {name: it if isinstance(it, dict) else {"version": it} for table in tables for name, it in table.items()}

    specs = [CondaSpec(_conda_spec(name, it), file.place_of("", name)) for name, it in merged("dependencies").items()]
    pip_lines = [_pip_line(name, wanted, file) for name, wanted in merged("pypi-dependencies").items()]
    options = file.get(f"{prefix}pypi-options", {})
    workspace = file.get(f"{prefix}workspace", {}) or file.get(f"{prefix}project", {})
    listed = [*workspace.get("channels", ()), *(it for scope in scopes[1:] for it in file.get(f"{scope}channels", []))]
    channels = [str(it.get("channel") if isinstance(it, dict) else it) for it in listed]
    dependencies = conda_dependencies(file.name, specs, channels, pip_lines, ())
    yield replace(dependencies, uv=_uv_settings(pip_lines, options))
    if (lock := file.folder / _LOCK).exists():
        yield _read_lock(lock, _SUBDIRS[platform], dependencies)


def _conda_spec(name: str, wanted: Mapping[str, Any]) -> str:
    channel = f"{wanted['channel']}::" if "channel" in wanted else ""
    return f"{channel}{name} {wanted.get('version', '*')} {wanted.get('build', '')}".strip()


def _pip_line(name: str, wanted: dict[str, Any], file: TomlFile) -> Line:
    place = file.place_of("", name)
    extras = f"[{','.join(wanted['extras'])}]" if wanted.get("extras") else ""
    if "path" in wanted:
        return parse_line(f"./{wanted['path']}{extras}", place, file.folder)
    version = str(wanted.get("version", "*"))
    rest = f" @ {address_of(wanted)}" if wanted.keys() & {"git", "url"} else version * (version != "*")
    index = plain_text(str(wanted.get("index", "")), f"index at {place},")
    return replace(parse_line(name + extras + rest, place), index=index)


def _uv_settings(lines: list[Line], options: Mapping[str, Any]) -> dict[str, Any]:
    """pixi's indexes as a [tool.uv] table. pixi itself resolves them with uv."""
    pinned = [line for line in lines if line.index]
    indexes: list[dict[str, Any]] = [{"name": it.name, "url": it.index, "explicit": True} for it in pinned]
    indexes += [{"url": url} for url in options.get("extra-index-urls", ())]
    indexes += [{"url": options["index-url"], "default": True}] if "index-url" in options else []
    return {
        "index": [index | {"url": plain_text(str(index["url"]), "index")} for index in indexes],
        "sources": {line.name: [{"index": line.name}] for line in pinned},
        "find-links": [plain_text(it["url"], "index") for it in options.get("find-links", ()) if "url" in it],
    }


def _read_lock(path: Path, subdir: str, manifest: Dependencies) -> Dependencies:
    """Read pixi.lock as constraints and a date.

    conda's versions need not fit together by PyPI's metadata. So they pin only the packages that the project names,
    and the rest is resolved as of the lock's newest package.
    """
    try:
        lock = load_yaml(read_text(path, "lock", limit_mib=MAX_LOCK_MIB))
        entries = lock["environments"]["default"]["packages"].get(subdir, ())
        conda_files = [_file_name(entry["conda"]) for entry in entries if "conda" in entry]
        pip_lines = [line for entry in entries if "pypi" in entry for line in _locked(entry["pypi"], manifest)]
        newest = max((int(package.get("timestamp", 0)) for package in lock.get("packages") or ()), default=0)
        settings = {"exclude-newer": str(datetime.fromtimestamp(newest / 1000, timezone.utc).date())} if newest else {}
    except (AttributeError, KeyError, NotYamlError, OverflowError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not a whole lock.", "Run pixi lock again.") from error
    if not entries:
        return Dependencies((), warnings=(f"{path.name} has nothing for {subdir}, so its versions are not followed.",))
    named = {*(line.name for line in manifest.lines if line.name), *TORCH_FAMILY}
    releases = filter(None, map(_CONDA_FILE.fullmatch, conda_files))
    specs = [
        CondaSpec(f"{it[1]}={it[2]}", _LOCK) for it in releases if it[1] == "python" or name_on_pypi(it[1]) in named
    ]
    locked = conda_dependencies(_LOCK, specs, (), pip_lines, ())
    pins = tuple(replace(line, is_constraint=True) for line in locked.lines)
    return Dependencies((_LOCK,), pins, locked.pythons, uv=settings, are_locked=True)


def _locked(address: str, manifest: Dependencies) -> Iterator[Line]:
    """The pin of a package from PyPI, which the lock names by its file or its commit."""
    if commit := re.fullmatch(r"(git\+[^?#]+)(?:\?[^#]*)?#(\w+)", address):
        for line in (line for line in manifest.lines if line.source.startswith(commit[1])):
            yield parse_line(re.sub(r"(@[^/:# ]+)?(#|$)", rf"@{commit[2]}\2", line.text, count=1), _LOCK)
    elif address.startswith("http") and (release := _PYPI_FILE.match(_file_name(address))):
        yield parse_line(f"{release[1]}=={release[2]}", _LOCK)


def _file_name(address: str) -> str:
    return unquote(address.partition("#")[0].rpartition("/")[2])
