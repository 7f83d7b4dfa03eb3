# comfyui 0.45.0, for 7.5;8.0;8.6;9.0;10.0;12.0 on CUDA 13.2. It needs driver 595 or newer.
# Written by gpuimg; to build it takes only `docker build`.

ARG BASE_IMAGE=docker.io/nvidia/cuda:13.2.1-base-ubuntu24.04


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

# torch, less what is never loaded. NVIDIA's libraries are kept whole or left out, never stripped.
RUN --mount=type=cache,id=gpuimg-pip,target=/root/.cache/pip \
    pip install torch==2.16.0 \
    && pip install numpy \
    && pip list --format freeze | grep -iE '^(torch)==' >/opt/venv/constraints.txt \
    && cd /opt/venv/lib/python3*/site-packages \
    && rm -rf torch/test torch/bin/protoc* torch/bin/test_* \
    && find . \( -name '*.a' -o -name 'libnvrtc*.alt.so*' -o -name 'libcusolverMg.so*' \) ! -path './numpy/*' -delete \
    && find . -type f -regex './\(torch/lib/lib\(torch\|c10\)\|triton/_C/\).*\.so' -exec strip --strip-unneeded {} +
# No later install can replace it.
ENV PIP_CONSTRAINT=/opt/venv/constraints.txt \
    UV_CONSTRAINT=/opt/venv/constraints.txt

RUN --mount=type=cache,id=gpuimg-pip,target=/root/.cache/pip \
    pip install torchvision==0.29.2 \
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
    TORCH_CUDA_ARCH_LIST="7.5;8.0;8.6;9.0;10.0;12.0"

# Fail here, not on a GPU. Without one, torch.cuda.get_arch_list() can be empty, so ask what it wraps.
RUN python <<'EOF'
import torch
import torchvision

archs = (torch._C._cuda_getArchFlags() or "").split()
print("torch", torch.__version__, "CUDA", torch.version.cuda, *archs)
assert {"sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120"} <= set(archs), f"torch lacks a requested arch: it has {archs}"
assert torch.version.cuda == "13.2", f"torch was built for CUDA {torch.version.cuda}, not 13.2"
assert torch._C.has_lapack, "torch was built without LAPACK"
torch.zeros(1).numpy()
EOF
RUN comfyui --cpu --quick-test-for-ci && find /data -mindepth 1 -delete

LABEL gpuimg.format=1 \
    gpuimg.profile=comfyui \
    gpuimg.archs="7.5;8.0;8.6;9.0;10.0;12.0" \
    gpuimg.method=wheel \
    gpuimg.torch=2.16.0 \
    gpuimg.cuda=13.2
EXPOSE 8188
# It cleans up only on SIGINT.
STOPSIGNAL SIGINT
ENTRYPOINT ["comfyui"]
