"""Talking to a started app over HTTP."""

import json
import socket
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from http.client import HTTPException
from typing import Any
from urllib import error, request
from urllib.parse import urlsplit

from gpuimg.errors import GpuimgError
from gpuimg.text.sizes import MIB

_PROBE_SECONDS = 2


class RefusedError(GpuimgError):
    """The app answered with an error status."""

    def __init__(self, problem: str, status: int) -> None:
        super().__init__(problem)
        self.status = status


@dataclass(frozen=True)
class Service:
    url: str
    seconds: float  # how long one real request may take
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)

    def answers(self, path: str) -> bool:
        """Whether a GET of `path` succeeds. Without a path, whether the app accepts connections."""
        if not path:
            return self._accepts()
        try:
            self._request(path, None, {}, _PROBE_SECONDS, limit=0)
        except GpuimgError:
            return False
        return True

    def ask(self, path: str, body: object = None, *, key: str | None = None) -> dict[str, Any]:
        """Send a GET or, with `body`, a POST, and return the JSON object that answers it."""
        headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {key.strip()}"} if key else {})
        data = None if body is None else json.dumps(body).encode()
        reply = self._request(path, data, headers, self.seconds, limit=16 * MIB)
        with suppress(ValueError):
            if isinstance(answer := json.loads(reply), dict):
                return answer
        raise GpuimgError(f"It did not answer {path} with a JSON object.")

    def _accepts(self) -> bool:
        """Whether the app accepts a connection. The engine's proxy accepts any, but closes it if the app does not."""
        address = urlsplit(self.url)
        with (
            suppress(OSError),
            socket.create_connection((address.hostname, address.port or 80), _PROBE_SECONDS) as peer,
        ):
            try:
                return bool(peer.recv(1))
            except TimeoutError:
                return True
        return False

    def _request(self, path: str, body: bytes | None, headers: dict[str, str], seconds: float, limit: int) -> bytes:
        direct = request.build_opener(request.ProxyHandler({}))  # A proxy cannot reach our loopback.
        try:
            with direct.open(request.Request(self.url + path, body, headers), timeout=seconds) as response:
                return bytes(response.read(limit))
        except error.HTTPError as refusal:
            with refusal:
                said = refusal.read(500).decode(errors="replace").strip()
            raise RefusedError(f"It answered {path} with status {refusal.code}: {said}", refusal.code) from refusal
        except (OSError, HTTPException) as failure:
            raise GpuimgError(f"It did not answer {path}: {failure}") from failure


def dig(answer: Any, *keys: str | int) -> Any:
    """Fetch a value from deep in an answer, or None if the answer has another shape."""
    try:
        for key in keys:
            answer = answer[key]
    except (LookupError, TypeError):
        return None
    return answer
