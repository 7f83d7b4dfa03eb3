"""Finding the programs that `make lab` fetched, and running commands against them."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
LAB = Path(os.environ.get("GPUIMG_LAB", ROOT / ".lab")).resolve()
PATH = os.pathsep.join([str(LAB / "bin"), os.environ["PATH"]])


def need(name):
    """A file of the lab, such as "bin/dockerd". The test is skipped without it."""
    if not (LAB / name).exists():
        pytest.skip(f"{name} is not in the lab: run `make lab`")
    return LAB / name


def need_system(program):
    return shutil.which(program) or pytest.skip(f"{program} is not installed")


def need_root():
    if os.geteuid() != 0:
        pytest.skip("starting a private engine or cluster takes root")


def wait_for(condition, what, seconds=60):
    """Poll until `condition()` is true, and return its value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(0.1)
    return value


class Service:
    """A private engine or cluster. Its `env` points commands at it, and its `command` puts them where it is reached."""

    def run(self, *args, env=None, check=False, **options):
        environment = os.environ | self.env | (env or {})
        done = subprocess.run(
            self.command(*args), env=environment, capture_output=True, text=True, check=False, **options
        )
        assert not check or done.returncode == 0, done.stdout + done.stderr
        return done

    def gpuimg(self, *args, **options):
        return self.run(sys.executable, "-m", "gpuimg", *args, **options)
