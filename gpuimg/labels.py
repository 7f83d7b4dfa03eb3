"""The labels that gpuimg puts on images, containers and volumes. Users store these, so none is renamed."""

FORMAT = "gpuimg.format"
FORMAT_VERSION = "1"
PROFILE = "gpuimg.profile"

# On images
ARCHS = "gpuimg.archs"  # as asked for: "8.0;8.6+PTX"
TORCH = "gpuimg.torch"
CUDA = "gpuimg.cuda"
DRIVER = "gpuimg.driver"  # the oldest supported driver, if older than its CUDA version requires
METHOD = "gpuimg.method"
BUILD = "gpuimg.build"  # the settings that it was built with, as JSON
ENVIRONMENT = "gpuimg.environment"  # a digest of a project's image, without the files that a mount replaces
KERNELS = "gpuimg.kernels"  # what inspecting the built image found

# On containers
NAME = "gpuimg.name"
OWNER = "gpuimg.owner"  # what started it: a workloads file, or the command line
GPUS = "gpuimg.gpus"  # full UUIDs, joined by commas
SETTINGS = "gpuimg.settings"  # a digest of how it was started, to tell whether a second `run` changes anything
UNIT = "gpuimg.unit"  # the systemd unit that keeps it running
PORT = "gpuimg.port"  # the host's port for its URL, where it has several
TOKEN = "gpuimg.token"  # the name of the variable whose value goes in its URL
ATTEMPT = "gpuimg.attempt"  # tells a container from any other of the same name
KIND = "gpuimg.kind"  # "service" or "job"

# On volumes, beside NAME and OWNER
PATH = "gpuimg.path"  # where its workload mounts it
STANDS_FOR = "gpuimg.stands-for"  # the volume that has the data, if this one is only a record
SECRETS = "gpuimg.secrets"  # the names of the secrets that its workload last ran with

# On Kubernetes objects, beside NAME and PROFILE. GPUS, OWNER, REQUEST and SPEC are annotations there.
MANAGED_BY = "app.kubernetes.io/managed-by"
MANAGER = "gpuimg"
REQUEST = "gpuimg.request"  # what the user asked for
SPEC = "gpuimg.spec"  # a digest that changes whenever the workload does
HELM_RELEASE = "app.kubernetes.io/instance"
