"""One job on several nodes. The controllers make its pods and their addresses; processes stand in for containers."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.cluster.conftest import CHART, IMAGE
from tests.lab.programs import need_root, wait_for

ALL_REDUCE = """
import torch, torch.distributed as dist
dist.init_process_group("gloo")
total = torch.tensor([10.0 ** dist.get_rank()])
dist.all_reduce(total)
print(f"rank {dist.get_rank()} of {dist.get_world_size()}: {total.item():.0f}")
dist.destroy_process_group()
"""


def job(*command):
    return ("torch", "--image", IMAGE, "--nodes=2", "--name=train", "--storage=none", "--", *command)


def environment_of(pod):
    """The container's variables, as the kubelet works them out."""
    found = {}
    for variable in pod["spec"]["containers"][0]["env"]:
        path = variable.get("valueFrom", {}).get("fieldRef", {}).get("fieldPath")
        if path == "status.podIP":
            found[variable["name"]] = pod["status"]["podIP"]
        elif path:
            part, key = re.fullmatch(r"metadata\.(\w+)\['(.+)'\]", path).groups()
            found[variable["name"]] = pod["metadata"][part][key]
        elif "value" in variable:
            found[variable["name"]] = expanded(variable["value"], found)
    return found


def expanded(text, variables):
    return re.sub(r"\$\((\w+)\)", lambda name: variables[name[1]], text)


def hosts_of(site, pods):
    """Give the pods addresses, and return the names that the cluster's DNS would serve for them."""
    for number, pod in enumerate(pods, 1):
        site.api.patch(
            pod, {"status": {"podIP": f"10.9.0.{number}", "podIPs": [{"ip": f"10.9.0.{number}"}]}}, "/status"
        )

    def records():
        lines = [
            f"{end['addresses'][0]} {end['hostname']}.{one['metadata']['ownerReferences'][0]['name']} {end['hostname']}"
            for one in site.list("EndpointSlice")
            for end in one["endpoints"] or ()
            if "hostname" in end
        ]
        return lines if len(lines) == len(pods) else None

    return "\n".join(["127.0.0.1 localhost", *wait_for(records, "the endpoints"), ""])


@pytest.mark.parametrize("way", ["deploy", pytest.param("chart", marks=pytest.mark.acceptance)])
def test_two_ranks_complete_an_all_reduce(site, deploy, tmp_path, way):
    need_root()
    site.add_plugin("a")
    site.add_plugin("b")
    if way == "deploy":
        deploy("--gpu=auto", "-d", *job("torchrun", "train.py"))
    else:
        values = f"profile=torch,image={IMAGE},via=count,nodes=2,args={{torchrun,train.py}}"
        site.helm("install", "train", CHART, "--set", values)
    assert site.landed(2) == ["a", "b"]
    pods = site.list("Pod")
    (tmp_path / "train.py").write_text(ALL_REDUCE)
    (tmp_path / "hosts").write_text(hosts_of(site, pods))

    script = ["ip link set lo up", *(f"ip addr add 10.9.0.{n} dev lo" for n in (1, 2)), "mount --bind hosts /etc/hosts"]
    for pod in pods:
        variables = [f"{name}={value}" for name, value in environment_of(pod).items()]
        command = shlex.join(["env", *variables, *pod["spec"]["containers"][0]["command"]])
        named = f"busybox hostname {pod['spec']['hostname']} && {command}"
        script.append(f"unshare --uts sh -c {shlex.quote(named)} &")
    path = os.pathsep.join([str(Path(sys.executable).parent), site.cluster.env["PATH"]])
    private = ["unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
    command = [*private, "sh", "-ec", "\n".join([*script, "wait"])]
    done = subprocess.run(
        command, cwd=tmp_path, env={"PATH": path}, capture_output=True, text=True, timeout=240, check=True
    )
    assert sorted(re.findall(r"rank \d of \d: \d+", done.stdout)) == ["rank 0 of 2: 11", "rank 1 of 2: 11"], done.stderr


def test_one_failed_rank_ends_the_job(site, deploy):
    site.add_dra("a", 4)
    assert "each of 2 nodes" in deploy("--gpu=auto:2", *job("hang"), code=1).err
    site.add_dra("b", 2)
    deploy("--gpu=auto:2", "-d", *job("work"))
    assert site.landed(2) == ["a", "b"]
    wait_for(lambda: {pod["status"]["phase"] for pod in site.list("Pod")} == {"Running"}, "both ranks to start")
    [second] = [pod for pod in site.list("Pod") if pod["spec"]["hostname"] == "train-1"]
    assert environment_of(second)["PET_NPROC_PER_NODE"] == "2"
    site.api.patch(second, {"status": {"phase": "Failed"}}, "/status")
    wait_for(lambda: site.names("Pod") == [second["metadata"]["name"]], "the other rank to be stopped")
    assert "failed in rank 1" in deploy("--gpu=auto:2", *job("exit", "{rank}"), code=1).err
