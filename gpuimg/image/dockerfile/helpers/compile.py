#!/usr/bin/env python3
"""Run a build with as many jobs as the builder's memory allows, and keep its log under BuildKit's 2 MiB limit."""

from __future__ import annotations

import argparse
import collections
import os
import re
import subprocess
import sys
from pathlib import Path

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

subprocess.run(["ccache", "--zero-stats"], stdout=subprocess.DEVNULL, check=True)
environment = {**os.environ, "MAX_JOBS": jobs}
build = subprocess.Popen(args.command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
withheld: collections.deque[str] = collections.deque(maxlen=200)
quiet = failed = False
for raw in build.stdout or ():
    line = re.sub(r"\x1b\[[0-9;]*[mK]", "", raw.decode(errors="replace")).rstrip()
    if (off := re.search(r"-- +(\w+) *: (OFF|0|FALSE)$", line)) and off[1] in args.insist:
        sys.exit(f"{line}\ncompile: error: CMake turned {off[1]} off, since it did not find what that needs")
    failed = failed or line.lstrip().startswith("FAILED:")
    if step := re.match(r" *(\[\d+/\d+\])", line):
        quiet = not failed  # Warnings alone would fill the log.
        withheld.clear()
        # A link does not end with its file, nor does the compile of an extension.
        made = re.search(r" (?:-o|qc) (\S+).* (?:&& :|-\S+)$", line)
        print(step[1], (made[1] if made else line.split()[-1])[-100:], flush=True)
    elif quiet and not failed:
        withheld.append(line[:500])
    else:
        print(line[:500], flush=True)
if build.wait() and not failed:
    print(*withheld, sep="\n")

stats = dict(re.findall(r"(\w+)\t(\d+)", subprocess.check_output(["ccache", "--print-stats"], text=True)))
hits = int(stats["direct_cache_hit"]) + int(stats["preprocessed_cache_hit"])
print(f"compile: {hits} of {hits + int(stats['cache_miss'])} files came from the cache")
sys.exit(build.returncode)
