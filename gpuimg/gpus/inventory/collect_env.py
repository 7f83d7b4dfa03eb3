"""Parsing the output of PyTorch's `collect_env` and its copies: GPU names without UUIDs, then the driver version."""

import re
from collections.abc import Iterator, Sequence

from gpuimg.gpus.inventory.values import Description

_START = re.compile(r"GPU models and configuration ?:", re.IGNORECASE)
_GPU = re.compile(r"\bGPU (?P<index>[0-9]{1,4}) ?: ?(?P<name>.+)", re.IGNORECASE)
_MIG = re.compile(r"\bMIG (?:(?P<profile>\S+) )?Device (?P<index>[0-9]{1,3}) ?:", re.IGNORECASE)
_DRIVER = re.compile(r"Nvidia driver version ?: ?([0-9.]*)", re.IGNORECASE)  # or "Could not collect"


def read_collect_env(lines: Sequence[str]) -> Iterator[Description]:
    gpus: list[Description] = []
    in_list = False
    for line in lines:
        if _START.search(line):
            yield from gpus
            gpus, in_list = [], True
        if not in_list:
            continue
        if driver := _DRIVER.search(line):
            for described in gpus:
                described.cells["driver"] = driver[1]
            in_list = False
        elif gpu := _GPU.search(line):
            gpus.append(Description(dict(gpu.groupdict())))
        elif (device := _MIG.search(line)) and gpus:
            gpus[-1].mig_devices.append(dict(device.groupdict()))
        elif line and not _START.search(line):
            in_list = False
    yield from gpus
