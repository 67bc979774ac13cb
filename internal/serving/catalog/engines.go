package catalog

import "math"

// Engine is an inference server. The empty one is VLLM.
type Engine string

// The engines.
const (
	VLLM   Engine = "vllm"
	SGLang Engine = "sglang"
	TRTLLM Engine = "trtllm"
)

// Engines lists them all.
func Engines() []Engine { return []Engine{VLLM, SGLang, TRTLLM} }

// Limits are the settings of an engine that decide its memory, with the values that its own flags take.
type Limits struct {
	// Sequences and Tokens bound a step.
	Sequences, Tokens int
	// MemoryShare is vLLM's gpu-memory-utilization, SGLang's mem-fraction-static or TensorRT-LLM's free_gpu_memory_fraction.
	MemoryShare float64
	PrefixCache bool
	// ReserveBytes, if above 0, replaces all that an engine takes beside weights and cache.
	ReserveBytes float64
}

// RankLimits gives the limits of one data-parallel rank. Only SGLang's flags are totals over all ranks.
func (d Deployment) RankLimits(l Limits) Limits {
	if _, _, dp := d.sizes(); d.Engine == SGLang {
		l.Sequences, l.Tokens = max(1, l.Sequences/dp), max(1, l.Tokens/dp)
	}
	return l
}

// DefaultTokens is the token budget of a step that the engine's server chooses on this GPU.
func (d Deployment) DefaultTokens() int {
	memory := d.GPU.MemoryGiB
	switch {
	case d.Engine == SGLang && memory >= 160:
		return 16384
	case d.Engine == SGLang && memory >= 60, d.Engine == TRTLLM:
		return 8192
	case d.Engine == SGLang && memory >= 35:
		return 4096
	case d.Engine != SGLang && d.GPU.largeForVLLM():
		return 8192
	}
	return 2048
}

// DefaultSequences is the most requests that the engine's server runs at once on this GPU.
// SGLang chooses between 2,048 and 4,096 by the size of its cache; this is the lower.
func (d Deployment) DefaultSequences() int {
	switch {
	case d.Engine == SGLang && d.SpeculativeTokens > 0:
		return 48
	case d.Engine == SGLang, d.Engine == TRTLLM:
		return 2048
	case d.GPU.largeForVLLM():
		return 1024
	}
	return 256
}

// largeForVLLM says that vLLM raises its batch limits: from 70 GiB, but not on an A100.
func (g *GPU) largeForVLLM() bool { return g.MemoryGiB >= 70 && g.Generation != Ampere }

// DefaultMemoryShare is the engine's own choice, for this token budget.
func (d Deployment) DefaultMemoryShare(tokens int) float64 {
	switch d.Engine {
	case SGLang:
		return d.staticFraction(tokens)
	case TRTLLM:
		return 0.9
	}
	return 0.92
}

// staticFraction follows SGLang, which sets memory aside for activations, graphs and parallelism.
func (d *Deployment) staticFraction(tokens int) float64 {
	_, _, dp := d.sizes()
	// For a much larger chunk SGLang's rule leaves no cache, and those who use one choose the fraction themselves.
	const largestChunk = 32768
	memoryMiB := float64(d.GPU.MemoryGiB * 1024)
	large := memoryMiB > 60*1024
	graphBatch := 32
	if large {
		graphBatch = 256
	}
	if d.GPUs() >= 4 {
		graphBatch = max(160, 2*graphBatch)
	}
	reservedMiB := 512 + 3*min(max(tokens/dp, 2048), largestChunk)/2 + 2*graphBatch + 128*d.GPUs()
	if dp > 1 {
		reservedMiB += 3 * graphBatch * min(dp, 8)
	}
	if large {
		reservedMiB = max(reservedMiB, 10*1024)
	}
	return max(0.01, math.Round(1000*(1-float64(reservedMiB)/memoryMiB))/1000)
}

// AcceptanceLength is the mean number of tokens that a step with this many drafts yields, by default.
//
// MTP's figures are DeepSeek-V4-Pro's, the lowest of three models that SemiAnalysis's InferenceX publishes. EAGLE3's
// rise to 2.26 at three drafts, the lowest of three in vLLM's tests on MT-Bench. Neither is extrapolated. N-gram
// drafting has none, so 0, as its yield is a property of the text.
func AcceptanceLength(method Speculative, drafts int) float64 {
	var lengths []float64
	switch method {
	case MTP:
		lengths = []float64{1, 1.79, 2.27, 2.49, 2.52, 2.55}
	case EAGLE3:
		lengths = []float64{1, 1.62, 2.01, 2.26}
	default:
		return 0
	}
	return lengths[min(drafts, len(lengths)-1)]
}
