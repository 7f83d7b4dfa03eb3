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
    write_file(project, image=IMAGE)
    from_folder = (project, "--image", IMAGE, "--gpu=auto", "--", "python", "train.py")
    for args in (("-f", "gpuimg.yaml", "--name=train"), from_folder):
        assert pod_of(generate(*args))["spec"]["containers"][0]["image"] == IMAGE
    assert "-v CLAIM:/workspace/out" in cli("generate", "k8s", *from_folder).err


@pytest.mark.parametrize(
    ("words", "is_told"),
    [
        (["torch", "--image", IMAGE, "--", "python", "train.py"], True),
        (["--image", IMAGE, "--kind", "job"], True),
        (["torch", "--image", IMAGE, "-v", "results:/out", "--", "python", "train.py"], False),
        (["torch", "--image", IMAGE, "-v", "dataset:/in:ro", "--", "python", "train.py"], True),
        (["vllm"], False),
    ],
)
def test_any_job_without_a_writable_volume_is_told_that_its_files_go(cli, words, is_told):
    done = cli("generate", "k8s", "--gpu=auto", *words)
    assert (done.code, "go with its pod" in done.err) == (0, is_told)
