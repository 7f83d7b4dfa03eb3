"""Where the scheduler chooses, on nodes of mixed drivers, MIG layouts and labels, no pod gets one that fails it."""

import json

import pytest

from tests.cluster.conftest import CHART, IMAGE, UUID, documents, pod_of
from tests.cluster.test_drivers import FOR_575, FOR_580, FOR_595, image_of
from tests.cluster.test_large_models import SMALL, _configs_in_the_cache  # noqa: F401
from tests.lab.cluster import hardware

MANY = ("--storage=none", "--force", "-d")


@pytest.fixture
def fleet(site):
    """Ten GPUs and MIG devices that run vLLM's image for CUDA 13.0, among some that do not."""
    site.add_plugin("new", 2, driver="595.58.3")
    site.add_plugin("recent", 2)
    site.add_plugin("old-driver", 2, driver="535.54.3")
    site.add_plugin("old-card", 2, arch="6.1")
    site.add_plugin("mixed", 0, layout={"mig": {"3g.40gb": 1, "1g.10gb": 4}})
    site.add_plugin("mixed-old", 0, driver="535.54.3", layout={"mig": {"3g.40gb": 2}})
    site.add_plugin("single", 1, layout={"mig": {"2g.20gb": 2}, "strategy": "single"})
    site.add_gke("gke-l4", "nvidia-l4", 2, driver="580.126.20")
    site.add_gke("gke-p4", "nvidia-tesla-p4", 2)
    site.add_gke("gke-mig", "nvidia-a100-80gb", 2, mig="2g.20gb", driver="580.126.20")
    return site


@pytest.mark.parametrize("way", ["deploy", "generate", "chart"])
@pytest.mark.parametrize(
    ("count", "nodes"),
    [(1, 2 * ["gke-l4", "gke-mig", "new", "recent", "single"]), (2, ["gke-l4", "new", "recent"])],
)
def test_more_pods_than_fit_land_only_where_they_can_run(fleet, deploy, generate, way, count, nodes):
    args = ("vllm", f"--gpu=auto:{count}", "--via=count", "--replicas=14", "--storage=none")
    if way == "deploy":
        deploy(*args, "--image", FOR_580, *MANY)
    elif way == "generate":
        fleet.create(*generate(*args))
    else:
        fleet.helm(
            "install", "chat", CHART, "--set", f"via=count,gpuCount={count},replicas=14,persistence.enabled=false"
        )
    # By itself, deploy would rather run on an old driver than not at all. This image cannot.
    assert fleet.landed(len(nodes), of=14) == sorted(nodes)


def test_what_labels_cannot_tell_is_avoided_by_pool_or_name(site, deploy, cli, template):
    site.add_gke("right", "nvidia-l4", driver="580.126.20")
    site.add_gke("old", "nvidia-l4", driver="535.230.02", pool="old")
    site.add_plugin("arm", 1, arch="7.5", layout={"cpu": "arm64"})
    args = ("vllm", "--gpu=auto", "--name=demo", "--storage=none")
    assert f"{FOR_580} on 1 of the GPUs via count" in deploy(*args).err
    chart = template(cli("generate", "helm", "--cluster", *args).out)
    assert pod_of(chart)["spec"]["affinity"] == pod_of(site.list("Deployment"))["spec"]["affinity"]
    site.add_gke("later", "nvidia-l4", driver="535.230.02", pool="old")
    site.kubectl("scale", "deployment/demo", "--replicas=4")
    assert site.landed(1, of=4) == ["right"]


def test_an_old_driver_gets_the_oldest_image_and_a_warning(site, deploy):
    site.add_plugin("a", driver="535.54.3")
    assert "needs driver 575" in deploy("vllm", "--gpu=auto").err
    assert image_of(site.list("Deployment")) == FOR_575
    assert "cannot run it" in deploy("vllm", "--gpu=auto", "--image", FOR_595, code=1).err


def test_a_node_that_does_not_state_its_driver_is_named(site, deploy):
    args = ("vllm", "--gpu=auto", "--image", FOR_595, "--dry-run")
    site.add_gke("stated", "nvidia-l4", driver="595.58.3")
    assert "not known" not in deploy(*args).err
    site.add_gke("silent", "nvidia-l4")
    assert f"The driver of {site.node('silent')} is not known, and {FOR_595} needs 595" in deploy(*args).err


def test_the_official_image_names_such_a_node_too(site, deploy):
    site.add_plugin("stated", driver="595.58.3")
    site.add_gke("silent", "nvidia-l4")
    said = deploy("vllm", "--gpu=auto", "--dry-run").err
    assert f"The driver of {site.node('silent')} is not known, so it gets {FOR_580}" in said


def test_an_image_that_cannot_be_read_is_not_taken_to_suit_every_driver(site, deploy):
    site.add_plugin("new")
    site.add_plugin("old", driver="535.54.3")
    said = deploy("torch", "--gpu=auto", "--image", IMAGE, "--archs=8.0", "--dry-run").err
    assert f"which driver {IMAGE} needs, and the pod may get a driver as old as 535.54.3" in said


def test_a_mistyped_node_is_not_blamed_on_the_routes(site, deploy):
    site.add_plugin("a")
    assert "The cluster has no node nope." in deploy("vllm", "--gpu=auto", "--node=nope", code=1).err


def test_a_claim_asks_for_the_driver(site, generate):
    site.add_dra("old", driver="575.57.8")
    site.add_dra("new", 1)
    site.create(*generate("vllm", "--gpu=auto", "--replicas=3", "--storage=none"))
    assert site.landed(1, of=3) == ["new"]


def test_a_model_is_kept_off_the_gpus_that_are_too_small(site, deploy):
    site.add_gke("t4", "nvidia-tesla-t4", 2)
    assert "will probably not fit" in deploy(*SMALL, "--gpu=auto", "--dry-run").err
    site.add_gke("l4", "nvidia-l4")
    assert f"kept off {site.node('t4')}" in deploy(*SMALL, "--gpu=auto", "--storage=none").err
    site.add_gke("later", "nvidia-tesla-t4", 2)
    site.kubectl("scale", "deployment/demo", "--replicas=3")
    assert site.landed(1, of=3) == ["l4"]


@pytest.mark.parametrize(
    ("args", "said"),
    [
        (["--gpu=auto:4"], "is one of only 2 there"),
        (["--gpu=auto", "--replicas=30", "--storage=none"], "each of 30 replicas"),
        (["--mig=7g.80gb"], "is not a MIG 7g.80gb"),
    ],
)
def test_too_few_gpus_stop_it(fleet, deploy, args, said):
    assert said in deploy("vllm", *args, code=1).err
    assert not fleet.names("Deployment")


def test_a_taint_and_taken_gpus_are_named(site, deploy):
    site.add_plugin("a", 1)
    site.api.patch(hardware.node(site.node("a")), {"spec": {"taints": [{"key": "sku", "effect": "NoSchedule"}]}})
    assert "needs --tolerate sku" in deploy("ollama", "--gpu=auto", code=1).err
    assert "will wait" not in deploy("ollama", "--gpu=auto", "--tolerate=sku").err
    assert "will wait" in deploy("vllm", "--gpu=auto", "--tolerate=sku", "--dry-run").err


@pytest.mark.parametrize(("profile", "nodes"), [("3g.40gb", ["mixed"]), ("2g.20gb", 2 * ["gke-mig", "single"])])
@pytest.mark.parametrize("way", ["deploy", "chart"])
def test_mig_takes_any_such_device_however_the_plugin_offers_it(fleet, deploy, cli, template, way, profile, nodes):
    args = ("vllm", "--mig", profile, "--image", FOR_580, "--replicas=6", "--storage=none")
    if way == "deploy":
        deploy(*args, *MANY)
    else:
        fleet.create(*template(cli("generate", "helm", "--cluster", *args).out))
    assert fleet.landed(len(nodes), of=6) == sorted(nodes)


def test_mig_through_dra(site, deploy):
    [wanted] = site.cards("a", parent=UUID, profile="3g.40gb")
    site.add_dra("a", more=[*site.cards("a", parent=UUID), wanted])
    deploy("ollama", "--mig=3g.40gb")
    assert site.allocated() == [wanted.uuid]


def test_a_job_that_has_run_is_kept_when_the_nodes_change(site, deploy):
    job = ("torch", "--image", IMAGE, "--gpu=auto:2", "--storage=none", "--", "exit", "0")
    site.add_plugin("a")
    deploy(*job)
    site.add_plugin("sliced", layout={"shares": 4})
    unlabelled = {"nvidia.com/gpu.sharing-strategy": None}  # as before the device plugin 0.15
    site.api.patch(hardware.node(site.node("sliced")), {"metadata": {"labels": unlabelled}})
    assert "unchanged" in deploy(*job).err
    assert site.node("sliced") in deploy("--dry-run", "--name", *site.names("Job"), *job, "1").out


def test_the_saved_list_serves_a_build_a_report_and_generate(site, cli, tmp_path):
    site.add_plugin("a", arch="8.6", driver="595.58.3")
    site.add_gke("b", "nvidia-l4", driver="595.58.3")
    saved = tmp_path / "cluster.json"
    saved.write_text(cli("gpus", "--cluster", "--json").out)
    assert "8.6;8.9" in cli("render", "--archs=native", "--inventory", saved).out
    report = cli("inspect", "/bin/sh", "--gpu=all", "--inventory", saved, "--json")
    assert json.dumps(json.loads(report.out)).count('"8.6"') > 0, report.err
    generated = cli("generate", "k8s", "vllm", "--gpu=auto", "--inventory", saved)
    assert image_of(documents(generated.out)) == FOR_595
    site.create(*documents(generated.out))
    assert site.landed(1) in (["a"], ["b"])
