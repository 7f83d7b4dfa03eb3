# comfyui 0.45.0 on CUDA 13.2. It needs driver 595 or newer.
# Written by gpuimg; to build it takes only `docker build`.

# --build-arg changes the archs everywhere. The versions and features stay those that were chosen for this list.
ARG TORCH_CUDA_ARCH_LIST="7.5;8.0;8.6;9.0;10.0;12.0"
ARG BASE_IMAGE=docker.io/nvidia/cuda:13.2.1-base-ubuntu24.04


FROM scratch AS helpers
COPY --chmod=755 helpers/ /


FROM ${BASE_IMAGE} AS venv
ARG DEBIAN_FRONTEND=noninteractive
RUN apt-get update \
    && apt-get install -y --no-install-recommends \
        ca-certificates \
        python3-venv \
    && rm -rf /var/lib/apt/lists/*
ENV PATH=/opt/venv/bin:$PATH
RUN python3 -m venv /opt/venv


FROM ${BASE_IMAGE} AS system
# torch.compile calls a C compiler, with Python's headers.
ARG DEBIAN_FRONTEND=noninteractive
RUN apt-get update \
    && apt-get install -y --no-install-recommends \
        ca-certificates \
        g++ \
        ibverbs-providers \
        libibverbs1 \
        python3-dev \
        python3-venv \
    && rm -rf /var/lib/apt/lists/*
ENV PATH=/opt/venv/bin:$PATH
# No later install can replace what this file holds.
ENV PIP_CONSTRAINT=/opt/venv/constraints.txt \
    UV_CONSTRAINT=/opt/venv/constraints.txt


FROM venv AS uv
RUN pip install --no-cache-dir --no-compile --target /tmp/uv 'uv~=0.14' \
    && install -D /tmp/uv/bin/uv /uv/uv
COPY --from=helpers /install.py /uv/install


# What torch needs, sorted into layers. They pull side by side, and are the same bytes on any base.
FROM uv AS pins
WORKDIR /layers
RUN --mount=type=cache,id=gpuimg-uv,target=/root/.cache/uv \
    --mount=from=uv,source=/uv,target=/uv \
    echo torch==2.16.0 >/wanted \
    && /uv/install --resolve /wanted >/all \
    && grep -E '^(torch=|triton=|nvidia-|cuda-toolkit=)' /all >held \
    && touch python torch cudnn cuda \
    && awk '/^(torch==|nvidia-cublas)/ { print >"torch"; next } \
        /^(triton==|nvidia-cudnn)/ { print >"cudnn"; next } \
        /^nvidia-/ { print >"cuda"; next } \
        { print >"python" }' /all

# The small packages need no compiler, so they are installed while apt still fetches one.
FROM pins AS torch-requirements
RUN cp held /opt/venv/constraints.txt \
    && /uv/install --no-cache --link-mode=hardlink --no-deps -r python \
    && /uv/install --no-cache --link-mode=hardlink -c held numpy


# A wheel unpacks on one core, so each layer has several.
FROM system AS torch-layer
COPY --from=torch-requirements /opt/venv /opt/venv
RUN --mount=from=uv,source=/uv,target=/uv \
    --mount=from=pins,source=/layers/torch,target=/pins \
    --mount=from=helpers,source=/undated.sh,target=/undated.sh \
    /undated.sh /uv/install --no-cache --link-mode=hardlink --no-deps -r /pins

# Bytecode is compiled beside the next layers, so that no core waits for a layer's largest wheel.
FROM torch-layer AS torch-bytecode
# hadolint ignore=DL3003,SC2035
RUN --mount=from=helpers,source=/bytecode.sh,target=/bytecode.sh \
    cd /opt/venv/lib/python3*/site-packages \
    && /bytecode.sh *

FROM torch-layer AS triton-layer
RUN --mount=from=uv,source=/uv,target=/uv \
    --mount=from=pins,source=/layers/cudnn,target=/pins \
    --mount=from=helpers,source=/undated.sh,target=/undated.sh \
    /undated.sh /uv/install --no-cache --link-mode=hardlink --no-deps -r /pins

FROM triton-layer AS triton-bytecode
# hadolint ignore=DL3003,SC2035
RUN --mount=from=helpers,source=/bytecode.sh,target=/bytecode.sh \
    cd /opt/venv/lib/python3*/site-packages \
    && /bytecode.sh triton

FROM triton-layer AS torch-installed
RUN --mount=from=uv,source=/uv,target=/uv \
    --mount=from=pins,source=/layers/cuda,target=/pins \
    --mount=from=helpers,source=/undated.sh,target=/undated.sh \
    /undated.sh /uv/install --no-cache --link-mode=hardlink --no-deps -r /pins
COPY --from=triton-bytecode /out/bytecode /
COPY --from=torch-bytecode /out/bytecode /

FROM torch-installed AS official
RUN --mount=type=cache,id=gpuimg-uv,target=/root/.cache/uv \
    --mount=from=uv,source=/uv,target=/uv \
    /uv/install --compile-bytecode --hold torchvision==0.29.2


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


FROM official AS filled

RUN apt-get update \
    && apt-get install -y --no-install-recommends \
        ffmpeg \
        git \
        libgl1 \
        libglib2.0-0 \
    && rm -rf /var/lib/apt/lists/*
RUN --mount=type=cache,id=gpuimg-uv,target=/root/.cache/uv \
    --mount=from=uv,source=/uv,target=/uv \
    --mount=from=comfyui-source,target=/src \
    /uv/install --compile-bytecode -r /src/requirements.txt
COPY --from=comfyui-source / /opt/comfyui
COPY --from=helpers /comfyui.py /usr/local/bin/comfyui
# Custom nodes install into /data. pip keeps to the constraints; uv, which does not see the image's packages, skips them.
RUN pip list --format=freeze | sed -En '/^(cuda-|nvidia-|triton==)/p' >>/opt/venv/constraints.txt \
    && sed -n 's/==[^*]*$//p' /opt/venv/constraints.txt >/opt/venv/held.txt
ENV COMFYUI_FOLDERS_BASE_PATH=/data \
    PATH=/data/.gpuimg/venv/bin:$PATH \
    UV_EXCLUDE=/opt/venv/held.txt

# Group 0 may write too, so that any UID can run the image.
RUN useradd --uid 1000 --non-unique --gid 0 --home-dir /home/app app \
    && install -d -o 1000 -g 0 -m 775 /home/app /home/app/.cache /data
USER 1000:0
WORKDIR /data
# NVIDIA's images ask for every GPU. This one gets only those that it is given.
ENV HOME=/home/app \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    NVIDIA_VISIBLE_DEVICES=void
# On GKE the driver is only mounted, and nothing tells the loader where.
ENV LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}/usr/local/nvidia/lib64 \
    PATH=$PATH:/usr/local/nvidia/bin


FROM filled AS final
ARG TORCH_CUDA_ARCH_LIST
LABEL gpuimg.format=1 \
    gpuimg.profile=comfyui \
    gpuimg.method=wheel \
    gpuimg.torch=2.16.0 \
    gpuimg.cuda=13.2 \
    gpuimg.archs=$TORCH_CUDA_ARCH_LIST
RUN --mount=from=helpers,source=/check_image.py,target=/check_image.py \
    /check_image.py --archs "$TORCH_CUDA_ARCH_LIST" --cuda 13.2 --packages triton
RUN comfyui --cpu --quick-test-for-ci && find /data -mindepth 1 -delete
ENV TORCH_CUDA_ARCH_LIST=$TORCH_CUDA_ARCH_LIST
EXPOSE 8188
# It cleans up only on SIGINT.
STOPSIGNAL SIGINT
ENTRYPOINT ["comfyui"]
