{{/* A Job is immutable, and a new one starts over. So it is replaced when the values change, but not when the chart does. */}}

{{/* A digest of what the user asked for. Empty values are left out, since a later chart may have more of them. */}}
{{- define "gpuimg.valuesDigest" -}}
{{- $given := dict }}
{{- range $key, $value := omit .Values "replaceRunningJob" "global" }}
  {{- if $value }}{{ $_ := set $given $key $value }}{{ end }}
{{- end }}
{{- toJson $given | sha256sum | trunc 8 }}
{{- end }}

{{/* The live Job as JSON, if its values are unchanged but this chart would render it differently. Otherwise {}. */}}
{{- define "gpuimg.keptJob" -}}
{{- $kept := dict }}
{{- $s := include "gpuimg.settings" . | fromJson }}
{{- range ternary (include "gpuimg.deployed" (list . "Job") | fromJsonArray) list (eq $s.kind "Job") }}
  {{- $recorded := dig "metadata" "annotations" "gpuimg.request" "" . }}
  {{- $isAlike := eq $recorded (include "gpuimg.valuesDigest" $) }}
  {{- if not $recorded }}
    {{- $wanted := include "gpuimg.podTemplate" $ | fromYaml }}
    {{- $isAlike = and (eq (include "gpuimg.work" .spec.template) (include "gpuimg.work" $wanted)) (eq (int .spec.completions) (max 1 $s.ranks | int)) }}
  {{- end }}
  {{- if and $isAlike (not .metadata.deletionTimestamp) (ne .metadata.name (include "gpuimg.immutableName" $)) }}
    {{- $kept = . }}
  {{- end }}
{{- end }}
{{- toJson $kept }}
{{- end }}

{{/* Takes a pod template, and gives the parts by which a Job without a digest of its values is compared. */}}
{{- define "gpuimg.work" -}}
{{- $app := first .spec.containers }}
{{- $work := pick $app "image" "command" "args" "workingDir" "envFrom" "volumeMounts" }}
{{- $_ := set $work "annotations" .metadata.annotations }}
{{- $_ := set $work "pod" (pick .spec "nodeSelector" "tolerations" "imagePullSecrets" "runtimeClassName" "securityContext") }}
{{- range $app.env }}
  {{- if not (has .name (list "CUDA_VISIBLE_DEVICES" "NVIDIA_VISIBLE_DEVICES" "PYTHONUNBUFFERED")) }}
    {{- $_ := set $work (print "env " .name) (.value | default "") }}
  {{- end }}
{{- end }}
{{- range .spec.volumes }}
  {{- $_ := set $work (print "volume " .name) (list (.persistentVolumeClaim).claimName (.emptyDir).sizeLimit) }}
{{- end }}
{{- range $name, $amount := ($app.resources).limits }}{{ $_ := set $work (print "limit " $name) (toString $amount) }}{{ end }}
{{- toJson $work }}
{{- end }}

{{/* Takes a Job, and gives its pod template without the labels that the server adds. */}}
{{- define "gpuimg.keptTemplate" -}}
{{- $template := .spec.template }}
{{- $labels := omit $template.metadata.labels "controller-uid" "job-name" "batch.kubernetes.io/controller-uid" "batch.kubernetes.io/job-name" }}
{{- dict "metadata" (dict "labels" $labels "annotations" $template.metadata.annotations) "spec" $template.spec | toJson }}
{{- end }}

{{/* Takes (list $ NAME), and fails an upgrade that would replace a running Job with the workload of that name. */}}
{{- define "gpuimg.checkRunningJob" -}}
{{- $ := first . }}
{{- $name := last . }}
{{- $kind := (include "gpuimg.settings" $ | fromJson).kind }}
{{- $live := include "gpuimg.deployed" (list $ $kind) | fromJsonArray }}
{{- range $other := without (list "Job" "Pod") $kind }}
  {{- if not $live }}{{ $live = include "gpuimg.deployed" (list $ $other) | fromJsonArray }}{{ end }}
{{- end }}
{{- range $live }}
  {{- $status := .status | default dict }}
  {{- $isServer := eq (dig "spec" "template" "spec" "restartPolicy" "" .) "OnFailure" }}
  {{- $isJobRunning := and (not $isServer) (or $status.ready (and $status.active $status.succeeded)) }}
  {{- $isPodRunning := and (eq (toString $status.phase) "Running") (eq (toString .spec.restartPolicy) "Never") }}
  {{- if and (or $isJobRunning $isPodRunning) (ne .metadata.name $name) (not $.Values.replaceRunningJob) }}
    {{- fail (printf "The job %s is running, and would be replaced and start all over. Wait for it, or set replaceRunningJob=true." .metadata.name) }}
  {{- end }}
{{- end }}
{{- end }}
