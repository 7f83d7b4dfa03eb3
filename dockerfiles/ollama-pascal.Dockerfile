# ollama 0.40.16, for 6.0;6.1 on CUDA 12.8. It needs driver 570 or newer.
# Written by gpuimg; to build it takes only `docker build`.

ARG BASE_IMAGE=docker.io/nvidia/cuda:12.8.1-base-ubuntu24.04
ARG DEVEL_IMAGE=docker.io/nvidia/cuda:12.8.1-devel-ubuntu24.04


FROM ${DEVEL_IMAGE} AS toolchain
RUN nvcc --version | grep "release 12.8," \
    || { nvcc --version; echo "error: the devel image does not have CUDA 12.8"; exit 1; }
ARG DEBIAN_FRONTEND=noninteractive
RUN apt-get update \
    && apt-get install -y --no-install-recommends \
        build-essential \
        ca-certificates \
        ccache \
        git \
        python3-dev \
        python3-venv \
    && rm -rf /var/lib/apt/lists/*
RUN python3 -m venv /opt/venv
ENV PATH=/opt/venv/bin:$PATH
COPY --chmod=755 <<'EOF' /usr/local/bin/compile
#!/usr/bin/env python3
"""Run a build with as many jobs as the builder's memory allows, and keep its log under BuildKit's 2 MiB limit."""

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
        linked = re.search(r" (?:-o|qc) (\S+).* && :$", line)  # A link does not end with its file.
        print(step[1], (linked[1] if linked else line.split()[-1])[-100:], flush=True)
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
EOF
# ccache outlives the build, so an interrupted one resumes, and other archs reuse the C++.
ENV CCACHE_COMPILERCHECK=content \
    CCACHE_DIR=/ccache \
    CCACHE_MAXSIZE=30G \
    CMAKE_C_COMPILER_LAUNCHER=ccache \
    CMAKE_CUDA_COMPILER_LAUNCHER=ccache \
    CMAKE_CXX_COMPILER_LAUNCHER=ccache


FROM docker.io/library/golang:1.26 AS go


FROM toolchain AS ollama-checkout
WORKDIR /src
RUN git init --quiet \
    && git remote add origin https://github.com/ollama/ollama.git \
    && git fetch --depth 1 origin v0.40.16 \
    && git checkout --quiet FETCH_HEAD \
    && git submodule update --init --recursive --depth 1 --jobs 8

FROM scratch AS ollama-source
COPY --from=ollama-checkout /src /


FROM toolchain AS ollama-build
COPY --from=go /usr/local/go /usr/local/go
ENV PATH=/usr/local/go/bin:$PATH
RUN --mount=type=cache,id=gpuimg-pip,target=/root/.cache/pip \
    pip install 'cmake<4' ninja
# The default follows the builder's cores and memory.
ARG MAX_JOBS
WORKDIR /src/ollama
# Without a named back end, the build would quietly be for the CPU alone.
RUN --mount=type=cache,id=gpuimg-ccache,target=/ccache,sharing=locked \
    --mount=type=cache,id=gpuimg-go,target=/root/go/pkg/mod \
    --mount=from=ollama-source,target=/src/ollama,rw \
    compile --gb-per-job 3 -- sh -c 'cmake -B build -G Ninja -DCMAKE_BUILD_TYPE=Release \
        -DCMAKE_CUDA_ARCHITECTURES="60-real;61-real" \
        -DOLLAMA_BUILD_PARALLEL=$MAX_JOBS \
        -DOLLAMA_LLAMA_BACKENDS=cuda_v12 \
        -DOLLAMA_VERSION=0.40.16 \
        && cmake --build build' \
    && cmake --install build --prefix /out


FROM ${BASE_IMAGE} AS final
ARG DEBIAN_FRONTEND=noninteractive
RUN apt-get update \
    && apt-get install -y --no-install-recommends \
        ca-certificates \
    && rm -rf /var/lib/apt/lists/*
# The install brings the CUDA libraries that the back end links.
COPY --from=ollama-build /out/lib/ollama /usr/lib/ollama
COPY --from=ollama-build /out/bin/ollama /usr/bin/ollama

# Group 0 may write too, so that any UID can run the image.
RUN useradd --uid 1000 --non-unique --gid 0 --home-dir /home/app app \
    && install -d -o 1000 -g 0 -m 775 /home/app /home/app/.cache /workspace
USER 1000:0
WORKDIR /workspace
# NVIDIA's images ask for every GPU. This one gets only those that it is given.
ENV HOME=/home/app \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    NVIDIA_VISIBLE_DEVICES=void \
    OLLAMA_HOST=0.0.0.0:11434

# Ollama would skip a back end that does not load, and run on the CPU. Only the driver may be missing here.
RUN ollama --version \
    && LD_LIBRARY_PATH=/usr/lib/ollama:/usr/lib/ollama/cuda_v12 ldd /usr/lib/ollama/cuda_v12/libggml-cuda.so >/tmp/links \
    && ! grep -v libcuda.so.1 /tmp/links | grep "not found"

LABEL gpuimg.format=1 \
    gpuimg.profile=ollama \
    gpuimg.archs="6.0;6.1" \
    gpuimg.method=source \
    gpuimg.cuda=12.8
EXPOSE 11434
ENTRYPOINT ["/usr/bin/ollama"]
CMD ["serve"]
