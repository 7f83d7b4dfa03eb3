"""Turning the options of one `build --split` into those of each of its images."""

import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from typer import Context

from gpuimg.cli.options.image import ImageOptions
from gpuimg.cuda.releases import PLATFORMS
from gpuimg.errors import InputError
from gpuimg.image.plan import inputs
from gpuimg.image.plan.planner import FullPlan

# These choose the machines or the output's form, so one image's command leaves them out.
_FLEET_OPTIONS = ("split", "inventory", "cluster", "context", "namespace", "dry_run", "json")


def check_splittable(image: ImageOptions) -> None:
    if [archs.strip().lower() for archs in image.archs or ["native"]] != ["native"] or image.driver:
        raise InputError(
            "--split takes the archs and the drivers from the machines.",
            "Leave out --archs and --driver, and name the machines with --inventory or --cluster.",
        )


def pins_of(plan: FullPlan) -> dict[str, Any]:
    """Return the options that reproduce a plan without the inventory, as on a CI runner."""
    return {
        "archs": [plan.request.archs.option],
        "method": plan.method,
        "torch": plan.torch,
        "driver": str(plan.request.driver or "any"),
        "platform": PLATFORMS[plan.request.platform],
    }


def tags_for(plan: FullPlan, given: Sequence[str]) -> list[str]:
    """Append the plan's tag to each given name, so that every image of the fleet has its own."""
    ending = plan.tag.rpartition(":")[2]
    tags = []
    for name in given:
        has_tag = ":" in name.rpartition("/")[2]
        tags.append(inputs.tag(f"{name}-{ending}" if has_tag else f"{name}:{ending}"))
    return tags or [plan.tag]


def command_with(context: Context, changes: Mapping[str, Any]) -> str:
    """Return the build command for one image: the one that was typed, with `changes` to its parameters."""
    words = ["gpuimg", "build"]
    for parameter in context.command.params:
        name = parameter.name or ""
        value = changes.get(name, context.params[name])
        if name in _FLEET_OPTIONS or value in (None, False):
            continue
        flag = [max(parameter.opts, key=len)] if parameter.param_type_name == "option" else []
        for item in value if isinstance(value, list | tuple) else [value]:
            words += flag if item is True else [*flag, str(item)]
    return shlex.join(words)
