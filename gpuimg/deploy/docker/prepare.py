"""Preparing an engine for containers: checks, images and folders. No container is changed."""

from collections.abc import Collection, Iterable, Iterator, Sequence

from gpuimg.deploy.docker import checks, containers, networks, storage
from gpuimg.deploy.docker.arguments import enforces_requirement
from gpuimg.deploy.docker.device_access import check_selinux
from gpuimg.deploy.docker.gpu_routes import check_route
from gpuimg.deploy.docker.site import EngineSite
from gpuimg.deploy.docker.spec import ContainerSpec
from gpuimg.engine.client import Container
from gpuimg.findings import Finding
from gpuimg.image.build.delivery import Delivery
from gpuimg.image.build.pipeline import Build
from gpuimg.image.build.progress import LogThrottle
from gpuimg.image.plan.planner import FullPlan
from gpuimg.workload import preflight
from gpuimg.workload.planning import check_workload


def prepare(
    site: EngineSite, specs: Sequence[ContainerSpec], *, leaving: Collection[Container] = ()
) -> list[ContainerSpec]:
    """Check the specs, pull or build their images, check again, and make their folders. `leaving` frees its ports."""

    def enforce(findings: Iterable[Finding]) -> None:
        preflight.enforce(dict.fromkeys(findings), site.show, force=site.force)

    def check(spec: ContainerSpec) -> list[Finding]:
        return check_workload(spec.workload, site, enforced=enforces_requirement(spec.workload, spec.setup))

    on_this_machine = [spec.workload for spec in specs] if site.has_local_folders else []
    for workload in on_this_machine:
        checks.check_folders(workload)
    before_pull = [finding for spec in specs for finding in check(spec)]
    enforce([*before_pull, *(finding for spec in specs for finding in check_on_engine(site, spec, leaving))])
    absent = [spec for spec in specs if not site.engine.image(spec.image)]
    for spec in absent:
        if spec.plan:
            _build(site, spec.image, spec.plan)
        else:
            site.pull_if_missing(spec.image)
    enforce(finding for spec in absent for finding in check(spec) if finding not in before_pull)
    ready = [storage.fit_to_volume(site.engine, spec, site.show) for spec in specs]
    if not site.dry_run:
        for workload in on_this_machine:
            storage.make_folders(workload)
        enforce(finding for spec in ready for finding in storage.prepare_volume(site.engine, spec))
    return ready


def check_on_engine(site: EngineSite, spec: ContainerSpec, leaving: Collection[Container] = ()) -> Iterator[Finding]:
    """Run the checks that need an engine: the GPU route, SELinux, the network, ports, WSL, secrets and outputs."""
    engine, workload = site.engine, spec.workload
    yield from check_route(engine, spec.setup, workload.gpus)
    if workload.gpus:
        yield from check_selinux(engine)
    networks.check_network(engine, workload)
    if workload.ports:
        yield from checks.check_ports(workload, containers.workloads(engine), leaving, local=not engine.remote)
    if spec.setup.wsl and workload.gpus:
        yield from checks.check_wsl(workload, site.gpu_source().inventory)
    yield from checks.check_secrets(spec)
    yield from checks.check_outputs(spec)


def _build(site: EngineSite, name: str, plan: FullPlan) -> None:
    """Announce the build of an image, with its cost, and run it."""
    engine, notify = site.engine, site.notify
    if site.dry_run:
        notify(f"{name} would be built first, by the {plan.method} method.")
        return
    if engine.image(name):  # An earlier workload of this file has built it.
        return
    build = Build(plan, Delivery())
    throttle = LogThrottle()
    notify(f"Building {plan.tag}. The log is {build.log}")
    for warning in (*plan.warnings, *build.check(engine)):
        notify(warning)
    if plan.method == "source":
        needs = f"hours, and about {plan.disk_gb} GB of disk"
        notify("\n".join([*plan.reasons, f"This compile takes {needs}. After Ctrl-C, the same command resumes it."]))
    elif build.context.compiles:
        notify(f"It compiles CUDA code for arch {plan.archs}, for which it needs NVIDIA's devel image.")
    build.run(engine, lambda status: notify(str(status)) if throttle.is_news(status) else None, notify)
