"""Starts in progress: a lock for each name, and the marks by which an interrupted start is recognised."""

import os
import re
import sys
import time
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from gpuimg import labels
from gpuimg.deploy.docker import containers
from gpuimg.engine.client import Container, Engine
from gpuimg.engine.listing import GpuContainers
from gpuimg.findings import Notify
from gpuimg.gpus.locks import LockedFile, machine_lock, read_locked
from gpuimg.text.files import cache_folder, write_file
from gpuimg.text.secrets import mask_logins

_SUFFIX = ".start"
_POLL_SECONDS = 0.3
_ASIDE = re.compile(r".*-(replaced|ended)-[0-9a-f]{6}")


@contextmanager
def one_at_a_time(engine: Engine, names: Collection[str], notify: Notify) -> Iterator[None]:
    """Lock these container names against other gpuimg processes on this machine, waiting if one has any."""
    address = mask_logins(GpuContainers(engine).address)
    keys = {} if sys.platform == "win32" else {f"{name} at {address}": name for name in names}
    announced = False
    with ExitStack() as held:
        while keys:
            with machine_lock():
                rival = next((other for other in read_locked(_SUFFIX, tidy=True) if other.name in keys), None)
                if not rival:
                    for key in keys:
                        held.callback(LockedFile(_SUFFIX, key, ()).release)
                    break
            if not announced:
                notify(f"Waiting. Another gpuimg (pid {rival.pid}, user {rival.user}) is changing {keys[rival.name]}.")
                announced = True
            time.sleep(_POLL_SECONDS)
        yield


@contextmanager
def until_ready(container_id: str) -> Iterator[None]:
    """Mark a container as unfinished. The mark stays unless the block succeeds."""
    write_file(_mark(container_id), "")
    yield
    forget(container_id)


def is_unfinished(container: Container) -> bool:
    return _mark(container.id).exists()


def forget(container_id: str) -> None:
    _mark(container_id).unlink(missing_ok=True)


def _mark(container_id: str) -> Path:
    return cache_folder("starting") / container_id


def name_unsaved(container: Container) -> str:
    """Make a name for a container whose files could not be saved, so that no later start replaces it."""
    return f"{container.labels[labels.NAME][:40]}-unsaved-{os.urandom(3).hex()}"


def name_aside(old: Container) -> str:
    """Make the name of an old container during its successor's start. It records whether it was running."""
    return f"{old.name[:40]}-{'replaced' if old.active else 'ended'}-{os.urandom(3).hex()}"


def was_running(stranded: Container) -> bool:
    return stranded.name.split("-")[-2] == "replaced"


def find_stranded(engine: Engine, names: Collection[str]) -> dict[str, Container]:
    """Find the old containers that a killed gpuimg left renamed, by the names of their workloads."""
    return {
        name: container
        for container in containers.workloads(engine)
        if (name := container.labels[labels.NAME]) in names
        and name != container.name
        and _ASIDE.fullmatch(container.name)
        and not container.active
    }
