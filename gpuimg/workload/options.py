"""What a user may ask of a workload, on the command line or in gpuimg.yaml."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from gpuimg.errors import InputError
from gpuimg.profiles.model import ANY_IMAGE, Profile
from gpuimg.text import values
from gpuimg.text.image_names import Repository, check_image_or_file, is_image_file
from gpuimg.text.sizes import parse_size_mib
from gpuimg.text.yaml_reader import About, fields_of
from gpuimg.workload.engine_args import parse_engine_args
from gpuimg.workload.flags import flags_in
from gpuimg.workload.ports import Port, published_ports

# An app's flags that gpuimg refuses among its arguments. The chart refuses them too.
OPTION_FLAGS = ("--port", "--model")  # gpuimg's ports and checks need these as its own options.
TLS_FLAGS = ("--ssl-keyfile", "--ssl-key-file", "--tls-keyfile")

_check_network = values.matching(r"[A-Za-z0-9][A-Za-z0-9_.-]*", "the name of a network", "See `docker network ls`.")
_check_workdir = values.matching(r"/.*", "a folder in the container", "Begin it with a slash.")


@dataclass(frozen=True, kw_only=True)
class Options:
    """The user's settings for one workload. Those that are left out come from the profile."""

    image: Annotated[str | None, About("An image to use instead of the profile's.", check_image_or_file)] = None
    model: Annotated[str | None, About("The model to serve.", values.check_model)] = None
    port: Annotated[tuple[str, ...], About("Ports to publish, each [HOST:]PORT.", Port.parse)] = ()
    bind: Annotated[str | None, About("The address to publish it on; loopback by default.", values.parse_address)] = (
        None
    )
    env: Annotated[
        Mapping[str, str],
        About("Variables to set. ${NAME} is filled in from yours.", values.check_variable, pairs=True),
    ] = field(default_factory=dict, repr=False)
    secrets: Annotated[
        tuple[str, ...], About("Variables to pass on from your environment.", values.check_variable)
    ] = ()
    volumes: Annotated[tuple[str, ...], About("Mounts, each SOURCE:TARGET[:ro].", values.Mount.parse)] = ()
    data: Annotated[str | None, About("The folder or volume for its models, caches and outputs.")] = None
    user: Annotated[str | None, About("UID:GID to run as.", values.check_user)] = None
    shm_size: Annotated[str | None, About("Shared memory, such as 16g.", parse_size_mib)] = None
    args: Annotated[tuple[str, ...], About("Arguments for the app; for torch, the command.", words=True)] = ()
    share: Annotated[bool, About("Let it use GPUs that another workload holds.")] = False
    workdir: Annotated[str | None, About("The folder in the container to start in.", _check_workdir)] = None
    network: Annotated[str | None, About("A network to join, in place of the file's own.", _check_network)] = None
    engine_args: Annotated[tuple[str, ...], About("More options for the engine.", words=True)] = ()
    restart: Annotated[
        str | None,
        About("always or unless-stopped for a service; no or on-failure[:N] for a job.", values.parse_restart),
    ] = None
    secret_env: tuple[str, ...] = ()  # the names in `env` whose values a secret was filled into
    name: str | None = None
    project_name: str = ""
    folder: Path = Path()  # Relative paths are below it.
    file: Path | None = None  # the workloads file that it stands in, resolved
    # What its file says of the other workloads
    file_network: str | None = None
    neighbours: tuple[str, ...] = ()
    after: tuple[str, ...] = ()  # those that it depends on
    awaited_jobs: tuple[str, ...] = ()  # the jobs that any of them depends on

    def address(self, profile: Profile) -> str:
        """Return the address of its ports. An app that chooses its own is assumed to listen on all."""
        return "0.0.0.0" if self._app_chooses_address(profile) else values.parse_address(self.bind or "localhost")

    def _app_chooses_address(self, profile: Profile) -> bool:
        """Whether it is on the host's network, and its profile cannot give it an address or the user has done so."""
        if self.network != "host":
            return False
        if not (setting := profile.host_network):
            return True
        given = {*flags_in(self.args), *self.env, *self.secrets}
        return not given.isdisjoint([*flags_in(setting.args), *setting.env])

    def default_name(self, profile: Profile) -> str:
        """The project's name, the profile's or, for a bare image, the last part of the image's."""
        if self.project_name:
            return self.project_name
        is_named = self.image and not is_image_file(self.image)
        repository = Repository.of(self.image or "").path.rpartition("/")[2] if is_named else ""
        if profile is ANY_IMAGE and len(repository) > 1:
            return repository[:48]
        return profile.name.replace(".", "-")  # It becomes a host name.

    def is_service(self, profile: Profile) -> bool:
        """Whether it is meant to keep running. Every target goes by this."""
        is_command = profile.arguments == "command"
        if profile.port or (self.port and not is_command):
            return True
        if self.restart:
            return self.restart_policy in ("always", "unless-stopped")
        if self.port:
            return bool(self.file)  # On a command line it may be training with a dashboard, which must not run twice.
        return bool(self.file) and profile is ANY_IMAGE and not self.args

    @property
    def restart_policy(self) -> str | None:
        return self.restart and values.parse_restart(self.restart)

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
        yield from self._port_clashes(profile)
        try:
            parse_engine_args(self.engine_args)
        except InputError as error:
            yield "engine_args", error
        for flag in flags_in(self.args):
            if variable := profile.secret_flags.get(flag):
                yield "args", InputError(f"{flag} would show a secret in process lists.", f"Export {variable} instead.")
            if profile.app and flag in TLS_FLAGS:
                yield "args", InputError(f"With {flag} no health check could reach it.", "Leave TLS to a proxy.")
            if profile.app and flag in OPTION_FLAGS:
                fix = f"Give it as gpuimg's own {flag}, or as `{flag[2:]}:` in a file."
                yield "args", InputError(f"{flag} cannot be among {profile.name}'s arguments.", fix)

    def _port_clashes(self, profile: Profile) -> Iterator[tuple[str, InputError]]:
        ports = published_ports(self.port, profile.port)
        on_host = [port.host for port in ports]
        if repeated := [port for port in on_host if on_host.count(port) > 1]:
            yield "port", InputError(f"Two ports would be published on {repeated[0]}.", "Move one with HOST:PORT.")
        if ports and self.network == "none":
            yield "network", InputError(f"Without a network, nothing reaches port {on_host[0]}.", "Leave it out.")
        if self.network == "host" and any(port.host != port.container for port in ports):
            problem = "On the host's network the app itself chooses its port."
            yield "network", InputError(problem, "Leave out the network, or the host's port.")
        if self.bind and self._app_chooses_address(profile):
            problem = (
                f"On the host's network this app's own settings choose its address, so {self.bind} would not hold."
            )
            yield "bind", InputError(problem, "Leave out the network, or give the address in one way only.")
