import subprocess
from functools import cache

import pytest

from tests.lab.programs import need

SOURCE = "__global__ void scale(float *x) { x[threadIdx.x] *= 2; }\nint main() { return 0; }\n"


def gencode(*codes):
    """nvcc's options for targets like sm_86 and compute_90a."""
    return [f"-gencode=arch=compute_{code.partition('_')[2]},code={code}" for code in codes]


@pytest.fixture(scope="session")
def nvcc(tmp_path_factory):
    """Compile a kernel with the real nvcc, once for each set of options: `nvcc("-c", *gencode("sm_86"))`."""
    program = need("cuda/bin/nvcc")

    @cache
    def compile_(*options):
        folder = tmp_path_factory.mktemp("nvcc")
        (folder / "scale.cu").write_text(SOURCE)
        source = [] if any(option.endswith(".o") for option in options) else ["scale.cu"]
        command = [program, "-Xcompiler=-fPIC", "--cudart=shared", *options, *source, "-o", "specimen"]
        subprocess.run(command, cwd=folder, check=True)
        made = folder / "specimen"
        return made.rename(made.with_suffix(".o")) if {"-c", "-dc"} & set(options) else made

    return compile_


@pytest.fixture(scope="session")
def ampere(nvcc):
    """The bytes of a shared library for 8.6 alone."""
    return nvcc("-shared", *gencode("sm_86")).read_bytes()


@pytest.fixture(scope="session")
def hopper(nvcc):
    return nvcc("-shared", *gencode("sm_90")).read_bytes()
