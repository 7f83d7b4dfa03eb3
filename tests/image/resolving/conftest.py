"""A public index and a private one, and the real uv to ask them.

The plan's own resolution runs as it does for users. The image's installs run in a virtual environment of this machine.
"""

import json
import os
import shutil
import subprocess
import sys
from importlib.metadata import distributions
from pathlib import Path

import pytest
import uv

from gpuimg.cuda.spellings import parse_archs
from gpuimg.image.dockerfile.packages import package_values
from gpuimg.image.plan.planner import make_plan
from gpuimg.image.plan.requesting import make_request
from gpuimg.image.plan.resolution import Resolution
from gpuimg.image.plan.settings import ImageSettings
from gpuimg.profiles import load_profile
from gpuimg.text.files import PACKAGE, write_file
from tests.lab.packages import make_source, make_wheel
from tests.lab.servers import package_index

NEVER_RUN = "raise SystemExit('a build ran')"
# Each release by the day of its upload: a name, a version and what it requires.
PUBLIC = {
    "2022-01-01": ["six 1.0", "sympy 1.10", "setuptools 60.0", "idna 2.0", "ours 1.0", "numpy 1.20"],
    "2023-05-08": ["torch 2.0.1 sympy", "transformers 4.29.2 six", "capped 1.0 torch<2.1", "timm 0.9 torchvision"],
    "2023-12-14": ["torch 2.1.2 sympy", "torchvision 0.16.2 torch==2.1.2", "served 1.0 torch==2.1.2"],
    "2025-04-23": ["torch 2.7.0 sympy>=1.13", "torchvision 0.22.0 torch==2.7.0", "sympy 1.13", "numpy 2.2"],
    "2026-12-17": [
        *("torch 2.16.0 sympy", "torchvision 0.29.2 torch", "transformers 5.0 six", "six 2.0", "six 3.0a1"),
        *(
            "ours 9.0",
            "idna 3.0",
            "jax 0.4 jaxlib nvidia-cuda-nvcc-cu12",
            "jaxlib 0.4",
            "nvidia-cuda-nvcc-cu12 12.1.105",
        ),
    ],
}


@pytest.fixture(scope="module")
def public(tmp_path_factory):
    folder = tmp_path_factory.mktemp("public")
    days = {make_wheel(folder, *text.split()): day for day, texts in PUBLIC.items() for text in texts}
    days |= {make_wheel(folder, "numpy", "1.23.5", python=tag): "2022-11-20" for tag in ("cp310", "cp311")}
    days |= {make_source(folder, *it, NEVER_RUN): "2022-11-20" for it in (("numpy", "1.23.5"), ("plain", "1.0"))}
    with package_index(folder / "index", days, days=days) as url:
        yield url


@pytest.fixture(scope="module")
def private(tmp_path_factory):
    """It gives no dates."""
    folder = tmp_path_factory.mktemp("private")
    with package_index(folder / "index", [make_wheel(folder, "ours", "1.0", code="PRIVATE = True")]) as url:
        yield url


@pytest.fixture(autouse=True)
def _online(monkeypatch):
    monkeypatch.delenv("GPUIMG_OFFLINE")


@pytest.fixture
def ask(cli, project, public):
    def ask(files, *options, archs="8.6"):
        project(files)
        return cli(
            "build", ".", f"--archs={archs}", "--driver=any", f"--index-url={public}", "--dry-run", "--json", *options
        )

    return ask


@pytest.fixture
def plan(ask):
    def plan(files, *options, **more):
        done = ask(files, *options, **more)
        assert done.code == 0, done.err
        return json.loads(done.out)

    return plan


class Installed(dict):
    """The versions by name, with what uv `said`, the `sources` to compile, and whether `ours` is private."""


@pytest.fixture
def install(project, public, tmp_path):
    def install(files, archs="8.6", pip_conf=os.devnull, **settings):
        folder, venv = project(files), tmp_path / "venv"
        settings = ImageSettings(project=str(folder), index_url=public, **settings)
        plan = make_plan(make_request(settings, load_profile("torch"), "amd64", parse_archs(archs)))
        subprocess.run([sys.executable, "-m", "venv", "--clear", "--without-pip", venv], check=True)
        shutil.copy(PACKAGE / "image/dockerfile/helpers/install.py", venv)
        (venv / "uv").symlink_to(uv.find_uv_bin())
        (venv / "constraints.txt").touch()
        environment = {"PIP_INDEX_URL": public, "PIP_CONFIG_FILE": pip_conf, "UV_CACHE_DIR": str(tmp_path / "cache")}
        environment["UV_CONSTRAINT"] = str(venv / "constraints.txt")

        def here(text):
            return text.replace("/opt/venv", str(venv)).replace("/links", str(folder))

        def run(resolution, *options):
            for path, text in resolution.files.items():
                write_file(Path(here(path)), here(text))
            command = [venv / "bin/python", venv / "install.py", *options, *map(here, resolution.arguments)]
            done = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True, check=False)
            assert done.returncode == 0, done.stderr
            return done

        values = package_values(plan)
        torch = [Resolution(arguments=["--hold", f"torch=={plan.torch}", "numpy"])] if plan.torch else []
        built = values["of_built_wheels"]
        built.arguments += [str(wheel) for wheel in tmp_path.glob("built/*.whl")]
        others = [*values["resolutions"], values["build_tools"], any(tmp_path.glob("built")) and built]
        said = "".join(run(resolution).stderr for resolution in [*torch, *filter(None, others)])
        [site] = venv.glob("lib/python*/site-packages")
        installed = Installed({it.name: it.version for it in distributions(path=[str(site)])})
        installed.said, installed.is_private = said, any(it.read_text() for it in site.glob("ours.py"))
        chosen = values["source_resolutions"].items()
        installed.sources = {name: run(it, "--resolve", "--format=pylock.toml").stdout for name, it in chosen}
        return installed

    return install
