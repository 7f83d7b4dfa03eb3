# Written by scripts/generate_kubernetes.py. For your own GPU, adapt:
#   gpuimg generate k8s torch --gpu GPU-3a23f0d1-7b4e-4c19-9a52-0e6d81c4b7aa --via runtime --node gpu-node-1 --storage none --name torch --image registry.example/torch:1 -- python -c 'import torch; print(torch.cuda.get_device_properties(0))'

# torch on GPU-3a23f0d1-7b4e-4c19-9a52-0e6d81c4b7aa.
# WARNING: the scheduler does not know that this pod uses its GPU, and may give it to others.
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
    gpuimg.spec: "46fd52b5"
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
        gpuimg.spec: "46fd52b5"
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
      # NVIDIA's runtime puts the GPUs into the container.
      runtimeClassName: nvidia
      affinity:
        # Only nodes with the right GPUs: those that meet any one term.
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchFields:
                  - key: metadata.name
                    operator: In
                    values:
                      - gpu-node-1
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
          env:
            # Images ask for all GPUs by default.
            - name: NVIDIA_VISIBLE_DEVICES
              value: runtime.nvidia.com/gpu=GPU-3a23f0d1-7b4e-4c19-9a52-0e6d81c4b7aa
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
