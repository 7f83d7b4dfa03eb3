"""What gpuimg keeps on disk: its images, which of them are superseded, its volumes and its caches."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from gpuimg import labels
from gpuimg.engine.client import Engine, Image
from gpuimg.engine.records import ListedContainer
from gpuimg.kernels.images import recorded
from gpuimg.profiles import BUILT_IN, load_profile
from gpuimg.profiles.model import LOCAL_REPOSITORY
from gpuimg.text.files import cache_folder
from gpuimg.text.image_names import qualified
from gpuimg.workload.images.facts import official_images

_CONTENT_TAG = re.compile(rf"({LOCAL_REPOSITORY}/.+)-[0-9a-f]{{12}}")  # a short tag, and a digest of the content
_BUILD_CACHES = {"gpuimg-ccache": "compile cache", "gpuimg-uv": "package cache"}  # by the ID of the mount


@dataclass(frozen=True)
class KeptImage:
    id: str
    tags: Sequence[str]
    archs: str | None
    size_bytes: int
    used_by: Sequence[str]  # the containers, whoever started them and whether they run or not
    superseded: bool

    @property
    def name(self) -> str:
        return min(self.tags, key=lambda tag: (tag.endswith(":latest"), len(tag)), default=self.id[7:19])


@dataclass(frozen=True)
class Store:
    """A volume or a cache."""

    name: str
    size_bytes: int | None
    used_by: Sequence[str] = ()


def list_images(engine: Engine) -> list[KeptImage]:
    """List the images that gpuimg built, the official ones of its profiles, and those of its workloads."""
    images = engine.images({})
    containers = engine.listed_containers({})
    of_workloads = {container.image_id for container in containers if container.is_workload}
    official = {
        qualified(image.name): image.archs_for(engine.architecture)
        for profile in BUILT_IN
        for image in official_images(load_profile(profile))
    }
    pulled = [image for image in images if image.id in of_workloads or official.keys() & map(qualified, image.tags)]
    repositories = {repository for image in pulled for repository in image.repositories}
    made_by_user = [image for image in images if _is_derived(image, images)]

    kept = []
    for number, image in enumerate(images):
        was_pulled_earlier = not image.tags and repositories.intersection(image.repositories)
        if labels.PROFILE in image.labels or image in pulled or was_pulled_earlier:
            table = next((official[name] for name in map(qualified, image.tags) if name in official), None)
            archs = image.labels.get(labels.ARCHS) or (table and str(table))
            users = sorted(container.name for container in containers if container.image_id == image.id)
            is_needed = users or any(_is_part_of(image, theirs) for theirs in made_by_user)
            superseded = not is_needed and _is_superseded(image, newer=images[:number])
            kept.append(KeptImage(image.id, image.tags, archs or None, image.size, users, superseded))
    return kept


def _is_derived(image: Image, images: Sequence[Image]) -> bool:
    """Whether an image only inherits gpuimg's labels, through `docker commit` or FROM."""
    if labels.PROFILE not in image.labels:
        return False
    has_other_layers = labels.KERNELS in image.labels and not recorded(image.labels, image.layers)
    if has_other_layers or labels.NAME in image.labels:  # Only containers are given that label.
        return True
    if any(map(_short_tag, image.tags)):
        return False
    # A commit or a Dockerfile that changes only settings adds no layer.
    duplicates = [other for other in images if other.id != image.id and other.layers == image.layers]
    return labels.KERNELS not in image.labels or any(it.labels.items() <= image.labels.items() for it in duplicates)


def _is_part_of(base: Image, image: Image) -> bool:
    """Whether an image has all the layers of `base`, so that removing `base` would free nothing."""
    return image.layers[: len(base.layers)] == base.layers


def _is_superseded(image: Image, newer: Sequence[Image]) -> bool:
    """Whether an image has only content tags left, and a newer one was built with the same settings."""
    alike = [other for other in newer if other.labels.get(labels.BUILD) == image.labels.get(labels.BUILD)]
    successors = {_short_tag(tag) for other in alike for tag in other.tags} - {None}
    return all(_short_tag(tag) in successors for tag in image.tags)


def _short_tag(tag: str) -> str | None:
    match = _CONTENT_TAG.fullmatch(tag)
    return match and match[1]


def remove_image(engine: Engine, image: KeptImage) -> None:
    for name in image.tags or [image.id]:
        engine.remove_image(name)


def list_stores(engine: Engine) -> tuple[list[Store], list[Store]]:
    """List the volumes that gpuimg named or that its workloads mount, and its caches."""
    use = engine.disk_use()
    containers = engine.listed_containers({})
    caches = [
        Store(name, sum(sizes))
        for mount, name in _BUILD_CACHES.items()
        if (sizes := [size for description, size in use.cache_mounts if mount in description])
    ]
    folder = cache_folder("builds").parent
    return list(_volumes(use.volumes, containers)), [*caches, Store(str(folder), _size_of(folder))]


def _volumes(sizes: dict[str, int | None], containers: Sequence[ListedContainer]) -> Iterator[Store]:
    for name, size in sorted(sizes.items()):
        users = [container for container in containers if name in container.volumes]
        if name.startswith("gpuimg-") or any(container.is_workload for container in users):
            yield Store(name, size, sorted(container.name for container in users))


def _size_of(folder: Path) -> int:
    total = 0
    for parent, _, files in os.walk(folder):
        for name in files:
            with suppress(OSError):  # A build may be removing it.
                total += Path(parent, name).lstat().st_size
    return total
