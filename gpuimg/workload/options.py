"""What a user may ask of a workload, on the command line or in gpuimg.yaml."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from gpuimg.errors import InputError
from gpuimg.profiles.model import Profile
from gpuimg.text import values
from gpuimg.text.sizes import parse_size_mib
from gpuimg.text.yaml_reader import About, fields_of
from gpuimg.workload.flags import flags_in

# An app's flags that gpuimg refuses among its arguments. The chart refuses them too.
OPTION_FLAGS = ("--port", "--model")  # Each has an option of gpuimg's own, on which ports and checks rest.
TLS_FLAGS = ("--ssl-keyfile", "--tls-keyfile")


@dataclass(frozen=True, kw_only=True)
class Options:
    """The user's settings for one workload. Those that are left out come from the profile."""

    image: Annotated[str | None, About("An image to use instead of the profile's.", values.check_image)] = None
    model: Annotated[str | None, About("The model to serve.", values.check_model)] = None
    port: Annotated[int | None, About("The port to publish it on.", values.check_port)] = None
    bind: Annotated[str | None, About("The address to publish it on; loopback by default.", values.parse_address)] = (
        None
    )
    env: Annotated[Mapping[str, str], About("Variables to set.", values.check_variable, pairs=True)] = field(
        default_factory=dict, repr=False
    )
    secrets: Annotated[
        tuple[str, ...], About("Variables to pass on from your environment.", values.check_variable)
    ] = ()
    volumes: Annotated[tuple[str, ...], About("Mounts, each SOURCE:TARGET[:ro].", values.Mount.parse)] = ()
    data: Annotated[str | None, About("The folder or volume for its models, caches and outputs.")] = None
    user: Annotated[str | None, About("UID:GID to run as.", values.check_user)] = None
    shm_size: Annotated[str | None, About("Shared memory, such as 16g.", parse_size_mib)] = None
    args: Annotated[tuple[str, ...], About("Arguments for the app; for torch, the command.", words=True)] = ()
    share: Annotated[bool, About("Let it use GPUs that another workload holds.")] = False
    name: str | None = None
    folder: Path = Path()  # Relative paths are below it.

    def check(self) -> None:
        """Raise InputError for a bad value. Those read from a file have been checked already."""
        if self.name is not None:
            values.check_name(self.name)
        for key, described in fields_of(Options).items():
            value = getattr(self, key)
            if described.about.check and value is not None:
                for item in value if isinstance(value, tuple | Mapping) else [value]:
                    described.about.check(item)

    def clashes(self, profile: Profile, *, on_gpu: bool) -> Iterator[tuple[str, InputError]]:
        """Yield each setting that the profile cannot honour, as its key and the error."""
        if profile.needs_gpu and not on_gpu:
            yield "gpus", InputError(f"{profile.name} cannot run without a GPU.", "Choose one.")
        if self.model and not profile.model:
            yield "model", InputError(f"The {profile.name} profile takes no model.", "Leave it out.")
        if self.data and not profile.data:
            yield "data", InputError(f"The {profile.name} profile keeps no data.", "Mount what it needs as a volume.")
        if self.bind and not (self.port or profile.port):
            yield "bind", InputError(f"There is no port to publish on {self.bind}.", "Give a port too.")
        for flag in flags_in(self.args):
            if variable := profile.secret_flags.get(flag):
                yield "args", InputError(f"{flag} would show a secret in process lists.", f"Export {variable} instead.")
            if profile.app and flag in TLS_FLAGS:
                yield "args", InputError(f"With {flag} no health check could reach it.", "Leave TLS to a proxy.")
            if profile.app and flag in OPTION_FLAGS:
                fix = f"Give it as gpuimg's own {flag}, or as `{flag[2:]}:` in a file."
                yield "args", InputError(f"{flag} cannot be among {profile.name}'s arguments.", fix)
