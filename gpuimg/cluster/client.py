"""A client for the API server, which turns its refusals into errors that name a fix."""

import json
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from http import HTTPStatus
from typing import Any
from urllib.parse import quote, urlencode

from gpuimg.cluster.connection import Connection, check_namespace, find_connection, kubernetes_library
from gpuimg.cluster.kinds import DRA_GROUP, DRA_VERSIONS, KINDS, Object, annotations_of, name_of
from gpuimg.errors import GpuimgError, InputError

PAGE_SIZE = 500
_CONNECT_SECONDS = 10
_READ_SECONDS = 60
_JSON = "application/json"
_METADATA_ONLY = f"{_JSON};as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
_RBAC_REFUSAL = re.compile(
    r'User "(?P<user>.*)" cannot (?P<verb>\w+) resource "(?P<resource>[^"]+)" in API group "(?P<group>[^"]*)"'
    r'(?: in the namespace "(?P<namespace>[^"]+)")?'
)

_Body = Object | list[Object] | None


class ForbiddenError(GpuimgError):
    """The user lacks a permission."""


class NotFoundError(GpuimgError):
    """The object, its namespace or its whole API is absent."""


def connect(context: str | None = None, namespace: str | None = None) -> "Cluster":
    connection = find_connection(context)
    return Cluster(connection, check_namespace(connection.namespace if namespace is None else namespace))


class Cluster:
    """A connection to one cluster, with a default namespace."""

    def __init__(self, connection: Connection, namespace: str) -> None:
        self.context = connection.context
        self.namespace = namespace
        self.warnings: list[str] = []  # the server's Warning headers, such as a Pod Security violation
        self._settings = connection.settings
        self._is_current = connection.is_current
        # The library's models take seconds to parse a large cluster, and its call_api changes between versions.
        self._pool = kubernetes_library().client.ApiClient(connection.settings).rest_client.pool_manager

    @property
    def flags(self) -> str:
        """The --context and -n options that select this cluster and namespace in a suggested command."""
        return self.flags_for(self.namespace)

    def flags_for(self, namespace: str) -> str:
        return shlex.join([*(() if self._is_current else ("--context", self.context)), "-n", namespace])

    @cached_property
    def dra_version(self) -> str | None:
        """The best version of the Dynamic Resource Allocation API that is served, if any is."""
        try:
            served = {version["version"] for version in self._json("GET", f"/apis/{DRA_GROUP}")["versions"]}
        except NotFoundError:
            return None
        return next((version for version in DRA_VERSIONS if version in served), None)

    def get(self, kind: str, name: str) -> Object | None:
        try:
            return self._json("GET", self._path(kind, name))
        except NotFoundError:
            return None

    def find(
        self, kind: str, *, labels: str = "", fields: str = "", everywhere: bool = False, metadata_only: bool = False
    ) -> Iterator[Object]:
        """The objects that match the selectors, fetched a page at a time."""
        if KINDS[kind].group == DRA_GROUP and not self.dra_version:
            return
        query = {"labelSelector": labels, "fieldSelector": fields, "limit": PAGE_SIZE}
        while True:
            path = self._path(kind, everywhere=everywhere)
            page = self._json("GET", path, query, accept=_METADATA_ONLY if metadata_only else _JSON)
            for found in page["items"] or []:
                yield found | {"kind": kind}
            query["continue"] = page["metadata"].get("continue")
            if not query["continue"]:
                return

    def apply(self, wanted: Object, *, dry_run: bool = False) -> Object:
        """Apply an object server-side. This overrides other managers' fields, so check its owner first."""
        query = {"fieldManager": "gpuimg", "force": "true", "fieldValidation": "Strict", "dryRun": dry_run and "All"}
        return self._json("PATCH", self._path(wanted["kind"], name_of(wanted)), query, wanted)

    def replace_template(self, wanted: Object) -> None:
        """Replace a Deployment's whole pod template, including the fields that other managers set."""
        patch = [{"op": "replace", "path": "/spec/template", "value": wanted["spec"]["template"]}]
        self._json("PATCH", self._path(wanted["kind"], name_of(wanted)), {"fieldManager": "gpuimg"}, patch)

    def annotate(self, found: Object, annotations: Mapping[str, str]) -> None:
        """Set annotations on an object. The patch fails if the object has been recreated with another UID."""
        patch: list[Object] = [{"op": "test", "path": "/metadata/uid", "value": found["metadata"]["uid"]}]
        if not annotations_of(found):
            patch.append({"op": "add", "path": "/metadata/annotations", "value": {}})
        patch += [{"op": "add", "path": f"/metadata/annotations/{key}", "value": it} for key, it in annotations.items()]
        self._json("PATCH", self._path(found["kind"], name_of(found)), {"fieldManager": "gpuimg"}, patch)

    def delete(self, found: Object) -> None:
        """Delete an object by UID, never a newer one with its name. It remains until its dependents are gone."""
        options = {"propagationPolicy": "Foreground", "preconditions": {"uid": found["metadata"]["uid"]}}
        try:
            self._json("DELETE", self._path(found["kind"], name_of(found)), body=options)
        except NotFoundError:
            return

    def log(
        self, pod: str, container: str, *, follow: bool = False, tail: int | None = None, previous: bool = False
    ) -> Iterator[bytes]:
        query = {
            "container": container,
            "follow": follow and "true",
            "previous": previous and "true",
            "tailLines": None if tail is None else str(tail),
        }
        with self._response("GET", f"{self._path('Pod', pod)}/log", query, no_read_timeout=follow) as response:
            yield from response.stream()

    def _path(self, kind: str, name: str = "", *, everywhere: bool = False) -> str:
        group, plural = KINDS[kind].group, KINDS[kind].plural
        root = f"/apis/{group}/{self.dra_version if group == DRA_GROUP else 'v1'}" if group else "/api/v1"
        scope = f"/namespaces/{self.namespace}" if KINDS[kind].namespaced and not everywhere else ""
        return f"{root}{scope}/{plural}/{quote(name, safe='')}".removesuffix("/")

    def _json(
        self, method: str, path: str, query: Object | None = None, body: _Body = None, accept: str = _JSON
    ) -> Object:
        with self._response(method, path, query, body, accept) as response:
            try:
                return dict(json.loads(response.data))
            except (TypeError, ValueError) as error:
                raise self._unreachable("the answer is not from Kubernetes") from error

    @contextmanager
    def _response(
        self,
        method: str,
        path: str,
        query: Object | None = None,
        body: _Body = None,
        accept: str = _JSON,
        *,
        no_read_timeout: bool = False,
    ) -> Iterator[Any]:
        import urllib3

        headers = {auth["key"]: auth["value"] for auth in self._settings.auth_settings().values() if auth["value"]}
        patch_type = "json-patch+json" if isinstance(body, list) else "apply-patch+yaml"
        content_type = f"application/{patch_type}" if method == "PATCH" else _JSON
        given = urlencode({key: value for key, value in (query or {}).items() if value})
        # Apply and delete are idempotent, so every method is retried when a busy server answers 429.
        retries = urllib3.Retry(4, connect=1, read=1, other=0, allowed_methods=None, raise_on_status=False)
        try:
            response = self._pool.request(
                method,
                f"{self._settings.host}{path}?{given}",
                headers={**headers, "Accept": accept, "Content-Type": content_type, "Accept-Encoding": "gzip"},
                body=None if body is None else json.dumps(body, ensure_ascii=False).encode(),
                timeout=urllib3.Timeout(connect=_CONNECT_SECONDS, read=None if no_read_timeout else _READ_SECONDS),
                retries=retries,
                preload_content=False,
            )
            self._keep_warnings(response.headers.getlist("Warning"))
            if response.status >= HTTPStatus.BAD_REQUEST:
                raise self._refusal(response.status, response.data)
            yield response
        except urllib3.exceptions.HTTPError as error:
            cause = getattr(error, "reason", None) or error
            raise self._unreachable(str(cause.__cause__ or cause)) from error

    def _keep_warnings(self, headers: list[str]) -> None:
        for header in headers:
            text = header.removeprefix('299 - "').removesuffix('"').replace('\\"', '"')
            if text not in self.warnings:
                self.warnings.append(text)

    def _unreachable(self, cause: str) -> GpuimgError:
        return GpuimgError(
            f"Cannot reach the cluster {self.context} at {self._settings.host}: {cause}",
            "Check that `kubectl version` works, or choose another with --context.",
        )

    def _refusal(self, status: int, body: bytes) -> GpuimgError:
        try:
            message = str(json.loads(body)["message"])
        except (KeyError, TypeError, ValueError):
            message = f"HTTP status {status}"
        if status == HTTPStatus.UNAUTHORIZED:
            return GpuimgError(f"The cluster {self.context} does not accept your credentials.", "Log in to it again.")
        if status == HTTPStatus.FORBIDDEN and (denied := _RBAC_REFUSAL.search(message)):
            resource = ".".join(filter(None, [denied["resource"], denied["group"]]))
            scope = f"in the namespace {denied['namespace']}" if denied["namespace"] else "cluster-wide"
            return ForbiddenError(
                f"{denied['user']} may not {denied['verb']} {resource} {scope}.",
                "Ask for that permission. `gpuimg chart --rbac` names a file with all that gpuimg needs.",
            )
        if message == f'namespaces "{self.namespace}" not found':
            return NotFoundError(
                f"The cluster {self.context} has no namespace {self.namespace}.",
                f"Choose another with --namespace, or: kubectl create namespace {self.namespace}",
            )
        errors = {HTTPStatus.NOT_FOUND.value: NotFoundError, HTTPStatus.UNPROCESSABLE_ENTITY.value: InputError}
        return errors.get(status, GpuimgError)(f"The cluster {self.context} refuses: {message}")
