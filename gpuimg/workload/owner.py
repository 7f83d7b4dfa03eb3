"""Running as the owner of a mounted folder, so that what a container writes there stays the user's."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from gpuimg.profiles.model import LOCAL_REPOSITORY
from gpuimg.text.values import Mount
from gpuimg.workload.model import Workload

CACHE_VARIABLE = "XDG_CACHE_HOME"
# The user of the images that gpuimg builds. Group 0 may write wherever it may.
_IMAGE_UID, _IMAGE_USER, _IMAGE_HOME = "1000", "app", "/home/app"
_WRITABLE_IN_ANY_IMAGE = "/var/tmp"


def owner_of(mounts: Iterable[Mount]) -> str:
    """Return the UID:GID under which files in the mounted folders will be the user's, or "" if there is no folder."""
    folders = [mount for mount in mounts if mount.from_host and _is_or_will_be_folder(Path(mount.source))]
    if not folders or not hasattr(os, "getuid"):
        return ""
    if os.getuid() == 0:  # Under sudo, a user's folder stays theirs.
        writable = [mount for mount in folders if not mount.read_only]
        existing = [path.stat() for mount in writable or folders if (path := Path(mount.source)).exists()]
        if status := min(existing, key=lambda status: status.st_uid == 0, default=None):
            return f"{status.st_uid}:{status.st_gid}"
    return f"{os.getuid()}:{os.getgid()}"


def as_folder_owner(workload: Workload) -> Workload:
    """Run a command that mounts a folder as its owner, with a name, a home and a cache. `--user` turns that off."""
    owner = owner_of(workload.all_mounts)
    if not owner or workload.user or workload.profile.arguments != "command":
        return workload
    uid = owner.partition(":")[0]
    data = workload.data
    env = {"USER": _IMAGE_USER}  # torch asks for a name, and the image has none for this UID.
    if uid != "0" and not _has_open_home(workload):
        env["HOME"] = _WRITABLE_IN_ANY_IMAGE
        if workload.has_default_volume:
            data = Mount(f"gpuimg-home-{uid}", _WRITABLE_IN_ANY_IMAGE)
        elif data:
            env[CACHE_VARIABLE] = data.target
    elif data and workload.has_default_volume and uid != _IMAGE_UID:  # One user cannot write to another's cache.
        data = replace(data, source=f"{data.source}-{uid}")
    env = {name: value for name, value in env.items() if name not in workload.secrets} | dict(workload.env)
    return replace(workload, user=owner, runs_as_owner=True, env=env, data=data)


def _has_open_home(workload: Workload) -> bool:
    """Whether any user can write to the image's home: it is gpuimg's, or a mount in /home/app suggests so."""
    mounts_in_home = any(mount.target.startswith(f"{_IMAGE_HOME}/") for mount in workload.mounts)
    return workload.image.startswith(f"{LOCAL_REPOSITORY}/") or mounts_in_home


def _is_or_will_be_folder(path: Path) -> bool:
    return os.path.isdir(path) or not os.path.exists(path)  # noqa: PTH110, PTH112 - Path's raise on a closed parent
