"""Reading this machine's GPUs through NVML. Any value may be missing, and a lost GPU does not hide the others."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import PurePath
from typing import Any

import pynvml

from gpuimg.cuda.arch import Arch
from gpuimg.cuda.cards import arch_of_card
from gpuimg.cuda.version import Version
from gpuimg.errors import NoDriverError
from gpuimg.gpus.model import (
    Gpu,
    Inventory,
    LostGpu,
    Mig,
    Process,
    Usage,
    clean_pci_bus_id,
    clean_uuid,
    printable,
)
from gpuimg.text.sizes import MIB

_ELSEWHERE = "To plan for another machine, save its `nvidia-smi -L` and pass the file with --inventory."
# The codes of NoDriverError that callers tell apart.
NOT_INSTALLED = pynvml.NVML_ERROR_LIBRARY_NOT_FOUND
NOT_LOADED = pynvml.NVML_ERROR_DRIVER_NOT_LOADED
UNKNOWN_FAULT = pynvml.NVML_ERROR_UNKNOWN
_LARGEST_DESKTOP_PROCESS_MIB = 600  # GNOME's remote desktop, which also computes, has been seen with up to 504.
_COMPUTE_MODES = {
    pynvml.NVML_COMPUTEMODE_PROHIBITED: "prohibited",
    pynvml.NVML_COMPUTEMODE_EXCLUSIVE_PROCESS: "exclusive",
}
_FAULTS = {
    NOT_INSTALLED: ("No NVIDIA driver is installed here", _ELSEWHERE),
    NOT_LOADED: ("The NVIDIA driver is not loaded", "Run `gpuimg doctor` to see why."),
    pynvml.NVML_ERROR_LIB_RM_VERSION_MISMATCH: ("The NVIDIA driver was upgraded while it ran", "Reboot to load it."),
    pynvml.NVML_ERROR_NO_PERMISSION: ("You may not use the GPUs", "Check the permissions of /dev/nvidia*."),
}


@contextmanager
def session() -> Iterator[None]:
    """Start NVML for the length of the block."""
    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError as error:
        cause, fix = _FAULTS.get(error.value, ("The NVIDIA driver does not answer", "Run `gpuimg doctor` to see why."))
        raise NoDriverError(f"{cause} (NVML: {error}).", fix, code=error.value) from error
    try:
        yield
    finally:
        ask(pynvml.nvmlShutdown)


def ask(query: Callable[..., Any], *args: Any) -> Any:
    """Call NVML, and return None where this GPU or driver has no answer."""
    try:
        return query(*args)
    except (pynvml.NVMLError, UnicodeDecodeError):  # Some WSL drivers return a name that is not text.
        return None


def read_inventory() -> Inventory:
    gpus: list[Gpu] = []
    lost = []
    with session():
        version = ask(pynvml.nvmlSystemGetDriverVersion)
        driver = Version.parse(version) if version and version[0].isdigit() else None
        try:
            count = pynvml.nvmlDeviceGetCount()
        except pynvml.NVMLError as error:
            problem = f"The NVIDIA driver cannot count its GPUs (NVML: {error})."
            raise NoDriverError(problem, "Run `gpuimg doctor` to see why.", code=error.value) from error
        for index in range(count):
            try:
                handle = pynvml.nvmlDeviceGetHandleByIndex(index)
                gpu = _read_gpu(handle, index, driver)
            except pynvml.NVMLError as error:
                lost.append(LostGpu(index, str(error)))
            else:
                gpus += [gpu, *(_read_mig_devices(handle, gpu) if gpu.mig_enabled else ())]
    return Inventory(tuple(gpus), "this machine", live=True, lost=tuple(lost))


def compute_modes(inventory: Inventory) -> dict[Gpu, str]:
    """The GPUs whose compute mode is `prohibited` or `exclusive`."""
    with session():
        handles = {gpu: ask(pynvml.nvmlDeviceGetHandleByUUID, gpu.uuid) for gpu in inventory if not gpu.is_mig}
        modes = {gpu: ask(pynvml.nvmlDeviceGetComputeMode, handle) for gpu, handle in handles.items() if handle}
    return {gpu: _COMPUTE_MODES[mode] for gpu, mode in modes.items() if mode in _COMPUTE_MODES}


def device_minors() -> dict[str, int]:
    """The N of each GPU's /dev/nvidiaN, by UUID. A MIG device has its GPU's. Without a driver there are none."""
    try:
        inventory = read_inventory()
    except NoDriverError:
        return {}
    with session():
        handles = {gpu.uuid: ask(pynvml.nvmlDeviceGetHandleByUUID, _whole_uuid(gpu)) for gpu in inventory}
        minors = {uuid: ask(pynvml.nvmlDeviceGetMinorNumber, handle) for uuid, handle in handles.items() if handle}
    return {uuid: minor for uuid, minor in minors.items() if minor is not None}


def _whole_uuid(gpu: Gpu) -> str:
    return (gpu.mig and gpu.mig.parent) or gpu.uuid


def _read_gpu(handle: Any, index: int, driver: Version | None) -> Gpu:
    name = ask(pynvml.nvmlDeviceGetName, handle)
    capability = ask(pynvml.nvmlDeviceGetCudaComputeCapability, handle)
    pci = ask(pynvml.nvmlDeviceGetPciInfo, handle)
    mig_mode = ask(pynvml.nvmlDeviceGetMigMode, handle)
    cuda = ask(pynvml.nvmlSystemGetCudaDriverVersion)
    memory_mib, usage = _read_memory_and_usage(handle)
    return Gpu(
        uuid=_read_uuid(handle),
        index=index,
        name=name,
        arch=Arch(*capability) if capability else arch_of_card(name or ""),
        memory_mib=memory_mib,
        driver=driver,
        pci_bus_id=clean_pci_bus_id(pci.busId) if pci else None,
        mig_enabled=bool(mig_mode) and mig_mode[0] == pynvml.NVML_DEVICE_MIG_ENABLE,
        usage=usage,
        cuda=Version.parse(f"{cuda // 1000}.{cuda % 1000 // 10}") if cuda else None,
    )


def _read_mig_devices(parent_handle: Any, parent: Gpu) -> list[Gpu]:
    devices = []
    for slot in range(ask(pynvml.nvmlDeviceGetMaxMigDeviceCount, parent_handle) or 0):
        with suppress(pynvml.NVMLError):  # Most slots are empty.
            handle = pynvml.nvmlDeviceGetMigDeviceHandleByIndex(parent_handle, slot)
            name = ask(pynvml.nvmlDeviceGetName, handle) or parent.name
            mig = Mig(
                parent=parent.uuid,
                parent_index=parent.index,
                index=slot,
                profile=(name or "").partition(" MIG ")[2] or None,
                gpu_instance=ask(pynvml.nvmlDeviceGetGpuInstanceId, handle),
                compute_instance=ask(pynvml.nvmlDeviceGetComputeInstanceId, handle),
            )
            memory_mib, usage = _read_memory_and_usage(handle)
            device = replace(parent, uuid=_read_uuid(handle), index=None, name=name, mig=mig, mig_enabled=False)
            devices.append(replace(device, memory_mib=memory_mib, usage=usage))
    return devices


def _read_uuid(handle: Any) -> str:
    uuid: str = pynvml.nvmlDeviceGetUUID(handle)
    return clean_uuid(uuid) or uuid


def _read_memory_and_usage(handle: Any) -> tuple[int | None, Usage]:
    # Only the second version leaves what the driver reserves out of `used`, as nvidia-smi does.
    memory = ask(pynvml.nvmlDeviceGetMemoryInfo, handle, pynvml.nvmlMemory_v2)
    memory = memory or ask(pynvml.nvmlDeviceGetMemoryInfo, handle)
    load = ask(pynvml.nvmlDeviceGetUtilizationRates, handle)
    processes = tuple(map(_read_process, ask(pynvml.nvmlDeviceGetComputeRunningProcesses, handle) or ()))
    drawing = {found.pid for found in ask(pynvml.nvmlDeviceGetGraphicsRunningProcesses, handle) or ()}
    desktop = tuple(process for process in processes if process.pid in drawing and _is_small(process))
    work = tuple(process for process in processes if process not in desktop)
    usage = Usage(memory.used // MIB if memory else None, load.gpu if load else None, work, desktop)
    return (memory.total // MIB if memory else None), usage


def _is_small(process: Process) -> bool:
    return process.memory_mib is not None and process.memory_mib <= _LARGEST_DESKTOP_PROCESS_MIB


def _read_process(found: Any) -> Process:
    path = ask(pynvml.nvmlSystemGetProcessName, found.pid)
    name = printable(PurePath(path or "").name)
    return Process(found.pid, name or None, found.usedGpuMemory and found.usedGpuMemory // MIB)
