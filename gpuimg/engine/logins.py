"""The registry logins that `docker login` and `podman login` stored, credential helpers included."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from gpuimg.engine.records import Kind
from gpuimg.errors import GpuimgError


@dataclass(frozen=True)
class Login:
    user: str
    secret: str = field(repr=False)
    is_identity_token: bool = False


def stored_login(registry: str, kind: Kind) -> Login | None:
    """The login that this kind of engine would use for a registry."""
    from docker.auth import load_config
    from docker.errors import DockerException

    # Podman turns to Docker's file last.
    files = [*(str(file) for file in _podman_files() if kind == "podman" and file.exists()), None]
    for file in files:
        try:
            entry = load_config(file).resolve_authconfig(registry) or {}
        except (DockerException, ValueError) as error:
            problem = f"Cannot read the stored login for {registry}."
            raise GpuimgError(problem, f"Log in again: {kind} login {registry}") from error
        values = {key.lower(): value for key, value in entry.items()}
        if token := values.get("identitytoken"):
            return Login("", token, is_identity_token=True)
        if values.get("password"):
            return Login(values["username"], values["password"])
    return None


def _podman_files() -> list[Path]:
    if chosen := os.environ.get("REGISTRY_AUTH_FILE"):
        return [Path(chosen)]
    runtime = os.environ.get("XDG_RUNTIME_DIR")
    temporary = Path(runtime, "containers") if runtime else Path("/run/containers", str(os.getuid()))
    lasting = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "containers")
    return [temporary / "auth.json", lasting / "auth.json"]
