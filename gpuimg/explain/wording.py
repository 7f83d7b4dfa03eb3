"""Filling an entry's cause and fix with the values from the log, and the filters that its templates may use."""

import re
from collections.abc import Mapping

from jinja2 import Environment, meta

from gpuimg.cuda.arch import Arch
from gpuimg.cuda.spellings import parse_archs
from gpuimg.cuda.toolkits import min_driver, toolkits
from gpuimg.cuda.version import Version
from gpuimg.errors import InputError

_UNITS = {"K": 1 << 10, "M": 1 << 20, "G": 1 << 30, "T": 1 << 40}


def fill(template: str, values: Mapping[str, str]) -> str:
    parsed = _environment.parse(template)
    unmatched = dict.fromkeys(meta.find_undeclared_variables(parsed), "")
    return _environment.from_string(parsed).render(unmatched | dict(values)).strip()


def _arch_list(text: str) -> str:
    """As TORCH_CUDA_ARCH_LIST wants it."""
    try:
        return str(parse_archs(text))
    except InputError:
        return re.sub(r"[,\s]+", ";", text.strip())


def _toolkits(arch: str) -> str:
    """Those that compile for an arch, in words. Empty for an arch that none knows."""
    fitting = [toolkit.version for toolkit in toolkits() if Arch.parse(arch) in toolkit.archs]
    if not fitting:
        return ""
    if fitting[-1] == toolkits()[-1].version:
        return f"CUDA {fitting[0]} or newer"
    if fitting[0] == toolkits()[0].version:
        return f"CUDA {fitting[-1]} or older"
    return f"CUDA {fitting[0]} to {fitting[-1]}"


def _driver(cuda: str) -> str:
    """The driver branch for a CUDA version. Empty outside the table, where it would be a guess."""
    version = Version.parse(cuda)
    return str(min_driver(version).major) if any(toolkit.version == version for toolkit in toolkits()) else ""


def _bytes(size: str) -> float:
    """Of a size such as "1.5 GiB"."""
    match = re.match(r"(\d+(?:\.\d+)?) (\w)", size)
    return float(match[1]) * _UNITS.get(match[2], 1) if match else 0


_environment = Environment()
_environment.filters |= {
    "arch": lambda text: str(Arch.parse(text)),
    "arch_list": _arch_list,
    "toolkits": _toolkits,
    "driver": _driver,
    "bytes": _bytes,
    "cuda_version": lambda code: f"{int(code) // 1000}.{int(code) % 1000 // 10}",  # 12040 is 12.4
    "halved": lambda jobs: max(1, int(jobs or 4) // 2),
}
