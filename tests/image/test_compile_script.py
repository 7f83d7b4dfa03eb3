"""The script that runs each compile inside a build, on the oldest Python that an image can have."""

import os
import subprocess

import pytest

from gpuimg.text.files import PACKAGE
from tests.lab.programs import need

STATISTICS = r"printf 'direct_cache_hit\t5\npreprocessed_cache_hit\t1\ncache_miss\t2\n'"


@pytest.fixture
def compile_with(tmp_path):
    (tmp_path / "ccache").write_text(f"#!/bin/sh\n{STATISTICS}\n")
    (tmp_path / "ccache").chmod(0o755)

    def run(build, gigabytes=1, **variables):
        script = PACKAGE / "image/dockerfile/helpers/compile.py"
        command = [
            need("python38/bin/python"),
            script,
            f"--gb-per-job={gigabytes}",
            "--insist=USE_NCCL",
            "--",
            "sh",
            "-c",
            build,
        ]
        environment = {"PATH": f"{tmp_path}:{os.environ['PATH']}", **variables}
        return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)

    return run


def test_jobs_follow_memory_unless_given(compile_with):
    def jobs(gigabytes, **variables):
        return int(compile_with("echo $MAX_JOBS", gigabytes, **variables).stdout.splitlines()[1])

    assert jobs(100_000) == 1
    assert 1 <= jobs(1) <= len(os.sched_getaffinity(0))
    assert jobs(100_000, MAX_JOBS="7") == 7


def test_warnings_are_dropped_and_the_cache_is_reported(compile_with):
    done = compile_with(
        "echo '-- USE_NCCL : ON'; echo '[1/2] g++ -c a.cpp'; yes warning | head -9999; echo '[2/2] b.o'"
    )
    assert done.stdout.splitlines()[1:] == [
        *("-- USE_NCCL : ON", "[1/2] a.cpp", "[2/2] b.o"),
        "compile: 6 of 8 files came from the cache",
    ]


@pytest.mark.parametrize(
    ("command", "made"),
    [
        (": && g++ -shared -o lib/libc10.so a.o -lm && :", "lib/libc10.so"),
        (": && cmake -E rm -f lib/libfp16.a && ar qc lib/libfp16.a a.o && ranlib lib/libfp16.a && :", "lib/libfp16.a"),
        ("nvcc -c a.cu -o build/a.o -O3 -std=c++20", "build/a.o"),
    ],
)
def test_a_step_that_ends_with_no_file_is_logged_by_what_it_makes(compile_with, command, made):
    assert compile_with(f"echo '[1/1] {command}'").stdout.splitlines()[1] == f"[1/1] {made}"


def test_a_failure_after_the_compile_is_shown_and_passed_on(compile_with):
    done = compile_with("echo '[1/1] a.o'; echo 'error: cannot make the wheel'; exit 3")
    assert (done.returncode, "error: cannot make the wheel" in done.stdout) == (3, True)


def test_an_arch_list_that_only_cmake_takes_stops_it(compile_with):
    done = compile_with("echo started", TORCH_CUDA_ARCH_LIST="8.9;Hopper")
    assert (done.returncode, done.stdout, "'Hopper'" in done.stderr) == (1, "", True)


def test_a_library_that_was_not_found_stops_it(compile_with):
    done = compile_with("echo '--   USE_MAGMA : OFF'; echo '--   USE_NCCL   : OFF'; echo '[1/1] a.o'")
    assert (done.returncode, "turned USE_NCCL off" in done.stderr, "a.o" in done.stdout) == (1, True, False)
