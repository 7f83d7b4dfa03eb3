"""Doctor on the driver, the variables and torch, behind the real pynvml."""

import json
import sys
from dataclasses import replace

import pynvml
import pytest

from gpuimg.diagnose.doctor.system import System, read_system
from gpuimg.diagnose.injected import probe
from tests.diagnose.conftest import write_program
from tests.kernels.conftest import ampere, nvcc  # noqa: F401 (fixtures)
from tests.lab.nvml import A100, MIG_2G, MIG_3G, MIG_A100, P40, RTX_3090

CARD = {"0000:01:00.0": ""}


def test_a_healthy_machine_without_an_engine(nvml, doctor):
    report = doctor()
    assert report.checks["driver"] == {
        "name": "driver",
        "status": "ok",
        "summary": "580.65.06, 3 GPUs, CUDA up to 13.0",
    }
    assert report.ids("error", "warning", "info") == ["engine-unavailable", "torch-absent"]


def test_a_machine_with_nothing_installed(nvml, cli, bare_python):
    nvml.fail(pynvml.NVML_ERROR_LIBRARY_NOT_FOUND)
    result = cli("doctor", "--python", bare_python)
    assert result.code == 1
    assert result.out.splitlines()[:5] == [
        "error    driver     not installed",
        "warning  engine     none",
        "ok       variables  none set",
        "info     torch      not installed",
        "",
    ]


@pytest.mark.parametrize(
    ("fault", "system", "name", "words"),
    [
        ("LIBRARY_NOT_FOUND", System(), "driver-missing", "--inventory"),
        ("LIBRARY_NOT_FOUND", System(CARD), "driver-missing", "GPU at 0000:01:00.0"),
        ("LIBRARY_NOT_FOUND", System(CARD, module="570.86.10"), "driver-missing", "nvidia-utils-570"),
        ("LIBRARY_NOT_FOUND", System(CARD, in_container=True), "driver-missing", "started without a GPU"),
        ("LIBRARY_NOT_FOUND", System(wsl=True), "driver-missing", "on Windows"),
        ("DRIVER_NOT_LOADED", System(CARD), "driver-not-loaded", "dkms"),
        ("DRIVER_NOT_LOADED", System({"0000:01:00.0": "nouveau"}), "driver-not-loaded", "blacklist nouveau"),
        ("DRIVER_NOT_LOADED", System(CARD, secure_boot=True), "driver-not-loaded", "mokutil"),
        ("DRIVER_NOT_LOADED", System(kernel_log="NVRM: GPU 0: RmInitAdapter failed!"), "gpu-init-failed", "power"),
        ("LIB_RM_VERSION_MISMATCH", System(module="570.86.10"), "driver-library-mismatch", "570.86.10"),
        ("NO_PERMISSION", System(), "gpu-permission", "/dev/nvidia"),
        ("UNKNOWN", System(in_container=True), "container-lost-gpus", "daemon-reload"),
        ("UNKNOWN", System(), "driver-broken", "dmesg"),
    ],
)
def test_a_driver_that_does_not_start(nvml, doctor, fault, system, name, words):
    nvml.fail(getattr(pynvml, f"NVML_ERROR_{fault}"))
    doctor.system = system
    first = doctor().findings[0]
    assert (first["id"], first["severity"]) == (name, "error")
    assert words in " ".join(first.values())


@pytest.mark.parametrize(
    ("gpus", "driver", "name", "severity"),
    [
        ([RTX_3090, replace(P40, lost=True)], "580.65.06", "gpu-lost", "error"),
        ([], "580.65.06", "gpu-none", "error"),
        ([P40], "418.87.01", "driver-too-old", "error"),
        ([replace(A100, mig=())], "580.65.06", "mig-empty", "warning"),
        ([replace(P40, compute_mode=2)], "580.65.06", "gpu-prohibited", "warning"),
        ([replace(P40, compute_mode=3)], "580.65.06", "gpu-exclusive", "info"),
    ],
)
def test_gpus_that_cannot_work(nvml, doctor, gpus, driver, name, severity):
    nvml.install(*gpus, driver=driver)
    assert doctor()[name]["severity"] == severity


def test_an_old_xid_is_only_a_warning(nvml, doctor):
    doctor.system = System(kernel_log="Out of memory: Killed process 9 (cc)\nNVRM: Xid (PCI:0000:01:00): 48, DBE")
    assert doctor().ids("error", "warning") == ["xid-memory", "engine-unavailable"]


def test_reading_sys(tmp_path, monkeypatch):
    files = {
        "sys/bus/pci/devices/0000:01:00.0/vendor": "0x10de\n",
        "sys/bus/pci/devices/0000:01:00.0/class": "0x030200\n",
        "sys/bus/pci/devices/0000:01:00.1/vendor": "0x10de\n",
        "sys/bus/pci/devices/0000:01:00.1/class": "0x040300\n",  # its sound
        "sys/module/nvidia/version": "580.65.06\n",
        "sys/firmware/efi/efivars/SecureBoot-8be4df61": "\6\0\0\0\1",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    (tmp_path / "sys/bus/pci/devices/0000:01:00.0/driver").symlink_to("../../drivers/nouveau")
    monkeypatch.setenv("PATH", str(write_program(tmp_path / "bin" / "dmesg", "echo NVRM").parent))
    assert read_system(tmp_path) == System({"0000:01:00.0": "nouveau"}, "580.65.06", True, kernel_log="NVRM\n")


@pytest.mark.parametrize(
    ("variable", "value", "name", "words"),
    [
        ("CUDA_VISIBLE_DEVICES", "", "visible-devices-none", "it is empty"),
        ("CUDA_VISIBLE_DEVICES", "all", "visible-devices-none", "'all'"),
        ("CUDA_VISIBLE_DEVICES", "GPU-3a23,GPU-ffff", "visible-devices-cut", "GPU-ffff"),
        ("CUDA_VISIBLE_DEVICES", "1", "visible-devices-unsure", "PCI_BUS_ID"),
        ("CUDA_VISIBLE_DEVICES", "GPU-91c7", "visible-devices-set", "Tesla P40"),
        ("CUDA_VISIBLE_DEVICE", "1", "visible-devices-misspelt", "CUDA_VISIBLE_DEVICES"),
        ("CUDA_DEVICE_ORDER", "pci", "device-order-invalid", "PCI_BUS_ID"),
        ("TORCH_CUDA_ARCH_LIST", "6.1,8.0", "arch-list-spelling", '="6.1;8.0"'),
        ("TORCH_CUDA_ARCH_LIST", "8.0+PTX", "arch-list-short", '="6.1;8.0+PTX"'),
        ("TORCH_CUDA_ARCH_LIST", "compute capability", "arch-list-invalid", "unset"),
        ("CUDA_LAUNCH_BLOCKING", "1", "launch-blocking", "unset"),
        ("TORCH_USE_CUDA_DSA", "1", "dsa-no-effect", "gpuimg debug"),
        ("GPUIMG_INVENTORY", "missing.json", "inventory-saved", "unset"),
    ],
)
def test_variables(nvml, doctor, monkeypatch, variable, value, name, words):
    monkeypatch.setenv(variable, value)
    assert words in " ".join(doctor()[name].values())


def test_sound_variables(nvml, doctor, monkeypatch, tmp_path):
    nvml.install(RTX_3090, P40)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1,0")
    monkeypatch.setenv("CUDA_DEVICE_ORDER", "PCI_BUS_ID")
    monkeypatch.setenv("TORCH_CUDA_ARCH_LIST", "6.0 8.0+PTX")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path / "stubs"), prepend=":")
    assert doctor().checks["variables"]["status"] == "ok"
    write_program(tmp_path / "stubs" / "libcuda.so.1", "")
    assert doctor().ids("error") == ["driver-stub-loaded"]


def test_the_real_torch_is_found(nvml, doctor):
    import torch

    report = doctor(python=sys.executable)
    assert report.checks["torch"]["summary"].startswith(torch.__version__)
    assert ("torch-without-cuda" in report.ids("warning")) == (torch.version.cuda is None)


def test_a_torch_that_does_not_import(nvml, doctor, monkeypatch, tmp_path):
    (tmp_path / "torch.py").write_text("import ctypes\nctypes.CDLL('libcupti.so.99')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert "libcupti.so.99" in doctor(python=sys.executable)["cuda-library-missing"]["cause"]


def test_the_probes_kernels_run_on_real_torch():
    import torch

    assert probe._exercise(torch, "cpu")


@pytest.fixture
def cuda_python(tmp_path, ampere):  # noqa: F811
    """Makes a Python whose torch has real kernels for 8.6, and whose GPUs are those of the shell words `seen`."""
    library = tmp_path / "torch/lib/libtorch_cuda.so"
    library.parent.mkdir(parents=True)
    library.write_bytes(ampere)

    def make(seen='$(echo "$CUDA_VISIBLE_DEVICES" | tr , " ")', correct="true"):
        facts = json.dumps({"version": "2.14.1+cu130", "cuda": "13.0", "folder": str(tmp_path / "torch")})[:-1]
        device = f"""'{{"uuid": "'${{gpu#???-}}'", "correct": {correct}}}'"""
        devices = f"$(for gpu in {seen}; do echo {device}; done | paste -sd,)"
        return write_program(tmp_path / "python", f"""echo '{probe.MARK}{facts}, "devices": ['"{devices}"']}}'""")

    return make


def test_torch_against_the_cards_and_the_driver(nvml, doctor, cuda_python):
    nvml.install(RTX_3090)
    assert doctor(python=cuda_python()).checks["torch"]["status"] == "ok"
    nvml.install(RTX_3090, P40)
    finding = doctor(python=cuda_python())["kernels-missing"]
    assert "Tesla P40" in finding["cause"]
    assert "--archs 6.1" in finding["fix"]
    nvml.install(RTX_3090, driver="550.54.15")
    assert "CUDA 12.4 or older" in doctor(python=cuda_python())["driver-too-old"]["fix"]


def test_the_self_test_on_the_host(nvml, doctor, cuda_python):
    nvml.install(RTX_3090, replace(P40, arch="8.6"))
    passed = doctor("--gpu", "1,0", python=cuda_python())
    assert passed.code == 0
    assert passed.checks["self-test"]["summary"] == "GPU-91c7e2b8, GPU-3a23f0d1 passed on the host"
    for seen in (P40.uuid, f"{RTX_3090.uuid} {P40.uuid}", ""):
        assert doctor("--gpu", "0", python=cuda_python(seen)).ids("error") == ["selftest-wrong-gpu"]
    assert doctor("--gpu", "0", python=cuda_python(correct="false")).ids("error") == ["selftest-wrong-result"]


def test_each_mig_device_is_tested_alone(nvml, cli, cuda_python):
    nvml.install(replace(MIG_A100, arch="8.6"))
    out = cli("doctor", "--gpu", "all", "--python", cuda_python()).out
    assert all(f"ok       self-test  {device.uuid[:12]} passed" in out for device in (MIG_3G, MIG_2G))


def test_a_self_test_that_cannot_run_is_no_pass(nvml, doctor):
    assert doctor("--gpu", "0").ids("error") == ["selftest-not-run"]
    assert doctor("--gpu", "0", "--image", "app").ids("error") == ["selftest-not-run"]
    nvml.fail(pynvml.NVML_ERROR_DRIVER_NOT_LOADED)
    assert doctor("--gpu", "0").ids("error") == ["driver-not-loaded", "selftest-not-run"]


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["--gpu", "GPU-ffff"], "GPU-3a23"),
        (["--gpu", "none"], "nothing to test"),
        (["--image", "app"], "Add --gpu"),
        (["--gpu", "0", "--via", "cdi"], "Add --image"),
        (["--python", "no-such-python"], "no-such-python"),
    ],
)
def test_bad_input(nvml, cli, bare_python, args, message):
    result = cli("doctor", "--python", bare_python, *args)
    assert result.code == 2
    assert message in result.err
