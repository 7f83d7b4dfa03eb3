"""Containers that gpuimg did not start show as holders, and `auto` takes their cards last."""

import json
from types import SimpleNamespace

import pytest

from gpuimg.engine.client import Engine
from gpuimg.errors import GpuimgError
from tests.compose.findings import findings_by_user
from tests.lab.podman import Podman
from tests.run.conftest import BOX, MIG, OTHER_MIG, SAVED, A, B

SHOW = ("--", "printenv", "CUDA_VISIBLE_DEVICES")


def start(machine, name, *options):
    machine.docker("run", "--detach", "--name", name, "--entrypoint=sleep", *options, BOX, "600")


def holders(engine, *options):
    status = json.loads(engine.gpuimg("gpus", "--json", *options, check=True).stdout)
    return {gpu["uuid"]: gpu["holders"] for gpu in status["gpus"] if gpu["holders"]}, status["containers_with_all_gpus"]


def test_each_way_to_ask_shows_a_holder(machine):
    start(machine, "request", f"--gpus=device={A}")
    start(machine, "runtime", "--runtime=nvidia", f"--env=NVIDIA_VISIBLE_DEVICES={MIG}")
    start(machine, "index", "--device=nvidia.com/gpu=1")
    start(machine, "narrowed", "--gpus=all", f"--env=CUDA_VISIBLE_DEVICES={OTHER_MIG}")
    start(machine, "monitor", "--gpus=all")
    start(machine, "as-its-image-says", "--runtime=nvidia")
    start(machine, "no-runtime", f"--env=NVIDIA_VISIBLE_DEVICES={A}")
    machine.docker("create", "--name=stopped", f"--gpus=device={B}", BOX)
    named = {A: "request", B: "index", MIG: "runtime", OTHER_MIG: "narrowed"}
    assert holders(machine) == (
        {uuid: [f"container {name}"] for uuid, name in named.items()},
        ["as-its-image-says", "monitor"],
    )


def test_auto_takes_their_card_last_and_naming_it_is_not_refused(machine):
    start(machine, "monitor", "--gpus=all")
    assert machine.gpuimg("gpus").stdout.endswith("Containers that asked for all GPUs: monitor\n")
    assert machine.gpuimg("exec", "--gpu", "auto", *SHOW).stdout == f"{A}\n"
    start(machine, "media", f"--gpus=device={A}")
    assert machine.gpuimg("exec", "--gpu", "auto", *SHOW).stdout == f"{B}\n"
    assert machine.gpuimg("run", "--gpu", "auto", "torch", "--image", BOX, "--", "ls", "/dev/gpus").stdout == f"{B}\n"
    for choice in (["--gpu", "auto", "--archs", "8.6"], ["--gpu", "0"]):
        done = machine.gpuimg("exec", *choice, *SHOW)
        assert done.stdout == f"{A}\n"
        assert "is also given to the container media" in done.stderr


@pytest.fixture
def podman(tmp_path):
    with Podman(tmp_path) as podman:
        yield podman


def test_podmans_containers_show_too(podman):
    image = podman.add_image("localhost/plain")
    for name, option in {
        "device": f"--device=nvidia.com/gpu={B}",
        "index": "--gpus=0",
        "monitor": "--gpus=all",
    }.items():
        podman.podman("run", "--detach", "--name", name, option, image, "sleep", "600")
    assert holders(podman, *SAVED) == ({A: ["container index"], B: ["container device"]}, ["monitor"])
    audited = findings_by_user(podman.gpuimg("inspect", "--json", *SAVED, check=True).stdout)
    assert audited == {"device": [], "index": ["gpu-can-move"], "monitor": []}


def test_a_container_that_podman_fails_to_describe_is_not_taken_to_have_no_gpu():
    def podman_answering(status):
        version = {"Version": "5.4", "ApiVersion": "1.41", "Arch": "amd64", "Components": [{"Name": "Podman Engine"}]}
        response = SimpleNamespace(ok=False, status_code=status, text="database is locked")
        api = SimpleNamespace(version=lambda: version, get=lambda *_, **__: response, base_url="", timeout=1)
        return Engine(api, "")

    assert not podman_answering(404).gpu_access("gone").uses_gpus
    with pytest.raises(GpuimgError, match="database is locked"):
        podman_answering(500).gpu_access("broken")
