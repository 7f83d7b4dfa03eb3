"""The source template on a real engine with real nvcc. A small package takes the place of torch's source."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

from gpuimg import labels
from gpuimg.engine.client import Engine
from gpuimg.kernels.images import inspect_image, recorded
from gpuimg.kernels.report import Report
from gpuimg.profiles import load_profile
from gpuimg.registry.documents import ImageConfig
from gpuimg.workload.images.facts import ImageFacts
from tests.image.conftest import HERE, TOKEN
from tests.lab import images
from tests.lab.programs import need, wait_for
from tests.lab.servers import PASSWORD, USER, package_index

IMAGE = "localhost/gpuimg/torch:2.13.0-cu132-sm80-sm86ptx-lean"


def inside(engine, image, *command):
    return engine.docker("run", "--rm", "--network=none", image, *command)


def log_of(failed):
    return Path(re.search(r"Full log: (\S+)", failed.stderr)[1]).read_text()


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
    [image] = json.loads(engine.docker("inspect", "localhost/gpuimg/torch:latest"))
    config = image["Config"]
    assert recorded(config["Labels"], image["RootFS"]["Layers"])
    assert {"NVIDIA_VISIBLE_DEVICES=void", "TORCH_CUDA_ARCH_LIST=8.0;8.6+PTX"} <= set(config["Env"])
    said = [config["Labels"][name] for name in (labels.ARCHS, labels.TORCH, labels.CUDA, labels.METHOD)]
    assert said == ["8.0;8.6+PTX", "2.13.0", "13.2", "source"]
    (library,) = Report.from_text(config["Labels"][labels.KERNELS]).libraries
    assert set(library.kernels) == {"sm_80", "sm_86", "compute_86"}
    assert "unverified" not in engine.docker("images")


def test_the_kernels_read_in_the_builder_are_those_of_an_export(engine, first, tmp_path):
    in_builder = Report.from_text(Path(first["log"]).with_name("kernels.json").read_text())
    with pytest.MonkeyPatch.context() as patch:
        for name, value in (engine.env | {"GPUIMG_CACHE": str(tmp_path)}).items():
            patch.setenv(name, value)
        assert inspect_image(Engine.connect(), IMAGE, complete=True) == in_builder
    assert in_builder.libraries


def test_a_secret_is_in_no_layer_label_or_log(engine, first, tmp_path):
    engine.docker("save", "--output", tmp_path / "image.tar", IMAGE)
    with tarfile.open(tmp_path / "image.tar") as saved:
        blobs = [saved.extractfile(member).read() for member in saved if member.isfile()]
    unpacked = [subprocess.check_output(["gzip", "-dcf"], input=blob) for blob in blobs]
    assert any(b"/root/.netrc" in blob or b"TORCH_CUDA_ARCH_LIST" in blob for blob in unpacked)
    assert not any(TOKEN.encode() in blob for blob in unpacked)
    assert "id=netrc" in Path(first["log"]).read_text()
    assert TOKEN not in Path(first["log"]).read_text()


def test_the_render_builds_with_plain_docker_and_for_other_archs(engine, first, arguments, tmp_path):
    wanted = [word for word in arguments("-o", tmp_path / "context")[1:] if word not in ("--network", "host")]
    command = engine.gpuimg("render", *wanted, check=True).stderr.split("Build it with: ")[1].strip()
    more = " --network=host --build-arg TORCH_CUDA_ARCH_LIST=8.9"
    engine.run("sh", "-c", command.replace(IMAGE, "plain") + more, check=True)
    assert targets(engine, "plain", "torch/lib/libtorch_cuda.so", tmp_path) == ["sm_89.cubin"]
    config = json.loads(engine.docker("inspect", "plain"))[0]["Config"]
    assert (config["Labels"][labels.ARCHS], "TORCH_CUDA_ARCH_LIST=8.9" in config["Env"]) == ("8.9", True)
    assert inside(engine, "plain", "python", "-c", "import torch; print(torch.__version__)") == "2.13.0+gpuimg"


def test_a_new_package_compiles_nothing(engine, first, build):
    result = build("--pip", "six>=1.16; python_version > '3'", "--tag", "with-six")
    assert (result["compiled"], result["cache_hits"]) == (0, 0)
    assert inside(engine, "with-six", "python", "-c", "import six; print(six.PY3)") == "True"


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
    assert targets(engine, "again", "small_extension/_C.so", tmp_path) == ["sm_80.cubin", "sm_86.cubin", "sm_86.ptx"]

    lacking = engine.gpuimg(*again, "--archs", "9.0")
    assert lacking.returncode == 1
    assert "> error: torch lacks a requested arch" in lacking.stderr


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
    failed = engine.gpuimg(*arguments("--with", "cudnn", "--build-var", "CUDNN_ROOT_DIR=/nowhere"))
    assert failed.returncode == 1
    assert "CMake turned USE_CUDNN off" in failed.stderr
    assert "dot.cpp" not in log_of(failed)


@pytest.fixture
def for_blackwell(engine, first, common):
    """Build for arch 12.0 and driver 580 with no pin, on the stand-ins under the names of NVIDIA's images."""
    for stand_in, flavour in ((images.BASE, "base"), (images.DEVEL, "devel")):
        engine.docker("tag", stand_in, f"docker.io/nvidia/cuda:13.2.1-{flavour}-ubuntu24.04")
    options = ["--archs", "12.0", "--driver", "580", "--source", HERE / "small_torch", *common[4:]]
    return lambda *more, **how: engine.gpuimg("build", *options, "--tag", "blackwell", *more, **how)


def test_an_image_from_the_mended_compiler_accepts_the_older_driver(engine, for_blackwell, monkeypatch):
    for_blackwell(check=True)
    assert inside(engine, "blackwell", "printenv", "NVIDIA_REQUIRE_CUDA") == "cuda>=13.0"
    for name, value in engine.env.items():
        monkeypatch.setenv(name, value)
    config = ImageConfig.of_local(Engine.connect().image("blackwell"))
    facts = ImageFacts.from_config(load_profile("torch"), "blackwell", config, {})
    assert (str(facts.cuda), str(facts.full_driver)) == ("13.2", "580")


def test_without_the_mended_compiler_only_a_pin_lets_the_build_go_on(for_blackwell, tmp_path):
    (tmp_path / "gpuimg").mkdir()
    (tmp_path / "gpuimg/tables.yaml").write_text("toolkits: {'13.2': {mended_nvcc: 13.2.999}}")
    env = {"XDG_CONFIG_HOME": str(tmp_path)}

    failed = for_blackwell(env=env)
    assert (failed.returncode, "accept the risk: --cuda 13.2" in failed.stderr) == (1, True), failed.stderr
    assert "compile --gb-per-job" not in log_of(failed)
    assert "known faults of CUDA 13.2.1 remain" in for_blackwell("--cuda", "13.2", env=env, check=True).stderr


def test_a_failure_shows_the_first_compiler_error(engine, first, arguments, tmp_path):
    source = shutil.copytree(HERE / "small_torch", tmp_path / "source")
    (source / "csrc/dot.cpp").write_text("int a = first_mistake;\n" + "int b = echo;\n" * 60)
    failed = engine.gpuimg(*arguments(source=source))
    assert failed.returncode == 1
    assert re.search(
        r"failed at \[torch-build \d/\d\] compile:\n +> \S*dot.cpp:1:9: error: .first_mistake", failed.stderr
    )
    assert "echo" not in failed.stderr


@pytest.mark.parametrize(
    ("options", "step"),
    [
        (["--pip", "torchvision-needs-no-such-package"], "uv pip install"),
        (["--apt", "no-such-package"], "apt-get install"),
        (["--extension", "https://127.0.0.1:1/nobody/ops.git"], "fetch the source"),
    ],
)
def test_what_can_fail_fails_before_the_compile(engine, first, arguments, options, step):
    failed = engine.gpuimg(*arguments(*options, archs="7.5"))
    assert failed.returncode == 1
    assert re.search(rf"failed at \[\S+ \d+/\d+\] {step}:", failed.stderr), failed.stderr
    assert "compile --gb-per-job" not in log_of(failed)


def test_an_extensions_requirements_are_resolved_before_it_compiles(engine, first, arguments, tmp_path):
    source = shutil.copytree(HERE / "small_extension", tmp_path / "ops")
    script = (source / "setup.py").read_text()
    (source / "setup.py").write_text(script.replace('["torch"]', '["torch", "six>" + str(99)]'))
    failed = engine.gpuimg(*arguments("--extension", source))
    assert "failed at [metadata-preflight " in failed.stderr, failed.stderr
    assert "six>99" in failed.stderr
    assert "pip wheel" not in log_of(failed)


def test_an_extension_comes_from_a_private_index_that_pips_settings_name(engine, first, arguments, pip_conf, tmp_path):
    """Its wheel then links a library that the image lacks, which the last check must find, and not lose the wheels."""
    source = shutil.copytree(HERE / "small_extension", tmp_path / "small_extension-1.0")
    absent = """
    subprocess.run("gcc -shared -x c /dev/null -o /tmp/libabsent.so".split(), check=True)
    subprocess.run("gcc -shared -Wl,--no-as-needed -L/tmp -labsent -o small_extension/more.so".split(), check=True)
"""
    script = (source / "setup.py").read_text()
    (source / "setup.py").write_text(script.replace("\n\nsetup(", f"{absent}\nsetup("))
    archive = shutil.make_archive(source, "gztar", tmp_path, source.name)
    with zipfile.ZipFile(tmp_path / "private_only-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("private_only-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: private-only\nVersion: 1\n")
        wheel.writestr("private_only-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr("private_only-1.dist-info/RECORD", "")

    with package_index(tmp_path / "index", [Path(archive), Path(wheel.filename)], needs_login=True) as url:
        pip_conf.write_text(f"[global]\nextra-index-url = {url.replace('//', f'//{USER}:{PASSWORD}@')}\n")
        failed = engine.gpuimg(*arguments("--extension", "small-extension==1.0", "--pip", "private-only"))
        pip_conf.write_text("")

    assert "> error: small_extension/more.so needs libabsent.so, which the image lacks" in failed.stderr, failed.stderr
    assert "+ private-only==1" in log_of(failed)
    assert PASSWORD not in log_of(failed)
    kept = Path(re.search(r"--wheels (\S+)", failed.stderr)[1])
    assert sorted(wheel.name.split("-")[0] for wheel in kept.iterdir()) == ["small_extension", "torch"]


def test_an_image_with_other_kernels_than_it_claims_is_kept_under_another_name(engine, first, arguments, tmp_path):
    source = shutil.copytree(HERE / "small_torch", tmp_path / "source")
    cmake = (source / "CMakeLists.txt").read_text()
    (source / "CMakeLists.txt").write_text(cmake.replace("compute_${code},code=sm_${code}", "compute_90,code=sm_90"))
    failed = engine.gpuimg(*arguments("--tag", "wrong", archs="8.0", source=source))
    assert "does not serve 8.0" in failed.stderr, failed.stderr
    assert not engine.docker("images", "--quiet", "wrong")
    engine.docker("rmi", re.search(r"kept as (\S+)\.", failed.stderr)[1])


def test_a_failed_export_of_the_cache_leaves_the_image_tagged(engine, first, arguments):
    failed = engine.gpuimg(*arguments("--tag", "kept", "--cache-to", "type=local,dest=/proc/nowhere"))
    assert (failed.returncode, "verified and kept as kept" in failed.stderr) == (1, True), failed.stderr
    assert engine.docker("images", "--quiet", "kept")
