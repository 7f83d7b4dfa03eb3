"""Reading an image in a registry: its manifests, its config and its layers, each checked against its digest."""

import hashlib
import re
import threading
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path

import requests

from gpuimg.engine.logins import Login, stored_login
from gpuimg.engine.records import Kind
from gpuimg.errors import GpuimgError, InputError
from gpuimg.findings import Notify
from gpuimg.registry.client import ATTEMPTS, CutOffError, NoAnswerError, Registry, TooSlowError, status_of
from gpuimg.registry.documents import (
    LARGEST_CONFIG,
    LARGEST_MANIFEST,
    MANIFEST_TYPES,
    Descriptor,
    ImageConfig,
    MalformedError,
    Manifest,
    choose_cpu,
)
from gpuimg.text.files import cache_folder, write_file
from gpuimg.text.image_names import DIGEST, Repository, may_be_in_a_registry, tag_or_digest
from gpuimg.text.sizes import MIB

_ACCEPT = {"Accept": ", ".join(MANIFEST_TYPES)}
_DEEPEST_INDEX = 4


@dataclass(frozen=True)
class RemoteImage:
    """One platform of an image in a registry."""

    name: str
    digest: str  # the digest that the name resolves to: the index's, if there is one
    cpus: tuple[str, ...]  # all the platforms that the name has
    config: ImageConfig
    blobs: Mapping[str, Descriptor]  # the packed layers, by the digests in `config.layers`
    _source: "_Source"

    @property
    def size(self) -> int:
        """The bytes that a pull would download."""
        return sum(blob.size for blob in self.blobs.values())

    def download(self, layer: str) -> Iterator[bytes]:
        """A layer as the registry stores it, piece by piece."""
        return self._source.blob(self.blobs[layer])


class Registries:
    """The registries that one command asks. Their connections, logins and tokens are reused, by any thread."""

    def __init__(self, kind: Kind | None = None, notify: Notify | None = None) -> None:
        """`kind` is the engine whose logins count; by default, either's. `notify` is told of each retry."""
        self._kind = kind
        self._notify = notify
        self._registries: dict[str, Registry] = {}
        self._lock = threading.Lock()

    def image(self, name: str, cpu: str | None = None) -> RemoteImage:
        """Read an image's manifests and config. If it is not offered for `cpu`, another platform is read."""
        if not may_be_in_a_registry(name):
            fix = "Write it like registry/name:tag, with the name in small letters."
            raise InputError(f"{name!r} is not the name of an image in a registry.", fix)
        repository = Repository.of(name)
        with self._lock:
            if repository.registry not in self._registries:
                registry = Registry(repository, lambda: self._login(repository.registry), self._notify)
                self._registries[repository.registry] = registry
        source = _Source(name, repository, self._registries[repository.registry], self._kind or "docker")
        try:
            return source.image(cpu)
        except MalformedError as error:
            raise GpuimgError(f"{name} {error}.", "Check the name, or push the image again.") from error

    def _login(self, registry: str) -> Login | None:
        try:
            return stored_login(registry, self._kind)
        except GpuimgError as error:  # A broken credential helper need not keep anyone from a public image.
            if self._notify:
                self._notify(f"{error.problem} Going on without it.")
            return None


@dataclass(frozen=True)
class _Source:
    """The repository that an image is read from."""

    name: str
    repository: Repository
    registry: Registry
    program: str  # for advice

    def image(self, cpu: str | None) -> RemoteImage:
        digest, manifest = self._manifest(self._resolve(tag_or_digest(self.name)))
        cpus: list[str] = []
        for _ in range(_DEEPEST_INDEX):
            if not manifest.entries:
                break
            by_cpu = {entry.cpu: entry for entry in reversed(manifest.entries)}  # The first variant of each counts.
            cpus = sorted(filter(None, by_cpu))
            _, manifest = self._manifest(by_cpu[choose_cpu(by_cpu, cpu)].digest)
        if not manifest.config or not manifest.is_image:
            raise InputError(f"{self.name} is no container image for Linux.", "Check the name.")
        if manifest.config.size > LARGEST_CONFIG:
            raise MalformedError(f"has a config over the limit of {LARGEST_CONFIG // MIB} MiB")
        config = ImageConfig.parse(b"".join(self.blob(manifest.config)))
        if len(config.layers) != len(manifest.layers):
            raise MalformedError("has a config and a manifest that list different layers")
        blobs = dict(zip(config.layers, manifest.layers, strict=True))
        return RemoteImage(self.name, digest, tuple(cpus or [config.cpu]), config, blobs, self)

    def blob(self, blob: Descriptor) -> Iterator[bytes]:
        """Stream a blob. Its last piece is held back until the whole is known to match its digest."""
        hasher = hashlib.new(blob.digest.partition(":")[0])
        received = 0
        for chunk in self._resuming(f"blobs/{blob.digest}", blob.size):
            hasher.update(chunk)
            received += len(chunk)
            if received >= blob.size and f"{hasher.name}:{hasher.hexdigest()}" != blob.digest:
                raise self._mismatch(blob.digest)
            yield chunk

    def _resuming(self, path: str, size: int) -> Iterator[bytes]:
        """Stream `size` bytes, resuming with a Range request after each broken connection."""
        received = attempt = 0
        while received < size:
            before = received
            try:
                answer = self._get(path, {"Range": f"bytes={received}-"} if received else {})
                repeated = 0 if answer.status_code == HTTPStatus.PARTIAL_CONTENT else received
                for chunk in self.registry.chunks(answer):
                    new = chunk[repeated:]
                    repeated = max(repeated - len(chunk), 0)
                    received += len(new)
                    if new:
                        yield new
            except CutOffError:
                pass
            except TooSlowError:
                if received - before < MIB:  # A connection that made progress is worth a retry.
                    raise
            if received < size:
                attempt = 1 if received - before >= MIB else attempt + 1  # Progress resets the count.
                self._pause_after_cut(attempt)

    def _resolve(self, reference: str) -> str:
        """Resolve a tag to a digest with HEAD, which does not count as a pull. Return the tag if that fails."""
        if re.fullmatch(DIGEST, reference):
            return reference
        with suppress(CutOffError):
            answer = self.registry.fetch("HEAD", self.repository, f"manifests/{reference}", _ACCEPT)
            stated = answer.headers.get("Docker-Content-Digest", "")
            if answer.ok and re.fullmatch(DIGEST, stated):
                return stated
        return reference

    def _manifest(self, reference: str) -> tuple[str, Manifest]:
        """A manifest and its digest, from the cache if the reference is a digest that was read before."""
        is_digest = re.fullmatch(DIGEST, reference)
        with suppress(OSError):
            if is_digest and _digest_of(data := _cache_file(reference).read_bytes(), like=reference) == reference:
                return reference, Manifest.parse(data)
        data = self._download_manifest(reference)
        digest = _digest_of(data, like=reference if is_digest else "sha256:")
        if is_digest and digest != reference:
            raise self._mismatch(reference)
        manifest = Manifest.parse(data)
        with suppress(GpuimgError):
            write_file(_cache_file(digest), data)
        return digest, manifest

    def _download_manifest(self, reference: str) -> bytes:
        attempt = 0
        while True:
            with suppress(CutOffError):
                data = self.registry.body(self._get(f"manifests/{reference}", _ACCEPT), LARGEST_MANIFEST)
                if data is None:
                    raise MalformedError(f"has a manifest over the limit of {LARGEST_MANIFEST // MIB} MiB")
                return data
            attempt += 1
            self._pause_after_cut(attempt)

    def _pause_after_cut(self, attempt: int) -> None:
        problem = f"The connection to {self.registry.name} was cut off"
        if attempt >= ATTEMPTS:
            fix = "Check the network, and try again. The layers that were read are kept."
            raise CutOffError(f"{problem} {ATTEMPTS} times while {self.name} was read.", fix)
        self.registry.pause(attempt, f"{problem}.")

    def _get(self, path: str, headers: Mapping[str, str]) -> requests.Response:
        answer = self.registry.fetch("GET", self.repository, path, headers)
        if answer.ok:
            return answer
        answer.close()
        host, status = self.registry.name, status_of(answer)
        if answer.status_code in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            problem = f"{host} has no image {self.name}, or you may not read it: {status}."
            raise InputError(problem, f"Check the name, and log in if it is private: {self.program} login {host}")
        if answer.status_code == HTTPStatus.NOT_FOUND:
            if path.startswith("blobs/"):
                raise GpuimgError(f"{host} has lost a part of {self.name}: {path}.", "Push the image again.")
            raise InputError(f"{host} has no image {self.name}.", "Check the name and the tag.")
        raise NoAnswerError(f"{host} answered {status} when asked for {self.name}.", "Check the name.")

    def _mismatch(self, digest: str) -> GpuimgError:
        problem = f"What {self.registry.name} sent of {self.name} does not match its digest, {digest}."
        return GpuimgError(problem, "Try again. If that fails too, the registry or a proxy holds a damaged copy.")


def _digest_of(data: bytes, *, like: str) -> str:
    algorithm = like.partition(":")[0]
    return f"{algorithm}:{hashlib.new(algorithm, data).hexdigest()}"


def _cache_file(digest: str) -> Path:
    return cache_folder("manifests") / f"{digest.replace(':', '-')}.json"
