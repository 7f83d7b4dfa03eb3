"""A Workload as the arguments of `docker run` or `podman run`. `run` and every generated line share them."""

import csv
import io
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath

from gpuimg import labels
from gpuimg.deploy.docker.gpu_routes import EngineRoute, EngineSetup
from gpuimg.engine.cdi import CDI_KIND
from gpuimg.gpus.assignment import NO_GPUS, toolkit_names
from gpuimg.text.image_names import names_its_registry
from gpuimg.text.values import Mount
from gpuimg.workload.images.facts import official_image
from gpuimg.workload.model import Workload, bracketed
from gpuimg.workload.project_folder import WORKSPACE

Option = tuple[str, ...]  # a flag with its value, as it stands on one line

RESTART = "unless-stopped"
HEALTH_INTERVAL_SECONDS = 30
HEALTH_TIMEOUT_SECONDS = 10
COMPAT_FOLDER = "/usr/local/cuda/compat"
NETWORK_LABELS = {labels.FORMAT: labels.FORMAT_VERSION}
# Takes a user and folders. It makes the folders, and gives the user all that root owns, as the engine made those.
_PREPARE_VOLUME = 'mkdir -p . "$@" && find . -mindepth 1 -maxdepth 8 -type d -user 0 -exec chown "$0" {} +'


def image_name(workload: Workload, setup: EngineSetup) -> str:
    """Name the image for the engine. Podman has no default registry, so an official image is named in full there."""
    is_official = official_image(workload.profile, workload.image)
    needs_registry = setup.program == "podman" and is_official and not names_its_registry(workload.image)
    return f"docker.io/{workload.image}" if needs_registry else workload.image


def variables(workload: Workload, setup: EngineSetup) -> dict[str, str]:
    """The container's variables, secrets aside."""
    through_the_variable = NO_GPUS if setup.route is EngineRoute.CDI else workload.assignment
    env = through_the_variable.runtime_variables() | dict(workload.env)
    if setup.wsl and workload.profile.takes_uuids:  # There one device carries all GPUs.
        env |= workload.assignment.container_variables(isolated=False)
    return env


def cdi_names(workload: Workload, setup: EngineSetup) -> list[str]:
    names = ["all"] if setup.wsl and workload.gpus else toolkit_names(workload.gpus)
    return [f"{CDI_KIND}={name}" for name in names]


def hides_compat(workload: Workload) -> bool:
    """Whether to hide the image's forward-compatibility libcuda, which the toolkit prefers and a GeForce cannot use."""
    is_mounted = any(PurePosixPath(COMPAT_FOLDER).is_relative_to(mount.target) for mount in workload.all_mounts)
    return any(gpu.is_consumer for gpu in workload.gpus) and not is_mounted


def enforces_requirement(workload: Workload, setup: EngineSetup) -> bool:
    """Whether NVIDIA's hook will act on the image's NVIDIA_REQUIRE_CUDA."""
    return setup.route is not EngineRoute.CDI and not hides_compat(workload)


def added_variables(workload: Workload, setup: EngineSetup) -> dict[str, str]:
    """The variables that gpuimg adds by itself."""
    return workload.default_env | _waivers(workload, setup)


def _waivers(workload: Workload, setup: EngineSetup) -> dict[str, str]:
    """Turn off the hook's driver check where the compat libraries are hidden, so that the host's driver is used."""
    name = "NVIDIA_DISABLE_REQUIRE"
    is_given = name in workload.env or name in workload.secrets
    return {name: "1"} if hides_compat(workload) and setup.route is not EngineRoute.CDI and not is_given else {}


def published_ports(workload: Workload) -> list[str]:
    return [f"{bracketed(workload.bind)}:{port}" for port in workload.ports]


def network_creation(name: str) -> list[str]:
    """Return the arguments of the engine command that creates a file's network."""
    return ["network", "create", *(f"--label={label}={value}" for label, value in NETWORK_LABELS.items()), name]


def data_folders(workload: Workload) -> list[str]:
    """List a workload's data folder on the host and the mount points inside it, parents first."""
    if not workload.data or not workload.data.from_host:
        return []
    inner = {folder for point in workload.mount_points_in_data for folder in (point, *point.parents)}
    return sorted({workload.data.source, *(str(workload.data.source / folder) for folder in inner)})


def volume_preparation(workload: Workload, setup: EngineSetup, image_user: str = "") -> list[str]:
    """Return the `run` arguments that give the data volume's folders to the workload's user. Root needs none."""
    data = workload.data
    user = workload.user or image_user
    if not data or data.from_host or data.read_only or user.partition(":")[0] in ("", "0", "root"):
        return []
    folders = [f"./{folder}" for folder in workload.mount_points_in_data]
    return script_in_volume(data, image_name(workload, setup), _PREPARE_VOLUME, user, *folders)


def script_in_volume(volume: Mount, image: str, script: str, *args: str) -> list[str]:
    """Return the `run` arguments for a shell script in a volume, as root and with no GPU or network."""
    no_gpus = [f"--env={name}={value}" for name, value in NO_GPUS.runtime_variables().items()]
    container = ["--user=0:0", "--network=none", *no_gpus, f"--volume={volume.source}:{volume.target}"]
    return [*container, f"--workdir={volume.target}", "--entrypoint=sh", image, "-c", script, *args]


def is_confined(workload: Workload) -> bool:
    """Whether a workload can run without capabilities, as one can whose profile names a user."""
    return bool(workload.profile.user)


def is_disposable(workload: Workload) -> bool:
    """Whether a workload's container can be removed without loss: it is a server that writes only to its data."""
    return bool(workload.profile.port and workload.profile.data)


def app_gets_init(workload: Workload, setup: EngineSetup) -> bool:
    """Whether to put an init before an app. As process 1 it would lose a signal that comes before it has handlers.

    Other services may have an init of their own, which has to be process 1. Podman's is a separate package.
    """
    return workload.serves_a_port and is_confined(workload) and setup.program == "docker"


def restart_policy(workload: Workload) -> str:
    return workload.restart or (RESTART if workload.is_service else "no")


def options(workload: Workload, setup: EngineSetup) -> list[Option]:
    """List the options of `run`, apart from the name, attaching and a service's default restart policy."""
    lines = [*_gpus(workload, setup)]
    lines += [("--publish", port) for port in published_ports(workload)]
    if network := workload.network or workload.file_network:
        lines.append(("--network", network))
    lines += [("--env", f"{name}={value}") for name, value in variables(workload, setup).items()]
    lines += [("--env", name) for name in workload.secrets]
    lines += [("--mount", _mount(mount, workload, setup)) for mount in workload.all_mounts]
    if workload.shm_mib:
        lines.append(("--shm-size", f"{workload.shm_mib}m"))
    if workload.workdir:
        lines.append(("--workdir", workload.workdir))
    lines += [*_identity(workload, setup), *_lifecycle(workload, setup)]
    lines += [(option,) for option in workload.engine_args]
    lines += [("--label", f"{name}={value}") for name, value in workload.labels.items()]
    if workload.replaces_entrypoint:
        lines.append(("--entrypoint=",))
    return [*lines, *_workarounds(workload, setup)]


def command(workload: Workload, setup: EngineSetup) -> list[str]:
    return [image_name(workload, setup), *workload.args, *workload.live_args]


def _workarounds(workload: Workload, setup: EngineSetup) -> Iterator[Option]:
    if hides_compat(workload):
        # Podman would copy the image's files into it.
        yield "--tmpfs", f"{COMPAT_FOLDER}:notmpcopyup" if setup.program == "podman" else COMPAT_FOLDER
    yield from (("--env", f"{name}={value}") for name, value in added_variables(workload, setup).items())
    if setup.device_group is not None:
        yield "--group-add", str(setup.device_group)
    if app_gets_init(workload, setup):
        yield ("--init",)
    if setup.program == "podman":
        yield ("--pids-limit=-1",)  # Its default of 2048 counts threads, and training on many cores passes that.


def _gpus(workload: Workload, setup: EngineSetup) -> Iterator[Option]:
    if not workload.gpus:
        return
    if setup.route is EngineRoute.GPUS:
        # Docker reads the value as CSV. Without the inner quotes, it drops or refuses all GPUs but the first.
        yield "--gpus", f'"device={",".join(toolkit_names(workload.gpus))}"'
    elif setup.route is EngineRoute.RUNTIME:
        yield "--runtime", "nvidia"
    else:
        yield from (("--device", name) for name in cdi_names(workload, setup))


def _mount(mount: Mount, workload: Workload, setup: EngineSetup) -> str:
    fields = [f"type={'bind' if mount.from_host else 'volume'}", f"source={mount.source}", f"target={mount.target}"]
    fields += ["readonly"] if mount.read_only else []
    is_own = mount is workload.data or (workload.project and mount.target == WORKSPACE)
    if setup.program == "podman" and is_own and mount.from_host:
        fields.append("relabel=shared")  # For SELinux. The user's other folders keep their labels.
    return mount_option(fields)


def mount_option(fields: Iterable[str]) -> str:
    """Join the fields of a --mount, which is read as a row of CSV."""
    row = io.StringIO()
    csv.writer(row).writerow(fields)
    return row.getvalue().removesuffix("\r\n")


def _identity(workload: Workload, setup: EngineSetup) -> Iterator[Option]:
    app_has_folder = workload.data and workload.data.from_host and workload.profile.user
    owns_folder = setup.rootless and (app_has_folder or workload.runs_as_owner)
    if owns_folder and setup.program == "podman":
        yield ("--userns=keep-id",)
    if workload.user:
        # Rootless Docker maps its user to the container's root, and no other.
        yield "--user", "0:0" if owns_folder and setup.program == "docker" else workload.user
    if workload.runs_as_owner:
        yield "--group-add", "0"  # It may write to the image's home and working folder.
    if is_confined(workload):
        yield "--cap-drop", "ALL"
        yield "--security-opt", "no-new-privileges"


def _lifecycle(workload: Workload, setup: EngineSetup) -> Iterator[Option]:
    profile = workload.profile
    if workload.restart:
        yield "--restart", workload.restart  # The last --restart wins, so this overrides a service's default.
    if not workload.serves_a_port and setup.program == "docker":  # Podman's init is a separate package.
        yield ("--init",)  # As process 1, a command would ignore SIGTERM.
    if profile.stop.signal != "SIGTERM":
        yield "--stop-signal", profile.stop.signal
    if workload.serves_a_port or workload.restart:
        yield "--stop-timeout", str(profile.stop.seconds)
    if script := workload.health_script:
        yield "--health-cmd", script
        yield "--health-interval", f"{HEALTH_INTERVAL_SECONDS}s"
        yield "--health-timeout", f"{HEALTH_TIMEOUT_SECONDS}s"
        yield "--health-start-period", f"{profile.health.start_seconds}s"
