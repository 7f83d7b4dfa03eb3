"""A Workload as a container of Apptainer's or Enroot's, which runs as its user and mounts only folders."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

import platformdirs

from gpuimg.deploy.docker.arguments import mount_option
from gpuimg.engine import apptainer
from gpuimg.errors import GpuimgError
from gpuimg.gpus.visibility import VARIABLE
from gpuimg.text.values import Mount
from gpuimg.workload import hub
from gpuimg.workload.model import Workload
from gpuimg.workload.request import WorkloadRequest

PREFIX = "APPTAINERENV_"  # Unlike --env, it puts no value on a command line, and takes commas and quotes as they are.
# The variables that pass into the container, since jobs and the cluster's libraries read them.
INHERITED_PREFIXES = ("SLURM_", "NCCL_", "CUDA_MPS_")
_HOME = "/home/app"
_DRIVER_FOLDER = "/.singularity.d/libs"


@dataclass(frozen=True)
class UserContainer:
    workload: Workload
    mounts: tuple[Mount, ...]  # parents first
    home: str

    @classmethod
    def of(cls, request: WorkloadRequest, workload: Workload) -> "UserContainer":
        """Turn volumes into folders, and give it a home of its own that it can write to."""
        home = workload.env.get("HOME", _HOME)
        mounts = list(workload.all_mounts)
        if not any(PurePosixPath(home).is_relative_to(mount.target) for mount in mounts):
            mounts.append(Mount("gpuimg-home", home))
        if request.project and hub.TOKEN not in (*workload.env, *workload.secrets):
            workload = replace(workload, secrets=(*workload.secrets, hub.TOKEN))
        has_own_cache = request.options.data or any("huggingface" in mount.target for mount in mounts)
        if hub.TOKEN in workload.secrets and not has_own_cache:
            mounts += _hub_caches(home)
        volumes = platformdirs.user_data_path("gpuimg") / "volumes"
        folders = (mount if mount.from_host else replace(mount, source=str(volumes / mount.source)) for mount in mounts)
        return cls(workload, tuple(sorted(folders, key=lambda mount: mount.target)), home)

    @property
    def workdir(self) -> str:
        return self.workload.workdir or self.home

    @property
    def variables(self) -> dict[str, str]:
        """Its variables, apart from its secrets, its home and those that name its GPUs."""
        env = self.workload.default_env | dict(self.workload.env)
        if env.get("USER") == self.workload.profile.env.get("USER"):
            env.pop("USER", None)  # Caches in the node's /tmp are named after it, so it must stay the user's own.
        return {name: value for name, value in env.items() if name not in ("HOME", VARIABLE)}

    @property
    def apptainer_variables(self) -> dict[str, str]:
        """Those variables, and the folder in which Triton finds the driver that Apptainer binds."""
        return ({"TRITON_LIBCUDA_PATH": _DRIVER_FOLDER} if self.workload.gpu_count else {}) | self.variables

    @property
    def folders_to_make(self) -> list[str]:
        """Its writable host folders, and the mount points inside them."""
        folders = [mount.source for mount in self.mounts if not mount.read_only and not Path(mount.source).is_file()]
        inner = [self.home, *(mount.target for mount in self.mounts if not Path(mount.source).is_file())]
        for target in map(PurePosixPath, inner):
            around = [mount for mount in self.mounts if PurePosixPath(mount.target) in target.parents]
            if around and not around[-1].read_only:
                folders.append(str(around[-1].source / target.relative_to(around[-1].target)))
        return sorted({folder for folder in folders if not any(other.startswith(f"{folder}/") for other in folders)})

    def make_folders(self) -> None:
        for folder in self.folders_to_make:
            try:
                Path(folder).mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise GpuimgError(f"Cannot make the folder {folder}: {error.strerror}.", "Mount another.") from error

    def apptainer_command(self, image: str, *, fetching: bool = False) -> list[tuple[str, ...]]:
        """Return the command, split into lines. With `fetching`, return the one that fetches the model."""
        workload = self.workload
        action = "exec" if fetching or workload.replaces_entrypoint else "run"
        # --contain would also hide InfiniBand's devices, and leave /tmp 64 MB. Without --no-eval, $(...) would be run.
        start = (apptainer.PROGRAM, action, *["--nv"] * bool(workload.gpu_count), "--cleanenv", "--no-eval")
        return [
            start,
            ("--no-mount", "home,cwd", "--home", self.home, "--pwd", self.workdir),
            *(("--mount", _mount_option(mount)) for mount in self.mounts),
            *((option,) for option in workload.engine_args),
            (image, *(workload.fetch_command if fetching else (*workload.args, *workload.live_args))),
        ]


def _hub_caches(home: str) -> list[Mount]:
    """Mount the user's models and data sets. A node may reach no hub, and a home has no room for second copies."""
    folders = hub.cache_folders().items()
    return [Mount(str(path), f"{home}/.cache/huggingface/{name}") for name, path in folders if path.parent.is_dir()]


def prefixed(variables: Mapping[str, str]) -> dict[str, str]:
    return {PREFIX + name: value for name, value in variables.items()}


def _mount_option(mount: Mount) -> str:
    return mount_option(["type=bind", f"src={mount.source}", f"dst={mount.target}", *["ro"] * mount.read_only])
