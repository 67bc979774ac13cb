// Package deploy writes the file that starts a config's fleet: a shell script, a Compose file or Kubernetes manifests.
//
// A fleet is first planned as processes, which are the same in every format: servers.go has the engines' and
// routers.go the router's. hosts.go and kubernetes.go place them, and a template prints them. Users' text reaches
// a template only through the quoting of text.go. Start with [Write].
package deploy

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/studyrunner/studyrunner/internal/base/escape"
	"github.com/studyrunner/studyrunner/internal/base/mask"
	"github.com/studyrunner/studyrunner/internal/serving/catalog"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// Format is a kind of deployment file.
type Format string

// The formats.
const (
	Shell      Format = "shell"
	Compose    Format = "compose"
	Kubernetes Format = "kubernetes"
)

// Formats lists them all.
func Formats() []Format { return []Format{Shell, Compose, Kubernetes} }

// FileName is the usual name of a file in this format.
func (f Format) FileName() string {
	return map[Format]string{Shell: "serve.sh", Compose: "compose.yaml", Kubernetes: "kubernetes.yaml"}[f]
}

// Options say what a config does not. Each has a default, which schemas/export.json describes.
type Options struct {
	Name               string            `json:"name"`
	Namespace          string            `json:"namespace"`
	Port               int               `json:"port"`
	Image              string            `json:"image"`
	RouterImage        string            `json:"router_image"`
	DraftCheckpoint    string            `json:"draft_checkpoint"`
	NodeSelector       map[string]string `json:"node_selector"`
	DecodeNodeSelector map[string]string `json:"decode_node_selector"`
	PrometheusURL      string            `json:"prometheus_url"`
	// Another format of export shares these two options.
	Checkpoint  string `json:"-"`
	GPUsPerNode int    `json:"-"`
}

// File is all that starts a fleet. Its Text opens with the Needs and the Gaps, as comments.
type File struct {
	Name, Text string
	// Needs say, in sentences, what must be in place before it runs, and Gaps where it departs from the config.
	Needs, Gaps []string
}

// maxHostServers bounds a shell script and a Compose file, which spell out each server.
const maxHostServers = 10_000

var errTooManyServers = fmt.Errorf("the fleet has over %d servers, which is the limit for shell and compose; use the format kubernetes", maxHostServers)

// Files gives a row of a configs or results table in every format that can hold it, with the default options.
// The error says, in words for the user, why no file can start it.
func Files(row table.Record) (files []File, err error) {
	for _, format := range Formats() {
		file, err := Write(row, format, Options{})
		if errors.Is(err, errTooManyServers) {
			continue
		}
		if err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	return files, nil
}

// Write gives a row of a configs or results table in one format.
func Write(row table.Record, format Format, options Options) (File, error) {
	p, err := newPlan(row, format, options)
	if err != nil {
		return File{}, err
	}
	var text string
	switch {
	case format == Kubernetes:
		text, err = render(format, p.onKubernetes())
	case p.servers() > maxHostServers:
		return File{}, errTooManyServers
	default:
		text, err = render(format, p.onHosts())
	}
	return File{Name: format.FileName(), Text: text, Needs: p.Needs, Gaps: p.Gaps}, err
}

// plan is a fleet on its way into a file. Its exported fields are for the templates.
type plan struct {
	Options
	Config      string
	Needs, Gaps []string
	// Folders hold weights on each host.
	Folders []string

	format    Format
	candidate fleet.Candidate
	pools     []*pool
}

// pool has all the replicas that are paid for.
type pool struct {
	fleet.Pool
	// Role is replica, prefill or decode.
	Role      string
	arguments fleet.Arguments
	// Nodes is the number of hosts that one replica spans, and NodeGPUs its GPUs on each.
	Nodes, NodeGPUs int
	// hostGPUs is all that a host has.
	hostGPUs int
}

const (
	defaultPort = 8000
	// mostNodeGPUs keeps the ports of a host's replicas in range.
	mostNodeGPUs = 72
)

func newPlan(row table.Record, format Format, options Options) (*plan, error) {
	row = slices.Clone(row)
	if options.Checkpoint != "" {
		row.Set(fleet.CheckpointColumn, table.StringValue(options.Checkpoint))
	}
	if options.DraftCheckpoint != "" {
		row.Set(fleet.DraftCheckpointColumn, table.StringValue(options.DraftCheckpoint))
	}
	c, err := fleet.NewParser(catalog.GPUs()).Parse(row)
	if err != nil {
		return nil, fmt.Errorf("the row is not a config that can be deployed: %w", err)
	}
	if open := c.Open(); open != nil {
		return nil, fmt.Errorf("its autoscale leaves %s to a search: export a row of what `simulate` found", strings.Join(open, " and "))
	}
	if !row.Get(fleet.ModelIDColumn).Valid {
		row.Set(fleet.ModelIDColumn, table.StringValue(c.Model.Repository))
	}
	if err := options.check(row); err != nil {
		return nil, err
	}
	p := &plan{Options: options, Config: c.Name, format: format, candidate: c}
	p.Name, p.Port = cmp.Or(p.Name, nameFor(c.Model.Name)), cmp.Or(p.Port, defaultPort)
	for i, size := range c.Paid() {
		if err := p.addPool(size, fleet.ArgumentsOf(row, i > 0)); err != nil {
			return nil, err
		}
	}
	p.Folders = p.weightFolders(row)
	if _, err := c.Cluster(fleet.ShippedTimer); err != nil {
		p.gapf("The simulator expects that it will not start: %v.", err)
	}
	if c.Split() || p.pools[0].Nodes > 1 {
		p.needf("The study assumed %g GB/s of network for each GPU. That takes RDMA, whose devices and settings differ from site to site and are not in this file.", c.Main.GPU.NetworkGBps)
	}
	return p, nil
}

func (o *Options) check(row table.Record) error {
	if o.GPUsPerNode > mostNodeGPUs {
		return fmt.Errorf("gpus_per_node is %d, and the limit is %d", o.GPUsPerNode, mostNodeGPUs)
	}
	if strings.Contains(o.PrometheusURL, "@") || len(mask.InURLs(o.PrometheusURL)) > 0 {
		return errors.New("prometheus_url holds a credential, which the manifests would show; take it out, and give KEDA a TriggerAuthentication")
	}
	texts := []string{o.Name, o.Image, o.RouterImage, o.PrometheusURL}
	for _, column := range []string{fleet.ModelIDColumn, fleet.CheckpointColumn, fleet.DraftCheckpointColumn} {
		weights := row.Get(column).String()
		if strings.HasPrefix(weights, "~") {
			return fmt.Errorf("%s is %q, and an engine does not expand the ~; give the whole path", column, weights)
		}
		texts = append(texts, weights)
	}
	for _, selector := range []map[string]string{o.NodeSelector, o.DecodeNodeSelector} {
		texts = slices.Concat(texts, slices.Sorted(maps.Keys(selector)), slices.Sorted(maps.Values(selector)))
	}
	for _, text := range texts {
		if escape.Line(text) != text {
			return fmt.Errorf("%q has a line break or another control character", text)
		}
	}
	return nil
}

// nameFor makes a name that Kubernetes and Compose accept, with room for suffixes.
func nameFor(model string) string {
	const longest = 32
	name := regexp.MustCompile(`[^a-z0-9]+`).ReplaceAllString(strings.ToLower(model[strings.LastIndex(model, "/")+1:]), "-")
	name = strings.TrimLeft(name, "-0123456789")
	return cmp.Or(strings.TrimRight(name[:min(len(name), longest)], "-"), "model")
}

func (p *plan) addPool(size fleet.Pool, arguments fleet.Arguments) error {
	added := &pool{Pool: size, Role: "replica", arguments: arguments, hostGPUs: cmp.Or(p.GPUsPerNode, hostGPUs(size.GPU))}
	if p.candidate.Split() {
		added.Role = []string{"prefill", "decode"}[len(p.pools)]
	}
	added.spread(p.candidate.Engine)
	if added.Nodes > 1 && p.candidate.Engine == catalog.TRTLLM {
		return errors.New("a replica spans several hosts, which TensorRT-LLM does only under MPI, and no file here sets that up: " +
			"run the report's command with `srun --mpi=pmix trtllm-llmapi-launch`, one task for each GPU")
	}
	for _, gap := range arguments.Gaps {
		if gap.Lacks != "" {
			gap.Text += " The option " + gap.Lacks + " of export does that."
		}
		p.gapf("%s", gap.Text)
	}
	p.pools = append(p.pools, added)
	return nil
}

// servers counts the engines' processes.
func (p *plan) servers() (count int) {
	for _, pool := range p.pools {
		count += pool.Replicas * pool.Nodes
	}
	return count
}

// hostGPUs counts those under one operating system. A rack that is one NVLink domain has trays of four.
func hostGPUs(gpu *fleet.GPU) int {
	const largestServer, tray = 16, 4
	if gpu.ServerGPUs > largestServer {
		return tray
	}
	return gpu.ServerGPUs
}

// spread finds the fewest hosts that share a replica equally, each with whole groups of its GPUs or an equal part of one.
func (p *pool) spread(engine catalog.Engine) {
	gpus, group := p.TP*p.PP*p.DP, p.TP*p.PP
	if engine != catalog.VLLM {
		group = p.TP * p.DP
	}
	for p.NodeGPUs = min(gpus, p.hostGPUs); ; p.NodeGPUs-- {
		aligned := func(size int) bool { return p.NodeGPUs%size == 0 || size%p.NodeGPUs == 0 }
		if gpus%p.NodeGPUs == 0 && aligned(p.TP) && aligned(group) {
			p.Nodes = gpus / p.NodeGPUs
			return
		}
	}
}

func (p *plan) needf(format string, args ...any) { addOnce(&p.Needs, fmt.Sprintf(format, args...)) }
func (p *plan) gapf(format string, args ...any)  { addOnce(&p.Gaps, fmt.Sprintf(format, args...)) }

func addOnce(list *[]string, text string) {
	if !slices.Contains(*list, text) {
		*list = append(*list, text)
	}
}
