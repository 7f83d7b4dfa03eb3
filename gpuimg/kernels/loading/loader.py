"""Simulating how glibc's dynamic loader resolves a binary's dependencies in a Python process."""

from __future__ import annotations

import posixpath
import re
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from gpuimg.kernels.linkage import FAMILIES, SymbolFamily
from gpuimg.kernels.loading.packages import SitePackages
from gpuimg.kernels.loading.system import ImageFiles, SharedLibrary

# Assumed present: the driver's libraries, which the container toolkit mounts, and libpython and the loader itself.
_ALWAYS_PRESENT = re.compile(
    r"lib(cuda|cudadebugger|nvcuvid|nvoptix|nvcudla|dxcore)\.so|libnvidia-|lib\w+_nvidia\."
    r"|libnv(rm|dla|buf|os\.|sci|media)|libpython3|ld-linux|ld64\.so"
)
_ORIGIN = re.compile(r"\$ORIGIN\b|\$\{ORIGIN\}")


class LackingVersion(NamedTuple):
    version: str
    library: SharedLibrary  # the one that does not define it


class LackingSymbol(NamedTuple):
    symbol: str
    family: SymbolFamily
    library: SharedLibrary  # the one of that family that was loaded


@dataclass
class LoadAttempt:
    """The result of loading one binary: what was loaded, and the missing libraries, versions and symbols."""

    loaded: dict[str, SharedLibrary]  # by each name that the loader knows it by
    libraries: list[str] = field(default_factory=list)
    versions: list[LackingVersion] = field(default_factory=list)
    symbols: list[LackingSymbol] = field(default_factory=list)

    @property
    def fails(self) -> bool:
        return bool(self.libraries or self.versions or self.symbols)


class DynamicLoader:
    """The dynamic loader of a Python that has these `sites` on its path, its own first."""

    def __init__(self, files: ImageFiles, sites: Sequence[SitePackages]) -> None:
        self._files = files
        self._sites = sites

    @cached_property
    def torch(self) -> Mapping[str, SharedLibrary]:
        """The libraries that `import torch` loads. Its extensions rely on that, and have no rpath to them."""
        for site in self._sites:
            entries = [path for path in site.binaries if re.fullmatch(r"torch/(_C\.[^/]+|lib/libtorch\.so)", path)]
            loaded: dict[str, SharedLibrary] = {}
            for path in entries:
                loaded = self._load(self._binary(site, path), loaded).loaded
            if loaded:
                return loaded
        return {}

    def load(self, path: str) -> LoadAttempt:
        """Load a binary of the first site, given by its path in there."""
        binary = self._binary(self._sites[0], path)
        follows_torch = binary.linkage.links_torch and not path.startswith("torch/")
        return self._load(binary, self.torch if follows_torch else {})

    def _binary(self, site: SitePackages, path: str) -> SharedLibrary:
        return SharedLibrary(self._files.top + site.path + path, site.binaries[path])

    def _load(self, binary: SharedLibrary, already: Mapping[str, SharedLibrary]) -> LoadAttempt:
        attempt = LoadAttempt({binary.linkage.soname or binary.path: binary, **already})
        pending: deque[tuple[SharedLibrary, Sequence[str]]] = deque([(binary, ())])
        added = []
        while pending:
            library, inherited = pending.popleft()
            added.append(library)
            rpath = [*_folders(library, library.linkage.rpath), *inherited]
            for name in library.linkage.needed:
                if name in attempt.loaded or name in attempt.libraries or _ALWAYS_PRESENT.match(name):
                    continue
                if found := self._find(name, library, rpath):
                    attempt.loaded[name] = found
                    attempt.loaded.setdefault(found.linkage.soname or name, found)
                    pending.append((found, rpath))
                else:
                    attempt.libraries.append(name)
        for library in added:
            attempt.versions += _lacking_versions(library, attempt.loaded)
            attempt.symbols += self._lacking_symbols(library, attempt)
        return attempt

    def _find(self, name: str, user: SharedLibrary, rpath: Sequence[str]) -> SharedLibrary | None:
        files = self._files
        cpu = user.linkage.cpu
        if "/" in name:
            return next(filter(None, map(files.library, _folders(user, [name]))), None)
        runpath = _folders(user, user.linkage.runpath)
        named = [*files.library_path, *runpath] if runpath else [*rpath, *self._python_rpath, *files.library_path]
        # Packages preload libraries from other packages, and prefer NVIDIA's wheels to the system's copies.
        in_packages = self._in_packages.get((name, cpu))
        preferred = in_packages if in_packages and "/nvidia/" in in_packages.path else None
        return (
            files.find(name, named, cpu)
            or preferred
            or files.find(name, [*self._python_rpath, *files.system_folders], cpu)
            or in_packages
        )

    @cached_property
    def _python_rpath(self) -> Sequence[str]:
        """The interpreter's own search path. A conda Python looks in its environment's `lib`, even through a venv."""
        prefix = self._sites[0].prefix
        if prefix is None:
            return []
        root = self._files.top + prefix
        python = self._files.real_path(f"{root}bin/python")
        folders = [f"{root}lib", posixpath.normpath(f"{python}/../../lib")]
        return [folder for folder in dict.fromkeys(folders) if folder not in self._files.system_folders]

    @cached_property
    def _in_packages(self) -> Mapping[tuple[str, str], SharedLibrary]:
        """Every library that a package holds, by its names and CPU."""
        libraries: dict[tuple[str, str], SharedLibrary] = {}
        for site in self._sites:
            for path in sorted(site.binaries, key=lambda path: not path.startswith("nvidia/")):
                library = self._binary(site, path)
                for name in filter(None, [library.name, library.linkage.soname]):
                    libraries.setdefault((name, library.linkage.cpu), library)
        return libraries

    def _lacking_symbols(self, user: SharedLibrary, attempt: LoadAttempt) -> Iterator[LackingSymbol]:
        if not user.linkage.imports:
            return
        providers = [library.linkage for library in set(attempt.loaded.values()) if library.linkage.exports]
        undefined = [symbol for symbol in user.linkage.imports if not any(each.defines(symbol) for each in providers)]
        for family in FAMILIES:
            members = [library for name, library in attempt.loaded.items() if re.match(family.libraries, name)]
            is_whole = not any(re.match(family.libraries, name) for name in attempt.libraries)
            if is_whole and any(member.linkage.exports for member in members):
                for symbol in undefined:
                    if re.match(family.symbols, symbol) and not self._is_in_own_package(symbol, user):
                        yield LackingSymbol(symbol, family, members[0])

    def _is_in_own_package(self, symbol: str, user: SharedLibrary) -> bool:
        """Whether another library of the same package defines the symbol. The package may load that one globally."""
        site = self._sites[0]
        package = user.path[len(self._files.top + site.path) :].partition("/")[0]
        siblings = (linkage for path, linkage in site.binaries.items() if path.startswith(f"{package}/"))
        return any(linkage.links_torch and linkage.defines(symbol) for linkage in siblings)


def _folders(library: SharedLibrary, search_path: Iterable[str]) -> list[str]:
    origin = posixpath.dirname(library.path)
    folders = (_ORIGIN.sub(lambda _: origin, folder) for folder in search_path)
    return [folder for folder in folders if folder.startswith("/")]


def _lacking_versions(user: SharedLibrary, loaded: Mapping[str, SharedLibrary]) -> Iterator[LackingVersion]:
    for name, versions in user.linkage.needed_versions.items():
        provider = loaded.get(name)
        if provider and provider.linkage.versions:  # Of a library with no versions at all, the loader only warns.
            yield from (LackingVersion(each, provider) for each in versions if each not in provider.linkage.versions)
