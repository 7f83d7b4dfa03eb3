#!/usr/bin/env python3
"""Make a build stage look like a machine with one GPU of each arch in TORCH_CUDA_ARCH_LIST.

Run as a script, it puts nvcc.py in front of nvcc, adds an nvidia-smi, and has each later Python import this file.
"""

from __future__ import annotations

import inspect
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Callable
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import SimpleNamespace
from typing import Any

NAME = "NVIDIA GPU"
NVIDIA_SMI = """#!/bin/sh
case "$*" in
    *=compute_cap\\ *noheader*) printf '%s\\n' {capabilities} ;;
    *=compute_cap\\ *) printf '%s\\n' compute_cap {capabilities} ;;
    *) echo "NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver."; exit 9 ;;
esac
"""


def capabilities_of(archs: str) -> list[tuple[int, int]]:
    """Return the archs, oldest first, so that what a build enables for its first GPU compiles for all."""
    return sorted({(int(major), int(minor)) for major, minor in re.findall(r"(\d+)\.(\d)", archs)})


def install(archs: str) -> None:
    site = Path(sysconfig.get_path("purelib"))
    shutil.copy(__file__, site)
    (site / "pretend_gpus.pth").write_text(f"import pretend_gpus; pretend_gpus.TorchPatcher({archs!r}).register()\n")

    folders = [folder for folder in os.get_exec_path() if "ccache" not in folder]
    nvcc = Path(shutil.which("nvcc", path=os.pathsep.join(folders)) or sys.exit("error: there is no nvcc")).resolve()
    rewriter = shutil.copy(Path(__file__).with_name("nvcc.py"), nvcc.parent)
    real = nvcc.rename(nvcc.with_name("nvcc.real"))
    # ccache knows a compiler by its content, so that must tell the release as well as the archs.
    release = subprocess.check_output([real, "--version"], text=True).split("\n")
    command = shlex.join([sys.executable, "-I", "-S", str(rewriter), str(real), archs])
    write_program(nvcc, f'#!/bin/sh\n# {" ".join(release)}\nexec {command} "$@"\n')

    capabilities = " ".join(f"{major}.{minor}" for major, minor in capabilities_of(archs))
    write_program(nvcc.with_name("nvidia-smi"), NVIDIA_SMI.format(capabilities=capabilities))


def write_program(path: Path, text: str) -> None:
    path.write_text(text)
    path.chmod(0o755)


class TorchPatcher:
    """An import hook that changes two of torch's modules as they load."""

    def __init__(self, archs: str) -> None:
        self.capabilities = capabilities_of(archs)

    def register(self) -> None:
        sys.meta_path.insert(0, self)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        patch = {"torch.cuda": self.add_gpus, "torch.utils.cpp_extension": drop_older_standards}.get(name)
        spec = PathFinder.find_spec(name, path) if patch else None
        if patch and spec and spec.loader:
            load = spec.loader.exec_module

            def load_and_patch(module: Any) -> None:
                load(module)
                patch(module)

            spec.loader.exec_module = load_and_patch  # type: ignore[method-assign]
        return spec

    def add_gpus(self, cuda: Any) -> None:
        def capability(device: Any = None) -> tuple[int, int]:
            index = str(device).rpartition(":")[2]
            return self.capabilities[int(index) if index.isdigit() else 0]

        def properties(device: Any = None) -> SimpleNamespace:
            major, minor = capability(device)
            return SimpleNamespace(name=NAME, major=major, minor=minor)

        answers: dict[str, Callable[..., object]] = {
            "current_device": lambda: 0,
            "device_count": lambda: len(self.capabilities),
            "get_arch_list": lambda: [f"sm_{major}{minor}" for major, minor in self.capabilities],
            "get_device_capability": capability,
            "get_device_name": lambda *_, **__: NAME,
            "get_device_properties": properties,
            "init": lambda: None,
            "is_available": lambda: True,
            "is_bf16_supported": lambda *_, **__: capability() >= (8, 0),
        }
        for name, answer in answers.items():
            if hasattr(cuda, name):
                setattr(cuda, name, for_all_but_torch(answer, getattr(cuda, name)))


def for_all_but_torch(answer: Callable[..., object], truth: Callable[..., object]) -> Callable[..., object]:
    """Give callers `answer`, but torch itself the truth: it would go on to call the driver."""

    def ask(*args: object, **options: object) -> object:
        caller = sys._getframe(1).f_globals.get("__name__", "")
        return (truth if caller.partition(".")[0] == "torch" else answer)(*args, **options)

    return ask


def drop_older_standards(cpp_extension: Any) -> None:
    """Drop a -std flag that is too old for torch's headers. Without one, torch passes the one that they need."""
    builder = cpp_extension.BuildExtension
    needed = max(re.findall(r"c\+\+(\d\d)", inspect.getsource(builder)), default="")
    build = builder.build_extensions

    def is_older(flag: str) -> bool:
        standard = re.fullmatch(r"--?std=(?:c|gnu)\+\+(\d\d)", flag)
        return bool(standard and standard[1] < needed)

    def build_extensions(self: Any) -> None:
        for extension in self.extensions:
            given = extension.extra_compile_args
            for flags in filter(None, given.values() if isinstance(given, dict) else [given]):
                if any(map(is_older, flags)):
                    flags[:] = [flag for flag in flags if not is_older(flag)]
        build(self)

    builder.build_extensions = build_extensions


if __name__ == "__main__":
    install(os.environ["TORCH_CUDA_ARCH_LIST"])
