"""The real Ollama, in a container, through its profile."""

import json
import shutil
import subprocess
import sys

import pytest

from tests.lab.programs import LAB, need

pytestmark = pytest.mark.acceptance

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
IMAGE = "localhost/real-ollama"
DOCKERFILE = """
FROM localhost/debian
COPY --from=ollama . /opt/ollama
ENV PATH=/opt/ollama/bin:$PATH NVIDIA_VISIBLE_DEVICES=all
ENTRYPOINT ["ollama"]
"""
DOWNLOAD = """
import sys, huggingface_hub
huggingface_hub.snapshot_download(sys.argv[1], local_dir=".", allow_patterns=["*.json", "*.txt", "model.safetensors"])
"""
ASK = """
import json, sys, urllib.request
body = {"model": "smol", "prompt": "What is the capital of France?", "stream": False}
body["options"] = {"temperature": 0, "num_predict": 8, "num_thread": 1}
opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
print(json.load(opener.open(sys.argv[1] + "/api/generate", json.dumps(body).encode()))["response"])
"""


@pytest.fixture
def weights(monkeypatch):
    folder = LAB / "smollm2"
    if not (folder / "Modelfile").exists():
        monkeypatch.delenv("HF_HUB_OFFLINE")
        folder.mkdir(exist_ok=True)
        subprocess.run([sys.executable, "-c", DOWNLOAD, MODEL], cwd=folder, check=True)
        shutil.rmtree(folder / ".cache")
        (folder / "Modelfile").write_text("FROM /weights\nPARAMETER num_thread 1\n")
    return folder


def test_ollama_answers_on_the_cpu_only_when_told_to(machine, weights):
    machine.docker("import", need("debian.tar"), "localhost/debian")
    context = f"ollama={need('ollama/bin/ollama').parents[1]}"
    machine.docker("buildx", "build", "--build-context", context, "--tag", IMAGE, "-", input=DOCKERFILE)
    run = ("run", "-d", "ollama", "--image", IMAGE, "--data", "real-models")

    fell_back = machine.gpuimg(*run, "--gpu", "GPU-3a23")
    assert (fell_back.returncode, machine.names()) == (1, [])
    assert "fell back to the CPU" in fell_back.stderr

    # There is no model registry to pull from, so the model is imported.
    machine.gpuimg(*run, "--gpu", "none", "-v", f"{weights}:/weights:ro", check=True)
    machine.docker("exec", "ollama", "ollama", "create", "smol", "--file", "/weights/Modelfile")
    machine.gpuimg("stop", "ollama", check=True)
    assert machine.names() == []

    url = machine.gpuimg(*run, "--gpu", "none", "--model", "smol", check=True).stdout.strip()
    assert "Forever" in machine.docker("exec", "ollama", "ollama", "ps")  # It was preloaded, and stays.
    assert "Paris" in machine.run(sys.executable, "-c", ASK, url, check=True).stdout
    machine.docker("exec", "ollama", "sh", "-c", machine.inspect("ollama")["Config"]["Healthcheck"]["Test"][1])
    assert json.loads(machine.gpuimg("ps", "--json").stdout)["workloads"][0]["gpus"] == []
