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

// nicGBps is the network bandwidth that each GPU is taken to have: 200 Gbit/s.
const nicGBps = 25

// Cluster builds the candidate's simulation. The error says why the candidate cannot run.
func (c *Candidate) Cluster(timer Timer) (Cluster, error) {
	cluster := Cluster{Config: sim.Config{
		Router: c.Router, Batching: c.Batching, MaxNumSeqs: c.MaxNumSeqs, MaxNumBatchedTokens: c.MaxNumBatchedTokens,
		MaxModelLen: c.MaxModelLen, PrefixCache: c.PrefixCache, AsyncScheduling: c.AsyncScheduling && c.Batching == sim.VLLM,
	}}
	var err error
	cluster.Main, err = c.simulatedPool(c.Main, timer, &cluster)
	if err != nil {
		return Cluster{}, err
	}
	if c.Split() {
		cluster.Decode, err = c.simulatedPool(c.Decode, timer, &cluster)
		if err != nil {
			return Cluster{}, err
		}
		bytes := c.Deployment(Pool{GPU: c.Main.GPU, TP: 1}).KVBytesPerToken()
		rate := cmp.Or(c.TransferGBps, float64(nicGBps*min(c.Main.TP, c.Decode.TP))) * 1e9
		cluster.Transfer = sim.Transfer{PerToken: timing.Seconds(bytes / rate), Layers: c.Model.Layers}
	}
	if c.Batching == sim.VLLM && c.MaxModelLen > c.Model.MaxTokens {
		return Cluster{}, fmt.Errorf("max_model_len (%d) is above the model's context length (%d)", c.MaxModelLen, c.Model.MaxTokens)
	}
	if window := c.Model.SlidingWindow; window > 0 && window < c.MaxModelLen {
		cluster.doubt(results.Caveatf(results.Approximated, "its sliding window is simulated as full attention, which overstates the cost of requests above %d tokens", window))
	}
	return cluster, cluster.Check()
}

func (c *Cluster) doubt(caveats ...results.Caveat) {
	c.Caveats = results.WithCaveats(c.Caveats, caveats...)
}

func (c *Candidate) kvTokens(p Pool) int64 {
	if c.KVBlocks > 0 {
		return int64(c.KVBlocks) * sim.BlockTokens
	}
	return c.Deployment(p).KVTokens(c.MemoryUtilization)
}

// serverGPUs is how many GPUs share the link that a datasheet describes.
const serverGPUs = 8

// measuredPowerCap is the only cap whose effect has a published figure.
const measuredPowerCap = 0.7

func (c *Candidate) simulatedPool(p Pool, timer Timer, cluster *Cluster) (sim.Pool, error) {
	d, m := c.Deployment(p), c.Model
	if m.Heads%p.TP != 0 || m.KVHeads%p.TP != 0 && p.TP%m.KVHeads != 0 {
		return sim.Pool{}, fmt.Errorf("tp %d does not divide the model's %d heads and %d KV heads evenly", p.TP, m.Heads, m.KVHeads)
	}
	if d.KVTokens(c.MemoryUtilization) < sim.BlockTokens {
		return sim.Pool{}, fmt.Errorf("the weights do not fit: they take %.1f GiB on each %s with tp %d, which leaves no KV cache in the %.1f GiB allowed",
			d.WeightBytes()/catalog.GiB, p.GPU.Name, p.TP, p.GPU.MemoryGiB*c.MemoryUtilization)
	}
	model, caveats, err := timer(d)
	if err != nil {
		return sim.Pool{}, err
	}
	cluster.doubt(caveats...)
	if p.TP > serverGPUs {
		cluster.doubt(results.Caveatf(results.Approximated, "tp %d is simulated as one server, but above %d GPUs it usually crosses a far slower network", p.TP, serverGPUs))
	}
	if p.PowerCap < 1 && p.PowerCap != measuredPowerCap {
		cluster.doubt(results.Caveatf(results.Unmeasured, "no measurement backs a power cap of %g", p.PowerCap))
	}
	return sim.Pool{Replicas: p.Replicas, KVTokens: c.kvTokens(p), Timing: timing.PowerCapped(model, p.PowerCap)}, nil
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
	tokenBytes := int64(4 * c.Model.Layers * c.Model.Hidden)
	if c.KVBlocks == 0 {
		tokens := (serverBytes - weightBytes) / tokenBytes
		cluster.Main.KVTokens, cluster.Decode.KVTokens = tokens, tokens
	}
	cluster.Transfer = sim.Transfer{PerToken: timing.Seconds(float64(tokenBytes) / cmp.Or(c.TransferGBps*1e9, linkBytesPerSecond)), Layers: 1}
	cluster.Reference = true
	cluster.doubt(results.Caveatf(results.Approximated, "simulated with SplitwiseSim's faults, which undersize clusters"))
	return cluster, cluster.Check()
}
