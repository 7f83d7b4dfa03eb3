"""Finding manifests among the targets of `inspect`, and reading their objects."""

import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from gpuimg.errors import InputError
from gpuimg.text.files import checked_text, read_text
from gpuimg.text.sizes import MIB
from gpuimg.text.yaml_documents import LinedMap, read_documents

STANDARD_INPUT = "-"
_STANDARD_INPUT_NAME = "<stdin>"
_LIMIT_MIB = 256
_SUFFIXES = (".yaml", ".yml", ".json")
_CHART = "Chart.yaml"
_KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")
_ONLY_GATHERS = {"apiVersion", "kind", "metadata", "resources", "namespace", "configMapGenerator", "secretGenerator"}
_INSTALLED_FOLDERS = {"site-packages", "dist-packages", "node_modules"}
_INSTALLED_MARK = re.compile(r"pyvenv\.cfg|conda-meta|oci-layout|.*\.dist-info")
_LIBRARY = re.compile(r".*\.(whl|so(\.[0-9]+)*)")


def names_manifests(target: str) -> bool:
    """Whether a target is standard input, a pipe, a YAML or JSON file, or a folder of manifests."""
    path = Path(target)
    if target == STANDARD_INPUT or path.is_fifo():
        return True
    if not target or not path.is_dir():
        return path.suffix.lower() in _SUFFIXES and (path.exists() or ":" not in target)
    files = list(_files_in(path))
    manifest = next((file for file in files if _is_manifest(file)), None)
    if manifest and (library := next((file for file in files if _LIBRARY.fullmatch(file.name)), None)):
        problem = f"{path} holds both manifests and libraries, such as {manifest} and {library}."
        raise InputError(problem, "Name the files or the folder that you mean.")
    return manifest is not None


def read_objects(targets: Sequence[str]) -> list[tuple[LinedMap, str]]:
    """Read every object, with the name of its file. A target without any is an error, so that no gate passes on it."""
    objects = []
    for target in dict.fromkeys(targets):
        found = [(each, name) for name, text in _texts(target) for each in _objects(read_documents(text, name))]
        if not found:
            name = "Standard input" if target == STANDARD_INPUT else target
            fix = (
                "Give manifests, each with its `apiVersion` and `kind`. If a command made them, see whether it failed."
            )
            raise InputError(f"{name} holds no Kubernetes object.", fix)
        objects += found
    return objects


def _objects(documents: list[Any]) -> Iterator[LinedMap]:
    """Yield the objects in documents, expanding lists such as `kubectl get` prints."""
    for document in (each for one in documents for each in (one if isinstance(one, list) else [one])):
        if not isinstance(document, LinedMap):
            continue
        if str(document.get("kind")).endswith("List") and isinstance(items := document.get("items"), list):
            yield from (item for item in items if isinstance(item, LinedMap))
        elif "kind" in document or "spec" in document:
            yield document


def _texts(target: str) -> Iterator[tuple[str, str]]:
    path = Path(target)
    if target == STANDARD_INPUT:
        yield (
            _STANDARD_INPUT_NAME,
            checked_text(sys.stdin.buffer.read(_LIMIT_MIB * MIB + 1), "Standard input", _LIMIT_MIB),
        )
    elif path.is_dir():
        files = list(_files_in(path, _raise_unreadable))
        for file in files:
            _require_no_rendering(file)
        yield from ((str(file), text) for file in files if (text := _manifest_text(file)))
    else:
        _require_no_rendering(path)
        yield target, read_text(path, "manifest", limit_mib=_LIMIT_MIB)


def _files_in(folder: Path, on_error: Callable[[OSError], None] | None = None) -> Iterator[Path]:
    """Walk a folder in order, past hidden files and installed packages, which bring manifests of their own."""
    if _INSTALLED_FOLDERS.intersection(folder.resolve().parts):
        return
    for parent, folders, files in os.walk(folder, onerror=on_error):
        if any(map(_INSTALLED_MARK.fullmatch, (*folders, *files))):
            folders.clear()
            continue
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name not in _INSTALLED_FOLDERS)
        yield from (Path(parent, name) for name in sorted(files) if not name.startswith("."))


def _raise_unreadable(error: OSError) -> None:
    raise InputError(f"Cannot read the folder {error.filename}: {error.strerror}.", "Check its permissions.")


def _manifest_text(file: Path) -> str | None:
    """The text of a file in a folder, unless it is another program's, such as a workflow or a chart's values."""
    if file.suffix.lower() not in _SUFFIXES or not file.is_file():
        return None
    text = read_text(file, "manifest", limit_mib=_LIMIT_MIB)
    return text if "apiVersion" in text and "kind" in text else None


def _is_manifest(file: Path) -> bool:
    with suppress(InputError):
        return file.name in (_CHART, *_KUSTOMIZATIONS) or _manifest_text(file) is not None
    return False


def _require_no_rendering(file: Path) -> None:
    """Refuse a chart, and a kustomization that may change images or pods: the files are not what would be applied."""
    if file.name == _CHART:
        command = f"helm template {file.parent}"
    elif file.name in _KUSTOMIZATIONS and _changes_objects(file):
        command = f"kubectl kustomize {file.parent}"
    else:
        return
    raise InputError(f"{file.parent} must be rendered, as it has a {file.name}.", f"Run: {command} | gpuimg inspect -")


def _changes_objects(kustomization: Path) -> bool:
    """Whether a kustomization does more than list the files below it."""
    documents = read_documents(read_text(kustomization, "kustomization"), str(kustomization))
    settings = [document for document in documents if isinstance(document, dict)]
    resources = [str(resource) for each in settings for resource in each.get("resources", ())]
    is_below = all(".." not in Path(name).parts and (kustomization.parent / name).exists() for name in resources)
    return not is_below or any(each.keys() - _ONLY_GATHERS for each in settings)
