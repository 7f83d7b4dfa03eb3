# The app

# vllm, ollama, comfyui or torch. `gpuimg generate helm` writes `custom` and `customProfile` for a profile of your own.
profile: vllm
customProfile: {}
# With its tag or digest. Empty takes an official image that asks little of the driver; torch and comfyui have none.
image: ""
# What vLLM serves or Ollama pulls. Empty takes the profile's default.
model: ""
# For torch the whole command; otherwise these follow the profile's arguments.
args: []
# False leaves the profile's arguments out.
profileArgs: true
# Variables, by name; $(NAME) is not expanded. Those that look like secrets reach the pod through the Secret RELEASE-env.
env: {}
# A Secret whose keys all become variables, such as HF_TOKEN and VLLM_API_KEY.
# Without it, the profile's secrets come from the Secret RELEASE-secrets, if that exists.
existingSecret: ""
# More keys that RELEASE-secrets must have.
secrets: []

# The GPUs

# Full UUIDs, MIG devices' too, all on one node. `gpuimg gpus --cluster --json` lists them.
gpus: []
# dra, hami, runtime or count.
via: dra
# Instead of `gpus`: any this many.
gpuCount: 0
# The compute capabilities that gpuCount may take, such as ["8.0", "8.6"], or [any]. Empty takes the official image's.
capabilities: []
# The memory that each of them must have.
minGpuMemoryMiB: 0
# Instead of `gpus`: none at all.
cpuOnly: false
# The node's name. The runtime route needs it.
node: ""
# Empty means nvidia on the runtime route, and none on the others. nvidia-legacy is given bare UUIDs.
runtimeClassName: ""

# The workload

# Deployment, Pod or Job. Empty makes a Job of torch with a command, and otherwise a Deployment.
kind: ""
# Makes an Indexed Job of this many pods, each with gpuCount GPUs and with {rank} and {count} filled in.
jobs: 0
# UID:GID. Empty takes the profile's.
user: ""
# Such as 16Gi or 1.5g. Empty takes the profile's, for each GPU.
shmSize: ""
# How long a start may take, a model's download included. 0 takes the profile's.
startSeconds: 0
# Without the GPUs.
resources:
  requests:
    cpu: "1"
    memory: 4Gi

# Models, caches and outputs. The claim outlives `helm uninstall`.
persistence:
  # true, false, or auto: for Deployments and servers.
  enabled: auto
  # Changing it resizes the claim, which its class must allow. Empty leaves a claim that exists as it is.
  size: ""
  # For a new claim, where size is empty. Empty takes the profile's.
  initialSize: ""
  storageClass: ""
  accessModes: [ReadWriteOnce]
  existingClaim: ""
  readOnly: false

service:
  type: ClusterIP
  # 0 takes the profile's. Give one to make torch a server.
  port: 0
  annotations: {}

# Ollama and ComfyUI have no authentication, and vLLM's key guards only some paths. Add yours here.
ingress:
  enabled: false
  className: ""
  host: ""
  tlsSecret: ""
  annotations: {}

# For `helm test`. It needs busybox's sh, timeout, wget and grep.
testImage: busybox:1.37

# Passed through as Kubernetes defines them. Tolerations, affinity and security contexts add to the chart's own.

fullnameOverride: ""
imagePullPolicy: ""
imagePullSecrets: []
serviceAccountName: ""
priorityClassName: ""
podAnnotations: {}
podLabels: {}
podSecurityContext: {}
securityContext: {}
nodeSelector: {}
tolerations: []
affinity: {}
extraEnv: []
volumes: []
volumeMounts: []
