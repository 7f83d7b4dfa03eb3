{{/* What a claim for gpuCount asks of a GPU: a JSON list of CEL expressions. */}}
{{- define "gpuimg.conditions" -}}
{{- $conditions := list }}
{{- with (include "gpuimg.settings" . | fromJson).capabilities }}
  {{- $versions := printf "semver('%s.0')" (join ".0'), semver('" .) }}
  {{- $conditions = append $conditions (printf "device.attributes['gpu.nvidia.com'].cudaComputeCapability in [%s]" $versions) }}
{{- end }}
{{- if and .Values.minGpuMemoryMiB (not .Values.gpus) }}
  {{- $test := "'memory' in %[1]s && %[1]s.memory.compareTo(quantity('%[2]dMi')) >= 0" }}
  {{- $conditions = append $conditions (printf $test "device.capacity['gpu.nvidia.com']" (int .Values.minGpuMemoryMiB)) }}
{{- end }}
{{- toJson $conditions }}
{{- end }}

{{/* A template cannot be changed, so its name changes with what it selects. Empty where there is no claim. */}}
{{- define "gpuimg.claimTemplateName" -}}
{{- $s := include "gpuimg.settings" . | fromJson }}
{{- if and (eq .Values.via "dra") $s.gpuCount }}
  {{- $selected := concat (list (int $s.gpuCount)) .Values.gpus (include "gpuimg.conditions" . | fromJsonArray) }}
  {{- printf "%s-gpus-%s" $s.name (join " " $selected | sha256sum | trunc 8) }}
{{- end }}
{{- end }}

{{/* The user's affinity, narrowed to the nodes that have the right GPUs, as JSON. */}}
{{- define "gpuimg.affinity" -}}
{{- $v := .Values }}
{{- $s := include "gpuimg.settings" . | fromJson }}
{{- $byLabels := and (ne $v.via "dra") $s.gpuCount (not $v.gpus) }}

{{- $large := list }}
{{- if and $byLabels $v.minGpuMemoryMiB }}
  {{- $large = list (dict "key" "nvidia.com/gpu.memory" "operator" "Gt" "values" (list (sub $v.minGpuMemoryMiB 1 | toString))) }}
{{- end }}
{{- $majors := list }}
{{- $minors := dict }}
{{- range ternary $s.capabilities list (not (empty $byLabels)) }}
  {{- $parts := split "." . }}
  {{- $majors = append $majors $parts._0 | uniq }}
  {{- $_ := set $minors $parts._0 (append (get $minors $parts._0 | default list) $parts._1) }}
{{- end }}
{{- $alternatives := list }}
{{- range $majors }}
  {{- $major := dict "key" "nvidia.com/gpu.compute.major" "operator" "In" "values" (list .) }}
  {{- $minor := dict "key" "nvidia.com/gpu.compute.minor" "operator" "In" "values" (get $minors .) }}
  {{- $alternatives = append $alternatives (concat (list $major $minor) $large) }}
{{- end }}
{{- $pin := ternary (list (dict "key" "metadata.name" "operator" "In" "values" (list $v.node))) list (ne $v.node "") }}

{{- $required := "requiredDuringSchedulingIgnoredDuringExecution" }}
{{- $terms := list }}
{{- range $theirs := dig "nodeAffinity" $required "nodeSelectorTerms" (list dict) $v.affinity }}
  {{- range $alternatives | default (list $large) }}
    {{- $term := dict }}
    {{- with concat . ($theirs.matchExpressions | default list) }}{{ $_ := set $term "matchExpressions" . }}{{ end }}
    {{- with concat $pin ($theirs.matchFields | default list) }}{{ $_ := set $term "matchFields" . }}{{ end }}
    {{- $terms = append $terms $term | compact }}
  {{- end }}
{{- end }}
{{- $ours := ternary (dict "nodeAffinity" (dict $required (dict "nodeSelectorTerms" $terms))) dict (not (empty $terms)) }}
{{- mergeOverwrite (deepCopy $v.affinity) $ours | toJson }}
{{- end }}

{{/*
CUDA_VISIBLE_DEVICES, where it must order several GPUs. HAMi reads each entry as a number, and would book the memory of
all to the first. A Job that works keeps the variable even there, since a changed Job starts all over.
*/}}
{{- define "gpuimg.gpuOrder" -}}
{{- $s := include "gpuimg.settings" . | fromJson }}
{{- $order := join "," .Values.gpus }}
{{- if and (gt (len .Values.gpus) 1) $s.profile.takesUuids }}
  {{- if ne .Values.via "hami" }}{{ $order }}
  {{- else if eq $s.kind "Job" }}
    {{- $working := (include "gpuimg.workingContainer" . | fromJson).env | default list }}
    {{- if has (dict "name" "CUDA_VISIBLE_DEVICES" "value" $order) $working }}{{ $order }}{{ end }}
  {{- end }}
{{- end }}
{{- end }}

{{/* The GPUs as NVIDIA's runtime takes them: as CDI names, unless it is the legacy one or has taken bare UUIDs. */}}
{{- define "gpuimg.runtimeDevices" -}}
{{- $bare := join "," .Values.gpus }}
{{- $working := (include "gpuimg.workingContainer" . | fromJson).env | default list }}
{{- $tookBare := has (dict "name" "NVIDIA_VISIBLE_DEVICES" "value" $bare) $working }}
{{- /* The old form of a MIG device's UUID makes no CDI name. */}}
{{- if or $tookBare (eq .Values.runtimeClassName "nvidia-legacy") (contains "/" $bare) }}{{ $bare }}
{{- else }}runtime.nvidia.com/gpu={{ join ",runtime.nvidia.com/gpu=" .Values.gpus }}
{{- end }}
{{- end }}

{{/* The body of one request of a claim. Takes a dict of its class, count and CEL tests. */}}
{{- define "gpuimg.request" -}}
deviceClassName: {{ .class }}
{{- if gt .count 1 }}
count: {{ .count }}
{{- end }}
{{- with .tests }}
selectors:
  {{- range . }}
  - cel:
      expression: {{ quote . }}
  {{- end }}
{{- end }}
{{- end }}
