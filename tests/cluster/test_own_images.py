"""A workload that says how to build its image goes to a cluster only once that image is in a registry."""

import json
import re
import shlex

import pytest

from tests.cluster.conftest import IMAGE, pod_of

COMMANDS = [("deploy",), ("generate", "k8s"), ("generate", "helm")]


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = tmp_path / "my app"
    folder.mkdir()
    (folder / "train.py").write_text("import torch")
    (folder / "requirements.txt").write_text("")
    return folder


def write_file(project, **more):
    own = {"gpus": "auto", "args": ["python", "train.py"], "build": {"project": project.name, "archs": ["8.0"]}}
    workloads = {"train": own | more, "chat": {"profile": "ollama", "gpus": "auto"}}
    (project.parent / "gpuimg.yaml").write_text(json.dumps({"workloads": workloads}, indent=1))


@pytest.mark.parametrize("command", COMMANDS)
def test_a_folder_is_refused_with_a_build_that_can_be_planned(cli, project, command):
    result = cli(*command, project, "--gpu=auto", "--", "python", "train.py")
    assert (result.code, result.out) == (2, "")
    advised = re.search("`gpuimg (.*) --push`, and give that image with --image", result.err)[1]
    advised = advised.replace("ARCHS", "8.0").replace("REGISTRY", "registry.example")
    assert str(project) in shlex.split(advised)
    assert cli(*shlex.split(advised), "--dry-run").code == 0


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("more", [{}, {"image": "mine:1"}, {"image": "localhost/mine:1"}])
def test_a_files_build_is_refused_without_an_image_in_a_registry(cli, project, command, more):
    write_file(project, **more)
    result = cli(*command, "-f", "gpuimg.yaml")
    assert (result.code, result.out) == (2, "")
    assert "`image: REGISTRY/train:TAG`, and run `gpuimg build -f gpuimg.yaml --push`" in result.err


def test_the_files_other_workloads_can_still_be_picked(generate, project):
    write_file(project)
    assert pod_of(generate("-f", "gpuimg.yaml", "--name=chat"))["metadata"]["labels"]["gpuimg.name"] == "chat"


def test_a_pushed_image_is_taken(cli, generate, project):
    write_file(project, image=IMAGE, volumes=["results:/out"])
    from_folder = (project, "--image", IMAGE, "--gpu=auto", "-v", "results:/out", "--", "python", "train.py")
    for args in (("-f", "gpuimg.yaml", "--name=train"), from_folder):
        assert pod_of(generate(*args))["spec"]["containers"][0]["image"] == IMAGE
    serving = cli("generate", "k8s", project, "--image", IMAGE, "--gpu=auto", "--kind=deployment", "--", "serve")
    assert (serving.code, "-v CLAIM:/workspace/out" in serving.err) == (0, True)


@pytest.mark.parametrize("form", ["k8s", "helm"])
@pytest.mark.parametrize(
    ("words", "is_refused"),
    [
        (["torch", "--image", IMAGE, "--", "python", "train.py"], True),
        (["--image", IMAGE, "--kind", "job"], True),
        (["torch", "--image", IMAGE, "-v", "results:/out", "--", "python", "train.py"], False),
        (["torch", "--image", IMAGE, "-v", "dataset:/in:ro", "--", "python", "train.py"], True),
        (["torch", "--image", IMAGE, "--storage=200Gi", "--", "python", "train.py"], True),
        (["torch", "--image", IMAGE, "--storage=none", "--", "nvidia-smi"], False),
        (["vllm"], False),
    ],
)
def test_no_job_is_generated_without_a_place_for_its_results(cli, form, words, is_refused):
    done = cli("generate", form, "--gpu=auto", *words)
    assert (done.code != 0, not done.out, "no claim for its results" in done.err) == (is_refused,) * 3
