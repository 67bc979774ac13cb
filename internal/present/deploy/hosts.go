package deploy

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize/english"
)

// hostsPlan is what a shell script and a Compose file show.
type hostsPlan struct {
	*plan
	Hosts []*host
}

// host is a machine with one type of GPU.
type host struct {
	Processes []placed
	GPU       string
	// UsedGPUs counts those that are taken, from the first.
	UsedGPUs int
}

// placed is a process with the numbers of its GPUs.
type placed struct {
	process
	GPUs []string
}

// GPUList has them as CUDA_VISIBLE_DEVICES does.
func (p placed) GPUList() string { return strings.Join(p.GPUs, ",") }

// part is the share of a replica that one host runs.
type part struct {
	pool                          *pool
	replica, rank, host, firstGPU int
}

// portStride leaves room for the ports that SGLang derives from a server's own.
const portStride = 10

// pack fills hosts in order. A replica that spans hosts has them to itself.
func (p *plan) pack() (hosts []*host, parts []part) {
	free := 0
	for _, pool := range p.pools {
		for replica := range pool.Replicas {
			for rank := range pool.Nodes {
				if free < pool.NodeGPUs || pool.Nodes > 1 || hosts[len(hosts)-1].GPU != pool.GPU.Name {
					hosts, free = append(hosts, &host{GPU: pool.GPU.Name}), pool.hostGPUs
				}
				last := hosts[len(hosts)-1]
				parts = append(parts, part{pool, replica, rank, len(hosts) - 1, last.UsedGPUs})
				last.UsedGPUs += pool.NodeGPUs
				free -= pool.NodeGPUs
			}
			if pool.Nodes > 1 {
				free = 0
			}
		}
	}
	return hosts, parts
}

func (p *plan) onHosts() hostsPlan {
	hosts, parts := p.pack()
	// The servers ask for no key, so nothing listens beyond loopback until the user gives an address.
	front := variable("LISTEN:-127.0.0.1")
	address := func(host int) string {
		if len(hosts) == 1 {
			return "127.0.0.1"
		}
		return variable(fmt.Sprintf("HOST%d:?", host))
	}
	replicas := make(backends, len(p.pools))
	for _, part := range parts {
		h := hosts[part.host]
		at := site{
			name:   fmt.Sprintf("%s-%d", part.pool.Role, part.replica),
			listen: address(part.host), address: address(part.host), port: p.Port + portStride*(1+len(h.Processes)),
			firstGPU: part.firstGPU, rank: strconv.Itoa(part.rank), leader: address(part.host - part.rank),
		}
		switch i := slices.Index(p.pools, part.pool); {
		case part.rank > 0:
			at.name += "-node-" + at.rank
		case p.needsRouter():
			replicas[i] = append(replicas[i], backend{at.name, at.address + ":" + strconv.Itoa(at.port), at.firstGPU})
		default:
			at.listen, at.port = front, p.Port
		}
		server := placed{process: p.server(part.pool, at)}
		for gpu := range part.pool.NodeGPUs {
			server.GPUs = append(server.GPUs, strconv.Itoa(part.firstGPU+gpu))
		}
		h.Processes = append(h.Processes, server)
	}
	if p.needsRouter() {
		hosts[0].Processes = append(hosts[0].Processes, placed{process: p.router(front, replicas)})
	}
	p.describeHosts(hosts)
	return hostsPlan{p, hosts}
}

func (p *plan) describeHosts(hosts []*host) {
	if p.candidate.Autoscales() {
		p.gapf("Only Kubernetes can autoscale, so this file always runs the most replicas, %d, and costs more than the study found.", p.pools[0].Replicas)
	}
	if len(hosts) > 1 {
		p.needf("It spans %d hosts. On each, set HOST0 to HOST%d to their IPv4 addresses on a private network: the replicas listen there and ask for no key.", len(hosts), len(hosts)-1)
	}
	if p.format != Shell {
		p.needf("Each host needs Docker Compose 2.23.1 or later, with access to its GPUs. A gated model needs HF_TOKEN.")
		return
	}
	var programs []string
	for _, process := range hosts[0].Processes {
		name := process.Program[0]
		if name == "python3" {
			module, _, _ := strings.Cut(process.Program[2], ".")
			name = "the Python package " + module
		}
		addOnce(&programs, name)
	}
	p.needf("It runs %s, which must be installed.", english.WordSeries(programs, "and"))
}
