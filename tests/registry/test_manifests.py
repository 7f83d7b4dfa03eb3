"""`inspect` on manifests, with a real registry and no cluster."""

import io
import json
import subprocess

import pytest
import yaml

from gpuimg.gpus.inventory.cluster import gpus_of_objects
from gpuimg.profiles import load_profile
from tests.kernels.archives import TORCH, image_of, platforms_of, write_tree
from tests.lab.cluster import hardware
from tests.lab.cluster.hardware import Card
from tests.lab.programs import ROOT, need
from tests.registry.pods import ANY_TAINT, ONE_GPU, claim, pod

A10 = Card.named("a10", product="NVIDIA A10", arch="8.6", memory_mib=23028)
H100 = Card.named("h100", product="NVIDIA H100", arch="9.0")
DEPLOYMENT = """\
apiVersion: apps/v1
kind: Deployment
metadata: {name: chat}
spec:
  replicas: 0
  template:
    spec:
      containers:
        - name: app
          image: IMAGE
          resources:
            limits: {nvidia.com/gpu: 1}
"""


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")


@pytest.fixture
def image(publish, hopper):
    return publish(image_of({TORCH: hopper}), "hopper:1")


@pytest.fixture
def write(tmp_path):
    """Write text, or objects as documents, and give the file's name."""

    def write_(name, *content):
        file = tmp_path / "work" / name
        file.parent.mkdir(exist_ok=True, parents=True)
        file.write_text(content[0] if isinstance(content[0], str) else yaml.safe_dump_all(content))
        return name

    return write_


@pytest.fixture
def saved(write):
    """Save nodes as kubectl does, and give the option that names the file."""
    return lambda *items: ("--inventory", write("../nodes.json", json.dumps({"apiVersion": "v1", "items": items})))


@pytest.fixture
def pipe(monkeypatch):
    return lambda text: monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text.encode())))


@pytest.fixture
def users(cli):
    """Each user's name, image, the archs that it may get, and the IDs of its findings."""

    def users_(*args, code):
        done = cli("inspect", *args, "--json")
        assert done.code == code, done.err + done.out
        result = json.loads(done.out)
        assert result["passed"] == (code == 0)
        archs = [kind["arch"] for kind in result["kinds"]]
        return [
            (user["name"], user["image"], [archs[n] for n in user["kinds"]], *(each["id"] for each in user["findings"]))
            for user in result["users"]
        ]

    return users_


def resource(kind, spec, name="it"):
    return {"apiVersion": "example.com/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def advice_in(output):
    return yaml.safe_load(output.partition("set:\n")[2])


def test_the_manual_shows_real_output(cli, write, saved, image, hub):
    write("k8s/chat.yaml", DEPLOYMENT.replace("IMAGE", image))
    nodes = [hardware.plugin_node(name, card, 4) | {"spec": {}} for name, card in {"a": A10, "h": H100}.items()]
    done = cli("inspect", "k8s", *saved(*nodes))
    assert done.code == 1
    shown = (ROOT / "docs/auditing.md").read_text().partition("$ gpuimg inspect k8s --inventory nodes.json\n")[2]
    assert shown.partition("```")[0].split() == done.out.replace(hub.address, "hub.example.com").split()


def test_files_folders_and_standard_input_give_the_same_with_their_own_places(cli, write, pipe, image):
    text = "# A comment\n---\n" + DEPLOYMENT.replace("IMAGE", image)
    write("k8s/apps/chat.yml", text)
    write("k8s/values.yaml", "not: [a manifest")
    write("k8s/.git/old.yaml", DEPLOYMENT)
    write("k8s/env/lib/site-packages/ray/sample.yaml", DEPLOYMENT)
    write("k8s/kustomization.yaml", "resources: [apps/chat.yml]")
    pipe(text)
    for target, file in {"k8s": "k8s/apps/chat.yml", "k8s/apps/chat.yml": "k8s/apps/chat.yml", "-": "<stdin>"}.items():
        done = cli("inspect", target, "--archs", "9.0", "--json")
        [user] = json.loads(done.out)["users"]
        assert (done.code, user["name"], user["file"], user["line"]) == (0, "Deployment/chat", file, 12)


def test_templates_are_found_in_any_kind_at_any_depth(users, write, image):
    template = {"spec": {"containers": [{"name": "app", "image": image, **ONE_GPU}]}}
    no_gpu = {"spec": {"containers": [{"name": "head", "image": "localhost/cpu"}]}}
    ray = {"headGroupSpec": {"template": no_gpu}, "workerGroupSpecs": [{"template": template}]}
    host, _, name = image.partition("/")
    file = write(
        "all.yaml",
        resource("CronJob", {"jobTemplate": {"spec": {"template": template}}}),
        resource("LeaderWorkerSet", {"leaderWorkerTemplate": {"leaderTemplate": no_gpu, "workerTemplate": template}}),
        {"apiVersion": "v1", "kind": "List", "items": [resource("RayService", {"rayClusterConfig": ray})]},
        resource("ServingRuntime", {"workerSpec": template["spec"]}),
        resource(
            "VLLMRuntime", {"deploymentConfig": {"resources": {"gpu": 1}, "image": {"registry": host, "name": name}}}
        ),
        resource("Workflow", {"templates": [{"container": {"image": image, **ONE_GPU}}]}),
        resource("ResourceQuota", {"hard": {"requests.nvidia.com/gpu": 4}}),
    )
    found = sorted(users(file, "--archs", "9.0", code=0))
    kinds = ["CronJob", "LeaderWorkerSet", "RayService", "ServingRuntime", "VLLMRuntime", "Workflow"]
    assert found == [(f"{kind}/it", image, ["9.0"]) for kind in kinds]


def test_an_inference_service_is_judged_by_its_runtimes_image_and_fails_without_it(users, write, publish, hopper):
    for_gpus = publish(image_of({TORCH: hopper}), "server:1-gpu")
    service = resource(
        "InferenceService", {"predictor": {"model": {"modelFormat": {"name": "huggingface"}, **ONE_GPU}}}
    )
    runtime = {
        "supportedModelFormats": [{"name": "huggingface", "autoSelect": True}],
        "containers": [{"name": "kserve-container", "image": for_gpus.removesuffix("-gpu")}],
    }
    files = (
        write("service.yaml", service),
        write("runtime.yaml", resource("ClusterServingRuntime", runtime, "kserve-huggingfaceserver")),
    )
    assert users(*files, "--archs", "9.0", code=0) == [("InferenceService/it", for_gpus, ["9.0"])]
    assert users(files[0], "--archs", "9.0", code=1) == [("InferenceService/it", None, ["9.0"], "image-unnamed")]


def test_merged_keys_and_aliases_count(users, write, image):
    text = DEPLOYMENT.replace("IMAGE", image).replace("    spec:\n", "    spec:\n      <<: *place\n")
    shared = "x-place: &place\n  nodeSelector: {nvidia.com/gpu.compute.major: 9}\n  affinity:\n"
    assert users(write("chat.yaml", shared + text), "--archs", "8.6,9.0", code=0) == [
        ("Deployment/chat", image, ["9.0"])
    ]


@pytest.mark.parametrize(
    ("selector", "expected"),
    [
        ({"nvidia.com/gpu.product": "NVIDIA-H100-80GB-HBM3-SHARED"}, (["9.0"],)),
        ({"cloud.google.com/gke-accelerator": "nvidia-h100-80gb"}, (["9.0"],)),
        ({"nvidia.com/gpu.compute.major": "12"}, ([], "k8s-no-node")),
        ({"kubernetes.io/arch": "arm64"}, ([], "k8s-no-node")),
        ({"pool": "big"}, (["8.6", "9.0"], "kernels-missing", "confine")),
    ],
)
def test_a_selector_rules_out_a_described_node_only_by_what_is_known(users, write, image, selector, expected):
    file = write("pod.yaml", pod("it", image, nodeSelector=selector))
    inventory = write("gpus.txt", f"GPU 0: NVIDIA A10 (UUID: {A10.uuid})\nGPU 1: NVIDIA H100 (UUID: {H100.uuid})\n")
    for nodes in (["--archs", "8.6,9.0"], ["--inventory", inventory]):
        assert users(file, *nodes, code=int(len(expected) > 1)) == [("Pod/it", image, *expected)]


def test_gpuimgs_own_list_of_a_cluster_gives_each_nodes_cpu_and_count(users, write, image):
    nodes = [hardware.plugin_node("grace", H100, 1, cpu="arm64"), hardware.plugin_node("x86", H100, 8)]
    inventory = "--inventory", write("gpus.json", json.dumps(gpus_of_objects("", [], nodes).to_json()))
    one, two = (pod("it", image, container={"resources": {"limits": {"nvidia.com/gpu": n}}}) for n in (1, 2))
    assert users(write("two.yaml", two), *inventory, code=0) == [("Pod/it", image, ["9.0"])]
    assert users(write("one.yaml", one), *inventory, code=1)[0][2:] == (["9.0", "9.0"], "kernels-missing", "confine")


def test_a_condition_that_could_not_be_decided_is_named(cli, write, image):
    by_label = pod("it", image, nodeSelector={"pool": "big"})
    assert "The nodes' pool is not known" in cli("inspect", write("a.yaml", by_label), "--archs", "8.6,9.0").out
    expression = "device.attributes['gpu.nvidia.com'].architecture == 'Hopper'"
    claims = {"container": {"resources": {"claims": [{"name": "it"}]}}}
    by_claim = pod("it", image, resourceClaims=[{"name": "it", "resourceClaimName": "it"}], **claims)
    its_claim = claim("it", {"deviceClassName": "gpu.nvidia.com", "selectors": [{"cel": {"expression": expression}}]})
    done = cli("inspect", write("b.yaml", by_claim, its_claim), "--archs", "8.6,9.0")
    assert (done.code, f"could not be evaluated for every GPU: {expression}" in done.out) == (1, True)
    done = cli("inspect", write("c.yaml", by_claim), "--archs", "8.6,9.0")
    assert (done.code, "The ResourceClaim it was not found" in done.out) == (1, True)


def test_a_device_class_that_is_not_in_the_files_may_give_any_gpu(users, write, image):
    def audited(device_class, *others, code, **resources):
        container = {"resources": {"claims": [{"name": "it"}], **resources}}
        claiming = pod("it", image, container=container, resourceClaims=[{"name": "it", "resourceClaimName": "it"}])
        file = write("pod.yaml", claiming, claim("it", {"deviceClassName": device_class}), *others)
        return [found[3:] for found in users(file, "--archs", "8.6", code=code)]

    assert audited("large.example.com", code=1) == [("k8s-claim-unread", "kernels-missing")]
    assert audited("nic.example.com", code=1, limits={"nvidia.com/gpu": 1}) == [("kernels-missing",)]
    assert audited("compute-domain-default-channel.nvidia.com", code=0) == []
    nic = {"apiVersion": "resource.k8s.io/v1", "kind": "DeviceClass", "metadata": {"name": "nic.example.com"}}
    assert audited("nic.example.com", nic, code=0) == []


@pytest.mark.parametrize("via", ["dra", "hami", "runtime"])
def test_a_pod_that_gpuimg_pinned_is_judged_on_that_gpu_alone(cli, users, write, image, via):
    gpus = [{"uuid": card.uuid, "name": card.product, "arch": card.arch, "node": "n"} for card in (A10, H100)]
    inventory = "--inventory", write("gpus.json", json.dumps({"gpus": gpus}))
    for card, code in ((H100, 0), (A10, 1)):
        made = cli(
            "generate",
            "k8s",
            "torch",
            "--image",
            image,
            "--gpu",
            card.uuid,
            "--via",
            via,
            *inventory,
            "--storage=none",
            "--",
            "ls",
        )
        [(_, _, archs, *_)] = users(write("job.yaml", made.out), *inventory, code=code)
        assert archs == [card.arch]


def test_the_chart_as_helm_renders_it_keeps_to_its_archs(users, pipe, image):
    for via in ("count", "dra"):
        values = (
            f"--set=profile=torch,via={via},gpuCount=1,args={{ls}}",
            f"--set-string=capabilities[0]=9.0,image={image}",
        )
        pipe(subprocess.check_output([need("bin/helm"), "template", "it", ROOT / "helm/gpuimg", *values], text=True))
        assert [found[1:] for found in users("-", "--archs", "8.6,9.0", code=0)] == [(image, ["9.0"])]


def test_hamis_annotations_choose_among_a_nodes_cards(users, write, saved, image):
    nodes = saved(hardware.hami_node("mixed", [A10, H100]))
    for annotation, card in (("use-gputype", "h100"), ("nouse-gputype", "A10"), ("nouse-gpuuuid", A10.uuid)):
        wanted = pod("it", image, tolerations=ANY_TAINT)
        wanted["metadata"]["annotations"] = {f"nvidia.com/{annotation}": card}
        assert users(write("pod.yaml", wanted), *nodes, code=0) == [("Pod/it", image, ["9.0"])]


def test_hamis_memory_is_had_only_where_hami_runs(users, write, saved, image):
    limits = {"resources": {"limits": {"nvidia.com/gpu": 1, "nvidia.com/gpumem": 3000}}}
    file, plain = (
        write("pod.yaml", pod("it", image, container=limits, tolerations=ANY_TAINT)),
        hardware.plugin_node("a", A10, 1),
    )
    assert users(file, *saved(plain, hardware.hami_node("h", [H100])), code=0) == [("Pod/it", image, ["9.0"])]
    assert users(file, *saved(plain), code=1) == [("Pod/it", image, [], "k8s-no-node")]


def test_only_a_managed_cluster_tolerates_the_gpu_taint_for_a_pod(users, write, saved, image):
    file = write("pod.yaml", pod("it", image))
    assert users(file, *saved(hardware.gke_node("g", "nvidia-h100-80gb", 8)), code=0) == [("Pod/it", image, ["9.0"])]
    assert users(file, *saved(hardware.plugin_node("h", H100, 8)), code=1) == [("Pod/it", image, [], "k8s-no-node")]


def test_a_device_class_can_stand_in_for_the_device_plugin(users, write, saved, image):
    file, nodes = (
        write("pod.yaml", pod("it", image, tolerations=ANY_TAINT)),
        [hardware.node("d"), hardware.resource_slice("d", [H100])],
    )
    [gpus, _] = hardware.device_classes()
    assert users(file, *saved(*nodes, gpus), code=1) == [("Pod/it", image, [], "k8s-no-node")]
    gpus["spec"]["extendedResourceName"] = "nvidia.com/gpu"
    assert users(file, *saved(*nodes, gpus), code=0) == [("Pod/it", image, ["9.0"])]


@pytest.mark.parametrize(
    ("unfit", "by"),
    [
        (hardware.plugin_node("x", A10, 1), "compute.major"),
        (hardware.plugin_node("x", Card.named("old", arch="9.0", driver="535.1.1"), 1), "driver-version.major"),
        (hardware.plugin_node("x", H100, 1, cpu="arm64"), "kubernetes.io/arch"),
        (hardware.gke_node("x", "nvidia-l4", 1), "compute.major"),
    ],
)
def test_the_affinity_that_is_printed_mends_the_pod_and_keeps_its_own_terms(cli, write, saved, image, unfit, by):
    own = {"key": "zone", "operator": "NotIn", "values": ["far"]}
    terms = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [{"matchExpressions": [own]}]}}
    wanted = pod("it", image, tolerations=ANY_TAINT, affinity={"nodeAffinity": terms})
    nodes = saved(hardware.plugin_node("h", H100, 1), unfit)
    done = cli("inspect", write("pod.yaml", wanted), *nodes)
    assert (done.code, by in done.out, "key: zone" in done.out) == (1, True, True)
    wanted["spec"] |= advice_in(done.out)
    assert cli("inspect", write("pod.yaml", wanted), *nodes).code == 0


def test_a_pod_that_is_held_to_the_wrong_nodes_is_told_where_to_move(cli, write, saved, image):
    nodes = saved(hardware.plugin_node("a", A10, 1), hardware.plugin_node("h", H100, 1))
    wanted = pod("it", image, tolerations=ANY_TAINT, nodeSelector={"nvidia.com/gpu.product": "NVIDIA-A10"})
    done = cli("inspect", write("pod.yaml", wanted), *nodes)
    assert (done.code, "In place of its nodeSelector" in done.out) == (1, True)
    assert (
        cli("inspect", write("pod.yaml", pod("it", image, tolerations=ANY_TAINT, **advice_in(done.out))), *nodes).code
        == 0
    )


def test_json_is_read_with_its_own_escapes(users, write, image):
    wanted = pod("it", image)
    wanted["metadata"]["annotations"] = {"note": "\N{ROCKET}"}
    assert users(write("pod.json", json.dumps(wanted, indent="\t")), "--archs", "9.0", code=0) == [
        ("Pod/it", image, ["9.0"])
    ]


def test_nodes_without_labels_are_avoided_by_name(cli, write, saved, image):
    nodes = saved(hardware.hami_node("good", [H100]), hardware.hami_node("bad", [A10]))
    done = cli("inspect", write("pod.yaml", pod("it", image, tolerations=ANY_TAINT)), *nodes)
    assert "{key: metadata.name, operator: NotIn, values: [bad]}" in done.out


def test_offline_only_an_official_image_is_judged(users, write, image, monkeypatch):
    monkeypatch.setenv("GPUIMG_OFFLINE", "1")
    official = load_profile("vllm").images[0].name
    assert users(write("pods.yaml", pod("ours", image), pod("theirs", official)), "--archs", "9.0", code=1) == [
        ("Pod/ours", image, ["9.0"], "image-unread"),
        ("Pod/theirs", official, ["9.0"]),
    ]


def test_not_knowing_does_not_pass(users, write, saved, publish, image):
    absent = write("absent.yaml", pod("it", f"{image}0"))
    assert users(absent, "--archs", "9.0", code=1) == [("Pod/it", f"{image}0", ["9.0"], "image-unread")]
    unlabelled = saved(hardware.node("n", capacity={"nvidia.com/gpu": "1"}))
    file = write("pod.yaml", pod("it", image, tolerations=ANY_TAINT))
    assert users(file, *unlabelled, code=1) == [("Pod/it", image, [None], "arch-unknown")]
    plain = write("plain.yaml", pod("it", publish(platforms_of(amd64={"bin/sh": b""}), "plain:1")))
    assert users(plain, "--archs", "9.0", code=0) == users(plain, "--archs", "9.0", "--strict", code=1)


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ("image: IMAGE", "image: {{ .Values.image }}", "10: this is a template that has not been rendered"),
        ("image: IMAGE", 'image: "{{ .Values.image }}:1"', "10: this is a template"),
        ("image: IMAGE", "image: app:${TAG}", "10: this is a template"),
        ("  replicas: 0", "  {{- if .Values.on }}\n  replicas: 0\n  {{- end }}", "5: this is a template"),
        ("  replicas: 0", "\treplicas: 0", "5: this is not YAML"),
        ("  replicas: 0", "  replicas: *none", "5: this is not YAML: the anchor none"),
        ("  replicas: 0", f"  replicas: {'[' * 300}{']' * 300}", "5: this is not YAML: it is nested"),
        ("gpu: 1}\n", f"gpu: 1}}\n{DEPLOYMENT}", "14: this is not YAML: a second object starts"),
        ("gpu: 1", "gpu: one", "12: nvidia.com/gpu: 'one' is not a quantity"),
        (
            "      containers:",
            "      tolerations: {key: a}\n      containers:",
            "8: `tolerations` has a map where a list",
        ),
        ("kind: Deployment\n", "#\n", "1: `kind` is missing"),
    ],
)
def test_a_bad_manifest_is_an_error_at_its_line(cli, write, old, new, problem):
    done = cli("inspect", write("k8s/chat.yaml", DEPLOYMENT.replace(old, new)), "--archs", "9.0")
    assert (done.code, done.out) == (2, "")
    assert f"k8s/chat.yaml:{problem}" in done.err


def test_what_cannot_be_audited_as_it_stands_is_an_error(cli, write, pipe, tmp_path):
    write("chart/Chart.yaml", "name: it")
    write("overlay/kustomization.yaml", "images: [{name: app, newTag: v2}]")
    write("both/chat.yaml", DEPLOYMENT)
    write_tree(tmp_path / "work/both", {"libops.so": b""})
    file, cut = write("chat.yaml", DEPLOYMENT), write("cut.json", '{"apiVersion": "v1", "items": [{"kind": "Node"}]}')
    pipe("")
    for args, words in {
        ("chart", "--archs", "9.0"): "helm template chart | gpuimg inspect -",
        ("overlay", "--archs", "9.0"): "kubectl kustomize overlay | gpuimg inspect -",
        ("both", "--archs", "9.0"): "holds both manifests and libraries",
        ("-", "--archs", "9.0"): "Standard input holds no Kubernetes object",
        ("absent.yaml", "--archs", "9.0"): "Cannot read the manifest absent.yaml",
        (file, "some/image:1", "--archs", "9.0"): "some/image:1 is no manifest",
        ("/bin/sh", "--inventory", cut): "it is kubectl's output",
        (file,): "Add --cluster, --inventory or --archs",
        (file, "--inventory", cut): "not a whole list of nodes",
    }.items():
        done = cli("inspect", *args)
        assert (done.code, words in done.err) == (2, True), done.err


def test_the_pull_request_check_passes_actionlint():
    subprocess.run([need("bin/actionlint"), ROOT / "examples/github-audit.yml"], check=True)


def test_an_inventory_alone_and_strict_hold_for_an_image_too(cli, write, publish, image, ampere, hopper):
    inventory = write("gpus.txt", f"GPU 0: NVIDIA A10 (UUID: {A10.uuid})\n")
    assert cli("inspect", image, "--inventory", inventory).code == 1
    partial = publish(image_of({TORCH: ampere, "b/libtorch_cuda.so": hopper}), "partial:1")
    assert [cli("inspect", partial, "--archs", "8.6", *flag).code for flag in ([], ["--strict"])] == [0, 1]
    assert [cli("inspect", image, "--strict", *archs).code for archs in (["--archs", "9.0"], [])] == [0, 2]
