"""Docker's default socket vanishes while it restarts, on a machine that has Podman too."""

import json
import os
import socket
import tempfile
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from gpuimg.engine import connection, listing
from tests.run.conftest import A

CHAT = {"Id": "c0ffee", "Names": ["/chat"], "Labels": {"gpuimg.gpus": A}, "State": "running"}
VERSION = {"Version": "28.5.0", "ApiVersion": "1.51", "Arch": "amd64"}


@contextmanager
def docker_listing(path, containers):
    """A socket that answers as Docker does when asked for its version or containers, and is gone afterwards."""

    def answer():
        with suppress(OSError):
            while True:
                with server.accept()[0] as client:
                    body = VERSION if b"/version" in client.recv(4096) else containers
                    client.sendall(b"HTTP/1.0 200 OK\r\nApi-Version: 1.51\r\n\r\n" + json.dumps(body).encode())

    with socket.create_server(str(path), family=socket.AF_UNIX) as server:
        threading.Thread(target=answer, daemon=True).start()
        yield
        server.shutdown(socket.SHUT_RDWR)
    path.unlink()


@pytest.fixture
def default_socket(monkeypatch, nvml):
    """A private path in place of the default one. The Podman beside it has no containers."""
    with tempfile.TemporaryDirectory() as folder, docker_listing(podman := Path(folder, "podman.sock"), []):
        path = Path(folder, "docker.sock")
        for module in (connection, listing):
            monkeypatch.setattr(module, "default_host", lambda: f"unix://{path}")
        monkeypatch.setattr(connection, "_docker_settings", lambda: {"base_url": f"unix://{path}"})
        monkeypatch.setattr(connection, "_serve_podman", lambda: podman)
        Path(folder, "podman").touch(0o755)
        monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
        monkeypatch.setenv("GPUIMG_LOCKS", f"{folder}/locks")
        monkeypatch.delenv("DOCKER_HOST")
        yield path


def test_its_containers_keep_their_gpus(cli, default_socket, monkeypatch):
    assert cli("gpus").err == ""  # Of a Docker that was never there, nothing is said.
    with docker_listing(default_socket, [CHAT]):
        assert "chat" in cli("gpus").out

    refused = cli("exec", "--gpu", "0", "--", "true")
    assert (refused.code, "held by the container chat" in refused.err) == (1, True)
    assert all(text in refused.err for text in (f"{default_socket} is not running", "GPUIMG_IGNORE_ENGINE=1"))
    with monkeypatch.context() as patch:
        patch.setenv("GPUIMG_IGNORE_ENGINE", "1")
        assert "chat" not in cli("gpus").out

    with docker_listing(default_socket, []):
        cli("gpus")
    assert "chat" not in cli("gpus").out
