"""`generate k8s`, `generate helm` and the chart, with no cluster."""

import json

import pytest

from gpuimg.profiles import BUILT_IN
from scripts.generate_kubernetes import generated
from tests.cluster.conftest import CHART, IMAGE, OTHER_UUID, UUID, cdi_names, documents, only, pod_of, variables_of
from tests.lab.programs import ROOT

BOTH = f"{UUID},{OTHER_UUID}"
MIG = UUID.replace("GPU", "MIG")
TORCH = ("torch", "--image", IMAGE, "--storage=none")
AWKWARD = [
    "1e3",
    "0o7",
    "y",
    "No",
    "~",
    "",
    "a: b",
    "# c",
    "it's",
    '"',
    "{{ x }}",
    "<no value>",
    "a\n strategy:\n",
    "é\U0001f600\u2028\x85",
]


def test_the_generated_files_are_fresh():
    stale = [path.name for path, text in generated().items() if path.read_text() != text]
    assert not stale, "Run: python scripts/generate_kubernetes.py"
    assert set((ROOT / "manifests").iterdir()) - set(generated()) == {ROOT / "manifests/rbac.yaml"}
    assert set(json.loads((CHART / "values.schema.json").read_text())["properties"]["profile"]["enum"]) == {
        *BUILT_IN,
        "custom",
    }


@pytest.mark.parametrize("program", ["helm", "helm3"])
def test_the_chart_lints_clean_and_its_defaults_choose_no_gpu(helm, program):
    for values in ({}, {"gpus": [UUID]}):
        done = helm("lint", "--strict", values=values, program=program)
        assert done.returncode == 0, done.stdout
    assert "No GPU is chosen" in helm("template", "demo", program=program).stderr


@pytest.mark.parametrize(
    "args",
    [
        ["vllm", "--gpu", BOTH, "--model", "org/model", "--port", "80", "--", "--max-model-len", "4096"],
        ["vllm", "--gpu", "auto:6", "--min-memory", "40GB", "--node", "n1", "-e", "HOME=/tmp", "-e", "MY_TOKEN=x"],
        ["vllm", "--gpu", "auto", "--via", "count", "--any-arch", "--memory", "32g", "--cpus", "8", "--kind", "pod"],
        ["vllm", "--gpu", "auto", "--via", "hami", "--archs", "8.6,9.0", "--min-memory", "20GB", "--node", "n1"],
        ["vllm", "--gpu", MIG, "--storage", "1500m", "--storage-class", "fast", "--tolerate", "sku"],
        ["vllm", "--gpu", BOTH, "--via", "runtime", "--node", "n1", "--start-seconds", "7200"],
        ["ollama", "--gpu", BOTH, "--via", "hami", "--model", "a$b", "--data", "mine", "--pull-secret", "registry"],
        ["ollama", "--gpu", BOTH, "--via", "runtime", "--node", "n1", "--runtime-class", "nvidia-legacy"],
        ["comfyui", "--gpu", "none", "--storage", "none", "-v", "models:/data/models:ro", "--user", "5:6"],
        ["vllm", "--gpu", "auto:2", "--via", "count", "--replicas", "3", "--storage", "none", "--min-memory", "40GB"],
        ["vllm", "--mig", "3g.40gb", "--dra-version", "v1beta1", "--replicas", "2", "--data", "shared"],
        ["ollama", "--mig", "1g.10gb+me", "--via", "count", "--min-memory", "8GB", "-p", "80:11434", "-p", "9090"],
        ["llama.cpp", "--gpu", BOTH, "-v", "models:/models:ro", "--model", "/models/a.gguf"],
        ["vllm", "--gpu", "auto:6", "--nodes", "2", "--storage-class", "fast", "-p", "80", "--", "--x", "{rank}$(A)"],
        ["vllm", "--gpu", "auto", "--nodes", "3", "--via", "count", "--min-memory", "40GB", "--data", "shared"],
        ["sglang", "--gpu", "auto:6", "--via", "count"],
        ["vllm", "--gpu", "auto:2", "--autopilot", "nvidia-l4", "--min-memory", "20GB"],
        ["ollama", "--mig", "1g.10gb", "--autopilot", "nvidia-a100-80gb"],
        [*TORCH, "--gpu", "auto:8", "--nodes", "2", "-w", "/src", "-e", "PET_MASTER_PORT=1", "--", "torchrun", "a.py"],
        ["--image", IMAGE, "--gpu", "none", "-p", "3000:8080", "-p", "81:8080"],
        [*TORCH, "--gpu", UUID, "--port", "8888", "--shm-size", "1g", "--", "jupyter", "lab"],
        [*TORCH, "--gpu", UUID, "--kind", "pod", "-v", "cache:/home/app/.cache:ro"],
        [*TORCH, "--gpu", "auto:4", "--each", "--via", "count", "-e", "SHARD={rank}", "--", "work", "{count}$(X)"],
        [*TORCH, "--gpu", UUID, *(f"--env=V{n}={text}" for n, text in enumerate(AWKWARD)), "--", "echo", *AWKWARD],
    ],
    ids=lambda args: " ".join(args)[:70],
)
@pytest.mark.parametrize("program", ["helm", "helm3"])
def test_the_values_give_what_the_manifests_do(cli, generate, template, args, program):
    args = ["--name", "demo", *args]
    manifests, chart = generate(*args), template(cli("generate", "helm", *args).out, program=program)
    assert pod_of(chart)["spec"] == pod_of(manifests)["spec"]

    def essence(objects):
        ignored = ("selector", "podSelector", "ingress", "metadata", "template", "type")
        specs = ((one["kind"], one["spec"].get("clusterIP"), one["spec"].items()) for one in objects)
        return {(kind, ip): {key: part for key, part in spec if key not in ignored} for kind, ip, spec in specs}

    assert essence(chart) == essence(manifests)


@pytest.mark.parametrize(
    ("profile", "count"), [("vllm", 2), ("vllm", 3), ("vllm", 6), ("vllm", 8), ("sglang", 4), ("llama.cpp", 3)]
)
def test_the_chart_fits_an_app_to_its_gpus_as_gpuimg_does(generate, template, profile, count):
    manifests = generate(profile, "--name", "demo", "--gpu", f"auto:{count}")
    assert pod_of(template({"profile": profile, "gpuCount": count}))["spec"] == pod_of(manifests)["spec"]


def test_a_users_own_profile_goes_through_the_chart(cli, generate, template, tmp_path):
    profile = tmp_path / "server.yaml"
    profile.write_text(
        json.dumps({"name": "server", "images": [{"name": IMAGE}], "port": 9000, "args": ["-p", "{port}"]})
    )
    args = [profile, "--name", "demo", "--gpu", UUID]
    pod = pod_of(template(cli("generate", "helm", *args).out))
    assert pod["spec"] == pod_of(generate(*args))["spec"]
    assert pod["spec"]["containers"][0]["args"] == ["-p", "9000"]
    assert pod["spec"]["containers"][0]["readinessProbe"]["tcpSocket"] == {"port": "http"}


def test_kubernetes_own_parser_reads_text_as_text(cli, control_plane):
    manifest = cli("generate", "k8s", *TORCH, "--gpu", "none", "--", *AWKWARD).out
    job = json.loads(control_plane.kubectl("create", "--dry-run=server", "-f", "-", "-o", "json", input=manifest))
    assert job["spec"]["template"]["spec"]["containers"][0]["command"] == AWKWARD


def test_a_server_gets_the_safe_settings(generate):
    objects = generate("vllm", "--gpu", BOTH, "-n", "lab")
    assert [one["kind"] for one in objects] == [
        "PersistentVolumeClaim",
        "ResourceClaimTemplate",
        "Service",
        "Deployment",
    ]
    assert {one["metadata"]["namespace"] for one in objects} == {"lab"}
    assert only(objects, "Deployment")["spec"]["strategy"] == {"type": "Recreate"}
    spec = pod_of(objects)["spec"]
    assert (spec["enableServiceLinks"], spec["automountServiceAccountToken"]) == (False, False)
    assert spec["containers"][0].keys() >= {"startupProbe", "readinessProbe", "livenessProbe"}
    assert {"name": "shm", "emptyDir": {"medium": "Memory", "sizeLimit": "4Gi"}} in spec["volumes"]


def test_the_runtime_route_warns_and_asks_the_plugin_for_nothing(cli):
    result = cli("generate", "k8s", "ollama", "--gpu", BOTH, "--via", "runtime", "--node", "n1")
    assert "scheduler does not know" in result.err
    assert "scheduler does not know" in result.out
    pod = pod_of(documents(result.out))
    assert variables_of(pod)["NVIDIA_VISIBLE_DEVICES"] == cdi_names(UUID, OTHER_UUID)
    assert variables_of(pod)["CUDA_VISIBLE_DEVICES"] == BOTH
    assert "nvidia.com" not in json.dumps([container["resources"] for container in pod["spec"]["containers"]])


@pytest.mark.parametrize("form", ["k8s", "helm"])
def test_no_secret_is_written(cli, monkeypatch, form):
    monkeypatch.setenv("HF_TOKEN", "hunter2")
    result = cli("generate", form, "vllm", "--gpu", UUID, "-e", "VLLM_API_KEY=hunter2", "-e", "DB_PASSWORD=hunter2")
    assert "DB_PASSWORD" in result.out
    assert "hunter2" not in result.out + result.err


def test_a_file_gives_all_its_workloads_or_the_named_one(cli, generate):
    file = ("-f", ROOT / "examples/gpuimg.yaml", "--inventory", ROOT / "examples/inventory.json")
    names = [one["metadata"]["name"] for one in generate(*file) if one["kind"] in ("Deployment", "Job")]
    assert len(documents(cli("generate", "helm", *file).out)) == len(names) > 1
    [values] = documents(cli("generate", "helm", *file, "--name", "chat").out)
    assert values["profile"] == "vllm"
    assert "chat" in cli("generate", "helm", *file, "--name", "chta").err


def test_a_certain_failure_is_only_a_warning(cli):
    result = cli("generate", "k8s", "vllm", "--gpu", "GPU-91c7", "--inventory", ROOT / "examples/inventory.json")
    assert result.code == 0
    assert "warning: GPU-91c7" in result.err


@pytest.mark.parametrize(
    ("args", "said"),
    [
        (["--gpu", UUID, "--via", "count"], "cannot pin"),
        (["--gpu", UUID, "--via", "cdi"], "dra, hami, runtime, count"),
        (["--gpu", UUID, "--via", "runtime"], "--node"),
        (["--gpu", MIG, "--via", "hami"], "not MIG"),
        (["--gpu", "0"], "--inventory"),
        (["--gpu", "auto:33"], "at most 32"),
        (["--gpu", UUID, "--each"], "auto:N"),
        (["--gpu", "auto:2", "--each", "--kind", "pod"], "--kind job"),
        (["--gpu", "auto:2", "--each", "--", "{uuid}"], "not known"),
        (["--gpu", "auto:2", "--each", "--storage", "1Gi"], "ReadWriteMany"),
        (["--gpu", "auto:2", "--each"], "never end"),
        (["--gpu", UUID, "--replicas", "2"], "cannot all have"),
        (["--gpu", "auto", "--replicas", "2"], "--storage none"),
        (["--gpu", "auto", "--storage", "none", "--storage-class", "fast"], "no volume of the class 'fast'"),
        (["--gpu", "auto", "--replicas", "0"], "Give 1 to"),
        (["--gpu", "auto", "--replicas", "2", "--kind", "job"], "--kind deployment"),
        (["--gpu", "auto", "--replicas", "2", "--nodes", "2"], "together"),
        (["--gpu", "auto", "--nodes", "2"], "--replicas"),
        (["--gpu", UUID, "--no-pin"], "cannot pin"),
        (["--gpu", "auto", "--no-pin", "--via", "runtime"], "past the scheduler"),
        (["--mig", "40gb"], "3g.40gb"),
        (["--mig", "3g.40gb", "--gpu", MIG], "--gpu auto"),
        (["--mig", "3g.40gb", "--gpu", "auto:2"], "gets one"),
        (["--mig", "3g.40gb", "--via", "hami"], "not MIG"),
        (["--gpu", UUID, "--network", "host"], "no network"),
        (["--gpu", UUID, "--name", "My_Chat"], "cannot be a name"),
        (["--gpu", UUID, "-v", "./src:/src"], "PersistentVolumeClaim"),
        (["--gpu", UUID, "--cpus", "many"], "number of CPUs"),
        (["--gpu", UUID, "--start-seconds", "0"], "Give 1 to"),
        (["--gpu", UUID, "--storage", "big"], "not a size"),
        (["--gpu", UUID, "--node", "a b"], "Kubernetes object"),
        (["--gpu", UUID, "--", "\udcff"], "not UTF-8"),
    ],
)
def test_what_cannot_work_is_refused(cli, args, said):
    result = cli("generate", "k8s", "ollama", *args)
    assert (result.code, result.out) == (2, "")
    assert said in result.err


@pytest.mark.parametrize(
    ("values", "said"),
    [
        ({"gpus": [UUID[:12]]}, "gpus"),
        ({"gpus": [UUID.lower()]}, "gpus"),
        ({"gpus": [UUID, UUID]}, "gpus"),
        ({"gpu": UUID}, "gpu"),
        ({"via": "count"}, "cannot pin"),
        ({"via": "runtime"}, "node=NAME"),
        ({"gpuCount": 1}, "only one of"),
        ({"jobs": 2, "profile": "torch", "image": IMAGE}, "named GPU"),
        ({"jobs": 2, "gpus": []}, "never end"),
        ({"replicas": 2}, "cannot all have"),
        ({"gpus": [], "gpuCount": 1, "autoscaling": {"enabled": True, "maxReplicas": 2}}, "persistence.enabled=false"),
        ({"autoscaling": {"enabled": True}}, "maxReplicas"),
        ({"kind": "Pod", "podDisruptionBudget": {"enabled": True}}, "no replicas"),
        ({"mig": "3g.40gb"}, "Leave gpus"),
        ({"mig": "3g.40gb' || true || '", "gpus": []}, "not a MIG profile"),
        ({"nodes": 2, "gpus": [], "gpuCount": 1, "profile": "ollama"}, "never end"),
        ({"nodes": 2, "gpus": [], "mig": "3g.40gb"}, "cannot share a model"),
        ({"profile": "comfyui"}, "no official image"),
        ({"gpus": [], "cpuOnly": True}, "cannot run without"),
        ({"resources": {"limits": {"nvidia.com/gpu": 1}}}, "nobody chose"),
        ({"extraEnv": [{"name": "NVIDIA_VISIBLE_DEVICES", "value": "all"}]}, "would fight"),
        ({"args": ["--api_key=x"]}, "existingSecret"),
        ({"ingress": {"enabled": True}}, "ingress.host"),
    ],
)
def test_the_chart_refuses_it_too(helm, values, said):
    done = helm("template", "demo", values={"gpus": [UUID]} | values)
    assert done.returncode != 0
    assert said in done.stderr


def test_the_chart_narrows_a_users_affinity_and_reads_numbers_as_written(template):
    zone = {"key": "zone", "operator": "In", "values": ["a"]}
    required = "requiredDuringSchedulingIgnoredDuringExecution"
    affinity = {"nodeAffinity": {required: {"nodeSelectorTerms": [{"matchExpressions": [zone]}]}}}
    pod = pod_of(template({"via": "count", "capabilities": [8.0, "9.0"], "affinity": affinity, "env": {"N": 10**7}}))
    terms = pod["spec"]["affinity"]["nodeAffinity"][required]["nodeSelectorTerms"]
    firsts = [term["matchExpressions"][0]["values"][0] for term in terms]
    assert firsts == [*"8899", "nvidia-tesla-a100", "a100", "a100", "A100"]
    assert [term["matchExpressions"][-1] for term in terms] == [zone] * len(terms)
    assert variables_of(pod)["N"] == "10000000"
