{{/* The nodes that a pod may land on. gpuimg/gpus/conditions.py writes the same terms, and a test compares them. */}}

{{/* The user's affinity, narrowed to the nodes that have the right GPUs, as JSON. */}}
{{- define "gpuimg.affinity" -}}
{{- $v := .Values }}
{{- $pin := ternary (list (dict "key" "metadata.name" "operator" "In" "values" (list $v.node))) list (ne $v.node "") }}
{{- $required := "requiredDuringSchedulingIgnoredDuringExecution" }}
{{- $terms := list }}
{{- range $theirs := dig "nodeAffinity" $required "nodeSelectorTerms" (list dict) $v.affinity }}
  {{- range include "gpuimg.labelTerms" $ | fromJsonArray }}
    {{- $term := dict }}
    {{- with concat . ($theirs.matchExpressions | default list) }}{{ $_ := set $term "matchExpressions" . }}{{ end }}
    {{- with concat $pin ($theirs.matchFields | default list) }}{{ $_ := set $term "matchFields" . }}{{ end }}
    {{- $terms = append $terms $term | compact }}
  {{- end }}
{{- end }}
{{- $ours := dict }}
{{- with $terms }}{{ $_ := set $ours "nodeAffinity" (dict $required (dict "nodeSelectorTerms" .)) }}{{ end }}
{{- if $v.nodes }}
  {{- $peers := dict "matchLabels" (pick (include "gpuimg.labels" . | fromYaml) "app.kubernetes.io/instance" "gpuimg.profile") }}
  {{- $apart := dict "labelSelector" $peers "topologyKey" "kubernetes.io/hostname" }}
  {{- $_ := set $ours "podAntiAffinity" (dict $required (append (dig "podAntiAffinity" $required list $v.affinity) $apart)) }}
  {{- if (include "gpuimg.settings" . | fromJson).isGroup }}
    {{- $preferred := "preferredDuringSchedulingIgnoredDuringExecution" }}
    {{- $alike := dig "podAffinity" $preferred list $v.affinity }}
    {{- range (.Files.Get "rules.yaml" | fromYaml).group.alikeBy }}
      {{- $alike = append $alike (dict "weight" 100 "podAffinityTerm" (dict "labelSelector" $peers "topologyKey" .)) }}
    {{- end }}
    {{- $_ := set $ours "podAffinity" (dict $preferred $alike) }}
  {{- end }}
{{- end }}
{{- mergeOverwrite (deepCopy $v.affinity) $ours | toJson }}
{{- end }}

{{/* The alternatives for a node's labels, as a JSON list of lists. There is always one, which may be empty. */}}
{{- define "gpuimg.labelTerms" -}}
{{- $s := include "gpuimg.settings" . | fromJson }}
{{- $alternatives := list list }}
{{- if and (ne .Values.via "dra") $s.gpuCount (not .Values.gpus) (not .Values.autopilot) }}
  {{- $unshared := list }}
  {{- $unsharedOnGke := list }}
  {{- if gt (mul $s.gpuCount $s.groupSize) 1 }}
    {{- $unshared = list
      (dict "key" "nvidia.com/gpu.slices.gi" "operator" "DoesNotExist")
      (dict "key" "nvidia.com/gpu.sharing-strategy" "operator" "NotIn" "values" (list "time-slicing" "mps"))
    }}
    {{- $unsharedOnGke = list
      (dict "key" "cloud.google.com/gke-gpu-partition-size" "operator" "DoesNotExist")
      (dict "key" "cloud.google.com/gke-gpu-sharing-strategy" "operator" "DoesNotExist")
    }}
  {{- end }}
  {{- $alternatives = list }}
  {{- $byNvidia := include "gpuimg.byNvidiaLabels" . | fromJsonArray }}
  {{- range $byNvidia }}{{ $alternatives = append $alternatives (concat . $unshared $unsharedOnGke | default list) }}{{ end }}
  {{- if first $byNvidia }}
    {{- range include "gpuimg.byGkeLabels" . | fromJsonArray }}{{ $alternatives = append $alternatives (concat . $unsharedOnGke) }}{{ end }}
    {{- $alternatives = concat $alternatives (include "gpuimg.byKarpenterLabels" . | fromJsonArray) }}
  {{- end }}
{{- end }}
{{- toJson $alternatives }}
{{- end }}

{{/* One term for each major compute capability. Majors whose minors all qualify share a term. */}}
{{- define "gpuimg.byCapability" -}}
{{- $majors := list }}
{{- $minors := dict }}
{{- range (include "gpuimg.settings" . | fromJson).capabilities }}
  {{- $parts := split "." . }}
  {{- $majors = append $majors $parts._0 | uniq }}
  {{- $_ := set $minors $parts._0 (append (get $minors $parts._0 | default list) $parts._1) }}
{{- end }}

{{- $known := (.Files.Get "rules.yaml" | fromYaml).knownMinors }}
{{- $merged := list }}
{{- range $major := $majors }}
  {{- $isComplete := hasKey $known $major }}
  {{- range get $known $major | splitList " " }}{{ $isComplete = and $isComplete (has . (get $minors $major)) }}{{ end }}
  {{- if $isComplete }}{{ $merged = append $merged $major }}{{ end }}
{{- end }}
{{- if lt (len $merged) 2 }}{{ $merged = list }}{{ end }}

{{- $chips := list }}
{{- range $majors }}
  {{- $major := dict "key" "nvidia.com/gpu.compute.major" "operator" "In" "values" (list .) }}
  {{- $minor := dict "key" "nvidia.com/gpu.compute.minor" "operator" "In" "values" (get $minors .) }}
  {{- if not (has . $merged) }}{{ $chips = append $chips (list $major $minor) }}{{ end }}
{{- end }}
{{- with $merged }}
  {{- $chips = append $chips (list (dict "key" "nvidia.com/gpu.compute.major" "operator" "In" "values" .)) }}
{{- end }}
{{- toJson $chips }}
{{- end }}

{{- define "gpuimg.byNvidiaLabels" -}}
{{- $v := .Values }}
{{- $s := include "gpuimg.settings" . | fromJson }}

{{- $sizes := list }}
{{- $memory := int $v.minGpuMemoryMiB }}
{{- if and $v.mig (eq $s.gpuResource "nvidia.com/gpu") }}
  {{- $gigabytes := regexFind "[0-9]+gb" $v.mig | trimSuffix "gb" | int }}
  {{- $memory = max $memory (div (mul $gigabytes 1024 85) 100) }}
  {{- $slices := regexFind "[0-9]g\\." $v.mig | trunc 1 }}
  {{- $sizes = list (dict "key" "nvidia.com/gpu.slices.gi" "operator" "In" "values" (list $slices)) }}
{{- end }}
{{- with $memory }}
  {{- $sizes = append $sizes (dict "key" (print $s.gpuResource ".memory") "operator" "Gt" "values" (list (sub . 1 | toString))) }}
{{- end }}

{{- $drivers := list }}
{{- if $s.minDriver }}
  {{- range list "nvidia.com/cuda.driver-version.major" "nvidia.com/cuda.driver.major" }}
    {{- $drivers = append $drivers (list (dict "key" . "operator" "Gt" "values" (list (sub $s.minDriver 1 | toString)))) }}
  {{- end }}
{{- end }}

{{- $alternatives := list }}
{{- range $chip := include "gpuimg.byCapability" . | fromJsonArray | default (list list) }}
  {{- range $drivers | default (list list) }}{{ $alternatives = append $alternatives (concat $chip $sizes . | default list) }}{{ end }}
{{- end }}
{{- toJson $alternatives }}
{{- end }}

{{/* GKE labels only the card and its partition, and not the driver. */}}
{{- define "gpuimg.byGkeLabels" -}}
{{- $v := .Values }}
{{- $s := include "gpuimg.settings" . | fromJson }}
{{- $cards := include "gpuimg.suitedCards" (list . (.Files.Get "rules.yaml" | fromYaml).gkeCards) | fromJsonArray }}
{{- $partition := "cloud.google.com/gke-gpu-partition-size" }}
{{- $matches := list
  (dict "key" "cloud.google.com/gke-accelerator" "operator" "In" "values" $cards)
  (dict "key" "nvidia.com/gpu.compute.major" "operator" "DoesNotExist")
}}
{{- if $v.mig }}
  {{- $matches = append $matches (dict "key" $partition "operator" "In" "values" (list $v.mig)) }}
{{- else if and $v.minGpuMemoryMiB (eq (mul $s.gpuCount $s.groupSize) 1) }}
  {{- $matches = append $matches (dict "key" $partition "operator" "DoesNotExist") }}
{{- end }}
{{- if and $cards (eq $s.gpuResource "nvidia.com/gpu") }}{{ toJson (list $matches) }}{{ else }}[]{{ end }}
{{- end }}

{{/* Terms for a new Karpenter node, until NVIDIA's feature discovery labels it with its driver and sharing. */}}
{{- define "gpuimg.byKarpenterLabels" -}}
{{- $alternatives := list }}
{{- range $provider := ternary (.Files.Get "rules.yaml" | fromYaml).karpenter list (not .Values.mig) }}
  {{- with include "gpuimg.suitedCards" (list $ .cards) | fromJsonArray }}
    {{- $matches := list
      (dict "key" $provider.cardLabel "operator" "In" "values" .)
      (dict "key" "nvidia.com/gpu.compute.major" "operator" "DoesNotExist")
    }}
    {{- if and $.Values.minGpuMemoryMiB $provider.memoryLabel }}
      {{- $least := list (sub $.Values.minGpuMemoryMiB 1 | toString) }}
      {{- $matches = append $matches (dict "key" $provider.memoryLabel "operator" "Gt" "values" $least) }}
    {{- end }}
    {{- $alternatives = append $alternatives $matches }}
  {{- end }}
{{- end }}
{{- toJson $alternatives }}
{{- end }}

{{/* Takes (list $ CARDS), and gives the names of those with the right chip and enough memory, as a JSON list. */}}
{{- define "gpuimg.suitedCards" -}}
{{- $ := first . }}
{{- $s := include "gpuimg.settings" $ | fromJson }}
{{- $names := list }}
{{- range last . }}
  {{- $runs := or (not $s.capabilities) (has .capability $s.capabilities) }}
  {{- if and $runs (ge (int .memoryMiB) (int $.Values.minGpuMemoryMiB)) }}{{ $names = append $names .name }}{{ end }}
{{- end }}
{{- toJson $names }}
{{- end }}

{{/* The user's nodeSelector as JSON, with the one card that GKE Autopilot wants named there. */}}
{{- define "gpuimg.nodeSelector" -}}
{{- $selector := deepCopy .Values.nodeSelector }}
{{- if and .Values.autopilot (not .Values.cpuOnly) }}
  {{- $_ := set $selector "cloud.google.com/gke-accelerator" .Values.autopilot }}
  {{- with .Values.mig }}{{ $_ := set $selector "cloud.google.com/gke-gpu-partition-size" . }}{{ end }}
  {{- $selector = merge $selector (dict "cloud.google.com/gke-gpu-driver-version" "latest") }}
{{- end }}
{{- toJson $selector }}
{{- end }}
