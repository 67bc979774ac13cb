package deploy

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/studyrunner/studyrunner/internal/serving/catalog"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
	"github.com/studyrunner/studyrunner/internal/serving/sim"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// process is a server or a router. Its texts may hold variables.
type process struct {
	Name, Image string
	Program     []string
	// Arguments has each flag with its values.
	Arguments [][]string
	Env       map[string]string
	// File is the text of the file that it reads at FilePath, or empty.
	File, FilePath string
	// Health is where it answers once it serves, or empty if it does not listen.
	Health string
	// ViaEntrypoint has the image's own entry point start it, since that sets up its libraries.
	ViaEntrypoint bool
	// Pool is nil for a router.
	Pool *pool
}

func (p *process) add(words ...string) { p.Arguments = append(p.Arguments, words) }

func (p *plan) newProcess(name, fileType string) process {
	folder := "/etc/study-runner"
	if p.format == Shell {
		folder = variable("work")
	}
	return process{Name: name, Env: map[string]string{}, FilePath: folder + "/" + name + fileType}
}

// site is where a server runs.
type site struct {
	name string
	// It listens at listen and port, and its peers reach it at address.
	listen, address string
	port            int
	// firstGPU tells it from the other servers that share its address.
	firstGPU int
	// rank counts the hosts of a replica from that of its leader, which alone takes requests.
	rank, leader string
}

const leaderRank = "0"

// The first ports through which an engine's servers find each other.
const nixlPort, bootstrapPort, rendezvousPort = 5600, 8998, 20000

func (p *plan) server(pool *pool, at site) process {
	arguments, engine := pool.arguments, p.candidate.Engine
	s := p.newProcess(at.name, ".yaml")
	s.Image, s.Program, s.Pool, s.ViaEntrypoint = p.image(pool), arguments.Program(), pool, engine == catalog.TRTLLM
	s.Arguments = slices.Concat([][]string{arguments.Model()}, arguments.FlagsWith(s.FilePath))
	s.add("--host", at.listen, "--port", strconv.Itoa(at.port))
	if at.rank == leaderRank {
		s.Health = "http://" + at.listen + ":" + strconv.Itoa(at.port) + "/health"
	}
	if pool.Nodes > 1 {
		s.add("--nnodes", strconv.Itoa(pool.Nodes), "--node-rank", at.rank)
	}
	switch engine {
	case catalog.VLLM:
		p.joinVLLM(&s, at)
	case catalog.SGLang:
		p.joinSGLang(&s, at)
	case catalog.TRTLLM:
		options := maps.Clone(arguments.Options)
		if p.format == Kubernetes && p.candidate.Autoscale.Policy == sim.HPA || p.runsUnderLLMD() {
			options["return_perf_metrics"], options["enable_iter_perf_stats"] = true, true
		}
		s.File = options.Text()
	}
	return s
}

func (p *plan) joinVLLM(s *process, at site) {
	if s.Pool.Nodes > 1 {
		s.add("--master-addr", at.leader)
		s.Env["VLLM_HOST_IP"] = at.address
	}
	if at.rank != leaderRank {
		s.add("--headless")
	}
	if p.candidate.Split() {
		s.Env["VLLM_NIXL_SIDE_CHANNEL_HOST"] = at.address
		s.Env["VLLM_NIXL_SIDE_CHANNEL_PORT"] = strconv.Itoa(nixlPort + at.firstGPU) // Its ranks take the next ports.
	}
}

func (p *plan) joinSGLang(s *process, at site) {
	s.add("--enable-metrics")
	if s.Pool.Nodes > 1 {
		s.add("--dist-init-addr", at.leader+":"+strconv.Itoa(rendezvousPort))
	}
	if s.Pool.Role == "prefill" {
		s.add("--disaggregation-bootstrap-port", strconv.Itoa(bootstrapPort+at.firstGPU))
	}
}

const trtllmImage = "nvcr.io/nvidia/tensorrt-llm/release:1.3.0rc24"

func (p *plan) image(pool *pool) string {
	switch engine, amd := p.candidate.Engine, pool.GPU.AMD(); {
	case p.Image != "" || p.format == Shell:
		return p.Image
	case engine == catalog.TRTLLM:
		return trtllmImage
	case engine == catalog.SGLang && amd:
		p.gapf("SGLang has an image for each AMD GPU and ROCm release: set image to the one for %s.", pool.GPU.Name)
		return "lmsysorg/sglang:YOUR_ROCM_TAG"
	case engine == catalog.SGLang:
		return "lmsysorg/sglang:latest"
	case amd:
		return "vllm/vllm-openai-rocm:latest"
	}
	return "vllm/vllm-openai:latest"
}

// weightFolders lists the checkpoints that cannot be downloaded, and says what they need.
// Compose can mount those with absolute paths.
func (p *plan) weightFolders(row table.Record) (mounted []string) {
	model := p.candidate.Model
	given := row.Get(fleet.CheckpointColumn).String()
	checkpoint := cmp.Or(given, row.Get(fleet.ModelIDColumn).String())
	// A model that was read from a folder is named after it, even if its path looks like an id.
	_, builtIn := catalog.BuiltInSource(checkpoint)
	fromFolder := given == "" && !builtIn && model.Name != checkpoint
	for _, name := range []string{checkpoint, row.Get(fleet.DraftCheckpointColumn).String()} {
		looksLikeID := strings.Count(name, "/") == 1 && !strings.ContainsAny(name[:1], "./~")
		switch {
		case name == "", looksLikeID && (name != checkpoint || !fromFolder):
		case p.format == Shell, p.format == Compose && path.IsAbs(name):
			p.needf("The weights must be in the folder %s on each host.", name)
			mounted = append(mounted, name)
		case p.format == Compose:
			p.gapf("No container has the folder %s: give its absolute path, which is then mounted, or a HuggingFace id.", name)
		default:
			p.gapf("No pod has the folder %s: add a volume for it, use an image that has it, or give a HuggingFace id.", name)
		}
	}
	return mounted
}
