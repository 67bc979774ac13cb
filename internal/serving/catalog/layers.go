package catalog

// MixerKind is how a layer combines a token with those before it.
type MixerKind string

// The kinds of mixer. A layer without one has the empty kind.
const (
	// Attention is multi-head or grouped-query attention, over the whole context or a window.
	Attention MixerKind = "attention"
	// Latent is multi-head latent attention (MLA). With TopK it is sparse.
	Latent MixerKind = "latent"
	// Compressed is DeepSeek V4's: a short window, and one entry for every Ratio tokens before it.
	Compressed MixerKind = "compressed"
	// DeltaNet is gated DeltaNet, or Kimi's variant of it.
	DeltaNet MixerKind = "delta_net"
	// Mamba2 is a state-space layer.
	Mamba2 MixerKind = "mamba2"
)

// Mixer gives the sizes of an attention or recurrent block.
type Mixer struct {
	Kind  MixerKind `json:"kind"`
	Heads int       `json:"heads"`
	// KVHeads is 1 where all heads share a latent. In a recurrent block it counts key heads, or Mamba's groups.
	KVHeads int `json:"kv_heads"`
	// HeadDim leaves out RopeDim in latent attention.
	HeadDim int `json:"head_dim"`
	// Gated adds a full-width projection that gates the output.
	Gated bool `json:"gated,omitempty"`
	// KeysAreValues drops the value projection. Engines still cache both.
	KeysAreValues bool `json:"keys_are_values,omitempty"`

	// Window is 0 when attention sees the whole context. A Chunked window restarts at each multiple of its length.
	Window  int  `json:"window,omitempty"`
	Chunked bool `json:"chunked,omitempty"`

	QueryRank int `json:"query_rank,omitempty"`
	KVRank    int `json:"kv_rank,omitempty"`
	RopeDim   int `json:"rope_dim,omitempty"`
	ValueDim  int `json:"value_dim,omitempty"`

	// TopK is how many entries sparse attention reads. A layer without IndexHeads reuses an earlier layer's choice.
	TopK       int `json:"top_k,omitempty"`
	IndexHeads int `json:"index_heads,omitempty"`
	IndexDim   int `json:"index_dim,omitempty"`

	// Ratio is the tokens in a compressed entry; 0 keeps only the window.
	Ratio        int `json:"ratio,omitempty"`
	OutputRank   int `json:"output_rank,omitempty"`
	OutputGroups int `json:"output_groups,omitempty"`

	StateDim int `json:"state_dim,omitempty"`
	Kernel   int `json:"kernel,omitempty"`
	// FP32State keeps recurrent values in four bytes, not two.
	FP32State bool `json:"fp32_state,omitempty"`
}

// FeedForward gives the sizes of an MLP, of routed experts, or of both.
type FeedForward struct {
	// Width is that of the MLP which every token passes: beside routed experts, the shared ones.
	Width         int `json:"width,omitempty"`
	Experts       int `json:"experts,omitempty"`
	ActiveExperts int `json:"active_experts,omitempty"`
	ExpertWidth   int `json:"expert_width,omitempty"`
	// Latent replaces the hidden size inside routed experts.
	Latent int `json:"latent,omitempty"`
	// Ungated blocks have two matrices, not three.
	Ungated bool `json:"ungated,omitempty"`
}

// part is a set of a layer's matrices that has one Precision.
type part uint8

const (
	mixerPart part = iota
	mlpPart
	expertPart
	routerPart
)

// matrix is one module of a layer. Norms, biases and convolutions are too small to count.
type matrix struct {
	part part
	// name is the module's name within its block, as quantisation configs spell it.
	name       string
	parameters float64
	// pieces is the most GPUs that can divide it; beyond that they hold copies.
	pieces int
}

// anyPieces marks a matrix that every tensor parallelism divides.
const anyPieces = MaxSize

func product(sizes ...int) float64 {
	result := 1.0
	for _, size := range sizes {
		result = float64(result * float64(size))
	}
	return result
}

func (g *Group) matrices(hidden int) []matrix {
	return g.FeedForward.appendMatrices(g.Mixer.matrices(hidden), hidden)
}

// activeShare is the share of a matrix that one token uses.
func (g *Group) activeShare(x matrix) float64 {
	if x.part == expertPart {
		return float64(g.FeedForward.ActiveExperts) / float64(g.FeedForward.Experts)
	}
	return 1
}

func (x *Mixer) recurrent() bool { return x.Kind == DeltaNet || x.Kind == Mamba2 }

func (x *Mixer) matrices(d int) []matrix {
	const mostInALayer = 16
	list := make([]matrix, 0, mostInALayer)
	add := func(name string, pieces int, sizes ...int) {
		list = append(list, matrix{mixerPart, name, product(sizes...), pieces})
	}
	width := x.Heads * x.HeadDim
	switch x.Kind {
	case Attention:
		add("q_proj", anyPieces, d, width, 1+count(x.Gated))
		add("k_proj", x.KVHeads, d, x.KVHeads, x.HeadDim)
		add("v_proj", x.KVHeads, d, x.KVHeads, x.HeadDim, count(!x.KeysAreValues))
		add("o_proj", anyPieces, width, d)
	case Latent:
		if x.QueryRank > 0 {
			add("q_a_proj", 1, d, x.QueryRank)
			add("q_b_proj", anyPieces, x.QueryRank, x.Heads, x.HeadDim+x.RopeDim)
		} else {
			add("q_proj", anyPieces, d, x.Heads, x.HeadDim+x.RopeDim)
		}
		add("kv_a_proj_with_mqa", 1, d, x.KVRank+x.RopeDim)
		add("kv_b_proj", anyPieces, x.KVRank, x.Heads, x.HeadDim+x.ValueDim)
		add("g_proj", anyPieces, d, x.Heads, x.ValueDim, count(x.Gated))
		add("o_proj", anyPieces, x.Heads, x.ValueDim, d)
	case Compressed:
		add("wq_a", 1, d, x.QueryRank+x.HeadDim)
		add("wq_b", anyPieces, x.QueryRank, width)
		add("wo_a", anyPieces, width, x.OutputRank)
		add("wo_b", anyPieces, x.OutputGroups, x.OutputRank, d)
		// Entries that an indexer chooses among overlap, which doubles their compressor.
		add("compressor", 1, 2, d, x.HeadDim+x.IndexDim, count(x.Ratio > 0)+count(x.IndexHeads > 0))
	case DeltaNet:
		add("in_proj_qkv", anyPieces, d, 2*x.KVHeads*x.StateDim+width*(1+count(x.Gated))+2*x.Heads)
		add("out_proj", anyPieces, width, d)
	case Mamba2:
		add("in_proj", anyPieces, d, 2*x.KVHeads*x.StateDim+2*width+x.Heads)
		add("out_proj", anyPieces, width, d)
	}
	if x.IndexHeads > 0 {
		add("indexer.wq_b", 1, x.QueryRank, x.IndexHeads, x.IndexDim)
		add("indexer.wk", 1, d, x.IndexDim+x.IndexHeads)
	}
	return list
}

func (f *FeedForward) appendMatrices(list []matrix, d int) []matrix {
	block := func(p part, parameters float64) {
		list = append(list, matrix{p, "up_proj", parameters, anyPieces}, matrix{p, "down_proj", parameters, anyPieces})
		if !f.Ungated {
			list = append(list, matrix{p, "gate_proj", parameters, anyPieces})
		}
	}
	if f.Width > 0 {
		block(mlpPart, product(d, f.Width))
	}
	if f.Experts > 0 {
		block(expertPart, product(f.Experts, f.routedHidden(d), f.ExpertWidth))
		list = append(list, matrix{routerPart, "gate", product(d, f.Experts+2*f.Latent), 1})
	}
	return list
}

// routedHidden is the width of a token as routed experts see it.
func (f *FeedForward) routedHidden(hidden int) int {
	if f.Latent > 0 {
		return f.Latent
	}
	return hidden
}

func count(b bool) int {
	if b {
		return 1
	}
	return 0
}

// Engines store sparse attention's FP8 entries with their scales, and keep the rotary part in 16 bits.
const (
	scaleBytes  = 4
	scaleValues = 128
)

// entryBytes is one cached entry of one attention layer on one GPU.
func (x *Mixer) entryBytes(tp int, fp8 bool) float64 {
	valueBytes := 2 - count(fp8)
	switch {
	case x.Kind == Attention:
		return product(2, valueBytes, x.HeadDim, max(1, x.KVHeads/tp))
	case x.Kind == Latent && fp8 && x.TopK > 0:
		return float64(x.KVRank + x.KVRank/scaleValues*scaleBytes + 2*x.RopeDim)
	case x.Kind == Latent:
		return product(valueBytes, x.KVRank+x.RopeDim)
	case x.Kind == Compressed && fp8:
		return float64(x.HeadDim + x.RopeDim + 2*scaleBytes)
	case x.Kind == Compressed:
		return product(2, x.HeadDim)
	}
	return 0
}

// indexBytes is an indexer's key, which is always FP8.
func (x *Mixer) indexBytes() float64 {
	return product(count(x.IndexHeads > 0), x.IndexDim+scaleBytes)
}

// entriesPerToken is how fast a layer's cache grows with the context.
func (x *Mixer) entriesPerToken() float64 {
	if x.Ratio > 0 {
		return 1 / float64(x.Ratio)
	}
	return float64(count(x.Window == 0 && x.Kind != "" && !x.recurrent()))
}

func (x *Mixer) recurrentValues() float64 { return product(x.Heads, x.HeadDim, x.StateDim) }

// stateBytes is a sequence's state in one recurrent layer: its convolution's inputs and its recurrent values.
func (x *Mixer) stateBytes() float64 {
	convolution := product(2, 2*x.KVHeads*x.StateDim+x.Heads*x.HeadDim, x.Kernel-1)
	return convolution + float64(x.recurrentValues()*float64(2+2*count(x.FP32State)))
}

// cache is what the layers keep on one GPU, and how many layers keep each sort.
type cache struct {
	Sizes
	growingLayers, windowLayers, stateLayers int
}

func cacheOf(groups []Group, tp int, fp8 bool) cache {
	var c cache
	for i := range groups {
		x, layers := &groups[i].Mixer, groups[i].Layers
		entry := x.entryBytes(tp, fp8)
		if rate := x.entriesPerToken(); rate > 0 {
			c.TokenBytes += float64((entry + x.indexBytes()) * rate * float64(layers))
			c.growingLayers += layers
		}
		if x.Window > 0 {
			c.WindowBytes += float64(entry * float64(layers))
			c.Window = max(c.Window, x.Window)
			c.windowLayers += layers
		}
		if x.recurrent() {
			c.StateBytes += x.stateBytes() * float64(layers) / float64(tp)
			c.stateLayers += layers
		}
	}
	return c
}
