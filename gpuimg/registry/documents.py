"""The JSON documents that describe an image, in Docker's format or OCI's: indexes, manifests and configs."""

import json
import platform
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

from gpuimg.engine.records import Image, variables_in
from gpuimg.text.image_names import DIGEST
from gpuimg.text.sizes import MIB

LARGEST_MANIFEST = 4 * MIB  # The distribution specification's limit.
LARGEST_CONFIG = 16 * MIB
MANIFEST_TYPES = (
    "application/vnd.oci.image.index.v1+json",
    "application/vnd.oci.image.manifest.v1+json",
    "application/vnd.docker.distribution.manifest.list.v2+json",
    "application/vnd.docker.distribution.manifest.v2+json",
)


class MalformedError(Exception):
    """A document is not what its format prescribes. The message goes after the image's name."""


class Descriptor(NamedTuple):
    """A pointer to a manifest, a config or a layer."""

    digest: str
    size: int
    media_type: str = ""
    os: str = ""  # These two are stated only in an index, and not always there.
    cpu: str = ""

    @classmethod
    def from_json(cls, entry: Mapping[str, Any]) -> "Descriptor":
        stated = entry.get("platform") or {}
        words = (_word(stated.get(key, "")) for key in ("os", "architecture"))
        return cls(_digest(entry["digest"]), max(int(entry["size"]), 0), str(entry.get("mediaType", "")), *words)


class Manifest(NamedTuple):
    """An index, which lists other manifests, or the manifest of one image."""

    entries: tuple[Descriptor, ...] = ()  # without Windows images and attestations
    config: Descriptor | None = None
    layers: tuple[Descriptor, ...] = ()

    @classmethod
    def parse(cls, data: bytes) -> "Manifest":
        with _parsing("manifest"):
            document = json.loads(data)
            if "fsLayers" in document:
                raise MalformedError("has a manifest of schema 1, which Docker no longer reads either")
            if "manifests" in document:
                entries = map(Descriptor.from_json, document["manifests"] or ())
                return cls(tuple(entry for entry in entries if entry.os in ("", "linux")))
            layers = tuple(map(Descriptor.from_json, document["layers"] or ()))
            return cls(config=Descriptor.from_json(document["config"]), layers=layers)

    @property
    def is_image(self) -> bool:
        """Whether it is a container image, rather than an index, chart, signature or attestation."""
        has_image_config = self.config and re.search(r"image(\.config)?\.v1\+json", self.config.media_type)
        return bool(has_image_config) and all("tar" in layer.media_type for layer in self.layers)


@dataclass(frozen=True)
class ImageConfig:
    cpu: str  # amd64, arm64
    labels: Mapping[str, str]
    env: Mapping[str, str]
    layers: tuple[str, ...]  # the digests of the unpacked layers (diff IDs), lowest first

    @classmethod
    def parse(cls, data: bytes) -> "ImageConfig":
        with _parsing("config"):
            document = json.loads(data)
            settings = document.get("config") or {}
            return cls(
                _word(document["architecture"]),
                {name: str(value) for name, value in (settings.get("Labels") or {}).items()},
                variables_in(settings),
                tuple(map(_digest, document["rootfs"].get("diff_ids") or ())),
            )

    @classmethod
    def of_local(cls, image: Image) -> "ImageConfig":
        return cls(image.architecture, image.labels, image.env, image.layers)


def choose_cpu(offered: Collection[str], wanted: str | None) -> str:
    """Choose among an image's platforms: the one wanted, else this machine's, else amd64, else the first."""
    this_machines = "arm64" if platform.machine().lower() in ("aarch64", "arm64") else "amd64"
    return next(cpu for cpu in (wanted, this_machines, "amd64", *offered) if cpu is not None and cpu in offered)


@contextmanager
def _parsing(what: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise MalformedError(f"has a corrupt {what}") from error


def _digest(text: str) -> str:
    """Validate a digest strictly, since digests become parts of URLs and file names."""
    if not re.fullmatch(DIGEST, text):
        raise ValueError(text)
    return text


def _word(text: str) -> str:
    if not re.fullmatch(r"\w{0,32}", text, re.ASCII):
        raise ValueError(text)
    return text
