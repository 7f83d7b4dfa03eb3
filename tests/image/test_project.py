"""A folder as a project: which file is read, what it chooses, and what is refused."""

import json
import os
import re
import subprocess
import sys
import zipfile

import pytest

from gpuimg.image.plan.project.pyproject import tomllib
from tests.lab.servers import package_index

TORCH_INDEX = "https://download.pytorch.org/whl"
PACKAGE = "[build-system]\nrequires = ['setuptools']\n"


def pyproject(*dependencies, more=""):
    listed = "".join(f'    "{text}",\n' for text in dependencies)
    return f'[project]\nname = "demo"\nversion = "1"\ndependencies = [\n{listed}]\n{more}'


@pytest.fixture
def plan(cli, project):
    def plan(files, *options, archs="8.6", driver="any"):
        project(files)
        done = cli("build", ".", "--archs", archs, "--driver", driver, "--dry-run", "--json", *options)
        assert done.code == 0, done.err
        return json.loads(done.out)

    return plan


@pytest.fixture
def render(cli, project):
    def render(files, *options, archs="8.6"):
        project(files)
        done = cli("render", ".", "--archs", archs, *options)
        assert done.code == 0, done.err
        return done.out

    return render


def file_in(dockerfile, name):
    return re.search(rf"/opt/venv/{name}\n(.*?)\nEOF", dockerfile, re.DOTALL)[1].splitlines()


@pytest.fixture(scope="module")
def locked(tmp_path_factory):
    """The files of a project that the real uv has locked, against empty wheels."""
    folder = tmp_path_factory.mktemp("lock")
    requires = {
        ("torch", "2.9.1"): ["nvidia-cudnn-cu12==9.10.2.21", "sympy", "triton==3.5.1"],
        ("nvidia_cudnn_cu12", "9.10.2.21"): [],
        ("triton", "3.5.1"): [],
        **{(name, "1.5"): [] for name in ("sympy", "colorama", "pytest", "plots")},
    }
    for (name, version), needs in requires.items():
        with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
            lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
            lines += [f"Requires-Dist: {it}" for it in needs]
            wheel.writestr(f"{name}-{version}.dist-info/METADATA", "\n".join(lines))
    more = 'requires-python = ">=3.10"\n[project.optional-dependencies]\nplot = ["plots"]\n'
    more += '[dependency-groups]\ndev = ["pytest"]\n'
    (folder / "pyproject.toml").write_text(pyproject("torch>=2.4", "colorama; sys_platform == 'win32'", more=more))
    with package_index(folder / "index", list(folder.glob("*.whl"))) as index:
        lock = [
            sys.executable,
            "-m",
            "uv",
            "lock",
            "--no-cache",
            f"--python={sys.executable}",
            f"--default-index={index}",
        ]
        subprocess.run(lock, cwd=folder, env={"PATH": os.environ["PATH"], "UV_NO_CONFIG": "1"}, check=True)
    return {name: (folder / name).read_text() for name in ("pyproject.toml", "uv.lock")}


def test_every_file_is_read_and_the_most_exact_pin_decides(plan, locked):
    steps = [
        ({"environment.yml": "dependencies: [pytorch<2.10]"}, "environment.yml", "2.9.1"),
        ({"requirements.txt": "torch!=2.9.0"}, "requirements.txt, environment.yml", "2.9.1"),
        ({"pyproject.toml": "[tool.ruff]\nline-length = 100\n"}, "requirements.txt, environment.yml", "2.9.1"),
        ({"pyproject.toml": pyproject("torch==2.8.0")}, "pyproject.toml, requirements.txt, environment.yml", "2.8.0"),
        (locked, "uv.lock, pyproject.toml, requirements.txt, environment.yml", "2.9.1"),
    ]
    for files, read, torch in steps:
        planned = plan(files)
        assert planned["reasons"][0] == f"The project's requirements come from {read}."
        assert (planned["torch"], planned["method"]) == (torch, "wheel")


def test_a_lock_is_installed_as_it_is_without_torch_or_its_tools(render, locked):
    dockerfile = render(locked)
    lines = [line.partition(" --hash=sha256:")[0] for line in file_in(dockerfile, "locked.txt")]
    assert lines == ["colorama==1.5 ; sys_platform == 'win32'", "sympy==1.5"]
    assert "--no-deps -r /opt/venv/locked.txt" in dockerfile
    assert re.search(r"nvidia-cudnn-cu12==9.10.2.21 \\\n +triton==3.5.1 >/locked", dockerfile)
    assert "127.0.0.1" not in dockerfile  # the mirror of whoever locked it
    assert any(line.startswith("plots==1.5") for line in file_in(render(locked, "--pip", ".[plot]"), "locked.txt"))


def test_a_locked_wheel_that_lacks_the_arch_gives_way_to_another_of_its_release(plan, render, locked):
    planned = plan(locked, archs="p40")
    assert (planned["method"], planned["torch"], planned["cuda"]) == ("wheel", "2.9.1", "12.6")
    assert file_in(render(locked, archs="p40"), "locked.txt") == file_in(render(locked), "locked.txt")
    assert "nvidia-cudnn-cu12==9.10" not in render(locked, archs="p40")
    assert plan(locked, "--method", "source", archs="p40")["cuda"] == "12.8"


def test_a_driver_too_old_for_the_locked_wheel_gets_another_wheel_of_that_release(plan, locked):
    planned = plan(locked, driver="560")
    assert (planned["method"], planned["torch"], planned["cuda"]) == ("wheel", "2.9.1", "12.6")


def test_a_workspaces_members_are_installed_from_its_lock(render, project):
    more = '[tool.uv.workspace]\nmembers = ["libs/*"]\n[tool.uv.sources]\nsub = {workspace = true}\n' + PACKAGE
    member = pyproject(more=PACKAGE).replace("demo", "sub")
    project({"pyproject.toml": pyproject("sub", more=more), "libs/sub/pyproject.toml": member})
    subprocess.run([sys.executable, "-m", "uv", "lock", "--offline", f"--python={sys.executable}"], check=True)
    assert "/build_packages.py ./. ./libs/sub\n" in render({})


@pytest.mark.parametrize(
    ("requirements", "said"),
    [
        ('"torch==2.7.1",', "has torch==2.9.1, which torch==2.7.1 (line 5 of pyproject.toml) rules out"),
        ('"torch>=2.4", "six",', "lacks six (line 5 of pyproject.toml)"),
        ("", "has torch, which pyproject.toml no longer asks for"),
    ],
)
def test_a_stale_lock_is_refused(cli, project, locked, requirements, said):
    project({**locked, "pyproject.toml": locked["pyproject.toml"].replace('"torch>=2.4",', requirements)})
    done = cli("render", ".", "--archs", "8.6", "--torch", "2.7.1")
    assert (done.code, f"uv.lock is stale: it {said}." in done.err, "Run uv lock" in done.err) == (2, True, True)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_project_files_read_the_same_however_they_were_saved(render, project, locked, encoding):
    kinds = [
        {"environment.yml": "dependencies:\n  - python=3.11\n  - pip:\n      - torch==2.5.1\n      - six\n"},
        {"requirements.txt": "torch==2.6.0\nsix\n", ".python-version": "3.11\n"},
        {"pyproject.toml": pyproject("torch==2.8.0", "six")},
        locked,
    ]
    for files in kinds:
        for earlier in project({}).iterdir():
            earlier.unlink()
        clean = render(files)
        assert render({name: text.replace("\n", "\r\n").encode(encoding) for name, text in files.items()}) == clean


def test_uvs_sources_are_followed(plan, render, monkeypatch):
    monkeypatch.setattr("gpuimg.image.plan.extensions.needs_compiling", lambda _: False)
    more = f"""
[tool.uv]
no-build-isolation-package = ["my_ops"]
[tool.uv.sources]
torch = [{{index = "cpu", marker = "sys_platform != 'linux'"}}, {{index = "cuda", marker = "sys_platform == 'linux'"}}]
tool = {{git = "https://example.com/tool", tag = "v1", subdirectory = "py"}}
private = {{index = "ours"}}
sub = {{path = "libs/sub", editable = true}}
[[tool.uv.index]]
name = "cpu"
url = "{TORCH_INDEX}/cpu"
explicit = true
[[tool.uv.index]]
name = "cuda"
url = "{TORCH_INDEX}/cu126"
explicit = true
[[tool.uv.index]]
name = "ours"
url = "https://example.com/simple"
explicit = true
"""
    files = {
        "pyproject.toml": pyproject("torch", "tool", "private>1", "sub", "my-ops", more=more),
        "libs/sub/setup.py": "",
    }
    assert plan(files)["cuda"] == "12.6"
    dockerfile = render(files)
    given = tomllib.loads("\n".join(file_in(dockerfile, "project/pyproject.toml")))
    assert given["project"]["dependencies"] == ["tool", "private>1"]
    assert given["tool"]["uv"]["index"] == [{"name": "ours", "url": "https://example.com/simple", "explicit": True}]
    assert [*given["tool"]["uv"]["sources"]] == ["tool", "private"]
    assert "/build_packages.py ./libs/sub\n" in dockerfile
    assert "AS my-ops-build" in dockerfile


def test_torch_among_the_extras_is_pointed_out_and_can_be_chosen(plan):
    more = '[project.optional-dependencies]\ngpu = ["torch==2.8.0"]\nall = ["demo[gpu]", "six"]\n'
    files = {"pyproject.toml": pyproject("idna", more=more)}
    assert "--pip '.[gpu]'" in plan(files)["warnings"][0]
    assert (plan(files, "--pip", ".[all]")["torch"], plan(files, "--pip", ".[all]")["warnings"]) == ("2.8.0", [])


@pytest.mark.parametrize(
    ("files", "python"),
    [
        ({"pyproject.toml": pyproject("six", more='requires-python = ">=3.9"')}, "3.12"),
        ({"pyproject.toml": pyproject("six", more='requires-python = ">=3.13"')}, "3.13"),
        ({"pyproject.toml": pyproject("six", more='requires-python = "==3.10.6"')}, "3.10"),
        ({"pyproject.toml": pyproject("six", more='requires-python = ">=3.9,<3.12"')}, "3.11"),
        ({"requirements.txt": "", ".python-version": "3.11.4\n"}, "3.11"),
        ({"environment.yml": "dependencies: ['python>=3.9,<3.11']"}, "3.10"),
    ],
)
def test_the_project_chooses_the_python(plan, files, python):
    assert plan(files)["python"] == python


def test_a_conda_environment_gives_python_torch_cuda_and_its_pip_list(plan, render):
    environment = """name: demo
channels: [pytorch, nvidia]
dependencies:
  - python=3.10.13=h955ad1f_0
  - pytorch::pytorch=2.4.1=py3.10_cuda12.1_cudnn9.1.0_0
  - torchvision
  - pytorch-cuda 12.1
  - pip>=22
  - pip:
      - -r more.txt
      - submodules/knn
"""
    files = {
        "environment.yml": environment,
        "more.txt": "six",
        "submodules/knn/setup.py": "",
        "submodules/knn/a.cu": "",
    }
    planned, dockerfile = plan(files), render(files)
    assert (planned["python"], planned["torch"], planned["cuda"]) == ("3.10", "2.4.1", "12.1")
    assert file_in(dockerfile, "requirements.txt") == ["six"]
    assert "--hold torchvision==0.19.1" in dockerfile
    assert "FROM with-torch AS own-prepared" in dockerfile


@pytest.mark.parametrize(
    "entries",
    [
        "pytorch-cuda=12.1, cuda-toolkit",
        "cuda-nvcc=12.4, pytorch-cuda=12.1, cuda-version>=12",
        "pytorch-cuda, cudatoolkit-dev=12.1",
        "pytorch=*=*cuda*, python 3.11.* *_cpython, cuda-version=12.1",
        "cuda-toolkit, pytorch=2.5.1=py3.11_cuda12.1_cudnn9.1.0_0, pip: ",
    ],
)
def test_of_several_conda_packages_of_cuda_the_pin_nearest_to_torch_counts(plan, entries):
    assert plan({"environment.yml": f"dependencies: [pytorch=2.5.1, {entries}]"})["cuda"] == "12.1"


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({"a.py": ""}, "has no lock, pyproject.toml, requirements.txt, environment.yml or setup.py"),
        ({"environment.yml": "dependencies:\n- cudatoolkit=11.6\n"}, "cuda==11.6.* (line 2 of environment.yml)"),
        ({"environment.yml": "dependencies:\n- python=3.7\n"}, "python==3.7.* (line 2 of environment.yml)"),
        ({"environment.yml": "dependencies:\n- pytorch=2.6.0a0\n"}, "the version in pytorch=2.6.0a0 (line 2"),
        ({"environment.yml": "dependencies:\n- pytorch>=2.4,<2.6a0\n"}, "cannot read the version"),
        ({"environment.yml": "dependencies:\n- python[version='<3.12']\n"}, "cannot read the version"),
        (
            {"environment.yml": "dependencies:\n- sel(linux): gxx\n"},
            "(line 2 of environment.yml) is not a conda package",
        ),
        ({"environment.yml": "dependencies:\n- pip:\n  - six\n  - torch==1.12.1\n"}, "1.12.1 (line 4 of environment"),
        ({"requirements.txt": "torch==2.4.1\ntorch==2.5.1"}, "(line 2 of requirements.txt) rule each other out"),
        ({"pyproject.toml": "[project\n"}, "is not TOML"),
        ({"pyproject.toml": '[project]\ndependencies = "six"\n'}, "project.dependencies in"),
        ({"pyproject.toml": pyproject("six", "torch==1.12.1")}, "torch==1.12.1 (line 6 of pyproject.toml)"),
        ({"pyproject.toml": '[tool.poetry.dependencies]\nsix = "^^1"\n'}, "cannot be put in uv's terms"),
        ({"poetry.lock": "[[package]]\n"}, "is not a whole lock"),
        ({"pixi.toml": "[dependencies]\nsix = '*'", "pixi.lock": "\t"}, "is not a whole lock"),
        ({"Pipfile.lock": "[]"}, "is not a whole lock"),
        ({"pylock.toml": "[[packages]]\nname = 'six'"}, "is not a whole lock"),
        ({"setup.py": "", "setup.cfg": "torch"}, "is not in setuptools' form"),
        ({"requirements.txt": "-f ./wheels\nsix"}, "of which no file goes into the build"),
        (
            {"requirements.txt": "six==1.16.0", "environment.yml": "dependencies: [six>=1.17]"},
            "six==1.16.0 (line 1 of requirements.txt) and six>=1.17 (line 1 of environment.yml) rule each other out",
        ),
        (
            {"setup.py": "setup(python_requires='>=3.11')", "environment.yml": "dependencies: [python=3.10]"},
            "python>=3.11 (line 1 of setup.py) and python==3.10.* (line 1 of environment.yml) rule each other out",
        ),
        ({"pyproject.toml": pyproject("six"), "uv.lock": "version = 99\n"}, "uv cannot read"),
        ({"requirements.txt": "../elsewhere"}, "(line 1 of requirements.txt) is outside"),
        ({"requirements.txt": "six @ file:///croot/six_1644875935023/work"}, "pip list --format freeze"),
        ({"requirements.txt": "six\n./submodules/empty"}, "git submodule update"),
    ],
)
def test_what_cannot_be_built_is_refused(cli, project, files, said):
    project(files)
    done = cli("render", ".", "--archs", "8.6")
    assert (done.code, said in done.err) == (2, True), done.err


def test_uvs_constraints_choose_torch_and_limit_the_rest_without_installing_it(plan, render):
    limits = '[tool.uv]\nconstraint-dependencies = ["torch==2.6.0", "idna<3"]\n'
    files = {"pyproject.toml": pyproject("torch", "six", more=limits)}
    assert plan(files)["torch"] == "2.6.0"
    dockerfile = render(files)
    assert file_in(dockerfile, "limits.txt") == ["idna<3"]
    assert "idna" not in "".join(file_in(dockerfile, "project/pyproject.toml"))


def test_uvs_override_chooses_torch(plan):
    files = {"pyproject.toml": pyproject("torch==2.5.1", more='[tool.uv]\noverride-dependencies = ["torch==2.7.1"]\n')}
    assert (plan(files)["torch"], plan(files)["warnings"]) == ("2.7.1", [])


LOCKED_TORCH = '[[package]]\nname = "torch"\nversion = "2.5.1"\n'
POETRY = '[tool.poetry]\nname = "demo"\nversion = "1"\n[tool.poetry.dependencies]\npython = "^3.10"\n'
PIXI = '[workspace]\nchannels = ["conda-forge"]\n'
PIXI_LOCK = """environments:
  default:
    packages:
      linux-64:
      - conda: https://example.com/linux-64/pytorch-2.5.1-cuda126_py312h1_303.conda
      - conda: https://example.com/noarch/tzdata-2025a-h78e105d_0.conda
      - pypi: https://example.com/six-1.16.0-py2.py3-none-any.whl
      osx-arm64:
      - conda: https://example.com/osx-arm64/pytorch-2.6.0-cpu_py312h1_3.conda
packages:
- conda: https://example.com/noarch/tzdata-2025a-h78e105d_0.conda
  timestamp: 1737000000000
"""


@pytest.mark.parametrize(
    "files",
    [
        {"poetry.lock": LOCKED_TORCH},
        {"poetry.lock": LOCKED_TORCH, "pyproject.toml": POETRY + 'torch = "^2.1"'},
        {"pyproject.toml": POETRY + 'torch = "2.5.1"'},
        {"pdm.lock": LOCKED_TORCH, "pyproject.toml": pyproject("torch")},
        {"pylock.toml": LOCKED_TORCH.replace("package", "packages")},
        {"pixi.toml": PIXI + '[dependencies]\npytorch = "==2.5.1"'},
        {"pixi.toml": PIXI + '[dependencies]\npytorch = "*"', "pixi.lock": PIXI_LOCK},
        {"pyproject.toml": '[tool.pixi.target.linux-64.pypi-dependencies]\ntorch = {version = "==2.5.1"}'},
        {"Pipfile": '[packages]\ntorch = "==2.5.1"'},
        {"Pipfile": '[packages]\ntorch = "*"', "Pipfile.lock": '{"default": {"torch": {"version": "==2.5.1"}}}'},
        {"setup.py": "setup(install_requires=['six', 'torch==2.5.1'])"},
        {"setup.py": "BASE = ['torch==2.5.1']\nsetup(install_requires=BASE + more())"},
        {"setup.py": "pins = table(['six', 'torch==2.5.1'])\nsetup(install_requires=[pins['torch']])"},
        {"setup.py": "setup()", "setup.cfg": "[options]\ninstall_requires =\n    six\n    torch==2.5.1  # for now"},
        {"requirements/base.txt": "torch==2.5.1", "requirements/dev.txt": "-r base.txt\npytest"},
        {"pyproject.toml": pyproject("torch"), "requirements.txt": "torch==2.5.1"},
        {"requirements.txt": "torch", "environment.yml": "dependencies: [pytorch=2.5.1]"},
        {"requirements.txt": "-e ./ops", "ops/setup.py": "setup(install_requires=['torch==2.5.1'])"},
    ],
    ids="+".join,
)
def test_no_pin_of_torch_is_passed_over(plan, files):
    assert plan(files)["torch"] == "2.5.1"


def test_a_pixi_lock_limits_python_packages_and_dates_the_rest(render):
    files = {"pixi.toml": PIXI + '[dependencies]\nsix = "*"', "pixi.lock": PIXI_LOCK}
    assert file_in(render(files), "limits.txt") == ["six==1.16.0"]
    assert "--as-of=2025-01-16" in render(files)


def test_a_frozen_list_may_name_the_project_itself(render):
    files = {"setup.py": "setup(name='Demo', python_requires='>=3.6.*')", "requirements.txt": "demo==0.1\nsix==1.16.0"}
    assert file_in(render(files), "requirements.txt") == ["six==1.16.0"]


def test_a_companion_that_the_code_imports_is_added(plan, render):
    files = {"requirements.txt": "torch==2.5.1", "data.py": "import torch, torchvision.transforms\n# import torchaudio"}
    assert "data.py imports torchvision, so the image has it." in plan(files)["reasons"]
    assert "--hold torchvision==0.20.1\n" in render(files)


def test_a_pin_in_a_list_that_is_not_followed_is_pointed_out(plan):
    [warning] = plan({"requirements.txt": "six", "requirements-gpu.txt": "torch==2.5.1"})["warnings"]
    assert warning.endswith("--requirements requirements-gpu.txt")
    assert plan({}, "--requirements", "requirements-gpu.txt")["torch"] == "2.5.1"


def test_a_conda_file_keeps_its_pins_over_the_list_that_it_includes(plan, render):
    environment = "dependencies: [python=3.10, pytorch=2.5.1, pytorch-cuda=12.4, pip: [-r requirements.txt]]"
    files = {"environment.yml": environment, "requirements.txt": "torch\nsix"}
    assert [plan(files)[key] for key in ("python", "torch", "cuda")] == ["3.10", "2.5.1", "12.4"]
    assert file_in(render(files), "requirements.txt") == ["six"]


def test_condas_python_packages_come_from_pypi_and_the_rest_from_its_channels(render):
    packages = "pytorch=2.5.1, numpy=1.26, tqdm, py-opencv=4.10.0, huggingface_hub, mkl, ffmpeg<7, bioconda::hmmer"
    dockerfile = render({"environment.yml": f"channels: [bioconda]\ndependencies: [{packages}]"})
    from_pypi = ["numpy==1.26.*", "tqdm", "opencv-python==4.10.0.*", "huggingface-hub"]
    assert file_in(dockerfile, "requirements.txt") == from_pypi
    assert re.search(r"--channel bioconda --channel conda-forge \\\s+'ffmpeg<7' \\\s+bioconda::hmmer\n", dockerfile)


def test_an_export_from_windows_gives_its_python_packages_or_gives_way(plan, render):
    files = {"environment.yml": "dependencies: [pytorch=2.5.1=py3_0, six=1.16.0=pyh_0, qt=5.15=h7_6, vc=14.3=h6_1]"}
    assert file_in(render(files), "requirements.txt") == ["six==1.16.0.*"]
    assert "micromamba" not in render(files)
    assert "other files are followed instead" in plan({"requirements.txt": "six==1.17.0"})["warnings"][0]


def test_a_pin_with_a_source_for_linux_is_a_reason_once(plan):
    source = "[tool.uv.sources]\ntorch = {index = 'gpu', marker = 'sys_platform == \"linux\"'}\n"
    index = f"[[tool.uv.index]]\nname = 'gpu'\nurl = '{TORCH_INDEX}/cu118'\n"
    reasons = plan({"pyproject.toml": pyproject("torch==2.7.1", more=source + index)})["reasons"]
    assert reasons.count("The plan follows torch==2.7.1 (line 5 of pyproject.toml).") == 1


def test_only_cuda_code_needs_the_devel_image(render):
    pure = {"requirements.txt": "six\n-e .", "setup.py": "", "demo/__init__.py": ""}
    assert "DEVEL_IMAGE" not in render(pure)
    assert "compile --gb-per-job 3 -- /build_packages.py ./." in render({"demo/kernel.cu": ""})


def test_a_base_image_gets_or_must_have_the_nvcc_that_a_package_calls(render):
    files, base = {"requirements.txt": "deepspeed"}, ("--base-image", "own")
    assert "The base image has no nvcc" in render(files, *base)
    assert "--mount=from=tools,source=/usr/local/cuda" in render(files, *base, "--devel-image", "tools")
    assert "command -v nvcc" not in render({"requirements.txt": "six"}, *base)


def test_cuda_code_that_nothing_builds_gets_a_warning(plan):
    warnings = plan({"requirements.txt": "", "jit/a.cu": "", "ops/setup.py": "", "ops/src/b.cu": ""})["warnings"]
    assert ["--base-image" in warnings[0], "--pip ./ops" in warnings[1]] == [True, True]
    assert len(plan({}, "--pip", "./ops")["warnings"]) == 1


def test_different_contents_get_different_tags(plan, project):
    first = plan({"requirements.txt": "six", "train.py": "", ".gitignore": "*.log"})["tag"]
    assert re.fullmatch(r"localhost/gpuimg/my-project:[\d.]+-cu\d+-sm86-wheel-[0-9a-f]{12}", first)
    assert plan({"run.log": "ignored", ".env": "KEY=1"}, "--index-url", "https://example.com/simple")["tag"] == first
    others = [plan({}, "--apt", "jq"), plan({}, "--pip", "idna"), plan({"train.py": "pass"})]
    assert len({first, *(other["tag"] for other in others)}) == 4


def test_a_project_never_takes_the_name_of_a_built_in_profile(cli, tmp_path):
    (tmp_path / "vllm").mkdir()
    (tmp_path / "vllm/requirements.txt").touch()
    planned = json.loads(cli("build", tmp_path / "vllm", "--archs", "8.6", "--dry-run", "--json").out)
    assert planned["tag"].startswith("localhost/gpuimg/project-vllm:")
