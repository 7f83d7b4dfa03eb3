# Stand-ins for NVIDIA's images, from Debian's CUDA 12.4 and the libraries that Debian's PyTorch tree does not bundle.
FROM debian:trixie AS devel
RUN apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
        nvidia-cuda-toolkit nvidia-cuda-toolkit-gcc libcupti-dev libcub-dev libcutlass-dev cmake ninja-build ccache \
        clang-17 lld make git libopenblas-dev libcpuinfo-dev libcpp-httplib-dev libeigen3-dev libfmt-dev libfp16-dev \
        libflatbuffers-dev flatbuffers-compiler-dev libfxdiv-dev libonnx-dev libprotobuf-dev libprotoc-dev \
        libpsimd-dev libpthreadpool-dev libsleef-dev nlohmann-json3-dev protobuf-compiler pybind11-dev \
        python3-dev python3-venv
