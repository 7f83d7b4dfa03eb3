"""Filling an entry's cause and fix with the values from the log, and the filters that its templates may use."""

import re
from collections.abc import Mapping

from jinja2 import Environment, meta

from gpuimg.cuda.arch import Arch, ArchList
from gpuimg.cuda.releases import releases
from gpuimg.cuda.spellings import parse_archs
from gpuimg.cuda.toolkits import min_driver, toolkits
from gpuimg.cuda.version import Version
from gpuimg.errors import InputError

_UNITS = {"K": 1 << 10, "M": 1 << 20, "G": 1 << 30, "T": 1 << 40}


def fill(template: str, values: Mapping[str, str]) -> str:
    parsed = _environment.parse(template)
    unmatched = dict.fromkeys(meta.find_undeclared_variables(parsed), "")
    return _environment.from_string(parsed).render(unmatched | dict(values)).strip()


def is_true(expression: str, values: Mapping[str, str]) -> bool:
    return bool(fill(f"{{% if {expression} %}}true{{% endif %}}", values))


def _arch_list(text: str) -> str:
    """Format archs for TORCH_CUDA_ARCH_LIST."""
    try:
        return str(parse_archs(text))
    except InputError:
        return re.sub(r"[,\s]+", ";", text.strip())


def _runs_on(built: str, gpu: str) -> bool:
    """Whether any of the archs that a text lists has machine code that runs on `gpu`."""
    archs = ArchList.of(map(Arch.parse, re.findall(r"(?<![0-9])[1-9][0-9]?\.?[0-9][af]?\b", built)))
    return archs.runs_on(Arch.parse(gpu))


def _toolkits(arch: str) -> str:
    """The range of CUDA versions that compile for an arch, such as "CUDA 12.8 or newer". Empty if none does."""
    return _span("CUDA", {toolkit.version: Arch.parse(arch) in toolkit.archs for toolkit in toolkits()})


def _torches(arch: str) -> str:
    """The range of torch releases that support an arch, such as "torch 2.7 or newer". Empty if none does."""
    return _span("torch", {release.version: Arch.parse(arch) in release.archs for release in releases()})


def _span(product: str, fits: Mapping[Version, bool]) -> str:
    fitting = [version for version in fits if fits[version]]
    if not fitting:
        return ""
    if max(fitting) == max(fits):
        return f"{product} {min(fitting)} or newer"
    if min(fitting) == min(fits):
        return f"{product} {max(fitting)} or older"
    return f"{product} {min(fitting)} to {max(fitting)}"


def _driver(cuda: str) -> str:
    """The driver branch for a CUDA version. Empty outside the table, where it would be a guess."""
    version = Version.parse(cuda)
    return str(min_driver(version).major) if any(toolkit.version == version for toolkit in toolkits()) else ""


def _bytes(size: str) -> float:
    """The number of bytes in a size such as "1.5 GiB"."""
    match = re.match(r"(\d+(?:\.\d+)?) (\w)", size)
    return float(match[1]) * _UNITS.get(match[2], 1) if match else 0


_environment = Environment()
_environment.filters |= {
    "arch": lambda text: str(Arch.parse(text)),
    "arch_list": _arch_list,
    "runs_on": _runs_on,
    "toolkits": _toolkits,
    "torches": _torches,
    "driver": _driver,
    "bytes": _bytes,
    "cuda_version": lambda code: f"{int(code) // 1000}.{int(code) % 1000 // 10}",  # 12040 is 12.4
    "halved": lambda jobs: max(1, int(jobs or 4) // 2),
}
