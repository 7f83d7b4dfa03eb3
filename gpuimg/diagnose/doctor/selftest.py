"""The proof of the whole chain: real kernels, on the GPUs whose UUIDs were asked for."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from gpuimg.deploy.docker.foreground import create, with_name
from gpuimg.deploy.docker.gpu_routes import EngineRoute
from gpuimg.deploy.docker.prepare import Preparer
from gpuimg.diagnose.doctor import probing
from gpuimg.diagnose.doctor.check import Check
from gpuimg.diagnose.doctor.installed import Torch
from gpuimg.diagnose.injected.probe import MARK
from gpuimg.engine.client import Engine
from gpuimg.errors import GpuimgError, InputError
from gpuimg.findings import Finding
from gpuimg.gpus.model import Gpu, Inventory
from gpuimg.gpus.reservations import GpuRequest, all_holders, choose
from gpuimg.gpus.selectors import Selector
from gpuimg.gpus.visibility import only_visible, variables_for
from gpuimg.image.ensure import built_image
from gpuimg.profiles import load_profile
from gpuimg.profiles.options import Options
from gpuimg.profiles.workloads_file import WorkloadRequest
from gpuimg.signals import ending_tidily

_NAME = "self-test"
_RUN_PYTHON = 'for p in python python3; do command -v $p >/dev/null && exec $p -c "$0" kernels; done; echo "$1{}"'


@dataclass(frozen=True)
class SelfTest:
    """What to prove. Without `image`: this machine's torch, and the torch image that gpuimg built, if there is one."""

    selector: Selector
    image: str | None = None
    route: EngineRoute | None = None

    def __post_init__(self) -> None:
        if self.selector.kind == "none":
            raise InputError("--gpu none leaves nothing to test.", "Name a GPU, or leave --gpu out.")
        Options(image=self.image).check()


def prove(proof: SelfTest, inventory: Inventory | None, engine: Engine | None, torch: Torch | None) -> Iterator[Check]:
    """A wrong selector raises. Whatever else goes wrong is a finding."""
    planner = Preparer(engine, lambda _: None, lambda _: None, route=proof.route) if engine else None
    if planner and proof.image and planner.engine.remote:
        inventory = planner.inventory(proof.selector)
    elif inventory:
        inventory = only_visible(inventory, os.environ) if proof.selector.kind == "auto" else inventory
    else:
        yield _not_run("The self-test needs a working driver.", "Mend that first.")
        return
    # The test is brief and small, so it holds no GPU and does not mind who does.
    gpus = choose(GpuRequest(proof.selector, share=True, each=True), inventory, all_holders(engine))
    image = proof.image or (engine and not engine.remote and built_image(load_profile("torch"), gpus, engine))
    if image and not planner:
        yield _not_run(f"There is no engine to run {image}.", "Mend that first, or leave --image out.")
        return
    if not image and not torch:
        fix = "Name an image that has one with --image, or make one: gpuimg build --archs native --method auto"
        yield _not_run("The self-test needs a CUDA build of torch, and there is none here.", fix)
    # One process cannot be counted on to see a MIG device beside any other.
    for group in [(gpu,) for gpu in gpus] if any(gpu.is_mig for gpu in gpus) else [gpus]:
        if torch and not proof.image:
            command = [torch.python, "-c", probing.source(), "kernels"]
            yield _judged(group, probing.ask(command, "on the host", variables_for(group, inventory)), "on the host")
        if planner and image:
            yield _in_image(planner, proof.selector, group, image)


def _not_run(cause: str, fix: str) -> Check:
    return Check(_NAME, "not run", [Finding("selftest-not-run", "error", cause, fix)])


def _in_image(planner: Preparer, selector: Selector, gpus: Sequence[Gpu], image: str) -> Check:
    engine = planner.engine
    if not engine.image(image):
        return _not_run(
            f"The engine has no image {image}, and doctor pulls none.", f"Run: {engine.program} pull {image}"
        )
    options = Options(image=image, args=("sh", "-c", _RUN_PYTHON, probing.source(), MARK))
    wanted = with_name(
        WorkloadRequest(replace(load_profile("torch"), data=None), selector, options)
    )  # No volume is left behind.
    plan = planner.plan(wanted, gpus)
    where = f"in {image} by --via {plan.target.route.value}"
    with ending_tidily():
        try:
            container = create(engine, plan, [])
        except GpuimgError as error:
            return _judged(gpus, probing.ProbeResult(failure=probing.failure(error.problem, where)), where)
        try:
            return _judged(gpus, probing.ask(engine.command("start", "--attach", container), where), where)
        finally:
            with suppress(GpuimgError):
                engine.remove(container)


def _judged(gpus: Sequence[Gpu], answer: probing.ProbeResult, where: str) -> Check:
    findings = [answer.failure] if answer.failure else [*_compare(gpus, answer, where)]
    outcome = "failed" if any(finding.severity == "error" for finding in findings) else "passed"
    return Check(_NAME, f"{', '.join(gpu.short_uuid for gpu in gpus)} {outcome} {where}", findings)


def _compare(gpus: Sequence[Gpu], answer: probing.ProbeResult, where: str) -> Iterator[Finding]:
    if not answer.facts:
        yield Finding(
            "selftest-not-run", "error", f"There is no Python with torch {where}.", "Use an image that has one."
        )
        return
    devices = answer.facts["devices"]
    seen = [device["uuid"] for device in devices]
    if len(seen) != len(gpus) or not all(map(_may_be, gpus, seen)):
        fix = "Look for a CUDA_VISIBLE_DEVICES that is set there, a privileged container, or a stale CDI spec."
        evidence = (
            f"asked for: {', '.join(gpu.uuid for gpu in gpus)}\ntorch sees: {', '.join(map(str, seen)) or 'none'}"
        )
        yield Finding(
            "selftest-wrong-gpu", "error", f"Torch {where} sees other GPUs than were asked for.", fix, evidence
        )
        return
    for gpu, device in zip(gpus, devices, strict=True):
        if not device["correct"]:
            cause = f"{gpu} computes wrong results {where}."
            yield Finding(
                "selftest-wrong-result", "error", cause, "Take it out of use, and run: sudo dmesg | gpuimg explain"
            )
        elif not _same(gpu.uuid, device["uuid"]):
            cause = f"Kernels run {where}, but torch {answer.facts['version']} does not say that it is on {gpu}."
            yield Finding("selftest-uuid-unknown", "warning", cause, "Try a newer torch.")


def _may_be(gpu: Gpu, seen: str | None) -> bool:
    """Old torch gives no UUID, and CUDA may give a MIG device its parent's."""
    return seen is None or _same(gpu.uuid, seen) or bool(gpu.mig and gpu.mig.parent and _same(gpu.mig.parent, seen))


def _same(uuid: str, seen: str | None) -> bool:
    return bool(seen) and uuid.endswith(str(seen))  # Torch leaves out GPU- and MIG-.
