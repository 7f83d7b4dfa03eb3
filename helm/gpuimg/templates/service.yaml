{{- $s := include "gpuimg.settings" . | fromJson }}
{{- if $s.hasService -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "gpuimg.metadata" (list . $s.name) | nindent 2 }}
  {{- with .Values.service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "gpuimg.selectorLabels" . | nindent 4 }}
  ports:
    - {name: http, port: {{ int $s.servicePort }}, targetPort: http}
{{- end }}
