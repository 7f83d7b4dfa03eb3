import shlex
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from gpuimg.cli.options.groups import with_groups
from gpuimg.cli.options.image import ImageOptions
from gpuimg.cli.options.parsing import refuse_after_dashes
from gpuimg.cli.views import note, print_generated, warn
from gpuimg.image.dockerfile.context import write_context
from gpuimg.image.dockerfile.render import render
from gpuimg.image.plan.targets import TargetGpus


@with_groups
def command(
    profile: Annotated[
        str,
        Argument(
            help="A built-in profile, the path of a profile, or a project's folder.", callback=refuse_after_dashes
        ),
    ] = "torch",
    *,
    image: ImageOptions,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="DIR", help="Write a whole build context to this folder instead.")
    ] = None,
) -> None:
    """Print an image's Dockerfile, which builds with plain `docker build`.

    Unlike build, it ignores this machine's driver, unless you give --archs native.

    Examples:

        gpuimg render --archs 8.0,8.6
        gpuimg render . --archs 8.0,8.6 -o ../context
        gpuimg render comfyui --archs 'RTX 3090' --method wheel -o comfyui/
    """
    loaded, image = image.naming(profile)
    plan = image.plan(loaded, TargetGpus(image.inventory))
    context = render(plan)
    for warning in plan.warnings:
        warn(warning)
    if plan.request.project:
        note(plan.reasons[0])
    if plan.shortcut:
        note(plan.shortcut)
    secrets = [f"--secret={secret}" for secret in plan.request.secrets]
    if output:
        write_context(context, output)
        note(f"Build it with: {shlex.join(['docker', 'build', *secrets, '--tag', plan.tag, str(output)])}")
    else:
        if sys.stdout.isatty():
            print_generated(context.short_dockerfile)
            note("Its scripts are left out here. A file or pipe gets them too, and -o DIR writes them beside it.")
        else:
            print_generated(context.dockerfile)
        if secrets:
            note(f"Its build needs: {shlex.join(secrets)}")
        if context.folders or context.file_sets:
            note("It reads local files, which -o DIR writes beside it.")
