"""A GPU stays held for as long as anything that its command started is alive."""

import os
import signal
import sys
from pathlib import Path

import pytest

from gpuimg.gpus.locks import process_holders
from tests.gpus.conftest import gpuimg, has_ended, written
from tests.lab.programs import wait_for

pytestmark = pytest.mark.usefixtures("nvml")

WORK = "print(os.getpid(), file=open('pid', 'w'), flush=True); sys.stdin.read()"  # until gpuimg's input closes
DETACH = "os.closerange(3, 1024); os.setsid()"


def script(*statements, ending="; true"):
    Path("train.py").write_text("\n".join(["import os, signal, sys", *statements, WORK]))
    Path("train.sh").write_text(f"env -i {sys.executable} train.py <&0 {ending}")
    return ("exec", "--gpu", "0", "--", "bash", "train.sh")


def assert_held_until_input_closes(process, child):
    wait_for(lambda: [holder.pid for holder in process_holders()] == [child], "the survivor to be named")
    refused = gpuimg("exec", "--gpu", "0", "--", "true")
    assert (refused.returncode, f"bash train.sh (pid {child}" in refused.stderr) == (1, True)
    process.stdin.close()
    wait_for(lambda: not process_holders(), "the GPU to be free")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_reaches_a_scripts_child_before_the_gpu_goes_back(background, number):
    process = background(*script())
    child = written(Path("pid"))
    process.send_signal(number)
    assert process.wait() == 128 + number
    assert (has_ended(child), process_holders()) == (True, [])


def test_a_child_that_outlasts_the_signal_keeps_the_gpu(background):
    process = background(*script("signal.signal(signal.SIGTERM, lambda *_: open('asked', 'w').write('yes'))"))
    child = int(written(Path("pid")))
    process.terminate()
    written(Path("asked"))
    process.terminate()
    assert process.wait() == 128 + signal.SIGTERM
    assert f"stay held until what the command left running has ended: pid {child}." in process.stderr.readline()
    assert_held_until_input_closes(process, child)


def test_a_detached_worker_keeps_the_gpu_after_kill_9_of_the_whole_job(background):
    process = background(*script(DETACH), start_new_session=True)
    child = int(written(Path("pid")))
    os.killpg(process.pid, signal.SIGKILL)
    assert_held_until_input_closes(process, child)


def test_what_a_script_leaves_in_the_background_keeps_the_gpu(background):
    process = background(*script("os.closerange(3, 1024)", ending="&"))
    assert process.wait() == 0
    assert_held_until_input_closes(process, int(written(Path("pid"))))


def test_a_daemon_that_a_successful_command_leaves_does_not(background):
    process = background(*script(DETACH, ending="& until [ -s pid ]; do sleep 0.1; done"))
    assert process.wait() == 0
    wait_for(lambda: not process_holders(), "the GPU to be free")
    assert not has_ended(written(Path("pid")))
