# How each app is built.
#   companions  what is compiled against torch, in order
#   archs       by toolkit, what the app's own build keeps. It drops the rest without a word.
#   cuda        the toolkits that its makers build with
recipes:
  torch: {}
  comfyui:
    repository: https://github.com/Comfy-Org/ComfyUI.git
    companions: [torchvision]
  vllm:
    companions: [torchvision, torchaudio, vllm]
    apt: [libgl1, libibverbs1, libnuma1]
    archs: # CUDA_SUPPORTED_ARCHS in its CMakeLists.txt
      "12.0": 7.0 7.5 8.0 8.6 8.7 8.9 9.0
      "12.8": 7.5 8.0 8.6 8.7 8.9 9.0 10.0 10.1 10.3 12.0 12.1
      "13.0": 7.5 8.0 8.6 8.7 8.9 9.0 10.0 11.0 12.0
      "13.4": 7.5 8.0 8.6 8.7 8.9 9.0 10.0 10.7 11.0 12.0
  ollama:
    repository: https://github.com/ollama/ollama.git
    without_torch: true
    cuda: ["12.8", "13.0"]
    go_image: docker.io/library/golang:1.26

# Packages that need more than `pip wheel`.
#   version_variable  gives the wheel its release's version, which a bare checkout lacks
#   arch_variable     takes the archs, as 80;90, where the package ignores TORCH_CUDA_ARCH_LIST
#   prepare           commands run in its source first
packages:
  torch:
    repository: https://github.com/pytorch/pytorch.git
  torchvision:
    repository: https://github.com/pytorch/vision.git
    version_variable: BUILD_VERSION
    variables: {USE_CUDA: "1"}
    apt: [libjpeg-dev, libpng-dev, libwebp-dev]
  torchaudio:
    repository: https://github.com/pytorch/audio.git
    version_variable: BUILD_VERSION
    variables: {USE_CUDA: "1"}
  vllm:
    repository: https://github.com/vllm-project/vllm.git
    version_variable: VLLM_VERSION_OVERRIDE
    variables: {NVCC_THREADS: "1"}
    gb_per_job: 6
    prepare:
      - python tools/use_existing_torch.py --prefix
      - pip install -r requirements/build/cuda.txt
  flash-attn:
    variables: {FLASH_ATTENTION_FORCE_BUILD: "TRUE", NVCC_THREADS: "1"}
    arch_variable: FLASH_ATTN_CUDA_ARCHS
    min_arch: "8.0"
    gb_per_job: 6
