"""Requirements files: their pins choose the plan, and nothing in them replaces torch or its libraries."""

import json
import re

import pytest

TORCH_INDEX = "https://download.pytorch.org/whl"


@pytest.fixture
def ask(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def ask(command, text, *options, archs="8.6"):
        (tmp_path / "r.txt").write_text(f"six\n{text}\n")
        return cli(command, "--archs", archs, "--driver", "any", "--requirements", "r.txt", *options)

    return ask


@pytest.fixture
def plan(ask):
    def plan(text, *options, **more):
        done = ask("build", text, "--method", "auto", "--dry-run", "--json", *options, **more)
        assert done.code == 0, done.err
        return json.loads(done.out)

    return plan


@pytest.fixture
def render(ask):
    def render(text, *options):
        done = ask("render", text, *options)
        assert done.code == 0, done.err
        return done.out

    return render


@pytest.fixture
def _repositories_are_plain(monkeypatch):
    monkeypatch.setattr("gpuimg.image.plan.extensions.needs_compiling", lambda _: False)


def installed(dockerfile):
    return re.search(r"/opt/venv/requirements.txt\n(.*?)\nEOF", dockerfile, re.DOTALL)[1].splitlines()


@pytest.mark.parametrize(
    ("text", "torch", "cuda"),
    [
        ("torch==2.9.1", "2.9.1", "12.8"),
        ("Torch>=2.5,<2.8  # for now", "2.7.1", "12.6"),
        ("torch~=2.6.0", "2.6.0", "12.4"),
        ("torch==2.7.0+cu128", "2.7.0", "12.8"),
        ("torch==2.5.1+cu121 \\\n  --hash=sha256:ab", "2.5.1", "12.1"),
        (f"--index-url {TORCH_INDEX}/cu128\ntorch==2.7.0", "2.7.0", "12.8"),
        (f"--extra-index-url {TORCH_INDEX}/cu118\ntorch", "2.7.1", "11.8"),
        (f"--extra-index-url {TORCH_INDEX}/cu121\ntorch==2.6.0", "2.6.0", "12.4"),  # That index lacks it.
        (f"torch @ {TORCH_INDEX}/cu121/torch-2.4.1%2Bcu121-cp310-cp310-linux_x86_64.whl", "2.4.1", "12.1"),
        ("torchvision==0.20.1", "2.5.1", "12.4"),
        ("torchaudio==2.7.0+cu118", "2.7.0", "11.8"),
        ("torchcodec==0.1", "2.5.1", "12.4"),
        ("xformers==0.0.29.post3", "2.6.0", "12.4"),
        ("torch==2.2.2; sys_platform == 'darwin'\ntorch==2.8.0; sys_platform == 'linux'", "2.8.0", "12.8"),
        ("torch==2.6.0; platform_machine == 'aarch64'\ntorch==2.8.0; platform_machine == 'x86_64'", "2.8.0", "12.8"),
        ("torch==1.13.1; python_version < '3.9'\ntorch==2.8.0; python_version >= '3.9'", "2.8.0", "12.8"),
        ("torch==2.9.7", "2.9.7", "12.8"),  # newer than the tables
    ],
)
def test_pins_choose_the_plan(plan, text, torch, cuda):
    planned = plan(text)
    assert (planned["torch"], planned["cuda"], planned["method"]) == (torch, cuda, "wheel")


def test_the_plan_says_which_line_it_follows(plan):
    assert "The plan follows torch==2.9.1 (line 2 of r.txt)." in plan("torch==2.9.1")["reasons"]


def test_a_constraint_chooses_torch_and_installs_nothing(plan, render, tmp_path):
    (tmp_path / "c.txt").write_text("torch==2.8.0\ntorchvision==0.23.0\nidna<3\n")
    assert plan("-c c.txt")["torch"] == "2.8.0"
    dockerfile = render("-c c.txt", "--method", "wheel")
    assert (installed(dockerfile), "torchvision" in dockerfile) == (["six"], False)
    assert "/opt/venv/limits.txt\nidna<3\n" in dockerfile


def test_a_pinned_wheel_that_lacks_the_arch_is_compiled_at_that_release(plan):
    planned = plan("torch==2.9.1+cu128", archs="p40")
    assert (planned["method"], planned["torch"], planned["cuda"]) == ("source", "2.9.1", "12.8")
    assert plan("torch==2.9.1+cu130", archs="p40")["cuda"].startswith("12.")


def test_the_cuda_option_wins_over_a_pins_ending(plan):
    assert plan("torch==2.9.1+cu128", "--cuda", "12.6")["cuda"] == "12.6"


@pytest.mark.parametrize(
    ("text", "options", "said"),
    [
        ("torch==1.12.1", (), "The oldest that gpuimg supports is torch 1.13.0. Change line 2 of r.txt."),
        ("torch==2.1.2", (), "Take its official wheel: --method wheel"),
        ("torchvision<0.14", (), "The oldest that gpuimg supports is torchvision 0.14.0."),
        ("xformers==0.0.22", (), "xformers==0.0.22 (line 2 of r.txt)"),
        (
            "torch==2.9.1\nxformers==0.0.30",
            (),
            "Change line 2 of r.txt: torch 2.7.0 would fit.",
        ),
        ("torch==2.9.1\ntorchvision==0.20.1", (), "Change line 3 of r.txt: torchvision 0.24.1 would fit."),
        ("torch==2.9.1+cu130", ("--driver", "570"), "CUDA 13.0 of torch==2.9.1+cu130 (line 2 of r.txt)"),
        ("torch==2.9.1+cpu", (), "(line 2 of r.txt) asks for the cpu build"),
        ("", ("--pip", "torch==2.5.1", "--torch", "2.14"), "torch==2.5.1 (--pip)"),
        ("numpy=1.26.4=py312_0", (), "Line 2 of r.txt"),
        ("numpy   2.1.0", (), "is not a Python package: numpy   2.1.0"),
        ("pip install numpy", (), "is not a Python package"),
        ("idna @ file:///home/conda/idna_1/work", (), "(line 2 of r.txt) names a local path"),
        ("-e .", (), "gpuimg build ."),
    ],
)
def test_a_refusal_names_the_line(cli, tmp_path, monkeypatch, text, options, said):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "r.txt").write_text(f"six\n{text}\n")
    done = cli("render", "--archs", "8.6", "--requirements", "r.txt", *options)
    assert (done.code, said in done.err) == (2, True), done.err


@pytest.mark.parametrize(
    "text",
    [
        "torchmetrics==1.0",
        "nvidia-ml-py==12.560.30",
        "nvidia-cudnn-frontend==1.9.0",
        "xformers==9.0",
        "idna==3.10 \\\n--hash=sha256:ab \\\n--hash=sha256:cd",
        "idna \\\n>=3",
        "idna[all]>=3  # not @ file:///here",
        "idna==${IDNA}",
        "--extra-index-url https://example.com/simple",
        "git+https://example.com/a.git@v1#egg=a",
        "flash-attn @ https://example.com/flash_attn-2.8.3-cp312-cp312-linux_x86_64.whl",
    ],
)
@pytest.mark.usefixtures("_repositories_are_plain")
def test_any_other_line_is_passed_on(render, text):
    assert installed(render(text)) == ["six", text.replace("\\\n", "")]


@pytest.mark.parametrize("method", ["wheel", "source"])
def test_a_freeze_replaces_neither_torch_nor_its_libraries(render, plan, method):
    freeze = f"""--extra-index-url {TORCH_INDEX}/cu121
nvidia-cudnn-cu12==8.9.2.26
nvidia_nccl_cu12==2.18.1
torch==2.4.1+cu121
torchvision==0.19.1+cu121
triton==2.1.0"""
    assert installed(render(freeze, "--method", method)) == ["six"]
    assert any(
        "leaves out nvidia-cudnn-cu12==8.9.2.26 (line 3 of r.txt) and 2 more" in it for it in plan(freeze)["reasons"]
    )


def test_torchcodec_follows_torch_although_it_requires_none(render):
    assert "'torchcodec<=0.7.0'" in render("torch==2.8.0\ntorchcodec", "--method", "wheel")
    assert "\ntorchcodec==0.7.0\n" in render("torch==2.5.1\ntorchcodec==0.1", "--method", "wheel", "--torch", "2.8")


def test_a_companion_keeps_its_pinned_release(render):
    assert "--hold torchvision==0.29.2" in render("torch==2.14.1\ntorchvision==0.29.2", "--method", "wheel")
    assert "--hold torchvision==0.29.1" in render("torch==2.14.1\ntorchvision", "--method", "wheel")


@pytest.mark.parametrize(
    ("text", "options", "fetched"),
    [
        ("flash_attn==2.8.3", (), "flash-attn==2.8.3"),
        ("git+https://example.com/a/detectron2.git@v1", (), "git+https://example.com/a/detectron2.git@v1"),
        ("my_ops<2", ("--extension", "my-ops"), "'my-ops<2'"),
    ],
)
def test_a_requirement_that_comes_as_source_is_compiled_at_its_pin(render, text, options, fetched):
    dockerfile = render(text, "--method", "wheel", *options)
    assert f"/fetch_source.sh {fetched}\n" in dockerfile
    assert installed(dockerfile) == ["six"]


def test_one_for_another_system_is_not_compiled(render):
    assert "DEVEL_IMAGE" not in render("flash_attn; sys_platform == 'win32'", "--method", "wheel")


@pytest.mark.usefixtures("_repositories_are_plain")
def test_a_git_requirement_brings_git(render):
    def installs_git(text):
        return bool(re.search(r"^ +git \\$", render(text, "--method", "wheel"), re.MULTILINE))

    assert (installs_git("-e git+https://example.com/a.git#egg=a"), installs_git("idna")) == (True, False)
