"""Users' pins of torch and its companions. pip would meet a clash only in the last layer, after the compile."""

from gpuimg.errors import InputError
from gpuimg.image.plan import inputs
from gpuimg.image.plan.extensions import COMPANIONS, version_of
from gpuimg.image.plan.planner import FullPlan


def check_pins(plan: FullPlan) -> None:
    if not plan.release:
        return
    request = plan.request
    brought = {*request.wheels, *(extension.name for extension in request.extensions)}
    known = {"torch", *(set(COMPANIONS) - brought)}
    for line in (*request.profile.build.pip, *request.pip, *request.requirements.splitlines()):
        name = inputs.requirement_name(line)
        if name not in known or not (version := version_of(name, request, plan.choice)):
            continue
        pin = inputs.parse_requirement(line)
        # A marker is about the image, so only pip in it can tell whether the line counts.
        if not pin or pin.marker:
            continue
        from packaging.specifiers import SpecifierSet

        # As in 2.14.1+cu126, the ending names a build and not a release.
        releases = SpecifierSet(",".join(str(one).partition("+")[0] for one in pin.specifier))
        if version not in releases:
            raise InputError(
                f"The packages to add ask for {pin}, and the image would have {name} {version}.",
                "Take that pin out, or choose a release that fits it with --torch.",
            )
