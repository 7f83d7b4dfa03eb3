"""The options that describe an image, which `build` and `render` share."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from gpuimg.cli.options import Archs, Inventories, Jobs, Repeated
from gpuimg.cli.options.groups import option_in
from gpuimg.cli.options.project import ProjectFolder, split_subject
from gpuimg.cuda.arch import ArchList
from gpuimg.image.plan.planner import FullPlan
from gpuimg.image.plan.request import Request
from gpuimg.image.plan.requesting import make_request, plan_with
from gpuimg.image.plan.settings import ImageSettings
from gpuimg.image.plan.targets import TargetGpus
from gpuimg.profiles import Profile, load_profile

_versions, _compiling, _contents, _sources = map(option_in, ("Versions", "Compiling", "Contents", "Sources"))


@dataclass(frozen=True)
class ImageOptions:
    archs: Archs = None
    method: Annotated[
        str | None,
        Option(
            metavar="HOW",
            help="source compiles torch, wheel installs an official build, and auto takes a wheel if one fits. "
            "The default is source, or auto for a project.",
        ),
    ] = None
    inventory: Inventories = None
    platform: Annotated[
        str | None,
        Option(metavar="CPU", help="linux/amd64 or linux/arm64. build also takes both, separated by a comma."),
    ] = None

    torch: Annotated[
        str | None,
        _versions(
            "--torch",
            "V",
            "A torch release, such as 2.14. nearest takes the one closest to the project's pin that fits.",
        ),
    ] = None
    cuda: Annotated[str | None, _versions("--cuda", "V", "A CUDA toolkit, such as 12.8.")] = None
    python: Annotated[
        str | None,
        _versions(
            "--python", "V", "A Python release, such as 3.13. The default is the project's, or else the base image's."
        ),
    ] = None
    driver: Annotated[str | None, _versions("--driver", "V", "The oldest driver to support, or any.")] = None
    as_of: Annotated[
        str | None, _versions("--as-of", "DATE", "Use packages released by this date, such as 2023-06-01, or now.")
    ] = None
    version: Annotated[str | None, _versions("--app-version", "V", "The release of the profile's app.")] = None

    lean: Annotated[bool, _compiling("--lean", None, "Leave out every optional feature of torch.")] = False
    keep: Annotated[Repeated, _compiling("--with", "FEATURE", "Keep a feature in spite of --lean.")] = None
    drop: Annotated[Repeated, _compiling("--without", "FEATURE", "Leave out a feature, such as nccl or cudnn.")] = None
    debug: Annotated[
        bool, _compiling("--debug", None, "Add symbols, device-side assertions and compute-sanitizer.")
    ] = False
    build_vars: Annotated[Repeated, _compiling("--build-var", "NAME=VALUE", "Set a variable for the compile.")] = None
    jobs: Jobs = None

    project: ProjectFolder = None
    extensions: Annotated[
        Repeated, _contents("--extension", "WHAT", "Compile a package, git URL or folder against this torch.")
    ] = None
    pip: Annotated[Repeated, _contents("--pip", "PACKAGE", "Add a Python package.")] = None
    apt: Annotated[Repeated, _contents("--apt", "PACKAGE", "Add a system package.")] = None
    requirements: Annotated[list[Path] | None, _contents("--requirements", "FILE", "Add a requirements file.")] = None

    source: Annotated[Path | None, _sources("--source", "DIR", "Compile torch from this folder.")] = None
    wheels: Annotated[Path | None, _sources("--wheels", "DIR", "Use the wheels of an earlier --wheels-out.")] = None
    base_image: Annotated[str | None, _sources("--base-image", "IMAGE", "The base of the final image.")] = None
    devel_image: Annotated[str | None, _sources("--devel-image", "IMAGE", "The image with the compiler.")] = None
    index_url: Annotated[str | None, _sources("--index-url", "URL", "The package index for pip.")] = None
    torch_index_url: Annotated[str | None, _sources("--torch-index-url", "URL", "The index of official wheels.")] = None
    ca_bundle: Annotated[Path | None, _sources("--ca-bundle", "FILE", "Certificates to trust while building.")] = None
    secrets: Annotated[Repeated, _sources("--secret", "SPEC", "A build secret, such as id=netrc,src=FILE.")] = None

    @property
    def settings(self) -> ImageSettings:
        given = {name: _as_text(value) for name, value in vars(self).items() if value and name != "inventory"}
        return ImageSettings(**given)

    def naming(self, subject: str) -> tuple[Profile, "ImageOptions"]:
        """Return the profile that `subject` names, and these options with its project if it is a folder."""
        name, project = split_subject(subject, self.project)
        return load_profile(name), replace(self, project=project)

    def plan(self, profile: Profile, gpus: TargetGpus, cpu: str = "amd64") -> FullPlan:
        return plan_with(self.settings, profile, gpus, cpu)

    def request(self, profile: Profile, cpu: str, archs: ArchList) -> Request:
        return make_request(self.settings, profile, cpu, archs)


def _as_text(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(map(str, value))
    return str(value) if isinstance(value, Path) else value
