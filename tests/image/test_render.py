import re
import subprocess

import pytest

from scripts.generate_dockerfiles import FOLDER, generated
from tests.image.test_source_build import HERE

AWKWARD = "a \"b\" 'c' $HOME ${X} `id` \\n %s <<EOF # \\"


@pytest.fixture
def render(cli):
    def render(*options):
        done = cli("render", *options)
        assert done.code == 0, done.err
        return done.out

    return render


def test_the_generated_dockerfiles_are_current():
    assert {path.name: path.read_text() for path in FOLDER.glob("*.Dockerfile")} == generated(), "run `make generate`"


def check(builder, busybox, dockerfile, *options):
    for image in set(re.findall(r"docker\.io/\S+", dockerfile)):
        builder.docker("tag", busybox, image)
    return builder.docker("buildx", "build", "--check", *options, "-", input=dockerfile)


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


def test_companions_come_from_the_same_place_as_torch(render):
    official = render("comfyui", "--archs", "6.1", "--method", "wheel")
    assert re.findall(r"whl/cu126 (\S+)", official) == ["torch==2.14.1", "torchvision==0.29.1"]
    assert "DEVEL_IMAGE" not in official
    assert "AS torchvision-build" in render("--archs", "6.1", "--pip", "TorchVision>0.1")


def test_ollama_gets_cmakes_spelling_of_the_archs(render):
    assert '-DCMAKE_CUDA_ARCHITECTURES="61-real;86"' in render("ollama", "--archs", "6.1,8.6+PTX")


def test_the_comfyui_entrypoint_prepares_an_empty_folder(render, tmp_path):
    script = re.search(r"/usr/local/bin/comfyui\n(.*?)\nEOF", render("comfyui", "--archs", "8.6"), re.DOTALL)[1]
    script = script.replace("/data", str(tmp_path)).replace("exec python", "printf '%s\\n'")
    words = subprocess.check_output(["sh", "-c", script, "comfyui", "two words"], text=True).splitlines()
    assert words[-1] == "two words"
    assert {"custom_nodes", "models", "user"} <= {path.name for path in tmp_path.iterdir()}


def test_a_context_replaces_only_what_gpuimg_wrote(cli, tmp_path):
    options = ("render", "--archs", "8.6", "--source", HERE / "small_torch", "-o", tmp_path)
    assert [cli(*options).code, cli(*options).code] == [0, 0]
    assert (tmp_path / "torch-source/setup.py").exists()
    (tmp_path / "Dockerfile").write_text("FROM mine\n")
    assert cli(*options).code == 2
    assert (tmp_path / "Dockerfile").read_text() == "FROM mine\n"
