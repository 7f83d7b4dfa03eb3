"""Copies of this Python's torch in venvs of their own, to which an extension is added and harm is done."""

import os
import shutil
import subprocess
import sys
import tempfile
import venv
from dataclasses import dataclass
from importlib.metadata import distribution, version
from pathlib import Path

from packaging.requirements import Requirement

from gpuimg.gpus.assignment import Assignment
from tests.kernels.conftest import gencode
from tests.kernels.environments import SITE, shared
from tests.kernels.launching import nvcc_path

SOURCE = Path(__file__).with_name("ops.cu")
_OPS = """
import ctypes, pathlib, torch
library = ctypes.CDLL(str(pathlib.Path(__file__).with_name("_C.so")))
library.add_one.argtypes, library.add_one.restype = [ctypes.c_void_p], ctypes.c_char_p
"""
_USE = """
import torch, ops
print("imported", flush=True)
number = torch.ones(41, dtype=torch.int32, device="cuda").sum(dtype=torch.int32)
print("torch made", number.item(), flush=True)
print("ops said", ops.library.add_one(number.data_ptr()).decode(), "and left", number.item())
"""
# What that prints, in the words of `inspect`. Anything else is a fault of the machine.
_VERDICTS = {
    "": "missing",
    "imported\ntorch made 41\nops said cudaErrorNoKernelImageForDevice and left 41\n": "partial",
    "imported\ntorch made 41\nops said cudaErrorInvalidDeviceFunction and left 41\n": "partial",
    "imported\ntorch made 41\nops said cudaSuccess and left 42\n": "native",
}


@dataclass(frozen=True)
class Use:
    """What came of importing torch and the extension, and launching a kernel of each."""

    imports: bool
    verdict: str
    errors: str


@dataclass(frozen=True)
class Venv:
    folder: Path

    @classmethod
    def with_own_torch(cls, folder):
        """Copy torch and all that it needs. Symbolic links would not do, since `inspect` follows none out."""
        venv.create(folder, symlinks=True)
        for package in with_dependencies("torch", "numpy"):
            for file in package.files:
                if ".." not in file.parts and file.suffix != ".pyc" and file.locate().is_file():
                    _link_or_copy(file.locate().resolve(), folder / SITE / file)
        (folder / "constraints.txt").write_text(f"torch=={version('torch')}\n")  # as in an image
        return cls(folder)

    @property
    def python(self):
        return self.folder / "bin/python"

    @property
    def site(self):
        return self.folder / SITE

    def copy(self, folder):
        shutil.copytree(self.folder, folder, symlinks=True, copy_function=os.link)
        return Venv(folder)

    def replace(self, pattern, content):
        """Replace files, or with None remove them. They are hard links, so none may be written to."""
        for path in list(self.site.glob(pattern)):
            path.unlink()
            if content is not None:
                path.write_bytes(content)

    def add_ops(self, target, *, torch_symbol="get_default_dtype_as_scalartype", needs=""):
        """Install the package `ops`, compiled for one target. `needs` is a library that it links and nothing has."""
        package, info = self.site / "ops", self.site / "ops-1.dist-info"
        for folder in (package, info):
            folder.mkdir()
        (package / "__init__.py").write_text(_OPS)
        (info / "METADATA").write_text("Name: ops\nVersion: 1\n")
        (info / "RECORD").write_text("ops/__init__.py,,\nops/_C.so,,\n")
        with tempfile.TemporaryDirectory() as scratch:
            links = ["-Xlinker=--no-as-needed", f"-L{self.site}/torch/lib", "-lc10"]
            if needs:
                Path(scratch, "libabsent.so").write_bytes(shared(needs))
                links += [f"-L{scratch}", "-labsent"]
            options = ["-shared", "-Xcompiler=-fPIC", f"-DTORCH_SYMBOL={torch_symbol}", *gencode(target)]
            subprocess.run([nvcc_path(), *options, SOURCE, *links, "-o", package / "_C.so"], check=True)

    def run(self, *args, gpus=()):
        """Run its Python with only these GPUs, and no packages but its own."""
        env = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
        env |= Assignment(tuple(gpus)).process_variables()
        return subprocess.run(
            [self.python, *args], cwd=self.folder, env=env, capture_output=True, text=True, check=False
        )

    def use(self, gpu):
        done = self.run("-c", _USE, gpus=[gpu])
        unexpected = f"{done.stdout}{done.stderr}".strip().rpartition("\n")[2]
        return Use(done.stdout.startswith("imported"), _VERDICTS.get(done.stdout, unexpected), done.stderr)


def with_dependencies(*names):
    """This Python's distributions of these names, and all that they require."""
    found, pending = {}, [Requirement(name) for name in names]
    while pending:
        wanted = pending.pop()
        for extra in ("", *wanted.extras):
            if (wanted.name, extra) not in found:
                package = found[wanted.name, extra] = distribution(wanted.name)
                required = map(Requirement, package.requires or ())
                pending += [each for each in required if not each.marker or each.marker.evaluate({"extra": extra})]
    return list({package.name: package for package in found.values()}.values())


def _link_or_copy(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    target.unlink(missing_ok=True)  # Two of NVIDIA's packages may list one file.
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)


def imports_here(module):
    """Whether this Python imports a module, after torch."""
    return subprocess.run([sys.executable, "-c", f"import torch, {module}"], check=False).returncode == 0
