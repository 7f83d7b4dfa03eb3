"""The shape of the package: which way imports go, what a command loads, and what is public."""

import ast
import re
import subprocess
import sys
from collections import Counter
from typing import get_args

import pytest

import gpuimg
from gpuimg.profiles.model import AppName
from tests.lab.programs import ROOT

# Each may import only those before it.
LAYERS = [
    *("errors", "findings", "labels", "signals", "background", "text", "cuda", "engine", "registry", "cluster"),
    *("slurm", "gpus", "kernels", "profiles", "explain", "image", "workload", "deploy", "diagnose", "bench", "cli"),
    "__main__",
]
ONLY_IMPORTER = {"docker": "engine", "kubernetes": "cluster", "pynvml": "gpus", "typer": "cli"}
# The only imports inside functions. Each library is slow to import, and most commands do without it.
DEFERRED = [
    ("docker", "engine/connection.py:docker_library"),
    ("kubernetes", "cluster/connection.py:kubernetes_library"),
    ("gpuimg", "diagnose/guard.py:guard"),  # for torch
    ("gpuimg", "cli/commands/exec.py:_run_batch"),
    ("gpuimg", "cli/commands/exec.py:_explain"),
    ("gpuimg", "cli/commands/inspect.py:command"),  # for the audits
    ("gpuimg", "diagnose/inspection/subjects.py:_registries"),  # for requests
    ("urllib3", "cluster/client.py:_response"),
    ("rich", "cli/views/inspection.py:show_download"),
    ("matplotlib", "bench/plot.py:draw"),
    ("bs4", "text/files.py:decode"),
    ("celpy", "cluster/device_selectors.py:cel_library"),
]
MODULES = sorted(path for path in (ROOT / "gpuimg").rglob("*.py") if path != ROOT / "gpuimg/__init__.py")


def imports(path):
    return imports_in(ast.parse(path.read_text()))


def imports_in(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def layer(path):
    return path.relative_to(ROOT / "gpuimg").parts[0].removesuffix(".py")


def test_imports_go_one_way():
    wrong = [
        f"{path.relative_to(ROOT)} imports {'.'.join(name)}"
        for path in MODULES
        for name in imports(path)
        if name[0] == "gpuimg"
        and name[1:] != ["__version__"]
        and name[1] not in LAYERS[: LAYERS.index(layer(path)) + 1]
    ]
    assert wrong == []


def test_each_outside_system_has_one_door():
    wrong = [
        f"{path.relative_to(ROOT)} imports {name[0]}"
        for path in MODULES
        for name in imports(path)
        if ONLY_IMPORTER.get(name[0], layer(path)) != layer(path)
    ]
    assert wrong == []


@pytest.mark.parametrize(
    "words",
    [
        "render --archs 8.6",
        "generate docker vllm --gpu GPU-3a23 --inventory examples/inventory.json",
        "generate k8s vllm --gpu GPU-3a23 --inventory examples/inventory.json",
    ],
)
def test_commands_that_only_print_load_no_heavy_library(words):
    assert loaded_by(*words.split()).isdisjoint({"docker", "kubernetes", "torch"})


def test_inspecting_a_file_loads_neither_the_planner_nor_an_http_library():
    assert loaded_by("inspect", sys.executable).isdisjoint({"gpuimg.image.plan.choices", "requests", "urllib3", "rich"})


def loaded_by(*words):
    command = [sys.executable, "-X", "importtime", "-m", "gpuimg", *words]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in loaded
    return loaded


def test_every_public_name_loads():
    assert [getattr(gpuimg, name).__name__ for name in gpuimg.__all__] == gpuimg.__all__
    assert not hasattr(gpuimg, "make_plan")


def test_general_code_names_no_app():
    general = [path for path in MODULES if layer(path) in ("text", "engine", "cluster", "gpus", "workload", "deploy")]
    named = [path.name for path in general if re.search("|".join(get_args(AppName)), path.read_text(), re.IGNORECASE)]
    assert named == sorted(f"{app.replace('.', '_')}.py" for app in get_args(AppName))


@pytest.mark.parametrize("step", ["make_workload", "fit_to_app", "preflight.check"])
def test_only_the_planner_takes_a_step_of_planning(step):
    callers = [
        path.name
        for path in MODULES
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Call) and f".{ast.unparse(node.func)}".endswith(f".{step}")
    ]
    assert callers == ["planning.py"]


def type_names(path):
    for node in ast.parse(path.read_text()).body:
        if isinstance(node, ast.ClassDef):
            yield node.name
        elif isinstance(node, ast.Assign) and re.fullmatch(r"[A-Z][a-z]\w*", name := ast.unparse(node.targets[0])):
            yield from () if ast.unparse(node.value).startswith(("TypeVar", "Annotated")) else [name]


def test_no_type_name_has_two_meanings():
    """Commands may each word an option in their own way, so those aliases do not count."""
    counts = Counter(name for path in MODULES for name in type_names(path) if not name.startswith("_"))
    assert [name for name, count in counts.items() if count > 1] == []


def deferred_imports(path):
    """Each package that a module imports inside a function, with that function's name."""
    functions = [node for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.FunctionDef)]
    return {(name[0], function.name) for function in functions for name in imports_in(function)}


def test_no_import_hides_in_a_function():
    found = {
        (package, f"{path.relative_to(ROOT / 'gpuimg')}:{function}")
        for path in MODULES
        if "injected" not in path.parts  # That runs in the user's Python, and must not import torch before they do.
        for package, function in deferred_imports(path)
    }
    assert found == set(DEFERRED)


def test_only_deferred_libraries_are_imported_for_their_types_alone():
    found = {
        ".".join(name[:-1]) if name[0] == "gpuimg" else name[0]
        for path in MODULES
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING" and "injected" not in path.parts
        for name in imports_in(node)
    }
    assert found == {"docker", "gpuimg.registry.images"}
