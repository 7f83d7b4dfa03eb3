"""The named GPU or a refusal, on machines that are not the ordinary one: a real engine, with the toolkit's stand-in."""

import json
from dataclasses import replace

import pytest

from gpuimg.profiles import load_profile
from tests.lab import toolkit
from tests.lab.gpu_engine import ROUTES, example_uuids
from tests.lab.nvml import MIG_A100, MIXED, P40, RTX_3090, FakeGpu
from tests.lab.podman import Podman
from tests.run.conftest import BOX, LIST_GPUS, MIG, OTHER_MIG, SAVED, A, B, Machine, add_stand_in

LIST_IN_BOX = ("torch", "--image", BOX, "--", *LIST_GPUS)
SWAPPED = (replace(RTX_3090, minor=1), replace(P40, minor=0), MIG_A100)


@pytest.fixture
def machine(machine):
    """The shared machine, which these tests may change."""
    yield machine
    machine.nvml.install(*MIXED)
    toolkit.load_driver(machine.folder / "cdi", example_uuids())


def swap_minors(engine, nvml):
    toolkit.load_driver(engine.folder / "cdi", [B, A, MIG, OTHER_MIG])
    nvml.install(*SWAPPED)


def test_a_spec_from_before_the_minors_moved_is_not_followed(machine):
    swap_minors(machine, machine.nvml)
    assert machine.docker("run", "--rm", f"--device=nvidia.com/gpu={A}", "--entrypoint=", BOX, *LIST_GPUS) == B
    for inventory in ((), SAVED):
        done = machine.gpuimg("run", "--gpu", A, *inventory, *LIST_IN_BOX, check=True)
        assert (done.stdout.split(), "--via runtime does not use it" in done.stderr) == ([A], True)
    refused = machine.gpuimg("run", "--gpu", A, "--via", "cdi", "--force", *LIST_IN_BOX)
    assert (refused.returncode, refused.stdout, "another card" in refused.stderr) == (1, "", True)
    unmoved = machine.gpuimg("run", "--gpu", MIG, "--via", "cdi", *LIST_IN_BOX)
    assert (unmoved.stdout.split(), unmoved.stderr) == ([MIG], "")


def test_podman_has_no_other_route_and_refuses(nvml, tmp_path):
    with Podman(tmp_path) as podman:
        podman.add_image(BOX)
        swap_minors(podman, nvml)
        refused = podman.gpuimg("run", "--gpu", A, *LIST_IN_BOX)
        assert (refused.returncode, refused.stdout, "another card" in refused.stderr) == (1, "", True)


@pytest.mark.parametrize("mode", [("-d",), ()])
def test_a_service_on_the_wrong_gpu_is_ended_even_if_the_driver_could_not_tell(machine, mode):
    swap_minors(machine, machine.nvml)
    machine.nvml.fail(12)  # So it is for a remote engine.
    done = machine.gpuimg("run", *mode, "--gpu", A, "ollama", "--image", "localhost/stand-in-ollama", timeout=40)
    assert (done.returncode, machine.names()) == (1, [])
    assert f"was to get exactly {A}" in done.stderr
    assert f"(UUID: {B})" in done.stderr


def test_after_a_driver_upgrade_another_route_is_taken(tmp_path):
    library = tmp_path / "libcuda.so.570.86.10"
    toolkit.write_cdi_spec(tmp_path / "etc", example_uuids(), library=library)
    with Machine(tmp_path, config={"cdi-spec-dirs": [str(tmp_path / "etc")]}) as machine:
        done = machine.gpuimg("run", "--gpu", A, *LIST_IN_BOX, check=True)
        assert (done.stdout.split(), "files that are gone" in done.stderr) == ([A], True)
        library.touch()
        assert machine.gpuimg("run", "--gpu", A, *LIST_IN_BOX, check=True).stderr == ""


@pytest.mark.parametrize("route", ROUTES)
def test_the_images_own_driver_is_switched_on_only_for_data_centre_cards(machine, route):
    image = machine.add_image("localhost/compat", files={"usr/local/cuda/compat/libcuda.so.595.1": b""})
    run = ("--via", route, "torch", "--image", image, "--", "test", "-e", toolkit.COMPAT_SETTING)
    assert [machine.gpuimg("run", "--gpu", gpu, *run).returncode for gpu in (A, B)] == [1, 0]


def test_compose_hides_the_images_own_driver_too(cli, machine, tmp_path):
    image = machine.add_image("localhost/compat", files={"usr/local/cuda/compat/libcuda.so.595.1": b""})
    options = ("--gpu", A, *SAVED, "torch", "--image", image, "--", "test", "!", "-e", toolkit.COMPAT_SETTING)
    (tmp_path / "compose.yaml").write_text(cli("generate", "compose", *options).out)
    assert machine.run("docker", "compose", "up", "--exit-code-from", "torch", cwd=tmp_path).returncode == 0


def test_vllms_memory_share_follows_the_desktop_and_replaces_nothing(machine, tmp_path):
    file = tmp_path / "gpuimg.yaml"

    def apply(model, **usage):
        machine.nvml.install(replace(RTX_3090, memory_mib=8188, **usage))
        workload = {"profile": "vllm", "gpus": "auto", "image": "localhost/stand-in-vllm", "model": model}
        file.write_text(json.dumps({"workloads": {"chat": workload}}))
        [result] = json.loads(machine.gpuimg("run", "-f", file, "--json", check=True).stdout)["workloads"]
        return result["change"], *machine.inspect("chat")["Args"][-2:]

    flag, serving = "--gpu-memory-utilization", ((7, "vllm", 6000),)
    assert apply("first", used_mib=900) == ("started", flag, "0.76")
    assert apply("first", used_mib=7500, processes=serving) == ("unchanged", flag, "0.76")
    assert apply("second", used_mib=7500, processes=serving) == ("replaced", flag, "0.69")


@pytest.mark.parametrize(("mib", "draws", "is_free"), [(258, True, True), (258, False, False), (3000, True, False)])
def test_auto_takes_a_gpu_that_only_drives_a_desktop(machine, mib, draws, is_free):
    processes = ((9, "/usr/libexec/gnome-remote-desktop-daemon", mib),)
    machine.nvml.install(replace(RTX_3090, used_mib=mib, processes=processes, graphics=processes if draws else ()))
    assert machine.gpuimg("run", "--gpu", "auto", *LIST_IN_BOX).stdout.split() == ([A] if is_free else [])
    [listed] = json.loads(machine.gpuimg("gpus", "--json").stdout)["gpus"]
    assert [process["pid"] for process in listed["processes"]] == [9]


def test_a_jetson_runs_by_its_index_and_is_judged_by_its_cuda(tmp_path):
    orin = FakeGpu(B.removeprefix("GPU-"), "Orin (nvgpu)", "8.7", faults={"memory": 3, "minor": 3})
    with Machine(tmp_path, [orin.uuid]) as machine:
        machine.nvml.install(orin, driver="540.4.0", cuda=12060)
        for route in ((), ("--via", "cdi")):
            assert machine.gpuimg("run", "--gpu", "0", *route, *LIST_IN_BOX).stdout.split() == [orin.uuid]
        line = machine.gpuimg("generate", "docker", "--gpu", "0", *LIST_IN_BOX).stdout
        assert machine.run("sh", "-c", line, input="").stdout.split() == [orin.uuid]

        for cuda, code in (("12.6", 0), ("12.8", 1)):
            image = machine.add_image("needy", f'ENV NVIDIA_REQUIRE_CUDA="cuda>={cuda}"')
            assert machine.gpuimg("run", "--gpu", "0", "torch", "--image", image, "--", "true").returncode == code

        add_stand_in(machine, "ollama", load_profile("ollama").images[0].name)
        machine.gpuimg("run", "-d", "--gpu", "0", "ollama", check=True)
        assert "JETSON_JETPACK=6" in machine.inspect("ollama")["Config"]["Env"]
