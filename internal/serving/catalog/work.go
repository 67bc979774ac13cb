package catalog

// Work is what one GPU does, summed over the layers of all pipeline stages, and so not divided by PP.
type Work struct {
	// Dense is all but the routed experts and the head. It includes shared experts.
	Dense, Experts, Head Matrices
	// Draft is one draft pass without the head, over the weights that one token uses. It is zero without a draft layer.
	Draft Matrices
	// RoutedExperts and ActiveExperts are those of a whole layer, and 0 in a dense model.
	RoutedExperts, ActiveExperts int
	// Attention has one entry for each sort: full, windowed, latent, sparse, indexer and compressed.
	Attention []AttentionWork
	// Window is the cap on keys that Capped entries use, in context tokens; 0 if none.
	// For chunked attention it is half a chunk, which is what a long context sees on average.
	Window int
	// StateBytes is the recurrent state of a sequence, and StateFLOPs is what a token spends on it.
	StateBytes, StateFLOPs float64

	Hidden, Vocabulary int
	// AllReduces counts the blocks that end in one under tensor parallelism, whatever TP is.
	Layers, ExpertLayers, RecurrentLayers, LatentLayers, SparseLayers, AllReduces int
}

// Matrices is a set of weight matrices on one GPU.
type Matrices struct {
	// Bytes covers all of this GPU's experts. FLOPs is for one token of this rank; for routed experts, it is this
	// GPU's share for one token of any rank. PeakFLOPS is the datasheet's rate for their mix of formats.
	Bytes, FLOPs, PeakFLOPS float64
	// Stored and Arithmetic are the formats of most of the bytes.
	Stored, Arithmetic Format
}

// AttentionWork is one sort of attention, over all the layers that have it.
type AttentionWork struct {
	// Capped attention sees at most Work.Window keys.
	Capped bool
	// Latent attention decodes as MLA does, which can be bound by compute.
	Latent bool
	// These are for each token of context. An indexer's FP8 FLOPs count half on a GPU with FP8 arithmetic.
	BytesPerKey, DecodeFLOPsPerKey, PrefillFLOPsPerPair, ExpandFLOPsPerKey float64
	// FixedBytes is read for each sequence whatever its context: a small second window.
	FixedBytes float64
	// GroupSize is the query heads for each KV head on this GPU.
	GroupSize float64
}

// flopsPerStateValue is an estimate for the decay, update and read of a recurrent value.
const flopsPerStateValue = 6

// Work adds up what the layers do.
func (d Deployment) Work() Work {
	m, groups := d.Model, d.groups()
	tp, _, _ := d.sizes()
	w := Work{Hidden: m.Hidden, Vocabulary: m.Vocabulary, Layers: m.Layers(), StateBytes: cacheOf(groups, tp, false).StateBytes}
	w.RoutedExperts, w.ActiveExperts = m.Experts()
	var dense, experts, head, draft matrixSum
	var attention [attentionSorts]AttentionWork
	for i := range groups {
		g := &groups[i]
		for _, x := range g.matrices(m.Hidden) {
			sum := &dense
			if x.part == expertPart {
				sum = &experts
			}
			held := x.parameters * d.share(x) * float64(g.Layers)
			sum.add(&d.GPU, g.Weights.of(x.part), held, held*g.activeShare(x))
		}
		d.addAttention(&attention, g)
		w.countLayers(g, tp)
	}
	layer := d.draft(groups)
	for _, x := range layer.matrices(m.Hidden) {
		used := x.parameters * d.share(x) * layer.activeShare(x)
		draft.add(&d.GPU, layer.Weights.of(x.part), used, used)
	}
	head.add(&d.GPU, Precision{}, m.headParameters()/float64(tp), m.headParameters()/float64(tp))
	w.Dense, w.Experts, w.Head, w.Draft = dense.total(&d.GPU), experts.total(&d.GPU), head.total(&d.GPU), draft.total(&d.GPU)
	if layer.Layers == 0 {
		w.Draft = Matrices{}
	}
	for _, sort := range attention {
		if sort.GroupSize > 0 {
			w.Attention = append(w.Attention, sort)
		}
	}
	return w
}

func (w *Work) countLayers(g *Group, tp int) {
	x := &g.Mixer
	w.ExpertLayers += g.Layers * count(g.FeedForward.Experts > 0)
	w.LatentLayers += g.Layers * count(x.Kind == Latent || x.Kind == Compressed)
	w.SparseLayers += g.Layers * count(x.TopK > 0)
	w.AllReduces += g.Layers * (count(x.Kind != "") + count(g.FeedForward != FeedForward{}))
	switch {
	case x.recurrent():
		w.RecurrentLayers += g.Layers
		w.StateFLOPs += flopsPerStateValue * x.recurrentValues() * float64(g.Layers) / float64(tp)
	case x.TopK > 0:
		w.Window = x.TopK * max(1, x.Ratio)
	case x.Kind == Attention && x.Window > 0:
		w.Window = max(1, x.Window/(1+count(x.Chunked)))
	}
}

// The sorts of attention.
const (
	fullSort = iota
	windowSort
	latentSort
	sparseSort
	indexerSort
	compressedSort
	attentionSorts
)

func (d *Deployment) addAttention(sorts *[attentionSorts]AttentionWork, g *Group) {
	x := &g.Mixer
	tp, _, _ := d.sizes()
	heads := float64(x.Heads) / float64(tp)
	entry := x.entryBytes(tp, d.FP8Cache())
	layer := AttentionWork{BytesPerKey: entry, GroupSize: heads / float64(max(1, x.KVHeads/tp))}
	sort, perToken := fullSort, 1.0
	switch x.Kind {
	case Attention:
		layer.DecodeFLOPsPerKey = heads * product(4, x.HeadDim)
		layer.PrefillFLOPsPerPair = layer.DecodeFLOPsPerKey
		if x.Window > 0 {
			sort, layer.Capped = windowSort, true
		}
	case Latent:
		sort, layer.Latent = latentSort, true
		layer.DecodeFLOPsPerKey = heads * product(2, 2*x.KVRank+x.RopeDim)
		layer.PrefillFLOPsPerPair = heads * product(2, x.HeadDim+x.RopeDim+x.ValueDim)
		layer.ExpandFLOPsPerKey = heads * product(2, x.KVRank, x.HeadDim+x.ValueDim)
	case Compressed:
		sort, layer.Latent, perToken = compressedSort, true, x.entriesPerToken()
		layer.DecodeFLOPsPerKey = heads * product(4, x.HeadDim)
		layer.PrefillFLOPsPerPair = layer.DecodeFLOPsPerKey
		layer.FixedBytes = entry * float64(x.Window)
	default:
		return
	}
	if x.TopK > 0 { // Sparse attention reads the latents as they are, in prefill too.
		sort, layer.Capped = sparseSort, true
		layer.PrefillFLOPsPerPair, layer.ExpandFLOPsPerKey = layer.DecodeFLOPsPerKey, 0
	}
	sorts[sort].add(layer, g.Layers, perToken)
	if x.IndexHeads > 0 {
		flops := product(2, x.IndexHeads, x.IndexDim) / float64(1+count(d.GPU.FP8TFLOPS > 0))
		indexer := AttentionWork{Latent: true, BytesPerKey: x.indexBytes(), DecodeFLOPsPerKey: flops, PrefillFLOPsPerPair: flops, GroupSize: float64(x.IndexHeads)}
		sorts[indexerSort].add(indexer, g.Layers, perToken)
	}
}

// add counts some layers, each with this many entries for a token of context.
func (a *AttentionWork) add(layer AttentionWork, layers int, perToken float64) {
	entries := float64(layers) * perToken
	a.Capped, a.Latent, a.GroupSize = layer.Capped, layer.Latent, layer.GroupSize
	a.BytesPerKey += float64(layer.BytesPerKey * entries)
	a.DecodeFLOPsPerKey += float64(layer.DecodeFLOPsPerKey * entries)
	a.PrefillFLOPsPerPair += float64(layer.PrefillFLOPsPerPair * entries)
	a.ExpandFLOPsPerKey += float64(layer.ExpandFLOPsPerKey * entries)
	a.FixedBytes += float64(layer.FixedBytes * float64(layers))
}

// matrixSum builds a Matrices.
type matrixSum struct {
	bytes, flops               float64
	stored, arithmetic, byFLOP tally
}

func (s *matrixSum) add(g *GPU, p Precision, held, used float64) {
	bytes, flops := float64(held*p.bytes()), float64(2*used)
	s.bytes += bytes
	s.flops += flops
	s.stored.add(p.format(), bytes)
	s.arithmetic.add(p.arithmetic(g), bytes)
	s.byFLOP.add(p.arithmetic(g), flops)
}

// total has the 16-bit peak rate if there are no matrices, so that callers may always divide by it.
func (s *matrixSum) total(g *GPU) Matrices {
	sum := Matrices{Bytes: s.bytes, FLOPs: s.flops, PeakFLOPS: g.TFLOPS * 1e12, Stored: s.stored.largest(), Arithmetic: s.arithmetic.largest()}
	seconds := 0.0
	for i, flops := range s.byFLOP {
		if flops > 0 {
			seconds += flops / (g.tflops(formats[i]) * 1e12)
		}
	}
	if seconds > 0 {
		sum.PeakFLOPS = s.flops / seconds
	}
	return sum
}
