# Written by scripts/generate_kubernetes.py. Change chart_rules in gpuimg instead.
name: "^[a-z]([-a-z0-9]{0,46}[a-z0-9])?$"
size: "(?i)^([0-9]{1,15}(?:\\.[0-9]+)?) *(?:([kmgt])(i?)b?)?$"
secretName: "(?i)(?:TOKEN|SECRET|PASSWORD|PASSWD|(?:API|ACCESS|PRIVATE|SECRET)_?KEY)$"
doubtfulName: "(?i)(?:^|_)(?:TOKEN|SECRET|PASSWORD|PASSWD|(?:API|ACCESS|PRIVATE|SECRET)_?KEY)_"
harmlessValue: "(?i)^(?:-?[0-9.]{0,6}|true|false|yes|no|on|off|[.~]?/[\\w./-]*)$"
loginInUrl: "(https?://)[^/\\s@{]+@|(://)[^/\\s@:{]*:[^/\\s@{]+@"
gpuVariables:
  - CUDA_VISIBLE_DEVICES
  - NVIDIA_VISIBLE_DEVICES
optionFlags:
  - --port
  - --model
tlsFlags:
  - --ssl-keyfile
  - --tls-keyfile
