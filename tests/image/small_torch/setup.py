"""A few files that are built as torch is: through CMake and Ninja, steered by the same variables."""

import os
import subprocess
import sys
from pathlib import Path

from setuptools import Distribution, setup


class WithBinaries(Distribution):
    def has_ext_modules(self):
        return True


assert os.environ["PYTORCH_BUILD_NUMBER"] == "1"
version = os.environ["PYTORCH_BUILD_VERSION"]
if "bdist_wheel" in sys.argv:
    forwarded = [f"-D{name}={value}" for name, value in os.environ.items() if name.startswith(("USE_", "CMAKE_"))]
    subprocess.run(["cmake", "-B", "build/cmake", "-G", "Ninja", *forwarded], check=True)
    subprocess.run(["cmake", "--build", "build/cmake", "--parallel", os.environ["MAX_JOBS"]], check=True)
    cuda = subprocess.check_output(["nvcc", "--version"], text=True).split("release ")[1].split(",")[0]
    Path("torch/version.py").write_text(f"__version__ = {version!r}\ncuda = {cuda!r}\n")

setup(name="torch", version=version, packages=["torch"], package_data={"torch": ["lib/*.so"]}, distclass=WithBinaries)
