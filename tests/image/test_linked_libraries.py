"""What a built wheel links, as the compiler's stage lists it and as the image's apt installs it."""

import re
import subprocess

import pytest

import gpuimg
from tests.image.test_helpers import HELPERS, run
from tests.lab.programs import need, need_root

LIBRARY, HEADERS = "libtiny-13-2", "libtiny-dev-13-2"


def make_library(file):
    subprocess.run(["gcc", "-shared", "-xc", "/dev/null", f"-Wl,-soname,{file.name}", "-o", file], check=True)


def list_libraries(folder, name, **variables):
    """Run the helper on a library in `folder`, of which the loader learns in a mount namespace alone."""
    need_root()
    script = (HELPERS / "list_libraries.py").read_text().replace('"/libraries/', f'"{folder}/out/')
    steps = f'ldconfig -X -C {folder}/cache {folder} && mount --bind {folder}/cache /etc/ld.so.cache && "$@"'
    oldest_python = need("python38/bin/python")
    return run("unshare", "--mount", "sh", "-c", steps, "sh", oldest_python, "-c", script, name, **variables)


def records(version, more):
    """The two packages, as in dpkg's status or an archive's index."""
    depends = {LIBRARY: "", HEADERS: f"Depends: {LIBRARY} (= {version})\n"}
    common = f"Version: {version}\nArchitecture: all\nMaintainer: nobody\nDescription: tiny\n{more}\n"
    return "".join(f"Package: {name}\n{depends[name]}{common}\n" for name in depends)


@pytest.fixture
def listed(tmp_path):
    """The list from a stage that compiled against version 2."""
    make_library(tmp_path / "libtiny.so.9")
    (tmp_path / "info").mkdir()
    (tmp_path / f"info/{LIBRARY}.list").write_text(f"{tmp_path}/libtiny.so.9\n")
    (tmp_path / "status").write_text(records(2, "Status: install ok installed"))
    done = list_libraries(tmp_path, "tiny", DPKG_ADMINDIR=str(tmp_path))
    assert done.returncode == 0, done.stderr
    return tmp_path / "out/packages"


def changes_by_apt(listed, status):
    """Simulate a Dockerfile's step on a base image with this status, whose archive has the versions 1 to 3."""
    root = listed.parent
    (root / "var/lib/apt/lists/partial").mkdir(parents=True)
    (root / "etc/apt").mkdir(parents=True)
    (root / "status").write_text(status)
    (root / "Packages").write_text("".join(records(version, "Filename: tiny.deb\nSize: 1") for version in (1, 2, 3)))
    (root / "etc/apt/sources.list").write_text(f"deb [trusted=yes] file:{root} ./\n")
    (root / "apt.conf").write_text(f'Dir "{root}"; Dir::State::status "{root}/status"; APT::Sandbox::User root;')
    step = re.search(r"(?s)xargs -a /libraries/packages (.*?--simulate)", gpuimg.render(gpuimg.plan("8.6")))[1]
    done = run("sh", "-c", f"apt-get update && xargs -a {listed} {step}", APT_CONFIG=str(root / "apt.conf"))
    assert done.returncode == 0, done.stdout + done.stderr
    return set(re.findall(r"(?m)^(Inst|Remv) (\S+)(?: \[\d\])?(?: \((\d))?", done.stdout))


@pytest.mark.parametrize("version", [1, 3])
@pytest.mark.parametrize("selection", ["install", "hold"])
def test_a_base_images_headers_move_along_with_their_library(listed, version, selection):
    status = records(version, f"Status: {selection} ok installed")
    assert changes_by_apt(listed, status) == {("Inst", LIBRARY, "2"), ("Inst", HEADERS, "2")}


def test_a_base_image_without_headers_gets_none(listed):
    assert changes_by_apt(listed, "") == {("Inst", LIBRARY, "2")}


def test_a_library_of_no_package_is_copied_with_the_parts_that_it_opens(tmp_path):
    for name in ("libloose.so.9", "libloose_ops.so.9", "libother.so.9"):
        make_library(tmp_path / name)
    done = list_libraries(tmp_path, "loose")
    assert (done.stdout, done.stderr) == ("links: libc6 libloose.so.9 libloose_ops.so.9\n", "")
