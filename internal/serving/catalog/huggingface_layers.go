package catalog

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// typeDefaults are the values that the transformers library gives to keys which a config may leave out.
func typeDefaults(modelType string) string {
	switch modelType {
	case "gemma", "gemma4_text":
		return `{"tie_word_embeddings": true, "head_dim": 256}`
	case "gemma2":
		return `{"tie_word_embeddings": true, "head_dim": 256, "sliding_window": 4096, "sliding_window_pattern": 2}`
	case "gemma3_text":
		return `{"tie_word_embeddings": true, "head_dim": 256, "sliding_window": 4096, "sliding_window_pattern": 6, "vocab_size": 262208,
			"num_attention_heads": 8, "num_key_value_heads": 4, "max_position_embeddings": 131072}`
	case "gpt_oss":
		return `{"sliding_window_pattern": 2}`
	case "olmo3":
		return `{"sliding_window_pattern": 4}`
	case "qwen3":
		return `{"head_dim": 128}`
	case "qwen3_next":
		return `{"attn_output_gate": true, "full_attention_interval": 4, "mtp_num_hidden_layers": 1}`
	case "qwen3_5_text", "qwen3_5_moe_text":
		return `{"attn_output_gate": true, "full_attention_interval": 4}`
	case "nemotron_h":
		return `{"mamba_ssm_cache_dtype": "float32"}`
	}
	return `{}`
}

// layerReader builds layers from a text decoder's keys.
type layerReader struct {
	*config
	modelType      string
	hidden, layers int
}

// readLayers fills in the model's own sizes and returns its layers, of which there is at least one.
// They mean nothing if the config has an error.
func readLayers(c *config, m *Model) []Group {
	var defaults map[string]json.RawMessage
	if err := json.Unmarshal([]byte(typeDefaults(m.Architecture)), &defaults); err != nil {
		panic(err)
	}
	c.inherit(defaults, slices.Collect(maps.Keys(defaults))...)
	for _, key := range []string{"num_kv_shared_layers", "hidden_size_per_layer_input", "cross_attention_layers", "block_configs"} {
		if isSet(c.keys[key]) {
			c.failf("a model with %s cannot be simulated", key)
		}
	}
	if slices.Contains(get[[]int](c, "attn_type_list"), 0) {
		c.failf("the lightning attention in attn_type_list cannot be simulated")
	}
	r := &layerReader{config: c, modelType: m.Architecture}
	blocks := r.blocks()
	r.layers = len(blocks)
	if r.layers == 0 {
		r.layers = c.sizeUpTo(maxLayers, "num_hidden_layers")
	}
	r.hidden = c.size("hidden_size")
	layers := make([]Group, r.layers)
	if len(blocks) > 0 {
		r.fillBlocks(layers, blocks)
	} else {
		r.fillMixers(layers)
		r.fillFeedForwards(layers)
	}
	for i := range layers {
		layers[i].Layers = 1
	}
	m.Hidden, m.Vocabulary, m.MaxTokens = r.hidden, c.size("vocab_size"), r.contextLength()
	m.TiedEmbeddings = get[bool](c, "tie_word_embeddings")
	m.MTP = c.optional("num_nextn_predict_layers", "mtp_num_hidden_layers", "num_mtp_modules") > 0
	return layers
}

// contextLength applies any scaling of the rotary embedding, as vLLM does for all but Gemma.
func (r *layerReader) contextLength() int {
	positions := r.size("max_position_embeddings", "model_max_length")
	rope := r.object("rope_scaling", "rope_parameters")
	base := float64(positions)
	switch kind := get[string](rope, "rope_type", "type"); {
	case kind == "yarn":
		base = cmp.Or(get[float64](rope, "original_max_position_embeddings"), base)
	case kind != "linear" && kind != "dynamic", strings.HasPrefix(r.modelType, "gemma"):
		return positions
	}
	return max(positions, int(max(0, min(base*get[float64](rope, "factor"), MaxSize))))
}

// perLayer returns a list with an entry for each layer, which are all zero if the key is not there.
func perLayer[T any](r *layerReader, key string) (list []T, given bool) {
	list = get[[]T](r.config, key)
	if len(list) >= r.layers {
		return list, true
	}
	if len(list) > 0 {
		r.failf("%s has %d entries for %d layers", key, len(list), r.layers)
	}
	return make([]T, r.layers), false
}

// blocks names Nemotron's layers, each of which is a single block.
func (r *layerReader) blocks() []string {
	blocks := get[[]string](r.config, "layers_block_type")
	if pattern := get[string](r.config, "hybrid_override_pattern"); pattern != "" {
		blocks = strings.SplitN(pattern, "", maxLayers+1)
	}
	if len(blocks) > maxLayers {
		r.failf("it has over %d layers", maxLayers)
		return nil
	}
	return blocks
}

func (r *layerReader) fillBlocks(layers []Group, blocks []string) {
	fillByName(layers, blocks, func(name string) (layer Group) {
		switch name {
		case "M", "mamba", "linear_attention":
			layer.Mixer = r.mamba()
		case "*", "attention", "full_attention":
			layer.Mixer = r.attention()
		case "-", "mlp":
			layer.FeedForward = FeedForward{Width: r.size("intermediate_size"), Ungated: true}
		case "E", "moe":
			layer.FeedForward = r.experts()
			layer.FeedForward.Ungated = true
		default:
			r.failf("the layer type %q cannot be simulated", name)
		}
		return layer
	})
}

// fillByName builds each sort of layer once.
func fillByName(layers []Group, names []string, build func(name string) Group) {
	for i := range layers {
		if first := slices.Index(names, names[i]); first < i {
			layers[i] = layers[first]
		} else {
			layers[i] = build(names[i])
		}
	}
}

func (r *layerReader) fillMixers(layers []Group) {
	fillByName(layers, r.layerTypes(), func(name string) Group { return Group{Mixer: r.mixer(name)} })
	ratios, _ := perLayer[int](r, "compress_ratios")
	indexers, _ := perLayer[string](r, "indexer_types")
	// DeepSeek V4 selects among the entries of its least compressed layers only.
	const indexedRatio = 4
	for i := range layers {
		x := &layers[i].Mixer
		if x.Kind == Compressed {
			x.Ratio = max(0, min(ratios[i], MaxSize))
		}
		unindexed := x.Kind == Compressed && x.Ratio != indexedRatio
		if unindexed {
			x.TopK = 0
		}
		if unindexed || indexers[i] == "shared" {
			x.IndexHeads, x.IndexDim = 0, 0
		}
	}
}

// layerTypes gives layer_types, or what older keys imply for it.
func (r *layerReader) layerTypes() []string {
	types, given := perLayer[string](r, "layer_types")
	interval := r.optional("full_attention_interval")
	pattern := r.optional("sliding_window_pattern", "_sliding_window_pattern")
	kimiLayers := get[[]int](r.object("linear_attn_config"), "kda_layers")
	chunked := r.optional("attention_chunk_size") > 0
	ropes, ropesGiven := perLayer[int](r, "no_rope_layers")
	windowed, firstWindowed := r.optional("sliding_window") > 0, 0
	if strings.HasPrefix(r.modelType, "qwen") { // Qwen's configs name a window even when it is switched off.
		windowed, firstWindowed = get[bool](r.config, "use_sliding_window") && windowed, r.optional("max_window_layers")
	}
	if given {
		return types
	}
	const chunkedPeriod = 4
	for i := range types {
		number := i + 1
		switch {
		case interval > 0 && number%interval != 0, slices.Contains(kimiLayers, number):
			types[i] = "linear_attention"
		case chunked && (ropesGiven && ropes[i] != 0 || !ropesGiven && number%chunkedPeriod != 0):
			types[i] = "chunked_attention"
		case windowed && i >= firstWindowed && (pattern == 0 || number%pattern != 0):
			types[i] = "sliding_attention"
		default:
			types[i] = "full_attention"
		}
	}
	return types
}

func (r *layerReader) mixer(layerType string) Mixer {
	switch {
	case isSet(r.keys["compress_ratios"]):
		return r.compressed()
	case layerType == "mamba", layerType == "linear_attention" && isSet(r.keys["mamba_d_state"]):
		return r.mamba()
	case layerType == "linear_attention":
		return r.deltaNet()
	case layerType == "sliding_attention":
		return r.windowed("sliding_window", false)
	case layerType == "chunked_attention":
		return r.windowed("attention_chunk_size", true)
	case !slices.Contains([]string{"full_attention", "attention", "deepseek_sparse_attention"}, layerType):
		r.failf("the layer type %q cannot be simulated", layerType)
	case r.optional("kv_lora_rank") > 0:
		return r.latent()
	}
	// Gemma 4's full layers have heads of their own.
	x := r.attention()
	x.HeadDim = cmp.Or(r.optional("global_head_dim"), x.HeadDim)
	x.KeysAreValues = get[bool](r.config, "attention_k_eq_v")
	if heads := r.optional("num_global_key_value_heads"); x.KeysAreValues && heads > 0 {
		x.KVHeads = heads
	}
	return x
}

func (r *layerReader) attention() Mixer {
	x := Mixer{Kind: Attention, Heads: r.size("num_attention_heads"), Gated: get[bool](r.config, "attn_output_gate")}
	x.HeadDim = cmp.Or(r.optional("head_dim", "attention_head_dim"), max(1, r.hidden/x.Heads))
	x.KVHeads = x.Heads
	// Only in these do missing KV heads mean one for each head.
	if r.optional("num_key_value_heads") > 0 || !slices.Contains([]string{"llama", "phi3", "granite", "olmo2"}, r.modelType) {
		x.KVHeads = r.sizeUpTo(x.Heads, "num_key_value_heads")
	}
	return x
}

// windowed is plain attention if the window is as long as any context.
func (r *layerReader) windowed(key string, chunked bool) Mixer {
	if r.optional("kv_lora_rank") > 0 {
		r.failf("latent attention with %s cannot be simulated", key)
	}
	x := r.attention()
	if window := r.size(key); window < r.contextLength() {
		x.Window, x.Chunked = window, chunked
	}
	return x
}

func (r *layerReader) latent() Mixer {
	return r.withIndexer(Mixer{
		Kind: Latent, Heads: r.size("num_attention_heads"), KVHeads: 1, HeadDim: r.size("qk_nope_head_dim"),
		QueryRank: r.optional("q_lora_rank"), KVRank: r.size("kv_lora_rank"), RopeDim: r.optional("qk_rope_head_dim"),
		ValueDim: r.size("v_head_dim"), Gated: get[bool](r.config, "mla_use_output_gate"),
	})
}

func (r *layerReader) compressed() Mixer {
	return r.withIndexer(Mixer{
		Kind: Compressed, Heads: r.size("num_attention_heads"), KVHeads: 1, HeadDim: r.size("head_dim"), Window: r.size("sliding_window"),
		QueryRank: r.size("q_lora_rank"), RopeDim: r.size("qk_rope_head_dim"), OutputRank: r.size("o_lora_rank"), OutputGroups: r.size("o_groups"),
	})
}

func (r *layerReader) withIndexer(x Mixer) Mixer {
	x.TopK = r.optional("index_topk")
	if x.TopK > 0 {
		x.IndexHeads, x.IndexDim = r.size("index_n_heads"), r.size("index_head_dim")
	}
	return x
}

func (r *layerReader) fp32State() bool {
	return get[string](r.config, "mamba_ssm_dtype", "mamba_ssm_cache_dtype") == "float32"
}

func (r *layerReader) deltaNet() Mixer {
	if kimi := r.object("linear_attn_config"); len(kimi.keys) > 0 {
		heads, size := kimi.size("num_heads"), kimi.size("head_dim")
		return Mixer{
			Kind: DeltaNet, Heads: heads, KVHeads: heads, HeadDim: size, StateDim: size, Kernel: kimi.size("short_conv_kernel_size"),
			Gated: get[bool](kimi, "use_full_rank_gate"), FP32State: true,
		}
	}
	return Mixer{
		Kind: DeltaNet, Heads: r.size("linear_num_value_heads"), KVHeads: r.size("linear_num_key_heads"), HeadDim: r.size("linear_value_head_dim"),
		StateDim: r.size("linear_key_head_dim"), Kernel: r.size("linear_conv_kernel_dim"), Gated: true, FP32State: r.fp32State(),
	}
}

func (r *layerReader) mamba() Mixer {
	return Mixer{
		Kind: Mamba2, Heads: r.size("mamba_num_heads", "mamba_n_heads"), KVHeads: r.size("n_groups", "mamba_n_groups", "mamba_num_groups"),
		HeadDim: r.size("mamba_head_dim", "mamba_d_head"), StateDim: r.size("ssm_state_size", "mamba_d_state", "mamba_state_dim"),
		Kernel: r.size("conv_kernel", "mamba_d_conv"), FP32State: r.fp32State(),
	}
}

var expertKeys = []string{"n_routed_experts", "num_local_experts", "num_experts"}

func (r *layerReader) fillFeedForwards(layers []Group) {
	var experts FeedForward
	if r.optional(expertKeys...) > 0 || r.modelType == "mixtral" || r.modelType == "qwen3_moe" {
		experts = r.experts()
	}
	types, typesGiven := perLayer[string](r, "mlp_layer_types")
	leading, listed := r.optional("first_k_dense_replace"), get[[]int](r.config, "mlp_only_layers")
	step, frequency := max(1, r.optional("decoder_sparse_step", "interleave_moe_layer_step")), max(1, r.optional("moe_layer_freq"))
	moeLayers, moeLayersGiven := lookUp[[]int](r.config, "moe_layers")
	for i := range layers {
		dense := i < leading || slices.Contains(listed, i) || (i+1)%step != 0 || i%frequency != 0
		if typesGiven {
			dense = types[i] == "dense"
		} else if moeLayersGiven != "" {
			dense = !slices.Contains(moeLayers, i)
		}
		layers[i].FeedForward = experts
		if dense || experts.Experts == 0 {
			// Granite without experts has only its shared MLP.
			width := r.optional("intermediate_size_mlp", "dense_intermediate_size", "shared_intermediate_size")
			if width == 0 {
				width = r.size("intermediate_size")
			}
			layers[i].FeedForward = FeedForward{Width: width}
		}
	}
}

func (r *layerReader) experts() FeedForward {
	f := FeedForward{Experts: r.size(expertKeys...), Latent: r.optional("moe_latent_size", "routed_expert_hidden_size")}
	f.ActiveExperts = r.sizeUpTo(f.Experts, "num_experts_per_tok", "num_experts_per_token", "top_k_experts", "experts_per_token")
	f.ExpertWidth = r.size("moe_intermediate_size", "expert_intermediate_size", "intermediate_size")
	shared := min(r.optional("n_shared_experts", "num_shared_experts")*f.ExpertWidth, MaxSize)
	f.Width = cmp.Or(r.optional("moe_shared_expert_intermediate_size", "shared_expert_intermediate_size", "shared_intermediate_size"), shared)
	if get[bool](r.config, "enable_moe_block") || strings.HasPrefix(r.modelType, "llama4") {
		f.Width = r.size("intermediate_size")
	}
	return f
}
