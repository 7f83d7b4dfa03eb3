"""Checking NVIDIA's CDI specs against the machine as it is now."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from gpuimg.deploy.docker.cdi_faults import WRONG_GPU, find_faults
from gpuimg.deploy.docker.gpu_routes import toolkit_names
from gpuimg.engine.cdi import CdiSpec, write_command
from gpuimg.engine.client import Engine
from gpuimg.findings import Finding, Severity
from gpuimg.gpus.model import Inventory, clean_uuid


def check_specs(
    engine: Engine, specs: Sequence[CdiSpec], inventory: Inventory | None, severity: Severity
) -> Iterator[Finding]:
    """`severity` is that of a fault that makes a start fail. Handing over the wrong GPU is always an error."""
    names = ["all", *toolkit_names(inventory.usable if inventory else ())]
    for fault in find_faults(engine, specs, names):
        yield fault if fault.id == WRONG_GPU else replace(fault, severity=severity)
    for spec in (spec for spec in specs if not spec.devices):
        cause = f"The CDI spec {spec.path} cannot be read, or has no device."
        yield Finding("cdi-damaged", severity, cause, f"Remove it, then run: {write_command(spec.path)}")
    readable = [spec for spec in specs if spec.devices]
    named = {name for spec in readable for name in spec.devices}
    if not inventory or named <= {"all"}:  # Under WSL, that is the only name.
        return
    fix = f"Write it again: {write_command(readable[-1].path)}"
    if unnamed := [gpu for gpu in inventory.usable if not named.issuperset(toolkit_names([gpu]))]:
        cause = f"No CDI spec names {', '.join(map(str, unnamed))}. Specs go stale when a card or MIG layout changes."
        yield Finding("cdi-stale", severity, cause, fix)
    elif not inventory.lost and (removed := {*filter(clean_uuid, named)} - {gpu.uuid for gpu in inventory}):
        yield Finding("cdi-stale", "warning", "A CDI spec names GPUs that are gone.", fix, "\n".join(sorted(removed)))
