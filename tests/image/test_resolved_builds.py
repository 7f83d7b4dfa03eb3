"""Old projects, conda files and a project without torch, built with the real packages of PyPI and conda-forge."""

import json

import pytest

from tests.image.resolving.test_private_indexes import PINNED
from tests.image.resolving.test_versions import commit
from tests.image.test_project import pyproject
from tests.image.test_project_build import inside
from tests.lab import images
from tests.lab.engine import DockerEngine
from tests.lab.packages import make_wheel
from tests.lab.servers import package_index

pytestmark = pytest.mark.acceptance

ENVIRONMENT = """\
channels: [conda-forge]
dependencies:
  - python=3.10
  - pytorch
  - torchvision
  - numpy
  - tqdm
  - ffmpeg
  - pip:
      - transformers
"""
STEP = """
import numpy, torch, torchvision, tqdm, transformers
torchvision.models.resnet18()(torch.from_numpy(numpy.ones((2, 3, 32, 32), "f"))).sum().backward()
print(*(it.__version__ for it in (torch, numpy, transformers)))
"""


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    with DockerEngine(tmp_path_factory.mktemp("engine"), online=True) as engine:
        images.make_base(engine)
        yield engine


@pytest.fixture
def build(engine, monkeypatch):
    monkeypatch.delenv("GPUIMG_OFFLINE")

    def build(folder, *options, base=images.BASE):
        arguments = ["build", folder, "--archs=8.6", "--driver=any", f"--base-image={base}", *images.ONLINE, *options]
        return json.loads(engine.gpuimg(*arguments, "--json", check=True).stdout)

    return build


def test_an_old_conda_project_gets_the_packages_of_its_time(engine, build, project):
    commit(folder := project({"environment.yml": ENVIRONMENT}), "2023-06-01")
    image = build(folder, base=images.make_base_with_python(engine, "3.10"))["tag"]
    assert inside(engine, image, "python", "-c", STEP) == "2.0.1+cu117 1.24.3 4.29.2"
    assert "conda" in inside(engine, image, "ffmpeg", "-version")


def test_a_project_without_torch_gets_its_private_and_linked_packages(engine, build, project, tmp_path):
    # PyPI has a later `six`, and a later `idna`.
    private = make_wheel(tmp_path, "six", "1.0", code="print('private')")
    make_wheel(project({}) / "wheels", "idna", "1.0", code="print('linked')")
    with package_index(tmp_path / "index", [private]) as url:
        more = '[tool.uv]\nfind-links = ["wheels"]\n' + PINNED.replace("ours", "six").replace("URL", url)
        built = build(project({"pyproject.toml": pyproject("six", "idna==1.0", "jax", more=more)}))
    assert built["torch"] is None
    code = "import six, idna, jax.numpy; print(jax.numpy.ones(2).sum())"
    assert inside(engine, built["tag"], "python", "-c", code).split() == ["private", "linked", "2.0"]
    assert "torch" not in inside(engine, built["tag"], "pip", "list")
