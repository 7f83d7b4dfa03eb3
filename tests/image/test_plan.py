import json
import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpuimg
from gpuimg.cuda.toolkits import known_archs, toolkits
from tests.lab.programs import ROOT

INVENTORY = ROOT / "examples/inventory.json"


@pytest.fixture
def planned(cli):
    def planned(options):
        done = cli("build", "--dry-run", "--json", *shlex.split(options))
        assert done.code == 0, done.err
        return json.loads(done.out)

    return planned


def inventory(folder, name, card, arch, driver):
    uuid = f"GPU-{name * 8}-0000-0000-0000-000000000000"
    (folder / name).write_text(f"uuid, name, compute_cap, driver_version\n{uuid}, {card}, {arch}, {driver}\n")
    return folder / name


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--archs 8.0,8.6", "source 2.16.0 13.2 595"),
        ("--archs 6.1", "source 2.14.1 12.6 560"),
        ("--archs 6.1 --torch 2.16", "source 2.16.0 12.9 575"),
        ("--archs 7.0,12.0 --cuda 12.9", "source 2.11.0 12.9 575"),
        ("--archs 12.0 --driver 580", "source 2.16.0 13.2 580"),
        ("--archs 12.0+PTX --driver 590", "source 2.16.0 13.2 580"),
        ("--archs 12.0 --torch 2.9", "source 2.9.1 13.2 595"),
        ("--archs 12.0 --driver 570 --method auto", "wheel 2.11.0 12.8 570"),
        ("--archs 12.0 --driver 580 --method auto --extension flash-attn", "wheel 2.14.1 13.0 580"),
        ("ollama --archs 12.0 --driver 580", "source None 13.2 580"),
        ("--archs 7.0,12.0 --method auto", "wheel 2.10.0 12.8 570"),
        ("--archs 8.6+PTX --method auto", "source 2.16.0 13.2 595"),
        ("--archs 8.6 --method auto --lean", "source 2.16.0 13.2 595"),
        ("--archs 8.6 --driver 580.95.05", "source 2.14.1 13.0 580"),
        ("--archs 8.6 --driver 535", "source 2.7.1 11.8 520"),
        ("--archs 8.6 --driver 550", "source 2.6.0 12.4 550"),
        ("--archs 8.6 --driver 550 --without optional-libraries", "source 2.7.1 11.8 520"),
        ("--archs 8.7;10.1+PTX --cuda 12.8", "source 2.8.0 12.8 570"),
        ("--archs 7.2 --platform arm64 --cuda 11.8 --base-image l4t --devel-image l4t", "source 2.8.0 11.8 520"),
        ("--archs 8.9 --method wheel --torch v2.14.1", "wheel 2.14.1 13.0 580"),
        ("--archs 8.6 --cuda cu128", "source 2.11.0 12.8 570"),
        ("--archs 8.6 --python 3.10", "source 2.14.1 13.2 595"),
        ("--archs 10.7", "source 2.15.0 13.4 615"),
        ("--archs 3.7", "source 2.7.1 11.8 520"),
        ("--archs 8.7 --platform linux/arm64 --method auto", "wheel 2.16.0 13.2 595"),
        ("--archs 7.5 --platform arm64 --method auto", "source 2.16.0 13.2 595"),
        ("vllm --archs 9.0a", "source 2.14.0 13.2 595"),
        ("ollama --archs 6.1 --method auto", "source None 12.8 570"),
        ("ollama --archs 8.6", "source None 13.0 580"),
        ("comfyui --archs p40 --method wheel", "wheel 2.14.1 12.6 560"),
    ],
)
def test_the_newest_working_combination_is_chosen(planned, options, expected):
    plan = planned(options)
    assert " ".join(str(plan[key]) for key in ("method", "torch", "cuda", "min_driver")) == expected


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ("--archs 6.1 --cuda 13.0", ["arch 6.1 needs CUDA 12.9 or older", "Use --cuda 12.6"]),
        ("--archs 12.0 --driver 550", ["arch 12.0 needs CUDA 12.8 or newer", "Update the driver to 580"]),
        (
            "--archs 12.0 --driver 570",
            ["miscompile", "driver to 580", "--method wheel", "risk: --cuda 12.8"],
        ),
        ("--archs 12.0 --driver 570 --method wheel --extension flash-attn", ["miscompile", "--cuda 12.8"]),
        ("--archs 7.0,12.0", ["miscompile", "--archs 7.0 and --archs 12.0", "--cuda 12.9"]),
        ("--archs 8.6+PTX,12.0 --driver 580", ["miscompile", "driver to 595", "--cuda 13.0"]),
        ("--archs 12.0 --torch 2.4", ["arch 12.0 needs", "Use --torch 2.16.0"]),
        ("--archs 3.7,8.6,12.0", ["arch 3.7 needs CUDA 11.8", "--archs 3.7 and --archs 8.6,12.0"]),
        ("--archs 6.1 --method wheel --torch 2.16", ["No official wheel", "--torch 2.14.1", "--method source"]),
        ("--archs 8.6+PTX --method wheel", ["cannot give +PTX"]),
        ("--archs 8.6 --torch 2.16 --python 3.10", ["Python 3.10 needs torch 2.14.1 or older", "--python 3.12"]),
        ("--archs 8.6 --cuda 12.7", ["CUDA 12.7", "12.6, 12.8"]),
        ("--archs 8.6 --torch 1.12", ["torch 1.12", "1.13, 2.0"]),
        ("--archs 8.6 --torch 1.13", ["torch 1.13", "--method wheel"]),
        ("--archs 8.6 --torch latest", ["--torch 'latest'"]),
        ("--archs 13.0", ["newer than gpuimg's tables"]),
        ("vllm --archs 6.1", ["arch 6.1", "vllm drops all archs but"]),
        ("vllm --archs 12.1", ["--archs 12.0"]),
        ("vllm --archs 8.6+PTX", ["would drop the +PTX"]),
        ("ollama --archs 8.6 --torch 2.14", ["does not use torch"]),
        ("--archs 6.1 --with flash-attention", ["needs arch 8.0"]),
        ("--archs 6.1 --extension flash-attn", ["needs arch 8.0"]),
        ("--archs 11.0 --extension flash-attn", ["needs arch 8.0 or 9.0 or 10.0 or 12.0"]),
        ("--archs 5.3 --platform arm64", ["Jetson (5.3)", "--base-image and --devel-image"]),
        ("--archs 8.7 --platform arm64 --driver 540", ["Jetson (8.7)", "needs CUDA 13.2 or newer", "JetPack 6"]),
        ("--archs 8.6 --with nccl --without distributed", ["contradicts"]),
        ("--archs 8.6 --without cudn", ["'cudn'", "cudnn"]),
        ("--archs 8.6 --push", ["--tag"]),
        ("--archs 8.6 --tag My/Image:x", ["small letters"]),
        ("--archs 8.6 --platform linux/s390x", ["linux/arm64"]),
        ("", ["Cannot tell which archs", "--archs"]),
    ],
)
def test_an_impossible_request_names_the_clash_and_a_way_out(cli, options, said):
    done = cli("build", "--dry-run", *shlex.split(options))
    assert (done.code, done.out) == (2, "")
    assert [words for words in said if words not in done.err] == [], done.err


@given(
    st.sets(st.sampled_from(sorted(known_archs())), min_size=1, max_size=3),
    st.none() | st.sampled_from([str(toolkit.driver) for toolkit in toolkits()]),
    st.sampled_from(["source", "auto", "wheel"]),
)
def test_a_plan_never_exceeds_the_driver_or_the_toolkit(archs, driver, method):
    try:
        plan = gpuimg.plan(",".join(map(str, archs)), driver=driver, method=method)
    except gpuimg.InputError as error:
        assert error.fix  # noqa: PT017
        return
    assert driver is None or int(plan.min_driver) <= int(driver)
    if plan.method == "source":
        assert archs <= plan.toolkit.archs
        assert plan.compiler.is_mended or not plan.compiler.miscompiled(plan.request.archs)
    assert f"ARG TORCH_CUDA_ARCH_LIST={plan.archs}\n" in gpuimg.render(plan).replace('"', "")


@pytest.mark.parametrize(
    ("options", "warning", "quiet_with"),
    [
        ("--archs gh200", "GH200s come only in Arm machines", "--platform arm64"),
        ("--archs 'NVIDIA GB200',a100", "GB200s come only in Arm machines", "--platform arm64"),
        ("--archs 12.0 --cuda 13.0", "nvcc can miscompile nested divergent branches for arch 12.0", "--method wheel"),
        ("ollama --archs 12.0 --cuda 13.0", "--cuda 13.2 is mended", None),
        ("--archs 9.0,11.0 --extension flash-attn", "flash-attn has no kernels for arch 11.0", None),
        ("ollama --archs 8.9+PTX", "even with +PTX", None),
    ],
)
def test_a_plan_warns_of_what_will_not_work(planned, options, warning, quiet_with):
    assert [it for it in planned(options)["warnings"] if warning in it]
    assert planned(f"{options} {quiet_with}" if quiet_with else "--archs h100 --extension flash-attn")["warnings"] == []


@pytest.mark.parametrize(
    ("options", "linked"),
    [
        ("--archs 8.0,8.6", "MKL 2024.2.0, cuDNN 9.28.1.4, NCCL 2.32.3, cuSPARSELt 0.8.1, NVSHMEM 3.8.0"),
        ("--archs 6.1 --torch 2.16", "MKL 2024.2.0, cuDNN 9.10.2.21, NCCL 2.29.3"),
        ("--archs 7.0 --torch 2.11 --cuda 12.8", "MKL 2024.2.0, cuDNN 9.10.2.21, NCCL 2.28.9, NVSHMEM 3.4.5"),
        ("--archs 10.0 --torch 2.6 --cuda 12.8", "MKL 2024.2.0, cuDNN 9.7.1.26, NCCL 2.26.2, cuSPARSELt 0.6.3"),
        ("--archs 9.0 --platform arm64 --without distributed", "cuDNN 9.28.1.4, cuSPARSELt 0.8.1"),
        ("--archs 3.7", "MKL 2024.2.0, NCCL 2.21.5"),
        ("--archs 8.6 --lean --with mkl", "MKL 2024.2.0"),
        ("--archs 8.6 --lean --with mkl --build-var BLAS=OpenBLAS", None),
        ("--archs 8.6 --method wheel", None),
        ("--archs 8.7 --platform arm64 --cuda 12.6 --base-image l4t --devel-image l4t", None),
    ],
)
def test_a_compiled_torch_gets_the_official_libraries_that_it_can_use(planned, options, linked):
    said = [it.partition(" it links ")[2] for it in planned(options)["reasons"] if " it links " in it]
    assert said == ([f"{linked}."] if linked else [])


def test_what_cannot_be_had_is_named_with_the_calls_that_will_raise(planned):
    def lacking(options):
        return " ".join(it for it in planned(options)["reasons"] if "will raise" in it)

    assert "torch.linalg.eig," in lacking("--archs 8.6 --torch 2.9")
    assert "torch.linalg.eig," not in lacking("--archs 8.6 --torch 2.10")
    assert "torch.linalg.ldl_factor" in lacking("--archs 8.6 --torch 2.15")
    assert lacking("--archs 8.6 --torch 2.16") == lacking("--archs 6.1 --torch 2.16") == ""
    assert "to_sparse_semi_structured" in lacking("--archs 8.6 --cuda 11.8")
    assert "to_sparse_semi_structured" not in lacking("--archs 8.6")
    assert lacking("--archs 9.0 --platform arm64") == ""


@pytest.mark.parametrize(
    ("options", "has_gap"),
    [
        ("--archs 7.5,8.6 --torch 2.14 --method wheel", True),
        ("--archs t4 --torch 2.15 --method auto", True),
        ("--archs 7.5 --torch 2.14", True),  # The plan of a source build recommends the wheel.
        ("--archs 8.6 --torch 2.14 --method wheel", False),
        ("--archs 7.5 --torch 2.14 --method wheel --cuda 12.6", False),
        ("--archs 7.5 --torch 2.16 --method wheel", False),
    ],
)
def test_an_official_wheel_is_named_with_its_gap(planned, options, has_gap):
    assert ("MAGMA has no code for 7.5," in " ".join(planned(options)["reasons"])) == has_gap


def test_a_projects_own_toolkit_keeps_its_warning(planned, tmp_path):
    (tmp_path / "requirements.txt").write_text("torch==2.9.1+cu128\nflash-attn\n")
    plan = planned(f"{tmp_path} --archs 12.0")
    assert (plan["cuda"], "miscompile" in " ".join(plan["warnings"])) == ("12.8", True)

    (tmp_path / "requirements.txt").write_text("torch==2.9.1\nflash-attn\n")
    plan = planned(f"{tmp_path} --archs 12.0")
    assert (plan["method"], plan["cuda"], plan["warnings"]) == ("wheel", "13.0", [])


def test_an_inventory_of_arm_machines_is_not_planned_for_amd64_in_silence(planned, tmp_path):
    saved = inventory(tmp_path, "a", "NVIDIA GH200 480GB", "9.0", "595.45.04")
    assert "--platform linux/arm64" in planned(f"--inventory {saved} --platform amd64")["warnings"][0]


def test_ollama_is_compiled_for_each_card_that_the_archs_cover(planned):
    assert [planned(f"ollama --archs {archs}")["archs"] for archs in ("6.0", "8.6", "8.9")] == [
        "6.0;6.1",
        "8.6;8.9",
        "8.9",
    ]


def test_versions_newer_than_the_tables_are_allowed_with_a_warning(planned):
    plan = planned("--archs 13.0,9.0 --torch 2.30 --cuda 14.0")
    assert (plan["torch"], plan["cuda"]) == ("2.30.0", "14.0")
    assert sum("newer than gpuimg's tables" in warning for warning in plan["warnings"]) == 2


def test_the_wheel_is_mentioned_only_where_it_would_do(planned):
    assert "--method wheel" in planned("--archs 8.6")["reasons"][-1]
    assert "--method wheel" not in " ".join(planned("--archs 6.1 --torch 2.16")["reasons"])


def test_archs_come_from_the_option_then_the_variable_then_the_inventory(planned, monkeypatch):
    monkeypatch.setenv("GPUIMG_INVENTORY", str(INVENTORY))
    assert "6.1" in planned("")["archs"]
    monkeypatch.setenv("TORCH_CUDA_ARCH_LIST", "75 80")
    assert planned("")["archs"] == "7.5;8.0"
    assert planned("--archs ada")["archs"] == "8.9"


def test_the_driver_counts_only_for_the_machines_own_gpus(cli, planned, tmp_path, monkeypatch):
    monkeypatch.setenv("GPUIMG_INVENTORY", str(inventory(tmp_path, "a", "RTX 3090", "8.6", "570.86.10")))
    assert planned("--archs 8.0")["cuda"] == "12.6"
    assert planned("--archs 8.0 --driver any")["cuda"] == "13.2"
    assert planned("--archs 9.0")["cuda"] == "13.2"
    assert "on CUDA 12.6" in cli("render", "--archs", "8.6").out
    assert "on CUDA 12.6" in cli("render", "--archs", "native").out
    monkeypatch.delenv("GPUIMG_INVENTORY")
    assert cli("render").code == 2


def test_a_fleet_that_one_image_cannot_serve_is_split(cli, tmp_path):
    old = inventory(tmp_path, "a", "Tesla P40", "6.1", "535.104.05")
    new = inventory(tmp_path, "b", "RTX 5090", "12.0", "595.45.04")
    done = cli("build", "--dry-run", "--archs", "native", "--inventory", old, "--inventory", new)
    assert done.code == 2
    assert "--archs 6.1 --driver 535.104.05" in done.err
    assert "--archs 12.0 --driver 595.45.04" in done.err


def test_a_workloads_file_gives_one_build_for_each_image(planned, tmp_path):
    (tmp_path / "gpuimg.yaml").write_text(
        "version: 1\nworkloads:\n"
        "  art: {profile: comfyui, gpus: [GPU-3a23]}\n"
        "  chat: {profile: ollama, gpus: [GPU-91c7]}\n"
        "  own: {profile: torch, gpus: [none], image: example.com/own}\n"
    )
    builds = planned(f"-f {tmp_path}/gpuimg.yaml --inventory {INVENTORY} --method auto")["builds"]
    assert [(build["archs"], build["method"]) for build in builds] == [("8.6", "wheel"), ("6.1", "source")]


def test_without_an_engine_the_context_is_written_and_its_command_printed(cli):
    done = cli("build", "--archs", "8.6")
    assert (done.code, done.out) == (1, "")
    command = shlex.split(done.err.splitlines()[-1])
    assert command[:3] == ["docker", "buildx", "build"]
    with open(f"{command[-1]}/Dockerfile") as written:  # noqa: PTH123
        assert written.read() == cli("render", "--archs", "8.6").out
