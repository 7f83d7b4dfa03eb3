"""Which versions the real uv gives a project."""

import os
import subprocess

import pytest

from tests.image.resolving.test_private_indexes import index, lock, with_url
from tests.image.test_project import POETRY, pyproject
from tests.lab.packages import make_wheel
from tests.lab.servers import file_server, free_address


@pytest.mark.parametrize(
    ("files", "is_locked"),
    [
        ({"requirements.txt": "-f ./wheels\nlinked"}, False),
        ({"requirements/base.txt": "--find-links ../wheels\nlinked"}, False),
        *(
            ({"pyproject.toml": pyproject("linked", more=more)}, is_locked)
            for more in ('[tool.uv]\nfind-links = ["wheels"]', index("./wheels", format='"flat"'))
            for is_locked in (False, True)
        ),
    ],
)
def test_a_folder_of_wheels_serves_its_packages(install, project, public, files, is_locked):
    make_wheel(project(files) / "wheels", "linked", "1.0", "six")
    if is_locked:
        lock(project({}), public)
    assert install({}).items() >= {("linked", "1.0"), ("six", "2.0")}


def test_pre_in_a_requirements_file_counts(install):
    assert install({"requirements.txt": "--pre\nsix"})["six"] == "3.0a1"


def test_uvs_overrides_need_no_lock(install):
    more = '[tool.uv]\noverride-dependencies = ["six==1.0"]'
    assert install({"pyproject.toml": pyproject("transformers", "six>=2", more=more)})["six"] == "1.0"


def test_another_tools_lock_holds_the_versions_of_what_is_needed(install):
    locked = "".join(
        f'[[package]]\nname = "{name}"\nversion = "{it}"\n' for name, it in [("six", "1.0"), ("idna", "2.0")]
    )
    installed = install(
        {
            "pyproject.toml": POETRY + 'transformers = "*"',
            "poetry.lock": locked + '[[package]]\nname = "transformers"\nversion = "4.29.2"',
        }
    )
    assert (installed["transformers"], installed["six"], "idna" in installed) == ("4.29.2", "1.0", False)


def test_pip_overrides_a_pin_and_settles_a_clash(install):
    files = {"requirements.txt": "six==1.0", "setup.py": "setup(install_requires=['six>=2'])"}
    assert install(files, pip=("six==2.0",))["six"] == "2.0"


GONE = "git+file:///gone/six.git"


@pytest.mark.parametrize(
    "files",
    [
        {"requirements.txt": f"six @ {GONE}"},
        {"pyproject.toml": pyproject("six", more=f'[tool.uv.sources]\nsix = {{git = "{GONE}"}}')},
        {"pixi.toml": f'[pypi-dependencies]\nsix = {{git = "{GONE}"}}'},
    ],
    ids="+".join,
)
def test_pip_overrides_a_url(install, files):
    assert install(files, pip=("six==1.0",))["six"] == "1.0"


def test_a_url_from_pip_overrides_a_pin(install, tmp_path):
    wheel = make_wheel(tmp_path / "links", "unlisted", "2.0")
    with file_server(wheel.parent) as url:
        assert (
            install({"requirements.txt": "unlisted>=1"}, pip=(f"unlisted @ {url}/{wheel.name}",))["unlisted"] == "2.0"
        )


def test_a_day_gives_that_days_torch_and_packages(install):
    installed = install({"requirements.txt": "torch\ntransformers"}, as_of="2023-06-01")
    versions = {"torch": "2.0.1", "transformers": "4.29.2", "six": "1.0", "sympy": "1.10", "numpy": "1.23.5"}
    assert installed.items() >= versions.items()


def commit(folder, day):
    environment = {"PATH": os.environ["PATH"], "GIT_COMMITTER_DATE": f"{day}T12:00:00Z"}
    for words in ("init --quiet", "add .", "-c user.name=A -c user.email=a@example.com commit --quiet --message=."):
        subprocess.run(["git", *words.split()], cwd=folder, env=environment, check=True)


def test_an_old_folder_gets_the_day_of_its_last_commit(plan, project, public):
    commit(project({"pyproject.toml": pyproject("torch", "six")}), "2023-06-01")
    old, new = plan({}), plan({}, "--as-of", "now")
    assert (old["torch"], new["torch"]) == ("2.0.1", "2.16.0")
    assert (
        "Packages are resolved as of 2023-06-01, the day of its last commit. --as-of now lifts that." in old["reasons"]
    )
    lock(project({}), public)
    assert plan({})["torch"] == "2.16.0"


def test_what_pip_adds_to_an_old_folder_is_of_today(install, project):
    commit(project({"requirements.txt": "torch\nsix"}), "2023-06-01")
    assert install({}, pip=("idna",)).items() >= {("six", "1.0"), ("idna", "3.0")}


def test_an_index_without_dates_is_named_and_still_serves(plan, install, private):
    files = with_url({"requirements.txt": "--extra-index-url URL\nours<2\nsix"}, private)
    warning = "These are not resolved as of 2023-06-01, since their index gives no dates: ours."
    assert plan(files, "--as-of", "2023-06-01")["warnings"] == [warning]
    installed = install(files, as_of="2023-06-01")
    assert (installed.is_private, installed["six"], warning in installed.said) == (True, "1.0", True)


def test_a_pin_that_is_later_than_the_day_is_kept(install):
    installed = install({"requirements.txt": "idna==3.0\nsix"}, as_of="2023-06-01")
    assert (installed["idna"], installed["six"], "no release of that time fits: idna" in installed.said) == (
        "3.0",
        "1.0",
        True,
    )


@pytest.mark.parametrize("day", ["yesterday", "2023-13-01", "01/06/2023"])
def test_a_day_must_be_one(ask, day):
    assert "Write it like 2023-06-01, or now." in ask({"requirements.txt": ""}, "--as-of", day).err


OLD = {"requirements.txt": "torch==2.1.2\ntorchvision==0.16.2\nsympy==1.10\ncapped\nsix==1.0"}


def test_an_old_pin_gets_its_wheel(plan):
    planned = plan({"requirements.txt": "torch==2.1.2"})
    assert [planned[key] for key in ("method", "torch", "cuda", "python")] == ["wheel", "2.1.2", "12.1", "3.10"]


def test_a_pin_that_cannot_serve_the_card_is_refused_with_the_command_that_can(ask):
    done = ask(OLD, archs="12.0")
    assert (done.code, "2.7.0: gpuimg build . --archs 12.0 --torch nearest" in done.err) == (2, True)


@pytest.mark.parametrize("torch", ["nearest", "2.7.0"])
def test_torch_moves_with_what_follows_it_and_the_rest_stays(install, torch):
    installed = install(OLD, archs="12.0", torch=torch, as_of="2024-01-01")
    moved = {"torch": "2.7.0", "torchvision": "0.22.0", "sympy": "1.13"}
    assert installed.items() >= {**moved, "capped": "1.0", "six": "1.0", "numpy": "1.23.5"}.items()


def test_nearest_leaves_a_pin_that_fits_and_prefers_another_wheel_of_it(plan):
    assert plan({"requirements.txt": "torch==2.1.2"}, "--torch", "nearest")["torch"] == "2.1.2"
    planned = plan({"requirements.txt": "torch==2.7.1+cu126"}, "--torch", "nearest", archs="12.0")
    assert [planned[key] for key in ("method", "torch", "cuda")] == ["wheel", "2.7.1", "12.8"]


def test_nearest_lifts_pins_of_python_and_cuda_that_are_too_old(plan):
    files = {"environment.yml": "dependencies: [python=3.7.13, pytorch=1.12.1, cudatoolkit=11.6]"}
    assert [plan(files, "--torch", "nearest")[key] for key in ("torch", "python")] == ["1.13.0", "3.8"]
    assert [plan(files, "--torch", "nearest", archs="12.0")[key] for key in ("torch", "python")] == ["2.7.0", "3.9"]


def test_an_unpinned_torch_moves_by_itself(plan):
    assert plan({"requirements.txt": "torch"}, "--as-of", "2023-06-01", archs="12.0")["torch"] == "2.7.0"


def test_the_python_option_overrides_a_file(plan):
    planned = plan({"environment.yml": "dependencies: [python=3.7, pytorch]"}, "--python", "3.11")
    assert planned["python"] == "3.11"
    assert "--python overrides python==3.7.* (line 1 of environment.yml)." in planned["reasons"]


def test_python_is_one_for_which_the_pins_have_wheels_and_no_build_runs_here(plan):
    planned = plan({"requirements.txt": "numpy==1.23.5\nplain\ntorch"})
    assert (planned["python"], planned["torch"], planned["warnings"]) == ("3.11", "2.16.0", [])
    assert "These have no wheel for its Python, and are built: plain." in planned["reasons"]


@pytest.mark.parametrize(
    "files",
    [
        {"requirements.txt": "--no-binary plain\nplain"},
        {"pyproject.toml": pyproject("plain", more='[tool.uv]\nno-binary-package = ["plain"]')},
    ],
)
def test_no_setting_of_the_projects_has_a_build_run_here(plan, files):
    planned = plan(files)
    assert planned["warnings"] == []
    assert "These have no wheel for its Python, and are built: plain." in planned["reasons"]


def test_a_patch_release_that_the_systems_python_lacks_gets_another(plan):
    assert plan({"pyproject.toml": pyproject("torch", more='requires-python = ">=3.12.7"')})["python"] == "3.13"


def test_a_package_that_needs_one_torch_chooses_it(ask, plan):
    files = {"requirements.txt": "served"}
    assert plan(files)["torch"] == "2.1.2"
    assert "--torch nearest" in ask(files, archs="12.0").err
    assert plan(files, "--torch", "nearest", archs="12.0")["torch"] == "2.7.0"


def test_a_companion_that_another_package_brings_is_torchs_own(cli, project, public):
    project({"requirements.txt": "timm"})
    assert "--hold torchvision==0.29.2" in cli("render", ".", "--archs=8.6", f"--index-url={public}").out


@pytest.mark.parametrize(
    ("files", "has_torch"),
    [
        ({"requirements.txt": "jax\nplain\ntransformers"}, False),
        ({"requirements.txt": "six"}, False),
        ({"requirements.txt": "jax", "convert.py": "def main():\n    import torch"}, True),
        ({"requirements.txt": "jax\ntimm"}, True),
        ({"requirements.txt": "plain"}, True),  # Only its build could tell.
        ({"requirements.txt": "transformers"}, True),
        ({"requirements.txt": ""}, True),
    ],
)
def test_a_project_that_never_asks_for_torch_gets_none(plan, files, has_torch):
    planned = plan(files)
    assert (bool(planned["torch"]), ":no-torch-cu" in planned["tag"]) == (has_torch, not has_torch)


def test_a_project_without_torch_is_judged_by_its_own_compiler(ask, cli, public):
    assert "nvidia-cuda-nvcc-cu12 12.1.105, which lacks arch 12.0" in ask({"requirements.txt": "jax"}, archs="12.0").err
    dockerfile = cli("render", ".", "--archs=8.6", f"--index-url={public}").out
    assert ("AS torch-layer" in dockerfile, "gpuimg.torch" in dockerfile) == (False, False)


def test_what_cannot_be_resolved_is_said_before_the_build(plan):
    [warning] = plan({"requirements.txt": "six==7"})["warnings"]
    assert "no version of six==7" in warning


def test_an_answer_is_kept_and_an_index_that_is_away_stops_no_plan(plan, monkeypatch):
    files = {"requirements.txt": "numpy==1.23.5\ntorch\nidna"}
    assert plan(files)["python"] == "3.11"
    away = plan(files, f"--index-url=http://{free_address()}")
    assert (away["python"], "could not be resolved from here" in away["warnings"][0]) == ("3.12", True)
    monkeypatch.setenv("GPUIMG_OFFLINE", "1")
    assert plan(files)["python"] == "3.11"
