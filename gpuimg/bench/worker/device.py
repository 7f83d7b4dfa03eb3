"""The device under test, its number formats, and sending events to gpuimg."""

from __future__ import annotations

import json
import time
from typing import Any

import torch

_HALVES = {"fp16": torch.float16, "bf16": torch.bfloat16}
_OLDEST_FOR = {"fp32": (0, 0), "tf32": (8, 0), "fp16": (5, 3), "bf16": (8, 0)}


def send(event: str, **facts: Any) -> None:
    print(json.dumps({"gpuimg": event, **facts}), flush=True)


class Device:
    def __init__(self, kind: str) -> None:
        self.kind = kind
        self.on_gpu = kind == "cuda"
        if self.on_gpu:
            torch.cuda.init()  # Raises with torch's own reason, where is_available() would only say no.
            torch.backends.cudnn.benchmark = True
        self.capability = torch.cuda.get_device_capability() if self.on_gpu else (0, 0)

    def describe(self) -> dict[str, Any]:
        return {
            "torch": str(torch.__version__),
            "cuda": torch.version.cuda,
            "archs": torch.cuda.get_arch_list() if self.on_gpu else [],
            "threads": torch.get_num_threads(),
        }

    def clock(self) -> float:
        """Wait for the queued work, and return the time."""
        if self.on_gpu:
            torch.cuda.synchronize()
        return time.perf_counter()

    @property
    def precisions(self) -> list[str]:
        return [name for name, oldest in _OLDEST_FOR.items() if self.capability >= oldest]

    @property
    def mixed(self) -> str:
        """The fastest precision to train in. Without tensor cores, half precision is no gain."""
        return "bf16" if self.capability >= (8, 0) else "fp16" if self.capability >= (7, 0) else "fp32"


class Precision:
    """A number format. Creating one sets torch's TF32 switches, since cuDNN would otherwise use TF32 for FP32."""

    def __init__(self, device: Device, name: str) -> None:
        self.name = name
        self._device = device
        self.dtype = _HALVES.get(name, torch.float32)
        # Channels-last is the layout of tensor cores and of oneDNN. cuDNN's plain FP32 kernels prefer the other.
        self.layout = torch.contiguous_format if device.on_gpu and name == "fp32" else torch.channels_last
        if device.on_gpu:
            torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = name != "fp32"

    def autocast(self) -> Any:
        return torch.autocast(self._device.kind, _HALVES.get(self.name), enabled=self.name in _HALVES)

    def scaler(self) -> Any:
        """A gradient scaler, enabled for FP16, whose gradients would underflow."""
        if hasattr(torch.amp, "GradScaler"):
            return torch.amp.GradScaler(self._device.kind, enabled=self.name == "fp16")
        return torch.cuda.amp.GradScaler(enabled=self.name == "fp16")
