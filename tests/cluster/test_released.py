"""Chart values and cluster objects of earlier releases."""

import json
import subprocess
import sys

import pytest

from gpuimg import __version__
from gpuimg.cluster.nodes import meets_a_term
from gpuimg.cuda.toolkits import known_archs
from tests.cluster.conftest import CHART, IMAGE, documents, only, pod_of
from tests.lab.programs import ROOT, wait_for


def admitted_by(affinity):
    """The known chips, each with too little memory and with enough, whose nodes the affinity lets through."""
    [required] = affinity["nodeAffinity"].values()

    def is_admitted(arch, memory):
        facts = {"compute.major": arch.major, "compute.minor": arch.minor, "memory": memory}
        labels = {f"nvidia.com/gpu.{key}": str(value) for key, value in facts.items()}
        labels["nvidia.com/cuda.driver-version.major"] = "595"
        return meets_a_term({"metadata": {"name": "a", "labels": labels}}, required["nodeSelectorTerms"])

    return {(arch.plain, memory) for arch in known_archs() for memory in (19073, 19074) if is_admitted(arch, memory)}


@pytest.mark.parametrize("name", ["server", "own", "job"])
def test_its_values_give_the_same_objects(helm, stored, name):
    done = helm("template", name, values=(stored / f"chart/{name}.values.yaml").read_text())
    # The chart's version labels the objects, but must not reach a pod, which would roll.
    as_then = done.stdout.replace(f"\n    helm.sh/chart: gpuimg-{__version__}", "\n    helm.sh/chart: gpuimg-0.1.0")
    objects, then = documents(as_then), documents((stored / f"chart/{name}.yaml").read_text())
    if name != "job" and stored.name == "0.1.0":  # One replica is the default, and no longer stated.
        deployment = only(objects, "Deployment")
        assert deployment["metadata"].pop("annotations") == {"gpuimg.replicas": "unset"}
        deployment["spec"]["replicas"] = 1
    if name == "job":  # The user's own command is no longer buffered.
        pod_of(objects)["spec"]["containers"][0]["env"].remove({"name": "PYTHONUNBUFFERED", "value": "1"})
        job = only(objects, "Job")["metadata"]  # Its name follows its pod, but an upgrade keeps the Job that is there.
        del job["annotations"]["gpuimg.request"]
        assert job.pop("annotations") == {}
        job["name"] = only(then, "Job")["metadata"]["name"]
    if name == "own":  # Its affinity is shorter now, and knows MIG and GKE too.
        now, before = (admitted_by(pod_of(it)["spec"].pop("affinity")) for it in (objects, then))
        assert (now, len(now)) == (before, 14)
    assert objects == then, done.stderr


def test_its_job_is_listed_kept_by_the_same_command_and_stopped(site, deploy, cli, stored):
    site.add_dra("a", 4)
    site.create(*documents((stored / "job.yaml").read_text()))
    [name] = site.names("Job")
    site.wait_until_started("Job")
    assert [one["name"] for one in json.loads(cli("ps", "--cluster", "--json").out)["workloads"]] == [name]
    again = deploy(
        "torch", "--gpu", "auto:4", "--each", "--image", IMAGE, "--dry-run", "--json", "--", "work", "{rank}"
    )
    [planned] = json.loads(again.out)["workloads"]
    assert planned.keys() >= {"name", "image", "via", "gpus", "changes"}
    assert (planned["name"], {change["action"] for change in planned["changes"]}) == (name, {"keep"})
    assert json.loads(cli("stop", "--cluster", name, "--json").out) == {"stopped": [name]}


@pytest.fixture(scope="module", params=["d604a5e", "d256f3e"])
def release(request, tmp_path_factory):
    """A release's own source and chart."""
    folder = tmp_path_factory.mktemp("release")
    archive = subprocess.check_output(["git", "archive", request.param, "gpuimg", "helm"], cwd=ROOT)
    subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
    return folder


def uids(site, *kinds):
    return [one["metadata"]["uid"] for kind in kinds for one in site.list(kind)]


@pytest.mark.acceptance
@pytest.mark.parametrize("program", ["helm", "helm3"])
@pytest.mark.parametrize("flags", [[], ["--reuse-values"]])
def test_its_chart_upgrades_in_place_with_its_volume_and_its_count(site, release, program, flags):
    site.add_plugin("a", 4, driver="595.58.3")
    values = ("--set", "via=count")
    site.helm("install", "chat", release / "helm/gpuimg", *values, program=program)
    site.kubectl("autoscale", "deployment/chat", "--min=2", "--max=4")
    wait_for(lambda: len(site.list("Pod")) == 2, "the autoscaler")
    before, history = uids(site, "Deployment", "PersistentVolumeClaim"), site.api.watch("Deployment", site.namespace)
    site.helm("upgrade", "chat", CHART, *values, *flags, "--wait", "--timeout=60s", program=program)
    assert uids(site, "Deployment", "PersistentVolumeClaim") == before
    assert {state[0]["spec"]["replicas"] for state in history()} == {2}


@pytest.mark.acceptance
@pytest.mark.parametrize("program", ["helm", "helm3"])
def test_a_job_of_its_chart_is_not_run_again(site, release, program):
    site.add_plugin("a")
    values = ("--set", f"profile=torch,image={IMAGE},args={{exit,0}},via=count,gpuCount=2,capabilities={{9.0,11.0}}")
    site.helm("install", "job", release / "helm/gpuimg", *values, program=program)
    before = uids(site, "Job")
    site.helm("upgrade", "job", CHART, *values, program=program)
    assert uids(site, "Job") == before


@pytest.mark.acceptance
def test_what_it_deployed_is_updated_in_place(site, release, deploy):
    card, _ = site.add_dra("a")
    site.add_plugin("b", 4)
    commands = [
        ("ollama", "--gpu", card.uuid),
        ("vllm", "--gpu=auto", "--via=count"),
        ("torch", "--gpu=auto:2", "--via=count", "--archs=8.0,9.0", "--image", IMAGE, "--", "exit", "0"),
    ]
    for command in commands:
        subprocess.run([sys.executable, "-m", "gpuimg", "deploy", *command], cwd=release, check=True)
    before = uids(site, "Deployment", "Job", "PersistentVolumeClaim")
    assert ["unchanged" in deploy(*command).err for command in commands] == [True, False, True]
    assert uids(site, "Deployment", "Job", "PersistentVolumeClaim") == before
