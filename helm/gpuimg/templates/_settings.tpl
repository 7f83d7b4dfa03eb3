{{/* The values, with the profile's defaults filled in, as JSON. Every template starts from these. */}}
{{- define "gpuimg.settings" -}}
{{- $v := .Values }}
{{- $profile := get (.Files.Get "profiles.yaml" | fromYaml) $v.profile | default $v.customProfile }}
{{- $port := int ($profile.port | default $v.service.port) }}
{{- $isCommand := and (eq ($profile.arguments | default "") "command") (not (empty $v.args)) }}
{{- $kind := $v.kind | default (ternary "Job" "Deployment" (or (gt (int $v.jobs) 0) (and $isCommand (eq $port 0)))) }}
{{- $anyGpu := and (not $v.cpuOnly) (or (eq $v.via "count") (gt (int $v.jobs) 0)) }}
{{- $name := $v.fullnameOverride | default .Release.Name }}

{{- $capabilities := list }}
{{- if not (or $v.gpus $v.cpuOnly (has "any" $v.capabilities)) }}
  {{- $official := or (not $v.image) (eq $v.image ($profile.image | default "")) }}
  {{- range $v.capabilities | default (ternary $profile.capabilities list $official) }}
    {{- $capabilities = append $capabilities (printf "%.1f" (float64 .)) }}
  {{- end }}
{{- end }}

{{- $lasting := or (eq $kind "Deployment") $profile.port }}
{{- $wantsClaim := ternary $lasting $v.persistence.enabled (eq (toString $v.persistence.enabled) "auto") }}
{{- $makesClaim := and $profile.data $wantsClaim (not $v.persistence.existingClaim) | empty | not }}

{{- dict
  "name" $name
  "profile" $profile
  "image" ($v.image | default $profile.image)
  "model" ($v.model | default (dig "model" "default" "" $profile))
  "port" $port
  "servicePort" ($v.service.port | default $port)
  "hasService" (and (gt $port 0) (not $v.jobs))
  "isCommand" $isCommand
  "kind" $kind
  "gpuCount" (len $v.gpus | default $v.gpuCount | default (ternary 1 0 $anyGpu))
  "capabilities" $capabilities
  "startSeconds" ($v.startSeconds | default (dig "health" "startSeconds" 0 $profile))
  "makesClaim" $makesClaim
  "dataClaim" (ternary (printf "%s-data" $name) $v.persistence.existingClaim $makesClaim)
| toJson }}
{{- end }}

{{- define "gpuimg.selectorLabels" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "gpuimg.labels" -}}
{{ include "gpuimg.selectorLabels" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
gpuimg.profile: {{ .Values.customProfile.name | default .Values.profile | quote }}
{{- end }}

{{/* Takes (list $ NAME). */}}
{{- define "gpuimg.metadata" -}}
{{- $ := first . -}}
name: {{ last . | quote }}
namespace: {{ $.Release.Namespace | quote }}
labels:
  helm.sh/chart: {{ printf "%s-%s" $.Chart.Name $.Chart.Version | replace "+" "_" }}
  {{- include "gpuimg.labels" $ | nindent 2 }}
{{- end }}

{{/* A value as text. toString would write a large number as 1e+06. */}}
{{- define "gpuimg.text" -}}
{{- if kindIs "string" . }}{{ . }}{{ else }}{{ toJson . }}{{ end }}
{{- end }}
