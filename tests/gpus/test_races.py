"""A job proves that it is alone on its GPU by making a folder of that name, which fails if another has."""

import json
import multiprocessing
import os
import signal
import sys
import tempfile
import time
from itertools import cycle
from pathlib import Path

import pytest

from gpuimg.engine.client import Engine
from gpuimg.engine.connection import docker_library
from gpuimg.errors import GpuimgError
from gpuimg.gpus.inventory import load_inventory
from gpuimg.gpus.locks import process_holders
from gpuimg.gpus.model import Inventory
from gpuimg.gpus.reservations import reserve
from gpuimg.gpus.resolving import GpuRequest, GpuSource
from gpuimg.gpus.selectors import Selector
from tests.gpus.conftest import gpuimg
from tests.lab.gpu_engine import GpuEngine
from tests.lab.nvml import P40, identical
from tests.lab.programs import need_root, wait_for

GPUS = identical(8)


def alone_on(gpu, folder):
    gate = f"until [ -e {folder}/go ]; do sleep 0.2; done"
    return ("sh", "-c", f"mkdir {folder}/{gpu} && {gate} && sleep 0.2 && rmdir {folder}/{gpu}")


EXEC = ("exec", "--gpu", "auto", "--wait", "--", *alone_on("$CUDA_VISIBLE_DEVICES", "."))


@pytest.fixture(autouse=True)
def _eight_gpus(nvml):
    nvml.install(*GPUS)


@pytest.fixture
def race(background):
    """The first eight stay on their GPUs until all the others queue, so that every later GPU is fought over."""

    def run(commands):
        with Path("errors").open("a") as errors:
            racers = [background(*command, stderr=errors) for command in commands]

        def all_are_placed():
            queued = Path("errors").read_text().count("Waiting.")
            return queued + len(list(Path().glob("GPU-*"))) >= len(racers) or any(racer.poll() for racer in racers)

        wait_for(all_are_placed, "the racers to start", seconds=600)
        occupied = sorted(path.name for path in Path().glob("GPU-*"))
        Path("go").touch()
        assert [racer.wait(600) for racer in racers] == [0] * len(racers), Path("errors").read_text()
        assert occupied == [gpu.uuid for gpu in GPUS]
        assert process_holders() == []

    return run


def test_64_racing_commands_never_share_a_gpu(race):
    race([EXEC] * 64)


@pytest.fixture(scope="module")
def running_engine(tmp_path_factory):
    with GpuEngine(tmp_path_factory.mktemp("engine"), [gpu.uuid for gpu in GPUS], routes=["cdi"]) as engine:
        engine.add_image("job")
        yield engine


@pytest.fixture
def engine(running_engine, monkeypatch):
    for name, value in running_engine.env.items():
        monkeypatch.setenv(name, value)
    return running_engine


@pytest.mark.parametrize("each_kind", [8, pytest.param(32, marks=pytest.mark.acceptance)])
def test_racing_processes_and_containers_never_share_a_gpu(engine, race, tmp_path, each_kind):
    tmp_path.chmod(0o777)
    run = ("run", "--gpu", "auto", "--wait", "--image", "job", "-v", f"{tmp_path}:/race", "torch")
    race([(*run, "--", *alone_on("$(ls /dev/gpus)", "/race")), EXEC] * each_kind)
    assert engine.docker("ps", "--all", "--quiet") == ""


# It outlasts its shell and every signal, and has closed the descriptors that it inherited.
STUBBORN = """
import os, signal, sys, time
for number in (signal.SIGTERM, signal.SIGHUP):
    signal.signal(number, signal.SIG_IGN)
os.closerange(3, 1024)
gpu, racer = os.environ["CUDA_VISIBLE_DEVICES"], sys.argv[1]
try:
    os.mkdir(gpu)
except FileExistsError:
    open(f"overlap-{racer}", "w")
open(f"started-{racer}", "w")
while not os.path.exists(f"hit-{racer}"):
    time.sleep(0.1)
time.sleep(1)
open(f"ended-{racer}", "w")
os.rmdir(gpu)
"""


def test_64_racers_never_overlap_through_signals_and_an_engine_restart(engine, background):
    Path("child.py").write_text(STUBBORN)
    service = ("--label", f"gpuimg.gpus={GPUS[0].uuid}", "--restart", "unless-stopped", "--stop-timeout", "0")
    engine.docker("run", "--detach", "--name", "service", *service, "job", "sleep", "3600")
    Path(GPUS[0].uuid).mkdir()
    job = ("exec", "--gpu", "auto", "--wait", "--", "bash", "-c", f"{sys.executable} -S child.py $0; true")
    signals = cycle([signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])

    def count(what):
        return len(list(Path().glob(f"{what}-*")))

    def hit_until(total):
        def hit_those_at_work():
            for number, racer in enumerate(racers):
                if Path(f"hit-{number}").exists():
                    continue
                assert racer.poll() is None, Path("errors").read_text()
                if Path(f"started-{number}").exists():
                    racer.send_signal(next(signals))
                    Path(f"hit-{number}").touch()
            return count("hit") >= total

        wait_for(hit_those_at_work, f"{total} jobs", seconds=600)

    try:
        with Path("errors").open("a") as errors:
            racers = [background(*job, number, stderr=errors) for number in range(64)]
        hit_until(21)
        with engine.down():
            hit_until(42)
        hit_until(64)
        wait_for(lambda: count("ended") == 64 and not process_holders(), "the last jobs")
        assert count("overlap") == 0
        assert {racer.wait() for racer in racers} == {128 + signal.SIGTERM, 128 + signal.SIGHUP, -signal.SIGKILL}
        assert "is not running" in Path("errors").read_text()
        assert engine.docker("ps", "--format", "{{.Names}}") == "service"
    finally:
        for number in range(64):
            Path(f"hit-{number}").touch()
        engine.docker("rm", "--force", "service")


def test_a_container_holds_by_its_label_until_it_dies(engine):
    started = gpuimg("run", "-d", "--gpu", "0", "--name", "chat", "--image", "job", "torch", "--", "sleep", "600")
    assert (started.returncode, process_holders()) == (0, []), started.stderr
    try:
        assert "is held by the container chat" in gpuimg("exec", "--gpu", "0", "--", "true").stderr
        assert json.loads(gpuimg("gpus", "--json").stdout)["gpus"][0]["holders"] == ["container chat"]
        by_context = {name: value for name, value in os.environ.items() if name != "DOCKER_HOST"}
        engine.docker("context", "create", "other", "--docker", f"host={engine.host}")
        engine.docker("context", "use", "other")
        refused = gpuimg("exec", "--gpu", "0", "--", "true", env=by_context)
        assert "is held by the container chat" in refused.stderr
        engine.docker("kill", "chat")
        assert gpuimg("exec", "--gpu", "0", "--wait", "--", "true", timeout=60).returncode == 0
    finally:
        engine.docker("rm", "--force", "chat")


def test_a_container_is_refused_a_gpu_that_a_process_holds(engine, background):
    background("exec", "--gpu", "0", "--", "sh", "-c", "echo; exec cat").stdout.readline()
    refused = gpuimg("run", "--gpu", "0", "--image", "job", "torch", "--", "true")
    assert refused.returncode == 1
    assert "is held by sh (pid " in refused.stderr


def test_gpus_lists_a_remote_engines_own(engine, nvml, cli, monkeypatch):
    monkeypatch.setattr(Engine, "remote", True)
    assert "RTX 3090" in cli("gpus").out  # It is this machine, reached by another way.
    nvml.install(P40)
    result = cli("gpus", "--json")
    assert [gpu["uuid"] for gpu in json.loads(result.out)["gpus"]] == [gpu.uuid for gpu in GPUS]
    assert f"the engine at {engine.host}" in result.err


def _take_turns_as(user, folder, start):
    two = Inventory(load_inventory().gpus[:2])
    docker_library()  # Python's own folder may be closed to that user.
    os.setuid(user)
    os.umask(0o077)
    start.wait()
    for _ in range(20):
        try:
            with reserve([GpuRequest(Selector.parse("auto"), name="turn")], lambda: GpuSource(two))[0] as reservation:
                mine = folder / reservation.gpus[0].uuid
                mine.mkdir()
                time.sleep(0.01)
                mine.rmdir()
        except GpuimgError as error:
            if "is held by turn" not in str(error):
                raise


def test_different_users_never_share_a_gpu(monkeypatch):
    need_root()
    fork = multiprocessing.get_context("fork")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o777)
        monkeypatch.setenv("GPUIMG_LOCKS", str(folder / "locks"))
        for variable in ("DOCKER_HOST", "CONTAINER_HOST"):  # In pytest's closed folder, an engine's absence is unknown.
            monkeypatch.setenv(variable, f"unix://{folder}/none.sock")
        start = fork.Barrier(6)
        users = [fork.Process(target=_take_turns_as, args=(60_000 + n, folder, start)) for n in range(6)]
        for user in users:
            user.start()
        for user in users:
            user.join()
        assert [user.exitcode for user in users] == [0] * 6
        assert (folder / "locks").stat().st_uid >= 60_000
