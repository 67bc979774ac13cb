#!/bin/sh
{{template "header" .}}
#
{{- $several := gt (len .Hosts) 1}}
{{- if $several}}
# Run it with sh on each host, with that host's number as its argument.
{{- else}}
# Run it with sh. Ctrl-C stops all that it started.
{{- end}}
# Clients connect to port {{.Port}}{{if $several}} of host 0{{end}}, on loopback unless LISTEN names another address.
set -eu
{{- if $several}}
{{- range $i, $_ := .Hosts}}
: "${HOST{{$i}}:?set it to the address of host {{$i}}}"
{{- end}}
{{- end}}

work=$(mktemp -d)
pids=
stop() {
	for pid in $pids; do kill "$pid" 2>/dev/null || true; done
	wait
	rm -rf "$work"
}
trap stop EXIT
trap 'exit 130' HUP INT TERM
{{- if $several}}

case ${1:-} in
{{- end}}
{{- range $i, $host := .Hosts}}
{{- if $several}}
{{$i}})
{{- else}}
{{end}}
{{comment (printf "This takes %d × %s." .UsedGPUs .GPU)}}
{{- range .Processes}}

# {{.Name}}
{{- if .File}}
printf '%s\n' {{content .File}} >{{word .FilePath}}
{{- end}}
{{if .Pool}}{{if .Pool.GPU.AMD}}HIP{{else}}CUDA{{end}}_VISIBLE_DEVICES={{.GPUList}} {{end}}{{range $name, $value := .Env}}{{$name}}={{word $value}} {{end}}{{words .Program}}
{{- range .Arguments}} \
	{{words .}}
{{- end}} &
pids="$pids $!"
{{- end}}
{{- if $several}}
;;
{{- end}}
{{- end}}
{{- if $several}}
*)
echo "give this host's number, which is below {{len .Hosts}}" >&2
exit 2
;;
esac
{{- end}}

status=0
for pid in $pids; do wait "$pid" || status=$?; done
pids=
exit "$status"
