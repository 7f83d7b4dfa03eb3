# comfyui 0.45.0 on CUDA 12.6. It needs driver 560 or newer.
# Written by gpuimg; to build it takes only `docker build`.

# --build-arg changes the archs everywhere. The versions and features stay those that were chosen for this list.
ARG TORCH_CUDA_ARCH_LIST="6.0;6.1"
ARG BASE_IMAGE=docker.io/nvidia/cuda:12.6.3-base-ubuntu24.04
ARG DEVEL_IMAGE=docker.io/nvidia/cuda:12.6.3-devel-ubuntu24.04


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
ARG DEBIAN_FRONTEND=noninteractive
RUN apt-get update \
    && apt-get install -y --no-install-recommends \
        binutils \
        ca-certificates \
        ibverbs-providers \
        libibverbs1 \
        python3-venv \
    && rm -rf /var/lib/apt/lists/*
ENV PATH=/opt/venv/bin:$PATH
COPY --from=venv /opt/venv /opt/venv
# torch would load NVIDIA's libraries from pip in place of the system's, so those must match.
RUN printf '%s\n' 'cuda-toolkit==12.6.*' 'nvidia-cuda-nvrtc-cu12==12.6.*' 'nvidia-cudnn-cu12<9.11' >/opt/venv/constraints.txt
# No later install can replace what this file holds.
ENV PIP_CONSTRAINT=/opt/venv/constraints.txt \
    UV_CONSTRAINT=/opt/venv/constraints.txt


FROM venv AS uv
RUN pip install --no-cache-dir --no-compile --target /tmp/uv 'uv~=0.14' \
    && install -D /tmp/uv/bin/uv /uv/uv
COPY --from=helpers /install.py /uv/install


FROM ${DEVEL_IMAGE} AS compiler
RUN nvcc --version | grep "release 12.6," \
    || { nvcc --version; echo "error: the devel image does not have CUDA 12.6"; exit 1; }
ARG DEBIAN_FRONTEND=noninteractive
RUN apt-get update \
    && apt-get install -y --no-install-recommends \
        build-essential \
        ca-certificates \
        ccache \
        git \
        libopenblas-openmp-dev \
        python3-dev \
        python3-venv \
    && rm -rf /var/lib/apt/lists/*
ENV PATH=/opt/venv/bin:$PATH
RUN python3 -m venv /opt/venv


FROM compiler AS toolchain
# The libraries of the official wheel: each in that release, or in the next one that this CPU has.
RUN --mount=type=cache,id=gpuimg-uv,target=/root/.cache/uv \
    --mount=from=uv,source=/uv,target=/uv \
    --mount=from=helpers,source=/unpack_libraries.sh,target=/unpack_libraries.sh \
    /uv/install --no-cache --no-deps --resolution lowest --target /tmp/libraries \
        'mkl-include>=2024.2.0' \
        'mkl-static>=2024.2.0' \
        'nvidia-cudnn-cu12>=9.10.2.21' \
        'nvidia-nccl-cu12>=2.29.3' \
    && /unpack_libraries.sh /tmp/libraries \
    && echo /usr/local/lib >/etc/ld.so.conf.d/00-local.conf && ldconfig
COPY --from=helpers /compile.py /usr/local/bin/compile
# ccache outlives the build, so an interrupted one resumes, and other archs reuse the C++.
ENV CCACHE_COMPILERCHECK=content \
    CCACHE_DIR=/ccache \
    CCACHE_MAXSIZE=30G \
    CMAKE_C_COMPILER_LAUNCHER=ccache \
    CMAKE_CUDA_COMPILER_LAUNCHER=ccache \
    CMAKE_CXX_COMPILER_LAUNCHER=ccache


FROM compiler AS torch-checkout
WORKDIR /src
RUN git init --quiet \
    && git remote add origin https://github.com/pytorch/pytorch.git \
    && git fetch --depth 1 origin 5c4886908584029761b579af026dcfb627c84070 \
    && git checkout --quiet FETCH_HEAD \
    && git submodule update --init --recursive --depth 1 --jobs 8

FROM scratch AS torch-source
COPY --from=torch-checkout /src /


FROM compiler AS torchvision-checkout
WORKDIR /src
RUN git init --quiet \
    && git remote add origin https://github.com/pytorch/vision.git \
    && git fetch --depth 1 origin 1f1a920d685d46dfbe187934b785b7ecb7a182f2 \
    && git checkout --quiet FETCH_HEAD \
    && git submodule update --init --recursive --depth 1 --jobs 8

FROM scratch AS torchvision-source
COPY --from=torchvision-checkout /src /


FROM toolchain AS torch-build
WORKDIR /src/torch
# CMake 4 rejects some of the projects that torch bundles. Without NumPy here, torch would be built without it.
RUN --mount=type=cache,id=gpuimg-uv,target=/root/.cache/uv \
    --mount=from=uv,source=/uv,target=/uv \
    --mount=from=torch-source,target=/src/torch \
    /uv/install build \
    && python -c 'import build; print(*build.ProjectBuilder(".").build_system_requires, sep="\n")' >/tmp/requires.txt \
    && for list in /tmp/requires.txt requirements-build.txt requirements.txt; do \
        [ ! -e $list ] || /uv/install -r $list || exit; done \
    && /uv/install 'cmake<4' ninja numpy 'scikit-build-core>=1' wheel
ENV BLAS=MKL \
    BUILD_TEST=0 \
    CMAKE_POLICY_VERSION_MINIMUM=3.5 \
    CUDNN_ROOT_DIR=/usr/local \
    NCCL_ROOT_DIR=/usr/local \
    PYTORCH_BUILD_NUMBER=1 \
    PYTORCH_BUILD_VERSION=2.14.1+gpuimg \
    TORCH_NVCC_FLAGS="-Xfatbin -compress-all" \
    USE_CUDA=1 \
    USE_CUDNN=1 \
    USE_CUFILE=1 \
    USE_DISTRIBUTED=1 \
    USE_FLASH_ATTENTION=0 \
    USE_NCCL=1 \
    USE_ROCM=0 \
    USE_SYSTEM_NCCL=1 \
    USE_XPU=0
ARG TORCH_CUDA_ARCH_LIST
# The default follows the builder's cores and memory.
ARG MAX_JOBS
# A build folder left in the source would remember other archs.
RUN --mount=type=cache,id=gpuimg-ccache,target=/ccache,sharing=locked \
    --mount=type=secret,id=ccache.conf,target=/etc/ccache.conf \
    --mount=from=torch-source,target=/src/torch,rw \
    rm -rf build \
    && compile --gb-per-job 3 --insist USE_CUDNN --insist USE_CUFILE --insist USE_DISTRIBUTED --insist USE_LAPACK --insist USE_MKL --insist USE_NCCL --insist USE_NUMPY -- \
        python -m build --wheel --no-isolation --skip-dependency-check --outdir /wheels
RUN --mount=from=helpers,source=/list_libraries.py,target=/list_libraries.py \
    /list_libraries.py

FROM scratch AS torch-wheel
COPY --from=torch-build /wheels /


FROM toolchain AS extension-tools
RUN --mount=type=cache,id=gpuimg-uv,target=/root/.cache/uv \
    --mount=from=uv,source=/uv,target=/uv \
    /uv/install 'cmake<4' ninja numpy packaging psutil scikit-build-core 'setuptools<80' setuptools-scm wheel

FROM extension-tools AS with-torch
RUN --mount=type=cache,id=gpuimg-uv,target=/root/.cache/uv \
    --mount=from=uv,source=/uv,target=/uv \
    --mount=from=torch-wheel,target=/wheels \
    /uv/install /wheels/*.whl
# With no GPU in the build, extensions would leave their kernels out unless forced.
ENV FORCE_CUDA=1 \
    PYTORCH_NVCC="ccache nvcc"
ENV PATH=/usr/lib/ccache:$PATH
ARG TORCH_CUDA_ARCH_LIST
ENV TORCH_CUDA_ARCH_LIST=$TORCH_CUDA_ARCH_LIST


FROM with-torch AS torchvision-build
RUN apt-get update \
    && apt-get install -y --no-install-recommends \
        libjpeg-dev \
        libpng-dev \
        libwebp-dev \
    && rm -rf /var/lib/apt/lists/*
WORKDIR /src/torchvision
ENV BUILD_VERSION=0.29.1+gpuimg \
    USE_CUDA=1
ARG MAX_JOBS
RUN --mount=type=cache,id=gpuimg-ccache,target=/ccache,sharing=locked \
    --mount=type=secret,id=ccache.conf,target=/etc/ccache.conf \
    --mount=from=torchvision-source,target=/src/torchvision,rw \
    rm -rf build \
    && compile --gb-per-job 3 -- \
        pip wheel --verbose --no-build-isolation --no-cache-dir --no-deps --wheel-dir /wheels .
RUN --mount=from=helpers,source=/list_libraries.py,target=/list_libraries.py \
    /list_libraries.py

FROM scratch AS torchvision-wheel
COPY --from=torchvision-build /wheels /


# To keep the wheels: docker build --target wheels --output DIR .
FROM scratch AS wheels
COPY --from=torch-wheel / /
COPY --from=torchvision-wheel / /


FROM extension-tools AS toolchain-preflight
RUN apt-get update \
    && apt-get install -y --no-install-recommends \
        libjpeg-dev \
        libpng-dev \
        libwebp-dev \
    && rm -rf /var/lib/apt/lists/*
RUN --mount=from=helpers,source=/list_libraries.py,target=/list_libraries.py \
    /list_libraries.py cublas cudart cudss cufft cufile cupti curand cusolver cusparse nvrtc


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


# To learn in minutes whether all but the compiling will work: docker build --target preflight .
FROM system AS preflight
RUN --mount=from=toolchain-preflight,source=/libraries,target=/libraries \
    apt-get update \
    && xargs -a /libraries/packages apt-get install -y --no-install-recommends \
        --allow-change-held-packages --allow-downgrades --simulate \
    && rm -rf /var/lib/apt/lists/*
RUN --mount=from=helpers,source=/pretend.py,target=/pretend.py \
    /pretend.py torch==2.14.1+gpuimg torchvision==0.29.1+gpuimg
ENV UV_OVERRIDE=/overrides.txt
RUN --mount=type=cache,id=gpuimg-uv,target=/root/.cache/uv \
    --mount=from=uv,source=/uv,target=/uv \
    /uv/install numpy 'cuda-bindings==12.*'
RUN --mount=from=torch-source,target=/fetched/torch \
    --mount=from=torchvision-source,target=/fetched/torchvision \
    ls /fetched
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
    /uv/install -r /src/requirements.txt


FROM system AS filled
# The libraries that this build of torch links, and no others.
RUN --mount=from=torch-build,source=/libraries,target=/libraries \
    apt-get update \
    && xargs -a /libraries/packages apt-get install -y --no-install-recommends \
        --allow-change-held-packages --allow-downgrades \
    && rm -rf /var/lib/apt/lists/* \
    && cp -rn /libraries/files/. /usr/local/lib \
    && echo /usr/local/lib >/etc/ld.so.conf.d/00-local.conf && ldconfig
RUN --mount=type=cache,id=gpuimg-uv,target=/root/.cache/uv \
    --mount=from=uv,source=/uv,target=/uv \
    --mount=from=torch-wheel,target=/wheels \
    --mount=from=helpers,source=/trim.sh,target=/trim.sh \
    /uv/install --compile-bytecode --hold /wheels/*.whl \
    && /uv/install --compile-bytecode numpy 'cuda-bindings==12.*' \
    && /trim.sh

RUN --mount=from=torchvision-build,source=/libraries,target=/libraries \
    apt-get update \
    && xargs -a /libraries/packages apt-get install -y --no-install-recommends \
        --allow-change-held-packages --allow-downgrades \
    && rm -rf /var/lib/apt/lists/* \
    && cp -rn /libraries/files/. /usr/local/lib \
    && echo /usr/local/lib >/etc/ld.so.conf.d/00-local.conf && ldconfig
RUN --mount=type=cache,id=gpuimg-uv,target=/root/.cache/uv \
    --mount=from=uv,source=/uv,target=/uv \
    --mount=from=torchvision-wheel,target=/wheels \
    /uv/install --compile-bytecode --hold /wheels/*.whl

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
    NVIDIA_VISIBLE_DEVICES=void \
    TORCH_DISABLE_NATIVE_JIT=1
# On GKE the driver is only mounted, and nothing tells the loader where.
ENV LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}/usr/local/nvidia/lib64 \
    PATH=$PATH:/usr/local/nvidia/bin


FROM filled AS final
ARG TORCH_CUDA_ARCH_LIST
LABEL gpuimg.format=1 \
    gpuimg.profile=comfyui \
    gpuimg.method=source \
    gpuimg.torch=2.14.1 \
    gpuimg.cuda=12.6 \
    gpuimg.archs=$TORCH_CUDA_ARCH_LIST
RUN --mount=from=helpers,source=/check_image.py,target=/check_image.py \
    /check_image.py --archs "$TORCH_CUDA_ARCH_LIST" --exact --cuda 12.6 --features cudnn distributed nccl --official mkl=2024.2.0 cudnn=9.10.2.21 nccl=2.29.3 cufile=1
RUN comfyui --cpu --quick-test-for-ci && find /data -mindepth 1 -delete
ENV TORCH_CUDA_ARCH_LIST=$TORCH_CUDA_ARCH_LIST
EXPOSE 8188
# It cleans up only on SIGINT.
STOPSIGNAL SIGINT
ENTRYPOINT ["comfyui"]
