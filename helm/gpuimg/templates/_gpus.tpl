{{/* What a claim for gpuCount asks of a GPU: a JSON list of CEL expressions. gpuimg/gpus/conditions.py writes the same. */}}
{{- define "gpuimg.conditions" -}}
{{- $s := include "gpuimg.settings" . | fromJson }}
{{- $attributes := "device.attributes['gpu.nvidia.com']" }}
{{- $conditions := list }}
{{- with $s.capabilities }}
  {{- $versions := printf "semver('%s.0')" (join ".0'), semver('" .) }}
  {{- $conditions = append $conditions (printf "%s.cudaComputeCapability in [%s]" $attributes $versions) }}
{{- end }}
{{- if and .Values.minGpuMemoryMiB (not .Values.gpus) }}
  {{- $test := "'memory' in %[1]s && %[1]s.memory.compareTo(quantity('%[2]dMi')) >= 0" }}
  {{- $conditions = append $conditions (printf $test "device.capacity['gpu.nvidia.com']" (int .Values.minGpuMemoryMiB)) }}
{{- end }}
{{- with $s.minDriver }}
  {{- $conditions = append $conditions (printf "'driverVersion' in %[1]s && %[1]s.driverVersion.major() >= %[2]d" $attributes (int .)) }}
{{- end }}
{{- with .Values.mig }}
  {{- $conditions = append $conditions (printf "'profile' in %[1]s && %[1]s.profile == '%[2]s'" $attributes .) }}
{{- end }}
{{- toJson $conditions }}
{{- end }}

{{/* The DRA API version to use. `helm template` sees no cluster, so there every version counts as served. */}}
{{- define "gpuimg.draVersion" -}}
{{- $version := "v1" }}
{{- range list "v1beta1" "v1beta2" "v1" }}
  {{- if $.Capabilities.APIVersions.Has (print "resource.k8s.io/" .) }}{{ $version = . }}{{ end }}
{{- end }}
{{- .Values.draVersion | default $version }}
{{- end }}

{{/* A template cannot be changed, so its name changes with what it selects. Empty where there is no claim. */}}
{{- define "gpuimg.claimTemplateName" -}}
{{- $s := include "gpuimg.settings" . | fromJson }}
{{- if and (eq .Values.via "dra") $s.gpuCount }}
  {{- $selected := concat (list (int $s.gpuCount)) .Values.gpus (include "gpuimg.conditions" . | fromJsonArray) }}
  {{- printf "%s-gpus-%s" $s.name (join " " $selected | sha256sum | trunc 8) }}
{{- end }}
{{- end }}

{{/* CUDA_VISIBLE_DEVICES, where it must order several GPUs. HAMi would read each entry as a number. */}}
{{- define "gpuimg.gpuOrder" -}}
{{- $s := include "gpuimg.settings" . | fromJson }}
{{- if and (gt (len .Values.gpus) 1) $s.profile.takesUuids (ne .Values.via "hami") }}{{ join "," .Values.gpus }}{{ end }}
{{- end }}

{{/* The GPUs as NVIDIA's runtime takes them: as CDI names, unless it is the legacy one. */}}
{{- define "gpuimg.runtimeDevices" -}}
{{- $bare := join "," .Values.gpus }}
{{- /* Only a Jetson's UUID has no prefix, and the runtime knows its GPU only by its index. */}}
{{- if regexMatch "^[0-9a-f]" $bare }}0
{{- /* The old form of a MIG device's UUID makes no CDI name. */}}
{{- else if or (eq .Values.runtimeClassName "nvidia-legacy") (contains "/" $bare) }}{{ $bare }}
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
