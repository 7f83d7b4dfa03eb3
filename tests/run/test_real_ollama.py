"""The real Ollama, in a container, through its profile."""

import json
import os
import sys

import pytest

from tests.lab.hub import model_folder
from tests.lab.images import make_app_image
from tests.lab.programs import need_system

pytestmark = pytest.mark.acceptance

IMAGE = "localhost/real-ollama"
ADD_MODELFILE = r"RUN printf 'FROM /weights\nPARAMETER num_thread 1\n' >/Modelfile"
# What a user's own Ollama leaves in their home.
FILL_HOME = "ollama serve & until ollama list; do sleep 1; done; ollama create smol --file /Modelfile"
SERVER = f"""
workloads:
  ollama: {{profile: ollama, gpus: none, image: {IMAGE}, data: .ollama}}
  client: {{image: localhost/box, depends_on: ollama, engine_args: --entrypoint sleep, args: "600"}}
"""
ASK = """
import json, sys, urllib.request
body = {"model": "smol", "prompt": "What is the capital of France?", "stream": False}
body["options"] = {"temperature": 0, "num_predict": 8, "num_thread": 1}
opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
print(json.load(opener.open(sys.argv[1] + "/api/generate", json.dumps(body).encode()))["response"])
"""


@pytest.fixture(autouse=True)
def _image(machine):
    make_app_image(machine, IMAGE, "ollama/bin/ollama", ADD_MODELFILE)


def test_ollama_answers_on_the_cpu_only_when_told_to(machine):
    run = ("run", "-d", "ollama", "--image", IMAGE, "--data", "real-models")

    fell_back = machine.gpuimg(*run, "--gpu", "GPU-3a23")
    assert (fell_back.returncode, machine.names()) == (1, [])
    assert "fell back to the CPU" in fell_back.stderr

    # There is no model registry to pull from, so the model is imported.
    machine.gpuimg(*run, "--gpu", "none", "-v", f"{model_folder()}:/weights:ro", check=True)
    machine.docker("exec", "ollama", "ollama", "create", "smol", "--file", "/Modelfile")
    machine.gpuimg("stop", "ollama", check=True)
    assert machine.names() == []

    url = machine.gpuimg(*run, "--gpu", "none", "--model", "smol", check=True).stdout.strip()
    assert "Forever" in machine.docker("exec", "ollama", "ollama", "ps")  # It was preloaded, and stays.
    assert "Paris" in machine.run(sys.executable, "-c", ASK, url, check=True).stdout
    machine.docker("exec", "ollama", "sh", "-c", machine.inspect("ollama")["Config"]["Healthcheck"]["Test"][1])
    assert json.loads(machine.gpuimg("ps", "--json").stdout)["workloads"][0]["gpus"] == []


def test_an_existing_folder_of_a_users_is_served_to_a_neighbour(machine, tmp_path):
    need_system("iptables")
    os.chown(tmp_path, 1234, 1234)
    mounts = ("-v", f"{tmp_path}:/home/me", "-v", f"{model_folder()}:/weights:ro")
    as_user = ("--user", "1234:1234", "-e", "HOME=/home/me", "--entrypoint", "sh")
    machine.docker("run", "--rm", *mounts, *as_user, IMAGE, "-c", FILL_HOME)
    (tmp_path / "gpuimg.yaml").write_text(SERVER)

    machine.gpuimg("run", "-f", tmp_path / "gpuimg.yaml", check=True)
    assert "smol:latest" in machine.gpuimg("shell", "ollama", "--", "ollama", "list", input="", check=True).stdout
    options = {"temperature": 0, "num_predict": 8, "num_thread": 1}
    question = {"model": "smol", "prompt": "What is the capital of France?", "stream": False, "options": options}
    ask = ("wget", "-qO-", "--post-data", json.dumps(question), "http://ollama:11434/api/generate")
    assert "Paris" in machine.gpuimg("shell", "client", "--", *ask, input="", check=True).stdout
    assert {path.stat().st_uid for path in (tmp_path / ".ollama").rglob("*")} == {1234}
    assert not (tmp_path / ".ollama/.ollama").exists()
