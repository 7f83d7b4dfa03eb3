import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from gpuimg.gpus.inventory import load_inventory
from tests.lab.programs import ROOT, wait_for

EXAMPLE = ROOT / "examples" / "inventory.json"
GPUIMG = [sys.executable, "-m", "gpuimg"]


@pytest.fixture(autouse=True)
def _own_folder_and_locks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GPUIMG_LOCKS", str(tmp_path / "locks"))
    monkeypatch.setenv("COLUMNS", "80")


@pytest.fixture(scope="session")
def example():
    return load_inventory([EXAMPLE])


def gpuimg(*args, **options):
    return subprocess.run([*GPUIMG, *map(str, args)], capture_output=True, text=True, check=False, **options)


@pytest.fixture
def background():
    """Start gpuimg without waiting for it. It is killed at the end of the test."""
    with ExitStack() as stack:

        def start(*args, **options):
            options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.PIPE} | options
            process = stack.enter_context(subprocess.Popen([*GPUIMG, *map(str, args)], text=True, **options))
            stack.callback(process.kill)
            return process

        yield start


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except OSError:
        return True


def written(path):
    """What a job writes to `path`, once it has."""
    return wait_for(lambda: path.exists() and path.read_text().strip(), path.name)
