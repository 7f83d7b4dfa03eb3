"""`deploy --slurm` on real Slurm and real Apptainer, as an ordinary user."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.lab.programs import wait_for
from tests.lab.slurm import UID

SHOW = 'echo "$(hostname) $CUDA_VISIBLE_DEVICES"'
HOSTILE = ["$(touch ran)", "`touch ran`", "a b", 'it\'s "so"', "", "x\n#SBATCH --hold", "-n", "%j\\", "${HOME}", "é;*"]


def test_a_job_lands_only_on_the_type_that_its_image_serves(student):
    for image, node in (("turing", "n2"), ("ampere", "n1")):
        job = student.deploy(image, "--gpu", "auto:5", "--each", ".", "--", "sh", "-c", f"{SHOW} >{image}-{{rank}}")
        assert {student.read(f"{image}-{rank}").split()[0] for rank in range(5)} == {node}
        assert (job["state"], job["exit_code"], len(job["logs"])) == ("completed", 0, 5)


def test_inside_it_is_the_same_workload(student):
    student.run("sbatch", "--gres=gpu:geforce_rtx_2060:1", "--output=/dev/null", "--wrap=sleep 300", check=True)
    wait_for(lambda: "RUNNING" in student.run("squeue", "--format=%T").stdout, "another job to take GPU 0")
    script = 'env >out/env; pwd >out/pwd; touch ~/.cache/kept; cp ~/.cache/huggingface/hub/model out; echo "$@"'
    (student.folder / "train.sh").write_text(script)
    hub = student.cluster.make_folder(student.folder.with_name("huggingface"))
    (student.cluster.make_folder(hub / "hub") / "model").write_text("weights")
    student.cluster.make_folder(student.folder / "out")
    env = {"PYTHONPATH": f"/leak:{student.cluster.env['PYTHONPATH']}", "MY_KEY": "s3cret", "SBATCH_GRES": "gpu:2"}
    env["HF_HOME"] = hub
    options = ("--gpu", "auto", "--name", "train", "-e", "MY_KEY", "-e", "DB_PASSWORD=hunter2", "--time", "5")
    job = student.deploy("turing", *options, ".", "--", "sh", "train.sh", "done", env=env)

    inside = dict(line.split("=", 1) for line in student.read("out/env").splitlines())
    assert (inside["CUDA_VISIBLE_DEVICES"], inside["SLURM_JOB_ID"]) == ("1", job["job"])
    assert (inside["MY_KEY"], inside["DB_PASSWORD"], inside.get("PYTHONPATH")) == ("s3cret", "hunter2", None)
    assert (student.read("out/pwd"), (student.folder / "out/pwd").stat().st_uid) == ("/workspace\n", UID)
    assert Path(student.env["XDG_DATA_HOME"], "gpuimg/volumes/gpuimg-torch/kept").exists()
    assert student.read("out/model") == "weights"
    assert "TimeLimit=00:05:00" in student.run("scontrol", "show", "job", job["job"]).stdout
    kept = "".join(file.read_text() for file in Path(student.env["XDG_STATE_HOME"]).rglob("train.*"))
    assert "MY_KEY" in kept
    assert "s3cret" not in kept
    assert "hunter2" not in kept
    assert job["logs"] == [str(student.folder / f"train-{job['job']}.out")]
    assert student.gpuimg("logs", "--slurm", cwd=student.cluster.home).stdout.endswith("done\n")


def test_a_job_that_asked_for_no_gpu_sees_none(student):
    student.deploy("both", "--gpu", "none", "torch", "--", "sh", "-c", 'echo "[${CUDA_VISIBLE_DEVICES-all}]" >seen')
    assert student.read("seen") == "[]\n"
    take = [sys.executable, "-m", "gpuimg", "exec", "--gpu", "auto", "--", "printenv", "CUDA_VISIBLE_DEVICES"]
    assert "which has none" in student.run("srun", *take).stderr


def test_two_nodes_get_their_ranks_and_their_own_gpus(student):
    student.run("sbatch", "-p", "ampere", "-w", "n3", "--gres=gpu:1", "-o", "/dev/null", "--wrap=sleep 300", check=True)
    wait_for(lambda: "RUNNING" in student.run("squeue", "--format=%T").stdout, "another job to take GPU 0 of n3")
    script = f"({SHOW}; echo $PET_MASTER_ADDR $PET_NNODES $PET_NPROC_PER_NODE) >rank-$PET_NODE_RANK"
    student.deploy("both", "--gpu", "auto", "--nodes", "2", "--partition", "ampere", ".", "--", "sh", "-c", script)
    assert [student.read(f"rank-{rank}") for rank in (0, 1)] == ["n1 0\nn1 2 1\n", "n3 1\nn1 2 1\n"]


def test_a_failed_job_is_explained(student):
    deploy = ("deploy", "--slurm", "--image", student.images["turing"], "--name", "train")
    error = "RuntimeError: CUDA error: no kernel image is available for execution on the device"
    known = student.gpuimg(*deploy, "--gpu", "auto", ".", "--", "sh", "-c", f"echo '{error}'; exit 3")
    assert known.returncode == 1
    assert "on n2) ended with code 3" in known.stderr
    assert "gpuimg inspect" in known.stderr
    one_task = student.gpuimg(
        *deploy, "--gpu", "auto:2", "--each", ".", "--", "sh", "-c", "echo no {rank}; exit {rank}"
    )
    assert "task 1 of job" in one_task.stderr
    assert "1 completed, 1 failed (1)" in one_task.stderr
    assert "> no 1" in one_task.stderr
    [listed] = student.json("ps", "--slurm")["workloads"]
    assert (listed["state"], listed["exit_code"]) == ("failed", 1)


def test_hostile_text_stays_text(student):
    folder = student.cluster.make_folder(student.folder / "my $(touch ran) '%j\",:#")
    image = folder / "an `image` #1.sif"
    image.write_bytes(student.images["turing"].read_bytes())
    comment = "a \"b\" #c \\ $(touch ran) 'd'"
    options = ["--gpu", "auto", "--image", image.name, f"--sbatch=--comment={comment}"]
    options += [f"--env=V{number}={text}" for number, text in enumerate(HOSTILE)]
    values = " ".join(f'"$V{number}"' for number in range(len(HOSTILE)))
    command = [".", "--", "sh", "-c", f'printf "%s\\0" "$@" {values} >>words', "sh", *HOSTILE]

    [job] = student.json("deploy", "--slurm", "--nodes", "1", *options, *command, cwd=folder)["workloads"]
    script = student.gpuimg("generate", "sbatch", *options, *command, cwd=folder, check=True).stdout
    by_hand = student.run("sbatch", "--wait", "--parsable", input=script, cwd=folder, check=True).stdout.strip()
    assert (folder / "words").read_text().split("\0")[:-1] == HOSTILE * 4
    for its_id in (job["job"], by_hand):
        assert f"Comment={comment}" in student.run("scontrol", "show", "job", its_id).stdout
    assert [Path(log).parent for log in job["logs"]] == [folder]
    assert list(student.cluster.home.rglob("ran")) == []


def test_a_service_gets_a_key_that_only_its_user_can_read(student):
    profile = {"name": "web", "arguments": "command", "port": 8000, "secrets": ["WEB_KEY"], "api_key": "WEB_KEY"}
    profile["args"] = ["sh", "-c", 'echo "$WEB_KEY" >/out/new; mv /out/new /out/key; sleep 600']
    (student.folder / "web.yaml").write_text(json.dumps(profile))
    options = ("--image", student.images["turing"], "--gpu", "auto", "-v", "./out:/out", "./web.yaml")
    file = Path(student.env["XDG_STATE_HOME"], "gpuimg/slurm/web.key")
    done = student.gpuimg("deploy", "--slurm", *options, check=True)
    wait_for((student.folder / "out/key").exists, "the service")
    key = student.read("out/key").strip()
    assert (len(key), file.read_text().strip(), file.stat().st_mode & 0o077) == (48, key, 0)
    assert str(file) in done.stderr
    assert key not in done.stdout + done.stderr + "".join(it.read_text() for it in file.parent.glob("*.sbatch"))
    student.gpuimg("deploy", "--slurm", *options, check=True)
    assert file.read_text().strip() == key
    student.gpuimg("stop", "--slurm", "web", check=True)
    assert not file.exists()

    script = student.gpuimg("generate", "sbatch", *options, check=True).stdout
    assert "WEB_KEY: Export it first" in student.run("bash", "-c", script).stderr


@pytest.mark.parametrize("app", ["comfyui", "vllm"])
def test_an_app_that_no_key_guards_does_not_share_its_node_with_other_users(student, app):
    deploy = ("deploy", "--slurm", "--dry-run", "--image", student.images["turing"], "--gpu", "auto", app)
    refused = student.gpuimg(*deploy)
    assert (refused.returncode, "--sbatch=--exclusive=user" in refused.stderr) == (1, True)
    assert "other users" not in student.gpuimg(*deploy, "--sbatch=--exclusive=user", check=True).stderr
    assert "other users" in student.gpuimg(*deploy, "--force", check=True).stderr


@pytest.mark.parametrize(("app", "is_alone"), [("comfyui", True), ("vllm", True), ("jupyter", False)])
def test_a_generated_script_keeps_other_users_from_such_an_app(student, app, is_alone):
    done = student.gpuimg("generate", "sbatch", "--image", student.images["turing"], "--gpu", "auto", app, check=True)
    assert ("#SBATCH --exclusive=user" in done.stdout, "other users" in done.stderr) == (is_alone, False)
    assert student.run("sbatch", "--test-only", input=done.stdout).returncode == 0


def test_a_service_listens_on_loopback_until_it_is_stopped(student):
    profile = {
        "name": "web",
        "arguments": "command",
        "args": ["sh", "-c", "echo serving; exec httpd -f -p $LISTEN"],
        "env": {"LISTEN": "0.0.0.0:{port}"},
        "host_network": {"env": {"LISTEN": "{address}:{port}"}},
        "port": 8000,
    }
    (student.folder / "web.yaml").write_text(json.dumps(profile))
    job = student.deploy("turing", "--gpu", "auto", "--port", "8123", "./web.yaml")
    assert job["tunnel"].startswith("ssh -N -L 8123:127.0.0.1:8123 -J student@")
    assert job["tunnel"].endswith(" student@n2")
    wait_for(lambda: "127.0.0.1:8123" in student.run("ss", "--listening", "--tcp", "--numeric").stdout, "the port")
    assert job["tunnel"] in student.gpuimg("ps", "--slurm").stderr

    again = student.deploy("turing", "--gpu", "auto", "--port", "8123", "./web.yaml")
    assert (again["job"], again["change"]) == (job["job"], "unchanged")
    other = student.gpuimg("deploy", "--slurm", "--image", student.images["turing"], "--gpu", "auto", "./web.yaml")
    assert "in the queue with other settings" in other.stderr

    follow = student.cluster.command(sys.executable, "-m", "gpuimg", "logs", "--slurm", "-f", env=student.env)
    with subprocess.Popen(follow, stdout=subprocess.PIPE, text=True) as reader:
        assert "serving\n" in iter(reader.stdout.readline, "")
        neighbour = student.run("sbatch", "--hold", "--parsable", "--job-name=web", "--wrap=true").stdout.strip()
        assert student.json("stop", "--slurm", "--all") == {"stopped": ["web"]}
        reader.communicate()
    assert reader.returncode == 0
    wait_for(lambda: student.queue() == [neighbour], "only the job that is not gpuimg's")
    assert student.json("ps", "--slurm") == {"workloads": []}


def test_force_replaces_a_job_and_still_asks_for_the_right_type(student):
    held = ("--gpu", "auto", "--name", "train", "--detach", "--sbatch=--hold")
    first = student.deploy("turing", *held, "--", "true")
    second = student.deploy("turing", *held, "--force", "--", "false")
    assert (second["gres"], second["state"]) == (first["gres"], "pending")
    assert student.queue() == [second["job"]]


def test_an_array_that_is_cancelled_ends_the_wait(student):
    deploy = (
        "deploy",
        "--slurm",
        "--image",
        student.images["turing"],
        "--gpu",
        "auto:6",
        "--each",
        "--",
        "sleep",
        "300",
    )
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(student.gpuimg, *deploy)
        wait_for(lambda: "RUNNING" in student.run("squeue", "--format=%T").stdout, "its first tasks")
        student.run("scancel", "--me", check=True)
    assert waiting.result().returncode == 1
    assert "was cancelled" in waiting.result().stderr


def test_a_job_that_cannot_run_is_not_waited_for(student):
    deploy = ("deploy", "--slurm", "--image", student.images["turing"], "--gpu", "auto")
    refused = student.gpuimg(*deploy, "--sbatch=--constraint=nvlink")
    assert refused.returncode == 2
    assert "Invalid feature specification" in refused.stderr
    assert student.queue() == []
    assert "no node with all that it asks for" in student.gpuimg(*deploy, "--cpus", "99").stderr
