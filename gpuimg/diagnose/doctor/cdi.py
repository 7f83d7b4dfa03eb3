"""Checking NVIDIA's CDI specs against the machine as it is now."""

import os
from collections.abc import Iterator, Sequence

from gpuimg.engine.cdi import WRITE_SPEC, CdiSpec
from gpuimg.findings import Finding, Severity
from gpuimg.gpus.model import Inventory, clean_uuid


def check_specs(specs: Sequence[CdiSpec], inventory: Inventory | None, severity: Severity) -> Iterator[Finding]:
    for spec in specs:
        fix = f"Write it again: {WRITE_SPEC}{spec.path}"
        if not spec.devices:
            yield Finding("cdi-damaged", severity, f"The CDI spec {spec.path} cannot be read, or has no device.", fix)
        elif gone := [file for file in spec.files if not os.path.exists(file)]:  # noqa: PTH110 (Path.exists can raise)
            cause = f"The CDI spec {spec.path} names files that are gone. It was written for another driver or card."
            # gpuimg and new Dockers prefer CDI wherever a spec names the GPU, so another route does not help.
            yield Finding("cdi-stale", "error", cause, fix, "\n".join(gone[:3]))
    readable = [spec for spec in specs if spec.devices]
    named = {name for spec in readable for name in spec.devices}
    if not inventory or named <= {"all"}:  # Under WSL, that is the only name.
        return
    fix = f"Write it again: {WRITE_SPEC}{readable[-1].path}"
    if unnamed := [gpu for gpu in inventory.usable if gpu.uuid not in named]:
        cause = f"No CDI spec names {', '.join(map(str, unnamed))}. Specs go stale when a card or MIG layout changes."
        yield Finding("cdi-stale", severity, cause, fix)
    elif not inventory.lost and (removed := {*filter(clean_uuid, named)} - {gpu.uuid for gpu in inventory}):
        yield Finding("cdi-stale", "warning", "A CDI spec names GPUs that are gone.", fix, "\n".join(sorted(removed)))
