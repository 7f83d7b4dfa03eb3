"""What `generate` prints, given to the real shell, Compose, Podman and systemd."""

import json
import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from gpuimg.profiles import BUILT_IN
from tests.lab.gpu_engine import ROUTES
from tests.lab.podman import Podman
from tests.lab.programs import ROOT, need_system, wait_for
from tests.run.conftest import (
    AWKWARD,
    BOX,
    DATABASE,
    SAVED,
    A,
    B,
    add_database,
    add_stand_in,
    job,
    saved_folders,
    write_workloads,
)

NAMES = [f"V{number}" for number in range(len(AWKWARD))]
FOLDER = 'it\'s a, "folder": $x 100%'
# It writes its GPUs, then each variable and each argument, to a file in that folder.
REPORT = " ".join(f'"${name}"' for name in [*NAMES, "A_TOKEN"])
SCRIPT = f'printf "%s\\0" "$(ls /dev/gpus)" "$CUDA_VISIBLE_DEVICES" {REPORT} "$@" >/out/report'
EXPECTED = [f"{A}\n{B}", f"{B},{A}", *AWKWARD, "hush-hush", *AWKWARD, ""]
SECRET = {"A_TOKEN": "hush-hush"}


@pytest.fixture
def awkward(tmp_path):
    """The options of a workload full of awkward text, and a function that reads what its container received."""
    folder = tmp_path / FOLDER
    folder.mkdir()
    variables = [word for name, value in zip(NAMES, AWKWARD, strict=True) for word in ("-e", f"{name}={value}")]
    options = ["--gpu", "1,0", "torch", "--image", BOX, *SAVED, "-v", f"{folder}:/out", "-e", "A_TOKEN=hush-hush"]
    return [*options, *variables, "--", "sh", "-c", SCRIPT, "sh", *AWKWARD], (
        lambda: (folder / "report").read_text().split("\0")
    )


def generated(cli, *args):
    result = cli("generate", *args)
    assert result.code == 0, result.err
    assert "hush-hush" not in result.out + result.err
    return result.out


def test_run_delivers_awkward_text(machine, awkward):
    options, received = awkward
    machine.gpuimg("run", *options, check=True)
    assert received() == EXPECTED


@pytest.mark.parametrize(("route", "shell"), list(zip(ROUTES, ["sh", "bash", "sh"], strict=True)))
def test_the_docker_line_delivers_the_same(cli, machine, awkward, route, shell):
    options, received = awkward
    line = generated(cli, "docker", "--via", route, *options)
    machine.run(shell, "-c", line, env=SECRET, check=True, stdin=subprocess.DEVNULL)
    assert received() == EXPECTED


@pytest.mark.parametrize("route", ROUTES)
def test_the_compose_file_delivers_the_same(cli, machine, awkward, route, tmp_path):
    options, received = awkward
    (tmp_path / "compose.yaml").write_text(generated(cli, "compose", "--via", route, *options))
    machine.docker("compose", "up", "--exit-code-from", "torch", cwd=tmp_path, env=SECRET)
    assert received() == EXPECTED


@pytest.mark.parametrize("form", ["run", "docker", "compose"])
def test_the_log_of_a_python_job_shows_what_it_has_printed_so_far(cli, machine, tmp_path, form):
    # The machine's own Python, in a container that has only busybox.
    folders = [folder for folder in ("/usr", "/lib", "/lib64") if Path(folder).exists()]
    options = ["--gpu=none", "torch", "--image", BOX, "--name=job", *(f"--volume={it}:{it}:ro" for it in folders)]
    script = "import sys, time; print('epoch 1'); print('printed', file=sys.stderr, flush=True); time.sleep(600)"
    options += ["--", "/usr/bin/python3", "-S", "-c", script]
    if form == "run":
        machine.gpuimg("run", "-d", *options, check=True)
    elif form == "docker":
        machine.run("sh", "-c", generated(cli, form, "-d", *options), check=True)
    else:
        machine.docker("compose", "-p", "log", "-f", "-", "up", "--detach", input=generated(cli, form, *options))
    wait_for(lambda: "printed" in machine.log("job"), "the job")
    machine.docker("kill", "job")
    assert "epoch 1" in machine.log("job")


def test_a_users_own_buffering_wins(cli):
    line = generated(cli, "docker", "--gpu=none", "torch", "-e", "PYTHONUNBUFFERED=")
    assert [word for word in line.split() if "BUFFERED" in word] == ["PYTHONUNBUFFERED="]


def test_a_service_from_compose_fetches_its_model_and_is_known_to_gpuimg(cli, machine, tmp_path):
    options = ("--gpu", "0", *SAVED, "--image", "localhost/stand-in-ollama", "--model", "by-compose")
    (tmp_path / "compose.yaml").write_text(generated(cli, "compose", "ollama", *options))
    machine.docker("compose", "up", "--detach", cwd=tmp_path)
    machine.docker("exec", "ollama", "ollama", "show", "by-compose")
    [listed] = json.loads(machine.gpuimg("ps", "--json").stdout)["workloads"]
    assert machine.gpuimg("ps", "-aq").stdout == f"{listed['name']}\n"
    assert (listed["name"], listed["gpus"], listed["url"]) == ("ollama", [A], "http://127.0.0.1:11434")


def test_the_lines_for_a_file_start_its_services(cli, machine, tmp_path):
    (tmp_path / "gpuimg.yaml").write_text("""
        workloads:
          small: {profile: ollama, gpus: 0, image: localhost/stand-in-ollama, model: by-shell}
          art: {profile: comfyui, gpus: 1, image: localhost/stand-in-comfyui, data: pictures}
    """)
    machine.run("sh", "-ec", generated(cli, "docker", "-f", tmp_path / "gpuimg.yaml", *SAVED), check=True)
    machine.docker("exec", "small", "ollama", "show", "by-shell")
    assert machine.docker("exec", "art", "ls", "/dev/gpus") == B
    assert (tmp_path / "pictures").is_dir()


def test_the_example_is_a_valid_compose_file(cli, machine):
    text = generated(cli, "compose", "-f", ROOT / "examples/gpuimg.yaml", *SAVED)
    services = machine.docker("compose", "--file", "-", "config", "--services", input=text)
    assert sorted(services.split()) == ["art", "chat", "small-models"]


def test_an_env_file_means_the_same_to_docker_and_a_shell(cli, machine, tmp_path):
    file = tmp_path / "gpus.env"
    file.write_text(generated(cli, "env", "--gpu", "1,0", *SAVED, "-e", "MINE=a,b:50%"))
    show = "echo $CUDA_VISIBLE_DEVICES $MINE"
    run = ("run", "--rm", "--runtime=nvidia", "--env-file", file, "--entrypoint=", BOX)
    assert machine.docker(*run, "sh", "-c", f"{show}; ls /dev/gpus").split() == [f"{B},{A}", "a,b:50%", A, B]
    assert machine.run("sh", "-c", f'. "$0"; {show}', file).stdout.split() == [f"{B},{A}", "a,b:50%"]


@pytest.mark.parametrize("value", [value for value in AWKWARD if value not in ("", "1e3", "no")])
def test_an_env_file_refuses_what_it_cannot_hold(cli, value):
    result = cli("generate", "env", "--gpu", A, *SAVED, "-e", f"MINE={value}")
    assert (result.code, result.out, "MINE" in result.err) == (2, "", True)


@pytest.fixture(scope="module")
def podman(tmp_path_factory):
    with Podman(tmp_path_factory.mktemp("podman")) as podman:
        podman.add_image(BOX, 'ENTRYPOINT ["false"]')
        yield podman


def test_the_podman_line_delivers_the_same(cli, podman, awkward):
    options, received = awkward
    podman.run("sh", "-c", generated(cli, "podman", *options), env=SECRET, check=True, stdin=subprocess.DEVNULL)
    podman.podman("rm", "--all")
    assert received() == EXPECTED


def test_run_on_podman_delivers_the_same(podman, awkward):
    options, received = awkward
    podman.gpuimg("run", *options, check=True)
    assert received() == EXPECTED
    assert podman.gpuimg("run", "--gpu", A, *SAVED, "torch", "--image", BOX, "--", "sh", "-c", "exit 7").returncode == 7
    assert podman.podman("ps", "--all", "--quiet") == ""


def test_podman_hides_the_compat_driver_from_a_geforce_and_lifts_its_limit_on_threads(podman):
    image = podman.add_image("localhost/compat", files={"usr/local/cuda/compat/libcuda.so.595.1": b""})
    done = podman.gpuimg("run", "--gpu", A, *SAVED, "torch", "--image", image, "--", "ls", "/usr/local/cuda/compat")
    assert (done.returncode, done.stdout) == (0, "")
    podman.gpuimg("run", "-d", "--gpu", A, *SAVED, "torch", "--image", image, "--name", "job", "--", "true", check=True)
    limit = podman.podman("inspect", "--format", "{{.HostConfig.PidsLimit}}", "job")
    podman.podman("rm", "--force", "job")
    assert int(limit) <= 0


def test_a_service_on_podman(podman):
    run = ("run", "-d", "--gpu", "0", *SAVED, "ollama", "--image", add_stand_in(podman, "ollama"), "--model", "tiny")
    assert podman.gpuimg(*run, check=True).stdout == "http://127.0.0.1:11434\n"
    assert "running already" in podman.gpuimg(*run, check=True).stderr
    assert "POST /api/generate" in podman.gpuimg("logs", "ollama").stdout
    assert podman.gpuimg("stop", "--all").stdout == "ollama\n"

    failed = podman.gpuimg(*run, "-e", "MODE=crash")
    assert (failed.returncode, "no kernel image" in failed.stderr) == (1, True)
    assert podman.podman("ps", "--all", "--quiet") == ""


def verified(unit):
    """systemd's own reading of a unit, which must draw no complaint."""
    verify = [need_system("systemd-analyze"), "verify", "--man=no", unit]
    unit.with_name("docker.service").write_text("[Service]\nExecStart=/bin/true\n")
    done = subprocess.run(verify, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert [line for line in done.stderr.splitlines() if unit.name in line] == []
    debug = os.environ | {"SYSTEMD_LOG_LEVEL": "debug"}
    return subprocess.run(verify, env=debug, capture_output=True, text=True, check=True).stdout


def commands_of(unit):
    """Each Exec setting's commands, as systemd split them and would expand them."""
    escapes = {"n": "\n", "t": "\t"}
    found = {}
    for setting, line in re.findall(r"-> (Exec\w+):|Command Line: (.*)", verified(unit)):
        if setting:
            current = found.setdefault(setting, [])
            continue
        words = [quoted or bare for quoted, bare in re.findall(r'"((?:\\.|[^"\\])*)"|(\S+)', line)]
        words = [re.sub(r"\\(.)", lambda match: escapes.get(match[1], match[1]), word) for word in words]
        assert not any("$" in word.replace("$$", "") for word in words)
        current.append([word.replace("$$", "$") for word in words])
    return found


@pytest.mark.parametrize("engine", ["docker", "podman"])
@pytest.mark.parametrize("profile", BUILT_IN)
def test_units_pass_systemd_analyze(cli, tmp_path, monkeypatch, profile, engine):
    monkeypatch.setenv("GPUIMG_ENGINE", engine)
    unit = tmp_path / "mine.service"
    unit.write_text(generated(cli, "systemd", profile, "--gpu", "0", *SAVED))
    commands = commands_of(unit)
    [start] = commands["ExecStart"]
    assert start[1:3] == [engine, "start" if profile == "torch" else "run"]
    assert {f'"device={A}"', f"nvidia.com/gpu={A}"} & {*commands["ExecStartPre"][-1], *start}


def start_unit(engine, unit, **options):
    """Run a unit's commands as systemd would, and return what the main one printed."""
    commands = commands_of(unit)
    for command in commands["ExecStartPre"]:
        engine.run(*command, check=True, **options)
    return engine.run(*commands["ExecStart"][0], check=True, **options).stdout


def test_the_unit_delivers_the_same(cli, machine, awkward, tmp_path):
    options, received = awkward
    unit = tmp_path / "mine.service"
    unit.write_text(generated(cli, "systemd", *options))
    start_unit(machine, unit, env=SECRET)
    assert received() == EXPECTED


COUNT_STARTS = "echo x >>checkpoint; echo x >>/var/lib/db/rows; cat checkpoint | wc -l; cat /var/lib/db/rows | wc -l"


def test_what_the_docker_line_wrote_stays_until_stop_saves_it(cli, machine):
    line = generated(cli, "docker", "--gpu=none", "torch", "--image", DATABASE, "--", "sh", "-c", COUNT_STARTS)
    machine.run("sh", "-c", line, check=True, stdin=subprocess.DEVNULL)
    [folder] = saved_folders(machine.gpuimg("stop", "--all", check=True).stderr)
    assert (folder / "checkpoint").read_text() == "x\n"


@pytest.mark.parametrize("kind", ["machine", "podman"])
def test_a_unit_loses_no_file_or_volume_on_a_restart_or_an_edit(cli, request, monkeypatch, tmp_path, kind):
    engine, unit = request.getfixturevalue(kind), tmp_path / "mine.service"
    if kind == "podman":
        add_database(engine)
        monkeypatch.setenv("GPUIMG_ENGINE", kind)

    def start(*more):
        options = ("--gpu=none", "torch", "--image", DATABASE, "--name=my.job", *more)
        unit.write_text(generated(cli, "systemd", *options, "--", "sh", "-c", COUNT_STARTS))
        return start_unit(engine, unit).split()

    assert (start(), start()) == (["1", "1"], ["2", "2"])
    assert start("-e", "A_TOKEN", "-v", 'other:/it\'s "here"') == ["1", "3"]
    assert start("-v", "rows:/var/lib/db") == ["1", "1"]
    folders = saved_folders(engine.gpuimg("stop", "--all", check=True).stderr)
    assert sorted((folder / "checkpoint").read_text() for folder in folders) == ["x\n", "x\n", "x\nx\n"]


def test_a_unit_outlasts_its_network(cli, machine, tmp_path):
    unit = tmp_path / "mine.service"
    unit.write_text(generated(cli, "systemd", "-f", write_workloads(tmp_path / "gpuimg.yaml", job=job("echo ran"))))
    assert start_unit(machine, unit) == "ran\n"
    machine.docker("network", "rm", machine.inspect("job")["HostConfig"]["NetworkMode"])
    assert start_unit(machine, unit) == "ran\n"


def test_the_units_commands_start_fill_and_stop_a_service(cli, machine, tmp_path):
    unit = tmp_path / "mine.service"
    options = ("--gpu", "0", *SAVED, "--image", "localhost/stand-in-ollama", "--model", "by-unit")
    unit.write_text(generated(cli, "systemd", "ollama", *options, "--data", tmp_path / "models"))
    commands = commands_of(unit)
    for command in commands["ExecStartPre"]:
        machine.run(*command, check=True)
    start = machine.command(*commands["ExecStart"][0])
    with subprocess.Popen(start, env=os.environ | machine.env, stdout=subprocess.DEVNULL) as main:
        try:
            machine.run(*commands["ExecStartPost"][0], env={"MAINPID": str(main.pid)}, check=True, timeout=60)
            assert (tmp_path / "models/by-unit").exists()
            assert "systemctl stop gpuimg-ollama.service" in machine.gpuimg("stop", "ollama").stderr
        finally:
            machine.run(*commands["ExecStop"][0], check=True)
    assert main.returncode == 0
    wait_for(lambda: not machine.names(), "the container to go")


def test_a_drop_in_gives_gpus_to_an_installed_service(cli, tmp_path):
    unit = tmp_path / "ollama.service"
    unit.write_text("[Service]\nExecStart=/bin/true\n")
    variables = [word for name, value in zip(NAMES, AWKWARD, strict=True) for word in ("-e", f"{name}={value}")]
    text = generated(cli, "systemd", "--service", "ollama", "--gpu", "1,0", *SAVED, *variables)
    (tmp_path / "ollama.service.d").mkdir()
    (tmp_path / "ollama.service.d/gpuimg.conf").write_text(text)
    read = verified(unit)
    for name, value in [
        ("CUDA_VISIBLE_DEVICES", f"{B},{A}"),
        ("OLLAMA_VULKAN", "0"),
        *zip(NAMES, AWKWARD, strict=True),
    ]:
        assert f"Environment: {name}={value}\n" in read
    assert not re.search("OLLAMA_HOST|HOME=", text)


def test_full_uuids_need_no_inventory(cli, nvml):
    nvml.fail(12)
    words = shlex.split(generated(cli, "docker", "vllm", "--gpu", A.upper()))
    assert words[words.index("--gpus") + 1] == f'"device={A}"'
    assert cli("generate", "docker", "vllm", "--gpu", "GPU-3a23").code == 2


@pytest.mark.parametrize(
    ("args", "said"),
    [
        (["docker", "vllm", "--gpu", "1"], "warning: GPU-91c7e2b8 (Tesla P40) has compute capability 6.1"),
        (["compose", "comfyui", "--gpu", "0,1"], "gpuimg build comfyui --archs 6.1,8.6"),
        (["docker", "comfyui", "--gpu", "0", "--", "--cuda-device=1"], "--cuda-device fights the assignment"),
        (["docker", "ollama", "--gpu", "0", "--bind", "0.0.0.0"], "no authentication"),
        (["k8s", "vllm", "--gpu", "1"], "warning: GPU-91c7e2b8"),
    ],
)
def test_findings_are_warnings(cli, args, said):
    result = cli("generate", *SAVED, *args)
    assert (result.code, said in result.err, bool(result.out)) == (0, True, True)


def test_a_sound_workload_draws_no_finding(cli):
    assert cli("generate", "docker", "vllm", "--gpu", "auto", *SAVED).err == ""


@pytest.mark.parametrize(
    ("args", "said"),
    [
        ("docker vllm", "--gpu is missing"),
        ("docker vlm --gpu 0", "Did you mean 'vllm'?"),
        ("docker ubuntu:24.04 --gpu 0", "torch --image ubuntu:24.04"),
        ("docker vllm --gpu none", "cannot run without a GPU"),
        ("docker vllm --gpu 0 -- --api-key hush-hush", "Export VLLM_API_KEY"),
        ("docker sglang --gpu 0 -- --api-key hush-hush", "Export SGLANG_API_KEY"),
        ("docker vllm --gpu 0 -- --port 9000", "gpuimg's own --port"),
        ("docker vllm --gpu 0 --model ./nowhere", "does not exist"),
        ("docker vllm --gpu 0 --port 70000", "not a port"),
        ("docker vllm --gpu 0 --bind example", "not an IP address"),
        ("docker torch --gpu 0 --model m", "takes no model"),
        ("docker torch --gpu 0 --image=--privileged", "not the name of an image"),
        ("docker torch --gpu 0 --name a/b", "not a name"),
        ("docker torch --gpu 0 -e NVIDIA_VISIBLE_DEVICES=all", "would fight"),
        ("docker torch --gpu 0 -v folder", "not a volume"),
        ("docker torch --gpu 0 -v aa:/x -v bb:/x/", "Two volumes"),
        ("docker torch --gpu 0 --via dra", "not a route"),
        ("docker torch --gpu 0 --kind job", "--kind is for"),
        ("podman torch --gpu 0 --via gpus", "only through CDI"),
        ("systemd ollama --gpu 0 --service ollama --port 1", "only the GPUs and variables"),
        ("systemd --gpu 0 --service ../x", "not the name of a service"),
        ("env -f examples/gpuimg.yaml", "--name chat"),
        ("env -f examples/gpuimg.yaml --name chats", "Did you mean 'chat'?"),
        ("docker -f examples/gpuimg.yaml --gpu 0", "--gpu cannot be given too"),
    ],
)
def test_bad_input_prints_only_the_reason(cli, monkeypatch, args, said):
    monkeypatch.chdir(ROOT)
    result = cli("generate", *SAVED, *args.split())
    assert (result.code, result.out) == (2, "")
    assert said in result.err
    assert "hush-hush" not in result.err
