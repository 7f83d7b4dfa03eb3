"""The options that describe a workload, for `run`, `generate` and `deploy`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from typer import Argument

from gpuimg.cli import options
from gpuimg.cli.options.gpus import MinMemory, NeededArchs, Share, parse_needs
from gpuimg.cli.options.groups import option_in
from gpuimg.errors import InputError
from gpuimg.gpus.selectors import Selector
from gpuimg.profiles import BUILT_IN, load_profile
from gpuimg.workload.options import Options
from gpuimg.workload.request import Asked, WorkloadRequest

_app, container_option = option_in("The app"), option_in("The container")
_PROFILES = ", ".join(BUILT_IN)
_SPELLED = {"profile": "a profile", "args": "arguments", "volumes": "--volume"}


def _port(text: str) -> int:
    """Parse --port, with a message for those who type HOST:CONTAINER as in Docker."""
    if text.strip().isdecimal():
        return int(text)
    raise InputError(f"{text!r} is not a port.", "Give one number, as in --port 8080. An address goes in --bind.")


ImageName = Annotated[str | None, container_option("--image", "IMAGE", "An image of your own.")]
Env = Annotated[
    list[str] | None, container_option("--env -e", "NAME[=VALUE]", "Set a variable, or pass yours as a secret.")
]
Volumes = Annotated[list[str] | None, container_option("--volume -v", "FROM:TO[:ro]", "Mount a folder or volume.")]
User = Annotated[str | None, container_option("--user", "UID:GID", "Who to run as.")]


@dataclass(frozen=True)
class WorkloadOptions:
    profile: Annotated[
        str | None,
        Argument(metavar="PROFILE", help=f"{_PROFILES}, or the path of a profile.", autocompletion=lambda: BUILT_IN),
    ] = None
    args: Annotated[
        list[str] | None, Argument(metavar="-- ARGS", help="For torch, the command; for an app, more arguments.")
    ] = None
    gpu: options.Gpus = None
    file: options.WorkloadsFile = None
    inventory: options.Inventories = None
    model: Annotated[str | None, _app("--model", "MODEL", "The model to serve.")] = None
    port: Annotated[int | None, _app("--port -p", "PORT", "The port to publish it on.", parser=_port)] = None
    bind: Annotated[str | None, _app("--bind", "ADDRESS", "The address to publish it on, if not loopback.")] = None
    data: Annotated[str | None, _app("--data", "DIR", "The folder or volume for models, caches and outputs.")] = None
    name: Annotated[str | None, container_option("--name", "NAME", "Its name, if not the profile's.")] = None
    image: ImageName = None
    env: Env = None
    volumes: Volumes = None
    user: User = None
    shm_size: Annotated[str | None, container_option("--shm-size", "SIZE", "Shared memory: 16g.")] = None
    min_memory: MinMemory = None
    archs: NeededArchs = None
    share: Share = False

    def asked(self, *, each: bool) -> Asked:
        """Return the file, or else the workload that the other options describe."""
        if self.file:
            beside = [key for key, value in {**vars(self), "each": each}.items() if value]
            for key in (key for key in beside if key not in ("file", "inventory")):
                what = _SPELLED.get(key, f"--{key.replace('_', '-')}")
                problem = f"{self.file} describes the workloads, so {what} cannot be given too."
                raise InputError(problem, "Put it in the file.")
            return self.file
        if self.profile is None:
            raise InputError("No profile is given.", f"Name one of {_PROFILES}, or give a file with -f.")
        settings = {key: value for key, value in vars(self).items() if key in Options.__dataclass_fields__}
        given = parse_options(**settings)
        profile, selector = load_profile(self.profile), Selector.parse(self.gpu)
        for _, clash in given.clashes(profile, on_gpu=selector.kind != "none"):
            raise clash
        return WorkloadRequest(profile, selector, given, parse_needs(self.min_memory, self.archs))


def parse_options(*, env: Sequence[str] | None, **given: Any) -> Options:
    """Check the fields of Options, which are `given` as the command line has them."""
    entries = [entry.partition("=") for entry in env or ()]
    given = {key: tuple(value) if isinstance(value, list) else value for key, value in given.items()}
    parsed = Options(
        env={name: value for name, equals, value in entries if equals},
        secrets=tuple(name for name, equals, _ in entries if not equals),
        **{key: value for key, value in given.items() if value is not None},
    )
    parsed.check()
    return parsed
