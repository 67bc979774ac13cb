{{template "header" .}}
#
# Start it with `kubectl apply -f`. The servers ask for no key, and are reached only from within the cluster.
{{- if .Front}}
---
apiVersion: v1
kind: Service
metadata:{{template "namespace" $}}
  name: {{quote .Name}}
spec:
  selector: {app: {{.Name}}-{{.Front}}}
  ports:
    - {name: http, port: {{.Port}}}
{{- end}}
{{- if .Dynamo}}
{{template "dynamo" .}}
{{- else}}
{{- range .Workloads}}
{{- $leader := index .Pods 0}}
{{- if $leader.File}}
---
apiVersion: v1
kind: ConfigMap
metadata:{{template "namespace" $}}
  name: {{.Name}}
data:
  {{$leader.FileName}}: |
{{indent 4 (content $leader.File)}}
{{- end}}
{{- if and $leader.Pool (eq $.Front "router")}}
---
apiVersion: v1
kind: Service
metadata:{{template "namespace" $}}
  name: {{.Name}}-pods
spec:
  clusterIP: None
  selector: {{template "labels" $leader}}
  ports:
    - {name: http, port: {{$.Port}}}
{{- end}}
---
apiVersion: {{.APIVersion}}
kind: {{.Kind}}
metadata:{{template "namespace" $}}
{{- if $leader.Knative}}
  name: {{quote $.Name}}
  labels: {networking.knative.dev/visibility: cluster-local}
spec:
  template:
{{indent 4 (include "pod" $leader)}}
      timeoutSeconds: 600
{{- else if eq .Kind "LeaderWorkerSet"}}
  name: {{.Name}}
spec:
  replicas: {{.Replicas}}
  leaderWorkerTemplate:
    size: {{$leader.Pool.Nodes}}
    restartPolicy: RecreateGroupOnPodRestart
    leaderTemplate:
{{indent 6 (include "pod" $leader)}}
    workerTemplate:
{{indent 6 (include "pod" (index .Pods 1))}}
{{- else}}
  name: {{.Name}}
spec:
  replicas: {{.Replicas}}
  {{- if eq .Kind "StatefulSet"}}
  serviceName: {{.Name}}-pods
  podManagementPolicy: Parallel
  {{- else if $leader.Pool}}
  progressDeadlineSeconds: 3600
  # An update asks for no GPUs beyond those that are paid for.
  strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}
  {{- end}}
  selector:
    matchLabels: {{template "labels" $leader}}
  template:
{{indent 4 (include "pod" $leader)}}
{{- end}}
{{- if and .Spares (eq .APIVersion "apps/v1")}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:{{template "namespace" $}}
  name: {{.Name}}
spec:
  maxUnavailable: {{.Spares}}
  selector:
    matchLabels: {{template "labels" $leader}}
{{- end}}
{{- if $leader.Account}}
{{template "account" $}}
{{- end}}
{{- end}}
{{- end}}
{{- if .Scaler}}
{{template "scaler" .}}
{{- end}}
{{/* The rest are parts of the above. */ -}}

{{define "namespace"}}
{{- with .Namespace}}
  namespace: {{quote .}}
{{- end}}
{{- end -}}

{{define "account" -}}
{{$name := print .Name "-router" -}}
---
apiVersion: v1
kind: ServiceAccount
metadata:{{template "namespace" $}}
  name: {{$name}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:{{template "namespace" $}}
  name: {{$name}}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:{{template "namespace" $}}
  name: {{$name}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{$name}}}
subjects:
  - {kind: ServiceAccount, name: {{$name}}}
{{- end -}}

{{define "scaler" -}}
{{$scaled := index .Workloads 0 -}}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:{{template "namespace" $}}
  name: {{$scaled.Name}}
spec:
  scaleTargetRef: {apiVersion: {{$scaled.APIVersion}}, kind: {{$scaled.Kind}}, name: {{$scaled.Name}}}
  minReplicaCount: {{.Scaler.Min}}
  maxReplicaCount: {{.Scaler.Max}}
  {{- if .Scaler.Schedule}}
  cooldownPeriod: 0
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleUp: {policies: [{type: Pods, value: {{.Scaler.Max}}, periodSeconds: 15}]}
        scaleDown: {stabilizationWindowSeconds: 0}
  {{- end}}
  triggers:
    {{- range .Scaler.Schedule}}
    - type: cron
      metadata: {timezone: Etc/UTC, start: {{quote .Start}}, end: {{quote .End}}, desiredReplicas: "{{.Replicas}}"}
    {{- else}}
    - type: prometheus
      metadata:
        serverAddress: {{quote .PrometheusURL}}
        query: {{quote .Scaler.Query}}
        threshold: {{quote .Scaler.Target}}
        # Without metrics the fleet keeps its size.
        ignoreNullValues: "false"
    {{- end}}
{{- end -}}

{{define "dynamo" -}}
---
apiVersion: nvidia.com/v1alpha1
kind: DynamoGraphDeployment
metadata:{{template "namespace" $}}
  name: {{quote .Name}}
spec:
  services:
    Frontend:
      componentType: frontend
      replicas: 1
      envFromSecret: hf-token
      envs:
        - {name: DYN_ROUTER_MODE, value: kv}
      extraPodSpec:
        mainContainer:
          image: {{quote (or .RouterImage (index (index .Workloads 0).Pods 0).Image)}}
    {{- range .Workloads}}
    {{- $worker := index .Pods 0}}
    {{$worker.Role}}:
      componentType: worker
      {{- if gt (len $.Workloads) 1}}
      subComponentType: {{$worker.Role}}
      {{- end}}
      replicas: {{.Replicas}}
      envFromSecret: hf-token
      # So that every worker gives a block the same hash.
      envs: [{name: PYTHONHASHSEED, value: "0"}]
      resources:
        limits: {gpu: "{{$worker.Pool.NodeGPUs}}"}
        {{- with $worker.MemoryMiB}}
        requests: {memory: {{.}}Mi}
        {{- end}}
      extraPodSpec:
        {{- with $worker.NodeSelector}}
        nodeSelector:
{{indent 10 (include "mapping" .)}}
        {{- end}}
        mainContainer:
          image: {{quote $worker.Image}}
          command: [{{words $worker.Program}}]
          args: [
{{indent 12 (include "arguments" $worker)}}
            ]
    {{- end}}
{{- end -}}
