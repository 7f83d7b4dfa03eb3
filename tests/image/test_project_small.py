"""Projects on a real engine with real nvcc. A small package takes the place of torch's source."""

import json
import re
import subprocess
import zipfile
from pathlib import Path

import pytest

from tests.image.test_source_build import HERE, inside, log_of
from tests.lab.servers import file_server

SETUP = """
import os, subprocess, torch
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

class Nvcc(build_ext):
    def build_extension(self, extension):
        codes = [arch[:3].replace(".", "") for arch in os.environ["TORCH_CUDA_ARCH_LIST"].split(";")]
        output = self.get_ext_fullpath(extension.name)
        os.makedirs(os.path.dirname(output), exist_ok=True)
        targets = [f"-gencode=arch=compute_{code},code=sm_{code}" for code in codes]
        subprocess.run(["nvcc", *targets, "-Xcompiler=-fPIC", "--shared", *extension.sources, "-o", output], check=True)

setup(name="demo", packages=["demo"], ext_modules=[Extension("demo.ops", ["scale.cu"])], cmdclass={"build_ext": Nvcc})
"""
ARCHS = ["sm_80", "sm_86", "compute_86"]
FILES = {
    "setup.py": SETUP,
    "scale.cu": (HERE / "small_extension/scale.cu").read_text(),
    "requirements.txt": "torch>=2.4\nnvidia-cudnn-cu12==8.9.2.26\nsix==1.16.0\n",
    "demo/__init__.py": "answer = 1\n",
    "train.py": "import demo, six, torch\nprint(demo.answer, six.__version__, torch.__version__)\n",
    ".env": "KEY=s3cret",
    ".gitignore": "data/",
    "data/set.bin": "",
}


def layers(engine, image):
    return json.loads(engine.docker("inspect", image))[0]["RootFS"]["Layers"]


def test_a_projects_cuda_code_is_compiled_once_and_an_edit_changes_one_layer(engine, first, build, project):
    folder = project(FILES)
    image = build(folder)["tag"]
    assert inside(engine, image, "python", "train.py") == "1 1.16.0 2.13.0+gpuimg"
    files = json.loads(engine.gpuimg("inspect", image, "--json", check=True).stdout)["files"]
    assert [list(file["kernels"]) for file in files if "/demo/ops." in file["path"]] == [ARCHS]
    assert {".env", "data"}.isdisjoint(inside(engine, image, "ls", "-A").split())
    assert "cudnn" not in inside(engine, image, "pip", "list")
    engine.docker("run", "--rm", "--network=none", "--user=1234:1234", "--group-add=0", image, "touch", "a", "demo/b")

    project({"demo/__init__.py": "answer = 2\n"})
    edited = build(folder)
    assert inside(engine, edited["tag"], "sh", "-c", "cd / && python /workspace/train.py").startswith("2 ")
    assert "compile: " not in Path(edited["log"]).read_text()
    assert layers(engine, edited["tag"])[:-1] == layers(engine, image)[:-1]
    assert layers(engine, edited["tag"].rpartition("-")[0]) == layers(engine, edited["tag"]) != layers(engine, image)


AS_PUBLISHED = """
import os, subprocess, torch
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

assert torch.cuda.is_available() and torch.cuda.get_device_capability() == (8, 0)

class Nvcc(build_ext):
    def build_extension(self, extension):
        output = self.get_ext_fullpath(extension.name)
        os.makedirs(os.path.dirname(output), exist_ok=True)
        name = "-DINIT=PyInit_" + extension.name.rpartition(".")[2]
        flags = [name, "-gencode=arch=compute_60,code=sm_60", "-Xcompiler=-fPIC", "-I" + ",".join(self.include_dirs)]
        nvcc = os.environ["PYTORCH_NVCC"].split()
        subprocess.run([*nvcc, *flags, "-c", *extension.sources, "-o", "/tmp/a.o"], check=True)
        subprocess.run(["nvcc", "--shared", "/tmp/a.o", "-o", output], check=True)

open("demo/version.py", "w").write("version = 'written'")
modules = [Extension(name, ["module.cu"]) for name in ("demo._C", "top", "bare._C")]
modules.append(Extension("demo.plain", ["scale.cu"]))
setup(name="demo", packages=["demo"], ext_modules=modules, cmdclass={"build_ext": Nvcc})
"""
MODULE = """
#include <Python.h>
#include "answer.h"
#include "scale.cu"
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "module", ANSWER};
PyMODINIT_FUNC INIT() { return PyModule_Create(&definition); }
"""
USE = """
import ctypes, pathlib, top, bare._C, demo._C, demo.version
ctypes.CDLL(str(next(pathlib.Path(demo.__file__).parent.glob("plain.*.so"))))
print(demo.answer, demo.version.version, top.__doc__, bare._C.__doc__, demo._C.__doc__)
"""


@pytest.mark.acceptance
def test_cuda_code_builds_as_published_is_found_under_the_mount_and_follows_its_sources(engine, first, build, project):
    files = {"setup.py": AS_PUBLISHED, "module.cu": MODULE, "answer.h": '#define ANSWER "old"', "bare/.gitkeep": ""}
    folder = project(FILES | files | {"scripts/use.py": USE, "requirements.txt": "torch\n"})
    image = build(folder)["tag"]
    inspected = json.loads(engine.gpuimg("inspect", image, "--json", check=True).stdout)["files"]
    kernels = [list(file["kernels"]) for file in inspected if "opt/built/" in file["path"]]
    assert kernels == [ARCHS] * 4
    assert inside(engine, image, "python", "scripts/use.py") == "1 written old old old"

    before = set(folder.rglob("*"))
    run = ["run", "--gpu", "none", "--network=none", folder, "--", "python", "-B", "scripts/use.py"]
    project({"demo/__init__.py": "answer = 2\n", "last.pt": ""})
    done = engine.gpuimg(*run, check=True)
    assert (done.stdout, done.stderr) == ("2 written old old old\n", "")
    assert {path.name.partition(".")[0] for path in set(folder.rglob("*")) - before} == {"last", "plain"}

    project({"answer.h": '#define ANSWER "new"', "demo/_C.so": "compiled for another machine"})
    assert engine.gpuimg(*run, check=True).stdout == "2 written new new new\n"


@pytest.mark.acceptance
def test_the_libraries_and_programs_that_packages_need_are_there(engine, first, build, project):
    setup = "from setuptools import setup\nsetup(name='sox', py_modules=[], install_requires=['opencv-python'])"
    folder = project({"setup.py": setup, "requirements.txt": "python-magic\n"})
    image = build(folder, "--pip", ".")["tag"]
    inside(engine, image, "sh", "-c", "python -c 'import cv2, magic' && sox --version")


@pytest.mark.acceptance
def test_a_project_that_compiles_as_it_runs_has_nvcc(engine, first, build, project):
    loads = "from torch.utils.cpp_extension import load"
    folder = project({"requirements.txt": "torch\n", "ops.py": loads, "scale.cu": FILES["scale.cu"]})
    image = build(folder, "--with", "compile")["tag"]
    assert "sm_86" in inside(engine, image, "sh", "-c", "nvcc -arch=sm_86 -c scale.cu && cuobjdump -lelf scale.o")


def test_run_rebuilds_a_projects_image_as_it_was_built_only_when_its_packages_change(engine, first, build, project):
    folder = project({"requirements.txt": "torch\n", "train.py": "import six; print(1)"})
    build(folder, "--pip", "six")
    run = ["run", "--gpu", "none", "--network=none", folder, "--", "python", "train.py"]
    done = engine.gpuimg(*run, check=True)
    assert (done.stdout, "Building" in done.stderr) == ("1\n", False)

    project({"train.py": "import six; print(2)"})
    done = engine.gpuimg(*run, check=True)
    assert (done.stdout, "Building" in done.stderr) == ("2\n", False)

    project({"requirements.txt": "torch\nidna\n", "train.py": "import idna, six; print(3)"})
    done = engine.gpuimg(*run, check=True)
    assert (done.stdout, "Building" in done.stderr) == ("3\n", True)

    inspected = engine.gpuimg("inspect", "localhost/gpuimg/my-project", "--archs", "7.5", "--json")
    advice = json.loads(inspected.stdout)["verdicts"][0]["fix"]
    assert all(part in advice for part in (f"build '{folder}' --archs 7.5", "--method auto", "--pip six")), advice


def test_a_pure_package_is_installed_with_its_commands_and_its_own_requirements(engine, first, build, project):
    more = "install_requires=['inner @ ' + Path('third party').resolve().as_uri()], "
    more += "extras_require={'x': ['idna']}, entry_points={'console_scripts': ['hi=hi:main']}"
    setup = f"from pathlib import Path\nfrom setuptools import setup\nsetup(name='hi', py_modules=['hi'], {more})"
    inner = "from setuptools import setup\nsetup(name='inner', py_modules=['inner'], install_requires=['six'])"
    project({"third party/setup.py": inner, "third party/inner.py": "import six"})
    folder = project({"setup.py": setup, "hi.py": "import idna, inner\ndef main(): print('hello')\n"})
    assert inside(engine, build(folder, "--pip", ".[x]")["tag"], "hi") == "hello"


@pytest.mark.parametrize("has_cuda", [True, False])
def test_computed_requirements_are_resolved_before_any_extension_compiles(engine, first, arguments, project, has_cuda):
    setup = SETUP if has_cuda else 'from setuptools import setup\nsetup(name="demo", packages=["demo"])'
    files = FILES if has_cuda else {"demo/__init__.py": ""}
    setup = setup.replace('name="demo",', 'name="demo", install_requires=["torch", "six>" + str(99)],')
    failed = engine.gpuimg(*arguments(project(files | {"setup.py": setup}), "--extension", HERE / "small_extension"))
    assert "failed at [metadata-preflight " in failed.stderr, failed.stderr
    assert "six>99" in failed.stderr
    assert not re.search("-- /build_packages.py|pip wheel", log_of(failed))


def test_a_wheel_that_needs_another_torch_is_named_with_the_one_that_fits(engine, first, arguments, tmp_path):
    metadata = "Metadata-Version: 2.1\nName: bound\nVersion: 1\nRequires-Dist: torch==2.12.0"
    with zipfile.ZipFile(tmp_path / "bound-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("bound-1.dist-info/METADATA", metadata)
        wheel.writestr("bound-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any")
        wheel.writestr("bound-1.dist-info/RECORD", "")
    with file_server(tmp_path) as url:
        failed = engine.gpuimg(*arguments("--pip", f"bound @ {url}/bound-1-py3-none-any.whl"))
    assert failed.returncode == 1
    assert "failed at [preflight " in failed.stderr
    assert "bound" in failed.stderr
    assert "The packages would fit torch 2.12.0. Pin that, or add: --torch 2.12.0" in failed.stderr


def test_an_image_finds_a_driver_that_is_only_mounted_as_on_gke(engine, first, tmp_path):
    tmp_path.chmod(0o755)
    subprocess.run(["gcc", "-shared", "-xc", "/dev/null", "-o", tmp_path / "libcuda.so.1"], check=True)
    load = [first["tag"], "python", "-c", "import ctypes; ctypes.CDLL('libcuda.so.1')"]
    assert engine.run("docker", "run", "--rm", "--network=none", *load).returncode == 1
    engine.docker("run", "--rm", "--network=none", f"--volume={tmp_path}:/usr/local/nvidia/lib64:ro", *load)
