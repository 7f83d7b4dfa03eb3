"""Fitting llama.cpp and SGLang to their GPUs and models."""

import ast
import json
import re
import subprocess
import sys
import zipfile

import pytest

from gpuimg.profiles import load_profile
from gpuimg.workload import preflight
from gpuimg.workload.apps.parallel import PIPELINE, TENSOR
from gpuimg.workload.flags import flags_in
from gpuimg.workload.options import Options
from tests.lab.wheels import lone_wheel
from tests.run.conftest import planned_workload
from tests.run.test_vllm import SMOL, VLLM, cards, found

LLAMA, SGLANG = load_profile("llama.cpp"), load_profile("sglang")


def test_llama_cpp_is_given_its_model_and_each_gpu(tmp_path):
    named = planned_workload(LLAMA, cards(2), Options(model="org/model-GGUF:Q4_K_M"))
    assert (named.name, named.args[:2]) == ("llama-cpp", ("--hf-repo", "org/model-GGUF:Q4_K_M"))
    assert flags_in(named.args)["--device"] == "CUDA0,CUDA1"
    (tmp_path / "a.gguf").touch()
    local = planned_workload(LLAMA, cards(), Options(model=str(tmp_path / "a.gguf"), args=("-dev", "CUDA0")))
    assert (local.args[:2], "--device" in local.args) == (("--model", "/models/a.gguf"), False)
    assert flags_in(planned_workload(LLAMA, [], Options()).args)["--device"] == "none"


@pytest.mark.parametrize("model", ["a.gguf", "./a-00001-of-00002.gguf"])
def test_a_file_that_llama_cpp_would_not_get_is_refused(tmp_path, model):
    (tmp_path / model).touch()
    workload = planned_workload(LLAMA, cards(), Options(model=model, folder=tmp_path))
    assert found(workload) == {"llama-cpp-model": "error"}


@pytest.mark.parametrize(
    ("arch", "driver", "findings"),
    [
        ("8.6", "580.65.06", {}),
        ("8.6", "535.54.03", {"driver-old": "warning"}),
        ("6.1", "580.65.06", {"llama-cpp-ptx": "info"}),
        ("6.1", "535.54.03", {"driver-old": "warning", "driver-too-old": "error"}),
    ],
)
def test_a_card_for_which_llama_cpp_has_only_ptx_is_pointed_to_the_build(arch, driver, findings):
    workload = planned_workload(LLAMA, cards(1, arch, driver), Options())
    assert found(workload) == findings
    assert ("gpuimg build llama.cpp --archs 6.1" in str(preflight.check(workload))) == (arch == "6.1")


@pytest.mark.parametrize("profile", [VLLM, SGLANG])
def test_an_old_card_is_pointed_to_llama_cpp(profile):
    [refusal] = [it for it in preflight.check(planned_workload(profile, cards(1, "6.1"), Options())) if it.fix]
    assert (refusal.severity, "llama.cpp" in refusal.fix) == ("error", True)


@pytest.mark.parametrize(
    ("given", "sizes"), [((), {TENSOR: "3", PIPELINE: "2"}), (("--tp", "6"), {}), (("--dp-size=6",), {})]
)
def test_sglang_is_split_over_its_gpus_unless_the_user_does_that(tmp_path, given, sizes):
    (tmp_path / "config.json").write_text(json.dumps(SMOL))
    flags = flags_in(planned_workload(SGLANG, cards(6), Options(model=str(tmp_path), args=given)).args)
    assert {flag: value for flag, value in flags.items() if flag in (TENSOR, PIPELINE)} == sizes


@pytest.mark.acceptance
@pytest.mark.parametrize("version", [re.search(r":v([\d.]+)", image.name)[1] for image in SGLANG.images])
def test_sglang_has_every_flag_and_path_in_each_release(version):
    with zipfile.ZipFile(lone_wheel("sglang", version)) as wheel:
        wanted = r"sglang/(srt/(server_args|arg_groups/.*|entrypoints/http_server)|cli/main)\.py|.*/entry_points.txt"
        source = {name: wheel.read(name).decode() for name in wheel.namelist() if re.fullmatch(wanted, name)}
    declared = set()
    for text in (text for name, text in source.items() if "_args" in name or "arg_groups" in name):
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.AnnAssign) and isinstance(node.target, ast.Name):
                declared.add(f"--{node.target.id.replace('_', '-')}")  # Each field of its settings is a flag.
            elif isinstance(node, ast.keyword) and node.arg == "aliases":
                declared.update(alias.value for alias in getattr(node.value, "elts", ()))
    used = flags_in(planned_workload(SGLANG, cards(6), Options(model="unknown")).args).keys()
    assert {TENSOR, PIPELINE, "--model-path", "--host", "--port"} <= used
    assert {*used, *SGLANG.device_flags, *SGLANG.secret_flags} - declared == {"-c"}  # That one is Python's.
    assert any("sglang = sglang.cli.main:main" in text for text in source.values())
    assert re.search(r'add_parser\(\s*"serve"', source["sglang/cli/main.py"])
    assert f'@app.get("{SGLANG.health.path}")' in source["sglang/srt/entrypoints/http_server.py"]


# In place of the server, which needs a GPU. It logs its settings as the releases before 1.0 do.
SGLANG_SERVE = """
import json, logging, pathlib
def serve(_, words):
    logging.getLogger("sglang.srt.entrypoints.engine").warning(f"server_args={dict(api_key=words)}")
    print(json.dumps([words, pathlib.Path("/proc/self/cmdline").read_text()]))
"""


@pytest.mark.parametrize("version", [re.search(r":v([\d.]+)", image.name)[1] for image in SGLANG.images])
@pytest.mark.acceptance
def test_sglang_gets_its_keys_and_no_process_list_or_log_shows_them(tmp_path, version):
    with zipfile.ZipFile(lone_wheel("sglang", version)) as wheel:
        wheel.extract("sglang/cli/main.py", tmp_path)
        assert "logger = logging.getLogger(__name__)" in wheel.read("sglang/srt/entrypoints/engine.py").decode()
    (tmp_path / "sglang/cli/serve.py").write_text(SGLANG_SERVE)
    (tmp_path / "sglang/cli/utils.py").write_text("get_git_commit_hash = None")
    (tmp_path / "sglang/version.py").write_text("__version__ = None")
    args = planned_workload(SGLANG, cards(), Options(model="unknown")).args

    def serve(**env):
        command = [sys.executable, *args[1:]]
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, check=True)
        return *json.loads(done.stdout), done.stderr

    words, listed, log = serve(SGLANG_API_KEY="-hush one", SGLANG_ADMIN_API_KEY="hush-two")
    assert words == [*args[4:], "--api-key=-hush one", "--admin-api-key=hush-two"]
    assert "hush" not in listed + log
    words, _, log = serve(SGLANG_API_KEY="")
    assert (words, "server_args" in log) == ([*args[4:]], True)
