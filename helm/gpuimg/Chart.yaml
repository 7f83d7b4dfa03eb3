apiVersion: v2
name: gpuimg
description: vLLM, Ollama, ComfyUI or PyTorch on a GPU chosen by UUID
type: application
version: 0.3.0
keywords: [gpu, nvidia, dra, vllm, ollama, comfyui, pytorch]
