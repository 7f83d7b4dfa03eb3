{{- include "gpuimg.check" . }}
{{- $s := include "gpuimg.settings" . | fromJson }}
{{- if eq $s.kind "Deployment" -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "gpuimg.metadata" (list . $s.name) | nindent 2 }}
spec:
  replicas: 1
  # The old pod must give up its GPU before the new one can have it.
  strategy:
    type: Recreate
  progressDeadlineSeconds: {{ add $s.startSeconds 900 }}
  selector:
    matchLabels:
      {{- include "gpuimg.selectorLabels" . | nindent 6 }}
  template:
    {{- include "gpuimg.podTemplate" . | nindent 4 }}
{{- else if eq $s.kind "Job" -}}
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "gpuimg.metadata" (list . (include "gpuimg.immutableName" .)) | nindent 2 }}
spec:
  {{- with .Values.jobs }}
  completionMode: Indexed
  completions: {{ int . }}
  parallelism: {{ int . }}
  backoffLimitPerIndex: 0
  {{- else }}
  backoffLimit: 0
  {{- end }}
  template:
    {{- include "gpuimg.podTemplate" . | nindent 4 }}
{{- else -}}
apiVersion: v1
kind: Pod
metadata:
  name: {{ include "gpuimg.immutableName" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "gpuimg.podLabels" . | nindent 4 }}
  annotations:
    {{- include "gpuimg.podAnnotations" . | nindent 4 }}
spec:
  {{- include "gpuimg.podSpec" . | nindent 2 }}
{{- end }}
