"""Calling BuildKit or Podman's builder. The API's client has neither, so this goes through their programs."""

import os
import re
import signal
import subprocess
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from gpuimg.engine.client import Engine
from gpuimg.engine.records import Kind
from gpuimg.errors import GpuimgError, InputError

_CANCEL_SECONDS = 30


@dataclass(frozen=True)
class BuildCall:
    context: Path
    folders: Mapping[str, Path] = field(default_factory=dict)  # each takes the place of the stage of its name
    secrets: Sequence[str] = ()
    platform: str = ""
    network: str = ""
    builder: str = ""
    cache_from: Sequence[str] = ()
    cache_to: Sequence[str] = ()
    attestations: Sequence[str] = ()  # sbom, provenance
    tags: Sequence[str] = ()
    labels: Mapping[str, str] = field(default_factory=dict)
    push: bool = False
    dockerfile: Path | None = None  # in place of the context's own
    target: str = ""  # in place of the last stage
    export: Path | None = None  # a folder to write the stage's files to

    def arguments(self, kind: Kind) -> list[str]:
        """What follows `docker` or `podman`."""
        options = [
            *(("--build-context", f"{stage}={folder}") for stage, folder in self.folders.items()),
            *(("--secret", secret) for secret in self.secrets),
            *(("--tag", tag) for tag in self.tags),
            *(("--label", f"{name}={value}") for name, value in self.labels.items()),
            ("--platform", self.platform),
            ("--network", self.network),
            ("--file", str(self.dockerfile or "")),
            ("--target", self.target),
        ]
        if self.export:
            destination = f"dest={self.export}"
            csv = f'"{destination.replace(chr(34), chr(34) * 2)}"' if re.search('[,"]', destination) else destination
            options.append(("--output", f"type=local,{csv}"))
        start = self._for_buildx() if kind == "docker" else self._for_podman()
        return [*start, *(word for option in options if option[1] for word in option), str(self.context)]

    def _for_buildx(self) -> list[str]:
        def cache(place: str, more: str = "") -> str:
            return place if "=" in place else f"type=registry,ref={place}{more}"

        return [
            *("buildx", "build"),
            *([f"--builder={self.builder}"] if self.builder else []),
            *(["--allow=network.host"] if self.builder and self.network == "host" else []),
            *(f"--cache-from={cache(place)}" for place in self.cache_from),
            # By default only the final stage is exported, and the hours are spent in the others.
            *(f"--cache-to={cache(place, ',mode=max')}" for place in self.cache_to),
            *(f"--{kind}=true" for kind in self.attestations),
            *self._buildx_output(),
        ]

    def _buildx_output(self) -> list[str]:
        if self.export:
            return []
        if self.push:
            return ["--push"]
        return ["--load"] if self.tags else ["--output=type=cacheonly"]

    def _for_podman(self) -> list[str]:
        if only_buildx := ["builder"] * bool(self.builder) + list(self.attestations):
            raise InputError(f"Podman has no --{only_buildx[0]}.", "Leave it out, or build with Docker.")
        return [
            *("build", "--layers", "--format=docker"),
            *(f"--cache-from={place}" for place in self.cache_from),
            *(f"--cache-to={place}" for place in self.cache_to),
        ]


def check_builder(engine: Engine) -> None:
    if engine.kind == "docker" and _quietly(engine, "buildx", "version").returncode:
        raise GpuimgError(
            "Docker has no buildx plugin here.", "Install docker-buildx-plugin, or Debian's docker-buildx."
        )


def run_build(engine: Engine, call: BuildCall, on_line: Callable[[str], object]) -> bool:
    """Whether it succeeded. On Ctrl-C the builder is given time to stop, which keeps its caches."""
    if call.push and engine.kind == "podman":
        return all(_stream(engine.command("push", tag), on_line) for tag in call.tags)
    plain = ["--progress=plain"] if engine.kind == "docker" else []
    return _stream(engine.command(*call.arguments(engine.kind), *plain), on_line)


def untag(engine: Engine, tag: str) -> None:
    _quietly(engine, "rmi", "--no-prune", tag)


def _quietly(engine: Engine, *args: str) -> "subprocess.CompletedProcess[bytes]":
    return subprocess.run(engine.command(*args), capture_output=True, check=False)


def _stream(command: list[str], on_line: Callable[[str], object]) -> bool:
    pipe, merged, nothing = subprocess.PIPE, subprocess.STDOUT, subprocess.DEVNULL
    with subprocess.Popen(command, stdin=nothing, stdout=pipe, stderr=merged, start_new_session=True) as process:
        assert process.stdout
        try:
            for line in process.stdout:
                on_line(line.decode(errors="replace").rstrip())
            return process.wait() == 0
        finally:
            if process.poll() is None:
                # The docker program leaves it to the terminal to signal its plugin, so signal the whole group.
                os.killpg(process.pid, signal.SIGINT)
                try:
                    process.communicate(timeout=_CANCEL_SECONDS)
                except subprocess.TimeoutExpired:
                    os.killpg(process.pid, signal.SIGKILL)
