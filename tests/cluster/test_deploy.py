"""`gpuimg deploy` against a real API server, controllers and scheduler."""

import base64
import json
import signal
import subprocess
import sys

import pytest

from gpuimg.deploy.k8s import wait
from tests.cluster.conftest import IMAGE, UUID, cdi_names, variables_of
from tests.lab.cluster import hardware
from tests.lab.cluster.hardware import Card
from tests.lab.programs import wait_for

KINDS = ("Deployment", "Job", "Pod", "Service", "PersistentVolumeClaim", "ResourceClaimTemplate", "Secret")
P40 = {"product": "Tesla P40", "arch": "6.1", "memory_mib": 24576}


def torch(*command):
    return ("torch", "--image", IMAGE, "--storage=none", "--", *command)


def changes(result):
    return {one["object"]: one["action"] for one in json.loads(result.out)["workloads"][0]["changes"]}


@pytest.mark.parametrize("chosen", [[2], [3, 1], [4]], ids=["one", "two", "mig"])
def test_the_scheduler_allocates_exactly_the_named_devices(site, deploy, chosen):
    site.add_dra("a")
    cards = site.add_dra("b", 4, more=site.cards("b", 2, parent=UUID))
    uuids = [cards[number].uuid for number in chosen]
    result = deploy("--gpu", ",".join(uuid[:10].lower() for uuid in uuids), "ollama")
    assert site.allocated() == uuids
    assert result.out.splitlines()[1].split()[:5] == ["ollama", "ollama", "Deployment", "ready", site.node("b")]


def test_a_device_without_a_uuid_does_not_abort_the_allocation(site, deploy):
    on_demand, wanted = site.cards("a", 2, parent=UUID)
    devices = hardware.resource_slice(site.node("a"), [on_demand, wanted])
    del devices["spec"]["devices"][0]["attributes"]["uuid"]
    site.api.create(hardware.node(site.node("a")), devices)
    deploy("--gpu", wanted.uuid, "ollama")
    assert site.allocated() == [wanted.uuid]


def test_no_such_gpu_a_held_one_and_two_nodes_are_told_apart(site, deploy):
    held, free = site.add_dra("a")
    elsewhere, _ = site.add_dra("b")
    deploy("--gpu", held.uuid, "ollama", "--name", "first")
    holder, before = site.pod()["metadata"]["name"], site.names(*KINDS)

    unknown = deploy("--gpu", UUID, "vllm", code=2).err
    assert "No GPU matches" in unknown
    assert free.uuid in unknown
    assert f"is held by pod {site.namespace}/{holder}" in deploy("--gpu", held.uuid, "vllm", code=1).err
    apart = deploy("--gpu", f"{free.uuid},{elsewhere.uuid}", "vllm", code=2).err
    assert f"different nodes ({site.node('a')}, {site.node('b')})" in apart
    assert site.names(*KINDS) == before


def test_a_forced_second_claim_is_explained_while_it_waits(site, deploy, cli, monkeypatch):
    monkeypatch.setattr(wait, "STUCK_SECONDS", 2)
    card, _ = site.add_dra("a")
    deploy("--gpu", card.uuid, "ollama", "--name", "first")
    said = cli("deploy", "--gpu", card.uuid, "ollama", "--force", "--storage=none").err
    assert "cannot allocate all claims" in said
    assert f"error: {card.uuid[:12]} (NVIDIA A100-SXM4-80GB, on {site.node('a')}) is held by pod" in said
    assert "unchanged" in deploy("--gpu", card.uuid, "ollama", "--name", "first").err


def test_deploying_again_changes_nothing(site, deploy, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_secret")
    site.add_dra("a", 3)
    deploy("--gpu", "auto:2", "vllm", "--cpus", "0.5")
    pod, held = site.pod()["metadata"]["uid"], site.allocated()
    site.add_dra("better", product="NVIDIA H100", arch="9.0")
    again = deploy("--gpu", "auto:2", "vllm", "--cpus", "0.5", "--json")
    assert set(changes(again).values()) == {"keep"}
    assert (site.pod()["metadata"]["uid"], site.allocated()) == (pod, held)


def test_a_workload_moves_to_another_gpu_and_route(site, deploy):
    first, second = site.add_dra("a")
    shared, _ = site.add_hami("h")
    deploy("--gpu", first.uuid, "vllm")
    deploy("--gpu", second.uuid, "vllm")
    wait_for(lambda: site.allocated() == [second.uuid], "the old claim to go")

    assert "via hami" in deploy("--gpu", shared.uuid[:12], "vllm").err
    pod = site.pod()
    assert pod["metadata"]["annotations"]["nvidia.com/use-gpuuuid"] == shared.uuid
    assert "resourceClaims" not in pod["spec"]

    assert "scheduler does not know" in deploy("--gpu", first.uuid, "--via", "runtime", "vllm").err
    pod = site.pod()
    assert pod["spec"]["nodeName"] == site.node("a")
    assert variables_of(pod)["NVIDIA_VISIBLE_DEVICES"] == cdi_names(first.uuid)
    assert "limits" not in pod["spec"]["containers"][0]["resources"]
    assert "is held by" in deploy("--gpu", first.uuid, "ollama", code=1).err


def test_what_kubectl_applied_from_generate_leaves_no_field_behind(site, deploy, cli):
    card, _ = site.add_plugin("a")
    manifest = cli("generate", "k8s", "ollama", "--gpu", "auto", "--via", "count").out
    site.cluster.kubectl("apply", "-n", site.namespace, "-f", "-", input=manifest)
    deploy("--gpu", card.uuid, "--via", "runtime", "--node", site.node("a"), "ollama")
    assert "limits" not in site.pod()["spec"]["containers"][0]["resources"]


def test_without_dra_or_hami_it_stops_and_explains_the_other_routes(site, deploy, tmp_path):
    _, card = site.add_plugin("a")
    said = deploy("--gpu", card.uuid, "vllm", code=1).err
    assert "--via runtime" in said
    assert "--via count" in said
    assert "--node" in deploy("--gpu", card.uuid, "--via", "runtime", "vllm", code=2).err

    saved = tmp_path / f"{site.node('a')}.txt"
    saved.write_text(f"GPU 1: {card.product} (UUID: {card.uuid})\n")
    deploy("--gpu", "1", "--inventory", saved, "--via", "runtime", "vllm")
    assert variables_of(site.pod())["NVIDIA_VISIBLE_DEVICES"] == cdi_names(card.uuid)


def test_an_index_is_refused_until_its_node_is_named(site, deploy):
    site.add_dra("without-indices")
    _, card = site.add_hami("h")
    for selector in ("1", "all"):
        assert "--node" in deploy("--gpu", selector, "ollama", code=2).err
    assert card.uuid[:12] in deploy("--gpu", "1", "--node", site.node("h"), "ollama", "--dry-run").out


def test_count_lands_only_where_the_image_has_kernels(site, deploy):
    site.add_plugin("old", 8, **P40)
    site.add_plugin("small", 8, arch="8.6", memory_mib=8192)
    site.add_plugin("right", 2, arch="8.9")
    deploy("--gpu", "auto:2", "--via", "count", "--min-memory", "20GB", "vllm")
    assert site.pod()["spec"]["nodeName"] == site.node("right")


def test_count_warns_where_no_node_has_the_labels(site, deploy):
    site.api.create(hardware.node(site.node("a"), capacity={"nvidia.com/gpu": "1"}))
    assert "--any-arch" in deploy("--gpu", "auto", "--via", "count", "vllm", "--dry-run").err
    assert "--any-arch" not in deploy("--gpu", "auto", "--via", "count", "vllm", "--any-arch").err


def test_auto_passes_over_unsuitable_cordoned_and_promised_gpus(site, deploy):
    site.add_dra("old", **P40)
    site.add_dra("cordoned", product="NVIDIA H100", arch="9.0")
    site.api.patch(hardware.node(site.node("cordoned")), {"spec": {"unschedulable": True}})
    cards = site.add_dra("a")
    for name in ("one", "two"):
        deploy("--gpu", "auto", "vllm", "--name", name)
    assert sorted(site.allocated()) == sorted(card.uuid for card in cards)
    assert "No suitable GPU is free" in deploy("--gpu", "auto", "vllm", code=1).err


@pytest.mark.parametrize(
    ("traits", "patch", "part", "said"),
    [
        (P40, {}, "", "has kernels only for"),
        ({"driver": "470.57.2"}, {}, "", "needs driver"),
        ({}, {"spec": {"unschedulable": True}}, "", "cordoned"),
        ({}, {"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}}, "/status", "is not ready"),
    ],
)
def test_a_certain_failure_stops_before_anything_is_made(site, deploy, traits, patch, part, said):
    card, _ = site.add_dra("a", **traits)
    site.api.patch(hardware.node(site.node("a")), {"metadata": {}} | patch, part)
    assert said in deploy("--gpu", card.uuid, "vllm", code=1).err
    assert not site.names(*KINDS)


@pytest.mark.parametrize(
    ("args", "code", "said"),
    [
        (["--user", "0:0"], 1, "violates PodSecurity"),
        (["--runtime-class", "absent"], 1, 'RuntimeClass "absent" not found'),
        (["-v", "weights:/weights"], 1, "no PersistentVolumeClaim weights"),
        (["-e", "UNSET_TOKEN"], 2, "UNSET_TOKEN has no value"),
        (["-n", "absent"], 1, "kubectl create namespace absent"),
        (["--via", "hami"], 1, "is offered by HAMi"),
    ],
)
def test_what_the_cluster_would_refuse_is_found_first(site, deploy, args, code, said):
    card, _ = site.add_dra("a")
    assert said in deploy("--gpu", card.uuid, "ollama", *args, code=code).err
    assert not site.names(*KINDS)


@pytest.mark.parametrize("workload", [("ollama",), torch("exit", "0")])
def test_a_forced_pod_that_is_refused_ends_the_wait(site, deploy, workload):
    said = deploy("--gpu", "none", "--user", "0:0", "--force", *workload, code=1).err
    assert "makes no pod" in said


def test_it_never_takes_over_an_object_that_is_not_its_own(site, deploy, cli):
    [theirs] = site.create(
        {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "ollama"}, "spec": {"ports": [{"port": 1}]}}
    )
    assert "not this workload's" in deploy("--gpu", "none", "ollama", "--force", code=1).err
    assert cli("stop", "--cluster", "ollama").code == 2
    assert site.list("Service") == [theirs]
    assert site.names(*KINDS) == ["ollama"]


def test_a_dry_run_says_what_would_change(site, deploy):
    card, other = site.add_dra("a")
    assert set(changes(deploy("--gpu", card.uuid, "vllm", "--dry-run", "--json")).values()) == {"create"}
    assert not site.names(*KINDS)
    deploy("--gpu", card.uuid, "vllm")
    planned = changes(deploy("--gpu", other.uuid, "vllm", "--dry-run", "--json"))
    assert sorted(planned.values()) == ["create", "keep", "keep", "update"]
    assert site.allocated() == [card.uuid]


def test_a_file_deploys_swaps_and_stops_its_workloads(site, deploy, cli, tmp_path):
    first, second = site.add_dra("a")
    file = tmp_path / "gpuimg.yaml"

    def write(chat, small):
        workloads = {"chat": {"profile": "vllm", "gpus": [chat]}, "small": {"profile": "ollama", "gpus": [small]}}
        file.write_text(json.dumps({"workloads": workloads}))

    for chat, small, wanted in [("auto", first.uuid, [second, first]), (first.uuid, second.uuid, [first, second])]:
        write(chat, small)
        shown = json.loads(deploy("-f", file, "--json").out)["workloads"]
        assert [(one["state"], one["gpus"]) for one in shown] == [("ready", [card.uuid]) for card in wanted]
    write(first.uuid, first.uuid[:12])
    assert "is chat's too" in deploy("-f", file, code=2).err
    assert cli("stop", "--cluster", "-f", file).out.split() == ["chat", "small"]
    assert site.names(*KINDS) == ["chat-data", "small-data"]


def test_secrets_reach_only_the_secret_and_survive_a_deploy_without_them(site, deploy, monkeypatch):
    card, _ = site.add_dra("a")
    monkeypatch.setenv("HF_TOKEN", "first-secret")
    result = deploy("--gpu", card.uuid, "vllm", "-e", "VLLM_API_KEY=second-secret", "--json")
    assert "storing HF_TOKEN and VLLM_API_KEY" in result.err
    pod = site.pod()
    assert "-secret" not in json.dumps([pod, site.list("Deployment"), result.out, result.err]).replace("-secrets", "")

    monkeypatch.setenv("HF_TOKEN", "rotated")
    deploy("--gpu", card.uuid, "vllm")
    [secret] = site.list("Secret")
    held = {key: base64.b64decode(value) for key, value in secret["data"].items()}
    assert held == {"HF_TOKEN": b"rotated", "VLLM_API_KEY": b"second-secret"}
    assert site.pod()["metadata"]["uid"] != pod["metadata"]["uid"]
    monkeypatch.delenv("HF_TOKEN")
    assert "unchanged" in deploy("--gpu", card.uuid, "vllm").err


def test_stop_frees_the_gpu_and_keeps_the_volume(site, deploy, cli):
    card, _ = site.add_dra("a")
    deploy("--gpu", card.uuid, "vllm", "--name", "chat", "-e", "HF_TOKEN=x")
    [listed] = json.loads(cli("ps", "--cluster", "--json").out)["workloads"]
    assert (listed["name"], listed["gpus"], listed["nodes"]) == ("chat", [card.uuid], [site.node("a")])
    assert "There are: chat" in cli("stop", "--cluster", "chat", "typo").err
    [volume] = site.list("PersistentVolumeClaim")

    assert "chat-data" in cli("stop", "--cluster", "chat").err
    assert site.names(*KINDS) == ["chat-data"]
    assert "stays as it is" in deploy("--gpu", card.uuid, "vllm", "--name", "chat", "--storage", "1Gi").err
    assert site.list("PersistentVolumeClaim") == [volume]


def test_a_job_runs_once_and_a_failed_one_again(site, deploy):
    card, _ = site.add_dra("a")
    assert "finished" in deploy("--gpu", card.uuid, *torch("exit", "0")).out
    assert "unchanged" in deploy("--gpu", card.uuid, *torch("exit", "0")).err
    assert "ended with code 3" in deploy("--gpu", card.uuid, *torch("exit", "3"), code=1).err
    before = {job["metadata"]["uid"] for job in site.list("Job")}
    deploy("--gpu", card.uuid, *torch("exit", "3"), code=1)
    after = {job["metadata"]["uid"] for job in site.list("Job")}
    assert (len(after), len(before & after)) == (2, 1)


def test_the_kind_can_change(site, deploy):
    card, other = site.add_dra("a")
    for gpu, kind in [(card, "deployment"), (card, "pod"), (other, "pod")]:
        deploy("--gpu", gpu.uuid, "ollama", "--kind", kind)
    assert site.names("Deployment", "Pod") == ["ollama"]
    wait_for(lambda: site.allocated() == [other.uuid], "the old claim to go")


def test_each_gives_every_pod_of_an_indexed_job_a_suitable_gpu_of_its_own(site, deploy):
    site.add_dra("old", 4, **P40)
    site.add_dra("small", 4, memory_mib=8192)
    cards = [*site.add_dra("a"), *site.add_dra("b", 1, arch="8.6")]
    needs = ("--archs", "8.0", "--min-memory", "40GB")
    deploy("--gpu", "auto:3", "--kind", "job", "--each", "-d", *needs, *torch("work", "{rank}/{count}", "{other}"))
    wait_for(lambda: len(site.allocated()) == 3, "three allocations")
    assert sorted(site.allocated()) == sorted(card.uuid for card in cards)
    assert site.list("Pod")[0]["spec"]["containers"][0]["command"] == ["work", "$(GPUIMG_RANK)/3", "{other}"]


def test_each_queues_for_gpus_and_fails_if_any_job_does(site, deploy):
    site.add_dra("a", 1)
    said = deploy("--gpu", "auto:3", "--each", *torch("exit", "{rank}"), code=1).err
    assert "failed in 2 of 3 jobs, first in rank 1" in said
    assert "cannot allocate" not in said


def test_a_job_is_not_finished_while_a_quota_holds_back_some_of_its_pods(site, deploy, cli):
    site.add_dra("a")
    site.kubectl("create", "quota", "one-pod", "--hard=count/pods=1")
    wait_for(lambda: site.list("ResourceQuota")[0]["status"].get("used"), "the quota to count")
    args = ("--gpu", "auto:2", "--each", *torch("exit", "0"))
    deploy("-d", *args)
    site.wait_until_started("Job")
    assert "finished" not in cli("ps", "--cluster").out
    said = deploy("--timeout=2", *args, code=1).err
    assert "is not done after" in said
    assert said.count("exceeded quota: one-pod") == 1
    assert "pending" in cli("ps", "--cluster").out


def test_a_start_that_takes_too_long_ends_the_wait(site, deploy):
    card, _ = site.add_dra("a")
    said = deploy("--gpu", card.uuid, "--timeout=2", *torch("hang"), code=1).err
    assert "is not done after" in said
    assert "gpuimg stop" in said


def test_a_profile_without_an_official_image_asks_for_a_pushed_one(cli):
    result = cli("deploy", "--gpu", Card.named("any").uuid, "comfyui")
    assert result.code == 2
    assert "gpuimg build" in result.err


def test_ctrl_c_ends_the_wait_and_not_the_workload(site):
    command = [sys.executable, "-m", "gpuimg", "deploy", "--gpu", site.add_dra("a")[0].uuid, *torch("hang")]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if "starting on" in line)
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.stderr.read()
    assert (process.returncode, len(site.list("Job"))) == (128 + signal.SIGINT, 1)


def test_an_evicted_pod_beside_its_replacement_is_no_failure(site, deploy, cli):
    deploy("--gpu", site.add_dra("a")[0].uuid, "ollama", "--storage=none")
    site.api.patch(site.pod(), {"status": {"phase": "Failed", "reason": "Evicted", "conditions": []}}, "/status")
    wait_for(lambda: " ready " in cli("ps", "--cluster").out, "the replacement")
    assert len(site.list("Pod")) == 2
