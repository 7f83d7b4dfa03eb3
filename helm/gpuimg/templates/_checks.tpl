{{/* The checks of values that values.schema.json cannot express, or cannot explain clearly. */}}
{{- define "gpuimg.check" -}}
{{- $v := .Values }}
{{- $s := include "gpuimg.settings" . | fromJson }}
{{- $rules := .Files.Get "rules.yaml" | fromYaml }}

{{- if not $s.profile }}
  {{- fail "profile=custom needs customProfile. `gpuimg generate helm` writes it." }}
{{- else if not (regexMatch $rules.name $s.name) }}
  {{- fail (printf "%q cannot name the objects. Set fullnameOverride to at most 48 small letters, digits and dashes." $s.name) }}
{{- else if not $s.image }}
  {{- fail (printf "%s has no official image. Push one with `gpuimg build --tag NAME --push`, and --set image=NAME." $v.profile) }}
{{- else if and $v.model (not $s.profile.model) }}
  {{- fail (printf "%s takes no model. Leave it out." $v.profile) }}
{{- else if and $v.jobs $v.nodes }}
  {{- fail "jobs and nodes cannot be given together. Keep one." }}
{{- else if and $s.ranks (ne $s.kind "Job") }}
  {{- fail (printf "jobs and nodes cannot make a %s. Leave kind out." $s.kind) }}
{{- else if and $s.ranks $s.profile.port (not $s.isGroup) }}
  {{- fail (printf "%s is a server, so its jobs would never end. For several of it, set replicas." $v.profile) }}
{{- else if and (gt (int $v.nodes) 1) $v.node }}
  {{- fail "nodes cannot run on one node. Leave node out." }}
{{- else if and (or $v.replicas $s.several ($v.podDisruptionBudget).enabled) (ne $s.kind "Deployment") }}
  {{- fail (printf "A %s has no replicas to count, scale or keep available. Set kind=Deployment, or use jobs or nodes." $s.kind) }}
{{- else if and ($v.autoscaling).enabled (lt (int $v.autoscaling.maxReplicas) (max 1 $v.autoscaling.minReplicas)) }}
  {{- fail "Set autoscaling.maxReplicas, to no less than minReplicas." }}
{{- else if and (or ($v.serviceMonitor).enabled $v.service.extraPorts) (not $s.hasService) }}
  {{- fail "A ServiceMonitor and extra ports need a server: for torch, set service.port." }}
{{- else if and $v.ingress.enabled (not (and $s.hasService $v.ingress.host)) }}
  {{- fail "An Ingress needs ingress.host, and a server: for torch, set service.port." }}
{{- end }}

{{- if gt (list $v.gpus $v.gpuCount $v.cpuOnly | compact | len) 1 }}
  {{- fail "Set only one of gpus, gpuCount and cpuOnly." }}
{{- else if not (or $s.gpuCount $v.cpuOnly) }}
  {{- fail "No GPU is chosen. Take any from the device plugin with --set via=count. With NVIDIA's DRA driver, name one with --set 'gpus={GPU-...}', or take any with --set gpuCount=1." }}
{{- else if and $v.cpuOnly $s.profile.needsGpu }}
  {{- fail (printf "%s cannot run without a GPU. Choose one." $v.profile) }}
{{- else if and $v.gpus (eq $v.via "count") }}
  {{- fail "via=count cannot pin a UUID. Use dra, hami or runtime; or, for any GPU, gpuCount instead of gpus." }}
{{- else if and $v.gpus $s.ranks }}
  {{- fail "jobs and nodes cannot keep each pod on a named GPU. Set gpuCount instead of gpus." }}
{{- else if and $v.gpus $s.several }}
  {{- fail "Several replicas cannot all have a named GPU. Set gpuCount instead of gpus, or install a release for each." }}
{{- else if and $v.mig $s.isGroup }}
  {{- fail "MIG devices cannot talk to each other, so they cannot share a model. Leave mig out." }}
{{- else if and $v.mig (not (regexMatch $rules.migProfile $v.mig)) }}
  {{- fail (printf "%q is not a MIG profile. Write it like 3g.40gb." $v.mig) }}
{{- else if and $v.mig (or $v.gpus (ne (int $s.gpuCount) 1) (not (has $v.via (list "dra" "count")))) }}
  {{- fail "mig gives each pod any one such device, with via=dra or via=count. Leave gpus, gpuCount and cpuOnly out." }}
{{- else if and (eq $v.via "runtime") (not $v.cpuOnly) (not (and $v.gpus $v.node)) }}
  {{- fail "via=runtime needs gpus, and their node: --set node=NAME." }}
{{- else if and (eq $v.via "hami") (contains "MIG-" (join "," $v.gpus)) }}
  {{- fail "HAMi pins whole GPUs, not MIG devices. Use via=dra or via=runtime." }}
{{- else if and (contains "MIG-" (join "," $v.gpus)) (regexMatch "(^|,)GPU-" (join "," $v.gpus)) }}
  {{- fail "One process cannot use whole GPUs and MIG devices together. Name GPUs of one kind." }}
{{- end }}

{{- with $v.autopilot }}
  {{- $suited := include "gpuimg.suitedCards" (list $ $rules.gkeCards) | fromJsonArray }}
  {{- if or $v.node (ne $v.via "count") }}
    {{- fail "autopilot has a node made for the pod. Set via=count, and leave node out." }}
  {{- else if not (has . $suited) }}
    {{- fail (printf "%s is not among GKE's cards that suit %s: %s." . $s.image (join ", " $suited | default "none does")) }}
  {{- end }}
{{- end }}

{{- if and $s.dataClaim (or $s.several (gt (int $v.nodes) 1)) }}
  {{- $modes := $v.persistence.accessModes }}
  {{- /* A claim that exists keeps its modes. One of the user's that cannot be seen is taken on trust. */}}
  {{- $claim := lookup "v1" "PersistentVolumeClaim" .Release.Namespace $s.dataClaim }}
  {{- if or $claim (not $s.makesClaim) }}{{ $modes = dig "spec" "accessModes" (list "ReadWriteMany") $claim }}{{ end }}
  {{- if not (or (has "ReadWriteMany" $modes) (has "ReadOnlyMany" $modes)) }}
    {{- fail (printf "Several pods cannot share %s, which one node at a time can mount. Set persistence.enabled=false for a copy in each pod, or give a ReadWriteMany claim: persistence.existingClaim, or accessModes for a new one." $s.dataClaim) }}
  {{- end }}
{{- end }}

{{- range keys ($v.resources.limits | default dict) ($v.resources.requests | default dict) }}
  {{- if and (hasPrefix "nvidia.com/" .) (not (and (eq $v.via "hami") (ne . "nvidia.com/gpu"))) }}
    {{- fail (printf "%s in resources would bring a GPU that nobody chose. Use gpus or gpuCount." .) }}
  {{- end }}
{{- end }}

{{- $variables := keys $v.env }}
{{- range $v.extraEnv }}{{ $variables = append $variables .name }}{{ end }}
{{- range $variables }}
  {{- if has . $rules.gpuVariables }}
    {{- fail (printf "%s would fight the choice of GPUs. Leave it out." .) }}
  {{- end }}
{{- end }}

{{- $flags := include "gpuimg.flags" . | splitList " " }}
{{- range $flag, $variable := $s.profile.secretFlags }}
  {{- if has $flag $flags }}
    {{- fail (printf "%s would be plain text in the pod. Set %s in env or in existingSecret." $flag $variable) }}
  {{- end }}
{{- end }}
{{- if $s.profile.app }}
  {{- range $rules.tlsFlags }}
    {{- if has . $flags }}{{ fail (printf "With %s no health check could reach it. Leave TLS to the Ingress." .) }}{{ end }}
  {{- end }}
  {{- /* Without profileArgs, args hold the profile's own. A --port that repeats the app's port changes nothing. */}}
  {{- $args := regexReplaceAll (printf " --port[= ]%d " (int $s.port)) (printf " %s " (join " " $v.args)) " " }}
  {{- range $rules.optionFlags }}
    {{- if and (has . $flags) (ternary (contains " --port" $args) $v.profileArgs (eq . "--port")) }}
      {{- fail (printf "%s cannot be among %s's arguments. Set %s instead." . $s.profile.name (ternary "service.port" "model" (eq . "--port"))) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- end }}
