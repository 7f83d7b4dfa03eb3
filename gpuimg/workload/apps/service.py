"""Talking to a started app over HTTP."""

import json
import urllib.request
from collections.abc import Mapping
from dataclasses import dataclass, field
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError

from gpuimg.errors import GpuimgError
from gpuimg.text.sizes import MIB

# A proxy from the environment would be asked for the user's own loopback.
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))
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
        """Whether a GET of `path` succeeds. Without a path, whether anything speaks HTTP."""
        try:
            _DIRECT.open(self.url + (path or "/"), timeout=_PROBE_SECONDS).close()
        except HTTPError as error:
            error.close()
            return not path
        except (OSError, HTTPException):
            return False
        return True

    def ask(self, path: str, body: object = None, *, key: str | None = None) -> dict[str, Any]:
        """The JSON object that answers a GET or, with `body`, a POST."""
        headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {key.strip()}"} if key else {})
        request = urllib.request.Request(self.url + path, None if body is None else json.dumps(body).encode(), headers)
        try:
            with _DIRECT.open(request, timeout=self.seconds) as response:
                answer = json.loads(response.read(16 * MIB))
        except HTTPError as error:
            with error:
                said = error.read(500).decode(errors="replace").strip()
            raise RefusedError(f"It answered {path} with status {error.code}: {said}", error.code) from error
        except (OSError, HTTPException) as error:
            raise GpuimgError(f"It did not answer {path}: {error}") from error
        except ValueError:
            answer = None
        if not isinstance(answer, dict):
            raise GpuimgError(f"It did not answer {path} with a JSON object.")
        return answer


def dig(answer: Any, *keys: str | int) -> Any:
    """A value deep in an answer, or None if the answer has another shape."""
    try:
        for key in keys:
            answer = answer[key]
    except (LookupError, TypeError):
        return None
    return answer
