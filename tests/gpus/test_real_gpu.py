"""`make gpu-check`: gpuimg against a real driver. It needs nvidia-smi and a CUDA build of torch, but no engine."""

import json
import os
import subprocess
import sys
import time
from statistics import mean

import pytest

from gpuimg.gpus.energy import metering
from gpuimg.gpus.inventory import load_inventory
from gpuimg.gpus.inventory.saved import parse_inventory
from gpuimg.gpus.visibility import ORDER, PCI_ORDER, VARIABLE, read_visibility
from tests.gpus.conftest import gpuimg
from tests.lab.programs import need_system

pytestmark = pytest.mark.gpu

ASK_THE_DRIVER = """
import ctypes, uuid
cuda, count, device, raw = ctypes.CDLL("libcuda.so.1"), ctypes.c_int(), ctypes.c_int(), ctypes.create_string_buffer(16)
if cuda.cuInit(0) == 0:
    assert cuda.cuDeviceGetCount(ctypes.byref(count)) == 0
for number in range(count.value):
    assert cuda.cuDeviceGet(ctypes.byref(device), number) == 0
    assert cuda.cuDeviceGetUuid_v2(raw, device) == 0
    print(uuid.UUID(bytes=raw.raw))
"""
ASK_TORCH = """
import torch
assert torch.version.cuda, "this torch is a CPU build"
print(*(torch.cuda.get_device_properties(number).uuid for number in range(torch.cuda.device_count())))
"""
HOLD_A_CONTEXT = "import sys, torch; torch.zeros(1, device='cuda'); print('ready', flush=True); sys.stdin.read()"


@pytest.fixture(scope="module")
def machine():
    need_system("nvidia-smi")
    inventory = load_inventory()
    assert inventory.usable
    return inventory


def smi(*args):
    return parse_inventory(subprocess.check_output(["nvidia-smi", *args], text=True), "nvidia-smi")


def digits(gpus):
    return [gpu.uuid[-36:] for gpu in gpus]


def test_the_inventory_agrees_with_nvidia_smi(machine):
    assert [(gpu.position, gpu.uuid) for gpu in smi("-L")] == [(gpu.position, gpu.uuid) for gpu in machine]
    query = "index,uuid,name,compute_cap,memory.total,driver_version,pci.bus_id,mig.mode.current"
    assert list(smi(f"--query-gpu={query}", "--format=csv")) == [gpu for gpu in machine if not gpu.is_mig]
    assert [gpu["uuid"] for gpu in json.loads(gpuimg("gpus", "--json").stdout)["gpus"]] == [gpu.uuid for gpu in machine]


@pytest.mark.parametrize(
    "value",
    [
        *("", "-1", "0", "0,99", "99,0", "0,-1,1", "1,0", "0,0", " 0", "0abc", "all", "0,{last}"),
        *("{first}", "{first:.12}", "{first},{first}", "{first},0", "{first},GPU-dead", "GPU-dead,{first}"),
        *("{last},{first}", "{last}, {first}", "{lower}"),
    ],
)
def test_the_reading_of_the_variable_agrees_with_the_driver(machine, value):
    first, last = machine.usable[0].uuid, machine.usable[-1].uuid
    environ = os.environ | {VARIABLE: value.format(first=first, last=last, lower=first.lower()), ORDER: PCI_ORDER}
    seen = subprocess.check_output([sys.executable, "-c", ASK_THE_DRIVER], env=environ, text=True)
    assert seen.split() == digits(read_visibility(machine, environ).visible)


@pytest.mark.parametrize("options", [[], ["--indices"]])
def test_torch_sees_the_gpus_in_the_order_given(machine, options):
    whole = [gpu for gpu in reversed(machine.usable) if not gpu.is_mig]
    gpus = whole or machine.usable[:1]
    selector = ",".join(gpu.uuid for gpu in gpus)
    done = gpuimg("exec", "--gpu", selector, *(options if whole else []), "--share", sys.executable, "-c", ASK_TORCH)
    assert done.stdout.split() == digits(gpus), done.stderr


def test_use_notices_that_cuda_has_started(machine):
    program = "import torch; from gpuimg.gpus.api import use; assert torch.cuda.is_available(); use('auto', share=True)"
    assert (
        "too late"
        in subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=False).stderr
    )


def test_auto_passes_over_a_gpu_on_which_another_program_computes(machine):
    uuid = machine.usable[0].uuid
    only_this = os.environ | {VARIABLE: uuid}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", HOLD_A_CONTEXT], env=only_this, **pipes) as other:
        assert other.stdout.readline() == "ready\n"
        assert gpuimg("exec", "--gpu", "auto", "true", env=only_this).returncode == 1
    assert gpuimg("exec", "--gpu", "auto", "--wait", "printenv", VARIABLE, env=only_this).stdout == f"{uuid}\n"


def test_the_energy_agrees_with_nvidia_smis_power(machine):
    gpu = next(gpu for gpu in machine if not gpu.is_mig)
    ask = ["nvidia-smi", f"--id={gpu.uuid}", "--query-gpu=power.draw", "--format=csv,noheader,nounits"]
    watts = []
    with metering(gpu) as meter:
        started = time.monotonic()
        meter.start()
        while time.monotonic() < started + 5:
            watts.append(float(subprocess.check_output(ask)))
        meter.stop()
        seconds = time.monotonic() - started
    assert meter.joules / seconds == pytest.approx(mean(watts), rel=0.2)
