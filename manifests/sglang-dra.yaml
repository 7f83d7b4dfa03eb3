# Written by scripts/generate_kubernetes.py. For your own GPU, adapt:
#   gpuimg generate k8s sglang --gpu GPU-3a23f0d1-7b4e-4c19-9a52-0e6d81c4b7aa --via dra --name sglang

# Models, caches and outputs. Deleting this deletes them.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: sglang-data
  labels:
    app.kubernetes.io/name: sglang
    app.kubernetes.io/instance: sglang
    app.kubernetes.io/managed-by: gpuimg
    gpuimg.name: sglang
    gpuimg.profile: sglang
    gpuimg.format: "1"
spec:
  accessModes:
    - ReadWriteOnce
  resources:
    requests:
      storage: 50Gi
---
# The GPUs, from NVIDIA's DRA driver. A template cannot change, so its name follows them.
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: sglang-gpus-9c6343da
  labels:
    app.kubernetes.io/name: sglang
    app.kubernetes.io/instance: sglang
    app.kubernetes.io/managed-by: gpuimg
    gpuimg.name: sglang
    gpuimg.profile: sglang
    gpuimg.format: "1"
spec:
  metadata:
    labels:
      app.kubernetes.io/managed-by: gpuimg
      gpuimg.name: sglang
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
# Any pod of the cluster can reach this. From outside, use kubectl port-forward.
apiVersion: v1
kind: Service
metadata:
  name: sglang
  labels:
    app.kubernetes.io/name: sglang
    app.kubernetes.io/instance: sglang
    app.kubernetes.io/managed-by: gpuimg
    gpuimg.name: sglang
    gpuimg.profile: sglang
    gpuimg.format: "1"
spec:
  selector:
    app.kubernetes.io/managed-by: gpuimg
    gpuimg.name: sglang
  ports:
    - name: http
      port: 30000
      targetPort: http
---
# sglang on GPU-3a23f0d1-7b4e-4c19-9a52-0e6d81c4b7aa.
# It reads HF_TOKEN, SGLANG_API_KEY, SGLANG_ADMIN_API_KEY from a Secret, which is not in this file:
#   kubectl create secret generic sglang-secrets --from-file=HF_TOKEN=<(printf %s "$HF_TOKEN")
apiVersion: apps/v1
kind: Deployment
metadata:
  name: sglang
  labels:
    app.kubernetes.io/name: sglang
    app.kubernetes.io/instance: sglang
    app.kubernetes.io/managed-by: gpuimg
    gpuimg.name: sglang
    gpuimg.profile: sglang
    gpuimg.format: "1"
  annotations:
    gpuimg.gpus: GPU-3a23f0d1-7b4e-4c19-9a52-0e6d81c4b7aa
    gpuimg.spec: "3f24cd6a"
spec:
  # The old pod must give up its GPU before the new one can have it.
  strategy:
    type: Recreate
  progressDeadlineSeconds: 2700
  selector:
    matchLabels:
      app.kubernetes.io/managed-by: gpuimg
      gpuimg.name: sglang
  template:
    metadata:
      labels:
        app.kubernetes.io/name: sglang
        app.kubernetes.io/instance: sglang
        app.kubernetes.io/managed-by: gpuimg
        gpuimg.name: sglang
        gpuimg.profile: sglang
        gpuimg.format: "1"
      annotations:
        gpuimg.gpus: GPU-3a23f0d1-7b4e-4c19-9a52-0e6d81c4b7aa
        gpuimg.spec: "3f24cd6a"
        kubectl.kubernetes.io/default-container: app
    spec:
      restartPolicy: Always
      terminationGracePeriodSeconds: 30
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
          resourceClaimTemplateName: sglang-gpus-9c6343da
      tolerations:
        - key: nvidia.com/gpu
          operator: Exists
          effect: NoSchedule
      containers:
        - name: app
          image: lmsysorg/sglang:v0.5.21
          args:
            - python3
            - -c
            - "import logging, os, sys\nfrom sglang.cli.main import main\nfor flag, name in (\"--api-key=\", \"SGLANG_API_KEY\"), (\"--admin-api-key=\", \"SGLANG_ADMIN_API_KEY\"):\n    if os.getenv(name):\n        sys.argv.append(flag + os.getenv(name))\n        logging.getLogger(\"sglang.srt.entrypoints.engine\").addFilter(lambda it: \"api_key\" not in it.getMessage())\nmain()"
            - serve
            - --model-path
            - Qwen/Qwen3-0.6B
            - --host
            - "0.0.0.0"
            - --port
            - "30000"
          ports:
            - name: http
              containerPort: 30000
          resources:
            requests:
              cpu: "1"
              memory: 4Gi
            claims:
              - name: gpus
          # Downloading and compiling can take long. The other probes wait for this one.
          startupProbe:
            httpGet:
              path: /health
              port: http
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 361
          readinessProbe:
            httpGet:
              path: /health
              port: http
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet:
              path: /health
              port: http
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 24
          env:
            - name: HOME
              value: /var/tmp
            - name: USER
              value: sglang
            - name: HF_TOKEN
              valueFrom:
                secretKeyRef:
                  name: sglang-secrets
                  key: HF_TOKEN
                  optional: true
            - name: SGLANG_API_KEY
              valueFrom:
                secretKeyRef:
                  name: sglang-secrets
                  key: SGLANG_API_KEY
                  optional: true
            - name: SGLANG_ADMIN_API_KEY
              valueFrom:
                secretKeyRef:
                  name: sglang-secrets
                  key: SGLANG_ADMIN_API_KEY
                  optional: true
          volumeMounts:
            - name: data
              mountPath: /var/tmp
            - name: shm
              mountPath: /dev/shm
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
                - ALL
      volumes:
        - name: data
          persistentVolumeClaim:
            claimName: sglang-data
        - name: shm
          emptyDir:
            medium: Memory
            sizeLimit: 8Gi
