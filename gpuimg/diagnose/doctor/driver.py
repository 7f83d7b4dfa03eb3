"""The driver, through NVML, and the GPUs that it finds."""

from collections.abc import Iterator
from dataclasses import replace

from gpuimg.cuda.toolkits import newest_cuda_for, toolkits
from gpuimg.diagnose.doctor.check import Check
from gpuimg.diagnose.doctor.system import System, read_system
from gpuimg.errors import NoDriverError
from gpuimg.explain import explain_lines, explain_text
from gpuimg.findings import Finding, counted
from gpuimg.gpus.inventory.nvml import NOT_INSTALLED, NOT_LOADED, UNKNOWN_FAULT, compute_modes, read_inventory
from gpuimg.gpus.model import Inventory

_KERNEL_LOG = "sudo dmesg | gpuimg explain"


def check_driver(*, needed: bool) -> tuple[Check, Inventory | None]:
    """Check the driver. Its absence is only `info` if it is not `needed`, as when the GPUs are in a cluster."""
    system = read_system()
    logged = explain_lines(line for line in system.kernel_log.splitlines() if "NVRM" in line)
    try:
        inventory = read_inventory()
    except NoDriverError as error:
        absent = error.code == NOT_INSTALLED
        findings = [*{found.id: found for found in (*logged, _why_no_driver(error, system))}.values()]
        if not needed:
            findings = [replace(found, severity="info") for found in findings]
        return Check("driver", "not installed" if absent else "does not answer", findings), None
    cuda = inventory.driver and newest_cuda_for(inventory.driver)
    gpus = counted(sum(not gpu.is_mig for gpu in inventory), "GPU")
    summary = ", ".join(filter(None, [str(inventory.driver or ""), gpus, f"CUDA up to {cuda}" if cuda else ""]))
    # The driver works now, so what the kernel once logged may be over.
    past = [replace(found, severity="warning") for found in logged if not (found.id == "gpu-lost" and inventory.lost)]
    return Check("driver", summary, [*_check_gpus(inventory), *_check_compute_modes(inventory), *past]), inventory


def _why_no_driver(error: NoDriverError, system: System) -> Finding:
    evidence = f"Failed to initialize NVML: {error.__cause__}"
    if error.code == NOT_INSTALLED:
        return Finding("driver-missing", "error", *_why_no_library(system), evidence)
    if error.code == NOT_LOADED:
        return Finding("driver-not-loaded", "error", *_why_not_loaded(system), evidence)
    # The catalogue's explanation of Unknown Error applies only inside a container.
    if (system.in_container or error.code != UNKNOWN_FAULT) and (known := explain_text(evidence)):
        module = f"\nThe loaded module is {system.module}" if system.module else ""
        return replace(known[0], evidence=evidence + module)
    return Finding("driver-broken", "error", error.problem, f"See why, then reboot: {_KERNEL_LOG}", evidence)


def _why_no_library(system: System) -> tuple[str, str]:
    if system.in_container:
        return (
            "This is a container that was started without a GPU, so it has no driver.",
            "Start it with `gpuimg run --gpu ...` or docker run --gpus, or run `gpuimg doctor` on its host.",
        )
    if system.wsl:
        return (
            "WSL gets its driver from Windows, and has none.",
            "Install NVIDIA's driver on Windows, never inside WSL, then run: wsl --shutdown",
        )
    if system.module:
        return (
            f"The kernel module {system.module} is loaded, but the driver's libraries are missing.",
            f"Install them, as on Ubuntu: sudo apt-get install nvidia-utils-{system.module.partition('.')[0]}",
        )
    if system.cards:
        return (
            f"There is an NVIDIA GPU at {', '.join(system.cards)}, but no driver is installed.",
            "Install your distribution's, as on Ubuntu: sudo ubuntu-drivers install. Then reboot.",
        )
    return (
        "This machine has no NVIDIA driver, and shows no NVIDIA GPU.",
        "You can still build images here, and plan for another machine: gpuimg gpus --inventory FILE",
    )


def _why_not_loaded(system: System) -> tuple[str, str]:
    if other := next((name for name in system.cards.values() if name not in ("", "nvidia")), None):
        return (
            f"The kernel driver {other} has taken the GPU, so NVIDIA's cannot load.",
            f"Unless a virtual machine needs it: echo 'blacklist {other}' | sudo tee /etc/modprobe.d/no-{other}.conf, "
            "rebuild the initramfs and reboot.",
        )
    if system.secure_boot:
        return (
            "The driver's kernel module is not loaded, and Secure Boot is on, which refuses unsigned modules.",
            "If `sudo modprobe nvidia` rejects its key, install the signed driver, or use mokutil --import.",
        )
    return (
        "The driver's kernel module is not loaded, often because it was not rebuilt for a new kernel.",
        f"Run: sudo dkms autoinstall && sudo modprobe nvidia. If that fails: {_KERNEL_LOG}",
    )


def _check_gpus(inventory: Inventory) -> Iterator[Finding]:
    for lost in inventory.lost:
        yield Finding("gpu-lost", "error", f"{lost}.", f"See why before you reboot to get it back: {_KERNEL_LOG}")
    if not inventory.gpus and not inventory.lost:
        yield Finding("gpu-none", "error", "The driver works, but finds no GPU.", f"See why: {_KERNEL_LOG}")
    if inventory.driver and inventory.driver < (oldest := toolkits()[0]).floor:
        cause = f"Driver {inventory.driver} is too old for CUDA {oldest.version}, the oldest that gpuimg builds for."
        yield Finding("driver-too-old", "error", cause, "Update it, as on Ubuntu: sudo ubuntu-drivers install")
    split = {gpu.mig.parent for gpu in inventory if gpu.mig}
    for gpu in inventory:
        if gpu.mig_enabled and gpu.uuid not in split:
            cause = f"{gpu} is in MIG mode and has no MIG device, so nothing can run on it."
            fix = f"Make some with `sudo nvidia-smi mig -i {gpu.index} -cgi PROFILE -C`, or run: "
            yield Finding("mig-empty", "warning", cause, f"{fix}sudo nvidia-smi -i {gpu.index} -mig 0")


def _check_compute_modes(inventory: Inventory) -> Iterator[Finding]:
    for gpu, mode in compute_modes(inventory).items():
        fix = f"To lift that: sudo nvidia-smi -i {gpu.uuid} -c DEFAULT"
        if mode == "prohibited":
            yield Finding("gpu-prohibited", "warning", f"The compute mode of {gpu} forbids all work.", fix)
        else:
            yield Finding("gpu-exclusive", "info", f"The compute mode of {gpu} allows one process at a time.", fix)
