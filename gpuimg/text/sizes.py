"""Sizes, such as 512m, 1.5g, 24GB and 1Ti.

Ki, Mi, Gi and Ti are always powers of 1024. So are K, M, G and T, as in Docker, except for the memory of a GPU and in
what Kubernetes reports, where they are powers of 1000.
"""

from __future__ import annotations

import math
import re

from gpuimg.errors import InputError

MIB = 1 << 20
SIZE = r"(?i)^([0-9]{1,15}(?:\.[0-9]+)?) *(?:([kmgt])(i?)b?)?$"  # The chart uses it too, so it must be valid in Go.


def mebibytes(text: str, *, decimal: bool = False) -> float | None:
    """Convert a size, or return None if `text` is not one. A bare number counts bytes."""
    match = re.match(SIZE, text.strip(), re.ASCII)
    if not match:
        return None
    amount, prefix, binary = match.groups()
    base = 1000 if decimal and not binary else 1024
    power = "kmgt".index(prefix.lower()) + 1 if prefix else 0
    return float(amount) * float(base**power) / MIB


def parse_size_mib(text: str) -> int:
    """Parse a size of storage, main memory or shared memory. It must have a unit."""
    size = mebibytes(text)
    if not size or text.strip()[-1].isdigit():
        raise InputError(f"{text!r} is not a size.", "Write it like 512m, 1.5g or 1Ti.")
    return math.ceil(size)


def parse_gpu_memory_mib(text: str) -> int:
    """Parse an amount of GPU memory. A GB is 10^9 bytes, so that every card sold as 24 GB has 24GB."""
    size = mebibytes(text, decimal=True)
    if size is None:
        raise InputError(f"{text!r} is not a size.", "Write it like 24GB, 20GiB or 8000MiB.")
    if text.strip()[-1].isdigit():
        unit = "G" if float(text) < 1024 else "Mi"  # No GPU has 1024 GB, and none has under 1024 MiB.
        return parse_gpu_memory_mib(text.strip() + unit)
    return math.ceil(size)


def quantity(mib: int) -> str:
    """Format a size for Kubernetes."""
    return f"{mib}Mi" if mib % 1024 else f"{mib // 1024}Gi"
