"""`gpuimg debug` on real torch, which has only the CPU here."""

import json
import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.diagnose.conftest import SCRIPTS, gpuimg, write_program
from tests.lab.nvml import RTX_3090

PYTHON = sys.executable
SHOW = "import os, sys; print(*map(os.environ.get, sys.argv[1:]))"


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("labels.py", "labels.py:12: labels reach 14, but the model has 10 outputs"),
        ("embedding.py", "embedding.py:13: indices reach 1002, but the embedding has 1000 rows"),
        ("bce.py", "bce.py:6: BCE inputs range from -2.5 to 3, but must be from 0 to 1"),
    ],
)
def test_a_script_for_cuda_gets_its_line_and_numbers(script, cause):
    done = gpuimg("debug", "--cpu", "--", PYTHON, script)
    assert done.returncode == 1
    assert done.stderr.splitlines()[-2] == f"error: {cause}"


def test_a_correct_script_gives_unchanged_results():
    alone = subprocess.run([PYTHON, SCRIPTS / "correct.py", "cpu"], capture_output=True, text=True, check=True)
    done = gpuimg("debug", "--cpu", "--", PYTHON, "correct.py", "cuda")
    assert (done.returncode, done.stdout) == (0, alone.stdout)
    assert len(set(alone.stdout.split())) == 3


def test_the_usual_ways_to_ask_for_cuda_run_on_the_cpu_under_torchrun():
    done = gpuimg("debug", "--cpu", "--", PYTHON, "-m", "torch.distributed.run", "--standalone", "idioms.py")
    assert done.returncode == 0, done.stderr
    assert "all idioms ran" in done.stdout


def test_anomaly_detection_shows_the_forward_line_and_json_has_the_output_to_itself(tmp_path):
    (tmp_path / "nan.py").write_text(
        "import gpuimg.diagnose.guard, torch\n"
        "gpuimg.diagnose.guard.guard()\n"  # Asking for it again does no harm.
        "root = torch.tensor(-1.0, requires_grad=True).sqrt()\n"
        "print('forward done')\n"
        "root.backward()\n"
    )
    done = gpuimg("debug", "--anomaly", "--json", PYTHON, "nan.py", cwd=tmp_path)
    result = json.loads(done.stdout)
    assert (result["exit_code"], result["findings"][0]["id"]) == (1, "backward-nan")
    assert 'nan.py", line 3' in done.stderr
    assert "forward done" in done.stderr


def test_an_assert_that_reaches_the_kernel_gets_the_users_line(tmp_path):
    library = tmp_path / "site-packages" / "extension.py"
    library.parent.mkdir()
    library.write_text("def launch():\n    raise RuntimeError('CUDA error: device-side assert triggered')\n")
    (tmp_path / "train.py").write_text("import torch, extension\n\nextension.launch()\n")
    done = gpuimg("debug", "--no-guard", PYTHON, "train.py", cwd=tmp_path, env={"PYTHONPATH": str(library.parent)})
    assert "the kernel was launched from train.py:3" in done.stderr
    assert "the guard is on" not in done.stderr
    assert "error: A kernel rejected its input" in done.stderr


def test_the_users_sitecustomize_still_runs_and_torch_is_not_imported_early(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("OWN = 'theirs'\n")
    script = "import sitecustomize, sys; print(sitecustomize.OWN, 'torch' in sys.modules); sys.exit(7)"
    done = gpuimg("debug", PYTHON, "-c", script, env={"PYTHONPATH": str(tmp_path)})
    assert (done.returncode, done.stdout, done.stderr) == (7, "theirs False\n", "")


def test_launches_block_on_the_chosen_gpu(nvml):
    done = gpuimg("debug", "--gpu", "GPU-3a23", PYTHON, "-c", SHOW, "CUDA_VISIBLE_DEVICES", "CUDA_LAUNCH_BLOCKING")
    assert done.stdout.split() == [RTX_3090.uuid, "1"]


def test_the_sanitizer_sees_each_allocation_and_its_report_is_explained(tmp_path):
    report = "========= Invalid __global__ read of size 4 bytes\\n=========     at scale+0x70 in scale.cu:9\\n"
    stand_in = f'echo "$PYTORCH_NO_CUDA_MEMORY_CACHING $*"; printf "{report}" >&2; exit 1'
    write_program(tmp_path / "bin" / "compute-sanitizer", stand_in)
    done = gpuimg("debug", "--sanitize", "true", env={"CUDA_HOME": str(tmp_path), "PATH": os.defpath})
    assert done.stdout == "1 --target-processes all --error-exitcode 1 --log-file /dev/stderr true\n"
    assert "error: compute-sanitizer caught an invalid read of 4 bytes at scale+0x70 in scale.cu:9" in done.stderr


def test_a_timeline_is_recorded_at_full_speed(tmp_path):
    write_program(tmp_path / "bin" / "nsys", 'echo "$1 [$CUDA_LAUNCH_BLOCKING] [$GPUIMG_DEBUG]"')
    done = gpuimg("debug", "--nsys", "true", env={"CUDA_HOME": str(tmp_path), "PATH": os.defpath})
    assert done.stdout == "profile [] []\n"


@pytest.mark.parametrize(
    ("args", "code", "message"),
    [
        ([], 2, "no command"),
        (["--cpu", "--gpu", "0", "true"], 2, "--cpu uses no GPU"),
        (["--cpu", "--sanitize", "true"], 2, "--cpu runs none"),
        (["--nsys", "--sanitize", "true"], 2, "cannot watch one process"),
        (["--wait", "true"], 2, "Add --gpu"),
        (["-v", ".:/src", "true"], 2, "Add --image"),
        (["--image", "busybox", "true"], 2, "--gpu"),
        (["--", "python3.12", "-u", "-I", "train.py"], 2, "Under -I"),
        (["--", "python", "-X", "dev", "-Wignore", "-E", "train.py"], 2, "Under -E"),
        (["--", "no-such-python"], 127, "no program 'no-such-python'"),
        (["--nsys", "true"], 1, "Nsight Systems"),
    ],
)
def test_refusals(cli, monkeypatch, tmp_path, args, code, message):
    write_program(tmp_path / "true", "")
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("CUDA_HOME", str(tmp_path))
    result = cli("debug", *args)
    assert result.code == code
    assert message in result.err


def test_in_an_image_the_line_is_found_and_nothing_is_left(engine):
    # Lent this machine's Python and its libraries, a busybox image has real torch.
    needed = {"/usr", "/lib", "/lib64", sys.prefix, sysconfig.get_config_var("installed_base")}
    volumes = [word for path in sorted(needed) if Path(path).exists() for word in ("-v", f"{path}:{path}:ro")]
    image = engine.add_image("bare:1", 'ENTRYPOINT ["false"]')
    done = engine.gpuimg("debug", "--cpu", "--image", image, *volumes, PYTHON, "labels.py", cwd=SCRIPTS, input="")
    assert done.returncode == 1
    assert "error: labels.py:12: labels reach 14, but the model has 10 outputs" in done.stderr
    assert engine.docker("ps", "--all", "--quiet") == ""


def test_in_an_image_the_gpu_arrives_and_its_pythonpath_stays(engine, nvml):
    image = engine.add_image("paths:1", "ENV PYTHONPATH=/app")
    done = engine.gpuimg(
        "debug", "--gpu", "0", "--image", image, "sh", "-c", "ls /dev/gpus; echo $PYTHONPATH", input=""
    )
    assert done.stdout.split() == [RTX_3090.uuid, "/opt/gpuimg-debug:/app"], done.stderr
