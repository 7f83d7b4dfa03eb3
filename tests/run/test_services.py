"""The three apps' profiles and a user's own, on a real engine, against stand-in servers."""

import json
import signal
from pathlib import Path

import pytest

from gpuimg.profiles import load_profile
from tests.lab.programs import wait_for
from tests.run.conftest import MIG, OTHER_MIG, A, B, add_stand_in


def serve(machine, app, *options, gpu="0", **how):
    return machine.gpuimg("run", "-d", "--gpu", gpu, app, "--image", f"localhost/stand-in-{app}", *options, **how)


def test_vllm_is_safe_and_ready_first_time(machine):
    image = add_stand_in(machine, "vllm", load_profile("vllm").images[1].name)  # The newest for driver 580.
    run = ("run", "-d", "--gpu", "GPU-3a23", "vllm", "-e", "VLLM_API_KEY=key-1234")
    done = machine.gpuimg(*run, env={"HF_TOKEN": "hf_5678"}, check=True)
    assert done.stdout == "http://127.0.0.1:8000\n"
    assert 'POST /v1/completions {"model": "served-name"' in machine.log("vllm")

    found = machine.inspect("vllm")
    config, host = found["Config"], found["HostConfig"]
    assert (config["Image"], config["User"], config["Cmd"][0]) == (image, "2000:0", "Qwen/Qwen3-0.6B")
    assert {"HF_TOKEN=hf_5678", "VLLM_API_KEY=key-1234"} <= set(config["Env"])
    assert not any(secret in json.dumps([config["Labels"], found["Args"], done.stderr]) for secret in ("1234", "hf_"))
    assert not any(entry.startswith("CUDA_VISIBLE_DEVICES") for entry in config["Env"])
    assert host["PortBindings"] == {"8000/tcp": [{"HostIp": "127.0.0.1", "HostPort": "8000"}]}
    assert (host["Privileged"], host["IpcMode"], host["CapDrop"]) == (False, "private", ["ALL"])
    assert (host["ShmSize"], host["RestartPolicy"]["Name"]) == (2 << 30, "unless-stopped")

    assert "running already" in machine.gpuimg(*run, check=True).stderr
    assert machine.inspect("vllm")["Id"] == found["Id"]
    other = machine.gpuimg(*run, "--model", "another")
    assert (other.returncode, "gpuimg stop vllm" in other.stderr) == (1, True)
    assert "running already, but not as asked" in other.stderr

    [listed] = json.loads(machine.gpuimg("ps", "--json").stdout)["workloads"]
    assert (listed["name"], listed["gpus"], listed["url"]) == ("vllm", [A], "http://127.0.0.1:8000")
    assert machine.gpuimg("ps").stdout.splitlines()[1].split()[:3] == ["vllm", "vllm", "GPU-3a23f0d1"]
    assert "request GET /v1/models" in machine.gpuimg("logs").stdout

    machine.gpuimg("stop", "vllm", check=True)
    assert machine.names() == []
    kept = machine.docker("run", "--rm", "-v", "gpuimg-vllm:/kept", "--entrypoint", "cat", image, "/kept/stopped")
    assert kept == "stopped by SIGTERM"


def test_an_image_that_gpuimg_built_for_the_card_is_preferred(machine):
    built = ["gpuimg.profile=ollama", "gpuimg.archs=6.1", "gpuimg.cuda=12.6", "gpuimg.kernels=none"]
    dockerfile = f"FROM localhost/stand-in-ollama\nLABEL {' '.join(built)}"
    machine.docker("buildx", "build", "--tag", "localhost/gpuimg/ollama:pascal", "-", input=dockerfile)
    official = add_stand_in(machine, "ollama", load_profile("ollama").images[0].name)
    done = machine.gpuimg("run", "-d", "--each", "--json", "--gpu", "0,1", "ollama", check=True)
    assert [one["image"] for one in json.loads(done.stdout)["workloads"]] == [
        official,
        "localhost/gpuimg/ollama:pascal",
    ]


def test_a_card_that_vllm_cannot_serve_is_refused_before_a_pull(machine):
    done = machine.gpuimg("run", "--gpu", "GPU-91c7", "vllm")
    assert done.returncode == 1
    assert "ollama" in done.stderr
    assert "Pulling" not in done.stderr


@pytest.mark.parametrize(
    ("app", "options", "said"),
    [
        ("vllm", ["-e", "MODE=crash", "-e", "HF_TOKEN=hf_5678"], ["logged in with ***", "gpuimg build", "ended"]),
        ("vllm", ["-e", "MODE=dead-engine"], ["status 500", "EngineDeadError"]),
        ("ollama", ["-e", "MODE=no-gpu"], ["fell back to the CPU", "--gpu none"]),
        ("ollama", ["-e", "MODE=cpu", "--model", "tiny"], ["none of tiny is on the GPU"]),
        ("ollama", ["--model", "no-such-model"], ["Cannot fetch the model no-such-model"]),
        ("comfyui", ["-e", "MODE=cpu"], ["not on the GPU"]),
    ],
)
def test_a_failed_start_shows_the_cause_and_leaves_nothing(machine, app, options, said):
    done = serve(machine, app, *options)
    assert (done.returncode, done.stdout) == (1, "")
    assert [part for part in said if part not in done.stderr] == []
    assert machine.names() == []


@pytest.mark.parametrize(("app", "path"), [("vllm", "/v1/embeddings"), ("ollama", "/api/embed")])
def test_a_model_that_only_embeds_is_ready_too(machine, app, path):
    serve(machine, app, "-e", "MODE=embeds", "--model", "embedder", check=True)
    assert f"POST {path} " in machine.log(app)


def test_ollama_runs_on_each_gpu_and_port(machine):
    done = serve(machine, "ollama", "--each", "--json", "--model", "shared", "-e", "MODE=spills", gpu="0,1", check=True)
    started = [(one["name"], one["gpus"], one["url"][-5:]) for one in json.loads(done.stdout)["workloads"]]
    assert started == [("ollama-0", [A], "11434"), ("ollama-1", [B], "11435")]
    assert done.stderr.count("pulling shared") == 1
    assert "Only 40% of shared is on the GPU" in done.stderr

    clash = serve(machine, "ollama", gpu=MIG)
    assert (clash.returncode, "Port 11434 is in use by ollama-0" in clash.stderr) == (1, True)


def test_comfyui_works_in_a_folder_of_the_users_and_stops_cleanly(machine, tmp_path):
    serve(machine, "comfyui", env={"XDG_DATA_HOME": str(tmp_path)}, check=True)
    assert "GET /history/one" in machine.log("comfyui")
    machine.gpuimg("stop", "comfyui", check=True)
    stopped = tmp_path / "gpuimg/comfyui/stopped"
    assert (stopped.read_text(), stopped.owner()) == ("stopped by SIGINT\n", tmp_path.owner())


def test_a_service_in_the_foreground_says_when_it_is_ready(machine, tmp_path):
    options = ("--image", "localhost/stand-in-comfyui", "--data", tmp_path)
    with machine.start("run", "--gpu", "0", "comfyui", *options) as process:
        assert any("ready at http://127.0.0.1:8188" in line for line in process.stderr)
        process.terminate()
        assert process.communicate(timeout=60)[0].endswith("stopped by SIGINT\n")
    assert (process.returncode, machine.names()) == (0, [])


@pytest.mark.parametrize(
    ("mode", "code", "said"), [("no-gpu", 1, "fell back to the CPU"), ("crash", 3, "gpuimg build")]
)
def test_a_service_in_the_foreground_fails_as_one_in_the_background(machine, mode, code, said):
    done = machine.gpuimg("run", "--gpu", "0", "ollama", "--image", "localhost/stand-in-ollama", "-e", f"MODE={mode}")
    assert (done.returncode, said in done.stderr, machine.names()) == (code, True, [])


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_start_leaves_nothing(machine, number):
    options = ("--image", "localhost/stand-in-vllm", "-e", "MODE=silent")
    with machine.start("run", "-d", "--gpu", "0", "vllm", *options) as process:
        wait_for(machine.names, "the container")
        process.send_signal(number)
        assert "Traceback" not in process.communicate(timeout=60)[1]
    assert (process.returncode, machine.names()) == (128 + number, [])


def health_check(machine, name):
    script = machine.inspect(name)["Config"]["Healthcheck"]["Test"][1]
    return machine.run("docker", "exec", name, "sh", "-c", script).returncode


@pytest.mark.parametrize(
    ("gpu", "change", "status"),
    [
        ("1,0", "rm /bin/nvidia-smi", 0),
        ("1,0", "touch /dev/dxg /dev/gpus/GPU-seen-under-wsl", 0),
        ("1,0", f"rm /dev/gpus/{B}", 1),
        ("0", f"touch /dev/gpus/{B}", 1),
        ("0", "printf '#!/bin/sh\\nexit 255' >/bin/nvidia-smi", 1),
        (MIG, f"mv /dev/gpus/{MIG} /dev/gpus/{OTHER_MIG}", 1),
    ],
)
def test_the_health_check_wants_exactly_the_assigned_gpus(machine, gpu, change, status):
    serve(machine, "ollama", gpu=gpu, check=True)
    assert health_check(machine, "ollama") == 0
    machine.docker("exec", "--user", "0", "ollama", "sh", "-c", change)
    assert health_check(machine, "ollama") == status


def test_ollama_fetches_its_model_and_is_healthy_behind_a_proxy(machine):
    done = serve(machine, "ollama", "--model", "proxied", "-e", "HTTP_PROXY=http://127.0.0.1:9", timeout=40, check=True)
    assert "pulling proxied" in done.stderr
    assert health_check(machine, "ollama") == 0


def test_the_cpu_is_not_blamed_where_it_was_asked_for(machine):
    done = serve(machine, "ollama", "-e", "MODE=no-gpu", "--model", "no-such-model", gpu="none")
    assert "Cannot fetch the model" in done.stderr
    assert "no usable GPU" not in done.stderr


def test_a_start_that_makes_progress_may_take_longer(machine, tmp_path):
    profile = tmp_path / "mine.yaml"
    profile.write_text("""
        name: mine
        images: [{name: localhost/stand-in-vllm}]
        port: 8000
        health: {path: /health, start_seconds: 4}
    """)
    machine.gpuimg("run", "-d", "--gpu", "1", profile, "-e", "MODE=slow", check=True)
    machine.clear()
    profile.write_text(profile.read_text().replace("/health", "/absent"))
    assert "did not answer" in machine.gpuimg("run", "-d", "--gpu", "1", profile, timeout=60).stderr


@pytest.mark.parametrize("options", [("-e", "MODE=silent"), ("--model", "endless")])
def test_a_timeout_ends_the_start_and_leaves_nothing(machine, options):
    done = serve(machine, "ollama", "--timeout", "2", *options, timeout=60)
    assert (done.returncode, "not ready within 2 s" in done.stderr, machine.names()) == (1, True, [])


def test_a_users_profile_needs_no_code(machine, tmp_path):
    profile = tmp_path / "mine.yaml"
    profile.write_text("""
        version: 1
        name: mine
        images: [{name: localhost/stand-in-vllm}]
        model: {default: small}
        args: [--load, "{model}"]
        env: {PORT: "{port}"}
        port: 9000
        health: {path: /health, start_seconds: 3}
    """)
    stuck = machine.gpuimg("run", "-d", "--gpu", "1", profile, "-e", "MODE=silent")
    assert "did not answer http://127.0.0.1:9000/health within 3 s" in stuck.stderr
    profile.write_text(profile.read_text().replace("seconds: 3", "seconds: 60"))
    assert machine.gpuimg("run", "-d", "--gpu", "1", profile, "-p", "9001").stdout == "http://127.0.0.1:9001\n"
    assert "arguments: --load small" in machine.log("mine")


FILE = """
version: 1
workloads:
  chat: {{profile: vllm, gpus: [{chat}], image: localhost/stand-in-vllm, env: {{MODE: {mode}}}}}
  small: {{profile: ollama, gpus: [{small}], image: localhost/stand-in-ollama}}
  job: {{profile: torch, gpus: auto, image: localhost/box, args: sleep 600}}
"""


def test_a_file_is_applied_by_changing_only_what_differs(machine, tmp_path):
    file = Path(tmp_path, "gpuimg.yaml")

    def apply(**edits):
        file.write_text(FILE.format(**{"chat": "0", "small": "1", "mode": "fine"} | edits))
        return machine.gpuimg("run", "-f", file, "--json")

    def changes(**edits):
        done = apply(**edits)
        assert done.returncode == 0, done.stderr
        return [(one["change"], *one["gpus"]) for one in json.loads(done.stdout)["workloads"]]

    def ids():
        return machine.docker("ps", "--format", "{{.Names}} {{.ID}}")

    assert changes() == [("started", A), ("started", B), ("started", MIG)]
    first = ids()
    assert changes() == [("unchanged", A), ("unchanged", B), ("unchanged", MIG)]
    assert ids() == first

    failed = apply(mode="crash")
    assert (failed.returncode, "The earlier chat was started again" in failed.stderr) == (1, True)
    assert ids() == first

    assert changes(mode="edited") == [("replaced", A), ("unchanged", B), ("unchanged", MIG)]
    assert changes(chat="1", small="0") == [("replaced", B), ("replaced", A), ("unchanged", MIG)]
    assert machine.names() == ["chat", "job", "small"]

    assert machine.gpuimg("stop", "-f", file).stdout.split() == ["chat", "small", "job"]
    assert (machine.gpuimg("stop", "-f", file).returncode, machine.names()) == (0, [])
