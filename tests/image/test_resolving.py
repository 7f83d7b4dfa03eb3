"""What the real uv makes of a project, against a public index and a private one.

The plan's own resolution runs as it does for users. The image's installs run in a virtual environment of this machine.
"""

import json
import os
import re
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
from tests.image.test_project import POETRY, pyproject
from tests.lab.packages import make_source, make_wheel
from tests.lab.servers import file_server, free_address, package_index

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


def index(url, **more):
    return "".join(
        [f'[[tool.uv.index]]\nname = "own"\nurl = "{url}"\n', *(f"{key} = {it}\n" for key, it in more.items())]
    )


def lock(folder, public):
    command = [uv.find_uv_bin(), "lock", "--no-cache", f"--python={sys.executable}", f"--default-index={public}"]
    subprocess.run(command, cwd=folder, env={}, check=True)


SOURCE = '[tool.uv.sources]\nours = {index = "own"}\n'
PINNED = SOURCE + index("URL", explicit="true")
MEMBER = pyproject("ours", more=PINNED).replace("demo", "sub")
WORKSPACE = '[tool.uv.workspace]\nmembers = ["libs/*"]\n[tool.uv.sources]\nsub = {workspace = true}\n'
BY_GROUP = '[dependency-groups]\ngpu = ["ours"]\ncpu = ["ours", "idna"]\n[tool.uv]\ndefault-groups = ["gpu"]\n'
BY_GROUP += '[tool.uv.sources]\nours = [{index = "own", group = "gpu"}]\n' + index("URL", explicit="true")
PIPFILE = '[[source]]\nname = "own"\nurl = "URL"\n[packages]\nours = {version = "*", index = "own"}\n'
PRIVATE = {
    "a source": {"pyproject.toml": pyproject("torch", "ours", more=PINNED)},
    "an index": {"pyproject.toml": pyproject("torch", "ours", more=index("URL"))},
    "the default index": {"pyproject.toml": pyproject("ours", more=index("URL", default="true"))},
    "uv.toml": {"pyproject.toml": pyproject("torch", "ours"), "uv.toml": '[[index]]\nurl = "URL"'},
    "a second file": {"pyproject.toml": pyproject("six", more=PINNED), "requirements.txt": "ours"},
    "a member": {"pyproject.toml": pyproject("sub", more=WORKSPACE), "libs/sub/pyproject.toml": MEMBER},
    "a group": {"pyproject.toml": pyproject("torch", more=BY_GROUP)},
    "Poetry": {
        "pyproject.toml": POETRY + 'ours = {version = "*", source = "own"}\n'
        '[[tool.poetry.source]]\nname = "own"\nurl = "URL"\npriority = "explicit"\n'
    },
    "PDM": {"pyproject.toml": pyproject("ours", more='[[tool.pdm.source]]\nname = "own"\nurl = "URL"\n')},
    "Pipenv": {"Pipfile": PIPFILE},
    "pixi": {"pixi.toml": '[pypi-dependencies]\nours = {version = "*", index = "URL"}'},
    "an extra index": {"requirements.txt": "--extra-index-url URL\nours\nsix"},
    "an extra index beside PyTorch's": {
        "requirements.txt": "--extra-index-url URL\n--extra-index-url URL/whl/cu128\nours\na==1+cu128; os_name=='nt'"
    },
    "pip": {"requirements.txt": "--index-url URL\nours"},
}


def with_url(files, url):
    return {name: text.replace("URL", url) for name, text in files.items()}


@pytest.mark.parametrize("kind", PRIVATE)
def test_a_public_namesake_never_replaces_a_private_package(install, private, kind):
    installed = install(with_url(PRIVATE[kind], private))
    assert (installed["ours"], installed.is_private, "idna" in installed) == ("1.0", True, False)


@pytest.mark.parametrize("kind", ["a source", "a member", "a group"])
def test_nor_does_it_under_a_lock(install, project, public, private, kind):
    lock(project(with_url(PRIVATE[kind], private)), public)
    assert install({}).is_private


@pytest.mark.parametrize("files", [{"requirements.txt": "ours\nsix"}, {"pyproject.toml": pyproject("ours", "six")}])
def test_nor_with_the_users_own_extra_index(install, private, tmp_path, files):
    (tmp_path / "pip.conf").write_text(f"[global]\nextra-index-url = {private}\n")
    installed = install(files, pip_conf=tmp_path / "pip.conf")
    assert (installed.is_private, installed["six"]) == (True, "2.0")


NEWER_THAN_OURS = {"requirements.txt": "--extra-index-url URL\nours>=2"}


@pytest.mark.parametrize("more", [{}, {"uv.toml": '[[index]]\nurl = "URL/whl/cu128"'}])
def test_nor_when_no_private_release_fits(install, private, more):
    with pytest.raises(AssertionError, match="cause: ours is taken only from"):
        install(with_url(NEWER_THAN_OURS | more, private))


def test_nor_when_pips_settings_name_the_index_that_has_no_such_release(install, private, tmp_path):
    (tmp_path / "pip.conf").write_text(f"[global]\nextra-index-url = {private}\n")
    with pytest.raises(AssertionError, match="cause: ours is taken only from"):
        install({"requirements.txt": "ours>=2"}, pip_conf=tmp_path / "pip.conf")


def test_a_user_may_trust_every_index(install, private, tmp_path):
    trust = 'index-strategy = "unsafe-best-match"'
    assert install(with_url(NEWER_THAN_OURS | {"uv.toml": trust}, private))["ours"] == "9.0"
    (tmp_path / "pip.conf").write_text(f"[global]\nextra-index-url = {private}\nindex-strategy = unsafe-best-match")
    assert install({"requirements.txt": "ours>=2", "uv.toml": ""}, pip_conf=tmp_path / "pip.conf")["ours"] == "9.0"


def test_nor_for_what_pip_adds(install, private):
    assert install(with_url({"pyproject.toml": pyproject("six", more=PINNED)}, private), pip=("ours",)).is_private


@pytest.mark.parametrize("is_locked", [False, True])
def test_nor_for_a_package_that_is_compiled(install, project, public, private, is_locked):
    more = '[tool.uv]\nno-build-isolation-package = ["ours"]\n' + index(private)
    project({"pyproject.toml": pyproject("torch", "ours", more=more)})
    if is_locked:
        lock(project({}), public)
    installed = install({})
    assert ("ours" in installed, re.findall(r'url = "([^"]+)/ours/', installed.sources["ours"])) == (False, [private])


def test_nor_for_what_a_build_needs(install, private):
    more = '[build-system]\nrequires = ["ours"]\n' + PINNED.replace("URL", private)
    assert install({"pyproject.toml": pyproject("torch", more=more)}).is_private


def test_nor_for_what_a_built_wheel_needs(install, private, tmp_path):
    make_wheel(tmp_path / "built", "demo", "1", "ours")
    assert install({"requirements.txt": f"--extra-index-url {private}\ntorch", "setup.py": "setup()"}).is_private


def test_a_lock_from_before_a_package_became_private_is_stale(ask, project, public, private):
    lock(project({"pyproject.toml": pyproject("torch", "ours")}), public)
    assert "has ours (line 6 of pyproject.toml) from another index" in ask(with_url(PRIVATE["a source"], private)).err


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
