"""Sharing ccache between machines, through a folder or a server. Neither changes the Dockerfile or any layer's key."""

import os
import re
import tempfile
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import quote

from gpuimg.engine.build import BuildCall
from gpuimg.errors import GpuimgError, InputError
from gpuimg.image.build.progress import Status
from gpuimg.image.build.runner import BuildRunner, TimeLimitError
from gpuimg.text.files import write_file

LOGIN_VARIABLE = "GPUIMG_COMPILE_CACHE_LOGIN"
_SERVER = re.compile(r"(http|redis)://([\w.*-]+|\[[0-9a-f:]+\])(:\d{1,5})?(/[\w./~*%-]*)?(\|[\w=,.()-]+)*", re.ASCII)
# ccache's own 100 ms suits only a server in the same rack.
_PATIENCE = "|connect-timeout=3000"

# Only ccache's entries travel. Its counters and settings stay, and so does whatever else a folder has come to hold.
_ENTRIES = r"find . -type f -regextype egrep -regex '\.(/[0-9a-f]){2,4}/[0-9a-z]{20,}[MR]?'"
_CACHE_MOUNT = "--mount=type=cache,id=gpuimg-ccache,target=/ccache,sharing=locked"
_RESTORE = f"""
RUN {_CACHE_MOUNT} --mount=from=compile-cache,target=/folder \\
    : restore the compile cache && cd /folder && {_ENTRIES} \\
    | xargs -r cp --parents --update --preserve=timestamps -t /ccache
"""
_SAVE = f"""
RUN {_CACHE_MOUNT} --mount=target=/context \\
    : save the compile cache && mkdir /new && cd /ccache && {_ENTRIES} -printf '%P %Ts\\n' \\
    | grep -vxFf /context/known | cut -d' ' -f1 | xargs -r cp --parents --preserve=timestamps -t /new

FROM scratch
COPY --from=step /new /
"""


@dataclass(frozen=True)
class CompileCache:
    """Where ccache's entries are shared: a folder or a server. With neither, they stay on the builder."""

    folder: Path | None = None
    server: str = field(default="", repr=False)  # as ccache takes it, with the login

    @classmethod
    def parse(cls, where: str) -> "CompileCache":
        if re.match(r"\s*[\w+]+://", where):
            return cls(server=_with_login(where.strip()))
        if not where.strip():
            raise InputError("--compile-cache is empty.", "Name a folder, or the URL of an HTTP or Redis server.")
        return cls(folder=Path(os.path.expanduser(where)).absolute())  # noqa: PTH111 - Path's raises on ~nobody

    @property
    def secrets(self) -> Mapping[str, str]:
        """The secret that holds ccache's settings. They name the server by the older key, for Ubuntu 22.04's ccache."""
        return {"ccache.conf": f"secondary_storage = {self.server}\n"} if self.server else {}

    @contextmanager
    def shared(self, runner: BuildRunner, call: BuildCall, base_image: str) -> Iterator[None]:
        """Give the builder the folder's entries before the block, and the folder the builder's after it."""
        if self.folder is None:
            yield
            return
        folder = CacheFolder(self.folder, runner, call, base_image)
        with _warning_on_failure(runner, f"The compile cache was not restored from {self.folder}."):
            folder.restore()
        try:
            yield
        finally:
            with _warning_on_failure(runner, f"The compile cache was not saved in {self.folder}."):
                folder.save()


def _with_login(url: str) -> str:
    # The URL is not repeated until it is known to hold no secret.
    if re.search("@|bearer-token|header=", url):
        raise InputError("The URL of --compile-cache has a login in it.", f"Put that in {LOGIN_VARIABLE} instead.")
    if not _SERVER.fullmatch(url):
        fix = "ccache takes http://HOST/PATH and redis://HOST:PORT, without TLS. Attributes follow, as in |read-only."
        raise InputError(f"--compile-cache {url!r} is not a server that ccache can use.", fix)
    scheme, _, rest = url.partition("://")
    place, bar, attributes = rest.partition("|")
    login = quote(os.environ.get(LOGIN_VARIABLE, "").strip(), safe=":").removeprefix(":")
    if login and scheme == "http" and ":" not in login:
        return f"http://{place}{_PATIENCE}{bar}{attributes}|bearer-token={login}"
    return f"{scheme}://{login and f'{login}@'}{place}{_PATIENCE}{bar}{attributes}"


@contextmanager
def _warning_on_failure(runner: BuildRunner, text: str) -> Iterator[None]:
    try:
        yield
    except TimeLimitError:
        raise
    except (GpuimgError, OSError) as error:
        runner.warn(f"{text} {error.problem if isinstance(error, GpuimgError) else error}")


class CacheFolder:
    """Copies entries between a folder and the builder's cache mount, which only a step of a build can reach."""

    def __init__(self, folder: Path, runner: BuildRunner, call: BuildCall, base_image: str) -> None:
        self._entries = folder / "ccache"  # The folder itself may be one that should not be sent to a builder.
        self._runner, self._base_image = runner, base_image
        self._call = BuildCall(folder, platform=call.platform, network="none", builder=call.builder)

    def restore(self) -> None:
        self._entries.mkdir(parents=True, exist_ok=True)
        if any(self._entries.iterdir()):
            self._runner.show(Status("restoring the compile cache"))
            with self._step(_RESTORE) as call:
                self._runner.run(replace(call, folders={"compile-cache": self._entries}), "copy")

    def save(self) -> None:
        """Copy new and reused entries to the folder. A reused one has a newer time than its copy there."""
        self._runner.show(Status("saving the compile cache"))
        files = (file for file in self._entries.rglob("*") if file.is_file())
        known = (f"{file.relative_to(self._entries).as_posix()} {int(file.stat().st_mtime)}\n" for file in files)
        with self._step(_SAVE) as call:
            write_file(call.context / "known", os.fsencode("".join(known)))
            self._runner.run(replace(call, export=self._entries), "copy", timed=False)

    @contextmanager
    def _step(self, instructions: str) -> Iterator[BuildCall]:
        # A new value makes the builder run the step again. --no-cache would too, but it empties the cache mount.
        start = f"FROM {self._base_image} AS step\nUSER 0\nARG ATTEMPT={uuid.uuid4().hex}"
        with tempfile.TemporaryDirectory() as context:
            write_file(Path(context, "Dockerfile"), start + instructions)
            yield replace(self._call, context=Path(context))
