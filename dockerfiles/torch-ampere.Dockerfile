# torch 2.16.0, for 8.0;8.6 on CUDA 13.2. It needs driver 595 or newer.
# Written by gpuimg; to build it takes only `docker build`.

ARG BASE_IMAGE=docker.io/nvidia/cuda:13.2.1-base-ubuntu24.04
ARG DEVEL_IMAGE=docker.io/nvidia/cuda:13.2.1-cudnn-devel-ubuntu24.04


FROM ${DEVEL_IMAGE} AS toolchain
RUN nvcc --version | grep "release 13.2," \
    || { nvcc --version; echo "error: the devel image does not have CUDA 13.2"; exit 1; }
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
    && apt-get install -y --no-install-recommends 'libnccl2=*+cuda13.2' 'libnccl-dev=*+cuda13.2'; }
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
    && git fetch --depth 1 origin 3136e671b6655d0fc6b0ac390914ce030fdb473c \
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
    PYTORCH_BUILD_VERSION=2.16.0+gpuimg \
    TORCH_CUDA_ARCH_LIST="8.0;8.6" \
    TORCH_NVCC_FLAGS="-Xfatbin -compress-all -compress-mode=size" \
    USE_CUDA=1 \
    USE_CUDNN=1 \
    USE_DISTRIBUTED=1 \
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
    && compile --gb-per-job 6 --insist USE_CUDNN --insist USE_DISTRIBUTED --insist USE_LAPACK --insist USE_NCCL --insist USE_NUMPY -- \
        python -m build --wheel --no-isolation --skip-dependency-check --outdir /wheels
RUN --mount=from=tools,source=/list-libraries,target=/list-libraries python /list-libraries


# To keep the wheels: docker build --target wheels --output DIR .
FROM scratch AS wheels
COPY --from=torch-build /wheels /


FROM ${BASE_IMAGE} AS final
# torch.compile calls a C compiler, with Python's headers.
ARG DEBIAN_FRONTEND=noninteractive
RUN apt-get update \
    && apt-get install -y --no-install-recommends \
        binutils \
        ca-certificates \
        g++ \
        python3-dev \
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
    pip install /wheels/*.whl numpy 'triton~=3.9.0' \
    && pip list --format freeze | grep -iE '^(torch)==' >/opt/venv/constraints.txt \
    && cd /opt/venv/lib/python3*/site-packages \
    && rm -rf torch/test torch/bin/protoc* torch/bin/test_* \
    && find . \( -name '*.a' -o -name 'libnvrtc*.alt.so*' -o -name 'libcusolverMg.so*' \) ! -path './numpy/*' -delete \
    && find . -type f -regex './\(torch/lib/lib\(torch\|c10\)\|triton/_C/\).*\.so' -exec strip --strip-unneeded {} +
# No later install can replace it.
ENV PIP_CONSTRAINT=/opt/venv/constraints.txt \
    UV_CONSTRAINT=/opt/venv/constraints.txt

# Group 0 may write too, so that any UID can run the image.
RUN useradd --uid 1000 --non-unique --gid 0 --home-dir /home/app app \
    && install -d -o 1000 -g 0 -m 775 /home/app /home/app/.cache /workspace
USER 1000:0
WORKDIR /workspace
# NVIDIA's images ask for every GPU. This one gets only those that it is given.
ENV HOME=/home/app \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    NVIDIA_VISIBLE_DEVICES=void \
    TORCH_CUDA_ARCH_LIST="8.0;8.6"

# Fail here, not on a GPU. Without one, torch.cuda.get_arch_list() can be empty, so ask what it wraps.
RUN python <<'EOF'
import torch

archs = (torch._C._cuda_getArchFlags() or "").split()
print("torch", torch.__version__, "CUDA", torch.version.cuda, *archs)
assert {"sm_80", "sm_86"} <= set(archs), f"torch lacks a requested arch: it has {archs}"
assert torch.version.cuda == "13.2", f"torch was built for CUDA {torch.version.cuda}, not 13.2"
assert torch._C.has_lapack, "torch was built without LAPACK"
assert torch.backends.cudnn.is_available(), "torch was built without cudnn"
assert torch.distributed.is_available(), "torch was built without distributed"
assert torch.distributed.is_nccl_available(), "torch was built without nccl"
torch.zeros(1).numpy()
EOF

LABEL gpuimg.format=1 \
    gpuimg.profile=torch \
    gpuimg.archs="8.0;8.6" \
    gpuimg.method=source \
    gpuimg.torch=2.16.0 \
    gpuimg.cuda=13.2
ENTRYPOINT []
CMD ["python"]
