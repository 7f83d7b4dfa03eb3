"""The Python environments among some files, their packages, and which binaries an import of each one loads."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from gpuimg.kernels import roles
from gpuimg.kernels.linkage import Linkage
from gpuimg.kernels.loading.clues import Clue, InstallRecord, IsolatedVenv, PackageInit

_SITE_FOLDER = re.compile(r"(.*?/)??((site|dist)-packages|[^/]+\.whl)/")
_PREFIX = re.compile(r"(.*?)(local/)?lib(64)?/python[0-9.]+t?/[^/]+/")
_PYTHON = re.compile(r"/python(3\.[0-9]+)t?/")
_RECORD = re.compile(r"([^/-]+)-([^/]+)\.dist-info/RECORD")
_EGG = re.compile(r"[^/]+\.egg/")
# The name that torch and its extensions give to a package's main native module.
_NATIVE_CORE = re.compile(r"[^/]+/_C(_stable\w*)?\.[^/]*|torch/lib/libtorch_global_deps\.so")
# These import whether or not their binaries load: they pick among them, load them later, or do without.
_TOLERANT = re.compile(r"bitsandbytes|cupyx?|cupy_backends|deepspeed|mpi4py|PyQt\d|PySide\d|torchao|xformers")


class Distribution(NamedTuple):
    name: str
    version: str = ""

    def __str__(self) -> str:
        return f"{self.name} {self.version}".strip()


@dataclass(frozen=True)
class NativePackage:
    """A top-level package or module with shared libraries. Which of them an import loads is inferred by convention."""

    name: str
    binaries: Mapping[str, Linkage]  # by path in site-packages
    init: PackageInit | None

    @cached_property
    def entries(self) -> Sequence[str]:
        """The binaries that Python itself loads: modules, and libraries that no other of the package links."""
        linked = {name for linkage in self.binaries.values() for name in linkage.needed}
        return [
            path
            for path, linkage in self.binaries.items()
            if linkage.is_module or linked.isdisjoint([path.rpartition("/")[2], linkage.soname])
        ]

    @property
    def is_for_python(self) -> bool:
        return any(linkage.is_for_python for linkage in self.binaries.values())

    def builds_of(self, path: str) -> Sequence[str]:
        """An entry and its alternative builds, of which the package picks one: `cpu/x.so`, `cuda/x.so`, `x12.so`."""
        return self._builds[_build_name(path)]

    def is_always_usable(self, path: str) -> bool:
        """Whether an entry is meant to load in every environment, and not only where the package chooses it."""
        return len(self.builds_of(path)) == 1 and self.name != "torch" and not roles.is_optional(path)

    def essential(self, failed: Collection[str]) -> Collection[str]:
        """The `failed` entries that the package cannot work without.

        The others are treated as bindings to optional libraries, such as numba's to TBB.
        """
        if core := [path for path in self.entries if self._is_core(path)]:
            return [path for path in core if path in failed]
        imported = [path for path in failed if self.init and _module_of(path).partition(".")[2] in self.init.modules]
        for_python = [path for path in self.entries if self.binaries[path].is_for_python]
        body = [path for path in for_python or self.entries if self._is_sole_build_or_module(path)]
        broken = [path for path in body if path in failed]
        is_mostly_broken = 2 * len(broken) > len(body) if for_python else broken == body
        return broken if is_mostly_broken and not imported else imported

    def import_that_loads(self, path: str) -> str:
        """The module whose import fails if this essential entry does not load. Empty if the package tolerates that."""
        if _TOLERANT.fullmatch(self.name):
            return ""
        if self.binaries[path].is_module and self.name != "torch" and ("/" not in path or self._is_core(path)):
            return _module_of(path)
        return self.name if self.init else ""

    def _is_core(self, path: str) -> bool:
        if self.name == "torch":
            return bool(_NATIVE_CORE.fullmatch(path))
        return self.binaries[path].is_for_python and (bool(_NATIVE_CORE.fullmatch(path)) or roles.is_main(path))

    def _is_sole_build_or_module(self, path: str) -> bool:
        return self.binaries[path].is_module or len(self.builds_of(path)) == 1

    @cached_property
    def _builds(self) -> Mapping[str, Sequence[str]]:
        builds = defaultdict(list)
        for path in self.entries:
            builds[_build_name(path)].append(path)
        return builds


def _module_of(path: str) -> str:
    return path.partition(".")[0].replace("/", ".")


def _build_name(path: str) -> str:
    return re.sub(r"[0-9]+", "", path.rpartition("/")[2].partition(".")[0])


@dataclass
class SitePackages:
    """A folder of installed packages, or the top of a wheel."""

    path: str  # empty, or with a slash at its end
    is_isolated: bool = False  # whether its Python sees no other such folder
    clues: dict[str, Clue] = field(default_factory=dict)  # by path in it

    @property
    def prefix(self) -> str | None:
        """The root of its virtual or conda environment."""
        match = _PREFIX.fullmatch(self.path)
        return match[1] if match else None

    @property
    def is_wheel(self) -> bool:
        return self.path.endswith(".whl/")

    @property
    def is_system_folder(self) -> bool:
        """Whether it is where Debian and Ubuntu put their own packages."""
        return self.path.endswith("usr/lib/python3/dist-packages/")

    def sees(self, other: SitePackages) -> bool:
        """Whether one Python may have both on its path, as with a user's packages and the system's."""
        versions = {*_PYTHON.findall(self.path), *_PYTHON.findall(other.path)}
        return len(versions) < 2 and not any(site.is_isolated or site.is_wheel for site in (self, other))

    @cached_property
    def binaries(self) -> Mapping[str, Linkage]:
        return {path: clue for path, clue in self.clues.items() if isinstance(clue, Linkage)}

    @cached_property
    def records(self) -> Mapping[Distribution, InstallRecord]:
        return {
            Distribution(match[1].replace("_", "-").lower(), match[2]): clue
            for path, clue in self.clues.items()
            if isinstance(clue, InstallRecord) and (match := _RECORD.fullmatch(path))
        }

    def distribution(self, name: str) -> Distribution | None:
        return next((each for each in self.records if each.name == name), None)

    def owner(self, path: str) -> Distribution:
        """The distribution that installed a library, or else its top-level package. If several did, size decides."""
        size = str(self.binaries[path].size) if path in self.binaries else ""
        owners = self.owners.get(path) or [Distribution(_top_level(path))]
        return next((each for each in owners[1:] if self.records[each].sizes[path] == size), owners[0])

    @cached_property
    def owners(self) -> Mapping[str, Sequence[Distribution]]:
        """The distributions that list each library."""
        owners = defaultdict(list)
        for owner, record in self.records.items():
            for path in record.hashes:
                owners[path].append(owner)
        return dict(owners)

    def packages(self) -> Iterator[NativePackage]:
        binaries: dict[str, dict[str, Linkage]] = defaultdict(dict)
        for path, linkage in self.binaries.items():
            if "/" in path or linkage.is_module:
                binaries[_top_level(path)][path] = linkage
        for name in filter(str.isidentifier, sorted(binaries)):
            init = self.clues.get(f"{name}/__init__.py")
            yield NativePackage(name, binaries[name], init if isinstance(init, PackageInit) else None)


def _top_level(path: str) -> str:
    return path.partition("/" if "/" in path else ".")[0]


def find_site_packages(clues: Mapping[str, Clue]) -> list[SitePackages]:
    """Find the site-packages folders and wheels. If distributions are installed at the top, that is the only one."""
    has_top = any(_RECORD.fullmatch(path) for path in clues)
    sites: dict[str, SitePackages] = {}
    for path in sorted(clues):
        match = None if has_top else _SITE_FOLDER.match(path)
        if not (has_top or match):
            continue
        folder = match[0] if match else ""
        if egg := _EGG.match(path, len(folder)):
            folder += egg[0]
        if folder not in sites:
            site = sites[folder] = SitePackages(folder)
            site.is_isolated = isinstance(clues.get(f"{site.prefix}pyvenv.cfg"), IsolatedVenv)
        sites[folder].clues[path[len(folder) :]] = clues[path]
    return [site for site in sites.values() if not roles.is_in_package_cache(site.path)]
