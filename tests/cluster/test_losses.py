"""A deploy takes nothing away unless forced: another's workload, a job's work, a setting, or a rival's GPU."""

import json
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier

import pytest

from gpuimg import labels
from gpuimg.cluster import connect
from gpuimg.deploy.k8s import rivals
from gpuimg.deploy.k8s.owner import Owner
from gpuimg.deploy.k8s.reconcile import Rollout
from gpuimg.deploy.k8s.target import ClusterTarget
from gpuimg.gpus.selectors import Selector
from gpuimg.profiles import load_profile
from gpuimg.workload.options import Options
from gpuimg.workload.request import WorkloadRequest
from tests.cluster.conftest import CHART, IMAGE, only, pod_of, variables_of
from tests.lab.cluster import hardware
from tests.lab.programs import wait_for

CHAT = {"chat": {"profile": "ollama", "gpus": "none", "cluster": {"storage": "none"}}}
JOB = {"profile": "torch", "image": IMAGE, "gpus": "none", "cluster": {"storage": "none"}}
COMMAND_LINE = ("ollama", "--name=chat", "--gpu=none", "--storage=none")
TRAIN = ("torch", "--name=train", "--gpu=none", "--image", IMAGE, "--storage=none", "-d")


def write(folder, workloads=CHAT):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "gpuimg.yaml").write_text(json.dumps({"workloads": workloads}))
    return folder / "gpuimg.yaml"


def git(folder, *args):
    subprocess.run(["git", "-C", folder, *args], check=True, capture_output=True)


def checkout(folder, origin=None, *, tracked=True):
    file = write(folder / "deploy")
    git(folder, "init")
    if tracked:
        git(folder, "add", ".")
    if origin:
        git(folder, "remote", "add", "origin", origin)
    return file


def uids(site, kind):
    return [one["metadata"]["uid"] for one in site.list(kind)]


def forget(site, runner):
    """Leave a workload as an earlier release made it."""
    site.kubectl("annotate", runner, f"{labels.OWNER}-", f"{labels.REQUEST}-")


@pytest.fixture
def node(site):
    site.api.create(hardware.node(site.node("cpu")) | {"spec": {}})


@pytest.mark.parametrize("kind", ["job", "pod"])
def test_a_job_starts_only_with_a_place_for_its_results(site, node, deploy, kind):
    train = ("torch", "--name=train", "--gpu=none", f"--kind={kind}", "--image", IMAGE, "-d")
    assert "no claim for its results" in deploy(*train, "--", "hang", code=1).err
    assert site.list(kind.title()) == []

    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    about = {"name": "results", "namespace": site.namespace}
    site.api.create({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": about, "spec": claim})
    deploy(*train, "-v", "results:/out:ro", "--", "hang", code=1)
    deploy(*train, "--storage=1Gi", "--", "hang", code=1)  # That claim holds only the data folder.
    deploy(*train, "--name=kept", "-v", "results:/out", "--", "hang")
    assert "its pod" not in deploy(*train, "--name=quiet", "--storage=none", "--", "hang").err

    deploy(*train, "--force", "--", "hang")
    assert "unchanged" in deploy(*train, "--", "hang").err


def test_a_file_neither_replaces_nor_stops_anothers_workload(site, node, deploy, cli, tmp_path):
    first, second = write(tmp_path / "a"), write(tmp_path / "b", CHAT | {"more": CHAT["chat"]})
    deploy("-f", first)
    pods = uids(site, "Pod")
    for refused in (
        deploy("-f", second, code=1),
        deploy(*COMMAND_LINE, code=1),
        cli("stop", "--cluster", "-f", second),
    ):
        assert (refused.code, "chat belongs to a file a/gpuimg.yaml" in refused.err) == (1, True), refused.err
    assert (site.names("Deployment"), uids(site, "Pod")) == (["chat"], pods)
    assert tmp_path.name not in json.dumps(site.list("Deployment"))

    deploy(*COMMAND_LINE, "--force")
    assert "belongs to a command line" in deploy("-f", first, code=1).err


def test_another_checkout_of_the_file_is_the_same_owner(site, node, deploy, cli, tmp_path):
    deploy("-f", checkout(tmp_path / "ci", "https://runner:hunter2@git.example/Team/models.git"))
    assert "hunter2" not in json.dumps(site.list("Deployment"))
    fork = checkout(tmp_path / "fork", "git@git.example:other/models.git")
    assert "belongs to deploy/gpuimg.yaml of git.example/team/models" in deploy("-f", fork, code=1).err
    laptop = checkout(tmp_path / "laptop", "git@git.example:team/models.git")
    assert "unchanged" in deploy("-f", laptop).err
    assert cli("stop", "--cluster", "-f", laptop).out == "chat\n"


@pytest.mark.parametrize(
    "origin", ["ssh://git@git.example:2222/team/models", "https://me@corp:p@ss@git.example/team/models.git/?token=x"]
)
def test_a_repository_is_named_without_its_login_or_port(tmp_path, origin):
    assert Owner.of(checkout(tmp_path, origin)).repository == "git.example/team/models"


def test_files_that_only_look_alike_are_different_owners(tmp_path, monkeypatch):
    untracked = [checkout(tmp_path / name, "git@git.example:team/models", tracked=False) for name in "ab"]
    without_a_remote = [checkout(tmp_path / name) for name in "cd"]
    for files in (untracked, without_a_remote):
        assert not Owner.is_same(*map(Owner.of, files))
    here = Owner.of(untracked[0])
    monkeypatch.setattr("socket.gethostname", lambda: "another-machine")
    assert not here.is_same(Owner.of(untracked[0]))


def test_a_file_stays_the_owner_when_it_is_committed_cloned_and_pushed(tmp_path):
    file = checkout(tmp_path / "a", tracked=False)
    before = Owner.of(file)
    git(tmp_path / "a", "add", ".")
    git(tmp_path / "a", "-c", "user.name=a", "-c", "user.email=a@example.invalid", "commit", "-m", "Add it")
    git(tmp_path, "clone", "a", "clone")
    git(tmp_path / "a", "worktree", "add", "../worktree")
    assert all(before.is_same(Owner.of(tmp_path / name / "deploy/gpuimg.yaml")) for name in ("a", "clone", "worktree"))
    git(tmp_path / "a", "remote", "add", "origin", "git@git.example:team/models")
    assert before.is_same(Owner.of(file))


def test_the_home_folder_is_not_named(tmp_path, monkeypatch):
    monkeypatch.setattr(Path, "home", lambda: tmp_path / "someone")
    assert "someone" not in Owner.of(write(tmp_path / "someone")).record


def test_the_first_file_adopts_what_has_no_owner_and_its_pods_stay(site, node, deploy, tmp_path, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "hunter2")
    train = JOB | {"args": "work", "env": {"DB": "${DB_PASSWORD}"}}
    first, second = (write(tmp_path / name, CHAT | {"train": train}) for name in "ab")
    deploy("-f", first, "-d")
    for kind, runner in [("Deployment", "deployment/chat"), ("Job", "job/train")]:
        site.wait_until_started(kind)
        forget(site, runner)
    pods = uids(site, "Pod")
    assert deploy("-f", second, "-d").err.count("unchanged") == 2
    assert deploy("-f", first, code=1).err.count("belongs to a file b/gpuimg.yaml") == 2
    assert (uids(site, "Pod"), len(site.kubectl("get", "replicasets", "-o", "name").split())) == (pods, 1)
    assert "hunter2" not in json.dumps(site.list("Job") + site.list("Pod"))


@pytest.mark.parametrize("change", [("--", "other"), ("--kind=deployment", "--", "work")])
def test_a_running_job_is_replaced_only_by_force(site, node, deploy, change):
    deploy(*TRAIN, "--", "work")
    site.wait_until_started("Job")
    job = uids(site, "Job")
    assert "train is running" in deploy(*TRAIN, *change, code=1).err
    assert "unchanged" in deploy(*TRAIN, "--force", "--", "work").err
    assert uids(site, "Job") == job
    deploy(*TRAIN, "--force", *change)
    assert uids(site, "Job") != job


@pytest.mark.parametrize("command", [("work",), ("exit", "0")])
@pytest.mark.parametrize("has_record", [True, False])
def test_a_job_stays_when_gpuimg_would_write_it_differently(site, node, deploy, monkeypatch, command, has_record):
    job = (*TRAIN, "--cpus=0.5", "-e", "RATE=$1", "--", *command)
    with monkeypatch.context() as patch:
        patch.setattr("gpuimg.deploy.k8s.pod.APP", "earlier")
        deploy(*job)
    site.wait_until_started("Job")
    if not has_record:
        forget(site, "job/train")
    before = uids(site, "Job")
    assert "unchanged" in deploy(*job).err
    assert uids(site, "Job") == before


def test_a_running_job_stays_on_a_cordoned_node_and_a_bare_server_moves(site, deploy):
    first, _ = site.add_dra("a")
    job, server = (*TRAIN[:2], "--gpu=auto", *TRAIN[3:], "--", "work"), ("ollama", "--gpu=auto", "--kind=pod")
    deploy(*job)
    deploy(*server)
    site.add_dra("b")
    site.cordon("a")
    assert f"unchanged, on {first.uuid[:12]}" in deploy(*job).err
    deploy(*server)
    assert site.landed(2) == ["a", "b"]


def test_a_job_that_has_not_begun_is_replaced(site, node, deploy):
    deploy(*TRAIN, "--", "hang")
    deploy(*TRAIN, "--", "work")
    assert site.pod()["spec"]["containers"][0]["command"] == ["work"]


def test_a_workload_waits_for_the_job_that_it_depends_on(site, node, deploy, tmp_path):
    def file(code):
        prepare = JOB | {"args": f"exit {code}"}
        return write(tmp_path, {"chat": CHAT["chat"] | {"depends_on": ["prepare"]}, "prepare": prepare})

    assert "prepare failed" in deploy("-f", file(3), "-d", code=1).err
    assert site.names("Deployment") == []
    deploy("-f", file(0), "-d")
    assert site.names("Deployment") == ["chat"]


def test_a_job_is_retried_as_its_file_says(site, node, deploy, cli, template, tmp_path):
    train = JOB | {"args": "work", "restart": "on-failure:2"}
    file = write(tmp_path, {"train": train})
    deploy("-f", file, "-d")
    site.wait_until_started("Job")
    site.api.patch(site.pod(), {"status": {"phase": "Failed", "conditions": []}}, "/status")
    wait_for(lambda: len(site.list("Pod")) == 2 and " running" in cli("ps", "--cluster").out, "the second attempt")
    chart = template(cli("generate", "helm", "-f", file).out)
    for objects in (chart, site.list("Job")):
        assert only(objects, "Job")["spec"]["backoffLimit"] == 2
        assert variables_of(pod_of(objects))["PYTHONUNBUFFERED"] == "1"


@pytest.mark.parametrize("has_record", [True, False])
def test_a_command_line_drops_no_setting_even_of_a_pending_pod(site, deploy, has_record):
    chat = ("vllm", "--name=chat", "--gpu", site.add_dra("a")[0].uuid, "-d")
    settings = ["--model maker/one", "--memory 32Gi", "--cpus 9999", "-e A=1", "--storage none", "--tolerate sku"]
    settings += ["--port 80:8000", "--user 5:6", "--shm-size 1Gi", "--start-seconds 600"]
    given = [
        *" ".join(settings).split(),
        "-e",
        "DB_PASSWORD=hunter2",
        "--",
        "--enforce-eager",
        "--seed",
        "1",
        "--my-token",
        "t",
    ]
    deploy(*chat, *given)
    assert site.landed(0, of=1) == []
    if not has_record:
        forget(site, "deployment/chat")
    before = site.list("Deployment")[0]["spec"]

    said = deploy(*chat, "--", "--seed", "2", code=1).err
    dropped = said.partition("would lose: ")[2].splitlines()[0].split(", ")
    assert sorted(dropped) == sorted([*settings, "-e DB_PASSWORD", "-- --enforce-eager", "-- --my-token ***"])
    assert "--force" in said
    assert site.list("Deployment")[0]["spec"] == before
    deploy(*chat, *(word.replace("maker/one", "maker/two") for word in given))
    assert "hunter2" not in json.dumps([said, site.list("Deployment")])
    deploy(*chat, "--force")
    assert "unchanged" in deploy(*chat).err


@pytest.mark.parametrize("has_record", [True, False])
def test_what_stays_anyway_is_not_dropped(site, deploy, has_record):
    chat = ("ollama", "--gpu", site.add_dra("a")[0].uuid, "-d")
    deploy(*chat, "--model=small", "--via=dra", "--cpus=1", "--storage=1Gi", "--storage-class=lab", "--replicas=1")
    if not has_record:
        forget(site, "deployment/ollama")
    assert "would lose: --model small\n" in deploy(*chat, code=1).err
    deploy(*chat, "--model=large")


def test_a_file_is_the_whole_truth(site, node, deploy, tmp_path):
    deploy("-f", write(tmp_path, {"chat": CHAT["chat"] | {"env": {"A": "1"}}}))
    deploy("-f", write(tmp_path))
    assert "A" not in variables_of(site.list("Deployment")[0]["spec"]["template"])


@pytest.fixture
def race(site, deploy, monkeypatch):
    """Have a rival deploy between this command's choice of a GPU and its use of it."""
    carry_out = Rollout.carry_out

    def arrange(*rival):
        def after_the_rival(rollout):
            monkeypatch.setattr(Rollout, "carry_out", carry_out)
            deploy(*rival)
            carry_out(rollout)

        monkeypatch.setattr(Rollout, "carry_out", after_the_rival)

    monkeypatch.setattr(rivals, "RIVAL_SECONDS", 1)
    return arrange


def pinned(site):
    runners = site.list("Deployment") + site.list("Job")
    return {one["metadata"]["name"]: one["metadata"]["annotations"][labels.GPUS] for one in runners}


@pytest.mark.parametrize(
    ("add", "loser"),
    [
        ("add_dra", ("ollama",)),
        ("add_dra", ("torch", "--image", IMAGE, "--storage=none", "--", "work")),
        ("add_hami", ("ollama",)),  # By its name it is the first in line, and the rival has long gone on.
    ],
)
def test_the_loser_of_a_gpu_picks_again(site, deploy, race, add, loser):
    first, second = getattr(site, add)("a")
    race("ollama", "--gpu=auto", "--name=winner")
    assert "Picking again" in deploy("--gpu=auto", "--name=loser", "-d", *loser).err
    assert pinned(site) == {"winner": first.uuid, "loser": second.uuid}
    assert site.landed(2) == ["a", "a"]


def test_a_deployment_that_loses_its_new_gpus_is_updated_in_place(site, deploy, race):
    cards = site.add_hami("a")
    deploy("ollama", "--gpu=none", "--name=loser", "-d")
    before = uids(site, "Deployment")
    race("ollama", "--gpu=auto", "--name=winner")
    deploy("ollama", "--gpu=auto", "--name=loser")
    assert (pinned(site)["loser"], uids(site, "Deployment")[:1]) == (cards[1].uuid, before)


def test_the_loser_of_the_last_gpu_fails_and_leaves_no_pod(site, deploy, race):
    site.add_dra("a", 1)
    race("ollama", "--gpu=auto", "--name=winner")
    assert "No suitable GPU is free" in deploy("ollama", "--gpu=auto", "--name=loser", code=1).err
    assert site.names("Deployment", "Service") == ["winner", "winner"]


def test_deploys_at_once_each_get_a_gpu(site):
    cards = site.add_dra("a", 3)
    together = Barrier(len(cards))

    def deploy(name):
        target = ClusterTarget(connect(), print, print, timeout=60)
        with target.prepare(
            WorkloadRequest(load_profile("ollama"), Selector.parse("auto"), Options(name=name))
        ) as plan:
            together.wait(60)
            target.start(plan)

    with ThreadPoolExecutor(len(cards)) as pool:
        list(pool.map(deploy, ["one", "two", "three"]))
    assert sorted(pinned(site).values()) == sorted(card.uuid for card in cards)


@pytest.mark.parametrize("program", ["helm", "helm3"])
def test_only_other_values_replace_the_charts_job_and_a_running_one_only_on_request(site, tmp_path, program):
    site.add_dra("a")
    earlier = shutil.copytree(CHART, tmp_path / "gpuimg")
    for name, old, new in [("_pod.tpl", "ServiceLinks: false", "ServiceLinks: true"), ("_gpus.tpl", '" " $', '"+" $')]:
        file = earlier / "templates" / name
        file.write_text(file.read_text().replace(old, new))
    values = ("--set", f"profile=torch,image={IMAGE},args={{work}},gpuCount=1,capabilities={{8.0}}")
    site.helm("install", "job", earlier, *values, program=program)
    site.wait_until_started("Job")
    before = uids(site, "Job"), uids(site, "ResourceClaimTemplate")
    for _ in range(2):
        site.helm("upgrade", "job", CHART, *values, program=program)
        assert uids(site, "Job") == before[0]
        assert set(before[1]) < set(uids(site, "ResourceClaimTemplate"))

    changed = ("upgrade", "job", CHART, *values, "--set", "env.RATE=2")
    assert "replaceRunningJob=true" in site.cluster.run(program, *changed, "-n", site.namespace).stderr
    assert uids(site, "Job") == before[0]
    site.helm(*changed, "--set", "replaceRunningJob=true", program=program)
    assert variables_of(site.list("Job")[0]["spec"]["template"])["RATE"] == "2"


def test_a_workload_that_has_left_its_file_is_named(site, deploy, tmp_path):
    site.add_plugin("a", 4)
    file, entry = tmp_path / "gpuimg.yaml", "{profile: ollama, gpus: auto}"
    deploy("ollama", "--gpu=auto", "--name=typed", "-d")
    file.write_text(f"workloads: {{stays: {entry}, leaves: {entry}}}")
    assert "no longer" not in deploy("-f", file, "-d").err
    file.write_text(f"workloads: {{stays: {entry}}}")
    [line] = [line for line in deploy("-f", file, "-d").err.splitlines() if "no longer" in line]
    assert line.endswith(f"gpuimg stop --cluster -n {site.namespace} leaves")
    assert site.names("Deployment") == ["leaves", "stays", "typed"]
