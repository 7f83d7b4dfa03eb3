from collections.abc import Sequence
from typing import Annotated

from typer import Option

from gpuimg.cli import options
from gpuimg.cli.options.cluster import KubeContext, Namespace
from gpuimg.cli.options.groups import with_groups
from gpuimg.cli.options.pod import PodOptions
from gpuimg.cli.options.slurm import OnSlurm, SlurmOptions, refuse_inventory, refuse_kubernetes
from gpuimg.cli.options.workload import WorkloadOptions
from gpuimg.cli.views import format_table, note, print_findings, print_generated, print_json
from gpuimg.cli.views.listings import workload_table
from gpuimg.cluster import Cluster, connect
from gpuimg.deploy.k8s.pushed import require_pushed_images
from gpuimg.deploy.k8s.reconcile import Rollout
from gpuimg.deploy.k8s.target import ClusterTarget
from gpuimg.deploy.slurm.planning import JobSettings
from gpuimg.deploy.slurm.script import parse_route
from gpuimg.deploy.slurm.target import SlurmTarget
from gpuimg.deploy.target import WorkloadStatus
from gpuimg.signals import exiting_on_termination
from gpuimg.slurm.client import Slurm
from gpuimg.workload.file import WorkloadSource

Via = Annotated[
    str | None,
    Option(
        "--via", metavar="ROUTE", help="dra, hami, runtime or count. The default suits the cluster. On Slurm: pyxis."
    ),
]
Detach = Annotated[bool, Option("--detach", "-d", help="Return once it is applied, without waiting.")]
Timeout = Annotated[
    int | None, Option("--timeout", min=1, metavar="SECONDS", help="How long to wait for each workload.")
]
Force = Annotated[
    bool,
    Option(
        "--force",
        help="Deploy even if a check fails, a setting is dropped, or it replaces a running job or another's workload.",
    ),
]


@with_groups
def command(
    workload: WorkloadOptions,
    *,
    via: Via = None,
    detach: Detach = False,
    timeout: Timeout = None,
    dry_run: options.DryRun = False,
    force: Force = False,
    as_json: options.Json = False,
    context: KubeContext = None,
    namespace: Namespace = None,
    pod: PodOptions,
    slurm: OnSlurm = False,
    job: SlurmOptions,
) -> None:
    """Run a workload on chosen GPUs of a Kubernetes or Slurm cluster, and wait until it is ready or has finished.

    On Kubernetes, deploying again changes only what differs. --data and --volume name PersistentVolumeClaims.

    Of the Kubernetes options, Slurm takes --each, --nodes, --mig, --node, --any-arch, --cpus and --memory.

    Ctrl-C ends the wait, not the workload.

    Examples:

        gpuimg deploy --gpu GPU-3a23 vllm --name chat
        gpuimg deploy --gpu auto vllm --replicas 3 --storage none
        gpuimg deploy --gpu auto --nodes 2 -v out:/o --image IMG torch -- torchrun a.py
        gpuimg deploy --gpu auto:8 --each -v out:/o --image IMG torch -- embed {rank}
        gpuimg deploy -f gpuimg.yaml --namespace lab --dry-run
        gpuimg deploy --slurm --gpu auto:2 --image train.sif . -- python train.py
    """
    asked = pod.asked(workload)
    if slurm:
        refuse_kubernetes(context is not None or namespace is not None)
        refuse_inventory(bool(workload.inventory))
        settings = JobSettings(job.parsed(), pod.placement(None, None), parse_route(via), force)
        _submit(SlurmTarget(Slurm(), note, print_findings, settings, detach, timeout, dry_run), asked, as_json=as_json)
        return
    job.refuse("Add --slurm.")
    placement = pod.placement(via, namespace)
    require_pushed_images(asked)
    cluster = connect(context, namespace)
    target = ClusterTarget(
        cluster, note, print_findings, placement, workload.inventory, force, detach, timeout, dry_run
    )
    with target.prepare(asked) as plan:
        rollouts = list(plan.rollouts.values())
        if dry_run:
            _print_plan(rollouts, as_json=as_json)
        else:
            _print_results(cluster, rollouts, target.start(plan), as_json=as_json)


def _submit(target: SlurmTarget, asked: WorkloadSource, *, as_json: bool) -> None:
    with exiting_on_termination(), target.prepare(asked) as scripts:
        if target.dry_run and as_json:
            print_json({"workloads": [{"name": script.name, "script": script.text} for script in scripts]})
            return
        if target.dry_run:
            print_generated("\n".join(script.text for script in scripts))
            return
        results = target.start(scripts)
    if as_json:
        print_json({"workloads": [result.json for result in results]})
        return
    print(workload_table(results), flush=True)
    for result in results:
        note(f"Its output: gpuimg logs --slurm {result.name}")
        if result.json["tunnel"]:
            note(f"To reach it, run on your computer: {result.json['tunnel']}\nThen open {result.json['url']}")


def _print_plan(rollouts: Sequence[Rollout], *, as_json: bool) -> None:
    if as_json:
        print_json({"workloads": [rollout.to_json() for rollout in rollouts]})
        return
    for rollout in rollouts:
        print(rollout.summary)
    changes = [[change.action, change.subject] for rollout in rollouts for change in rollout.changes]
    print(f"\n{format_table(['WOULD', 'OBJECT'], changes)}")
    for change in (change for rollout in rollouts for change in rollout.changes if change.diff):
        print(f"\n{change.subject}:", *change.diff, sep="\n")


def _print_results(
    cluster: Cluster, rollouts: Sequence[Rollout], results: Sequence[WorkloadStatus], *, as_json: bool
) -> None:
    if as_json:
        print_json({"workloads": [result.json for result in results]})
        return
    print(workload_table(results), flush=True)
    for release in (rollout.release for rollout in rollouts):
        if release.has_service:
            note(f"To reach it: kubectl port-forward {cluster.flags} service/{release.name} {release.workload.port}")
        else:
            note(f"Its output: gpuimg logs {cluster.flags} {release.name}")
