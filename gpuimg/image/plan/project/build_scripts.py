"""Which of a project's files its builds may read.

A build gets every other Python file empty, so editing one compiles nothing. While the folder is mounted, only an edit
to a build's input needs a new image. A doubtful file counts as an input, which costs only time.
"""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from gpuimg.image.plan.project.files import FileSet
from gpuimg.image.plan.project.pyproject import Pyproject
from gpuimg.text.files import decode

_SCRIPT = re.compile(r"setup\.(py|cfg)|(hatch_|pdm_)build\.py|CMakeLists\.txt|meson\.build|.*\.cmake")
_BUILD_TABLES = ("build-system", "tool.hatch", "tool.pdm", "tool.poetry.build", "tool.scikit-build", "tool.setuptools")
_IMPORT = re.compile(r"^\s*(?:from|import)\s(?:[^(\n]*\([^)]*|.*)", re.MULTILINE)
_ATTRIBUTE = re.compile(r"\battr\W+([\w.]+)\.(\w+)")
_VERSION = re.compile(r"_version|version\w*\s*[:=]", re.IGNORECASE)
_LIST_OF_PACKAGES = re.compile(
    r"\.python-version|(pyproject|uv|pixi|pylock.*)\.toml|(uv|poetry|pdm|pixi|Pipfile)\.lock|Pipfile|setup\.(py|cfg)"
    r"|.*(environment|conda).*\.ya?ml|.*requirements.*\.(txt|in)"
)
_SOURCE = re.compile(
    r".*\.(c|cc|cpp|cxx|cu|cuh|h|hh|hpp|hxx|inc|inl|ipp|tpp|pyx|pxd|pxi|rs|f|f90|i|in|mk|proto)|Makefile|Cargo\.toml"
)
_LOADS_EXTENSION = re.compile(rb"cpp_extension(\.| import .*\b)load(_inline)?\b")
_INCLUDED_NAME = re.compile(r'#\s*include\s*["<](?:[^">\n]*/)?([^">/\n]+)')


def build_inputs(files: FileSet, packages: Sequence[str]) -> FileSet:
    """Choose the files that decide what is installed and compiled. A list of packages counts even if git ignores it."""
    tops = [files.folder / package for package in (".", *packages)]
    lists = (path for top in tops if top.is_dir() for path in top.iterdir() if _LIST_OF_PACKAGES.fullmatch(path.name))
    names = {path.relative_to(files.folder).as_posix() for path in lists if path.is_file()}
    names.update(name for name in files.names if name.endswith(".whl"))
    if packages:
        scripts = read_by_builds(files, packages)
        names |= scripts | _sources(files, scripts)
    return FileSet(files.folder, tuple(sorted(names)))


def _sources(files: FileSet, scripts: set[str]) -> set[str]:
    """List the sources of compiled code, and the other files that those include or that a build script names."""
    paths = [PurePosixPath(name) for name in files.names]
    sources = {str(path) for path in paths if _SOURCE.fullmatch(path.name) and (files.folder / path).is_file()}
    named = {word for name in scripts for word in re.findall(r"[\w.+-]+", _text_of(files.folder / name))}
    named.update(word for name in sources for word in _INCLUDED_NAME.findall(_text_of(files.folder / name)))
    return sources | {str(path) for path in paths if path.name in named and path.suffix not in (".py", ".md", ".rst")}


def has_runtime_compiles(files: FileSet) -> bool:
    """Whether the project has CUDA code, and Python that has torch compile and load an extension."""
    if not any(name.endswith(".cu") for name in files.names):
        return False
    paths = (files.folder / name for name in files.names if name.endswith(".py"))
    return any(_LOADS_EXTENSION.search(path.read_bytes()) for path in paths if path.is_file())


def read_by_builds(files: FileSet, packages: Sequence[str]) -> set[str]:
    """List the build scripts of these packages, and the Python files that those name or import, directly or not."""
    paths = [path for name in files.names if (path := files.folder / name).is_file()]
    python = [path for path in paths if path.suffix == ".py"]
    folders = [files.folder / package for package in packages]
    run = {path for path in paths if _SCRIPT.fullmatch(path.name) and any(map(path.is_relative_to, folders))}
    read = {path for path in python if re.fullmatch(r"_*(version|about)_*", path.stem)}

    settings = [_build_settings(Pyproject(folder)) for folder in folders if folder.is_dir()]
    read.update(path for text in settings for path in _named(text, python))  # such as the one with the version

    texts = [*map(_text_of, run), *(text.replace(".py", "") for text in settings)]
    while texts:
        text = texts.pop()
        read.update(_read_for_a_version(text, python))
        newly_run = set(_run_by(text, python)) - run
        run |= newly_run
        texts += map(_text_of, newly_run)
    return {path.relative_to(files.folder).as_posix() for path in run | read}


def _text_of(path: Path) -> str:
    return decode(path.read_bytes()).text


def _build_settings(pyproject: Pyproject) -> str:
    """pyproject.toml's build settings as text, which is searched for file names and imports like a script."""
    settings = [str(pyproject.get(table, {})) for table in _BUILD_TABLES]
    if pyproject.get("build-system.backend-path", []):
        settings.append(f"import {pyproject.get('build-system.build-backend', '')}")
    if "version" in pyproject.get("project.dynamic", []):
        settings.append("__version__")
    return "\n".join(settings)


def _modules(words: str, python: Sequence[Path]) -> list[Path]:
    """The files of any module that one of these words may name."""
    names = set(re.findall(r"\w+", words))
    return [path for path in python if (path.parent.name if path.name == "__init__.py" else path.stem) in names]


def _named(text: str, python: Sequence[Path]) -> list[Path]:
    names = set(re.findall(r"[\w-]+\.py\b", text)) - {"__init__.py"}
    return [path for path in python if path.name in names]


def _imported_by(statement: str, python: Sequence[Path]) -> list[Path]:
    """The project's files that an import may run. `from torch.utils import x` does not match its own utils.py."""
    package = re.match(r"\s*from\s+([\w.]+)", statement)
    if package and package[1].startswith("."):
        return _modules(statement, python)
    names = (f"{package[1]}.{name}" if package else name for name in re.findall(r"[\w.]+", statement))
    folders = {"/".join(parts[: end + 1]) for parts in (it.split(".") for it in names) for end in range(len(parts))}
    endings = tuple(f"/{folder}{ending}" for folder in folders for ending in (".py", "/__init__.py"))
    return [path for path in python if str(path).endswith(endings)]


def _run_by(text: str, python: Sequence[Path]) -> Iterator[Path]:
    for statement in _IMPORT.findall(text):
        yield from _imported_by(statement, python)
    yield from _named(text, python)
    for module, attribute in _ATTRIBUTE.findall(text):
        # setuptools imports the module only where the value is not written out in it.
        candidates = _modules(module, python)
        if not any(re.search(rf"^{attribute}\b.*= *['\"]", _text_of(path), re.MULTILINE) for path in candidates):
            yield from candidates


def _read_for_a_version(text: str, python: Sequence[Path]) -> Iterator[Path]:
    yield from _modules(" ".join(module for module, _ in _ATTRIBUTE.findall(text)), python)
    if "__init__.py" in text or "__version__" in text:
        yield from (path for path in python if path.name == "__init__.py" and _VERSION.search(_text_of(path)))
