"""The image that `deploy` has checked in a registry is the one that its pods run."""

import pytest

from tests.cluster.conftest import documents, pod_of
from tests.kernels.archives import image_of
from tests.lab.registry import log_in, push
from tests.lab.servers import image_registry


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    with image_registry(tmp_path_factory.mktemp("registry"), needs_login=True) as address:
        yield address


@pytest.fixture
def tag(site, registry, tmp_path, monkeypatch):
    monkeypatch.delenv("GPUIMG_OFFLINE")
    monkeypatch.setenv("GPUIMG_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("DOCKER_CONFIG", log_in(tmp_path / "docker", registry))
    site.add_plugin("a")
    return f"{registry}/{site.namespace}:latest"


def publish(tag, content):
    """Move the tag, and return the name of what it stands for now."""
    image = image_of({"version": content})
    push(*tag.split("/"), image)
    return f"{tag}@{image.digest}"


def image_in(objects):
    return pod_of(objects)["spec"]["containers"][0]["image"]


def test_a_server_keeps_its_digest_until_it_is_told_to_pull(site, deploy, cli, generate, tag):
    args = ("--image", tag, "--gpu=auto", "-p", "80", "--name=demo")
    first = publish(tag, b"1")
    assert image_in(generate("--cluster", *args)) == first
    assert documents(cli("generate", "helm", "--cluster", *args).out)[0]["image"] == first
    assert image_in(generate(*args)) == tag
    deploy(*args)

    second = publish(tag, b"2")
    said = deploy(*args).err
    assert "unchanged" in said
    assert "add --pull" in said
    deploy(*args, "--replicas=2")
    assert image_in(site.list("Deployment")) == first
    deploy(*args, "--pull")
    assert image_in(site.list("Deployment")) == second
    assert "unchanged" in deploy(*args, "--pull").err


def test_a_bare_tag_stays_until_something_changes(site, deploy, tag):
    args = ("--image", tag, "--gpu=auto", "-p", "80")
    assert "Going on without the registry" in deploy(*args).err
    first = publish(tag, b"1")
    assert "unchanged" in deploy(*args).err
    deploy(*args, "-e", "A=1")
    assert image_in(site.list("Deployment")) == first


@pytest.mark.parametrize(("code", "is_run_again"), [(0, False), (1, True)])
def test_a_job_that_failed_runs_again_on_the_new_image(site, deploy, tag, code, is_run_again):
    args = ("torch", "--image", tag, "--gpu=auto", "--storage=none")
    first = publish(tag, b"1")
    deploy(*args, "--", "exit", str(code), code=code)
    second = publish(tag, b"2")
    expected = second if is_run_again else first
    assert expected in deploy(*args, "--", "exit", str(code), code=code).err
    assert image_in(site.list("Job")) == expected
    deploy(*args, "--pull", "--", "exit", str(code), code=code)
    assert image_in(site.list("Job")) == second
