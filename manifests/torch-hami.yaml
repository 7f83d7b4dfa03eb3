# Written by scripts/generate_kubernetes.py. For your own GPU, adapt:
#   gpuimg generate k8s torch --gpu GPU-3a23f0d1-7b4e-4c19-9a52-0e6d81c4b7aa --via hami --storage none --name torch --image registry.example/torch:1 -- python -c 'import torch; print(torch.cuda.get_device_properties(0))'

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
    gpuimg.spec: "28b674c4"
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
        gpuimg.spec: "28b674c4"
        # HAMi may choose only among these, and the limit asks for as many as there are.
        nvidia.com/use-gpuuuid: GPU-3a23f0d1-7b4e-4c19-9a52-0e6d81c4b7aa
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
            limits:
              nvidia.com/gpu: "1"
              # The whole card. Without HAMi no node offers this, so no wrong GPU is used.
              nvidia.com/gpumem-percentage: "100"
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
