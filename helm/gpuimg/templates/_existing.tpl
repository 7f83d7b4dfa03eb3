{{/* What the cluster has of this release already. A default that is meant for a first start must not disturb it. */}}

{{/* The app's container as JSON, if the workload is up or has succeeded, and otherwise {}. */}}
{{- define "gpuimg.workingContainer" -}}
{{- $container := dict }}
{{- if .Release.IsUpgrade }}
  {{- $kind := (include "gpuimg.settings" . | fromJson).kind }}
  {{- $apiVersion := get (dict "Deployment" "apps/v1" "Job" "batch/v1" "Pod" "v1") $kind }}
  {{- range (lookup $apiVersion $kind .Release.Namespace "").items }}
    {{- $isOurs := eq (dig "metadata" "annotations" "meta.helm.sh/release-name" "" .) $.Release.Name }}
    {{- $status := .status | default dict }}
    {{- $works := or $status.readyReplicas $status.ready $status.succeeded (eq (toString $status.phase) "Succeeded") }}
    {{- range $status.conditions }}{{ $works = or $works (and (eq .type "Ready") (eq .status "True")) }}{{ end }}
    {{- if and $isOurs $works }}{{ $container = first (.spec.template | default .).spec.containers }}{{ end }}
  {{- end }}
{{- end }}
{{- toJson $container }}
{{- end }}

{{/* The image. The default asks little of the driver, but a newer official one that works is kept. */}}
{{- define "gpuimg.image" -}}
{{- $s := include "gpuimg.settings" . | fromJson }}
{{- $image := $s.image }}
{{- if and (not .Values.image) $s.profile.newerImages }}
  {{- $working := (include "gpuimg.workingContainer" . | fromJson).image }}
  {{- if has $working $s.profile.newerImages }}{{ $image = $working }}{{ end }}
{{- end }}
{{- $image }}
{{- end }}

{{/* The claim's size. Only persistence.size changes a claim that exists, since many cannot be resized. */}}
{{- define "gpuimg.claimSize" -}}
{{- $s := include "gpuimg.settings" . | fromJson }}
{{- $asked := .Values.persistence }}
{{- $claim := dict }}
{{- if not $asked.size }}{{ $claim = lookup "v1" "PersistentVolumeClaim" .Release.Namespace $s.dataClaim }}{{ end }}
{{- if $claim }}{{ $claim.spec.resources.requests.storage | quote }}
{{- else }}{{ include "gpuimg.quantity" (list . ($asked.size | default $asked.initialSize | default $s.profile.data.size)) }}
{{- end }}
{{- end }}
