package fleet

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/internal/serving/catalog"
	"github.com/studyrunner/studyrunner/internal/serving/sim"
	"github.com/studyrunner/studyrunner/internal/serving/timing"
)

// Timer gives the timing model of a deployment, and caveats if no measurement backs it.
type Timer func(catalog.Deployment) (timing.Model, []results.Caveat, error)

// Scaled returns a timer whose steps take longer by these factors.
func (t Timer) Scaled(prefillBy, decodeBy float64) Timer {
	return func(d catalog.Deployment) (timing.Model, []results.Caveat, error) {
		model, caveats, err := t(d)
		return timing.Scaled{Model: model, PrefillBy: prefillBy, DecodeBy: decodeBy}, caveats, err
	}
}

// ShippedTimer uses the datasheet model with the built-in coefficients.
func ShippedTimer(d catalog.Deployment) (timing.Model, []results.Caveat, error) {
	return timing.BuiltIn().Time(d)
}

// TableTimer uses the built-in table of measurements.
func TableTimer(d catalog.Deployment) (timing.Model, []results.Caveat, error) {
	measured, err := timing.FindTable(d)
	return measured, nil, err
}

// ReferenceTimer reads that table as SplitwiseSim does.
func ReferenceTimer(d catalog.Deployment) (timing.Model, []results.Caveat, error) {
	measured, err := timing.FindTable(d)
	return timing.Reference{Table: measured}, nil, err
}

// Cluster is a candidate that is ready to simulate.
type Cluster struct {
	sim.Config
	// Caveats say what in its predictions rests on no measurement.
	Caveats []results.Caveat
}

// nicGBps is the network of a GPU whose own is not known, and of Splitwise's servers: 200 Gbit/s.
const nicGBps = 25

// untimed is the candidate's simulation without its timing models and its transfer.
func (c *Candidate) untimed() sim.Config {
	limits := c.Deployment(c.Main).RankLimits(c.limits())
	config := sim.Config{
		Router: c.Router, Batching: c.Batching, MaxNumSeqs: limits.Sequences, MaxNumBatchedTokens: limits.Tokens, MaxModelLen: c.MaxModelLen,
		PrefixCache: c.PrefixCache, AsyncScheduling: c.AsyncScheduling && c.Batching != sim.WholePrompt, Speculation: c.Speculation,
		AdmitEvery: c.AdmissionInterval,
	}
	if c.Batching != sim.WholePrompt {
		config.Batching = sim.Batching(c.Engine)
	}
	pools := [...]*sim.Pool{&config.Main, &config.Decode}
	for i, p := range c.Pools() {
		memory := c.Memory(p)
		*pools[i] = sim.Pool{
			Replicas: p.Replicas, Ranks: p.DP, Stages: p.PP, KVTokens: memory.KVTokens,
			Window: int64(memory.Window), WindowShare: memory.WindowShare, StateTokens: memory.StateTokens,
		}
		config.MatchTokens = max(config.MatchTokens, int64(memory.MatchTokens))
		// The last pool is the one that decodes, so the limit on sequences is its own.
		config.MaxNumSeqs = c.Deployment(p).RankLimits(c.limits()).Sequences
		if memory.Sequences > 0 {
			config.MaxNumSeqs = min(config.MaxNumSeqs, memory.Sequences)
		}
	}
	return config
}

// Cluster builds the candidate's simulation. The error says why the candidate cannot run.
func (c *Candidate) Cluster(timer Timer) (Cluster, error) {
	if c.Batching == sim.WholePrompt && c.Engine != catalog.VLLM {
		return Cluster{}, fmt.Errorf("whole_prompt batching replaces the engine's own, so it cannot go with engine %s", c.Engine)
	}
	autoscale, err := c.autoscaler()
	if err != nil {
		return Cluster{}, err
	}
	cluster := Cluster{Config: c.untimed()}
	cluster.Autoscale, cluster.ByPriority, cluster.Main.Offload = autoscale, c.Scheduling == ByPriority, c.offload()
	pools := [...]*sim.Pool{&cluster.Main, &cluster.Decode}
	for i, p := range c.Pools() {
		if err := c.timePool(p, timer, pools[i], &cluster); err != nil {
			return Cluster{}, err
		}
	}
	if c.Split() {
		perToken := timing.Seconds(c.Deployment(c.Main).TransferBytes() / (c.transferGBps() * 1e9))
		cluster.Transfer = sim.Transfer{PerToken: perToken, Layers: c.Model.Layers(), Pull: c.Batching != sim.WholePrompt}
	}
	if c.Batching != sim.WholePrompt && c.MaxModelLen > c.Model.MaxTokens {
		return Cluster{}, fmt.Errorf("max_model_len (%d) is above the model's context length (%d)", c.MaxModelLen, c.Model.MaxTokens)
	}
	if c.requantized() && !c.quantizesAtStart() {
		cluster.doubt(results.Caveatf(results.Approximated, "quantization %s needs a checkpoint in that format, which is sized as such checkpoints usually are", c.Quantization))
	}
	return cluster, cluster.Check()
}

// quantizesAtStart reports whether the engine can make the weights' format from the checkpoint's as it loads them.
func (c *Candidate) quantizesAtStart() bool {
	return c.Quantization == catalog.FP8 && c.Model.quantization == catalog.None
}

// offload is the CPU tier of the main pool. Each GPU brings back its own part of a token.
func (c *Candidate) offload() sim.Offload {
	if c.OffloadGiB == 0 {
		return sim.Offload{}
	}
	memory := c.Memory(c.Main)
	if memory.KVTokens == 0 {
		return sim.Offload{}
	}
	tokenBytes := memory.CacheBytes / float64(memory.KVTokens)
	return sim.Offload{
		Tokens:   int64(c.OffloadGiB * catalog.GiB / (tokenBytes * float64(c.Main.TP*c.Main.PP))),
		PerToken: timing.Seconds(tokenBytes / (cmp.Or(c.OffloadGBps, pcieGBps(c.Main.GPU.Generation)) * 1e9)),
	}
}

// pcieGBps is about four fifths of the 16 lanes that a GPU of that generation has.
func pcieGBps(g catalog.Generation) float64 {
	switch g {
	case catalog.Turing:
		return 12
	case catalog.Ampere, catalog.Ada, "":
		return 25
	}
	return 50
}

// transferGBps is the bandwidth between the GPUs that hold one request in each pool.
func (c *Candidate) transferGBps() float64 {
	network := func(p Pool) float64 {
		if c.Batching == sim.WholePrompt {
			return float64(nicGBps * p.TP * p.PP)
		}
		return p.GPU.NetworkGBps * float64(p.TP*p.PP)
	}
	return cmp.Or(c.TransferGBps, min(network(c.Main), network(c.Decode)))
}

func (c *Cluster) doubt(caveats ...results.Caveat) {
	c.Caveats = results.WithCaveats(c.Caveats, caveats...)
}

// measuredPowerCap is the only cap whose effect has a published figure.
const measuredPowerCap = 0.7

// timePool gives a pool its timing model, or says why its replicas would not start.
func (c *Candidate) timePool(p Pool, timer Timer, pool *sim.Pool, cluster *Cluster) error {
	d := c.Deployment(p)
	if err := d.Check(); err != nil {
		return err
	}
	memory := d.Memory(c.limits())
	// A cache size from a server's log shows that it starts, whatever the estimate of its reserves.
	logged := c.KVBlocks > 0 && memory.WeightBytes < p.GPU.MemoryGiB*catalog.GiB*c.MemoryUtilization
	if memory.KVTokens < sim.BlockTokens && !logged {
		return fmt.Errorf("the weights do not fit: they take %.1f GiB on each %s with %s, which with the engine's own needs leaves no KV cache in %.1f GiB at gpu_memory_utilization %g",
			memory.WeightBytes/catalog.GiB, p.GPU.Name, p.Layout(), p.GPU.MemoryGiB, c.MemoryUtilization)
	}
	model, caveats, err := timer(d)
	if err != nil {
		return err
	}
	cluster.doubt(caveats...)
	if p.PowerCap < 1 && p.PowerCap != measuredPowerCap {
		cluster.doubt(results.Caveatf(results.Unmeasured, "no measurement backs a power cap of %g", p.PowerCap))
	}
	model = timing.Pipelined(model, p.PP, cluster.MaxNumBatchedTokens)
	pool.KeyLimit, pool.Timing = int64(d.Work().Window), timing.PowerCapped(model, p.PowerCap)
	return nil
}

// ReferenceCluster builds the simulation that SplitwiseSim would run, faults included. Beside those of
// sim.Config.Reference and timing.Reference, it sizes the KV cache as if no model had grouped-query
// attention, and sends it only once prefill has ended.
func (c *Candidate) ReferenceCluster() (Cluster, error) {
	const serverBytes, linkBytesPerSecond = 640 * catalog.GiB, 200 * catalog.GiB
	if c.Batching != sim.WholePrompt {
		return Cluster{}, errors.New("reference needs whole_prompt batching")
	}
	cluster, err := c.Cluster(ReferenceTimer)
	if err != nil {
		return Cluster{}, err
	}
	weightBytes := map[string]int64{"llama-2-70b": 135e9, "bloom-176b": 329e9}[c.Model.Name]
	tokenBytes := int64(4 * c.Model.Layers() * c.Model.Hidden)
	if c.KVBlocks == 0 {
		tokens := (serverBytes - weightBytes) / tokenBytes
		cluster.Main.KVTokens, cluster.Decode.KVTokens = tokens, tokens
	}
	cluster.Transfer = sim.Transfer{PerToken: timing.Seconds(float64(tokenBytes) / cmp.Or(c.TransferGBps*1e9, linkBytesPerSecond)), Layers: 1}
	cluster.Reference = true
	cluster.doubt(results.Caveatf(results.Approximated, "simulated with SplitwiseSim's faults, which undersize clusters"))
	return cluster, cluster.Check()
}
