"""Pods that really run. The apps are stand-ins made of busybox, and the GPUs are variables that CDI sets."""

import json
import subprocess
import sys

import pytest

from tests.cluster.conftest import CHART, RUNTIME_CLASS, cdi_names
from tests.lab.cluster import OneNodeCluster
from tests.lab.cluster.hardware import Card

CARDS = [Card.named(f"real {number}") for number in range(3)]
SMALL = ("--cpus=10m", "--memory=256m", "--timeout=120")
SERVER, OLLAMA, TESTER = (f"lab.invalid/{name}:1" for name in ("server", "ollama", "tester"))

SERVE = """
env | grep -E '^(GPU_|NVIDIA_|HF_TOKEN)'
cd "$HOME" && echo started >>health && echo "starts: $(wc -l <health)"
trap exit TERM
httpd -f -p 8000 & wait
"""
OLLAMA_PROGRAM = """#!/bin/sh
cd "$HOME"
case $1 in
serve) echo "inference compute library=${LIBRARY:-CUDA}"; touch index.html; trap exit TERM; httpd -f -p 11434 & wait ;;
list) wget -q -O /dev/null http://127.0.0.1:11434/ ;;
show) test -e "model-$2" ;;
pull) test "$2" != absent && touch "model-$2" || { echo "pull model manifest: file does not exist"; exit 1; } ;;
esac
"""


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    with OneNodeCluster(tmp_path_factory.mktemp("node"), CARDS) as cluster:
        cluster.add_image(SERVER, SERVE)
        cluster.add_image(OLLAMA, 'exec ollama "$@"', {"bin/ollama": OLLAMA_PROGRAM})
        cluster.create(RUNTIME_CLASS)
        cluster.kubectl("label", "namespace", "default", "pod-security.kubernetes.io/enforce=restricted")
        yield cluster


@pytest.fixture
def deploy(node):
    def run(*args, code=0, **options):
        done = node.gpuimg("deploy", *SMALL, *args, **options)
        assert done.returncode == code, done.stdout + done.stderr
        return done

    yield run
    node.gpuimg("stop", "--cluster", "--all", check=True)


def log_of(node, *args):
    return node.gpuimg("logs", "--cluster", *args, check=True).stdout


def test_a_pod_becomes_ready_sees_the_pinned_uuid_and_keeps_its_data_on_a_move(node, deploy, tmp_path):
    tmp_path.chmod(0o777)
    spec = {"capacity": {"storage": "1Ti"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": str(tmp_path)}}
    node.create({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "by-hand"}, "spec": spec})
    first = deploy("--gpu", CARDS[1].uuid[:10], "vllm", "--image", SERVER, env={"HF_TOKEN": "hf_x"})
    assert "no default storage class" in first.stderr
    assert sorted(log_of(node, "vllm").splitlines()) == [f"GPU_1={CARDS[1].uuid}", "HF_TOKEN=hf_x", "starts: 1"]

    deploy("--gpu", CARDS[2].uuid, "vllm", "--image", SERVER)
    assert sorted(log_of(node).splitlines()) == [f"GPU_2={CARDS[2].uuid}", "HF_TOKEN=hf_x", "starts: 2"]
    assert log_of(node, "--tail=1") == "starts: 2\n"


def test_each_job_gets_its_rank_a_gpu_and_its_text_unchanged(node, deploy):
    text = "$(HOME) $$ $GPUIMG_RANK `a` \"'%"
    script = 'echo "$0|$1|$TEXT|$(env | grep ^GPU_ | cut -d= -f2)"; sleep 3'
    deploy(
        "--gpu=auto:2",
        "--each",
        "--storage=none",
        "-e",
        f"TEXT={text}",
        "torch",
        "--image",
        SERVER,
        "--",
        "sh",
        "-c",
        script,
        "{rank}/{count}",
        text,
    )
    lines = [line.split("|") for line in log_of(node).splitlines() if "|" in line]
    assert [line[:3] for line in lines] == [[f"{rank}/2", text, text] for rank in range(2)]
    assert {line[3] for line in lines} <= {card.uuid for card in CARDS}
    assert lines[0][3] != lines[1][3]


@pytest.mark.acceptance
def test_a_crash_is_shown_and_explained(deploy):
    crash = "echo 'RuntimeError: CUDA error: no kernel image is available for execution on the device'; exit 7"
    said = deploy(
        "--gpu",
        CARDS[0].uuid,
        "--kind=deployment",
        "--storage=none",
        "torch",
        "--image",
        SERVER,
        "--",
        "sh",
        "-c",
        crash,
        code=1,
    ).stderr
    assert "ended with code 7" in said
    assert "> RuntimeError: CUDA error" in said
    assert "gpuimg build" in said


@pytest.mark.acceptance
def test_the_runtime_route_sets_the_variable_and_logs_follow(node, deploy):
    late = "sleep 3; echo $NVIDIA_VISIBLE_DEVICES"
    deploy(
        "--gpu",
        CARDS[0].uuid,
        "--via=runtime",
        "-d",
        "torch",
        "--storage=none",
        "--image",
        SERVER,
        "--",
        "sh",
        "-c",
        late,
    )
    assert log_of(node, "--follow") == f"{cdi_names(CARDS[0].uuid)}\n"


@pytest.mark.acceptance
def test_ollama_is_ready_with_its_model_and_fails_without_it_or_on_the_cpu(node, deploy):
    ollama = ("--gpu", CARDS[0].uuid, "ollama", "--image", OLLAMA, "--storage=none")
    deploy(*ollama, "--model", "small")
    assert "model-small" in node.kubectl("exec", "deployment/ollama", "--", "ls", "/var/tmp")
    assert "file does not exist" in deploy(*ollama, "--model", "absent", code=1).stderr
    assert "fell back to the CPU" in deploy(*ollama, "-e", "LIBRARY=cpu", "--force", code=1).stderr
    node.kubectl(
        "patch", "node", node.node, "--subresource=status", "-p", '{"status":{"capacity":{"nvidia.com/gpu":"1"}}}'
    )
    unpinned = ("--gpu=auto", "--via=count", *ollama[2:])
    assert "fell back to the CPU" in deploy(*unpinned, "-e", "LIBRARY=cpu", code=1).stderr


@pytest.mark.acceptance
def test_an_image_that_is_not_there_is_explained(deploy):
    said = deploy(
        "--gpu", CARDS[0].uuid, "comfyui", "--image", "localhost/gpuimg/comfyui:1", "--storage=none", code=1
    ).stderr
    assert "ErrImageNeverPull" in said
    assert "Push the image" in said


@pytest.mark.acceptance
@pytest.mark.parametrize("program", ["helm", "helm3"])
def test_helm_installs_a_pod_on_the_pinned_gpu_and_its_test_tells_up_from_down(node, program):
    values = {
        "gpus": [CARDS[1].uuid],
        "image": SERVER,
        "testImage": TESTER,
        "persistence": {"enabled": False},
        "resources": {"requests": {"cpu": "10m", "memory": "64Mi"}},
    }
    node.run(
        program, "install", program, CHART, "--values=-", "--wait", "--timeout=2m", input=json.dumps(values), check=True
    )
    assert f"GPU_1={CARDS[1].uuid}" in node.kubectl("logs", f"deployment/{program}")

    # This cluster has no DNS or kube-proxy, so the test's shell puts the pod's address in the URL.
    selector = f"app.kubernetes.io/instance={program}"
    address = node.kubectl("get", "pods", "-l", selector, "-o", "jsonpath={.items[0].status.podIP}")
    shell = f'#!/busybox sh\nURL=${{URL/{program}:/{address}:}} exec /busybox sh "$@"'
    node.add_image(TESTER, "", {"bin/sh": shell})
    node.run(program, "test", program, check=True)
    node.kubectl("scale", f"deployment/{program}", "--replicas=0")
    node.kubectl("wait", "--for=delete", "pods", "-l", selector, "--timeout=60s")
    assert node.run(program, "test", program).returncode != 0
    node.run(program, "uninstall", program, check=True)


@pytest.mark.acceptance
def test_a_closed_pipe_ends_logs_quietly(node, deploy):
    deploy(
        "--gpu=none",
        "--kind=deployment",
        "--storage=none",
        "torch",
        "--image",
        SERVER,
        "--",
        "sh",
        "-c",
        "while seq 9999; do sleep 1; done",
    )
    follow = node.command(sys.executable, "-m", "gpuimg", "logs", "--cluster", "--follow")
    with subprocess.Popen(follow, env=node.env, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"1\n"
        process.stdout.close()
        assert process.stderr.read() == b""
