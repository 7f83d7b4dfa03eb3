import platform
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option

from gpuimg.cli.options import DryRun, Json, WorkloadsFile
from gpuimg.cli.options.cluster import ClusterOptions
from gpuimg.cli.options.delivery import DeliveryOptions
from gpuimg.cli.options.fleet import check_splittable, command_with, pins_of, tags_for
from gpuimg.cli.options.groups import with_groups
from gpuimg.cli.options.image import ImageOptions
from gpuimg.cli.options.parsing import refuse_after_dashes
from gpuimg.cli.views import note, print_findings, print_json, warn
from gpuimg.cli.views.builds import built_json, built_text, gpus_text, plan_text, progress_display
from gpuimg.cuda.releases import PLATFORMS
from gpuimg.deploy.slurm.images import HOW_TO_BUILD
from gpuimg.engine import apptainer
from gpuimg.engine.build import engine_behind
from gpuimg.engine.client import Engine, NoEngineError
from gpuimg.errors import InputError
from gpuimg.gpus.inventory import inventory_files, read_gpu_source
from gpuimg.gpus.inventory.cluster import read_cluster_gpus
from gpuimg.image.build.delivery import Delivery
from gpuimg.image.build.pipeline import Build, Built, join_platforms
from gpuimg.image.plan import inputs
from gpuimg.image.plan.settings import ImageSettings
from gpuimg.image.plan.split import split as split_fleet
from gpuimg.image.plan.targets import TargetGpus, nodes_of, warning_of_unknown_drivers
from gpuimg.profiles import Profile
from gpuimg.signals import exiting_on_termination
from gpuimg.workload import file as workloads
from gpuimg.workload.images.own import plan_own_image
from gpuimg.workload.images.sources import ImageSources
from gpuimg.workload.planning import images_to_build
from gpuimg.workload.site import Site

Split = Annotated[
    bool, Option("--split", help="Build the fewest images that give each machine the newest torch that it can run.")
]


@dataclass(frozen=True)
class _Entry:
    """One image to build, with its extra rows in the printed plan and its extra keys in the JSON."""

    build: Build
    rows: Mapping[str, str] = field(default_factory=dict)
    keys: Mapping[str, Any] = field(default_factory=dict)


@with_groups
def command(
    invocation: Context,
    profile: Annotated[
        str | None,
        Argument(
            help="A built-in profile, the path of a profile, or a project's folder. The default is torch.",
            callback=refuse_after_dashes,
        ),
    ] = None,
    *,
    image: ImageOptions,
    split: Split = False,
    where: ClusterOptions,
    options: DeliveryOptions,
    file: WorkloadsFile = None,
    dry_run: DryRun = False,
    json: Json = False,
) -> None:
    """Build an image for chosen GPU architectures, and check the kernels in it.

    Examples:

        gpuimg build --archs 8.0,8.6
        gpuimg build . --archs 8.0,8.6
        gpuimg build . --archs a100_80gb --output train.sif
        gpuimg build --archs native --method auto --extension torchvision
        gpuimg build vllm --archs h100 --tag registry.example.com/vllm:h100 --push
        gpuimg build --archs 8.6 --compile-cache .ccache --time-limit 5h
    """
    delivery = options.parsed()
    cpus = list(dict.fromkeys(map(inputs.platform, image.platform.split(",")))) if image.platform else []
    _refuse_two_lists({"-f": file, "--split": split, "--platform with a list": len(cpus) > 1})
    if file and (profile or image.project or delivery.tags):
        raise InputError(f"{file} names the profiles and their images.", "Leave out the profile and --tag, or -f.")
    if file and delivery.output:
        raise InputError(f"--output holds one image, and {file} may have several.", "Name one profile or folder.")
    image = replace(image, platform=cpus[0]) if cpus else image
    engine = Engine.connect_if_any()
    cpu = engine.architecture if engine else platform.machine()
    gpus = _target_gpus(image, where, engine, cpu)
    loaded, image = image.naming(profile or "torch")

    if file:
        key, entries = "builds", list(_for_workloads(file, image, cpu, delivery))
    elif split:
        key, entries = "images", list(_for_fleet(invocation, loaded, image, gpus, cpu, delivery))
    elif len(cpus) > 1:
        key, entries = "platforms", list(_for_platforms(loaded, image, gpus, cpus, delivery))
    else:
        key, entries = "", [_Entry(Build(image.plan(loaded, gpus, cpu), delivery))]

    _describe(entries, dry_run=dry_run, json=json)
    builds = [entry.build for entry in entries]
    results = [entry.build.plan.to_json() | {"tag": entry.build.tags[0]} | dict(entry.keys) for entry in entries]
    answer: dict[str, Any] = {key: results} if key else results[0]
    if builds and not dry_run:
        built, digest = _run(builds, engine, print_tags=not json)
        for result, its_build in zip(results, built, strict=True):
            result.update(built_json(its_build))
        answer |= {"tag": delivery.tags[0], "digest": digest} if digest else {}
    if json:
        print_json(answer)


def _refuse_two_lists(ways: Mapping[str, object]) -> None:
    if len(given := [way for way, value in ways.items() if value]) > 1:
        raise InputError(f"{given[0]} and {given[1]} each make several images.", "Use one of them at a time.")


def _target_gpus(image: ImageOptions, where: ClusterOptions, engine: Engine | None, cpu: str) -> TargetGpus:
    if not where.chosen:
        return TargetGpus(image.inventory, remote=bool(engine and engine.remote), cpu=cpu)
    found = read_cluster_gpus(where.connect(), inventory_files(image.inventory))
    nodes = nodes_of(found)
    print_findings(finding for finding in found.findings if finding.severity != "info")
    return TargetGpus(None, cpu=cpu, nodes=nodes)


def _for_workloads(file: Path, image: ImageOptions, cpu: str, delivery: Delivery) -> Iterator[_Entry]:
    site = Site(read_gpu_source(image.inventory), ImageSources.at_hand(note, is_the_workloads_engine=False))
    requests = workloads.WorkloadsFile(file, fills_env=False).requests(site.gpu_source, one_host=False)
    wanted = images_to_build(requests, site, despite_official=bool(image.method))
    if not wanted:
        note(f"Every workload in {file} has an image to pull, so there is nothing to build. --method builds the apps.")
    for request, assigned in wanted:
        settings = (request.build or ImageSettings()).overridden_by(image.settings)
        plan = plan_own_image(settings, request.profile, assigned, cpu)
        name = request.options.image
        # `run` finds an image by the plan's tags. They are local names, so they cannot be pushed.
        tags = [name, *([] if delivery.push else plan.tags)] if name else []
        yield _Entry(Build(plan, replace(delivery, tags=tags)))


def _for_fleet(
    invocation: Context, profile: Profile, image: ImageOptions, gpus: TargetGpus, cpu: str, delivery: Delivery
) -> Iterator[_Entry]:
    check_splittable(image)
    for group in split_fleet(image.request(profile, cpu, gpus.archs()), gpus.machines()):
        pins = pins_of(group.plan)
        plan = warning_of_unknown_drivers(replace(image, **pins).plan(profile, gpus, cpu), group.gpus)
        tags = tags_for(plan, delivery.tags)
        line = command_with(invocation, pins | {"tag": tags})
        yield _Entry(
            Build(plan, replace(delivery.apart(plan), tags=tags)),
            rows={"serves": gpus_text(group.gpus), "command": line},
            keys={"platform": pins["platform"], "gpus": [gpu.to_json() for gpu in group.gpus], "command": line},
        )


def _for_platforms(
    profile: Profile, image: ImageOptions, gpus: TargetGpus, cpus: Sequence[str], delivery: Delivery
) -> Iterator[_Entry]:
    if image.wheels:
        raise InputError("The wheels of --wheels are for one platform.", "Name that one alone with --platform.")
    for cpu in cpus:
        plan = replace(image, platform=cpu).plan(profile, gpus)
        its_delivery = replace(delivery.apart(plan), one_of_several_platforms=True)
        yield _Entry(Build(plan, its_delivery), rows={"for": PLATFORMS[cpu]}, keys={"platform": PLATFORMS[cpu]})


def _describe(entries: Sequence[_Entry], *, dry_run: bool, json: bool) -> None:
    for number, entry in enumerate(entries):
        for warning in entry.build.plan.warnings:
            warn(warning)
        if not (dry_run and json):
            show = print if dry_run else note
            show("\n" * bool(number) + plan_text(entry.build, **entry.rows))
    if len(entries) > 1 and entries[0].build.delivery.separate_cache:
        warn("Each image replaces the last one's --cache-to. --compile-cache keeps the files of all.")


def _run(builds: Sequence[Build], local: Engine | None, *, print_tags: bool) -> tuple[list[Built], str]:
    """Run the builds. Return their results and, if they are the platforms of one image, its digest."""
    first = builds[0]
    if local is None and apptainer.is_installed():
        raise NoEngineError("Apptainer reads no Dockerfile, and no Docker or Podman answers here.", HOW_TO_BUILD)
    if local is None:
        problem = f"No container engine answers, so nothing was built. The build context is {first.write()}"
        raise NoEngineError(problem, f"Start Docker or Podman and try again, or build it yourself:\n{first.command}")
    joined = first.delivery.one_of_several_platforms
    with engine_behind(first.delivery.builder, local) as engine, exiting_on_termination():
        for warning in dict.fromkeys(warning for build in builds for warning in build.check(engine)):
            warn(warning)
        for build in builds[1:] if joined else ():  # Fail now, not after hours on the first platform.
            with progress_display() as show:
                build.preflight(engine, show, warn)
        results = []
        for build in builds:
            results.append(_run_one(build, engine))
            if print_tags and not joined:
                print(build.tags[0], flush=True)
        digest = join_platforms(engine, builds, results) if joined else ""
    if print_tags and joined:
        print(first.tags[0])
    if engine is not local and not first.delivery.push:
        note(f"The result is in the engine of the context {first.delivery.builder}, not in this one.")
    return results, digest


def _run_one(build: Build, engine: Engine) -> Built:
    note(f"\nThe log is {build.log}")
    with progress_display() as show:
        built = build.run(engine, show, warn)
    print_findings(built.findings)
    note(built_text(built))
    return built
