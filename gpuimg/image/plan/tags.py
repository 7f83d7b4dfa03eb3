"""The names of an image. The short tag says what it runs on, and the long one also what it holds."""

import json
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from zlib import crc32

from gpuimg.image.plan.choices import Choice
from gpuimg.image.plan.inputs import normalised
from gpuimg.image.plan.project.build_scripts import build_inputs
from gpuimg.image.plan.project.files import FileSet
from gpuimg.image.plan.request import Request
from gpuimg.profiles import BUILT_IN, Profile
from gpuimg.profiles.model import LOCAL_REPOSITORY

_DIGEST_LENGTH = 12
_MAX_SHORT_TAG_LENGTH = 128 - 1 - _DIGEST_LENGTH
_MAX_NAME_LENGTH = 40


def project_name(folder: Path) -> str:
    """A name for a project's images and workloads, which is never that of a built-in profile."""
    name = normalised(folder.name)[:_MAX_NAME_LENGTH].strip("-")
    if not name[:1].isalpha() or name in BUILT_IN:
        return f"project-{name}"[:_MAX_NAME_LENGTH].strip("-")
    return name


def workload_name(profile: Profile, project: Path) -> str:
    return project_name(project) if profile.source == "torch" else f"{project_name(project)}-{profile.name}"


def repository(profile: Profile, project: Path | None) -> str:
    return f"{LOCAL_REPOSITORY}/{workload_name(profile, project) if project else profile.name}"


def short_tag(request: Request, choice: Choice) -> str:
    version = request.profile.build.version or (choice.release.version if choice.release else "no-torch")
    cuda = f"cu{choice.toolkit.version.major}{choice.toolkit.version.minor}"
    archs = "-".join(f"sm{arch.code}{'ptx' * (arch in request.archs.ptx)}" for arch in request.archs)
    kinds = {
        "wheel": request.method == "wheel",
        "lean": request.lean,
        "debug": request.debug,
        "arm64": request.platform == "aarch64",
    }
    ending = "".join(f"-{kind}" for kind, applies in kinds.items() if applies)
    if len(f"{version}-{cuda}-{archs}{ending}") > _MAX_SHORT_TAG_LENGTH:
        archs = f"{len(request.archs)}archs-{crc32(archs.encode()):08x}"
    return f"{version}-{cuda}-{archs}{ending}"


def additions(request: Request) -> dict[str, object]:
    """What the image holds, or how it is made, beyond what its short tag says."""
    asked = {
        "project": request.project and (request.project.files.digest, _list_digest(request.project.files)),
        "requirements": [line.text for line in (*request.requirements, *request.pip)],
        "apt": sorted(request.apt),
        "extensions": [(it.name, it.requirement, it.files and it.files.digest) for it in request.extensions],
        "features": [sorted(request.keep), sorted(request.drop)] if request.keep or request.drop else None,
        "variables": sorted(request.variables.items()),
        "python": request.python,
        "as of": request.as_of,
        "nearest": request.wants_nearest,
    }
    return {name: value for name, value in asked.items() if value}


def _list_digest(files: FileSet) -> str:
    """A digest of the project's lists of packages, some of which git may ignore."""
    return build_inputs(files, ()).digest


def environment_digest(request: Request) -> str:
    """The same as `content_digest`, less the project's files that no build reads. Without a project it is empty."""
    if not (project := request.project):
        return ""
    inputs = build_inputs(project.files, [package.path for package in project.packages])
    return content_digest(replace(request, project=replace(project, files=inputs)))


def content_digest(request: Request) -> str:
    """A digest of the request, less the archs and the driver. The versions that the planner chooses are not in it."""
    build = request.profile.build
    of_profile = [
        build.recipe,
        build.version,
        build.torch,
        build.cuda,
        build.python,
        build.compiler,
        build.pip,
        build.apt,
    ]
    # A tree of torch's source is too large to read for each plan.
    wheels = [(wheel.name, wheel.stat().st_size) for wheel in request.wheels.values()]
    origins = [request.source, wheels, request.base_image, request.devel_image]
    how = [request.method, request.torch, request.cuda, request.lean, request.debug]
    asked = [of_profile, origins, how, additions(request)]
    return sha256(json.dumps(asked, default=str).encode()).hexdigest()[:_DIGEST_LENGTH]
