"""Whether a requirement from a git repository must be compiled against the image's torch."""

import os
import posixpath
import re
import subprocess
import tempfile
from functools import cache
from hashlib import sha256
from urllib.parse import parse_qs, urlsplit

from gpuimg.image.plan.project.git import own_environment
from gpuimg.registry.offline import is_offline
from gpuimg.text.files import cache_folder, write_file

_SECONDS = 120
_BUILD_SCRIPTS = ("setup.py", "pyproject.toml")
_USES_TORCH = re.compile(r"cpp_extension|^(import|from) torch\b", re.MULTILINE)
# Some repositories only ship their .cu files, to compile them as they run.
_COMPILES = re.compile(r"ext_modules|build_ext|nvcc|cmake|meson|scikit.build", re.IGNORECASE)
_NO_PROMPTS = {"GIT_TERMINAL_PROMPT": "0", "GIT_ALLOW_PROTOCOL": "file:git:http:https:ssh"}


@cache
def needs_compiling(source: str) -> bool:
    """Whether the build of a requirement such as git+URL@REVISION uses torch or nvcc. The answer is cached on disk.

    A repository that cannot be read, or may not be asked, is compiled. A needless compile costs only time.
    """
    if not source.startswith("git+"):
        return False
    answer = cache_folder("git-sources") / sha256(source.encode()).hexdigest()
    if not answer.exists():
        if is_offline() and not source.startswith("git+file:"):
            return True
        try:
            write_file(answer, "compiled" if _look_into(source) else "plain")
        except (OSError, ValueError, subprocess.SubprocessError):
            return True
    return answer.read_text() == "compiled"


def _look_into(source: str) -> bool:
    url = urlsplit(source.removeprefix("git+"))
    path, _, revision = url.path.partition("@")
    [folder, *_] = parse_qs(url.fragment).get("subdirectory", ["."])
    with tempfile.TemporaryDirectory() as clone:
        commit = _fetch(clone, f"{url.scheme}://{url.netloc}{path}", revision or "HEAD")
        names = _git(clone, "ls-tree", "-r", "-z", "--name-only", commit, "--", folder).split("\0")
        scripts = [posixpath.normpath(f"{folder}/{name}") for name in _BUILD_SCRIPTS]
        text = "\n".join(_git(clone, "cat-file", "blob", f"{commit}:{name}") for name in scripts if name in names)
    has_cuda = any(name.endswith(".cu") for name in names)
    return bool(_USES_TORCH.search(text) or (has_cuda and _COMPILES.search(text)))


def _fetch(clone: str, repository: str, revision: str) -> str:
    """Fetch the names of a revision's files without their contents, and return its commit."""
    _git(clone, "init", "--bare", "--template=")
    _git(clone, "remote", "add", "--", "origin", repository)
    if re.fullmatch(r"[0-9a-f]{7,39}", revision):  # No server takes the short name of a commit.
        _git(clone, "fetch", "--filter=tree:0", "--tags", "origin")
        return revision
    _git(clone, "fetch", "--filter=blob:none", "--depth=1", "--", "origin", revision)
    return "FETCH_HEAD"


def _git(clone: str, *arguments: str) -> str:
    printed = subprocess.check_output(
        ["git", *arguments],
        cwd=clone,
        env=own_environment() | _NO_PROMPTS,
        stdin=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        timeout=_SECONDS,
        start_new_session=True,  # ssh would ask for a password on the terminal.
    )
    return os.fsdecode(printed)
