import platform
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from gpuimg.cli.options import DryRun, Json, WorkloadsFile
from gpuimg.cli.options.groups import option_in, with_groups
from gpuimg.cli.options.image import ImageOptions, Words
from gpuimg.cli.views import note, print_findings, print_json, warn
from gpuimg.deploy.images import ImagesAtHand
from gpuimg.deploy.offline import workloads_to_build
from gpuimg.engine.client import Engine, NoEngineError
from gpuimg.errors import InputError
from gpuimg.image.build.delivery import Delivery
from gpuimg.image.build.pipeline import Build
from gpuimg.image.build.progress import LogThrottle, Status, duration
from gpuimg.image.plan import inputs
from gpuimg.image.plan.planner import FullPlan
from gpuimg.image.plan.targets import TargetGpus
from gpuimg.profiles import load_profile
from gpuimg.signals import ending_tidily

_result, _builder = option_in("Result"), option_in("Builder")


@dataclass(frozen=True)
class DeliveryOptions:
    tag: Annotated[
        Words,
        Option(
            "--tag", "-t", metavar="NAME", help="Name the image. The default is in the plan.", rich_help_panel="Result"
        ),
    ] = None
    push: Annotated[bool, _result("--push", None, "Push the image once it is verified.")] = False
    sbom: Annotated[bool, _result("--sbom", None, "Push BuildKit's list of its contents too.")] = False
    provenance: Annotated[bool, _result("--provenance", None, "Push BuildKit's record of the build too.")] = False
    wheels_out: Annotated[Path | None, _result("--wheels-out", "DIR", "Write the compiled wheels there.")] = None
    builder: Annotated[str | None, _builder("--builder", "NAME", "A buildx builder, which may be remote.")] = None
    network: Annotated[str | None, _builder("--network", "NAME", "The build's network, such as host.")] = None
    cache_from: Annotated[Words, _builder("--cache-from", "REF", "Import the build cache from a registry.")] = None
    cache_to: Annotated[Words, _builder("--cache-to", "REF", "Export the build cache to a registry.")] = None

    def parsed(self) -> Delivery:
        return Delivery(
            tags=[inputs.tag(tag) for tag in self.tag or ()],
            push=self.push,
            wheels_out=self.wheels_out and self.wheels_out.expanduser().absolute(),
            builder=self.builder or "",
            network=self.network or "",
            cache_from=self.cache_from or (),
            cache_to=self.cache_to or (),
            attestations=["sbom"] * self.sbom + ["provenance"] * self.provenance,
        )


@with_groups
def command(
    profile: Annotated[
        str | None, Argument(help="torch (the default), vllm, ollama, comfyui, or the path of a profile.")
    ] = None,
    *,
    image: ImageOptions,
    delivery: DeliveryOptions,
    file: WorkloadsFile = None,
    dry_run: DryRun = False,
    json: Json = False,
) -> None:
    """Build an image for chosen GPU architectures, and check the kernels in it.

    Examples:

        gpuimg build --archs 8.0,8.6
        gpuimg build --archs native --method auto --extension torchvision
        gpuimg build vllm --archs h100 --tag registry.example.com/vllm:h100 --push
    """
    if file and (profile or delivery.tag):
        raise InputError(f"{file} names the profiles and their images.", "Leave out the profile and --tag, or -f.")
    engine = Engine.connect_if_any()
    builds = [Build(plan, delivery.parsed()) for plan in _plans(profile or "torch", image, file, engine)]
    results = []
    for build in builds:
        for warning in build.plan.warnings:
            warn(warning)
        if not (dry_run and json):
            (print if dry_run else note)(_described(build))
        results.append(build.plan.to_json() | {"tag": build.tags[0]} | ({} if dry_run else _run(build, engine)))
        if not dry_run and not json:
            print(build.tags[0])
    if not builds:
        note(f"Every workload in {file} names its own image, so there is nothing to build.")
    if json:
        print_json({"builds": results} if file else results[0])


def _plans(profile: str, image: ImageOptions, file: Path | None, engine: Engine | None) -> list[FullPlan]:
    cpu = engine.architecture if engine else platform.machine()
    gpus = TargetGpus(image.inventory, remote=bool(engine and engine.remote), cpu=cpu)
    wanted = workloads_to_build(file, image.inventory, ImagesAtHand(note)) if file else [(load_profile(profile), ())]
    return [image.plan(its_profile, gpus, cpu, assigned) for its_profile, assigned in wanted]


def _described(build: Build) -> str:
    plan = build.plan
    rows = {
        "archs": plan.archs,
        "method": plan.method,
        "torch": plan.torch,
        "cuda": plan.cuda,
        "python": plan.python,
        "driver": f"{plan.min_driver} or newer",
        "tag": build.tags[0],
    }
    return "\n".join([*(f"{name:<8}{value}" for name, value in rows.items() if value), "", *plan.reasons])


def _run(build: Build, engine: Engine | None) -> dict[str, Any]:
    if engine is None:
        problem = f"No container engine answers, so nothing was built. The build context is {build.write()}"
        raise NoEngineError(problem, f"Start Docker or Podman and try again, or build it yourself:\n{build.command}")
    for warning in build.check(engine):
        warn(warning)
    note(f"\nThe log is {build.log}")
    with ending_tidily(), _display() as show:
        built = build.run(engine, show)
    print_findings(built.findings)
    files = built.compiled + built.cache_hits
    cached = f"; {built.cache_hits} of {files} compiled files came from the cache" if files else ""
    note(f"Built and verified in {duration(built.seconds)}: {built.size / 1e9:.1f} GB{cached}.")
    return {
        "image_id": built.image_id,
        "seconds": round(built.seconds, 1),
        "compiled": built.compiled,
        "cache_hits": built.cache_hits,
        "log": str(built.log),
        "findings": [finding.to_json() for finding in built.findings],
    }


@contextmanager
def _display() -> Iterator[Callable[[Status], object]]:
    if not sys.stderr.isatty():
        pace = LogThrottle()
        yield lambda status: note(str(status)) if pace.is_news(status) else None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = (SpinnerColumn(), TimeElapsedColumn(), BarColumn(16), TextColumn("{task.description}", markup=False))
    with Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=4) as bar:
        task = bar.add_task("starting")
        # The bar never fills, since a full one would stop the clock.
        yield lambda it: bar.update(task, description=str(it), completed=it.done, total=it.total + 1)
