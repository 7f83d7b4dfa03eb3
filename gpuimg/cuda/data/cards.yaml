# Compute capabilities, from https://developer.nvidia.com/cuda-gpus and /cuda-legacy-gpus.
# Ti, Super and laptop models have the capability of the name that they extend.
cards:
  "3.5": [K20, K20c, K20m, K20Xm, K40, K40c, K40m, GTX 780]
  "3.7": [K80]
  "5.0": [M10, GTX 750, Quadro K620, Quadro K2200]
  "5.2": [M40, M60, GTX 950, GTX 960, GTX 970, GTX 980, GTX TITAN X, Quadro M2000, Quadro M4000, Quadro M5000,
          Quadro M6000]
  "5.3": [Jetson Nano, Jetson TX1]
  "6.0": [P100, Quadro GP100]
  "6.1": [P4, P40, GTX 1050, GTX 1060, GTX 1070, GTX 1080, TITAN X, TITAN Xp, Quadro P400, Quadro P600, Quadro P620,
          Quadro P1000, Quadro P2000, Quadro P2200, Quadro P4000, Quadro P5000, Quadro P6000]
  "6.2": [Jetson TX2]
  "7.0": [V100, V100S, TITAN V, Quadro GV100]
  "7.2": [Jetson AGX Xavier, Jetson Xavier NX, Xavier]
  "7.5": [T4, T4G, T400, T600, T1000, GTX 1650, GTX 1660, RTX 2060, RTX 2070, RTX 2080, TITAN RTX, Quadro RTX 4000,
          Quadro RTX 5000, Quadro RTX 6000, Quadro RTX 8000]
  "8.0": [A100, A30, A800]
  "8.6": [A2, A10, A10G, A16, A40, RTX 3050, RTX 3060, RTX 3070, RTX 3080, RTX 3090, RTX A2000, RTX A4000, RTX A4500,
          RTX A5000, RTX A5500, RTX A6000]
  "8.7": [Jetson AGX Orin, Jetson Orin NX, Jetson Orin Nano, Jetson Orin]
  "8.9": [L4, L20, L40, L40S, RTX 4050, RTX 4060, RTX 4070, RTX 4080, RTX 4090, RTX 2000 Ada, RTX 4000 Ada,
          RTX 4500 Ada, RTX 5000 Ada, RTX 6000 Ada]
  "9.0": [H100, H200, GH200, H800, H20]
  "10.0": [B100, B200, GB200]
  "10.3": [B300, GB300]
  "11.0": [Jetson Thor, Jetson AGX Thor, Jetson T4000, Jetson T5000]
  "12.0": [RTX 5050, RTX 5060, RTX 5070, RTX 5080, RTX 5090, RTX PRO 2000, RTX PRO 4000, RTX PRO 4500, RTX PRO 5000,
           RTX PRO 6000]
  "12.1": [GB10, DGX Spark]

# What comes only in Arm machines: whole archs, and cards whose arch has others too.
arm_only:
  archs: 5.3 6.2 7.2 8.7 10.1 11.0 12.1
  cards: [T4G, GH200, GB200, GB300]

# PyTorch's names for generations. Each entry's code also runs on the generation's later minor versions.
families:
  kepler: "3.5"
  kepler+tesla: "3.7"
  maxwell: 5.0 5.2
  maxwell+tegra: "5.3"
  pascal: 6.0 6.1
  pascal+tegra: "6.2"
  volta: "7.0"
  volta+tegra: "7.2"
  turing: "7.5"
  ampere: 8.0 8.6
  ampere+tegra: "8.7"
  ada: "8.9"
  hopper: "9.0"
  blackwell: 10.0 12.0
  blackwell+tegra: "11.0"
  rubin: "10.7"
  common: 7.5 8.0 8.6 9.0 10.0 12.0
