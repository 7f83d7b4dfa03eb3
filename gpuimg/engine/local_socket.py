"""Listing the containers of an engine on a Unix socket, without Docker's library.

Every `exec` and `gpus` asks this. Importing the library takes ten times as long as the answer does.
"""

import json
import socket
from contextlib import closing
from email.message import Message
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException
from typing import Any

from gpuimg.engine.gpu_access import GpuAccess
from gpuimg.engine.records import ListedContainer
from gpuimg.errors import GpuimgError

_SILENCE_SECONDS = 20


class LocalSocket:
    """Answers the two questions of `Engine` that tell who holds GPUs. Raises OSError or GpuimgError."""

    def __init__(self, path: str) -> None:
        self._path = path
        headers, _ = self._get("/_ping")
        self._api = f"/v{headers['Api-Version']}"
        self._is_podman = "Libpod-Api-Version" in headers

    def listed_containers(self) -> list[ListedContainer]:
        return [ListedContainer.from_api(entry) for entry in self._get_json(f"{self._api}/containers/json?all=1")]

    def gpu_access(self, container: str) -> GpuAccess:
        api = "/v4.0.0/libpod" if self._is_podman else self._api  # Podman tells more in its own.
        return GpuAccess.of_container(self._get_json(f"{api}/containers/{container}/json"))

    def _get_json(self, url: str) -> Any:
        _, body = self._get(url)
        return json.loads(body)

    def _get(self, url: str) -> tuple[Message, bytes]:
        with closing(HTTPConnection("localhost")) as connection:
            connection.sock = socket.socket(socket.AF_UNIX)
            connection.sock.settimeout(_SILENCE_SECONDS)
            connection.sock.connect(self._path)
            try:
                connection.request("GET", url)
                response = connection.getresponse()
                body = response.read()
            except HTTPException as error:
                raise GpuimgError(f"The engine's answer to {url} is broken.") from error
        if response.status != HTTPStatus.OK:
            raise GpuimgError(f"The engine answered {url} with status {response.status}.")
        return response.headers, body
