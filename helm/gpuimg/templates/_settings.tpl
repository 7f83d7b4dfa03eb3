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
  {{- $official := or (not $v.image) (has $v.image (append ($profile.newerImages | default list) $profile.image)) }}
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

{{/* The entries of env that are secrets, as JSON. They reach the pod through the Secret NAME-env. */}}
{{- define "gpuimg.secretEnv" -}}
{{- $rules := .Files.Get "rules.yaml" | fromYaml }}
{{- $declared := (include "gpuimg.settings" . | fromJson).profile.secrets | default list }}
{{- $secrets := dict }}
{{- range $name, $value := .Values.env }}
  {{- $text := include "gpuimg.text" $value }}
  {{- $doubtful := and (regexMatch $rules.doubtfulName $name) (not (regexMatch $rules.harmlessValue $text)) }}
  {{- if or (has $name $declared) (regexMatch $rules.secretName $name) $doubtful (regexMatch $rules.loginInUrl $text) }}
    {{- $_ := set $secrets $name $text }}
  {{- end }}
{{- end }}
{{- toJson $secrets }}
{{- end }}

{{/* Takes (list $ SIZE). One of Kubernetes' own quantities stays as it is; gpuimg's other spellings are converted. */}}
{{- define "gpuimg.quantity" -}}
{{- $size := last . | trim }}
{{- $pattern := ((first .).Files.Get "rules.yaml" | fromYaml).size }}
{{- $mibPerUnit := dict "k" (divf 1 1024) "m" 1 "g" 1024 "t" 1048576 }}
{{- $unit := get $mibPerUnit (regexReplaceAll $pattern $size "${2}" | lower) }}
{{- $mib := mulf (regexReplaceAll $pattern $size "${1}") ($unit | default 0) | ceil | int }}
{{- if regexMatch "^[1-9][0-9]*[MGT]i?$" $size }}{{ $size }}
{{- else if not $mib }}{{ fail (printf "%q is not a size. Write it like 512m, 1.5g or 1Ti." $size) }}
{{- else if mod $mib 1024 }}{{ $mib }}Mi
{{- else }}{{ div $mib 1024 }}Gi
{{- end }}
{{- end }}
