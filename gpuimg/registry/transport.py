"""HTTP to one registry, with the user's certificates and proxy, and without leaking a login."""

import ssl
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import platformdirs
import requests
from requests.adapters import HTTPAdapter

from gpuimg import __version__
from gpuimg.errors import GpuimgError
from gpuimg.text.image_names import Repository, is_loopback


class PlainHttpError(requests.RequestException):
    """A redirect or a token server's address would leave HTTPS."""


class Transport(requests.Session):
    def __init__(self, repository: Repository) -> None:
        super().__init__()
        self.headers.update({"User-Agent": f"gpuimg/{__version__}", "Accept-Encoding": "identity"})
        self.auth = lambda request: request  # Without one, requests would send what ~/.netrc holds.
        adapter = _Adapter(_tls_context(repository.registry), may_be_plain=repository.on_loopback)
        self.mount("https://", adapter)
        self.mount("http://", adapter)

    def rebuild_auth(self, prepared_request: requests.PreparedRequest, response: requests.Response) -> None:
        """Drop the login on a redirect to another host or port, and add none from ~/.netrc."""
        if self.should_strip_auth(response.url, prepared_request.url or ""):
            prepared_request.headers.pop("Authorization", None)


class _Adapter(HTTPAdapter):
    """Applies the TLS context and refuses plain HTTP, for every request including redirects."""

    def __init__(self, context: ssl.SSLContext, *, may_be_plain: bool) -> None:
        self._context = context
        self._may_be_plain = may_be_plain
        super().__init__()

    def init_poolmanager(self, *args: Any, **options: Any) -> None:
        super().init_poolmanager(*args, **options, ssl_context=self._context)

    def proxy_manager_for(self, proxy: str, **options: Any) -> Any:
        return super().proxy_manager_for(proxy, **options, ssl_context=self._context)

    def send(self, request: requests.PreparedRequest, *args: Any, **options: Any) -> requests.Response:
        url = request.url or ""
        if not url.lower().startswith("https:") and not (self._may_be_plain and is_loopback(url)):
            raise PlainHttpError
        if is_loopback(url):
            options["proxies"] = {}  # A proxy's loopback is not this machine's.
        return super().send(request, *args, **options)


def _tls_context(registry: str) -> ssl.SSLContext:
    """The system's authorities, and the certificates that Docker or Podman keep for this registry."""
    context = ssl.create_default_context()
    # Docker takes an authority without a key usage, as Harbor's guide makes it. Python 3.13 would refuse that.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    for file in _certificates(registry):
        try:
            if file.suffix == ".crt":
                context.load_verify_locations(file)
            elif file.suffix == ".cert":
                context.load_cert_chain(file, file.with_suffix(".key"))
        except PermissionError:
            continue  # It is for a daemon that runs as root. If the registry needs it, the handshake says so.
        except OSError as error:
            raise GpuimgError(f"Cannot use the certificate {file}: {error.strerror}.", "Replace it.") from error
    return context


def _certificates(registry: str) -> Iterator[Path]:
    settings = platformdirs.user_config_path()
    users = (Path.home() / ".docker", settings / "docker", settings / "containers")
    for folder in (Path("/etc/docker"), Path("/etc/containers"), *users):
        with suppress(OSError):
            yield from sorted((folder / "certs.d" / registry).iterdir())
