import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from gpuimg.cli.image_options import ImageOptions
from gpuimg.cli.option_groups import with_groups
from gpuimg.cli.output import note, warn
from gpuimg.image.inputs import version
from gpuimg.image.render import render
from gpuimg.image.targets import Fleet, choose_archs, plan_for
from gpuimg.profiles import load_profile


@with_groups
def command(
    profile: Annotated[str, Argument(help="torch, vllm, ollama, comfyui, or the path of a profile.")] = "torch",
    *,
    image: ImageOptions,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="DIR", help="Write a whole build context there instead.")
    ] = None,
) -> None:
    """Print the Dockerfile that build would use. It builds with plain `docker build`.

    Examples:

        gpuimg render --archs 8.0,8.6
        gpuimg render comfyui --archs 'RTX 3090' --method wheel -o comfyui/
    """
    gpus = Fleet(image.inventory)
    archs = choose_archs(image.archs, gpus, version(image.cuda, "cuda"), may_ask=bool(image.inventory))
    # The same options give the same file on any machine, unless they ask about this one.
    about_gpus = image.driver is None and (image.inventory or gpus.was_read)
    plan = plan_for(image.request(load_profile(profile), archs), gpus.served_by(archs) if about_gpus else ())
    context = render(plan)
    for warning in plan.warnings:
        warn(warning)
    if plan.shortcut:
        note(plan.shortcut)
    secrets = [f"--secret={secret}" for secret in plan.request.secrets]
    if output:
        from gpuimg.image.context import write_context

        write_context(context, output)
        note(f"Build it with: {shlex.join(['docker', 'build', *secrets, '--tag', plan.tag, str(output)])}")
    else:
        print(context.dockerfile, end="")
        if needed := [*secrets, *(f"--build-context={stage}={folder}" for stage, folder in context.folders.items())]:
            note(f"Its build needs: {shlex.join(needed)}")
