import os
import re
import signal
import subprocess
from dataclasses import dataclass

import pytest
from hypothesis import settings

from gpuimg.cli.main import main
from tests.lab import programs
from tests.lab.engine import DockerEngine
from tests.lab.nvml import FakeNvml
from tests.released import RELEASES

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

AMBIENT = (
    "CUDA_VISIBLE_DEVICES",
    "CUDA_DEVICE_ORDER",
    "TORCH_CUDA_ARCH_LIST",
    "DOCKER_CONTEXT",
    "HF_TOKEN",
    "VLLM_API_KEY",
    "SGLANG_API_KEY",
    "SGLANG_ADMIN_API_KEY",
)


@pytest.fixture(scope="session", autouse=True)
def _away_from_the_users_setup(tmp_path_factory):
    """No test may reach the user's engine, cluster, cache or reservations, or a real registry."""
    private = tmp_path_factory.mktemp("private")
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name in AMBIENT or name.startswith(("GPUIMG_", "SLURM_"))]:
            patch.delenv(name)
        patch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
        patch.setenv("HF_HUB_OFFLINE", "1")
        patch.setenv("OMP_NUM_THREADS", "1")  # Beside other tests, torch's threads mostly wait for one another.
        patch.setenv("GPUIMG_OFFLINE", "1")  # A test that starts a registry of its own unsets it.
        for name in ("DOCKER_HOST", "CONTAINER_HOST"):
            patch.setenv(name, f"unix://{private}/none.sock")
        for name in ("DOCKER_CONFIG", "KUBECONFIG", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "GPUIMG_CACHE", "GPUIMG_LOCKS"):
            patch.setenv(name, str(private / name.lower()))
        patch.setenv("SLURM_CONF", str(private / "slurm.conf"))
        patch.setenv("XDG_STATE_HOME", str(private / "state"))
        yield


@pytest.fixture(scope="session", autouse=True)
def _patient_with_a_busy_machine():
    """Other tests can stall a server for longer than gpuimg waits. A test of a deadline sets its own."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("gpuimg.engine.listing.ANSWER_SECONDS", 60)
        patch.setattr("gpuimg.workload.images.sources.REGISTRY_SECONDS", 60)
        patch.setattr("gpuimg.workload.model_shape._HUB_SECONDS", 60)
        yield


@pytest.fixture(scope="session", autouse=True)
def _signals_as_at_a_terminal():
    """A background job or nohup ignores these, and so would every process that a test then signals."""
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler if number == signal.SIGINT else signal.SIG_DFL)


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="Skip what starts another program, or imports torch.")


def pytest_ignore_collect(collection_path, config):
    if config.getoption("--quick") and collection_path.match("test_*.py"):
        return bool(re.search(r"^import torch$", collection_path.read_text(), re.MULTILINE)) or None
    return None


@pytest.fixture(scope="session", autouse=True)
def _no_other_programs_if_quick(pytestconfig, tmp_path_factory):
    """With --quick, a test is skipped as soon as it asks for a part of the lab or starts a process."""

    def skip(*_, **__):
        pytest.skip("it starts another program")

    with pytest.MonkeyPatch.context() as patch:
        if pytestconfig.getoption("--quick"):
            patch.setattr(programs, "LAB", tmp_path_factory.mktemp("empty-lab"))
            patch.setattr(subprocess.Popen, "__init__", skip)
            patch.setattr(os, "fork", skip)
        yield


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The tests of a folder share their engine or cluster, so they stay in one worker."""
    for item in items:
        if not item.get_closest_marker("xdist_group"):
            item.add_marker(pytest.mark.xdist_group(item.path.parent.name))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI fetches all that the tests need, so there a skip is a failure."""
    report = yield
    if report.skipped and os.environ.get("NO_SKIPS"):
        report.outcome = "failed"
    return report


@dataclass
class Result:
    code: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    """Run gpuimg in this process: `cli("render", "--archs", "8.6")`."""

    def run(*args):
        with pytest.raises(SystemExit) as ended:
            main([str(arg) for arg in args])
        return Result(ended.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture
def nvml(tmp_path_factory, monkeypatch):
    """A fake driver for this process and its children. It starts with the GPUs of examples/inventory.json."""
    fake = FakeNvml(tmp_path_factory.mktemp("nvml"))
    fake.activate(monkeypatch)
    return fake


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def stored(request):
    """The folder of what each earlier release stored."""
    return request.param


@pytest.fixture(scope="session")
def builder(tmp_path_factory):
    """An engine whose builds can fetch packages. It cannot publish ports."""
    with DockerEngine(tmp_path_factory.mktemp("builder"), online=True) as engine:
        yield engine
