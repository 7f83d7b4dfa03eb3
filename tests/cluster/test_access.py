"""Reaching a cluster: kubeconfigs, a pod's own account, permissions and long lists."""

import json
import os

import pytest

from gpuimg.cluster import client, connect, connection
from tests.cluster.conftest import IMAGE, UUID, documents
from tests.lab.cluster import hardware
from tests.lab.cluster.control_plane import free_ports
from tests.lab.programs import ROOT, wait_for
from tests.registry.pods import claim, pod


@pytest.fixture
def become(site, monkeypatch):
    """Act as the service account of manifests/rbac.yaml, less the cluster-wide rules for `without`."""

    def switch(without=()):
        text = (ROOT / "manifests/rbac.yaml").read_text()
        objects = documents(
            text.replace("namespace: default", f"namespace: {site.namespace}").replace("read-gpus", site.namespace)
        )
        for one in objects:
            if one["kind"] == "ClusterRole":
                one["rules"] = [rule for rule in one["rules"] if not set(rule["resources"]) & set(without)]
        site.api.create(*objects)
        token = site.cluster.kubectl("create", "token", "gpuimg", "-n", site.namespace)
        monkeypatch.setenv("KUBECONFIG", str(site.cluster.kubeconfig("limited", token, site.namespace)))
        return objects

    return switch


def test_the_shipped_rbac_is_enough_and_no_more(site, become, deploy, cli, tmp_path):
    first, second = site.add_dra("a")
    shared, _ = site.add_hami("h")
    uses = {"container": {"resources": {"claims": [{"name": "nic"}]}}, "runtimeClassName": "nvidia"}
    audited = pod("it", IMAGE, resourceClaims=[{"name": "nic", "resourceClaimName": "nic"}], **uses)
    (tmp_path / "pod.json").write_text(json.dumps([audited, claim("nic", {"deviceClassName": "nic.example.com"})]))
    objects = become()
    results = [
        cli("inspect", tmp_path / "pod.json", "--cluster"),
        deploy("--gpu", first.uuid[:12], "vllm", "-e", "HF_TOKEN=x"),
        deploy("--gpu", first.uuid, "vllm", "--replicas=1"),
        deploy("--gpu", shared.uuid, "vllm", "--kind", "pod"),
        deploy("--gpu=auto", "--nodes=1", "--via=hami", "vllm", "--name=group", "-d"),
        deploy("--gpu", second.uuid, "torch", "--image", IMAGE, "--storage=none", "--", "exit", "0"),
        *(cli(*command, "--cluster") for command in (["gpus"], ["ps"], ["stop", "--all"])),
    ]
    assert [(result.code, "may not" in result.err) for result in results] == [(0, False)] * len(results)

    granted = {
        (verb, resource)
        for one in objects
        for rule in one.get("rules", ())
        for verb in rule["verbs"]
        for resource in rule["resources"]
    }
    used = site.cluster.requests_of(f"system:serviceaccount:{site.namespace}:gpuimg")
    assert granted == used | {("create", resource) for verb, resource in used if verb == "patch"}


def test_a_refusal_names_the_missing_permission(site, become, deploy, cli):
    card, _ = site.add_dra("a")
    become(without=["resourceslices"])
    for result in (cli("gpus", "--cluster"), deploy("--gpu", card.uuid, "vllm", code=1)):
        assert result.code == 1
        assert "may not list resourceslices.resource.k8s.io cluster-wide" in result.err
    assert "may not list deployments.apps in the namespace default" in cli("ps", "-n", "default").err


def test_without_nodes_and_others_pods_it_warns_and_goes_on(site, become, deploy):
    card, _ = site.add_dra("a")
    become(without=["nodes", "pods"])
    assert "may not list pods cluster-wide" in deploy("--gpu", card.uuid, "ollama").err


def test_gpus_lists_every_source_with_nodes_and_holders_a_page_at_a_time(site, deploy, cli, monkeypatch, tmp_path):
    monkeypatch.setattr(client, "PAGE_SIZE", 2)
    cards = {site.node(name): site.add_dra(name, 1) for name in "abc"} | {site.node("h"): site.add_hami("h", 1)}
    cards[site.node("plain")] = [saved] = site.add_plugin("plain", 1)
    file = tmp_path / f"{site.node('plain')}.txt"
    file.write_text(f"GPU 0: {saved.product} (UUID: {saved.uuid})\n")
    deploy("--gpu", cards[site.node("b")][0].uuid, "ollama")
    pod = site.pod()
    allocated = {"hami.io/vgpu-devices-allocated": f"{cards[site.node('h')][0].uuid},NVIDIA,3000,0:;"}
    spec = {key: pod["spec"][key] for key in ("securityContext", "volumes")}
    spec["containers"] = [pod["spec"]["containers"][0] | {"resources": {}}]
    site.create(
        {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "theirs", "annotations": allocated}, "spec": spec}
    )

    listed = json.loads(cli("gpus", "--cluster", "--inventory", file, "--json").out)["gpus"]
    assert [(gpu["node"], gpu["uuid"], gpu["arch"]) for gpu in listed] == [
        (n, c[0].uuid, "8.0") for n, c in cards.items()
    ]
    assert [gpu["via"] for gpu in listed] == ["dra", "dra", "dra", "hami", None]
    holders = [[holder["name"] for holder in gpu["holders"]] for gpu in listed]
    assert holders == [[], [pod["metadata"]["name"]], [], ["theirs"], []]
    assert "theirs" in cli("gpus", "--cluster").out


def test_the_json_of_a_cluster_is_an_inventory_for_generate(site, cli, generate, tmp_path):
    _, card = site.add_dra("a")
    saved = tmp_path / "cluster.json"
    saved.write_text(cli("gpus", "--cluster", "--json").out)
    text = json.dumps(generate("vllm", "--gpu", card.uuid[:10], "--via", "runtime", "--inventory", saved))
    assert card.uuid in text
    assert site.node("a") in text


def test_a_damaged_hami_annotation_hides_only_its_own_node(site, cli):
    card, _ = site.add_hami("good")
    site.api.create(hardware.node(site.node("bad"), annotations={"hami.io/node-nvidia-register": '[{"id":'}))
    result = cli("gpus", "--cluster")
    assert card.uuid[:12] in result.out
    assert site.node("bad") in result.err


def test_the_first_current_context_counts_as_it_does_for_kubectl(control_plane, monkeypatch):
    files = [control_plane.kubeconfig(name, control_plane.token, f"in-{name}") for name in ("first", "second")]
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(["/absent", *map(str, files)]))
    kubectl = control_plane.kubectl("config", "current-context", env={"KUBECONFIG": os.environ["KUBECONFIG"]})
    assert (connect().context, connect().namespace) == (kubectl, "in-first")
    assert connect("second").flags == "--context second -n in-second"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_kubeconfig_is_read_however_it_was_saved(site, monkeypatch, tmp_path, encoding):
    text = site.cluster.kubectl("config", "view", "--raw")
    (tmp_path / "config").write_text(text, encoding=encoding, newline="\r\n")
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "config"))
    assert connect().dra_version == "v1"


def test_kubeconfigs_merge_with_paths_relative_to_each_file(control_plane, monkeypatch, tmp_path):
    config = json.loads(control_plane.kubectl("config", "view", "--raw", "-o", "json"))
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere/ca.pem").write_bytes(control_plane.certificate.read_bytes())
    cluster = {"server": control_plane.server, "certificate-authority": "ca.pem"}
    clusters = {"clusters": [{"name": config.pop("clusters")[0]["name"], "cluster": cluster}]}
    overruled = {"clusters": [clusters["clusters"][0] | {"cluster": {"server": "https://127.0.0.1:1"}}]}
    files = {tmp_path / "elsewhere/first": clusters, tmp_path / "second": config | overruled}
    for file, content in files.items():
        file.write_text(json.dumps(content), encoding="utf-16")
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(map(str, files)))
    assert connect().dra_version == "v1"


def test_in_a_pod_it_uses_the_service_account(site, become, deploy, monkeypatch, tmp_path):
    from kubernetes.config import incluster_config

    card, _ = site.add_dra("a")
    become()
    (tmp_path / "token").write_text(site.cluster.kubectl("create", "token", "gpuimg", "-n", site.namespace))
    (tmp_path / "namespace").write_text(site.namespace)
    monkeypatch.setattr(incluster_config, "SERVICE_TOKEN_FILENAME", str(tmp_path / "token"))
    monkeypatch.setattr(incluster_config, "SERVICE_CERT_FILENAME", str(site.cluster.certificate))
    monkeypatch.setattr(connection, "_POD_NAMESPACE", tmp_path / "namespace")
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "absent"))
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", site.cluster.server.rpartition(":")[2])
    assert "in-cluster" in deploy("--gpu", card.uuid, "ollama").err
    assert wait_for(site.allocated, "an allocation") == [card.uuid]


def test_a_cluster_that_cannot_be_used_gets_a_clear_error(control_plane, cli, monkeypatch, tmp_path):
    good = control_plane.kubeconfig("good", control_plane.token).read_text()
    closed = f"https://127.0.0.1:{free_ports(1)[0]}"
    file = tmp_path / "config"
    monkeypatch.setenv("KUBECONFIG", str(file))
    assert "There is no kubeconfig" in cli("deploy", "--gpu", UUID, "vllm").err
    for text, args, said in [
        (good.replace(control_plane.server, closed), [], "Cannot reach the cluster good"),
        (good.replace(control_plane.token, "expired"), [], "does not accept your credentials"),
        (good, ["--context", "typo"], "--context: good"),
        (good, ["-n", "../nodes"], "cannot be a namespace"),
        (good[:-3], [], "is not YAML"),
        ("- a list", [], "Cannot use the kubeconfig"),
        ("", [], "no current context"),
    ]:
        file.write_text(text)
        result = cli("ps", "--cluster", *args)
        assert (result.code > 0, said in result.err, control_plane.token in result.err) == (True, True, False), (
            result.err
        )
