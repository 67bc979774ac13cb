package deploy

import (
	"fmt"
	"path"
	"strconv"

	"github.com/studyrunner/studyrunner/internal/serving/catalog"
	"github.com/studyrunner/studyrunner/internal/serving/sim"
)

const (
	// Every container outside Knative has these two variables.
	namespaceVariable, addressVariable = "POD_NAMESPACE", "POD_IP"
	allInterfaces                      = "0.0.0.0"
	trtllmMetricsPath                  = "/prometheus/metrics"
)

// clusterPlan is what the manifests show.
type clusterPlan struct {
	*plan
	Workloads []*workload
	// Front is the role of the pods that take the clients' requests, or empty if an operator makes their Service.
	Front string
	// Scaler is nil unless KEDA sizes the first workload.
	Scaler *scaler
	// Dynamo puts the workloads under Dynamo's operator, with its frontend as their router.
	Dynamo bool
}

// workload is a pool or the router.
type workload struct {
	Name string
	// Kind is Deployment, StatefulSet, LeaderWorkerSet or Knative's Service.
	APIVersion, Kind string
	Replicas, Spares int
	// Pods has the leader's, and then the workers' if a replica spans nodes.
	Pods []*pod
}

// pod runs one process.
type pod struct {
	process
	Fleet, Role  string
	Port         int
	NodeSelector map[string]string
	Annotations  map[string]string
	GPUResource  string
	// MemoryMiB is its share of the replica's CPU cache.
	MemoryMiB int
	// Account is the service account of a router that lists pods.
	Account string
	// Knative forbids some fields of a pod.
	Knative bool
}

// FileName is the key of its file in a ConfigMap.
func (p *pod) FileName() string { return path.Base(p.FilePath) }

func (p *plan) nameOf(pool *pool) string { return p.Name + "-" + pool.Role }

func (p *plan) onKubernetes() *clusterPlan {
	k := &clusterPlan{plan: p, Front: p.pools[0].Role}
	p.needf("The nodes need their GPUs' device plugin. A gated model needs the secret hf-token, with the key HF_TOKEN.")
	for _, pool := range p.pools {
		k.Workloads = append(k.Workloads, p.workload(pool))
	}
	k.autoscale()
	switch {
	case k.Workloads[0].Pods[0].Knative:
		k.Front = ""
	case p.runsUnderDynamo():
		k.underDynamo()
	case p.runsUnderLLMD():
		k.underLLMD()
	case p.needsRouter():
		k.addRouter()
	}
	return k
}

func (p *plan) workload(pool *pool) *workload {
	w := &workload{Name: p.nameOf(pool), APIVersion: "apps/v1", Kind: "Deployment", Replicas: pool.Replicas, Spares: p.candidate.SpareReplicas}
	at := site{name: w.Name, listen: allInterfaces, address: variable(addressVariable), port: p.Port, rank: leaderRank, leader: variable("LWS_LEADER_ADDRESS")}
	w.Pods = append(w.Pods, p.serverPod(pool, at))
	if p.hasTRTLLMRouter() { // It is given each replica's name.
		w.Kind = "StatefulSet"
	}
	if pool.Nodes > 1 {
		w.APIVersion, w.Kind = "leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet"
		at.rank = variable("LWS_WORKER_INDEX")
		worker := p.serverPod(pool, at)
		worker.Role, worker.Annotations = pool.Role+"-worker", nil
		w.Pods = append(w.Pods, worker)
		p.needf("A replica spans several nodes, so the cluster needs the LeaderWorkerSet controller.")
	}
	return w
}

func (p *plan) serverPod(pool *pool, at site) *pod {
	option, selector := "node_selector", p.NodeSelector
	if pool.Role == "decode" && (p.DecodeNodeSelector != nil || pool.GPU.Name != p.pools[0].GPU.Name) {
		option, selector = "decode_node_selector", p.DecodeNodeSelector
	}
	if len(selector) == 0 {
		p.needf("If the cluster has other GPUs than %s, set %s to keep the pods off them.", pool.GPU.Name, option)
	}
	resource, metricsPath := "nvidia.com/gpu", "/metrics"
	if pool.GPU.AMD() {
		resource = "amd.com/gpu"
	}
	if p.candidate.Engine == catalog.TRTLLM {
		metricsPath = trtllmMetricsPath
	}
	server := &pod{
		process: p.server(pool, at), Fleet: p.Name, Role: pool.Role, Port: p.Port, NodeSelector: selector,
		GPUResource: resource,
		Annotations: map[string]string{"prometheus.io/scrape": "true", "prometheus.io/port": strconv.Itoa(p.Port), "prometheus.io/path": metricsPath},
	}
	if pool.Role != "decode" {
		server.MemoryMiB = int(p.candidate.OffloadGiB*1024) / pool.Nodes
	}
	if pool.Role == "prefill" && p.candidate.Engine == catalog.SGLang {
		server.Annotations["sglang.ai/bootstrap-port"] = strconv.Itoa(bootstrapPort)
	}
	return server
}

func (k *clusterPlan) addRouter() {
	var replicas backends
	if k.hasTRTLLMRouter() {
		replicas = make(backends, len(k.Workloads))
		for i, w := range k.Workloads {
			for ordinal := range w.Replicas {
				replicas[i] = append(replicas[i], backend{hostPort: fmt.Sprintf("%[1]s-%[2]d.%[1]s-pods:%[3]d", w.Name, ordinal, k.Port)})
			}
		}
	}
	router := &pod{process: k.router(allInterfaces, replicas), Fleet: k.Name, Role: "router", Port: k.Port}
	router.Name = k.Name + "-router"
	k.Front = router.Role
	if k.hasTRTLLMRouter() {
		router.NodeSelector = k.NodeSelector
		k.needf("TensorRT-LLM's router asks for no GPU, but its image needs a node that gives it the GPU driver.")
	}
	if k.readsRequests() && replicas == nil {
		router.Account = router.Name
	}
	// One router sees every request, as the simulated one does.
	k.Workloads = append(k.Workloads, &workload{Name: router.Name, APIVersion: "apps/v1", Kind: "Deployment", Replicas: 1, Pods: []*pod{router}})
}

// runsUnderLLMD leaves out split pools, for which llm-d needs a sidecar in each decode pod and other weights than were simulated.
func (p *plan) runsUnderLLMD() bool {
	return p.format == Kubernetes && p.candidate.Router == sim.LLMD && p.needsRouter() && !p.candidate.Split()
}

// underLLMD leaves the router to llm-d's Helm chart, whose default weights are the simulated ones.
func (k *clusterPlan) underLLMD() {
	k.Front = ""
	engine := "--set router.modelServers.type=" + string(k.candidate.Engine)
	if k.candidate.Engine == catalog.TRTLLM {
		engine += "-serve --set router.epp.metricsDataSource.path=" + trtllmMetricsPath
	}
	if k.Namespace != "" {
		engine += " --namespace " + k.Namespace
	}
	k.needf("The router is llm-d's own, and is not in this file. In a checkout of github.com/llm-d/llm-d-router, run "+
		"`helm install %[1]s config/charts/llm-d-router-standalone --dependency-update --set router.inferencePool.create=false "+
		"--set router.modelServers.matchLabels.app=%[2]s --set 'router.modelServers.targetPorts[0].number=%[3]d' %[4]s`. "+
		"Clients then connect to the Service %[1]s-epp, on port 8081.", k.Name, k.Workloads[0].Name, k.Port, engine)
}

// runsUnderDynamo is for the fleets whose arguments Dynamo's workers take unchanged.
func (p *plan) runsUnderDynamo() bool {
	c := &p.candidate
	oneNode := p.pools[0].Nodes == 1 && p.pools[len(p.pools)-1].Nodes == 1
	return c.Router == sim.Dynamo && p.needsRouter() && c.Engine != catalog.TRTLLM && !c.Main.GPU.AMD() && oneNode && !c.Autoscales()
}

func (k *clusterPlan) underDynamo() {
	engine := k.candidate.Engine
	k.Dynamo, k.Front = true, ""
	k.needf("The cluster needs Dynamo's operator, which makes the Service %s-frontend, on port 8000, and requires the secret hf-token.", k.Name)
	for _, w := range k.Workloads {
		worker := w.Pods[0]
		arguments := worker.Pool.arguments
		if k.Image == "" {
			worker.Image = "nvcr.io/nvidia/ai-dynamo/" + string(engine) + "-runtime:1.6.1"
		}
		worker.Program, worker.Arguments = []string{"python3", "-m", "dynamo." + string(engine)}, nil
		// The router learns what each replica has cached from these events.
		events := `"publisher":"zmq","topic":"kv-events","endpoint":"tcp://*:20080"`
		if engine == catalog.VLLM {
			worker.add("--model", arguments.Checkpoint)
			events += `,"enable_kv_cache_events":true`
		} else {
			worker.add(append(arguments.Model(), "--page-size", strconv.Itoa(sim.BlockTokens))...)
		}
		worker.Arguments = append(worker.Arguments, arguments.Flags...)
		if engine == catalog.VLLM && k.candidate.Split() {
			worker.add("--disaggregation-mode", worker.Role)
		}
		if engine == catalog.SGLang && k.candidate.Split() {
			worker.add("--host", allInterfaces)
		}
		if worker.Role != "decode" || engine == catalog.SGLang {
			worker.add("--kv-events-config", "{"+events+"}")
		}
	}
}
