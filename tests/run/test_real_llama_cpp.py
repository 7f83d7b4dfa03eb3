"""The real llama.cpp, built for the CPU, in a container, through its profile."""

import json
import shlex
import shutil

import pytest

from tests.lab.hub import model_folder
from tests.lab.images import make_app_image
from tests.lab.programs import LAB, need, need_system

pytestmark = pytest.mark.acceptance

IMAGE = "localhost/real-llama"
KEY = "right-key-5e1f"
QUESTION = {"messages": [{"role": "user", "content": "What is the capital of France?"}], "temperature": 0}


@pytest.fixture
def gguf(machine, tmp_path):
    """The lab's small model, which Ollama converts once."""
    file = LAB / "smollm2.gguf"
    if not file.exists():
        (tmp_path / "Modelfile").write_text(f"FROM {model_folder()}\n")
        ollama = shlex.quote(str(need("ollama/bin/ollama")))
        script = f"{ollama} serve & until {ollama} list; do sleep 1; done; {ollama} create smol; kill $!"
        machine.run("sh", "-c", script, cwd=tmp_path, env={"HOME": str(tmp_path)}, check=True)
        shutil.move(max(tmp_path.glob(".ollama/models/blobs/*"), key=lambda blob: blob.stat().st_size), file)
        file.chmod(0o644)
    return file


@pytest.fixture(autouse=True)
def _image(machine):
    make_app_image(machine, IMAGE, "llama.cpp/bin/llama-server", "ENV LLAMA_ARG_THREADS=1")


def test_it_answers_on_the_cpu_only_when_told_to(machine, gguf):
    run = ("run", "-d", "llama.cpp", "--image", IMAGE, "--model", gguf)

    fell_back = machine.gpuimg(*run, "--gpu", "GPU-91c7")
    assert (fell_back.returncode, machine.names()) == (1, [])
    assert "invalid device: CUDA0" in fell_back.stderr

    url = machine.gpuimg(*run, "--gpu", "none", env={"LLAMA_API_KEY": KEY}, check=True).stdout.strip()
    ask = (need_system("curl"), "--silent", "--noproxy", "*", f"{url}/v1/chat/completions", "-d", json.dumps(QUESTION))
    answer = json.loads(machine.run(*ask, "-H", f"Authorization: Bearer {KEY}", check=True).stdout)
    assert "Paris" in answer["choices"][0]["message"]["content"]
    assert json.loads(machine.run(*ask, check=True).stdout)["error"]["code"] == 401
    machine.sh("llama-cpp", machine.inspect("llama-cpp")["Config"]["Healthcheck"]["Test"][1])
    machine.gpuimg("stop", "llama-cpp", check=True)
