"""The variables that choose GPUs, archs and libraries."""

import os
import re
from collections.abc import Iterator, Mapping
from difflib import SequenceMatcher

from gpuimg.cuda.arch import ArchList
from gpuimg.cuda.spellings import parse_archs
from gpuimg.diagnose.doctor.check import Check
from gpuimg.errors import InputError
from gpuimg.findings import Finding
from gpuimg.gpus.model import Inventory
from gpuimg.gpus.visibility import ORDER, PCI_ORDER, VARIABLE, JobInventory, read_visibility, whole_node

_ARCH_LIST = "TORCH_CUDA_ARCH_LIST"
_SHOWN = (VARIABLE, ORDER, _ARCH_LIST, "CUDA_LAUNCH_BLOCKING", "GPUIMG_INVENTORY")
# What both of PyTorch's parsers take: numbers, or capitalised families, with one separator between them.
_ENTRY = r"(?:\d+\.\da?(?:\+PTX)?|[A-Z][a-z]+(?:\+Te[a-z]+)?)"
_READ_BY_TORCH = re.compile(rf"{_ENTRY}(?:[; ]{_ENTRY})*|native")


def check_environment(environ: Mapping[str, str], inventory: Inventory | None) -> Check:
    given = [name for name in _SHOWN if name in environ]
    findings = [
        *(_check_visibility(environ, inventory) if inventory and whole_node(inventory).usable else ()),
        *_check_arch_list(environ.get(_ARCH_LIST, ""), inventory),
        *_check_libraries(environ.get("LD_LIBRARY_PATH", "")),
        *_check_others(environ),
    ]
    return Check("variables", ", ".join(given) or "none set", findings)


def _check_visibility(environ: Mapping[str, str], inventory: Inventory) -> Iterator[Finding]:
    if isinstance(inventory, JobInventory):
        yield from _check_job(environ, inventory)
        return
    if not (seen := read_visibility(inventory, environ)):
        return
    evidence = f"{VARIABLE}={seen.value}"
    fix = f"Run `unset {VARIABLE}`, and choose with: gpuimg exec --gpu UUID -- COMMAND"
    if not seen.visible:
        cause = f"{VARIABLE} hides every GPU{f': {seen.fault}' if seen.fault else ''}."
        yield Finding("visible-devices-none", "error", cause, fix, evidence)
        return
    leaves = f"{VARIABLE} leaves {', '.join(map(str, seen.visible))}"
    if seen.fault:
        yield Finding("visible-devices-cut", "warning", f"{leaves}: {seen.fault}.", fix, evidence)
    elif seen.doubt:
        yield Finding("visible-devices-unsure", "warning", seen.doubt, fix, evidence)
    elif seen.hidden:
        yield Finding("visible-devices-set", "info", f"{leaves}.", f"For all GPUs, run: unset {VARIABLE}", evidence)


def _check_job(environ: Mapping[str, str], job: JobInventory) -> Iterator[Finding]:
    """Check CUDA_VISIBLE_DEVICES in a Slurm job. It may be the only isolation, so never advise unsetting it."""
    seen = read_visibility(job, environ)
    if not seen:
        cause = "This Slurm job has no GPU. Those that a program could open here belong to other jobs."
        yield Finding("slurm-no-gpu", "warning", cause, "Ask Slurm for one: --gres=gpu:1")
    elif others := [gpu for gpu in seen.visible if gpu not in job.gpus]:
        cause = f"{VARIABLE} names {others[0]}, which Slurm did not grant to this job."
        fix = f"Remove the line of the job's script that sets {VARIABLE}."
        yield Finding("slurm-gpu-not-granted", "error", cause, fix, f"{VARIABLE}={seen.value}")
    elif seen.doubt:
        yield Finding("visible-devices-unsure", "warning", seen.doubt, evidence=f"{VARIABLE}={seen.value}")


def _check_arch_list(value: str, inventory: Inventory | None) -> Iterator[Finding]:
    if value in ("", "native"):
        return
    evidence = f"{_ARCH_LIST}={value}"
    try:
        archs = parse_archs(value)
    except InputError as error:
        fix = f"Correct it, or run: unset {_ARCH_LIST}"
        yield Finding("arch-list-invalid", "warning", error.problem, fix, evidence)
        return
    if not _READ_BY_TORCH.fullmatch(value):
        cause = f"PyTorch cannot read {_ARCH_LIST}, so extensions will fail to build."
        yield Finding("arch-list-spelling", "warning", cause, _export(archs), evidence)
    present = {gpu.arch for gpu in inventory or () if gpu.arch}
    if missing := sorted(arch for arch in present if not archs.serves(arch)):
        cause = f"Extensions built here will not run on this machine's GPUs of arch {', '.join(map(str, missing))}."
        fix = _export(ArchList.of([*archs, *missing], archs.ptx))
        yield Finding("arch-list-short", "warning", cause, fix, evidence)


def _export(archs: ArchList) -> str:
    return f'Run: export {_ARCH_LIST}="{str(archs).replace("f", "")}"'  # Extensions take no family suffix.


def _check_libraries(search: str) -> Iterator[Finding]:
    for folder in filter(None, search.split(os.pathsep)):
        # The toolkit's stub is only libcuda.so. It is this link, added by hand, that programs load.
        if folder.rstrip("/").endswith("/stubs") and os.path.exists(f"{folder}/libcuda.so.1"):  # noqa: PTH110
            cause = "LD_LIBRARY_PATH has the toolkit's stub of libcuda, which is loaded in place of the driver."
            yield Finding("driver-stub-loaded", "error", cause, f"Take {folder} out of LD_LIBRARY_PATH.", folder)


def _check_others(environ: Mapping[str, str]) -> Iterator[Finding]:
    def to_unset(name: str, kind: str, cause: str) -> Finding:
        return Finding(kind, "info", cause, f"Run: unset {name}", f"{name}={environ[name]}")

    for name in environ:
        meant = name != VARIABLE and name.upper().startswith("CUDA_")
        if meant and SequenceMatcher(None, name.upper(), VARIABLE).ratio() > 0.9:
            cause = f"Nothing reads {name}, so it hides no GPU."
            yield Finding("visible-devices-misspelt", "warning", cause, f"Spell it {VARIABLE}.")
    if environ.get(ORDER, PCI_ORDER) not in (PCI_ORDER, "FASTEST_FIRST"):
        cause = f"{ORDER} is {environ[ORDER]!r}, which CUDA does not know."
        yield Finding("device-order-invalid", "warning", cause, f"Run: export {ORDER}={PCI_ORDER}")
    if environ.get("CUDA_LAUNCH_BLOCKING") == "1":
        yield to_unset("CUDA_LAUNCH_BLOCKING", "launch-blocking", "Every launch waits for its kernel, which is slow.")
    if "TORCH_USE_CUDA_DSA" in environ:
        cause = "TORCH_USE_CUDA_DSA is a compiler macro, and does nothing as a variable. See `gpuimg debug`."
        yield to_unset("TORCH_USE_CUDA_DSA", "dsa-no-effect", cause)
    if environ.get("GPUIMG_INVENTORY"):
        cause = "Other gpuimg commands read GPUs from a saved inventory, and not from this machine."
        yield to_unset("GPUIMG_INVENTORY", "inventory-saved", cause)
