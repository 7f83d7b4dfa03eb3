"""Which requirements from git repositories are compiled against the image's torch."""

import shutil
import subprocess

import pytest

from gpuimg.image.plan.git_sources import needs_compiling
from tests.image.test_private_files import commit, git, git_settings  # noqa: F401

CUDA_SETUP = "from torch.utils.cpp_extension import CUDAExtension"


@pytest.mark.parametrize(
    ("files", "ending", "expected"),
    [
        ({"setup.py": CUDA_SETUP, "a.cu": ""}, "", True),
        ({"pyproject.toml": "requires = ['scikit-build-core']", "src/a.cu": ""}, "", True),
        ({"setup.py": "setup(package_data={'': ['*.cu']})", "kernels/a.cu": ""}, "", False),
        ({"setup.py": "setup(install_requires=['torch'])"}, "", False),
        ({"setup.py": "", "ops/setup.py": CUDA_SETUP, "ops/a.cu": ""}, "#egg=a", False),
        ({"setup.py": "", "ops/setup.py": CUDA_SETUP, "ops/a.cu": ""}, "#egg=a&subdirectory=ops", True),
    ],
)
def test_a_git_requirement_is_compiled_if_its_build_needs_torch_or_nvcc(project, tmp_path, files, ending, expected):
    repository = commit(project(files))
    assert needs_compiling(f"git+{repository.as_uri()}{ending}") == expected


def test_the_revision_of_a_git_requirement_counts_and_is_read_once(project):
    repository = commit(project({"setup.py": ""}))
    git(repository, "tag", "plain")
    first = subprocess.check_output(["git", "rev-parse", "HEAD"], text=True).strip()
    commit(project({"setup.py": CUDA_SETUP}))
    sources = [f"git+{repository.as_uri()}{ending}" for ending in ("@plain", f"@{first}", f"@{first[:8]}", "")]
    assert list(map(needs_compiling, sources)) == [False, False, False, True]
    shutil.rmtree(repository / ".git")
    needs_compiling.cache_clear()
    assert not needs_compiling(sources[0])


def test_offline_a_repository_that_was_never_seen_is_compiled():
    assert needs_compiling("git+https://example.com/unseen.git")


def test_a_repository_that_cannot_be_read_is_not_taken_for_plain(tmp_path):
    assert needs_compiling(f"git+{tmp_path.as_uri()}/absent")
