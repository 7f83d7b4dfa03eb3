"""The script of `helm test`, run by busybox against a server that answers as the app would."""

import json
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import yaml

from tests.cluster.conftest import IMAGE, UUID
from tests.lab.programs import need


class Answers(BaseHTTPRequestHandler):
    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(self.server.answer).encode())

    def do_POST(self):
        self.do_GET()


@pytest.mark.parametrize(
    ("values", "answer", "said"),
    [
        ({"profile": "ollama", "model": "small"}, {"models": [{"size_vram": 512}]}, "answers"),
        ({"profile": "ollama", "model": "small"}, {"models": [{"size_vram": 0}]}, "fell back to the CPU"),
        ({"profile": "comfyui", "image": IMAGE}, {"devices": [{"type": "cuda"}]}, "answers"),
        ({"profile": "comfyui", "image": IMAGE}, {"devices": [{"type": "cpu"}]}, "not on the GPU"),
    ],
)
def test_it_fails_when_the_app_is_on_the_cpu(helm, values, answer, said):
    rendered = helm("template", "demo", "--show-only=templates/tests/answers.yaml", values=values | {"gpus": [UUID]})
    [container] = yaml.safe_load(rendered.stdout)["spec"]["containers"]
    with HTTPServer(("127.0.0.1", 0), Answers) as server:
        server.answer = answer
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        env = {one["name"]: one["value"] for one in container["env"]} | {
            "URL": f"http://127.0.0.1:{server.server_port}"
        }
        done = subprocess.run([need("bin/busybox"), *container["command"]], env=env, capture_output=True, check=False)
        server.shutdown()
    assert said in done.stdout.decode()
    assert (done.returncode == 0) == (said == "answers")
