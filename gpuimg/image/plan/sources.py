"""The code that users bring to a build: torch's source, extensions, and wheels built earlier."""

import re
import zipfile
from dataclasses import replace
from pathlib import Path

from gpuimg.cuda.version import Version
from gpuimg.errors import InputError
from gpuimg.image.plan.inputs import normalised, pip_package, plain_text, requirement_name
from gpuimg.image.plan.project.files import choose_files
from gpuimg.image.plan.request import Extension, Request
from gpuimg.image.plan.requirements import name_in_url
from gpuimg.image.plan.settings import names_a_folder
from gpuimg.text.files import read_text


def folder(path: Path, option: str) -> Path:
    if not path.expanduser().is_dir():
        raise InputError(f"{option} {path} is not a folder.", "Check the path.")
    return path.expanduser().resolve()


def source_tree(path: Path, option: str) -> Path:
    tree = folder(path, option)
    if not any((tree / name).exists() for name in ("setup.py", "pyproject.toml")):
        raise InputError(
            f"{option} {path} has neither setup.py nor pyproject.toml.", "Name the top of the source tree."
        )
    return tree


def _version_of_source(tree: Path) -> Version | None:
    """The release of a torch checkout: 2.14.0 if its version.txt says 2.14.0a0."""
    file = tree / "version.txt"
    match = re.match(r"\s*([0-9]+\.[0-9]+\.[0-9]+)", read_text(file, "version file")) if file.exists() else None
    return match and Version.parse(match[1])


def extension(text: str) -> Extension:
    """Parse an --extension: a package's name, a git URL, or a folder."""
    text = plain_text(text.strip(), "extension")
    if "://" in text and not requirement_name(text):
        address = text if text.startswith("git+") or text.endswith((".tar.gz", ".zip")) else f"git+{text}"
        found = Extension(name_in_url(text), address)
    elif names_a_folder(text):
        tree = source_tree(Path(text), "--extension")
        found = Extension(normalised(tree.name), files=choose_files(tree, with_git=_takes_version_from_git(tree)))
    elif Path(text).is_dir() and text:
        problem = f"--extension {text} could be the folder here or a package of that name."
        raise InputError(problem, f"Write ./{text} for the folder, or '{text}>0' for the package.")
    else:
        name = requirement_name(pip_package(text))
        found = Extension(name, "" if normalised(text) == name else text)
    if found.name == "torch":
        raise InputError("torch is not an extension of itself.", "Use --torch for a version, or --source for a folder.")
    # It names a stage, which must begin with a letter.
    return (
        found
        if found.name[:1].isalpha()
        else Extension(f"x-{found.name}".rstrip("-"), found.requirement or text, found.files)
    )


def _takes_version_from_git(tree: Path) -> bool:
    files = [tree / name for name in ("setup.py", "pyproject.toml") if (tree / name).exists()]
    return any(re.search(r"[_-]scm|-vcs|versioneer|\bgit\b", read_text(file, "build file")) for file in files)


def wheels(path: Path) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for wheel in sorted(folder(path, "--wheels").glob("*.whl")):
        if not re.fullmatch(r"[A-Za-z][\w.]*(-[\w.+!]+){4,5}\.whl", wheel.name, re.ASCII):
            raise InputError(f"{wheel} is not named like a wheel.", "Give it back the name that it was built with.")
        name = normalised(wheel.name.partition("-")[0])
        if name in found:
            raise InputError(f"{path} has both {found[name].name} and {wheel.name}.", "Keep one of them there.")
        found[name] = wheel
    if not found:
        raise InputError(f"There is no wheel in {path}.", "Make some with: gpuimg build --wheels-out DIR")
    return found


def _versions_of_wheel(wheel: Path) -> tuple[Version, Version]:
    """The torch and CUDA versions of a torch wheel."""
    try:
        with zipfile.ZipFile(wheel) as archive, archive.open("torch/version.py") as file:
            text = file.read(10_000).decode(errors="replace")
    except (OSError, KeyError, zipfile.BadZipFile) as error:
        raise InputError(f"{wheel} is not a whole torch wheel.", "Export it again with --wheels-out.") from error
    torch = re.search(r"^__version__ *= *['\"]([0-9]+\.[0-9]+\.[0-9]+)", text, re.MULTILINE)
    cuda = re.search(r"^cuda\b.*= *['\"]([0-9]+\.[0-9]+)", text, re.MULTILINE)
    if not torch or not cuda:
        raise InputError(f"{wheel} was built without CUDA.", "Use wheels from gpuimg build --wheels-out.")
    return Version.parse(torch[1]), Version.parse(cuda[1])


def with_local_versions(request: Request) -> Request:
    """Pin the request to the versions of its --source tree or its --wheels."""
    if wheel := request.wheels.get("torch"):
        if request.source:
            raise InputError(f"{wheel.name} leaves nothing for --source to do.", "Give --wheels or --source, not both.")
        torch, cuda = _versions_of_wheel(wheel)
        if (request.torch and not torch.within(request.torch)) or (request.cuda and cuda != request.cuda.series):
            raise InputError(f"{wheel.name} is torch {torch} on CUDA {cuda}.", "Leave out --torch and --cuda.")
        return replace(request, torch=torch, cuda=request.cuda or cuda)
    return replace(request, torch=request.torch or _version_of_source(request.source)) if request.source else request
