"""A container's folders and volumes: seeing what they hold, and making them its user's.

Left to the engine, new folders would be root's, and the app could not write.
"""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from gpuimg.deploy.docker.arguments import data_folders, script_in_volume, volume_preparation
from gpuimg.deploy.docker.spec import ContainerSpec
from gpuimg.engine.client import Engine, NoEngineError
from gpuimg.errors import GpuimgError
from gpuimg.findings import Finding, Show
from gpuimg.workload.existing_data import patterns_of, with_existing_volume
from gpuimg.workload.model import Workload
from gpuimg.workload.project_folder import WORKSPACE

# For each pattern among its arguments that matches a path, it prints the path's owner and the pattern.
_FIND_OWNERS = """IFS=
for pattern; do
  for path in $pattern; do
    if [ -e "$path" ]; then owner=$(stat -c %u:%g "./$path") || exit; echo "$owner $pattern"; break; fi
  done
done"""


def make_folders(workload: Workload) -> None:
    """Create the host folders that a workload mounts, and the mount points inside its data and project folders."""
    mounted = [mount.source for mount in workload.mounts if mount.from_host]
    for folder in map(Path, [*data_folders(workload), *_project_folders(workload), *mounted]):
        try:
            _make_folder(folder, workload.user)
        except OSError as error:
            fix = "Make it yourself, or choose another with --data or -v."
            raise GpuimgError(f"Cannot make the folder {folder}: {error.strerror}.", fix) from error


def _project_folders(workload: Workload) -> list[str]:
    """List the mount points inside a workload's project folder, parents first."""
    if not workload.project:
        return []
    points = workload.mount_points_in(WORKSPACE)
    return sorted({str(workload.project / folder) for point in points for folder in (point, *point.parents)})


def _make_folder(folder: Path, user: str) -> None:
    if os.path.lexists(folder):
        return
    folder.mkdir(parents=True, exist_ok=True)
    if user and os.getuid() == 0:
        uid, gid = map(int, user.split(":"))
        os.chown(folder, uid, gid)


def fit_to_volume(engine: Engine | None, spec: ContainerSpec, show: Show) -> ContainerSpec:
    """Inspect the volume that --data names, and mount it where the app will find its contents."""
    workload, data = spec.workload, spec.workload.data
    if not data or not workload.has_unread_volume:
        return spec
    try:
        if not engine:
            raise GpuimgError(f"{spec.setup.program} does not answer.")
        if not engine.has_volume(data.source):
            return spec
        if not engine.image(spec.image):
            raise GpuimgError(f"The image {spec.image} is not here yet.")
        found = engine.run_to_end(script_in_volume(data, spec.image, _FIND_OWNERS, "sh", *patterns_of(workload)))
    except NoEngineError:
        raise
    except GpuimgError as error:
        cause = f"The volume {data.source} could not be read, so it is taken for one that gpuimg filled."
        fix = "To see what else it holds, gpuimg needs the engine, and the image with sh and stat in it."
        show([Finding("volume-unread", "warning", cause, fix, error.problem)])
        return spec
    owners = {pattern: owner for owner, _, pattern in (line.partition(" ") for line in found.splitlines())}
    fitted = with_existing_volume(workload, owners)
    show([finding for finding in fitted.findings if finding not in workload.findings])
    return replace(spec, workload=replace(fitted, findings=workload.findings))


def prepare_volume(engine: Engine, spec: ContainerSpec) -> Iterator[Finding]:
    """Create the mount points in a workload's data volume, and give its user the folders that root owns there."""
    workload = spec.workload
    image = engine.image(spec.image)
    arguments = volume_preparation(workload, spec.setup, image.user if image else "")
    if not arguments or not workload.data:
        return
    # Only an existing volume of gpuimg's may need a chown. The user's own may serve other programs too.
    may_need_repair = workload.data.source.startswith("gpuimg-") and engine.has_volume(workload.data.source)
    if not workload.mount_points_in_data and not may_need_repair:
        return
    try:
        engine.run_to_end(arguments)
    except NoEngineError:
        raise
    except GpuimgError as error:
        cause = f"Folders in the volume {workload.data.source} may be root's, and they could not be handed over."
        yield Finding(
            "volume-unprepared", "warning", cause, "That takes sh, find and chown in the image.", error.problem
        )
