# yaml-language-server: $schema=../schemas/gpuimg.schema.json
#
# Three apps on the machine of inventory.json. Try it without that machine:
#   gpuimg generate compose -f examples/gpuimg.yaml --inventory examples/inventory.json
version: 1
workloads:
  chat: # On the RTX 3090.
    profile: vllm
    gpus: [GPU-3a23]
    model: Qwen/Qwen3-0.6B
    port: 8000

  small-models: # On the Tesla P40, which is too old for vLLM.
    profile: ollama
    gpus: [GPU-91c7]
    model: qwen3:0.6b

  art: # On a MIG slice of the A100.
    profile: comfyui
    gpus: [MIG-5d0b]
    args: [--preview-method, auto]
