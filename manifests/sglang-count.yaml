# Written by scripts/generate_kubernetes.py. For your own GPU, adapt:
#   gpuimg generate k8s sglang --gpu auto --via count --name sglang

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
# sglang on any 1 of the GPUs.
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
    gpuimg.spec: "188037f4"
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
        gpuimg.spec: "188037f4"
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
      affinity:
        # Only nodes with the right GPUs: those that meet any one term.
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - key: nvidia.com/gpu.compute.major
                    operator: In
                    values:
                      - "8"
                  - key: nvidia.com/gpu.compute.minor
                    operator: In
                    values:
                      - "0"
                      - "6"
                      - "8"
                      - "9"
                  - key: nvidia.com/cuda.driver-version.major
                    operator: Gt
                    values:
                      - "579"
              - matchExpressions:
                  - key: nvidia.com/gpu.compute.major
                    operator: In
                    values:
                      - "8"
                  - key: nvidia.com/gpu.compute.minor
                    operator: In
                    values:
                      - "0"
                      - "6"
                      - "8"
                      - "9"
                  - key: nvidia.com/cuda.driver.major
                    operator: Gt
                    values:
                      - "579"
              - matchExpressions:
                  - key: nvidia.com/gpu.compute.major
                    operator: In
                    values:
                      - "9"
                      - "10"
                      - "11"
                      - "12"
                  - key: nvidia.com/cuda.driver-version.major
                    operator: Gt
                    values:
                      - "579"
              - matchExpressions:
                  - key: nvidia.com/gpu.compute.major
                    operator: In
                    values:
                      - "9"
                      - "10"
                      - "11"
                      - "12"
                  - key: nvidia.com/cuda.driver.major
                    operator: Gt
                    values:
                      - "579"
              - matchExpressions:
                  - key: cloud.google.com/gke-accelerator
                    operator: In
                    values:
                      - nvidia-tesla-a100
                      - nvidia-a100-80gb
                      - nvidia-l4
                      - nvidia-h100-80gb
                      - nvidia-h100-mega-80gb
                      - nvidia-h200-141gb
                      - nvidia-b200
                      - nvidia-gb200
                      - nvidia-gb300
                      - nvidia-rtx-pro-6000
                  - key: nvidia.com/gpu.compute.major
                    operator: DoesNotExist
              - matchExpressions:
                  - key: karpenter.k8s.aws/instance-gpu-name
                    operator: In
                    values:
                      - a100
                      - a10g
                      - l4
                      - l40s
                      - h100
                      - h200
                      - b200
                      - b300
                      - rtx-pro-4500
                      - rtx-pro-server-6000
                  - key: nvidia.com/gpu.compute.major
                    operator: DoesNotExist
              - matchExpressions:
                  - key: eks.amazonaws.com/instance-gpu-name
                    operator: In
                    values:
                      - a100
                      - a10g
                      - l4
                      - l40s
                      - h100
                      - h200
                      - b200
                      - b300
                      - rtx-pro-4500
                      - rtx-pro-server-6000
                  - key: nvidia.com/gpu.compute.major
                    operator: DoesNotExist
              - matchExpressions:
                  - key: karpenter.azure.com/sku-gpu-name
                    operator: In
                    values:
                      - A100
                      - A10
                      - H100
                      - H200
                  - key: nvidia.com/gpu.compute.major
                    operator: DoesNotExist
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
            limits:
              nvidia.com/gpu: "1"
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
