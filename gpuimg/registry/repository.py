"""Where an image's name points."""

from contextlib import suppress
from dataclasses import dataclass
from ipaddress import ip_address
from urllib.parse import urlsplit

_DOCKER_HUB = "docker.io"


@dataclass(frozen=True)
class Repository:
    registry: str  # a host, with its port if it has one
    path: str

    @classmethod
    def of(cls, image: str) -> "Repository":
        """By Docker's rules: a first part is a registry only if it looks like a host."""
        first, slash, rest = image.partition("/")
        has_host = slash and ("." in first or ":" in first or first == "localhost")
        registry, tagged = (first, rest) if has_host else (_DOCKER_HUB, image)
        path = tagged.partition("@")[0].partition(":")[0]
        return cls(registry, f"library/{path}" if registry == _DOCKER_HUB and "/" not in path else path)

    def __str__(self) -> str:
        return f"{self.registry}/{self.path}"

    @property
    def api_host(self) -> str:
        return f"registry-1.{_DOCKER_HUB}" if self.registry == _DOCKER_HUB else self.registry

    @property
    def on_loopback(self) -> bool:
        host = urlsplit(f"//{self.registry}").hostname or ""
        with suppress(ValueError):
            return ip_address(host).is_loopback
        return host == "localhost"
