package catalog

import (
	"cmp"
	"math"
)

// GiB is 2^30 bytes.
const GiB = 1 << 30

// blockTokens is the engines' smallest page of KV cache.
const blockTokens = 16

// reserves are what an engine takes on each GPU beside weights and cache.
type reserves struct {
	// runtime is outside PyTorch's allocator, and communication is added to it where GPUs exchange activations.
	runtime, communication float64
	// perLogit is the sampler's peak, for each word of the vocabulary and each sequence.
	perLogit float64
	// perRoutedValue is the experts' workspace, for each value of each token that each active expert takes in.
	perRoutedValue float64
	// graphsPerLayer is for CUDA graphs.
	graphsPerLayer float64
}

// logged are the reserves that vLLM's start-up logs show. docs/models.md gives their error.
var logged = reserves{runtime: 0.25 * GiB, communication: 1.85 * GiB, perLogit: 15.5, perRoutedValue: 6, graphsPerLayer: 16 << 20}

// Memory is how a deployment uses its fullest GPU.
type Memory struct {
	// CacheBytes is 0 when the weights and the engine's reserves leave no room.
	WeightBytes, CacheBytes float64
	// KVTokens is one rank's cache, in tokens of the layers that grow with the context.
	KVTokens int64
	// Each of a request's last Window tokens takes WindowShare of such a token more. Window is 0 if none does.
	Window      int
	WindowShare float64
	// StateTokens is one copy of a sequence's recurrent state, in the same tokens.
	StateTokens int64
	// MatchTokens is the unit that the prefix cache matches in, where that is more than a block; otherwise 0.
	MatchTokens int
	// Sequences is how many states a separate pool of them holds; 0 if there is no such pool.
	Sequences int

	// tokenBytes is one of KVTokens, over all pipeline stages.
	tokenBytes float64
}

// Memory divides a GPU's memory as the engine does.
func (d Deployment) Memory(l Limits) Memory { return d.memory(l, logged) }

func (d *Deployment) memory(l Limits, r reserves) Memory {
	groups := d.groups()
	if draft := d.draft(groups); draft.Layers > 0 {
		groups = append(groups[:len(groups):len(groups)], draft)
	}
	weights, total := d.weightBytes(groups), float64(d.GPU.MemoryGiB*GiB)
	tp, _, dp := d.sizes()
	outside := r.runtime + float64(r.communication*float64(count(tp*dp > 1)))
	var free float64
	switch {
	case l.ReserveBytes > 0:
		free = float64(total*l.MemoryShare) - weights - l.ReserveBytes
	case d.Engine == SGLang: // The share covers weights and cache only, and is of what is free when the server starts.
		free = float64((total-outside)*l.MemoryShare) - weights
	case d.Engine == TRTLLM: // The share is of what a trial step leaves free. Its sampler keeps one copy of the logits.
		r.perLogit = 4
		free = (total - outside - weights - d.stepBytes(l, r)) * l.MemoryShare
	default:
		free = float64(total*l.MemoryShare) - outside - weights - d.stepBytes(l, r)
	}
	memory := d.divideCache(groups, max(0, free), l)
	memory.WeightBytes = weights
	return memory
}

// stageShare is the share of the layers that the fullest pipeline stage has.
func (d *Deployment) stageShare() float64 {
	_, pp, _ := d.sizes()
	layers := d.Model.Layers()
	return float64(roundUp(layers, pp)/pp) / float64(layers)
}

func (d *Deployment) weightBytes(groups []Group) float64 {
	m := d.Model
	tp, pp, dp := d.sizes()
	layers := 0.0
	for i := range groups {
		g := &groups[i]
		for _, x := range g.matrices(m.Hidden) {
			held := x.parameters * d.share(x)
			if experts := g.FeedForward.Experts; x.part == expertPart && d.ExpertParallel {
				held *= float64(roundUp(experts, tp*dp)) / float64(experts)
			}
			layers += float64(held * g.Weights.of(x.part).bytes() * float64(g.Layers))
		}
	}
	embeddings := m.headParameters()
	if pp == 1 {
		embeddings *= float64(m.embeddingCopies())
	}
	return float64(layers*d.stageShare()) + 2*(float64(embeddings)+float64(m.VisionParameters))/float64(tp)
}

// stepBytes is the peak of the largest step, the CUDA graphs and the rotary embedding's table.
// The layers' activations are freed before sampling.
func (d *Deployment) stepBytes(l Limits, r reserves) float64 {
	m := d.Model
	tp, _, _ := d.sizes()
	var width, routed, headDim int
	for i := range m.Groups {
		f := &m.Groups[i].FeedForward
		width, routed = max(width, f.Width), max(routed, f.ActiveExperts*f.routedHidden(m.Hidden))
		headDim = max(headDim, cmp.Or(m.Groups[i].Mixer.RopeDim, m.Groups[i].Mixer.HeadDim))
	}
	rotary := product(2, m.MaxTokens, headDim)
	layers := product(2, l.Tokens, 4*m.Hidden+3*width/tp)
	sampler := float64(r.perLogit * product(min(l.Sequences, l.Tokens), m.Vocabulary))
	graphs := float64(r.graphsPerLayer * float64(m.Layers()) * d.stageShare())
	return max(layers, sampler) + float64(r.perRoutedValue*product(l.Tokens, routed)) + graphs + rotary
}

// SGLang sizes its pools for windowed layers and for recurrent states as these multiples of the main pool.
const (
	sglangWindowTokens = 0.8
	sglangStateBytes   = 0.9
	// sglangCachedStates is how many states a running request may hold when prefixes are cached.
	sglangCachedStates = 3
)

func (d *Deployment) divideCache(groups []Group, bytes float64, l Limits) Memory {
	tp, _, _ := d.sizes()
	c := cacheOf(groups, tp, d.FP8Cache())
	memory := Memory{CacheBytes: bytes}
	// The pool as if it held every layer.
	bytes /= d.stageShare()
	switch {
	case c.growingLayers == 0:
		// Sizes are counted in layers that grow, so one of the windowed layers is taken to.
		c.TokenBytes = c.WindowBytes / float64(c.windowLayers)
		c.WindowBytes -= c.TokenBytes
	case d.Engine == SGLang:
		c.TokenBytes += float64(sglangWindowTokens * c.WindowBytes)
		if c.StateBytes > 0 {
			bytes /= 1 + sglangStateBytes
			states := float64(1 + d.SpeculativeTokens + (sglangCachedStates-1)*count(l.PrefixCache))
			memory.Sequences = max(1, int(bytes*sglangStateBytes/(c.StateBytes*states)))
		}
		c.Sizes = Sizes{TokenBytes: c.TokenBytes}
	case d.Engine != TRTLLM:
		memory.MatchTokens = c.padAsVLLM()
	}
	memory.KVTokens = int64(bytes/c.TokenBytes) / blockTokens * blockTokens
	memory.tokenBytes = c.TokenBytes
	memory.StateTokens = int64(math.Round(c.StateBytes / c.TokenBytes))
	if c.WindowBytes > 0 {
		memory.Window, memory.WindowShare = c.Window, c.WindowBytes/c.TokenBytes
	}
	return memory
}

// padAsVLLM adds what vLLM's hybrid manager wastes. It puts each sort of layer into groups of one size, and grows
// the attention block until it is as large as a layer's state. It returns that block, or 0 without recurrent layers.
func (c *cache) padAsVLLM() (block int) {
	fewest, most := c.growingLayers, c.growingLayers
	for _, layers := range [...]int{c.windowLayers, c.stateLayers} {
		if layers > 0 {
			fewest, most = min(fewest, layers), max(most, layers)
		}
	}
	group := fewest
	if 2*most < 3*fewest {
		group = most
	}
	layerBytes := c.TokenBytes / float64(c.growingLayers)
	c.TokenBytes = layerBytes * float64(roundUp(c.growingLayers, group))
	if c.windowLayers > 0 {
		c.WindowBytes *= float64(roundUp(c.windowLayers, group)) / float64(c.windowLayers)
	}
	if c.stateLayers > 0 {
		block = roundUp(int(math.Ceil(c.StateBytes/float64(c.stateLayers)/layerBytes)), blockTokens)
		c.StateBytes = layerBytes * product(block, roundUp(c.stateLayers, group))
	}
	return block
}

// WithBlocks replaces the size of the cache by a number of 16-token blocks that each span all attention layers.
func (m Memory) WithBlocks(blocks int) Memory {
	tokens := int64(product(blocks, blockTokens) * (1 + m.WindowShare))
	if m.KVTokens > 0 {
		m.CacheBytes *= float64(tokens) / float64(m.KVTokens)
	}
	m.KVTokens = tokens
	return m
}

// Tokens is the size of the cache when every attention layer holds every token, as vLLM logs it for a uniform model.
func (m Memory) Tokens() int64 { return int64(math.Round(float64(m.KVTokens) / (1 + m.WindowShare))) }

// TransferBytes is one copy of a token of Memory.KVTokens, over all layers: what a prefill replica sends for it.
func (d Deployment) TransferBytes() float64 {
	d.TP = 1
	return d.divideCache(d.Model.Groups, 0, Limits{}).tokenBytes
}
