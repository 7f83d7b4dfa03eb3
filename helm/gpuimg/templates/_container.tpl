{{/* The flags among the user's arguments, without their values, joined by spaces. */}}
{{- define "gpuimg.flags" -}}
{{- range .Values.args }}{{ regexFind "^--?[A-Za-z][\\w-]*" (toString .) | replace "_" "-" }} {{ end }}
{{- end }}

{{/*
Takes (list $ PROFILE_TEXTS USER_TEXTS), and gives them quoted and joined by commas, to arrive unchanged:
the kubelet expands $(NAME), and turns $$ into $. Only a job's rank is left for it to expand.
*/}}
{{- define "gpuimg.literal" -}}
{{- $ := first . }}
{{- $s := include "gpuimg.settings" $ | fromJson }}
{{- $texts := list }}
{{- $modelFlag := dig "model" (ternary "pathFlag" "flag" (hasPrefix "/" $s.model)) "" $s.profile }}
{{- range index . 1 }}
  {{- $texts = append $texts (replace "{port}" (toString (int $s.port)) . | replace "{model_flag}" $modelFlag | replace "{model}" $s.model) }}
{{- end }}
{{- range index . 2 }}{{ $texts = append $texts (include "gpuimg.text" .) }}{{ end }}
{{- $literal := list }}
{{- range $texts }}
  {{- $text := replace "$" "$$" . }}
  {{- if and $s.ranks (not $s.isGroup) }}
    {{- $text = replace "{rank}" "$(GPUIMG_RANK)" $text | replace "{count}" (toString (int $s.ranks)) }}
  {{- end }}
  {{- /* Helm deletes this phrase from what it renders. */}}
  {{- $literal = append $literal (quote $text | replace "<no value>" `\x3cno value>`) }}
{{- end }}
{{- join ", " $literal }}
{{- end }}

{{- define "gpuimg.arguments" -}}
{{- $s := include "gpuimg.settings" . | fromJson }}
{{- $defaults := list }}
{{- if and .Values.profileArgs (not $s.isCommand) }}
  {{- $defaults = concat ($s.profile.args | default list) (ternary ($s.profile.cpuArgs | default list) list .Values.cpuOnly) }}
{{- end }}
{{- $args := concat .Values.args (include "gpuimg.appArgs" . | fromJsonArray) }}
{{- include "gpuimg.literal" (list . $defaults $args) }}
{{- end }}

{{/* The fields that all containers share. Takes (list $ NVIDIA_VISIBLE_DEVICES); "" leaves that to NVIDIA's plugins. */}}
{{- define "gpuimg.container" -}}
{{- $ := first . }}
{{- $v := $.Values }}
{{- $s := include "gpuimg.settings" $ | fromJson }}
{{- $given := deepCopy $v.env }}
{{- with last . }}{{ $_ := set $given "NVIDIA_VISIBLE_DEVICES" . }}{{ end }}
{{- with include "gpuimg.gpuOrder" $ }}{{ $_ := set $given "CUDA_VISIBLE_DEVICES" . }}{{ end }}
{{- $defaults := $s.profile.env | default dict }}
{{- if or (ne $s.kind "Deployment") $s.isCommand }}
  {{- $added := ($.Files.Get "rules.yaml" | fromYaml).defaultEnv }}
  {{- range $v.secrets }}{{ $added = omit $added . }}{{ end }}
  {{- range $v.extraEnv }}{{ $added = omit $added .name }}{{ end }}
  {{- $defaults = merge $defaults $added }}
{{- end }}
{{- $hidden := include "gpuimg.secretEnv" $ | fromJson }}
{{- range keys $hidden }}{{ $given = omit $given . }}{{ $defaults = omit $defaults . }}{{ end }}
{{- $optional := ternary list ($s.profile.secrets | default list) (ne $v.existingSecret "") -}}
image: {{ quote $s.image }}
{{- with $v.imagePullPolicy | default (ternary "Never" "" (hasPrefix "localhost/gpuimg/" (toString $s.image))) }}
imagePullPolicy: {{ . }}
{{- end }}
{{- if or $defaults $given $hidden $optional $v.secrets $s.ranks $v.extraEnv }}
env:
  {{- if $s.ranks }}
  - name: GPUIMG_RANK
    valueFrom:
      fieldRef:
        fieldPath: metadata.annotations['batch.kubernetes.io/job-completion-index']
  {{- end }}
  {{- if $v.nodes }}
  - name: GPUIMG_JOB
    valueFrom:
      fieldRef:
        fieldPath: metadata.labels['batch.kubernetes.io/job-name']
  {{- if $s.isGroup }}
  - name: GPUIMG_ADDRESS
    valueFrom:
      fieldRef:
        fieldPath: status.podIP
  {{- end }}
  {{- range $name, $value := include (ternary "gpuimg.groupVariables" "gpuimg.torchrunVariables" $s.isGroup) $ | fromYaml }}
  {{- if not (hasKey $given $name) }}
  - {name: {{ $name }}, value: {{ quote $value }}}
  {{- end }}
  {{- end }}
  {{- end }}
  {{- range $name := keys $defaults $given | uniq | sortAlpha }}
  {{- $source := ternary (list $ list (list (get $given $name))) (list $ (list (get $defaults $name)) list) (hasKey $given $name) }}
  - name: {{ quote $name }}
    value: {{ include "gpuimg.literal" $source }}
  {{- end }}
  {{- range concat $optional $v.secrets (keys $hidden | sortAlpha) | uniq }}
  - name: {{ quote . }}
    valueFrom:
      secretKeyRef:
        name: {{ $s.name }}-{{ ternary "env" "secrets" (hasKey $hidden .) }}
        key: {{ quote . }}
        optional: {{ and (has . $optional) (not (hasKey $hidden .)) }}
  {{- end }}
  {{- with $v.extraEnv }}{{ toYaml . | nindent 2 }}{{ end }}
{{- end }}
{{- with $v.existingSecret }}
envFrom:
  - secretRef:
      name: {{ quote . }}
{{- end }}
{{- if or $s.profile.data $s.profile.shmMibPerGpu $v.shmSize $v.volumeMounts }}
volumeMounts:
  {{- with $s.profile.data }}
  - name: data
    mountPath: {{ toJson .path }}
    {{- if $v.persistence.readOnly }}
    readOnly: true
    {{- end }}
  {{- end }}
  {{- if or $s.profile.shmMibPerGpu $v.shmSize }}
  - name: shm
    mountPath: /dev/shm
  {{- end }}
  {{- with $v.volumeMounts }}{{ toYaml . | nindent 2 }}{{ end }}
{{- end }}
securityContext:
  {{- mergeOverwrite (include "gpuimg.restricted" . | fromYaml) $v.securityContext | toYaml | nindent 2 }}
{{- end }}

{{- define "gpuimg.restricted" -}}
allowPrivilegeEscalation: false
capabilities: {drop: [ALL]}
{{- end }}

{{/* The defaults for torchrun's options. An Indexed Job's pods have the host names JOB-RANK. */}}
{{- define "gpuimg.torchrunVariables" -}}
{{- $s := include "gpuimg.settings" . | fromJson -}}
PET_MASTER_ADDR: $(GPUIMG_JOB)-0.{{ $s.name }}-peers
PET_MASTER_PORT: "29500"
PET_NNODES: "{{ int $s.ranks }}"
PET_NODE_RANK: $(GPUIMG_RANK)
PET_NPROC_PER_NODE: "{{ max 1 $s.gpuCount }}"
PET_RDZV_CONF: timeout=3600
{{- end }}

{{/* The container's ports as a JSON list, the app's own first. */}}
{{- define "gpuimg.containerPorts" -}}
{{- $ports := list (int (include "gpuimg.settings" . | fromJson).port) }}
{{- range .Values.service.extraPorts }}{{ $ports = append $ports (int (.targetPort | default .port)) }}{{ end }}
{{- $ports | compact | uniq | toJson }}
{{- end }}

{{- define "gpuimg.portName" -}}
{{- if . }}port-{{ . }}{{ else }}http{{ end }}
{{- end }}

{{/* The profile's probes with the user's changes. A probe has one handler, so theirs replaces the profile's. */}}
{{- define "gpuimg.changedProbes" -}}
{{- $probes := include "gpuimg.profileProbes" . | fromYaml }}
{{- range $name, $theirs := pick .Values "startupProbe" "readinessProbe" "livenessProbe" }}
  {{- $ours := get $probes $name | default dict }}
  {{- if pick $theirs "exec" "grpc" "httpGet" "tcpSocket" }}{{ $ours = omit $ours "exec" "httpGet" "tcpSocket" }}{{ end }}
  {{- $_ := set $probes $name (mergeOverwrite $ours (omit $theirs "enabled")) }}
  {{- if or (eq (toString $theirs.enabled) "false") (not (get $probes $name)) }}{{ $_ := unset $probes $name }}{{ end }}
{{- end }}
{{- with $probes }}{{ toYaml . }}{{ end }}
{{- end }}

{{- define "gpuimg.profileProbes" -}}
{{- $s := include "gpuimg.settings" . | fromJson }}
{{- $health := $s.profile.health | default dict }}
{{- $alive := "" }}
{{- if $s.isGroup }}
  {{- $alive = include "gpuimg.groupProbe" . }}
{{- else if $health.path }}
  {{- $alive = printf "httpGet: {path: %s, port: http}" (toJson $health.path) }}
{{- else if $health.command }}
  {{- $alive = printf "exec: {command: [%s]}" (include "gpuimg.literal" (list . $health.command list)) }}
{{- else if or $s.profile.port (and $s.port (eq $s.kind "Deployment")) }}
  {{- $alive = "tcpSocket: {port: http}" }}
{{- end }}
{{- $ready := $alive }}
{{- if and $s.model (dig "model" "present" list $s.profile) }}
  {{- $ready = printf "exec: {command: [%s]}" (include "gpuimg.literal" (list . $s.profile.model.present list)) }}
{{- end }}
{{- if $alive -}}
startupProbe:
  {{ $alive }}
  periodSeconds: 5
  timeoutSeconds: 5
  failureThreshold: {{ div $s.startSeconds 5 | add1 }}
readinessProbe:
  {{ $ready }}
  periodSeconds: 5
  timeoutSeconds: 5
livenessProbe:
  {{ $alive }}
  periodSeconds: 5
  timeoutSeconds: 5
  failureThreshold: 24
{{- end }}
{{- end }}
