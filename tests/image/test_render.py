import re
import subprocess
import sys
from pathlib import Path

import pytest

from scripts.generate_dockerfiles import FOLDER, generated
from tests.image.test_source_build import HERE

STAGE = re.compile(r"^FROM (\S+) AS (\S+)\n(.*?)(?=^FROM |\Z)", re.MULTILINE | re.DOTALL)
AWKWARD = "a \"b\" 'c' $HOME ${X} `id` \\n %s <<EOF # \\"


@pytest.fixture
def render(cli):
    def render(*options):
        done = cli("render", *options)
        assert done.code == 0, done.err
        return done.out

    return render


def test_the_generated_dockerfiles_are_current():
    written = {str(path.relative_to(FOLDER)): path.read_text() for path in FOLDER.glob("**/[!.]*.*")}
    assert written == generated(), "run `make generate`"


def test_hadolint_accepts_them_and_a_self_contained_one(render, tmp_path):
    (tmp_path / "requirements.txt").write_text("six\n")
    options = ("--archs", "8.6,10.0f", "--extension", "flash-attn", "--requirements", tmp_path / "requirements.txt")
    (tmp_path / "Dockerfile").write_text(render(*options))
    hadolint = [Path(sys.executable).with_name("hadolint"), "--config", FOLDER / ".hadolint.yaml"]
    files = [tmp_path / "Dockerfile", *FOLDER.glob("*.Dockerfile")]
    done = subprocess.run([*hadolint, *files], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout) == (0, "")


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.Dockerfile")), ids=lambda path: path.stem)
def test_the_arch_list_stands_once_and_at_the_top(path):
    first, *rest = (line for line in path.read_text().splitlines() if line and not line.startswith("#"))
    archs = re.fullmatch(r'ARG TORCH_CUDA_ARCH_LIST="?([^"]+)"?', first)[1].split(";")
    spellings = [spelling for arch in archs for spelling in (arch, f"sm_{arch.replace('.', '')}")]
    assert [line for line in rest if set(re.findall(r"[\w.]+", line)) & set(spellings)] == []


@pytest.mark.parametrize("profile", ["vllm", "comfyui", "ollama"])
def test_no_clone_depends_on_a_helper(render, profile):
    stages = {name: (parent, body) for parent, name, body in STAGE.findall(render(profile, "--archs", "8.6"))}
    clones = [name for name, (_, body) in stages.items() if "git fetch" in body]
    assert clones
    for name in clones:
        stage = name
        while stage in stages:
            stage, body = stages[stage]
            assert "from=" not in body


@pytest.mark.parametrize("method", ["wheel", "source"])
@pytest.mark.parametrize(
    "asked",
    [
        ["torch"],
        ["torch", "--extension", "flash-attn", "--pip", "six"],
        ["torch", "--extension", "https://example.com/ops.git", "--extension", HERE / "small_extension"],
        [HERE / "small_extension"],
        [HERE / "real_project"],
        ["vllm"],
        ["comfyui"],
    ],
)
def test_the_steps_come_first_and_each_script_before_its_use(render, asked, method):
    """The builder would take a stage that comes too late, or never, for an image to pull."""
    stages = STAGE.findall(render(*asked, "--archs", "8.6", "--method", method))
    names = [name for _, name, _ in stages]
    assert names[:2] == ["venv", "system"]
    assert len(set(names)) == len(names)
    for position, (_, _, body) in enumerate(stages):
        assert set(re.findall(r"from=([\w.-]+)[, ]", body)) <= set(names[:position])


def check(builder, busybox, dockerfile):
    for image in set(re.findall(r"docker\.io/\S+", dockerfile)):
        builder.docker("tag", busybox, image)
    return builder.docker("buildx", "build", "--check", "--file", "-", FOLDER, input=dockerfile)


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.Dockerfile")), ids=lambda path: path.stem)
def test_each_generated_dockerfile_passes_dockers_checks(builder, busybox, path):
    assert "no warnings found" in check(builder, busybox, path.read_text())


def test_so_does_one_with_every_option(builder, busybox, render, tmp_path, monkeypatch):
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", "https://me:secret@example.com/simple")
    (tmp_path / "requirements.txt").write_text("six\n")
    dockerfile = render(
        *("--archs", "8.6,10.0f", "--python", "3.13", "--debug", "--jobs", "3", "--apt", "ffmpeg,curl"),
        *("--extension", "flash-attn", "--extension", "https://example.com/a/My_Ops.git@v1", "--pip", "torchaudio"),
        *("--requirements", tmp_path / "requirements.txt", "--ca-bundle", tmp_path / "requirements.txt"),
        *("--secret", "PIP_EXTRA_INDEX_URL", "--index-url", "https://example.com/simple"),
    )
    assert "no warnings found" in check(builder, busybox, dockerfile)
    assert re.findall(r"AS (\S+)-build", dockerfile) == ["torch", "torchaudio", "flash-attn", "my-ops"]
    assert "secret@" not in dockerfile


def test_users_text_arrives_unchanged(builder, busybox, render, tmp_path):
    """The three places that hold it are lifted from the Dockerfile and built."""
    package, requirements = "six; platform_version != '$(id) \"x\" `id` <<A'", "EOF\nsix # $HOME `id` \\x\nEOF_"
    (tmp_path / "r.txt").write_text(requirements)
    dockerfile = render(
        "--archs", "8.6", "--build-var", f"ZZ={AWKWARD}", "--pip", package, "--requirements", tmp_path / "r.txt"
    )
    lifted = [
        f"FROM {busybox}",
        "ENV " + re.search(r"ZZ=.*", dockerfile)[0],
        re.search(r"COPY <<'(\w+)' /opt/venv/requirements.txt\n.*?\n\1\n", dockerfile, re.DOTALL)[0],
        "RUN printf '%s\\n' \"$ZZ\" " + re.search(r"'six; .*", dockerfile)[0] + " >/seen",
    ]
    builder.docker("buildx", "build", "--network=none", "--tag", "lifted", "-", input="\n".join(lifted))
    seen = builder.docker("run", "--rm", "--network=none", "lifted", "cat", "/seen", "/opt/venv/requirements.txt")
    assert seen == f"{AWKWARD}\n{package}\n{requirements}"


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--pip", "six\nRUN id"], "line break"),
        (["--pip", "--index-url=http://example.com"], "not a Python package"),
        (["--pip", "git+https://me:hunter2@example.com/a"], "--secret id=netrc"),
        (["--index-url", "https://hunter2@example.com/simple"], "--secret id=netrc"),
        (["--apt", "curl;id"], "not a system package"),
        (["--build-var", "HF_TOKEN=hunter2"], "--secret id=HF_TOKEN"),
        (["--build-var", "TORCH_CUDA_ARCH_LIST=9.0"], "--archs"),
        (["--build-var", "A=1\nRUN id"], "line break"),
        (["--secret", "TOKEN=hunter2"], "id=NAME,env=VARIABLE"),
        (["--secret", "id=UNSET_VARIABLE"], "not set"),
        (["--base-image", "a b"], "not the name of an image"),
        (["--source", HERE], "neither setup.py nor pyproject.toml"),
        (["--wheels", HERE], "no wheel"),
        (["--extension", "torch"], "--source"),
    ],
)
def test_what_cannot_stay_text_or_secret_is_refused(cli, options, said):
    done = cli("render", "--archs", "8.6", *options)
    assert (done.code, done.out, said in done.err, "hunter2" in done.err) == (2, "", True, False), done.err


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_requirements_read_the_same_however_they_were_saved(render, tmp_path, encoding):
    (tmp_path / "clean.txt").write_text("idna\nsix==1.17.0\n")
    (tmp_path / "more.txt").write_text("idna", encoding=encoding)
    (tmp_path / "saved.txt").write_text("-r more.txt\n\n six==1.17.0 \n", encoding=encoding, newline="\r\n")
    clean, saved = (render("--archs", "8.6", "--requirements", tmp_path / name) for name in ("clean.txt", "saved.txt"))
    assert saved == clean


def test_features_follow_the_archs_and_the_switches(render):
    def off(*options):
        return set(re.findall(r"USE_(\w+)=0", render(*options))) - {"ROCM", "XPU"}

    assert off("--archs", "8.6") == set()
    assert off("--archs", "7.5") == {"FLASH_ATTENTION"}
    assert off("--archs", "8.6", "--without", "distributed") == {"DISTRIBUTED", "NCCL"}
    assert off("--archs", "8.6", "--lean") - off("--archs", "8.6", "--lean", "--with", "nccl") == {
        "DISTRIBUTED",
        "NCCL",
    }
    assert "'triton~=" in render("--archs", "7.5")
    assert "'triton~=" not in render("--archs", "6.1")


@pytest.mark.parametrize(
    ("options", "is_off"),
    [
        ("--archs 6.1 --pip openai-whisper", True),
        ("--archs 8.6 --lean", True),
        ("--archs 6.1,8.6 --method wheel", True),
        ("--archs 8.6", False),
        ("--archs 8.6 --method wheel", False),
    ],
)
def test_torch_sends_nothing_to_triton_where_that_cannot_compile(render, options, is_off):
    assert ("TORCH_DISABLE_NATIVE_JIT=1" in render(*options.split())) == is_off


@pytest.mark.parametrize(
    ("options", "has_them"),
    [
        ("--archs 9.0", True),
        ("--archs 8.6,10.0a --torch 2.15", True),
        ("--archs 8.6", False),
        ("--archs 9.0 --torch 2.14", False),
        ("--archs 9.0 --cuda 12.9", False),
        ("--archs 9.0 --without extra-kernels", False),
    ],
)
def test_the_extra_kernels_are_compiled_and_checked_where_the_wheel_has_them(render, options, has_them):
    dockerfile = render(*options.split())
    steps = ("nvidia-cutlass-dsl", "build_stage2.py --wheel", " --extra-kernels")
    assert [step in dockerfile for step in steps] == [has_them] * 3


@pytest.mark.parametrize(
    ("options", "asks_for"),
    [
        ("--extension flash-attn --method wheel", None),
        ("", "13.0"),
        ("ollama", "13.0"),
        ("vllm --method wheel", "13.0"),
    ],
)
def test_blackwell_gets_the_mended_compiler_on_an_older_driver(render, options, asks_for):
    dockerfile = render(*options.split(), "--archs", "12.0", "--driver", "580")
    assert re.findall(r"cuda:(\S+)-devel", dockerfile) == ["13.2.1"] * dockerfile.count("-devel-ubuntu")
    assert "cause: apt has no nvcc" in dockerfile
    assert re.findall(r'NVIDIA_REQUIRE_CUDA="cuda>=(.*)"', dockerfile) == ([asks_for] if asks_for else [])


def test_a_build_against_the_official_wheel_downloads_it_once(render):
    dockerfile = render("--archs", "8.6", "--method", "wheel", "--extension", "flash-attn")
    assert dockerfile.count("torch==2") == 1


def test_companions_come_from_the_same_place_as_torch(render):
    official = render("comfyui", "--archs", "6.1", "--method", "wheel")
    assert re.findall(r"\S+==[\d.]+", official) == ["torch==2.14.1", "torchvision==0.29.1"]
    elsewhere = [line.split()[-1] for line in official.splitlines() if "/uv/install " in line and "cu126" not in line]
    assert elsewhere == ["numpy", "/src/requirements.txt"]  # The last is ComfyUI's own list.
    assert "DEVEL_IMAGE" not in official
    assert "AS torchvision-build" in render("--archs", "6.1", "--pip", "TorchVision>0.1")


def test_vllm_comes_from_its_own_wheel_where_that_fits(render):
    official = render("vllm", "--archs", "h100", "--method", "wheel")
    assert re.findall(r"--hold (.*==.*)", official) == ["torchvision==0.29.2 torchaudio==2.11.1", "vllm==0.35.0"]
    assert "AS toolchain" not in official
    assert "AS vllm-build" in render("vllm", "--archs", "h100", "--method", "wheel", "--build-var", "NVCC_THREADS=2")


@pytest.mark.parametrize(
    ("options", "variable", "archs", "spelling"),
    [
        (["ollama"], "ARCHS", "6.1;8.6+PTX 9.0a", "61-real;86;90a-real"),
        (["--extension", "flash-attn"], "FLASH_ATTN_CUDA_ARCHS", "8.6 9.0a;12.0+PTX", "80;90;120"),
    ],
)
def test_a_build_with_a_spelling_of_its_own_gets_that(render, options, variable, archs, spelling):
    assignment = re.search(rf" ({variable}=.*) \\\n", render(*options, "--archs", "8.6"))[1]
    command = ["env", f"TORCH_CUDA_ARCH_LIST={archs}", "sh", "-c", f"{assignment} printenv {variable}"]
    assert subprocess.check_output(command, text=True).strip() == spelling


def test_extensions_get_only_archs_that_torchs_builder_knows(builder, busybox, render):
    lines = re.findall(r"^(?:ARG|ENV) TORCH_CUDA_ARCH_LIST=.*", render("--archs", "8.8,10.0f+PTX"), re.MULTILINE)
    builder.docker("buildx", "build", "--tag", "archs", "-", input="\n".join([f"FROM {busybox}", *lines]))
    assert (
        "TORCH_CUDA_ARCH_LIST=8.6;10.0+PTX" in builder.docker("run", "--rm", "--network=none", "archs", "env").split()
    )


def test_pips_nvidia_packages_must_match_the_toolkit_of_a_source_build(render):
    def constraints(*options):
        return re.findall(r"'((?:cuda-toolkit|nvidia)[^'>]+)'", render(*options))

    assert constraints("--archs", "8.6") == ["cuda-toolkit==13.2.*", "nvidia-cuda-nvrtc==13.2.*"]
    assert constraints("--archs", "6.1")[-1] == "nvidia-cudnn-cu12<9.11"
    assert constraints("--archs", "8.6", "--method", "wheel") == []


def test_a_context_replaces_only_what_gpuimg_wrote(cli, tmp_path):
    options = ("render", "--archs", "8.6", "--source", HERE / "small_torch", "-o", tmp_path)
    assert [cli(*options).code, cli(*options).code] == [0, 0]
    assert (tmp_path / "torch-source/setup.py").exists()
    assert (tmp_path / "helpers/compile.py").exists()
    assert "<<" not in (tmp_path / "Dockerfile").read_text()
    (tmp_path / "Dockerfile").write_text("FROM mine\n")
    assert cli(*options).code == 2
    assert (tmp_path / "Dockerfile").read_text() == "FROM mine\n"
