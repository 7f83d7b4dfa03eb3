"""A request gets the same image, and the same findings about it, from every command and from the chart."""

import json
import re
import shlex
from pathlib import Path

import pytest

from tests.cluster.conftest import documents, only, pod_of
from tests.lab.gpu_engine import INVENTORY
from tests.lab.programs import ROOT
from tests.one_answer import small_target
from tests.one_answer.answers import assert_all, assigned, file_of
from tests.one_answer.conftest import FORMATS, ON_THE_NODE
from tests.one_answer.table import BUILDS, DRIVERS, REFUSED, SPELLINGS
from tests.run.conftest import BOX, A, B

RTX_3090 = json.loads(INVENTORY.read_text())["gpus"][0]


@pytest.fixture
def with_gpus(tmp_path, monkeypatch):
    def use(*gpus):
        (tmp_path / "gpus.json").write_text(json.dumps({"gpus": gpus}))
        monkeypatch.setenv("GPUIMG_INVENTORY", str(tmp_path / "gpus.json"))

    return use


def project_in(folder):
    folder.mkdir(parents=True)
    (folder / "requirements.txt").write_text("torch\n")
    (folder / "train.py").write_text(f"print({folder.parent.name!r})\n")
    return folder


def matching(pattern):
    return lambda result: sorted(set(re.findall(pattern, result.out)))


def says(words):
    return lambda result: words in " ".join((result.out + result.err).split())


def conditions(result):
    """What a pod's claim asks of its GPU."""
    claim = only(documents(result.out), "ResourceClaimTemplate", "ResourceClaim")
    return re.findall(r'"expression": "(.*?[^\\])"', json.dumps(claim))


def test_the_small_target_is_small():
    assert len(Path(small_target.__file__).read_text().splitlines()) < 80


@pytest.mark.parametrize(("arch", "selector"), BUILDS)
def test_the_archs_of_a_build_decide_its_gpu(ways, tmp_path, arch, selector):
    build = {"project": str(project_in(tmp_path / "proj")), "archs": [arch]}
    file = file_of(tmp_path, image="reg.example.com/train:1", build=build, gpus=[selector], args="python train.py")
    gpus = BUILDS[arch, selector]
    results = ways.generated_from(file) | {
        "deploy": ways.cli("deploy", "--dry-run", "--json", *ON_THE_NODE, "-f", file),
        "run": ways.on_engine("run", "--dry-run", "-f", file),
    }
    assert_all(results, assigned, gpus)
    built = {"build -f": ways.cli("build", "-f", file, "--dry-run", "--json")}
    assert_all(built, lambda result: json.loads(result.out)["builds"][0]["archs"], REFUSED if gpus == REFUSED else arch)


@pytest.mark.parametrize(("driver", "image"), DRIVERS.items())
def test_the_driver_decides_the_image(ways, with_gpus, driver, image):
    with_gpus(RTX_3090 | {"driver": driver})
    results = ways.generated("vllm", "--gpu", A)
    results["deploy"] = ways.cli("deploy", "--dry-run", "--json", *ON_THE_NODE, "vllm", "--gpu", A)
    results["run"] = ways.on_engine("run", "--dry-run", "vllm", "--gpu", A, "--force")
    values = results.pop("generate helm")  # They leave out an image that is the chart's own choice.
    assert_all(results, matching(r"vllm/vllm-openai:[\w.-]+"), [image])
    results["chart of generate helm"] = values
    assert_all(results, says("is not known, so it gets"), driver is None)


def test_an_inventory_gives_build_and_render_one_torch(ways):
    planned = json.loads(ways.cli("build", "--archs", "8.6", "--dry-run", "--json").out)
    assert f"torch {planned['torch']} " in ways.cli("render", "--archs", "8.6").out


@pytest.mark.parametrize("image", [*SPELLINGS, "vllm/vllm-openai:latest"])
def test_an_image_that_lacks_the_arch_is_found_out(ways, image):
    results = ways.all("vllm", "--image", image, "--gpu", B)
    del results["chart of generate helm"]  # Helm has no way to show a finding.
    assert_all(results, says("has kernels only for 7.5"), True)


@pytest.mark.parametrize("image", SPELLINGS)
def test_inspect_knows_the_profiles_images_offline(cli, monkeypatch, image):
    monkeypatch.setenv("GPUIMG_OFFLINE", "1")
    report = json.loads(cli("inspect", image, "--archs", "6.1,8.6", "--json").out)
    assert (report["source"], [it["verdict"] for it in report["verdicts"]]) == ("table", ["missing", "native"])


@pytest.mark.parametrize("image", SPELLINGS)
def test_every_spelling_of_an_image_gives_a_pod_its_conditions(ways, image):
    plain = conditions(ways.cli("generate", "k8s", "vllm", "--gpu", "auto", "--image", SPELLINGS[0]))
    assert "7.5" in str(plain)
    results = {
        "generate k8s": ways.cli("generate", "k8s", "vllm", "--gpu", "auto", "--image", image),
        "chart of generate helm": ways.chart(ways.cli("generate", "helm", "vllm", "--gpu=auto", "--image", image).out),
        "chart": ways.chart({"profile": "vllm", "gpuCount": 1, "image": image}),
    }
    assert_all(results, conditions, plain)


def test_an_images_own_kernels_become_the_pods_conditions(ways):
    job = ("torch", "--gpu", "auto", "--image", "localhost/for-ampere", "--storage=none", "--", "work")
    results = {
        "generate k8s": ways.cli("generate", "k8s", *job),
        "chart of generate helm": ways.chart(ways.cli("generate", "helm", *job).out),
    }
    assert_all(results, lambda result: set(re.findall(r"semver\('(\d+)", str(conditions(result)))), {"8"})
    assert_all(results, says("Nothing is known"), False)


def test_a_jetson_is_named_by_its_index(ways, with_gpus):
    with_gpus({"uuid": B.removeprefix("GPU-"), "index": 0, "name": "Orin (nvgpu)", "arch": "8.7"})
    results = ways.generated("torch", "--gpu", "0", "--image", BOX, "--", "work")
    results["generate env"] = ways.cli("generate", "env", "--gpu", "0")
    del results["generate helm"]  # Values name the GPU; the chart makes the variable.
    named = r"""(?:VISIBLE_DEVICES(?:[=:]|"?\s+value:)|device=|nvidia.com/gpu=|device_ids:\s*[-[])\s*["']?([\w-]+)"""
    assert_all(results, lambda result: set(re.findall(named, result.out)) - {"void"}, {"0"})


def test_build_and_run_need_the_same_images_for_a_file(ways):
    file = ROOT / "examples/home-server.yaml"
    [build] = json.loads(ways.cli("build", "-f", file, "--dry-run", "--json").out)["builds"]
    assert build["method"] == "wheel"
    assert build["tag"] in ways.on_engine("run", "--dry-run", "--force", "-f", file).err


@pytest.mark.parametrize(("restart", "is_service"), [(None, False), ("no", False), ("unless-stopped", True)])
def test_a_command_with_a_port_is_a_service_only_if_it_is_to_restart(ways, restart, is_service):
    options = ("torch", "--gpu", "0", "--image", BOX, "-p", "8888", *(("--restart", restart) if restart else ()))
    results = ways.generated(*options, "--", "serve")
    del results["generate helm"]
    kept_running = r"unless-stopped|Restart=always|kind: Deployment|restarts: true"
    assert_all(results, lambda result: bool(re.search(kept_running, result.out)), is_service)


def test_a_service_in_a_file_is_one_everywhere_and_is_probed(ways, tmp_path):
    results = ways.generated_from(file_of(tmp_path, profile="torch", gpus=[0], image=BOX, port=8888, args="serve"))
    results["chart"] = ways.chart(results.pop("generate helm").out)
    kept_running = r"unless-stopped|Restart=always|kind: Deployment|restarts: true"
    assert_all(results, lambda result: bool(re.search(kept_running, result.out)), True)
    for way in ("generate k8s", "chart"):
        assert "readinessProbe" in pod_of(documents(results[way].out))["spec"]["containers"][0]


def test_two_folders_of_one_name_are_two_images(ways, tmp_path):
    image_in = matching(r"localhost/gpuimg/src:[\w.-]+")
    images = []
    for folder in (project_in(tmp_path / parent / "src") for parent in "ab"):
        options = (folder, "--gpu", "0", "--", "python", "train.py")
        results = {form: ways.cli("generate", form, *options) for form in FORMATS}
        results["small target"] = ways.small_target(*options)
        results["run"] = ways.on_engine("run", "--dry-run", *options)
        images.append(image_in(results["run"]))
        assert_all(results, image_in, images[-1])
    assert images[0] != images[1]


def test_a_project_is_built_for_the_archs_that_are_asked_for(ways, tmp_path):
    options = (project_in(tmp_path / "proj"), "--gpu", "auto", "--archs", "6.1,8.6", "--", "python", "train.py")
    results = {
        "generate": ways.cli("generate", "docker", *options),
        "run": ways.on_engine("run", "--dry-run", *options),
    }
    assert_all(results, says("-sm61-sm86-"), True)

    advised = shlex.split(results["generate"].err.partition("Build it first: gpuimg ")[2])
    built = json.loads(ways.cli(*advised, "--dry-run", "--json").out)
    assert built["tag"] in results["generate"].out


def test_a_users_own_app_is_never_advised_to_build_an_image_without_it(ways, tmp_path):
    own = {"name": "own", "images": [{"name": "vllm/vllm-openai:v0.33.0", "archs": {"amd64": "8.0 8.6"}}]}
    (tmp_path / "own.yaml").write_text(json.dumps(own))
    results = ways.all(tmp_path / "own.yaml", "--gpu", B)
    del results["chart of generate helm"]
    assert_all(results, lambda result: ("with --image" in result.err, "gpuimg build" in result.err), (True, False))
