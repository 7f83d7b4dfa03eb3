"""The result of an inspection, and its stored form. It holds no verdict, so new rules apply to stored reports too."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, Literal, Tuple  # noqa: UP035

from gpuimg.cuda.arch import Arch
from gpuimg.errors import GpuimgError

FORMAT_VERSION = 1
_CODE = re.compile(r"(sm|compute|lto)_([1-9][0-9]{1,2}[af]?)")

# What one source file was compiled to, such as ("compute_86", "sm_80", "sm_86").
Unit = Tuple[str, ...]  # noqa: UP006  (Python 3.8)
LoadEffect = Literal[
    "fails",  # the import raises
    "degrades",  # the import works without some of the package, or may fail
    "unused",  # the binary is loaded only on demand, or belongs to another environment than the app's
]
GRAVEST_FIRST: tuple[LoadEffect, ...] = ("fails", "degrades", "unused")


class DamagedError(Exception):
    """A binary or archive is corrupt. The message follows its name: "is cut short"."""


def escaped(name: str) -> str:
    """Escape the control characters in a name from an untrusted archive."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in name)


def split_code(code: str) -> tuple[str, Arch]:
    """The kind and arch in a name like `sm_86`, `compute_90a` or `lto_80`."""
    match = _CODE.fullmatch(code)
    if not match:
        raise ValueError(f"{code!r} names no GPU code")
    return match[1], Arch.parse(match[2])


@dataclass(frozen=True)
class Library:
    """A binary that holds GPU code."""

    path: str
    units: Mapping[Unit, int]  # how many source files were compiled to each set of targets
    stubs: Mapping[Unit, int]  # the same for those with no kernel in them, which linkers add
    sizes: Mapping[str, int]  # bytes, by target
    cpu: str = ""  # amd64 or arm64
    cuda: int | None = None  # the major version of the CUDA runtime that it links, dynamically or not
    ptx: tuple[int, int] | None = None  # the newest PTX ISA in it
    links_torch: bool = True

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def import_path(self) -> str:
        """Its path from site-packages or the top of its wheel, if it lies in one."""
        return re.split(r"-packages/|\.whl/", self.path)[-1]

    @cached_property
    def kernels(self) -> dict[str, int]:
        """How many cubins and PTX files it holds, by target, as cuobjdump counts them."""
        counts: Counter[str] = Counter()
        for unit, count in (*self.units.items(), *self.stubs.items()):
            for code in unit:
                counts[code] += count
        in_order = sorted(counts, key=lambda code: (not code.startswith("sm_"), split_code(code)))
        return {code: counts[code] for code in in_order}


@dataclass(frozen=True)
class Skipped:
    path: str
    reason: str  # goes after the path: "is cut short"

    def __str__(self) -> str:
        return f"{self.path} {self.reason}"


@dataclass(frozen=True)
class LoadFault:
    """Why a binary of a Python package does not load."""

    effect: LoadEffect
    package: str  # as pip knows it
    module: str  # the one whose import loads the binary, if any does
    path: str
    cause: str
    fix: str
    lacking: tuple[str, ...] = ()  # the libraries that the loader does not find

    def __str__(self) -> str:
        return f"`import {self.module}` fails: {self.cause}" if self.effect == "fails" else self.cause

    @classmethod
    def restore(cls, stored: Mapping[str, Any]) -> LoadFault:
        effect = GRAVEST_FIRST[GRAVEST_FIRST.index(stored["effect"])]
        package, module, path, cause, fix = (
            escaped(stored[key]) for key in ("package", "module", "path", "cause", "fix")
        )
        return cls(effect, package, module, path, cause, fix, tuple(map(escaped, stored["lacking"])))


@dataclass(frozen=True)
class Loading:
    """The result of the load check."""

    packages: int = 0  # how many with binaries were judged
    faults: tuple[LoadFault, ...] = ()  # the gravest first
    needs: tuple[str, ...] = ()  # the libraries and versions needed from a system that was not inspected

    @property
    def fails(self) -> bool:
        return any(fault.effect == "fails" for fault in self.faults)

    def to_json(self) -> dict[str, Any]:
        faults = [{**asdict(fault), "lacking": list(fault.lacking)} for fault in self.faults]
        return {"packages": self.packages, "faults": faults, "needs": list(self.needs)}

    @classmethod
    def restore(cls, stored: Mapping[str, Any]) -> Loading:
        faults = tuple(map(LoadFault.restore, stored["faults"]))
        return cls(int(stored["packages"]), faults, tuple(map(escaped, stored["needs"])))


@dataclass(frozen=True)
class Report:
    libraries: tuple[Library, ...] = ()
    skipped: tuple[Skipped, ...] = ()
    compat_driver: str = ""  # the version of a forward-compatibility driver among the files
    loading: Loading = field(default_factory=Loading)
    cpu_torch: str = ""  # the path of libtorch_cpu.so in a torch that was built without CUDA

    @property
    def has_kernels_to_judge(self) -> bool:
        return bool(self.libraries or self.skipped or self.cpu_torch)

    def to_text(self) -> str:
        """One line of JSON, for a label or a cache."""
        return json.dumps(self.to_json(), separators=(",", ":"))

    def to_json(self) -> dict[str, Any]:
        return {
            "version": FORMAT_VERSION,
            "libraries": [store_library(library) for library in self.libraries],
            "skipped": [[entry.path, entry.reason] for entry in self.skipped],
            "compat_driver": self.compat_driver,
            "loading": self.loading.to_json(),
            "cpu_torch": self.cpu_torch,
        }

    @classmethod
    def from_text(cls, text: str) -> Report:
        try:
            stored = json.loads(text)
            if stored["version"] > FORMAT_VERSION:
                problem = f"This record of kernels has format {stored['version']}, from a newer gpuimg."
                raise GpuimgError(problem, "Upgrade gpuimg.")
            return cls(
                tuple(map(restore_library, stored["libraries"])),
                tuple(Skipped(escaped(path), escaped(reason)) for path, reason in stored["skipped"]),
                re.sub(r"[^0-9.]", "", stored["compat_driver"]),
                Loading.restore(stored["loading"]) if "loading" in stored else Loading(),
                escaped(stored.get("cpu_torch", "")),
            )
        except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError) as error:
            raise GpuimgError(f"This record of kernels is damaged: {error}.", "Build the image again.") from error


def store_library(library: Library) -> dict[str, Any]:
    return {
        "path": library.path,
        "units": {" ".join(unit): count for unit, count in library.units.items()},
        "stubs": {" ".join(unit): count for unit, count in library.stubs.items()},
        "sizes": library.sizes,
        "cpu": library.cpu,
        "cuda": library.cuda,
        "ptx": library.ptx,
        "links_torch": library.links_torch,
    }


def restore_library(stored: Mapping[str, Any]) -> Library:
    def counts(key: str) -> dict[Unit, int]:
        return {tuple(unit.split()): int(count) for unit, count in stored[key].items()}

    library = Library(
        escaped(stored["path"]),
        counts("units"),
        counts("stubs"),
        {code: int(size) for code, size in stored["sizes"].items()},
        str(stored["cpu"]),
        int(stored["cuda"]) if stored["cuda"] else None,
        (int(stored["ptx"][0]), int(stored["ptx"][1])) if stored["ptx"] else None,
        bool(stored.get("links_torch", True)),
    )
    if library.kernels.keys() != library.sizes.keys():
        raise ValueError(f"the sizes of {library.path} do not match its code")
    return library
