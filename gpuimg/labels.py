"""The labels that gpuimg puts on images, containers and volumes. Users store these, so none is renamed."""

FORMAT = "gpuimg.format"
FORMAT_VERSION = "1"
PROFILE = "gpuimg.profile"

# On images
ARCHS = "gpuimg.archs"  # as asked for: "8.0;8.6+PTX"
TORCH = "gpuimg.torch"
CUDA = "gpuimg.cuda"
METHOD = "gpuimg.method"
KERNELS = "gpuimg.kernels"  # what inspecting the built image found

# On containers
NAME = "gpuimg.name"
GPUS = "gpuimg.gpus"  # full UUIDs, joined by commas
