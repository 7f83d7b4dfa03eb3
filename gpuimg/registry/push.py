"""Asking a registry whether it would take a push, without leaving anything in it."""

import re
from contextlib import suppress
from http import HTTPStatus
from urllib.parse import urljoin

import requests
from requests.auth import AuthBase, HTTPBasicAuth

from gpuimg.engine.logins import Login
from gpuimg.errors import GpuimgError
from gpuimg.registry.repository import Repository

_TIMEOUT_SECONDS = 10
_REFUSALS = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND, HTTPStatus.METHOD_NOT_ALLOWED)


class NoAnswerError(GpuimgError):
    """The registry said neither yes nor no."""


class UnreachableError(NoAnswerError):
    """Nothing accepts a connection at the registry's address."""


class _Token(AuthBase):
    """A bearer token. An empty one sends nothing, and keeps requests from sending what ~/.netrc holds."""

    def __init__(self, token: str = "") -> None:
        self._token = token

    def __call__(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        if self._token:
            request.headers["Authorization"] = f"Bearer {self._token}"
        return request


def push_refusal(repository: Repository, login: Login | None) -> str | None:
    """Why the registry refuses a push with this login, or None if it takes one. It starts an upload and cancels it."""
    try:
        answer = _start_upload(repository, login)
    except (requests.exceptions.SSLError, requests.exceptions.ProxyError, requests.Timeout) as error:
        raise NoAnswerError(f"{repository.registry} gave no answer ({type(error).__name__}).") from error
    except requests.ConnectionError as error:
        raise UnreachableError(f"Cannot connect to {repository.registry}.") from error
    except (requests.RequestException, KeyError) as error:
        raise NoAnswerError(f"{repository.registry} does not answer as a registry does.") from error
    status = f"{answer.status_code} {answer.reason}"
    if answer.status_code in _REFUSALS:
        return status
    if answer.status_code != HTTPStatus.ACCEPTED:
        raise NoAnswerError(f"{repository.registry} answered {status}.")
    return None


def _start_upload(repository: Repository, login: Login | None) -> requests.Response:
    path = f"{repository.api_host}/v2/{repository.path}/blobs/uploads/"
    auth: AuthBase = _Token()
    try:
        answer = requests.post(f"https://{path}", auth=auth, timeout=_TIMEOUT_SECONDS)
    except requests.exceptions.SSLError:
        if not repository.on_loopback:
            raise
        answer = requests.post(f"http://{path}", auth=auth, timeout=_TIMEOUT_SECONDS)

    url, challenge = answer.url, answer.headers.get("WWW-Authenticate", "")
    if answer.status_code == HTTPStatus.UNAUTHORIZED:
        if challenge.lower().startswith("bearer"):
            granted = _ask_for_token(repository, dict(re.findall(r'(\w+)="([^"]*)"', challenge)), login)
            if not granted.ok:
                return granted
            auth = _Token(granted.json().get("token") or granted.json()["access_token"])
        elif login:
            auth = _basic(login)
        answer = requests.post(url, auth=auth, timeout=_TIMEOUT_SECONDS)

    upload = urljoin(url, answer.headers.get("Location", ""))
    if answer.status_code == HTTPStatus.ACCEPTED and upload.startswith(urljoin(url, "/")):
        with suppress(requests.RequestException):  # A registry also drops an idle upload by itself.
            requests.delete(upload, auth=auth, timeout=_TIMEOUT_SECONDS)
    return answer


def _ask_for_token(repository: Repository, challenge: dict[str, str], login: Login | None) -> requests.Response:
    realm = challenge["realm"]
    if not (realm.startswith("https://") or repository.on_loopback):
        raise NoAnswerError(f"{repository.registry} asks for its login over plain HTTP.")
    wanted = {"service": challenge.get("service", ""), "scope": f"repository:{repository.path}:pull,push"}
    if login and login.is_identity_token:
        form = wanted | {"grant_type": "refresh_token", "refresh_token": login.secret, "client_id": "gpuimg"}
        return requests.post(realm, data=form, auth=_Token(), timeout=_TIMEOUT_SECONDS, allow_redirects=False)
    return requests.get(realm, params=wanted, auth=_basic(login) if login else _Token(), timeout=_TIMEOUT_SECONDS)


def _basic(login: Login) -> HTTPBasicAuth:
    return HTTPBasicAuth(login.user.encode(), login.secret.encode())
