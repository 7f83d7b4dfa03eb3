{{/*
The values, with the profile's defaults filled in, as JSON. Every template starts from these, so they are worked out
once. After `helm upgrade --reuse-values`, a value that an older chart lacked is missing rather than at its default.
*/}}
{{- define "gpuimg.settings" -}}
{{- if not .settings }}{{ $_ := set . "settings" (include "gpuimg.workOutSettings" .) }}{{ end }}
{{- .settings }}
{{- end }}

{{- define "gpuimg.workOutSettings" -}}
{{- $v := .Values }}
{{- $profile := get (.Files.Get "profiles.yaml" | fromYaml) $v.profile | default $v.customProfile }}
{{- $port := int ($profile.port | default $v.service.targetPort | default $v.service.port) }}
{{- $isCommand := and (eq ($profile.arguments | default "") "command") (not (empty $v.args)) }}
{{- $ranks := int ($v.jobs | default $v.nodes) }}
{{- $isGroup := and $v.nodes $profile.group | empty | not }}
{{- $kind := $v.kind | default (ternary "Job" "Deployment" (or (gt $ranks 0) (and $isCommand (eq $port 0)))) }}
{{- $anyGpu := and (not $v.cpuOnly) (or (eq $v.via "count") $v.jobs $v.mig) | empty | not }}
{{- $name := include "gpuimg.name" (list . $kind) }}
{{- $image := $v.image | default $profile.image | default "" }}
{{- /* The image's name as the profile's table spells it: without Docker Hub's prefix or a digest. */}}
{{- $tagged := regexReplaceAll `^(index\.|registry-1\.)?docker\.io/|@.*$` $image "" }}

{{- $capabilities := list }}
{{- if not (or $v.gpus $v.cpuOnly (has "any" $v.capabilities)) }}
  {{- $official := or (not $v.image) (has $tagged (append ($profile.newerImages | default list) $profile.image)) }}
  {{- range $v.capabilities | default (ternary $profile.capabilities list $official) }}
    {{- $capabilities = append $capabilities (printf "%.1f" (float64 .)) }}
  {{- end }}
{{- end }}

{{- $minDriver := 0 }}
{{- if not (or $v.gpus $v.cpuOnly (eq (toString $v.minDriver) "any")) }}
  {{- $usual := ternary 0 (get ($profile.minDrivers | default dict) $tagged) (has "any" $v.capabilities) }}
  {{- $minDriver = int ($v.minDriver | default $usual) }}
{{- end }}

{{- $asksForMigByName := and $v.mig (ne (toString $v.migStrategy) "single") (not $v.autopilot) | empty | not }}
{{- $lasting := or (eq $kind "Deployment") $profile.port }}
{{- $wantsClaim := ternary $lasting $v.persistence.enabled (eq (toString $v.persistence.enabled) "auto") }}
{{- $makesClaim := and $profile.data $wantsClaim (not $v.persistence.existingClaim) | empty | not }}
{{- $claimsPerPod := and $makesClaim $isGroup (not (has "ReadWriteMany" $v.persistence.accessModes)) }}
{{- $makesClaim = and $makesClaim (not $claimsPerPod) }}

{{- dict
  "name" $name
  "profile" $profile
  "image" $image
  "model" ($v.model | default (dig "model" "default" "" $profile))
  "port" $port
  "servicePort" ($v.service.port | default $port)
  "hasService" (and (gt $port 0) (or $isGroup (not $ranks)))
  "ranks" $ranks
  "isGroup" $isGroup
  "groupSize" (ternary $ranks 1 $isGroup)
  "several" (or (gt (int $v.replicas) 1) ($v.autoscaling).enabled | empty | not)
  "isCommand" $isCommand
  "kind" $kind
  "gpuCount" (len $v.gpus | default $v.gpuCount | default (ternary 1 0 $anyGpu))
  "capabilities" $capabilities
  "minDriver" $minDriver
  "gpuResource" (ternary (print "nvidia.com/mig-" (replace "+" "." (toString $v.mig))) "nvidia.com/gpu" $asksForMigByName)
  "startSeconds" ($v.startSeconds | default (dig "health" "startSeconds" 0 $profile))
  "makesClaim" $makesClaim
  "claimsPerPod" $claimsPerPod
  "dataClaim" (ternary (printf "%s-data" $name) $v.persistence.existingClaim $makesClaim)
| toJson }}
{{- end }}

{{- define "gpuimg.selectorLabels" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "gpuimg.labels" -}}
{{- $ours := include "gpuimg.selectorLabels" . | fromYaml }}
{{- $_ := set $ours "app.kubernetes.io/managed-by" .Release.Service }}
{{- $_ := set $ours "gpuimg.profile" (.Values.customProfile.name | default .Values.profile) }}
{{- merge $ours (.Values.commonLabels | default dict) | toYaml }}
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
