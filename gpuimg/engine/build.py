"""Running BuildKit or Podman's builder through their command lines, since the API client supports neither."""

import json
import math
import os
import re
import signal
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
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
    secret_texts: Mapping[str, str] = field(default_factory=dict, repr=False)  # more secrets, by their IDs
    platform: str = ""
    network: str = ""
    builder: str = ""
    cache_from: Sequence[str] = ()
    cache_to: Sequence[str] = ()
    attestations: Sequence[str] = ()  # sbom, provenance
    tags: Sequence[str] = ()
    labels: Mapping[str, str] = field(default_factory=dict)
    push: bool = False
    push_untagged: str = ""  # a repository, where only its digest will name the image
    dockerfile: Path | None = None  # in place of the context's own
    target: str = ""  # in place of the last stage
    export: Path | None = None  # a folder to write the stage's files to

    @property
    def variables(self) -> dict[str, str]:
        """The environment variables that carry `secret_texts` to the builder, so that no argument or file has them."""
        return {_variable_of(name): text for name, text in self.secret_texts.items()}

    def arguments(self, kind: Kind) -> list[str]:
        """The command-line arguments that follow `docker` or `podman`."""
        options = [
            *(("--build-context", f"{stage}={folder}") for stage, folder in self.folders.items()),
            *(("--secret", secret) for secret in self.secrets),
            *(("--secret", f"id={name},env={_variable_of(name)}") for name in self.secret_texts),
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
        if self.push_untagged:
            return [f"--output=type=image,name={self.push_untagged},push=true,push-by-digest=true"]
        if self.push:
            return ["--push"]
        return ["--load"] if self.tags else ["--output=type=cacheonly"]

    def _for_podman(self) -> list[str]:
        if only_buildx := ["builder"] if self.builder else self.attestations:
            raise InputError(f"Podman has no --{only_buildx[0]}.", "Leave it out, or build with Docker.")
        return [
            *("build", "--layers", "--format=docker"),
            *(f"--cache-from={place}" for place in self.cache_from),
            *(f"--cache-to={place}" for place in self.cache_to),
        ]


def _variable_of(secret: str) -> str:
    return "GPUIMG_SECRET_" + re.sub(r"\W", "_", secret.upper())


@dataclass(frozen=True)
class BuildOutcome:
    succeeded: bool
    digest: str = ""  # of what was pushed


def check_builder(engine: Engine) -> None:
    if engine.kind == "docker" and _run_captured(engine, "buildx", "version").returncode:
        raise GpuimgError(
            "Docker has no buildx plugin here.", "Install docker-buildx-plugin, or Debian's docker-buildx."
        )


def stores_images_in_engine(engine: Engine, builder: str) -> bool:
    """Whether a builder, or the current one, stores its images in an engine. Other builders must export them."""
    if engine.kind == "podman":
        return True
    done = _run_captured(engine, "buildx", "inspect", f"--builder={builder}")
    if done.returncode:
        raise InputError(f"Cannot use the builder {builder}: {_last_error_line(done)}", "See: docker buildx ls")
    return bool(re.search(r"^Driver: +docker$", done.stdout, re.MULTILINE))


@contextmanager
def engine_behind(builder: str, engine: Engine) -> Iterator[Engine]:
    """Yield the engine to build with. If `builder` names a Docker context, switch to it, as buildx requires."""
    named = engine.kind == "docker" and builder not in ("", "default")
    if not named or _run_captured(engine, "context", "inspect", "--", builder).returncode:
        yield engine
        return
    before = dict(os.environ)
    os.environ.pop("DOCKER_HOST", None)
    os.environ["DOCKER_CONTEXT"] = builder
    try:
        yield Engine.connect()
    finally:
        os.environ.clear()
        os.environ.update(before)


def run_build(
    engine: Engine, call: BuildCall, on_line: Callable[[str], object], seconds: float = math.inf
) -> BuildOutcome:
    """Run a build or a push. After `seconds`, or on Ctrl-C, the builder is stopped gently, so it keeps its caches."""
    with tempfile.TemporaryDirectory() as folder:
        record = Path(folder, "record")
        if engine.kind == "docker":
            commands = [[*call.arguments("docker"), "--progress=plain", f"--metadata-file={record}"]]
        elif call.push:
            commands = [["push", f"--digestfile={record}", tag] for tag in call.tags]
        else:
            commands = [call.arguments("podman")]
        if not all(_stream(engine.command(*command), call.variables, on_line, seconds) for command in commands):
            return BuildOutcome(succeeded=False)
        if not (call.push or call.push_untagged):
            return BuildOutcome(succeeded=True)
        text = record.read_text()
    digest = json.loads(text).get("containerimage.digest", "") if engine.kind == "docker" else text.strip()
    return BuildOutcome(succeeded=True, digest=digest)


def join_images(engine: Engine, builder: str, images: Sequence[str], tags: Sequence[str]) -> None:
    """Tag pushed images, one for each platform, as one multi-platform image. No layer passes through this engine."""
    options = [f"--builder={builder}", *(f"--tag={tag}" for tag in tags)]
    done = _run_captured(engine, "buildx", "imagetools", "create", *options, *images)
    if done.returncode:
        fix = f"What was pushed is verified, and kept as {' and '.join(images)}. The same command goes on from there."
        raise GpuimgError(f"Cannot tag {tags[0]} in its registry: {_last_error_line(done)}", fix)


def untag(engine: Engine, tag: str) -> None:
    _run_captured(engine, "rmi", "--no-prune", tag)


def _run_captured(engine: Engine, *args: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(engine.command(*args), capture_output=True, text=True, errors="replace", check=False)


def _last_error_line(done: subprocess.CompletedProcess[str]) -> str:
    return done.stderr.strip().rpartition("\n")[2].removeprefix("ERROR: ")


def _stream(command: list[str], variables: Mapping[str, str], on_line: Callable[[str], object], seconds: float) -> bool:
    if seconds <= 0:
        return False
    with subprocess.Popen(
        command,
        env=os.environ | dict(variables),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    ) as process:
        assert process.stdout
        alarm = threading.Timer(min(seconds, threading.TIMEOUT_MAX), _cancel, [process, process.wait])
        alarm.start()
        try:
            for line in process.stdout:
                on_line(line.decode(errors="replace").rstrip())
            return process.wait() == 0
        finally:
            alarm.cancel()
            if process.poll() is None:
                _cancel(process, process.communicate)


def _cancel(process: subprocess.Popen[bytes], wait: Callable[..., object]) -> None:
    with suppress(ProcessLookupError):
        # The docker program leaves it to the terminal to signal its plugin, so signal the whole group.
        os.killpg(process.pid, signal.SIGINT)
        try:
            wait(timeout=_CANCEL_SECONDS)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
