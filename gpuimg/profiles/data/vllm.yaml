version: 1
name: vllm
description: vLLM, an OpenAI-compatible server for language models
app: vllm

# The arch lists are those of vLLM's .buildkite/release-pipeline.yaml.
images:
  - name: vllm/vllm-openai:v0.35.0
    cuda: "13.2"
    archs: &archs
      amd64: 7.5 8.0 8.6 8.9 9.0 10.0 12.0
      arm64: 8.0 8.7 8.9 9.0 10.0 11.0 12.0
  - name: vllm/vllm-openai:v0.33.0
    cuda: "13.0"
    archs: *archs
  - name: vllm/vllm-openai:v0.32.0-cu129 # The last release for CUDA 12.
    cuda: "12.9"
    archs:
      amd64: 7.5 8.0 8.6 8.9 9.0 10.0 12.0
      arm64: 8.0 8.7 8.9 9.0 10.0 12.0

build:
  recipe: vllm
  version: 0.35.0
  torch: ==2.14.0
  cuda: ">=13.0"
  python: ">=3.11,<3.15"
  compiler: true # It compiles kernels while it runs.

model:
  default: Qwen/Qwen3-0.6B
  folders: true
args: ["{model}", --port, "{port}", --max-model-len, auto, --shutdown-timeout, "20"]
env:
  HOME: /var/tmp
  USER: vllm # torch asks for a name, and not every image has one for this UID.
  VLLM_NO_USAGE_STATS: "1"
host_env: [VLLM_NO_USAGE_STATS]
secrets: [HF_TOKEN, VLLM_API_KEY]
api_key: VLLM_API_KEY
secret_flags:
  --api-key: VLLM_API_KEY
  --hf-token: HF_TOKEN
device_flags: [--device-ids]
needs_gpu: true
takes_uuids: false # Older releases crash on any UUID, and all on a MIG device's.

port: 8000
host_network:
  args: [--host, "{address}"]
user: "2000:0"
data:
  # A new volume takes the permissions of the folder that it covers, and every image lets any user write to this one.
  path: /var/tmp
  size: 50Gi
  layouts:
    - {holds: [.cache/huggingface/hub/models--*], path: /var/tmp} # One that gpuimg filled, or a home.
    - {holds: [huggingface/hub], path: /var/tmp/.cache}
    - {holds: [hub/*--*, stored_tokens], path: /var/tmp/huggingface, variable: HF_HOME, named: huggingface}
    - {holds: [models--*], path: /var/tmp/hub, variable: HF_HUB_CACHE}
shm_size: 2g
health:
  path: /health
  command:
    - python3
    - -c
    - import sys, urllib.request as r; r.build_opener(r.ProxyHandler({})).open(sys.argv[1])
    - http://127.0.0.1:{port}/health
  start_seconds: 1800
group:
  command: [vllm, serve]
  args: [
    --nnodes, "{count}", --node-rank, "{rank}", --master-addr, "{leader}",
    # One rank may download the model for much longer than another.
    --distributed-timeout-seconds, "{start_seconds}", --cpu-distributed-timeout-seconds, "{start_seconds}",
  ]
  worker_args: [--headless]
  address_variable: VLLM_HOST_IP
stop:
  seconds: 30 # 20 to finish requests, and 5 for the workers.
