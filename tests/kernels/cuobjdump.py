"""NVIDIA's own reading of a binary, to hold ours to."""

import re
import subprocess
from collections import Counter

from tests.lab.programs import need


def listed_by_cuobjdump(path):
    done = subprocess.run(
        [need("cuda/bin/cuobjdump"), "-lelf", "-lptx", path], capture_output=True, text=True, check=True
    )
    found = re.findall(r"\.sm_(\w+)\.(cubin|ptx)$", done.stdout, re.MULTILINE)
    return Counter(f"{'sm' if kind == 'cubin' else 'compute'}_{arch}" for arch, kind in found)


def as_cuobjdump_lists(kernels):
    """It prints a family's cubin without the `f`, and leaves out LTO IR."""
    counts = Counter()
    for code, count in kernels.items():
        if not code.startswith("lto_"):
            counts[code.removesuffix("f") if code.startswith("sm_") else code] += count
    return counts
