{{/* Lookups of the release's existing objects, so that an upgrade does not reset them to first-install defaults. */}}

{{/* Takes (list $ KIND), and gives this chart's workloads of that kind as a JSON list. */}}
{{- define "gpuimg.deployed" -}}
{{- $ := first . }}
{{- $ours := list }}
{{- if $.Release.IsUpgrade }}
  {{- $apiVersion := get (dict "Deployment" "apps/v1" "Job" "batch/v1" "Pod" "v1") (last .) }}
  {{- range (lookup $apiVersion (last .) $.Release.Namespace "").items }}
    {{- if include "gpuimg.isOurs" (list $ .) }}{{ $ours = append $ours . }}{{ end }}
  {{- end }}
{{- end }}
{{- toJson $ours }}
{{- end }}

{{/* Takes (list $ OBJECT). Empty unless it belongs to this release and, in an umbrella chart, to this alias. */}}
{{- define "gpuimg.isOurs" -}}
{{- $ := first . }}
{{- $release := dig "metadata" "annotations" "meta.helm.sh/release-name" "" (last .) }}
{{- $chart := dig "metadata" "labels" "app.kubernetes.io/name" "" (last .) }}
{{- if and (eq $release $.Release.Name) (eq $chart $.Chart.Name) }}yes{{ end }}
{{- end }}

{{/* Takes (list $ KIND), and gives the objects' name. An umbrella chart's alias gets RELEASE-ALIAS, unless it exists as RELEASE. */}}
{{- define "gpuimg.name" -}}
{{- $ := first . }}
{{- $name := $.Values.fullnameOverride | default $.Release.Name }}
{{- if and (not $.Values.fullnameOverride) (ne $.Chart.Name "gpuimg") (contains "/charts/" $.Template.BasePath) }}
  {{- $claim := lookup "v1" "PersistentVolumeClaim" $.Release.Namespace (print $name "-data") }}
  {{- $hasIt := include "gpuimg.isOurs" (list $ $claim) }}
  {{- range include "gpuimg.deployed" . | fromJsonArray }}
    {{- $hasIt = or $hasIt (regexMatch (printf "^%s(-[0-9a-f]{8})?$" $name) .metadata.name) }}
  {{- end }}
  {{- if not $hasIt }}{{ $name = printf "%s-%s" $name (lower $.Chart.Name | replace "_" "-") }}{{ end }}
{{- end }}
{{- $name }}
{{- end }}

{{/*
The Deployment's replicas, as JSON: `count` is how many it will have, and `written` is the manifest's value, if any.
Without the value `replicas`, or under an autoscaler, the live number is kept by leaving the field out. It is written
only where Helm would otherwise reset it: Helm owns the field, or the previous manifest had it.
*/}}
{{- define "gpuimg.replicas" -}}
{{- $v := .Values }}
{{- $s := include "gpuimg.settings" . | fromJson }}
{{- $live := include "gpuimg.deployed" (list . "Deployment") | fromJsonArray | first }}
{{- $isGiven := and (not (kindIs "invalid" $v.replicas)) (not ($v.autoscaling).enabled) }}
{{- if and $isGiven $live }}
  {{- range (lookup "autoscaling/v1" "HorizontalPodAutoscaler" .Release.Namespace "").items }}
    {{- $target := .spec.scaleTargetRef }}
    {{- $isForeign := not (include "gpuimg.isOurs" (list $ .)) }}
    {{- if and $isForeign (eq $target.kind "Deployment") (eq $target.name $s.name) }}{{ $isGiven = false }}{{ end }}
  {{- end }}
{{- end }}

{{- $result := dict "count" 1 }}
{{- if $isGiven }}
  {{- $result = dict "count" $v.replicas "written" $v.replicas }}
{{- else if $live }}
  {{- $_ := set $result "count" $live.spec.replicas }}
  {{- $wouldReset := not (dig "metadata" "annotations" "gpuimg.replicas" "" $live) }}
  {{- range $live.metadata.managedFields }}
    {{- if and (eq .operation "Apply") (hasPrefix "helm" .manager) }}
      {{- $wouldReset = hasKey (get .fieldsV1 "f:spec" | default dict) "f:replicas" }}
    {{- end }}
  {{- end }}
  {{- if and $wouldReset (ne (int $live.spec.replicas) 1) }}{{ $_ := set $result "written" $live.spec.replicas }}{{ end }}
{{- end }}
{{- toJson $result }}
{{- end }}

{{/* The claim templates that `kubectl rollout undo` or a kept Job needs, as a JSON list. */}}
{{- define "gpuimg.earlierClaimTemplates" -}}
{{- $earlier := list }}
{{- $api := print "resource.k8s.io/" (include "gpuimg.draVersion" .) }}
{{- $s := include "gpuimg.settings" . | fromJson }}
{{- $live := include "gpuimg.keptJob" . | fromJson }}
{{- if eq $s.kind "Deployment" }}{{ $live = include "gpuimg.deployed" (list . $s.kind) | fromJsonArray | first }}{{ end }}
{{- if and $live (.Capabilities.APIVersions.Has $api) (or (eq .Values.via "dra") $live.spec.template.spec.resourceClaims) }}
  {{- range (lookup $api "ResourceClaimTemplate" .Release.Namespace "").items }}
    {{- $isEarlier := and (hasPrefix (print $s.name "-gpus-") .metadata.name) (ne .metadata.name (include "gpuimg.claimTemplateName" $)) }}
    {{- if and $isEarlier (include "gpuimg.isOurs" (list $ .)) }}{{ $earlier = append $earlier . }}{{ end }}
  {{- end }}
{{- end }}
{{- toJson $earlier }}
{{- end }}

{{/* The claim's size. Only persistence.size changes a claim that exists, since many cannot be resized. */}}
{{- define "gpuimg.claimSize" -}}
{{- $s := include "gpuimg.settings" . | fromJson }}
{{- $asked := .Values.persistence }}
{{- $claim := dict }}
{{- if and $s.dataClaim (not $asked.size) }}{{ $claim = lookup "v1" "PersistentVolumeClaim" .Release.Namespace $s.dataClaim }}{{ end }}
{{- if $claim }}{{ $claim.spec.resources.requests.storage | quote }}
{{- else }}{{ include "gpuimg.quantity" (list . ($asked.size | default $asked.initialSize | default $s.profile.data.size)) }}
{{- end }}
{{- end }}
