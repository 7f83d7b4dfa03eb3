"""Records of submitted jobs. Slurm soon forgets a finished job, and its logs must still be found."""

import glob
import json
import re
from contextlib import suppress
from dataclasses import asdict, dataclass
from hashlib import sha256
from pathlib import Path

import platformdirs

from gpuimg.text.files import write_file

_FORMAT_VERSION = 1


@dataclass(frozen=True)
class JobRecord:
    name: str
    job: str
    folder: str  # in which it was submitted
    outputs: list[str]  # Slurm's patterns for its logs
    profile: str
    image: str
    gres: str | None
    port: int | None  # a service's
    address: str

    def save(self) -> None:
        write_file(_folder() / f"{self.name}.json", json.dumps({"version": _FORMAT_VERSION, **asdict(self)}))

    def logs(self, index: int | None = None) -> list[Path]:
        """List the logs that it has written, or those of one task of its array."""
        found = (path for pattern in self.outputs for path in glob.glob(self._filled(pattern, index)))  # noqa: PTH207
        return [Path(path) for path in sorted(set(found), key=lambda path: (len(path), path))]

    def _filled(self, pattern: str, index: int | None) -> str:
        """Turn one of Slurm's patterns into one of glob's."""
        known = {"%": "%", "A": self.job, "j": self.job, "x": self.name} | ({} if index is None else {"a": str(index)})
        filled = re.sub(r"%([0-9]*)(.)", lambda it: "*" * bool(it[1]) + known.get(it[2], "*"), glob.escape(pattern))
        return str(Path(glob.escape(self.folder), filled))


def records() -> dict[str, JobRecord]:
    found = {}
    for file in sorted(_folder().glob("*.json")):
        with suppress(OSError, ValueError, LookupError, TypeError):
            stored = json.loads(file.read_bytes())
            found[file.stem] = JobRecord(**{key: stored[key] for key in JobRecord.__dataclass_fields__})
    return found


def script_path(name: str, text: str) -> Path:
    """Return a script's path, which has a digest of its text and folder, so that equal jobs have equal paths."""
    return _folder() / f"{name}.{sha256(ascii([text, Path.cwd()]).encode()).hexdigest()[:12]}.sbatch"


def key_path(name: str) -> Path:
    """Return the file for the key that gpuimg makes up for a service."""
    return _folder() / f"{name}.key"


def name_of(script: Path) -> str | None:
    """Return the name of a script's workload, or None if gpuimg did not submit it."""
    return script.stem.rpartition(".")[0] if script.parent == _folder() and script.suffix == ".sbatch" else None


def forget(name: str) -> None:
    """Remove a workload's record, scripts and key. Its logs stay."""
    remove_scripts(name)
    key_path(name).unlink(missing_ok=True)
    (_folder() / f"{name}.json").unlink(missing_ok=True)


def remove_scripts(name: str, *, but: Path | None = None) -> None:
    for script in _folder().glob(f"{name}.*.sbatch"):
        if name_of(script) == name and script != but:
            script.unlink(missing_ok=True)


def _folder() -> Path:
    return (platformdirs.user_state_path("gpuimg") / "slurm").resolve()
