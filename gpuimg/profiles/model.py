"""What a profile says about an app. The annotations drive both the reader and the JSON schema."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Literal

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from gpuimg.cuda.arch import Arch, ArchList
from gpuimg.errors import InputError
from gpuimg.text import values
from gpuimg.text.image_names import check_image
from gpuimg.text.sizes import parse_size_mib
from gpuimg.text.yaml_reader import About

LOCAL_REPOSITORY = "localhost/gpuimg"


# The only lists of apps in the code: those with a module in workload/apps/, and those with a Dockerfile template.
AppName = Literal["vllm", "ollama", "comfyui", "llama.cpp", "sglang"]
RecipeName = Literal["torch", "vllm", "ollama", "comfyui", "llama.cpp"]

_check_profile_name = values.matching(
    r"(?!.*(\.[.-]|-\.))[a-z][a-z0-9.-]{0,38}[a-z0-9]",
    "a name for a profile",
    "Use 2 to 40 small letters, digits, `-` and `.`.",
)
_check_version = values.matching(r"[0-9]+(\.[0-9]+)*", "a version", "Write it like 13.0.")
_check_signal = values.matching(r"SIG(HUP|INT|QUIT|TERM|USR1|USR2|KILL)", "a signal", "Write it like SIGINT.")
_check_url_path = values.matching(r"/[!-~]*", "the path of a URL", "Write it like /health.")
_check_cpu = values.matching(r"amd64|arm64", "a CPU platform", "Use amd64 or arm64.")


def parse_held_archs(text: str) -> ArchList:
    """Parse an image's arch list, such as `8.0 8.6+PTX`. Names of cards and families are too vague for it."""
    words = re.findall(r"[^\s,;]+", text.upper())
    if not words:
        raise InputError("The arch list is empty.", "Write it like 8.0 8.6+PTX.")
    archs = {word: Arch.parse(word.removesuffix("+PTX")) for word in words}
    return ArchList.of(archs.values(), (arch for word, arch in archs.items() if word.endswith("+PTX")))


def _check_specifier(text: str) -> None:
    try:
        SpecifierSet(text)
    except InvalidSpecifier as error:
        raise InputError(f"{text!r} is not a range of versions.", "Write it like '>=2.7' or '==2.14.*'.") from error


@dataclass(frozen=True)
class BuildSettings:
    recipe: Annotated[RecipeName, About("Which Dockerfile template builds it.")] = "torch"
    version: Annotated[str, About("The app's release.")] = ""
    torch: Annotated[str, About("The torch versions allowed, such as '>=2.7'.", _check_specifier)] = ""
    cuda: Annotated[str, About("The CUDA versions allowed.", _check_specifier)] = ""
    python: Annotated[str, About("The Python versions allowed.", _check_specifier)] = ""
    compiler: Annotated[bool, About("Keep the CUDA compiler in the final image.")] = False
    pip: Annotated[tuple[str, ...], About("More Python packages.")] = ()
    apt: Annotated[tuple[str, ...], About("More system packages.")] = ()


@dataclass(frozen=True)
class OfficialImage:
    name: Annotated[str, About("The image, with its tag.", check_image)]
    cuda: Annotated[str, About("The CUDA version that the driver must support.", _check_version)] = ""
    min_driver: Annotated[str, About("The oldest driver, where `cuda` does not decide it.", _check_version)] = ""
    archs: Annotated[Mapping[str, str], About("The arch list that it holds, for amd64 and arm64.", _check_cpu)] = field(
        default_factory=dict
    )


@dataclass(frozen=True)
class Model:
    default: Annotated[str, About("The model to use without --model.", values.check_model)] = ""
    folders: Annotated[bool, About("Whether --model may be a folder, which is then mounted.")] = False
    flag: Annotated[str, About("What {model_flag} stands for before a model's name.")] = ""
    path_flag: Annotated[str, About("What it stands for before a path.")] = ""
    fetch: Annotated[
        tuple[str, ...], About("A command that fetches {model}, run in the container once it starts.", words=True)
    ] = ()
    present: Annotated[tuple[str, ...], About("A command that succeeds once {model} is there.", words=True)] = ()

    def flag_for(self, model: str) -> str:
        return self.path_flag if model.startswith("/") else self.flag


@dataclass(frozen=True)
class Layout:
    holds: Annotated[tuple[str, ...], About("Patterns of paths. A folder that has any of them has this layout.")]
    path: Annotated[str, About("Where such a folder is mounted.", values.check_container_path)]
    variable: Annotated[str, About("A variable that tells the app of that path.", values.check_variable)] = ""
    named: Annotated[str, About("A folder of this name has this layout while it holds no models.")] = ""


@dataclass(frozen=True)
class Data:
    path: Annotated[str, About("Where the container keeps what outlives it.", values.check_container_path)]
    kind: Annotated[
        Literal["volume", "folder"],
        About("A volume shared by the profile's workloads, or for each a folder that the user owns."),
    ] = "volume"
    size: Annotated[str, About("What to claim on a cluster, such as 50Gi.", parse_size_mib)] = "20Gi"
    layouts: Annotated[
        tuple[Layout, ...], About("The kinds of folder or volume that --data recognises. The first that fits is taken.")
    ] = ()


@dataclass(frozen=True)
class Health:
    path: Annotated[str, About("A GET of this path succeeds while the app is up.", _check_url_path)] = ""
    command: Annotated[tuple[str, ...], About("The same check, from inside the container.", words=True)] = ()
    start_seconds: Annotated[int, About("How long a start may take.")] = 120


@dataclass(frozen=True)
class HostNetwork:
    args: Annotated[tuple[str, ...], About("Arguments that make it listen on {address}.", words=True)] = ()
    env: Annotated[Mapping[str, str], About("Variables that do.", values.check_variable, pairs=True)] = field(
        default_factory=dict
    )


@dataclass(frozen=True)
class ServerGroup:
    command: Annotated[tuple[str, ...], About("The image's entrypoint. The image also needs python3.", words=True)]
    args: Annotated[
        tuple[str, ...],
        About("More arguments. The words {count}, {rank}, {leader} and {start_seconds} are replaced.", words=True),
    ]
    worker_args: Annotated[tuple[str, ...], About("Still more, for the ranks above 0.", words=True)] = ()
    address_variable: Annotated[str, About("A variable for the pod's own address.", values.check_variable)] = ""


@dataclass(frozen=True)
class Stop:
    signal: Annotated[str, About("The signal that ends the app cleanly.", _check_signal)] = "SIGTERM"
    seconds: Annotated[int, About("How long to wait before killing it.")] = 10


@dataclass(frozen=True)
class Profile:
    name: Annotated[str, About("The app's name, which also names its workloads and images.", _check_profile_name)]
    version: Annotated[int, About("The version of this format: 1.")] = 1
    description: Annotated[str, About("What the app is, in one line.")] = ""
    app: Annotated[AppName | None, About("Apply gpuimg's own tuning and checks for this app.")] = None
    images: Annotated[
        tuple[OfficialImage, ...], About("Images to pull, best first. Without any, gpuimg builds one.")
    ] = ()
    build: Annotated[BuildSettings, About("How `gpuimg build` makes an image.")] = BuildSettings()
    arguments: Annotated[
        Literal["append", "command"], About("Whether the user's arguments follow `args` or are the whole command.")
    ] = "append"
    args: Annotated[
        tuple[str, ...], About("Arguments for the image's entrypoint. {model} and {port} are filled in.", words=True)
    ] = ()
    cpu_args: Annotated[tuple[str, ...], About("More arguments, for --gpu none.", words=True)] = ()
    env: Annotated[
        Mapping[str, str], About("Variables. {model} and {port} are filled in.", values.check_variable, pairs=True)
    ] = field(default_factory=dict)
    host_env: Annotated[tuple[str, ...], About("Those of `env` that it also needs outside a container.")] = ()
    secrets: Annotated[
        tuple[str, ...], About("Variables passed on from the user's environment, if set.", values.check_variable)
    ] = ()
    token: Annotated[
        str, About("One of `secrets` that guards its port. `run` makes one up, and prints it in the URL as ?token=.")
    ] = ""
    api_key: Annotated[
        str, About("One of `secrets` that holds the key that its clients must send. On Slurm it always gets one.")
    ] = ""
    secret_flags: Annotated[
        Mapping[str, str], About("Flags that would expose a secret, each with the variable to use instead.")
    ] = field(default_factory=dict)
    device_flags: Annotated[tuple[str, ...], About("Flags of the app that would fight the choice of GPUs.")] = ()
    needs_gpu: Annotated[bool, About("Refuse --gpu none.")] = False
    takes_uuids: Annotated[bool, About("Whether CUDA_VISIBLE_DEVICES may hold UUIDs, to order several GPUs.")] = True
    model: Annotated[Model | None, About("Makes the profile take --model.")] = None
    port: Annotated[int | None, About("The port that it listens on, which makes it a service.", values.check_port)] = (
        None
    )
    host_network: Annotated[
        HostNetwork | None, About("How to give it its address on the host's network, where no port is published.")
    ] = None
    user: Annotated[str, About("UID:GID to run as. The default is the image's.", values.check_user)] = ""
    data: Annotated[Data | None, About("Models, caches and outputs.")] = None
    shm_size: Annotated[str, About("Shared memory for each GPU, such as 2g.", parse_size_mib)] = ""
    health: Annotated[Health, About("How to tell that it is up.")] = Health()
    group: Annotated[ServerGroup | None, About("How one server runs on several nodes of a cluster.")] = None
    stop: Annotated[Stop, About("How to end it.")] = Stop()
    source: str = ""  # what load_profile takes to find it again: its name if built in, else its path

    @property
    def can_be_built(self) -> bool:
        """Whether `gpuimg build` can make its image. A profile that only names images would get plain torch."""
        return not self.images or self.build != BuildSettings()

    @property
    def key_variable(self) -> str:
        """The secret that guards its port, or "" if the app has none."""
        return self.token or self.api_key

    @property
    def local_image(self) -> str:
        """The tag of the newest image that `gpuimg build` made for it."""
        return f"{LOCAL_REPOSITORY}/{self.name}:latest"


# What an image without a profile gets: its own entrypoint and user, and nothing else.
ANY_IMAGE = Profile("image")
