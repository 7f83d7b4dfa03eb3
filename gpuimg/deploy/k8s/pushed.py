"""Refusing workloads whose image is in no registry, since nodes must pull it."""

import shlex
from dataclasses import replace

from gpuimg.errors import InputError
from gpuimg.profiles import Profile
from gpuimg.text.image_names import Repository, may_be_in_a_registry
from gpuimg.workload.file import WorkloadsFile, WorkloadSource
from gpuimg.workload.request import WorkloadRequest


def require_pushed_images(asked: WorkloadSource) -> None:
    """Refuse each workload that has no image in a registry."""
    for request in asked.requests(one_host=False):
        _check_own_image(request, asked)
        if not request.options.image and not request.profile.images:
            raise InputError(
                f"The {request.profile.name} profile has no official image, and nodes cannot pull from this machine.",
                push_advice(request.profile),
            )


def require_pushed_builds(asked: WorkloadSource, only: str | None) -> None:
    """Refuse each workload with build settings whose image is in no registry. `only` picks one workload of a file."""
    for request in asked.requests(one_host=False):
        if only in (None, request.name):
            _check_own_image(request, asked)


def push_advice(profile: Profile) -> str:
    build = f"gpuimg build --archs ARCHS --tag REGISTRY/{profile.name} --push {profile.source}"
    return f"Run `{build}`, and give that image with --image."


def _check_own_image(request: WorkloadRequest, asked: WorkloadSource) -> None:
    image, name = request.options.image, request.name
    if not request.build or (image and _is_in_a_registry(image)):
        return
    problem = f"{name} has an image of its own, which nodes can pull only from a registry"
    problem += f", and {image} is in none." if image else "."
    if isinstance(asked, WorkloadsFile):
        build = f"gpuimg build -f {shlex.quote(str(asked.path))} --push"
        raise InputError(problem, f"Give it `image: REGISTRY/{name}:TAG`, and run `{build}`.")
    settings = replace(request.build, profile=request.profile.source, archs=("ARCHS",))
    build = f"{settings.command()} --tag REGISTRY/{name}:TAG --push"
    raise InputError(problem, f"Run `{build}`, and give that image with --image.")


def _is_in_a_registry(image: str) -> bool:
    """Whether an image's name is one that a user could push to. Docker Hub's official library is not."""
    return may_be_in_a_registry(image) and not str(Repository.of(image)).startswith("docker.io/library/")
