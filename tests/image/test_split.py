"""A fleet as the fewest images, and the other ways in which one command makes several."""

import json
import shlex
from itertools import combinations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpuimg.cuda.arch import Arch
from gpuimg.cuda.version import Version
from gpuimg.gpus.model import Gpu
from gpuimg.image.plan.choices import choices
from gpuimg.image.plan.request import Request
from gpuimg.image.plan.rules import rules
from gpuimg.image.plan.split import Machine, archs_of, split
from gpuimg.profiles import load_profile

T4, P40, A100, RTX_5090 = "Tesla T4, 7.5", "Tesla P40, 6.1", "NVIDIA A100, 8.0", "RTX 5090, 12.0"
OLD, NEW = "535.104.05", "595.45.04"


@pytest.fixture
def fleet(tmp_path):
    """The options that name these machines, each a driver and its cards."""

    def fleet(*machines):
        options = []
        for number, (driver, *cards) in enumerate(machines):
            rows = [
                f"GPU-{number:04}{slot:04}-0000-0000-0000-000000000000, {card}, {driver}\n"
                for slot, card in enumerate(cards)
            ]
            (tmp_path / f"{number}.csv").write_text("uuid, name, compute_cap, driver_version\n" + "".join(rows))
            options += ["--inventory", tmp_path / f"{number}.csv"]
        return options

    return fleet


@pytest.fixture
def images(cli):
    def images(*options):
        done = cli("build", "--split", "--dry-run", "--json", *options)
        assert done.code == 0, done.err
        return json.loads(done.out)["images"]

    return images


def summary(images):
    return [(image["archs"], image["torch"], len(image["gpus"])) for image in images]


def test_one_old_driver_gets_an_image_of_its_own(images, fleet):
    found = images("--archs", "native", *fleet((OLD, T4), (NEW, A100, A100), (NEW, RTX_5090), (NEW, T4)))
    assert summary(found) == [("7.5;8.0;12.0", "2.16.0", 4), ("7.5", "2.7.1", 1)]
    assert found[1]["gpus"][0]["driver"] == OLD


def test_a_machine_has_one_image_for_all_its_cards_if_there_is_one(images, fleet):
    assert summary(images(*fleet((NEW, P40, A100)))) == [("6.1;8.0", "2.14.1", 2)]
    assert summary(images(*fleet((NEW, P40), (NEW, A100)))) == [("8.0", "2.16.0", 1), ("6.1", "2.14.1", 1)]
    assert len(images("--method", "wheel", *fleet((NEW, P40, RTX_5090)))) == 2


def test_an_app_without_torch_is_split_only_where_it_must_be(images, fleet):
    assert len(images("ollama", *fleet(("580.1", P40), (NEW, A100)))) == 1


def test_each_command_gives_its_plan_on_a_runner_that_knows_no_fleet(cli, images, fleet):
    options = ("--pip", "six>=1; os_name == 'posix'", "--lean", "--time-limit=5h", "--push", "-t", "example.com/a:v1")
    found = images("comfyui", *options, *fleet((OLD, T4), (NEW, A100)))
    assert found[1]["tag"].startswith("example.com/a:v1-")
    assert found[0]["tag"] != found[1]["tag"]
    for image in found:
        words = shlex.split(image["command"])
        assert {"six>=1; os_name == 'posix'", "--lean", "5h", "--push"} <= set(words)
        assert {"--split", "--inventory", "--dry-run", "--json"}.isdisjoint(words)
        assert json.loads(cli(*words[1:], "--dry-run", "--json").out).items() <= image.items()


def test_without_the_option_a_plan_says_who_holds_it_back(cli, fleet):
    held = cli("build", "--dry-run", *fleet((OLD, T4), (NEW, A100)))
    assert "held to torch 2.7.1 by GPU-00000000 (Tesla T4), with arch 7.5 and driver 535.104.05" in held.err
    assert "--split` makes 2 images, with torch up to 2.16.0" in held.err
    assert cli("build", "--dry-run", *fleet((NEW, T4), (NEW, A100))).err == ""
    assert cli("build", "--dry-run", "--driver", "535", *fleet((OLD, T4), (NEW, A100))).err == ""
    assert cli("build", "--dry-run", "--torch", "2.6", *fleet((OLD, T4), (NEW, A100))).err == ""


def test_an_unknown_driver_is_said_aloud(cli, fleet):
    machines = fleet(("[N/A]", T4), (NEW, A100))
    for options in ((), ("--split",)):
        assert "driver of GPU-00000000 (Tesla T4) is unknown" in cli("build", "--dry-run", *options, *machines).err
    assert cli("build", "--dry-run", "--driver", "any", *machines).err == ""


def test_an_unknown_driver_gets_the_image_that_asks_least_and_holds_no_other_back(images, fleet):
    found = images(*fleet(("[N/A]", T4), (NEW, A100)))
    assert [(it["archs"], it["min_driver"]) for it in found] == [("8.0", "595"), ("7.5", "520")]
    assert [it["min_driver"] for it in images("--method", "wheel", *fleet(("[N/A]", RTX_5090)))] == ["570"]


def test_so_does_one_image_for_a_fleet_with_an_unknown_driver(cli, fleet):
    done = cli("build", "--dry-run", "--json", *fleet(("[N/A]", T4), (NEW, A100)))
    assert (json.loads(done.out)["min_driver"], "with arch 7.5 and driver unknown" in done.err) == ("520", True)


@pytest.mark.parametrize(("build", "driver"), [("{}", "520"), ("{driver: any}", "595"), ("{driver: 580}", "580")])
def test_so_does_a_files_image_unless_it_names_a_driver(cli, fleet, tmp_path, build, driver):
    file = tmp_path / "gpuimg.yaml"
    file.write_text(f"workloads:\n  train: {{profile: torch, gpus: all, args: [python], build: {build}}}\n")
    done = cli("build", "-f", file, "--dry-run", "--json", *fleet(("[N/A]", T4)))
    assert [image["min_driver"] for image in json.loads(done.out)["builds"]] == [driver]


def test_a_gpu_that_no_image_serves_is_named(cli, fleet):
    done = cli("build", "vllm", "--split", "--dry-run", *fleet((NEW, A100), (NEW, P40)))
    assert (done.code, "No image can serve GPU-00010000 (Tesla P40)" in done.err) == (2, True)


MACHINES = st.tuples(
    st.sampled_from(["6.1", "7.0", "7.5", "8.6", "9.0"]), st.sampled_from(["535", "550", "575", "595"])
)


@settings(max_examples=20)
@given(st.lists(MACHINES, min_size=1, max_size=6))
def test_each_machine_gets_its_newest_torch_and_fewer_images_could_not_do_that(kinds):
    gpus = [
        Gpu(f"{n}", arch=Arch(*map(int, arch.split("."))), driver=Version.parse(driver))
        for n, (arch, driver) in enumerate(kinds)
    ]
    profile = load_profile("torch")

    def newest_pairs(gpu):
        alone = Request(profile, archs_of([gpu]), driver=gpu.driver)
        fitting = [it for it in choices(alone) if it.shipped and all(rule.holds(it) for rule in rules(alone))]
        pairs = {(it.release.version, it.toolkit.version) for it in fitting}
        return {pair for pair in pairs if pair[0] == max(pairs)[0]}

    wanted = {gpu: newest_pairs(gpu) for gpu in gpus}
    groups = split(Request(profile, archs_of(gpus)), [Machine([gpu]) for gpu in gpus])
    given = {gpu: (it.plan.release.version, it.plan.toolkit.version) for it in groups for gpu in it.gpus}
    assert all(given[gpu] in pairs for gpu, pairs in wanted.items())
    for fewer in combinations(set().union(*wanted.values()), len(groups) - 1):
        assert not all(pairs & set(fewer) for pairs in wanted.values())


def test_each_platform_has_a_plan_of_its_own(cli):
    done = cli("build", "--archs", "9.0", "--driver", "535", "--platform", "linux/amd64, arm64", "--dry-run", "--json")
    amd64, arm64 = json.loads(done.out)["platforms"]
    assert (amd64["platform"], amd64["warnings"], arm64["platform"]) == ("linux/amd64", [], "linux/arm64")
    assert "never shipped" in arm64["warnings"][0]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ("--split --archs 8.0", "takes the archs and the drivers from the machines"),
        ("--split --driver 570", "takes the archs and the drivers from the machines"),
        ("--split --platform amd64,arm64", "each make several images"),
        ("--platform amd64,riscv64", "no platform 'riscv64'"),
        ("--time-limit 300", "with a unit"),
        ("--label team", "NAME=VALUE"),
        ("--label gpuimg.archs=9.0", "gpuimg's own"),
        ("--label api_token=hunter2", "looks like a secret"),
        ("--compile-cache redis://:hunter2@cache", "GPUIMG_COMPILE_CACHE_LOGIN"),
        ("--compile-cache 'http://cache|bearer-token=hunter2'", "GPUIMG_COMPILE_CACHE_LOGIN"),
        ("--compile-cache https://cache/a", "without TLS"),
        ("--compile-cache s3://bucket", "not a server that ccache can use"),
        ("--compile-cache ''", "is empty"),
    ],
)
def test_bad_options_are_refused(cli, fleet, options, said):
    done = cli("build", "--dry-run", *fleet((NEW, A100)), *shlex.split(options))
    assert (done.code, said in done.err, "hunter2" in done.err) == (2, True, False), done.err
