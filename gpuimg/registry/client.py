"""A client for one registry: authentication, retries, and errors that name a fix."""

import json
import re
import ssl
import threading
import time
from base64 import b64encode
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from http import HTTPStatus
from typing import Any, TypeVar
from urllib.parse import urljoin, urlsplit

import requests
import urllib3

from gpuimg.background import DeadlineError, within
from gpuimg.engine.logins import Login
from gpuimg.errors import GpuimgError
from gpuimg.findings import Notify
from gpuimg.registry.transport import PlainHttpError, Transport
from gpuimg.text.image_names import Repository
from gpuimg.text.sizes import MIB

ATTEMPTS = 4
_TIMEOUT_SECONDS = (10, 40)  # to connect, and for each read
# A trickle of bytes never trips the read timeout, so the headers and each piece of the body also have a deadline.
_STEP_SECONDS = 30
_PIECE_BYTES = MIB // 8
_FIRST_PAUSE_SECONDS = 0.5
_LONGEST_PAUSE_SECONDS = 60
_TRANSIENT_STATUSES = (408, 429, 500, 502, 503, 504)
_CHECK_THE_NETWORK = "Check the name, the network and HTTPS_PROXY."

_Result = TypeVar("_Result")
_REFUSALS = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND, HTTPStatus.METHOD_NOT_ALLOWED)


class NoAnswerError(GpuimgError):
    """The registry gave no usable answer, so nothing is known about the image."""


class UnreachableError(NoAnswerError):
    """Nothing accepts a connection at the registry's address."""


class CutOffError(NoAnswerError):
    """The connection broke. A retry may succeed."""


class TooSlowError(NoAnswerError):
    """The registry keeps the connection open, and sends too little."""


class Registry:
    """One registry. Threads may share it."""

    def __init__(self, repository: Repository, find_login: Callable[[], Login | None], notify: Notify | None = None):
        """`repository` is any repository of the registry. `find_login` is called when it first asks for a login."""
        self.name = repository.registry
        self._repository = repository
        self._find_login = find_login
        self._notify = notify
        self._transport = Transport(repository)
        self._authorizations: dict[str, str] = {}  # by scope
        self._login_lock = threading.Lock()

    @cached_property
    def url(self) -> str:
        """The API's base URL. It is plain HTTP only for a registry on loopback that has no TLS."""
        host = self._repository.api_host
        if self._repository.on_loopback:
            try:
                self._in_time(lambda: self._transport.head(f"https://{host}/v2/", timeout=_TIMEOUT_SECONDS))
            except requests.RequestException as error:
                if isinstance(error, requests.ConnectionError) and not _certificate_fault(error):
                    return f"http://{host}/v2/"
        return f"https://{host}/v2/"

    def send(self, method: str, url: str, scope: str, headers: Mapping[str, str] | None = None) -> requests.Response:
        """Send a request, and once more with a login or token if it asks for one. The body is left unread."""

        def send_authorized() -> requests.Response:
            authorization = {"Authorization": self._authorizations[scope]} if scope in self._authorizations else {}
            return self._request(method, url, headers={**(headers or {}), **authorization})

        answer = send_authorized()
        # The target of a redirect must not be able to obtain the login.
        if answer.status_code != HTTPStatus.UNAUTHORIZED or urlsplit(answer.url)[:2] != urlsplit(url)[:2]:
            return answer
        self.body(answer, MIB)  # Drain the body, so that the connection can be reused.
        scheme, _, parameters = answer.headers.get("WWW-Authenticate", "").partition(" ")
        if scheme.lower() == "bearer":
            granted = self._ask_for_token(dict(re.findall(r'(\w+)="([^"]*)"', parameters)), scope)
            if not granted.ok:
                return granted
            self._authorizations[scope] = f"Bearer {self._token_in(granted)}"
        elif login := self._login():
            self._authorizations[scope] = _basic(login)
        else:
            return answer
        return send_authorized()

    def fetch(
        self, method: str, repository: Repository, path: str, headers: Mapping[str, str] | None = None
    ) -> requests.Response:
        """Ask for something in a repository, waiting out a rate limit or an outage if it is short."""
        url = f"{self.url}{repository.path}/{path}"
        scope = f"repository:{repository.path}:pull"
        for attempt in range(1, ATTEMPTS + 1):
            answer = self.send(method, url, scope, headers)
            if answer.status_code not in _TRANSIENT_STATUSES:
                return answer
            answer.close()
            asked_seconds = _retry_after(answer)
            if attempt == ATTEMPTS or asked_seconds > _LONGEST_PAUSE_SECONDS:
                break
            self.pause(attempt, f"{self.name} answered {status_of(answer)}.", asked_seconds)
        when = f"in {asked_seconds / 60:.0f} min" if asked_seconds > _LONGEST_PAUSE_SECONDS else "later"
        if answer.status_code == HTTPStatus.TOO_MANY_REQUESTS:
            fix = f"Try again {when}. A login often has a higher limit: docker login {self.name}"
            raise NoAnswerError(f"{self.name} limits the rate of requests: {status_of(answer)}.", fix)
        raise NoAnswerError(f"{self.name} answered {status_of(answer)}.", f"Try again {when}.")

    def pause(self, attempt: int, reason: str, at_least: float = 0) -> None:
        """Wait after a failed attempt, longer after each."""
        seconds = max(at_least, _FIRST_PAUSE_SECONDS * 2 ** (attempt - 1))
        if self._notify:
            self._notify(f"{reason} Trying again in {seconds:.2g} s.")
        time.sleep(seconds)

    def chunks(self, answer: requests.Response) -> Iterator[bytes]:
        """The body of an answer, as it arrives."""
        pieces = answer.raw.stream(_PIECE_BYTES, decode_content=False)
        try:
            with self._explaining_failures():
                while piece := self._in_time(lambda: next(pieces, b"")):
                    yield piece
        finally:
            if not pieces.gi_running:  # Closing would wait for the read that was given up.
                answer.close()

    def body(self, answer: requests.Response, limit: int) -> bytes | None:
        """The body of an answer, or None as soon as it is over the limit."""
        data = bytearray()
        for chunk in self.chunks(answer):
            data += chunk
            if len(data) > limit:
                return None
        return bytes(data)

    def _login(self) -> Login | None:
        with self._login_lock:  # A credential helper may prompt.
            return self._stored_login

    @cached_property
    def _stored_login(self) -> Login | None:
        return self._find_login()

    def _ask_for_token(self, challenge: Mapping[str, str], scope: str) -> requests.Response:
        realm = challenge.get("realm", "")
        login = self._login()
        wanted = {"service": challenge.get("service", ""), "scope": scope}
        if login and login.is_identity_token:
            form = wanted | {"grant_type": "refresh_token", "refresh_token": login.secret, "client_id": "gpuimg"}
            return self._request("POST", realm, data=form, allow_redirects=False)
        return self._request("GET", realm, params=wanted, headers={"Authorization": _basic(login)} if login else {})

    def _token_in(self, answer: requests.Response) -> str:
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            granted = json.loads(self.body(answer, MIB) or b"")
            token: str = granted.get("token") or granted["access_token"]
            if re.fullmatch(r"[!-~]+", token):
                return token
        raise NoAnswerError(f"The token server of {self.name} gave no token.", _CHECK_THE_NETWORK)

    def _request(self, method: str, url: str, **options: Any) -> requests.Response:
        with self._explaining_failures():
            options |= {"stream": method != "HEAD", "timeout": _TIMEOUT_SECONDS}
            return self._in_time(lambda: self._transport.request(method, url, **options))

    def _in_time(self, step: Callable[[], _Result]) -> _Result:
        try:
            return within(_STEP_SECONDS, step)
        except DeadlineError:
            problem = f"{self.name} is too slow: it sent under {_PIECE_BYTES // 1024} KiB in {_STEP_SECONDS} s."
            raise TooSlowError(problem, "Check the network, and try again.") from None

    @contextmanager
    def _explaining_failures(self) -> Iterator[None]:
        """Replace the library's errors, even in tracebacks: they quote URLs, which may be signed."""
        try:
            yield
        except (requests.RequestException, urllib3.exceptions.HTTPError, ValueError) as error:
            raise self._failure(error) from None

    def _failure(self, error: Exception) -> NoAnswerError:
        name = self.name
        if isinstance(error, PlainHttpError):
            fix = "gpuimg uses plain HTTP only on loopback. Pull the image instead."
            return NoAnswerError(f"{name} leads to an address with plain HTTP.", fix)
        if fault := _certificate_fault(error):
            fix = f"Put its authority's certificate in /etc/docker/certs.d/{name}/ca.crt, or name it in SSL_CERT_FILE."
            return NoAnswerError(f"The certificate of {name} is not trusted: {fault.rstrip('.')}.", fix)
        if isinstance(error, requests.exceptions.SSLError):
            fix = "It may want a client certificate, or speak only plain HTTP, which gpuimg uses only on loopback."
            return NoAnswerError(f"No TLS connection to {name} can be made.", fix)
        if isinstance(error, requests.exceptions.ProxyError):
            return NoAnswerError(f"The proxy does not connect to {name}.", "Check HTTPS_PROXY and NO_PROXY.")
        if isinstance(error, requests.ConnectTimeout):
            return NoAnswerError(f"{name} does not answer.", _CHECK_THE_NETWORK)
        if any(isinstance(cause, urllib3.exceptions.NewConnectionError) for cause in _causes(error)):
            return UnreachableError(f"Cannot connect to {name}.", _CHECK_THE_NETWORK)
        if isinstance(error, (requests.ConnectionError, requests.Timeout, urllib3.exceptions.HTTPError)):
            return CutOffError(f"The connection to {name} was cut off.", "Check the network, and try again.")
        return NoAnswerError(f"{name} does not answer as a registry does.", _CHECK_THE_NETWORK)


def status_of(answer: requests.Response) -> str:
    """The status, as in "404 Not Found". The server's own text is never shown, since it could echo a login."""
    with suppress(ValueError):
        return f"{answer.status_code} {HTTPStatus(answer.status_code).phrase}"
    return str(answer.status_code)


def _basic(login: Login) -> str:
    return "Basic " + b64encode(f"{login.user}:{login.secret}".encode()).decode()


def _retry_after(answer: requests.Response) -> float:
    with suppress(urllib3.exceptions.InvalidHeader):
        return urllib3.Retry().parse_retry_after(answer.headers.get("Retry-After", ""))
    return 0


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__


def _certificate_fault(error: Exception) -> str | None:
    faults = (cause.verify_message for cause in _causes(error) if isinstance(cause, ssl.SSLCertVerificationError))
    return next(faults, None)


def push_refusal(repository: Repository, login: Login | None) -> str | None:
    """Why the registry refuses a push with this login, or None if it takes one. It starts an upload and cancels it."""
    registry = Registry(repository, lambda: login)
    scope = f"repository:{repository.path}:pull,push"
    with registry.send("POST", f"{registry.url}{repository.path}/blobs/uploads/", scope) as answer:
        if answer.status_code in _REFUSALS:
            return status_of(answer)
        if answer.status_code != HTTPStatus.ACCEPTED:
            raise NoAnswerError(f"{repository.registry} answered {status_of(answer)}.")
    upload = urljoin(answer.url, answer.headers.get("Location", ""))
    if upload.startswith(registry.url):
        with suppress(NoAnswerError):  # A registry also drops an idle upload by itself.
            registry.send("DELETE", upload, scope).close()
    return None
