# comfyui 0.45.0, for 6.0;6.1 on CUDA 12.6. It needs driver 560 or newer.
# Written by gpuimg; to build it takes only `docker build`.

ARG BASE_IMAGE=docker.io/nvidia/cuda:12.6.3-base-ubuntu24.04
ARG DEVEL_IMAGE=docker.io/nvidia/cuda:12.6.3-cudnn-devel-ubuntu24.04


FROM ${DEVEL_IMAGE} AS toolchain
RUN nvcc --version | grep "release 12.6," \
    || { nvcc --version; echo "error: the devel image does not have CUDA 12.6"; exit 1; }
ARG DEBIAN_FRONTEND=noninteractive
RUN apt-get update \
    && apt-get install -y --no-install-recommends \
        build-essential \
        ca-certificates \
        ccache \
        git \
        libopenblas-dev \
        python3-dev \
        python3-venv \
    && rm -rf /var/lib/apt/lists/*
RUN python3 -m venv /opt/venv
ENV PATH=/opt/venv/bin:$PATH
# Some of NVIDIA's images lack NCCL.
RUN [ -e /usr/include/nccl.h ] || { apt-get update \
    && apt-get install -y --no-install-recommends 'libnccl2=*+cuda12.6' 'libnccl-dev=*+cuda12.6'; }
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


FROM scratch AS tools
COPY <<'EOF' /list-libraries
#!/usr/bin/env python3
"""Find what the wheels in /wheels link. Packages are listed in /libraries/packages, and loose files copied."""

import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

unpacked, loose = Path(tempfile.mkdtemp()), Path("/libraries/files")
loose.mkdir(parents=True)
for wheel in Path("/wheels").glob("*.whl"):
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(unpacked, [name for name in archive.namelist() if ".so" in name])


def output(*command: str | Path) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout


own = [file for file in unpacked.rglob("*.so*") if file.is_file()]
# The driver's libraries come from the host, when the container starts.
provided = {"libcuda.so.1", "libnvidia-ml.so.1", *(file.name for file in [*own, *Path(sys.prefix).rglob("*.so*")])}
packages = set()
for name, found in sorted(set(re.findall(r"(\S+) => (/\S+)", output("ldd", "/bin/sh", *own)))):
    if name in provided:
        continue
    path = Path(found).resolve()
    package = output("dpkg", "--search", f"*{str(path).removeprefix('/usr')}").partition(":")[0]
    if not package or " " in package:
        shutil.copy(path, loose / name)
    elif re.search(r"cudnn|nccl|-\d\d-\d$", package):  # NVIDIA's must match the compiler's, not be the newest.
        packages.add(f"{package}={output('dpkg-query', '--show', '--showformat=${Version}', package)}")
    else:
        packages.add(package)
shutil.rmtree(unpacked)
Path("/libraries/packages").write_text("\n".join(sorted(packages)))
print("links:", *sorted(packages), *sorted(file.name for file in loose.iterdir()))
EOF


FROM toolchain AS torch-checkout
WORKDIR /src
RUN git init --quiet \
    && git remote add origin https://github.com/pytorch/pytorch.git \
    && git fetch --depth 1 origin 5c4886908584029761b579af026dcfb627c84070 \
    && git checkout --quiet FETCH_HEAD \
    && git submodule update --init --recursive --depth 1 --jobs 8

FROM scratch AS torch-source
COPY --from=torch-checkout /src /


FROM toolchain AS torch-build
WORKDIR /src/torch
# CMake 4 rejects some of the projects that torch bundles. Without NumPy here, torch would be built without it.
RUN --mount=type=cache,id=gpuimg-pip,target=/root/.cache/pip \
    --mount=from=torch-source,target=/src/torch \
    for list in requirements-build.txt requirements.txt; do [ ! -e $list ] || pip install -r $list || exit; done \
    && pip install build 'cmake<4' ninja numpy 'scikit-build-core>=1' wheel
ENV BLAS=OpenBLAS \
    BUILD_TEST=0 \
    CMAKE_POLICY_VERSION_MINIMUM=3.5 \
    PYTORCH_BUILD_NUMBER=1 \
    PYTORCH_BUILD_VERSION=2.14.1+gpuimg \
    TORCH_CUDA_ARCH_LIST="6.0;6.1" \
    TORCH_NVCC_FLAGS="-Xfatbin -compress-all" \
    USE_CUDA=1 \
    USE_CUDNN=1 \
    USE_DISTRIBUTED=1 \
    USE_FLASH_ATTENTION=0 \
    USE_NCCL=1 \
    USE_ROCM=0 \
    USE_SYSTEM_NCCL=1 \
    USE_XPU=0
# The default follows the builder's cores and memory.
ARG MAX_JOBS
# A build folder left in the source would remember other archs.
RUN --mount=type=cache,id=gpuimg-ccache,target=/ccache,sharing=locked \
    --mount=from=torch-source,target=/src/torch,rw \
    rm -rf build \
    && compile --gb-per-job 3 --insist USE_CUDNN --insist USE_DISTRIBUTED --insist USE_LAPACK --insist USE_NCCL --insist USE_NUMPY -- \
        python -m build --wheel --no-isolation --skip-dependency-check --outdir /wheels
RUN --mount=from=tools,source=/list-libraries,target=/list-libraries python /list-libraries


FROM toolchain AS with-torch
RUN --mount=type=cache,id=gpuimg-pip,target=/root/.cache/pip \
    --mount=from=torch-build,source=/wheels,target=/wheels \
    pip install /wheels/*.whl numpy
RUN --mount=type=cache,id=gpuimg-pip,target=/root/.cache/pip \
    pip install 'cmake<4' ninja packaging psutil scikit-build-core 'setuptools<80' setuptools-scm wheel
# With no GPU in the build, extensions would leave their kernels out unless forced.
ENV CCACHE_BASEDIR=/tmp \
    FORCE_CUDA=1 \
    PYTORCH_NVCC="ccache nvcc" \
    TORCH_CUDA_ARCH_LIST="6.0;6.1"
ENV PATH=/usr/lib/ccache:$PATH


FROM toolchain AS torchvision-checkout
WORKDIR /src
RUN git init --quiet \
    && git remote add origin https://github.com/pytorch/vision.git \
    && git fetch --depth 1 origin 1f1a920d685d46dfbe187934b785b7ecb7a182f2 \
    && git checkout --quiet FETCH_HEAD \
    && git submodule update --init --recursive --depth 1 --jobs 8

FROM scratch AS torchvision-source
COPY --from=torchvision-checkout /src /


FROM with-torch AS torchvision-build
RUN apt-get update \
    && apt-get install -y --no-install-recommends \
        libjpeg-dev \
        libpng-dev \
        libwebp-dev \
    && rm -rf /var/lib/apt/lists/*
ENV BUILD_VERSION=0.29.1+gpuimg \
    USE_CUDA=1
ARG MAX_JOBS
WORKDIR /src/torchvision
RUN --mount=type=cache,id=gpuimg-ccache,target=/ccache,sharing=locked \
    --mount=from=torchvision-source,target=/src/torchvision,rw \
    rm -rf build \
    && compile --gb-per-job 3 -- \
        pip wheel --verbose --no-build-isolation --no-binary :all: --no-cache-dir --no-deps --wheel-dir /wheels .
RUN --mount=from=tools,source=/list-libraries,target=/list-libraries python /list-libraries


# To keep the wheels: docker build --target wheels --output DIR .
FROM scratch AS wheels
COPY --from=torch-build /wheels /
COPY --from=torchvision-build /wheels /


FROM ${BASE_IMAGE} AS git
ARG DEBIAN_FRONTEND=noninteractive
RUN apt-get update \
    && apt-get install -y --no-install-recommends \
        ca-certificates \
        git \
    && rm -rf /var/lib/apt/lists/*

FROM git AS comfyui-checkout
WORKDIR /src
RUN git init --quiet \
    && git remote add origin https://github.com/Comfy-Org/ComfyUI.git \
    && git fetch --depth 1 origin v0.45.0 \
    && git checkout --quiet FETCH_HEAD \
    && git submodule update --init --recursive --depth 1 --jobs 8

FROM scratch AS comfyui-source
COPY --from=comfyui-checkout /src /


FROM ${BASE_IMAGE} AS final
ARG DEBIAN_FRONTEND=noninteractive
RUN apt-get update \
    && apt-get install -y --no-install-recommends \
        binutils \
        ca-certificates \
        python3-venv \
    && rm -rf /var/lib/apt/lists/*
RUN python3 -m venv /opt/venv
ENV PATH=/opt/venv/bin:$PATH

# The libraries that this build of torch links, and no others.
RUN --mount=from=torch-build,source=/libraries,target=/libraries \
    apt-get update \
    && xargs -a /libraries/packages apt-get install -y --no-install-recommends --no-upgrade \
    && rm -rf /var/lib/apt/lists/* \
    && cp -rn /libraries/files/. /usr/local/lib \
    && ldconfig

# torch, less what is never loaded. NVIDIA's libraries are kept whole or left out, never stripped.
RUN --mount=type=cache,id=gpuimg-pip,target=/root/.cache/pip \
    --mount=from=torch-build,source=/wheels,target=/wheels \
    pip install /wheels/*.whl numpy \
    && pip list --format freeze | grep -iE '^(torch)==' >/opt/venv/constraints.txt \
    && cd /opt/venv/lib/python3*/site-packages \
    && rm -rf torch/test torch/bin/protoc* torch/bin/test_* \
    && find . \( -name '*.a' -o -name 'libnvrtc*.alt.so*' -o -name 'libcusolverMg.so*' \) ! -path './numpy/*' -delete \
    && find . -type f -regex './\(torch/lib/lib\(torch\|c10\)\|triton/_C/\).*\.so' -exec strip --strip-unneeded {} +
# No later install can replace it.
ENV PIP_CONSTRAINT=/opt/venv/constraints.txt \
    UV_CONSTRAINT=/opt/venv/constraints.txt

RUN --mount=from=torchvision-build,source=/libraries,target=/libraries \
    apt-get update \
    && xargs -a /libraries/packages apt-get install -y --no-install-recommends --no-upgrade \
    && rm -rf /var/lib/apt/lists/* \
    && cp -rn /libraries/files/. /usr/local/lib \
    && ldconfig
RUN --mount=type=cache,id=gpuimg-pip,target=/root/.cache/pip \
    --mount=from=torchvision-build,source=/wheels,target=/wheels \
    pip install /wheels/*.whl \
    && pip list --format freeze | grep -iE '^(torch|torchvision)==' >/opt/venv/constraints.txt

COPY --from=comfyui-source / /opt/comfyui
RUN --mount=type=cache,id=gpuimg-pip,target=/root/.cache/pip \
    pip install -r /opt/comfyui/requirements.txt
COPY --chmod=755 <<'EOF' /usr/local/bin/comfyui
#!/bin/sh
# ComfyUI does not start on an empty folder.
set -eu
mkdir -p /data/custom_nodes /data/input /data/models/checkpoints /data/output /data/temp /data/user
exec python /opt/comfyui/main.py --listen 0.0.0.0 --base-directory /data \
    --database-url sqlite:////data/user/comfyui.db "$@"
EOF

# Group 0 may write too, so that any UID can run the image.
RUN useradd --uid 1000 --non-unique --gid 0 --home-dir /home/app app \
    && install -d -o 1000 -g 0 -m 775 /home/app /home/app/.cache /data
USER 1000:0
WORKDIR /data
# NVIDIA's images ask for every GPU. This one gets only those that it is given.
ENV HOME=/home/app \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    NVIDIA_VISIBLE_DEVICES=void \
    TORCH_CUDA_ARCH_LIST="6.0;6.1"

# Fail here, not on a GPU. Without one, torch.cuda.get_arch_list() can be empty, so ask what it wraps.
RUN python <<'EOF'
import torch
import torchvision

archs = (torch._C._cuda_getArchFlags() or "").split()
print("torch", torch.__version__, "CUDA", torch.version.cuda, *archs)
assert {"sm_60", "sm_61"} <= set(archs), f"torch lacks a requested arch: it has {archs}"
assert torch.version.cuda == "12.6", f"torch was built for CUDA {torch.version.cuda}, not 12.6"
assert torch._C.has_lapack, "torch was built without LAPACK"
assert torch.backends.cudnn.is_available(), "torch was built without cudnn"
assert torch.distributed.is_available(), "torch was built without distributed"
assert torch.distributed.is_nccl_available(), "torch was built without nccl"
torch.zeros(1).numpy()
EOF
RUN comfyui --cpu --quick-test-for-ci && find /data -mindepth 1 -delete

LABEL gpuimg.format=1 \
    gpuimg.profile=comfyui \
    gpuimg.archs="6.0;6.1" \
    gpuimg.method=source \
    gpuimg.torch=2.14.1 \
    gpuimg.cuda=12.6
EXPOSE 8188
# It cleans up only on SIGINT.
STOPSIGNAL SIGINT
ENTRYPOINT ["comfyui"]
