"""Finding the engine that the user's own `docker` or `podman` command would reach."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from gpuimg.engine.records import Kind
from gpuimg.errors import GpuimgError, InputError

if TYPE_CHECKING:
    from docker import APIClient

_CONNECT_SECONDS = 20
_REQUEST_SECONDS = 300


class NoEngineError(GpuimgError):
    """Neither Docker nor Podman answers."""


def docker_library() -> Any:
    """Import Docker's client library, which is too slow to load for commands that use no engine."""
    import docker

    return docker


def chosen_kind() -> Kind | None:
    """The engine that GPUIMG_ENGINE names. Apptainer only runs images, so it leaves the choice open."""
    wanted = os.environ.get("GPUIMG_ENGINE", "").strip().lower()
    if wanted not in ("", "docker", "podman", "apptainer"):
        raise InputError(f"GPUIMG_ENGINE is {wanted!r}, which is no engine.", "Set it to docker, podman or apptainer.")
    return cast(Kind, wanted) if wanted in ("docker", "podman") else None


def open_api(host: str = "") -> tuple["APIClient", str]:
    """Return an API client and its address. The address is empty for a Podman service that gpuimg started.

    Without `host`, use Docker, by DOCKER_HOST or the current context, or else Podman. GPUIMG_ENGINE overrides that.
    """
    settings = {"base_url": host} if host else _settings_if_docker()
    return (_client(**settings), settings["base_url"]) if settings else _podman()


def chosen_host() -> str:
    """The address that `open_api` would give, without asking the engine."""
    settings = _settings_if_docker()
    return str(settings["base_url"]) if settings else os.environ.get("CONTAINER_HOST", "")


def _settings_if_docker() -> dict[str, Any] | None:
    """The settings of Docker's client, or None if the engine is Podman."""
    if chosen_kind() == "podman":
        return None
    settings = _docker_settings()
    return None if settings["base_url"] == default_host() and socket_replaced_by_podman() else settings


def socket_replaced_by_podman() -> Path | None:
    """The path of Docker's default socket, if gpuimg falls back to Podman because that socket is missing."""
    path = Path(default_host().removeprefix("unix://"))
    is_chosen = chosen_kind() or os.environ.get("DOCKER_HOST")
    return None if is_chosen or path.exists() or not shutil.which("podman") else path


def local_docker_listens() -> bool:
    """Whether a local Docker socket exists. It does not connect, so it never waits."""
    host = os.environ.get("DOCKER_HOST") or default_host()
    return host.startswith("unix://") and Path(host.removeprefix("unix://")).is_socket()


def default_host() -> str:
    return "npipe:////./pipe/docker_engine" if os.name == "nt" else "unix:///var/run/docker.sock"


def _plain_socket() -> str | None:
    """Return Docker's address if no context or TLS can be involved, so that its library need not be imported."""
    if host := os.environ.get("DOCKER_HOST"):
        return host if host.startswith("unix:///") else None
    config = os.environ.get("DOCKER_CONFIG") or os.path.expanduser("~/.docker")  # noqa: PTH111 (Path's may raise)
    has_contexts = os.access(Path(config, "contexts"), os.F_OK)
    return None if has_contexts or os.environ.get("DOCKER_CONTEXT") else default_host()


def _docker_settings() -> dict[str, Any]:
    if host := _plain_socket():
        return {"base_url": host}
    docker = docker_library()
    try:
        settings: dict[str, Any] = dict(docker.utils.kwargs_from_env())
        if "base_url" not in settings:
            named = os.environ.get("DOCKER_CONTEXT")
            if named and docker.ContextAPI.get_context(named) is None:
                settings["base_url"] = _host_of_context(named)
            settings = {"base_url": default_host(), **docker.ContextAPI.kwargs_from_context(), **settings}
    except docker.errors.DockerException as error:
        raise NoEngineError(f"Docker's settings cannot be used: {error}", "Check that `docker info` works.") from error
    return settings | {"base_url": settings["base_url"].replace("http+unix://", "unix://")}


def _host_of_context(name: str) -> str:
    """Ask the docker program. Its library finds contexts only beside a config.json, which a new machine lacks."""
    command = ["docker", "context", "inspect", "--format", "{{.Endpoints.docker.Host}}", "--", name]
    with suppress(OSError, subprocess.CalledProcessError):
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    raise NoEngineError(f"DOCKER_CONTEXT is {name!r}, which does not exist.", "See: docker context ls")


def _client(base_url: str, **settings: Any) -> "APIClient":
    docker = docker_library()
    try:
        api: APIClient = docker.APIClient(
            base_url, version="auto", timeout=_CONNECT_SECONDS, use_ssh_client=True, **settings
        )
    except (docker.errors.DockerException, OSError, ValueError) as error:
        if "PermissionError" in str(error):
            problem = f"You may not use the container engine at {base_url}."
            raise NoEngineError(problem, "Run: sudo usermod -aG docker $USER, then log in again.") from error
        fix = "Start Docker, or install Docker or Podman. `gpuimg generate` needs neither."
        raise NoEngineError(f"No container engine answers at {base_url}.", fix) from error
    api.timeout = _REQUEST_SECONDS
    return api


def _podman() -> tuple["APIClient", str]:
    if host := os.environ.get("CONTAINER_HOST"):
        if host.startswith("ssh://"):
            raise NoEngineError(f"gpuimg cannot reach Podman over SSH ({host}).", "Run gpuimg on that machine instead.")
        return _client(host), host
    if not shutil.which("podman"):
        raise NoEngineError("The podman program is not on PATH.", "Install Podman, or unset GPUIMG_ENGINE.")
    return _client(f"unix://{_serve_podman()}"), ""


# The shell holds our end of a pipe, so the service ends with this process however that ends.
_SERVICE = """
(podman system service --time=0 "unix://$0/api" 2>"$0/log" & echo $! >"$0/pid"; wait; : >"$0/ended") </dev/null &
read -r _; kill "$(cat "$0/pid")"; wait; rm -rf "$0"
"""
_services: list[subprocess.Popen[bytes]] = []


def _serve_podman() -> Path:
    """Podman has no daemon, so have it serve Docker's API on a private socket for as long as we run."""
    folder = Path(tempfile.mkdtemp(prefix="gpuimg-podman-"))
    quiet = subprocess.DEVNULL
    _services.append(
        subprocess.Popen(
            ["sh", "-c", _SERVICE, folder], stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True
        )
    )
    deadline = time.monotonic() + _CONNECT_SECONDS
    while time.monotonic() < deadline and not (folder / "ended").exists():
        with socket.socket(socket.AF_UNIX) as probe:
            if probe.connect_ex(str(folder / "api")) == 0:
                return folder / "api"
        time.sleep(0.02)
    reason = (folder / "log").read_text(errors="replace").strip() or "it did not answer"
    raise NoEngineError(f"Podman does not start: {reason}", "Check that `podman info` works.")
