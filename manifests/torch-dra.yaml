# Written by scripts/generate_kubernetes.py. For your own GPU, adapt:
#   gpuimg generate k8s torch --gpu GPU-3a23f0d1-7b4e-4c19-9a52-0e6d81c4b7aa --via dra --storage none --name torch --image registry.example/torch:1 -- python -c 'import torch; print(torch.cuda.get_device_properties(0))'

# The GPUs, from NVIDIA's DRA driver. A template cannot change, so its name follows them.
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: torch-gpus-9c6343da
  labels:
    app.kubernetes.io/name: torch
    app.kubernetes.io/instance: torch
    app.kubernetes.io/managed-by: gpuimg
    gpuimg.name: torch
    gpuimg.profile: torch
    gpuimg.format: "1"
spec:
  metadata:
    labels:
      app.kubernetes.io/managed-by: gpuimg
      gpuimg.name: torch
  spec:
    devices:
      requests:
        - name: gpu-0
          exactly:
            deviceClassName: gpu.nvidia.com
            selectors:
              - cel:
                  expression: "'uuid' in device.attributes['gpu.nvidia.com'] && device.attributes['gpu.nvidia.com'].uuid == 'GPU-3a23f0d1-7b4e-4c19-9a52-0e6d81c4b7aa'"
---
# torch on GPU-3a23f0d1-7b4e-4c19-9a52-0e6d81c4b7aa.
apiVersion: batch/v1
kind: Job
metadata:
  name: torch
  labels:
    app.kubernetes.io/name: torch
    app.kubernetes.io/instance: torch
    app.kubernetes.io/managed-by: gpuimg
    gpuimg.name: torch
    gpuimg.profile: torch
    gpuimg.format: "1"
  annotations:
    gpuimg.gpus: GPU-3a23f0d1-7b4e-4c19-9a52-0e6d81c4b7aa
    gpuimg.spec: d591b6cd
spec:
  backoffLimit: 0
  template:
    metadata:
      labels:
        app.kubernetes.io/name: torch
        app.kubernetes.io/instance: torch
        app.kubernetes.io/managed-by: gpuimg
        gpuimg.name: torch
        gpuimg.profile: torch
        gpuimg.format: "1"
      annotations:
        gpuimg.gpus: GPU-3a23f0d1-7b4e-4c19-9a52-0e6d81c4b7aa
        gpuimg.spec: d591b6cd
        kubectl.kubernetes.io/default-container: app
    spec:
      restartPolicy: Never
      terminationGracePeriodSeconds: 10
      automountServiceAccountToken: false
      # Otherwise each Service would set NAME_PORT, which an app may take for its own setting.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 0
        fsGroup: 0
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      resourceClaims:
        - name: gpus
          resourceClaimTemplateName: torch-gpus-9c6343da
      tolerations:
        - key: nvidia.com/gpu
          operator: Exists
          effect: NoSchedule
      containers:
        - name: app
          image: registry.example/torch:1
          command:
            - python
            - -c
            - "import torch; print(torch.cuda.get_device_properties(0))"
          resources:
            requests:
              cpu: "1"
              memory: 4Gi
            claims:
              - name: gpus
          env:
            - name: PYTHONUNBUFFERED
              value: "1"
            - name: USER
              value: app
            - name: XDG_CACHE_HOME
              value: /home/app/.cache
          volumeMounts:
            - name: data
              mountPath: /home/app/.cache
            - name: shm
              mountPath: /dev/shm
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
                - ALL
      volumes:
        - name: data
          emptyDir: {}
        - name: shm
          emptyDir:
            medium: Memory
            sizeLimit: 8Gi
