# PyTorch releases. `scripts/refresh_tables.py` reads a row from the published wheel.
#   released      the day of its first wheel on PyPI
#   wheel_only    whether it is too old for the source method
#   limits        what it needs of other packages, though its metadata does not say so
#   python        the oldest and newest with wheels
#   cuda          the oldest and, if there is one, the newest toolkit of toolkits.yaml that the source accepts
#   min_gcc       from the README
#   archs         what torch.utils.cpp_extension accepts in TORCH_CUDA_ARCH_LIST
#   family_archs  whether its CMake accepts `f` suffixes
#   pypi          the toolkit of PyPI's wheel, by platform
#   wheels        the machine code in each official wheel, by platform and toolkit. None is counted on for PTX.
#   magma_gaps    the archs that a wheel has but its MAGMA lacks, by toolkit, as `inspect` finds them in PyPI's wheels
#   libraries     what each official wheel links, by toolkit, as image/plan/data/libraries.yaml names them. Those of PyPI's
#                 wheel are from its metadata; the others are from PyTorch's build scripts and users' lock files.
#   kernel_compiler  what its build compiles extra Hopper and Blackwell kernels with, after the wheel
# Wheels that could not be confirmed are left out, so that they are never chosen.
lists:
  - &legacy 5.0 6.0 7.0 7.5 8.0 8.6 9.0
  - &ampere 3.7 5.0 6.0 7.0 7.5 8.0 8.6
  - &kepler 3.7 5.0 6.0 7.0 7.5 8.0 8.6 9.0
  - &volta 7.0 7.5 8.0 8.6 9.0 10.0 12.0
  - &current 7.5 8.0 8.6 9.0 10.0 12.0
  - &arm12 8.0 9.0 10.0 12.0
  - &arm13 8.0 9.0 10.0 11.0 12.0

torch:
  1.13.0: &v1_13
    released: "2022-10-28"
    python: ["3.8", "3.10"] # 3.11 has torch, but neither torchvision nor torchaudio.
    wheel_only: "yes"
    cuda: ["11.7", "12.1"]
    min_gcc: "7"
    archs: 3.5 3.7 5.0 5.2 5.3 6.0 6.1 6.2 7.0 7.2 7.5 8.0 8.6
    family_archs: "no"
    torchvision: 0.14.0
    torchaudio: 0.13.0
    triton: ""
    limits: [numpy<2, setuptools<70]
    pypi: {x86_64: "11.7"}
    wheels:
      x86_64: {"11.7": *ampere}
  1.13.1: {<<: *v1_13, released: "2022-12-15", torchvision: 0.14.1, torchaudio: 0.13.1}
  2.0.0: &v2_0
    <<: *v1_13
    released: "2023-03-15"
    python: ["3.8", "3.11"]
    archs: 3.5 3.7 5.0 5.2 5.3 6.0 6.1 6.2 7.0 7.2 7.5 8.0 8.6 8.9 9.0
    torchvision: 0.15.1
    torchaudio: 2.0.1
    triton: ==2.0.0
    wheels:
      x86_64: {"11.7": *ampere, "11.8": *kepler}
  2.0.1: {<<: *v2_0, released: "2023-05-08", torchvision: 0.15.2, torchaudio: 2.0.2}
  2.1.0: &v2_1
    <<: *v2_0
    released: "2023-10-04"
    archs: 3.5 3.7 5.0 5.2 5.3 6.0 6.1 6.2 7.0 7.2 7.5 8.0 8.6 8.7 8.9 9.0
    torchvision: 0.16.0
    torchaudio: 2.1.0
    triton: ==2.1.0
    pypi: {x86_64: "12.1"}
    wheels:
      x86_64: {"11.8": *kepler, "12.1": *legacy}
  2.1.1: {<<: *v2_1, released: "2023-11-15", torchvision: 0.16.1, torchaudio: 2.1.1}
  2.1.2: {<<: *v2_1, released: "2023-12-14", torchvision: 0.16.2, torchaudio: 2.1.2}
  2.2.0: &v2_2
    <<: *v2_1
    released: "2024-01-30"
    python: ["3.8", "3.12"]
    archs: 3.5 3.7 5.0 5.2 5.3 6.0 6.1 6.2 7.0 7.2 7.5 8.0 8.6 8.7 8.9 9.0 9.0a
    torchvision: 0.17.0
    torchaudio: 2.2.0
    triton: ==2.2.0
  2.2.1: {<<: *v2_2, released: "2024-02-22", torchvision: 0.17.1, torchaudio: 2.2.1}
  2.2.2: {<<: *v2_2, released: "2024-03-27", torchvision: 0.17.2, torchaudio: 2.2.2}
  2.3.0: &v2_3 {<<: *v2_2, released: "2024-04-24", torchvision: 0.18.0, torchaudio: 2.3.0, triton: ==2.3.0, limits: []}
  2.3.1: {<<: *v2_3, released: "2024-06-05", torchvision: 0.18.1, torchaudio: 2.3.1, triton: ==2.3.1}
  2.4.0: &v2_4
    released: "2024-07-24"
    python: ["3.8", "3.12"]
    cuda: ["11.8", "12.8"]
    min_gcc: "9.4"
    archs: 3.5 3.7 5.0 5.2 5.3 6.0 6.1 6.2 7.0 7.2 7.5 8.0 8.6 8.7 8.9 9.0 9.0a
    family_archs: "no"
    torchvision: 0.19.0
    torchaudio: 2.4.0
    triton: ==3.0.0
    pypi: {x86_64: "12.1"}
    wheels:
      x86_64: {"11.8": *kepler, "12.1": *legacy, "12.4": *legacy}
    libraries: # Its own MKL and cuSPARSELt are older than these.
      "11.8": &cu124_2_4 {mkl: 2024.2.0, magma: 2.6.1, cudnn: 9.1.0.70, nccl: 2.20.5, cusparselt: 0.6.2}
      "12.1": *cu124_2_4
      "12.4": *cu124_2_4
  2.4.1: {<<: *v2_4, released: "2024-09-04", torchvision: 0.19.1, torchaudio: 2.4.1}
  2.5.0: &v2_5
    <<: *v2_4
    released: "2024-10-17"
    python: ["3.9", "3.12"] # 3.13 has torch, but neither torchvision nor torchaudio.
    cuda: ["11.8", "12.9"]
    torchvision: 0.20.0
    torchaudio: 2.5.0
    triton: ==3.1.0
    pypi: {x86_64: "12.4"}
    libraries: {"11.8": &cu124 {<<: *cu124_2_4, nccl: 2.21.5}, "12.1": *cu124, "12.4": *cu124}
  2.5.1: {<<: *v2_5, released: "2024-10-29", torchvision: 0.20.1, torchaudio: 2.5.1}
  2.6.0: &v2_6
    <<: *v2_5
    released: "2025-01-29"
    python: ["3.9", "3.13"]
    archs: 3.5 3.7 5.0 5.2 5.3 6.0 6.1 6.2 7.0 7.2 7.5 8.0 8.6 8.7 8.9 9.0 9.0a 10.0
    torchvision: 0.21.0
    torchaudio: 2.6.0
    triton: ==3.2.0
    wheels:
      x86_64: {"11.8": *kepler, "12.4": *legacy, "12.6": *legacy}
      aarch64: {"12.6": "9.0"}
    libraries: {"11.8": *cu124, "12.4": *cu124, "12.6": &cu126_2_6 {<<: *cu124, cudnn: 9.5.1.17, cusparselt: 0.6.3}}
  2.7.0: &v2_7
    <<: *v2_6
    released: "2025-04-23"
    archs: 3.5 3.7 5.0 5.2 5.3 6.0 6.1 6.2 7.0 7.2 7.5 8.0 8.6 8.7 8.9 9.0 9.0a 10.0 10.0a 10.1 10.1a 12.0 12.0a
    torchvision: 0.22.0
    torchaudio: 2.7.0
    triton: ==3.3.0
    pypi: {x86_64: "12.6"}
    wheels:
      x86_64: {"11.8": *kepler, "12.6": *legacy, "12.8": *current}
      aarch64: {"12.8": 9.0 10.0 12.0}
    libraries:
      "11.8": *cu124
      "12.6": &cu126_2_7 {<<: *cu126_2_6, nccl: 2.26.2, cufile: "1"}
      "12.8": {<<: *cu126_2_7, cudnn: 9.7.1.26}
  2.7.1: {<<: *v2_7, released: "2025-06-04", torchvision: 0.22.1, torchaudio: 2.7.1, triton: ==3.3.1}
  2.8.0: &v2_8
    <<: *v2_7
    released: "2025-08-06"
    archs: >-
      3.5 3.7 5.0 5.2 5.3 6.0 6.1 6.2 7.0 7.2 7.5 8.0 8.6 8.7 8.9 9.0 9.0a
      10.0 10.0a 10.1 10.1a 10.3 10.3a 12.0 12.0a 12.1 12.1a
    torchvision: 0.23.0
    torchaudio: 2.8.0
    triton: ==3.4.0
    pypi: {x86_64: "12.8"}
    wheels:
      x86_64: {"12.6": *legacy, "12.8": *volta, "12.9": *current}
      aarch64: {"12.9": 9.0 10.0 12.0}
    libraries:
      "12.6": &cu12_2_8 {<<: *cu126_2_7, cudnn: 9.10.2.21, nccl: 2.27.3, cusparselt: 0.7.1}
      "12.8": *cu12_2_8
      "12.9": *cu12_2_8
  2.9.0: &v2_9
    <<: *v2_8
    released: "2025-10-15"
    python: ["3.10", "3.14"]
    cuda: ["12.0"]
    archs: >-
      3.5 3.7 5.0 5.2 5.3 6.0 6.1 6.2 7.0 7.2 7.5 8.0 8.6 8.7 8.9 9.0 9.0a
      10.0 10.0a 10.3 10.3a 11.0 11.0a 12.0 12.0a 12.1 12.1a
    family_archs: "yes"
    torchvision: 0.24.0
    torchaudio: 2.9.0
    triton: ==3.5.0
    wheels:
      x86_64: {"12.6": *legacy, "12.8": *volta, "13.0": *current}
      aarch64: {"12.6": 8.0 9.0, "12.8": *arm12, "13.0": *arm13}
    magma_gaps: {"13.0": "7.5", "13.2": "7.5"}
    libraries:
      "12.6": &cu12_2_9 {<<: *cu12_2_8, nccl: 2.27.5, nvshmem: 3.3.20}
      "12.8": *cu12_2_9
      "13.0": &cu13_2_9 {<<: *cu12_2_9, cudnn: 9.13.0.50, nccl: 2.27.7, cusparselt: 0.8.0, nvshmem: 3.3.24}
  2.9.1: {<<: *v2_9, released: "2025-11-12", torchvision: 0.24.1, torchaudio: 2.9.1, triton: ==3.5.1}
  2.10.0:
    <<: *v2_9
    released: "2026-01-21"
    torchvision: 0.25.0
    torchaudio: 2.10.0
    triton: ==3.6.0
    libraries:
      "12.6": &cu12_2_10 {<<: *cu12_2_9, nvshmem: 3.4.5}
      "12.8": *cu12_2_10
      "13.0": &cu13_2_10 {<<: *cu13_2_9, cudnn: 9.15.1.9, nccl: 2.28.9, nvshmem: 3.4.5}
  2.11.0: &v2_11
    <<: *v2_9
    released: "2026-03-23"
    torchvision: 0.26.0
    torchaudio: 2.11.0
    triton: ==3.6.0
    pypi: {x86_64: "13.0", aarch64: "13.0"}
    wheels:
      x86_64: {"12.6": *legacy, "12.8": *current, "12.9": *current, "13.0": *current}
      aarch64: {"12.6": 8.0 9.0, "12.8": *arm12, "13.0": *arm13}
    libraries:
      "12.6": &cu126_2_11 {<<: *cu12_2_10, nccl: 2.28.9}
      "12.8": {<<: *cu126_2_11, cudnn: 9.19.0.56}
      "13.0": &cu13_2_11 {<<: *cu13_2_10, cudnn: 9.19.0.56}
  2.12.0: &v2_12
    <<: *v2_11
    released: "2026-05-13"
    cuda: ["12.6"]
    min_gcc: "11.3"
    torchvision: 0.27.0
    triton: ==3.7.0
    wheels:
      x86_64: {"12.6": *legacy, "13.0": *current, "13.2": *current}
      aarch64: {"12.6": 8.0 9.0, "13.0": *arm13, "13.2": *arm13}
    libraries:
      "12.6": &cu126 {<<: *cu126_2_11, nccl: 2.29.3}
      "13.0": &cu13_2_12 {<<: *cu13_2_11, cudnn: 9.20.0.48, nccl: 2.29.7, cusparselt: 0.8.1}
      "13.2": *cu13_2_12
  2.12.1: {<<: *v2_12, released: "2026-06-17", torchvision: 0.27.1, triton: ==3.7.1}
  2.13.0: &v2_13 {<<: *v2_12, released: "2026-07-08", torchvision: 0.28.0, triton: ==3.7.1}
  2.14.0: &v2_14
    <<: *v2_13
    released: "2026-09-02"
    archs: >-
      3.5 3.7 5.0 5.2 5.3 6.0 6.1 6.2 7.0 7.2 7.5 8.0 8.6 8.7 8.9 9.0 9.0a
      10.0 10.0a 10.3 10.3a 10.7 10.7a 11.0 11.0a 12.0 12.0a 12.1 12.1a
    torchvision: 0.29.0
    triton: ~=3.8.0
    libraries:
      "12.6": *cu126
      "13.0": &cu13_2_14 {<<: *cu13_2_12, cudnn: 9.24.0.43, nccl: 2.30.7}
      "13.2": *cu13_2_14
  2.14.1: {<<: *v2_14, released: "2026-09-30", torchvision: 0.29.1}
  2.15.0: &v2_15
    <<: *v2_14
    released: "2026-10-28"
    python: ["3.11", "3.15"]
    torchvision: 0.29.2
    torchaudio: 2.11.1
    triton: ~=3.9.0
    pypi: {x86_64: "13.2", aarch64: "13.2"}
    wheels:
      x86_64: {"13.2": *current, "13.4": *current}
      aarch64: {"13.2": *arm13}
    libraries: {"13.2": &cu13_2_15 {<<: *cu13_2_14, cudnn: 9.26.0.51, nvshmem: 3.7.2}, "13.4": *cu13_2_15}
    kernel_compiler: nvidia-cutlass-dsl[cu13]==4.6.2
  2.16.0:
    <<: *v2_15
    released: "2026-12-17"
    wheels:
      x86_64: {"13.2": *current}
      aarch64: {"13.2": *arm13}
    magma_gaps: {}
    libraries:
      "13.2": {<<: *cu13_2_15, cudnn: 9.28.1.4, nccl: 2.32.3, nvshmem: 3.8.0}
