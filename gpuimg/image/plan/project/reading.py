"""Reading a folder as a project."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date
from fnmatch import fnmatch
from pathlib import Path, PurePosixPath

from gpuimg.cuda.releases import PLATFORMS
from gpuimg.errors import InputError
from gpuimg.image.plan.inputs import normalised, requirement_name
from gpuimg.image.plan.project import conda, locks
from gpuimg.image.plan.project.build_scripts import has_runtime_compiles
from gpuimg.image.plan.project.declared import Declaration, converted_for_uv
from gpuimg.image.plan.project.files import FileSet, choose_files
from gpuimg.image.plan.project.git import run_git
from gpuimg.image.plan.project.merging import merge, refuse_stale
from gpuimg.image.plan.project.model import Dependencies, LocalPackage, Project
from gpuimg.image.plan.project.pixi import read_pixi
from gpuimg.image.plan.project.pyproject import Pyproject
from gpuimg.image.plan.project.setup_files import name_in_setup, read_setup_files
from gpuimg.image.plan.requirements import TORCH_FAMILY, Line, parse_line, read_requirements
from gpuimg.text.files import read_text

_BUILD_FILES = ("setup.py", "pyproject.toml")
# The first of these that a project has lists what it needs to run.
_REQUIREMENTS_FILES = (
    "requirements.txt",
    *(f"requirements/{name}.txt" for name in ("requirements", "base", "main", "runtime", "common", "prod", "default")),
    "requirements.in",
)
_IMPORT = re.compile(rb'(?m)^[ \t"]*(?:from +(\w+)|import +([\w., ]+))')  # A notebook has its lines in quotes.
_PROJECT_FILES = (*_BUILD_FILES, *_REQUIREMENTS_FILES, *conda.NAMES, *locks.COMMANDS, "Pipfile", "pixi.toml")


def read_project(
    folder: Path, local_lines: Sequence[Line] = (), platform: str = "x86_64", overridden: Collection[str] = ()
) -> Project:
    """Read what a project needs, and list its files.

    `local_lines` name more of its packages, or its extras. The user has chosen the `overridden` packages' versions.
    """
    pyproject = converted_for_uv(Pyproject(folder))
    # As in `--pip '.[gpu]'`, naming the project chooses its extras. Whether it is a package is its own to say.
    extras = sorted({extra for line in local_lines if line.path == folder for extra in line.extras})
    local_lines = [line for line in local_lines if line.path != folder or pyproject.is_package]
    if pyproject.is_package:
        local_lines.append(Line(".", "pyproject.toml", path=folder))

    declaration = Declaration(pyproject, extras)
    sources = _read_sources(pyproject, declaration, extras, platform)
    if not (local_lines or any(it.lines for it in sources)) and not any(
        (folder / it).exists() for it in _PROJECT_FILES
    ):
        problem = f"{folder} has no lock, pyproject.toml, requirements.txt, environment.yml or setup.py."
        raise InputError(problem, "Name the top of the project, or write a requirements.txt. It may be empty.")
    sources += _read_local_packages([*local_lines, *(line for it in sources for line in it.lines)], declaration, folder)
    dependencies = merge(sources, platform, overridden)

    files = choose_files(folder)
    locked_first = sorted(
        [*local_lines, *(it for it in dependencies.lines if it.path)], key=lambda it: not it.is_locked
    )
    packages = _packages(locked_first, files, dependencies)
    warnings = (*dependencies.warnings, *_warnings(pyproject, dependencies, files, packages))
    dependencies = _with_imported(dependencies, files)
    built_against_torch = pyproject.built_against_torch
    return Project(
        files, dependencies, packages, built_against_torch, _preferred_python(folder), _last_commit(folder), warnings
    )


def _read_sources(
    pyproject: Pyproject, declaration: Declaration, extras: Sequence[str], platform: str
) -> list[Dependencies]:
    """Read each file at the project's top that lists packages, locks first."""
    folder = pyproject.folder
    declared = declaration.dependencies()
    pipfile = Dependencies(())
    if (folder / "Pipfile").exists():
        pipfile = Declaration(converted_for_uv(Pyproject(folder, name="Pipfile")), ()).dependencies()
    sources = [*locks.read_locks(folder, extras)]
    if sources and (name := sources[0].files[0]) != "pylock.toml":  # pylock.toml does not name its source file.
        dropped = _dropped_since_locking(pyproject) if name == "uv.lock" and folder in declared.described else []
        refuse_stale(sources[0], pipfile if name == "Pipfile.lock" else declared, platform, dropped)

    sources += [declared, pipfile, *read_pixi(pyproject, platform)]
    if listing := next((name for name in _REQUIREMENTS_FILES if (folder / name).exists()), None):
        sources.append(Dependencies((listing,), tuple(read_requirements(folder / listing, folder))))
    sources += read_setup_files(folder, folder, extras) if folder not in declared.described else ()
    if environment := next((folder / name for name in conda.NAMES if (folder / name).exists()), None):
        sources.append(conda.read_environment(environment, is_alone=not any(source.lines for source in sources)))

    # A list that `pip freeze` wrote names the project itself, which no index has.
    own_name = normalised(pyproject.get("project.name", "") or name_in_setup(folder)) * pyproject.is_package
    return [replace(it, lines=tuple(line for line in it.lines if not _freezes(line, own_name))) for it in sources]


def _freezes(line: Line, name: str) -> bool:
    return line.name == name and bool(line.exact_version) and not (line.declared or line.is_locked)


def _dropped_since_locking(pyproject: Pyproject) -> list[str]:
    asked = {requirement_name(str(text)) for text in pyproject.get("project.dependencies", [])}
    name = normalised(pyproject.get("project.name", ""))
    return [] if name in asked else [it for it in locks.asked_by_uv_lock(pyproject.folder, name) if it not in asked]


def _read_local_packages(lines: Sequence[Line], root: Declaration, top: Path) -> Iterator[Dependencies]:
    """Read the requirements of the project's local packages, so that all is resolved before any compile."""
    waiting, seen = list(lines), set()
    while waiting:
        line = waiting.pop(0)
        folder = line.path
        if not folder or folder == top or not folder.is_relative_to(top) or (folder, line.extras) in seen:
            continue
        seen.add((folder, line.extras))
        declared = Declaration(converted_for_uv(Pyproject(folder, top)), line.extras, root).dependencies()
        for source in (declared, *(read_setup_files(folder, top, line.extras) if not declared.described else ())):
            waiting += source.lines
            yield source


def _with_imported(dependencies: Dependencies, files: FileSet) -> Dependencies:
    """Add torch, torchvision and torchaudio if the code imports them. Often only a README says to install them."""
    unlisted = set(TORCH_FAMILY) - {line.name for line in dependencies.lines if not line.is_constraint}
    importers: dict[str, str] = {}
    for name in (name for name in files.names if name.endswith((".py", ".ipynb")) and unlisted):
        code = path.read_bytes() if (path := files.folder / name).is_file() else b""
        for source, modules in _IMPORT.findall(code) if b"torch" in code else ():
            for package in re.findall(rb"(?:^|,) *(\w+)", source or modules):
                importers.setdefault(package.decode(), name)
    lines = [parse_line(package, importers[package]) for package in TORCH_FAMILY if package in unlisted & {*importers}]
    notes = [f"{line.place} imports {line.name}, so the image has it." for line in lines if line.name != "torch"]
    return replace(dependencies, lines=(*dependencies.lines, *lines), notes=(*dependencies.notes, *notes))


def _preferred_python(folder: Path) -> Line | None:
    file = folder / ".python-version"
    series = re.match(r"\s*(3\.\d\d?)\b", read_text(file, "Python version file")) if file.is_file() else None
    return series and parse_line(f"python=={series[1]}.*", file.name)


def _last_commit(folder: Path) -> date | None:
    with suppress(InputError, OSError, ValueError):  # It has no repository or no commit, or there is no git.
        return date.fromisoformat(
            run_git(folder, "log", "-1", "--no-show-signature", "--format=%cs", "--", ".").strip()
        )
    return None


def _packages(lines: Sequence[Line], files: FileSet, dependencies: Dependencies) -> tuple[LocalPackage, ...]:
    packages: dict[str, LocalPackage] = {}
    for line in (line for line in lines if any(map(line.applies, PLATFORMS))):
        path = _path_in_project(line, files)
        is_read = line.is_locked or line.path in dependencies.described
        packages.setdefault(path, LocalPackage(path, line.extras, brings_requirements=not is_read))
    with_cuda = {_package_of(name, files) for name in files.names if name.endswith(".cu")}
    return tuple(replace(package, has_cuda=path in with_cuda) for path, package in packages.items())


def _path_in_project(line: Line, files: FileSet) -> str:
    assert line.path
    if not line.path.is_relative_to(files.folder):
        fix = "Move it into the project. A folder can also be compiled from anywhere, with --extension."
        if "@ file:" in line.text and not line.path.exists():
            fix = "`pip freeze` writes such lines for conda's packages. Write the file with: pip list --format freeze"
        raise InputError(f"{line} is outside {files.folder}.", fix)
    path = PurePosixPath(line.path.relative_to(files.folder))
    needed = [path] if path.suffix == ".whl" else [path / name for name in _BUILD_FILES]
    if not any(str(name) in files.names for name in needed):
        fix = "Check the path and that it is not ignored. For a submodule, run: git submodule update --init --recursive"
        raise InputError(f"{line} is neither a wheel nor a folder with setup.py or pyproject.toml.", fix)
    return str(path)


def _package_of(name: str, files: FileSet) -> str:
    """The nearest folder above a file that has a build of its own."""
    parents = PurePosixPath(name).parents
    return next((str(it) for it in parents if any((files.folder / it / file).exists() for file in _BUILD_FILES)), ".")


def _warnings(
    pyproject: Pyproject, dependencies: Dependencies, files: FileSet, packages: Sequence[LocalPackage]
) -> Iterator[str]:
    yield from files.warnings()
    yield from _unread_pins(files, dependencies)
    has_torch = any(line.name == "torch" and not line.is_constraint for line in dependencies.lines)
    with_torch = [name for name, texts in pyproject.extras.items() if "torch" in map(requirement_name, map(str, texts))]
    if with_torch and not has_torch:
        yield f"torch is only in the extras {', '.join(with_torch)}. To take one: --pip '.[{with_torch[-1]}]'"
    installed = {package.path for package in packages}
    unbuilt = {_package_of(name, files): name for name in files.names if name.endswith(".cu")}
    for path, name in unbuilt.items():
        if path != "." and path not in installed:
            yield f"{name} is not compiled, since no requirement names its package. To add it: --pip ./{path}"
        elif path not in installed and not has_runtime_compiles(files):
            yield f"No setup.py compiles {name}. To compile it as it runs, give a devel image with --base-image."


def _unread_pins(files: FileSet, dependencies: Dependencies) -> Iterator[str]:
    """Warn of a pin of torch in a requirements file that was not read, if no other file pins it."""
    if any(line.name == "torch" and line.exact_version for line in dependencies.lines):
        return
    read = {line.place.rpartition(" of ")[2] for line in dependencies.lines}
    for name in (name for name in files.names if fnmatch(name, "requirements*.txt") and name not in read):
        if pin := re.search(r"(?m)^torch *==\S+", read_text(files.folder / name, "requirements file")):
            yield f"{name} has {pin[0]}, and is not one of the project's main files. To add it: --requirements {name}"
