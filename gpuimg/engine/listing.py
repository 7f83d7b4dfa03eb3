"""Listing containers, for a command that cannot spare the time to import Docker's client."""

import json
import os
import shutil
import socket
from pathlib import Path
from typing import Any, Protocol
from urllib.parse import quote

from gpuimg.engine.client import Container, Engine, LabelFilter, _filters
from gpuimg.engine.connection import _default_host, chosen_kind

_ANSWER_SECONDS = 60


class ContainerLister(Protocol):
    def containers(self, with_labels: LabelFilter) -> list[Container]: ...


class DefaultEngine:
    """Lists the containers of the user's engine, by asking a local socket directly. All else is left to `Engine`."""

    def __init__(self) -> None:
        self._socket = _plain_socket()
        self._engine = None if self._socket else Engine.connect_if_any()

    def containers(self, with_labels: LabelFilter) -> list[Container]:
        """The containers that have these labels. There are none where no engine answers."""
        if self._socket and not self._engine:
            try:
                listed = self._get(f"/containers/json?all=1&filters={quote(json.dumps(_filters(with_labels)))}")
                return [Container.from_api(self._get(f"/containers/{entry['Id']}/json")) for entry in listed]
            except (FileNotFoundError, ConnectionRefusedError, PermissionError):
                return []
            except (OSError, ValueError):
                self._engine = Engine.connect_if_any()
        return self._engine.containers(with_labels) if self._engine else []

    def _get(self, path: str) -> Any:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(_ANSWER_SECONDS)
            connection.connect(str(self._socket))
            connection.sendall(f"GET {path} HTTP/1.0\r\nHost: docker\r\n\r\n".encode())
            with connection.makefile("rb") as answer:
                head, _, body = answer.read().partition(b"\r\n\r\n")
        if head.split()[1:2] != [b"200"]:
            raise ValueError(head)
        return json.loads(body)


def _plain_socket() -> Path | None:
    """Docker's socket, where no context or Podman could stand in its place."""
    host = os.environ.get("DOCKER_HOST") or _default_host()
    if chosen_kind() == "podman" or not host.startswith("unix://"):
        return None
    path = Path(host.removeprefix("unix://"))
    if os.environ.get("DOCKER_HOST"):
        return path
    contexts = Path(os.environ.get("DOCKER_CONFIG") or f"{os.environ.get('HOME')}/.docker", "contexts")
    may_be_another = os.path.lexists(contexts) or (not os.path.lexists(path) and shutil.which("podman"))
    return None if may_be_another else path
