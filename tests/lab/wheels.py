"""Real CUDA wheels from PyPI. They are large, so the lab keeps one copy for all acceptance tests and benchmarks."""

import shutil
import subprocess
import sys

from tests.lab.programs import LAB

CUDA_TORCH = "2.14.1"


def torch_wheels():
    """A folder with the wheels of PyPI's CUDA torch and all that it needs: `pip install --no-index --find-links`."""
    return _made_by_pip("torch-wheels", "download", f"torch=={CUDA_TORCH}", "--dest")


def torch_folder():
    """Those wheels installed, as in a site-packages folder."""
    offline = ["--no-index", "--find-links", torch_wheels()]
    return _made_by_pip("torch-installed", "install", "--no-compile", *offline, f"torch=={CUDA_TORCH}", "--target")


def lone_wheel(name, version):
    """One wheel, without its dependencies."""
    folder = _made_by_pip(f"{name}-{version}", "download", "--no-deps", f"{name}=={version}", "--dest")
    return next(folder.glob("*.whl"))


def _made_by_pip(name, *args):
    """The lab's folder `name`, which `pip ARGS FOLDER` fills the first time."""
    folder, partial = LAB / name, LAB / f"{name}.partial"
    if not folder.exists():
        shutil.rmtree(partial, ignore_errors=True)
        subprocess.run([sys.executable, "-m", "pip", "--quiet", "--no-cache-dir", *args, partial], check=True)
        partial.rename(folder)
    return folder
