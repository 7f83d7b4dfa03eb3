"""The options that describe a workload, for `run`, `generate` and `deploy`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from gpuimg.errors import InputError
from gpuimg.gpus.picking import Needs
from gpuimg.gpus.selectors import Selector
from gpuimg.profiles import BUILT_IN, load_profile
from gpuimg.profiles.options import Options
from gpuimg.profiles.workloads_file import WorkloadRequest

APP = "The app"
CONTAINER = "The container"


def _option(*flags: str, value: str, panel: str, help: str, **others: Any) -> Any:
    return Option(*flags, metavar=value, help=help, rich_help_panel=panel, **others)


def _port(text: str) -> int:
    """Docker's -p takes HOST:CONTAINER, and hands remember it."""
    if text.strip().isdecimal():
        return int(text)
    raise InputError(f"{text!r} is not a port.", "Give one number, as in --port 8080. An address goes in --bind.")


ProfileName = Annotated[
    str | None,
    Argument(
        metavar="PROFILE",
        help=f"{', '.join(BUILT_IN)}, or the path of a profile.",
        autocompletion=lambda: list(BUILT_IN),
    ),
]
Args = Annotated[
    list[str] | None, Argument(metavar="-- ARGS", help="For torch, the command; for an app, more arguments.")
]
Model = Annotated[str | None, _option("--model", value="MODEL", panel=APP, help="The model to serve.")]
Port = Annotated[
    int | None, _option("--port", "-p", value="PORT", panel=APP, help="The port to publish it on.", parser=_port)
]
Bind = Annotated[
    str | None, _option("--bind", value="ADDRESS", panel=APP, help="The address to publish it on, if not loopback.")
]
Data = Annotated[
    str | None, _option("--data", value="DIR", panel=APP, help="The folder or volume for models, caches and outputs.")
]
Name = Annotated[str | None, _option("--name", value="NAME", panel=CONTAINER, help="Its name, if not the profile's.")]
Image = Annotated[str | None, _option("--image", value="IMAGE", panel=CONTAINER, help="An image of your own.")]
Env = Annotated[
    list[str] | None,
    _option("--env", "-e", value="NAME[=VALUE]", panel=CONTAINER, help="Set a variable, or pass yours as a secret."),
]
Volumes = Annotated[
    list[str] | None, _option("--volume", "-v", value="FROM:TO[:ro]", panel=CONTAINER, help="Mount a folder or volume.")
]
User = Annotated[str | None, _option("--user", value="UID:GID", panel=CONTAINER, help="Who to run as.")]
ShmSize = Annotated[str | None, _option("--shm-size", value="SIZE", panel=CONTAINER, help="Shared memory: 16g.")]


@dataclass(frozen=True)
class Settings:
    model: Model = None
    port: Port = None
    bind: Bind = None
    data: Data = None
    name: Name = None
    image: Image = None
    env: Env = None
    volumes: Volumes = None
    user: User = None
    shm_size: ShmSize = None

    def options(self, args: list[str] | None, **others: Any) -> Options:
        return parse_options(args=args, **vars(self) | others)


def parse_options(*, env: Sequence[str] | None, **given: Any) -> Options:
    """`given` are the fields of Options, as the command line has them."""
    entries = [entry.partition("=") for entry in env or ()]
    given = {key: tuple(value) if isinstance(value, list) else value for key, value in given.items()}
    options = Options(
        env={name: value for name, equals, value in entries if equals},
        secrets=tuple(name for name, equals, _ in entries if not equals),
        **{key: value for key, value in given.items() if value is not None},
    )
    options.check()
    return options


def parse_wanted(profile: str | None, gpus: Sequence[str] | None, options: Options, needs: Needs) -> WorkloadRequest:
    if profile is None:
        raise InputError("No profile is given.", f"Name one of {', '.join(BUILT_IN)}, or give a file with -f.")
    wanted = WorkloadRequest(load_profile(profile), Selector.parse(gpus), options, needs)
    for _, clash in options.clashes(wanted.profile, on_gpu=wanted.selector.kind != "none"):
        raise clash
    return wanted


def refuse_beside_file(file: Path, options: Options, **others: object) -> None:
    """What a file decides cannot be given twice. `others` are more options, under their flags' names."""
    given = {key: value for key, value in vars(options).items() if key != "folder"} | others
    if clashing := [key for key, value in given.items() if value]:
        spelled = {"profile": "a profile", "args": "arguments", "secrets": "--env", "volumes": "--volume"}
        what = spelled.get(clashing[0], f"--{clashing[0].replace('_', '-')}")
        raise InputError(f"{file} describes the workloads, so {what} cannot be given too.", "Put it in the file.")
