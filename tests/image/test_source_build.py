"""The source template on a real engine with real nvcc. A small package takes the place of torch's source."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from gpuimg import labels
from gpuimg.kernels import Report
from tests.lab import images
from tests.lab.engine import DockerEngine
from tests.lab.programs import need, wait_for

HERE = Path(__file__).parent
TOKEN = "s3cret-0f9a8b7c"
IMAGE = "localhost/gpuimg/torch:2.13.0-cu132-sm80-sm86ptx-lean"


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    # The containerd store lets the engine's own builder export a cache.
    config = {"features": {"containerd-snapshotter": True}}
    with DockerEngine(tmp_path_factory.mktemp("builder"), online=True, config=config) as engine:
        images.make_devel(engine)
        yield engine


@pytest.fixture(scope="module")
def common(tmp_path_factory):
    netrc = tmp_path_factory.mktemp("secrets") / "netrc"
    netrc.write_text(f"machine packages.invalid login me password {TOKEN}\n")
    return [
        *("--base-image", images.BASE, "--devel-image", images.DEVEL, "--lean", *images.ONLINE),
        *("--secret", f"id=netrc,src={netrc}"),
    ]


@pytest.fixture(scope="module")
def arguments(common):
    def arguments(*more, archs="8.0,8.6+PTX", source=HERE / "small_torch"):
        return ["build", "--archs", archs, "--cuda", images.CUDA, "--source", source, *common, *more]

    return arguments


@pytest.fixture(scope="module")
def build(engine, arguments):
    return lambda *more, **changes: json.loads(engine.gpuimg(*arguments("--json", *more, **changes), check=True).stdout)


@pytest.fixture(scope="module")
def first(build):
    return build()


def inside(engine, image, *command):
    return engine.docker("run", "--rm", "--network=none", image, *command)


def copy_out(engine, image, library, folder):
    script = f"cat /opt/venv/lib/python3*/site-packages/{library}"
    command = engine.command("docker", "run", "--rm", "--network=none", image, "sh", "-c", script)
    (folder / "copy.so").write_bytes(subprocess.check_output(command, env=os.environ | engine.env))
    return folder / "copy.so"


def targets(engine, image, library, folder):
    """What cuobjdump finds in a library of the image."""
    copy = copy_out(engine, image, library, folder)
    listed = subprocess.check_output([need("cuda/bin/cuobjdump"), "-lelf", "-lptx", copy], text=True)
    return sorted(set(re.findall(r"sm_\w+\.(?:cubin|ptx)", listed)))


def test_the_image_holds_exactly_the_requested_archs(engine, first, tmp_path):
    assert first["tag"] == IMAGE
    found = targets(engine, IMAGE, "torch/lib/libtorch_cuda.so", tmp_path)
    assert found == ["sm_80.cubin", "sm_86.cubin", "sm_86.ptx"]


def test_the_final_stage_has_what_torch_links_and_no_compiler(engine, first):
    assert inside(engine, IMAGE, "python", "-c", "import torch; print(torch.dot([1, 2], [3, 4]))") == "11.0"
    assert inside(engine, IMAGE, "sh", "-c", "id -u; command -v nvcc gcc; touch ~/a ./b") == "1000"


def test_the_image_is_labelled_and_takes_no_gpu_by_default(engine, first):
    config = json.loads(engine.docker("inspect", "localhost/gpuimg/torch:latest"))[0]["Config"]
    assert {"NVIDIA_VISIBLE_DEVICES=void", "TORCH_CUDA_ARCH_LIST=8.0;8.6+PTX"} <= set(config["Env"])
    said = [config["Labels"][name] for name in (labels.ARCHS, labels.TORCH, labels.CUDA, labels.METHOD)]
    assert said == ["8.0;8.6+PTX", "2.13.0", "13.2", "source"]
    (library,) = Report.from_text(config["Labels"][labels.KERNELS]).libraries
    assert set(library.kernels) == {"sm_80", "sm_86", "compute_86"}
    assert "unverified" not in engine.docker("images")


def test_a_secret_is_in_no_layer_label_or_log(engine, first, tmp_path):
    engine.docker("save", "--output", tmp_path / "image.tar", IMAGE)
    with tarfile.open(tmp_path / "image.tar") as saved:
        blobs = [saved.extractfile(member).read() for member in saved if member.isfile()]
    unpacked = [subprocess.check_output(["gzip", "-dcf"], input=blob) for blob in blobs]
    assert any(b"/root/.netrc" in blob or b"TORCH_CUDA_ARCH_LIST" in blob for blob in unpacked)
    assert not any(TOKEN.encode() in blob for blob in unpacked)
    assert "id=netrc" in Path(first["log"]).read_text()
    assert TOKEN not in Path(first["log"]).read_text()


def test_the_render_builds_with_plain_docker(engine, first, arguments, tmp_path):
    wanted = [word for word in arguments("-o", tmp_path / "context")[1:] if word not in ("--network", "host")]
    command = engine.gpuimg("render", *wanted, check=True).stderr.split("Build it with: ")[1].strip()
    engine.run("sh", "-c", command.replace(IMAGE, "plain") + " --network=host", check=True)
    assert inside(engine, "plain", "python", "-c", "import torch; print(torch.__version__)") == "2.13.0+gpuimg"


def test_a_new_package_compiles_nothing_and_cannot_replace_torch(engine, first, build, arguments):
    result = build("--pip", "six>=1.16; python_version > '3'", "--tag", "with-six")
    assert (result["compiled"], result["cache_hits"]) == (0, 0)
    assert inside(engine, "with-six", "python", "-c", "import six; print(six.PY3)") == "True"
    # The marker gets it past the plan's own check, as far as pip.
    replaced = engine.gpuimg(*arguments("--pip", "torch==2.12.0; python_version > '3'"))
    assert replaced.returncode == 1
    assert "2.13.0+gpuimg" in Path(re.search(r"Full log: (\S+)", replaced.stderr)[1]).read_text()


def test_a_killed_build_resumes_from_the_cache(engine, arguments, build, tmp_path):
    source = shutil.copytree(HERE / "small_torch", tmp_path / "source")
    with (source / "csrc/dot.cpp").open("a") as file:
        file.write("int never_compiled_before;\n")
    paused = arguments(
        "--build-var", "PAUSE_SECONDS=600", "--build-var", "NINJA_STATUS=[%s/%t] ", archs="9.0", source=source
    )
    command = engine.command(sys.executable, "-m", "gpuimg", *paused)
    with subprocess.Popen(command, env=os.environ | engine.env, stderr=subprocess.PIPE, text=True) as process:
        log = next(Path(line.split(" is ")[1].strip()) for line in process.stderr if line.startswith("The log is "))
        wait_for(lambda: log.exists() and "libtorch_cpu.so" in log.read_text(), "the first half", seconds=300)
        process.send_signal(signal.SIGTERM)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == 128 + signal.SIGTERM

    resumed = build(archs="9.0", source=source)
    assert (resumed["cache_hits"], resumed["compiled"]) == (1, 2)  # dot.cpp; then add.cu, and flags.cpp with its archs


def test_wheels_round_trip_with_an_extension(engine, first, build, common, tmp_path):
    build("--extension", HERE / "small_extension", "--wheels-out", tmp_path / "wheels", "--tag", "extended")
    assert sorted(wheel.name.split("-")[0] for wheel in (tmp_path / "wheels").iterdir()) == ["small_extension", "torch"]

    again = ["build", "--wheels", tmp_path / "wheels", *common, "--tag", "again", "--json"]
    result = json.loads(engine.gpuimg(*again, "--archs", "8.0,8.6+PTX", check=True).stdout)
    assert (result["torch"], result["cuda"], result["compiled"], result["cache_hits"]) == ("2.13.0", "13.2", 0, 0)
    assert (
        inside(engine, "again", "python", "-c", "import small_extension as e; print(e.built_against)")
        == "2.13.0+gpuimg"
    )
    assert targets(engine, "again", "small_extension/_C.so", tmp_path) == ["sm_80.cubin", "sm_86.cubin"]

    lacking = engine.gpuimg(*again, "--archs", "9.0")
    assert lacking.returncode == 1
    assert "> AssertionError: torch lacks a requested arch" in lacking.stderr


def test_debug_keeps_line_numbers_and_compiles_in_assertions(engine, first, build, tmp_path):
    source = shutil.copytree(HERE / "small_torch", tmp_path / "source")
    for name in ("dot.cpp", "add.cu"):
        with (source / "csrc" / name).open("a") as file:
            file.write("#ifndef TORCH_USE_CUDA_DSA\n#error built without device-side assertions\n#endif\n")
    base = images.make_base_offering(engine, "cuda-sanitizer-13-2")
    build("--debug", "--base-image", base, "--tag", "debug", source=source)

    def has_line_numbers(image):
        host = subprocess.check_output(
            ["readelf", "-S", copy_out(engine, image, "torch/lib/libtorch_cpu.so", tmp_path)]
        )
        kernels = copy_out(engine, image, "torch/lib/libtorch_cuda.so", tmp_path)
        device = subprocess.check_output([need("cuda/bin/cuobjdump"), "-ptx", kernels])
        return b".debug_line" in host, b".loc\t" in device

    assert has_line_numbers("debug") == (True, True)
    assert has_line_numbers(IMAGE) == (False, False)
    assert inside(engine, "debug", "printenv", "PYTORCH_USE_CUDA_DSA") == "1"
    assert "install ok installed" in inside(engine, "debug", "dpkg", "--status", "cuda-sanitizer-13-2")


def test_a_missing_library_stops_the_build_before_it_compiles(engine, first, arguments):
    failed = engine.gpuimg(*arguments("--with", "cudnn"))
    assert failed.returncode == 1
    assert "CMake turned USE_CUDNN off" in failed.stderr
    assert "dot.cpp" not in Path(re.search(r"Full log: (\S+)", failed.stderr)[1]).read_text()


def test_a_failure_shows_the_first_compiler_error(engine, first, arguments, tmp_path):
    source = shutil.copytree(HERE / "small_torch", tmp_path / "source")
    (source / "csrc/dot.cpp").write_text("int a = first_mistake;\n" + "int b = echo;\n" * 60)
    failed = engine.gpuimg(*arguments(source=source))
    assert failed.returncode == 1
    assert re.search(
        r"failed at \[torch-build \d/\d\] compile:\n +> \S*dot.cpp:1:9: error: .first_mistake", failed.stderr
    )
    assert "echo" not in failed.stderr


@pytest.fixture
def registry(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    config = {"version": "0.1", "storage": {"filesystem": {"rootdirectory": str(tmp_path)}}, "http": {"addr": address}}
    (tmp_path / "registry.yml").write_text(json.dumps(config))
    log = tmp_path / "registry.log"
    with log.open("w") as file:
        process = subprocess.Popen(
            [need("bin/docker-registry"), "serve", tmp_path / "registry.yml"], stdout=file, stderr=file
        )
    wait_for(lambda: "listening on" in log.read_text(), "the registry")
    yield address
    process.terminate()
    process.wait()


def test_a_pushed_image_and_cache_serve_a_builder_with_nothing(engine, first, build, registry):
    cache = f"type=registry,ref={registry}/cache,registry.insecure=true"
    build(
        "--tag",
        f"{registry}/torch:1",
        "--push",
        "--provenance",
        "--cache-to",
        f"{cache},mode=max,compression=uncompressed",
    )
    pushed = json.loads(
        engine.docker("buildx", "imagetools", "inspect", f"{registry}/torch:1", "--format", "{{json .}}")
    )
    assert labels.KERNELS in pushed["image"]["config"]["Labels"]
    assert "attestation-manifest" in json.dumps(pushed["manifest"])

    engine.docker("buildx", "prune", "--all", "--force")
    result = build("--cache-from", cache, "--pip", "idna", "--tag", "from-cache", "--builder", "default")
    assert (result["compiled"], result["cache_hits"]) == (0, 0)
    assert inside(engine, "from-cache", "python", "-c", "import idna, torch; print(torch.dot([2], [3]))") == "6.0"
