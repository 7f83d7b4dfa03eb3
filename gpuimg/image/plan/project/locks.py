"""Reading the locks of Python's package managers.

uv.lock and pylock.toml say what to install, so their lines are installed as they are. The others hold the versions to
which the project's own requirements are resolved.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from gpuimg.errors import InputError
from gpuimg.image.plan.inputs import plain_text
from gpuimg.image.plan.project.declared import address_of
from gpuimg.image.plan.project.model import Dependencies
from gpuimg.image.plan.project.pyproject import MAX_LOCK_MIB, NAME, TomlFile
from gpuimg.image.plan.requirements import Line, logical_lines, parse_line, torch_variant_of
from gpuimg.text.files import read_text
from gpuimg.text.secrets import mask_logins

# Each lock, the most exact first, with the command that renews it.
COMMANDS = {
    "uv.lock": "uv lock",
    "pylock.toml": "the command that wrote it",
    "poetry.lock": "poetry lock",
    "pdm.lock": "pdm lock",
    "Pipfile.lock": "pipenv lock",
    "pixi.lock": "pixi lock",
}
_UV_PACKAGE = re.compile(r'^name = "(.+)"\nversion = "(.+)"\nsource = \{ registry = "(.+)" \}', re.MULTILINE)


def read_locks(folder: Path, extras: Sequence[str]) -> Iterator[Dependencies]:
    readers = {
        "uv.lock": lambda path: _uv_lines(path, extras),
        "pylock.toml": lambda path: _standard_lines(TomlFile(path), extras),
        "poetry.lock": _poetry_or_pdm_lines,
        "pdm.lock": _poetry_or_pdm_lines,
        "Pipfile.lock": _pipenv_lines,
    }
    for name, read in readers.items():
        if (folder / name).exists():
            try:
                lines = tuple(read(folder / name))
            except (AttributeError, KeyError, TypeError, ValueError) as error:
                raise InputError(f"{folder / name} is not a whole lock.", f"Run {COMMANDS[name]} again.") from error
            yield Dependencies((name,), lines, are_locked=True)


def _uv_lines(path: Path, extras: Sequence[str]) -> Iterator[Line]:
    lock = read_text(path, "lock", limit_mib=MAX_LOCK_MIB)
    indexes = {
        (name, version): registry.rstrip("/") if "://" in registry else os.path.normpath(path.parent / registry)
        for name, version, registry in _UV_PACKAGE.findall(lock)
    }
    for _, text in logical_lines(_export(path, lock, extras)):
        if text:
            line = parse_line(text, path.name, path.parent)
            index = plain_text(indexes.get((line.name, line.exact_version), ""), f"index in {path.name},")
            yield replace(line, index=index, is_locked=True)


def without_mirrors(lock: Dependencies, settings: Mapping[str, Any]) -> Dependencies:
    """Drop uv.lock's indexes that the project does not name. They are its author's mirrors, and hashes still hold."""
    named = [*(index["url"] for index in settings.get("index", ())), *settings.get("find-links", ())]
    own = {address.rstrip("/") for address in named}

    def is_mirror(line: Line) -> bool:
        return line.index not in own and not torch_variant_of(line.index) and "--hash=" in line.text

    lines = (replace(line, index="") if line.place == "uv.lock" and is_mirror(line) else line for line in lock.lines)
    return replace(lock, lines=tuple(lines))


def _export(path: Path, lock: str, extras: Sequence[str]) -> str:
    """Have uv write the lock as a requirements file. It is given clean copies, and fetches and runs nothing."""
    with tempfile.TemporaryDirectory() as copies:
        Path(copies, NAME).write_text(TomlFile(path.with_name(NAME)).text, encoding="utf-8")
        Path(copies, path.name).write_text(lock, encoding="utf-8")
        command = [
            *(sys.executable, "-m", "uv", "export", f"--directory={copies}", "--frozen", "--offline", "--no-cache"),
            *("--no-config", "--no-dev", "--no-annotate", "--no-header", "--color=never"),
            *(f"--extra={extra}" for extra in extras),
        ]
        environment = {name: value for name, value in os.environ.items() if not name.startswith("UV_")}
        done = subprocess.run(command, env=environment, capture_output=True, encoding="utf-8", check=False)
    if done.returncode:
        reason = done.stderr.strip().removeprefix("error: ").replace(copies, str(path.parent))
        fix = "Run `uv lock` there, or upgrade the uv that came with gpuimg."
        raise InputError(f"uv cannot read {path}: {mask_logins(reason)}", fix)
    return done.stdout


def _standard_lines(lock: TomlFile, extras: Sequence[str]) -> Iterator[Line]:
    chosen = {"extras": extras, "dependency_groups": lock.get("default-groups", [])}

    def decided(test: re.Match[str]) -> str:
        return "os_name == 'posix'" if test[1] in chosen[test[2]] else "os_name == 'none'"

    for package in lock.tables_at("packages"):
        files = [*package.get("wheels", ()), package.get("sdist"), package.get("archive")]
        hashes = [f" --hash={kind}:{value}" for file in files if file for kind, value in file["hashes"].items()]
        marker = re.sub(r"""["']([\w.-]+)["'] in (extras|dependency_groups)""", decided, package.get("marker", ""))
        line = parse_line(_standard_requirement(package) + (marker and f" ; {marker}"), lock.name, lock.folder)
        index = plain_text(package.get("index", ""), f"index in {lock.name},")
        yield replace(line, text=line.text + "".join(hashes), index=index, is_locked=True)


def _standard_requirement(package: Mapping[str, Any]) -> str:
    origin = package.get("vcs") or package.get("archive") or package.get("directory")
    if not origin:
        return f"{package['name']}=={package['version']}"
    if "url" not in origin:
        return f"./{origin['path']}"
    source = {"git": origin["url"], "rev": origin["commit-id"]} if "vcs" in package else {}
    return f"{package['name']} @ {address_of(origin | source)}"


def _poetry_or_pdm_lines(path: Path) -> Iterator[Line]:
    packages = {(it["name"], it.get("version")): it for it in TomlFile(path).tables_at("package")}.values()
    versions = Counter(package["name"] for package in packages)
    for package in packages:
        source = package.get("source", {})
        marker = package.get("markers") or package.get("marker") or ""
        marker = marker.get("main", "") if isinstance(marker, dict) else marker
        if "path" in package or source.get("type") in ("directory", "file"):
            continue
        if versions[package["name"]] > 1 and not marker and "+cu" not in package["version"]:
            continue  # An older lock does not say which of them is for which machine.
        if source.get("type") == "git":
            origin = source | {"git": source["url"], "rev": source["resolved_reference"]}
        else:
            origin = package | {"rev": package.get("revision")} if "git" in package else {}
        yield _pin(package["name"], package["version"], origin, marker * ("extra" not in marker), path.name)


def _pipenv_lines(path: Path) -> Iterator[Line]:
    for name, package in json.loads(read_text(path, "lock", limit_mib=MAX_LOCK_MIB))["default"].items():
        origin = package | {"rev": package.get("ref")} if "git" in package else {}
        if origin or "version" in package:
            yield _pin(name, package.get("version", "").lstrip("="), origin, package.get("markers", ""), path.name)


def _pin(name: str, version: str, git: dict[str, Any], marker: str, place: str) -> Line:
    requirement = f"{name} @ {address_of(git)}" if git else f"{name}=={version}"
    return replace(parse_line(requirement + (marker and f" ; {marker}"), place), is_constraint=True)


def asked_by_uv_lock(folder: Path, project: str) -> Iterable[str]:
    """The packages that the project required when it was locked."""
    lock = read_text(folder / "uv.lock", "lock", limit_mib=MAX_LOCK_MIB)
    entry = re.search(rf'^name = "{re.escape(project)}"\n(?:\w.*\n)*?dependencies = \[\n((?: .*\n)*)', lock, re.M)
    return re.findall(r'\{ name = "([^"]+)"', entry[1]) if entry else ()
