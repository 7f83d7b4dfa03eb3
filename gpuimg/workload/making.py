"""Making a Workload from a profile, GPUs and the user's options."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import platformdirs

from gpuimg.errors import InputError
from gpuimg.findings import Finding
from gpuimg.gpus.assignment import Assignment
from gpuimg.profiles import Profile
from gpuimg.text.sizes import parse_size_mib
from gpuimg.text.values import Mount, host_path, is_path
from gpuimg.workload.apps import app_of
from gpuimg.workload.engine_args import parse_engine_args
from gpuimg.workload.existing_data import with_existing_folder
from gpuimg.workload.flags import flags_in, overridden
from gpuimg.workload.model import Workload
from gpuimg.workload.options import Options
from gpuimg.workload.owner import owner_of
from gpuimg.workload.ports import published_ports
from gpuimg.workload.project_folder import linked_data_findings, project_mounts
from gpuimg.workload.variables import with_variables

_MODELS = "/models"


def make_workload(
    profile: Profile, assignment: Assignment, options: Options, *, local: bool = True, project: Path | None = None
) -> Workload:
    """Combine a profile with GPUs and the user's options. Without `local`, it will run on another machine.

    `project` is a folder to mount over the image's copy of it.
    """
    options.check()
    mounts = [Mount.parse(text, options.folder) for text in options.volumes]
    of_project = project_mounts(project, mounts) if project else []
    mounts += of_project
    name = options.name or options.default_name(profile)
    data, mounts = _data(profile, options, name, mounts, local=local)
    model, model_mounts = _model(profile, options, mounts, local=local)
    owner = owner_of([data]) if data and local and profile.user else ""
    workload = Workload(
        name=name,
        profile=profile,
        image=options.image or profile.local_image,
        assignment=assignment,
        model=model,
        ports=published_ports(options.port, profile.port),
        is_service=options.is_service(profile),
        restart=options.restart_policy,
        bind=options.address(profile),
        data=data,
        data_layouts=profile.data.layouts if profile.data and options.data else (),
        mounts=(*mounts, *model_mounts),
        project=project if of_project else None,
        user=options.user or owner or profile.user,
        user_is_given=bool(options.user),
        shm_mib=_shm_mib(profile, options, assignment.count),
        share=options.share,
        workdir=options.workdir,
        network=options.network,
        file=options.file,
        file_network=None if options.network else options.file_network,
        neighbours=options.neighbours,
        after=options.after,
        awaited_jobs=options.awaited_jobs,
        engine_args=parse_engine_args(options.engine_args),
        findings=(
            *_device_flags(profile, options),
            *_lost_outputs(profile, options, mounts),
            *linked_data_findings(of_project),
        ),
    )
    if profile.arguments == "append":
        args = overridden(workload.profile_args, options.args)
    else:
        args = options.args or workload.profile_args
    workload = with_variables(replace(workload, args=args), options)
    return with_existing_folder(workload) if local else workload


def fit_to_app(workload: Workload, *, quick: bool = False) -> Workload:
    """Read the model's shape, and tune the workload. `quick` skips the hub for the default model on one GPU."""
    app = app_of(workload.profile)
    return app.tune(replace(workload, model_shape=app.read_model(workload, quick=quick)))


def _device_flags(profile: Profile, options: Options) -> Iterator[Finding]:
    for flag in flags_in(options.args):
        if flag in profile.device_flags:
            cause = f"{flag} fights the assignment: the container has only the chosen GPUs, numbered from 0."
            yield Finding("device-flag", "warning", cause, "Leave it out, and choose with --gpu alone.")


def _lost_outputs(profile: Profile, options: Options, mounts: list[Mount]) -> Iterator[Finding]:
    if options.project_name and profile.arguments == "command" and all(mount.read_only for mount in mounts):
        cause = "It runs on the image's copy of the project. Its files go with the container, unless `run` saves them."
        yield Finding("outputs-not-kept", "info", cause, "To keep them, mount a folder: -v ./out:/workspace/out")


def _data(
    profile: Profile, options: Options, name: str, mounts: list[Mount], *, local: bool
) -> tuple[Mount | None, list[Mount]]:
    """Return the mount for the profile's data, and the user's other mounts."""
    targets = [mount.target for mount in mounts]
    if repeated := [target for target in targets if targets.count(target) > 1]:
        raise InputError(f"Two volumes are mounted at {repeated[0]}.", "Keep one.")
    if not profile.data:
        return None, mounts
    path = profile.data.path
    if path in targets:
        if options.data:
            raise InputError(f"--data and a volume are both mounted at {path}.", "Keep one.")
        return mounts[targets.index(path)], [mount for mount in mounts if mount.target != path]
    if options.data:
        as_folder = profile.data.kind == "folder" or "/" in options.data
        source = host_path(options.data, options.folder) if as_folder else options.data
        return Mount.parse(f"{source}:{path}", options.folder), mounts
    if profile.data.kind == "volume":
        return Mount(f"gpuimg-{profile.name}", path), mounts
    if not local:
        return Mount(f"gpuimg-{name}", path), mounts
    return Mount(str(platformdirs.user_data_path("gpuimg") / name), path), mounts


def _model(profile: Profile, options: Options, mounts: list[Mount], *, local: bool) -> tuple[str | None, list[Mount]]:
    """Return the model's name in the container, and the mount that puts a local one there."""
    if not profile.model:
        return None, []
    model = options.model or profile.model.default or None
    if not model and "{model}" in profile.args:
        raise InputError(f"The {profile.name} profile has no default model.", "Name one with --model.")
    mounted = any(f"{model}/".startswith(f"{mount.target}/") for mount in mounts)
    if not model or not profile.model.folders or mounted:
        return model, []
    if local and (is_path(model) or Path(host_path(model, options.folder), "config.json").is_file()):
        return _mounted_model(Path(host_path(model, options.folder)))
    if model.startswith((".", "~")):
        raise InputError(f"The folder {model} is not on the machine that will run it.", "Mount one there with -v.")
    return model, []


def _mounted_model(folder: Path) -> tuple[str, list[Mount]]:
    if not folder.exists():
        raise InputError(f"The model's folder {folder} does not exist.", "Check the path, or give the model's name.")
    # In Hugging Face's cache, a snapshot holds only links to files two levels up.
    root = folder.parents[1] if folder.parent.name == "snapshots" else folder
    return f"{_MODELS}/{folder.relative_to(root.parent)}", [Mount(str(root), f"{_MODELS}/{root.name}", read_only=True)]


def _shm_mib(profile: Profile, options: Options, gpu_count: int) -> int | None:
    if options.shm_size:
        return parse_size_mib(options.shm_size)
    return parse_size_mib(profile.shm_size) * max(gpu_count, 1) if profile.shm_size else None
