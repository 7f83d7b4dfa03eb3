# Written by scripts/generate_kubernetes.py. Change gpuimg/profiles/data instead.
torch:
  name: torch
  arguments: command
  env:
    USER: app
    XDG_CACHE_HOME: /home/app/.cache
  needsGpu: false
  takesUuids: true
  user: "1000:0"
  data:
    path: /home/app/.cache
    size: 20Gi
  shmMibPerGpu: 8192
  health:
    path: ""
    command: []
    startSeconds: 120
  stopSeconds: 10
vllm:
  name: vllm
  app: vllm
  image: vllm/vllm-openai:v0.33.0
  newerImages:
    - vllm/vllm-openai:v0.35.0
  minDrivers:
    vllm/vllm-openai:v0.35.0: 595
    vllm/vllm-openai:v0.33.0: 580
    vllm/vllm-openai:v0.32.0-cu129: 575
  capabilities:
    - "7.5"
    - "8.0"
    - "8.6"
    - "8.7"
    - "8.8"
    - "8.9"
    - "9.0"
    - "10.0"
    - "10.1"
    - "10.3"
    - "10.7"
    - "11.0"
    - "12.0"
    - "12.1"
  arguments: append
  args:
    - "{model}"
    - --port
    - "{port}"
    - --max-model-len
    - auto
    - --shutdown-timeout
    - "20"
  env:
    HOME: /var/tmp
    USER: vllm
    VLLM_NO_USAGE_STATS: "1"
  secrets:
    - HF_TOKEN
    - VLLM_API_KEY
  secretFlags:
    --api-key: VLLM_API_KEY
    --hf-token: HF_TOKEN
  needsGpu: true
  takesUuids: false
  model:
    default: Qwen/Qwen3-0.6B
    fetch: []
    present: []
  port: 8000
  user: "2000:0"
  data:
    path: /var/tmp
    size: 50Gi
  shmMibPerGpu: 2048
  health:
    path: /health
    command:
      - python3
      - -c
      - "import sys, urllib.request as r; r.build_opener(r.ProxyHandler({})).open(sys.argv[1])"
      - "http://127.0.0.1:{port}/health"
    startSeconds: 1800
  group:
    command:
      - vllm
      - serve
    args:
      - --nnodes
      - "{count}"
      - --node-rank
      - "{rank}"
      - --master-addr
      - "{leader}"
      - --distributed-timeout-seconds
      - "{start_seconds}"
      - --cpu-distributed-timeout-seconds
      - "{start_seconds}"
    workerArgs:
      - --headless
    addressVariable: VLLM_HOST_IP
  stopSeconds: 30
ollama:
  name: ollama
  app: ollama
  image: ollama/ollama:0.40.16
  minDrivers:
    ollama/ollama:0.40.16: 550
  capabilities:
    - "5.0"
    - "5.2"
    - "5.3"
    - "6.0"
    - "6.1"
    - "6.2"
    - "7.0"
    - "7.2"
    - "7.5"
    - "8.0"
    - "8.6"
    - "8.7"
    - "8.8"
    - "8.9"
    - "9.0"
    - "10.0"
    - "10.1"
    - "10.3"
    - "10.7"
    - "11.0"
    - "12.0"
    - "12.1"
  arguments: append
  args:
    - serve
  env:
    HOME: /var/tmp
    OLLAMA_HOST: "0.0.0.0:{port}"
    OLLAMA_CONTEXT_LENGTH: "8192"
    OLLAMA_KEEP_ALIVE: "-1"
    OLLAMA_NOPRUNE: "1"
    OLLAMA_NO_CLOUD: "1"
    OLLAMA_VULKAN: "0"
  needsGpu: false
  takesUuids: true
  model:
    default: ""
    fetch:
      - env
      - "OLLAMA_HOST=127.0.0.1:{port}"
      - sh
      - -c
      - "for try in $(seq 600); do ollama list >/dev/null 2>&1 && break; sleep 1; done; ollama show \"$0\" >/dev/null 2>&1 || ollama pull \"$0\""
      - "{model}"
    present:
      - env
      - "OLLAMA_HOST=127.0.0.1:{port}"
      - ollama
      - show
      - "{model}"
  port: 11434
  user: "1000:0"
  data:
    path: /var/tmp
    size: 50Gi
  health:
    path: /
    command:
      - env
      - "OLLAMA_HOST=127.0.0.1:{port}"
      - ollama
      - list
    startSeconds: 600
  stopSeconds: 10
comfyui:
  name: comfyui
  app: comfyui
  arguments: append
  cpuArgs:
    - --cpu
  env:
    HOME: /data
    USER: comfyui
  needsGpu: false
  takesUuids: true
  port: 8188
  user: "1000:0"
  data:
    path: /data
    size: 100Gi
  health:
    path: /system_stats
    command:
      - python
      - -c
      - "import sys, urllib.request as r; r.build_opener(r.ProxyHandler({})).open(sys.argv[1])"
      - "http://127.0.0.1:{port}/prompt"
    startSeconds: 300
  stopSeconds: 10
llama.cpp:
  name: llama.cpp
  app: llama.cpp
  image: ghcr.io/ggml-org/llama.cpp:server-cuda-v1.0.0-b12359-b1b770d
  minDrivers:
    ghcr.io/ggml-org/llama.cpp:server-cuda-v1.0.0-b12359-b1b770d: 570
  capabilities:
    - "5.0"
    - "5.2"
    - "5.3"
    - "6.0"
    - "6.1"
    - "6.2"
    - "7.0"
    - "7.2"
    - "7.5"
    - "8.0"
    - "8.6"
    - "8.7"
    - "8.8"
    - "8.9"
    - "9.0"
    - "10.0"
    - "10.1"
    - "10.3"
    - "10.7"
    - "11.0"
    - "12.0"
    - "12.1"
  arguments: append
  args:
    - "{model_flag}"
    - "{model}"
    - --host
    - "0.0.0.0"
    - --port
    - "{port}"
  cpuArgs:
    - --device
    - none
  env:
    HOME: /var/tmp
    CUDA_CACHE_MAXSIZE: "4294967296"
    LLAMA_ARG_N_GPU_LAYERS: all
  secrets:
    - HF_TOKEN
    - LLAMA_API_KEY
  secretFlags:
    --api-key: LLAMA_API_KEY
    --hf-token: HF_TOKEN
    -hft: HF_TOKEN
  needsGpu: false
  takesUuids: true
  model:
    default: Qwen/Qwen3-0.6B-GGUF
    fetch: []
    present: []
    flag: --hf-repo
    pathFlag: --model
  port: 8080
  user: "1000:0"
  data:
    path: /var/tmp
    size: 50Gi
  health:
    path: /health
    command:
      - curl
      - --fail
      - --silent
      - --noproxy
      - "*"
      - "http://127.0.0.1:{port}/health"
    startSeconds: 1800
  stopSeconds: 10
sglang:
  name: sglang
  app: sglang
  image: lmsysorg/sglang:v0.5.21
  newerImages:
    - lmsysorg/sglang:v1.0.1
  minDrivers:
    lmsysorg/sglang:v1.0.1: 615
    lmsysorg/sglang:v0.5.21: 580
    lmsysorg/sglang:v0.5.19-cu129: 575
  capabilities:
    - "8.0"
    - "8.6"
    - "8.8"
    - "8.9"
    - "9.0"
    - "10.0"
    - "10.1"
    - "10.3"
    - "10.7"
    - "11.0"
    - "12.0"
    - "12.1"
  arguments: append
  args:
    - python3
    - -c
    - "import logging, os, sys\nfrom sglang.cli.main import main\nfor flag, name in (\"--api-key=\", \"SGLANG_API_KEY\"), (\"--admin-api-key=\", \"SGLANG_ADMIN_API_KEY\"):\n    if os.getenv(name):\n        sys.argv.append(flag + os.getenv(name))\n        logging.getLogger(\"sglang.srt.entrypoints.engine\").addFilter(lambda it: \"api_key\" not in it.getMessage())\nmain()"
    - serve
    - --model-path
    - "{model}"
    - --host
    - "0.0.0.0"
    - --port
    - "{port}"
  env:
    HOME: /var/tmp
    USER: sglang
  secrets:
    - HF_TOKEN
    - SGLANG_API_KEY
    - SGLANG_ADMIN_API_KEY
  secretFlags:
    --api-key: SGLANG_API_KEY
    --admin-api-key: SGLANG_ADMIN_API_KEY
  needsGpu: true
  takesUuids: false
  model:
    default: Qwen/Qwen3-0.6B
    fetch: []
    present: []
  port: 30000
  user: "1000:0"
  data:
    path: /var/tmp
    size: 50Gi
  shmMibPerGpu: 8192
  health:
    path: /health
    command:
      - python3
      - -c
      - "import sys, urllib.request as r; r.build_opener(r.ProxyHandler({})).open(sys.argv[1])"
      - "http://127.0.0.1:{port}/health"
    startSeconds: 1800
  stopSeconds: 30
jupyter:
  name: jupyter
  arguments: append
  args:
    - jupyter
    - lab
    - --ip=0.0.0.0
    - "--port={port}"
    - --no-browser
    - --allow-root
    - --ServerApp.root_dir=/data
  env:
    HOME: /data/.jupyter-home
    USER: app
  secrets:
    - JUPYTER_TOKEN
  needsGpu: false
  takesUuids: true
  port: 8888
  user: "1000:0"
  data:
    path: /data
    size: 20Gi
  shmMibPerGpu: 8192
  health:
    path: /api
    command:
      - python
      - -c
      - "import sys, urllib.request as r; r.build_opener(r.ProxyHandler({})).open(sys.argv[1])"
      - "http://127.0.0.1:{port}/api"
    startSeconds: 120
  stopSeconds: 10
