"""No removal of a container loses its volumes, or what it wrote in its working folder."""

import json
import os
import re

import pytest

from tests.lab.podman import Podman
from tests.lab.programs import ROOT, wait_for
from tests.run.conftest import DATABASE, add_database, database, job, saved_folders, write_workloads

ROWS = "/var/lib/db/rows"
COMMAND = ("--gpu", "none", "torch", "--image", DATABASE)
TRAIN = "echo weights >checkpoint; sleep 600"


def files_in(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}


def test_a_volume_outlasts_an_edit_a_failed_edit_and_both_kinds_of_stop(machine, tmp_path):
    file = write_workloads(tmp_path / "gpuimg.yaml", db=database())
    machine.gpuimg("run", "-f", file, check=True)
    machine.sh("db", f"echo one >{ROWS}")
    assert machine.gpuimg("run", "-f", write_workloads(file, db=database(MODE="crash"))).returncode == 1
    assert "replaced" in machine.gpuimg("run", "-f", write_workloads(file, db=database(MODE="new")), check=True).stdout
    machine.docker("stop", "db")
    machine.gpuimg("run", "-f", file, check=True)
    assert "/var/lib/db stays in the volume gpuimg-db-db-" in machine.gpuimg("stop", "db", check=True).stderr
    machine.docker("volume", "prune", "--force")
    machine.gpuimg("run", "-f", file, check=True)
    assert machine.sh("db", f"cat {ROWS}") == "one"


@pytest.mark.parametrize("stopped_first", [False, True])
def test_the_unnamed_volume_of_an_earlier_release_is_carried_over(machine, tmp_path, stopped_first):
    machine.docker("run", "--detach", "--name=db", "--label=gpuimg.name=db", "--restart=unless-stopped", DATABASE)
    machine.sh("db", f"echo old >{ROWS}; chown -R 70:71 /var/lib/db; chmod 750 /var/lib/db; chmod 600 {ROWS}")
    if stopped_first:
        machine.gpuimg("stop", "db", check=True)
        machine.docker("volume", "prune", "--force")
    file = write_workloads(tmp_path / "gpuimg.yaml", db=database())
    for _ in range(2):
        machine.gpuimg("run", "-f", file, check=True)
        assert machine.sh("db", f"cat {ROWS}; stat -c %u:%g:%a /var/lib/db {ROWS}") == "old\n70:71:750\n70:71:600"
        machine.gpuimg("stop", "db", check=True)
        machine.docker("volume", "prune", "--force")

    other = machine.gpuimg("run", "-f", write_workloads(tmp_path / "other.yaml", db=database()), check=True)
    assert (machine.sh("db", "ls /var/lib/db"), f"stays with {tmp_path}/gpuimg.yaml" in other.stderr) == ("", True)


def test_a_command_leaves_a_volume_only_if_it_wrote_there(machine):
    def run(*options, script="true"):
        done = machine.gpuimg("run", *COMMAND, *options, "--", "sh", "-c", script, check=True)
        return done, machine.docker("volume", "ls", "--quiet", "--filter=label=gpuimg.path").split()

    done, volumes = run()
    assert (done.stderr, volumes) == ("", [])
    assert run("--engine-arg=--tmpfs=/var/lib/db", script=f"echo row >{ROWS}")[1] == []
    done, [volume] = run("--name=load", script=f"echo row >{ROWS}")
    assert f"stays in the volume {volume}" in done.stderr
    assert run("--name=load", script=f"cat {ROWS}")[0].stdout == "row\n"


def test_what_a_command_wrote_in_its_working_folder_is_saved(machine, tmp_path):
    script = """
        echo more >>shipped; echo input >data/mounted; echo other >/tmp/other; mkfifo pipe
        mkdir -p runs/1 __pycache__; echo cache >__pycache__/train.pyc
        echo weights >'runs/1/last one.pt'; ln 'runs/1/last one.pt' runs/best.pt; ln -s 1 runs/latest
    """
    done = machine.gpuimg("run", *COMMAND, "-v", f"{tmp_path}:/work/data", "--", "sh", "-ec", script, check=True)
    [folder] = saved_folders(done.stderr)
    expected = {"shipped": "with the imagemore\n", "runs/1/last one.pt": "weights\n", "runs/best.pt": "weights\n"}
    assert files_in(folder) == expected
    assert (str((folder / "runs/latest").readlink()), folder.stat().st_mode & 0o077, machine.names()) == ("1", 0, [])


@pytest.mark.parametrize(
    ("workdir", "script", "expected"),
    [
        ("/", "echo a >model; echo b >/tmp/scratch; echo c >/etc/conf", {"model"}),
        ("/work", "touch $(seq 40)", set(map(str, range(1, 41)))),
        ("/work", r"touch $(printf 'a\376 a\377')", set(map(os.fsdecode, [b"a\376", b"a\377"]))),
        ("/link", "echo a >model", {"model"}),
    ],
)
def test_any_working_folder_is_saved_without_the_images_files(machine, workdir, script, expected):
    machine.docker(
        "buildx", "build", "--tag=linked", "--network=none", "-", input=f"FROM {DATABASE}\nRUN ln -s work /link"
    )
    done = machine.gpuimg("run", "--gpu=none", "torch", "--image=linked", "-w", workdir, "--", "sh", "-c", script)
    assert [set(files_in(folder)) for folder in saved_folders(done.stderr)] == [expected]


def test_stop_a_second_run_and_each_save_too(machine, tmp_path):
    once = ("run", "-d", "--name=train", *COMMAND, "--", "sh", "-c", "echo weights >checkpoint")
    machine.gpuimg(*once, check=True)
    machine.docker("wait", "train")
    said = machine.gpuimg(*once, check=True).stderr
    machine.docker("wait", "train")
    said += machine.gpuimg("stop", "train", check=True).stderr
    each = ("--gpu=0,1", "--each", "--log-dir", tmp_path, "torch", "--image", DATABASE)
    said += machine.gpuimg("run", *each, "--", "sh", "-c", "echo {rank} >checkpoint", check=True).stderr
    saved = sorted(files_in(folder)["checkpoint"] for folder in saved_folders(said))
    assert (saved, machine.names()) == (["0\n", "1\n", "weights\n", "weights\n"], [])


def test_a_command_that_is_stopped_from_another_terminal_is_saved_once(machine):
    with machine.start("run", "--name=train", *COMMAND, "--", "sh", "-c", f"touch early; echo up; {TRAIN}") as process:
        process.stdout.readline()
        said = machine.gpuimg("stop", "train", check=True).stderr + process.communicate(timeout=60)[1]
    assert ["early" in files_in(folder) for folder in saved_folders(said)] == [True]


def test_files_are_saved_after_a_mounted_folder_has_moved(machine, tmp_path):
    mount = f"{tmp_path}/data:/data"
    machine.gpuimg("run", "-d", "--name=train", *COMMAND, "-v", mount, "--", "sh", "-c", "echo a >model", check=True)
    machine.docker("wait", "train")
    (tmp_path / "data").rename(tmp_path / "moved")
    [folder] = saved_folders(machine.gpuimg("stop", "train", check=True).stderr)
    assert files_in(folder) == {"model": "a\n"}


def test_a_container_whose_files_cannot_be_saved_stays(machine, tmp_path):
    nowhere = {"XDG_DATA_HOME": "/proc/none"}
    done = machine.gpuimg("run", "--name=once", *COMMAND, "--", "sh", "-c", "echo weights >checkpoint", env=nowhere)
    assert (done.returncode, "The container once stays" in done.stderr) == (1, True)
    assert (machine.gpuimg("stop", "once", env=nowhere).returncode, machine.names()) == (1, ["once"])

    file = write_workloads(tmp_path / "gpuimg.yaml", train=job(TRAIN))
    machine.gpuimg("run", "-f", file, check=True)
    wait_for(lambda: "checkpoint" in machine.sh("train", "ls"), "the checkpoint")
    done = machine.gpuimg("run", "-f", write_workloads(file, train=job("sleep 600")), "--force", env=nowhere)
    [unsaved] = re.findall(r"The container (train-unsaved-\w+) stays", done.stderr)
    assert (done.returncode, "unchanged" in machine.gpuimg("run", "-f", file).stdout) == (1, True)

    said = machine.gpuimg("stop", "once", unsaved, check=True).stderr
    assert [files_in(folder) for folder in saved_folders(said)] == [{"checkpoint": "weights\n"}] * 2
    assert machine.names() == ["train"]


def test_podman_keeps_both_as_well(tmp_path):
    with Podman(tmp_path) as podman:
        add_database(podman)
        podman.podman("run", "--name=db", "--label=gpuimg.name=db", DATABASE, "sh", "-c", f"echo old >{ROWS}")
        run = ("run", "--name=db", *COMMAND, "--", "sh", "-c", f"echo new >>{ROWS}; mkdir out; cp {ROWS} out")
        said = "".join(podman.gpuimg(*run, input="", check=True).stderr for _ in range(2))
        saved = [files_in(folder) for folder in saved_folders(said)]
        assert saved == [{"out/rows": "old\nnew\n"}, {"out/rows": "old\nnew\nnew\n"}]
        assert json.loads(podman.gpuimg("ps", "--json").stdout) == {"workloads": []}


def test_one_module_removes_containers():
    modules = [path for path in (ROOT / "gpuimg").rglob("*.py") if "engine.remove(" in path.read_text()]
    assert [path.name for path in modules] == ["removal.py"]
