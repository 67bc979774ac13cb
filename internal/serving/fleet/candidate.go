// Package fleet defines the configs table: what its columns mean, their defaults, how a grid
// expands into rows, and the simulated cluster that a row stands for. Start with settings.go.
package fleet

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/studyrunner/studyrunner/internal/serving/catalog"
	"github.com/studyrunner/studyrunner/internal/serving/sim"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// Pool is a number of identical replicas.
type Pool struct {
	GPU *GPU
	// A replica has TP × PP × DP GPUs.
	TP, PP, DP, Replicas int
	ExpertParallel       bool
	// PowerCap is the share of its rated power that each GPU may draw.
	PowerCap float64
}

// GPUs counts those of all its replicas.
func (p Pool) GPUs() int { return p.TP * p.PP * p.DP * p.Replicas }

// Candidate is a row of the configs table, with every default filled in. Two of one Parser are
// equal if they have the same settings, prices and name; [Candidate.ID] compares any two.
type Candidate struct {
	Name  string
	Model *Model
	// Main runs whole requests, or only their prompts if Decode has replicas. Otherwise Decode is zero.
	Main, Decode Pool

	Engine            catalog.Engine
	Quantization      catalog.Format
	KVCacheDtype      string
	SpeculativeMethod catalog.Speculative
	// Speculation is zero without a SpeculativeMethod.
	Speculation                                  sim.Speculation
	Batching                                     sim.Batching
	Router                                       sim.Router
	MaxNumSeqs, MaxNumBatchedTokens, MaxModelLen int
	MemoryUtilization                            float64
	PrefixCache, AsyncScheduling                 bool
	// AdmissionInterval is the number of decode steps between the times that prompts may start.
	AdmissionInterval int
	// KVBlocks and TransferGBps are 0 unless they replace what the hardware implies.
	KVBlocks     int
	TransferGBps float64
	// OffloadGiB is the CPU tier of a replica's prefix cache. OffloadGBps is 0 unless it replaces the GPU's own.
	OffloadGiB, OffloadGBps float64
	Scheduling              Scheduling

	// SpareReplicas are in each pool, beyond its Replicas.
	SpareReplicas int
	Autoscale     Autoscale
}

// Scheduling is the order in which waiting requests start.
type Scheduling string

// The orders, and their column.
const (
	FCFS       Scheduling = "fcfs"
	ByPriority Scheduling = "priority"

	SchedulingColumn = "scheduling_policy"
)

// Paid lists its pools at the most replicas that they are paid for: with their spares, and at the top of any autoscaling.
func (c *Candidate) Paid() []Pool {
	pools := c.Pools()
	if c.Autoscale.Max > 0 {
		pools[0].Replicas = c.Autoscale.Max
	}
	for i := range pools {
		pools[i].Replicas += c.SpareReplicas
	}
	return pools
}

// Split reports whether prefill and decode have separate pools.
func (c *Candidate) Split() bool { return c.Decode.Replicas > 0 }

// Pools lists the one or two that it has.
func (c *Candidate) Pools() []Pool {
	if c.Split() {
		return []Pool{c.Main, c.Decode}
	}
	return []Pool{c.Main}
}

// Family is what candidates that differ only in their names and the sizes of their pools have in common.
func (c Candidate) Family() Candidate {
	c.Name, c.Main.Replicas, c.Decode.Replicas = "", 1, min(c.Decode.Replicas, 1)
	return c
}

// Deployment is the model on one replica of a pool.
func (c *Candidate) Deployment(p Pool) catalog.Deployment {
	d := catalog.Deployment{
		Model: c.Model.Model, GPU: p.GPU.GPU, Engine: c.Engine, TP: p.TP, PP: p.PP, DP: p.DP, ExpertParallel: p.ExpertParallel,
		KVCacheDtype: c.KVCacheDtype, SpeculativeMethod: c.SpeculativeMethod, SpeculativeTokens: c.Speculation.Drafts,
	}
	if c.requantized() {
		d.Quantization = c.Quantization
	}
	return d
}

// requantized reports whether the weights are served in another format than the checkpoint's.
func (c *Candidate) requantized() bool { return c.Quantization != c.Model.quantization }

func (c *Candidate) speculates() bool { return c.SpeculativeMethod != catalog.NoSpeculation }

// wholePromptReserve is for activations. No engine has that policy, so no log says more.
const wholePromptReserve = 1 * catalog.GiB

func (c *Candidate) limits() catalog.Limits {
	l := catalog.Limits{Sequences: c.MaxNumSeqs, Tokens: c.MaxNumBatchedTokens, MemoryShare: c.MemoryUtilization, PrefixCache: c.PrefixCache}
	if c.Batching == sim.WholePrompt {
		l.ReserveBytes = wholePromptReserve
	}
	return l
}

// Memory is how a replica of a pool uses each GPU.
func (c *Candidate) Memory(p Pool) catalog.Memory {
	memory := c.Deployment(p).Memory(c.limits())
	if c.KVBlocks > 0 {
		return memory.WithBlocks(c.KVBlocks)
	}
	return memory
}

// ID is the column config_id: a digest of the settings, and of any model or datasheet that is not built in.
// Names, labels, prices and power ratings change no simulation, and are no part of it.
func (c *Candidate) ID() string { return c.digest(c.settingCells()) }

func (c *Candidate) digest(settings table.Record) string {
	text := make([]byte, 0, 512)
	for _, cell := range settings {
		text = append(text, cell.Name...)
		text = append(text, '=')
		text = cell.Value.AppendJSON(text)
		text = append(text, '\n')
	}
	text = append(text, c.Model.shape...)
	for _, pool := range c.Pools() {
		text = append(text, '\n')
		text = append(text, pool.GPU.datasheet...)
	}
	const idBytes = 8
	digest := sha256.Sum256(text)
	return hex.EncodeToString(digest[:idBytes])
}

// Chosen gives the text of the settings that say which servers these are, whatever the defaults may
// become: the hardware, the sizes, and those of the others that differ from their default.
func (c *Candidate) Chosen() map[string]string {
	chosen := map[string]string{}
	for i := range settings() {
		s := &settings()[i]
		if s.appliesTo(c) && (s.always && s.Role != Serving || !s.isDefault(c)) {
			chosen[s.Column] = s.get(s.scope(c)).String()
		}
	}
	return chosen
}

// describe names a candidate by its hardware, and by those of its other settings that are among the columns.
func (c *Candidate) describe(columns []string) string {
	words := []string{c.Model.Name, c.Main.describe()}
	if c.Split() {
		words = append(words, "+", c.Decode.describe())
	}
	for i := range settings() {
		if s := &settings()[i]; s.Role >= Serving && slices.Contains(columns, s.Column) && s.hasValue(c) {
			words = append(words, s.word+brief(s.get(s.scope(c)).String()))
		}
	}
	return strings.Join(words, " ")
}

// brief stands a digest in for a value of several words, such as a schedule.
func brief(value string) string {
	if !strings.Contains(value, " ") {
		return value
	}
	digest := sha256.Sum256([]byte(value))
	return hex.EncodeToString(digest[:3])
}

func (p Pool) describe() string {
	words := p.GPU.Name
	if p.PowerCap < 1 {
		words += fmt.Sprintf(" cap=%g", p.PowerCap)
	}
	return words + " " + p.Layout() + " x" + strconv.Itoa(p.Replicas)
}

// Layout words a replica's parallelism, as in "tp4 dp2 ep".
func (p Pool) Layout() string {
	words := "tp" + strconv.Itoa(p.TP)
	if p.PP > 1 {
		words += fmt.Sprintf(" pp%d", p.PP)
	}
	if p.DP > 1 {
		words += fmt.Sprintf(" dp%d", p.DP)
	}
	if p.ExpertParallel {
		words += " ep"
	}
	return words
}
