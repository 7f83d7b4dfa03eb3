"""Every way in to gpuimg, on one machine that is also the one node of a cluster. Only its GPUs are stand-ins."""

import json
import subprocess
from dataclasses import dataclass

import pytest

from gpuimg.cli.views import print_error
from gpuimg.errors import GpuimgError
from gpuimg.profiles import load_profile
from tests.cluster.conftest import RUNTIME_CLASS, helm  # noqa: F401
from tests.conftest import Result
from tests.lab.cluster import ControlPlane, hardware
from tests.lab.cluster.api import Api
from tests.lab.gpu_engine import INVENTORY
from tests.lab.programs import need, wait_for
from tests.one_answer import small_target
from tests.run.conftest import Machine, add_stand_in

ON_THE_NODE = ("--via", "runtime", "--node", "node", "--storage", "none")
FORMATS = ("docker", "podman", "compose", "systemd")


@pytest.fixture(scope="package")
def machine(tmp_path_factory):
    folder = tmp_path_factory.mktemp("machine")
    (folder / "kernel.cu").write_text("__global__ void add(float *x) { x[0] += 1; }")
    nvcc = [need("cuda/bin/nvcc"), "-gencode=arch=compute_80,code=sm_80", "-c", "kernel.cu", "-o", "kernel.o"]
    subprocess.run(nvcc, cwd=folder, check=True)
    subprocess.run(["cc", "-shared", "-o", "libtorch_cuda.so", "kernel.o"], cwd=folder, check=True)
    with Machine(folder) as machine:
        add_stand_in(machine, "ollama", load_profile("ollama").images[0].name)
        add_stand_in(machine, "vllm", "vllm/vllm-openai:v0.33.0")
        dockerfile = "FROM vllm/vllm-openai:v0.33.0\nCOPY libtorch_cuda.so /torch/lib/"
        (folder / "image").mkdir()
        (folder / "libtorch_cuda.so").rename(folder / "image/libtorch_cuda.so")
        machine.docker("buildx", "build", "-t", "localhost/for-ampere", "-f", "-", folder / "image", input=dockerfile)
        yield machine


@pytest.fixture(scope="package")
def cluster(tmp_path_factory):
    with ControlPlane(tmp_path_factory.mktemp("cluster")) as cluster:
        api = Api(cluster)
        api.create(RUNTIME_CLASS, hardware.node("node"))
        wait_for(lambda: api.list("ServiceAccount", "default"), "the default service account")
        yield cluster


@dataclass
class Ways:
    """Runs commands. Those that take a workload give a Result whose `out` shows the workload."""

    cli: object
    machine: Machine
    helm: object
    capsys: object

    def on_engine(self, *args):
        done = self.machine.gpuimg(*args)
        return Result(done.returncode, done.stdout, done.stderr)

    def run(self, *args):
        """Its `out` is what the engine knows of the container."""
        started = self.on_engine("run", "-d", *args)
        containers = [self.machine.inspect(name) for name in self.machine.names()]
        self.machine.clear()
        return Result(started.code, json.dumps(containers), started.err)

    def small_target(self, *args):
        words, code = [str(arg) for arg in args], 0
        try:
            small_target.app(words, standalone_mode=False, obj=words)
        except GpuimgError as error:
            print_error(error)
            code = error.exit_code
        return Result(code, *self.capsys.readouterr())

    def chart(self, values):
        done = self.helm("template", "demo", values=values)
        return Result(2 if done.returncode else 0, done.stdout, done.stderr)

    def generated(self, *args):
        """The text of each format, with the chart's values rendered by Helm."""
        results = {f"generate {form}": self.cli("generate", form, *args) for form in FORMATS}
        for form in ("k8s", "helm"):
            results[f"generate {form}"] = self.cli("generate", form, *ON_THE_NODE, *args)
        results["generate k8s --cluster"] = self.cli("generate", "k8s", "--cluster", *ON_THE_NODE, *args)
        results["small target"] = self.small_target(*args)
        values = results["generate helm"]
        return results | {"chart of generate helm": values if values.code else self.chart(values.out)}

    def generated_from(self, file):
        results = {f"generate {form}": self.cli("generate", form, "-f", file) for form in FORMATS}
        for form in ("k8s", "helm"):
            results[f"generate {form}"] = self.cli("generate", form, *ON_THE_NODE, "-f", file)
        return results | {"small target": self.small_target("-f", file)}

    def all(self, *args):
        deploy = self.cli("deploy", "--dry-run", "--json", *ON_THE_NODE, *args)
        return self.generated(*args) | {"run": self.run(*args), "deploy": deploy}


@pytest.fixture
def ways(cli, machine, cluster, helm, monkeypatch, capsys):  # noqa: F811
    for name, value in machine.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("GPUIMG_INVENTORY", str(INVENTORY))
    monkeypatch.setenv("KUBECONFIG", str(cluster.kubeconfig("lab", cluster.token, "default")))
    return Ways(cli, machine, helm, capsys)
