"""An audit's census of a machine or of Kubernetes, and the GPUs that it is judged against."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from gpuimg.cluster import Cluster
from gpuimg.cuda.version import Version
from gpuimg.diagnose.inspection.docker.containers import engine_census
from gpuimg.diagnose.inspection.docker.host import DockerHost
from gpuimg.diagnose.inspection.docker.services import compose_census, read_projects
from gpuimg.diagnose.inspection.k8s.cluster import cluster_census
from gpuimg.diagnose.inspection.k8s.files import read_objects
from gpuimg.diagnose.inspection.k8s.fleet import Fleet
from gpuimg.diagnose.inspection.k8s.manifests import manifest_census
from gpuimg.diagnose.inspection.subjects import Inspector
from gpuimg.diagnose.inspection.users import Census
from gpuimg.engine.client import Engine, NoEngineError
from gpuimg.errors import InputError
from gpuimg.gpus.inventory import inventory_files
from gpuimg.gpus.inventory.cluster import read_cluster_gpus
from gpuimg.gpus.model import Gpu


@dataclass(frozen=True)
class Assumptions:
    """The GPUs, driver and CPU that the options give, which override what the source would find."""

    gpus: Sequence[Gpu]  # of --archs and --gpu
    inventories: Sequence[Path] | None
    driver: Version | None
    cpu: str | None


def machine_census(files: Sequence[str], assumed: Assumptions, inspector: Inspector) -> Census:
    """Find the GPU users in the Compose files or, without any, on the engine."""

    def host(engine: Engine | None, cpu: str | None) -> DockerHost:
        return DockerHost.read(engine, assumed.inventories, assumed.gpus, assumed.driver, cpu)

    if files:
        projects = read_projects([Path(file) for file in files])
        local_engine = Engine.connect_if_any()
        return compose_census(projects, host(local_engine, assumed.cpu), local_engine, inspector)
    try:
        engine = Engine.connect()
    except NoEngineError as error:
        fix = "Name an image or a path, add --cluster, or see why with `gpuimg doctor`."
        raise InputError(f"There is nothing to inspect. {error.problem}", fix) from error
    return engine_census(engine, host(engine, assumed.cpu or engine.architecture))


def kubernetes_census(
    manifests: Sequence[str], assumed: Assumptions, connect: Callable[[], Cluster] | None, *, everywhere: bool
) -> Census:
    """Find the GPU users in the manifests or, without any, in the cluster."""
    if connect and assumed.cpu and not assumed.gpus:
        raise InputError("Each node has its own platform.", "Leave --platform out, or describe a pool with --archs.")
    objects = read_objects(manifests)
    cluster = connect() if connect else None
    fleet = _fleet(cluster, assumed)
    if cluster and not manifests:
        return cluster_census(cluster, fleet, everywhere=everywhere, is_new_pool=bool(assumed.gpus))
    return manifest_census(objects, fleet, cluster)


def _fleet(cluster: Cluster | None, assumed: Assumptions) -> Fleet:
    """The nodes of --archs and --gpu, else the cluster's, else the inventory's."""
    inventories = inventory_files(assumed.inventories)
    if assumed.gpus:
        return Fleet.described(assumed.gpus, assumed.driver, assumed.cpu)
    if cluster:
        return Fleet.of_cluster(read_cluster_gpus(cluster, inventories), assumed.driver)
    if inventories:
        return Fleet.saved(inventories, assumed.driver, assumed.cpu)
    fix = "Add --cluster, --inventory or --archs."
    raise InputError("Manifests are judged against nodes, and none are given.", fix)
