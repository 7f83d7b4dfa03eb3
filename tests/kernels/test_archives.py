"""Folders, wheels, tar archives and saved images, sound and damaged."""

import bz2
import gzip
import json
import lzma
import os
import tarfile
import zipfile
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpuimg.cuda.arch import Arch
from gpuimg.errors import InputError
from gpuimg.kernels.fatbin import MAGIC
from gpuimg.kernels.paths import inspect_path
from gpuimg.kernels.report import Report
from gpuimg.kernels.streams import zstd
from gpuimg.kernels.verdict import judge
from tests.kernels.archives import TORCH, Link, gzipped, held, oci_image_of, tar_of, wheel_of, write_tree

PACKINGS = {
    "wheel": wheel_of,
    "tar": tar_of,
    "tar.gz": lambda files: gzip.compress(tar_of(files), mtime=0),
    "tar.xz": lambda files: lzma.compress(tar_of(files), preset=0),
    "tar.bz2": lambda files: bz2.compress(tar_of(files)),
    "image": oci_image_of,
    "image with gzip layers": lambda files: oci_image_of(files, pack=gzipped),
    "image with zstd layers": lambda files: oci_image_of(files, pack=zstd.compress),
    "compressed image": lambda files: zstd.compress(oci_image_of(files)),
}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("archives") / "target"

    def read_(content):
        path.write_bytes(content)
        return inspect_path(path)

    return read_


@pytest.mark.parametrize("packing", PACKINGS)
def test_every_packing_reads_like_the_folder(packing, read, ampere, hopper, tmp_path):
    files = {TORCH: ampere, "site-packages/" + "long-é/" * 30 + "_C.so": hopper, "README": b"text", "empty": b""}
    report = read(PACKINGS[packing](files))
    assert report.libraries == inspect_path(write_tree(tmp_path, files)).libraries
    assert list(held(report).values()) == [{"sm_90"}, {"sm_86"}]


def test_a_folder_of_wheels_is_read(ampere, tmp_path):
    write_tree(tmp_path, {"ext-1.whl": wheel_of({"ext/_C.so": ampere})})
    assert held(inspect_path(tmp_path)) == {"ext-1.whl/ext/_C.so": {"sm_86"}}


def test_a_packages_own_folder_keeps_its_name(ampere, tmp_path):
    write_tree(tmp_path, {"vllm/__init__.py": b"", "vllm/_C.abi3.so": ampere})
    assert list(held(inspect_path(tmp_path / "vllm"))) == ["vllm/_C.abi3.so"]


@pytest.mark.parametrize(
    ("upper", "left"),
    [
        ({"a/.wh.x.so": b""}, {"a/b/y.so", "ab/z.so"}),
        ({".wh.a": b""}, {"ab/z.so"}),
        ({"a/.wh..wh..opq": b""}, {"ab/z.so"}),
        ({".wh..wh..opq": b""}, set()),
        ({"a/x.so": b"now text", "a/b": Link("/nowhere")}, {"ab/z.so"}),
        ({"copy.so": Link("ab/z.so", tarfile.LNKTYPE), ".wh.a": b""}, {"ab/z.so", "copy.so"}),
    ],
)
def test_upper_layers_delete_and_replace(upper, left, read, ampere):
    lower = dict.fromkeys(["./a/x.so", "a/b/y.so", "ab/z.so"], ampere)
    assert set(held(read(oci_image_of(lower, upper)))) == left


def test_an_opaque_folder_keeps_what_its_own_layer_adds(read, ampere, hopper):
    image = oci_image_of({"a/x.so": ampere}, {"a/x.so": hopper, "a/.wh..wh..opq": b""})
    assert held(read(image)) == {"a/x.so": {"sm_90"}}


def test_dockers_old_layout_with_a_repeated_layer(read, ampere, hopper):
    first, second, third = (f"{digit * 64}/layer.tar" for digit in "abc")
    files = {first: tar_of({TORCH: ampere}), second: tar_of({TORCH: hopper}), third: Link(f"../{first}")}
    manifest = json.dumps([{"Layers": [first, second, third]}]).encode()
    assert held(read(tar_of(files | {"manifest.json": manifest}))) == {TORCH: {"sm_86"}}


@pytest.mark.parametrize(
    ("manifest", "complaint"),
    [
        ([{"Layers": ["gone.tar"]}], "lacks its layer 'gone.tar'"),
        ([{"Layers": []}, {"Layers": ["other.tar"]}], "holds 2 images"),
        ([{"Layers": 7}], "corrupt manifest"),
        ([], "no manifest"),
    ],
)
def test_a_bad_manifest(manifest, complaint, read):
    with pytest.raises(InputError, match=complaint):
        read(tar_of({"a" * 64 + ".tar": tar_of({}), "manifest.json": json.dumps(manifest).encode()}))


def test_the_forward_compatibility_driver_is_noticed_until_it_is_deleted(read):
    base = {"usr/local/cuda-13.0/compat/libcuda.so.580.65.06": b"driver"}
    assert read(oci_image_of(base)).compat_driver == "580.65.06"
    assert read(oci_image_of(base, {"usr/local/cuda-13.0/.wh.compat": b""})).compat_driver == ""


def test_links_pipes_and_loops_in_a_folder_are_not_followed(ampere, hopper, tmp_path):
    write_tree(tmp_path, {"outside.so": hopper})
    links = {
        "lib64": Link("site-packages"),
        "loop": Link("."),
        "python": Link("/bin/sh"),
        "x.so": Link("../outside.so"),
    }
    venv = write_tree(tmp_path / "venv", {TORCH: ampere, "self.so": Link("self.so"), **links})
    os.mkfifo(venv / "pipe.so")
    report = inspect_path(venv)
    assert held(report) == {TORCH: {"sm_86"}}
    assert [str(skipped) for skipped in report.skipped] == [
        f"x.so is a link that leaves the folder, to {tmp_path}/outside.so"
    ]


def test_a_main_library_outside_the_tree_is_an_error(read, ampere, tmp_path):
    files = {TORCH: Link("../../../../outside.so"), "ext.so": ampere}
    with pytest.raises(InputError, match="leaves the folder"):
        inspect_path(write_tree(tmp_path, files))
    with pytest.raises(InputError, match="leaves the archive"):
        read(tar_of(files))


@pytest.mark.parametrize(
    "link",
    ["lib/python3.12/site-packages/torch", "site-packages/torch/lib", "site-packages/vllm", "torch", "lib/python3.12"],
)
def test_so_is_a_link_to_the_folder_that_would_hold_one(link, read, ampere, hopper, tmp_path):
    write_tree(tmp_path, {"store/libtorch_cuda.so": hopper})
    files = {link: Link(str(tmp_path / "store")), "ext/_C.so": ampere}
    with pytest.raises(InputError, match=f"{link} is a link that leaves the folder"):
        inspect_path(write_tree(tmp_path / "venv", files))
    with pytest.raises(InputError, match="leaves the archive"):
        read(tar_of(files))


def test_other_folders_called_torch_may_be_links(ampere, tmp_path):
    (tmp_path / "disk").mkdir()
    home = write_tree(tmp_path / "home", {".cache/torch": Link("../../disk"), "ext/_C.so": ampere})
    assert judge(inspect_path(home), Arch(8, 6)).verdict == "native"


@pytest.mark.parametrize(
    "cached",
    [
        "pkgs/pytorch-2.5.1-py3.12_cuda12.4_cudnn9.1.0_0/lib/python3.12",
        "opt/env/pkgs/libtorch-2.7.1-cuda129_mkl_h9562ed8_304",
        "pkgs/https/conda.example/channel/linux-64/libtorch-2.7.1-cuda129_0",
        "uv-cache/archive-v0/Zk3",
    ],
)
def test_a_package_cache_does_not_soften_a_verdict(cached, ampere, hopper, tmp_path):
    write_tree(tmp_path, {f"{cached}/{TORCH}": ampere, f"lib/python3.12/{TORCH}": hopper})
    assert judge(inspect_path(tmp_path), Arch(8, 6)).verdict == "missing"


def test_a_projects_own_pkgs_folder_is_no_cache(ampere, hopper, tmp_path):
    write_tree(tmp_path, {f"pkgs/my-train-job/{TORCH}": hopper, "ext/_C.so": ampere})
    assert judge(inspect_path(tmp_path), Arch(8, 6)).verdict == "missing"


def test_a_torch_that_is_linked_from_a_package_cache_is_not_passed_over(ampere, hopper, tmp_path):
    cached = "pkgs/pytorch-2.5.1-0"
    files = {f"{cached}/{TORCH}": hopper, "site-packages/torch": Link(f"../{cached}/site-packages/torch")}
    with pytest.raises(InputError, match="is a link into a package cache"):
        inspect_path(write_tree(tmp_path, files | {"ext/_C.so": ampere}))


@pytest.mark.parametrize("packing", [wheel_of, tar_of, oci_image_of])
def test_a_member_outside_the_archive_is_an_error(packing, read, ampere):
    with pytest.raises(InputError, match="points outside"):
        read(packing({"../escaped.so": ampere}))


def test_a_damaged_library_is_an_error_only_where_the_answer_hangs_on_it(read, ampere):
    report = read(wheel_of({TORCH: ampere, "testdata/cut": ampere[:100]}))
    assert [skipped.path for skipped in report.skipped] == ["testdata/cut"]
    for files in ({TORCH: ampere[:-1], "ext.so": ampere}, {TORCH: b"", "ext.so": ampere}, {"ext.so": ampere[:9]}):
        with pytest.raises(InputError, match=r"is cut short|is empty"):
            read(wheel_of(files))


def test_a_main_library_without_an_elf_header_is_not_passed_over(read, ampere):
    files = {TORCH: ampere, "site-packages/vllm/_C.abi3.so": b"version https://git-lfs.github.com/spec/v1\n"}
    with pytest.raises(InputError, match=r"_C\.abi3\.so is no Linux library"):
        read(wheel_of(files))
    assert judge(read(oci_image_of(files)), Arch(8, 6)).verdict == "unknown"


def test_a_library_stored_as_a_sparse_file_is_not_passed_over(read, ampere):
    archive = tar_of({TORCH: Link("", tarfile.GNUTYPE_SPARSE), "site-packages/ext.so": ampere})
    with pytest.raises(InputError, match=r"libtorch_cuda\.so is stored as a sparse file"):
        read(archive)


def test_an_image_with_a_damaged_file_and_no_gpu_code_is_no_error(read, ampere):
    assert judge(read(oci_image_of({"testdata/cut": ampere[:100]})), Arch(8, 6)).verdict == "unknown"


def test_names_cannot_steer_a_terminal(read, ampere):
    assert list(held(read(tar_of({"\x1b[2J\udcff\n.so": ampere})))) == [r"\x1b[2J\udcff\n.so"]


def test_bombs_are_refused_before_they_are_unpacked(read, ampere, tmp_path):
    with zipfile.ZipFile(tmp_path / "bomb.whl", "w", zipfile.ZIP_DEFLATED) as wheel:
        wheel.writestr("huge.so", ampere)
        wheel.getinfo("huge.so").file_size = 1 << 40
    huge, long_header = tarfile.TarInfo("huge.so"), tarfile.TarInfo("header")
    huge.size, long_header.size, long_header.type = 1 << 32, 1 << 32, tarfile.XHDTYPE
    zeros = gzip.compress(bytes(1 << 20))
    many = gzip.compress(tarfile.TarInfo("file").tobuf() * 20_000)
    for bomb in ((tmp_path / "bomb.whl").read_bytes(), gzip.compress(huge.tobuf()) + zeros, many):
        with pytest.raises(InputError, match="far more than any real archive"):
            read(bomb)
    with pytest.raises(InputError, match="no valid size"):
        read(gzip.compress(long_header.tobuf()) + zeros)


@pytest.mark.parametrize("packing", ["binary", *PACKINGS])
def test_whatever_is_cut_short_is_an_error(packing, read, ampere):
    whole = ampere if packing == "binary" else PACKINGS[packing]({"a.so": ampere, "b.so": ampere})
    end = len(whole.rstrip(b"\0")) - 64  # What comes later may be padding.
    for size in {*range(0, end, 512), *range(1, end, end // 20)}:
        with pytest.raises(InputError):
            read(whole[:size])


@pytest.mark.parametrize("packing", ["binary", "fatbin", "wheel", "tar", "image with gzip layers", "compressed image"])
@settings(max_examples=200)
@given(data=st.data())
def test_corruption_gives_a_report_or_a_clear_error(packing, read, ampere, data):
    code = ampere.index(MAGIC + b"\1\0")
    plain = {"binary": ampere, "fatbin": ampere[code:]}
    content = bytearray(plain.get(packing) or PACKINGS[packing]({TORCH: ampere}))
    headers = st.integers(0, 160) | st.integers(code, code + 100) | st.integers(-2200, -1)
    for offset, damage in data.draw(st.lists(st.tuples(headers | st.integers(), st.binary(max_size=8)), min_size=1)):
        start = offset % len(content)
        content[start : start + len(damage)] = damage
    with suppress(InputError):
        report = read(content)
        assert Report.from_text(report.to_text()) == report
        assert judge(report, Arch(8, 6)).verdict in ("native", "jit", "missing", "unknown")
