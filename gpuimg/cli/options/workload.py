"""The options that describe a workload, for `run`, `generate` and `deploy`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from gpuimg.cli import options
from gpuimg.cli.options.gpus import MinMemory, NeededArchs, Share, parse_needs
from gpuimg.cli.options.groups import option_in
from gpuimg.cli.options.parsing import whole_command
from gpuimg.cli.options.project import ProjectFolder, split_subject
from gpuimg.cli.views import warn
from gpuimg.errors import InputError
from gpuimg.gpus.selectors import Selector
from gpuimg.image.plan.settings import ImageSettings
from gpuimg.image.plan.tags import workload_name
from gpuimg.profiles import ANY_IMAGE, BUILT_IN, load_profile
from gpuimg.workload.file import WorkloadsFile, WorkloadSource
from gpuimg.workload.options import Options
from gpuimg.workload.request import WorkloadRequest, request_workload

_app, container_option = option_in("The app"), option_in("The container")
_PROFILES = ", ".join(BUILT_IN)
_SPELLED = {"profile": "a profile", "args": "arguments", "volumes": "--volume", "engine_args": "--engine-arg"}

Env = Annotated[
    list[str] | None,
    container_option("--env -e", "NAME[=VALUE]", "Set a variable. NAME alone passes on your own value, as a secret."),
]
Volumes = Annotated[list[str] | None, container_option("--volume -v", "FROM:TO[:ro]", "Mount a folder or volume.")]
User = Annotated[str | None, container_option("--user", "UID:GID", "The user and group to run as.")]


@dataclass(frozen=True)
class WorkloadOptions:
    profile: Annotated[
        str | None,
        Argument(
            metavar="PROFILE",
            help=f"{_PROFILES}, the path of a profile, or a project's folder.",
            autocompletion=lambda: BUILT_IN,
        ),
    ] = None
    args: Annotated[
        list[str] | None,
        Argument(
            metavar="-- ARGS",
            help="The command to run for torch, or more arguments for an app.",
            callback=whole_command,
        ),
    ] = None
    gpu: options.Gpus = None
    file: options.WorkloadsFile = None
    inventory: options.Inventories = None
    project: ProjectFolder = None
    model: Annotated[str | None, _app("--model", "MODEL", "The model to serve.")] = None
    port: Annotated[list[str] | None, _app("--port -p", "[HOST:]PORT", "A port to publish.")] = None
    bind: Annotated[
        str | None, _app("--bind", "ADDRESS", "The address to publish ports on. The default is loopback.")
    ] = None
    data: Annotated[str | None, _app("--data", "DIR", "The folder or volume for models, caches and outputs.")] = None
    name: Annotated[
        str | None, container_option("--name", "NAME", "The workload's name. The default is the profile's.")
    ] = None
    image: Annotated[str | None, container_option("--image", "IMAGE", "Use this image or .sif file.")] = None
    env: Env = None
    volumes: Volumes = None
    user: User = None
    shm_size: Annotated[
        str | None, container_option("--shm-size", "SIZE", "The size of shared memory, such as 16g.")
    ] = None
    workdir: Annotated[str | None, container_option("--workdir -w", "DIR", "The working folder in the container.")] = (
        None
    )
    network: Annotated[str | None, container_option("--network", "NAME", "A network to join.")] = None
    restart: Annotated[
        str | None,
        container_option("--restart", "POLICY", "always or unless-stopped for a service. no or on-failure for a job."),
    ] = None
    engine_args: Annotated[
        list[str] | None,
        container_option("--engine-arg", "ARG", "Pass an option to the engine: --engine-arg=--ipc=host."),
    ] = None
    min_memory: MinMemory = None
    archs: NeededArchs = None
    share: Share = False

    def given_beside(self, *expected: str) -> list[str]:
        """Return the flags that were given, apart from those of the `expected` fields."""
        keys = [key for key, value in vars(self).items() if value and key not in expected]
        return [_SPELLED.get(key, f"--{key.replace('_', '-')}") for key in keys]

    def asked(self, *, each: bool) -> WorkloadSource:
        """Return the workloads of the file, or else the one that the other options describe."""
        if self.file:
            if beside := [*self.given_beside("file", "inventory"), *(["--each"] if each else [])]:
                problem = f"{self.file} describes the workloads, so {beside[0]} cannot be given too."
                raise InputError(problem, "Put it in the file.")
            return WorkloadsFile(self.file)
        is_bare_image = self.profile is None and self.project is None
        if is_bare_image and self.image is None:
            problem = "No profile is given before --." if self.args else "No profile is given."
            raise InputError(problem, f"Name one of {_PROFILES}, or give --image, or a file with -f.")
        settings = {key: value for key, value in vars(self).items() if key in Options.__dataclass_fields__}
        given = parse_options(**settings)
        name, project = split_subject("torch" if self.profile is None else self.profile, self.project)
        profile = ANY_IMAGE if is_bare_image else load_profile(name)
        needs = parse_needs(self.min_memory, self.archs)
        request = request_workload(profile, Selector.parse(self.gpu), given, needs=needs)
        return _for_project(request, project) if project else request


def _for_project(request: WorkloadRequest, folder: str) -> WorkloadRequest:
    """Name the workload after its project, and have its image built unless one is given."""
    archs = (request.needs.archs.option,) if request.needs.archs else ()
    settings = ImageSettings(project=folder, archs=archs).below(Path())
    request = request.with_options(project_name=workload_name(request.profile, Path(settings.project)))
    request = replace(request, project=Path(settings.project))
    return request if request.options.image else replace(request, build=settings, builds_as_before=True)


def parse_options(*, env: Sequence[str] | None, **given: Any) -> Options:
    """Make checked Options from the command line's values."""
    entries = [entry.partition("=") for entry in env or ()]
    for name, count in Counter(name for name, equals, _ in set(entries) if equals).items():
        if count > 1:
            warn(f"{name} is given {count} values, so only the last counts.")
    given = {key: tuple(value) if isinstance(value, list) else value for key, value in given.items()}
    parsed = Options(
        env={name: value for name, equals, value in entries if equals},
        secrets=tuple(name for name, equals, _ in entries if not equals),
        **{key: value for key, value in given.items() if value is not None},
    )
    parsed.check()
    return parsed
