"""One client for Docker and Podman.

Queries use Docker's API, which both serve. Whatever needs the user's terminal, registry logins or BuildKit uses the
engine's command-line program.
"""

import io
import math
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import IO, TYPE_CHECKING, Any

from gpuimg import labels
from gpuimg.engine.connection import NoEngineError, docker_library, open_api
from gpuimg.engine.gpu_access import GpuAccess
from gpuimg.engine.records import Container, DiskUse, Image, Kind, ListedContainer, Volume
from gpuimg.errors import GpuimgError, InputError
from gpuimg.signals import shell_exit_code

if TYPE_CHECKING:
    from docker import APIClient

__all__ = ["Container", "Engine", "Image", "NoEngineError"]

_CHECK_IT = "Check that the engine is running, then try again."
_PING_EVERY_SECONDS = 5
_SILENCE_SECONDS = 30  # An engine that answers no ping for so long is frozen.
_CREATE_SECONDS = 600  # It may copy the whole image.
_GRACE_SECONDS = 3
_ADDED = 1  # the kind of a change

LabelFilter = Mapping[str, str | None]  # None matches any value


def _filters(wanted: LabelFilter) -> dict[str, Any]:
    return {"label": [name if value is None else f"{name}={value}" for name, value in wanted.items()]} if wanted else {}


class _TarBody(io.RawIOBase):
    """A response's chunks as the stream that `tarfile` reads. A broken connection is a broken archive."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks

    def read(self, _size: int = -1, /) -> bytes:
        try:
            return next(self._chunks, b"")
        except OSError as error:
            raise tarfile.ReadError from error


class Engine:
    def __init__(self, api: "APIClient", host: str) -> None:
        self._api = api
        self.host = host
        with self._asking("its version"):
            version = api.version()
        self.version: str = version["Version"]
        self.api_version = tuple(map(int, version["ApiVersion"].split(".")))
        self.architecture: str = version["Arch"]  # of the CPU: amd64, arm64
        is_podman = any("Podman" in part["Name"] for part in version.get("Components") or ())
        self.kind: Kind = "podman" if is_podman else "docker"
        self.program: str = self.kind

    @classmethod
    def connect(cls, host: str = "") -> "Engine":
        """Connect to the engine at `host`, or else to the one that the user's `docker` or `podman` would reach."""
        return cls(*open_api(host))

    @classmethod
    def connect_if_any(cls) -> "Engine | None":
        try:
            return cls.connect()
        except NoEngineError:
            return None

    @property
    def remote(self) -> bool:
        """Whether its GPUs, ports and folders may be another machine's. Even a local TCP port can be a tunnel."""
        return bool(self.host) and not self.host.startswith(("unix://", "npipe://"))

    @cached_property
    def info(self) -> Mapping[str, Any]:
        """The answer to GET /info."""
        with self._asking("its settings"):
            info: Mapping[str, Any] = self._api.info()
        return info

    def command(self, *args: str) -> list[str]:
        """The argument list that runs the engine's own program against this engine."""
        if not shutil.which(self.program):
            raise NoEngineError(f"The {self.program} program is not on PATH.", f"Install the {self.program} client.")
        return [self.program, *(["--url", self.host] if self.kind == "podman" and self.host else []), *args]

    def check_answering(self, seconds: float = 5) -> None:
        with self._asking("a sign of life"):
            self._api.get(f"{self._api.base_url}/_ping", timeout=seconds)

    # Images

    def image(self, name: str) -> Image | None:
        """A local image, by tag or ID. Nothing is pulled."""
        if not name or name.startswith("-") or ".." in name or any(letter.isspace() for letter in name):
            raise InputError(f"{name!r} is not the name of an image.", "Write it like registry/name:tag.")
        with self._asking(f"the image {name}", may_be_gone=True):
            return Image.from_api(self._api.inspect_image(name))  # type: ignore[no-untyped-call]
        return None

    def images(self, with_labels: LabelFilter) -> list[Image]:
        """The local images that have these labels, newest first."""
        with self._asking("its images"):
            listed = self._api.images(filters=_filters(with_labels))
        newest_first = sorted(listed, key=lambda entry: entry["Created"], reverse=True)
        return [image for entry in newest_first if (image := self.image(entry["Id"]))]

    def pull(self, name: str) -> None:
        """Fetch an image, with the engine's own progress display on standard error."""
        done = subprocess.run(
            self.command("pull", name),
            stdin=subprocess.DEVNULL,
            stdout=sys.__stderr__,
            # Podman shows its progress on standard error, and Docker only its complaints.
            stderr=subprocess.PIPE if self.kind == "docker" else None,
            text=True,
            errors="replace",
            check=False,
        )
        if done.returncode:
            raise GpuimgError(
                f"Cannot pull {name}. {done.stderr or ''}".strip(),
                f"Check the name and the network; a private image needs `{self.program} login`.",
            )

    def tag(self, image: str, name: str) -> None:
        with self._asking(f"the name {name}"):
            self._api.tag(image, *docker_library().utils.parse_repository_tag(name))

    def remove_image(self, name: str) -> None:
        """Remove a tag, and the image with its last one. The engine refuses that if a container uses it."""
        with self._asking(f"the removal of {name}", may_be_gone=True):
            self._api.remove_image(name)

    @contextmanager
    def export(self, image: str) -> Iterator[IO[bytes]]:
        """A local image's files, as one tar stream. Nothing in the image is run."""
        name = f"gpuimg-export-{uuid.uuid4().hex[:12]}"
        own = {labels.FORMAT: labels.FORMAT_VERSION}
        try:
            with self._asking(f"the files of {image}"):
                self._api.create_container(image, name=name, entrypoint=["/never-run"], labels=own)
            with self.export_container(name, image) as files:
                yield files
        finally:
            with suppress(GpuimgError):
                self.remove(name, with_volumes=True)

    # Containers

    def create(self, arguments: Sequence[str], variables: Mapping[str, str]) -> str:
        """Create a container from the arguments of `docker create`, and return its ID.

        `variables` are passed in the program's environment, so that secrets stay out of its arguments.
        """
        done = self._run(["create", "--pull", "never", *arguments], variables, limit=_CREATE_SECONDS)
        if done.returncode:
            raise GpuimgError(f"The engine refused the container: {done.stderr.strip()}")
        return done.stdout.split()[-1]

    def run_to_end(self, arguments: Sequence[str]) -> str:
        """Run a short-lived container with `docker run --rm`, and return its output."""
        done = self._run(["run", "--rm", "--pull", "never", *arguments])
        if done.returncode:
            raise GpuimgError(done.stderr.strip() or "It failed.")
        return done.stdout

    def start(self, container: str) -> None:
        done = self._run(["start", container])
        if done.returncode:
            raise GpuimgError(done.stderr.strip().partition("\n")[0])

    def send_signal(self, container: str, name: str) -> bool:
        """Signal a container, and return whether it was running. Raises NoEngineError if the engine is frozen."""
        return not self._run(["kill", "--signal", name, container], silence=_PING_EVERY_SECONDS).returncode

    def rename(self, container: str, name: str) -> None:
        with self._asking(f"the name {name}"):
            self._api.rename(container, name)

    def container(self, name: str) -> Container | None:
        """A container, by its exact name or full ID."""
        with self._asking(f"the container {name}", may_be_gone=True):
            found = Container.from_api(self._api.inspect_container(name))
            return found if name in (found.name, found.id) else None  # The engine also takes the start of an ID.
        return None

    def containers(self, with_labels: LabelFilter) -> list[Container]:
        """The containers that have these labels, running or not, sorted by name."""
        found = (container for entry in self.listed_containers(with_labels) if (container := self.container(entry.id)))
        return sorted(found, key=lambda container: container.name)

    def listed_containers(self, with_labels: LabelFilter | None = None) -> list[ListedContainer]:
        with self._asking("its containers"):
            listed = self._api.containers(all=True, filters=_filters(with_labels or {}))
        return [ListedContainer.from_api(entry) for entry in listed]

    def gpu_access(self, container: str) -> GpuAccess:
        """Read a container's GPU settings. They are empty if the container is gone."""
        with self._asking(f"the container {container[:12]}", may_be_gone=True):
            if self.kind == "docker":
                return GpuAccess.of_container(self._api.inspect_container(container))
            # Podman tells more in its own API than in Docker's.
            url = f"{self._api.base_url}/v4.0.0/libpod/containers/{container}/json"
            response = self._api.get(url, timeout=self._api.timeout)
            if response.ok:
                return GpuAccess.of_container(response.json())
            if response.status_code != 404:
                raise GpuimgError(f"The engine refused the container {container[:12]}: {response.text.strip()}")
        return GpuAccess()

    def logs(self, container: str, *, tail: int | None = None, since: float = 0) -> str:
        """What a container has printed on both streams, or its last `tail` lines."""
        with self._asking(f"the log of {container}", may_be_gone=True):
            printed = self._api.logs(container, tail="all" if tail is None else tail, since=since or None)
            return printed.decode(errors="replace")
        return ""

    def print_logs(self, container: str, *, follow: bool, tail: int | None) -> int:
        """Copy a container's log to standard output. Returns the exit code of the engine's program."""
        options = [*(["--follow"] if follow else []), *([] if tail is None else ["--tail", str(tail)])]
        command = self.command("logs", *options, container)
        return shell_exit_code(subprocess.run(command, stderr=subprocess.STDOUT, check=False).returncode)

    def execute(self, container: str, command: Sequence[str]) -> tuple[int, str]:
        """Run a command in a running container. Returns its exit code and output."""
        with self._asking(f"a command in {container}"):
            started = self._api.exec_create(container, list(command))["Id"]
            output = self._api.exec_start(started)
            return self._api.exec_inspect(started)["ExitCode"], output.decode(errors="replace")

    def execute_to_stderr(self, container: str, command: Sequence[str]) -> int:
        """Run a command in a running container, with its output on standard error. Returns its exit code."""
        terminal = ["--tty"] if os.isatty(2) else []
        arguments = self.command("exec", *terminal, container, *command)
        return subprocess.run(arguments, stdin=subprocess.DEVNULL, stdout=2, check=False).returncode

    def stop(self, *containers: str, at_once: bool = False) -> None:
        """Stop containers in parallel, each with its own stop signal and timeout. `at_once` sets the timeout to 0."""
        if containers:
            self._run(["stop", *(["-t", "0"] if at_once else []), *containers])
        for container in containers:
            if (left := self.container(container)) and left.active:
                raise GpuimgError(f"The container {left.name} does not stop.", _CHECK_IT)

    def remove(self, container: str, *, with_volumes: bool = False) -> None:
        """Kill and remove a container, if it exists. `with_volumes` also removes its anonymous volumes."""
        with self._asking(f"the removal of {container}", may_be_gone=True):
            self._api.remove_container(container, v=with_volumes, force=True)

    # A container's files

    def changes(self, container: str) -> dict[str, bool]:
        """The paths that a container added (True) or changed (False), with their folders. Mounts are left out."""
        with self._asking(f"the changes in {container[:12]}"):
            listed = self._api.diff(container) or ()
        return {entry["Path"]: entry["Kind"] == _ADDED for entry in listed if entry["Kind"] <= _ADDED}

    @contextmanager
    def archive(self, container: str, path: str) -> Iterator[tarfile.TarFile]:
        """A file or folder of a container as a tar stream, mounts included. Names begin with the path's last part."""
        url = f"{self._api.base_url}/v{self._api.api_version}/containers/{container}/archive"
        plain = {"Accept-Encoding": "identity"}
        # The library's get_archive cannot be closed early, and the container is locked while it is open.
        with self._asking(f"the file {path}"):
            response = self._api.get(url, params={"path": path}, headers=plain, stream=True, timeout=self._api.timeout)
        with response:
            if not response.ok:
                raise GpuimgError(f"The engine refused the file {path}: {response.text.strip()}")
            try:
                with tarfile.open(fileobj=_TarBody(response.iter_content(tarfile.RECORDSIZE)), mode="r|") as tar:
                    yield tar
            except tarfile.TarError as error:
                raise GpuimgError(f"The engine broke off while it sent {path}.", _CHECK_IT) from error

    @contextmanager
    def export_container(self, container: str, title: str) -> Iterator[IO[bytes]]:
        """A container's files, without its mounts, as one tar stream. `title` names it in errors."""
        with (
            tempfile.TemporaryFile() as complaints,
            subprocess.Popen(self.command("export", container), stdout=subprocess.PIPE, stderr=complaints) as process,
        ):
            assert process.stdout
            try:
                yield process.stdout
            finally:
                process.kill()
                complaints.seek(0)
                if process.wait() > 0:
                    reason = complaints.read().decode(errors="replace").strip()
                    raise GpuimgError(f"Cannot read the files of {title}: {reason}", _CHECK_IT)

    # Networks and volumes

    def networks(self, with_labels: LabelFilter) -> list[str]:
        with self._asking("its networks"):
            return sorted(entry["Name"] for entry in self._api.networks(filters=_filters(with_labels)))

    def create_network(self, name: str, its_labels: Mapping[str, str]) -> None:
        with self._asking(f"the network {name}"):
            self._api.create_network(name, labels=dict(its_labels))

    def join_network(self, container: str, network: str) -> None:
        with self._asking(f"a place on the network {network}"):
            self._api.connect_container_to_network(container, network)

    def remove_network(self, name: str) -> None:
        with self._asking(f"the removal of the network {name}", may_be_gone=True):
            self._api.remove_network(name)

    def disk_use(self) -> DiskUse:
        with self._asking("its use of the disk"):
            return DiskUse.from_api(self._api.df())

    def has_volume(self, name: str) -> bool:
        return self.volume(name) is not None

    def volume(self, name: str) -> Volume | None:
        with self._asking(f"the volume {name}", may_be_gone=True):
            return Volume.from_api(self._api.inspect_volume(name))
        return None

    def volumes(self, with_labels: LabelFilter) -> list[Volume]:
        """The volumes that have these labels, oldest first."""
        with self._asking("its volumes"):
            listed = self._api.volumes(filters=_filters(with_labels))["Volumes"] or ()
        return sorted(map(Volume.from_api, listed), key=lambda volume: volume.created)

    def create_volume(self, name: str, its_labels: Mapping[str, str]) -> None:
        with self._asking(f"the volume {name}"):
            self._api.create_volume(name, labels=dict(its_labels))

    def remove_volume(self, name: str) -> None:
        """Remove a volume, if it is there. The engine refuses that if any container has it."""
        with self._asking(f"the removal of the volume {name}", may_be_gone=True):
            self._api.remove_volume(name)

    def _run(
        self,
        args: Sequence[str],
        variables: Mapping[str, str] | None = None,
        *,
        limit: float = math.inf,
        silence: float | None = None,
    ) -> subprocess.CompletedProcess[str]:
        """Run the engine's program. Give up after `limit` seconds, or if a ping goes unanswered for `silence`.

        The terminal's signals do not reach the program. After an interrupt it gets a moment to finish, so that the
        caller's clean-up finds what it created.
        """
        deadline = time.monotonic() + limit
        with subprocess.Popen(
            self.command(*args),
            env=os.environ | dict(variables or {}),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
            start_new_session=True,
        ) as process:
            try:
                while time.monotonic() < deadline:
                    with suppress(subprocess.TimeoutExpired):
                        output, complaints = process.communicate(timeout=_PING_EVERY_SECONDS)
                        return subprocess.CompletedProcess(args, process.returncode, output, complaints)
                    self.check_answering(silence or _SILENCE_SECONDS)
                raise NoEngineError(f"`{self.program} {args[0]}` did not finish within {limit} s.", _CHECK_IT)
            except (KeyboardInterrupt, SystemExit):
                with suppress(subprocess.TimeoutExpired):
                    process.wait(_GRACE_SECONDS)
                raise
            finally:
                process.kill()

    @contextmanager
    def _asking(self, what: str, *, may_be_gone: bool = False) -> Iterator[None]:
        """Turn the client library's errors into gpuimg's. With `may_be_gone`, a missing object just ends the block."""
        errors = docker_library().errors
        try:
            yield
        except errors.APIError as error:
            gone = error.status_code == 404 or "already in progress" in str(error.explanation)
            if not (may_be_gone and gone):
                kind = InputError if error.status_code == 400 else GpuimgError
                raise kind(f"The engine refused {what}: {error.explanation}") from error
        except (errors.DockerException, OSError) as error:
            raise NoEngineError(f"The container engine stopped answering when asked for {what}.", _CHECK_IT) from error
