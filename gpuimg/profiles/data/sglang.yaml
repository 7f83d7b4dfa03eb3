version: 1
name: sglang
description: SGLang, an OpenAI-compatible server for language models
app: sglang

# The arch lists are what `gpuimg inspect` finds in the common_ops of sglang-kernel 0.4.10.
images:
  - name: lmsysorg/sglang:v1.0.1
    cuda: "13.4"
    archs: &archs
      amd64: 8.0 8.9 9.0 10.0f 12.0a
      arm64: 9.0 10.0f 11.0a 12.0a 12.1a
  - name: lmsysorg/sglang:v0.5.21
    cuda: "13.0"
    archs: *archs
  - name: lmsysorg/sglang:v0.5.19-cu129 # The last release for CUDA 12.
    cuda: "12.9"
    archs:
      amd64: 8.0 8.9 9.0 10.0a 12.0a
      arm64: 9.0 10.0a 12.0a

model:
  default: Qwen/Qwen3-0.6B
  folders: true
# The images start no server by themselves. This is `sglang serve`, which takes its keys only as flags. They are added
# inside the process, where no process list shows them. Releases before 1.0 would log them with the other settings.
args:
  - python3
  - -c
  - |-
    import logging, os, sys
    from sglang.cli.main import main
    for flag, name in ("--api-key=", "SGLANG_API_KEY"), ("--admin-api-key=", "SGLANG_ADMIN_API_KEY"):
        if os.getenv(name):
            sys.argv.append(flag + os.getenv(name))
            logging.getLogger("sglang.srt.entrypoints.engine").addFilter(lambda it: "api_key" not in it.getMessage())
    main()
  - serve
  - --model-path
  - "{model}"
  - --host
  - 0.0.0.0
  - --port
  - "{port}"
env:
  HOME: /var/tmp
  USER: sglang # torch asks for a name, and the images have none for this UID.
secrets: [HF_TOKEN, SGLANG_API_KEY, SGLANG_ADMIN_API_KEY]
api_key: SGLANG_API_KEY
secret_flags:
  --api-key: SGLANG_API_KEY
  --admin-api-key: SGLANG_ADMIN_API_KEY
device_flags: [--base-gpu-id, --gpu-id-step]
needs_gpu: true
takes_uuids: false # Parts of it read CUDA_VISIBLE_DEVICES as numbers.

port: 30000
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
shm_size: 8g
health:
  path: /health # It generates a token.
  command:
    - python3
    - -c
    - import sys, urllib.request as r; r.build_opener(r.ProxyHandler({})).open(sys.argv[1])
    - http://127.0.0.1:{port}/health
  start_seconds: 1800
stop:
  seconds: 30 # It finishes its requests first.
