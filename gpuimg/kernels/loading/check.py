"""The load check: which packages among some files would fail to import, and how much each failure matters."""

from __future__ import annotations

import posixpath
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import filterfalse

from gpuimg.kernels import roles
from gpuimg.kernels.linkage import TORCH, is_shared_library
from gpuimg.kernels.loading import advice
from gpuimg.kernels.loading.loader import DynamicLoader, LoadAttempt
from gpuimg.kernels.loading.packages import Distribution, NativePackage, SitePackages, find_site_packages
from gpuimg.kernels.loading.system import ImageFiles
from gpuimg.kernels.report import GRAVEST_FIRST, LoadEffect, LoadFault, Loading, escaped

_ON_EVERY_SYSTEM = re.compile(r"lib(c|m|dl|rt|util|pthread|gcc_s|stdc\+\+)\.so")


def check_loading(files: ImageFiles, with_gpu_code: Collection[str]) -> Loading:
    """Check every Python environment. `with_gpu_code`, the libraries with kernels, shows which is the app's."""
    sites = [site for site in find_site_packages(files.clues) if site.binaries]
    checks = [_SiteCheck(files, site, sites) for site in sites]
    apps = [check for check in checks if check.holds_an_app(with_gpu_code)]
    apps = apps or [check for check in checks if not check.site.is_system_folder] or checks
    # As with kernels, an image is not refused if one of its environments works.
    every_app_fails = all(check.fails for check in apps if not check.is_add_on)
    is_broken = every_app_fails or any(check.fails for check in apps if check.is_add_on)
    faults = [
        _at_most("unused" if check not in apps else "fails" if is_broken else "degrades", fault)
        for check in checks
        for fault in check.faults
    ]
    return Loading(
        packages=sum(len(check.packages) for check in checks),
        faults=tuple(sorted(faults, key=lambda fault: GRAVEST_FIRST.index(fault.effect))),
        needs=tuple(sorted({escaped(need) for check in checks for need in check.needs()})),
    )


def _at_most(effect: LoadEffect, fault: LoadFault) -> LoadFault:
    return replace(fault, effect=max(effect, fault.effect, key=GRAVEST_FIRST.index))


class _SiteCheck:
    """The check of one folder of packages."""

    def __init__(self, files: ImageFiles, site: SitePackages, every_site: Sequence[SitePackages]) -> None:
        self._files = files
        self.site = site
        self._visible = [site, *(other for other in every_site if other is not site and site.sees(other))]
        self._loader = DynamicLoader(files, self._visible)
        self._cpu = Counter(linkage.cpu for linkage in site.binaries.values()).most_common(1)[0][0]
        self._has_system = files.has_system(self._cpu) and not site.is_wheel
        self.packages = list(site.packages())

    def holds_an_app(self, with_gpu_code: Collection[str]) -> bool:
        paths = (self.site.path + path for path in self.site.binaries)
        return self._has_own_torch or self.is_add_on or any(path in with_gpu_code for path in paths)

    @cached_property
    def is_add_on(self) -> bool:
        """Whether it extends the torch of another folder, as a user's own site-packages does."""
        links_torch = any(linkage.links_torch for linkage in self.site.binaries.values())
        return links_torch and bool(self._loader.torch) and not self._has_own_torch

    @cached_property
    def faults(self) -> list[LoadFault]:
        found = {package.name: self._fault_of(package) for package in self.packages}
        # A distribution may ship an extra as a package of its own, as nixl does with nixl_ep.
        sound = {
            self._owner_of(package) for package in self.packages if package.is_for_python and not found[package.name]
        }
        faults = [
            _at_most("unused", fault) if fault.package in sound and name != fault.package.replace("-", "_") else fault
            for name, fault in found.items()
            if fault
        ]
        return [*faults, *self._clashes()]

    @property
    def fails(self) -> bool:
        return any(fault.effect == "fails" for fault in self.faults)

    def needs(self) -> Iterator[str]:
        """The libraries and versions that its packages need from the system, if the system's files are unknown."""
        if self._has_system:
            return
        for package in self.packages:
            for path in package.entries:
                yield from filterfalse(_ON_EVERY_SYSTEM.match, self._loader.load(path).libraries)
        yield from advice.newest_system_versions(self.site.binaries.values())

    @cached_property
    def _has_own_torch(self) -> bool:
        return any(path.startswith("torch/_C.") for path in self.site.binaries)

    def _owner_of(self, package: NativePackage) -> str:
        return self.site.owner(next(iter(package.binaries))).name

    def _fault_of(self, package: NativePackage) -> LoadFault | None:
        """A package's most severe fault, reported for the largest binary that has it."""
        attempts = {path: self._attempt(path) for path in package.entries if self._is_judged(package, path)}
        failed = [
            path
            for path in attempts
            if all(attempts[build].fails for build in attempts.keys() & package.builds_of(path))
        ]
        if not failed:
            return None
        essential = package.essential(failed)
        effects = {path: self._effect(package, path, attempts[path], is_essential=path in essential) for path in failed}
        effect = min(effects.values(), key=GRAVEST_FIRST.index)
        gravest = [path for path in failed if effects[path] == effect]
        path = max(gravest, key=lambda path: (path in essential, package.binaries[path].size))
        owner = self.site.owner(path)
        remedy = self._adviser.explain(owner, attempts[path], self._elsewhere(attempts[path]))
        lacking = {name for each in gravest for name in attempts[each].libraries}
        return self._fault(effect, owner, path, remedy, package.import_that_loads(path), lacking)

    def _is_judged(self, package: NativePackage, path: str) -> bool:
        linkage = package.binaries[path]
        if linkage.cpu != self._cpu or any(name.startswith("libc.musl") for name in linkage.needed):
            return False  # A wheel may hold binaries for several systems.
        # A torch that is installed for development lies outside site-packages.
        is_torch_outside = not self._loader.torch and self.site.distribution("torch") and package.name != "torch"
        return not (linkage.links_torch and is_torch_outside)

    def _attempt(self, path: str) -> LoadAttempt:
        attempt = self._loader.load(path)
        if self._has_system:
            return attempt
        # The unknown system may provide any library, except one that the installed torch lacks.
        of_torch = [name for name in attempt.libraries if self._loader.torch and re.match(TORCH.libraries, name)]
        return replace(attempt, libraries=of_torch)

    def _effect(self, package: NativePackage, path: str, attempt: LoadAttempt, *, is_essential: bool) -> LoadEffect:
        # A library may be absent by design. A symbol or a version never is.
        is_mismatched = bool(attempt.symbols or (attempt.versions and not attempt.libraries))
        is_for_another_torch = any(each.family is TORCH for each in attempt.symbols)
        is_import_at_stake = is_essential or (is_for_another_torch and package.is_always_usable(path))
        if is_import_at_stake and package.import_that_loads(path):
            return "fails" if self._is_certain(attempt) else "degrades"
        linkage = package.binaries[path]
        if is_essential and linkage.links_torch and self._loader.torch:
            return "degrades"
        return "degrades" if is_mismatched and linkage.is_for_python and package.is_always_usable(path) else "unused"

    def _is_certain(self, attempt: LoadAttempt) -> bool:
        """Whether a failed load is certain to fail at run time too.

        It is not if the library exists off the loader's path, which an entry point may extend, or if a Python that is
        not isolated may find torch in another folder.
        """
        if not self._loader.torch and any(re.match(TORCH.libraries, name) for name in attempt.libraries):
            return self.site.is_isolated
        return bool(attempt.versions or attempt.symbols or set(attempt.libraries) - self._elsewhere(attempt).keys())

    def _elsewhere(self, attempt: LoadAttempt) -> dict[str, str]:
        """The folder of each missing library that exists off the loader's path, outside any site-packages."""
        return {name: self._loose_libraries[name] for name in attempt.libraries if name in self._loose_libraries}

    @cached_property
    def _loose_libraries(self) -> Mapping[str, str]:
        paths = (path for path in sorted(self._files.clues) if is_shared_library(path) and "-packages/" not in path)
        return {
            posixpath.basename(path): posixpath.dirname(self._files.top + path)
            for path in paths
            if not roles.is_in_package_cache(path) and self._files.library(self._files.top + path)
        }

    def _clashes(self) -> Iterator[LoadFault]:
        """One fault for each set of distributions that install different libraries under one path."""
        site = self.site
        paths = {
            tuple(owners): path
            for path, owners in sorted(site.owners.items(), reverse=True)
            if len({owner.name for owner in owners}) > 1
            and len({site.records[owner].hashes[path] for owner in owners}) > 1
        }
        for owners, path in paths.items():
            yield self._fault("degrades", site.owner(path), path, advice.clash(owners, path))

    @cached_property
    def _adviser(self) -> advice.Adviser:
        return advice.Adviser(self._visible, self._files.top, self._loader.torch)

    def _fault(
        self,
        effect: LoadEffect,
        owner: Distribution,
        path: str,
        remedy: advice.Remedy,
        module: str = "",
        lacking: Collection[str] = (),
    ) -> LoadFault:
        texts = map(escaped, (owner.name, module, self.site.path + path, remedy.cause, remedy.fix))
        package, module, path, cause, fix = texts
        return LoadFault(effect, package, module, path, cause, fix, tuple(sorted(map(escaped, lacking))))
