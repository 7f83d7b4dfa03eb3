"""A workload belongs to the file or the command line that started it, and a running job is left to finish."""

import pytest

from tests.run.conftest import DATABASE, SAVED, database, job, write_workloads

COMMAND_LINE = ("run", "-d", "--gpu", "none", "--name", "train", "torch", "--image", DATABASE, "--", "sleep")


@pytest.fixture
def files(tmp_path):
    return [write_workloads(tmp_path / name / "gpuimg.yaml", train=job("sleep 600")) for name in "ab"]


def started_at(machine, name):
    state = machine.inspect(name)["State"]
    return state["Running"] and state["StartedAt"]


def refusal(machine, *args):
    done = machine.gpuimg(*args)
    assert done.returncode == 1, done.stderr
    return done.stderr


def test_anothers_workload_is_neither_replaced_nor_stopped(cli, machine, files):
    a, b = files
    machine.gpuimg("run", "-f", a, check=True)
    before = started_at(machine, "train")
    for command in (("run", "-f", b), ("stop", "-f", b), (*COMMAND_LINE, "1")):
        assert f"train belongs to {a}." in refusal(machine, *command)
    assert "unchanged" in machine.gpuimg("run", "-f", "../a/gpuimg.yaml", cwd=b.parent, check=True).stdout
    assert started_at(machine, "train") == before
    assert str(a) not in cli("generate", "compose", "-f", a, *SAVED).out

    machine.gpuimg("run", "-f", b, "--force", check=True)
    assert f"belongs to {b}." in refusal(machine, "stop", "-f", a)
    machine.gpuimg("stop", "train", check=True)
    machine.gpuimg(*COMMAND_LINE, "600", check=True)
    assert "train belongs to the command line." in refusal(machine, "run", "-f", a)


def test_the_first_file_adopts_a_container_without_an_owner_and_leaves_it_running(machine, files):
    a, b = files
    machine.gpuimg("run", "-f", a, check=True)
    config = machine.inspect("train")["Config"]
    labels = config["Labels"]
    machine.clear()
    released = [f"--label={name}={labels[name]}" for name in ("gpuimg.format", "gpuimg.name", "gpuimg.settings")]
    machine.docker("run", "--detach", "--init", "--name=train", *released, DATABASE, *config["Cmd"])
    before = started_at(machine, "train")

    assert "unchanged" in machine.gpuimg("run", "-f", b, check=True).stdout
    assert f"belongs to {b}." in refusal(machine, "stop", "-f", a)
    assert "still runs" in refusal(machine, "run", "-f", write_workloads(b, train=job("true")))
    assert started_at(machine, "train") == before
    machine.gpuimg("stop", "-f", b, check=True)
    assert "gpuimg.owner" not in machine.docker("volume", "ls")


def test_a_file_that_has_moved_keeps_its_workloads_and_their_data(machine, tmp_path):
    def move(old, new):
        return (tmp_path / old).rename(tmp_path / new) / "gpuimg.yaml"

    machine.gpuimg("run", "-f", write_workloads(tmp_path / "first/gpuimg.yaml", db=database()), check=True)
    machine.sh("db", "echo one >/var/lib/db/rows")
    file = move("first", "second")
    assert "unchanged" in machine.gpuimg("run", "-f", file, check=True).stdout
    machine.gpuimg("stop", "-f", file, check=True)
    assert "takes over the volume" in machine.gpuimg("run", "-f", move("second", "third"), check=True).stderr
    assert machine.sh("db", "cat /var/lib/db/rows") == "one"


def test_a_running_job_is_replaced_or_restarted_only_by_force(machine, tmp_path):
    file = write_workloads(tmp_path / "gpuimg.yaml", db=database(), long=job("sleep 600"))
    machine.gpuimg("run", "-f", file, check=True)
    machine.gpuimg(*COMMAND_LINE, "600", check=True)
    write_workloads(file, db=database(MODE="new"), long=job("sleep 601"))
    forced = ("run", "--force", *COMMAND_LINE[1:], "601")
    for name, refused, allowed in [
        ("long", ("run", "-f", file), ("run", "-f", file, "--force")),
        ("long", ("restart", "long"), ("restart", "long", "--force")),
        ("train", (*COMMAND_LINE, "601"), forced),
    ]:
        before = started_at(machine, name), started_at(machine, "db")
        assert f"{name} is a job that still runs" in refusal(machine, *refused)
        assert (started_at(machine, name), started_at(machine, "db")) == before
        machine.gpuimg(*allowed, check=True)
        assert started_at(machine, name) not in (False, before[0])


def test_a_workload_that_has_left_its_file_is_named_and_left_running(machine, files):
    a, b = files
    machine.gpuimg("run", "-f", a, check=True)
    for file in files:
        write_workloads(file, **{file.parent.name * 2: job("sleep 600")})
    assert "train" not in machine.gpuimg("run", "-f", b, check=True).stderr
    assert "To remove it: gpuimg stop train" in machine.gpuimg("run", "-f", a, check=True).stderr
    assert started_at(machine, "train")
