# Ollama's CPU build. Later releases no longer import safetensors as GGUF, which the tests rely on.
. "$(dirname "$0")/common.bash"

conda_forge ollama 'ollama=0.24.0=cpu*'
