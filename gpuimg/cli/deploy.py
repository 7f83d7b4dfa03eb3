"""gpuimg deploy"""

from collections.abc import Sequence
from typing import Annotated

from typer import Option

from gpuimg.cli import gpu_options, options
from gpuimg.cli import workload_options as described
from gpuimg.cli.cluster import Context, Namespace, PodOptions, deployed_table
from gpuimg.cli.option_groups import with_groups
from gpuimg.cli.output import format_table, note, print_findings, print_json, warn
from gpuimg.cluster import Cluster, connect
from gpuimg.deploy.k8s.deployed import Deployed, find_deployed
from gpuimg.deploy.k8s.prepare import ReleasePlanner, Source, require_pushed_images
from gpuimg.deploy.k8s.reconcile import Rollout
from gpuimg.deploy.k8s.wait import StartError, Waiter
from gpuimg.workload.preflight import enforce

Via = Annotated[
    str | None,
    Option(
        "--via", metavar="ROUTE", help="dra, hami, runtime or count. By default dra or hami, whichever has the GPU."
    ),
]
Detach = Annotated[bool, Option("--detach", "-d", help="Return once it is applied, without waiting.")]
Timeout = Annotated[
    int | None, Option("--timeout", min=1, metavar="SECONDS", help="How long to wait for each workload.")
]
Force = Annotated[bool, Option("--force", help="Apply it even if a check says that it will fail.")]


@with_groups
def command(
    profile: described.ProfileName = None,
    args: described.Args = None,
    *,
    gpu: options.Gpus = None,
    file: options.WorkloadsFile = None,
    via: Via = None,
    detach: Detach = False,
    timeout: Timeout = None,
    dry_run: options.DryRun = False,
    force: Force = False,
    inventory: options.Inventories = None,
    as_json: options.Json = False,
    settings: described.Settings,
    min_memory: gpu_options.MinMemory = None,
    archs: gpu_options.NeededArchs = None,
    share: gpu_options.Share = False,
    context: Context = None,
    namespace: Namespace = None,
    pod: PodOptions,
) -> None:
    """Run a workload on chosen GPUs of a Kubernetes cluster, and wait until it is ready or has finished.

    Deploying again changes only what differs. Here --data and --volume name PersistentVolumeClaims.

    Ctrl-C ends the wait, not the workload.

    Examples:

        gpuimg deploy --gpu GPU-3a23 vllm --name chat
        gpuimg deploy --gpu auto:8 --each --image IMAGE torch -- embed {rank}
        gpuimg deploy -f gpuimg.yaml --namespace lab --dry-run
    """
    asked = settings.options(args, share=share)
    if file:
        beside = {"each": pod.each, "min_memory": min_memory, "archs": archs}
        described.refuse_beside_file(file, asked, profile=profile, gpu=gpu, **beside)
    source: Source = file or described.parse_wanted(profile, gpu, asked, gpu_options.parse_needs(min_memory, archs))
    placement = pod.placement(via, namespace)
    require_pushed_images(source)

    cluster = connect(context, namespace)
    planner = ReleasePlanner(cluster, placement, inventory, note)
    releases = planner.plan(source)
    enforce(planner.check(releases), print_findings, force=force)
    rollouts = [Rollout(cluster, release) for release in releases]
    enforce([finding for rollout in rollouts for finding in rollout.findings], print_findings, force=force)
    for text in cluster.warnings:
        warn(text)

    if dry_run:
        _print_plan(rollouts, as_json=as_json)
        return
    for rollout in rollouts:
        note(f"{rollout.summary}, in the namespace {cluster.namespace} of {cluster.context}")
        if sent := rollout.secrets_sent:
            note(f"{rollout.release.name}: storing {' and '.join(sent)} in the Secret {rollout.release.secret_name}")
        rollout.carry_out()
    if detach:
        results = [one for release in releases for one in find_deployed(cluster, release.name)]
    else:
        results = [_wait(Waiter(cluster, release, note), timeout) for release in releases]
    _print_results(cluster, rollouts, results, as_json=as_json)


def _wait(waiter: Waiter, timeout: int | None) -> Deployed:
    try:
        return waiter.wait(timeout)
    except StartError as error:
        print_findings(error.findings)
        raise


def _print_plan(rollouts: Sequence[Rollout], *, as_json: bool) -> None:
    if as_json:
        print_json({"workloads": [rollout.to_json() for rollout in rollouts]})
        return
    for rollout in rollouts:
        print(rollout.summary)
    changes = [[change.action, change.subject] for rollout in rollouts for change in rollout.changes]
    print(f"\n{format_table(['WOULD', 'OBJECT'], changes)}")


def _print_results(
    cluster: Cluster, rollouts: Sequence[Rollout], results: Sequence[Deployed], *, as_json: bool
) -> None:
    if as_json:
        plans = {rollout.release.name: rollout.to_json() for rollout in rollouts}
        print_json({"workloads": [plans[one.name] | one.to_json() for one in results]})
        return
    print(deployed_table(results), flush=True)
    for release in (rollout.release for rollout in rollouts):
        if release.has_service:
            note(f"To reach it: kubectl port-forward {cluster.flags} service/{release.name} {release.workload.port}")
        else:
            note(f"Its output: gpuimg logs {cluster.flags} {release.name}")
