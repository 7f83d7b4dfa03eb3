"""The grammar of an image's name: its registry, its repository, its tag and its digest."""

import re
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import ip_address
from urllib.parse import urlsplit

from gpuimg.errors import InputError

DIGEST = r"sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128}"

_DOCKER_HUB = "docker.io"
_DOCKER_HUB_API = "registry-1.docker.io"
_HOST = r"(?:[A-Za-z0-9]+(?:(?:\.|-+)[A-Za-z0-9]+)*|\[[0-9A-Fa-f:]+\])(?::[0-9]{1,5})?"
_WORD = r"[a-z0-9]+(?:(?:\.|__?|-+)[a-z0-9]+)*"
_NAME = re.compile(rf"(?:{_HOST}/)?{_WORD}(?:/{_WORD})*(?::\w[\w.-]{{0,127}})?(?:@(?:{DIGEST}))?", re.ASCII)
# An image's ID, or what Podman and gpuimg call an image that was built here.
_LOCAL_NAME = re.compile(r"sha256:[0-9a-f]+|[0-9a-f]{12,64}|localhost/[\w./:@-]+")


@dataclass(frozen=True)
class Repository:
    registry: str  # a host, with its port if it has one
    path: str

    @classmethod
    def of(cls, image: str) -> "Repository":
        registry, tagged = image.split("/", 1) if names_its_registry(image) else (_DOCKER_HUB, image)
        if registry in ("index.docker.io", _DOCKER_HUB_API):
            registry = _DOCKER_HUB
        path = tagged.partition("@")[0].partition(":")[0]
        return cls(registry, f"library/{path}" if registry == _DOCKER_HUB and "/" not in path else path)

    def __str__(self) -> str:
        return f"{self.registry}/{self.path}"

    @property
    def api_host(self) -> str:
        return _DOCKER_HUB_API if self.registry == _DOCKER_HUB else self.registry

    @property
    def on_loopback(self) -> bool:
        return is_loopback(f"//{self.registry}")


def names_its_registry(image: str) -> bool:
    """Whether a name starts with a registry. As in Docker, its first part must look like a host."""
    first, slash, _ = image.partition("/")
    return bool(slash) and ("." in first or ":" in first or first == "localhost")


def may_be_in_a_registry(image: str) -> bool:
    """Whether a name is well formed, and not one that only a local image has."""
    return bool(_NAME.fullmatch(image)) and not _LOCAL_NAME.fullmatch(image)


def check_image(text: str) -> None:
    if not (_NAME.fullmatch(text) or _LOCAL_NAME.fullmatch(text)):
        fix = "Write it like registry/name:tag, with the name in small letters."
        raise InputError(f"{text!r} is not the name of an image.", fix)


def is_image_file(image: str) -> bool:
    """Whether it is the path of a SIF or a saved image, which only Apptainer runs."""
    return image.endswith((".sif", ".tar")) and (image.startswith(("/", ".", "~")) or ":" not in image)


def check_image_or_file(text: str) -> None:
    if not is_image_file(text):
        check_image(text)


def tag_of(image: str) -> str:
    """An image's tag. The default is `latest`, or empty if the name has a digest."""
    tagged, _, digest = image.partition("@")
    return tagged.rpartition("/")[2].partition(":")[2] or ("" if digest else "latest")


def tag_or_digest(image: str) -> str:
    """An image's digest if its name has one, or else its tag."""
    return image.partition("@")[2] or tag_of(image)


def qualified(image: str) -> str:
    """An image's name with its registry and tag, and without a digest."""
    return f"{Repository.of(image)}:{tag_of(image)}"


def is_same_tag(image: str, other: str) -> bool:
    """Whether two names have the same repository and tag. Digests are compared if either has no tag."""
    picked_by = tag_of if tag_of(image) and tag_of(other) else tag_or_digest
    return (Repository.of(image), picked_by(image)) == (Repository.of(other), picked_by(other))


def is_loopback(url: str) -> bool:
    with suppress(ValueError):
        host = urlsplit(url).hostname or ""
        return host == "localhost" or ip_address(host).is_loopback
    return False
