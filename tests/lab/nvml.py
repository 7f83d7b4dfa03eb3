"""A machine with the GPUs of your choice, behind the real pynvml.

    def test_something(nvml, cli):                  # the fixture; subprocesses inherit it too
        nvml.install(RTX_3090, replace(P40, lost=True))
        nvml.install(*identical(8), driver="535.54.03")
        nvml.fail(pynvml.NVML_ERROR_DRIVER_NOT_LOADED)

For a wider scope, make a `FakeNvml(folder)` and give its `env` to each process.
"""

import ctypes
import os
import subprocess
import time
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import pynvml

from gpuimg.text.files import write_file
from gpuimg.text.sizes import MIB
from tests.lab.programs import need_system


@dataclass(frozen=True)
class FakeMig:
    uuid: str
    profile: str
    memory_mib: int
    gpu_instance: int
    compute_instance: int = 0
    used_mib: int = 0
    processes: tuple = ()
    graphics: tuple = ()


@dataclass(frozen=True)
class FakeGpu:
    uuid: str
    name: str = "NVIDIA GeForce RTX 3090"
    arch: str = "8.6"
    memory_mib: int = 24576
    bus: int | None = None  # on PCI; by default it follows the index
    minor: int | None = None  # of /dev/nvidiaN; by default it follows the index
    used_mib: int = 0
    load: int = 0
    temperature: int = 40
    processes: tuple = ()  # of (pid, name, MiB)
    graphics: tuple = ()  # the same; nvidia-smi shows a process that is in both as C+G
    mig: tuple | None = None  # a FakeMig or None for each slot; a tuple, even an empty one, turns MIG on
    power: tuple = ((1, 100),)  # steps of (seconds, watts), repeated; the energy counter is their exact integral
    compute_mode: int = 0
    lost: bool = False
    faults: dict = field(default_factory=dict)  # a key of `_describe` to the NVML error it gives: {"energy": 3}


# The machine of examples/inventory.json.
RTX_3090 = FakeGpu("GPU-3a23f0d1-7b4e-4c19-9a52-0e6d81c4b7aa", bus=0x01)
P40 = FakeGpu("GPU-91c7e2b8-04d3-5f6a-b1c0-72e95d3a48f6", "Tesla P40", "6.1", bus=0x41)
MIG_3G = FakeMig("MIG-5d0b6c1e-2f84-5a97-8c33-d41e7f09b2a5", "3g.20gb", 20096, gpu_instance=1)
MIG_2G = FakeMig("MIG-c8e41a70-9b26-5d0f-a7e8-13f6b5c2d904", "2g.10gb", 9984, gpu_instance=5)
A100 = FakeGpu("GPU-7c64d1a8-e25f-93b0-4a7d-f018c6b2e359", "NVIDIA A100-PCIE-40GB", "8.0", 40960, 0x81)
MIG_A100 = replace(A100, mig=(MIG_3G, MIG_2G))
MIXED = (RTX_3090, P40, MIG_A100)


def identical(count, like=RTX_3090):
    return [replace(like, uuid=f"GPU-f{index:07x}{like.uuid[12:]}", bus=None) for index in range(count)]


@cache
def _library():
    folder = TemporaryDirectory(prefix="fake-nvml-")
    name = "libnvidia-ml.so.1"
    source = Path(__file__).with_suffix(".c")
    build = [need_system("cc"), "-shared", "-fPIC", f"-Wl,-soname,{name}", "-o", name, source]
    subprocess.run(build, cwd=folder.name, check=True)
    Path(folder.name).chmod(0o755)
    return folder


class FakeNvml:
    """Starts as the MIXED machine. A change is seen at once, also by processes that are running."""

    def __init__(self, folder):
        self._state = Path(folder) / "nvml.state"
        search = os.pathsep.join(filter(None, [_library().name, os.environ.get("LD_LIBRARY_PATH")]))
        self.env = {"LD_LIBRARY_PATH": search, "FAKE_NVML": str(self._state)}
        self._epoch = time.monotonic_ns() // 1000
        self.install(*MIXED)

    def activate(self, monkeypatch):
        """Serve this process and its children until `monkeypatch` is undone."""
        for name, value in self.env.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setattr(pynvml, "nvmlLib", ctypes.CDLL(f"{_library().name}/libnvidia-ml.so.1"))
        monkeypatch.setattr(pynvml, "_nvmlGetFunctionPointer_cache", {})

    def fail(self, code):
        """Make NVML fail to start."""
        write_file(self._state, f"0 init !{code}\n")

    def install(self, *gpus, driver="580.65.06", cuda=13000):
        system = {"init": 0, "driver": driver, "cuda": cuda, "count": len(gpus), "epoch": self._epoch}
        devices = [system]

        def add(device, facts):
            devices.append(facts | _memory_and_processes(device) | _errors(getattr(device, "faults", {})))
            system.update({f"pid{pid}": name for pid, name, _ in (*device.processes, *device.graphics)})
            system[device.uuid] = len(devices) - 1
            return system[device.uuid]

        for index, gpu in enumerate(gpus):
            if gpu.lost:
                system.update(_errors(dict.fromkeys([f"gpu{index}", gpu.uuid], pynvml.NVML_ERROR_GPU_IS_LOST)))
                continue
            parent = system[f"gpu{index}"] = add(gpu, _describe(gpu, index))
            for slot, mig in enumerate(gpu.mig or ()):
                if mig:
                    devices[parent][f"mig{slot}"] = add(mig, _describe_mig(mig, gpu) | {"parent": parent})
        lines = (f"{number} {key} {value}\n" for number, facts in enumerate(devices) for key, value in facts.items())
        write_file(self._state, "".join(lines))


def _errors(faults):
    return {key: f"!{code}" for key, code in faults.items()}


def _memory_and_processes(device):
    return {
        "memory": f"{device.memory_mib * MIB} {device.used_mib * MIB}",
        "processes": " ".join(f"{pid} {mib * MIB}" for pid, _, mib in device.processes),
        "graphics": " ".join(f"{pid} {mib * MIB}" for pid, _, mib in device.graphics),
    }


def _describe(gpu, index):
    """With `_memory_and_processes`, all that a GPU can be asked."""
    curve = " ".join(f"{round(seconds * 1e6)} {round(watts * 1e3)}" for seconds, watts in gpu.power)
    return {
        "uuid": gpu.uuid,
        "name": gpu.name,
        "index": index,
        "minor": index if gpu.minor is None else gpu.minor,
        "arch": gpu.arch.replace(".", " "),
        "pci": f"00000000:{index + 1 if gpu.bus is None else gpu.bus:02X}:00.0",
        "temperature": gpu.temperature,
        "compute_mode": gpu.compute_mode,
        "persistence_mode": 1,
        "power": curve,
        "energy": curve,
        "power_limit": 350_000,
        **({"load": f"{gpu.load} 0"} if gpu.mig is None else {"mig_mode": "1 1", "mig_slots": 7}),
    }


def _describe_mig(mig, gpu):
    return {
        "uuid": mig.uuid,
        "name": f"{gpu.name} MIG {mig.profile}",
        "gpu_instance": mig.gpu_instance,
        "compute_instance": mig.compute_instance,
    }
