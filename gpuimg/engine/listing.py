"""Asking an engine which of its containers have GPUs, within a time limit."""

import os
from collections.abc import Collection
from concurrent.futures import wait
from pathlib import Path

from gpuimg.background import DeadlineError, in_background, within
from gpuimg.engine.client import Engine
from gpuimg.engine.connection import NoEngineError, chosen_host, default_host, socket_replaced_by_podman
from gpuimg.engine.gpu_access import GpuAccess
from gpuimg.engine.local_socket import LocalSocket
from gpuimg.engine.records import ListedContainer
from gpuimg.errors import GpuimgError

ANSWER_SECONDS = 5
_QUESTIONS_AT_ONCE = 4


class SilentEngineError(GpuimgError):
    """The engine did not say what its containers hold. `problem` completes "The engine at ..."."""


class AbsentEngineError(SilentEngineError):
    """No engine listens at the address. It may be stopped, or not installed."""


class ClosedEngineError(SilentEngineError):
    """The engine exists, but this user has no permission to use it."""


class GpuContainers:
    """Lists the containers of `engine`, of the engine at `host`, or else of the default one, with their GPUs."""

    def __init__(self, engine: Engine | None = None, host: str = "") -> None:
        self._engine: Engine | LocalSocket | None = engine
        self._host = host
        self._access: dict[str, GpuAccess] = {}  # by ID; a container's never changes
        self.address = _canonical_address(host or _host_of(engine))
        replaced = None if host else socket_replaced_by_podman()
        # A stopped Docker restarts its containers when it comes back, so they count too.
        self.absent_docker = GpuContainers(host=f"unix://{replaced}") if replaced else None

    @property
    def is_remote(self) -> bool:
        return self.address.startswith(("tcp:", "http", "ssh:"))

    def ask(self) -> list[ListedContainer]:
        """List all containers. Raises SilentEngineError if the engine does not answer."""
        try:
            # The client's timeout is per request, and does not cover starting SSH or Podman's service.
            return within(ANSWER_SECONDS, self._ask_client)
        except DeadlineError as error:
            raise SilentEngineError(f"did not answer within {ANSWER_SECONDS} s") from error
        except (OSError, ValueError, GpuimgError) as error:
            raise _why_silent(error) from error

    def gpu_access(self, containers: Collection[str]) -> dict[str, GpuAccess]:
        """Read the GPU settings of containers that `ask` listed. One whose query hangs or fails is left out."""
        if self._engine:
            unread = [container for container in containers if container not in self._access]
            with in_background(self._engine.gpu_access, unread, _QUESTIONS_AT_ONCE) as futures:
                done = wait(futures.values(), ANSWER_SECONDS).done
            self._access |= {key: it.result() for key, it in futures.items() if it in done and not it.exception()}
        return {container: self._access[container] for container in containers if container in self._access}

    def _ask_client(self) -> list[ListedContainer]:
        self._engine = self._engine or self._connect()
        return self._engine.listed_containers()

    def _connect(self) -> Engine | LocalSocket:
        host = self._host or chosen_host()
        return LocalSocket(host.removeprefix("unix://")) if host.startswith("unix:///") else Engine.connect(self._host)


def _why_silent(error: BaseException) -> SilentEngineError:
    """Classify a failure by its innermost error, which Docker's client wraps several times."""
    cause = error
    while inner := cause.__cause__ or cause.__context__:
        cause = inner
    if isinstance(cause, PermissionError):
        return ClosedEngineError("is not open to this user")
    if isinstance(cause, FileNotFoundError | NotADirectoryError | ConnectionRefusedError | NoEngineError):
        return AbsentEngineError("is not running")
    return SilentEngineError("did not list its containers")


def _host_of(engine: Engine | None) -> str:
    try:
        return engine.host if engine else chosen_host()
    except NoEngineError:  # The settings name no engine, which `ask` will find too.
        return default_host()


def _canonical_address(host: str) -> str:
    """An engine's address, spelt the same for all users. Podman without a service is named after the user's home."""
    if host.startswith("unix://"):
        return f"unix://{os.path.realpath(host.removeprefix('unix://'))}"
    return host or f"podman:{Path('~').expanduser()}"
