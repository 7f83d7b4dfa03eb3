{{/* What differs between apps, beyond their profiles. */}}

{{/* The arguments that fit the app to its GPUs, as a JSON list. */}}
{{- define "gpuimg.appArgs" -}}
{{- $s := include "gpuimg.settings" . | fromJson }}
{{- $args := list }}
{{- $flags := include "gpuimg.flags" . }}
{{- $count := int $s.gpuCount }}
{{- /* vLLM leaves all but one GPU idle unless told. Nearly every model's layers split by 2, 4 and 8. */}}
{{- if and (eq ($s.profile.app | default "") "vllm") (gt $count 1) (not (regexMatch "-parallel-size |(^| )(-[tpd]p|--config) " $flags)) }}
  {{- $tensor := 1 }}
  {{- range list 2 4 8 }}{{ if eq (mod $count .) 0 }}{{ $tensor = . }}{{ end }}{{ end }}
  {{- $args = concat $args (list "--tensor-parallel-size" $tensor) }}
  {{- if lt $tensor $count }}{{ $args = concat $args (list "--pipeline-parallel-size" (div $count $tensor)) }}{{ end }}
{{- end }}
{{- toJson $args }}
{{- end }}
