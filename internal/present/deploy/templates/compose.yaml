{{template "header" .}}
#
{{- $several := gt (len .Hosts) 1}}
{{- if $several}}
# On host 0 run `docker compose --profile host0 up`, and so on.
{{- else}}
# Run it with `docker compose up`.
{{- end}}
# Clients connect to port {{.Port}}{{if $several}} of host 0{{end}}, on loopback unless LISTEN names another address.
name: {{quote .Name}}
services:
{{- $files := false}}
{{- range $i, $host := .Hosts}}
{{indent 2 (comment (printf "Host %d takes %d × %s." $i .UsedGPUs .GPU))}}
{{- range .Processes}}
  {{.Name}}:
    image: {{word .Image}}
    {{- if $several}}
    profiles: [host{{$i}}]
    {{- end}}
    {{- if not .ViaEntrypoint}}
    entrypoint: [{{words .Program}}]
    {{- end}}
    command: [
{{indent 6 (include "arguments" .)}}
      ]
    network_mode: host
    restart: unless-stopped
    {{- if .File}}
    {{- $files = true}}
    configs:
      - {source: {{.Name}}, target: {{word .FilePath}}}
    {{- end}}
    {{- if and .ViaEntrypoint (not .Pool)}}
    # It loads the GPU driver, but takes no GPU's memory.
    deploy: {resources: {reservations: {devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]}}}
    {{- end}}
    {{- if .Pool}}
    ipc: host
    ulimits: {memlock: -1}
    environment:
      HF_TOKEN:
      {{- range $name, $value := .Env}}
      {{$name}}: {{word $value}}
      {{- end}}
      {{- if .Pool.GPU.AMD}}
      HIP_VISIBLE_DEVICES: {{quote .GPUList}}
    devices: [/dev/kfd, /dev/dri]
    group_add: [video]
      {{- else}}
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, device_ids: [{{words .GPUs}}], capabilities: [gpu]}
      {{- end}}
    volumes:
      - ${HF_HOME:-~/.cache/huggingface}:/root/.cache/huggingface
      {{- range $.Folders}}
      - {type: bind, source: {{word .}}, target: {{word .}}, read_only: true}
      {{- end}}
    {{- end}}
    {{- if .Health}}
    healthcheck:
      test: [CMD, curl, --fail, --silent, {{word .Health}}]
      interval: 10s
      timeout: 30s
      start_period: 1h
    {{- end}}
{{- end}}
{{- end}}
{{- if $files}}
configs:
{{- range .Hosts}}{{range .Processes}}{{if .File}}
  {{.Name}}:
    content: |
{{indent 6 (content .File)}}
{{- end}}{{end}}{{end}}
{{- end}}
