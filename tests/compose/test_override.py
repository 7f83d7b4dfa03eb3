"""The override file, merged by the real Compose."""

from pathlib import Path

import pytest

from gpuimg.engine.gpu_access import GpuAccess
from gpuimg.gpus.locks import Lock, machine_lock
from tests.compose.conftest import MIG, SAVED, A, B, merged, reserving
from tests.lab.nvml import A100, P40, RTX_3090

OVERRIDE = Path("compose.override.yaml")
APP = {"image": "app"}
ASKING = {
    "nothing": {},
    "count": reserving("compute", "video", count=1),
    "gpus": {"gpus": "all"},
    "cdi": {"devices": ["nvidia.com/gpu=0", "/dev/dri:/dev/dri"]},
    "runtime": {"runtime": "nvidia", "environment": ["NVIDIA_VISIBLE_DEVICES=all", "CUDA_VISIBLE_DEVICES=1"]},
    "everything": {"gpus": "all", "devices": ["nvidia.com/gpu=0", "/dev/nvidia0"], "runtime": "nvidia", **reserving()},
}


@pytest.fixture
def pin(cli):
    def run(*choices, more=SAVED, into=OVERRIDE):
        into.write_text("")  # as the shell's > does
        done = cli("generate", "compose", "-f", "compose.yaml", *(f"--gpu={choice}" for choice in choices), *more)
        into.write_text(done.out)
        return done

    return run


def given():
    return {name: GpuAccess.of_service(service).names for name, service in merged().items()}


@pytest.mark.parametrize("via", [(), ("--via", "gpus"), ("--via", "runtime"), ("--via", "cdi")])
def test_it_replaces_every_earlier_request(project, pin, via):
    project(**{name: APP | asked for name, asked in ASKING.items()})
    before = Path("compose.yaml").read_bytes()
    assert pin(*(f"{name}=GPU-91c7" for name in ASKING), more=(*SAVED, *via)).err == ""
    services = merged()
    access = {name: GpuAccess.of_service(service) for name, service in services.items()}
    assert {(it.names, it.minors) for it in access.values()} == {((B,), ())}
    assert {"video", "all"} & {*access["count"].capabilities}
    assert services["cdi"]["devices"][0]["source"] == "/dev/dri"
    assert services["runtime"]["environment"]["CUDA_VISIBLE_DEVICES"] == "0"
    assert Path("compose.yaml").read_bytes() == before


def test_none_takes_every_gpu_away(project, pin):
    project(**{name: APP | asked for name, asked in ASKING.items()})
    pin(*(f"{name}=none" for name in ASKING))
    assert set(given().values()) == {()}


def test_a_service_of_an_included_file_is_pinned(project, pin):
    project("more.yaml", app=APP | reserving(count=1) | {"gpus": "all"})
    Path("compose.yaml").write_text("include: [more.yaml]\n")
    done = pin("app=1")
    assert (done.err, given()) == ("", {"app": (B,)})


def test_other_devices_stay_and_secrets_stay_out(project, pin):
    reserved = reserving(count=1)
    reserved["deploy"]["resources"]["reservations"]["devices"].append({"capabilities": ["tpu"], "count": 1})
    more = {"environment": {"PW": "${PW}"}, "command": "serve ${PW}", "devices": ["/dev/a$$b:/dev/b", "/dev/nvidia0"]}
    project(app=APP | reserved | more)
    Path(".env").write_text("PW=hunter2\n")
    before = merged()["app"]
    done = pin("app=0", "app=1")
    assert "hunter2" not in done.out + done.err
    after = merged()["app"]
    assert after["devices"] == before["devices"][:1]
    assert after["deploy"]["resources"]["reservations"]["devices"] == [
        {"capabilities": ["tpu"], "count": 1},
        {"capabilities": ["gpu"], "driver": "nvidia", "device_ids": [A, B]},
    ]


def test_names_that_yaml_would_misread_stay_names(project, pin):
    project(**{'"no"': APP, '"1.0"': APP})
    pin("no=0", "1.0=1")
    assert given() == {"no": (A,), "1.0": (B,)}


def test_auto_takes_what_the_others_leave(project, pin):
    project(first=APP, second=APP, stays=APP | reserving(count=1), monitor=APP | {"gpus": "all"})
    assert "These keep the GPUs that they ask for: monitor, stays" in pin("first=auto", "second=1").err
    assert given() == {"first": (MIG,), "second": (B,), "stays": ("0",), "monitor": ("all",)}


def test_auto_passes_over_a_card_that_cannot_do_the_work(project, pin, nvml):
    nvml.install(A100, P40)
    project(media={"image": "jellyfin/jellyfin"}, chat={"image": "vllm/vllm-openai:latest"})
    pin("media=auto", "chat=auto", more=())
    assert given() == {"media": (B,), "chat": (A100.uuid,)}
    done = pin("chat=auto", "media=0", more=())
    assert (done.code, done.out) == (2, "")
    assert "cannot run vllm/vllm-openai:latest" in done.err
    said = pin("chat=1", "media=0", more=()).err
    assert "has no video encoder" in said
    assert "has kernels only for" in said


def test_auto_passes_over_a_held_card(project, pin, nvml, tmp_path, monkeypatch):
    monkeypatch.setenv("GPUIMG_LOCKS", str(tmp_path / "locks"))
    nvml.install(RTX_3090, P40)
    project(app=APP)
    with machine_lock():
        lock = Lock("training", A)
    pin("app=auto", more=())
    lock.release()
    assert given() == {"app": (B,)}


def test_cuda_keeps_a_privileged_service_to_its_pin(project, pin):
    project(app=APP | {"privileged": True})
    assert "is privileged" in pin("app=1").err
    assert merged()["app"]["environment"]["CUDA_VISIBLE_DEVICES"] == B


def test_the_label_of_a_generated_service_follows_its_pin(cli, pin):
    Path("compose.yaml").write_text(cli("generate", "compose", "ollama", "--gpu", "0", *SAVED).out)
    pin("ollama=1")
    assert merged()["ollama"]["labels"]["gpuimg.gpus"] == B


def test_earlier_pins_are_not_built_upon(project, pin):
    project(app=APP | {"gpus": "all"})
    first = pin("app=1").out
    assert pin("app=1", into=Path("new.yaml")).out == first


def test_a_project_without_an_override_is_told_to_list_the_pins(project, pin):
    project(app=APP)
    setting = "COMPOSE_FILE=compose.yaml:compose.gpus.yaml"
    said = pin("app=1", into=Path("compose.gpus.yaml")).err
    assert (setting in said, "compose.override" in said) == (True, False)
    Path(".env").write_text(setting)
    assert given() == {"app": (B,)}


@pytest.mark.parametrize("into", ["compose.gpus.yaml", "compose.override.yaml"])
def test_the_users_own_override_is_not_passed_over_in_silence(project, pin, into):
    project(app=APP)
    project("docker-compose.override.yml", app={"gpus": "all"})
    setting = "COMPOSE_FILE=compose.yaml:docker-compose.override.yml:compose.gpus.yaml"
    assert setting in pin("app=1", into=Path(into)).err
    Path(".env").write_text(setting)
    assert pin("app=1", into=Path("compose.gpus.yaml")).err == ""
    assert given() == {"app": (B,)}


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["compose"], "--gpu app=auto"),
        (["compose", "--gpu", "0"], "does not say which service"),
        (["compose", "--gpu", "apq=0"], "Did you mean 'app'?"),
        (["compose", "--gpu", "app="], "selector is empty"),
        (["compose", "--gpu", "app=GPU-ffff"], "app: No GPU matches"),
        (["compose", "--gpu", "app=0", "--port", "80"], "--port cannot be given too"),
        (["docker", "--gpu", "app=0"], "use `generate compose`"),
    ],
)
def test_bad_input(cli, project, words, said):
    project(app=APP)
    done = cli("generate", *words, "-f", "compose.yaml", *SAVED)
    assert (done.code, done.out) == (2, "")
    assert said in done.err


def test_an_option_of_slurms_is_not_passed_over(cli):
    Path("compose.yaml").write_text("services: {app: {image: app}}")
    done = cli("generate", "compose", "-f", "compose.yaml", "--gpu=app=auto", "--partition=gpu", *SAVED)
    assert (done.code, "--partition is for Slurm" in done.err) == (2, True)
