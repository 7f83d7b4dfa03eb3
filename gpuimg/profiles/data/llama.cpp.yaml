version: 1
name: llama.cpp
description: llama.cpp, an OpenAI-compatible server for GGUF models, on cards back to Maxwell
app: llama.cpp

# The list is the default of ggml/src/ggml-cuda/CMakeLists.txt. All other cards get PTX.
images:
  - name: ghcr.io/ggml-org/llama.cpp:server-cuda-v1.0.0-b12359-b1b770d
    cuda: "12.8"
    archs:
      amd64: &archs 5.0+PTX 8.6 8.9 12.0a
      arm64: *archs

build:
  recipe: llama.cpp
  version: 1.0.0

model:
  default: Qwen/Qwen3-0.6B-GGUF
  folders: true
  flag: --hf-repo
  path_flag: --model
args: ["{model_flag}", "{model}", --host, 0.0.0.0, --port, "{port}"]
cpu_args: [--device, none]
env:
  HOME: /var/tmp
  CUDA_CACHE_MAXSIZE: "4294967296" # Room for what the driver compiles from PTX.
  LLAMA_ARG_N_GPU_LAYERS: all # By default it would move the layers that do not fit to the CPU.
secrets: [HF_TOKEN, LLAMA_API_KEY]
api_key: LLAMA_API_KEY
secret_flags:
  --api-key: LLAMA_API_KEY
  --hf-token: HF_TOKEN
  -hft: HF_TOKEN

port: 8080
host_network:
  args: [--host, "{address}"]
user: "1000:0"
data:
  # A new volume takes the permissions of the folder that it covers, and every image lets any user write to this one.
  path: /var/tmp
  size: 50Gi
  layouts:
    - {holds: [.cache/huggingface/hub/models--*], path: /var/tmp} # One that gpuimg filled, or a home.
    - {holds: [huggingface/hub], path: /var/tmp/.cache}
    - {holds: [hub/*--*, stored_tokens], path: /var/tmp/huggingface, variable: HF_HOME, named: huggingface}
    - {holds: [models--*], path: /var/tmp/hub, variable: HF_HUB_CACHE}
health:
  path: /health
  command: [curl, --fail, --silent, --noproxy, "*", "http://127.0.0.1:{port}/health"]
  start_seconds: 1800
