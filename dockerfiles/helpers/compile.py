#!/usr/bin/env python3
"""Run a build with as many jobs as the builder's memory allows, and keep its log under BuildKit's 2 MiB limit."""

from __future__ import annotations

import argparse
import collections
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

SERVER_SETTINGS = os.environ.get("CCACHE_CONFIGPATH", "/etc/ccache.conf")
# What CMake compiles to learn about the system. Most of it is in a new folder each time, and so never in the cache.
CMAKE_PROBE = r"CMakeFiles/(CMakeScratch|CMakeTmp|Find\w+)/|/cmake[^/]*/Modules/|/detect_\w+\.cc$"

parser = argparse.ArgumentParser()
parser.add_argument("--gb-per-job", type=int, required=True)
parser.add_argument("--insist", action="append", default=[], help="stop if CMake's summary shows this as off")
parser.add_argument("command", nargs="+")
args = parser.parse_args()

# CMake also takes names such as Ampere, which would fail only after the compile.
for arch in re.findall(r"[^;\s]+", os.environ.get("TORCH_CUDA_ARCH_LIST", "")):
    if not re.fullmatch(r"\d+\.\d[af]?(\+PTX)?", arch):
        sys.exit(f"compile: error: TORCH_CUDA_ARCH_LIST holds {arch!r}. Write it like 8.0;8.6+PTX")


def cgroup(*names: str) -> list[int]:
    files = [Path("/sys/fs/cgroup", name) for name in names]
    return [int(word) for file in files if file.exists() for word in file.read_text().split() if word.isdigit()]


memory = min(
    [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), *cgroup("memory.max", "memory/memory.limit_in_bytes")]
)
cores = len(os.sched_getaffinity(0))
if len(quota := cgroup("cpu.max")) == 2:
    cores = min(cores, -(-quota[0] // quota[1]))
jobs = os.environ.get("MAX_JOBS") or str(max(1, min(cores, round(memory / 2**30) // args.gb_per_job)))
print(f"compile: {jobs} jobs on {cores} cores and {memory / 2**30:.0f} GiB", flush=True)


scratch = tempfile.TemporaryDirectory()
records = Path(os.environ.get("CCACHE_STATSLOG") or f"{scratch.name}/records")
environment = {**os.environ, "MAX_JOBS": jobs, "CCACHE_STATSLOG": str(records)}
warnings: set[str] = set()


def warn(text: str) -> None:
    if text not in warnings:
        warnings.add(text)
        print(f"gpuimg: warning: {text}", flush=True)


def server_is_usable() -> bool:
    """Try ccache's remote storage on one file. A bad setting would fail every compile, and a silence delay each."""
    Path(scratch.name, "trial.c").write_text("int trial;\n")
    apart = {**environment, "CCACHE_DIR": scratch.name, "CCACHE_STATSLOG": "trial.log"}
    command = ["timeout", "9", "ccache", "cc", "-c", "trial.c"]  # ccache would wait 10 s, and call that an error.
    trial = subprocess.run(command, cwd=scratch.name, env=apart, capture_output=True, check=False)
    return trial.returncode == 0 and "storage_timeout" not in Path(scratch.name, "trial.log").read_text()


def new_outcomes() -> list[bool]:
    """For each file that ccache has finished since the last call, whether it came from the cache."""
    outcomes = []
    for file, counters in re.findall(r"# (.*)\n((?:\w+\n)*)", unread.read()):
        if re.search("storage_(error|timeout)", counters):
            warn("The compile cache's server is down or refuses the login, so some files are not shared.")
        compiled = "cache_miss" in counters.split()
        if compiled and re.search("(local|remote)_storage_hit", counters):
            warn("The compile cache holds damaged entries. Their files are compiled again.")
        if (compiled or "cache_hit" in counters) and not re.search(CMAKE_PROBE, file):
            outcomes.append(not compiled)
    return outcomes


def count_cuda_files() -> int:
    """Count the CUDA files in the newest build.ninja, which is that of the running build."""
    plan = max(Path().rglob("build.ninja"), key=lambda file: file.stat().st_mtime, default=None)
    return len(re.findall(rb"(?m)^build .*: (CUDA_COMPILER|cuda_compile)", plan.read_bytes())) if plan else 0


# This counts the entries that were copied in from a folder, so that the cache keeps to its size.
subprocess.run(["ccache", "--cleanup"], stdout=subprocess.DEVNULL, check=False)
if Path(SERVER_SETTINGS).is_file() and not server_is_usable():
    warn("The compile cache's server does not answer, or ccache refuses its URL. The build goes on without it.")
    environment["CCACHE_SECONDARY_STORAGE"] = ""

records.touch()
unread = records.open(errors="replace")
build = subprocess.Popen(args.command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
withheld: collections.deque[str] = collections.deque(maxlen=200)
quiet = failed = False
from_cache: list[bool] = []
hits_shown = steps_done = 0
for raw in build.stdout or ():
    line = re.sub(r"\x1b\[[0-9;]*[mK]", "", raw.decode(errors="replace")).rstrip()
    if (off := re.search(r"-- +(\w+) *: (OFF|0|FALSE)$", line)) and off[1] in args.insist:
        sys.exit(f"{line}\ncompile: error: CMake turned {off[1]} off, since it did not find what that needs")
    failed = failed or line.lstrip().startswith("FAILED:")
    if step := re.match(r" *(\[(\d+)/\d+\])", line):
        quiet = not failed  # Warnings alone would fill the log.
        withheld.clear()
        if not 0 < steps_done <= int(step[2]):
            print(f"compile: {count_cuda_files()} CUDA files")
        steps_done = int(step[2])
        from_cache += new_outcomes()
        is_hit = sum(from_cache) > hits_shown
        hits_shown += is_hit
        marks = ["(CUDA)"] * bool(re.search(r"\.cu( |$|\.o$)", line)) + ["(cached)"] * is_hit
        # A link does not end with its file, nor does the compile of an extension.
        made = re.search(r" (?:-o|qc) (\S+).* (?:&& :|-\S+)$", line)
        print(step[1], (made[1] if made else line.split()[-1])[-100:], *marks, flush=True)
    elif quiet and not failed:
        withheld.append(line[:500])
    else:
        print(line[:500], flush=True)
if build.wait() and not failed:
    print(*withheld, sep="\n")

from_cache += new_outcomes()
print(f"compile: {sum(from_cache)} of {len(from_cache)} files came from the cache")
sys.exit(build.returncode)
