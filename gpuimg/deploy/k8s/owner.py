"""What a workload in a shared cluster belongs to: a command line, or one file wherever that is checked out."""

import hashlib
import json
import re
import socket
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from gpuimg import labels
from gpuimg.cluster.kinds import Object, annotations_of
from gpuimg.errors import InputError
from gpuimg.image.plan.project.git import run_git

# A URL, or ssh's short form. The login and the port differ between those who reach one repository.
_REMOTE = re.compile(
    r"(?:(?!file:)[\w+]+://(?:.*@)?(?P<host>[^/:]+)(?::\d+)?|(?:[^/@]*@)?(?P<ssh_host>[^/:]{2,}):(?!//))"
    r"/*(?P<path>[^?#]*?)(?:\.git)?/*(?:[?#].*)?"
)
_MOST_CLONES = 8  # how many local clones to follow to their origin


@dataclass(frozen=True)
class Owner:
    """A workload's owner, as recorded where all the namespace's readers see it. A command line's is empty."""

    file: str = ""  # its path in its repository, or else the end of its path
    repository: str = ""  # the host and path of the remote, if git tracks the file
    place: str = ""  # a digest of the machine and the full path

    @classmethod
    def of(cls, file: Path | None) -> "Owner":
        return _owner_of(file) if file else cls()

    @classmethod
    def recorded_on(cls, runner: Object) -> "Owner | None":
        """Read the owner annotation. An object from an earlier release or from kubectl has none."""
        text = annotations_of(runner).get(labels.OWNER)
        if text is None:
            return None
        with suppress(ValueError, TypeError, KeyError):
            record = json.loads(text)
            return cls(record["file"], record["repository"], record["place"])
        return cls(text, place=text)

    @property
    def record(self) -> str:
        return json.dumps(asdict(self))

    def is_same(self, other: "Owner") -> bool:
        """Compare by repository if both have one, else by place, so that a file's first commit changes nothing."""
        if self.repository and other.repository:
            return (self.repository, self.file) == (other.repository, other.file)
        return self.place == other.place

    def __str__(self) -> str:
        if self.repository:
            return f"{self.file} of {self.repository}"
        return f"a file {self.file} (its machine and folder are {self.place[:8]})" if self.file else "a command line"


def other_owner(runner: Object, owner: Owner) -> Owner | None:
    """Return the owner of a Deployment, Job or Pod, unless it is `owner` or there is none."""
    recorded = Owner.recorded_on(runner)
    return recorded if recorded and not recorded.is_same(owner) else None


def _owner_of(file: Path) -> Owner:
    # Two people may each keep an untracked file at one path of a repository.
    tracked = _git(file.parent, "--literal-pathspecs", "ls-files", "-z", "--full-name", "--", file.name).rstrip("\0")
    if not tracked:
        folder = "" if file.parent == Path.home().resolve() else file.parent.name
        return Owner(Path(folder, file.name).as_posix(), place=_place(file))
    checkout = file.parent
    for _ in range(_MOST_CLONES):
        origin = _git(checkout, "config", "--get", "remote.origin.url")
        if remote := _REMOTE.fullmatch(origin):
            host = remote["host"] or remote["ssh_host"]
            return Owner(tracked, f"{host}/{remote['path']}".lower(), _place(file))
        if not origin:
            break
        checkout = checkout / origin.removeprefix("file://")
    shared_by_worktrees = _git(checkout, "rev-parse", "--git-common-dir")
    first = Path(checkout, shared_by_worktrees).resolve()
    return Owner(tracked, place=_place((first.parent if first.name == ".git" else first) / tracked))


def _place(file: Path) -> str:
    machine = socket.gethostname()
    with suppress(OSError):
        machine += Path("/etc/machine-id").read_text()
    return hashlib.sha256(machine.encode() + bytes(file)).hexdigest()[:32]


def _git(folder: Path, *args: str) -> str:
    """Return git's answer, or nothing where there is no git or no repository."""
    with suppress(OSError, InputError):
        return run_git(folder, *args).removesuffix("\n")
    return ""
