"""Whether an engine's CDI specs still describe its machine. `run` and `doctor` both ask here."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from gpuimg.engine.cdi import CdiSpec, specs_by_name, write_command
from gpuimg.engine.client import Engine
from gpuimg.findings import Finding
from gpuimg.gpus.inventory.nvml import device_minors
from gpuimg.gpus.model import Gpu

WRONG_GPU = "cdi-wrong-gpu"


def find_faults(engine: Engine, specs: Sequence[CdiSpec], names: Iterable[str]) -> list[Finding]:
    """Check the CDI specs that a local engine would use for these devices. A spec that another overrides is skipped."""
    written = specs_by_name(specs)
    followed = specs_by_name(spec for spec in specs if not spec.is_too_new_for(engine))
    minors = device_minors() if followed else {}
    faults: list[Finding] = []
    for name in names:
        if name in followed:
            faults += _check_device(followed[name], name, minors)
        elif name in written:
            faults.append(_too_new(written[name], engine))
    return list({fault.cause: fault for fault in faults}.values())


def _check_device(spec: CdiSpec, name: str, minors: Mapping[str, int]) -> Iterator[Finding]:
    device = spec.devices[name]
    fix = f"Write it again: {write_command(spec.path)}"
    if name in minors and (others := set(device.minors) - {minors[name]}):
        cause = (
            f"The CDI spec {spec.path} would hand over another card for {Gpu(name)}: "
            f"it names /dev/nvidia{min(others)}, and that GPU is now /dev/nvidia{minors[name]}."
        )
        yield Finding(WRONG_GPU, "error", cause, fix)
    if missing := device.missing_files:
        cause = f"The CDI spec {spec.path} names files that are gone. It was written for another driver or card."
        yield Finding("cdi-stale", "error", cause, fix, "\n".join(missing[:3]))


def _too_new(spec: CdiSpec, engine: Engine) -> Finding:
    program = engine.kind.title()
    cause = f"The CDI spec {spec.path} has version {spec.version}, which {program} {engine.version} cannot read."
    older = f"sudo nvidia-ctk cdi generate --feature-flag=no-additional-gids-for-device-nodes --output={spec.path}"
    return Finding("cdi-too-new", "error", cause, f"Upgrade {program}, or write an older version: {older}")
