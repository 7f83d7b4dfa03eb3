"""Naming a project on the command line: in place of the profile, or beside one."""

import re
from pathlib import Path
from typing import Annotated

from typer import Option

from gpuimg.errors import InputError
from gpuimg.profiles import BUILT_IN
from gpuimg.text.files import read_text

_PROJECT_FILES = ("*.py", "*.ipynb", "requirements*.txt", "*.lock", "environment.y*ml", "Pipfile", "p*.toml")

ProjectFolder = Annotated[
    str | None, Option("--project", metavar="DIR", help="Add a project to the profile's image, such as jupyter's.")
]


def split_subject(subject: str, project: str | None) -> tuple[str, str | None]:
    """Return the profile's name and the project. A folder is a project, with the torch profile."""
    if not subject or subject.lower() in BUILT_IN:
        return subject, project
    if not Path(subject).is_dir():
        _refuse_other_files(Path(subject))
        return subject, project
    if project:
        raise InputError(f"Both {subject} and --project {project} name a project.", "Give one of them.")
    return "torch", subject


def _refuse_other_files(path: Path) -> None:
    """Refuse a project's file or a gpuimg.yaml, which would give confusing errors if read as a profile."""
    if not path.is_file():
        return
    if any(map(path.match, _PROJECT_FILES)):
        fix = f"Name the project's folder, which is {str(path.parent)!r}. A command to run goes after --."
        raise InputError(f"{path} is one file of a project.", fix)
    if re.search(r"^workloads:", read_text(path, "profile"), re.MULTILINE):
        raise InputError(f"{path} describes workloads, and is no profile.", f"Give it with -f {path}")
