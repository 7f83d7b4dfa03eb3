"""What the local engine knows of an image that a cluster is to run. One that was just pushed is usually still there."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from gpuimg import labels
from gpuimg.cuda.arch import ArchList
from gpuimg.cuda.spellings import parse_archs
from gpuimg.deploy.k8s.release import ClusterRelease
from gpuimg.errors import GpuimgError
from gpuimg.findings import Finding
from gpuimg.workload.official import official_of

if TYPE_CHECKING:
    from gpuimg.engine.client import Engine, Image


class LocalImages:
    def __init__(self, notify: Callable[[str], None]) -> None:
        self._notify = notify

    def archs(self, name: str) -> ArchList | None:
        """What gpuimg built it for."""
        image = self._find(name)
        return parse_archs(image.labels[labels.ARCHS]) if image and labels.ARCHS in image.labels else None

    def check(self, release: ClusterRelease, cpu: str | None) -> Iterator[Finding]:
        workload = release.workload
        if not workload.gpus or official_of(workload):
            return
        image = self._find(workload.image)
        if not image or not self._engine or cpu not in (None, image.architecture):
            cause = f"The kernels of {workload.image} were not checked: this machine lacks the node's build of it."
            yield Finding("kernels-unread", "info", cause, "Pull it here, and deploy checks them first.")
            return
        from gpuimg.deploy.image_checks import check_image

        findings = check_image(self._engine, image, workload, self._notify, enforced=release.via == "runtime")
        yield from (finding for finding in findings if finding.id != "wrong-platform")  # That compares this machine.

    @cached_property
    def _engine(self) -> "Engine | None":
        from gpuimg.engine.client import Engine

        return Engine.connect_if_any()

    def _find(self, name: str) -> "Image | None":
        with suppress(GpuimgError):  # Deploying needs no engine, so a broken one is no reason to stop.
            return self._engine.image(name) if self._engine else None
        return None
