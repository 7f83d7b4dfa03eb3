"""Containers and images with the labels of earlier releases, on a real engine."""

import json

from gpuimg.labels import SETTINGS
from tests.released import STORED, stored_json
from tests.run.conftest import BOX, write_workloads


def label_options(labels):
    return [f"--label={name}={value}" for name, value in labels.items()]


def test_a_file_gives_the_same_labels_volumes_and_json(machine):
    machine.gpuimg("run", "-f", STORED / "gpuimg.yaml", check=True)
    labels = {name: machine.inspect(name)["Config"]["Labels"] for name in machine.names()}
    stored = stored_json("container-labels.json")
    for old in stored.values():
        del old[SETTINGS]  # It was a digest of the engine's arguments.
    assert {name: {label: found[label] for label in stored[name]} for name, found in labels.items()} == stored
    assert set(machine.docker("volume", "ls", "--quiet").split()) >= set(stored_json("volumes.json"))
    listed = json.loads(machine.gpuimg("ps", "--json").stdout)["workloads"]
    for old, new in zip(stored_json("ps.json")["workloads"], listed, strict=True):
        assert new.keys() >= old.keys()
        assert new.items() >= {key: value for key, value in old.items() if key != "health"}.items()


def test_its_service_is_replaced_once_and_its_running_job_stays(machine, stored, tmp_path):
    sleeper = {"profile": "torch", "gpus": "none", "image": BOX, "args": "sleep 600"}
    workloads = {"job": sleeper, "service": sleeper | {"restart": "unless-stopped"}}
    (tmp_path / "gpuimg.yaml").write_text(json.dumps({"workloads": workloads}))
    old = stored_json("container-labels.json", stored)["chat"] | {"gpuimg.profile": "torch", "gpuimg.gpus": ""}
    for name, workload in workloads.items():
        options = [*label_options(old | {"gpuimg.name": name}), f"--restart={workload.get('restart', 'no')}"]
        machine.docker("run", "--detach", "--init", f"--name={name}", *options, "--entrypoint=", BOX, "sleep", "600")

    def changes():
        done = machine.gpuimg("run", "-f", tmp_path / "gpuimg.yaml", "--json", check=True)
        return [workload["change"] for workload in json.loads(done.stdout)["workloads"]]

    assert (changes(), changes()) == (["unchanged", "replaced"], ["unchanged", "unchanged"])


def test_its_finished_job_runs_again_only_after_an_edit(machine, tmp_path):
    job = {"profile": "torch", "gpus": "none", "image": BOX, "args": "echo 1", "env": {"A": "1"}, "volumes": ["aa:/a"]}
    edits = {
        "same": {},
        "args": {"args": "echo 2"},
        "env": {"env": {"A": "2"}},
        "image": {"image": "localhost/stand-in-ollama"},
        "volume": {"volumes": ["bb:/a"]},
        "workdir": {"workdir": "/tmp"},
    }
    file = write_workloads(tmp_path / "gpuimg.yaml", **{name: job | edit for name, edit in edits.items()})
    for name in edits:
        labels = label_options(stored_json("container-labels.json")["job"] | {"gpuimg.name": name, "gpuimg.gpus": ""})
        machine.docker("run", f"--name={name}", *labels, "--env=A=1", "-v", "aa:/a", "--entrypoint=", BOX, "echo", "1")
    done = machine.gpuimg("run", "-f", file, "--json", check=True)
    changes = {workload["name"]: workload["change"] for workload in json.loads(done.stdout)["workloads"]}
    assert changes == dict.fromkeys(edits, "started") | {"same": "unchanged"}


def test_its_containers_are_listed_hold_their_gpus_and_stop(machine, stored):
    labels = label_options(stored_json("container-labels.json", stored)["chat"])
    machine.docker("run", "--detach", "--init", "--name=chat", *labels, "--entrypoint=sleep", BOX, "600")
    assert machine.gpuimg("ps").stdout.splitlines()[1].split()[:3] == ["chat", "vllm", "GPU-3a23f0d1"]
    assert "held by the container chat" in machine.gpuimg("exec", "--gpu", "0", "--", "true").stderr
    assert machine.gpuimg("stop", "-f", stored / "gpuimg.yaml").stdout == "chat\n"


def test_an_image_that_it_built_is_still_chosen(machine, stored):
    tag, labels = "localhost/gpuimg/ollama:released", label_options(stored_json("image-labels.json", stored))
    machine.docker("buildx", "build", "--tag", tag, *labels, "-", input="FROM localhost/stand-in-ollama")
    done = machine.gpuimg("run", "-d", "--json", "--gpu", "GPU-91c7", "ollama", check=True)
    machine.clear()
    machine.docker("rmi", tag)
    assert json.loads(done.stdout)["workloads"][0]["image"] == tag
