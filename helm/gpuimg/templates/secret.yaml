{{- with include "gpuimg.secretEnv" . | fromJson }}
{{- $s := include "gpuimg.settings" $ | fromJson -}}
apiVersion: v1
kind: Secret
metadata:
  {{- include "gpuimg.metadata" (list $ (printf "%s-env" $s.name)) | nindent 2 }}
data:
  {{- range $name, $value := . }}
  {{ quote $name }}: {{ b64enc $value | quote }}
  {{- end }}
{{- end }}
