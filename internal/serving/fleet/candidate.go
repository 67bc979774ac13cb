// Package fleet defines the configs table: what its columns mean, their defaults, how a grid
// expands into rows, and the simulated cluster that a row stands for. Start with candidate.go.
package fleet

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/studyrunner/studyrunner/internal/serving/catalog"
	"github.com/studyrunner/studyrunner/internal/serving/sim"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// Pool is a number of identical replicas.
type Pool struct {
	GPU          catalog.GPU
	TP, Replicas int
	// PowerCap is the share of its rated power that each GPU may draw.
	PowerCap float64
}

// Behaviour is the pool without its price and power rating, which change no simulation.
func (p Pool) Behaviour() Pool {
	p.GPU.PricePerHour, p.GPU.PowerW = 0, 0
	return p
}

// Candidate is a row of the configs table, with every default filled in.
type Candidate struct {
	Name  string
	Model catalog.Model
	// Main runs whole requests, or only their prompts if Decode has replicas. Otherwise Decode is zero.
	Main, Decode Pool

	Batching                                     sim.Batching
	Router                                       sim.Router
	MaxNumSeqs, MaxNumBatchedTokens, MaxModelLen int
	MemoryUtilization                            float64
	PrefixCache, AsyncScheduling                 bool
	FP8Weights, FP8KV                            bool
	// KVBlocks and TransferGBps are 0 unless they replace what the hardware implies.
	KVBlocks     int
	TransferGBps float64
}

// Split reports whether prefill and decode have separate pools.
func (c Candidate) Split() bool { return c.Decode.Replicas > 0 }

// Behaviour is the candidate without what changes no simulation.
func (c Candidate) Behaviour() Candidate {
	c.Name, c.Main, c.Decode = "", c.Main.Behaviour(), c.Decode.Behaviour()
	return c
}

// Family is what candidates that differ only in the sizes of their pools have in common.
func (c Candidate) Family() Candidate {
	c = c.Behaviour()
	c.Main.Replicas, c.Decode.Replicas = 1, min(c.Decode.Replicas, 1)
	return c
}

// Deployment is the model on one replica of a pool.
func (c Candidate) Deployment(p Pool) catalog.Deployment {
	return catalog.Deployment{Model: c.Model, GPU: p.GPU, TP: p.TP, FP8Weights: c.FP8Weights, FP8KV: c.FP8KV}
}

// Parser reads rows of a configs table. It is not safe for concurrent use.
type Parser struct {
	gpus []catalog.GPU
	// models is keyed by the text of a model or model_spec cell.
	models map[string]catalog.Model
}

// NewParser returns a parser that knows these GPUs, such as catalog.GPUs(), and the built-in models.
func NewParser(gpus []catalog.GPU) *Parser {
	return &Parser{gpus: gpus, models: map[string]catalog.Model{}}
}

// AddModel makes a model cell with this text mean m.
func (p *Parser) AddModel(text string, m catalog.Model) { p.models[text] = m }

// Parse reads one row. Only model and gpu are required, and unknown columns are ignored. A row
// that parses may still be unable to run: Cluster says why.
func (p *Parser) Parse(row table.Record) (Candidate, error) {
	cells := cells{row: row}
	model, err := p.model(&cells)
	if err != nil {
		return Candidate{}, err
	}
	c := Candidate{Model: model, Name: row.Get("config").String()}
	c.Main, err = p.pool(&cells, "", Pool{TP: 1})
	if err != nil {
		return Candidate{}, err
	}
	if slices.ContainsFunc([]string{"decode_gpu", "decode_tp", "decode_replicas", "decode_power_cap"}, cells.has) {
		c.Decode, err = p.pool(&cells, "decode_", c.Main)
		if err != nil {
			return Candidate{}, err
		}
	}

	c.Batching = sim.Batching(cells.choice("batching", string(sim.VLLM), string(sim.WholePrompt)))
	vllm, router, sequences := c.Batching == sim.VLLM, sim.RoundRobin, 256
	if !vllm {
		router, sequences = sim.TokenJSQ, 512
		if c.Split() {
			router = sim.MixedPool
		}
	}
	c.Router = sim.Router(cells.text("router", string(router)))
	c.MaxNumSeqs = cells.whole("max_num_seqs", sequences, 1, sim.MaxSequences)
	c.MaxNumBatchedTokens = cells.whole("max_num_batched_tokens", max(2048, c.MaxNumSeqs), 1, sim.MaxTokens)
	c.MemoryUtilization = cells.number("gpu_memory_utilization", 0.9, 0.01, 1)
	c.PrefixCache = cells.flag("prefix_cache", vllm)
	c.AsyncScheduling = cells.flag("async_scheduling", true) && vllm
	c.FP8Weights = cells.choice("quantization", "none", "fp8") == "fp8" || model.FP8
	c.FP8KV = cells.choice("kv_cache_dtype", "auto", "fp8") == "fp8"
	c.KVBlocks = cells.whole("kv_blocks", 0, 1, math.MaxInt32)
	c.TransferGBps = cells.number("kv_transfer_gb_per_s", 0, 0.001, 1e9)
	c.MaxModelLen = cells.whole("max_model_len", c.longestRequest(), 1, sim.MaxTokens)
	c.Name = cmp.Or(c.Name, c.describe(row))
	return c, cmp.Or(cells.err, c.Router.Check())
}

// longestRequest is the model's context length, or as much of it as the KV cache holds: vLLM does
// not start with a max_model_len that it has no room for.
func (c Candidate) longestRequest() int {
	tokens := c.kvTokens(c.Main)
	if c.Split() {
		tokens = min(tokens, c.kvTokens(c.Decode))
	}
	if tokens >= int64(c.Model.MaxTokens) || tokens < sim.BlockTokens {
		return c.Model.MaxTokens
	}
	if tokens > 1024 {
		return int(tokens / 1024 * 1024)
	}
	return int(tokens / sim.BlockTokens * sim.BlockTokens)
}

func (p *Parser) model(cells *cells) (catalog.Model, error) {
	spec := cells.text("model_spec", "")
	key := cmp.Or(spec, cells.text("model", ""))
	m, known := p.models[key]
	var err error
	switch {
	case known:
		return m, nil
	case key == "":
		return m, cmp.Or(cells.err, errors.New("model is missing"))
	case spec == "":
		m, err = catalog.FindModel(key)
	default:
		if err = cmp.Or(json.Unmarshal([]byte(spec), &m), m.Check()); err != nil {
			err = fmt.Errorf("model_spec: %w", err)
		}
	}
	if err == nil {
		p.models[key] = m
	}
	return m, err
}

// pool reads the columns with this prefix. like gives the GPU and TP that they leave out.
func (p *Parser) pool(cells *cells, prefix string, like Pool) (Pool, error) {
	fewest := 1
	if prefix != "" {
		fewest = 0
	}
	pool := Pool{
		GPU:      like.GPU,
		TP:       cells.whole(prefix+"tp", like.TP, 1, 1024),
		Replicas: cells.whole(prefix+"replicas", 1, fewest, sim.MaxReplicas),
		PowerCap: cells.number(prefix+"power_cap", 1, 0.5, 1),
	}
	var err error
	switch name, spec := cells.text(prefix+"gpu", ""), cells.text(prefix+"gpu_spec", ""); {
	case pool.Replicas == 0:
		return Pool{}, nil
	case spec != "":
		pool.GPU = catalog.GPU{}
		if err = cmp.Or(json.Unmarshal([]byte(spec), &pool.GPU), CheckGPU(pool.GPU)); err != nil {
			err = fmt.Errorf("%sgpu_spec: %w", prefix, err)
		}
	case name != "":
		pool.GPU, err = catalog.FindGPU(p.gpus, name)
	case prefix == "":
		err = cmp.Or(cells.err, errors.New("gpu is missing"))
	}
	return pool, err
}

// CheckGPU reports a datasheet that lacks a figure that every simulation needs.
func CheckGPU(g catalog.GPU) error {
	if min(g.MemoryGiB, g.BandwidthTBps, g.TFLOPS, g.LinkGBps) < 0.001 {
		return fmt.Errorf("GPU %q needs memory_gib, bandwidth_tb_per_s, tflops and link_gb_per_s", g.Name)
	}
	return nil
}
