"""`shell`, `restart`, `run --pull` and `images`, on a real engine."""

import json
import subprocess

import pytest

from tests.lab.programs import need, wait_for
from tests.run.conftest import BOX, A, add_stand_in

REGISTRY = "127.0.0.1:5000"  # in the engine's private network


def serve(machine, app, *options):
    machine.gpuimg("run", "-d", "--gpu", "0", app, "--image", f"localhost/stand-in-{app}", *options, check=True)


def test_shell_runs_in_the_container_and_passes_on_input_and_the_exit_code(machine):
    serve(machine, "ollama")
    assert machine.gpuimg("shell", input="ls /dev/gpus; exit 7").stdout == f"{A}\n"
    done = machine.gpuimg("shell", "ollama", "--", "sh", "-c", 'echo "$0"; exit 7', "--two words", input="")
    assert (done.returncode, done.stdout) == (7, "--two words\n")
    assert "There are: ollama" in machine.gpuimg("shell", "olama").stderr


def test_a_terminated_logs_leaves_no_reader_behind(machine):
    serve(machine, "ollama")
    with machine.start("logs", "--follow") as follower:
        assert follower.stdout.readline()
        follower.terminate()
        follower.communicate(timeout=60)  # A reader that lived on would keep the pipe open.


def test_restart_waits_for_the_app_and_names_the_nodes_that_failed_this_time(machine, tmp_path):
    node = tmp_path / "custom_nodes/Broken Node"
    node.mkdir(parents=True)
    done = machine.gpuimg(
        "run", "-d", "--gpu", "0", "comfyui", "--image=localhost/stand-in-comfyui", "--data", tmp_path
    )
    assert "The custom node Broken Node did not load.\n  > No module named 'absent'" in done.stderr
    before = machine.inspect("comfyui")["Id"]

    node.rename(node.with_name("Other"))
    done = machine.gpuimg("restart", "comfyui", check=True)
    assert (done.stdout, "Other did not" in done.stderr, "Broken" in done.stderr) == (
        "http://127.0.0.1:8188\n",
        True,
        False,
    )
    assert (machine.inspect("comfyui")["Id"], machine.log("comfyui").count("POST /prompt")) == (before, 2)


def test_restart_does_not_take_back_a_gpu_that_another_has_now(machine):
    serve(machine, "vllm", "-e", "VLLM_API_KEY=key-1234", "-p", "8001")
    machine.docker("stop", "vllm")
    assert "gpuimg restart vllm" in machine.gpuimg("shell", "vllm").stderr
    machine.gpuimg(
        "run", "-d", "--gpu", "0", "torch", "--image", BOX, "--name", "job", "--", "sleep", "600", check=True
    )
    refused = machine.gpuimg("restart", "vllm")
    assert (refused.returncode, "held by the container job" in refused.stderr) == (1, True)
    machine.docker("rm", "--force", "job")
    assert machine.gpuimg("restart", "vllm", check=True).stdout == "http://127.0.0.1:8001\n"


@pytest.fixture
def publish(machine, tmp_path):
    """A function that puts a new release of an image in a registry, and leaves the engine's own as it was."""
    config = {"version": "0.1", "storage": {"inmemory": {}}, "http": {"addr": REGISTRY}}
    (tmp_path / "registry.yml").write_text(json.dumps(config))
    command = machine.command(need("bin/docker-registry"), "serve", tmp_path / "registry.yml")
    name = f"{REGISTRY}/app:latest"

    def publish(mode):
        earlier = machine.docker("images", "--quiet", name)
        dockerfile = f"FROM localhost/stand-in-vllm\nENV MODE={mode}\nWORKDIR /release/{mode}\nWORKDIR /"
        machine.docker("buildx", "build", "-t", name, "-", input=dockerfile)
        wait_for(lambda: machine.run("docker", "push", name).returncode == 0, "the registry")
        machine.docker("rmi", name)
        if earlier:
            machine.docker("tag", earlier, name)
        return name

    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as registry:
        yield publish
        registry.terminate()


def test_pull_replaces_a_container_and_goes_back_if_the_new_image_fails(machine, publish):
    def mode():
        return machine.docker("exec", "vllm", "sh", "-c", "echo $MODE")

    run = ("run", "-d", "--gpu", "0", "vllm", "--image", publish("first"))
    machine.gpuimg(*run, check=True)
    first = machine.inspect("vllm")["Image"]
    assert "was running already" in machine.gpuimg(*run, "--pull", check=True).stderr

    publish("crash")
    failed = machine.gpuimg(*run, "--pull")
    assert (failed.returncode, "earlier vllm was started again" in failed.stderr, mode()) == (1, True, "first")
    assert "was running already" in machine.gpuimg(*run, check=True).stderr

    publish("second")
    assert "not as asked" in machine.gpuimg(*run, "--pull", "-e", "OTHER=1").stderr
    machine.gpuimg(*run, "--pull", check=True)
    assert mode() == "second"
    pruned = json.loads(machine.gpuimg("images", "--prune", "--json", input="", check=True).stdout)["removed"]
    assert first in [image["id"] for image in pruned]


def test_images_lists_what_gpuimg_keeps_and_prunes_only_the_superseded(machine):
    short = "localhost/gpuimg/mine:2.14-cu130-sm86"

    def build(number, settings="{}", *more_tags):
        tag, marks = f"{short}-{number:012x}", f"gpuimg.profile=mine gpuimg.archs=8.6 gpuimg.build={settings}"
        step = f"--mount=type=cache,id=gpuimg-ccache,target=/ccache seq 999 >/ccache/{number}; sleep 1"
        tags = [f"--tag={name}" for name in (tag, short, *more_tags)]
        machine.docker("buildx", "build", "--network=none", *tags, "-", input=f"FROM {BOX}\nRUN {step}\nLABEL {marks}")
        return tag

    old, used, named, other, newest = build(1), build(2), build(3, "{}", "kept"), build(4, "other"), build(5)
    machine.docker("create", "--name", "theirs", used)
    official = add_stand_in(machine, "vllm", "vllm/vllm-openai:v0.35.0")
    serve(machine, "ollama")

    listed = json.loads(machine.gpuimg("images", "--json", check=True).stdout)
    images = {tag: image for image in listed["images"] for tag in image["tags"]}
    assert [tag for tag, image in images.items() if image["superseded"]] == [old]
    assert (images[used]["used_by"], images[newest]["archs"]) == (["theirs"], "8.6")
    assert ("7.5" in images[official]["archs"], f"{BOX}:latest" in images) == (True, False)
    assert images["localhost/stand-in-ollama:latest"]["used_by"] == ["ollama"]
    assert [volume["used_by"] for volume in listed["volumes"] if volume["name"] == "gpuimg-ollama"] == [["ollama"]]
    assert (listed["caches"][0]["name"], listed["caches"][0]["size_bytes"] > 0) == ("compile cache", True)

    assert f"Removed {old}" in machine.gpuimg("images", "--prune", input="", check=True).stderr
    table = machine.gpuimg("images", check=True).stdout
    assert [word for word in (old, used, other, named, "gpuimg-ollama", "compile cache") if word not in table] == [old]
    machine.clear()
    machine.docker("rmi", used, named, other, newest, short, "kept", official)
