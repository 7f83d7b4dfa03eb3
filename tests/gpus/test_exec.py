import os
import pty
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import pytest

from gpuimg.gpus.locks import process_holders
from tests.gpus.conftest import EXAMPLE, GPUIMG, gpuimg, has_ended, written
from tests.lab.nvml import MIG_2G, P40, RTX_3090
from tests.lab.programs import wait_for

pytestmark = pytest.mark.usefixtures("nvml")

A, B = RTX_3090.uuid, P40.uuid
SHOW = ("--", "printenv", "CUDA_VISIBLE_DEVICES")
HOLD = ("--", "sh", "-c", "echo $$; exec cat")  # until its standard input closes


def python(code):
    return ("--", sys.executable, "-c", code)


@pytest.mark.parametrize(
    ("options", "value"),
    [
        (["--gpu", "91c7", "--gpu", "0"], f"{B},{A}"),
        (["--gpu", "91c7,3a23", "--indices"], "1,0"),
        (["--gpu", "2:1"], MIG_2G.uuid),
        (["--gpu", "none"], ""),
        (["--gpu", "auto", "--archs", "pascal", "--min-memory", "24GB"], B),
    ],
)
def test_the_variables(options, value):
    done = gpuimg("exec", *options, *SHOW, "CUDA_DEVICE_ORDER")
    assert (done.returncode, done.stdout, done.stderr) == (0, f"{value}\nPCI_BUS_ID\n", "")


@pytest.mark.parametrize(
    ("args", "code", "said"),
    [
        (["--", "touch", "ran"], 2, "--gpu is missing"),
        (["--gpu", "", "--", "touch", "ran"], 2, "empty"),
        (["--gpu", "GPU-dead", "--", "touch", "ran"], 2, A),
        (["--gpu", "all", "--", "touch", "ran"], 2, "--each"),
        (["--gpu", "auto:9", "--wait", "--", "touch", "ran"], 2, "only 4"),
        (["--gpu", "0"], 2, "no command"),
        (["--gpu", "0", "--", "touch ran"], 127, "Leave out the quotes"),
        (["--gpu", "0", "--", "SEED=1", "touch", "ran"], 127, "env SEED=1"),
        (["--gpu", "0", "--", __file__], 126, "not executable"),
    ],
)
def test_bad_input_starts_nothing_and_holds_nothing(cli, args, code, said):
    result = cli("exec", *args)
    assert result.code == code
    assert said in result.err
    assert not Path("ran").exists()
    assert process_holders() == []


def test_a_saved_inventory_is_checked_against_the_driver_if_there_is_one(nvml):
    nvml.install(P40)
    assert "not in this machine" in gpuimg("exec", "--gpu", "0", "--inventory", EXAMPLE, *SHOW).stderr
    nvml.fail(12)
    assert gpuimg("exec", "--gpu", "0", "--inventory", EXAMPLE, *SHOW).stdout == f"{A}\n"


def test_arguments_input_and_exit_code_pass_through():
    words = ["--gpu", "1", "--wait", "a b", "{rank}", "$HOME", "--"]
    program = "import sys; print(sys.argv[1:], input()); sys.exit(7)"
    for start in (python(program), python(program)[1:]):
        done = gpuimg("exec", "--gpu", "0", *start, *words, input="typed\n")
        assert (done.returncode, done.stdout) == (7, f"{words} typed\n")


def test_a_child_killed_by_a_signal():
    assert gpuimg("exec", "--gpu", "0", "--", "sh", "-c", "kill -9 $$").returncode == 137


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1])
def test_signals_pass_through(background, number):
    program = f"import signal as s; s.pthread_sigmask(0, [{number}]); print(flush=True); exit(s.sigwait([{number}]))"
    process = background("exec", "--gpu", "0", *python(program))
    process.stdout.readline()
    process.send_signal(number)
    assert process.wait() == number


@contextmanager
def on_a_terminal(*args):
    ours, theirs = pty.openpty()
    command = ["setsid", "--ctty", *GPUIMG, *args]
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
        with os.fdopen(ours, "r+b", buffering=0) as terminal:
            yield process, terminal


def rest_of(terminal):
    shown = b""
    with suppress(OSError):
        while chunk := terminal.read(4096):
            shown += chunk
    return shown.decode()


def test_on_a_terminal_the_child_has_one_and_gets_ctrl_c_once():
    program = (
        "import os, signal as s; s.pthread_sigmask(0, [2]); print(*map(os.isatty, (0, 1, 2))); s.sigwait([2]);"
        "print('twice' if s.sigtimedwait([2], 1) else 'once')"
    )
    with on_a_terminal("exec", "--gpu", "0", *python(program)) as (process, terminal):
        assert terminal.readline().split() == [b"True"] * 3
        terminal.write(b"\x03")
        assert "once" in rest_of(terminal)
        assert process.wait() == 0


def test_a_shell_keeps_job_control():
    with on_a_terminal("exec", "--gpu", "0", "--", "bash", "--norc") as (_, terminal):
        terminal.write(b"[[ -o monitor ]] && echo $((6 * 7)); exit\n")
        assert "42" in rest_of(terminal)


def test_jobs_show_a_live_table_on_a_terminal(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    job = "echo epoch $((6 * 7)); sleep 1.2"
    with on_a_terminal("exec", "--gpu", "0,1", "--each", "--", "sh", "-c", job) as (_, terminal):
        shown = rest_of(terminal)
    assert shown.index("LAST LINE") < shown.index("epoch 42") < shown.index("2 done. The logs are in")


def test_merged_streams_stay_in_order():
    command = [*GPUIMG, "exec", "--gpu", "0", "--", "sh", "-c", "for n in $(seq 200); do echo a >&2; echo b; done"]
    assert subprocess.check_output(command, stderr=subprocess.STDOUT) == b"a\nb\n" * 200


def test_what_the_child_leaves_running_can_still_print(background):
    process = background("exec", "--gpu", "0", "--", "sh", "-c", "exec 3<&0; (read line <&3; echo late >&2) &")
    assert process.wait() == 0
    assert process.communicate("\n")[1] == "late\n"


def test_a_failure_explains_itself():
    message = "CUDA error: no kernel image is available for execution on the device"
    done = gpuimg("exec", "--gpu", "1", *python(f"raise RuntimeError({message!r})"))
    traceback, _, explanation = done.stderr.partition("\nerror: ")
    assert traceback.endswith(message)
    assert "gpuimg" in explanation


class TestWithinTheVariable:
    @pytest.mark.parametrize(("given", "selector"), [(B, "auto"), ("1", "all"), ("1,0", "1")])
    def test_it_selects_within(self, monkeypatch, given, selector):
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", given)
        assert gpuimg("exec", "--gpu", selector, *SHOW).stdout == f"{B}\n"

    @pytest.mark.parametrize(("given", "selector"), [(B, A), ("1", "0"), ("", "auto"), ("all", "0")])
    def test_it_refuses_what_is_outside(self, monkeypatch, cli, given, selector):
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", given)
        result = cli("exec", "--gpu", selector, *SHOW)
        assert result.code == 2
        assert "CUDA_VISIBLE_DEVICES=" in result.err

    def test_indices_are_still_the_machines(self, monkeypatch):
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", B)
        assert gpuimg("exec", "--gpu", "auto", "--indices", *SHOW).stdout == "1\n"


class TestHolding:
    @pytest.fixture
    def holder(self, background):
        process = background("exec", "--gpu", "0", *HOLD, "train.py", "--token=secret")
        process.child = int(process.stdout.readline())
        return process

    def test_a_held_gpu_is_refused_by_its_holders_name(self, holder):
        done = gpuimg("exec", "--gpu", "1,0", *SHOW)
        assert (done.returncode, done.stdout) == (1, "")
        assert f"is held by sh train.py (pid {holder.pid}, user " in done.stderr
        assert "secret" not in done.stderr

    def test_it_can_be_shared_and_auto_goes_round_it(self, holder):
        assert gpuimg("exec", "--gpu", "0", "--share", *SHOW).stdout == f"{A}\n"
        assert gpuimg("exec", "--gpu", "auto", *SHOW).stdout == f"{B}\n"

    def test_wait(self, holder, background):
        waiter = background("exec", "--gpu", "0", "--wait", *SHOW)
        assert waiter.stderr.readline().startswith("Waiting.")
        holder.stdin.close()
        assert waiter.stdout.read() == f"{A}\n"

    @pytest.mark.parametrize("victim", ["pid", "child"])
    def test_kill_9_frees_the_gpu(self, holder, victim):
        os.kill(getattr(holder, victim), signal.SIGKILL)
        wait_for(lambda: has_ended(holder.pid) and has_ended(holder.child), "both to end")
        assert gpuimg("exec", "--gpu", "0", *SHOW).returncode == 0
        assert list(Path("locks").iterdir()) == []

    def test_a_process_that_survives_kill_9_keeps_the_gpu(self, background):
        process = background("exec", "--gpu", "0", "--", "sh", "-c", "sh -c 'echo $$ >survivor; exec cat'; true")
        written(Path("survivor"))
        process.kill()
        process.wait()
        assert [holder.gpus for holder in process_holders()] == [(A,)]
        process.stdin.close()
        wait_for(lambda: not process_holders(), "the GPU to be free")

    def test_a_job_can_hand_out_its_own_gpus(self):
        assert gpuimg("exec", "--gpu", "1", "--", *GPUIMG, "exec", "--gpu", "auto", *SHOW).stdout == f"{B}\n"

    def test_other_programs_turn_auto_away_and_get_a_mention(self, nvml):
        nvml.install(replace(RTX_3090, processes=((42, "blender", 100),)), P40)
        assert gpuimg("exec", "--gpu", "auto", *SHOW).stdout == f"{B}\n"
        named = gpuimg("exec", "--gpu", "0", *SHOW)
        assert named.stdout == f"{A}\n"
        assert "also in use by blender (pid 42)" in named.stderr

    def test_an_unusable_lock_folder(self, cli):
        Path("locks").touch()
        result = cli("exec", "--gpu", "0", *SHOW)
        assert result.code == 1
        assert "GPUIMG_LOCKS" in result.err


def test_a_script_without_its_interpreter_is_pointed_out(nvml, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "interpreter" not in cli("exec", "--gpu", "0", "train.py").err
    (tmp_path / "train.py").touch()
    assert "put its interpreter in front" in cli("exec", "--gpu", "0", "train.py").err


def test_an_engine_on_a_socket_is_asked_without_its_slow_library(monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    done = gpuimg("exec", "--gpu", "auto", "--", "true")
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert (done.returncode, "typer" in loaded) == (0, True)
    assert loaded.isdisjoint({"docker", "requests", "urllib3"})
