import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from gpuimg.diagnose.doctor.system import System
from tests.lab.gpu_engine import GpuEngine

SCRIPTS = Path(__file__).with_name("scripts")


def gpuimg(*args, env=None, cwd=SCRIPTS):
    """Run gpuimg as a process of its own, by default among the sample scripts."""
    command = [sys.executable, "-m", "gpuimg", *map(str, args)]
    return subprocess.run(command, env=os.environ | (env or {}), cwd=cwd, capture_output=True, text=True, check=False)


def write_program(path, script):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path


class Report:
    """What `doctor --json` said."""

    def __init__(self, code, out):
        self.code = code
        self.checks = {check["name"]: check for check in json.loads(out)["checks"]}
        self.findings = json.loads(out)["findings"]
        assert all(finding["cause"] and finding["fix"] for finding in self.findings)
        assert code == any(finding["severity"] == "error" for finding in self.findings)

    def __getitem__(self, name):
        return next(finding for finding in self.findings if finding["id"] == name)

    def ids(self, *severities):
        return [finding["id"] for finding in self.findings if finding["severity"] in severities]


@pytest.fixture(scope="session")
def bare_python(tmp_path_factory):
    """A real Python that has no torch."""
    return write_program(tmp_path_factory.mktemp("bare") / "python", f'exec "{sys.executable}" -IS "$@"')


@pytest.fixture
def doctor(cli, bare_python, monkeypatch, tmp_path):
    """Run doctor in this process, on a machine whose /sys shows nothing unless `doctor.system` is set."""

    def run(*args, python=bare_python):
        result = cli("doctor", "--json", "--python", python, *args)
        assert result.out, result.err
        return Report(result.code, result.out)

    run.system = System()
    monkeypatch.setattr("gpuimg.engine.cdi._USUAL_FOLDERS", [str(tmp_path / "etc-cdi")])
    monkeypatch.setattr("gpuimg.engine.cdi._UNIT_FOLDERS", [])
    monkeypatch.setattr("gpuimg.diagnose.doctor.driver.read_system", lambda: run.system)
    return run


@pytest.fixture(scope="package")
def engine(tmp_path_factory):
    """An engine with all three routes."""
    with GpuEngine(tmp_path_factory.mktemp("engine")) as started:
        yield started


@pytest.fixture
def use_engine(monkeypatch):
    """Make an engine this process's, with its toolkit on PATH as an installed one is."""

    def use(engine):
        for name, value in engine.env.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setenv("PATH", f"{engine.folder}/bin", prepend=os.pathsep)
        return engine

    return use
