"""Prints what a Python's torch is and, with the argument `kernels`, what each GPU does with real kernels.

`gpuimg doctor` passes this source to `python -c`, on the host or in an image.
"""

from __future__ import annotations

import sys

if __name__ == "__main__":
    sys.path[:] = filter(None, sys.path)  # The current folder may have a torch/ or json.py of its own.

import json
from importlib.util import find_spec
from typing import Any

MARK = "gpuimg-probe:"


def _exercise(torch: Any, device: str) -> bool:
    """Whether torch's own kernels, cuBLAS and cuDNN agree with the CPU. Small integers are exact in any format."""
    grid = (torch.arange(32 * 32) % 5).float().reshape(32, 32)

    def compute(values: Any) -> list[Any]:
        convolved = torch.nn.functional.conv2d(values[None, None], values[None, None, :3, :3])
        return [(values * 2 + 1).sum(0), values @ values, convolved]

    expected, got = compute(grid), compute(grid.to(device))
    return all(torch.allclose(got[step].cpu(), expected[step], atol=0.5) for step in range(len(expected)))


def _describe(with_kernels: bool) -> dict[str, Any]:
    if not find_spec("torch"):
        return {}
    import torch

    facts = {"version": torch.__version__, "cuda": torch.version.cuda, "folder": torch.__path__[0], "devices": []}
    if with_kernels:
        torch.cuda.init()
        for number in range(torch.cuda.device_count()):
            uuid = getattr(torch.cuda.get_device_properties(number), "uuid", None)  # from torch 2.5
            facts["devices"].append({"uuid": uuid and str(uuid), "correct": _exercise(torch, f"cuda:{number}")})
    return facts


if __name__ == "__main__":
    print(f"\n{MARK}{json.dumps(_describe('kernels' in sys.argv))}")
