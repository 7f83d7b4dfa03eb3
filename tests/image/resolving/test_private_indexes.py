"""A package of a private index never comes from a public one."""

import re
import subprocess
import sys

import pytest
import uv

from tests.image.test_project import POETRY, pyproject
from tests.lab.packages import make_wheel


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
