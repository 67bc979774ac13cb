package deploy

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/studyrunner/studyrunner/internal/serving/catalog"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
	"github.com/studyrunner/studyrunner/internal/serving/sim"
)

// backend is a replica as a router sees it.
type backend struct {
	name, hostPort string
	firstGPU       int
}

// backends has each pool's replicas. It is nil where the router is to find them through Kubernetes.
type backends [][]backend

// startupS bounds the time to download and load a model.
const startupS = 3600

// needsRouter is false for one replica.
func (p *plan) needsRouter() bool { return p.candidate.Split() || p.pools[0].Replicas > 1 }

// readsRequests reports whether the router must understand requests, and so be an engine's own. Otherwise it is HAProxy.
func (p *plan) readsRequests() bool {
	rule := p.candidate.Router
	return p.candidate.Split() || rule == sim.PrefixAware || rule == sim.LLMD || rule == sim.Dynamo
}

// hasTRTLLMRouter is for split pools, since TensorRT-LLM has no router for others.
func (p *plan) hasTRTLLMRouter() bool {
	return p.candidate.Split() && p.candidate.Engine == catalog.TRTLLM
}

// router listens at listen and the plan's port.
func (p *plan) router(listen string, replicas backends) (r process) {
	switch {
	case !p.readsRequests():
		r = p.haproxy(listen, replicas)
	case p.hasTRTLLMRouter():
		r = p.trtllmRouter(listen, replicas)
	default:
		r = p.engineRouter(listen, replicas)
	}
	r.Image = cmp.Or(p.RouterImage, r.Image)
	return r
}

// departs records that the router does something else than the simulated rule.
func (p *plan) departs(instead string) {
	why := "has no equal in this router"
	switch p.candidate.Router {
	case sim.LLMD:
		why = "needs llm-d's own router, which the format kubernetes sets up only for one pool"
	case sim.Dynamo:
		why = "needs Dynamo, which the format kubernetes sets up only for a fixed fleet of vLLM or SGLang replicas, each on one NVIDIA node"
	}
	p.gapf("The simulated %s routing %s. Instead, %s; measure the fleet before you rely on it.", p.candidate.Router, why, instead)
}

func (p *plan) needsSessionHeader(header string) {
	p.needf("Clients must name their session in the header %s.", header)
}

func (p *plan) haproxy(listen string, replicas backends) process {
	r := p.newProcess("router", ".cfg")
	r.Image, r.Program = "haproxy:lts", []string{"haproxy"}
	r.add("-db", "-f", r.FilePath)
	lines := []string{
		"global",
		"  fd-hard-limit 65536",
		"listen fleet",
		fmt.Sprintf("  bind %s:%d", listen, p.Port),
		"  mode http",
		"  option http-no-delay",
		"  option abortonclose",
		"  option redispatch",
		"  option httpchk GET /health",
		"  timeout connect 5s",
		"  timeout check 30s",
		"  timeout client 1h",
		"  timeout server 1h",
	}
	// A connection to a replica carries one request at a time, so the fewest connections are the fewest requests.
	balance := "leastconn"
	switch p.candidate.Router {
	case sim.RoundRobin:
		balance = "roundrobin"
	case sim.LeastLoaded:
	case sim.SessionAffine:
		lines = append(lines, "  stick-table type string len 128 size 1m expire 24h", "  stick on req.fhdr(x-session-id)")
		p.needsSessionHeader("X-Session-ID")
	default:
		p.departs("HAProxy picks the replica with the fewest requests")
	}
	lines = append(lines, "  balance "+balance)
	if replicas == nil {
		// Replicas that are leaving keep their places for a while.
		places := 2 * p.pools[0].Replicas
		lines = append(lines,
			fmt.Sprintf(`  server-template replica %d "%s-pods.%s.svc.cluster.local:%d" check inter 5s resolvers cluster init-addr none`,
				places, p.nameOf(p.pools[0]), variable(namespaceVariable), p.Port),
			"resolvers cluster", "  parse-resolv-conf", "  accepted_payload_size 65535")
	} else {
		for _, replica := range replicas[0] {
			lines = append(lines, fmt.Sprintf("  server %s %s check inter 5s", replica.name, replica.hostPort))
		}
	}
	r.File = strings.Join(lines, "\n")
	return r
}

// engineRouter is SGLang's, or vLLM's, which was derived from it and fronts any OpenAI-compatible server.
func (p *plan) engineRouter(listen string, replicas backends) process {
	r := p.newProcess("router", "")
	r.Image, r.Program = "vllm/vllm-router:v0.1.17", []string{"vllm-router"}
	splitFlag, sglang := "--vllm-pd-disaggregation", p.candidate.Engine == catalog.SGLang
	if sglang {
		r.Image, r.Program = "lmsysorg/sgl-model-gateway:latest", []string{"python3", "-m", "sglang_router.launch_router"}
		splitFlag = "--pd-disaggregation"
	}
	r.add("--host", listen, "--port", strconv.Itoa(p.Port))
	r.add("--prometheus-host", listen)
	r.add("--worker-startup-timeout-secs", strconv.Itoa(startupS))
	p.choosePolicy(&r)
	if p.candidate.Split() {
		r.add(splitFlag)
	}
	if replicas == nil {
		r.add("--service-discovery", "--service-discovery-port", strconv.Itoa(p.Port), "--service-discovery-namespace", variable(namespaceVariable))
		for _, pool := range p.pools {
			r.add("--"+strings.TrimPrefix(pool.Role+"-", "replica-")+"selector", "app="+p.nameOf(pool))
		}
		return r
	}
	if !p.candidate.Split() {
		r.add("--worker-urls")
	}
	for i, pool := range p.pools {
		for _, replica := range replicas[i] {
			switch url := "http://" + replica.hostPort; {
			case !p.candidate.Split():
				r.add(url)
			case sglang && i == 0:
				r.add("--prefill", url, strconv.Itoa(bootstrapPort+replica.firstGPU))
			default:
				r.add("--"+pool.Role, url)
			}
		}
	}
	return r
}

func (p *plan) choosePolicy(r *process) {
	c := &p.candidate
	switch c.Router {
	case sim.RoundRobin:
		r.add("--policy", "round_robin")
		return
	case sim.LeastLoaded, sim.TokenJSQ, sim.MixedPool:
		// With these thresholds any difference in load is an imbalance, which sends a request to the shortest queue.
		r.add("--policy", "cache_aware", "--balance-abs-threshold", "0", "--balance-rel-threshold", "1")
		if c.Router != sim.LeastLoaded {
			p.departs("the router picks the replica with the fewest requests in each pool")
		}
		return
	}
	instead := "the router's cache_aware policy follows the longest prefix that it has seen, until the queues grow uneven"
	switch {
	case c.Router != sim.SessionAffine:
		r.add("--policy", "cache_aware")
	case c.Engine == catalog.SGLang:
		r.add("--policy", "manual", "--assignment-mode", "min_load")
		p.needsSessionHeader("X-SMG-Routing-Key")
		instead = "a session keeps its prefill replica, as simulated"
	default:
		r.add("--policy", "consistent_hash")
		p.needsSessionHeader("X-Session-ID")
		instead = "a hash of the session picks its prefill replica"
	}
	if c.Split() && p.pools[1].Replicas > 1 {
		r.add("--decode-policy", "power_of_two")
		instead += ", and the less loaded of two decode replicas is picked"
	}
	p.departs(instead)
}

func (p *plan) trtllmRouter(listen string, replicas backends) process {
	r := p.newProcess("router", ".yaml")
	r.Image, r.Program, r.ViaEntrypoint = cmp.Or(p.Image, trtllmImage), []string{"trtllm-serve", "disaggregated"}, true
	r.add("-c", r.FilePath)
	r.add("--server_start_timeout", strconv.Itoa(startupS), "--request_timeout", strconv.Itoa(startupS))
	rules := [2]fleet.Options{{"type": "load_balancing"}, {"type": "load_balancing"}}
	switch p.candidate.Router {
	case sim.RoundRobin:
		rules[0]["type"], rules[1]["type"] = "round_robin", "round_robin"
	case sim.LeastLoaded:
	case sim.TokenJSQ:
		rules[0]["use_tokens"] = true
	default:
		p.departs("the router picks the replica with the fewest requests in each pool")
	}
	lines := []string{`hostname: "` + listen + `"`, "port: " + strconv.Itoa(p.Port), "backend: pytorch"}
	for i, section := range []string{"context_servers", "generation_servers"} {
		lines = append(lines, section+":", "  num_instances: "+strconv.Itoa(len(replicas[i])), "  router: "+rules[i].Text(), "  urls:")
		for _, replica := range replicas[i] {
			lines = append(lines, `    - "`+replica.hostPort+`"`)
		}
	}
	r.File = strings.Join(lines, "\n")
	return r
}
