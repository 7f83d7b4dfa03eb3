"""The other scripts that run inside a build, on the oldest Python that an image can have."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest
from uv import find_uv_bin

from gpuimg.text.files import PACKAGE
from tests.explain.test_real_programs import write_wheel
from tests.lab.programs import need
from tests.lab.servers import package_index

HELPERS = PACKAGE / "image/dockerfile/helpers"
TORCH = """
from types import SimpleNamespace as Some
__version__, version = "2.4.1", Some(cuda="12.4")
_C = Some(_cuda_getArchFlags=lambda: "sm_80 sm_90a sm_110 compute_80", has_lapack=True)
backends = Some(cudnn=Some(is_available=lambda: False, version=lambda: 91002), mkl=Some(is_available=lambda: False))
zeros = lambda count: Some(numpy=list)
"""


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    folder = tmp_path_factory.mktemp("venv")
    subprocess.run([need("python38/bin/python"), "-m", "venv", folder], check=True)
    return folder


def run(*command, **variables):
    ambient = {name: value for name, value in os.environ.items() if not name.startswith(("PIP_", "UV_"))}
    return subprocess.run(command, env=ambient | variables, capture_output=True, text=True, check=False)


def installed(venv, name, files):
    site = venv / "lib/python3.8/site-packages"
    record = f"{name}-1.dist-info"
    files |= {
        f"{record}/METADATA": f"Name: {name}\nVersion: 1\n",
        f"{record}/RECORD": "".join(f"{it},,\n" for it in files),
    }
    for path, text in files.items():
        (site / path).parent.mkdir(exist_ok=True)
        (site / path).write_text(text)


@pytest.fixture
def check(venv):
    installed(venv, "torch", {"torch/__init__.py": TORCH})
    (venv / "constraints.txt").write_text("cuda-toolkit==12.4.*\ntorch==1\n")
    return lambda *options: run(venv / "bin/python", HELPERS / "check_image.py", "--cuda=12.4", *options).stderr


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--archs=8.0+PTX;9.0a", "--exact"], ""),
        (["--archs=8.0 8.6", "--exact"], "lacks a requested arch, 8.6"),
        (["--archs=11.0+PTX", "--exact"], "lacks a requested arch, 11.0+PTX"),
        (["--archs=8.9;10.1"], ""),
        (["--archs=7.5"], "lacks a requested arch, 7.5"),
        (["--archs=8.0", "--cuda=12.6"], "built for CUDA 12.4, not 12.6"),
        (["--archs=8.0", "--features", "cudnn"], "built without cudnn"),
        (["--archs=8.0", "--official", "cudnn=9.10.2.21"], ""),
        (["--archs=8.0", "--official", "cudnn=9.13.0.50"], "lacks cudnn 9.13.0.50, which the official wheel has"),
        (["--archs=8.0", "--official", "mkl=2024.2.0"], "lacks mkl"),
        (["--archs=8.0", "--official", "cusparselt=0.6.2"], "lacks cusparselt"),
        (["--archs=8.0", "--official", "nvshmem=3.4.5"], "lacks nvshmem"),
    ],
)
def test_torch_must_be_what_was_asked_for(check, options, said):
    assert said in check(*options) if said else check(*options) == ""


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({"ops/__init__.py": "", "tests/__init__.py": "import pytest"}, ""),
        ({"ops/__init__.py": "raise OSError('libcuda.so.1: cannot open shared object file')"}, ""),
        ({"ops/__init__.py": "import einops"}, "ops cannot be imported: ModuleNotFoundError"),
        ({"ops/__init__.py": "", "ops_cuda.cpython-38-x86_64-linux-gnu.so": "no code"}, "ops_cuda cannot be imported"),
    ],
)
def test_what_was_built_must_load_but_for_the_driver(check, venv, files, said):
    installed(venv, "ops", files)
    found = check("--archs=8.0", "--packages", "ops")
    assert said in found if said else found == ""


@pytest.fixture
def given_to_uv(venv, tmp_path):
    """The arguments and the environment that uv gets for an install under these variables."""
    shutil.copy(HELPERS / "install.py", tmp_path)
    (tmp_path / "uv").write_text(
        f"#!{sys.executable}\nimport json, os, sys\nprint(json.dumps([sys.argv, dict(os.environ)]))"
    )
    (tmp_path / "uv").chmod(0o755)
    return lambda **settings: json.loads(run(venv / "bin/python", tmp_path / "install.py", "six", **settings).stdout)


@pytest.mark.parametrize("named", ["", "named.conf", "absent.conf", os.devnull])
def test_the_same_settings_files_count_as_for_pip(given_to_uv, venv, tmp_path, named):
    files = ["shared/pip/pip.conf", ".pip/pip.conf", "own/pip/pip.conf", "named.conf"]
    for number, file in enumerate(tmp_path / name for name in files):
        file.parent.mkdir(parents=True, exist_ok=True)
        # Each overrides all but one setting of the file before it.
        keys = ["cert", "client_cert", "Proxy", "retries"][number:]
        file.write_text("[global]\n" + "".join(f"{key} = {number}\n" for key in keys))
    places = {"HOME": "", "XDG_CONFIG_DIRS": "shared", "XDG_CONFIG_HOME": "own"}
    settings = {name: str(tmp_path / place) for name, place in places.items()}
    settings["PIP_CONFIG_FILE"] = named and str(tmp_path / named)

    listed = run(venv / "bin/python", "-m", "pip", "config", "list", **settings).stdout
    _, environment = given_to_uv(**settings)
    names = {
        "cert": "SSL_CERT_FILE",
        "client-cert": "SSL_CLIENT_CERT",
        "proxy": "HTTP_PROXY",
        "retries": "UV_HTTP_RETRIES",
    }
    ours = {key: environment[name] for key, name in names.items() if environment.get(name, "").isdigit()}
    assert ours == dict(re.findall(rf"global\.({'|'.join(names)})='(\d)'", listed))
    assert bool(ours) == (named != os.devnull)


def test_uv_is_given_pips_settings(given_to_uv, tmp_path):
    (tmp_path / "pip.conf").write_text(
        "[global]\nindex-url = https://loses\ntimeout = 60.0\nfind-links = /a\n  /b\nonly-binary = x,y\n"
        "[install]\nextra-index-url = https://me:secret@one\n  https://two\npre = true\nno-index = false\n"
    )
    settings = {"PIP_CONFIG_FILE": str(tmp_path / "pip.conf"), "PIP_INDEX_URL": "https://wins", "PIP_CERT": "/ca"}
    arguments, environment = given_to_uv(**settings)
    assert arguments[5:] == ["--pre", "--only-binary=x", "--only-binary=y", "six"]
    assert set(environment.items()) >= {
        ("UV_INDEX_URL", "https://wins"),
        ("UV_EXTRA_INDEX_URL", "https://me:secret@one https://two"),
        ("UV_FIND_LINKS", "/a,/b"),
        ("UV_HTTP_TIMEOUT", "60"),
        ("SSL_CERT_FILE", "/ca"),
    }


def test_pypi_is_asked_last_even_as_the_extra_index(given_to_uv, venv):
    code = "from pip._internal.models.index import PyPI; print(PyPI.simple_url)"
    pypi = run(venv / "bin/python", "-c", code).stdout.strip()
    _, environment = given_to_uv(PIP_CONFIG_FILE=os.devnull, PIP_INDEX_URL="https://own", PIP_EXTRA_INDEX_URL=pypi)
    assert (environment["UV_EXTRA_INDEX_URL"], environment["UV_INDEX_URL"]) == ("https://own", pypi)


def test_a_files_private_main_index_wins_over_pypi_as_its_extra(venv, tmp_path):
    """uv is real. pip is told that the second index is PyPI, so that no test asks the real one."""
    private, public = (write_wheel(tmp_path, "namesake", version) for version in ("1", "9"))
    with package_index(tmp_path / "private", [private]) as own, package_index(tmp_path / "public", [public]) as pypi:
        (tmp_path / "requirements.txt").write_text(f"-i ${{OWN}}\n--extra-index-url {pypi}/\nnamesake\n")
        script = shutil.copy(HELPERS / "install.py", tmp_path)
        (tmp_path / "uv").symlink_to(find_uv_bin())
        code = f"""
import runpy
from pip._internal.models.index import PyPI
PyPI.netloc = {pypi.removeprefix("http://")!r}
runpy.run_path({script!r})
"""
        options = ("--resolve", "--own-index", "--index-strategy=first-index", tmp_path / "requirements.txt")
        done = run(venv / "bin/python", "-c", code, *options, OWN=own, PIP_CONFIG_FILE=os.devnull, UV_NO_CACHE="1")
    assert done.stdout.split() == ["namesake==1"], done.stderr


def test_reading_an_image_takes_only_the_standard_library_of_python_3_8(venv):
    imports = re.findall(r"^from gpuimg.*", (HELPERS / "read_kernels.py").read_text(), re.MULTILINE)
    code = "\n".join([f"import sys; sys.path.append({str(PACKAGE.parent)!r})", *imports, "read_root"])
    assert run(venv / "bin/python", "-I", "-S", "-B", "-c", code).stderr == ""
