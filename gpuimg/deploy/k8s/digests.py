"""Naming a user's image by its digest, so that the image that was checked is the one that every pod runs."""

from collections.abc import Sequence
from dataclasses import replace

from gpuimg.deploy.k8s.deployed import Deployed
from gpuimg.deploy.k8s.release import ClusterRelease
from gpuimg.deploy.k8s.settings import recorded_settings
from gpuimg.findings import Notify
from gpuimg.workload.images.facts import official_image
from gpuimg.workload.images.sources import ImageSources
from gpuimg.workload.request import WorkloadRequest


def with_digest(
    request: WorkloadRequest, deployed: Sequence[Deployed], images: ImageSources, notify: Notify
) -> WorkloadRequest:
    """Pin a request's image to the digest that is running or, for a new workload or with --pull, to the registry's."""
    tag = request.options.image
    if not tag or "@" in tag or official_image(request.profile, tag):
        return request
    digest = images.digest_of(request.profile, tag)
    newest = f"{tag}@{digest}" if digest else tag
    running = [it.image for it in deployed if it.image.startswith(f"{tag}@") and not it.has_ended]
    if not running or (request.placement.pull and digest):
        return request.with_options(image=newest)
    if digest and newest != running[0]:
        notify(f"{request.name} keeps its image, though {tag} now names another. To take that, add --pull.")
    return request.with_options(image=running[0])


def keep_bare_tag(release: ClusterRelease, deployed: Sequence[Deployed]) -> ClusterRelease:
    """Leave an unchanged workload on the bare tag that it was deployed with. A digest would restart its pods."""
    tag = release.workload.image.partition("@")[0]
    is_unchanged = any(
        it.image == tag and not it.has_ended and recorded_settings(it.runner) in (None, release.settings)
        for it in deployed
    )
    is_users_digest = "@" in release.settings.get("image", "")
    if not is_unchanged or is_users_digest or release.placement.pull:
        return release
    return replace(release, workload=replace(release.workload, image=tag))
