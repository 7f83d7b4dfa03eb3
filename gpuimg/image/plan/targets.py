"""Which archs and which driver an image is for."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from gpuimg.cuda.arch import Arch, ArchList
from gpuimg.cuda.releases import releases
from gpuimg.cuda.spellings import parse_archs
from gpuimg.cuda.toolkits import toolkit_for
from gpuimg.cuda.version import Version
from gpuimg.errors import InputError
from gpuimg.gpus.model import Gpu, NoDriverError
from gpuimg.image.plan import inputs
from gpuimg.image.plan.clash import ClashError
from gpuimg.image.plan.pins import check_pins
from gpuimg.image.plan.planner import FullPlan, make_plan
from gpuimg.image.plan.request import Method, Request
from gpuimg.image.plan.rules import best


class TargetGpus:
    """The GPUs that an image may be for: those of the saved inventories or of this machine, read when first needed."""

    def __init__(self, files: Sequence[Path] | None, *, remote: bool = False, cpu: str | None = None) -> None:
        """`cpu` is that of the machine that builds. `render` has none, so that its file is the same anywhere."""
        self._files, self._remote, self._cpu = files, remote, cpu
        self._gpus: Sequence[Gpu] | None = None

    @property
    def give_default_archs(self) -> bool:
        return bool(self._files or self._cpu)

    def decide_the_driver(self, request: Request) -> bool:
        """Whether the image is meant for these GPUs, and so must suit their driver."""
        if self._files:
            return True
        return request.platform == inputs.platform(self._cpu) if self._cpu else self._gpus is not None

    def _read(self) -> Sequence[Gpu]:
        from gpuimg.gpus.inventory import inventory_files, load_inventory

        if self._remote and not inventory_files(self._files):
            raise NoDriverError("The engine is on another machine.")
        if self._gpus is None:
            self._gpus = load_inventory(self._files).gpus
        return self._gpus

    def archs(self) -> ArchList:
        fix = "Name the archs (--archs 8.0,8.6), or give the target machine's GPUs with --inventory FILE."
        try:
            gpus = self._read()
        except NoDriverError as error:
            raise InputError(f"Cannot tell which archs to build for. {error.problem}", fix) from error
        if not gpus:
            raise InputError("Cannot tell which archs to build for: there is no GPU.", fix)
        return archs_of(gpus)

    def served_by(self, archs: ArchList) -> list[Gpu]:
        """The GPUs that these archs are for. A machine whose driver does not answer has none."""
        try:
            return [gpu for gpu in self._read() if gpu.arch and archs.runs_on(gpu.arch)]
        except NoDriverError:
            return []


def choose_archs(given: Sequence[str] | None, gpus: TargetGpus, cuda: Version | None, *, may_ask: bool) -> ArchList:
    """--archs, else TORCH_CUDA_ARCH_LIST, else the GPUs if `may_ask`."""

    def keywords(word: str) -> Iterable[Arch]:
        if word == "native":
            return gpus.archs()
        toolkit = toolkit_for(cuda or max(wheel.cuda for wheel in releases()[-1].wheels))
        return [arch for arch in toolkit.archs if not arch.suffix]

    if given:
        return parse_archs(";".join(given), keywords)
    if ambient := os.environ.get("TORCH_CUDA_ARCH_LIST", "").strip():
        try:
            return parse_archs(ambient, keywords)
        except InputError as error:
            raise InputError(f"In TORCH_CUDA_ARCH_LIST: {error.problem}", error.fix) from error
    if not may_ask:
        raise InputError("No archs were given.", "Add --archs 8.0,8.6, or --archs native for this machine's GPUs.")
    return gpus.archs()


def plan_image(
    request_for: Callable[[ArchList], Request],
    given: Sequence[str] | None,
    cuda: Version | None,
    gpus: TargetGpus,
    assigned: Sequence[Gpu],
    *,
    driver_given: bool,
) -> FullPlan:
    """Plan for the `given` archs, else for the GPUs that a gpuimg.yaml has `assigned`, else for those at hand."""
    if assigned and not given:
        archs = archs_of(assigned)
    else:
        archs = choose_archs(given, gpus, cuda, may_ask=gpus.give_default_archs)
    request = request_for(archs)
    if driver_given or not gpus.decide_the_driver(request):
        return plan_for(request, ())
    return plan_for(request, assigned or gpus.served_by(archs))


def archs_of(gpus: Iterable[Gpu]) -> ArchList:
    archs = []
    for gpu in gpus:
        if gpu.arch is None:
            raise InputError(f"The arch of {gpu} is unknown.", "Name the archs with --archs.")
        archs.append(gpu.arch)
    return ArchList.of(archs)


def oldest_driver(gpus: Iterable[Gpu]) -> Version | None:
    return min((gpu.driver for gpu in gpus if gpu.driver), default=None)


def plan_for(request: Request, gpus: Sequence[Gpu]) -> FullPlan:
    """A plan that suits the drivers of these GPUs. If they need several images, the error says how to split them."""
    card_names = " ".join([request.card_names, *(gpu.name or "" for gpu in gpus)])
    try:
        plan = make_plan(replace(request, driver=request.driver or oldest_driver(gpus), card_names=card_names))
    except ClashError as error:
        whole_fleet = len({gpu.driver for gpu in gpus}) > 1 and archs_of(gpus) == request.archs
        groups = _split(request, gpus) if whole_fleet and not request.driver else []
        if len(groups) < 2:
            raise
        lines = [f"  --archs {it.archs.option} --driver {it.driver or 'any'}" for it in groups]
        raise ClashError(error.problem, "\n".join([f"These GPUs need {len(groups)} images:", *lines])) from error
    check_pins(plan)
    return plan


def _split(request: Request, gpus: Sequence[Gpu]) -> list[Request]:
    """Few requests that together serve each GPU on its own driver; nothing if some GPU cannot be served."""

    def serving(group: Sequence[Gpu]) -> Request:
        method: Method = "wheel" if request.method == "wheel" else "source"
        return replace(request, archs=archs_of(group), driver=oldest_driver(group), method=method)

    groups: list[list[Gpu]] = []
    for gpu in sorted({(gpu.arch, gpu.driver): gpu for gpu in gpus}.values(), key=lambda gpu: gpu.arch or Arch(0, 0)):
        if joined := next((group for group in groups if best(serving([*group, gpu]))), None):
            joined.append(gpu)
        elif best(serving([gpu])):
            groups.append([gpu])
        else:
            return []
    return [serving(group) for group in groups]
