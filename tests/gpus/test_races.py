"""A job proves that it is alone on its GPU by making a folder of that name, which fails if another has."""

import multiprocessing
import os
import tempfile
import time
from pathlib import Path

import pytest

from gpuimg.errors import GpuimgError
from gpuimg.gpus.inventory import load_inventory
from gpuimg.gpus.locks import process_holders
from gpuimg.gpus.model import Inventory
from gpuimg.gpus.reservations import Request, reserve
from gpuimg.gpus.selectors import Selector
from tests.lab.nvml import identical
from tests.lab.programs import need_root

GPUS = identical(8)


def alone_on(gpu, folder):
    """The gate keeps the first eight on their GPUs until all eight GPUs are taken, so the rest must queue."""
    gate = f"until [ $(ls {folder}/used | wc -l) = 8 ]; do sleep 0.2; done"
    return f"mkdir {folder}/{gpu} && touch {folder}/used/{gpu} && {gate} && sleep 0.3 && rmdir {folder}/{gpu}"


@pytest.fixture(autouse=True)
def _eight_gpus(nvml):
    nvml.install(*GPUS)
    Path("used").mkdir()


def test_64_racing_commands_never_share_a_gpu(background):
    job = ("sh", "-c", alone_on("$CUDA_VISIBLE_DEVICES", "."))
    racers = [background("exec", "--gpu", "auto", "--wait", "--", *job) for _ in range(64)]
    errors = [racer.communicate(timeout=600)[1] for racer in racers]
    assert [racer.returncode for racer in racers] == [0] * 64, errors
    assert any("Waiting" in text for text in errors)
    assert process_holders() == []


def _take_turns_as(user, folder, start):
    two = Inventory(load_inventory().gpus[:2])
    os.setuid(user)
    os.umask(0o077)
    start.wait()
    for _ in range(20):
        try:
            with reserve(Request(Selector.parse("auto")), "turn", lambda: two, None) as reservation:
                mine = folder / reservation.gpus[0].uuid
                mine.mkdir()
                time.sleep(0.01)
                mine.rmdir()
        except GpuimgError as error:
            if "is held by turn" not in str(error):
                raise


def test_different_users_never_share_a_gpu(monkeypatch):
    need_root()
    fork = multiprocessing.get_context("fork")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o777)
        monkeypatch.setenv("GPUIMG_LOCKS", str(folder / "locks"))
        start = fork.Barrier(6)
        users = [fork.Process(target=_take_turns_as, args=(60_000 + n, folder, start)) for n in range(6)]
        for user in users:
            user.start()
        for user in users:
            user.join()
        assert [user.exitcode for user in users] == [0] * 6
        assert (folder / "locks").stat().st_uid >= 60_000
