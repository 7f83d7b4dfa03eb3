"""Planning and rendering, for programs. Each argument is the text that the option of its name takes."""

from gpuimg.errors import InputError
from gpuimg.image.dockerfile.render import render as render_plan
from gpuimg.image.plan import inputs
from gpuimg.image.plan.planner import FullPlan, Plan, make_plan
from gpuimg.image.plan.request import Request
from gpuimg.image.plan.targets import TargetGpus, choose_archs
from gpuimg.profiles import load_profile


def plan(
    archs: str,
    *,
    profile: str = "torch",
    method: str = "source",
    torch: str | None = None,
    cuda: str | None = None,
    python: str | None = None,
    driver: str | None = None,
    platform: str = "linux/amd64",
) -> Plan:
    """The versions that an image for these archs would have, and why. Raises InputError if there can be none."""
    toolkit = inputs.version(cuda, "cuda")
    request = Request(
        load_profile(profile),
        choose_archs([archs], TargetGpus(None), toolkit, may_ask=False),
        inputs.method(method),
        inputs.platform(platform),
        card_names=archs,
        torch=inputs.version(torch, "torch"),
        cuda=toolkit,
        python=inputs.version(python, "python"),
        driver=inputs.version(driver, "driver"),
    )
    return make_plan(request)


def render(plan: Plan) -> str:
    """The Dockerfile of what `plan()` returned."""
    if not isinstance(plan, FullPlan):
        raise InputError(f"{plan!r} is not a plan.", "Call gpuimg.render(gpuimg.plan(archs)).")
    return render_plan(plan).dockerfile
