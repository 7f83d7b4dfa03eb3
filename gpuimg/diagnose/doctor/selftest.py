"""The self-test: running real kernels, and checking that they ran on the GPUs that were asked for."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from gpuimg.deploy.docker.gpu_routes import EngineRoute
from gpuimg.deploy.docker.scratch import scratch_container, scratch_request
from gpuimg.deploy.docker.site import EngineSite
from gpuimg.deploy.slurm import foreground
from gpuimg.diagnose.doctor import probing
from gpuimg.diagnose.doctor.check import Check
from gpuimg.diagnose.doctor.installed import Torch
from gpuimg.diagnose.injected.probe import MARK
from gpuimg.engine.client import Engine
from gpuimg.errors import GpuimgError, InputError
from gpuimg.findings import Finding
from gpuimg.gpus.assignment import Assignment
from gpuimg.gpus.model import Gpu, Inventory
from gpuimg.gpus.reservations import all_holders, with_holders
from gpuimg.gpus.resolving import GpuRequest, GpuSource, resolve
from gpuimg.gpus.selectors import Selector
from gpuimg.gpus.visibility import only_visible
from gpuimg.profiles import load_profile
from gpuimg.signals import exiting_on_termination
from gpuimg.text.image_names import is_image_file
from gpuimg.workload.images.sources import built_images
from gpuimg.workload.options import Options
from gpuimg.workload.planning import plan_workload

_NAME = "self-test"
_RUN_PYTHON = 'for p in python python3; do command -v $p >/dev/null && exec $p -c "$0" kernels; done; echo "$1{}"'


@dataclass(frozen=True)
class SelfTest:
    """The self-test's options. Without `image`, it tests this machine's torch and any torch image that gpuimg built."""

    selector: Selector
    image: str | None = None
    route: EngineRoute | None = None

    def __post_init__(self) -> None:
        if self.selector.kind == "none":
            raise InputError("--gpu none leaves nothing to test.", "Name a GPU, or leave --gpu out.")
        Options(image=self.image).check()


def prove(test: SelfTest, inventory: Inventory | None, engine: Engine | None, torch: Torch | None) -> Iterator[Check]:
    """Run the self-test. A wrong selector raises; whatever else goes wrong is a finding."""
    site = EngineSite(engine, lambda _: None, lambda _: None, route=test.route) if engine else None
    if site and test.image and site.engine.remote:
        source = site.gpu_source()
    elif inventory:
        source = GpuSource(only_visible(inventory, os.environ) if test.selector.kind == "auto" else inventory)
    else:
        yield _not_run("The self-test needs a working driver.", "Mend that first.")
        return
    # The test is brief and small, so it holds no GPU and does not mind who does.
    request = GpuRequest(test.selector, share=True, each=True)
    [assignment] = resolve([request], with_holders(source, all_holders(engine)))
    image = test.image or _built_image(engine, assignment)
    is_file = bool(image and is_image_file(image))
    if image and not site and not is_file:
        yield _not_run(f"There is no engine to run {image}.", "Mend that first, or leave --image out.")
        return
    if not image and not torch:
        fix = "Name an image that has one with --image, or make one: gpuimg build --archs native --method auto"
        yield _not_run("The self-test needs a CUDA build of torch, and there is none here.", fix)
    # One process cannot be counted on to see a MIG device beside any other.
    has_mig = any(gpu.is_mig for gpu in assignment.gpus)
    for group in [Assignment((gpu,)) for gpu in assignment.gpus] if has_mig else [assignment]:
        if torch and not test.image:
            command = [torch.python, "-c", probing.source(), "kernels"]
            result = probing.ask(command, "on the host", group.process_variables(inventory))
            yield _judged(group.gpus, result, "on the host")
        if image and is_file:
            yield _in_apptainer(test.selector, group, image)
        elif site and image:
            yield _in_image(site, test.selector, group, image)


def _built_image(engine: Engine | None, assignment: Assignment) -> str | None:
    if not engine or engine.remote:
        return None
    images = built_images(engine, load_profile("torch"))
    return next((image.name for image in images if image.was_built_for(assignment, engine.architecture)), None)


def _not_run(cause: str, fix: str) -> Check:
    return Check(_NAME, "not run", [Finding("selftest-not-run", "error", cause, fix)])


def _in_apptainer(selector: Selector, assignment: Assignment, image: str) -> Check:
    command = ("sh", "-c", _RUN_PYTHON, probing.source(), MARK)
    where = f"in {image} by Apptainer"
    try:
        launch = foreground.launch_on(scratch_request("self-test", image, command, selector), assignment)
    except GpuimgError as error:
        return _not_run(error.problem, error.fix)
    return _judged(assignment.gpus, probing.ask(launch.command, where, launch.variables), where)


def _in_image(site: EngineSite, selector: Selector, assignment: Assignment, image: str) -> Check:
    engine = site.engine
    if not engine.image(image):
        fix = f"Run: {engine.program} pull {image}"
        return _not_run(f"The engine has no image {image}, and doctor pulls none.", fix)
    command = ("sh", "-c", _RUN_PYTHON, probing.source(), MARK)
    spec = site.spec_for(plan_workload(scratch_request("self-test", image, command, selector), assignment, site))
    where = f"in {image} by --via {spec.setup.route.value}"
    try:
        with exiting_on_termination(), scratch_container(site, spec) as container:
            result = probing.ask(engine.command("start", "--attach", container), where)
    except GpuimgError as error:
        result = probing.ProbeResult(failure=probing.failure(error.problem, where))
    return _judged(assignment.gpus, result, where)


def _judged(gpus: Sequence[Gpu], answer: probing.ProbeResult, where: str) -> Check:
    findings = [answer.failure] if answer.failure else [*_compare(gpus, answer, where)]
    outcome = "failed" if any(finding.severity == "error" for finding in findings) else "passed"
    return Check(_NAME, f"{', '.join(gpu.short_uuid for gpu in gpus)} {outcome} {where}", findings)


def _compare(gpus: Sequence[Gpu], answer: probing.ProbeResult, where: str) -> Iterator[Finding]:
    if not answer.facts:
        cause = f"There is no Python with torch {where}."
        yield Finding("selftest-not-run", "error", cause, "Use an image that has one.")
        return
    devices = answer.facts["devices"]
    seen = [device["uuid"] for device in devices]
    if len(seen) != len(gpus) or not all(map(_may_be, gpus, seen)):
        fix = "Look for a CUDA_VISIBLE_DEVICES that is set there, a privileged container, or a stale CDI spec."
        evidence = (
            f"asked for: {', '.join(gpu.uuid for gpu in gpus)}\ntorch sees: {', '.join(map(str, seen)) or 'none'}"
        )
        cause = f"Torch {where} sees other GPUs than were asked for."
        yield Finding("selftest-wrong-gpu", "error", cause, fix, evidence)
        return
    for gpu, device in zip(gpus, devices, strict=True):
        if not device["correct"]:
            cause = f"{gpu} computes wrong results {where}."
            fix = "Take it out of use, and run: sudo dmesg | gpuimg explain"
            yield Finding("selftest-wrong-result", "error", cause, fix)
        elif not _same(gpu.uuid, device["uuid"]):
            cause = f"Kernels run {where}, but torch {answer.facts['version']} does not say that it is on {gpu}."
            yield Finding("selftest-uuid-unknown", "warning", cause, "Try a newer torch.")


def _may_be(gpu: Gpu, seen: str | None) -> bool:
    """Whether the UUID that torch saw may be this GPU's. Old torch has none; a MIG device may show its parent's."""
    return seen is None or _same(gpu.uuid, seen) or bool(gpu.mig and gpu.mig.parent and _same(gpu.mig.parent, seen))


def _same(uuid: str, seen: str | None) -> bool:
    return bool(seen) and uuid.endswith(str(seen))  # Torch leaves out GPU- and MIG-.
