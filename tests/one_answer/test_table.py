"""Each row of the table gets the same answer from every command that takes it, and from the chart."""

import json
import re
import sys
from base64 import b64decode

import pytest

from gpuimg.text.sizes import mebibytes
from tests.cluster.conftest import documents, only, pod_of
from tests.conftest import Result
from tests.lab.gpu_engine import INVENTORY
from tests.one_answer.answers import ARCHS, assert_all, assigned, file_of, gpus_in
from tests.one_answer.conftest import FORMATS, ON_THE_NODE
from tests.one_answer.table import ARGUMENTS, IMAGES, REFUSED, SELECTORS, SIZES, VARIABLES
from tests.run.conftest import BOX, MIG, A

SHOW_GPUS = ("printenv", "CUDA_VISIBLE_DEVICES")


def assert_builds_for(ways, file, gpus, *options):
    def archs(result):
        return json.loads(result.out)["builds"][0]["archs"]

    expected = gpus if gpus == REFUSED else ";".join(sorted({ARCHS[uuid] for uuid in gpus}))
    assert_all({"build -f": ways.cli("build", "-f", file, *options, "--dry-run", "--json")}, archs, expected)


@pytest.mark.parametrize(("selector", "gpus"), SELECTORS.items())
def test_a_selector_for_one_workload(ways, tmp_path, selector, gpus):
    gpu = ("--gpu", selector)
    use = f"import gpuimg, os, sys\ntry: gpuimg.use({selector!r})\nexcept gpuimg.InputError: sys.exit(2)\n"
    used = ways.machine.run(sys.executable, "-c", f"{use}print(os.environ['CUDA_VISIBLE_DEVICES'])")
    file = file_of(tmp_path, profile="torch", gpus=selector, image=BOX, args=["sleep", "600"])
    results = ways.all(*gpu, "torch", "--image", BOX, "--", "sleep", "600") | {
        "generate env": ways.cli("generate", "env", *gpu),
        "generate systemd --service": ways.cli("generate", "systemd", "--service", "app", *gpu),
        "generate -f": ways.cli("generate", "compose", "-f", file),
        "run -f": ways.run("-f", file),
        "exec": ways.on_engine("exec", *gpu, "--", *SHOW_GPUS),
        "debug": ways.on_engine("debug", *gpu, "--", *SHOW_GPUS),
        "use()": Result(used.returncode, used.stdout, used.stderr),
    }
    if A in selector:  # The chart takes only full UUIDs.
        results["chart"] = ways.chart({"gpus": selector.split(",")})
    assert_all(results, assigned, gpus)
    assert_builds_for(ways, file_of(tmp_path, profile="torch", gpus=selector), gpus)


@pytest.mark.parametrize("selector", [selector for selector in SELECTORS if selector != "all" and A not in selector])
def test_a_selector_for_a_command_that_takes_gpus_one_at_a_time(ways, tmp_path, selector):
    python = tmp_path / "python"
    python.write_text('#!/bin/sh\necho "$CUDA_VISIBLE_DEVICES" >&2\nexit 1\n')
    python.chmod(0o755)
    gpu, gpus = ("--gpu", selector), SELECTORS[selector]
    assert_all({"bench": ways.on_engine("bench", *gpu, "--python", python)}, lambda result: gpus_in(result.err), gpus)
    assert_all({"inspect": ways.cli("inspect", "localhost/for-ampere", *gpu, "--json")}, assigned, gpus)

    def tested(result):
        return gpus_in(json.loads(result.out)["checks"][-1]["summary"])

    doctor = ways.on_engine("doctor", *gpu, "--image", BOX, "--python", "true", "--json")
    assert_all({"doctor": doctor}, tested, gpus)


@pytest.mark.parametrize(("profile", "image"), IMAGES)
def test_auto_takes_a_gpu_that_the_image_serves(ways, tmp_path, monkeypatch, profile, image):
    inventory = json.loads(INVENTORY.read_text())
    (tmp_path / "gpus.json").write_text(json.dumps({"gpus": inventory["gpus"][1:]}))
    monkeypatch.setenv("GPUIMG_INVENTORY", str(tmp_path / "gpus.json"))
    gpus = IMAGES[profile, image]
    assert_all(ways.all("--gpu", "auto", profile, *(("--image", image) if image else ())), assigned, gpus)
    if not image:
        assert_builds_for(ways, file_of(tmp_path, profile=profile, gpus="auto"), gpus, "--method", "source")


def kept_out_of(text):
    return [variable for variable in VARIABLES if variable.partition("=")[2] not in text]


def test_secrets_stay_out_of_what_is_written_and_still_arrive(ways, cluster):
    secrets = [variable for variable, is_secret in VARIABLES.items() if is_secret]
    env = dict(variable.split("=") for variable in VARIABLES)
    options = ["--gpu", "0", *(f"--env={variable}" for variable in VARIABLES)]
    results = ways.generated("vllm", *options) | {
        "generate env": ways.cli("generate", "env", *options),
        "generate systemd --service": ways.cli("generate", "systemd", "--service", "app", *options),
        "chart": ways.chart({"gpus": [A], "env": env}),
    }
    assert_all(results, lambda result: kept_out_of(result.out + result.err), secrets)

    [container] = json.loads(ways.run("vllm", *options).out)
    assert set(container["Config"]["Env"]) >= set(VARIABLES)

    # The unbound claim keeps the pod off the node, which has no kubelet to end it.
    assert ways.cli("deploy", "-d", "vllm", *ON_THE_NODE, "--storage=1Gi", *options).code == 0
    deployed = json.loads(cluster.kubectl("get", "deployment/vllm", "secret/vllm-secrets", "-o", "json"))["items"]
    assert ways.cli("stop", "--cluster", "vllm").code == 0
    for objects in (deployed, documents(results["chart"].out)):
        secret, pod = only(objects, "Secret"), pod_of(objects)
        assert kept_out_of(json.dumps(pod)) == secrets
        references = [
            entry["valueFrom"]["secretKeyRef"] for entry in pod["spec"]["containers"][0]["env"] if "valueFrom" in entry
        ]
        keys = [reference["key"] for reference in references if reference["name"] == secret["metadata"]["name"]]
        arriving = {f"{key}={b64decode(secret['data'][key]).decode()}" for key in keys if key in secret["data"]}
        assert arriving == set(secrets)


def test_a_new_secret_in_the_chart_makes_a_new_pod(ways):
    first, second = (ways.chart({"gpus": [A], "env": {"DB_PASSWORD": value}}).out for value in "ab")
    assert pod_of(documents(first)) != pod_of(documents(second))


def test_a_secret_in_a_profile_is_one_too(ways, tmp_path):
    (tmp_path / "own.yaml").write_text(json.dumps({"name": "own", "env": {"DB_PASSWORD": "hidden", "MODE": "shown"}}))
    results = ways.generated(tmp_path / "own.yaml", "--gpu", "0")
    assert_all(results, lambda result: [word in result.out for word in ("hidden", "shown", "DB_PASSWORD")], [0, 1, 1])


@pytest.mark.parametrize(("variable", "is_secret"), VARIABLES.items())
def test_a_build_refuses_the_same_secrets(cli, variable, is_secret):
    result = cli("render", "--archs", "8.6", "--build-var", variable)
    assert (result.code, variable in kept_out_of(result.out + result.err)) == (2 * is_secret, is_secret)


def shared_memory(result):
    if result.out.startswith('[{"Id"'):
        return json.loads(result.out)[0]["HostConfig"]["ShmSize"] >> 20
    return mebibytes(re.search(r'(?:shm.?size|sizeLimit):? "?(\w+)', result.out, re.IGNORECASE)[1])


@pytest.mark.parametrize("size", SIZES)
def test_a_size(ways, tmp_path, size):
    mib, gpu_mib = SIZES[size]
    box = ("--gpu", "0", "torch", "--image", BOX)
    results = ways.generated(*box, "--shm-size", size) | {
        "run": ways.run(*box, "--shm-size", size, "--", "sleep", "600"),
        "a file": ways.cli("generate", "docker", "-f", file_of(tmp_path, profile="torch", gpus=0, shm_size=size)),
        "chart": ways.chart({"gpus": [A], "shmSize": size}),
    }
    assert_all(results, shared_memory, mib)

    def quantity_of(key):
        return lambda result: mebibytes(re.search(rf"{key}: (\d\w+)", result.out)[1])

    claims = {
        "generate k8s": ways.cli("generate", "k8s", *box, "--storage", size),
        "chart": ways.chart({"gpus": [A], "persistence": {"size": size}}),
    }
    assert_all(claims, quantity_of("storage"), mib)
    assert_all({"generate k8s": ways.cli("generate", "k8s", *box, "--memory", size)}, quantity_of(" memory"), mib)
    asked = ways.cli("generate", "helm", "vllm", "--gpu", "auto", "--min-memory", size)
    assert_all({"generate helm": asked}, lambda result: documents(result.out)[0]["minGpuMemoryMiB"], gpu_mib)


@pytest.mark.parametrize(("words", "allowed"), ARGUMENTS.items())
def test_an_apps_arguments(ways, words, allowed):
    results = ways.all("--gpu", MIG, "vllm", "--", *words.split())
    results["chart"] = ways.chart({"gpus": [MIG], "args": words.split()})
    assert_all(results, lambda result: result.code, 0 if allowed else REFUSED)


@pytest.mark.parametrize(("address", "warns"), [("0.0.0.0", True), ("127.0.0.1", False)])
def test_an_open_port_draws_a_warning_whatever_the_profile(ways, tmp_path, address, warns):
    own = {"name": "own", "images": [{"name": "vllm/vllm-openai:v0.33.0"}], "port": 8000}
    (tmp_path / "own.yaml").write_text(json.dumps(own))
    for profile in ("vllm", tmp_path / "own.yaml"):
        options = (profile, "--gpu", "0", "--bind", address)
        results = {form: ways.cli("generate", form, *options) for form in FORMATS} | {"run": ways.run(*options)}
        assert_all(results, lambda result: "is open to other machines" in result.err, warns)
