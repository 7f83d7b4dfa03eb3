"""Apptainer in the foreground, and its images."""

import json
import subprocess
import sys

import pytest

from gpuimg import labels
from gpuimg.image.plan.project.files import choose_files
from gpuimg.kernels.images import record
from gpuimg.kernels.paths import inspect_path
from tests.kernels.archives import oci_image_of, tar_of
from tests.kernels.conftest import gencode
from tests.lab.programs import need, wait_for
from tests.slurm.conftest import CARDS, saved_image

SHOW = ("--", "sh", "-c", 'echo "$CUDA_VISIBLE_DEVICES"')

# It runs in the cluster's network.
PUSH = """
import gzip, json, sys, tarfile
from tests.kernels.archives import Blobs
from tests.lab.registry import push
saved, blobs = tarfile.open(sys.argv[1]), Blobs()
[names] = json.load(saved.extractfile("manifest.json"))
config = json.load(saved.extractfile(names["Config"]))
layer = gzip.compress(saved.extractfile(names["Layers"][0]).read(), 1)
blobs.add_manifest(config, [blobs.add(layer, blobs.types["layer"] + "+gzip")])
push("127.0.0.1:5000", "tiny:1", blobs)
"""


def test_run_gives_exactly_the_named_gpu_and_holds_it(student):
    run = ("run", "--image", student.images["ampere"], "--gpu")
    script = 'echo "$CUDA_VISIBLE_DEVICES $MY_KEY" >seen; read -r line; echo "$line"; exit 7'
    words = (sys.executable, "-m", "gpuimg", *run, CARDS[1].uuid, "-e", "MY_KEY=s3cret", ".", "--", "sh", "-c", script)
    command = student.cluster.command(*words, cwd=student.folder, env=student.env)
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as first:
        seen = wait_for(lambda: (student.folder / "seen").exists() and student.read("seen"), "its start")
        assert seen == f"{CARDS[1].uuid} s3cret\n"
        assert "is held by" in student.gpuimg(*run, "1", *SHOW).stderr
        assert first.communicate("typed\n")[0] == "typed\n"
    assert first.returncode == 7
    assert student.gpuimg(*run, "0", "--image", student.images["turing"], *SHOW).returncode == 1


def test_run_within_an_allocation_and_the_generated_line(student):
    student.run("sbatch", "--gres=gpu:a100_80gb:1", "--output=/dev/null", "--wrap=sleep 300", check=True)
    wait_for(lambda: "RUNNING" in student.run("squeue", "--format=%T").stdout, "another job to take GPU 0")
    in_job = ("srun", "--gres=gpu:a100_80gb:1", sys.executable, "-m", "gpuimg")
    work = ("--gpu", "auto", "--image", student.images["both"], *SHOW)
    assert student.run(*in_job, "run", *work, check=True).stdout == f"{CARDS[1].uuid}\n"
    lines = student.run(*in_job, "generate", "apptainer", *work, check=True).stdout
    assert student.run("bash", "-c", lines, check=True).stdout == f"{CARDS[1].uuid}\n"


@pytest.mark.parametrize(
    ("of_job", "of_run", "code", "is_told"),
    [
        ([], [], 1, True),
        ([], ["--force"], 0, True),
        (["--exclusive=user"], [], 0, False),
        (["--exclusive"], [], 0, False),
    ],
)
def test_run_keeps_an_app_without_a_key_from_a_shared_node(student, of_job, of_run, code, is_told):
    in_job = ("srun", "--gres=gpu:a100_80gb:1", *of_job, sys.executable, "-m", "gpuimg")
    run = ("run", "--dry-run", *of_run, "--gpu", "auto", "--image", student.images["both"], "comfyui")
    done = student.run(*in_job, *run)
    assert (done.returncode, "other users" in done.stderr) == (code, is_told), done.stderr


@pytest.mark.parametrize("command", [("run", "--dry-run"), ("generate", "apptainer")])
def test_outside_a_job_a_clusters_machine_is_shared_too(student, command):
    done = student.gpuimg(*command, "--gpu", "auto", "--image", student.images["both"], "comfyui")
    assert (done.returncode, done.stdout, "other users" in done.stderr) == (1, "", True), done.stderr


def test_run_starts_one_on_each_gpu(student):
    work = ("--", "sh", "-c", 'echo "$CUDA_VISIBLE_DEVICES" >gpu-{rank}')
    student.gpuimg("run", "--gpu", "all", "--each", "--image", student.images["ampere"], *work, check=True)
    assert [student.read(f"gpu-{rank}").strip() for rank in (0, 1)] == [card.uuid for card in CARDS]


def test_without_an_engine_build_and_run_say_how_to_go_on(student):
    (student.folder / "requirements.txt").write_text("torch\n")
    env = {"DOCKER_HOST": f"unix://{student.folder}/none.sock", "GPUIMG_ENGINE": "apptainer"}
    for words in (("build", "--archs", "8.0", "--method", "wheel"), ("run", "--gpu", "0", ".")):
        assert "--output train.sif" in student.gpuimg(*words, env=env).stderr


def verdicts(student, image):
    done = student.gpuimg("inspect", image, "--archs", "7.5,8.0", "--json")
    return [verdict["verdict"] for verdict in json.loads(done.stdout)["verdicts"]]


def test_inspect_reads_a_sif_and_trusts_no_inherited_record(student, nvcc, tmp_path):
    """The label of this image claims kernels for 8.0, which its files lack."""
    ampere, turing = (nvcc("-shared", *gencode(code)) for code in ("sm_80", "sm_75"))
    claim = record(inspect_path(ampere), ["sha256:" + "0" * 64])
    (student.folder / "derived.tar").write_bytes(saved_image(turing.read_bytes(), {labels.KERNELS: claim}))
    student.run("apptainer", "build", "derived.sif", "docker-archive:derived.tar", check=True)
    assert verdicts(student, "derived.sif") == ["native", "missing"]


@pytest.mark.parametrize("length", [100, 5000, 40_000, -1])
def test_a_sif_that_is_cut_short_is_refused(images, cli, tmp_path, length):
    (tmp_path / "cut.sif").write_bytes(images["turing"].read_bytes()[:length])
    done = cli("inspect", tmp_path / "cut.sif")
    assert done.code == 2
    assert "no whole SIF" in done.err


def test_a_file_is_never_taken_for_a_name_in_a_registry(cli):
    for form in ("docker", "k8s"):
        done = cli("generate", form, "--gpu", "none", "--image", "train.sif")
        assert done.code == 2
        assert "only Apptainer runs" in done.err


def test_a_registrys_image_is_converted_once_before_the_job(student, cluster):
    settings = {"version": "0.1", "storage": {"inmemory": {}}, "http": {"addr": "127.0.0.1:5000"}}
    (student.folder / "registry.yml").write_text(json.dumps(settings))
    serve = f"{need('bin/docker-registry')} serve registry.yml >registry.log 2>&1 & read -r _; kill $!"
    with subprocess.Popen(cluster.command("sh", "-c", serve, cwd=student.folder), stdin=subprocess.PIPE):
        log = student.folder / "registry.log"
        wait_for(lambda: log.exists() and "listening on" in log.read_text(), "the registry")
        student.run(sys.executable, "-c", PUSH, student.images["turing"].with_suffix(".tar"), check=True)
        deploy = ("deploy", "--slurm", "--gpu", "auto", "--image", "127.0.0.1:5000/tiny:1", "--", "sh", "-c")
        first, second = (student.gpuimg(*deploy, "hostname >>nodes", env={"GPUIMG_OFFLINE": ""}) for _ in range(2))
    assert ["Converting" in done.stderr for done in (first, second)] == [True, False], first.stderr
    assert student.read("nodes") == "n2\nn2\n"


def test_an_image_in_the_projects_folder_stays_out_of_the_next(images, tmp_path):
    (tmp_path / "train.sif").write_bytes(images["turing"].read_bytes())
    (tmp_path / "train.tar").write_bytes(oci_image_of({"a": b""}))
    (tmp_path / "data.tar").write_bytes(tar_of({"a": b""}))
    (tmp_path / "network.sif").write_text("a binds b\n")
    assert choose_files(tmp_path).names == ("data.tar", "network.sif")
