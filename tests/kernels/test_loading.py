"""The load check, held to what Python and glibc's loader really do."""

import json
import subprocess
import tarfile
from io import BytesIO
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gpuimg
from gpuimg import labels
from gpuimg.cuda.arch import Arch
from gpuimg.gpus.assignment import Assignment
from gpuimg.gpus.model import Gpu
from gpuimg.kernels.cache import keep_image
from gpuimg.kernels.folders import read_folder
from gpuimg.kernels.images import known_report, record
from gpuimg.kernels.layers import read_layer
from gpuimg.kernels.loading.clues import restore_clue, store_clue
from gpuimg.kernels.paths import inspect_path
from gpuimg.kernels.report import Loading, Report
from gpuimg.kernels.streams import Stream
from gpuimg.kernels.verdict import essentials
from gpuimg.profiles import Profile
from gpuimg.registry.documents import ImageConfig
from gpuimg.text.files import PACKAGE
from gpuimg.workload.images.facts import ImageFacts
from tests.kernels.archives import Link, digest_of, image_of, tar_of, wheel_of, write_tree
from tests.kernels.environments import SITE, SUFFIX, VENV, imports, installed, rpath, runpath, shared
from tests.lab.programs import need

OLD_SYMBOL, NEW_SYMBOL = "_ZN3c105ErrorC2ESs", "_ZN3c105Error4whatEv"
OPEN = b"import ctypes, os; ctypes.CDLL(os.path.dirname(__file__) + '/%s')\n"


def libtorch(*symbols):
    return shared("libtorch_cpu.so", defines=symbols)


def torch(*symbols):
    core = shared(module="_C", links=(libtorch(*symbols),), options=runpath("$ORIGIN/lib"))
    files = {"__init__.py": b"from . import _C\n", f"_C{SUFFIX}": core, "lib/libtorch_cpu.so": libtorch(*symbols)}
    return installed("torch-2.13.0", {f"torch/{path}": content for path, content in files.items()})


def torch_extension(symbol, *links, name="pkg"):
    ops = shared(uses=(symbol,), links=(libtorch(symbol), *links))
    return installed(f"{name}-1.0", {f"{name}/__init__.py": b"import torch\n" + OPEN % b"_C.so", f"{name}/_C.so": ops})


def package(*links, files=None, init=b"", **options):
    """`pkg`, which imports its one module."""
    own = {"pkg/__init__.py": init + b"from . import core\n"}
    own[f"pkg/core{SUFFIX}"] = shared(module="core", links=links, **options)
    return installed("pkg-1.0", own | (files or {}))


def dependency(**options):
    return shared("libdep.so.1", **options)


def old_dependency():
    files = {"pkg/libdep.so.1": dependency(defines=("f",), version="DEP_1")}
    return package(dependency(defines=("f",), version="DEP_2"), uses=("f",), options=runpath("$ORIGIN"), files=files)


def old_nccl():
    new, old = (shared("libnccl.so.2", defines=(name,)) for name in ("ncclCommRegister", "ncclCommInit"))
    user = package(new, uses=("ncclCommRegister",), options=runpath("$ORIGIN/../nvidia"))
    return user | installed("nvidia_nccl_cu12-2.18", {"nvidia/libnccl.so.2": old})


def torch_with_nvshmem():
    """As in torch 2.9.0, this library defines symbols of torch's and links no other of torch's."""
    nvshmem = shared("libtorch_nvshmem.so", defines=(OLD_SYMBOL,))
    links, files = (libtorch(NEW_SYMBOL), nvshmem), {"pkg/libtorch_nvshmem.so": nvshmem}
    user = package(*links, init=b"import torch\n", uses=(OLD_SYMBOL,), options=runpath("$ORIGIN"), files=files)
    return torch(NEW_SYMBOL) | user


def cuda(major):
    return shared(f"libcublasLt.so.{major}")


# Each makes a venv. For one that is broken, it has some of the words that the fault must have.
CASES = {
    "no needs": (package, None),
    "a library beside it": (
        lambda: package(dependency(), options=runpath("$ORIGIN"), files={"pkg/libdep.so.1": dependency()}),
        None,
    ),
    "a library that nothing provides": (
        lambda: package(dependency()),
        "`import pkg` fails: pkg 1.0 needs libdep.so.1, which nothing provides",
    ),
    "a library that Python opens first": (
        lambda: (
            package(dependency(), init=OPEN % b"../nvidia/libdep.so.1")
            | installed("nvidia_dep-1", {"nvidia/libdep.so.1": dependency()})
        ),
        None,
    ),
    "a plugin that is not imported": (
        lambda: package(files={f"pkg/tbb{SUFFIX}": shared(module="tbb", links=(dependency(),)) + bytes(99_999)}),
        None,
    ),
    "an extra in a package of its own": (
        lambda: package(files={f"pkg_extra{SUFFIX}": shared(module="pkg_extra", links=(dependency(),))}),
        None,
    ),
    "a library for ctypes": (
        lambda: installed(
            "pkg-1.0", {"pkg/__init__.py": OPEN % b"libx.so", "pkg/libx.so": shared(links=(dependency(),))}
        ),
        "needs libdep.so.1",
    ),
    "a lone module": (
        lambda: installed("pkg-1.0", {f"pkg{SUFFIX}": shared(module="pkg", links=(dependency(),))}),
        "needs libdep.so.1",
    ),
    "too old a version": (old_dependency, "needs version DEP_2"),
    "another CUDA": (
        lambda: package(cuda(98)) | installed("nvidia_cublas-99", {"nvidia/libcublasLt.so.99": cuda(99)}),
        "Install a build of pkg for CUDA 99",
    ),
    "too old an NCCL": (old_nccl, "ncclCommRegister, which the libnccl.so.2 of nvidia-nccl-cu12 2.18 lacks"),
    "its own torch": (lambda: torch(NEW_SYMBOL) | torch_extension(NEW_SYMBOL), None),
    "a symbol in torch's library for NVSHMEM": (torch_with_nvshmem, None),
    "another torch": (
        lambda: torch(NEW_SYMBOL) | torch_extension(OLD_SYMBOL),
        "pkg 1.0 was built for another torch: torch 2.13.0 lacks c10::Error::Error.",
    ),
    "a newer stable interface": (
        lambda: torch("aoti_torch_empty") | torch_extension("torch_call_dispatcher"),
        "lacks torch_call_dispatcher",
    ),
    "a torch without CUDA": (
        lambda: torch(NEW_SYMBOL) | torch_extension(NEW_SYMBOL, shared("libtorch_cuda.so")),
        "was built for a torch with CUDA",
    ),
    "no torch": (lambda: torch_extension(NEW_SYMBOL), "needs torch, which is not installed"),
}


@pytest.fixture(scope="module")
def system():
    """The files of an image that has this machine's glibc."""
    [libc] = {line.split()[-1] for line in Path("/proc/self/maps").read_text().splitlines() if "/libc.so" in line}
    return {"lib": Link("usr/lib"), "usr/lib/libc.so.6": Path(libc).read_bytes()}


@pytest.fixture
def read_image(tmp_path, system):
    def read(*layers, **options):
        (tmp_path / "image.tar").write_bytes(image_of(system, *layers, pack=bytes, **options).archive())
        return inspect_path(tmp_path / "image.tar").loading

    return read


def under(folder, files):
    return {f"{folder}/{path}": content for path, content in files.items()}


def effects(loading):
    return [fault.effect for fault in loading.faults]


@pytest.mark.parametrize("case", CASES)
def test_a_folder_and_an_image_are_judged_as_python_finds_them(case, tmp_path, read_image):
    make, words = CASES[case]
    files = VENV | make()
    venv = write_tree(tmp_path / "venv", files)
    assert imports(venv, "pkg") == (not words)
    for loading in (inspect_path(venv).loading, read_image(under("opt/venv", files))):
        said = [f"{fault} {fault.fix}" for fault in loading.faults if fault.effect != "unused"]
        assert (loading.fails, len(said)) == (bool(words), int(bool(words)))
        assert not words or words in said[0]


@pytest.mark.parametrize(("path", "loads"), [(rpath, True), (runpath, False)])
def test_only_an_rpath_holds_for_the_libraries_that_it_finds(path, loads, tmp_path):
    middle = shared("libmid.so", links=(dependency(),))
    write_tree(
        tmp_path / "libs", {"libmid.so": middle, "libdep.so.1.2": dependency(), "libdep.so.1": Link("libdep.so.1.2")}
    )
    venv = write_tree(tmp_path / "venv", package(middle, options=path(tmp_path / "libs")))
    assert imports(venv, "pkg") == loads
    assert [fault.lacking for fault in inspect_path(venv).loading.faults] == ([] if loads else [("libdep.so.1",)])


def test_a_folder_is_judged_with_this_shells_library_path(tmp_path, monkeypatch):
    write_tree(tmp_path, {"libs/libdep.so.1": dependency()})
    venv = write_tree(tmp_path / "venv", package(dependency()))
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path / "libs"))
    assert imports(venv, "pkg", LD_LIBRARY_PATH=str(tmp_path / "libs"))
    assert not inspect_path(venv).loading.faults


def test_an_image_is_judged_by_its_own_paths_and_layers(read_image):
    venv = under("opt/venv", package(dependency()))
    loose = {
        "opt/x-1/libdep.so.1.2": dependency(),
        "opt/x-1/libdep.so.1": Link("libdep.so.1.2"),
        "opt/x": Link("/opt/x-1"),
    }
    [off_the_path] = read_image(venv, loose).faults
    assert (off_the_path.effect, "is in /opt/x-1, where the loader" in off_the_path.cause) == ("degrades", True)
    assert effects(read_image(venv, loose, env=["LD_LIBRARY_PATH=/opt/x"])) == []
    assert effects(read_image(venv, loose, {"etc/ld.so.cache": b"glibc-ld.so.cache1.1\0/opt/x/libdep.so.1\0"})) == []
    assert effects(read_image(venv, loose, {"opt/.wh.x-1": b""}, env=["LD_LIBRARY_PATH=/opt/x"])) == ["fails"]
    assert (
        effects(read_image(venv, loose, {"usr/lib/libdep.so.1": Link("opt/x-1/libdep.so.1.2", tarfile.LNKTYPE)})) == []
    )
    assert effects(read_image(venv, {"usr/lib/libdep.so.1": Link("libdep.so.1")})) == ["fails"]


def test_too_old_a_glibc_is_named(read_image):
    future = shared("libc.so.6", defines=("f",), version="GLIBC_9.10", options=("-nostdlib",))
    [fault] = read_image(package(future, uses=("f",), options=("-nostdlib",))).faults
    assert (fault.effect, "needs GLIBC_9.10, and /usr/lib/libc.so.6 goes up to GLIBC_2." in fault.cause) == (
        "fails",
        True,
    )


def test_the_drivers_libraries_count_as_given(read_image):
    assert effects(read_image(package(shared("libcuda.so.1"), shared("libnvidia-ml.so.1")))) == []


def test_only_the_apps_environment_can_fail_an_image(read_image):
    sound, broken = VENV | torch(NEW_SYMBOL), VENV | torch(NEW_SYMBOL) | torch_extension(OLD_SYMBOL)
    assert effects(read_image(under("app", sound), under("tool", VENV | package(dependency())))) == ["unused"]
    assert effects(read_image(under("app", sound), under("old", broken))) == ["degrades"]
    assert effects(read_image(under("app", broken), under("root/.cache/uv/archive-v0/x", sound))) == ["fails"]


@pytest.mark.parametrize(("symbol", "expected"), [(NEW_SYMBOL, []), (OLD_SYMBOL, ["fails"])])
def test_a_users_packages_load_with_the_systems_torch(read_image, symbol, expected):
    layers = under("usr/local", torch(NEW_SYMBOL)), under("root/.local", torch_extension(symbol))
    assert effects(read_image(*layers)) == expected


def test_a_package_that_does_without_its_binary_is_only_impaired(read_image):
    assert effects(read_image(torch(NEW_SYMBOL), torch_extension(OLD_SYMBOL, name="xformers"))) == ["degrades"]


@pytest.mark.parametrize(("second", "expected"), [("other", ["degrades"]), ("same", [])])
def test_two_distributions_may_own_one_library_only_if_it_is_the_same(read_image, second, expected):
    path = "nvidia/cudnn/lib/libcudnn.so.9"
    cu12 = installed("nvidia_cudnn_cu12-9.1", {path: shared(defines=("same",))})
    loading = read_image(cu12, installed("nvidia_cudnn_cu13-9.2", {path: shared(defines=(second,))}))
    assert effects(loading) == expected
    assert all("pip uninstall nvidia-cudnn-cu12 nvidia-cudnn-cu13" in fault.fix for fault in loading.faults)


def test_a_lone_wheel_is_not_failed_and_lists_what_it_needs(cli, tmp_path):
    files = torch_extension(NEW_SYMBOL, dependency())
    wheel = tmp_path / "pkg-1.0.whl"
    wheel.write_bytes(wheel_of({path.removeprefix(SITE): content for path, content in files.items()}))
    for target in (wheel, tmp_path):
        done = cli("inspect", target)
        assert (done.code, "libdep.so.1, libtorch_cpu.so" in done.out) == (0, True)


def test_a_failing_import_is_missing_on_every_gpu_and_an_impaired_one_partial(cli, tmp_path, ampere, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(need("cuda/lib")))
    kernels = torch(NEW_SYMBOL) | {SITE + "torch/lib/libtorch_cuda.so": ampere}
    for name, expected in [("pkg", (1, "missing")), ("xformers", (0, "partial"))]:
        venv = write_tree(tmp_path / name, kernels | torch_extension(OLD_SYMBOL, name=name))
        done = cli("inspect", venv, "--archs", "8.6", "--json")
        result = json.loads(done.out)
        assert (done.code, result["verdicts"][0]["verdict"]) == expected
        assert result["verdicts"][0]["libraries"] == [fault["path"] for fault in result["loading"]["faults"]]
        unasked = cli("inspect", venv)
        assert (unasked.code, "was built for another torch" in unasked.out) == (expected[0], True)


def test_a_failing_import_stops_a_run_and_rules_out_no_gpu(tmp_path):
    report = inspect_path(write_tree(tmp_path, package(dependency())))
    facts = ImageFacts("app:1", Profile(""), kernels=Report.from_text(essentials(report).to_text()))
    gpu = Gpu("", arch=Arch(8, 6))
    [finding] = facts.check(Assignment((gpu,)))
    assert (finding.severity, finding.cause.startswith("In app:1, `import pkg` fails")) == ("error", True)
    assert facts.serves(gpu)


def test_a_torch_without_cuda_is_missing_unless_another_program_has_kernels(tmp_path, ampere):
    def verdict(name, files):
        return gpuimg.inspect(write_tree(tmp_path / name, torch() | files), archs="8.6")["verdicts"][0]

    assert "built without CUDA" in verdict("alone", {})["cause"]
    assert verdict("vendor", {SITE + "nvidia/libcublas.so.13": ampere})["verdict"] == "missing"
    assert verdict("jax", {SITE + "jax_plugins/xla_cuda_plugin.so": ampere})["verdict"] == "partial"
    assert verdict("ollama", {"lib/ollama/libggml-cuda.so": ampere})["verdict"] == "native"


def test_a_folder_with_nothing_to_judge_is_an_error(cli, tmp_path):
    empty, venv = write_tree(tmp_path / "src", {"a.py": b""}), write_tree(tmp_path / "venv", package())
    codes = [cli("inspect", *words).code for words in ([empty], [venv], [venv, "--archs", "8.6"])]
    assert codes == [2, 0, 2]
    with pytest.raises(gpuimg.InputError, match="nothing to judge"):
        gpuimg.inspect(empty)


@settings(max_examples=150)
@given(data=st.data())
def test_corrupt_files_give_a_report_that_can_be_stored(data):
    files = torch(NEW_SYMBOL) | torch_extension(OLD_SYMBOL) | under("other", old_dependency())
    path = data.draw(st.sampled_from(sorted(files)))
    content = bytearray(files[path])
    tables = st.integers(500, 1500) | st.integers(0x2D00, 0x3000) | st.integers(-2000, -1)
    for offset, damage in data.draw(st.lists(st.tuples(tables, st.binary(min_size=1, max_size=8)), min_size=1)):
        start = offset % len(content)
        content[start : start + len(damage)] = damage
    report = read_layer(Stream(BytesIO(tar_of(files | {path: bytes(content)})).read), None).tree.report()
    assert Report.from_text(report.to_text()) == report
    assert all(f"{fault}{fault.fix}".isprintable() for fault in report.loading.faults)


def test_what_a_build_has_tried_outranks_a_later_reading_of_its_image(tmp_path, system, monkeypatch):
    monkeypatch.setenv("GPUIMG_CACHE", str(tmp_path))
    tree = read_layer(Stream(BytesIO(tar_of(system | package(dependency()))).read), None).tree
    layers = (digest_of(b"layer"),)
    config = ImageConfig("amd64", {labels.KERNELS: record(Report(loading=Loading(packages=1)), layers)}, {}, layers)
    assert keep_image(config, tree).loading.fails
    assert [known_report(config, complete=complete).loading.fails for complete in (False, True)] == [False, True]


def test_what_is_noted_of_files_survives_the_cache(tmp_path):
    files = VENV | torch(NEW_SYMBOL) | torch_extension(OLD_SYMBOL) | {"lib64": Link("lib"), "etc/ld.so.cache": b""}
    clues = read_folder(write_tree(tmp_path, files)).clues.values()
    assert len({type(clue) for clue in clues}) == 6
    for clue in clues:
        stored = json.dumps(store_clue(clue))
        assert json.dumps(store_clue(restore_clue(*json.loads(stored)))) == stored


@pytest.mark.parametrize(("init", "expected"), [(b"import ctypes", "degrades"), (OPEN % b"libx.so", "fails")])
def test_a_build_fails_only_where_the_import_does_even_on_python_3_8(tmp_path, init, expected):
    files = installed("pkg-1.0", {"pkg/__init__.py": init, "pkg/libx.so": shared(links=(dependency(),))})
    venv = write_tree(tmp_path, files)
    code = """
import os, pathlib, sys
from gpuimg.kernels.loading.system import MachineFiles
from gpuimg.kernels.loading.trial import confirmed
from gpuimg.kernels.tree import Tree
tree = Tree()
for folder, _, _ in os.walk("."):
    for entry in filter(os.DirEntry.is_file, os.scandir(folder)):
        tree.add_file(entry.path[2:], entry)
report = tree.report_among(MachineFiles(tree.clues, pathlib.Path.cwd()))
print(report.loading.faults[0].effect, confirmed(report.loading).faults[0].effect)
"""
    command, env = (
        [need("python38/bin/python"), "-S", "-B", "-c", code],
        {"PYTHONPATH": f"{PACKAGE.parent}:{venv / SITE}"},
    )
    assert subprocess.check_output(command, cwd=venv, env=env, text=True).split() == ["fails", expected]
