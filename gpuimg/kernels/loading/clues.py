"""The facts about a file that the load check uses, and their stored form."""

from __future__ import annotations

import csv
import os
import re
from base64 import b64decode, b64encode
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from typing import Any, Union

from gpuimg.kernels.linkage import Linkage, is_shared_library
from gpuimg.kernels.region import Region
from gpuimg.text.sizes import MIB

LOADER_CACHE = "etc/ld.so.cache"
# An installed file may be a hard link to the one in uv's cache, and an archive has the content of only the first.
_PACKAGE_INIT = re.compile(r"(^|-packages/|\.whl/|\.egg/|/archive-v[0-9]+/[^/]+/)[^/]+/__init__\.py$")
_LARGEST_FILE = 16 * MIB


@dataclass(frozen=True)
class Symlink:
    target: str


@dataclass(frozen=True)
class InstallRecord:
    """A distribution's RECORD."""

    # Of each shared library that it installed, by path in site-packages:
    hashes: Mapping[str, str]
    sizes: Mapping[str, str]


@dataclass(frozen=True)
class LoaderCache:
    folders: tuple[str, ...]  # those whose libraries it lists, in the order of preference


@dataclass(frozen=True)
class PackageInit:
    """The `__init__.py` of a top-level package, if it imports anything."""

    modules: tuple[str, ...]  # the package's own that it imports unconditionally, as `lib` or `capi.state`


@dataclass(frozen=True)
class IsolatedVenv:
    """A `pyvenv.cfg` that hides the system's packages."""


Clue = Union[Linkage, Symlink, InstallRecord, LoaderCache, PackageInit, IsolatedVenv]  # noqa: UP007  (Python 3.8)


def read_clue(path: str, whole: Callable[[], Region]) -> Clue | None:
    """Extract the clue from a file that is not a binary. `whole` is called only for the few files that have one."""

    def content() -> bytes:
        return whole().head(_LARGEST_FILE)

    if path.endswith(".dist-info/RECORD"):
        return _install_record(content())
    if path.endswith("/__init__.py") and _PACKAGE_INIT.search(path):
        return _package_init(path.split("/")[-2], content())
    if path.endswith("pyvenv.cfg"):
        return None if re.search(rb"(?i)include-system-site-packages *= *true", content()) else IsolatedVenv()
    return loader_cache(content()) if path == LOADER_CACHE else None


def _package_init(package: str, content: bytes) -> PackageInit | None:
    if b"import" not in content:
        return None
    own = rf"(?:\.|{re.escape(package)}\.)"
    statement = rf"^(?:from {own}([\w.]+) import|import {own}([\w.]+)|from (?:\.|{re.escape(package)}) import (\w+))"
    matches = re.findall(statement, content.decode(errors="replace"), re.MULTILINE)
    return PackageInit(tuple(sorted({"".join(groups) for groups in matches})))


def _install_record(content: bytes) -> InstallRecord:
    lines = [line.decode(errors="replace") for line in content.splitlines() if b".so" in line]
    rows = (next(csv.reader([line])) for line in lines if line.isprintable() and len(line) < csv.field_size_limit())
    libraries = [row for row in rows if len(row) == 3 and is_shared_library(row[0])]
    return InstallRecord({path: digest for path, digest, _ in libraries}, {path: size for path, _, size in libraries})


def loader_cache(content: bytes) -> LoaderCache:
    """Parse ld.so.cache. Every format of it ends with the libraries' paths as plain strings."""
    paths = (os.fsdecode(string) for string in content.split(b"\0") if string.startswith(b"/") and b".so" in string)
    return LoaderCache(tuple(dict.fromkeys(path.rpartition("/")[0] for path in paths)))


def store_clue(clue: Clue) -> tuple[str, dict[str, Any]]:
    fields = asdict(clue)
    if isinstance(clue, Linkage):
        fields["exports"] = b64encode(clue.exports).decode()
    return type(clue).__name__, fields


def restore_clue(kind: str, stored: Mapping[str, Any]) -> Clue:
    kinds: dict[str, Callable[..., Clue]] = {
        each.__name__: each for each in (Linkage, Symlink, InstallRecord, LoaderCache, PackageInit, IsolatedVenv)
    }
    fields: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value for name, value in stored.items()
    }
    if "exports" in fields:
        fields["exports"] = b64decode(fields["exports"])
    return kinds[kind](**fields)
