{{- $s := include "gpuimg.settings" . | fromJson }}
{{- if $s.makesClaim -}}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "gpuimg.metadata" (list . $s.dataClaim) | nindent 2 }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  accessModes: {{ toJson .Values.persistence.accessModes }}
  {{- with .Values.persistence.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests:
      storage: {{ include "gpuimg.claimSize" . }}
{{- end }}
